/* A nest as text, for people. */
#pragma once

#include "transforms/pipeline.h"

/* The tree, with handles, marks, statement names and source lines, and what each loop carries. */
const char *nest_explain(Arena *arena, const Nest *nest);
/* The same after a step, less the outermost loops and statements at either end that it left alone. */
const char *nest_explain_change(Arena *arena, const Nest *before, const Nest *after);
/* For each loop: the steps that it allows, what blocks the others, and what would free it: another order of
 * rounding, private work arrays, or fission. Each claim is proved by applying the step. */
const char *kernel_advise(Arena *arena, const Prepared *prepared);
