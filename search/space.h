/* The built-in space for a CPU. It works down the tree of loops, and picks one structure for each:
 *
 *   distribute  fission into perfect nests, and go on with each
 *   band        a perfect nest: order, cache tiles, threads, a register tile and packing (band.h)
 *   rows        keep an imperfect nest whole, with threads or lanes on its outer loop (rows.h)
 *   strips      tile the loop, and distribute it within each tile (rows.h)
 *   skew        fuse and skew what is inside until it can be tiled together with the loop (tiling.h)
 *   split       tile the loop, and split off what its tiles do to other tiles (tiling.h)
 *   pivot       split the loops inside at this loop's counter (tiling.h)
 *   swap        interchange two sequential loops, if that frees the inner one
 *   join        fuse a free loop of each nest inside, and move it outward
 *   threads     only put the loop on threads, and leave the rest to LLVM
 *   inside      leave the loop alone, and go on with those inside it
 *
 * Everything follows from what loops carry, their extents and the strides of accesses. */
#pragma once

#include "search/builder.h"

/* What the loops around have already done. */
typedef struct {
  bool threaded;
  int width;      /* of the vector loop around, or 0 */
  int jam;        /* the product of the jam factors around, or 0 */
  bool lanes;     /* some loop around will be vectorized or jammed */
  bool tiled;     /* for the caches */
  bool staggered; /* each row starts an iteration after the one before, so neighbours can be jammed */
  bool in_panel;  /* of a solver */
  bool unfused;   /* the loops inside stand apart on purpose */
  bool settled;   /* this loop was just made by fusion or fission, which must not be undone or repeated */
} Scope;

void cpu_space(Builder *builder);
void schedule_loop(Builder *builder, const char *handle, Scope scope);
/* The same for each loop directly inside, once it is decided which to fuse. */
void schedule_children(Builder *builder, const Node *parent, Scope scope);
/* The same for each of the parts that distribution made. */
void schedule_parts(Builder *builder, StringList handles, Scope scope);
/* The same for a top-level nest, which may also stay untouched. */
void schedule_nest(Builder *builder, const char *handle);
