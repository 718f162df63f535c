/* The steps that rewrite the kernel itself. */
#include "tests/transforms/steps.h"

static const char *with_temporary(Arena *arena, const char *body) {
  return arena_format(arena,
                      "func nestune_call(reached: i64) -> i32 external { return 1 }\n"
                      "kernel k(n: i64 = 9, d: i64 = 0, inout x: f64[n], inout y: f64[n], inout z: f64[n]) {\n"
                      "  var t: f64[n]\n"
                      "  %s\n"
                      "}",
                      body);
}

static void test_recompute(void **state) {
  const char *kernel = with_temporary(*state, "for i in 1 .. n { let half = 0.5 * x[i]; t[i] = half + x[i - 1] }\n"
                                              "for j in 0 .. n - 1 { y[j] = t[j] * t[j + 1] }");
  const char *step = "recompute array=t";
  right(state, kernel, step, "; n=0; n=1; n=2");
  assert_lacks(code(state, kernel, step), "var t");
  refused(state, kernel, "recompute array=x", "no local array");
  refused(state, kernel, "unroll loop=j factor=2; recompute array=t", "must come before");
  const char *bad[][2] = {
      {"for i in 0 .. n { t[i] = x[i] }; for j in 1 .. n { x[j] = t[j - 1] }", "changes before its last read"},
      {"for i in 1 .. n { t[i] = t[i - 1] + 1.0 }; for j in 0 .. n { x[j] = t[j] }", "cannot be recomputed"},
      {"for i in 0 .. d { t[i + 1 / d] = x[i] }; for j in 0 .. n { y[j] = t[j] }", "cannot be recomputed"}};
  for (int index = 0; index < COUNT_OF(bad); index++)
    refused(state, with_temporary(*state, bad[index][0]), step, bad[index][1]);
}

static void test_recompute_neither_drops_nor_repeats_a_call(void **state) {
  const char *logs = "for i in 0 .. n { let done = nestune_call(address(z)); t[i] = x[i] }\n"
                     "for j in 0 .. n { y[j] = t[j] }";
  assert_contains(code(state, with_temporary(*state, logs), "recompute array=t"), "address(z)");
  const char *draws = "for i in 0 .. n { t[i] = x[i] * x[i] }; y[0] = t[nestune_call(address(z))]";
  refused(state, with_temporary(*state, draws), "recompute array=t", "makes a call");
}

static const char *pipeline_of(Arena *arena, const char *inside, const char *after) {
  return arena_format(arena,
                      "kernel k(m: i64 = 13, n: i64 = 6, in A: f32[m][n], inout B: f32[m][n]) {\n"
                      "  var T: f32[m][n]; var U: f32[m + 1][n]\n"
                      "  for a in 0 .. m { for x in 0 .. n { T[a][x] = A[a][x] * 3.0 } }\n"
                      "  for b in 1 .. m - 1 { for y in 0 .. n { for d in -1 .. 2 {\n"
                      "    U[b + 1][y] += T[b + d][y] } } }\n"
                      "  for i in 0 .. m { for j in 0 .. n { %s } }\n"
                      "  %s\n"
                      "}",
                      inside, after);
}

static void test_overlap(void **state) {
  const char *sizes = "; m=0; m=1; m=2; m=4; m=5; n=0";
  const char *reads[] = {"B[i][j] = U[i][j] - U[i + 1][j] + T[i][j]", "B[i][j] = U[max(i - 2, 0)][j] * T[m - 1 - i][j]",
                         "let half = i / 2; B[i][j] = U[half][j] + B[half][j]"};
  for (int index = 0; index < COUNT_OF(reads); index++) {
    const char *kernel = pipeline_of(*state, reads[index], "");
    right(state, kernel, "overlap loop=i size=4", sizes);
    right(state, kernel, "overlap loop=i size=3; vectorize loop=x width=4; unroll_and_jam loop=a factor=2", sizes);
  }
  const char *blur = pipeline_of(*state, reads[0], "");
  right(state, blur, "overlap loop=i size=4 into=s; parallel loop=s", sizes);
  assert_contains(code(state, blur, "overlap loop=i size=4; parallel loop=i.overlap"), "var T: f32[7][n]");
  refused(state, blur, "unroll loop=j factor=2; overlap loop=i size=4", "must come before");
  refused(state, blur, "overlap loop=a size=4", "no nest can move");
  const char *bad[][2] = {{"B[i][j] = U[i][j]", "B[0][0] = U[0][0]"},
                          {"U[i][j] += 1.0; B[i][j] = U[i][j]", ""},
                          {"B[i][j] = U[i64(A[i][j])][j]", ""}};
  for (int index = 0; index < COUNT_OF(bad); index++)
    refused(state, pipeline_of(*state, bad[index][0], bad[index][1]), "overlap loop=i size=4", "no nest can move");
  /* T is needed afterwards, so only U moves. */
  right(state, pipeline_of(*state, reads[0], "if m * n > 0 { B[0][0] = T[m - 1][0] }"), "overlap loop=i size=4", sizes);
}

static void test_overlap_moves_no_nest_past_a_call_that_changes_what_it_reads(void **state) {
  static const char body[] = "for i in 0 .. n { t[i] = x[i] }; let done = nestune_call(address(%s))\n"
                             "for j in 1 .. n { y[j] = t[j - 1] }";
  const char *step = "overlap loop=j size=4";
  assert_contains(code(state, with_temporary(*state, arena_format(*state, body, "z")), step), "strip");
  refused(state, with_temporary(*state, arena_format(*state, body, "x")), step, "no nest can move");
}

static const char *with_work_array(Arena *arena, const char *fill, const char *use) {
  return arena_format(arena,
                      "kernel k(m: i64 = 4, n: i64 = 7, inout A: f32[m][m][n], inout W: f32[n + 1]) {\n"
                      "  for r in 0 .. m { for q in m - 1 ..= 1 step -1 {\n"
                      "    for p in 0 .. n { %s }\n"
                      "    for c in 0 .. n { A[r][q][c] = %s } } }\n"
                      "}",
                      fill, use);
}

static void test_privatize(void **state) {
  const char *fill = "let at = p + 1; W[at] = 0.0; for s in 0 .. n { W[at] += A[r][q][s] * f32(p) }";
  const char *steps = "privatize array=W loops=r,q", *sizes = "; m=0; m=1; m=2; n=0; n=1";
  const char *kernel = with_work_array(*state, fill, "W[n - c]");
  right(state, kernel, steps, sizes);
  right(state, kernel, "privatize array=W loops=r,q; parallel loop=r; reverse loop=q", sizes);
  right(state, kernel, "privatize array=W loops=r; parallel loop=r", sizes);
  refused(state, kernel, "parallel loop=r", "on 'W'");
  refused(state, kernel, "privatize array=A loops=r", "cannot be privatized");
  refused(state, kernel, "privatize array=W loops=r,p", "directly in each other");
  refused(state, with_work_array(*state, fill, "W[c]"), steps, "read what it has not written");
  refused(state, with_work_array(*state, "W[p] += 1.0", "W[c]"), steps, "read what it has not written");
  refused(state, with_work_array(*state, "W[p] = 1.0; if r == 0 { W[n] = 2.0 }", "W[c]"), steps, "the same elements");
  refused(state, with_work_array(*state, "W[p] = 1.0; if A[r][q][p] > 0.5 { W[n] = 2.0 }", "W[c]"), steps,
          "cannot be privatized");
}

static void test_privatize_copies_back_under_names_of_its_own(void **state) {
  const char *body = "for i in 0 .. 3 { let half = n / 2\n"
                     "  for j in 0 .. half { x[j] = y[j] }; for p in 0 .. half { y[p] += x[half - 1 - p] } }";
  right(state, with_temporary(*state, body), "privatize array=x loops=i", "; n=0; n=2");
}

static void test_privatize_hides_no_array_from_a_call(void **state) {
  const char *body = "for i in 0 .. n { for j in 0 .. n { x[j] = y[i] }\n"
                     "  if nestune_call(address(x)) > 0 { z[i] = x[0] } }";
  refused(state, with_temporary(*state, body), "privatize array=x loops=i", "a call in the loops may reach it");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_recompute),
      ARENA_TEST(test_recompute_neither_drops_nor_repeats_a_call),
      ARENA_TEST(test_overlap),
      ARENA_TEST(test_overlap_moves_no_nest_past_a_call_that_changes_what_it_reads),
      ARENA_TEST(test_privatize),
      ARENA_TEST(test_privatize_copies_back_under_names_of_its_own),
      ARENA_TEST(test_privatize_hides_no_array_from_a_call),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
