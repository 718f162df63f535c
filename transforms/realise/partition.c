/* Separates the steady state, in which no guard is left, from the edges, which keep theirs.
 *
 * An innermost loop becomes up to three:
 *
 *   for s in lo .. hi { S }   =>   for s in lo .. first { S }
 *                                  for s in first .. end { S without guards }
 *                                  for s in end .. hi { S }
 *
 * Any other nest of lane loops gets one test: `if full { S without guards } else { S }`. An edge is not versioned
 * again, so the number of versions grows with the depth of a nest and not exponentially. Nor is it unrolled. */
#include "transforms/realise/steady.h"

static Block partition_block(Place place, bool edge, Block block);

static bool can_split(const Stmt *loop) {
  return counts_plainly(loop) && loop->loop.scheduled && !block_has(loop->body, is_shared_loop);
}

static Block loop_part(Arena *arena, const Stmt *loop, const Expr *lo, const Expr *hi, Block body) {
  Stmt *part = stmt_with_body(arena, loop, body);
  part->value = expr_range(arena, lo, hi);
  part->loop.runs = RUNS_MAYBE;
  return block_of(arena, part);
}

/* `bound`, brought into lo ..= hi. If hi < lo it is lo, and so every part is empty. */
static const Expr *bind_clamped(Facts facts, const char *name, const Expr *bound, const Expr *lo, const Expr *hi,
                                Block *out) {
  Arena *arena = facts.arena;
  const Expr *clamped = simplify_given(facts, expr_binary(arena, OP_MIN, bound, hi));
  return block_bind(arena, out, name, simplify_given(facts, expr_binary(arena, OP_MAX, clamped, lo)));
}

static Block as_edge(Place place, Block block) {
  Arena *arena = place.facts.arena;
  return roll_up(arena, place.lanes.count == 0 ? serialise_diagonals(arena, block) : block);
}

static Block split_loop(Place place, bool edge, const Stmt *loop) {
  Arena *arena = place.facts.arena;
  Place outside = place;
  if (place_varies(place, loop->value)) /* each lane has a loop of its own */
    place = (Place){.facts = place.facts, .loops = place.loops};
  Steady steady = steady_iterations(place, loop, !edge);
  const Expr *lo = loop->value->operands.items[RANGE_LO], *hi = loop->value->operands.items[RANGE_HI];
  const Expr *first = lo, *end = hi;
  Block out = {0}, rolled = as_edge(outside, loop->body);
  if (steady.lo) {
    first = bind_clamped(place.facts, "first", steady.lo, lo, hi, &out);
    block_append(arena, &out, loop_part(arena, loop, lo, first, rolled));
  }
  if (steady.hi)
    end = bind_clamped(place.facts, "end", steady.hi, first, hi, &out);
  Block middle = loop_part(arena, loop, first, end, steady_block(arena, steady, true, loop->body));
  if (steady.test) {
    /* A short tile still runs whole vectors along its rows, since masked stores can be very slow. */
    Block partial =
        loop_part(arena, loop, first, end, as_edge(outside, steady_block(arena, steady, false, loop->body)));
    middle = block_of(arena, stmt_if(arena, steady.test, middle, partial));
  }
  block_append(arena, &out, middle);
  if (steady.hi)
    block_append(arena, &out, loop_part(arena, loop, end, hi, rolled));
  return out;
}

static Block partition_inside(Place place, bool edge, const Stmt *loop, Block body) {
  Arena *arena = place.facts.arena;
  return block_of(arena, stmt_with_body(arena, loop, partition_block(place_in_loop(place, loop), edge, body)));
}

static Block version_tile(Place place, const Stmt *loop) {
  Arena *arena = place.facts.arena;
  Steady steady = steady_tile(place, loop);
  Place inside = place;
  if (steady.test)
    inside.facts = facts_given(place.facts, steady.test, true);
  Block full = partition_inside(inside, false, loop, steady_block(arena, steady, true, loop->body));
  if (!steady.test)
    return full;
  Block edge = roll_up(arena, partition_block(place, true, block_of(arena, loop)));
  return block_of(arena, stmt_if(arena, steady.test, full, edge));
}

static Block partition_loop(Place place, bool edge, const Stmt *loop) {
  if (can_split(loop))
    return split_loop(place, edge, loop);
  bool is_tile = is_lane_loop(loop) && !stmt_has(loop, is_collective);
  if (is_tile && !edge)
    return version_tile(place, loop);
  Block inside = partition_inside(place, edge, loop, loop->body);
  return is_tile && is_lockstep_loop(loop) && place.lanes.count == 0 ? speculate_tile(place.facts, inside.items[0])
                                                                     : inside;
}

static Block partition_block(Place place, bool edge, Block block) {
  Arena *arena = place.facts.arena;
  Block out = {0};
  FOR_EACH (stmt, block) {
    if (stmt->kind == STMT_FOR && !is_collective(stmt)) {
      block_append(arena, &out, partition_loop(place, edge, stmt));
    } else if (stmt->kind == STMT_IF || stmt->kind == STMT_BLOCK || stmt->kind == STMT_OFFLOAD) {
      Place inside = place;
      if (stmt->condition && !place_varies(place, stmt->condition))
        inside.facts = facts_given(place.facts, stmt->condition, true);
      Stmt *copy = stmt_with_body(arena, stmt, partition_block(inside, edge, stmt->body));
      copy->otherwise = partition_block(place, edge, stmt->otherwise);
      PUSH(arena, &out, copy);
    } else {
      if (stmt->kind == STMT_LET)
        place = place_after_let(place, stmt);
      PUSH(arena, &out, stmt);
    }
  }
  return out;
}

Block partition_loops(Arena *arena, Block block) {
  return partition_block((Place){.facts = facts_for_pass(arena)}, false, block);
}
