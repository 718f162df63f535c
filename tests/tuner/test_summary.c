/* What a search says at its end, and how errors look. */
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"

#include <string.h>

/* Runs the summary's next command, and returns it. */
static const char *follow_next(Arena *arena, const char *words) {
  const char *next = document_text(
      arena, document_from(arena, tune_succeeds(arena, "%s --trials 1 --target cpu --json", words).out), "next");
  tune_succeeds(arena, "%s", next + strlen("tune "));
  return next;
}

static void test_the_next_command_reads_c_as_the_search_did(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  write_file("it's.c", "double f(double x);\nvoid k(double y[N]) { for (int i = 0; i < N; i++) y[i] = f(A); }");
  write_file("a.h", "#define A 3");
  write_file("f.c", "double f(double x) { return x; }");
  assert_string_equal(follow_next(*state, "\"it's.c\" '-DN=4 + 4' --include a.h --link f.c --function k -o s.yaml"),
                      "tune apply 'it'\\''s.c' --function k -D 'N=4 + 4' --include a.h --link f.c s.yaml -o k.o");
}

static void test_the_next_command_builds_the_mode_that_was_tuned(void **state) {
  write_file("k.ir", DOUBLING);
  write_file("k.yaml", "{kernel: twice, target: {cpu: x86-64}, fp: fma, steps: []}");
  assert_string_equal(follow_next(*state, "k.ir --fp fast"), "tune apply k.ir k.yaml --fp fast -o twice.o");
}

static void test_a_serial_result_points_to_explain(void **state) {
  write_file("k.ir", "kernel k(in x: f64[99], inout s: f64) { for i in 0 .. 99 { s += x[i] } }");
  const char *summary = tune_succeeds(*state, "k.ir --trials 1 --target cpu").out;
  assert_contains(summary, "hint      'tune explain k.ir'");
  assert_true(count_occurrences(summary, "\n") <= 24);
}

static bool is_coloured(Arena *arena, const char *variables) {
  Finished finished =
      shell(arena, "unset NO_COLOR; %s script -qec '\"$TUNE\" none.ir' /dev/null </dev/null", variables);
  assert_contains(finished.out, "cannot read");
  return strstr(finished.out, "\033[1;31m") != NULL;
}

static void test_colour_is_only_for_terminals(void **state) {
  assert_true(is_coloured(*state, "TERM=xterm"));
  assert_false(is_coloured(*state, "TERM=xterm NO_COLOR=1"));
  assert_false(is_coloured(*state, "TERM=dumb"));
  assert_lacks(tune_fails(*state, 1, "cannot read", "none.ir").err, "\033");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_next_command_reads_c_as_the_search_did),
      FOLDER_TEST(test_the_next_command_builds_the_mode_that_was_tuned),
      FOLDER_TEST(test_a_serial_result_points_to_explain),
      FOLDER_TEST(test_colour_is_only_for_terminals),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
