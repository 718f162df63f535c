/* Replaces each unroll loop by one copy of its body after another. */
#include "transforms/realise/passes.h"

static bool unroll_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (!is_loop(stmt, LOOP_UNROLL))
    return false;
  Rewriter inside = *rewriter;
  inside.fresh = true;
  for (int lane = 0; lane < lane_count(stmt); lane++) {
    inside.replacements.count = rewriter->replacements.count;
    rewriter_bind(&inside, stmt->symbol, expr_index(rewriter->arena, lane));
    block_append(rewriter->arena, out, rewrite_block(&inside, stmt->body));
  }
  return true;
}

Block unroll_lanes(Arena *arena, Block block) {
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = unroll_stmt}, block);
}

typedef struct {
  const Symbol *counter;
  bool found;
} SubscriptFinder;

static bool finds_small_array(void *context, const Expr *expr) {
  SubscriptFinder *finder = context;
  finder->found |= expr->kind == EXPR_LOAD && is_small_array(expr->symbol) && expr_uses(expr, finder->counter);
  return true;
}

static bool roll_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (!is_loop(stmt, LOOP_UNROLL))
    return false;
  SubscriptFinder finder = {.counter = stmt->symbol};
  visit_block(&(Visitor){.expr = finds_small_array, .context = &finder}, stmt->body);
  Stmt *loop = rewrite_children(rewriter, stmt);
  loop->loop.kind = finder.found ? LOOP_UNROLL : LOOP_SERIAL;
  PUSH(rewriter->arena, out, loop);
  return true;
}

Block roll_up(Arena *arena, Block block) {
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = roll_stmt}, block);
}
