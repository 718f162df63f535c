/* Memory straight from the system, for what is large or needs pages of its own. */
#pragma once

#include "ir/arena.h"

#include <sys/mman.h>

/* Private zeroed pages, which die with the arena; NULL if the system refuses. The last two arguments are mmap's, and
 * `flags` may be 0. */
void *pages_map(Arena *arena, size_t bytes, int protection, int flags);
