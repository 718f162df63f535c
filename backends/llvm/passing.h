/* How C passes parameters, by the conventions of x86-64 and AArch64. LLVM leaves structs to its front ends. */
#pragma once

#include "backends/llvm/lowering.h"
#include "ir/c/raw.h"

/* How one C parameter arrives: as `count` of LLVM's, which together hold a struct's bytes unless it is `indirect`. */
typedef struct {
  LLVMTypeRef types[2];
  int count;
  bool indirect, on_stack, unknown;
} Passing;

typedef struct {
  int integers, floats;
} Registers;

/* Of the next parameter. `used` counts the registers of those before it, and starts as zeros. */
Passing passing_of(Unit *unit, const CType *type, Registers *used);
