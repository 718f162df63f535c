/* Forms in the IR for which every back end has better code. */
#pragma once

#include "backends/backend.h"
#include "ir/map.h"

typedef struct {
  const Symbol *symbol;
  const Expr *value;
} KnownValue;
typedef LIST(KnownValue) KnownValueList;

/* Appends the values that `name == integer && ...` fixes wherever it holds. */
void condition_fixes(Arena *arena, const Expr *condition, KnownValueList *known);
bool loop_is_threaded(const Stmt *stmt);
/* x86 orders streamed stores only by a fence. A thread needs one before it starts others, after its share of a parallel
 * loop, and before it returns, if this holds for the code that it has run. */
bool needs_store_fence(const Cpu *cpu, Block block);

/* How much is left for another optimiser to do. PARTLY: some innermost loop is as the source wrote it. */
typedef enum { SCHEDULED_NOWHERE, SCHEDULED_PARTLY, SCHEDULED_FULLY } Scheduling;

Scheduling scheduling_of(const Function *function);

/* A bound on a parameter's absolute value, from an assumption such as `n >= 0 && n <= 1000`; else infinity. */
double assumed_magnitude(const Function *function, const Symbol *parameter);
/* The set of the function's values that stay far from the ends of i64, as counters and sizes do. */
const Map *moderate_values(Arena *arena, const Function *function);

/* An i64 scalar or vector whose lane l is base + l * stride. */
typedef struct {
  const Expr *base, *stride;
} Ramp;

/* `definition` gives the value of a `let`, or NULL if the code at hand could not evaluate it again. */
typedef struct {
  Arena *arena;
  const Expr *(*definition)(void *context, const Symbol *symbol);
  void *context;
  const Map *moderate; /* may be NULL */
} RampFinder;

bool find_ramp(RampFinder finder, const Expr *expr, Ramp *ramp);

/* A comparison of two ramps is that of lane * stride with right - left. With the distance clamped to an i16 it can be
 * made in narrow lanes, where i64 ones would take several registers and then packing. It is found only if no lane can
 * wrap. */
typedef struct {
  const Expr *left, *right;
  int64_t stride;
} RampComparison;

bool find_ramp_comparison(RampFinder finder, const Expr *expr, RampComparison *comparison);
