/* Lanes that lie a few elements apart, as the colours of pixels do, move as whole vectors and are shuffled. */
#pragma once

#include "ir/ir.h"

/* Up to this stride, that beats moving each lane. */
enum { MAX_DENSE_STRIDE = 4 };

/* One of the vectors that together cover a load's lanes. The last is moved back, so as to end at the last lane. */
typedef struct {
  int start;            /* in elements, from the first lane */
  int picks[MAX_LANES]; /* of the result so far followed by this vector; the first vector is itself the result so far */
} DensePart;
typedef LIST(DensePart) DensePartList;

DensePartList dense_parts(Arena *arena, int lanes, int stride);

/* Stores that fill each other's gaps become stores of adjacent elements.
 *
 *   A[ramp(x, 1, 4)][0] = a          A[x][ramp(0, 1, 4)] = [a, b, 0, 4, 1, 5]
 *   A[ramp(x, 1, 4)][1] = b    =>    A[x][ramp(4, 1, 4)] = [a, b, 2, 6, 3, 7]
 *
 * Only back ends know the form on the right: an EXPR_ARRAY that holds two vectors, and then for each of its lanes a
 * literal that picks one of theirs. */
const Function *interleave_stores(Arena *arena, const Function *function);
