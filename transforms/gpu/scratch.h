#pragma once

#include "transforms/gpu/launch.h"

/* Moves the local arrays that a thread or a block has no room for to device memory, which it declares in `before`.
 * Neighbouring threads' elements lie side by side, so that their accesses coalesce.
 *
 *   for t thread { var c: f64[n]; c[i] = .. }   =>   var c: f64[n][threads]; for t thread { c[i][t] = .. }
 *
 * Refuses an array whose size is not known before the launch. */
bool move_large_arrays(Arena *arena, Launch *launch, Block *before, Diagnostic *diagnostic);
