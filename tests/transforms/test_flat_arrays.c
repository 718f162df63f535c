#include "ir/syntax.h"
#include "tests/support/support.h"

static const char *const PRODUCT =
    "kernel k(m: i64 = 9, n: i64 = 13, depth: i64 = 5, ld: i64 = 16, in A: f32[m * depth], in B: f32[depth * ld],\n"
    "         out C: f32[m * ld]) {\n"
    "  for e in 0 .. m * ld { C[e] = 0.0 }\n"
    "  for i in 0 .. m { for j in 0 .. n { let at = i * ld + j\n"
    "    for p in 0 .. depth { C[at] += A[i * depth + p] * B[p * ld + j] } } } }";

static void test_flat_arrays_take_the_steps_of_matrices(void **state) {
  const Function *kernel = kernel_from(*state, PRODUCT);
  const char *steps = "tile loops=i,j sizes=4,8; interchange loops=p,i.intra,j.intra; vectorize loop=j.intra width=4; "
                      "unroll_and_jam loop=i.intra factor=4; parallel loop=i.grid; pack loop=j.grid array=B";
  assert_schedule_right(*state, kernel, steps, "; n=16; m=0; m=1,n=1,ld=1,depth=1");
  const char *text = print_function(*state, scheduled(*state, kernel, FP_STRICT, steps));
  assert_contains(text, "assume n <= ld");
  assert_contains(text, "C[e] = 0.0");
}

static void test_rows_keep_their_dependences(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(n: i64 = 9, inout grid: f64[(n + 2) * (n + 2)]) {\n"
                                               "  for i in 1 ..= n { for j in 1 ..= n {\n"
                                               "    grid[i * (n + 2) + j] += grid[i * (n + 2) + j - n - 1] } } }");
  assert_schedule_refused(*state, kernel, "interchange loops=j,i", "grid");
  assert_schedule_right(*state, kernel, "skew loop=j by=i factor=1; tile loops=i,j sizes=4,4", "; n=0; n=1");
}

static void test_windows_that_overlap_stay_flat(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(n: i64 = 9, s: i64 = 4, w: i64 = 3, inout y: f64[n * s + w]) {\n"
                          "  for i in 0 .. n { for j in 0 .. w { y[i * s + j] += f64(i) } } }");
  assert_schedule_refused(*state, kernel, "parallel loop=i", "y");
  assert_schedule_right(*state, kernel, "unroll loop=j factor=2", "; s=1");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_flat_arrays_take_the_steps_of_matrices),
      ARENA_TEST(test_rows_keep_their_dependences),
      ARENA_TEST(test_windows_that_overlap_stay_flat),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
