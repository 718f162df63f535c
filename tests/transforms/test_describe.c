/* What the search and the command learn from the model. */
#include "ir/text.h"
#include "ir/verify.h"
#include "tests/support/support.h"
#include "transforms/describe.h"
#include "transforms/pipeline.h"
#include "transforms/polyhedral/legality.h"

static const char *const heat = "kernel k(steps: i64 = 5, n: i64 = 100, inout u: f32[n], inout v: f32[n]) {\n"
                                "  for t in 0 .. steps {\n"
                                "    for i in 2 .. n - 2 { v[i] = u[i - 2] + u[i + 2] }\n"
                                "    for j in 2 .. n - 2 { u[j] = v[j - 1] + v[j + 1] }\n"
                                "  }\n"
                                "}";

static const Nest *nest_from(Arena *arena, const char *text, FpMode fp, const char *steps) {
  Diagnostic diagnostic;
  const Nest *nest = pipeline_schedule(arena, prepared_for(arena, kernel_from(arena, text), fp, 32),
                                       steps_from(arena, steps), &diagnostic);
  assert_ok(nest, &diagnostic);
  return nest;
}

static void test_shifts_and_skews(void **state) {
  const Nest *nest = nest_from(*state, heat, FP_STRICT, "");
  int64_t shifts[2], factor;
  assert_true(loops_fusion_shifts(nest, nest_find(nest, "t")->children, shifts));
  assert_int_equal(shifts[0], 0);
  assert_int_equal(shifts[1], 2);
  nest = nest_from(*state, heat, FP_STRICT, "fuse loops=i,j shift=0,2 into=x");
  assert_true(loop_skew_factor(nest, nest_find(nest, "x"), nest_find(nest, "t"), &factor));
  assert_int_equal(factor, 4);
}

static void test_what_loops_carry_and_how_they_move(void **state) {
  const char *text = "kernel k(n: i64 = 100, in A: f64[n][n], in at: i32[n], inout y: f64[n]) {\n"
                     "  for i in 0 .. n { for j in 0 ..= i { y[i] += A[at[j]][2 * i - j] } }\n"
                     "}";
  const Nest *strict = nest_from(*state, text, FP_STRICT, ""),
             *nest = nest_from(*state, text, FP_FAST, "tile loops=j sizes=8");
  assert_int_equal(loop_carries(strict, nest_find(strict, "i")), CARRIES_NOTHING);
  assert_int_equal(loop_carries(strict, nest_find(strict, "j")), CARRIES_DEPENDENCE);
  assert_int_equal(loop_carries(nest, nest_find(nest, "j.intra")), CARRIES_REDUCTION);

  const Argument *arguments = shapes_from(*state, nest->kernel, "");
  assert_int_equal(loop_extent(nest, nest_find(nest, "j.grid"), arguments), 13);
  assert_int_equal(loop_extent(nest, nest_find(nest, "j.intra"), arguments), 8);
  const Node *statement = node_collect(*state, nest->root, NODE_STATEMENT).items[0];
  assert_in_range(statement_instances(nest, statement, arguments), 4900, 5100);
  AccessPatternList accesses = statement_accesses(*state, statement);
  int matrices = 0;
  FOR_EACH (access, accesses)
    if (access.rank == 2) {
      assert_memory_equal(access.strides, ((int64_t[]){0, 2, 0, 0, STRIDE_IRREGULAR, -1}), 6 * sizeof(int64_t));
      matrices++;
    }
  assert_int_equal(matrices, 1);
}

static bool in_bounds(Arena *arena, const char *body, const char *settings, bool *complete, Diagnostic *diagnostic) {
  const char *text = arena_format(
      arena, "kernel k(n: i64, m: i64, in at: i32[n], inout a: f64[m]) {\n  for i in 0 .. n { %s }\n}", body);
  const Prepared *prepared = prepared_for(arena, kernel_from(arena, text), FP_STRICT, 32);
  const Argument *arguments = shapes_from(arena, prepared->canonical, settings);
  return pipeline_check_bounds(prepared, arguments, complete, diagnostic);
}

/* Enough sums for a first look that ignores their guards, each of which is `guard` and a number. */
static const char *guarded_sums(Arena *arena, const char *guard, const char *last) {
  Text text = {.arena = arena};
  text_append(&text, "kernel k(n: i64 = 100, inout a: f64[n], inout c: f64[n], in b: f64[n]) {\n"
                     "for t in 0 .. n { for i in 0 .. n {\n");
  for (int i = 0; i < 20; i++)
    text_append(&text, "if %s %d { %s[t] += b[i] }\n", guard, i, i < 18 ? "a" : "c");
  text_append(&text, "%s } } }", last);
  return text_string(&text);
}

static void test_guards_decide_whether_many_sums_are_reductions(void **state) {
  const struct {
    const char *guard;
    Carries carries;
    int reductions;
  } cases[] = {{"i >", CARRIES_REDUCTION, 2}, {"i ==", CARRIES_REDUCTION, 2}, {"i == 3 && t >", CARRIES_NOTHING, 0}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    const Nest *nest = nest_from(*state, guarded_sums(*state, cases[i].guard, ""), FP_FAST, "parallel loop=i");
    assert_int_equal(loop_carries(nest, nest_find(nest, "t")), CARRIES_NOTHING);
    assert_int_equal(loop_carries(nest, nest_find(nest, "i")), cases[i].carries);
    assert_int_equal(loop_reductions(*state, nest, nest_find(nest, "i")).count, cases[i].reductions);
  }
}

static void test_guards_decide_whether_many_sums_need_partial_results(void **state) {
  const char *reader = "if i == 3 && t > 0 { c[t] += a[0] }";
  nest_from(*state, guarded_sums(*state, "i == 3 && t >", reader), FP_FAST, "parallel loop=i");
  const Function *kernel = kernel_from(*state, guarded_sums(*state, "t > 0 && i >", reader));
  Diagnostic diagnostic;
  assert_null(pipeline_schedule(*state, prepared_for(*state, kernel, FP_FAST, 32),
                                steps_from(*state, "parallel loop=i"), &diagnostic));
  assert_contains(diagnostic.message, "partial results");
}

static void test_bounds_are_judged_without_running(void **state) {
  Diagnostic diagnostic;
  bool complete;
  assert_true(in_bounds(*state, "a[i] += i > 0 ? a[i - 1] : 1.0", "n=1000000000,m=1000000000", &complete, &diagnostic));
  assert_true(complete);
  assert_false(in_bounds(*state, "a[2 * i] = 1.0", "n=10,m=15", &complete, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT,
                    "test.ir:2:21: error: a[2 * i] is out of bounds when i = 8: subscript 1 is 16");
  assert_true(in_bounds(*state, "a[at[i]] = 1.0", "n=10,m=15", &complete, &diagnostic));
  assert_false(complete);
  assert_true(in_bounds(*state, "if at[i] > 0 { a[i] = 1.0 }", "n=10,m=5", &complete, &diagnostic));
  assert_false(complete);
}

static void test_shapes_are_judged_at_the_given_sizes(void **state) {
  Diagnostic diagnostic;
  assert_true(in_bounds(*state, "a[..] = f64(at[..])", "n=7,m=7", NULL, &diagnostic));
  assert_false(in_bounds(*state, "a[..] = f64(at[..])", "n=10,m=7", NULL, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "`a[..]` has 7 elements but `f64(at[..])` has 10");
  assert_false(in_bounds(*state, "where at[..] > 0 { a[..] = 1.0 }", "n=7,m=10", NULL, &diagnostic));
  assert_true(in_bounds(*state, "if n == m { a[..] = f64(at[..]) }", "n=10,m=7", NULL, &diagnostic));
  assert_true(in_bounds(*state, "a[..] = n == m ? a[..] + f64(at[..]) : a[..]", "n=10,m=7", NULL, &diagnostic));
  assert_true(in_bounds(*state, "if n != m { return }; a[..] = f64(at[..])", "n=10,m=7", NULL, &diagnostic));
}

static void test_shapes_are_judged_under_conditions_and_in_callees(void **state) {
  static const struct {
    const char *body;
    bool sound;
  } cases[] = {
      {"if n > 3 { a[..] = b[..] }", false},
      {"let wide = n > m; if !wide { a[..] = 0.0 } else { a[..] = b[..] }", false},
      {"if n > 30 { return }; let half = n / 2; a[..] = b[0 .. half]", false},
      {"a[..] = n > 3 ? a[..] + b[..] : a[..]", false},
      {"a[0] = first(b)", false},
      {"a = b using copy", false},
      {"if n > 30 { a[0] = first(b) }; a[0] = first(a)", true},
      {"if a[0] > 1.0 { a[..] = b[..] }", true},
      {"for i in n .. m { a[..] = b[..] }", true},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const Function *kernel =
        kernel_from(*state, arena_format(*state,
                                         "func first(v: f64[p]) -> f64 { var w: f64[7] = v[..]; return w[0] }\n"
                                         "assign copy(inout to: f64[p], from: f64[q]) { to[..] = from[..] }\n"
                                         "kernel k(n: i64 = 10, m: i64 = 7, inout a: f64[m], in b: f64[n]) { %s }",
                                         cases[i].body));
    Diagnostic diagnostic;
    if (verify_shapes(kernel, arguments_from(*state, kernel, ""), &diagnostic) != cases[i].sound)
      test_fail("%s", cases[i].body);
    if (!cases[i].sound)
      assert_diagnostic(&diagnostic, FAILURE_INPUT, "has 7 elements");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_shifts_and_skews),
      ARENA_TEST(test_what_loops_carry_and_how_they_move),
      ARENA_TEST(test_guards_decide_whether_many_sums_are_reductions),
      ARENA_TEST(test_guards_decide_whether_many_sums_need_partial_results),
      ARENA_TEST(test_bounds_are_judged_without_running),
      ARENA_TEST(test_shapes_are_judged_at_the_given_sizes),
      ARENA_TEST(test_shapes_are_judged_under_conditions_and_in_callees),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
