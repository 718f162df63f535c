/* Splits each scalar variable into its webs, and declares each where it starts. Stores that nothing reads go.
 *
 *   var sum                      for i
 *   for i                          var sum = 0
 *     sum = 0               =>     for j { sum += A[i][j] }
 *     for j { sum += A[i][j] }     B[i] = sum
 *     B[i] = sum
 *
 * If the code after the loop reads the variable too, each iteration ends by storing its own copy there, and stores.c
 * leaves that to the last iteration. */
#include "transforms/lower/passes.h"

/* Who may read the value that a block leaves in the variable. */
typedef enum { READERS_NONE, READERS_AFTER_LOOP, READERS_ANY } Readers;

/* Statements in reverse order, as the walk meets them. */
typedef LIST(const Stmt *) Reversed;

static Block in_order(Arena *arena, Reversed reversed, int from) {
  Block block = {0};
  for (int i = reversed.count - 1; i >= from; i--)
    PUSH(arena, &block, reversed.items[i]);
  return block;
}

/* Gives a variable of their own to the statements from `from` on, of which the earliest overwrites the old one. */
static void split_web(Arena *arena, Reversed *stmts, int from, const Expr *variable, bool copies_out) {
  const Symbol *own = CLONE(arena, Symbol, variable->symbol);
  Rewriter rewriter = {.arena = arena};
  rewriter_rename(&rewriter, variable->symbol, own);
  Block web = rewrite_block(&rewriter, in_order(arena, *stmts, from));
  const Stmt *first = web.items[0];
  stmts->count = from;
  if (copies_out) {
    Stmt *store = stmt_assign(arena, variable, expr_read(arena, own));
    store->location = first->location;
    PUSH(arena, stmts, store);
  }
  for (int i = web.count - 1; i >= (first->kind == STMT_ASSIGN); i--)
    PUSH(arena, stmts, web.items[i]);
  Stmt *declaration = stmt_var(arena, own, first->kind == STMT_ASSIGN ? first->value : NULL);
  declaration->location = first->location;
  PUSH(arena, stmts, declaration);
}

static Block split_block(Arena *arena, Block block, const Expr *variable, Readers readers);

/* NULL if the statement is a dead store. */
static const Stmt *split_inside(Arena *arena, const Stmt *stmt, const Expr *variable, bool live) {
  if (stmt->kind == STMT_ASSIGN)
    return live || stmt->target->symbol != variable->symbol || expr_is_random(stmt->value) ? stmt : NULL;
  if (loop_reduces(stmt, variable->symbol) || stmt->body.count + stmt->otherwise.count == 0)
    return stmt;
  Readers readers = live ? READERS_ANY : READERS_NONE;
  if (stmt->kind == STMT_FOR) {
    bool carried = block_fate(stmt->body, variable) == FATE_READ || expr_uses(stmt->condition, variable->symbol);
    readers = carried ? READERS_ANY : live ? READERS_AFTER_LOOP : READERS_NONE;
  }
  Stmt *copy = CLONE(arena, Stmt, stmt);
  copy->body = split_block(arena, stmt->body, variable, readers);
  copy->otherwise = split_block(arena, stmt->otherwise, variable, readers);
  return stmt->kind == STMT_FOR && copy->body.count == 0 ? NULL : copy;
}

static Block split_block(Arena *arena, Block block, const Expr *variable, Readers readers) {
  if (!block_uses(block, variable->symbol))
    return block;
  Reversed stmts = {0};
  int web = 0; /* where in `stmts` the current one starts */
  bool live = readers != READERS_NONE, read = false;
  for (int i = block.count - 1; i >= 0; i--) {
    const Stmt *stmt = split_inside(arena, block.items[i], variable, live);
    if (!stmt)
      continue;
    PUSH(arena, &stmts, stmt);
    Fate fate = stmt_fate(stmt, variable);
    live = fate == FATE_KEPT ? live : fate == FATE_READ;
    read |= fate == FATE_READ;
    if (fate != FATE_OVERWRITTEN)
      continue;
    if (readers == READERS_NONE || (readers == READERS_AFTER_LOOP && read))
      split_web(arena, &stmts, web, variable, readers == READERS_AFTER_LOOP);
    web = stmts.count;
    readers = READERS_NONE;
  }
  return in_order(arena, stmts, 0);
}

Block narrow_scopes(Arena *arena, Block block) {
  Reversed stmts = {0};
  for (int i = block.count - 1; i >= 0; i--) {
    Stmt *stmt = CLONE(arena, Stmt, block.items[i]);
    stmt->body = narrow_scopes(arena, stmt->body);
    stmt->otherwise = narrow_scopes(arena, stmt->otherwise);
    if (stmt->kind == STMT_VAR && stmt->symbol->extents.count == 0 && stmt->symbol->space == SPACE_DEFAULT) {
      Block scope = split_block(arena, in_order(arena, stmts, 0), expr_read(arena, stmt->symbol), READERS_NONE);
      for (stmts.count = 0; stmts.count < scope.count;)
        PUSH(arena, &stmts, scope.items[scope.count - 1 - stmts.count]);
      if (!block_uses(scope, stmt->symbol) && !expr_is_random(stmt->value))
        continue;
    }
    PUSH(arena, &stmts, stmt);
  }
  return in_order(arena, stmts, 0);
}
