/* Small projects build against an installation, away from the checkout. Runs from the repository's root. */
#include "tests/support/command.h"

#include <stdio.h>
#include <stdlib.h>

/* Neither the flags of the make that runs the tests nor its TUNE reach the projects. */
static void build(Arena *arena, const char *command) {
  output_of(arena, arena_format(arena, "env -i PATH=\"$PATH\" sh -c '%s'", command));
}

static void install(Arena *arena) {
  output_of(
      arena,
      "here=$PWD; cd \"$CHECKOUT\" && packaging/install \"$here/usr\" \"$TUNE\" && cp -r tests/consumers/*/ \"$here\"");
}

/* The program prints 2 * gain(2 + WEIGHT) * 5050. */
static void assert_follows_its_sources(Arena *arena, const char *command, const char *program) {
  build(arena, command);
  assert_string_equal(output_of(arena, program), "50500\n");
  write_file("make/include/weight.h", "#define WEIGHT 8\n");
  build(arena, command);
  assert_string_equal(output_of(arena, program), "101000\n");
  write_file("make/gain.c", "float gain(float value) { return 3 * value; }\n");
  build(arena, command);
  assert_string_equal(output_of(arena, program), "303000\n");
}

static void test_make_with_c(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  install(*state);
  assert_follows_its_sources(*state, "make -C make -I ../usr/include", "make/program");
  assert_contains(output_of(*state, "nm make/program"), "GOMP_parallel");
  build(*state, "make -q -C make -I ../usr/include");
}

static void test_the_rest_of_a_file_keeps_its_name_and_lines(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  write_file("k.c", "#include <stdio.h>\nvoid k(int n, float *a) {\n  for (int i = 0; i < n; i++) a[i] += 1;\n}\n"
                    "int main(void) { printf(\"%s:%d\", __FILE__, __LINE__); }");
  write_file("k.yaml", "{kernel: k, steps: []}");
  tune_succeeds(*state, "apply k.c k.yaml -o tuned.c");
  assert_string_equal(output_of(*state, "cc tuned.c -lm && ./a.out"), "k.c:5");
}

/* The linker reports each parallel region as a bar, and only the tuned code has any. */
static void test_calls_that_stay_are_made_between_the_tuned_loops(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  write_file("k.h", "#include <stdio.h>\ntypedef struct { int n; double *u, *v; } Line;\n"
                    "void note(int t, double x);\nvoid k(int steps, Line *line, double (*f)(double));\n");
  write_file("k.c", "#include \"k.h\"\nvoid k(int steps, Line *line, double (*f)(double)) {\n"
                    "  for (int t = 0; t < steps; t++) {\n    printf(\"%d\", t);\n"
                    "    for (int i = 0; i < line->n; i++)\n      line->v[i] = 2 * line->u[i];\n"
                    "    note(t, f(line->v[1]));\n"
                    "    for (int j = 0; j < line->n; j++)\n      line->u[j] = line->v[j] + j;\n  }\n}\n");
  write_file("k.yaml", "{kernel: k, steps: [{parallel: {loop: i}}, {parallel: {loop: j}}]}\n");
  write_file("main.c",
             "#include \"k.h\"\ndouble u[9], v[9], w[9];\nLine line = {9, u, v};\nint moves = -1;\n"
             "void __real_GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);\n"
             "void __wrap_GOMP_parallel(void (*f)(void *), void *data, unsigned threads, unsigned flags) {\n"
             "  putchar('|');\n  __real_GOMP_parallel(f, data, threads, flags);\n}\n"
             "void note(int t, double x) {\n  printf(\"<%g>\", x);\n  line.v = t == moves ? w : line.v;\n}\n"
             "double half(double x) {\n  putchar('f');\n  return x / 2;\n}\n"
             "void run(void) {\n  u[1] = 1;\n  k(3, &line, half);\n  printf(\" %g\\n\", u[1]);\n}\n"
             "int main(void) {\n  run();\n  moves = 1;\n  run();\n  line.v = u;\n  moves = -1;\n  run();\n}\n");
  const char *const outputs[] = {"tuned.o", "tuned.c"};
  for (int i = 0; i < COUNT_OF(outputs); i++) {
    tune_succeeds(*state, "apply k.c k.yaml -o %s", outputs[i]);
    Finished run = shell(*state, "cc main.c %s -fopenmp -Wl,--wrap=GOMP_parallel -lm && ./a.out", outputs[i]);
    assert_string_equal(run.out, "0|f<1>|1|f<3>|2|f<7>| 15\n" /* tuned throughout */
                                 "0|f<1>|1|f<3>2f<1> 3\n"     /* until `note` moves v */
                                 "0f<1>1f<3>2f<7> 15\n");     /* not at all, as u and v overlap */
  }
}

static void test_cmake_with_cpp(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  install(*state);
  build(*state, "cmake -S cmake -B \"a build\" -DCMAKE_PREFIX_PATH=\"$PWD/usr\"");
  assert_follows_its_sources(*state, "cmake --build \"a build\"", "'a build/program'");
  assert_contains(output_of(*state, "nm 'a build/program'"), "GOMP_parallel");
}

static void test_fortran_with_halos(void **state) {
  install(*state);
  build(*state, "make -C fortran -I ../usr/include");
  assert_string_equal(output_of(*state, "fortran/program"), "0\n91\n");
}

static void test_uninstalling_leaves_no_file(void **state) {
  install(*state);
  assert_contains(read_file(*state, "usr/share/man/man1/tune.1"), ".TH");
  write_file("usr/bin/other", "");
  output_of(*state, "MAKEFLAGS= make -C \"$CHECKOUT\" -f packaging/install.mk uninstall DESTDIR=\"${PWD%/*}\" "
                    "PREFIX=\"/${PWD##*/}/usr\"");
  assert_string_equal(output_of(*state, "find usr -type f"), "usr/bin/other\n");
}

static void test_the_debian_package(void **state) {
  if (shell(*state, "dpkg -S \"$(ldd \"$TUNE\" | awk '/libLLVM/ { print $3 }' | xargs realpath)\"").status)
    skip(); /* built against libraries that are not Debian's */
  output_of(*state, "here=$PWD; ln -s \"$TUNE\" tune; cd \"$CHECKOUT\" && packaging/deb \"$here\" "
                    "\"${LLVM_CONFIG:-llvm-config-19}\"");
  const char *needs = output_of(*state, "dpkg-deb --field nestune_*.deb Depends");
  assert_contains(needs, "libllvm");
  assert_contains(needs, "libisl");
  output_of(*state, "dpkg-deb --extract nestune_*.deb . && usr/bin/tune check usr/share/nestune/kernels/gemm.ir");
}

int main(void) {
  char *checkout = realpath(".", NULL);
  if (!checkout) {
    perror("realpath");
    return EXIT_FAILURE;
  }
  setenv("CHECKOUT", checkout, true);
  free(checkout);
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_calls_that_stay_are_made_between_the_tuned_loops),
      FOLDER_TEST(test_make_with_c),
      FOLDER_TEST(test_cmake_with_cpp),
      FOLDER_TEST(test_fortran_with_halos),
      FOLDER_TEST(test_uninstalling_leaves_no_file),
      FOLDER_TEST(test_the_debian_package),
      FOLDER_TEST(test_the_rest_of_a_file_keeps_its_name_and_lines),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
