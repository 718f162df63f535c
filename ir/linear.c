#include "ir/linear.h"

#include "ir/build.h"
#include "ir/walk.h"

static int64_t wrapping_multiply_add(int64_t a, int64_t b, int64_t addend) {
  return (int64_t)((uint64_t)a * (uint64_t)b + (uint64_t)addend);
}

static void add_term(Arena *arena, Linear *sum, int64_t coefficient, const Expr *atom) {
  int at = 0;
  while (at < sum->terms.count && !exprs_equal(sum->terms.items[at].atom, atom))
    at++;
  if (at == sum->terms.count)
    PUSH(arena, &sum->terms, (Term){0, atom});
  Term *terms = sum->terms.items;
  terms[at].coefficient = wrapping_multiply_add(1, coefficient, terms[at].coefficient);
  if (terms[at].coefficient != 0)
    return;
  for (sum->terms.count--; at < sum->terms.count; at++)
    terms[at] = terms[at + 1];
}

static void add_linear(Arena *arena, Linear *sum, int64_t factor, Linear more) {
  sum->constant = wrapping_multiply_add(factor, more.constant, sum->constant);
  FOR_EACH (term, more.terms)
    add_term(arena, sum, wrapping_multiply_add(factor, term.coefficient, 0), term.atom);
}

static void add_expr(Arena *arena, Linear *sum, int64_t factor, const Expr *expr) {
  const Expr *const *operands = expr->operands.items;
  int64_t literal, negated = wrapping_multiply_add(-1, factor, 0);
  if (expr_is_integer(expr, &literal)) {
    sum->constant = wrapping_multiply_add(factor, literal, sum->constant);
  } else if (expr_is_op(expr, OP_ADD) || expr_is_op(expr, OP_SUBTRACT)) {
    add_expr(arena, sum, factor, operands[0]);
    add_expr(arena, sum, expr->op == OP_ADD ? factor : negated, operands[1]);
  } else if (expr_is_op(expr, OP_NEGATE)) {
    add_expr(arena, sum, negated, operands[0]);
  } else if (expr_is_op(expr, OP_MULTIPLY)) {
    Linear left = linear_of(arena, operands[0]), right = linear_of(arena, operands[1]);
    if (left.terms.count == 0)
      add_linear(arena, sum, wrapping_multiply_add(factor, left.constant, 0), right);
    else if (right.terms.count == 0)
      add_linear(arena, sum, wrapping_multiply_add(factor, right.constant, 0), left);
    else
      add_term(arena, sum, factor, expr);
  } else {
    add_term(arena, sum, factor, expr);
  }
}

Linear linear_of(Arena *arena, const Expr *expr) {
  Linear sum = {0};
  add_expr(arena, &sum, 1, expr);
  return sum;
}

Linear linear_add(Arena *arena, Linear a, int64_t factor, Linear b) {
  Linear sum = {0};
  add_linear(arena, &sum, 1, a);
  add_linear(arena, &sum, factor, b);
  return sum;
}

/* sum + coefficient * atom, where either expression may be NULL. */
static const Expr *append_term(Arena *arena, const Expr *sum, int64_t coefficient, const Expr *atom) {
  bool subtract = sum && coefficient < 0 && coefficient != INT64_MIN;
  int64_t factor = subtract ? -coefficient : coefficient;
  const Expr *term = atom;
  if (atom && factor == -1)
    term = expr_unary(arena, OP_NEGATE, atom);
  else if (!atom || factor != 1)
    term = expr_join(arena, OP_MULTIPLY, expr_index(arena, factor), atom);
  return expr_join(arena, subtract ? OP_SUBTRACT : OP_ADD, sum, term);
}

const Expr *linear_expr(Arena *arena, Linear linear) {
  const Expr *sum = NULL;
  FOR_EACH (term, linear.terms)
    if (term.coefficient > 0)
      sum = append_term(arena, sum, term.coefficient, term.atom);
  FOR_EACH (term, linear.terms)
    if (term.coefficient < 0)
      sum = append_term(arena, sum, term.coefficient, term.atom);
  return sum && linear.constant == 0 ? sum : append_term(arena, sum, linear.constant, NULL);
}

int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a < 0 ? -a : a;
}

bool linear_split(Arena *arena, const Expr *expr, const Symbol *symbol, int64_t *coefficient, const Expr **rest) {
  Linear whole = linear_of(arena, expr), others = {.constant = whole.constant};
  *coefficient = 0;
  FOR_EACH (term, whole.terms) {
    if (term.atom->kind == EXPR_NAME && term.atom->symbol == symbol)
      *coefficient = term.coefficient;
    else if (expr_uses(term.atom, symbol))
      return false;
    else
      PUSH(arena, &others.terms, term);
  }
  if (rest)
    *rest = linear_expr(arena, others);
  return true;
}

bool linear_difference(Arena *arena, const Expr *a, const Expr *b, int64_t *difference) {
  Linear sum = linear_of(arena, a);
  add_expr(arena, &sum, -1, b);
  *difference = sum.constant;
  return sum.terms.count == 0;
}

static const Expr *bound_over(Arena *arena, const Expr *expr, Interval interval, BoundSide side);

static const Expr *bound_atom(Arena *arena, const Expr *atom, Interval interval, BoundSide side) {
  if (!expr_uses(atom, interval.symbol))
    return atom;
  if (atom->kind == EXPR_NAME)
    return side == BOUND_LOWER ? interval.least : interval.greatest;
  if (atom->kind != EXPR_OP || atom->operands.count < 2)
    return NULL;
  const Expr *left = atom->operands.items[atom->operands.count - 2], *right = LAST(atom->operands);
  int64_t divisor;
  if (op_divides(atom->op) && expr_is_integer(right, &divisor) && divisor > 0) {
    if (atom->op == OP_REMAINDER)
      return expr_index(arena, side == BOUND_LOWER ? 1 - divisor : divisor - 1);
    left = bound_over(arena, left, interval, side);
    return left ? expr_binary(arena, atom->op, left, right) : NULL;
  }
  if (atom->op != OP_MIN && atom->op != OP_MAX && atom->op != OP_SELECT)
    return NULL;
  left = bound_over(arena, left, interval, side);
  right = bound_over(arena, right, interval, side);
  Op loosest = side == BOUND_LOWER ? OP_MIN : OP_MAX, op = atom->op == OP_SELECT ? loosest : atom->op;
  return op != loosest || (left && right) ? expr_join(arena, op, left, right) : NULL;
}

static const Expr *bound_over(Arena *arena, const Expr *expr, Interval interval, BoundSide side) {
  if (!expr_uses(expr, interval.symbol))
    return expr;
  Linear linear = linear_of(arena, expr), sum = {.constant = linear.constant};
  FOR_EACH (term, linear.terms) {
    bool lower = (side == BOUND_LOWER) == (term.coefficient > 0);
    const Expr *bound = bound_atom(arena, term.atom, interval, lower ? BOUND_LOWER : BOUND_UPPER);
    if (!bound)
      return NULL;
    add_expr(arena, &sum, term.coefficient, bound);
  }
  return linear_expr(arena, sum);
}

const Expr *expr_bound(Arena *arena, const Expr *expr, IntervalList intervals, BoundSide side) {
  for (int i = intervals.count - 1; expr && i >= 0; i--)
    expr = bound_over(arena, expr, intervals.items[i], side);
  return expr;
}

const Expr *linear_unwrap(Arena *arena, const Expr *expr) {
  enum { SHORTEST_PERIOD = 32, LARGEST_FACTOR = 1 << 16 };
  if (!expr_is_op(expr, OP_REMAINDER) || !types_equal(expr->type, TYPE_INDEX))
    return NULL;
  Linear index = linear_of(arena, expr->operands.items[0]), period = linear_of(arena, expr->operands.items[1]);
  Linear earlier = linear_add(arena, index, -1, period);
  if (period.terms.count == 0 && period.constant < SHORTEST_PERIOD)
    return NULL;
  FOR_EACH (term, index.terms)
    if (term.coefficient > LARGEST_FACTOR || term.coefficient < -LARGEST_FACTOR) /* a hash, which may wrap */
      return NULL;
  bool added = period.terms.count > 0 ? earlier.terms.count < index.terms.count : index.constant > period.constant / 2;
  return linear_expr(arena, added ? earlier : index);
}

Interval loop_interval(Arena *arena, const Stmt *loop) {
  const Expr *const *range = loop->value->operands.items;
  bool upward = range[RANGE_STEP]->value.integer > 0;
  const Expr *last = range[RANGE_HI];
  if (!loop->value->inclusive)
    last = expr_binary(arena, OP_ADD, last, expr_index(arena, upward ? -1 : 1));
  return (Interval){loop->symbol, upward ? range[RANGE_LO] : last, upward ? last : range[RANGE_LO]};
}
