/* Small questions and constructors that several passes need. */
#include "ir/linear.h"
#include "ir/shape.h"
#include "transforms/lower/passes.h"

const Expr *expr_whole(Arena *arena, const Symbol *symbol) {
  ExprList ranges = {0};
  FOR_EACH (extent, symbol->extents)
    PUSH(arena, &ranges, expr_range(arena, expr_index(arena, 0), extent));
  return expr_load(arena, symbol, ranges);
}

const Expr *expr_settle(Arena *arena, const Expr *expr, const char *name, Block *out) {
  if (expr_is_pure(expr))
    return expr;
  if (expr->kind != EXPR_RANGE)
    return block_bind(arena, out, name, expr);
  const Expr *lo = expr_settle(arena, expr->operands.items[RANGE_LO], "lo", out);
  const Expr *hi = expr_settle(arena, expr->operands.items[RANGE_HI], "hi", out);
  const Expr *step = expr_settle(arena, expr->operands.items[RANGE_STEP], "stride", out);
  return expr_range_by(arena, lo, hi, step, expr->inclusive);
}

bool expr_is_section(const Expr *expr) {
  FOR_EACH (subscript, expr->operands)
    if (subscript->rank > 0 && subscript->kind != EXPR_RANGE)
      return false;
  return expr->kind == EXPR_LOAD;
}

ExprList operand_arguments(Arena *arena, const Function *callee, const Expr *first, const Expr *second) {
  ExprList arguments;
  shape_add_sizes(arena, callee, (ExprList){(const Expr *[]){first, second}, 2, 0}, &arguments);
  for (int i = 0; i < arguments.count - 2; i++)
    arguments.items[i] = expr_binary(arena, OP_MAX, arguments.items[i], expr_index(arena, 0));
  return arguments;
}

bool expr_has_call(const Expr *expr) {
  if (!expr)
    return false;
  FOR_EACH (operand, expr->operands)
    if (expr_has_call(operand))
      return true;
  return expr->kind == EXPR_CALL;
}

bool loop_reduces(const Stmt *loop, const Symbol *symbol) {
  FOR_EACH (reduction, loop->loop.reductions)
    if (reduction.symbol == symbol)
      return true;
  return false;
}

bool range_step(Arena *arena, const Expr *range, int64_t *step) {
  Linear linear = linear_of(arena, range->operands.items[RANGE_STEP]);
  *step = linear.constant;
  return linear.terms.count == 0;
}

const Expr *index_advance(Arena *arena, const Expr *base, const Expr *count, const Expr *step) {
  const Expr *sum = expr_binary(arena, OP_ADD, base, expr_binary(arena, OP_MULTIPLY, count, step));
  return linear_expr(arena, linear_of(arena, sum));
}
