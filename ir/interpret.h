/* Runs IR of any stage directly. It is the tests' oracle, so it shares no logic with the passes that it judges.
 *
 * Lane loops and parallel loops run serially, and OP_THREADS is 3. An `undefined` variable starts as NaN, or as a
 * pattern of bits. The threads of a GPU block run in turn from one barrier to the next; each iteration of a cooperative
 * loop counts as another thread's, and no barrier is implied around it. */
#pragma once

#include "ir/arguments.h"

typedef struct {
  uint64_t seed;     /* of random() */
  int64_t max_steps; /* fail with FAILURE_MEASUREMENT after about this many statements; 0 for no limit */
  /* Called for each element of a reference that is read or written, in order of execution. May be NULL. */
  void (*trace)(void *context, const Stmt *stmt, const Symbol *symbol, int64_t element, bool write);
  void *context;
} InterpretOptions;

/* Fails with FAILURE_INPUT, at the source's location, on
 * - a subscript out of bounds, a division by zero, a use of an absent optional, or mismatched shapes;
 * - a race: two iterations of a parallel or block loop, or two threads with no barrier between, touch one element that
 *   no reduce clause covers, and one of them writes it;
 * - a barrier that only some threads reach, memory used on the wrong side of a launch (which may read the host's
 *   scalars and constants), or a device or shared element that nothing wrote ending up in a result.
 * `options` may be NULL. */
bool interpret(const Function *function, const Argument *arguments, const InterpretOptions *options,
               Diagnostic *diagnostic);

/* The value of a scalar expression over the function's parameters and constants. */
bool interpret_expr(const Function *function, const Argument *arguments, const Expr *expr, Value *value,
                    Diagnostic *diagnostic);
/* A constant's elements, computed from its initialiser. */
const void *interpret_constant(Arena *arena, const Symbol *constant, Diagnostic *diagnostic);
