#include <stdlib.h>
#include <string.h>

#include "tests/support/support.h"

static const char *const SIZED =
    "kernel k(rows: i64 = 2, small: u8 = 1, alpha: f32 = 0.5, inout A: f64[rows][rows + 1]) { }";

static void assert_refused(Arena *arena, const char *text, const char *settings, Failure failure, const char *message) {
  const Function *kernel = kernel_from(arena, text);
  Diagnostic diagnostic = {0};
  assert_null(arguments_shape(arena, kernel, settings_from(arena, settings), &diagnostic));
  assert_diagnostic(&diagnostic, failure, message);
}

static void test_settings_shape_the_arrays(void **state) {
  const Argument *arguments = arguments_from(*state, kernel_from(*state, SIZED), "rows=9,rows=3,small=0xff");
  assert_int_equal(arguments[1].value.integer, 255);
  assert_true(arguments[2].value.real == 0.5);
  assert_int_equal(arguments[3].extents[1], 4);
  assert_int_equal(arguments[3].bytes, 96);
  assert_int_equal(arguments_from(*state, kernel_from(*state, SIZED), "rows=-5")[3].count, 0);
}

static void test_bad_settings_are_named(void **state) {
  assert_refused(*state, SIZED, "row=3", FAILURE_USAGE, "did you mean `rows`?");
  assert_refused(*state, SIZED, "rows=1.5", FAILURE_USAGE, "a whole number");
  assert_refused(*state, SIZED, "small=256", FAILURE_USAGE, "u8");
  assert_refused(*state, SIZED, "alpha=1e99", FAILURE_USAGE, "f32");
  assert_refused(*state, SIZED, "A=1", FAILURE_USAGE, "--input A=");
  assert_refused(*state, SIZED, "rows=4000000000", FAILURE_INPUT, "too large");
  assert_refused(*state, "kernel k(n: i64, m: i64) { }", "", FAILURE_INPUT, "--set n=VALUE,m=VALUE");
}

/* The interpreter finds no fault with the random data, whose largest element is as given. */
static void assert_largest(Arena *arena, const char *text, const char *name, int64_t largest) {
  const Function *kernel = kernel_from(arena, text);
  Argument *arguments = interpreted(arena, kernel, arguments_from(arena, kernel, ""));
  const Argument *argument = argument_named(kernel, arguments, name);
  int64_t found = INT64_MIN;
  for (int64_t i = 0; i < argument->count; i++) {
    int64_t value = ((const int32_t *)argument->data)[i];
    found = value > found ? value : found;
  }
  assert_int_equal(found, largest);
}

static void test_random_data_is_safe_to_run(void **state) {
  const char *sparse =
      "kernel k(n: i64 = 9, nz: i64 = 500, in row: i32[n + 1], in col: i32[nz], in x: f64[n], inout y: f64[n]) {\n"
      "  for i in 0 .. n { for j in i64(row[i]) .. i64(row[i + 1]) { let c = col[j]; y[i] += x[c] } } }";
  assert_largest(*state, sparse, "row", 500);
  assert_largest(*state, sparse, "col", 8);
  assert_largest(*state, "kernel k(in at: i32[500], inout x: f64[9]) { for i in 0 .. 500 { x[2 * at[i] - 1] = 0.0 } }",
                 "at", 4);
  assert_largest(*state, "kernel k(in d: i32[5000], inout q: i32[5000]) { q[..] = q[..] / d[..] }", "d", 100);
  assert_largest(*state,
                 "kernel k(in x: f32[500], out h: i32[2]) { h[..] = 0\n for i in 0 .. 500 { h[i64(x[i] * 2.0)] = 7 } }",
                 "h", 7);
}

/* Constant data would pass no guard, and so neither time nor check anything. */
static void test_random_data_fills_a_range_away_from_zero(void **state) {
  assert_largest(*state,
                 "kernel k(low: f64 = 10.5, high: f64 = 20.0, in x: f32[500], out h: i32[8]) { h[..] = 0\n"
                 "  for i in 0 .. 500 { let b = i64(floor((f64(x[i]) - low) / (high - low) * 8.0))\n"
                 "    if b >= 0 && b < 8 { h[b] = i32(b) } } }",
                 "h", 7);
  assert_largest(*state,
                 "kernel k(in text: i32[500], inout h: f64[26]) { for i in 0 .. 500 { h[i64(text[i]) - 97] += 1.0 } }",
                 "text", 122);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_settings_shape_the_arrays),
      ARENA_TEST(test_bad_settings_are_named),
      ARENA_TEST(test_random_data_is_safe_to_run),
      ARENA_TEST(test_random_data_fills_a_range_away_from_zero),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
