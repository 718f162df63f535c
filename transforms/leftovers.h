/* Hands the nests that no step has given lanes back to the compiler's own vectorizer and unroller. Otherwise a schedule
 * that only adds threads or tiles would be many times slower than none. */
#pragma once

#include "transforms/nest.h"

/* The realised function, with the loops of such nests no longer `scheduled`. */
const Function *release_leftovers(Arena *arena, const Function *function, const Nest *nest);
