/* What the passes decide shows in the files that apply writes. */
#include "tests/support/command.h"

#include <string.h>

static const char *applied(Arena *arena, const char *steps, const char *output) {
  write_file("s.yaml", arena_format(arena, "steps: [%s]", steps));
  tune_succeeds(arena, "apply k.ir s.yaml -o %s", output);
  return read_file(arena, output);
}

static bool precedes(const char *text, const char *first, const char *second) {
  assert_contains(text, first);
  assert_contains(text, second);
  return strstr(text, first) < strstr(text, second);
}

static void test_the_scope_of_licm_shows(void **state) {
  write_file("k.ir", "kernel k(n: i64, a: f64, inout x: f64[n]) {\n"
                     "  for i in 1 .. n { if x[i - 1] > 0.5 { x[i] = sqrt(a) } }\n"
                     "}");
  const char *inside = "licm: {only_inside: kernel, nested: aggressive}";
  const char *outside = "licm: {only_inside: for, nested: aggressive}";
  assert_true(precedes(applied(*state, inside, "out.ir"), "sqrt(a)", "for i"));
  assert_false(precedes(applied(*state, outside, "out.ir"), "sqrt(a)", "for i"));
  assert_true(precedes(applied(*state, inside, "out.ll"), "@llvm.sqrt", "fcmp"));
  assert_false(precedes(applied(*state, outside, "out.ll"), "@llvm.sqrt", "fcmp"));
}

static void test_only_loops_that_may_repeat_remain(void **state) {
  write_file("k.ir", "kernel k(n: i64, inout x: f64[n]) {\n"
                     "  for often in 1 .. n { x[often] = sqrt(x[often - 1]) }\n"
                     "  for once in 0 ..= 4 step 9 { x[once] += 1.0 }\n"
                     "  for never in n .. n { x[never] = 0.0 }\n"
                     "}");
  assert_lacks(applied(*state, "", "out.ir"), "never");
  const char *code = applied(*state, "", "out.ll");
  assert_contains(code, "for.often");
  assert_lacks(code, "for.once");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_scope_of_licm_shows),
      FOLDER_TEST(test_only_loops_that_may_repeat_remain),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
