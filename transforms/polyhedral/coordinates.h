/* What steps do to statements' coordinates. With these a step needs no isl. */
#pragma once

#include "transforms/nest.h"

/* Each changes the loop's coordinate for every statement inside it. */
void coordinate_shift(Nest *nest, Node *loop, int64_t amount);
void coordinate_negate(Nest *nest, Node *loop);

/* A statement beside a loop counts as standing at the loop's first iteration if it comes before it, and just after the
 * last if it comes after. The next four rely on that, and fail if such a loop has no known ends, or if two instances
 * would share their coordinates. */

/* Adds a multiple of the coordinate of a loop around or inside it. */
bool coordinate_add(Nest *nest, Node *loop, int64_t factor, const Node *other);
/* Makes the outermost of the loops, which is the first, count the sum of all their iterations. */
bool coordinate_diagonal(Nest *nest, NodeList loops, const Node *innermost);
/* Gives the statements a coordinate for each loop's tile, just outside the outermost. The caller adds the grid loops to
 * the tree. `sizes` are in units of coordinates. */
bool coordinates_tile(Nest *nest, NodeList loops, Node *outermost, const Node *innermost, const int64_t *sizes);
/* Moves what stands beside the loop into it, and into those collapsed with it. */
bool coordinates_sink(Nest *nest, Node *loop);
/* For the statements under `outermost`, coordinate i becomes the old coordinate order[i], for each i below `count`. */
void coordinates_permute(Nest *nest, Node *outermost, const int *order, int count);

/* Takes a loop out of the tree, whose position the loops around it decide. */
void coordinates_drop(Nest *nest, Node *loop);
/* Gives a new grid loop the header of the pinned loop inside it, for the first iteration of each tile. */
void coordinates_copy_header(Nest *nest, Node *grid);

/* A value of a loop's coordinate, as a function of the loops around it; perhaps also of those collapsed into it. */
typedef struct Cut Cut;

/* At an expression over the kernel's parameters and `counters`, which stand for the loops around. NULL if it is not
 * affine in them. */
const Cut *cut_at(Nest *nest, const Node *loop, SymbolList counters, const Expr *value);
/* After the loop's first `count` iterations, or before its last. NULL if it has no known ends. */
const Cut *cut_from_end(Nest *nest, const Node *loop, bool last, int64_t count);
/* Keeps only the instances before the cut, or from it on, under a loop that stands where the cut's loop did.
 * Statements that are left with none lose their placement. */
void coordinates_restrict(Nest *nest, Node *loop, const Cut *cut, bool before);

/* Whether the loop's trip count has a constant bound. */
bool loop_is_bounded(const Nest *nest, const Node *loop, int64_t *trips);
