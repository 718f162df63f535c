/* Removes `final`, and steps that are zero or known only at run time. runs.c removes the rest of `at_least_once`.
 *
 *   for i in lo .. hi step s final last        let trips = trip count of lo .. hi step s
 *     S(i)                                =>   for k in 0 .. trips
 *                                                let i = lo + k * s
 *                                                S(i)
 *                                              last = lo + trips * s */
#include "transforms/lower/passes.h"

/* The counter's first unused value. Under `while` only the loop itself can tell, so its body then keeps count. */
static const Expr *final_value(Arena *arena, Stmt *loop, const Expr *trips, Block *out) {
  const Expr *const *range = loop->value->operands.items;
  if (loop->condition) {
    const Symbol *next = symbol_new(arena, SYMBOL_VARIABLE, "next", TYPE_INDEX);
    PUSH(arena, out, stmt_var(arena, next, range[RANGE_LO]));
    const Expr *value = expr_binary(arena, OP_ADD, expr_read(arena, loop->symbol), range[RANGE_STEP]);
    PUSH(arena, &loop->body, stmt_assign(arena, expr_read(arena, next), value));
    return expr_read(arena, next);
  }
  int64_t step;
  if (range_step(arena, loop->value, &step) && (step == 1 || step == -1) && !loop->value->inclusive &&
      !loop->loop.at_least_once)
    return expr_binary(arena, step > 0 ? OP_MAX : OP_MIN, range[RANGE_LO], range[RANGE_HI]);
  return index_advance(arena, range[RANGE_LO], trips, range[RANGE_STEP]);
}

static void count_from_zero(Arena *arena, Stmt *loop, const Expr *trips) {
  const Expr *const *range = loop->value->operands.items;
  const Symbol *trip = symbol_new(arena, SYMBOL_VALUE, arena_format(arena, "%s_trip", loop->symbol->name), TYPE_INDEX);
  const Expr *counter = index_advance(arena, range[RANGE_LO], expr_read(arena, trip), range[RANGE_STEP]);
  Block body = block_of(arena, stmt_let(arena, loop->symbol, counter));
  block_append(arena, &body, loop->body);
  loop->loop.handle = loop_name(loop);
  loop->body = body;
  loop->condition = expr_substitute(arena, loop->condition, loop->symbol, counter);
  loop->value = expr_range(arena, expr_index(arena, 0), trips);
  loop->symbol = trip;
  loop->loop.at_least_once = false;
}

static bool lower_loop(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (stmt->kind != STMT_FOR)
    return false;
  Arena *arena = rewriter->arena;
  Stmt *loop = rewrite_children(rewriter, stmt);
  if (loop->loop.kind == LOOP_UNROLL || loop->loop.kind == LOOP_JAM || loop->loop.kind == LOOP_VECTOR)
    loop->loop.kind = LOOP_SERIAL; /* only steps make lane loops, but printed IR can come back as source */
  int64_t step;
  bool literal = range_step(arena, loop->value, &step);
  if (literal)
    loop->value = expr_range_by(arena, loop->value->operands.items[RANGE_LO], loop->value->operands.items[RANGE_HI],
                                expr_index(arena, step), loop->value->inclusive);
  if (!literal || loop->target || loop->loop.at_least_once)
    loop->value = expr_settle(arena, loop->value, NULL, out);
  const Expr *trips = expr_trip_count(arena, loop->value);
  if (loop->loop.at_least_once)
    trips = expr_binary(arena, OP_MAX, trips, expr_index(arena, 1));
  if (!literal && loop->target && !loop->condition)
    trips = block_bind(arena, out, "trips", trips);
  const Stmt *last = loop->target ? stmt_assign(arena, loop->target, final_value(arena, loop, trips, out)) : NULL;
  loop->target = NULL;
  if (!literal || step == 0)
    count_from_zero(arena, loop, trips);
  PUSH(arena, out, loop);
  if (last)
    PUSH(arena, out, last);
  return true;
}

Block lower_loops(Arena *arena, Block block) {
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = lower_loop}, block);
}
