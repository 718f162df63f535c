/* What a search, or a user, may ask about a nest. */
#pragma once

#include "transforms/nest.h"

typedef enum {
  CARRIES_NOTHING,
  CARRIES_REDUCTION, /* only sums and the like whose order is free: threads and lanes need partial results */
  CARRIES_DEPENDENCE,
} Carries;

/* Between iterations of the loop, within one iteration of the loops around it. */
Carries loop_carries(const Nest *nest, const Node *loop);
/* The same, were the loop moved outward to stand just inside `depth` loops. */
Carries loop_carries_at(const Nest *nest, const Node *loop, int depth);

/* Whether a statement at or under `later` must wait for one at or under `earlier`, within one iteration of the `depth`
 * outermost loops. */
bool node_awaits(const Nest *nest, const Node *later, const Node *earlier, int depth);

/* Two accesses whose order a loop must keep. */
typedef struct {
  const char *array, *earlier, *later; /* "the write of A[i][j] (line 4)" */
  bool is_float_reduction;             /* only rounding stands in the way of reordering them */
  bool in_source;                      /* the user wrote both; otherwise the array is one of ours */
} Obstacle;
typedef LIST(Obstacle) ObstacleList;

/* Why a loop carries a dependence: one for each array, and of several the hardest to remove. */
ObstacleList loop_obstacles(Arena *arena, const Nest *nest, const Node *loop);

/* The least factor, up to a small limit, for `skew loop by` after which no dependence within one iteration of the loops
 * around `by` runs backwards in `loop`. False if there is none. */
bool loop_skew_factor(const Nest *nest, const Node *loop, const Node *by, int64_t *factor);
/* The least `shift`, up to a small limit, with which these sibling loops fuse, one for each. False if there is none. */
bool loops_fusion_shifts(const Nest *nest, NodeList loops, int64_t *shifts);

/* How many values the loop's counter takes over the whole run, at most a tile's size for a loop inside its grid loop.
 * An estimate where bounds depend on data. */
int64_t loop_extent(const Nest *nest, const Node *loop, const Argument *arguments);
/* Whether the statement runs for the same values of this loop around it wherever the other loops stand, within one
 * iteration of the `depth` outermost. */
bool loop_is_rectangular(const Nest *nest, const Node *loop, const Node *statement, int depth);
/* About how often a statement runs. */
double statement_instances(const Nest *nest, const Node *statement, const Argument *arguments);
/* The statement's code, in terms of the source's counters. */
const Stmt *statement_code(const Node *statement);
/* Whether any statement at or under the node does so to an array of that name. */
bool node_reads(const Node *node, const char *array);
bool node_writes(const Node *node, const char *array);

#define STRIDE_IRREGULAR INT64_MAX

typedef struct {
  const Symbol *symbol;
  const Expr *load; /* as the source has it */
  bool write;
  /* Subscripts: the symbol's own, after one for each source loop that has its own copy of a local variable. */
  int rank;
  /* strides[loop * rank + subscript]: how far the subscript moves when only that loop advances, for the loops of
   * node_loops(statement). It is 0 for a tile's grid loop, and STRIDE_IRREGULAR if it depends on data. */
  const int64_t *strides;
} AccessPattern;
typedef LIST(AccessPattern) AccessPatternList;

AccessPatternList statement_accesses(Arena *arena, const Node *statement);

/* Whether it is proved that the zeros with which a local array starts are never read. */
bool nest_writes_before_reading(const Nest *nest, const Symbol *array);

/* What the parameters must meet for any schedule of this kernel to run instead of the source order. */
ExprList nest_assumptions(const Nest *nest);
