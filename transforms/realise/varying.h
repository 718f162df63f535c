/* Which of the names that a vector loop declares may differ between its lanes. */
#pragma once

#include "ir/ir.h"

/* The loop's counter, whatever is computed from it, and the variables that only some lanes may assign. */
SymbolList varying_symbols(Arena *arena, const Stmt *loop);
/* Whether the loop's last iteration should take the first lane: most accesses run down through memory, and no two lanes
 * store to one place, so that their order does not matter. */
bool lanes_run_backwards(Arena *arena, const Stmt *loop, SymbolList varying);
/* A statement that does what the `if` does with fewer masks, or NULL. */
const Stmt *reshape_branch(Arena *arena, SymbolList varying, const Stmt *stmt);
/* Whether one side of a condition may trap in a way that the condition itself would not. */
bool needs_mask(Arena *arena, const Expr *side, const Expr *condition);
