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
