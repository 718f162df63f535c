/* The steps that advise the caches. */
#include "tests/transforms/steps.h"

static const char *const transpose = "kernel k(m: i64 = 13, n: i64 = 18, in A: f64[m][n], out B: f64[n][m]) {\n"
                                     "  for j in 0 .. n { for i in 0 .. m { B[j][i] = A[i][j] } } }";
static const char *const sizes = "; m=0; m=1,n=1; m=16,n=8; m=35,n=21";

#define BLOCKS "parallel loop=j; vectorize loop=i; unroll_and_jam loop=j factor=4; "

static void test_whole_vectors_are_streamed(void **state) {
  right(state, transpose, BLOCKS "stream array=B", sizes);
  const char *text = code(state, transpose, BLOCKS "stream array=B");
  assert_contains(text, "B[4 * j_strip + 3][ramp(4 * i_strip, 1, 4)] = woven'8 streamed");
  assert_lacks(text, "when(mask) streamed");
  assert_lacks(code(state, transpose, "stream array=B"), "streamed");
}

static void test_a_small_array_stays_in_the_cache(void **state) {
  right(state, transpose, BLOCKS "stream array=B above=2000", sizes);
  assert_contains(code(state, transpose, BLOCKS "stream array=B above=2000"), "if n * m > 250 {");
}

static void test_a_loop_that_reads_the_array_streams_nothing(void **state) {
  const char *text = code(state,
                          "kernel k(n: i64, a: f32, out y: f32[n]) {\n"
                          "  for i in 0 .. n { y[i] = a }\n for j in 0 .. n { y[j] *= 3.0 } }",
                          "vectorize loop=i; vectorize loop=j; stream array=y");
  assert_contains(text, "splat(a, 8) streamed");
  assert_lacks(text, "splat(f32(3.0), 8) streamed");
}

static void test_sums_that_start_from_zero_are_streamed_once(void **state) {
  const char *product = "kernel k(m: i64 = 5, n: i64 = 12, in A: f64[m][3], in B: f64[3][n], out C: f64[m][n]) {\n"
                        "  for i in 0 .. m { for j in 0 .. n { C[i][j] = 0.0\n"
                        "    for p in 0 .. 3 { C[i][j] += A[i][p] * B[p][j] } } } }";
#define TILE "vectorize loop=j width=8; unroll_and_jam loop=j factor=2; promote loop=p; stream array=C"
  right(state, product, "specialize parameters=n values=12; " TILE, "; n=16; n=35; m=0");
  const char *text = code(state, product, "specialize parameters=n values=12; " TILE);
  assert_contains(text, "when(ramp(8, 1, 8) < splat(12, 8)) = C_element'2 streamed");
  assert_lacks(text, "splat(12, 8)) = splat(0.0, 8)");
  assert_lacks(text, "splat(0.0, 8) streamed");
  assert_lacks(code(state, product, "fission loop=j; vectorize loop=j.a; stream array=C"), "streamed");
}

static void test_prefetches_run_ahead_in_their_loop(void **state) {
  right(state, transpose, BLOCKS "prefetch array=A loop=j distance=2", sizes);
  assert_contains(code(state, transpose, BLOCKS "prefetch array=A loop=j distance=2"),
                  "prefetch A[4 * i_strip + 3][4 * j_strip + 8]");
  assert_contains(code(state, transpose, "prefetch array=A loop=i distance=5"), "prefetch A[i + 5][j]");
  assert_contains(code(state, transpose, "reverse loop=i; prefetch array=A loop=i distance=5"),
                  "prefetch A[-i - 5][j]");
}

static void test_a_line_is_asked_for_once(void **state) {
  const char *text = code(state, transpose, "unroll_and_jam loop=j factor=16; prefetch array=A loop=i distance=1");
  assert_contains(text, "prefetch A[i + 1][16 * j_strip + 8]");
  assert_lacks(text, "prefetch A[i + 1][16 * j_strip + 7]");
}

static void test_no_data_is_read_ahead(void **state) {
  const char *gather = "kernel k(n: i64 = 9, in at: i64[n], in x: f64[n], out y: f64[n]) {\n"
                       "  for i in 0 .. n { y[i] = x[at[i]] } }";
  const char *steps = "prefetch array=x loop=i distance=4; prefetch array=at loop=i distance=4";
  right(state, gather, steps, "");
  assert_contains(code(state, gather, steps), "prefetch at[i + 4]");
  assert_lacks(code(state, gather, steps), "prefetch x");
}

static void test_advice_in_the_source_is_dropped(void **state) {
  const char *advised = "kernel k(n: i64 = 9, in x: f64[n], out y: f64[n]) {\n"
                        "  for i in 0 .. n { prefetch x[i + 9]; y[i] = x[i] streamed } }";
  right(state, advised, "vectorize loop=i", "");
  assert_lacks(code(state, advised, ""), "prefetch");
  assert_lacks(code(state, advised, ""), "streamed");
}

static void test_a_gpu_takes_no_advice(void **state) {
  const char *text = code(state, transpose, "offload loop=j; stream array=B; prefetch array=A loop=i distance=1");
  assert_lacks(text, "streamed");
  assert_lacks(text, "prefetch");
}

static void test_refusals(void **state) {
  refused(state, transpose, "stream array=A", "writes no array parameter 'A'");
  refused(state,
          "func nestune_send(reached: i64) -> i32 external { return 1 }\n"
          "kernel k(n: i64, inout y: f64[n]) { for i in 0 .. n { y[i] = 1.0 }\n var done = nestune_send(address(y)) }",
          "vectorize loop=i; stream array=y", "before its stores are fenced");
  refused(state, transpose, "prefetch array=B loop=i distance=1", "'i' reads no array 'B'");
  refused(state, transpose, "prefetch array=A loop=i distance=1; tile loops=i sizes=4",
          "a later step replaces its loop");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_whole_vectors_are_streamed),
      ARENA_TEST(test_a_small_array_stays_in_the_cache),
      ARENA_TEST(test_a_loop_that_reads_the_array_streams_nothing),
      ARENA_TEST(test_sums_that_start_from_zero_are_streamed_once),
      ARENA_TEST(test_prefetches_run_ahead_in_their_loop),
      ARENA_TEST(test_a_line_is_asked_for_once),
      ARENA_TEST(test_no_data_is_read_ahead),
      ARENA_TEST(test_advice_in_the_source_is_dropped),
      ARENA_TEST(test_a_gpu_takes_no_advice),
      ARENA_TEST(test_refusals),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
