/* Tidies IR without changing a bit of any result: folds literals, gathers index arithmetic into linear forms, and drops
 * dead branches, empty loops and unused names. Floats are only folded, and integers may wrap.
 *
 * The ranges of scheduled loops, and the subscripts and `if` conditions inside them, get more where they are indices
 * (see facts.h): the enclosing ranges and guards decide comparisons, min and max, multiples leave floor_divide, linear
 * `let`s are written out, a loop's `runs` is decided anew, and a serial loop that runs exactly once becomes its body.
 */
#pragma once

#include "ir/facts.h"

const Expr *simplify_expr(Arena *arena, const Expr *expr);
/* For an index, or a condition on indices, that is known not to wrap. Any name in it counts as an index. */
const Expr *simplify_index(Arena *arena, const Expr *expr);
/* Likewise, where the facts hold. */
const Expr *simplify_given(Facts facts, const Expr *expr);
/* Takes what the block does not declare for parameters. */
Block simplify_block(Arena *arena, Block block);
