/* Seeded random kernels, as text. Each is valid, and at any sizes stays in bounds and never divides by zero.
 *
 * The kernel is called `k`. Its first parameters are the sizes `n` and `m`, which must not be negative, and `d`, which
 * may be anything from -3 to 3. Its `setup` must run first. What a `reduce` clause reorders is exact in any order, so
 * every schedule gives the same bits. Each parameter, statement and helper has a line to itself. */
#pragma once

#include "ir/arena.h"

/* Without any of these a kernel is unit-stride rectangular loops over affine accesses to floats. */
typedef enum {
  WITH_TRIANGLES = 1 << 0,   /* bounds that name outer counters, min, max and divisions */
  WITH_STEPS = 1 << 1,       /* literal steps of either sign, and inclusive ranges */
  WITH_CLAUSES = 1 << 2,     /* run-time steps, at_least_once, while, final */
  WITH_SKEWED = 1 << 3,      /* subscripts such as i + j, 2 * i, n - i and i / 2 */
  WITH_INDIRECT = 1 << 4,    /* subscripts and bounds that are read from memory */
  WITH_FLAT = 1 << 5,        /* subscripts such as i * row + j */
  WITH_BRANCHES = 1 << 6,    /* `if` and `?:`, on counters and on data */
  WITH_LOCALS = 1 << 7,      /* let, var and local arrays */
  WITH_TYPES = 1 << 8,       /* integers of any width, and both floats at once */
  WITH_LIBM = 1 << 9,        /* functions whose last bit depends on the library */
  WITH_REFERENCES = 1 << 10, /* scalars by reference, and optional parameters */
  WITH_REDUCE = 1 << 11,
  WITH_SECTIONS = 1 << 12,   /* array assignment, forall and where */
  WITH_CONTAINERS = 1 << 13, /* const, func, reduction, assign and return */
  WITH_REGIONS = 1 << 14,    /* offload */
  WITH_EVERYTHING = (1 << 15) - 1,
} KernelFeature;

/* Each kernel uses a random few of the features, so that most stay simple enough for steps to apply. */
const char *random_kernel(Arena *arena, uint64_t *seed, unsigned features);
/* Awkward sizes, as "n=7,m=1,d=-2". They grow with `scale`, from 0 to 2. */
const char *random_sizes(Arena *arena, uint64_t *seed, int scale);
