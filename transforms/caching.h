/* Tells the caches what realised code will do next. No result depends on it. */
#pragma once

#include "transforms/nest.h"

/* Carries out the nest's `stream` and `prefetch` steps, in its realised function. A function
 * with launches stays as it is. */
const Function *advise_caches(Arena *arena, const Function *function, const Nest *nest);
