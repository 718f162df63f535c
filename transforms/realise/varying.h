/* Which of the names that a vector loop declares may differ between its lanes. */
#pragma once

#include "ir/ir.h"

/* The loop's counter, whatever is computed from it, and the variables that only some lanes may assign. */
SymbolList varying_symbols(Arena *arena, const Stmt *loop);
