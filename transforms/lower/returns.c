/* Removes `return`, whose value inlining has already stored. What follows an `if` with one arm that always returns
 * joins the other arm. Elsewhere a flag guards what follows, and stops the loops around.
 *
 *   if c { S; return }        if c { S }
 *   T                    =>   else { T } */
#include "transforms/lower/passes.h"

typedef struct {
  Arena *arena;
  const Symbol *running;
} Returns;

static Block concatenate(Arena *arena, Block first, Block second) {
  Block both = {0};
  block_append(arena, &both, first);
  block_append(arena, &both, second);
  return both;
}

/* `observed` says whether anything after the block tests the flag. */
static Block remove_returns(const Returns *returns, Block block, bool observed) {
  Arena *arena = returns->arena;
  const Expr *running = expr_read(arena, returns->running);
  Block out = {0};
  FOR_EACH (stmt, block) {
    if (stmt->kind == STMT_RETURN) {
      if (observed)
        PUSH(arena, &out, stmt_assign(arena, running, expr_bool(arena, false)));
      break;
    }
    if (!block_contains(stmt->body, STMT_RETURN) && !block_contains(stmt->otherwise, STMT_RETURN)) {
      PUSH(arena, &out, stmt);
      continue;
    }
    Block rest = {block.items + stmt_index + 1, block.count - stmt_index - 1, 0};
    Stmt *copy = CLONE(arena, Stmt, stmt);
    if (stmt->kind == STMT_IF && (block_always_returns(stmt->body) || block_always_returns(stmt->otherwise))) {
      Block *other = block_always_returns(stmt->body) ? &copy->otherwise : &copy->body;
      *other = other->count > 0 ? concatenate(arena, *other, rest) : rest;
      rest.count = 0;
    }
    if (stmt->kind == STMT_FOR)
      copy->condition = expr_join(arena, OP_AND, running, stmt->condition);
    bool tested = observed || rest.count > 0 || stmt->kind == STMT_FOR;
    copy->body = remove_returns(returns, copy->body, tested);
    copy->otherwise = remove_returns(returns, copy->otherwise, tested);
    PUSH(arena, &out, copy);
    if (rest.count > 0)
      PUSH(arena, &out, stmt_if(arena, running, remove_returns(returns, rest, observed), (Block){0}));
    break;
  }
  return out;
}

Block lower_returns(Arena *arena, Block block) {
  Returns returns = {arena, symbol_new(arena, SYMBOL_VARIABLE, "running", TYPE_BOOL)};
  block = remove_returns(&returns, block, false);
  if (!block_uses(block, returns.running))
    return block;
  return concatenate(arena, block_of(arena, stmt_var(arena, returns.running, expr_bool(arena, true))), block);
}
