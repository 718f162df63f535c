/* The built-in space for a GPU. It works down the tree of loops, and decides for each whether it runs on the host or on
 * the device, and there picks one structure:
 *
 *   points      independent loops become blocks and threads, with a register tile for each thread; the loops inside
 *               stay serial, and what they read may be staged in shared memory (gpu_points.c)
 *   rows        a block for each iteration, whose threads share out the loops inside
 *   total       a reduction's own loop becomes blocks and threads
 *   distribute  fission into perfect nests, and go on with each
 *   inside      the loop stays on the host, around the launches of those inside it
 */
#pragma once

#include "search/band.h"

void gpu_space(Builder *builder);

/* The leading axes of the band that are nested with nothing between them, and so can be put in any order. */
int count_nested_axes(const Builder *builder, const Band *band);
/* Of those, the independent ones. */
int count_point_axes(const Builder *builder, const Band *band);
/* The structure `points`. False if a step that it needs is refused. */
bool map_points(Builder *builder, const Band *band);
/* Whether neighbouring threads of `points` would read memory far apart, with nothing to reuse. */
bool points_would_scatter(Builder *builder, const Band *band);
/* Lanes in a 16-byte vector of the band's elements, or as many as the config allows. */
int64_t decide_gpu_width(Builder *builder, const Band *band, const char *name, bool likely);
