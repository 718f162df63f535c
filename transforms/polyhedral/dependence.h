/* Which instances must keep their order, and how far apart a schedule puts them. */
#pragma once

#include "transforms/polyhedral/model.h"

typedef struct {
  const Access *source, *target; /* one pair of accesses that has this relation */
  isl_map *relation;      /* every pair of instances in source order that touch one element, one of them writing */
  bool accumulates;       /* both statements only combine values into the symbol, by one operation */
  const Reduction *freed; /* if both belong to this reduction, and so may be swapped but not overlap in time */
  bool divisible;         /* it is freed, and the reduction may have partial results */
} Dependence;

/* A dependence between two statement nodes: the target's positions less the source's, in their outermost loops.
 * A position is a coordinate divided by its loop's stride, so it counts iterations. */
typedef struct {
  const Node *source, *target;
  bool backwards; /* the target comes first in the text */
  const Dependence *dependence;
  bool rough;       /* it stands for many dependences at once, and has extra vectors */
  isl_set *vectors; /* never empty */
} Distance;

/* From the instances of `target` to those of `source` that must come before them. */
isl_map *instances_awaited(const Nest *nest, const Node *source, const Node *target);

/* A property that a distance has if any of its vectors does. A rough one, freed or not, proves nothing by having it. */
typedef bool DistanceTest(const Distance *distance, void *context);

/* Whether some distance from `source` to `target` passes the test, over `depth` loops that each has around it, shared
 * or not. It stops at the first. The test sees a rough distance first, and the exact ones only if that passes. True if
 * isl fails. */
bool distance_exists(const Nest *nest, const Node *source, const Node *target, int depth, DistanceTest *test,
                     void *context);
/* The same for each pair of the statements, which are in order, over the loops that the pair shares. The test sees only
 * the first of the distances that differ in nothing but their accesses and which two children of one node they join. */
bool distance_exists_among(const Nest *nest, NodeList statements, DistanceTest *test, void *context);

/* These take the vectors. Those that are 0 in the first `depth` dimensions; those that are not 0 in one. */
isl_set *vectors_within(isl_set *vectors, int depth);
isl_set *vectors_crossing(isl_set *vectors, int dimension);
/* Whether the loop, or one collapsed into it, would carry the distance if it stood just inside `depth` loops. */
bool distance_is_carried(const Distance *distance, const Node *loop, int depth);

/* The statement's positions in its `depth` outermost loops, and the map to them from its instances. */
AffineList node_positions(Arena *arena, const Node *statement, int depth);
isl_map *node_schedule(Arena *arena, const Node *statement, int depth);
/* The positions, in the loop and those around it, at which some statement inside it may run. Without strides. */
isl_set *loop_points(Arena *arena, const Node *loop);
