/* Questions about loads and stores. */
#pragma once

#include "ir/ir.h"

/* How many of its first lanes a store can send past the caches: all, or the half or quarter that a constant mask
 * leaves, or none. */
int streamable_lanes(const Expr *access);

/* Whether what the array holds on entry may be read. A load does not count that follows a store to the same element in
 * an enclosing block. */
bool reads_initial_contents(Arena *arena, Block block, const Symbol *array);
