/* Exported functions: which version runs, on which CPU, and what the files need. */
#include "ir/build.h"
#include "tests/backends/ways.h"

static const char *const marker = "kernel k(n: i64, out which: i64, inout X: f64[16]) { which = 0\n"
                                  "  var t: f64[n] undefined; t[0] = X[0]\n"
                                  "  let l = ramp(0, 1, 16); X[l] = fma(X[l], X[l], splat(t[0], 16)) }";

/* The marker kernel, writing `which`, without its local array unless it `allocates`. */
static Function *marked(Arena *arena, const Function *kernel, int which, bool allocates) {
  const Stmt *const *items = kernel->body.items;
  Block body = block_of(arena, stmt_assign(arena, items[0]->target, expr_index(arena, which)));
  for (int i = 1; i < kernel->body.count && allocates; i++)
    PUSH(arena, &body, items[i]);
  return function_with_body(arena, kernel, body);
}

static const Expr *exceeds(Arena *arena, const Function *kernel, int64_t limit) {
  return expr_binary(arena, OP_GREATER, expr_read(arena, kernel->parameters.items[0]), expr_index(arena, limit));
}

/* Builds ./object, ./gcc and ./clang, which print `which` and X[15] for the n in their argument. */
static void build_programs(Arena *arena, Export export) {
  emit_header(arena, export, HEADER_C, "k.h");
  emit_file(arena, export, OUTPUT_OBJECT, "k.o");
  emit_file(arena, export, OUTPUT_C, "k.c");
  write_file("main.c", "#include \"k.h\"\n#include <stdio.h>\n#include <stdlib.h>\n"
                       "int main(int count, char **words) { int64_t which = -1; double X[16] = {[0] = 1, [15] = 3};\n"
                       "  k(atol(words[count - 1]), &which, X); printf(\"%ld,%g \", which, X[15]); }");
  succeeds(arena, "cc main.c k.o -fopenmp -lm -o object && gcc -O2 -Wall -Wextra main.c k.c -lm -o gcc && "
                  "clang-19 -O2 -Wall -Wextra -fopenmp main.c k.c -lm -o clang");
}

static void assert_prints(Arena *arena, const char *launcher, const char *n, const char *expected) {
  Finished finished = shell(arena, "for program in object gcc clang; do %s ./$program %s; done", launcher, n);
  assert_string_equal(finished.out, arena_format(arena, "%s %s %s ", expected, expected, expected));
}

static void test_each_cpu_runs_what_it_can(void **state) {
#ifndef __x86_64__
  skip();
#endif
  static const char *const cpus[] = {"sapphirerapids", "neoverse-v2", "znver3", "haswell",
                                     "sandybridge",    "nehalem",     NULL};
  const Function *kernel = kernel_from(*state, marker);
  Export export = {.name = "k"};
  for (int i = 0; i < COUNT_OF(cpus); i++)
    PUSH(*state, &export.versions, (Version){.code = marked(*state, kernel, i, true), .cpu = cpus[i]});
  build_programs(*state, export);
  assert_prints(*state, "qemu-x86_64 -cpu EPYC", "1", "2,10");
  assert_prints(*state, "qemu-x86_64 -cpu Haswell", "1", "3,10");
  assert_prints(*state, "qemu-x86_64 -cpu Haswell,-fma", "1", "4,10");
  assert_prints(*state, "qemu-x86_64 -cpu Haswell,-xsave", "1", "5,10");
  assert_prints(*state, "qemu-x86_64 -cpu core2duo", "1", "6,10");
}

static void test_each_iteration_runs_once_under_either_openmp(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(n: i64, out which: i64, inout X: f64[16]) { var t: i64[n + 1]; var small: i64[2]\n"
                          "  for i in 0 .. 2 parallel { small[i] = 500 }\n"
                          "  for i in 0 .. n + 1 { t[i] = 0 }\n"
                          "  for i in 0 .. n parallel { t[i] += i + 1 }\n"
                          "  for i in 0 .. n dynamic { t[i] += small[0] + small[1] }\n"
                          "  which = 0; for i in 0 .. n + 1 { which += t[i] } }");
  build_programs(*state, export_of(*state, kernel, NULL));
  assert_prints(*state, "OMP_NUM_THREADS=3", "0", "0,3");
  assert_prints(*state, "OMP_NUM_THREADS=3", "2", "2003,3");
  assert_prints(*state, "OMP_NUM_THREADS=3", "100", "105050,3");
}

static void test_conditions_assumptions_and_memory_decide(void **state) {
  const Function *kernel = kernel_from(*state, marker);
  Function *assuming = marked(*state, kernel, 1, true);
  PUSH(*state, &assuming->assumptions, exceeds(*state, kernel, 10));
  Export export = {.name = "k"};
  PUSH(*state, &export.versions,
       (Version){.code = marked(*state, kernel, 0, true), .condition = exceeds(*state, kernel, 100)});
  PUSH(*state, &export.versions, (Version){.code = assuming, .cpu = "native"});
  PUSH(*state, &export.versions, (Version){.code = marked(*state, kernel, 2, false)});
  build_programs(*state, export);
  assert_prints(*state, "", "101", "0,10");
  assert_prints(*state, "", "100", "1,10");
  assert_prints(*state, "", "10", "2,3");
  assert_prints(*state, "ulimit -v 500000;", "100000000", "2,3");
  assert_prints(*state, "", "2305843009213693953", "2,3"); /* its size in bytes wraps to 8 */
}

static void test_the_last_version_says_when_memory_runs_out(void **state) {
  build_programs(*state, export_of(*state, kernel_from(*state, marker), NULL));
  Finished finished = shell(*state, "ulimit -c 0; ./object 9000000000000000; ./gcc 9000000000000000");
  assert_string_equal(finished.out, "");
  assert_int_equal(count_occurrences(finished.err, "out of memory"), 2);
}

static void test_arrays_that_are_never_live_together_share_memory(void **state) {
  Text text = {.arena = *state};
  text_append(&text, "kernel k(n: i64, out which: i64, inout X: f64[16]) { which = 1\n");
  for (int i = 0; i < 8; i++)
    text_append(&text,
                "var t%d: f64[n] undefined; var h%d: f64[n + which] undefined\n"
                "t%d[which] = X[15]; h%d[which] = t%d[1] + 1.0; X[15] = h%d[1]\n",
                i, i, i, i, i, i);
  build_programs(*state, export_of(*state, kernel_from(*state, arena_format(*state, "%s}", text_string(&text))), NULL));
  assert_prints(*state, "ulimit -v 500000;", "20000000", "1,11");
}

static void test_narrow_parameters_ignore_their_upper_bits(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(a: i8, b: u16, c: bool, d: i32, e: f32, out r: f64) {\n"
                                               "  r = f64(a) + f64(b) + f64(d) + (c ? f64(e) : 0.25) }");
  emit_file(*state, export_of(*state, kernel, NULL), OUTPUT_OBJECT, "k.o");
  write_file("main.c",
             "#include <stdio.h>\nvoid k(long, long, long, long, float, double *);\n"
             "int main(void) { double r; k(0x55ff, 0x7770002, 0x700, 0x500000010, 8, &r); printf(\"%g\", r); }");
  assert_string_equal(succeeds(*state, "cc main.c k.o -lm -o main && ./main"), "17.25");
}

static void test_a_shared_library_stands_alone_and_may_be_closed(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(n: i64, inout X: f64[n]) { var t: f64[n]\n"
                                               "  for i in 0 .. n parallel { t[i] = exp(X[i]); X[i] = t[i] + 1.0 } }");
  emit_file(*state, export_of(*state, kernel, NULL), OUTPUT_SHARED, "k.so");
  emit_file(*state, export_of(*state, kernel, NULL), OUTPUT_SHARED, "again.so");
  write_file("main.c",
             "#include <dlfcn.h>\n#include <stdio.h>\n#include <unistd.h>\n"
             "int main(void) { for (int i = 0; i < 3; i++) { double X[9] = {0};\n"
             "  void *library = dlopen(\"./k.so\", RTLD_NOW);\n"
             "  ((void (*)(long, double *))dlsym(library, \"k\"))(9, X); dlclose(library); usleep(20000);\n"
             "  printf(\"%g%s\", X[8], dlopen(\"./k.so\", RTLD_NOW | RTLD_NOLOAD) ? \" stayed \" : \" \"); } }");
  assert_string_equal(succeeds(*state, "cmp k.so again.so && cc main.c -o main && OMP_NUM_THREADS=2 ./main"), "2 2 2 ");
  assert_string_equal(succeeds(*state, "nm -Dj --defined-only k.so"), "k\n");
}

static void test_cross_builds(void **state) {
  const Function *kernel = kernel_from(
      *state,
      "kernel k(n: i64, inout X: f32[n], inout Y: f64[n]) fp fast {\n"
      "  for i in 0 .. n step 16 scheduled { let l = ramp(i, 1, 16); let h = ramp(i, 1, 8); let m = l < splat(n, 16)\n"
      "    X[l] when(m) = sqrt(min(fma(X[l] when(m), X[l], X[l]), exp(X[l])))\n"
      "    Y[h] when(h < splat(n, 8)) = max(sqrt(Y[h] when(h < splat(n, 8))), fma(Y[h], Y[h], log(Y[h]))) } }");
  emit_file(*state, export_of(*state, kernel, "neoverse-v2"), OUTPUT_ASSEMBLY, "k.s");
  assert_contains(read_file(*state, "k.s"), "fsqrt");
  emit_file(*state, export_of(*state, kernel, "neoverse-v2"), OUTPUT_C, "k.c");
  assert_contains(succeeds(*state, "clang-19 --target=aarch64-linux-gnu -O2 -Wall -S k.c -o -"), "fsqrt");
  emit_file(*state, export_of(*state, kernel, "znver4"), OUTPUT_ASSEMBLY, "k.s");
  assert_contains(read_file(*state, "k.s"), "%zmm");
  assert_lacks(read_file(*state, "k.s"), "cpuid");
  emit_file(*state, export_of(*state, kernel, "znver4"), OUTPUT_C, "k.c");
  assert_contains(succeeds(*state, "clang-19 --target=x86_64-linux-gnu -O2 -Wall -S k.c -o -"), "{%k");
#ifdef __x86_64__
  assert_contains(succeeds(*state, "gcc -O2 -Wall -S k.c -o -"), "{%k");
#endif
}

static void assert_advises(Arena *arena, const char *assembly, const char *words) {
  StringList wanted = split_text(arena, words, ' ');
  FOR_EACH (word, wanted)
    assert_contains(assembly, word);
}

static void test_advice_to_the_caches_reaches_each_cpu(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(n: i64, in X: f64[n], inout Y: f64[n]) {\n"
                                               "  for i in 0 .. n step 8 parallel scheduled { prefetch X[i + 64]\n"
                                               "    Y[ramp(i, 1, 8)] = sqrt(X[ramp(i, 1, 8)]) streamed } }");
  emit_file(*state, export_of(*state, kernel, "neoverse-v2"), OUTPUT_ASSEMBLY, "k.s");
  assert_advises(*state, read_file(*state, "k.s"), "stnp pldl2keep");
  emit_file(*state, export_of(*state, kernel, "neoverse-v2"), OUTPUT_C, "k.c");
  assert_contains(succeeds(*state, "clang-19 --target=aarch64-linux-gnu -O2 -Wall -S k.c -o -"), "pldl2keep");
  const char *x86 = "vmovnt movnti sfence prefetcht1";
  emit_file(*state, export_of(*state, kernel, "icelake-server"), OUTPUT_ASSEMBLY, "k.s");
  assert_advises(*state, read_file(*state, "k.s"), x86);
  emit_file(*state, export_of(*state, kernel, "icelake-server"), OUTPUT_C, "k.c");
  assert_advises(*state, succeeds(*state, "clang-19 --target=x86_64-linux-gnu -O2 -Wall -S k.c -o -"), x86);
#ifdef __x86_64__
  assert_advises(*state, succeeds(*state, "gcc -O2 -Wall -S k.c -o -"), x86);
#endif
}

/* A call that may set errno could not leave the loop. */
static void test_a_root_in_a_finished_loop_calls_nothing(void **state) {
  const Function *kernel = kernel_from(
      *state, "kernel k(n: i64, a: f64, inout X: f64[n]) { for i in 0 .. n scheduled { X[i] /= sqrt(a) } }");
  emit_file(*state, export_of(*state, kernel, "haswell"), OUTPUT_C, "k.c");
  assert_lacks(succeeds(*state, "clang-19 --target=x86_64-linux-gnu -O2 -Wall -S k.c -o -"), "sqrt@PLT");
#ifdef __x86_64__
  assert_lacks(succeeds(*state, "gcc -O2 -Wall -S k.c -o -"), "sqrt@PLT");
#endif
}

static void test_avx512_masks_narrow_lanes_too(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(n: i64, inout P: u8[n], inout Q: i16[n], inout X: f64[n]) {\n"
                                               "  let l = ramp(0, 1, 16); let m = l < splat(n, 16)\n"
                                               "  P[l] when(m) = u8(Q[l] when(m)); Q[l] when(m) = i16(P[l] when(m))\n"
                                               "  let h = ramp(0, 1, 2); X[h] when(X[h] < f64(h)) = f64(h) }");
  emit_file(*state, export_of(*state, kernel, "icelake-server"), OUTPUT_C, "k.c");
  assert_lacks(succeeds(*state, "clang-19 --target=x86_64-linux-gnu -O2 -Wall -S k.c -o -"), "vpextr");
#ifdef __x86_64__
  assert_lacks(succeeds(*state, "gcc -O2 -Wall -S k.c -o -"), "vpextr");
#endif
}

static void test_awkward_names_stay_safe(void **state) {
  assert_every_way(
      *state,
      "const `static` : f64 = 2.0\n"
      "kernel k(`int`: i64 = 5, a_: f64 = 1.5, x_: i64 = 2, in `for`: f64[`int`], in f64x4: f64[4],\n"
      "             in nestune_free: f64, in linux: f64, in INT64_MAX: f64, inout __attribute__: f64[`int`]) {\n"
      "  var exp: f64[`int`]; let min_i64 = min(x_, `int`); let s_ = splat(a_, 4) + f64x4[ramp(0, 1, 4)]\n"
      "  for `while` in 0 .. min(min_i64, 4) parallel { exp[`while`] = `for`[`while`] * `static` + linux\n"
      "    __attribute__[`while`] = exp[0 + `while`] + extract(s_, `while`) + nestune_free + INT64_MAX } }",
      "");
}

static void assert_name_refused(Arena *arena, const char *name, const char *body, OutputForm form, const char *text) {
  Export export = export_of(arena, kernel_from(arena, arena_format(arena, "kernel k(n: i64) { %s }", body)), NULL);
  export.name = name;
  Diagnostic diagnostic = {0};
  assert_false(backend_emit(arena, (ExportList){&export, 1, 1}, form, &(Bytes){0}, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, text);
}

static void test_names_that_cannot_be_exported(void **state) {
  assert_name_refused(*state, "expf", "", OUTPUT_OBJECT, "C library");
  assert_name_refused(*state, "memset", "", OUTPUT_C, "C library");
  assert_name_refused(*state, "GOMP_parallel", "for i in 0 .. n parallel { }", OUTPUT_OBJECT, "C library");
  assert_name_refused(*state, "a b", "", OUTPUT_OBJECT, "C cannot call");
  assert_name_refused(*state, "double", "", OUTPUT_C, "reserved");
}

static void test_an_unknown_cpu_gets_a_suggestion(void **state) {
  Diagnostic diagnostic = {0};
  assert_false(cpu_describe(*state, "haswel", &(Cpu){0}, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "did you mean 'haswell'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_each_cpu_runs_what_it_can),
      FOLDER_TEST(test_each_iteration_runs_once_under_either_openmp),
      FOLDER_TEST(test_conditions_assumptions_and_memory_decide),
      FOLDER_TEST(test_the_last_version_says_when_memory_runs_out),
      FOLDER_TEST(test_arrays_that_are_never_live_together_share_memory),
      FOLDER_TEST(test_narrow_parameters_ignore_their_upper_bits),
      FOLDER_TEST(test_a_shared_library_stands_alone_and_may_be_closed),
      FOLDER_TEST(test_cross_builds),
      FOLDER_TEST(test_advice_to_the_caches_reaches_each_cpu),
      FOLDER_TEST(test_a_root_in_a_finished_loop_calls_nothing),
      FOLDER_TEST(test_avx512_masks_narrow_lanes_too),
      FOLDER_TEST(test_awkward_names_stay_safe),
      ARENA_TEST(test_names_that_cannot_be_exported),
      ARENA_TEST(test_an_unknown_cpu_gets_a_suggestion),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
