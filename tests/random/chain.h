/* Seeded random steps, read from the table of their types. */
#pragma once

#include "transforms/pipeline.h"

/* For a chain that has `length` steps so far. */
const StepType *random_step_type(Arena *arena, uint64_t *seed, int length);
/* A well-formed step on the nest's live loops, legal or not, in step_of's words. NULL if there is no loop for it.
 * `sizes`, as in "n=7,m=1", are what it may specialise for. */
const char *random_step(Arena *arena, uint64_t *seed, const Nest *nest, const StepType *type, const char *sizes);

/* The steps, in the same words, of a candidate that a search proposes for large sizes, a random machine and made-up
 * times. These go deeper than random steps do. False if the search fails. */
bool searched_steps(Arena *arena, uint64_t *seed, const Prepared *prepared, StringList *steps, Diagnostic *diagnostic);
