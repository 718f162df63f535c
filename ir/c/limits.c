/* The range of a loop's counter, from the tests that limit its steady variables. */
#include "ir/c/finder.h"

const Expr *value_after(const Finder *finder, const Mover *mover, const Expr *iterations) {
  return index_sum(finder->arena, start_value(finder, mover), 1, index_product(finder->arena, iterations, mover->step),
                   0);
}

const Expr *iterations_before(const Finder *finder) {
  Arena *arena = finder->arena;
  const Expr *distance = index_sum(arena, expr_read(arena, finder->counter), -1, finder->lo, 0);
  int64_t step;
  if (!expr_is_integer(finder->step, &step))
    return expr_binary(arena, OP_DIVIDE, distance, finder->step);
  return index_floor_divide(arena, step < 0 ? index_sum(arena, expr_index(arena, 0), -1, distance, 0) : distance,
                            step < 0 ? -step : step);
}

const Expr *value_now(const Finder *finder, const Mover *mover) {
  Arena *arena = finder->arena;
  const Expr *ratio = divide_exactly(&finder->raiser->solver, mover->step, finder->step);
  if (!ratio)
    return value_after(finder, mover, iterations_before(finder));
  return value_after(finder, &(Mover){.start = mover->start, .step = ratio, .wraps = mover->wraps},
                     index_sum(arena, expr_read(arena, finder->counter), -1, finder->lo, 0));
}

static bool reads_written(const Finder *finder, const Expr *expr) {
  return expr_uses_any(expr, finder->written);
}

static bool is_limit(const Expr *test) {
  return test->kind == EXPR_OP && op_info(test->op)->compares && test->op != OP_EQUAL &&
         scalar_is_integer(test->operands.items[0]->type.scalar);
}

/* The test's two sides, with placeholders. */
static bool try_test(Finder *finder, const Expr *test, const Expr *sides[2]) {
  if (!is_limit(test))
    return false;
  finder->raiser->probes++;
  for (int i = 0; i < 2; i++)
    sides[i] = raise_expr(finder->raiser, test->operands.items[i]);
  finder->raiser->probes--;
  for (int i = 0; i < 2; i++) /* an array must be known as one before its elements can limit a loop */
    if (!expr_is_pure(sides[i]))
      raise_expr(finder->raiser, test->operands.items[i]);
  return (names_placeholder(finder, sides[0]) || names_placeholder(finder, sides[1])) &&
         !reads_written(finder, sides[0]) && !reads_written(finder, sides[1]);
}

static const Expr *gap_between(const Finder *finder, const Expr *const sides[2]) {
  Raiser *raiser = finder->raiser;
  return index_sum(finder->arena, widen_wrapping(&raiser->solver, raiser->scope, sides[0]), -1,
                   widen_wrapping(&raiser->solver, raiser->scope, sides[1]), 0);
}

static void count_from_zero(Finder *finder) {
  finder->leader = NULL;
  finder->lo = expr_index(finder->arena, 0);
  finder->step = expr_index(finder->arena, 1);
}

/* The counter takes the values of the integer that the test is about, if it is about just one. */
static void choose_counter(Finder *finder, const Expr *gap) {
  Raiser *raiser = finder->raiser;
  count_from_zero(finder);
  for (int i = 0; i < finder->movers.count; i++) {
    const Mover *mover = &finder->movers.items[i];
    if (!mover->step || !expr_uses(gap, mover->placeholder))
      continue;
    finder->counter->name = mover->variable->name;
    int64_t step = 0;
    bool forward = expr_is_integer(mover->step, &step) ? step != 0 && step != INT64_MIN : true;
    if (mover->base || !forward ||
        names_placeholder(finder, expr_substitute(finder->arena, gap, mover->placeholder, finder->lo)))
      return;
    const Expr *least = step ? NULL : bound_of(&raiser->solver, raiser->scope, mover->step, BOUND_LOWER, false);
    if (!step && !(least && assume(&raiser->solver, index_sum(finder->arena, least, 0, NULL, -1))))
      return;
    finder->leader = mover;
    finder->lo = start_value(finder, mover);
    finder->step = mover->step;
  }
}

static const Expr *at_counter(const Finder *finder, const Expr *expr) {
  FOR_EACH (mover, finder->movers) {
    if (!mover.step || !expr_uses(expr, mover.placeholder))
      continue;
    const Expr *value = value_now(finder, &mover);
    expr = expr_substitute(finder->arena, expr, mover.placeholder,
                           mover.base ? offset_part(finder->raiser, value) : value);
  }
  return expr;
}

bool is_downward(const Finder *finder) {
  return finder->step->kind == EXPR_LITERAL && finder->step->value.integer < 0;
}

/* The last counter value for which `gap op 0` has held all along, or NULL. */
static const Expr *solve(Finder *finder, Op op, const Expr *gap) {
  Arena *arena = finder->arena;
  int64_t slope, direction = is_downward(finder) ? -1 : 1;
  const Expr *rest, *zero = expr_index(arena, 0);
  if (names_placeholder(finder, gap) || holds_base(finder->raiser, gap) ||
      !linear_split(arena, gap, finder->counter, &slope, &rest) || slope == 0 || slope == INT64_MIN)
    return NULL;
  bool rises = (slope > 0) == (direction > 0);
  int64_t size = slope < 0 ? -slope : slope;
  if (op == OP_NOT_EQUAL && (!exprs_equal(finder->step, expr_index(arena, direction)) ||
                             !divide_exactly(&finder->raiser->solver, rest, expr_index(arena, size))))
    return NULL;
  if (op != OP_NOT_EQUAL && rises != (op == OP_LESS || op == OP_LESS_EQUAL))
    return NULL;
  const Expr *room =
      index_sum(arena, zero, rises ? -1 : 1, rest, op == OP_LESS_EQUAL || op == OP_GREATER_EQUAL ? 0 : -1);
  return index_sum(arena, zero, direction, index_floor_divide(arena, room, size), 0);
}

/* Whether nothing in the test wraps, up to and including the value that ends the loop. */
static bool test_is_exact(Finder *finder, Op op, const Expr *const sides[2], const Expr *gap, const Expr *last) {
  Arena *arena = finder->arena;
  Solver *solver = &finder->raiser->solver;
  bool down = is_downward(finder), is_signed = scalar_is_signed(sides[0]->type.scalar);
  const Expr *past = index_sum(arena, last, 1, finder->step, 0);
  const Expr *end = index_extreme(arena, down ? OP_MIN : OP_MAX, finder->lo, past);
  const Scope *scope = scope_between(arena, finder->raiser->scope,
                                     (Interval){finder->counter, down ? end : finder->lo, down ? finder->lo : end});
  FOR_EACH (mover, finder->movers) {
    if (!mover.wraps || !expr_uses(gap, mover.placeholder))
      continue;
    is_signed = false;
    if (!assume_fits(solver, scope, value_now(finder, &mover), mover.variable->type.scalar))
      return false;
  }
  if (op == OP_NOT_EQUAL && !is_signed) { /* it must not start past its end */
    const Expr *room = down ? index_sum(arena, finder->lo, -1, past, 0) : index_sum(arena, past, -1, finder->lo, 0);
    if (!assume(solver, bound_of(solver, scope, room, BOUND_LOWER, false)))
      return false;
  }
  const Expr *exact = widen_comparison(
      solver, scope, expr_binary(arena, op, at_counter(finder, sides[0]), at_counter(finder, sides[1])));
  int64_t difference;
  return exact &&
         linear_difference(arena, index_sum(arena, exact->operands.items[0], -1, exact->operands.items[1], 0),
                           widen(solver, scope, at_counter(finder, gap)), &difference) &&
         difference == 0;
}

/* `for (; i < end; i++)` runs end - i times in any type, whatever the values. */
static const Expr *last_by_difference(Finder *finder, Op op, const Expr *const sides[2]) {
  Arena *arena = finder->arena;
  const Mover *mover = finder->leader;
  if (!mover || op != OP_LESS || !exprs_equal(sides[0], mover->tried) || names_placeholder(finder, sides[1]) ||
      !exprs_equal(mover->step, expr_index(arena, 1)) || sides[0]->type.scalar != SCALAR_U64)
    return NULL;
  count_from_zero(finder);
  const Expr *count = expr_binary(arena, OP_SUBTRACT, expr_binary(arena, OP_MAX, sides[1], mover->start), mover->start);
  count = expr_binary(arena, OP_MIN, count, expr_number(arena, count->type, INT64_MAX));
  return index_sum(arena, expr_cast(arena, SCALAR_I64, count), 0, NULL, -1);
}

/* The test of a `do` is a variable that starts true, and that each iteration leaves as a comparison. */
static const Expr *closing_test(const Finder *finder, const Expr *test) {
  FOR_EACH (mover, finder->movers)
    if (test->kind == EXPR_LOAD && test->symbol == mover.variable && mover.end &&
        names_placeholder(finder, mover.end) && exprs_equal(mover.start, expr_bool(finder->arena, true)) &&
        is_limit(mover.end))
      return mover.end;
  return NULL;
}

/* `first` says that nothing but flags comes before the test, so that the source evaluates it at least once. */
static bool limit_by(Finder *finder, const Expr *test, bool first) {
  Solver *solver = &finder->raiser->solver;
  const Expr *sides[2], *closing = closing_test(finder, test);
  if (closing)
    test = closing, first = false, sides[0] = test->operands.items[0], sides[1] = test->operands.items[1];
  if ((!closing && !try_test(finder, test, sides)) || (!first && (expr_may_trap(sides[0]) || expr_may_trap(sides[1]))))
    return false;
  int assumed = solver->margins.count;
  const Expr *gap = gap_between(finder, sides);
  if (!finder->last)
    choose_counter(finder, gap);
  const Expr *last = solve(finder, test->op, widen(solver, finder->raiser->scope, at_counter(finder, gap)));
  if (!last || !test_is_exact(finder, test->op, sides, gap, last)) {
    solver->margins.count = assumed;
    last = finder->last || closing ? NULL : last_by_difference(finder, test->op, sides);
  }
  if (last && closing) /* one more iteration follows the last that passes, and there is always one */
    last = index_extreme(finder->arena, is_downward(finder) ? OP_MIN : OP_MAX,
                         index_sum(finder->arena, last, 1, finder->step, 0), finder->lo);
  finder->last = index_extreme(finder->arena, is_downward(finder) ? OP_MAX : OP_MIN, finder->last, last);
  if (!finder->last)
    count_from_zero(finder);
  return last;
}

void find_range(Finder *finder) {
  ExprList others = {0};
  bool first = true;
  count_from_zero(finder);
  FOR_EACH (test, finder->tests) {
    if (!limit_by(finder, test, first))
      PUSH(finder->arena, &others, test);
    first &= tested_flag(test) != NULL;
  }
  finder->tests = others;
}
