#include "ir/shape.h"

#include "ir/build.h"
#include "ir/linear.h"
#include "ir/walk.h"

static const Expr *range_extent(Arena *arena, const Expr *range) {
  const Expr *const *parts = range->operands.items;
  int64_t step;
  if (!expr_is_integer(parts[RANGE_STEP], &step) || step == 0 || step == INT64_MIN)
    return expr_trip_count(arena, range);
  Linear span = linear_of(arena, parts[step > 0 ? RANGE_HI : RANGE_LO]);
  span = linear_add(arena, span, -1, linear_of(arena, parts[step > 0 ? RANGE_LO : RANGE_HI]));
  span = linear_add(arena, span, 1, (Linear){.constant = range->inclusive});
  int64_t size = step > 0 ? step : -step;
  if (span.terms.count == 0)
    return expr_index(arena, span.constant > 0 ? (span.constant - 1) / size + 1 : 0);
  return size == 1 ? linear_expr(arena, span) : expr_trip_count(arena, range);
}

/* Only the chosen side is evaluated, so the two may differ. */
static const Expr *choice_extent(Arena *arena, const Expr *const *operands, int dimension) {
  const Expr *first = shape_extent(arena, operands[1], dimension),
             *second = shape_extent(arena, operands[2], dimension);
  return exprs_equal(first, second) ? first : expr_ternary(arena, OP_SELECT, operands[0], first, second);
}

const Expr *shape_extent(Arena *arena, const Expr *value, int dimension) {
  const Expr *const *operands = value->operands.items;
  if (expr_is_op(value, OP_SELECT) && operands[0]->rank == 0 && operands[1]->rank == operands[2]->rank)
    return choice_extent(arena, operands, dimension);
  if (value->kind == EXPR_RANGE)
    return range_extent(arena, value);
  if (value->kind == EXPR_ARRAY)
    return dimension == 0 ? expr_index(arena, value->operands.count) : shape_extent(arena, operands[0], dimension - 1);
  if (value->kind == EXPR_CALL && value->callee->result->extents.count > 0)
    return shape_substitute(arena, value->callee, value->operands, value->callee->result->extents.items[dimension]);
  FOR_EACH (operand, value->operands) {
    if (value->kind == EXPR_LOAD ? dimension < operand->rank : operand->rank == value->rank)
      return shape_extent(arena, operand, dimension);
    if (value->kind == EXPR_LOAD)
      dimension -= operand->rank;
  }
  return expr_index(arena, 0);
}

bool shape_extents_differ(Arena *arena, const Expr *a, const Expr *b) {
  Linear first = linear_of(arena, a), second = linear_of(arena, b);
  if (linear_add(arena, first, -1, second).terms.count > 0 || first.constant == second.constant)
    return false;
  return first.terms.count > 0 || first.constant > 0 || second.constant > 0;
}

const Expr *shape_substitute(Arena *arena, const Function *function, ExprList arguments, const Expr *extent) {
  Rewriter rewriter = {.arena = arena};
  FOR_EACH (parameter, function->parameters)
    if (parameter->kind == SYMBOL_VALUE)
      rewriter_bind(&rewriter, parameter, arguments.items[parameter_index]);
  return rewrite_expr(&rewriter, extent);
}

static const Expr *find_size(Arena *arena, const Function *function, ExprList operands, const Symbol *size) {
  int first = function->parameters.count - operands.count;
  FOR_EACH (operand, operands)
    FOR_EACH (extent, function->parameters.items[first + operand_index]->extents)
      if (extent->kind == EXPR_NAME && extent->symbol == size && extent_index < operand->rank)
        return shape_extent(arena, operand, extent_index);
  return NULL;
}

bool shape_add_sizes(Arena *arena, const Function *function, ExprList operands, ExprList *arguments) {
  *arguments = (ExprList){0};
  for (int i = 0; i < function->parameters.count - operands.count; i++) {
    const Expr *size = find_size(arena, function, operands, function->parameters.items[i]);
    if (!size)
      return false;
    PUSH(arena, arguments, size);
  }
  FOR_EACH (operand, operands)
    PUSH(arena, arguments, operand);
  return arguments->count == function->parameters.count;
}
