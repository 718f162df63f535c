#include "ir/build.h"
#include "ir/random.h"
#include "ir/simplify.h"
#include "ir/syntax.h"
#include "ir/verify.h"
#include "ir/walk.h"
#include "tests/support/support.h"

static void assert_index(Arena *arena, const char *text, const char *wrapping, const char *exact) {
  SymbolList scope = {0};
  Diagnostic diagnostic;
  PUSH(arena, &scope, symbol_new(arena, SYMBOL_VALUE, "i", TYPE_INDEX));
  PUSH(arena, &scope, symbol_new(arena, SYMBOL_VALUE, "n", TYPE_INDEX));
  const Expr *expr = parse_index(arena, source_from(arena, text), scope, &diagnostic);
  assert_ok(expr, &diagnostic);
  assert_string_equal(print_expr(arena, simplify_expr(arena, expr)), wrapping);
  assert_string_equal(print_expr(arena, simplify_index(arena, expr)), exact);
}

static void test_only_indices_are_taken_not_to_wrap(void **state) {
  assert_index(*state, "2 * (i + 3) - i + 1 - n * 0", "i + 7", "i + 7");
  assert_index(*state, "min(i + 1, min(n, i + 4))", "min(i + 1, min(n, i + 4))", "min(i + 1, n)");
  assert_index(*state, "floor_divide(8 * i + 15, 8)", "floor_divide(8 * i + 15, 8)", "i + 1");
  assert_index(*state, "i + 1 > i ? n : 0", "i + 1 > i ? n : 0", "n");
  assert_index(*state, "max(i, i + 9223372036854775807)", "max(i, i + 9223372036854775807)",
               "max(i, i + 9223372036854775807)");
  assert_index(*state, "1 / (2 - 2)", "1 / 0", "1 / 0");
}

static const char *simplified(Arena *arena, const char *cases, const char *text) {
  Diagnostic diagnostic;
  const Function *kernel = kernel_from(arena, text);
  const Function *result = function_with_body(arena, kernel, simplify_block(arena, kernel->body));
  assert_ok(verify_function(result, STAGE_SOURCE, &diagnostic), &diagnostic);
  assert_same_results(arena, kernel, result, cases);
  return print_function(arena, result);
}

static void test_floats_keep_their_bits(void **state) {
  const char *text = simplified(*state, "x=-0.0; x=1e300",
                                "kernel k(x: f64, out y: f64[3]) {"
                                "  y[0] = x + 0.0; y[1] = (x + 1.0) - x; y[2] = x * 0.0 + (1.5 + 2.0) }");
  assert_contains(text, "x + 0.0");
  assert_contains(text, "3.5");
}

static void test_dead_code_goes(void **state) {
  const char *text =
      simplified(*state, "n=3",
                 "kernel k(n: i64, inout y: i64[n]) {"
                 "  let unused = y[0]; var idle: f64[n];"
                 "  for never in 5 .. 2 { y[0] = 1 }; for empty in 0 .. n { if 1 > 2 { y[0] = 2 } };"
                 "  if true { let t = y[1]; y[2] = t }; for once in 5 .. 2 at_least_once { y[0] = once } }");
  StringList words = split_text(*state, "unused,idle,never,empty,if", ',');
  FOR_EACH (word, words)
    assert_lacks(text, word);
}

static void test_scheduled_ranges_settle_guards(void **state) {
  const char *text = simplified(*state, "n=0; n=7; n=16",
                                "kernel k(n: i64, inout y: i64[n]) {"
                                "  for s in 0 .. floor_divide(n, 8) scheduled { for l in 0 .. 8 scheduled {"
                                "    let i = 8 * s + l;"
                                "    for once in i .. min(i + 1, n) scheduled {"
                                "      if i >= 0 && i < n { y[min(once, n - 1)] = 1 } else { y[0] = 2 } }}}}");
  StringList words = split_text(*state, "once,min,if,let", ',');
  FOR_EACH (word, words)
    assert_lacks(text, word);
}

static void test_data_may_wrap_in_a_scheduled_loop(void **state) {
  simplified(*state, "",
             "kernel k(inout y: i64[2]) { y[0] = 9223372036854775807;"
             "  for i in 0 .. 2 scheduled { let t = y[0]; if t + 1 > t { y[1] = 1 } else { y[1] = 2 } }}");
}

static const char *random_index(Arena *arena, uint64_t *seed, int names, int depth) {
  static const char *const symbols[] = {"n", "i", "j"};
  int number = (int)random_below(seed, 9) - 3, shape = (int)random_below(seed, depth > 0 ? 8 : 2);
  if (shape < 2)
    return shape ? symbols[random_below(seed, names)] : arena_format(arena, "(%d)", number);
  const char *a = random_index(arena, seed, names, depth - 1), *b = random_index(arena, seed, names, depth - 1);
  switch (shape) {
  case 2: return arena_format(arena, "(%s + %s)", a, b);
  case 3: return arena_format(arena, "(%s - %s)", a, b);
  case 4: return arena_format(arena, "(%d * %s + %s)", number, a, b);
  case 5: return arena_format(arena, "floor_divide(%s, %d)", a, number + 4);
  default: return arena_format(arena, "%s(%s, %s)", shape == 6 ? "min" : "max", a, b);
  }
}

static const char *random_guard(Arena *arena, uint64_t *seed) {
  static const char *const comparisons[] = {"<", "<=", ">", ">=", "==", "!="};
  const char *left = random_index(arena, seed, 3, 2), *right = random_index(arena, seed, 3, 2);
  return arena_format(arena, "i + %s %s %s", left, comparisons[random_below(seed, 6)], right);
}

static void test_random_guards_keep_their_meaning(void **state) {
  Arena *arena = *state;
  uint64_t seed = 1;
  for (int trial = 0; trial < 1000; trial++) {
    const char *bounds[4], *guards[3];
    for (int i = 0; i < 4; i++)
      bounds[i] = random_index(arena, &seed, 1 + i / 2, 2);
    for (int i = 0; i < 3; i++)
      guards[i] = random_guard(arena, &seed);
    simplified(
        arena, "n=-3; n=0; n=2; n=7",
        arena_format(arena,
                     "kernel k(n: i64, inout h: i64) { for i in %s .. %s scheduled { for j in %s .. %s scheduled {"
                     "if %s { if %s { h = h * 3 + j } } else if %s { h = h * 5 + i } else { h += 1 } }}}",
                     bounds[0], bounds[1], bounds[2], bounds[3], guards[0], guards[1], guards[2]));
  }
}

static void test_a_mask_of_known_lanes_folds(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(inout y: f32[12]) {\n"
                          "  let all = ramp(0, 1, 8) < splat(12, 8); let few = ramp(8, 1, 8) < splat(12, 8)\n"
                          "  y[ramp(0, 1, 8)] when(all) = splat(f32(1), 8)\n"
                          "  if any(few) { y[ramp(8, 1, 8)] when(few) = splat(f32(2), 8) } }");
  const Function *simple = function_with_body(*state, kernel, simplify_block(*state, kernel->body));
  assert_same_results(*state, kernel, simple, "");
  const char *text = print_function(*state, simple);
  assert_contains(text, "y[ramp(0, 1, 8)] = ");
  assert_contains(text, "y[ramp(8, 1, 8)] when(");
  assert_lacks(text, "any");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_only_indices_are_taken_not_to_wrap),
      ARENA_TEST(test_floats_keep_their_bits),
      ARENA_TEST(test_dead_code_goes),
      ARENA_TEST(test_scheduled_ranges_settle_guards),
      ARENA_TEST(test_data_may_wrap_in_a_scheduled_loop),
      ARENA_TEST(test_random_guards_keep_their_meaning),
      ARENA_TEST(test_a_mask_of_known_lanes_folds),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
