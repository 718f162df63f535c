/* What C becomes, and what is refused. That it computes the same is for test_c_programs.c. */
#include "ir/c/import.h"
#include "ir/c/interface.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "tests/support/command.h"

#if HAVE_LIBCLANG
static const Function *try_import(Arena *arena, const char *text, const char *settings, Diagnostic *diagnostic) {
  Source *source = NEW(arena, Source);
  *source = (Source){"test.c", text};
  const CFile *file = c_parse(arena, source, (COptions){0}, diagnostic);
  return file ? c_import(arena, file, NULL, settings_from(arena, settings), diagnostic) : NULL;
}

static const Function *imported(Arena *arena, const char *text, const char *settings) {
  Diagnostic diagnostic = {0};
  const Function *kernel = try_import(arena, text, settings, &diagnostic);
  assert_ok(kernel, &diagnostic);
  return kernel;
}

/* `parts` are separated by `|`. */
static void assert_becomes(Arena *arena, const char *text, const char *parts) {
  const char *printed = print_function(arena, imported(arena, text, ""));
  StringList wanted = split_text(arena, parts, '|');
  FOR_EACH (part, wanted)
    assert_contains(printed, part);
}

static void assert_refused(Arena *arena, const char *text, const char *message) {
  Diagnostic diagnostic = {0};
  assert_null(try_import(arena, text, "", &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, message);
  assert_contains(diagnostic.report, "test.c:");
}

static void test_flat_subscripts_get_rows(void **state) {
  assert_becomes(
      *state,
      "#include <stddef.h>\nvoid f(size_t n, size_t m, size_t ld, float *a) {\n"
      "  for (size_t i = 1; i < n; i++) for (size_t j = 0; j < m; j++) a[i * ld + j] = a[(i - 1) * ld + m - 1 - j]; }",
      "f32[n][ld] | assume m <= ld | a[i][j] = a[i - 1][m - j - 1]");
  assert_becomes(*state,
                 "void f(int n, double *u, double *v) { for (int i = 1; i <= n; i++) for (int j = 1; j <= n; j++) {\n"
                 "  int at = i * (n + 2) + j; v[at] = u[at + n + 2] + u[at - 1]; } }",
                 "u: f64[n + 2][n + 2] | v[i][j] = u[i + 1][j] + u[i][j - 1]");
  assert_becomes(*state,
                 "void f(int h, int w, const char *s, char *d) { for (int y = 0; y < h; y++) for (int x = 0; x < w; "
                 "x++) *d++ = *s++; }",
                 "d[y][x] = s[y][x]");
  assert_becomes(*state,
                 "void f(int n, int m, int *c) { for (int k = 0; k < n * m; k++) c[k] = 0;\n"
                 "  for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) c[i * m + j]++; }",
                 "for k in 0 .. n | c[k][k'2] = 0 | c[i][j] += 1");
}

static void test_a_loop_that_leaves_its_row_stays_one_loop(void **state) {
  assert_becomes(
      *state,
      "void f(int n, int m, double *a, double *d) {\n"
      "  for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) d[i * m + j] = a[i * m + j] - a[i * m + j - 1]; }",
      "for j in 0 .. m { | d[i][j] =");
}

static void test_settings_tell_a_window_from_a_matrix(void **state) {
  const char *text = "void f(int n, int k, int s, const float *x, float *y) {\n"
                     "  for (int i = 0; i < n; i++) for (int j = 0; j < k; j++) y[i] += x[i * s + j]; }";
  assert_contains(print_function(*state, imported(*state, text, "n=9,k=4,s=4")), "x[i][j]");
  assert_contains(print_function(*state, imported(*state, text, "n=9,k=4,s=2")), "x[i * s + j]");
}

static void test_loops_keep_their_counters(void **state) {
  assert_becomes(*state,
                 "static int least(int a, int b) { if (a < b) return a; return b; }\n"
                 "int f(int n, double a[n]) { int i = n - 1, j;\n"
                 "  down: while (i >= 0) { a[i] = 1; i -= 2; }\n"
                 "  for (j = 3; j != least(n, 9); ++j) { if (a[j] < 0) continue; a[j] = 2; }\n"
                 "  for (int k = 0; k <= n - 1 && a[k] > 0; k++) a[k] = 3;\n  return j; }",
                 "down: for i in n - 1 ..= 0 step -2 | for j in 3 .. min(n, 9) { | for k in 0 .. n while a[k] > 0.0 | "
                 "out result: i32");
}

static void test_swapped_pointers_alternate(void **state) {
  assert_becomes(*state,
                 "void f(int steps, int n, double *a, double *b) { for (int t = 0; t < steps; t++) {\n"
                 "  for (int i = 0; i < n; i++) b[i] = a[i] + 1; double *c = a; a = b; b = c; } }",
                 "if t % 2 == 0 | b[i] = a[i] + 1.0 | a[i] = b[i] + 1.0");
}

static void test_fields_and_globals_are_parameters(void **state) {
  assert_becomes(
      *state,
      "struct grid { int n; double dt, *u; }; int width = 12; static const int shift[] = {4, 5};\n"
      "void f(struct grid *g, const float *gain) { for (int i = 0; i < g->n; i++) for (int j = 0; j < width; j++)\n"
      "  g->u[i * width + j] += g->dt * shift[j % 2] + (gain ? *gain : 1); }",
      "g.u: f64[g.n][width] | g.dt: f64 = 1.5 | width: i64 = 12 | const shift: i32[2] = [4, 5] | optional in gain: "
      "f32");
}

static void test_a_table_is_only_as_long_as_its_data_needs(void **state) {
  assert_becomes(*state, "void f(int n, const unsigned char *p, int *h) { for (int i = 0; i < n; i++) h[p[i]]++; }",
                 "h: i32[h.size]");
  assert_becomes(*state, "void f(int n, const unsigned char *p, int h[10]) { for (int i = 0; i < n; i++) h[p[i]]++; }",
                 "h: i32[10]");
}

static void test_pragmas_keep_their_meaning(void **state) {
  const char *text =
      "#define ROWS 4\n#define OMP(x) _Pragma(#x)\n"
      "double f(int n, double a[n][n]) { double top = 0, t; int j;\n"
      "#if 0\n#pragma omp barrier\n#endif\n"
      "#pragma omp parallel for schedule(dynamic) \\\n private(j, t) reduction(max : top) // reduction(+: t)\n"
      "  for (int i = 0; i < n; i++) for (j = 0; j < n; j++) { t = a[i][j]; if (t > top) top = t; }\n"
      "#pragma acc kernels\n#pragma omp tile sizes(ROWS, 8) apply(intratile: nothing, unroll full)\n"
      "  for (int i = 0; i < n; i++) for (j = 0; j < n; j++) a[i][j] /= top;\n"
      "  OMP(omp parallel for) for (int k = 0; k < n; k++) a[k][0] = 0;\n"
      "#pragma omp parallel for\n  for (int last = 0; last < n; last++) {\n#pragma omp atomic\n top += a[last][0]; }\n"
      "  return top; }";
  assert_becomes(*state, text,
                 "for i in 0 .. n reduce(max: top) dynamic | top = max( | offload { | for k in 0 .. n parallel | for "
                 "last in 0 .. n {");
  const CInterface *interface = imported(*state, text, "")->interface;
  assert_string_equal(strings_join(*state, interface->seeds, "; "),
                      "tile loops=i.2,j.2 sizes=4,8; unroll loop=j.2.intra factor=full");
  assert_contains(strings_join(*state, interface->notices, "\n"), "on one thread, as it holds `atomic`");
}

static const char SHARED_LOOP[] =
    "%s\nvoid f(int n, int k, const int *restrict at, int *restrict a, int m[n][n]) { int t[2] = {0};\n"
    "#pragma omp parallel for %s\n  for (int i = 0; i < n; i++) { %s; }\n  a[0] = t[1]; }";

static void test_a_loop_keeps_its_threads_only_where_its_clauses_are_kept(void **state) {
  static const char *const scratch = "t[at[i] % 2] = i; a[i] = t[at[i] % 2]";
  static const struct {
    const char *macros, *clauses, *body, *notice;
  } cases[] = {
      {"", "reduction(^: a[:4])", "a[i % 4] ^= at[i]", "it has `reduction("},
      {"", "reduction(task, +: a[:4])", "a[i % 4] += at[i]", "it has `reduction("},
      {"", "reduction(default, +: a[:4])", "a[i % 4] += at[i]", NULL},
      {"", "lastprivate(t)", scratch, "it has `lastprivate(t)`"},
      {"", "default(firstprivate) shared(a, at)", scratch, "`t` outlives"},
      {"", "default(private) shared(n, a, at)", scratch, NULL},
      {"", "if(k)", "a[at[i]] += 1", "a clause may ask for one"},
      {"", "if(k >= n)", "a[i + k] = a[i]", "a clause may ask for one"},
      {"", "if(k)", "for (int j = 0; j < 3; j++) a[i + j] = i", "a clause may ask for one"},
      {"void note(int);", "if(k)", "note(i)", "a clause may ask for one"},
      {"", "num_threads(1)", "a[i + 1] = a[i]", "a clause may ask for one"},
      {"", "num_threads(4)", "a[at[i]] += 1", NULL},
      {"", "if(n > 1000) num_threads(k)", "for (int j = 1; j < n; j++) m[i][j] += m[i][j - 1] + at[j]", NULL},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const Function *kernel =
        imported(*state, arena_format(*state, SHARED_LOOP, cases[i].macros, cases[i].clauses, cases[i].body), "");
    (cases[i].notice ? assert_lacks : assert_contains)(print_function(*state, kernel), " parallel {");
    assert_contains(strings_join(*state, kernel->interface->notices, "\n"), cases[i].notice ? cases[i].notice : "");
  }
}

static void test_a_reduction_reaches_through_a_pointer_in_memory(void **state) {
  assert_becomes(*state,
                 "double *h;\nvoid f(int n, const int *restrict at) {\n#pragma omp parallel for reduction(+: h[:9])\n"
                 "  for (int i = 0; i < n; i++) h[at[i]] += 1; }",
                 "reduce(+: h) parallel");
}

static const char *in_region(Arena *arena, const char *clauses, const char *before, const char *body,
                             const char *after) {
  return arena_format(arena,
                      "#include <stdlib.h>\nint open_work(void); double work(int, int);\n"
                      "double f(int n, int m, double *restrict a, double s) {\n#pragma omp parallel %s\n{ %s;\n"
                      "#pragma omp for\n  for (int i = 0; i < n; i++) { %s; }\n  %s; }\n  return s; }",
                      clauses, before, body, after);
}

static void test_what_a_region_makes_for_each_thread_is_not_shared(void **state) {
  const char *const texts[] = {
      in_region(*state, "", "int w = open_work()", "a[i] = work(w, i)", ""),
      in_region(*state, "", "double **w = malloc(m * sizeof *w); for (int k = 0; k < m; k++) w[k] = malloc(16)",
                "for (int k = 0; k < m; k++) w[k][1] = a[i] + k; a[i] = w[m / 2][1]",
                "for (int k = 0; k < m; k++) free(w[k]); free(w)"),
  };
  for (int i = 0; i < COUNT_OF(texts); i++)
    assert_lacks(print_function(*state, imported(*state, texts[i], "")), " parallel {");
  assert_becomes(*state, in_region(*state, "", "", "a[i] = work(m, i)", ""), "0 .. n parallel {");
}

static void test_a_region_may_only_combine_what_it_reduces(void **state) {
  assert_becomes(*state, in_region(*state, "reduction(+: s)", "", "s = s + a[i]", ""), "reduce(+: s");
  assert_becomes(*state, in_region(*state, "reduction(max: s)", "", "if (a[i] > s) s = a[i]", ""), "reduce(max: s");
  assert_refused(*state, in_region(*state, "reduction(+: s)", "double own = 0", "own += a[i]", "s = own"),
                 "overwrites `s`");
  assert_refused(*state, in_region(*state, "reduction(max: s)", "s = 0", "if (a[i] > s) s = a[i]", ""),
                 "overwrites `s`");
}

static void test_data_on_the_callers_device_is_refused(void **state) {
  static const char text[] =
      "void f(int n, int *a, int *b) {\n#pragma %s\n#pragma %s\nfor (int i = 0; i < n; i++) a[i] = b[i]; }";
  static const char *const pragmas[][2] = {{"other", "acc parallel loop default(present)"},
                                           {"other", "omp target map(present, alloc: a[:n])"},
                                           {"acc data copyin(b[:n])", "acc parallel loop present(a, b)"}};
  for (int i = 0; i < COUNT_OF(pragmas); i++)
    assert_refused(*state, arena_format(*state, text, pragmas[i][0], pragmas[i][1]), "keeps on the device");
  assert_becomes(*state, arena_format(*state, text, "acc data copy(a[:n], b[:n])", "acc parallel loop present(a, b)"),
                 "offload {");
}

static void test_older_names_of_copy_bring_a_scalar_back(void **state) {
  static const char text[] = "int f(int *a) { int flag = 0;\n#pragma acc serial %s\n{ flag = a[0]; }\n  return flag; }";
  const char *copied = print_function(*state, imported(*state, arena_format(*state, text, "copy(flag)"), ""));
  assert_string_not_equal(print_function(*state, imported(*state, arena_format(*state, text, ""), "")), copied);
  static const char *const clauses[] = {"pcopy(flag)", "present_or_copy(flag)"};
  for (int i = 0; i < COUNT_OF(clauses); i++)
    assert_string_equal(print_function(*state, imported(*state, arena_format(*state, text, clauses[i]), "")), copied);
}

static void test_an_openmp_region_promises_nothing_about_acc_kernels(void **state) {
  const Function *kernel = imported(*state,
                                    "void f(int n, int *a) {\n#pragma omp parallel\n#pragma omp single\n"
                                    "#pragma acc kernels loop\n  for (int i = 1; i < n; i++) a[i] += a[i - 1]; }",
                                    "");
  assert_contains(print_function(*state, kernel), "for i in 1 .. n {");
}

static const char *with_scratch(Arena *arena, const char *macros, const char *clauses) {
  return arena_format(arena, SHARED_LOOP, macros, clauses, "t[at[i] % 2] = i; a[i] = t[at[i] % 2]");
}

static void test_macros_in_pragmas_are_replaced_or_refused(void **state) {
  const char *plain = print_function(*state, imported(*state, with_scratch(*state, "", "private(k, t)"), ""));
  const char *const texts[] = {
      with_scratch(*state, "#define OWN k, t", "private(OWN)"),
      with_scratch(*state, "#define OWN t\n#define NONE\n#define CLAUSES private(k, OWN NONE)", "CLAUSES"),
      with_scratch(*state, "#define t t\n#define max(a, b) a", "private(t) schedule(static, max(n, 1))"),
      with_scratch(*state, "#define t k\n#undef t", "private(t)"),
      arena_format(*state, "%s\n#undef OWN\n#define OWN k", with_scratch(*state, "#define OWN t", "private(OWN)")),
  };
  for (int i = 0; i < COUNT_OF(texts); i++)
    assert_string_equal(print_function(*state, imported(*state, texts[i], "")), plain);
  assert_refused(*state, with_scratch(*state, "#define OWN(x) private(x)", "OWN(t)"),
                 "`OWN` is a macro with arguments");
  assert_refused(*state, with_scratch(*state, "#define OWN(x) x", "private(OWN(t))"),
                 "`OWN` is a macro with arguments");
}

static void test_each_transformation_passes_its_loops_to_apply(void **state) {
  static const char *const cases[][2] = {
      {"unroll partial(4) apply(unrolled: reverse)", "unroll loop=i factor=4; reverse loop=i"},
      {"reverse apply(unroll partial(2))", "reverse loop=i; unroll loop=i factor=2"},
      {"interchange apply(interchanged(2): reverse)", "interchange loops=j,i; reverse loop=i"},
      {"interchange permutation(3, 1, 2) apply(reverse)", "interchange loops=k,i,j; reverse loop=k"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const char *text = arena_format(
        *state,
        "void f(int n, float a[n][n][n]) {\n#pragma omp %s\n"
        "  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) a[i][j][k] *= 2; }",
        cases[i][0]);
    assert_string_equal(strings_join(*state, imported(*state, text, "")->interface->seeds, "; "), cases[i][1]);
  }
}

static void test_a_target_region_is_offloaded(void **state) {
  assert_becomes(*state,
                 "void f(int n, float *a) {\n#pragma omp target teams distribute parallel for map(tofrom: a[0:n])\n"
                 "  for (int i = 0; i < n; i++) a[i] *= 2; }",
                 "offload { | for i in 0 .. n parallel {");
}

static void test_pragma_scop_chooses_the_kernel(void **state) {
  assert_becomes(*state,
                 "void chosen(int *a) {\n#pragma scop\n  for (int i = 0; i < 9; i++) a[i] = 0;\n#pragma endscop\n}\n"
                 "void caller(int *a) { for (int t = 0; t < 9; t++) chosen(a); }",
                 "kernel chosen(");
}

static void test_tasks_and_linear_clauses_have_their_own_variables(void **state) {
  assert_becomes(*state,
                 "void f(int n, int *a) { int k = 1;\n#pragma omp simd linear(k: 3)\n"
                 "  for (int i = 0; i < n; i++) a[k] = i; }",
                 "a[3 * i + 1] = ");
  assert_becomes(*state,
                 "void f(int *a) {\n#pragma omp parallel\n#pragma omp single\n{ int own = 4;\n#pragma omp task\n"
                 "  a[1] = ++own;\n#pragma omp taskwait\n  a[2] = own; } }",
                 "a[1] = 5 | a[2] = 4");
}

static const char TIME_STEPS[] = "%s\nvoid f(int steps, int n, double *%s a) { for (int t = 0; t < steps; t++) {\n"
                                 "  for (int i = 0; i < n; i++) a[i] += t;\n  %s; } }";

static void test_a_call_holds_back_only_what_it_may_reach(void **state) {
  static const char *const cases[][4] = {
      {"void note(int);", "", "note(t)", "a call's possible"},
      {"void note(int);", "restrict", "note(t)", NULL},
      {"void note(const double *);", "restrict", "note(a + t)", "a call's possible"},
      {"#include <stdio.h>", "", "printf(\"%d\", t)", NULL},
      {"#include <stdio.h>", "", "fwrite(a, 8, n, stdout)", "a call's possible"},
      {"#include <stdio.h>\n__attribute__((const)) char *text(void);", "", "puts(text())", "a call's possible"},
      {"void prefetch(int);", "", "prefetch(t)", "a call's possible"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const Function *kernel =
        imported(*state, arena_format(*state, TIME_STEPS, cases[i][0], cases[i][1], cases[i][2]), "");
    kernel = kernel_from(*state, print_function(*state, kernel)); /* as the search gets it */
    assert_schedule_right(*state, kernel, "vectorize loop=i width=4; parallel loop=i", "steps=3,n=9");
    assert_schedule_refused(*state, kernel, "reverse loop=t", "");
    if (cases[i][3])
      assert_schedule_refused(*state, kernel, "fission loop=t", cases[i][3]);
    else
      scheduled(*state, kernel, FP_STRICT, "fission loop=t");
  }
}

static void test_only_sizes_and_pointers_are_watched(void **state) {
  const Function *kernel = imported(*state,
                                    "void g(void);\nint n, bias;\ndouble *u;\n"
                                    "void f(void) { g(); int m = n; for (int i = 0; i < m; i++) u[i] += bias; }",
                                    "");
  assert_contains(LAST(kernel->interface->notices), "changes n or u,");
  assert_contains(print_function(*state, kernel), "inout bias: i32");
}

static void test_a_helper_that_cannot_be_inlined_stays_a_call(void **state) {
  const Function *kernel =
      imported(*state,
               "static int seen;\nstatic void see(void) { seen++; }\n"
               "void walk(int k) { see(); if (k) walk(k - 1); }\n"
               "void f(int n, int *restrict a) { see(); walk(n); for (int i = 0; i < n; i++) a[i] = seen; }",
               "");
  assert_contains(kernel->interface->notices.items[0], "test.c:3: `walk` is not inlined");
  assert_contains(print_function(*state, kernel), "address(seen)");
  assert_refused(*state,
                 "void g(float _Complex);\nstatic void h(void) { g(1); }\nvoid f(int n) {\n#pragma omp parallel for\n"
                 "for (int i = 0; i < n; i++) h(); }",
                 "complex numbers");
}

/* The callee changes an array through a global, between reads that LICM, promote and pack would like to keep. */
static void test_tuned_code_sees_what_a_call_changes(void **state) {
  write_file("k.c", "void bump(void);\nvoid k(int n, double *y, const double *x) { for (int t = 0; t < 3; t++) {\n"
                    "  for (int i = 0; i < n; i++) y[i] += 2 * x[1];\n  y[0] += x[1];\n  bump(); } }\n");
  write_file("main.c", "#include <stdio.h>\nvoid k(int, double *, const double *);\ndouble x[2], y[9];\n"
                       "void bump(void) { x[1]++; y[0] *= 2; }\n"
                       "int main(void) { k(9, y, x); printf(\"%g %g\", y[0], y[8]); }\n");
  write_file(
      "k.yaml",
      "steps: [{licm: {nested: aggressive}}, {vectorize: {loop: i, width: 4}}, {unroll: {loop: t, factor: 2}}]\n");
  tune_succeeds(*state, "apply k.c k.yaml -o k.o");
  tune_succeeds(*state, "apply k.c k.yaml -o tuned.c");
  assert_string_equal(shell(*state, "cc main.c k.o -fopenmp -lm -o a && ./a").out, "24 6");
  assert_string_equal(shell(*state, "cc -O3 main.c tuned.c -lm -o a && ./a").out, "24 6");
  write_file("k.yaml", "steps: [{promote: {loop: t, array: x}}]\n");
  tune_fails(*state, 1, "promote", "apply k.c k.yaml -o k.o");
  write_file("k.yaml", "steps: [{pack: {array: x}}]\n");
  tune_fails(*state, 1, "pack", "apply k.c k.yaml -o k.o");
}

static void test_the_baseline_keeps_threads_around_a_call(void **state) {
  static const char format[] =
      "double g(double, double *), sum;\nvoid f(int n, double *a) {\n#pragma omp parallel for %s\n"
      "  for (int i = 0; i < n; i++) { double own; %s; } }";
  assert_becomes(*state, arena_format(*state, format, "", "a[i] = g(a[i], 0)"), "for i in 0 .. n parallel {");
  assert_becomes(*state, arena_format(*state, format, "", "a[i] = g(a[i], &own)"), "for i in 0 .. n {");
  assert_becomes(*state, arena_format(*state, format, "reduction(+: sum)", "sum += g(a[i], 0)"), "for i in 0 .. n {");
}

static void test_rows_allocated_one_by_one_become_an_array(void **state) {
  assert_becomes(*state,
                 "#include <stdlib.h>\nvoid f(int n, int m, int *a) { int **t = malloc(n * sizeof *t);\n"
                 "for (int i = 0; i < n; i++) t[i] = calloc(m, sizeof(int));\n"
                 "for (int k = 0; k < n; k++) for (int j = 0; j < m; j++) a[j] += t[k][j]++; }",
                 "t[k][j]");
}

static void test_a_do_loop_is_counted(void **state) {
  assert_becomes(*state, "void f(int n, int *a) { int i = 0; do a[i] = 1; while (++i < n); }",
                 "for i in 0 .. max(n - 1, 0) + 1 {");
}

static void test_plain_char_is_the_targets(void **state) {
  write_file("k.c", "int k(void) { return (char)200; }\n");
  write_file("k.yaml", "steps: []\n");
  tune_succeeds(*state, "apply k.c k.yaml --cpu aarch64 -o arm.ir");
  tune_succeeds(*state, "apply k.c k.yaml --cpu x86-64 -o x86.ir");
  assert_contains(read_file(*state, "arm.ir"), "result = 200");
  assert_contains(read_file(*state, "x86.ir"), "result = -56");
}

static void test_what_cannot_be_imported_is_refused(void **state) {
  static const char *const refusals[][2] = {
      {"void f(int n) {\n  x = n;\n}", "test.c:2:3: error: use of undeclared identifier 'x'"},
      {"#include \"missing.h\"\nvoid f(void) {}", "name its folder with -I"},
      {"int x;", "defines no function"},
      {"void f(int *a) { for (;;) *a = 1; }\nvoid g(int *a) { for (;;) *a = 2; }", "--function: f, g"},
      {"double *g(int);\nvoid f(int n) { g(n)[0] = 1; }", "--link"},
      {"struct s { int x; };\nvoid g(struct s);\nvoid f(int n) { g((struct s){n}); }", "struct by value"},
      {"#include <stdlib.h>\nvoid g(int *);\nvoid f(int n) { g(malloc(n)); }", "may outlive the function"},
      {"void g(int *);\nvoid f(int n) { for (int i = 1; i < n; i++) { int a[i]; g(a); } }", "outside loops"},
      {"#include <alloca.h>\nvoid f(int n) { *(int *)alloca(n) = 0; }", "cannot call `alloca`"},
      {"void g(void);\nvoid f(double ***u) { g(); u[1][1][1] = 0; }", "`g` may change where `u` points"},
      {"void g(void);\nstruct { int n; } *s;\nint f(void) { g(); return s->n; }", "`g` may change where `s` points"},
      {"void g(void);\nint n;\nvoid f(int *a, int *b) { n = 9; g(); for (int i = 0; i < n; i++) a[i] = b[i]; }",
       "`g` may change `n`"},
      {"void g(void);\nint *p;\nvoid f(int n, int *at) { g(); for (int i = 0; i < n; i++) p[at[i]] = 0; }",
       "how much of `p` is used"},
      {"#include <complex.h>\nvoid f(double *a) { a[0] = creal(cexp(I * a[1])); }", "complex numbers"},
      {"void f(__bf16 *h) { h[0] = h[1]; }", "16-bit floats"},
      {"void f(const __fp16 *h, float *a) { a[0] = h[1]; }", "16-bit floats"},
      {"void f(int n, int *a) {\n#pragma acc parallel loop present(a)\nfor (int i = 0; i < n; i++) a[i] = 0; }",
       "keeps on the device"},
      {"#include <stdio.h>\nvoid f(FILE *p) { fflush(p + 1); }", "private to its library"},
      {"int f(int n) { return n ? f(n - 1) : 0; }", "recursive"},
      {"void f(int *a) { again: if (--*a) goto again; }", "only forwards"},
      {"void f(_Complex double *z) { z[0] *= 2; }", "complex numbers"},
      {"void f(_Float16 *h) { h[0] = 1; }", "16-bit floats"},
      {"void f(double *a) { a[0] *= 2.0L; }", "long double"},
      {"void f(volatile int *a) { a[0] = 1; }", "volatile"},
      {"union u { int i; float f; };\nvoid f(union u *a) { a->f = 1; }", "unions"},
      {"void f(void) { __asm__(\"nop\"); }", "assembly"},
      {"void f(float *a) { a[1] = ((int *)a)[2]; }", "both as"},
      {"void f(int *a) { a[0] = (long)a % 16; }", "the address of `a` is used as a number"},
      {"struct s { struct s *next; int x; };\nvoid f(struct s *p) { for (; p; p = p->next) p->x = 0; }", "pointer"},
      {"void f(int ****a) { a[1][1][1][1] = 0; }", "one block of memory"},
      {"#include <stdlib.h>\nint f(int n) { int *t[n]; for (int i = 0; i < n; i++) t[i] = calloc(i + 1, 4); return "
       "*t[1]; }",
       "allocated at one size"},
      {"#include <stdlib.h>\nint f(int n, int *a) { int **t = calloc(9, 8); t[n] = a; return t[1] != 0; }",
       "starts as zeros"},
      {"#include <stdlib.h>\nint f(int n) { int *t[9]; for (int i = 0; i < n; i++) t[i % 9] = calloc(n, 4); return "
       "*t[1]; }",
       "its own place in `t`"},
      {"void f(int **a) { a[1] = 0; a[2][0] = 0; }", "changes the pointers in this array"},
      {"#include <stdlib.h>\nvoid f(int *a) { free(a); }", "free only what it allocates"},
      {"void f(int n, int *a, int *b) { for (int i = 0; i < n; i++) b[a[i]++] = 0; }", "declare it `restrict`"},
      {"void f(int n, int *a) {\n#pragma omp for\nfor (int i = 0; i < n; i++) a[i] = 0; }",
       "test.c:2:1: error: `for` outside a parallel region"},
      {"void f(int *a) { a[0] = 1;\n#pragma omp barrier\n}", "`barrier` outside a parallel region"},
      {"int own;\n#pragma omp threadprivate(own)\nvoid f(void) { own++; }", "each thread has its own `own`"},
      {"#include <omp.h>\nvoid f(int *a) { a[omp_get_thread_num()] = 1; }", "depends on the threads"},
  };
  for (int i = 0; i < COUNT_OF(refusals); i++)
    assert_refused(*state, refusals[i][0], refusals[i][1]);
}

static void test_deep_nesting_is_refused(void **state) {
  Text sum = {.arena = *state}, loops = {.arena = *state};
  for (int i = 0; i < 1000; i++)
    text_append(&sum, " + x");
  for (int i = 0; i < 20; i++)
    text_append(&loops, "for (int i = 0; i < x; i++) ");
  assert_refused(*state, arena_format(*state, "int f(int x) { return 0%s; }", text_string(&sum)), "nested more than");
  assert_refused(*state, arena_format(*state, "void f(int x, int *a) { %s ++*a; }", text_string(&loops)),
                 "nested more than");
}

static void test_options_reach_the_compiler(void **state) {
  shell(*state, "mkdir headers");
  write_file("headers/scale.h", "double scale(double x);\n");
  write_file("scale.c", "double scale(double x) { return 10 * x; }\n");
  write_file("k.c", "#include \"scale.h\"\nvoid k(double *y) { for (int i = 0; i < COUNT; i++) y[i] = scale(i); }\n");
  assert_contains(tune_succeeds(*state, "run k.c -Iheaders -D COUNT=4").err, "only the built function calls scale;");
  assert_contains(tune_succeeds(*state, "run k.c -Iheaders -D COUNT=4 --link scale.c").out, "y = 60");
  write_file("box.c", "struct box { double x; };\ndouble get(const struct box *b) { return b->x; }\n");
  write_file("k.c", "struct box;\ndouble get(const struct box *);\ndouble k(struct box *b) { return 2 * get(b); }\n");
  assert_contains(tune_succeeds(*state, "run k.c --link box.c --set b.x=4").out, "result = 8");
}

static void test_sizes_follow_from_the_inputs(void **state) {
  write_file("k.c",
             "#include <stdlib.h>\ntypedef struct { int n, *at; } Picks;\n"
             "void fill(Picks *p, double *x, double *gain) { p->n = 3; *gain = 2; p->at = malloc(3 * sizeof(int));\n"
             "  for (int i = 0; i < p->n; i++) p->at[i] = 4 * i;\n  for (int i = 0; i < 50; i++) x[i] = i; }\n"
             "double k(const Picks *p, const double *x, double gain) { double sum = 0;\n"
             "  for (int i = 0; i < p->n; i++) sum += gain * x[p->at[i]];\n  return sum; }\n");
  tune_fails(*state, 1, "add --set p.n=VALUE,x.size=VALUE", "run k.c --function k");
  assert_contains(tune_succeeds(*state, "run k.c --init fill --output p.at=at.npy --output x=x.npy").out,
                  "result = 24");
  assert_contains(tune_succeeds(*state, "run k.c --function k --set p.n=3 --input p.at=at.npy --input x=x.npy").out,
                  "result = 18");
  tune_succeeds(*state, "run k.c --function k --set p.n=3 --input p.at=at.npy --interpret");
}

static void test_static_data_is_not_split_between_objects(void **state) {
  write_file("k.c", "static int total;\nint get(void) { return total; }\nvoid k(int n) { for (int i = 0; i < n; i++) "
                    "total += i; }\n");
  write_file("k.yaml", "kernel: k\nsteps: []\n");
  tune_fails(*state, 1, "cannot share the static `total` with get", "apply k.c k.yaml -o k.o");
  write_file("k.c", "static int next(void) { static int total; return total++; }\nint get(void) { return next(); }\n"
                    "void k(int n, int *a) { for (int i = 0; i < n; i++) a[i] = next(); }\n");
  tune_fails(*state, 1, "cannot share the static `total` with get", "apply k.c k.yaml -o k.o");
  tune_fails(*state, 1, "move it to file scope", "apply k.c k.yaml -o tuned.c");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_flat_subscripts_get_rows),
      ARENA_TEST(test_a_loop_that_leaves_its_row_stays_one_loop),
      ARENA_TEST(test_settings_tell_a_window_from_a_matrix),
      ARENA_TEST(test_loops_keep_their_counters),
      ARENA_TEST(test_swapped_pointers_alternate),
      ARENA_TEST(test_fields_and_globals_are_parameters),
      ARENA_TEST(test_a_table_is_only_as_long_as_its_data_needs),
      ARENA_TEST(test_pragmas_keep_their_meaning),
      ARENA_TEST(test_a_loop_keeps_its_threads_only_where_its_clauses_are_kept),
      ARENA_TEST(test_a_reduction_reaches_through_a_pointer_in_memory),
      ARENA_TEST(test_what_a_region_makes_for_each_thread_is_not_shared),
      ARENA_TEST(test_a_region_may_only_combine_what_it_reduces),
      ARENA_TEST(test_data_on_the_callers_device_is_refused),
      ARENA_TEST(test_older_names_of_copy_bring_a_scalar_back),
      ARENA_TEST(test_an_openmp_region_promises_nothing_about_acc_kernels),
      ARENA_TEST(test_macros_in_pragmas_are_replaced_or_refused),
      ARENA_TEST(test_each_transformation_passes_its_loops_to_apply),
      ARENA_TEST(test_a_target_region_is_offloaded),
      ARENA_TEST(test_pragma_scop_chooses_the_kernel),
      ARENA_TEST(test_what_cannot_be_imported_is_refused),
      ARENA_TEST(test_tasks_and_linear_clauses_have_their_own_variables),
      ARENA_TEST(test_a_call_holds_back_only_what_it_may_reach),
      ARENA_TEST(test_only_sizes_and_pointers_are_watched),
      ARENA_TEST(test_a_helper_that_cannot_be_inlined_stays_a_call),
      FOLDER_TEST(test_tuned_code_sees_what_a_call_changes),
      ARENA_TEST(test_the_baseline_keeps_threads_around_a_call),
      ARENA_TEST(test_rows_allocated_one_by_one_become_an_array),
      ARENA_TEST(test_a_do_loop_is_counted),
      FOLDER_TEST(test_plain_char_is_the_targets),
      ARENA_TEST(test_deep_nesting_is_refused),
      FOLDER_TEST(test_options_reach_the_compiler),
      FOLDER_TEST(test_sizes_follow_from_the_inputs),
      FOLDER_TEST(test_static_data_is_not_split_between_objects),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) {
  return 0;
}
#endif
