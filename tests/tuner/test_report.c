#include "ir/text.h"
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"

#include <stdlib.h>
#include <string.h>

#define HEADER "--- {journal: 1, kernel: k, fingerprint: x, fp: fma, set: {n: 9}}\n"

static const char *report_of(Arena *arena, const char *journal) {
  write_file("j", journal);
  tune_succeeds(arena, "report j -o j.html");
  const char *page = read_file(arena, "j.html");
  assert_lacks(page, "nan");
  assert_lacks(page, "inf");
  return page;
}

static void test_a_real_search_fills_every_section(void **state) {
  write_file("k.ir", PRODUCT);
  tune_succeeds(*state, "k.ir --trials 3 --target cpu");
  const char *page = report_of(*state, read_file(*state, "k.journal"));
  static const char *const parts[] = {"<b>3</b>candidates",      "The best so far", "Every candidate",
                                      "The roofs were measured", "The nest before", "The nest after",
                                      "The fastest candidates"};
  for (int i = 0; i < COUNT_OF(parts); i++)
    assert_contains(page, parts[i]);
  assert_lacks(page, "http");
}

static void test_the_choice_that_matters_comes_first(void **state) {
  Text journal = {.arena = *state};
  text_append(&journal, HEADER "--- {at: 0, outcome: ok, seconds: 8, target: {cpu: other, threads: 2}, steps: []}\n");
  for (int i = 0; i < 600; i++)
    text_append(&journal,
                "--- {at: %d, outcome: ok, seconds: %d.%03d, target: {cpu: other, threads: 2}, "
                "steps: [tile: {loops: [i, j], sizes: [%d, %d]}]}\n",
                i, 1 + i % 2, i * 7 % 100, 8 << i % 3, 8 << i % 2);
  for (int i = 0; i < 30; i++)
    text_append(
        &journal,
        "--- {at: 1, outcome: wrong, target: {cpu: other, threads: 2}, steps: [licm], message: 'C[%d] is off'}\n", i);
  const char *page = report_of(*state, text_string(&journal));
  assert_contains(page, "<th>values\n<tr><td>tile j: sizes<td class=tight><meter value=1.00>");
  assert_contains(page, "<b>8.00&times;</b>speed-up");
  assert_contains(page, ">30<td>wrong: C[0] is off");
}

static void test_one_slow_candidate_is_no_choice_that_mattered(void **state) {
  Text journal = {.arena = *state};
  text_append(&journal,
              HEADER "--- {at: 0, outcome: ok, seconds: 30, target: {cpu: other}, steps: [reverse: {loop: i}]}\n");
  for (int i = 0; i < 40; i++)
    text_append(&journal,
                "--- {at: 1, outcome: ok, seconds: %d, target: {cpu: other}, steps: [unroll: {loop: i, factor: %d}]}\n",
                1 + i % 2, 2 + i % 2);
  const char *page = report_of(*state, text_string(&journal));
  assert_contains(page, "<th>values\n<tr><td>unroll i: factor");
  assert_lacks(page, "<td>reverse<");
}

static void test_the_charts_show_the_baseline_that_the_figures_do(void **state) {
  static const char format[] =
      HEADER "--- {at: 0, outcome: ok, seconds: %d, target: {cpu: other}, steps: []}\n"
             "--- {at: 1, outcome: ok, seconds: 1, target: {cpu: other}, steps: [licm]}\n"
             "--- {at: 2, target: {cpu: other}, summary: {baseline: {seconds: 4}, best: {seconds: 1}}}\n";
  const char *steady = report_of(*state, arena_format(*state, format, 4));
  assert_string_equal(report_of(*state, arena_format(*state, format, 9)), steady);
}

static void test_text_stays_text(void **state) {
  const char *page = report_of(
      *state,
      "--- {journal: 1, kernel: <x>, set: {<x>: <x>}}\n"
      "--- {at: 1, outcome: failed, target: {cpu: <x>}, steps: [licm], message: <x>}\n"
      "--- {at: 1, outcome: ok, seconds: 1e300, target: {cpu: <x>}, steps: [parallel: {loop: <x>}]}\n"
      "--- {at: 1, target: {cpu: <x>}, summary: {verified: <x>, nest_after: <x>, best: {counters: {<x>: <x>}}}}\n");
  assert_lacks(page, "<x>");
  assert_true(count_occurrences(page, "&#60;x&#62;") >= 10);
}

static void test_bad_journals(void **state) {
  assert_contains(report_of(*state, HEADER "--- {at: 1, outc"), "Nothing has been measured");
  write_file("j.html", "old");
  write_file("j", HEADER "--- {at: 1, outcome: fine}\n");
  tune_fails(*state, 1, "j:2:1: error:", "report j -o j.html");
  write_file("j", HEADER "--- {at: 1, outcome: ok, target: {cpi: x}}\n");
  tune_fails(*state, 1, "did you mean 'cpu'", "report j -o j.html");
  write_file("j", "steps: []\n");
  tune_fails(*state, 1, "does not start as a journal", "report j -o j.html");
  tune_fails(*state, 1, "none", "report none -o j.html");
  tune_fails(*state, 2, "-o OUT.html", "report j");
  assert_string_equal(read_file(*state, "j.html"), "old");
}

#define MARKUP "</pre></title><img src=x onerror=document.write(1)>&amp;"

/* tests/tuner/measure_page.js replaces the page by what it measures there. */
static const Yaml *measured_in_browser(Arena *arena, const char *page) {
  write_file("measured.html", arena_format(arena, "%s<script src='%s/tests/tuner/measure_page.js'></script>", page,
                                           getenv("PROJECT_ROOT")));
  Finished browser =
      shell(arena, "HOME=$PWD timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-crash-reporter "
                   "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=profile "
                   "--window-size=900,800 --dump-dom \"file://$PWD/measured.html\"");
  assert_contains(browser.out, "<body>{");
  const char *start = strstr(browser.out, "<body>") + strlen("<body>");
  return document_from(arena, arena_format(arena, "%.*s", (int)strcspn(start, "<"), start));
}

static void test_a_browser_shows_100000_candidates(void **state) {
  need_command(*state, "chromium");
  Text journal = {.arena = *state};
  text_append(&journal, "--- {journal: 1, kernel: '" MARKUP "'}\n"
                        "--- {at: 0, outcome: ok, seconds: 90, target: {cpu: other}, steps: []}\n");
  for (int i = 1; i < 100000; i++)
    text_append(
        &journal,
        "--- {at: %d, outcome: %s, seconds: %d.%02d, target: {cpu: other}, steps: [unroll: {loop: i, factor: %d}]}\n",
        i, i % 10 ? "ok" : "slow", 1 + i % 47, i % 97, 1 + i % 47);
  text_append(&journal,
              "--- {at: 1e5, outcome: failed, target: {cpu: other}, steps: [licm], message: '" MARKUP "'}\n"
              "--- {at: 1e5, target: {cpu: other}, summary: {nest_after: '" MARKUP "', baseline: {gflops: 1}, "
              "best: {gflops: 90, gbytes_per_second: 9, counters: {PAPI_TOT_CYC: 7}}}}\n");
  const char *page = report_of(*state, text_string(&journal));
  assert_contains(page, "<b>100000</b>candidates");
  assert_contains(page, "<tr><td>PAPI_TOT_CYC<td>&ndash;<td>7");
  assert_true(strlen(page) < 400000);
  const Yaml *seen = measured_in_browser(*state, page);
  assert_string_equal(document_text(*state, seen, "title"), "Tuning " MARKUP);
  assert_string_equal(document_text(*state, seen, "listing"), MARKUP);
  assert_string_equal(document_text(*state, seen, "faults"), "[]\n");
  assert_int_equal(document_number(*state, seen, "charts"), 3);
  assert_in_range(document_number(*state, seen, "elements"), 50, 500);
  assert_in_range(document_number(*state, seen, "height"), 1000, 4000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_a_real_search_fills_every_section),
      FOLDER_TEST(test_the_choice_that_matters_comes_first),
      FOLDER_TEST(test_one_slow_candidate_is_no_choice_that_mattered),
      FOLDER_TEST(test_the_charts_show_the_baseline_that_the_figures_do),
      FOLDER_TEST(test_text_stays_text),
      FOLDER_TEST(test_bad_journals),
      FOLDER_TEST(test_a_browser_shows_100000_candidates),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
