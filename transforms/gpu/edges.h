/* The edges of tiles whose threads meet at barriers, where a full and an edge version of the whole tile would make the
 * threads diverge. */
#pragma once

#include "transforms/gpu/launch.h"

/* Before realising. Lanes beyond the edge compute like the others, on whatever the buffers hold, wherever the guards of
 * the final stores discard what they get.
 *
 *   if i < m { c = C[i] }; for p { fill; if i < m { c += tile[i] } }; if i < m { C[i] = c }
 *                                        ^^^^^^^^ goes */
Block drop_edge_guards(Arena *arena, Block body);

/* After realising. Gives each masked assignment a plain version for when all its lanes are on. */
Block unmask_full_vectors(Arena *arena, Block body);
