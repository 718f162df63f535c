/* What the passes decide shows in the files that apply writes. */
#include "ir/text.h"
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

static bool runs_parallel(Arena *arena, const char *launcher, const char *sizes) {
  return strings_equal(output_of(arena, arena_format(arena, "%s ./call %s", launcher, sizes)), "parallel");
}

static bool starts_threads(Arena *arena, const char *sizes) {
  return runs_parallel(arena, "OMP_NUM_THREADS=2", sizes);
}

static void build_caller(Arena *arena, const char *schedules) {
  write_file("k.ir",
             "kernel k(m: i64, n: i64, inout x: f64[m][n]) { for i in 0 .. m { for j in 0 .. n { x[i][j] += 1.0 } } }");
  write_file("s.yaml", schedules);
  write_file("call.c", "#include <stdio.h>\n#include <stdlib.h>\n#include \"k.h\"\nstatic double x[1 << 20];\n"
                       "void __wrap_GOMP_parallel(void) { printf(\"parallel\"); }\n"
                       "int main(int count, char **words) { k(atoi(words[1]), atoi(words[2]), x); }\n");
  tune_succeeds(arena, "apply k.ir s.yaml -o k.o --header k.h");
  output_of(arena, "cc call.c k.o -fopenmp -Wl,--wrap=GOMP_parallel -lm -o call");
}

static void test_calls_below_a_schedules_floors_take_the_source_order(void **state) {
  build_caller(*state, "{target: {cpu: x86-64, threads: 2}, set: {m: 9000, n: 9000}, steps: [parallel: {loop: i}],\n"
                       " least_work: {m: 600, n: 600}, least_sizes: {n: 20, gone: 5}}");
  assert_true(starts_threads(*state, "600 600") && starts_threads(*state, "50000 20"));
  assert_false(starts_threads(*state, "599 600") || starts_threads(*state, "50000 19"));
}

static void test_a_call_takes_the_schedule_of_its_cpu_its_team_and_its_sizes(void **state) {
#ifndef __x86_64__
  skip();
#endif
  build_caller(*state,
               "--- {target: {cpu: x86-64, threads: 8}, set: {m: 900, n: 900}, steps: [reverse: {loop: i}]}\n"
               "--- {target: {cpu: haswell, threads: 1}, set: {m: 900, n: 900}, steps: [reverse: {loop: i}]}\n"
               "--- {target: {cpu: haswell, threads: 8}, set: {m: 900, n: 90}, steps: [reverse: {loop: i}]}\n"
               "--- {target: {cpu: haswell, threads: 8}, set: {m: 900, n: 900}, steps: [parallel: {loop: i}]}\n");
  assert_true(runs_parallel(*state, "OMP_NUM_THREADS=8 qemu-x86_64 -cpu max", "1000 800"));
  assert_false(runs_parallel(*state, "OMP_NUM_THREADS=8 qemu-x86_64 -cpu max", "9000 100"));
  assert_false(runs_parallel(*state, "OMP_NUM_THREADS=2 qemu-x86_64 -cpu max", "1000 800"));
  assert_false(runs_parallel(*state, "OMP_NUM_THREADS=8 qemu-x86_64 -cpu core2duo", "1000 800"));
}

/* The program has no C library, and exits with its result. */
static void test_an_object_for_aarch64_takes_structs_as_its_callers_pass_them(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  write_file("k.h", "typedef struct { float x, y; } Pair;\ntypedef struct { int n; char by; } Count;\n"
                    "typedef struct { long a, b, c; } Big;\nvoid k(Pair p, Count c, Big b, float *a);\n");
  write_file("k.c", "#include \"k.h\"\nvoid k(Pair p, Count c, Big b, float *a) {\n"
                    "  for (int i = 0; i < c.n; i++) a[i] = p.x * i + p.y + c.by + b.c; }");
  write_file("main.c", "#include \"k.h\"\nfloat a[11];\n"
                       "void _start(void) { k((Pair){2, 1}, (Count){10, 4}, (Big){7, 7, 64}, a);\n"
                       "  register long status __asm__(\"x0\") = a[1] + a[9] + a[10];\n"
                       "  __asm__ volatile(\"mov x8, 93; svc 0\" : : \"r\"(status)); }");
  write_file("k.yaml", "{kernel: k, steps: [vectorize: {loop: i}]}");
  tune_succeeds(*state, "apply k.c k.yaml --cpu neoverse-v2 -o k.o");
  output_of(*state, "clang-19 --target=aarch64-linux-gnu -O1 -static -nostdlib -fuse-ld=lld main.c k.o -o program");
  assert_int_equal(shell(*state, "qemu-aarch64 program").status, (2 + 69) + (18 + 69));
}

static void test_the_header_of_a_c_function_works_from_cpp(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  write_file("k.c", "float k(int n, unsigned char by, const double a[n][n]) {\n"
                    "  float sum = 0; for (int i = 0; i < n; i++) sum += a[i][i] * by; return sum; }");
  write_file("k.yaml", "{kernel: k, steps: []}");
  write_file("main.cpp", "#include \"k.h\"\nint main() { const double a[] = {1, 2, 3, 4}; return int(k(2, 3, a)); }");
  tune_succeeds(*state, "apply k.c k.yaml -o k.o --header k.h");
  assert_int_equal(shell(*state, "c++ -Wall -Werror main.cpp k.o -fopenmp && ./a.out").status, 15);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_scope_of_licm_shows),
      FOLDER_TEST(test_only_loops_that_may_repeat_remain),
      FOLDER_TEST(test_a_decided_loop_loses_its_entry_test_and_its_back_edge),
      FOLDER_TEST(test_calls_below_a_schedules_floors_take_the_source_order),
      FOLDER_TEST(test_a_call_takes_the_schedule_of_its_cpu_its_team_and_its_sizes),
      FOLDER_TEST(test_an_object_for_aarch64_takes_structs_as_its_callers_pass_them),
      FOLDER_TEST(test_the_header_of_a_c_function_works_from_cpp),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
