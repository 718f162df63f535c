/* What partial results on a CPU and on a GPU have in common. */
#pragma once

#include "ir/ir.h"

/* The one element that all the block's updates go to, whatever its own names are; NULL if there are several. */
const Expr *reduction_element(Arena *arena, Reduction reduction, Block block);

/* A partial result that is still the identity may stand for no update at all. The target then need not exist, and
 * someone else may be updating it. */
Block combine_unless_identity(Arena *arena, FpMode fp, const Reduction *reduction, const Expr *target,
                              const Expr *partial);
