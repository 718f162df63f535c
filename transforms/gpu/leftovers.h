#pragma once

#include "ir/ir.h"

/* Moves small host statements into launches of one thread, where the data that they touch would otherwise be copied to
 * the host and back: a pivot or a boundary between two launches. Any choice is right; this one saves copies.
 * `resident` are the symbols that live on the device from the start. */
Block move_leftovers(Arena *arena, Block body, SymbolList resident);

/* What the launches in the block keep in device memory: the arrays that they access and the scalars that they write. */
SymbolList device_symbols(Arena *arena, Block block);
