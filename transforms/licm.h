/* Scoped loop-invariant code motion, on IR of any stage from STAGE_CANONICAL on. */
#pragma once

#include "ir/ir.h"

typedef enum { NESTED_NONE, NESTED_CHEAP, NESTED_AGGRESSIVE } NestedHoisting;

typedef struct {
  /* Hoist only out of loops with such an ancestor: kernel, offload, for, if, forall, where, or a handle. NULL: all. */
  const char *only_inside;
  NestedHoisting nested;
} LicmScope;

/* Also sets `hoisted`. */
const Function *licm_function(Arena *arena, const Function *function, LicmScope scope);
