/* Dependences by brute force: records every access that a run makes to the kernel's arrays, and checks that another run
 * makes conflicting ones in the same order. It knows nothing of isl, or of how steps work.
 *
 * An access is identified by its statement's place in the source, its element and whether it writes. Where several
 * share all that, the k-th of one run is the k-th of the other. Those that a pass has added, merged or dropped match
 * nothing, and are not judged. */
#pragma once

#include "ir/interpret.h"

typedef struct {
  const Stmt *stmt;
  const Symbol *symbol;
  int64_t element;
  bool write;
} Event;

typedef struct {
  Arena *arena;
  LIST(Event) events;
} Trace;

/* For InterpretOptions, with a Trace as the context. */
void trace_record(void *trace, const Stmt *stmt, const Symbol *symbol, int64_t element, bool write);

typedef struct {
  int64_t accesses, judged;
} Coverage;

/* Describes a pair of accesses that `actual` has swapped, or returns NULL. Integers, and symbols that a `reduce` clause
 * of the kernel names, may be updated in any order and are left out. `by_operands` also tells writes apart by the
 * elements that their statement has just read, which suits code without vectors. */
const char *trace_violation(Arena *arena, const Function *kernel, const Trace *expected, const Trace *actual,
                            bool by_operands, Coverage *coverage);
