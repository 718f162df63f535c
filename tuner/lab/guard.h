/* A copy of a function that tests every subscript and divisor, at nearly the speed of compiled code.
 *
 *   A[s]    =>    A[u64(s) < u64(extent) ? s : trap[site]]
 *
 * `trap` is a further parameter that points at unmapped memory, so the address of the fault tells which test failed. */
#pragma once

#include "ir/arguments.h"

typedef struct {
  const Function *function;
  ExprList sites; /* the access or division behind each test */
} Guarded;

/* Of a canonical function. */
Guarded guard_function(Arena *arena, const Function *function);
/* The arguments of the guarded function, from those of the original. */
const Argument *guard_arguments(Arena *arena, const Guarded *guarded, const Argument *arguments);
/* Fails with what a fault at this address means. */
bool guard_explain(Arena *arena, const Guarded *guarded, uintptr_t address, Diagnostic *diagnostic);
/* Whether the function divides integers by anything but a literal, or reads an optional parameter. */
bool guard_finds_hazard(const Function *function);
