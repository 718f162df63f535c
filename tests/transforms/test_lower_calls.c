/* Inlining, constants, and the statements that combine partial results. */
#include "ir/build.h"
#include "ir/text.h"
#include "tests/transforms/lowering.h"

static const char FUNCTIONS[] =
    "func relu(x: f64) -> f64 { return max(x, 0.0) }\n"
    "func square(x: f64) -> f64 { return x * x }\n"
    "func total(n: i64, in x: f64[n]) -> f64 { var s: f64 = 0.0; for i in 0 .. n reduce(+: s) { s += x[i] }; return s "
    "}\n"
    "func find(n: i64, in x: f64[n], least: f64) -> i64 {\n"
    "  if n == 0 { return -2 }\n"
    "  for i in 0 .. n { for j in 0 .. i { if x[i] + x[j] > least { return i * 10 + j } } }\n"
    "  return -1 }\n"
    "func share(a: i64, b: i64) -> i64 { let q = a / b; return q + 1 }\n"
    "func steps(n: i64, first: f64) -> f64[n] { var r: f64[n]; for i in 0 .. n { r[i] = first + f64(i) }; return r[..] "
    "}\n"
    "func flipped(n: i64, in x: f64[n]) -> f64[n] { return x[n - 1 ..= 0 step -1] }\n"
    "assign flip(out to: f64[n], in from: f64[n]) { for i in 0 .. n { to[i] = from[n - 1 - i] } }\n"
    "assign blend(inout to: f64, from: f64) { to *= 0.5; if from < 0.2 { return }; to += from }\n";

static const char *lowered_body(Arena *arena, const char *body) {
  const char *text =
      arena_format(arena,
                   "%skernel k(n: i64, d: i64 = 0, inout x: f64[n], inout y: f64[n], inout A: f64[n][n],\n"
                   "  in at: i64[n], inout r: f64, inout z: i64) { %s }\n"
                   "setup k { for i in 0 .. n { at[i] = i * i %% n } }",
                   FUNCTIONS, body);
  return lowered(arena, text, "n=0; n=1,d=2; n=2; n=7,d=3");
}

static void test_one_expression_inlines_to_an_expression(void **state) {
  assert_contains(lowered_body(*state, "for i in 0 .. n { y[i] = square(relu(x[i])) }"),
                  "{ y[i] = max(x[i], 0.0) * max(x[i], 0.0) }");
  assert_contains(lowered_body(*state, "y[..] = relu(x[..] - 0.5)"), "{ y[d1] = max(x[d1] - 0.5, 0.0) }");
}

static void test_nested_calls_do_not_repeat_their_arguments(void **state) {
  const char *call = "r";
  for (int i = 0; i < 40; i++)
    call = arena_format(*state, "square(%s)", call);
  assert_true(strlen(lowered_body(*state, arena_format(*state, "r = %s", call))) < 3000);
}

static void test_sections_are_passed_without_copies(void **state) {
  const char *canonical =
      lowered_body(*state, "for j in 0 .. n { y[j] = total(n, A[..][j]) + total(j, x[j .. 0 step -1]) }");
  assert_contains(canonical, "s += A[i][j]");
  assert_contains(canonical, "x[j - i]");
  assert_lacks(canonical, "undefined");
  lowered_body(
      *state,
      "r = total(n, x[..] * y[..]) + total(n, x[at[..]]) + total(n, flipped(n, steps(n, r))) + total(2, [r, 1.0])");
}

static void test_early_returns(void **state) {
  lowered_body(*state, "z = find(n, x[..], 1.2) * 1000 + find(n, y[..], 5.0)");
  lowered_body(*state, "for i in 0 .. n final z { if x[i] > 0.7 { return }; y[i] = 1.0 }; r = 3.0");
  lowered_body(*state, "x[..] = y[..] using blend; x[at[..]] = x[..] using blend");
}

static void test_calls_stay_lazy(void **state) {
  lowered_body(*state, "z = d != 0 ? share(9, d) : 0");
  lowered_body(*state, "if d != 0 && share(9, d) > 4 { z += 1 }; if d == 0 || share(9, d) > 4 { z += 2 }");
  lowered_body(*state, "for i in 0 .. n while share(4, 3 - i) < 5 final z { x[i] = 0.0 }");
  lowered_body(*state, "forall i in 0 .. n if i != 1 { x[i] = f64(share(9, i - 1)) }");
  lowered_body(*state, "where x[..] < f64(d) { y[..] = f64(find(n, x[..], f64(9 / d))) }");
  lowered_body(*state, "y[..] = x[..] < f64(d) ? total(n, steps(n, f64(9 / d))) : 0.0");
}

static void test_a_call_that_no_element_changes_runs_once(void **state) {
  const char *canonical = lowered_body(*state, "x[..] = x[..] / total(n, x[..])");
  assert_contains(canonical, "{ x[d1] /= total_result }");
  assert_lacks(canonical, "x_new");
  assert_contains(lowered_body(*state, "where x[..] > 0.5 { y[..] = 1.0; x[..] = total(n, y[..]) }"),
                  "{ x[d1] = total_result }");
  assert_lacks(lowered_body(*state, "forall i in 0 .. n { A[i][..] = A[i][..] / total(n, A[i][..]) }"), "A_new");
}

static void test_array_results(void **state) {
  assert_contains(lowered_body(*state, "y[..] = flipped(n, x[..])"),
                  "{ flipped.y.d1: for d1 in 0 .. n { y[d1] = x[n - d1 - 1] } }");
  lowered_body(*state, "x[..] = flipped(n, x[..]); y[..] += steps(n, r) * flipped(n, y[..])");
  lowered_body(*state, "forall i in 0 .. n { A[i][0 .. i] = flipped(i, A[0 .. i][i]) + steps(i, x[i]) }");
  lowered_body(*state, "forall i in 0 .. n { A[i][..] = flipped(n, A[..][i]) }");
  lowered_body(
      *state,
      "where x[..] > 0.5 { y[..] = flipped(n, x[..]); x[..] = flipped(n, y[..]) } elsewhere { x[..] = steps(n, r) }");
}

static void test_whole_assignment_copies_only_what_overlaps(void **state) {
  assert_lacks(lowered_body(*state, "y[..] = x[..] using flip; if n > 1 { A[0][..] = A[1][..] using flip }"), "var ");
  assert_contains(lowered_body(*state, "x[..] = x[..] using flip"), "var x_new");
  lowered_body(*state, "x[at[..]] = y[..] + x[..] using flip");
  lowered_body(*state, "forall i in 0 .. n { A[i][0 .. i] = A[0 .. i][n - 1 - i] using flip }");
}

static void test_an_update_stays_one_statement(void **state) {
  const char *canonical = lowered(*state,
                                  "reduction larger(a: f64, b: f64) init 0.0 { if a > b { return a }; return b }\n"
                                  "kernel k(n: i64, in x: f64[n], inout top: f64) {\n"
                                  "  for i in 0 .. n reduce(larger: top) { top = larger(top, x[i]) } }",
                                  "n=0; n=5");
  assert_contains(canonical, "reduce(larger: top) { { let a = top");
}

static void test_an_external_call_is_neither_inlined_nor_dropped(void **state) {
  const Module *module =
      module_from(*state, "func show(x: i64) -> i64 { return x + 1 }\n"
                          "kernel k(n: i64) { var calls: i64; for i in 0 .. n { calls = show(i) } }");
  ((Function *)module->functions.items[0])->external = true;
  Diagnostic diagnostic;
  const Function *canonical = lower_function(*state, LAST(module->functions), FP_FMA, &diagnostic);
  assert_contains(one_line(*state, canonical), "in 0 .. n { var calls: i64 = show(i) }");
}

static void test_constants_fold_or_keep_their_contents(void **state) {
  assert_contains(lowered(*state,
                          "func half(x: f64) -> f64 { return x / 2.0 }\n"
                          "const w: f64[3] = [0.25, half(1.0), 0.25]\nconst gain: f64 = half(3.0)\n"
                          "func tap(i: i64) -> f64 { return w[i] * gain }\n"
                          "kernel k(out y: f64[3]) { for i in 0 .. 3 { y[i] = w[1] + tap(i) } }",
                          ""),
                  "y[i] = 0.5 + w[i] * 1.5");
}

static void test_an_assumption_may_name_a_constant(void **state) {
  assert_contains(lowered(*state,
                          "const least: i64[2] = [0, 1]\n"
                          "kernel k(n: i64 = 3, out y: f64[n]) assume n >= least[n % 2] { y[0] = 1.0 }",
                          ""),
                  "assume n >= least[n % 2]");
}

static void test_endless_inlining_is_refused(void **state) {
  Text text = {.arena = *state};
  text_append(&text, "func g0(x: f64) -> f64 { return x + 1.0 }\n");
  for (int i = 1; i <= 40; i++)
    text_append(&text, "func g%d(x: f64) -> f64 { return g%d(x) + g%d(x) }\n", i, i - 1, i - 1);
  text_append(&text, "kernel k(inout r: f64) { r = g40(r) }");
  Diagnostic diagnostic;
  assert_null(lower_function(*state, kernel_from(*state, text_string(&text)), FP_FMA, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "once its calls are inlined");

  Text returns = {.arena = *state};
  text_append(&returns, "kernel k(n: i64, inout r: i64) {\n");
  for (int i = 0; i < 5000; i++)
    text_append(&returns, "if n == %d { return }; r += 1\n", i);
  text_append(&returns, "}");
  assert_null(lower_function(*state, kernel_from(*state, text_string(&returns)), FP_FMA, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "nests over");
}

static const Expr *all_of(Arena *arena, const Symbol *symbol) {
  ExprList ranges = {0};
  FOR_EACH (extent, symbol->extents)
    PUSH(arena, &ranges, expr_range(arena, expr_index(arena, 0), extent));
  return expr_load(arena, symbol, ranges);
}

/* The kernel's first loop reduces its second parameter, and its third has the same shape. */
static void assert_combining(Arena *arena, const char *text, const char *identity, const char *combined) {
  const Function *kernel = canonical_of(arena, kernel_from(arena, text), FP_STRICT);
  const Reduction *reduction = LAST(kernel->body)->loop.reductions.items;
  const Expr *target = all_of(arena, kernel->parameters.items[1]),
             *partial = all_of(arena, kernel->parameters.items[2]);
  Block body = {0};
  lower_identity(arena, reduction, target, &body);
  Argument *arguments = arguments_from(arena, kernel, "");
  assert_elements(kernel, interpreted(arena, function_with_body(arena, kernel, body), arguments), "s", identity);
  lower_combine(arena, reduction, FP_STRICT, target, partial, &body);
  lower_combine(arena, reduction, FP_STRICT, target, partial, &body);
  const Function *twice = function_with_body(arena, kernel, body);
  Diagnostic diagnostic;
  assert_ok(verify_function(twice, STAGE_REALISED, &diagnostic), &diagnostic);
  assert_elements(kernel, interpreted(arena, twice, arguments), "s", combined);
}

static void test_partial_results_combine(void **state) {
  assert_combining(*state,
                   "kernel k(n: i64 = 2, inout s: i8, in p: i8) { for i in 0 .. n reduce(min: s) { s = min(s, p) } }\n"
                   "setup k { p = 5 }",
                   "127", "5");
  assert_combining(
      *state,
      "kernel k(n: i64 = 2, inout s: f32[n], in p: f32[n]) { for i in 0 .. n reduce(*: s) { s[i] *= p[i] } }\n"
      "setup k { p[..] = [2.0, 3.0] }",
      "1 1", "4 9");
  assert_combining(*state,
                   "reduction add(a: i64[m], b: i64[m]) init 0 { var c: i64[m]; for i in 0 .. m { c[i] = a[i] + b[i] "
                   "}; return c[..] }\n"
                   "kernel k(n: i64 = 2, inout s: i64[n], in p: i64[n]) { for i in 0 .. n reduce(add: s) { s[..] = "
                   "add(s[..], p[..]) } }\n"
                   "setup k { p[..] = [2, 3] }",
                   "0 0", "4 6");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_one_expression_inlines_to_an_expression),
      ARENA_TEST(test_nested_calls_do_not_repeat_their_arguments),
      ARENA_TEST(test_sections_are_passed_without_copies),
      ARENA_TEST(test_early_returns),
      ARENA_TEST(test_calls_stay_lazy),
      ARENA_TEST(test_a_call_that_no_element_changes_runs_once),
      ARENA_TEST(test_array_results),
      ARENA_TEST(test_whole_assignment_copies_only_what_overlaps),
      ARENA_TEST(test_an_update_stays_one_statement),
      ARENA_TEST(test_an_external_call_is_neither_inlined_nor_dropped),
      ARENA_TEST(test_constants_fold_or_keep_their_contents),
      ARENA_TEST(test_an_assumption_may_name_a_constant),
      ARENA_TEST(test_endless_inlining_is_refused),
      ARENA_TEST(test_partial_results_combine),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
