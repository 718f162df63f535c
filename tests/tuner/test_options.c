#include "tests/support/support.h"
#include "tuner/options.h"

static bool parse(Arena *arena, const char *line, Options *options, Diagnostic *diagnostic) {
  StringList words = split_text(arena, arena_format(arena, "tune %s", line), ' ');
  return options_parse(arena, words.count, (char **)words.items, options, diagnostic);
}

static Options parsed(Arena *arena, const char *line) {
  Options options;
  Diagnostic diagnostic;
  assert_ok(parse(arena, line, &options, &diagnostic), &diagnostic);
  return options;
}

static void test_durations(void **state) {
  (void)state;
  static const struct {
    const char *text;
    double seconds;
  } good[] = {{"90", 90},    {"90s", 90},      {"5m", 300},  {"1h30m", 5400}, {"01:30:00", 5400},
              {"2:30", 150}, {"1h2m3s", 3723}, {"0.5", 0.5}, {"1.5m", 90},    {"3.0", 3}};
  static const char *const bad[] = {"",   "0",   "-5",  "5x",   "m",     "1m1h", "1m30",        "1:2:3:4",
                                    "1:", "1e3", "inf", "1:75", "1.2.3", "5s5s", "99999999999h"};
  double seconds = 0;
  for (int i = 0; i < COUNT_OF(good); i++)
    if (!duration_parse(good[i].text, &seconds) || seconds != good[i].seconds)
      test_fail("%s is not %g seconds", good[i].text, good[i].seconds);
  for (int i = 0; i < COUNT_OF(bad); i++)
    if (duration_parse(bad[i], &seconds))
      test_fail("'%s' passed for a time", bad[i]);
}

static void test_options_stand_anywhere_in_either_form(void **state) {
  Options options = parsed(*state, "--fp=strict apply k.ir -ok.so --function f s.yaml -q");
  assert_int_equal(options.command, COMMAND_APPLY);
  assert_string_equal(options.kernel, "k.ir");
  assert_string_equal(options.schedules.items[0], "s.yaml");
  assert_string_equal(options.output, "k.so");
  assert_string_equal(options.function, "f");
  assert_int_equal(options.fp, FP_STRICT);
  assert_true(options.quiet);
}

static void test_a_bare_budget_is_the_default(void **state) {
  assert_true(parsed(*state, "k.ir --budget").budget == 60);
  assert_true(parsed(*state, "--budget k.ir").budget == 60);
  assert_true(parsed(*state, "k.ir --budget --json").budget == 60);
  assert_true(parsed(*state, "--budget 2m k.ir").budget == 120);
}

static void test_settings_accumulate(void **state) {
  Options options = parsed(*state, "k.ir --set n=1,alpha=0.5 --set=n=3 --input A=a,b.npy");
  assert_string_equal(settings_print(*state, options.settings), "n=1,alpha=0.5,n=3");
  assert_string_equal(settings_find(options.settings, "n"), "3");
  assert_string_equal(settings_find(options.inputs, "A"), "a,b.npy");
}

static void test_mistakes_are_named(void **state) {
  static const char *const cases[][2] = {
      {"k.ir --budgte 5", "did you mean '--budget'?"},
      {"k.ir -budget 5", "did you mean '--budget'?"},
      {"k.ir -x", "unknown option '-x'"},
      {"aply k.ir s.yaml", "did you mean 'apply'?"},
      {"k.ir --budget 5x", "such as 90"},
      {"k.ir --budget -5", "above zero"},
      {"k.ir --threads 0", "from 1 to 4096"},
      {"k.ir --trials 99999999999999999999", "whole number"},
      {"k.ir --fp loose", "strict|fma|fast"},
      {"k.ir --set n", "n=2000"},
      {"k.ir --set", "needs a value"},
      {"k.ir --json=yes", "takes no value"},
      {"k.ir --cpu znver3", "does not go with"},
      {"apply k.ir s.yaml", "-o OUT"},
      {"k.ir s.yaml", "too many files"},
      {"k.ir --set m=1 n=2", "from 'n=2' on"},
      {"check", "KERNEL is missing; the usage is 'tune check KERNEL"},
      {"apply k.ir -o k.o", "SCHEDULE is missing"},
      {"report j -o j.html --fp fast", "does not go with 'tune report JOURNAL"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Options options;
    Diagnostic diagnostic = {0};
    assert_false(parse(*state, cases[i][0], &options, &diagnostic));
    assert_diagnostic(&diagnostic, FAILURE_USAGE, cases[i][1]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_durations),
      ARENA_TEST(test_options_stand_anywhere_in_either_form),
      ARENA_TEST(test_a_bare_budget_is_the_default),
      ARENA_TEST(test_settings_accumulate),
      ARENA_TEST(test_mistakes_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
