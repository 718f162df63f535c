/* The search as a user sees it. Most tests end by --trials, so that a slow machine changes nothing. */
#include "ir/text.h"
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"

#include <signal.h>
#include <string.h>

static const Yaml *tuned(Arena *arena, const char *words) {
  Finished finished = tune_succeeds(arena, "--json --target cpu %s", words);
  assert_lacks(finished.err, "warning");
  return document_from(arena, finished.out);
}

static void test_a_search_leaves_a_schedule_that_applies(void **state) {
  write_file("k.ir", PRODUCT);
  Finished finished = tune_succeeds(*state, "k.ir --trials 4 --set m=33 --threads 2 --target cpu");
  assert_contains(finished.out, "tune apply k.ir k.yaml -o gemm.o");
  assert_true(count_occurrences(finished.out, "\n") <= 25);
  const Yaml *schedule = document_from(*state, read_file(*state, "k.yaml"));
  assert_string_equal(document_text(*state, schedule, "set"), "{\"m\": 33, \"n\": 48, \"k\": 32}\n");
  assert_string_equal(document_text(*state, schedule, "target.threads"), "2");
  assert_string_equal(document_text(*state, schedule, "measured.trials"), "4");
  assert_int_equal(count_occurrences(read_file(*state, "k.journal"), "outcome:"), 5);
  assert_string_equal(tune_succeeds(*state, "apply k.ir k.yaml -o k.so").err, "");

  finished = tune_succeeds(*state, "k.ir --trials 1 -q --target cpu");
  assert_string_equal(arena_format(*state, "%s%s", finished.out, finished.err), "");
  assert_int_equal(count_occurrences(read_file(*state, "k.yaml"), "kernel: gemm"), 2);
  assert_int_equal(count_occurrences(read_file(*state, "k.journal.1"), "outcome:"), 5);
  tune_succeeds(*state, "apply k.ir k.yaml -o k.so");
}

static void test_the_earlier_schedule_enters_the_race(void **state) {
  write_file("k.ir", PRODUCT);
  write_file("one.yaml", "chain: [interchange: {loops: [p, j]}, vectorize: {loop: j}]");
  write_file("idle.yaml", "chain: [reverse: {loop: i}]");
  const Yaml *first = tuned(*state, "k.ir --set k=512 --config one.yaml --strategy exhaustive --budget 30");
  assert_string_equal(document_text(*state, first, "ended_by"), "space");
  double flops = 1e9 * document_number(*state, first, "best.gflops") * document_number(*state, first, "best.seconds");
  assert_float_equal(flops / (2 * 40 * 48 * 512), 1, 0.06);
  const Yaml *second = tuned(*state, "k.ir --set k=512 --config idle.yaml --strategy exhaustive --budget 30");
  bool kept = strings_equal(document_text(*state, second, "kept_earlier"), "true");
  assert_true(kept == (strstr(read_file(*state, "k.yaml"), "vectorize") != NULL));
  assert_true(document_number(*state, second, "best.seconds") <=
              1.02 * document_number(*state, second, "baseline.seconds"));
  assert_int_equal(count_occurrences(read_file(*state, "k.yaml"), "kernel: gemm"), 1);
}

static void test_the_journal_keeps_the_earlier_schedule(void **state) {
  write_file("k.ir", PRODUCT);
  tuned(*state, "k.ir --trials 1");
  output_of(*state, "sed -i '/^- /d; s/^steps:.*/steps: [unroll: {loop: i, factor: 7}]/' k.yaml; cp k.yaml own.yaml");
  tuned(*state, "k.ir --trials 1");
  output_of(*state, "cp own.yaml k.yaml");
  tuned(*state, "k.ir --trials 1 --resume");
  assert_int_equal(count_occurrences(read_file(*state, "k.journal"), "factor: 7}}]}\n"), 1);
  assert_int_equal(assert_no_repeats(*state, "k.journal"), 3);
}

static void test_a_schedule_whose_loops_are_gone_is_replaced(void **state) {
  write_file("k.ir", PRODUCT);
  write_file("one.yaml", "chain: [interchange: {loops: [p, j]}, vectorize: {loop: j}]");
  tuned(*state, "k.ir --config one.yaml --strategy exhaustive --budget 30");
  output_of(*state, "sed -i '/^- /d; s/^steps:.*/steps: [reverse: {loop: gone}]/' k.yaml");
  Finished finished = tune_succeeds(*state, "k.ir --trials 2 --target cpu");
  assert_contains(finished.err, "no longer works");
  assert_lacks(read_file(*state, "k.yaml"), "gone");
}

static void test_files_are_judged_before_any_work(void **state) {
  write_file("k.ir", PRODUCT);
  write_file("k.yaml", "steps: [");
  tune_fails(*state, 1, "k.yaml:2:1: error:", "k.ir");
  tune_fails(*state, 1, "k.ir:", "k.ir -o k.ir");
  tune_fails(*state, 1, "no/k.yaml", "k.ir -o no/k.yaml");
  tune_fails(*state, 1, "not a journal", "k.ir -o s.yaml --journal k.ir");
  tune_fails(*state, 2, "'tune apply' then builds k.o", "k.ir -o k.o --trials 1");
  tune_fails(*state, 2, "name two files", "k.ir -o s.yaml --journal s.yaml");
  tune_fails(*state, 1, "can be reordered only where", "k.ir -o s.yaml --set m=-1");
  tune_fails(*state, 1, "none.yaml", "k.ir -o s.yaml --config none.yaml");
  assert_string_equal(read_file(*state, "k.yaml"), "steps: [");
  assert_string_equal(read_file(*state, "k.ir"), PRODUCT);
  assert_string_equal(shell(*state, "ls").out, "k.ir\nk.yaml\n");
}

static void test_a_search_that_cannot_start_leaves_the_journal_in_place(void **state) {
  write_file("k.ir", PRODUCT);
  tuned(*state, "k.ir --trials 1");
  const char *journal = read_file(*state, "k.journal");
  write_file("c.yaml", "chain: [parallel: {loop: p}]");
  tune_fails(*state, 1, "cannot apply parallel", "k.ir --config c.yaml");
  tune_fails(*state, 1, "c.yaml", "k.ir --input A=c.yaml");
  assert_string_equal(read_file(*state, "k.journal"), journal);
  assert_string_equal(shell(*state, "ls").out, "c.yaml\nk.ir\nk.journal\nk.yaml\n");
}

static void test_a_full_disk_leaves_the_schedule_whole(void **state) {
  write_file("k.ir", PRODUCT);
  write_file("old.yaml", "kernel: other\n" PRODUCT_STEPS);
  write_file("job", "mkdir -p disk && mount -t tmpfs -o size=64k none disk && cp old.yaml disk/k.yaml || exit 77\n"
                    "cat /dev/zero >disk/filler\n"
                    "\"$TUNE\" k.ir --target cpu --trials 1 -o disk/k.yaml --journal $1\n"
                    "echo $?; cmp old.yaml disk/k.yaml\n");
  static const char *const journals[] = {"k.journal", "disk/k.journal"};
  for (int i = 0; i < COUNT_OF(journals); i++) {
    Finished finished = shell(*state, "unshare -rm true || exit 77; unshare -rm sh job %s", journals[i]);
    if (finished.status == 77)
      skip();
    assert_string_equal(finished.out, "3\n");
    assert_contains(finished.err, i ? "k.journal: error: cannot write" : "k.yaml: error: cannot write");
    assert_int_equal(finished.status, 0);
  }
}

static void test_signals_keep_the_best(void **state) {
  static const int signals[] = {SIGINT, SIGTERM, SIGUSR1};
  write_file("k.ir", PRODUCT);
  for (int i = 0; i < COUNT_OF(signals); i++) {
    pid_t id = shell_start(*state, "exec \"$TUNE\" k.ir --budget 10m --target cpu --json -o %d.yaml", i);
    await_occurrences(arena_format(*state, "%d.journal", i), "outcome:", 2);
    /* The kernel hangs up on a job whose shell has gone, if any runner is paused. */
    shell(*state, "kill -HUP $(cat /proc/%d/task/%d/children)", id, id);
    await_occurrences(arena_format(*state, "%d.journal", i), "outcome:", 4);
    kill(id, signals[i]);
    Finished finished = shell_finish(*state, id);
    assert_lacks(finished.err, "warning");
    assert_int_equal(finished.status, 0);
    assert_string_equal(document_text(*state, document_from(*state, finished.out), "ended_by"), "signal");
    tune_succeeds(*state, "check k.ir %d.yaml", i);
  }
}

static void test_resuming_after_a_kill_repeats_nothing(void **state) {
  write_file("k.ir", PRODUCT);
  pid_t id = shell_start(*state, "exec \"$TUNE\" k.ir --budget 10m --target cpu");
  await_occurrences("k.journal", "outcome:", 4);
  kill(id, SIGKILL);
  shell_finish(*state, id);
  const char *before = read_file(*state, "k.journal");
  int earlier = count_occurrences(before, "\n") - 2;
  write_file("k.journal", arena_format(*state, "%s--- {at: 1, outc", before));
  tune_fails(*state, 1, "--fp fma, not fast", "k.ir --resume --fp fast");
  assert_int_equal(document_number(*state, tuned(*state, "k.ir --resume --trials 3"), "trials"), earlier + 3);
  StringList lines = split_text(*state, read_file(*state, "k.journal"), '\n'), seen = {0};
  FOR_EACH (line, lines) {
    const char *steps = strstr(line, "outcome:") ? strstr(line, "steps: [{") : NULL;
    assert_true(!steps || strings_find(seen, steps) < 0);
    if (steps)
      PUSH(*state, &seen, steps);
  }
  assert_int_equal(seen.count, earlier + 3);
}

static void test_a_search_on_c_tries_what_its_pragmas_ask_for(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  write_file("k.c", "void k(int n, float *a, const float *b) {\n#pragma omp tile sizes(7, 13)\n"
                    "  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i * n + j] = b[j * n + i]; }");
  tuned(*state, "k.c --set n=50 --trials 3");
  assert_contains(read_file(*state, "k.journal"), "steps: [{tile: {loops: [i, j], sizes: [7, 13]}}]");
  tune_succeeds(*state, "apply k.c k.yaml -o k.o");
}

static void test_only_what_is_read_before_it_is_written_is_restored(void **state) {
  write_file(
      "k.ir",
      "kernel k(n: i64 = 50, inout sum: f64[n], inout some: f64[n], inout next: f64[n + 1], inout late: f64[n]) {\n"
      "  for i in 0 .. n { sum[i] = 0.0; next[i] = 1.0; if i % 2 == 0 { some[i] = 0.0 }\n"
      "    for j in 0 .. n { sum[i] += some[i] + next[i + 1] + late[i] }\n late[i] = sum[i] } }");
  assert_contains(tune_succeeds(*state, "k.ir --target cpu --trials 1 --json").out,
                  "\"restored\": [\"some\", \"next\", \"late\"]");
}

static void test_a_kernel_too_slow_for_the_budget(void **state) {
  write_file("k.ir", "kernel k(n: i64 = 200000, inout x: f64[n]) {\n"
                     "  for t in 0 .. n { for i in 1 .. n { x[i] = sqrt(x[i] + x[i - 1]) } } }");
  tune_fails(*state, 1, "not even one run of 'k' fits in the budget", "k.ir --budget 3 --target cpu");
  assert_false(file_exists("k.yaml"));
}

/* Nothing shortens this chain, which takes more than the tenth of the budget that a first run may have. */
static void test_a_slow_kernel_that_nothing_improves(void **state) {
  write_file("k.ir", "kernel k(n: i64 = 13000, inout x: f64[n]) {\n"
                     "  for t in 0 .. n { for i in 1 .. n { x[i] = sqrt(x[i] + x[i - 1]) } } }");
  write_file("c.yaml", "chain: [unroll: {loop: i, factor: 2}]");
  tune_succeeds(*state, "k.ir --budget 10 --config c.yaml --target cpu");
  assert_contains(read_file(*state, "k.yaml"), "trials: 1");
}

static void test_a_kernel_that_never_ends(void **state) {
  write_file("k.ir", "kernel k(inout x: f64) { for t in 0 .. 9000000000000000000 { x = sqrt(x + 1.0) } }");
  tune_fails(*state, 1, "raise --budget", "k.ir --budget 1 --target cpu");
  tune_fails(*state, 1, "raise --budget", "bench k.ir --budget 1");
}

static void test_a_freed_order_is_checked_within_rounding(void **state) {
  write_file("k.ir", "kernel dot(n: i64 = 50000, in x: f32[n], in y: f32[n], out r: f32) {\n"
                     "  var s: f32 = 0.0\n  for i in 0 .. n reduce(+: s) { s += x[i] * y[i] }\n  r = s }");
  const Yaml *summary = tuned(*state, "k.ir --trials 3");
  assert_contains(document_text(*state, summary, "verified"), "within rounding");
  assert_string_equal(document_text(*state, summary, "outcomes.wrong"), "0");
}

static void test_random_data_is_tamed(void **state) {
  write_file("k.ir", "kernel cholesky(n: i64 = 40, inout A: f64[n][n]) { for j in 0 .. n {\n"
                     "  for i in j .. n { for p in 0 .. j { A[i][j] -= A[i][p] * A[j][p] } }\n"
                     "  A[j][j] = sqrt(A[j][j])\n  for i in j + 1 .. n { A[i][j] /= A[j][j] } } }");
  assert_contains(document_text(*state, tuned(*state, "k.ir --trials 1"), "verified"), "diagonally dominant");
  write_file("nan.ir", "kernel k(n: i64 = 9, inout x: f64[n]) { for i in 0 .. n { x[i] = sqrt(x[i] - 5.0) } }");
  tune_fails(*state, 1, "a setup block", "nan.ir --trials 1");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_a_search_leaves_a_schedule_that_applies),
      FOLDER_TEST(test_the_earlier_schedule_enters_the_race),
      FOLDER_TEST(test_the_journal_keeps_the_earlier_schedule),
      FOLDER_TEST(test_a_schedule_whose_loops_are_gone_is_replaced),
      FOLDER_TEST(test_files_are_judged_before_any_work),
      FOLDER_TEST(test_a_search_that_cannot_start_leaves_the_journal_in_place),
      FOLDER_TEST(test_a_full_disk_leaves_the_schedule_whole),
      FOLDER_TEST(test_signals_keep_the_best),
      FOLDER_TEST(test_resuming_after_a_kill_repeats_nothing),
      FOLDER_TEST(test_a_search_on_c_tries_what_its_pragmas_ask_for),
      FOLDER_TEST(test_only_what_is_read_before_it_is_written_is_restored),
      FOLDER_TEST(test_a_kernel_too_slow_for_the_budget),
      FOLDER_TEST(test_a_slow_kernel_that_nothing_improves),
      FOLDER_TEST(test_a_kernel_that_never_ends),
      FOLDER_TEST(test_a_freed_order_is_checked_within_rounding),
      FOLDER_TEST(test_random_data_is_tamed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
