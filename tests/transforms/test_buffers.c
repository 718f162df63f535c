/* Where values live after scheduling: locals, promoted elements and packed buffers. */
#include "tests/transforms/steps.h"

#include <string.h>

static const char *const scaled = "kernel k(m: i64 = 7, n: i64 = 13, d: i64 = 5, alpha: f64 = 1.5, in A: f64[m][d],\n"
                                  "         in B: f64[d][n], inout C: f64[m][n]) {\n"
                                  "  for j in 0 .. n { for p in 0 .. d { for i in 0 .. m {\n"
                                  "    C[i][j] += alpha * A[i][p] * B[p][j]\n"
                                  "  }}}\n"
                                  "}";
static const char *const sizes = "; m=0; d=0; m=1,n=1,d=1; m=12,n=16,d=4; m=17,n=37,d=11";

static const char *dot_products(Arena *arena, const char *store) {
  return arena_format(
      arena,
      "kernel k(m: i64 = 7, n: i64 = 13, d: i64 = 5, in A: f32[m][d], in B: f32[d][n], inout C: f32[m][n]) {\n"
      "  for i in 0 .. m { for j in 0 .. n {\n"
      "    var sum: f32 = 0.0\n"
      "    for p in 0 .. d { sum += A[i][p] * B[p][j] }\n"
      "    %s\n"
      "  }}\n"
      "}",
      store);
}

/* Checks the schedule, and returns its code. */
static const char *checked(void **state, const char *kernel, const char *steps, const char *cases) {
  right(state, kernel, steps, cases);
  return code(state, kernel, steps);
}

static void test_a_blocked_product(void **state) {
  const char *printed =
      checked(state, scaled,
              "interchange loops=i,p; tile loops=j,p,i sizes=16,4,6; parallel loop=i.grid; "
              "vectorize loop=j.intra width=4; unroll_and_jam loop=j.intra factor=2; "
              "unroll_and_jam loop=i.intra factor=3; unroll loop=p.intra factor=2; promote loop=p.intra; "
              "pack array=B loop=p.grid; pack array=A loop=i.grid",
              sizes);
  assert_contains(printed, "var B_packed: f64[2][4][2][4]");
  assert_contains(printed, "var A_packed: f64[2][4][3]");
  assert_contains(printed, "= alpha * A[");
  assert_contains(printed, "C_element");
}

static void test_packing_anywhere(void **state) {
  right(state, scaled, "pack array=A; pack array=B", sizes);
  right(state, scaled, "vectorize loop=j width=4; pack array=B loop=j; unroll_and_jam loop=i factor=3; pack array=A",
        sizes);
  right(state, scaled, "tile loops=j sizes=6; vectorize loop=j.intra width=4; pack array=B loop=j.grid", sizes);
}

static void test_lanes_from_different_rows_are_packed_in_squares(void **state) {
  assert_contains(checked(state, scaled, "vectorize loop=i width=4; pack array=A", sizes), "weave(");
  assert_null(
      strstr(code(state, scaled, "vectorize loop=i width=8; unroll_and_jam loop=i factor=32; pack array=A"), "weave("));
  right(state, scaled, "vectorize loop=i width=2; unroll_and_jam loop=i factor=3; parallel loop=j; pack array=A",
        sizes);
}

static const char *moments(Arena *arena, const char *body) {
  return arena_format(arena,
                      "kernel k(n: i64 = 5, d: i64 = 7, in X: f64[d][n], inout mean: f64[n], inout C: f64[n][n]) {\n"
                      "  for a in 0 .. n { for b in 0 .. n { for s in 0 .. d { %s } } }\n"
                      "}",
                      body);
}

static void test_a_buffer_takes_in_what_moves_with_it(void **state) {
  const char *cases = "; n=0; d=1; n=9";
  const char *text = moments(*state, "C[a][b] += (X[s][a] - mean[a]) * (X[s][b] - mean[a])");
  const char *printed = checked(state, text, "vectorize loop=b width=4; pack array=X", cases);
  assert_contains(printed, "X_packed[X_packed_2][X_packed_1] = X[X_packed_1][X_packed_2] - mean[X_packed_2]");
  assert_contains(printed, "- splat(mean[a], 4)");
  assert_contains(checked(state, text, "pack array=X; pack array=mean", cases), "- mean_packed");
  text = moments(*state, "C[a][b] += X[s][a] - mean[a]; mean[b] *= 0.5");
  assert_contains(checked(state, text, "pack array=X", cases), "- mean[a]");
  text = moments(*state, "C[a][b] += X[s][a] + (a > 0 ? X[s][a] - mean[a - 1] : 0.0)");
  assert_contains(checked(state, text, "pack array=X", cases), "- mean[a - 1]");
}

static void test_a_guarded_read_is_packed_without_its_guard(void **state) {
  right(state,
        "kernel k(n: i64 = 5, d: i64 = 1, in x: f64[n], inout y: f64[n]) {\n"
        "  for i in 0 .. n { y[i] *= d > 0 ? 2.0 * x[i] : 3.0 }\n"
        "}",
        "pack array=x", "d=1; d=0");
}

static void test_a_triangle_packs_each_read_apart(void **state) {
  const char *gram = "kernel k(n: i64 = 19, d: i64 = 5, in A: f64[n][d], inout G: f64[n][n]) {\n"
                     "  for i in 0 .. n { for j in 0 ..= i { for p in 0 .. d { G[i][j] += A[i][p] * A[j][p] } } }\n"
                     "}";
  right(
      state, gram,
      "interchange loops=j,i; tile loops=j,i sizes=8,6; vectorize loop=j.intra width=4; "
      "unroll_and_jam loop=i.intra factor=3; promote loop=p; pack array=A loop=j.grid read=2; pack array=A loop=i.grid",
      "; n=1; n=8; d=0");
}

static void test_what_changes_is_not_packed_or_promoted(void **state) {
  const char *solve = "kernel k(n: i64 = 9, in L: f64[n][n], inout x: f64[n]) {\n"
                      "  for i in 0 .. n { for j in 0 .. i { x[i] -= L[i][j] * x[j] } }\n"
                      "}";
  assert_contains(checked(state, solve, "promote loop=j array=x; pack array=x loop=i", "; n=1"), "x_element");
  refused(state, solve, "pack array=x", "written between the copy and the read");
  refused(state, solve, "pack array=y", "no such read");
  refused(state, solve, "pack array=l", "did you mean 'L'?");
  refused(state, solve, "promote loop=j array=xs", "did you mean 'x'?");
  const char *overlapping =
      "kernel k(n: i64 = 9, inout x: f64[n]) { for i in 0 .. n { for j in 0 .. n { x[i] += x[j] } } }";
  refused(state, overlapping, "promote loop=j array=x", "no element of 'x'");
  assert_lacks(checked(state, overlapping, "promote loop=j", ""), "x_element");
}

static void test_jammed_copies_do_not_each_promote_one_element(void **state) {
  const char *kernel = "kernel k(n: i64 = 7, in A: i64[n][n], inout y: i64[n]) {\n"
                       "  for i in 0 .. n { for j in 0 .. n { for p in 0 .. 3 { y[j] += A[i][j] } } }\n"
                       "}";
  refused(state, kernel, "unroll_and_jam loop=i factor=2; promote loop=p array=y", "no element of 'y'");
}

static void test_a_scalar_stays_one_unless_it_is_cut(void **state) {
  const char *kernel = dot_products(*state, "C[i][j] += sum");
  assert_contains(checked(state, kernel, "interchange loops=j,i", sizes), "var sum: f32 ");
  assert_contains(checked(state, kernel, "tile loops=i,j sizes=4,8; fission loop=i.intra", sizes),
                  "var sum: f32[4][8]");
  assert_contains(checked(state, kernel, "fission loop=j; interchange loops=p,j.b", sizes), "var sum: f32[n]");
}

static void test_a_cut_accumulator_lives_in_its_output(void **state) {
  const char *steps = "fission loop=i; interchange loops=p,i.b,j.b";
  assert_lacks(checked(state, dot_products(*state, "C[i][j] = sum"), steps, sizes), "var sum");
  assert_lacks(checked(state, dot_products(*state, "C[i][j] = sum * sum"), steps, sizes), "var sum");
  assert_contains(checked(state, dot_products(*state, "C[i][0] = sum"), steps, sizes), "var sum");
}

static const char *through_a_row(Arena *arena, const char *assignment) {
  return arena_format(arena,
                      "kernel k(m: i64 = 9, n: i64 = 5, inout A: f64[m][n]) {\n"
                      "  var row: f64[n]\n"
                      "  for i in 0 .. m {\n"
                      "    for j in 0 .. n { row[j] %s A[i][n - 1 - j] }\n"
                      "    for j in 0 .. n { A[i][j] += row[j] }\n"
                      "  }\n"
                      "}",
                      assignment);
}

static void test_a_scratch_array_blocks_nothing(void **state) {
  const char *overwritten = through_a_row(*state, "="), *accumulated = through_a_row(*state, "+=");
  right(state, overwritten, "parallel loop=i", "; m=1; n=0");
  right(state, overwritten, "vectorize loop=i width=4", "; m=1; n=0");
  right(state, accumulated, "vectorize loop=j", "; m=1; n=0");
  refused(state, accumulated, "parallel loop=i", "on 'row'");
}

static void test_a_scratch_array_is_private_whatever_other_sizes_there_are(void **state) {
  right(state,
        "kernel k(n: i64 = 5, d: i64 = 3, inout A: f64[n][d]) {\n"
        "  var row: f64[n]\n"
        "  for i in 0 .. n {\n"
        "    for j in 0 .. n { row[j] = f64(i + j) }\n"
        "    for j in 0 .. n { row[j] *= 0.5 }\n"
        "    for c in 0 .. d { for j in 0 .. n { A[i][c] += row[j] } }\n"
        "  }\n"
        "}",
        "parallel loop=i", "; n=0; d=0");
}

static void test_fusion_shrinks_an_intermediate(void **state) {
  const char *kernel = "kernel k(n: i64 = 9, in a: f64[n], out b: f64[n], out c: f64[n]) {\n"
                       "  var t: f64[n]\n"
                       "  for i in 0 .. n { t[i] = a[i] * 2.0 }\n"
                       "  for j in 0 .. n { b[j] = t[j] + 1.0; c[j] = t[j] }\n"
                       "}";
  assert_lacks(checked(state, kernel, "fuse loops=i,j", "; n=0"), "var t: f64[");
}

static void test_the_parts_of_a_split_loop_keep_their_own_scalars(void **state) {
  const char *kernel = "kernel k(n: i64 = 13, in a: f64[n][n], inout y: f64[n]) {\n"
                       "  for j in 0 .. n { for p in 0 .. n { let t = a[p][j] * 2.0; y[j] = y[j] * t + t } } }";
  const char *apart = "split loop=p at=5; fission loop=j; vectorize loop=j.a; interchange loops=p.tail,j.b";
  assert_lacks(checked(state, kernel, apart, "; n=3"), "var t: f64[");
  const char *cut = checked(state, kernel, "split loop=p at=5; fission loop=p.tail; parallel loop=j", "; n=3");
  assert_contains(cut, "var t'2: f64 ");
  assert_contains(cut, "var t: f64[");
}

static void test_a_fused_pipeline_keeps_a_ring_of_rows(void **state) {
  const char *blur = "kernel k(h: i64 = 23, w: i64 = 11, in a: f32[h][w + 1], out b: f32[h][w]) {\n"
                     "  var t: f32[h][w]\n"
                     "  for y in 0 .. h { for x in 0 .. w { t[y][x] = a[y][x] + a[y][x + 1] } }\n"
                     "  for v in 1 .. h - 1 { for u in 0 .. w { b[v][u] = t[v - 1][u] + t[v][u] + t[v + 1][u] } }\n"
                     "}";
  const char *fused = "fuse loops=y,v shift=0,1 into=row; vectorize loop=x; vectorize loop=u",
             *heights = "; h=0; h=2; h=3";
  assert_contains(checked(state, blur, fused, heights), "var t: f32[4][w]");
  assert_contains(checked(state, blur, arena_format(*state, "%s; unroll_and_jam loop=row factor=3", fused), heights),
                  "var t: f32[8][w]");
}

static void test_a_local_outlives_the_store_that_it_ends_in(void **state) {
  const char *kernel = "kernel k(n: i64 = 9, in X: f64[n], out A: f64[n], out B: f64[n]) {\n"
                       "  for i in 0 .. n { let s = X[i] + 1.0; B[i] = s * s; A[i] = 0.25 * s } }";
  right(state, kernel, "fission loop=i parts=1,3,2", "");
  right(state, kernel, "fission loop=i; fuse loops=i.b,i.c shift=2,0", "");
  assert_contains(code(state, kernel, "fission loop=i"), "A[i_a] = X[i_a] + 1.0");
}

static void test_a_register_tile_starts_from_the_constant_that_was_stored(void **state) {
  const char *kernel =
      "kernel k(in A: f64[5][3], in B: f64[3][6], out C: f64[5][6]) {\n"
      "  for i in 0 .. 5 { for j in 0 .. 6 { C[i][j] = 2.0; for p in 0 .. 3 { C[i][j] += A[i][p] * B[p][j] } } } }";
  const char *steps = "vectorize loop=j width=4; unroll_and_jam loop=j factor=2; promote loop=p";
  right(state, kernel, steps, "");
  assert_lacks(code(state, kernel, steps), "= C[");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_a_blocked_product),
      ARENA_TEST(test_packing_anywhere),
      ARENA_TEST(test_lanes_from_different_rows_are_packed_in_squares),
      ARENA_TEST(test_a_buffer_takes_in_what_moves_with_it),
      ARENA_TEST(test_a_guarded_read_is_packed_without_its_guard),
      ARENA_TEST(test_a_triangle_packs_each_read_apart),
      ARENA_TEST(test_what_changes_is_not_packed_or_promoted),
      ARENA_TEST(test_jammed_copies_do_not_each_promote_one_element),
      ARENA_TEST(test_a_scalar_stays_one_unless_it_is_cut),
      ARENA_TEST(test_a_cut_accumulator_lives_in_its_output),
      ARENA_TEST(test_a_scratch_array_blocks_nothing),
      ARENA_TEST(test_a_scratch_array_is_private_whatever_other_sizes_there_are),
      ARENA_TEST(test_fusion_shrinks_an_intermediate),
      ARENA_TEST(test_the_parts_of_a_split_loop_keep_their_own_scalars),
      ARENA_TEST(test_a_fused_pipeline_keeps_a_ring_of_rows),
      ARENA_TEST(test_a_local_outlives_the_store_that_it_ends_in),
      ARENA_TEST(test_a_register_tile_starts_from_the_constant_that_was_stored),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
