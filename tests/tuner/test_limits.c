/* What docs/limits.md promises. */
#include "ir/text.h"
#include "tests/support/command.h"

#include <stdlib.h>
#include <string.h>

/* ASan reserves terabytes, and is several times slower. */
#ifdef __SANITIZE_ADDRESS__
#define CAPS "ulimit -t 60; ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb=2048"
#else
#define CAPS "ulimit -t 10; ulimit -d 524288;"
#endif

#define KERNEL "kernel k(n: i64 = 9, inout x: f64[n][n]) { for i in 0 .. n { for j in 0 .. n { x[i][j] += 1 } } }"

typedef struct {
  const char *row, *file;
  /* The second and fourth parts are repeated. In them, @ is the number of the repeat and $ is the next. */
  const char *parts[5];
  int repeats; /* 0 for one more than the limit */
} Limit;

static int stated_limit(Arena *arena, const char *row) {
  const char *page = project_file(arena, "docs/limits.md");
  const char *start = arena_format(arena, "\n| %s | ", row);
  assert_contains(page, start);
  int limit = 0;
  for (const char *at = strstr(page, start) + strlen(start); *at != ' '; at++)
    limit = *at == ',' ? limit : 10 * limit + (*at - '0');
  return limit;
}

static void append_repeats(Text *text, const char *part, int repeats) {
  for (int i = 0; i < repeats; i++)
    for (const char *at = part; *at;) {
      int length = (int)strcspn(at, "@$");
      text_append(text, "%.*s", length, at);
      at += length;
      if (*at)
        text_append(text, "%d", i + (*at++ == '$'));
    }
}

static void assert_refused(Arena *arena, const char *words, const char *message) {
  Finished finished = shell(arena, CAPS " \"$TUNE\" %s", words);
  if (finished.status != 1)
    test_fail("expected \"%s\", but the status is %d:\n%s", message, finished.status, finished.err);
  assert_contains(finished.err, message);
}

static void assert_limits(Arena *arena, const Limit *limits, int count) {
  for (const Limit *limit = limits; limit < limits + count; limit++) {
    int most = stated_limit(arena, limit->row);
    Text text = {.arena = arena};
    for (int i = 0; i < COUNT_OF(limit->parts) && limit->parts[i]; i++)
      append_repeats(&text, limit->parts[i], i % 2 == 0 ? 1 : limit->repeats ? limit->repeats : most + 1);
    write_file("k.ir", KERNEL);
    write_file(limit->file, text_string(&text));
    assert_refused(arena, arena_format(arena, "check %s %s", *limit->file == 's' ? "k.ir" : "", limit->file),
                   arena_format(arena, " %d", most));
  }
}

static void test_endless_files(void **state) {
  const char *message = arena_format(*state, "past the limit of %d MiB",
                                     stated_limit(*state, "size of a kernel, schedule or config file, in MiB"));
  write_file("k.ir", KERNEL);
  shell(*state, "for name in z.ir z.c z.yaml; do ln -s /dev/zero $name; done");
  assert_refused(*state, "check z.ir", message);
  assert_refused(*state, "check k.ir z.yaml", message);
  assert_refused(*state, "k.ir --config z.yaml", message);
  if (HAVE_LIBCLANG)
    assert_refused(*state, "check z.c", message);
  assert_refused(*state, "report /dev/zero -o r.html", "cannot read this journal");
  assert_refused(*state, "run k.ir --interpret --input x=/dev/zero", "not a .npy file");
}

static void test_kernels(void **state) {
  static const Limit limits[] = {
      {"tokens in a file", "k.ir", {"", "+ "}, 0},
      {"characters in a name or a number", "k.ir", {"kernel ", "k", "() {}"}, 0},
      {"dimensions of an array", "k.ir", {"kernel k(in x: f64", "[1]", ") {}"}, 0},
      {"nesting of blocks and brackets", "k.ir", {"kernel k(out y: f64) { y = ", "(", "1", ")", "}"}, 100000},
      {"nesting of blocks and brackets", "k.ir", {"kernel k() {", "for i@ in 0 .. 2 {", "", "}", "}"}, 0},
      {"operators in one chain, such as a sum", "k.ir", {"kernel k(inout y: f64) { y = y", " + y", "}"}, 0},
      {"parameters of a function", "k.ir", {"kernel k(n: i64", ", n@: i64", ") {}"}, 0},
      {"depth of calls", "k.ir", {"", "func g@() -> f64 { return g$() }\n", "func g70() -> f64 { return 1 }"}, 70},
      {"statements in a function", "k.ir", {"kernel k(out y: f64) {", "y = 1\n", "}"}, 0},
      {"operations in a function, with its calls inlined",
       "k.ir",
       {"kernel k(inout y: f64) { y = g40(y) }\nfunc g0(x: f64) -> f64 { return x * x }\n",
        "func g$(x: f64) -> f64 { return g@(g@(x)) }\n"},
       40},
  };
  assert_limits(*state, limits, COUNT_OF(limits));
}

static void test_kernels_in_c(void **state) {
  static const Limit limits[] = {
      {"nesting of loops in C", "k.c", {"void k(double *y) {", "for (int i@ = 0; i@ < 2; i@++)", "*y += 1; }"}, 0},
      {"nesting of statements and expressions in C", "k.c", {"void k(double *y) { *y = *y", " + *y", "; }"}, 0},
      {"syntax nodes in a C function, with its helpers inlined",
       "k.c",
       {"static double f0(double x) { return x * x; }\n", "static double f$(double x) { return f@(f@(x)); }\n",
        "void k(double *y) { for (int i = 0; i < 2; i++) y[i] = f20(y[i]); }"},
       20},
  };
  if (!HAVE_LIBCLANG)
    skip();
  assert_limits(*state, limits, COUNT_OF(limits));
}

static void test_schedules(void **state) {
  static const Limit limits[] = {
      {"values in a file, with its aliases written out", "s.yaml", {"a0: &a0 x\n", "a$: &a$ [*a@, *a@]\n"}, 100},
      {"nesting of lists and maps", "s.yaml", {"", "["}, 1000000},
      {"keys in a map", "s.yaml", {"", "a@: 1\n"}, 0},
      {"anchors in a document", "s.yaml", {"", "- &a@ 1\n"}, 0},
      {"steps in a schedule", "s.yaml", {"steps:\n", "- reverse: {loop: i}\n"}, 0},
      {"nesting of loops after a step",
       "s.yaml",
       {"steps:\n- tile: {loops: [j], sizes: [2], intra: [j0]}\n", "- tile: {loops: [j@], sizes: [2], intra: [j$]}\n"},
       0},
      {"unroll factor", "s.yaml", {"steps: [unroll: {loop: j, factor: 1025}]"}, 0},
      {"operations that unrolling adds",
       "s.yaml",
       {"steps: [unroll: {loop: j, factor: 1024}, unroll: {loop: i, factor: 1024}]"},
       0},
  };
  assert_limits(*state, limits, COUNT_OF(limits));
}

static void test_a_strangers_names_are_not_code(void **state) {
  write_file("k.ir", KERNEL);
  write_file("s.yaml", "steps:\n"
                       "- tile: {loops: [i, j], sizes: [4, 4], grid: ['*/ $(touch bad) \"\\', 'exit(1); //'],"
                       " intra: [n, for]}\n"
                       "- parallel: {loop: '*/ $(touch bad) \"\\'}");
  const char *sum = strstr(tune_succeeds(*state, "run k.ir").out, "sum");
  tune_succeeds(*state, "apply k.ir s.yaml -o out.ir");
  assert_contains(tune_succeeds(*state, "run out.ir").out, sum);
  write_file("main.c", "void k(long n, double *x);\n"
                       "int main(void) { double x[81] = {0}; k(9, x); return x[0] + x[80] + 5; }");
  static const char *const outputs[] = {"out.c", "out.s", "./out.so"};
  for (int i = 0; i < COUNT_OF(outputs); i++) {
    tune_succeeds(*state, "apply k.ir s.yaml -o %s", outputs[i]);
    assert_int_equal(shell(*state, "cc main.c %s -fopenmp -lm && ./a.out", outputs[i]).status, 7);
  }
  assert_false(file_exists("bad"));
}

static void test_a_strangers_text_is_refused(void **state) {
  static const char *const cases[][2] = {
      {"steps: [tile: {loops: [i], sizes: [4], grid: ['a` in 0 .. 1 { x[0][0] = 1 }; for `b']}]", "no backquote"},
      {"steps: [tile: {loops: [i], sizes: [4], grid: [\"a\\nb\"]}]", "control character"},
      {"steps: [\"\\e[2J\"]", "unknown step '?[2J'"},
      {"target: {cpu: 'x86-64; touch bad'}\nsteps: []", "unknown CPU"},
      {"steps: !!python/object/apply:os.system [touch bad]", "unknown step 'touch bad'"},
  };
  write_file("k.ir", KERNEL);
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_file("s.yaml", cases[i][0]);
    tune_fails(*state, 1, cases[i][1], "apply k.ir s.yaml -o out.so");
  }
  assert_false(file_exists("bad"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_endless_files),
      FOLDER_TEST(test_kernels),
      FOLDER_TEST(test_kernels_in_c),
      FOLDER_TEST(test_schedules),
      FOLDER_TEST(test_a_strangers_names_are_not_code),
      FOLDER_TEST(test_a_strangers_text_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
