/* Moves index arithmetic to i64, where the polyhedral model can read it. That is free for `int`, whose overflow is
 * undefined. Unsigned and small types wrap, so for them it takes an assumption that they do not. */
#include "ir/rows/solver.h"

/* A larger multiplier is a hash function's, which is meant to wrap. */
enum { MAX_PLAIN_COEFFICIENT = 1 << 20 };

typedef struct {
  Solver *solver;
  Arena *arena;
  const Scope *scope;
} Widener;

/* Right in its lowest `bits` bits. */
static const Expr *wide(Widener widener, const Expr *expr, int bits);

static int bits_of(const Expr *expr) {
  return 8 * scalar_bytes(expr->type.scalar);
}

const Expr *expr_mark_lossless(Expr *expr) {
  expr->inclusive = true;
  return expr;
}

bool expr_is_lossless(const Expr *expr) {
  return expr->kind == EXPR_OP && expr->inclusive;
}

const Expr *narrow_losslessly(Arena *arena, Scalar scalar, const Expr *value) {
  if (value->kind == EXPR_LITERAL)
    return expr_literal(arena, scalar, value->value);
  return scalar == SCALAR_I64 ? value : expr_mark_lossless(CLONE(arena, Expr, expr_cast(arena, scalar, value)));
}

const Expr *count_or_zero(Arena *arena, const Expr *count) {
  if (count->kind == EXPR_LITERAL)
    return count->value.integer > 0 ? count : expr_index(arena, 0);
  return expr_mark_lossless(expr_binary(arena, OP_MAX, count, expr_index(arena, 0)));
}

static bool fits(Widener widener, const Expr *value, Scalar scalar) {
  Linear linear = linear_of(widener.arena, value);
  FOR_EACH (term, linear.terms)
    if (term.coefficient > MAX_PLAIN_COEFFICIENT || term.coefficient < -MAX_PLAIN_COEFFICIENT)
      return false;
  return assume_fits(widener.solver, widener.scope, value, scalar);
}

static const Expr *opaque(Widener widener, const Expr *expr) {
  return expr_cast(widener.arena, SCALAR_I64, expr);
}

/* For an operation whose low bits depend only on the low bits of its operands. */
static const Expr *wide_modular(Widener widener, const Expr *expr, int bits) {
  Arena *arena = widener.arena;
  Scalar scalar = expr->type.scalar;
  bool exact = expr_is_lossless(expr) ||
               (scalar == SCALAR_I32 && !widener.solver->wraps && expr->op != OP_CAST && expr->op != OP_SHIFT_LEFT);
  int needed = exact || bits < bits_of(expr) ? bits : bits_of(expr);
  const Expr *value = wide(widener, expr->operands.items[0], needed);
  if (expr->op == OP_NEGATE)
    value = expr_unary(arena, OP_NEGATE, value);
  else if (expr->op == OP_SHIFT_LEFT)
    value =
        expr_binary(arena, OP_MULTIPLY, value, expr_index(arena, INT64_C(1) << expr->operands.items[1]->value.integer));
  else if (expr->op != OP_CAST)
    value = expr_binary(arena, expr->op, value, wide(widener, expr->operands.items[1], needed));
  return needed == bits || fits(widener, value, scalar) ? value : opaque(widener, expr);
}

static bool keeps_value(const Expr *cast) {
  const Expr *operand = cast->operands.items[0];
  return bits_of(operand) < bits_of(cast) &&
         (scalar_is_signed(cast->type.scalar) || !scalar_is_signed(operand->type.scalar));
}

/* For an operation that needs the whole values of its operands. */
static const Expr *wide_whole(Widener widener, const Expr *expr) {
  Arena *arena = widener.arena;
  ExprList operands = {NEW_ARRAY(arena, const Expr *, expr->operands.count), expr->operands.count, 0};
  FOR_EACH (operand, expr->operands) {
    operands.items[operand_index] = wide(widener, operand, 64);
    if (operand->type.scalar == SCALAR_U64 && expr->op != OP_EQUAL && expr->op != OP_NOT_EQUAL &&
        !fits(widener, operands.items[operand_index], SCALAR_U64))
      return NULL;
  }
  int64_t literal = -1;
  expr_is_integer(LAST(operands), &literal);
  if (expr_is_lossless(expr) && expr->op == OP_MAX && assume(widener.solver, operands.items[0]))
    return operands.items[0];
  if (expr->op == OP_SHIFT_RIGHT)
    return literal >= 0 && literal < bits_of(expr) - 1
               ? index_floor_divide(arena, operands.items[0], INT64_C(1) << literal)
               : NULL;
  bool low_bits = expr->op == OP_BIT_AND && literal > 0 && literal < INT32_MAX && (literal & (literal + 1)) == 0;
  if (low_bits && expr_is_pure(expr) &&
      verdict_of(widener.solver, bound_of(widener.solver, widener.scope, operands.items[0], BOUND_LOWER, false)) ==
          VERDICT_PROVEN)
    return expr_binary(arena, OP_REMAINDER, operands.items[0], expr_index(arena, literal + 1));
  Expr *result = expr_op(arena, expr->op, operands);
  return expr->op == OP_MAX && expr_is_lossless(expr) ? expr_mark_lossless(result) : result;
}

static const Expr *wide_select(Widener widener, const Expr *expr, int bits) {
  const Expr *condition = expr->operands.items[0], *sides[2];
  for (int i = 0; i < 2; i++) {
    Widener own = {widener.solver, widener.arena, scope_given(widener.arena, widener.scope, condition, i == 0)};
    sides[i] = wide(own, expr->operands.items[1 + i], bits);
  }
  return expr_ternary(widener.arena, OP_SELECT, condition, sides[0], sides[1]);
}

static const Expr *wide(Widener widener, const Expr *expr, int bits) {
  if (expr->kind == EXPR_LITERAL)
    return expr_index(widener.arena, expr->value.integer);
  if (expr->kind != EXPR_OP || !scalar_is_integer(expr->type.scalar))
    return opaque(widener, expr);
  const Expr *value = NULL;
  int64_t shift;
  switch (expr->op) {
  case OP_CAST:
    if (!scalar_is_integer(expr->operands.items[0]->type.scalar))
      break;
    return keeps_value(expr) ? wide(widener, expr->operands.items[0], bits) : wide_modular(widener, expr, bits);
  case OP_SHIFT_LEFT:
    if (!expr_is_integer(expr->operands.items[1], &shift) || shift < 0 || shift > 30)
      break;
    return wide_modular(widener, expr, bits);
  case OP_ADD:
  case OP_SUBTRACT:
  case OP_MULTIPLY:
  case OP_NEGATE: return wide_modular(widener, expr, bits);
  case OP_SELECT: return wide_select(widener, expr, bits);
  case OP_DIVIDE:
  case OP_REMAINDER:
  case OP_SHIFT_RIGHT:
  case OP_BIT_AND:
  case OP_MIN:
  case OP_MAX:
  case OP_ABS: value = wide_whole(widener, expr); break;
  default: break;
  }
  return value ? value : opaque(widener, expr);
}

const Expr *widen(Solver *solver, const Scope *scope, const Expr *expr) {
  return index_sum(solver->arena, wide((Widener){solver, solver->arena, scope}, expr, 64), 0, NULL, 0);
}

const Expr *widen_wrapping(Solver *solver, const Scope *scope, const Expr *expr) {
  Linear linear = linear_of(solver->arena, wide((Widener){solver, solver->arena, scope}, expr, bits_of(expr)));
  if (linear.terms.count > 0 && bits_of(expr) == 32 && linear.constant >= INT32_MAX) /* i + (unsigned)-1 */
    linear.constant = (int32_t)linear.constant;
  return linear_expr(solver->arena, linear);
}

const Expr *widen_comparison(Solver *solver, const Scope *scope, const Expr *comparison) {
  int assumed = solver->margins.count;
  const Expr *widened = wide_whole((Widener){solver, solver->arena, scope}, comparison);
  if (!widened)
    solver->margins.count = assumed;
  return widened;
}
