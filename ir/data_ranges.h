/* Which made-up data keeps a kernel's subscripts within bounds and its divisors away from zero.
 *
 * Interval arithmetic carries a trial range for each array through the body, and bisection finds the widest that fits.
 * It is a heuristic: it ignores guards, and what the kernel itself writes to its parameters. */
#pragma once

#include "ir/arguments.h"

typedef struct {
  double least, greatest;
  bool sorted; /* both ends of some loop come from it, as from the row pointers of a sparse matrix */
} DataRange;

/* One for each parameter. Where nothing constrains them, floats get 0.25 to 1.25 and integers 0 to 99. */
const DataRange *data_ranges(Arena *arena, const Function *kernel, const Argument *arguments);
