/* Scheduling a perfect nest around its register tile: loop order, cache tiles, threads and packing. */
#pragma once

#include "search/band.h"
#include "search/space.h"

void schedule_band(Builder *builder, const Band *band, Scope scope);

/* Packs one of the band's streams at the loop. `taken` has a flag for each of the band's reads, and marks those that
 * earlier packs have replaced, which the step no longer counts. */
void pack_stream(Builder *builder, const Band *band, int index, const char *loop, bool *taken);
/* Multiples of `granule` that cut the extent into even tiles, whose number is a multiple of `team`. The first is the
 * nearest to `wanted`. */
NumberList tile_sizes_around(Arena *arena, int64_t wanted, int64_t extent, int64_t granule, int team);
