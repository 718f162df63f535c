/* The tests that pick a schedule by size. */
#include "ir/interpret.h"
#include "tests/transforms/lowering.h"
#include "transforms/dispatch.h"

#include <math.h>

static const char PRODUCT[] = "kernel k(m: i64 = 1, n: i64 = 1, scale: f64 = 1.0, inout y: f64[1]) {\n"
                              "  for t in 0 .. m { for i in 0 .. n %s { for j in 0 .. n { y[0] += scale } } } }";

static Value value_at(Arena *arena, const Function *kernel, const Expr *expr, const char *settings) {
  Value value;
  Diagnostic diagnostic;
  assert_true(expr_is_pure(expr) && !expr_may_trap(expr));
  assert_ok(interpret_expr(kernel, shapes_from(arena, kernel, settings), expr, &value, &diagnostic), &diagnostic);
  return value;
}

static double work_of(Arena *arena, const char *loops, const char *settings) {
  const char *text = arena_format(arena, "kernel k(n: i64, s: i64 = 4, in len: i64[s], inout y: f64[1]) { %s }", loops);
  const Function *kernel = canonical_of(arena, kernel_from(arena, text), FP_FMA);
  return value_at(arena, kernel, dispatch_work(arena, kernel), settings).real;
}

static void test_work_follows_the_trip_counts(void **state) {
  const char *square = "for i in 0 .. n { for j in 0 .. n { y[0] += 1.0 } }";
  double full = work_of(*state, square, "n=100");
  assert_true(work_of(*state, square, "n=200") == 4 * full && work_of(*state, square, "n=-5") == 0);
  assert_true(isfinite(work_of(*state, square, "n=9223372036854775807")));
  assert_true(work_of(*state, "for i in 0 .. n { let end = i; for j in 0 .. end { y[0] += 1.0 } }", "n=100") ==
              full / 2);
  assert_true(work_of(*state, "for i in n ..= 1 step -1 { for j in 0 .. n step 2 { y[0] += 1.0 } }", "n=100") ==
              full / 2);
  const char *strided = "for i in 0 .. n step s { y[0] += 1.0 }";
  assert_true(work_of(*state, strided, "n=100,s=1") == 4 * work_of(*state, strided, "n=100,s=4"));
}

static void test_bounds_from_data_count_the_arrays(void **state) {
  assert_true(work_of(*state, "for i in 0 .. len[0] { y[0] += 1.0 }", "n=1,s=1000000") >= 1e6);
}

static bool is_too_small(Arena *arena, const char *tuned, const char *called) {
  const Function *threaded = canonical_of(arena, kernel_from(arena, arena_format(arena, PRODUCT, "parallel")), FP_FMA);
  return value_at(arena, threaded,
                  dispatch_too_small(arena, threaded, threaded, shapes_from(arena, threaded, tuned), NULL), called)
      .integer;
}

static void test_small_calls_pay_for_no_threads(void **state) {
  assert_true(is_too_small(*state, "n=1000", "n=10"));
  assert_true(is_too_small(*state, "m=1000,n=1000", "m=10000,n=10"));
  assert_false(is_too_small(*state, "n=1000", "n=400"));
  assert_false(is_too_small(*state, "n=10", "n=10"));
  assert_false(is_too_small(*state, "n=0", "n=0"));
  const Function *serial = canonical_of(*state, kernel_from(*state, arena_format(*state, PRODUCT, "")), FP_FMA);
  assert_null(dispatch_too_small(*state, serial, serial, shapes_from(*state, serial, "n=1000"), NULL));
}

static void test_measured_floors_turn_calls_away(void **state) {
  const Function *kernel = canonical_of(*state, kernel_from(*state, arena_format(*state, PRODUCT, "")), FP_FMA);
  const Argument *tuned = shapes_from(*state, kernel, "m=100,n=1000");
  const Expr *small = dispatch_too_small(*state, kernel, kernel, tuned, shapes_from(*state, kernel, "m=40,n=40"));
  assert_true(value_at(*state, kernel, small, "m=10,n=79").integer);
  assert_false(value_at(*state, kernel, small, "m=10,n=80").integer);
  small = dispatch_too_small(*state, kernel, kernel, tuned, shapes_from(*state, kernel, "m=5000,n=5000"));
  assert_false(value_at(*state, kernel, small, "m=100,n=1000").integer);
  const Expr *thin = dispatch_too_thin(*state, kernel, tuned, shapes_from(*state, kernel, "m=5000,n=13"));
  assert_true(value_at(*state, kernel, thin, "m=1000000,n=12").integer);
  assert_false(value_at(*state, kernel, thin, "m=1,n=13").integer);
  assert_null(dispatch_too_thin(*state, kernel, tuned, tuned));
}

static void test_the_first_test_that_holds_is_the_nearest(void **state) {
  const Function *kernel = canonical_of(*state, kernel_from(*state, arena_format(*state, PRODUCT, "")), FP_FMA);
  const Argument *tuned[] = {shapes_from(*state, kernel, "m=100,n=100"), shapes_from(*state, kernel, "m=4,n=10000"),
                             shapes_from(*state, kernel, "m=100,n=3000,scale=2")};
  static const char *const calls[][2] = {
      {"m=100,n=100", "m=30,n=0"}, {"m=4,n=10000", "m=1,n=9223372036854775807"}, {"m=100,n=3000", "m=5000,n=700"}};
  for (int expected = 0; expected < 3; expected++)
    for (int call = 0; call < 2; call++) {
      int chosen = 0;
      for (const Expr *test; (test = dispatch_nearest(*state, kernel, tuned, 3, chosen)); chosen++)
        if (value_at(*state, kernel, test, calls[expected][call]).integer)
          break;
      assert_int_equal(chosen, expected);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_work_follows_the_trip_counts),
      ARENA_TEST(test_bounds_from_data_count_the_arrays),
      ARENA_TEST(test_small_calls_pay_for_no_threads),
      ARENA_TEST(test_measured_floors_turn_calls_away),
      ARENA_TEST(test_the_first_test_that_holds_is_the_nearest),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
