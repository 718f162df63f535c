/* What the steps share that rewrite the kernel itself, and model it anew. No dependence check stands behind them. */
#pragma once

#include "transforms/steps/steps.h"

/* Refuses once a loop has changed. */
bool rewrite_may_start(const Nest *nest, const Step *step, Diagnostic *diagnostic);
/* The block that holds the loop with this handle, or the first local array of this name, at `index`. Empty if none. */
Block scope_of(Block block, const char *loop, const char *array, int *index);
/* Puts `replacement` in the place of such a block of the kernel. */
bool rewrite_scope(Nest *nest, Block scope, Block replacement, Diagnostic *diagnostic);

/* The step of a loop that counts by one, either way, over a range that follows from values alone. Otherwise 0. */
int unit_step(const Stmt *stmt);
