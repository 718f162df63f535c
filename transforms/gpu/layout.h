#pragma once

#include "transforms/gpu/launch.h"

/* Flattens the launch's shared arrays. What one thread reads together becomes adjacent, so that it is one wide load,
 * and rows are padded until a warp's accesses fall into different banks, as far as shared memory allows. */
void lay_out_shared(Arena *arena, Launch *launch);

int64_t shared_bytes(SymbolList shared);
