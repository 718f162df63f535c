/* The bounds that a set puts on one of its dimensions, in terms of the dimensions before it. */
#pragma once

#include "ir/linear.h"
#include "transforms/polyhedral/sets.h"

/* Inclusive, and defined everywhere. */
typedef struct {
  BoundSide side;
  isl_pw_aff *value;
  isl_basic_set *holds; /* the points that it allows; NULL if those are not convex */
} Bound;

typedef struct {
  LIST(Bound) bounds;
  PieceList conditions; /* on the earlier dimensions alone */
} Bounds;

/* For the last dimension of `points`, which has no strides. Every point meets them; other points may too. Whatever
 * `known`, if not NULL, says of the earlier dimensions is left out. False if there are no points, or no end to them. */
bool bounds_find(Arena *arena, isl_set *points, isl_basic_set *known, Bounds *bounds);
/* The tightest on one side, as one function. */
isl_pw_aff *bounds_tightest(Bounds bounds, BoundSide side);

/* A window on the last dimension, which starts at a function of the others and always has the same size. */
typedef struct {
  isl_pw_aff *first;
  int64_t size;
} Window;

/* The smallest that holds all the points. False if there is none. */
bool window_find(Arena *arena, isl_set *points, Window *window);
