/* The shapes of array values, as expressions. An extent may come out negative, and then counts as 0. */
#pragma once

#include "ir/ir.h"

/* How many elements the value has along a dimension below its rank. */
const Expr *shape_extent(Arena *arena, const Expr *value, int dimension);
/* Whether two extents differ, unless both are 0, whatever the values that they name. */
bool shape_extents_differ(Arena *arena, const Expr *a, const Expr *b);

/* One of the function's own extents, with an argument in place of each parameter. */
const Expr *shape_substitute(Arena *arena, const Function *function, ExprList arguments, const Expr *extent);
/* The operands stand for the function's last parameters. Puts before them an argument for each other parameter: the
 * extent of an operand whose parameter has it as an extent. False if there is no such operand. */
bool shape_add_sizes(Arena *arena, const Function *function, ExprList operands, ExprList *arguments);
