#include "ir/fma.h"

#include "ir/build.h"
#include "ir/walk.h"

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

static bool spare(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  bool spared = stmt->body.count + stmt->otherwise.count == 0 &&
                locations_contain(*(const LocationList *)rewriter->context, stmt->location);
  if (spared)
    PUSH(rewriter->arena, out, stmt);
  return spared;
}

Block fuse_multiply_adds(Arena *arena, Block block, LocationList spared) {
  return rewrite_block(&(Rewriter){.arena = arena, .expr = fuse, .stmt = spare, .context = &spared}, block);
}

const Expr *keep_from_fusing(Arena *arena, const Expr *expr) {
  bool product = expr_is_op(expr, OP_MULTIPLY) && scalar_is_float(expr->type.scalar);
  return negated_if(arena, product, negated_if(arena, product, expr));
}
