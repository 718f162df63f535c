/* Removes the stores that a later one surely overwrites. Of a scalar that a loop keeps storing and never reads, only
 * the last iteration's store is left, so that the iterations no longer depend on each other:
 *
 *   r = 0                        for i in 0 .. 8
 *   for i in 0 .. 8         =>     if i == 7
 *     r = f(i)                       r = f(i) */
#include "transforms/lower/passes.h"

enum { LOOKAHEAD = 64 }; /* statements; keeps long blocks linear */

Fate stmt_fate(const Stmt *stmt, const Expr *location) {
  const Symbol *symbol = location->symbol;
  if (expr_uses(stmt->value, symbol) || expr_uses(stmt->condition, symbol) || loop_reduces(stmt, symbol))
    return FATE_READ;
  if (stmt->target) {
    FOR_EACH (subscript, stmt->target->operands)
      if (expr_uses(subscript, symbol))
        return FATE_READ;
    return exprs_equal(stmt->target, location) ? FATE_OVERWRITTEN : FATE_KEPT;
  }
  Fate body = block_fate(stmt->body, location);
  if (stmt->kind == STMT_IF) {
    Fate otherwise = block_fate(stmt->otherwise, location);
    return body == otherwise ? body : body == FATE_READ || otherwise == FATE_READ ? FATE_READ : FATE_KEPT;
  }
  return body == FATE_OVERWRITTEN && stmt->kind == STMT_FOR && stmt->loop.runs == RUNS_MAYBE ? FATE_KEPT : body;
}

Fate block_fate(Block block, const Expr *location) {
  FOR_EACH (stmt, block) {
    Fate fate = stmt_fate(stmt, location);
    if (fate != FATE_KEPT)
      return fate;
  }
  return FATE_KEPT;
}

static bool is_plain_store(const Stmt *stmt) {
  if (stmt->kind != STMT_ASSIGN || stmt->target->mask || expr_has_effect(stmt->value))
    return false;
  FOR_EACH (subscript, stmt->target->operands)
    if (!expr_is_pure(subscript))
      return false;
  return true;
}

typedef struct {
  const Stmt *loop;
  SymbolList read;    /* by the loop */
  SymbolList varying; /* between its iterations */
  SymbolList local;
} LastWriter;

static const Expr *is_last_iteration(Arena *arena, const Stmt *loop) {
  const Expr *const *range = loop->value->operands.items;
  int64_t step = range[RANGE_STEP]->value.integer;
  const Expr *end =
      step == 1 || step == -1
          ? index_advance(arena, range[RANGE_HI], expr_index(arena, loop->value->inclusive), range[RANGE_STEP])
          : index_advance(arena, range[RANGE_LO], expr_trip_count(arena, loop->value), range[RANGE_STEP]);
  const Expr *last = index_advance(arena, end, expr_index(arena, -1), range[RANGE_STEP]);
  return expr_binary(arena, OP_EQUAL, expr_read(arena, loop->symbol), last);
}

static bool varies(const LastWriter *writer, const Expr *expr) {
  return expr && (!expr_is_pure(expr) || expr_uses_any(expr, writer->varying));
}

/* A store that every iteration makes, or none, is overwritten by its own last instance. */
static bool keep_last_store(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  LastWriter *writer = rewriter->context;
  Arena *arena = rewriter->arena;
  if (stmt->kind == STMT_LET && varies(writer, stmt->value))
    PUSH(arena, &writer->varying, stmt->symbol);
  if (stmt->body.count + stmt->otherwise.count > 0 && !varies(writer, stmt->value) && !varies(writer, stmt->condition))
    return false;
  if (is_plain_store(stmt) && stmt->target->operands.count == 0 &&
      !symbols_contain(writer->read, stmt->target->symbol) && !symbols_contain(writer->local, stmt->target->symbol))
    stmt = stmt_if(arena, is_last_iteration(arena, writer->loop), block_of(arena, stmt), (Block){0});
  PUSH(arena, out, stmt);
  return true;
}

static Block keep_last_stores(Arena *arena, const Stmt *loop) {
  if (loop->condition || loop->loop.runs == RUNS_ONCE || loop->loop.kind != LOOP_SERIAL || !expr_is_pure(loop->value))
    return loop->body;
  Effects effects = block_effects(arena, loop->body);
  LastWriter writer = {.loop = loop, .read = effects.read, .local = effects.declared};
  PUSH(arena, &writer.varying, loop->symbol);
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = keep_last_store, .context = &writer}, loop->body);
}

static bool is_overwritten(Block block, int at) {
  int following = block.count - at - 1;
  Block rest = {block.items + at + 1, following < LOOKAHEAD ? following : LOOKAHEAD, 0};
  return is_plain_store(block.items[at]) && block_fate(rest, block.items[at]->target) == FATE_OVERWRITTEN;
}

/* Once dead code has gone, a clause may name a variable that no longer exists. */
static ReductionList live_reductions(Arena *arena, const Stmt *loop) {
  ReductionList live = {0};
  FOR_EACH (reduction, loop->loop.reductions)
    if (block_uses(loop->body, reduction.symbol))
      PUSH(arena, &live, reduction);
  return live;
}

Block remove_dead_stores(Arena *arena, Block block) {
  Block out = {0};
  FOR_EACH (stmt, block) {
    if (is_overwritten(block, stmt_index))
      continue;
    Stmt *copy = CLONE(arena, Stmt, stmt);
    copy->body = remove_dead_stores(arena, stmt->body);
    copy->otherwise = remove_dead_stores(arena, stmt->otherwise);
    if (stmt->kind == STMT_FOR) {
      copy->body = keep_last_stores(arena, copy);
      copy->loop.reductions = live_reductions(arena, copy);
    }
    if (stmt->kind != STMT_FOR || copy->body.count > 0)
      PUSH(arena, &out, copy);
  }
  return out;
}
