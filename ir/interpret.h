/* Runs IR of any stage directly. It is the oracle of the tests, so it shares no logic with the passes that it judges.
 */
#pragma once

#include "ir/arguments.h"

typedef struct {
  uint64_t seed;     /* of random() */
  int64_t max_steps; /* fail after about this many statements; 0 for no limit */
  /* Called for each element of a reference that is read or written, in order of execution. May be NULL. */
  void (*trace)(void *context, const Stmt *stmt, const Symbol *symbol, int64_t element, bool write);
  void *context;
} InterpretOptions;

/* Fails with FAILURE_INPUT, at the source's location, on a subscript out of bounds, a division by zero, a read of an
 * absent optional, or mismatched shapes. `options` may be NULL. */
bool interpret(const Function *function, const Argument *arguments, const InterpretOptions *options,
               Diagnostic *diagnostic);

/* The value of a scalar expression over the function's by-value parameters and constants. */
bool interpret_expr(const Function *function, const Argument *arguments, const Expr *expr, Value *value,
                    Diagnostic *diagnostic);
/* A constant's elements, computed from its initialiser. */
const void *interpret_constant(Arena *arena, const Symbol *constant, Diagnostic *diagnostic);
