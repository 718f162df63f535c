/* Keeps what an innermost loop has read or written in registers, for its other loads and its next iteration.
 *
 *   for s in 0 .. m {                            var held = slide(.., A[ramp(0)], 2)
 *     B[ramp(4 * s + 1)] =                       for s in 0 .. m {
 *       A[ramp(4 * s)] +                  =>       let ahead = A[ramp(4 * s + 2)]
 *       A[ramp(4 * s + 1)] +                       B[ramp(4 * s + 1)] = slide(held, ahead, 2) + slide(held, ahead, 3) +
 * ahead A[ramp(4 * s + 2)] }                       held = ahead }
 *
 * No element is read that the iteration did not access. Vectors that cross rows, as on the diagonals of a dynamic
 * program, are loaded first and stored last, so that both can be transposed. */
#pragma once

#include "ir/ir.h"

/* Does so in the realised function, at or inside these loops. A function with launches stays as it is. */
const Function *carry_elements(Arena *arena, const Function *function, StringList handles);
