/* Moves jam and vector loops, with their guards, inside the serial loops that their lanes share.
 *
 *   for l vector { if g(l) {               for is in .. {
 *     for is in .. {                 =>      for l vector { if g(l) {
 *       for r jam { if h(is, r) { S            for r jam { if h(is, r) { S
 *
 * The order of execution stays what it was. All the guards of a register tile then stand together, and one test tells
 * a full tile from an edge. Each guard ends up just inside the last lane loop that it names. */
#include "transforms/realise/passes.h"

/* The lane loops and guards on their way down. */
typedef struct {
  Block lanes;
  SymbolList counters;
  ExprList guards;
} Load;

static Block sink(Arena *arena, Load load, Block block);

static Block set_down(Arena *arena, Load load, Block body) {
  bool *placed = NEW_ARRAY(arena, bool, load.guards.count);
  for (int i = load.lanes.count - 1; i >= 0; i--) {
    const Stmt *loop = load.lanes.items[i];
    const Expr *condition = NULL;
    FOR_EACH (guard, load.guards)
      if (!placed[guard_index] && expr_uses(guard, loop->symbol)) {
        placed[guard_index] = true;
        condition = expr_join(arena, OP_AND, condition, guard);
      }
    body = block_of(arena, stmt_with_body(arena, loop, guarded(arena, condition, body)));
  }
  return body;
}

/* Takes up the conjuncts that name a lane, and leaves the others here. */
static Block sink_through_guard(Arena *arena, Load load, const Stmt *stmt) {
  ExprList conjuncts = {0};
  const Expr *uniform = NULL;
  expr_flatten(arena, stmt->condition, OP_AND, &conjuncts);
  FOR_EACH (conjunct, conjuncts)
    if (expr_uses_any(conjunct, load.counters))
      PUSH(arena, &load.guards, conjunct);
    else
      uniform = expr_join(arena, OP_AND, uniform, conjunct);
  return guarded(arena, uniform, sink(arena, load, stmt->body));
}

static bool can_cross(Load load, const Stmt *loop) {
  FOR_EACH (lanes, load.lanes)
    if (!is_lockstep_loop(lanes))
      return false;
  return is_loop(loop, LOOP_SERIAL) && loop->loop.scheduled && !loop->condition && expr_is_total(loop->value) &&
         !expr_uses_any(loop->value, load.counters);
}

/* The lets that start the body stay with the loop, if they name no lane. */
static Block sink_through_loop(Arena *arena, Load load, const Stmt *loop) {
  Block body = {0}, rest = loop->body;
  for (; rest.count > 1; rest = (Block){rest.items + 1, rest.count - 1, 0}) {
    const Stmt *let = rest.items[0];
    if (let->kind != STMT_LET || !expr_is_total(let->value) || expr_uses_any(let->value, load.counters))
      break;
    PUSH(arena, &body, let);
  }
  block_append(arena, &body, sink(arena, load, rest));
  return block_of(arena, stmt_with_body(arena, loop, body));
}

static Block sink(Arena *arena, Load load, Block block) {
  const Stmt *only = block.count == 1 ? block.items[0] : NULL;
  if (only && is_lane_loop(only)) {
    PUSH(arena, &load.lanes, only);
    PUSH(arena, &load.counters, only->symbol);
    return sink(arena, load, only->body);
  }
  if (only && only->kind == STMT_IF && only->otherwise.count == 0 && expr_is_total(only->condition))
    return sink_through_guard(arena, load, only);
  if (only && can_cross(load, only))
    return sink_through_loop(arena, load, only);
  return set_down(arena, load, sink_lanes(arena, block));
}

Block sink_lanes(Arena *arena, Block block) {
  Block out = {0};
  FOR_EACH (stmt, block) {
    if (is_lane_loop(stmt)) {
      block_append(arena, &out, sink(arena, (Load){0}, block_of(arena, stmt)));
      continue;
    }
    PUSH(arena, &out, stmt_with_blocks(arena, stmt, sink_lanes(arena, stmt->body), sink_lanes(arena, stmt->otherwise)));
  }
  return out;
}
