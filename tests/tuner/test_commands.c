/* check, explain, run, bench and apply, on good input and bad. */
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"

#include "tuner/lab/stopwatch.h"

#include <math.h>

static const char *sum_after(Arena *arena, const char *array, const char *words) {
  const Yaml *result = document_from(arena, tune_succeeds(arena, "run --json %s", words).out);
  return document_text(arena, result, arena_format(arena, "sums.%s", array));
}

static void test_help_and_version(void **state) {
  assert_contains(tune_succeeds(*state, "--version").out, "0.1.0");
  assert_contains(tune_succeeds(*state, "--help").out, "--budget TIME");
  assert_contains(tune_succeeds(*state, "apply --help").out, "unroll_and_jam");
  assert_string_equal(tune_fails(*state, 2, "tune KERNEL", " ").out, "");
}

static void test_run_reads_and_writes_arrays(void **state) {
  write_file("my kernel.ir", DOUBLING);
  assert_contains(tune_succeeds(*state, "run 'my kernel.ir' --output y=y.npy").out, "sum of y = 12\n");
  assert_string_equal(sum_after(*state, "y", "'my kernel.ir' --input x=y.npy"), "24");
  assert_string_equal(sum_after(*state, "y", "'my kernel.ir' --input x=y.npy --interpret"), "24");
  assert_string_equal(sum_after(*state, "y", "'my kernel.ir' --set n=0"), "0");
  tune_fails(*state, 1, "y.npy", "run 'my kernel.ir' --input x=y.npy --set n=5");
  tune_fails(*state, 1, "none.npy", "run 'my kernel.ir' --input x=none.npy");
  tune_fails(*state, 2, "are: x, y", "run 'my kernel.ir' --output z=z.npy");
  tune_fails(*state, 2, "would overwrite an input", "run 'my kernel.ir' --output 'y=my kernel.ir'");
  tune_fails(*state, 2, "no scalar parameter", "run 'my kernel.ir' --set m=3");
}

static void test_an_optional_can_be_left_out(void **state) {
  write_file("k.ir", "kernel k(optional in bias: i64, out y: i64) { y = present(bias) ? bias : -1 }");
  assert_string_equal(sum_after(*state, "y", "k.ir --set bias=7"), "7");
  assert_string_equal(sum_after(*state, "y", "k.ir --set bias=null"), "-1");
}

static void test_compiler_flags_apply_in_order(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  write_file("k.c", "#ifndef A\n#define A 1\n#endif\nvoid k(double y[1]) { y[0] = A + B; }");
  write_file("first.h", "#define B 10");
  assert_string_equal(sum_after(*state, "y", "k.c --include first.h -DA=2 -U A"), "11");
  assert_string_equal(sum_after(*state, "y", "k.c -UA -D A=2 -DB=20"), "22");
}

static void test_a_schedule_keeps_the_bits(void **state) {
  write_file("k.ir", PRODUCT);
  write_file("s.yaml", PRODUCT_STEPS);
  const char *expected = sum_after(*state, "C", "k.ir --set m=19 --interpret");
  assert_string_equal(sum_after(*state, "C", "k.ir --set m=19"), expected);
  assert_string_equal(sum_after(*state, "C", "k.ir s.yaml --set m=19 --threads 3"), expected);
  assert_string_equal(sum_after(*state, "C", "k.ir s.yaml --set m=19 --interpret"), expected);
  assert_string_not_equal(sum_after(*state, "C", "k.ir --set m=19 --seed 2"), expected);
  tune_succeeds(*state, "apply k.ir s.yaml -o out.ir");
  assert_string_equal(sum_after(*state, "C", "out.ir --set m=19"), expected);
}

static void test_check_explain_and_bench(void **state) {
  write_file("k.ir", PRODUCT);
  write_file("s.yaml", PRODUCT_STEPS);
  assert_string_equal(tune_succeeds(*state, "check k.ir s.yaml").out, "gemm: ok; its schedule is legal\n");
  assert_contains(tune_succeeds(*state, "explain k.ir s.yaml").out, "after step 4, parallel: {loop: i.grid}");
  const Yaml *bench = document_from(*state, tune_succeeds(*state, "bench k.ir s.yaml --json").out);
  assert_string_equal(document_text(*state, bench, "results.1.name"), "s.yaml");
  assert_true(document_number(*state, bench, "results.0.seconds") > 0);
  assert_true(document_number(*state, bench, "results.1.runs") >= 5);
  /* Where this process can count its own time, so can each thread of a runner. */
  double counts[COUNTER_COUNT] = {0};
  Counters *counters = counters_open(false);
  counters_add(counters, 1, counts);
  if (counters && !isnan(counts[5]))
    assert_true(document_number(*state, bench, "results.1.counters.perf::TASK-CLOCK") > 0);
  counters_close(counters);
}

static void test_bench_takes_sizes_from_any_schedule(void **state) {
  write_file("k.ir", "kernel k(n: i64, out y: f64[n]) { y = 1.0 }");
  write_file("mine.yaml", "steps: []");
  write_file("tuned.yaml", "set: {n: 77}\nsteps: []");
  assert_contains(tune_succeeds(*state, "bench k.ir mine.yaml tuned.yaml --budget 2s").out, "k(n=77)");
}

static void test_bad_kernels_are_located(void **state) {
  static const char *const cases[][3] = {
      {"kernel k(n: i64 = 4) { for }", "k.ir:1:28: error:", "check"},
      {"# nothing\n", "has no kernel", "check"},
      {"kernel k(n: i64 = 9, out y: f64[n]) {\n for i in 0 .. n { y[i + 1] = 1.0 } }", "k.ir:2:20: error:", "check"},
      {"kernel k(n: i64 = 9, in at: i64[n], out y: f64[n]) {\n for i in 0 .. n { y[at[i]] = 1.0 } }\n"
       "setup k { for i in 0 .. n { at[i] = i + 1 } }",
       "k.ir:2:20: error:", ""},
      {"kernel k(n: i64 = 5000000, in at: i32[n], out y: i8[2][n]) {\n for i in 0 .. n { y[0][at[i]] = 1 } }\n"
       "setup k { for i in 0 .. n { at[i] = i32(i + 1) } }",
       "k.ir:2:20: error:", ""},
      {"kernel k(d: i64 = 0, out y: i64) {\n y = 7 / d }", "k.ir:2:", ""},
      {"kernel k(n: i64 = 4, out y: f64[n]) { y[0] = 1.0 }\nsetup k { y[n] = 1.0 }", "k.ir:2:11: error:", ""},
      {"kernel k(n: i64 = 10000000, out y: f64[n][n]) { y[0][0] = 1.0 }", "smaller sizes", ""},
  };
  static const char *const commands[] = {"run", "bench", "--trials 1"};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_file("k.ir", cases[i][0]);
    for (int command = 0; command < COUNT_OF(commands); command++)
      tune_fails(*state, 1, cases[i][1], "%s k.ir", commands[command]);
    if (*cases[i][2])
      tune_fails(*state, 1, cases[i][1], "check k.ir");
    assert_false(file_exists("k.yaml"));
  }
  tune_fails(*state, 1, "none.ir: error: cannot read", "none.ir");
}

static void test_what_is_not_supported_says_so(void **state) {
  static const char *const cases[][3] = {
      {"k.f90", "end", "Fortran source cannot be read yet"},
      {"k.FOR", "end", "Fortran source cannot be read yet"},
      {"k.ir", "kernel k(in x: c64) {}", "complex types are not supported yet"},
      {"k.ir", "kernel k(in x: f16) {}", "half-precision"},
      {"k.c", "void k(double _Complex *x) { *x *= 2; }", "complex numbers are not supported yet"},
      {"k.c", "void k(_Float16 *x) { *x *= 2; }", "16-bit floats are not supported yet"},
  };
  for (int i = 0; i < COUNT_OF(cases) - (HAVE_LIBCLANG ? 0 : 2); i++) {
    write_file(cases[i][0], cases[i][1]);
    tune_fails(*state, 1, cases[i][2], "%s", cases[i][0]);
  }
}

static void test_a_failed_apply_leaves_its_output(void **state) {
  static const char *const cases[][2] = {
      {"steps: [parallel: {loop: p}]", "s.yaml:1:9: error:"},
      {"steps: [parallel: {loop: q}]", "i, j, p"},
      {"steps: [", "not valid YAML"},
      {"", "holds no schedule"},
      {"kernel: other\nsteps: []", "none here is for 'gemm'"},
      {"target: {cpu: abacus}\nsteps: []", "abacus"},
  };
  write_file("k.ir", PRODUCT);
  write_file("k.o", "old");
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_file("s.yaml", cases[i][0]);
    tune_fails(*state, 1, cases[i][1], "apply k.ir s.yaml -o k.o");
    assert_string_equal(read_file(*state, "k.o"), "old");
  }
  write_file("s.yaml", "target: {cpu: x86-64}\nsteps: []");
  assert_lacks(tune_fails(*state, 2, "unknown CPU 'abacus'", "apply k.ir s.yaml -o k.o --cpu abacus").err, "note:");
  write_file("s.yaml", "steps: []");
  tune_fails(*state, 2, "would overwrite an input", "apply k.ir s.yaml -o ./k.ir");
  tune_fails(*state, 2, ".so", "apply k.ir s.yaml -o k.exe");
  tune_fails(*state, 2, ".f90", "apply k.ir s.yaml -o k.o --header k.txt");
  tune_fails(*state, 1, "no/k.o", "apply k.ir s.yaml -o no/k.o");
  assert_int_equal(shell(*state, "ulimit -f 0; \"$TUNE\" apply k.ir s.yaml -o k.o").status, 3);
  assert_string_equal(read_file(*state, "k.o"), "old");
  assert_string_equal(shell(*state, "ls").out, "k.ir\nk.o\ns.yaml\n");
}

static void test_an_applied_object_links_and_runs(void **state) {
  write_file("k.ir", DOUBLING "kernel fill(n: i64, out y: f64[n]) { for i in 0 .. n { y[i] = 1.0 } }\n"
                              "kernel unused(out y: f64) { y = 1.0 }");
  write_file("s.yaml", "kernel: twice\nsteps: [vectorize: {loop: i}]\n---\nkernel: fill\nsteps: [parallel: {loop: i}]");
  write_file("main.c", "#include \"k.h\"\nvoid unused(void) {}\n"
                       "int main(void) { double x[5], y[5]; fill(5, x); twice(5, x, y); return y[0] + y[4]; }");
  tune_succeeds(*state, "apply k.ir s.yaml -o k.o --header k.h");
  assert_int_equal(shell(*state, "cc main.c k.o -fopenmp -lm && ./a.out").status, 4);
  tune_succeeds(*state, "apply k.ir s.yaml -o again.o && cmp k.o again.o");
  tune_fails(*state, 2, "--function: twice, fill", "run k.ir s.yaml");
  tune_fails(*state, 1, "the file has: twice, fill, unused", "run k.ir --function thrice");
  tune_succeeds(*state, "apply k.ir s.yaml --function fill -o out.ir");
  assert_contains(read_file(*state, "out.ir"), "parallel");
}

static void test_the_strictest_mode_wins(void **state) {
  write_file("k.ir", PRODUCT);
  write_file("s.yaml", "fp: fast\nsteps: [vectorize: {loop: p}]\n---\nfp: strict\nsteps: [parallel: {loop: i}]");
  tune_succeeds(*state, "apply k.ir s.yaml -o strict.ir");
  assert_contains(read_file(*state, "strict.ir"), "parallel");
  assert_lacks(read_file(*state, "strict.ir"), "fma(");
  tune_succeeds(*state, "apply k.ir s.yaml --fp fast -o fast.ir");
  assert_lacks(read_file(*state, "fast.ir"), "parallel");
}

static void test_a_changed_kernel(void **state) {
  write_file("k.ir", "kernel k(n: i64 = 9, out x: f64[n], out y: f64[n]) {\n"
                     " for i in 0 .. n { x[i] = 1.0 }\n for i in 0 .. n { y[i] = 2.0 } }");
  write_file("s.yaml", "fingerprint: old\nloops: {i: x}\nsteps: [parallel: {loop: i}]");
  assert_contains(tune_succeeds(*state, "apply k.ir s.yaml -o k.o").err, "has changed since it was tuned");
  write_file("s.yaml", "fingerprint: old\nloops: {i: y}\nsteps: [parallel: {loop: i}]");
  tune_fails(*state, 1, "was the loop that writes y", "apply k.ir s.yaml -o k.o");

  const char *before = tune_succeeds(*state, "check k.ir --json").out;
  write_file("k.ir", arena_format(*state, "# new\n\n%s\nsetup k { x[0] = 1.0 }", read_file(*state, "k.ir")));
  assert_string_equal(tune_succeeds(*state, "check k.ir --json").out, before);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_help_and_version),
      FOLDER_TEST(test_run_reads_and_writes_arrays),
      FOLDER_TEST(test_an_optional_can_be_left_out),
      FOLDER_TEST(test_compiler_flags_apply_in_order),
      FOLDER_TEST(test_a_schedule_keeps_the_bits),
      FOLDER_TEST(test_check_explain_and_bench),
      FOLDER_TEST(test_bench_takes_sizes_from_any_schedule),
      FOLDER_TEST(test_bad_kernels_are_located),
      FOLDER_TEST(test_what_is_not_supported_says_so),
      FOLDER_TEST(test_a_failed_apply_leaves_its_output),
      FOLDER_TEST(test_an_applied_object_links_and_runs),
      FOLDER_TEST(test_the_strictest_mode_wins),
      FOLDER_TEST(test_a_changed_kernel),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
