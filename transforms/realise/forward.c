/* Gives a vector load the constant that was just stored there, as when a register tile starts from zeros.
 *
 *   C[ramp(j)] when(m) = splat(0.0)          C[ramp(j)] when(m) = splat(0.0)
 *   c = C[ramp(j)] when(m)             =>    c = m ? splat(0.0) : 0
 *
 * A CPU does not forward a masked store, so the load would wait for memory. LLVM sees that too, but gcc does not. */
#include "transforms/realise/passes.h"

static bool is_constant_store(const Stmt *stmt) {
  return stmt->kind == STMT_ASSIGN && stmt->target->operands.count > 0 && expr_is_op(stmt->value, OP_SPLAT) &&
         LAST(stmt->value->operands)->kind == EXPR_LITERAL && (!stmt->target->mask || expr_is_pure(stmt->target->mask));
}

static const Expr *forward_load(Rewriter *rewriter, const Expr *expr) {
  const Block *stores = rewriter->context;
  FOR_EACH (store, *stores)
    if (exprs_equal(store->target, expr))
      return expr->mask ? expr_ternary(rewriter->arena, OP_SELECT, expr->mask, store->value,
                                       expr_number(rewriter->arena, expr->type, 0))
                        : store->value;
  return NULL;
}

Block forward_constants(Arena *arena, Block block) {
  Block out = {0}, stores = {0}; /* of one constant, with no other store to an array since */
  FOR_EACH (stmt, block) {
    Stmt *copy =
        stmt_with_blocks(arena, stmt, forward_constants(arena, stmt->body), forward_constants(arena, stmt->otherwise));
    bool local = stmt->kind == STMT_LET || stmt->kind == STMT_VAR ||
                 (stmt->kind == STMT_ASSIGN && stmt->target->operands.count == 0);
    if (local && stores.count > 0 && !(stmt->value && expr_has_effect(stmt->value)))
      copy->value = rewrite_expr(&(Rewriter){.arena = arena, .expr = forward_load, .context = &stores}, stmt->value);
    else if (!is_constant_store(stmt) || (stores.count > 0 && !exprs_equal(LAST(stores)->value, stmt->value)))
      stores.count = 0;
    bool fixed = is_constant_store(stmt);
    for (int i = 0; fixed && i < stmt->target->operands.count; i++)
      fixed = expr_is_pure(stmt->target->operands.items[i]);
    if (fixed)
      PUSH(arena, &stores, stmt);
    PUSH(arena, &out, copy);
  }
  return out;
}
