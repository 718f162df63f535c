/* Tiling across a loop that carries dependences. Each returns false if the nest does not allow it, and the caller then
 * undoes their steps. */
#pragma once

#include "search/space.h"

enum { LARGEST_PANEL = 192 };

/* For sweeps, which revisit the same data in each iteration or depend on their neighbours: fuses and skews the loops
 * inside until all are permutable, tiles them together, and runs the tiles of each wavefront on threads. */
bool schedule_skewed(Builder *builder, const char *handle, Scope scope);
/* For solvers, whose inner loops end or start at the outer one's counter: tiles the loop, splits the inner ones at the
 * tile's edges, and distributes, so that most of the work lands in nests that carry no more than a sum. */
bool schedule_split(Builder *builder, const char *handle, Scope scope);
/* For sweeps whose inner loops depend on each other only through the row and column that the outer one names: gives
 * those their own loops. */
bool split_at_pivot(Builder *builder, const char *handle);
