/* Seeded random steps, read from the table of their types. */
#pragma once

#include "transforms/nest.h"

/* A well-formed step on the nest's live loops, legal or not, in step_of's words. NULL if there is no loop for it.
 * `sizes`, as in "n=7,m=1", are what it may specialise for. */
const char *random_step(Arena *arena, uint64_t *seed, const Nest *nest, const StepType *type, const char *sizes);
