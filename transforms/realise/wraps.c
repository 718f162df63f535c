/* Gives a periodic subscript the guard under which it does not wrap, so that vectors in the steady state load it whole.
 *
 *   u[(j + n - 1) % n]   =>   u[0 <= j - 1 && j - 1 < n ? j - 1 : (j + n - 1) % n] */
#include "transforms/realise/passes.h"

typedef struct {
  const Symbol *lane; /* of the vector loop around, or NULL */
  int subscripts;     /* how many are open */
} Position;

static const Expr *guard_wrap(Rewriter *rewriter, const Expr *expr) {
  Position *position = rewriter->context;
  Arena *arena = rewriter->arena;
  if (expr->kind == EXPR_LOAD) {
    position->subscripts++;
    expr = rewrite_operands(rewriter, expr);
    position->subscripts--;
    return expr;
  }
  const Expr *usual = position->lane && position->subscripts ? linear_unwrap(arena, expr) : NULL;
  if (!usual || !expr_uses(usual, position->lane))
    return NULL;
  const Expr *within = expr_binary(arena, OP_AND, expr_binary(arena, OP_LESS_EQUAL, expr_index(arena, 0), usual),
                                   expr_binary(arena, OP_LESS, usual, expr->operands.items[1]));
  return expr_ternary(arena, OP_SELECT, within, usual, expr);
}

static bool enter_lanes(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Position *position = rewriter->context;
  const Symbol *outer = position->lane;
  position->lane = is_loop(stmt, LOOP_VECTOR) ? stmt->symbol : outer;
  PUSH(rewriter->arena, out, rewrite_children(rewriter, stmt));
  position->lane = outer;
  return true;
}

Block guard_wraps(Arena *arena, Block block) {
  Rewriter rewriter = {.arena = arena, .expr = guard_wrap, .stmt = enter_lanes, .context = &(Position){0}};
  return rewrite_block(&rewriter, block);
}
