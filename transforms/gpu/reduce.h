/* Reductions across the threads of a block and across the blocks of a grid. Partial results are combined in a fixed
 * order, so a schedule gives the same bits in every run. Only a sum that threads scatter over an array is atomic. */
#pragma once

#include "transforms/gpu/launch.h"

/* Statements to put around the code whose updates were redirected to partial results. */
typedef struct {
  Block before, after;
} Surround;

/* Makes `body`, which each of the first `active` threads runs, update a variable of its own. `after` combines those in
 * shared memory, which it adds to the launch, and is for all its threads. A scattered sum joins the launch's reduce
 * clause instead. */
bool reduce_over_threads(Arena *arena, FpMode fp, Reduction reduction, int active, Launch *launch, Block *body,
                         Surround *surround, Diagnostic *diagnostic);

/* Makes `body`, which each block runs, update a result of its own in device memory. `grid` are all the block loops, and
 * `reducing` those that carry the reduction. The surround is host code, with block and thread loops yet to be formed.
 */
bool reduce_over_blocks(Arena *arena, FpMode fp, Reduction reduction, Block grid, Block reducing, Block *body,
                        Surround *surround, Diagnostic *diagnostic);

/* Refuses a launch that has other accesses to what it sums atomically. `marked` are the loops that it came from. */
bool check_atomic_sums(const Launch *launch, const Stmt *marked, Diagnostic *diagnostic);

/* A declared reduction's identity may change the value that it is combined with, as 0 does for the greatest magnitude.
 * So block and thread loops reduce into a variable of their own, which reaches the target only if an update has run. */
bool isolate_declared_reductions(Arena *arena, FpMode fp, Block *body, Diagnostic *diagnostic);
