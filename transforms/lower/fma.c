/* Decides, once, which products and sums round together. Where both sides of a sum are products the right one fuses,
 * so that in `s + a * b + c * d` the running sum is always the addend: fma(c, d, fma(a, b, s)). */
#include "transforms/lower/passes.h"

static const Expr *negated_if(Arena *arena, bool negate, const Expr *expr) {
  return negate ? expr_unary(arena, OP_NEGATE, expr) : expr;
}

static const Expr *fuse(Rewriter *rewriter, const Expr *expr) {
  bool subtracts = expr_is_op(expr, OP_SUBTRACT);
  if (!scalar_is_float(expr->type.scalar) || !(subtracts || expr_is_op(expr, OP_ADD)))
    return NULL;
  Arena *arena = rewriter->arena;
  const Expr *sum = rewrite_operands(rewriter, expr), *left = sum->operands.items[0], *right = sum->operands.items[1];
  if (expr_is_op(right, OP_MULTIPLY))
    return expr_ternary(arena, OP_FMA, negated_if(arena, subtracts, right->operands.items[0]), right->operands.items[1],
                        left);
  if (expr_is_op(left, OP_MULTIPLY))
    return expr_ternary(arena, OP_FMA, left->operands.items[0], left->operands.items[1],
                        negated_if(arena, subtracts, right));
  return sum;
}

Block fuse_multiply_adds(Arena *arena, Block block) {
  return rewrite_block(&(Rewriter){.arena = arena, .expr = fuse}, block);
}
