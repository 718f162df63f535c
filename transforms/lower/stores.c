/* Removes the stores that a later one surely overwrites, be it in a later loop, and those to a local array that nothing
 * reads. Of a location that a loop keeps storing and never reads, only the last iteration's store is left, so that the
 * iterations no longer depend on each other:
 *
 *   for j in 0 .. n { r[j] = 0 }        for j in 0 .. n
 *   for j in 0 .. n                =>     for i in 0 .. 8
 *     for i in 0 .. 8                       if i == 7
 *       r[j] = f(i)                           r[j] = f(i) */
#include "transforms/lower/passes.h"

/* How many statements follow a store, and how many stores of a nest are followed. It keeps long blocks linear. */
enum { LOOKAHEAD = 64 };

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
  if (is_plain_store(stmt) && !expr_uses_any(stmt->target, writer->varying) &&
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

/* The search for dead stores in one statement of a block. */
typedef struct {
  Prover prover;   /* knows what holds around the store */
  Rewriter names;  /* later statements may declare the same symbols again, so the statement's own get others */
  SymbolList read; /* by the statement, perhaps after the store */
  Block later;
  SymbolList mortal; /* arrays that end with those */
  int followed;
} Sweep;

static bool is_dead(Sweep *sweep, const Stmt *store) {
  if (!is_plain_store(store) || symbols_contain(sweep->read, store->target->symbol) || sweep->followed++ >= LOOKAHEAD)
    return false;
  Prover prover = prover_borrow(&sweep->prover);
  Fate fate = block_fate(&prover, sweep->later, rewrite_expr(&sweep->names, store->target));
  arena_destroy(prover.arena);
  return fate == FATE_OVERWRITTEN || (fate == FATE_KEPT && symbols_contain(sweep->mortal, store->target->symbol));
}

static const Stmt *sweep_stmt(Sweep *sweep, const Stmt *stmt);

static Block sweep_side(Sweep *sweep, const Stmt *stmt, bool holds) {
  Block block = holds ? stmt->body : stmt->otherwise, out = {0};
  int known = sweep->prover.known.count;
  Stmt header = {.kind = stmt->kind, .symbol = stmt->symbol, .value = stmt->value, .condition = stmt->condition};
  if (block.count > 0)
    prover_enter(&sweep->prover, rewrite_children(&sweep->names, &header), holds);
  FOR_EACH (inner, block) {
    const Stmt *rest = sweep_stmt(sweep, inner);
    if (rest)
      PUSH(sweep->prover.arena, &out, rest);
  }
  sweep->prover.known.count = known;
  return out;
}

/* NULL if it is a dead store. */
static const Stmt *sweep_stmt(Sweep *sweep, const Stmt *stmt) {
  if (stmt->kind == STMT_LET || stmt->kind == STMT_VAR)
    prover_enter(&sweep->prover, rewrite_children(&sweep->names, stmt), true);
  if (stmt->body.count + stmt->otherwise.count == 0)
    return is_dead(sweep, stmt) ? NULL : stmt;
  Stmt *copy = CLONE(sweep->prover.arena, Stmt, stmt);
  copy->body = sweep_side(sweep, stmt, true);
  copy->otherwise = sweep_side(sweep, stmt, false);
  return copy;
}

/* The block's statement without the stores that those after it make dead. `locals` are the block's arrays. */
static const Stmt *without_dead_stores(Arena *arena, Block block, int at, SymbolList locals) {
  const Stmt *stmt = block.items[at];
  int following = block.count - at - 1;
  Sweep sweep = {.prover = {.arena = arena, .may_wrap = true},
                 .names = {.arena = arena, .fresh = true},
                 .later = {block.items + at + 1, following < LOOKAHEAD ? following : LOOKAHEAD, 0},
                 .mortal = following <= LOOKAHEAD ? locals : (SymbolList){0}};
  if (stmt->kind == STMT_LET || (following == 0 && locals.count == 0))
    return stmt;
  if (stmt->kind != STMT_ASSIGN)
    sweep.read = block_effects(arena, block_of(arena, stmt)).read;
  return sweep_stmt(&sweep, stmt);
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
  SymbolList locals = {0};
  for (int i = 0; i < block.count; i++) {
    const Stmt *stmt = without_dead_stores(arena, block, i, locals);
    if (!stmt)
      continue;
    if (stmt->kind == STMT_VAR && stmt->symbol->extents.count > 0 && stmt->symbol->space == SPACE_DEFAULT)
      PUSH(arena, &locals, stmt->symbol);
    Stmt *copy = stmt_with_blocks(arena, stmt, remove_dead_stores(arena, stmt->body),
                                  remove_dead_stores(arena, stmt->otherwise));
    if (stmt->kind == STMT_FOR) {
      copy->body = keep_last_stores(arena, copy);
      copy->loop.reductions = live_reductions(arena, copy);
    }
    if (stmt->kind != STMT_FOR || copy->body.count > 0)
      PUSH(arena, &out, copy);
  }
  return out;
}
