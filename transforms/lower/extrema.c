/* Writes a guarded update of a least or greatest value as an unguarded one, which steps can see as a reduction and
 * vectors can run without masks. The bits are the same, since `min(x, t)` is `x < t ? x : t`.
 *
 *   if x < t { t = x }   =>   t = min(x, t) */
#include "transforms/lower/passes.h"

/* OP_MIN or OP_MAX, if the store is made just where that would choose its value; otherwise OP_COUNT. */
static Op extremum_of(const Expr *condition, const Stmt *store) {
  if (condition->kind != EXPR_OP || condition->op < OP_LESS || condition->op > OP_GREATER_EQUAL)
    return OP_COUNT;
  bool less = condition->op == OP_LESS || condition->op == OP_LESS_EQUAL;
  bool strict = condition->op == OP_LESS || condition->op == OP_GREATER;
  Scalar scalar = store->value->type.scalar;
  if (!scalar_is_integer(scalar) && !(strict && scalar_is_float(scalar))) /* equal floats may differ in sign */
    return OP_COUNT;
  for (int side = 0; side < 2; side++)
    if (exprs_equal(condition->operands.items[side], store->value) &&
        exprs_equal(condition->operands.items[!side], store->target))
      return less == (side == 0) ? OP_MIN : OP_MAX;
  return OP_COUNT;
}

static bool unguard(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  const Stmt *store = stmt->body.count == 1 && stmt->otherwise.count == 0 ? stmt->body.items[0] : NULL;
  if (stmt->kind != STMT_IF || !store || store->kind != STMT_ASSIGN || store->assign ||
      expr_has_effect(stmt->condition))
    return false;
  Op op = extremum_of(stmt->condition, store);
  if (op == OP_COUNT)
    return false;
  Stmt *update = CLONE(rewriter->arena, Stmt, store);
  update->value = expr_binary(rewriter->arena, op, store->value, store->target);
  PUSH(rewriter->arena, out, update);
  return true;
}

Block unguard_extrema(Arena *arena, Block block) {
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = unguard}, block);
}
