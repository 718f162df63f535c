/* Keeps each update of a reduced symbol one statement: those that inlining may turn into several, and each `if` that
 * tests the symbol, go into a STMT_BLOCK. Inlining drops the blocks that turn out to hold one assignment. */
#include "transforms/lower/passes.h"

static bool isolate_update(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  SymbolList *reduced = rewriter->context;
  Arena *arena = rewriter->arena;
  if (stmt->kind == STMT_FOR) {
    int outer = reduced->count;
    FOR_EACH (reduction, stmt->loop.reductions)
      PUSH(arena, reduced, reduction.symbol);
    PUSH(arena, out, rewrite_children(rewriter, stmt));
    reduced->count = outer;
    return true;
  }
  if (stmt->kind == STMT_FORALL || stmt->kind == STMT_WHERE) {
    PUSH(arena, out, stmt);
    return true;
  }
  bool calls = stmt->kind == STMT_ASSIGN && symbols_contain(*reduced, stmt->target->symbol) &&
               (stmt->assign || expr_has_call(stmt->value) || expr_has_call(stmt->target));
  if (!calls && !(stmt->kind == STMT_IF && expr_uses_any(stmt->condition, *reduced)))
    return false;
  Stmt *block = stmt_new(arena, STMT_BLOCK, stmt->location);
  block->body = block_of(arena, stmt);
  PUSH(arena, out, block);
  return true;
}

Block isolate_updates(Arena *arena, Block block) {
  SymbolList reduced = {0};
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = isolate_update, .context = &reduced}, block);
}
