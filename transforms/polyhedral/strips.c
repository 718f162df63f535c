#include "transforms/polyhedral/strips.h"

#include "ir/build.h"
#include "ir/simplify.h"
#include "transforms/polyhedral/draft.h"

#include <string.h>

static const Symbol *counter(Arena *arena, const Node *loop, const char *role) {
  char *name = arena_format(arena, "%s%s", loop->handle ? loop->handle : "unrolled", role);
  for (char *dot = name; (dot = strchr(dot, '.'));)
    *dot = '_';
  Symbol *symbol = symbol_new(arena, SYMBOL_VALUE, name, TYPE_INDEX);
  symbol->location = loop->location;
  return symbol;
}

Strips strips_create(Arena *arena, const Node *loop, int unroll, int jam, int vector) {
  Strips strips = {.loop = loop, .unroll = unroll ? unroll : 1, .jam = jam ? jam : 1, .vector = vector ? vector : 1};
  strips.strip = counter(arena, loop, strips_width(&strips) > 1 ? "_strip" : "");
  strips.unroll_lane = unroll > 1 ? counter(arena, loop, "_turn") : NULL;
  strips.jam_lane = jam > 1 ? counter(arena, loop, "_copy") : NULL;
  strips.vector_lane = vector > 1 ? counter(arena, loop, "_lane") : NULL;
  return strips;
}

int strips_width(const Strips *strips) {
  return strips->unroll * strips->jam * strips->vector;
}

const Expr *lane_value(Arena *arena, const Symbol *lane) {
  return lane ? expr_read(arena, lane) : expr_index(arena, 0);
}

static const Expr *refine(Arena *arena, const Expr *coarse, int lanes, const Symbol *lane) {
  return linear_expr(arena,
                     linear_add(arena, linear_of(arena, lane_value(arena, lane)), lanes, linear_of(arena, coarse)));
}

const Expr *strips_group(Arena *arena, const Strips *strips) {
  return refine(arena, expr_read(arena, strips->strip), strips->unroll, strips->unroll_lane);
}

const Expr *strips_iteration(Arena *arena, const Strips *strips) {
  const Expr *copy = refine(arena, strips_group(arena, strips), strips->jam, strips->jam_lane);
  return refine(arena, copy, strips->vector, strips->vector_lane);
}

void strips_add_lanes(Arena *arena, const Strips *strips, IntervalList *lanes) {
  if (strips->jam_lane)
    PUSH(arena, lanes, (Interval){strips->jam_lane, expr_index(arena, 0), expr_index(arena, strips->jam - 1)});
  if (strips->vector_lane)
    PUSH(arena, lanes, (Interval){strips->vector_lane, expr_index(arena, 0), expr_index(arena, strips->vector - 1)});
}

const Expr *strips_needed(Arena *arena, const Strips *strips, const Expr *iterations) {
  int width = strips_width(strips);
  const Expr *padded = expr_binary(arena, OP_ADD, iterations, expr_index(arena, width - 1));
  return simplify_expr(arena, expr_binary(arena, OP_FLOOR_DIVIDE, padded, expr_index(arena, width)));
}

static Block in_lanes(Arena *arena, const Symbol *lane, int count, LoopKind kind, Block body) {
  if (!lane)
    return body;
  Stmt *loop = stmt_for(arena, lane, expr_index(arena, 0), expr_index(arena, count), body);
  loop->loop = (Loop){.kind = kind, .runs = RUNS_ALWAYS, .scheduled = true};
  return block_of(arena, loop);
}

Stmt *strips_wrap(Arena *arena, const Strips *strips, const Expr *lo, const Expr *hi, const Expr *guard, Block body) {
  if (guard)
    body = block_of(arena, stmt_if(arena, guard, body, (Block){0}));
  body = in_lanes(arena, strips->vector_lane, strips->vector, LOOP_VECTOR, body);
  body = in_lanes(arena, strips->jam_lane, strips->jam, LOOP_JAM, body);
  body = in_lanes(arena, strips->unroll_lane, strips->unroll, LOOP_UNROLL, body);
  const Node *node = strips->loop;
  Stmt *loop = stmt_for(arena, strips->strip, lo, hi, body);
  loop->loop = (Loop){.handle = node->handle,
                      .kind = node->marks.kind,
                      .reductions = node->draft->reductions,
                      .scheduled = true,
                      .origin = node->origin};
  return loop;
}
