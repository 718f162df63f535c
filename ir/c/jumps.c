/* Turns break, continue, return and forward goto into structure where that is easy, and into flags elsewhere.
 *
 *   if c { jump L }           if c { L = true } else { S }
 *   S                  =>
 */
#include "ir/build.h"
#include "ir/c/raw.h"
#include "ir/walk.h"

static void collect_exits(Arena *arena, const Stmt *stmt, SymbolList *exits) {
  SymbolList inner = {0};
  if (stmt->kind == STMT_RETURN)
    symbols_add(arena, exits, stmt->symbol);
  FOR_EACH (child, stmt->body)
    collect_exits(arena, child, &inner);
  FOR_EACH (child, stmt->otherwise)
    collect_exits(arena, child, &inner);
  FOR_EACH (label, inner)
    if (stmt->kind != STMT_BLOCK || label != stmt->symbol)
      symbols_add(arena, exits, label);
}

/* The labels outside the block that it may jump to. */
static SymbolList exits_of(Arena *arena, Block block) {
  SymbolList exits = {0};
  FOR_EACH (stmt, block)
    collect_exits(arena, stmt, &exits);
  return exits;
}

static bool always_jumps(Block block) {
  FOR_EACH (stmt, block)
    if (stmt->kind == STMT_RETURN ||
        (stmt->kind == STMT_IF && always_jumps(stmt->body) && always_jumps(stmt->otherwise)))
      return true;
  return false;
}

static Block joined(Arena *arena, Block first, Block second) {
  Block both = {0};
  block_append(arena, &both, first);
  block_append(arena, &both, second);
  return both;
}

static const Expr *not_jumping(Arena *arena, const Symbol *flag) {
  return expr_unary(arena, OP_NOT, expr_read(arena, flag));
}

static const Stmt *convert_loop(Arena *arena, const Stmt *stmt) {
  Stmt *loop = CLONE(arena, Stmt, stmt);
  Block iteration = joined(arena, stmt->body, stmt->otherwise);
  SymbolList exits = exits_of(arena, iteration);
  FOR_EACH (flag, exits)
    loop->condition = expr_binary(arena, OP_AND, not_jumping(arena, flag), loop->condition);
  loop->body = raw_remove_jumps(arena, iteration);
  loop->otherwise = (Block){0};
  return loop;
}

/* Returns whether it has dealt with the rest of the block too. */
static bool convert(Arena *arena, const Stmt *stmt, Block rest, Block *out) {
  if (stmt->kind == STMT_RETURN) {
    PUSH(arena, out, stmt_assign(arena, expr_read(arena, stmt->symbol), expr_bool(arena, true)));
    return true;
  }
  if (stmt->kind == STMT_IF) {
    bool into_otherwise = always_jumps(stmt->body), into_body = !into_otherwise && always_jumps(stmt->otherwise);
    Stmt *branch = CLONE(arena, Stmt, stmt);
    branch->body = raw_remove_jumps(arena, into_body ? joined(arena, stmt->body, rest) : stmt->body);
    branch->otherwise =
        raw_remove_jumps(arena, into_otherwise ? joined(arena, stmt->otherwise, rest) : stmt->otherwise);
    PUSH(arena, out, branch);
    return into_body || into_otherwise;
  }
  if (stmt->kind == STMT_FOR) {
    PUSH(arena, out, convert_loop(arena, stmt));
  } else if (stmt->kind == STMT_BLOCK) {
    if (symbols_contain(exits_of(arena, stmt->body), stmt->symbol)) {
      PUSH(arena, out, stmt_var(arena, stmt->symbol, NULL));
      PUSH(arena, out, stmt_assign(arena, expr_read(arena, stmt->symbol), expr_bool(arena, false)));
    }
    block_append(arena, out, raw_remove_jumps(arena, stmt->body));
  } else {
    Stmt *copy = CLONE(arena, Stmt, stmt);
    copy->body = raw_remove_jumps(arena, stmt->body);
    PUSH(arena, out, copy);
  }
  return false;
}

Block raw_remove_jumps(Arena *arena, Block block) {
  Block out = {0};
  FOR_EACH (stmt, block) {
    Block rest = {.items = block.items + stmt_index + 1, .count = block.count - stmt_index - 1};
    if (convert(arena, stmt, rest, &out))
      break;
    SymbolList exits = exits_of(arena, block_of(arena, stmt));
    if (exits.count == 0 || rest.count == 0)
      continue;
    Block guarded = raw_remove_jumps(arena, rest);
    FOR_EACH (flag, exits)
      guarded = block_of(arena, stmt_if(arena, not_jumping(arena, flag), guarded, (Block){0}));
    block_append(arena, &out, guarded);
    break;
  }
  return out;
}
