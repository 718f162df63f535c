/* The tests with which a kernel's entry picks among its tuned schedules and the source order.
 *
 * Each is an expression over the by-value parameters of `kernel`, which is canonical. It reads no memory, cannot trap,
 * and takes a few nanoseconds. A schedule's sizes are what arguments_shape makes of its `set`. */
#pragma once

#include "ir/arguments.h"

/* About how many operations a call runs, as an f64, so that it cannot overflow. */
const Expr *dispatch_work(Arena *arena, const Function *kernel);

/* Whether a call is too small to pay for the threads, buffers or edges of `scheduled`, the kernel at STAGE_REALISED.
 * So is one with less work than the sizes `least`, if they are given. Never true at the sizes that it was `tuned` for,
 * nor with more work. NULL if no call is too small. */
const Expr *dispatch_too_small(Arena *arena, const Function *kernel, const Function *scheduled, const Argument *tuned,
                               const Argument *least);

/* Whether any size is below its value in `least`, of those that are lower there than in `tuned`. NULL if none are. */
const Expr *dispatch_too_thin(Arena *arena, const Function *kernel, const Argument *tuned, const Argument *least);

/* Whether a call is at least as near to `sizes[chosen]` as to each later entry, by the ratios of the integer parameters
 * in which the entries differ. So the first entry whose test holds is the nearest. NULL, for always, if there is
 * nothing to compare, as for the last entry. */
const Expr *dispatch_nearest(Arena *arena, const Function *kernel, const Argument *const *sizes, int count, int chosen);
