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

#include <string.h>

/* Who may read the value that a block leaves in the variable. */
typedef enum { READERS_NONE, READERS_AFTER_LOOP, READERS_ANY } Readers;

/* Statements in reverse order, as the walk meets them. */
typedef LIST(const Stmt *) Reversed;

static Block in_order(Arena *arena, Reversed reversed, int from) {
  Block block = {NEW_ARRAY(arena, const Stmt *, reversed.count - from), reversed.count - from, 0};
  for (int i = 0; i < block.count; i++)
    block.items[i] = reversed.items[reversed.count - 1 - i];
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
    return live || stmt->target->symbol != variable->symbol || expr_has_effect(stmt->value) ? stmt : NULL;
  if (loop_reduces(stmt, variable->symbol) || !stmt_uses(stmt, variable->symbol))
    return stmt;
  Readers readers = live ? READERS_ANY : READERS_NONE;
  if (stmt->kind == STMT_FOR) {
    bool carried = block_fate(&(Prover){.arena = arena}, stmt->body, variable) == FATE_READ ||
                   expr_uses(stmt->condition, variable->symbol);
    readers = carried ? READERS_ANY : live ? READERS_AFTER_LOOP : READERS_NONE;
  }
  Stmt *copy = stmt_with_blocks(arena, stmt, split_block(arena, stmt->body, variable, readers),
                                split_block(arena, stmt->otherwise, variable, readers));
  return stmt->kind == STMT_FOR && copy->body.count == 0 ? NULL : copy;
}

static Block split_block(Arena *arena, Block block, const Expr *variable, Readers readers) {
  Reversed stmts = {0};
  int web = 0; /* where in `stmts` the current one starts */
  bool live = readers != READERS_NONE, read = false;
  for (int i = block.count - 1; i >= 0; i--) {
    const Stmt *stmt = split_inside(arena, block.items[i], variable, live);
    if (!stmt)
      continue;
    PUSH(arena, &stmts, stmt);
    Fate fate = stmt_fate(&(Prover){.arena = arena}, stmt, variable);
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

/* Splits the variable's webs among the statements after its declaration. False if no use of it is left. Only the span
 * that uses it is copied, so that a long block with many variables stays cheap. */
static bool split_scope(Arena *arena, Reversed *stmts, const Symbol *symbol) {
  int from = 0, to = stmts->count;
  while (from < to && !stmt_uses(stmts->items[from], symbol))
    from++;
  while (from < to && !stmt_uses(stmts->items[to - 1], symbol))
    to--;
  Block span = in_order(arena, (Reversed){stmts->items, to, 0}, from);
  span = split_block(arena, span, expr_read(arena, symbol), READERS_NONE);
  int earlier = stmts->count - to, count = from + span.count + earlier;
  while (stmts->count < count)
    PUSH(arena, stmts, NULL);
  stmts->count = count;
  if (earlier > 0)
    memmove(&stmts->items[from + span.count], &stmts->items[to], (size_t)earlier * sizeof(const Stmt *));
  FOR_EACH (stmt, span)
    stmts->items[from + span.count - 1 - stmt_index] = stmt;
  return block_uses(span, symbol);
}

Block narrow_scopes(Arena *arena, Block block) {
  Reversed stmts = {0};
  for (int i = block.count - 1; i >= 0; i--) {
    Stmt *stmt = CLONE(arena, Stmt, block.items[i]);
    stmt->body = narrow_scopes(arena, stmt->body);
    stmt->otherwise = narrow_scopes(arena, stmt->otherwise);
    bool scalar = stmt->kind == STMT_VAR && stmt->symbol->extents.count == 0 && stmt->symbol->space == SPACE_DEFAULT;
    if (!scalar || split_scope(arena, &stmts, stmt->symbol) || expr_has_effect(stmt->value))
      PUSH(arena, &stmts, stmt);
  }
  return in_order(arena, stmts, 0);
}
