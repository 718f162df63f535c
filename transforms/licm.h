/* Scoped loop-invariant code motion, on IR of any stage from STAGE_CANONICAL on. Invariant lets, and the largest
 * invariant parts of other expressions, move out of as many loops as they can.
 *
 *   for i in 0 .. n                  let invariant = a * b
 *     y[i] += a * b + t[k]     =>    for i in 0 .. n
 *                                      y[i] += invariant + t[k]
 *
 * What can fault (an array's or an optional's load, an integer division) leaves only loops that surely run, and no
 * conditional. Nothing leaves an offload region or the loops of a launch. */
#pragma once

#include "ir/ir.h"

/* What may leave an `if`, or the lazy side of `?:`, `&&` and `||`: nothing, cheap operations, or all that is safe. */
typedef enum { NESTED_NONE, NESTED_CHEAP, NESTED_AGGRESSIVE } NestedHoisting;

typedef struct {
  /* Hoist only out of loops with such an ancestor: kernel, offload, for, if, forall, where, or a handle. NULL: all. */
  const char *only_inside;
  NestedHoisting nested;
} LicmScope;

/* Also sets `hoisted`. */
const Function *licm_function(Arena *arena, const Function *function, LicmScope scope);
