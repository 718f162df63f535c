#include "ir/interpret.h"
#include "ir/random.h"
#include "ir/syntax.h"
#include "ir/verify.h"
#include "tests/support/support.h"
#include "transforms/realise/passes.h"
#include "transforms/realise/realise.h"

#include <string.h>

static const char *const SIZES = "n=0; n=1; n=3; n=4; n=8; n=13; n=32";
static const char *const SHAPES = "m=0,n=5; m=1,n=1; m=5,n=0; m=6,n=8; m=7,n=13; m=13,n=3; m=19,n=17";

static bool mark_scheduled(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Stmt *copy = rewrite_children(rewriter, stmt);
  copy->loop.scheduled = stmt->kind == STMT_FOR;
  PUSH(rewriter->arena, out, copy);
  return true;
}

/* The kernel, as if steps had shaped all of its loops. */
static const Function *scheduled_from(Arena *arena, const char *text) {
  const Function *kernel = kernel_from(arena, text);
  return function_with_body(arena, kernel,
                            rewrite_block(&(Rewriter){.arena = arena, .stmt = mark_scheduled}, kernel->body));
}

/* Realises the kernel and compares the two. Any tolerance is for reordered float reductions. */
static const Function *realised_within(Arena *arena, double tolerance, const char *cases, const char *text) {
  Diagnostic diagnostic;
  const Function *kernel = scheduled_from(arena, text), *result = realise_function(arena, kernel, &diagnostic);
  assert_ok(result, &diagnostic);
  assert_ok(verify_function(result, STAGE_REALISED, &diagnostic), &diagnostic);
  assert_close_results(arena, kernel, result, cases, tolerance);
  return result;
}

static const Function *realised(Arena *arena, const char *cases, const char *text) {
  return realised_within(arena, 0, cases, text);
}

static void assert_refused(Arena *arena, const char *reason, const char *text) {
  Diagnostic diagnostic;
  assert_null(realise_function(arena, scheduled_from(arena, text), &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_REFUSED, reason);
}

/* What one innermost loop holds. */
typedef struct {
  int assignments, branches, masks, vectors, gathers, arrays, weaves;
} Census;

static bool count_expr(void *context, const Expr *expr) {
  Census *census = context;
  census->masks += expr->mask || (expr_is_op(expr, OP_SELECT) && expr->operands.items[0]->type.lanes > 1);
  census->weaves += expr_is_op(expr, OP_WEAVE);
  if (expr->kind == EXPR_LOAD && expr->operands.count > 0) {
    census->arrays++;
    census->gathers += expr->type.lanes > 1 && !expr_is_op(LAST(expr->operands), OP_RAMP);
  }
  return true;
}

static bool count_stmt(void *context, const Stmt *stmt) {
  Census *census = context;
  census->branches += stmt->kind == STMT_IF;
  census->assignments += stmt->kind == STMT_ASSIGN;
  census->vectors += stmt->kind == STMT_ASSIGN && stmt->target->type.lanes > 1;
  return true;
}

typedef struct {
  Arena *arena;
  LIST(Census) loops;
} Survey;

static bool survey_stmt(void *context, const Stmt *stmt) {
  Survey *survey = context;
  Census census = {0};
  if (stmt->kind != STMT_FOR || block_contains(stmt->body, STMT_FOR))
    return true;
  visit_block(&(Visitor){count_expr, count_stmt, &census}, stmt->body);
  PUSH(survey->arena, &survey->loops, census);
  return false;
}

/* The function has so many innermost loops. Returns the first that has no branch, mask or gather. */
static Census steady_loop(Arena *arena, const Function *function, int loops) {
  Survey survey = {.arena = arena};
  visit_block(&(Visitor){.stmt = survey_stmt, .context = &survey}, function->body);
  FOR_EACH (census, survey.loops)
    if (survey.loops.count == loops && census.branches + census.masks + census.gathers == 0)
      return census;
  test_fail("expected a steady loop among %d in\n%s", loops, print_function(arena, function));
}

static void assert_no_branch_in_inner_loops(Arena *arena, const Function *function) {
  Survey survey = {.arena = arena};
  visit_block(&(Visitor){.stmt = survey_stmt, .context = &survey}, function->body);
  FOR_EACH (census, survey.loops)
    assert_int_equal(census.branches, 0);
}

static void test_a_register_tile_has_one_full_and_one_edge_version(void **state) {
  const Function *function =
      realised(*state, SHAPES,
               "kernel k(m: i64, n: i64, in A: f64[m][5], in B: f64[5][n], inout C: f64[m][n]) {"
               "  for js in 0 .. floor_divide(n + 7, 8) { for u in 0 .. 2 jam {"
               "  for l in 0 .. 4 vector { if 8 * js + 4 * u + l < n {"
               "    for is in 0 .. floor_divide(m + 5, 6) { for r in 0 .. 6 jam {"
               "    if 6 * is + r < m {"
               "      var c: f64 = C[6 * is + r][8 * js + 4 * u + l];"
               "      for p in 0 .. 5 { c = fma(A[6 * is + r][p], B[p][8 * js + 4 * u + l], c) };"
               "      C[6 * is + r][8 * js + 4 * u + l] = c }}}}}}}}");
  Census steady = steady_loop(*state, function, 2);
  assert_int_equal(steady.assignments, 12);
  assert_int_equal(steady.vectors, 12);
  assert_no_branch_in_inner_loops(*state, function);
}

static void test_a_diagonal_tile_is_an_edge(void **state) {
  const Function *function = realised(*state, SIZES,
                                      "kernel k(n: i64, in A: f32[n][3], inout C: f32[n][n]) {"
                                      "  for is in 0 .. floor_divide(n + 2, 3) { for r in 0 .. 3 jam {"
                                      "  if 3 * is + r < n {"
                                      "    for js in 0 .. floor_divide(3 * is + 6, 4) { for l in 0 .. 4 vector {"
                                      "    if 4 * js + l <= 3 * is + r {"
                                      "      var c: f32 = C[3 * is + r][4 * js + l];"
                                      "      for p in 0 .. 3 { c = fma(A[3 * is + r][p], A[4 * js + l][p], c) };"
                                      "      C[3 * is + r][4 * js + l] = c }}}}}}}");
  assert_contains(print_function(*state, function), "else");
  assert_no_branch_in_inner_loops(*state, function);
}

static void test_a_widened_inner_loop_gets_a_steady_state(void **state) {
  const Function *function = realised(*state, SIZES,
                                      "kernel k(n: i64, in A: f64[n][n], out y: f64[n]) {"
                                      "  for s in 0 .. floor_divide(n + 3, 4) { for r in 0 .. 4 jam {"
                                      "  if 4 * s + r < n { var t: f64 = 0.0;"
                                      "    for p in 0 .. 4 * s + 4 { if p <= 4 * s + r { t += A[4 * s + r][p] } };"
                                      "    y[4 * s + r] = t }}}}");
  assert_int_equal(steady_loop(*state, function, 4).assignments, 4);
}

static void test_fused_and_sunk_statements_leave_the_steady_state(void **state) {
  const Function *function = realised(*state, SIZES,
                                      "kernel k(n: i64, in a: f64[n], out b: f64[n], out c: f64[n], out d: f64[1]) {"
                                      "  for s in 0 .. floor_divide(n + 4, 4) { for l in 0 .. 4 vector {"
                                      "    if 4 * s + l == 0 { d[0] = 1.0 };"
                                      "    if 4 * s + l < n { b[4 * s + l] = a[4 * s + l] + 1.0 };"
                                      "    if 4 * s + l >= 1 && 4 * s + l <= n { c[4 * s + l - 1] = b[4 * s + l - 1] }"
                                      "}}}");
  assert_int_equal(steady_loop(*state, function, 3).vectors, 2);
}

static void test_clamped_subscripts_are_contiguous_in_the_steady_state(void **state) {
  const Function *function = realised(*state, SIZES,
                                      "kernel k(n: i64, in a: f64[n], out b: f64[n]) {"
                                      "  for s in 0 .. floor_divide(n + 3, 4) { for l in 0 .. 4 vector {"
                                      "    let j = 4 * s + l;"
                                      "    if j < n { b[j] = a[max(j - 1, 0)] + (j + 1 < n ? a[j + 1] : 0.0) } }}}");
  assert_int_equal(steady_loop(*state, function, 3).arrays, 3);
}

static void test_periodic_subscripts_are_contiguous_in_the_steady_state(void **state) {
  const Function *function =
      realised(*state, SIZES,
               "kernel k(n: i64, in a: f64[n], out b: f64[n]) {"
               "  for s in 0 .. floor_divide(n + 3, 4) { for l in 0 .. 4 vector {"
               "    if 4 * s + l < n { b[4 * s + l] = a[(4 * s + l + n - 1) % n] + a[(4 * s + l + 5) % n] } }}}");
  assert_int_equal(steady_loop(*state, function, 3).arrays, 3);
  assert_contains(print_function(*state, function), "a[ramp(4 * s - 1, 1, 4)] + a[ramp(4 * s + 5, 1, 4)]");
}

static void test_the_origin_of_skewed_strips_is_computed_once(void **state) {
  const Function *function = realised(*state, SHAPES,
                                      "kernel k(m: i64, n: i64, inout A: i32[m][n]) {"
                                      "  for r in 0 .. 2 jam { for s in 0 .. floor_divide(m + 1, 2) {"
                                      "    for t in 0 .. n - max(s, 3) { if 2 * s + r < m {"
                                      "      A[2 * s + r][max(s, 3) + t] += 1 }}}}}");
  assert_lacks(strstr(print_function(*state, function), "max(s, 3)") + 1, "max(s, 3)");
}

static void test_short_jammed_rows_still_run_whole_vectors(void **state) {
  const Function *function =
      realised(*state, SHAPES,
               "kernel k(m: i64, n: i64, inout A: i32[m][n]) {"
               "  for s in 0 .. floor_divide(m + 2, 3) { for r in 0 .. 3 jam { if 3 * s + r < m {"
               "    for t in 0 .. floor_divide(n + 7, 8) { for c in 0 .. 2 unroll {"
               "    for l in 0 .. 4 vector { if 8 * t + 4 * c + l < n {"
               "      A[3 * s + r][8 * t + 4 * c + l] += i32(r + l) }}}}}}}}");
  assert_int_equal(steady_loop(*state, function, 3).vectors, 6);
}

static void test_strided_blocks_are_transposed_in_registers(void **state) {
  static const char *const accesses[][2] = {{"A: f32[m][n]", "A[i][j]"}, {"A: f32[m * n]", "A[i * n + j]"}};
  for (int i = 0; i < COUNT_OF(accesses); i++) {
    const char *text =
        arena_format(*state,
                     "kernel k(m: i64, n: i64, in %s, in x: f32[n], out y: f32[m]) {"
                     "  for s in 0 .. floor_divide(m + 15, 16) { for u in 0 .. 2 jam {"
                     "  for l in 0 .. 8 vector { let i = 16 * s + 8 * u + l; if i < m { var t: f32 = 0.0;"
                     "    for o in 0 .. floor_divide(n + 7, 8) { for c in 0 .. 8 unroll {"
                     "      let j = 8 * o + c; if j < n { t = fma(%s, x[j], t) } }};"
                     "    y[i] = t }}}}}",
                     accesses[i][0], accesses[i][1]);
    Census steady = steady_loop(*state, realised(*state, SHAPES, text), 4);
    assert_int_equal(steady.weaves, 2 * 8 * 3);
  }
}

static void test_a_stencil_across_rows_gathers_each_column_once(void **state) {
  static const struct {
    const char *sum;
    int gathers;
  } cases[] = {{"A[i + 2][j] + A[i][j] + A[i + 1][j]", 1},
               {"A[m - i][j] + A[m - i + 1][j]", 1},
               {"A[i][j] + A[i + 2][j]", 2},
               {"A[i][j] + A[i + 1][n - 1 - j]", 2},
               {"A[i][j] + (n > 3 ? A[i + 1][j] : 0.0)", 2}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const char *text = arena_format(*state,
                                    "kernel k(m: i64, n: i64, in A: f32[m + 2][n], out y: f32[m]) {"
                                    "  for s in 0 .. floor_divide(m + 3, 4) {"
                                    "  for l in 0 .. 4 vector { let i = 4 * s + l; if i < m { var t: f32 = 0.0;"
                                    "    for j in 0 .. n { t = 0.5 * t + %s };"
                                    "    y[i] = t }}}}",
                                    cases[i].sum);
    Survey survey = {.arena = *state};
    visit_block(&(Visitor){.stmt = survey_stmt, .context = &survey}, realised(*state, SHAPES, text)->body);
    assert_int_equal(survey.loops.items[0].gathers, cases[i].gathers);
  }
}

static void test_the_readers_of_a_vector_stand_together(void **state) {
  const Function *function = realised(*state, "",
                                      "kernel k(in X: f32[4][5], in w: f32[3][2], out Y: f32[2][4]) {"
                                      "  for r in 0 .. 2 jam { for l in 0 .. 4 vector { var t: f32 = 0.0;"
                                      "    for a in 0 .. 3 unroll { for b in 0 .. 2 unroll {"
                                      "      t = fma(X[r + a][l + b], w[a][b], t) }};"
                                      "    Y[r][l] = t }}}");
  const char *first = strstr(print_function(*state, function), "X[1][ramp(0");
  assert_contains(split_text(*state, first, '\n').items[1], "X[1][ramp(0");
}

/* The statements as the body of loops over i in 0 .. n, on every kind of lane and on two kinds at once. */
static void assert_right_on_lanes(Arena *arena, const char *parameters, const char *body) {
  static const char *const kinds[][2] = {{"unroll", "vector"}, {"jam", "vector"}, {"jam", "jam"}, {"unroll", "jam"}};
  for (int i = 0; i < COUNT_OF(kinds); i++)
    realised(arena, SIZES,
             arena_format(arena,
                          "kernel k(n: i64, %s) { for s in 0 .. floor_divide(n + 7, 8) { for u in 0 .. 2 %s {"
                          "for l in 0 .. 4 %s { if 8 * s + 4 * u + l < n { let i = 8 * s + 4 * u + l; %s }}}}}",
                          parameters, kinds[i][0], kinds[i][1], body));
}

static void test_every_shape_of_access(void **state) {
  assert_right_on_lanes(*state, "in a: f32[2 * n], in M: f32[n][n], in at: i64[n], out b: f32[n], out c: f32[3 * n]",
                        "b[n - 1 - i] = a[2 * i + 1] + M[i][0] + M[i][i] + a[at[i]]; c[3 * i] = f32(i * i)");
}

static void test_masked_lanes_do_not_trap(void **state) {
  assert_right_on_lanes(*state, "in a: i32[n], out b: i32[n], out c: bool[n]",
                        "let d = a[i] % 3; b[i] = d != 0 ? 100 / d : (i > 0 ? a[i - 1] : 7);"
                        "c[i] = (i + 1 < n && a[i + 1] > d) || (d != 0 && 9 % d == 0 && i > 2 && a[i - 3] > 0)");
  assert_right_on_lanes(*state, "in a: i64[n], out b: i64[n]",
                        "if a[i] != a[i] { b[i] = a[n + 5] + i / (n - n) } else { b[i] = i > n ? a[-1] : 2 }");
}

static void test_comparisons_of_data_may_wrap(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(n: i64, inout t: i64[1], out b: bool[n]) {"
                          "  t[0] = 9223372036854775805; for i in 0 .. n { b[i] = t[0] + i > 0 }}");
  assert_schedule_right(*state, kernel, "vectorize loop=i width=16", SIZES);
}

static void test_branches_and_variables(void **state) {
  assert_right_on_lanes(*state, "in a: f64[n], out b: f64[n], inout c: f64[n]",
                        "var t: f64 = 1.0; var same: i64 = 2; same += n;"
                        "if a[i] > 0.5 { var v: f64 = a[i]; v *= 2.0; t = v; c[i] = t } else if n > 4 { t = -t };"
                        "if t > 0.0 { b[i] = t } else if i > 2 { b[i] = a[i - 2] } else { b[i] = f64(same) }");
}

static void test_a_store_to_what_the_condition_reads_needs_no_mask(void **state) {
  const Function *function = realised(*state, SIZES,
                                      "kernel k(n: i64, in a: f64[n], inout b: f64[n]) {"
                                      "  for s in 0 .. floor_divide(n, 4) { for l in 0 .. 4 vector {"
                                      "    let t = a[4 * s + l]; if t < b[4 * s + l] { b[4 * s + l] = t } }}}");
  assert_lacks(print_function(*state, function), "when");
}

static void test_an_edge_tile_may_branch_on_its_own_variables(void **state) {
  const Function *function = realised(*state, SIZES,
                                      "kernel k(n: i64, in A: f32[n][n], inout C: f32[n][n]) {"
                                      "  for s in 0 .. floor_divide(n + 2, 3) { for t in 0 .. floor_divide(n + 3, 4) {"
                                      "  for r in 0 .. 3 jam { for l in 0 .. 4 vector {"
                                      "    let i = 3 * s + r; let j = 4 * t + l; if i < n && j < n {"
                                      "      var c: f32 = C[i][j];"
                                      "      for p in 0 .. n { let d = A[i][p] + A[p][j]; if d < c { c = d } };"
                                      "      C[i][j] = c }}}}}}");
  assert_no_branch_in_inner_loops(*state, function);
}

static void test_loops_under_a_branch(void **state) {
  assert_right_on_lanes(
      *state, "in a: f64[n], out b: f64[n]",
      "var t: f64 = 0.0;"
      "if a[i] > 0.5 { for p in 0 .. n { t += a[p] } } else { let v = a[i]; for p in 0 .. 3 { t -= v } };"
      "b[i] = t");
}

static void test_lanes_leave_inner_loops_at_different_times(void **state) {
  assert_right_on_lanes(*state, "in a: f64[n], out b: f64[n], out turns: i64[n]",
                        "var t: f64 = 0.0; var count: i64 = 0;"
                        "for p in i64(a[i] * f64(i)) ..= 0 step -2 { t += a[p] };"
                        "for q in 0 .. n while t < 2.0 + a[q] { t += a[i]; count += 1 };"
                        "b[i] = t; turns[i] = count");
}

static void test_private_arrays(void **state) {
  assert_right_on_lanes(*state, "in a: f64[n], out b: f64[n]",
                        "var row: f64[n]; var pair: f64[2]; var same: f64[2];"
                        "for p in 0 .. n { if a[p] < a[i] { row[p] = a[p] } };"
                        "row[i] = 3.0; pair[0] = a[i]; same[1] = a[0]; if i > 1 { pair[1] = row[i - 1] };"
                        "b[i] = row[n - 1] + pair[0] + pair[1] + same[1]");
}

static void test_the_last_active_lane_wins_a_store(void **state) {
  assert_right_on_lanes(*state, "in a: f64[n], inout last: f64, inout big: i64[1], inout bins: i64[4]",
                        "last = a[i]; if a[i] > 0.6 { big[0] = i }; bins[i64(abs(a[i]) * 100.0) % 4] = i");
}

static void test_a_statement_sees_the_jam_copy_before_it(void **state) {
  realised(*state, SIZES,
           "kernel k(n: i64, in A: f64[n][4], inout x: f64[4], inout y: f64[4], inout z: f64[4]) {"
           "  for s in 0 .. floor_divide(n, 3) { for r in 0 .. 3 jam { let i = 3 * s + r; for l in 0 .. 4 vector {"
           "    if A[i][l] > x[l] { x[l] = A[i][l] };"
           "    y[l] = y[l] > 1.0 ? y[l] - A[i][l] : y[l] + A[i][l];"
           "    if n > 4 { z[l] += A[i][l]; if n > 8 { z[l] *= 0.5 } } }}}}");
}

/* The statement as the body of a reducing loop over i in 0 .. n, on each mix of threads and lanes. */
static void assert_reduces(Arena *arena, const char *prelude, const char *parameters, const char *clause,
                           const char *body) {
  static const char *const kinds[] = {"", "parallel", "dynamic"};
  for (int i = 0; i < COUNT_OF(kinds); i++) {
    realised_within(arena, 1e-12, SIZES,
                    arena_format(arena,
                                 "%s\nkernel k(n: i64, %s) { for s in 0 .. floor_divide(n + 7, 8) reduce(%s) %s {"
                                 "for u in 0 .. 2 jam { for l in 0 .. 4 vector { let i = 8 * s + 4 * u + l;"
                                 "if i < n { %s }}}}}",
                                 prelude, parameters, clause, kinds[i], body));
    realised_within(arena, 1e-12, SIZES,
                    arena_format(arena, "%s\nkernel k(n: i64, %s) { for i in n - 1 ..= 0 step -2 reduce(%s) %s { %s }}",
                                 prelude, parameters, clause, kinds[i], body));
  }
}

static void test_reductions_into_scalars_elements_and_arrays(void **state) {
  assert_reduces(*state, "", "in a: f64[n], inout x: f64, inout y: i32", "+: x, max: y",
                 "x += a[i]; y = max(y, i32(100.0 * a[i]))");
  assert_reduces(*state, "", "in a: f64[n], inout x: f64[n]", "*: x", "x[n - 1] *= a[i]");
  assert_reduces(*state, "", "in a: f64[n], inout H: i64[2][5]", "+: H", "H[1][i64(abs(a[i]) * 99.0) % 5] += i");
}

static void test_a_reduction_that_updates_nothing_touches_nothing(void **state) {
  assert_reduces(*state, "", "in a: f64[n], inout x: f64[1]", "+: x", "if a[i] != a[i] { x[n + 1] += a[i] }");
}

static void test_lane_partials_live_in_registers(void **state) {
  const Function *function = realised_within(*state, 1e-12, SIZES,
                                             "kernel k(n: i64, in a: f64[n], inout x: f64) {"
                                             "  for s in 0 .. floor_divide(n + 11, 12) reduce(+: x) {"
                                             "  for u in 0 .. 3 jam { for l in 0 .. 4 vector {"
                                             "    if 12 * s + 4 * u + l < n { x += a[12 * s + 4 * u + l] } }}}}");
  Census steady = steady_loop(*state, function, 2);
  assert_int_equal(steady.vectors, 3);
  assert_int_equal(steady.arrays, 3);
}

static void test_nested_reductions_in_a_parallel_loop_do_not_race(void **state) {
  realised_within(*state, 1e-12, SHAPES,
                  "kernel k(m: i64, n: i64, in A: f64[m][n], inout y: f64[m], inout x: f64) {"
                  "  for o in 0 .. floor_divide(m + 3, 4) reduce(+: x) parallel {"
                  "    for s in 0 .. floor_divide(n + 3, 4) reduce(+: x, +: y) { for l in 0 .. 4 vector {"
                  "      for i in 4 * o .. min(4 * o + 4, m) { if 4 * s + l < n {"
                  "        y[i] += A[i][4 * s + l]; x += A[i][4 * s + l] }}}}}}");
}

static void test_declared_reductions(void **state) {
  Arena *arena = *state;
  static const char *const kernels[] = {
      "reduction absmax(a: f64, b: f64) init 0.0 { if abs(a) > abs(b) { return abs(a) }; return abs(b) }\n"
      "kernel k(n: i64, in a: f64[n], inout x: f64) { x = 0.0; for i in 0 .. n reduce(absmax: x) { x = absmax(x, a[i]) "
      "}}",
      "reduction add(a: i64[3], b: i64[3]) init 0 { var c: i64[3]; for e in 0 .. 3 { c[e] = a[e] + b[e] }; return c }\n"
      "kernel k(n: i64, in A: i64[n][3], inout x: i64[3]) { for i in 0 .. n reduce(add: x) { x = add(x, A[i]) }}"};
  for (int i = 0; i < COUNT_OF(kernels); i++) {
    assert_schedule_right(arena, kernel_from(arena, kernels[i]), "vectorize loop=i width=4; parallel loop=i", SIZES);
    assert_schedule_right(arena, kernel_from(arena, kernels[i]), "unroll_and_jam loop=i factor=3", SIZES);
  }
}

/* The identity of these turns a first value of -5 into 5. */
static const char *const ABSMAX = "reduction absmax(a: f64, b: f64) init 0.0 { return max(abs(a), abs(b)) }\n"
                                  "reduction absmaxes(a: f64[3], b: f64[3]) init 0.0 {"
                                  "  var c: f64[3]; for e in 0 .. 3 { c[e] = max(abs(a[e]), abs(b[e])) }; return c }\n";

/* The terms are all zero. Each loop also runs no times, and has a guard that holds always, at most once, or never. */
static void test_a_declared_reduction_is_delivered_exactly_if_an_update_ran(void **state) {
  static const char *const updates[][2] = {{"absmax: s", "s = absmax(s, Z[i][0])"},
                                           {"absmax: x", "x[1] = absmax(x[1], Z[i][0])"},
                                           {"absmax: x", "x[i % 2] = absmax(x[i % 2], Z[i][0])"},
                                           {"absmaxes: x", "x = absmaxes(x, Z[i])"}};
  static const char *const guards[] = {"true", "i == 6", "Z[i][1] > 0.0"};
  static const char *const schedules[] = {"vectorize loop=i width=4", "unroll_and_jam loop=i factor=3",
                                          "parallel loop=i", "vectorize loop=i width=4; parallel loop=i"};
  Arena *arena = *state;
  for (int u = 0; u < COUNT_OF(updates); u++)
    for (int g = 0; g < COUNT_OF(guards); g++) {
      const char *text = arena_format(arena,
                                      "%skernel k(n: i64, out Z: f64[n][3], inout s: f64, out x: f64[3]) {"
                                      "  Z[..][..] = 0.0; s = -5.0; x[..] = -5.0;"
                                      "  for i in 0 .. n reduce(%s) { if %s { %s } }}",
                                      ABSMAX, updates[u][0], guards[g], updates[u][1]);
      for (int i = 0; i < COUNT_OF(schedules); i++)
        assert_schedule_right(arena, kernel_from(arena, text), schedules[i], SIZES);
    }
}

static void test_nested_declared_reductions_pass_on_whether_an_update_ran(void **state) {
  static const char *const schedules[] = {"vectorize loop=j width=4; parallel loop=i",
                                          "vectorize loop=j width=4; unroll_and_jam loop=i factor=2",
                                          "vectorize loop=i width=4; unroll_and_jam loop=j factor=2"};
  const char *text = arena_format(*state,
                                  "%skernel k(m: i64, n: i64, out Z: f64[m][n], inout s: f64) {"
                                  "  Z[..][..] = 0.0; s = -5.0; for i in 0 .. m reduce(absmax: s) {"
                                  "    for j in 0 .. n reduce(absmax: s) { s = absmax(s, Z[i][j]) }}}",
                                  ABSMAX);
  for (int i = 0; i < COUNT_OF(schedules); i++)
    assert_schedule_right(*state, kernel_from(*state, text), schedules[i], SHAPES);
}

static const char *random_guard(Arena *arena, uint64_t *seed) {
  static const char *const sides[] = {"i", "j", "j", "i + j", "2 * j", "n - j", "min(i, j)", "floor_divide(j, 2)"};
  static const char *const limits[] = {"0", "i", "n", "m", "n - i", "max(i, 3)"};
  static const char *const comparisons[] = {"<", "<=", ">", ">=", "==", "!="};
  const char *side = sides[random_below(seed, COUNT_OF(sides))], *limit = limits[random_below(seed, COUNT_OF(limits))];
  const char *comparison = comparisons[random_below(seed, COUNT_OF(comparisons))];
  return arena_format(arena, "%s %s %s + %d", side, comparison, limit, (int)random_below(seed, 5) - 2);
}

/* Opens three braces: the strips of 0 .. size, their lanes, and the guard on the last strip. */
static const char *random_strips(Arena *arena, uint64_t *seed, const char *name, const char *size, const char *kind) {
  int lanes = 2 + (int)random_below(seed, 3);
  return arena_format(arena,
                      "for %ss in 0 .. floor_divide(%s + %d, %d) { for %sl in 0 .. %d %s { let %s = %d * %ss + %sl;"
                      "if %s < %s {",
                      name, size, lanes - 1, lanes, name, lanes, kind, name, lanes, name, name, name, size);
}

static void test_random_guards_on_random_lanes(void **state) {
  static const char *const kinds[] = {"jam", "unroll", "vector", "jam"};
  Arena *arena = *state;
  uint64_t seed = 7;
  for (int trial = 0; trial < 300; trial++) {
    int outer = (int)random_below(&seed, 3), inner = (int)random_below(&seed, 4);
    const char *rows = random_strips(arena, &seed, "i", "m", kinds[outer]);
    const char *columns = random_strips(arena, &seed, "j", "n", kinds[inner == 2 && outer == 2 ? 0 : inner]);
    const char *guards[4];
    for (int i = 0; i < COUNT_OF(guards); i++)
      guards[i] = random_guard(arena, &seed);
    const char *update = trial % 2 ? "t += A[i][max(j - 1, 0)]" : "for p in 0 .. j + 2 { if p < i { t += A[p][j] } }";
    realised(arena, SHAPES,
             arena_format(arena,
                          "kernel k(m: i64, n: i64, in A: i32[m][n], inout B: i32[m][n]) { %s %s var t: i32 = 1;"
                          "if %s && %s { %s } else if %s { t = 2 }; if %s { B[i][j] += t } }}} }}} }",
                          rows, columns, guards[0], guards[1], update, guards[2], guards[3]));
  }
}

/* The traced reads show that lanes beyond an edge read nothing new, even where the array goes on. */
static void mark_element(void *seen, const Stmt *stmt, const Symbol *symbol, int64_t element, bool write) {
  (void)stmt;
  ((bool(*)[2][1024])seen)[symbol->name[0] - 'A'][write][element] = true;
}

static void assert_same_elements_touched(Arena *arena, const Function *kernel, const Function *result) {
  bool seen[2][3][2][1024] = {0};
  Diagnostic diagnostic;
  for (int i = 0; i < 2; i++) {
    InterpretOptions options = {.trace = mark_element, .context = seen[i]};
    assert_ok(interpret(i ? result : kernel, arguments_from(arena, kernel, "m=11,n=14"), &options, &diagnostic),
              &diagnostic);
  }
  assert_memory_equal(seen[0], seen[1], sizeof(seen[0]));
}

static void test_random_register_tiles(void **state) {
  Arena *arena = *state;
  uint64_t seed = 11;
  for (int trial = 0; trial < 300; trial++) {
    const char *rows = random_strips(arena, &seed, "i", "m", "jam");
    const char *columns = "for s in 0 .. floor_divide(n + 3, 4) { for u in 0 .. 2 jam { for l in 0 .. 2 vector {"
                          "let j = 4 * s + 2 * u + l; if j < n {";
    if (trial % 2)
      columns = arena_format(arena, "%s if true {", random_strips(arena, &seed, "j", "n", "jam"));
    const char *first = random_guard(arena, &seed), *second = random_guard(arena, &seed);
    const char *text = arena_format(arena,
                                    "kernel k(m: i64, n: i64, in A: i32[m][2], in B: i32[2][n], inout C: i32[m][n]) {"
                                    "%s %s if %s && %s { var t: i32 = C[i][j];"
                                    "for p in 0 .. 2 { t += A[i][p] * B[p][j] }; C[i][j] = t } }}}} }}} }",
                                    rows, columns, first, second);
    const Function *kernel = scheduled_from(arena, text);
    assert_same_elements_touched(arena, kernel, realised(arena, SHAPES, text));
  }
}

static void test_refusals(void **state) {
  assert_refused(*state, "smaller unroll factors",
                 "kernel k(inout a: f64[1]) { for i in 0 .. 512 unroll { for j in 0 .. 512 unroll { a[0] += 1.0 }}}");
  assert_refused(*state, "size of this array",
                 "kernel k(out a: f64[4]) { for l in 0 .. 4 vector { var t: f64[l + 1]; t[0] = 1.0; a[l] = t[l] }}");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_a_register_tile_has_one_full_and_one_edge_version),
      ARENA_TEST(test_a_diagonal_tile_is_an_edge),
      ARENA_TEST(test_a_widened_inner_loop_gets_a_steady_state),
      ARENA_TEST(test_fused_and_sunk_statements_leave_the_steady_state),
      ARENA_TEST(test_clamped_subscripts_are_contiguous_in_the_steady_state),
      ARENA_TEST(test_periodic_subscripts_are_contiguous_in_the_steady_state),
      ARENA_TEST(test_the_origin_of_skewed_strips_is_computed_once),
      ARENA_TEST(test_short_jammed_rows_still_run_whole_vectors),
      ARENA_TEST(test_strided_blocks_are_transposed_in_registers),
      ARENA_TEST(test_a_stencil_across_rows_gathers_each_column_once),
      ARENA_TEST(test_the_readers_of_a_vector_stand_together),
      ARENA_TEST(test_every_shape_of_access),
      ARENA_TEST(test_masked_lanes_do_not_trap),
      ARENA_TEST(test_comparisons_of_data_may_wrap),
      ARENA_TEST(test_branches_and_variables),
      ARENA_TEST(test_a_store_to_what_the_condition_reads_needs_no_mask),
      ARENA_TEST(test_an_edge_tile_may_branch_on_its_own_variables),
      ARENA_TEST(test_loops_under_a_branch),
      ARENA_TEST(test_lanes_leave_inner_loops_at_different_times),
      ARENA_TEST(test_private_arrays),
      ARENA_TEST(test_the_last_active_lane_wins_a_store),
      ARENA_TEST(test_a_statement_sees_the_jam_copy_before_it),
      ARENA_TEST(test_reductions_into_scalars_elements_and_arrays),
      ARENA_TEST(test_a_reduction_that_updates_nothing_touches_nothing),
      ARENA_TEST(test_lane_partials_live_in_registers),
      ARENA_TEST(test_nested_reductions_in_a_parallel_loop_do_not_race),
      ARENA_TEST(test_declared_reductions),
      ARENA_TEST(test_a_declared_reduction_is_delivered_exactly_if_an_update_ran),
      ARENA_TEST(test_nested_declared_reductions_pass_on_whether_an_update_ran),
      ARENA_TEST(test_random_guards_on_random_lanes),
      ARENA_TEST(test_random_register_tiles),
      ARENA_TEST(test_refusals),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
