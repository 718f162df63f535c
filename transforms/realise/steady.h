/* Finds the steady state of a loop or a register tile: which way each of its guards usually goes, and when they all go
 * that way in every lane. Clamps such as max(j - 1, 0) count as guards. */
#pragma once

#include "transforms/realise/passes.h"

/* Where a statement stands. */
typedef struct {
  Facts facts;
  Block loops;        /* around it, outermost first, without lane loops */
  IntervalList lanes; /* of the jam and vector loops around it */
  SymbolList varying; /* other names around it that may differ between those lanes */
} Place;

typedef struct {
  const Expr *from, *to;
  bool tested; /* it may rest on the steady state's `test`, and not on its range alone */
} Decision;

typedef struct {
  LIST(Decision) decisions;
  /* They hold where `test` does and, for a loop, its counter is in lo .. hi. Each is the same in every lane, and NULL
   * if it would demand nothing. */
  const Expr *test, *lo, *hi;
} Steady;

/* The place inside a loop of any kind, and after a `let`. */
Place place_in_loop(Place place, const Stmt *loop);
Place place_after_let(Place place, const Stmt *let);
bool place_varies(Place place, const Expr *expr);

/* For a serial loop with only lane loops inside. Gives no `test` unless `may_test`. */
Steady steady_iterations(Place place, const Stmt *loop, bool may_test);
/* For a lane loop. Gives only a `test`. */
Steady steady_tile(Place place, const Stmt *loop);
/* The block as it runs in the steady range, where the test is known to have passed or is not. */
Block steady_block(Arena *arena, Steady steady, bool passed, Block block);
