/* Tidies IR without changing a bit of any result: folds literals, gathers index arithmetic into linear forms, decides
 * the comparisons that the enclosing loops' ranges settle, and drops dead branches, empty loops and unused names. */
#pragma once

#include "ir/ir.h"

const Expr *simplify_expr(Arena *arena, const Expr *expr);
Block simplify_block(Arena *arena, Block block);
