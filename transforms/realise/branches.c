/* Ways to spare the conditions in a vector loop their masks. A rewrite gives NULL if an `if` has another form. */
#include "transforms/realise/passes.h"
#include "transforms/realise/varying.h"

static const Expr *hide_repeated_load(Rewriter *rewriter, const Expr *expr) {
  const Expr *const *condition = rewriter->context;
  if (expr->kind != EXPR_LOAD || !expr_always_evaluates(*condition, expr))
    return NULL;
  return expr_number(rewriter->arena, expr->type, 0);
}

bool needs_mask(Arena *arena, const Expr *side, const Expr *condition) {
  Rewriter rewriter = {.arena = arena, .expr = hide_repeated_load, .context = &condition};
  return expr_may_trap(rewrite_expr(&rewriter, side));
}

/* The one assignment that an arm comes to once its names are written out, if that stays short. */
static const Stmt *sole_store(Arena *arena, Block arm) {
  enum { LONGEST = 200 };
  Rewriter names = {.arena = arena};
  FOR_EACH (stmt, arm) {
    if (stmt_index == arm.count - 1) {
      stmt = stmt->kind == STMT_IF ? merge_stores(arena, stmt) : stmt;
      stmt = stmt && stmt->kind == STMT_ASSIGN ? rewrite_children(&names, stmt) : NULL;
      return stmt && (arm.count == 1 || expr_size(stmt->value) <= LONGEST) ? stmt : NULL;
    }
    const Expr *value = stmt->kind == STMT_LET ? rewrite_expr(&names, stmt->value) : NULL;
    if (!value || expr_has_effect(value) || expr_size(value) > LONGEST)
      return NULL;
    rewriter_bind(&names, stmt->symbol, value);
  }
  return NULL;
}

const Stmt *merge_stores(Arena *arena, const Stmt *branch) {
  const Stmt *first = sole_store(arena, branch->body), *second = first ? sole_store(arena, branch->otherwise) : NULL;
  if (!second || !exprs_equal(first->target, second->target))
    return NULL;
  Stmt *store =
      stmt_assign(arena, first->target, expr_ternary(arena, OP_SELECT, branch->condition, first->value, second->value));
  store->location = branch->location;
  return store;
}

/* `if t < x { x = t }` as `x = t < x ? t : x`. The condition reads x, so it exists, and no other thread writes it. */
static const Stmt *store_always(Arena *arena, const Stmt *stmt) {
  const Stmt *store = stmt->body.count == 1 && stmt->otherwise.count == 0 ? stmt->body.items[0] : NULL;
  if (!store || store->kind != STMT_ASSIGN || expr_is_conditional(stmt->condition) ||
      !expr_always_evaluates(stmt->condition, store->target))
    return NULL;
  return stmt_assign(arena, store->target,
                     expr_ternary(arena, OP_SELECT, stmt->condition, store->value, store->target));
}

/* `if uniform && varying { S }` as two tests, so that the first is a branch. */
static const Stmt *separate_uniform(Arena *arena, SymbolList varying, const Stmt *stmt) {
  ExprList conjuncts = {0};
  const Expr *uniform = NULL, *rest = NULL;
  expr_flatten(arena, stmt->condition, OP_AND, &conjuncts);
  FOR_EACH (conjunct, conjuncts)
    if (expr_uses_any(conjunct, varying) || (rest && expr_may_trap(conjunct)))
      rest = expr_join(arena, OP_AND, rest, conjunct);
    else
      uniform = expr_join(arena, OP_AND, uniform, conjunct);
  if (!uniform || !rest || stmt->otherwise.count > 0)
    return NULL;
  return stmt_if(arena, uniform, guarded(arena, rest, stmt->body), (Block){0});
}

const Stmt *reshape_branch(Arena *arena, SymbolList varying, const Stmt *stmt) {
  if (!expr_uses_any(stmt->condition, varying))
    return NULL;
  const Stmt *reshaped = separate_uniform(arena, varying, stmt);
  reshaped = reshaped ? reshaped : merge_stores(arena, stmt);
  return reshaped ? reshaped : store_always(arena, stmt);
}
