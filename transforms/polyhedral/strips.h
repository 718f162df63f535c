/* The shape of one generated loop: strips around lane loops, as transforms/realise/realise.h takes them. */
#pragma once

#include "ir/linear.h"
#include "transforms/nest.h"

typedef struct {
  const Node *loop;
  int unroll, jam, vector; /* each at least 1 */
  const Symbol *strip, *unroll_lane, *jam_lane, *vector_lane;
} Strips;

Strips strips_create(Arena *arena, const Node *loop, int unroll, int jam, int vector);
int strips_width(const Strips *strips);
/* How many iterations, or groups of jam and vector lanes, come before the one at hand. */
const Expr *strips_iteration(Arena *arena, const Strips *strips);
const Expr *strips_group(Arena *arena, const Strips *strips);
/* A lane's counter; 0 where there is just one lane. */
const Expr *lane_value(Arena *arena, const Symbol *lane);
/* Appends the ranges of the lanes that run interleaved. */
void strips_add_lanes(Arena *arena, const Strips *strips, IntervalList *lanes);
/* How many strips cover that many iterations. */
const Expr *strips_needed(Arena *arena, const Strips *strips, const Expr *iterations);
/* The loops around the body, with strips from lo to hi. The guard may be NULL. */
Stmt *strips_wrap(Arena *arena, const Strips *strips, const Expr *lo, const Expr *hi, const Expr *guard, Block body);
