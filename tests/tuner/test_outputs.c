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

/* The kernel's own conditional branches in the LLVM code. The guard is one, and decides the loop in a way that LLVM
 * does not see by itself. */
static int branches(Arena *arena, const char *guard) {
  write_file("k.ir", arena_format(arena,
                                  "kernel k(n: i64, m: i64, p: i64, inout x: f64) {\n"
                                  "  if n > -99 && n <= m && m < 99 && p > -99 && p < 99 && %s {\n"
                                  "    for i in 2 * n .. m + p step 3 { x = tgamma(x) }\n"
                                  "} }",
                                  guard));
  const char *code = applied(arena, "", "out.ll");
  for (const char *next; (next = strstr(code + 1, "@kernel.k.0"));)
    code = next; /* its definition follows its call */
  int count = 0;
  for (const char *at = code; (at = strstr(at + 1, "br i1")) && at < strstr(code, "\n}");)
    count++;
  return count;
}

static void test_a_decided_loop_loses_its_entry_test_and_its_back_edge(void **state) {
  assert_int_equal(branches(*state, "p != 7"), 3);
  assert_int_equal(branches(*state, "m < p"), 2);
  assert_int_equal(branches(*state, "m < p && p <= n + 1"), 1);
}

static bool starts_threads(Arena *arena, const char *sizes) {
  return count_occurrences(shell(arena, "OMP_NUM_THREADS=2 ./call %s", sizes).out, "Threads:\t2") == 1;
}

static void test_calls_below_a_schedules_floors_take_the_source_order(void **state) {
  write_file("k.ir",
             "kernel k(m: i64, n: i64, inout x: f64[m][n]) { for i in 0 .. m { for j in 0 .. n { x[i][j] += 1.0 } } }");
  write_file("s.yaml", "{target: {cpu: x86-64, threads: 2}, set: {m: 9000, n: 9000}, steps: [parallel: {loop: i}],\n"
                       " least_work: {m: 600, n: 600}, least_sizes: {n: 20, gone: 5}}");
  write_file("call.c", "#include <stdlib.h>\n#include \"k.h\"\nstatic double x[1 << 20];\n"
                       "int main(int count, char **words) {\n"
                       "  k(atoi(words[1]), atoi(words[2]), x);\n  return system(\"cat /proc/$PPID/status\");\n}\n");
  tune_succeeds(*state, "apply k.ir s.yaml -o k.o --header k.h");
  assert_int_equal(shell(*state, "cc call.c k.o -fopenmp -lm -o call").status, 0);
  assert_true(starts_threads(*state, "600 600") && starts_threads(*state, "50000 20"));
  assert_false(starts_threads(*state, "599 600") || starts_threads(*state, "50000 19"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_scope_of_licm_shows),
      FOLDER_TEST(test_only_loops_that_may_repeat_remain),
      FOLDER_TEST(test_a_decided_loop_loses_its_entry_test_and_its_back_edge),
      FOLDER_TEST(test_calls_below_a_schedules_floors_take_the_source_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
