/* Decides, once, which products and sums round together. Where both sides of a sum are products the right one fuses,
 * so that in `s + a * b + c * d` the running sum is always the addend: fma(c, d, fma(a, b, s)). */
#pragma once

#include "ir/ir.h"

/* Leaves alone the simple statements that stand at one of the `spared` locations. */
Block fuse_multiply_adds(Arena *arena, Block block, LocationList spared);
/* The same value, in a form that no sum around it takes in. */
const Expr *keep_from_fusing(Arena *arena, const Expr *expr);
