/* The one place that decides whether a schedule tree, with its marks, keeps the kernel's meaning. */
#pragma once

#include "transforms/nest.h"

/* Checks the nests that have changed, and blames `step`. */
bool nest_check(Nest *nest, const Step *step, Diagnostic *diagnostic);

/* The reductions that a threaded, vectorized or jammed loop carries, and that can have partial results. */
ReductionList loop_reductions(Arena *arena, const Nest *nest, const Node *loop);
