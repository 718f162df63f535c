/* What the enclosing loops and guards say about indices, and what follows from it.
 *
 * An index is an i64 expression that cannot wrap inside a scheduled nest, by the kernel's assumptions: small literals,
 * parameters, counters and widened narrow integers, under sums, small multiples, min, max, division by a literal
 * and `?:`. A value read from data is no index, unless the range of an enclosing scheduled loop names it. */
#pragma once

#include "ir/linear.h"

typedef struct Fact Fact;
typedef struct Trust Trust;

/* Start with {.arena = arena}. It is a value: each function below leaves its argument as it was. */
typedef struct {
  Arena *arena;
  const Fact *known;
  const Trust *trust;
  int *effort; /* the steps left to all proofs together; NULL for no such limit */
} Facts;

/* No facts, and a limit on effort that keeps a whole pass to some tens of milliseconds. */
Facts facts_for_pass(Arena *arena);

bool facts_is_index(Facts facts, const Expr *expr);
/* If the condition orders two indices (<, <=, > or >=), gives a form that is at least 0 exactly where it holds. */
bool facts_margin(Facts facts, const Expr *condition, Linear *margin);

/* The facts after a `let`, in the body of a `for`, and where a condition has the given value. */
Facts facts_after_let(Facts facts, const Symbol *symbol, const Expr *value);
Facts facts_in_loop(Facts facts, const Stmt *loop);
Facts facts_given(Facts facts, const Expr *condition, bool value);

/* Whether a form over indices is certainly at least 0. The effort is bounded, so false proves nothing. */
bool facts_prove(Facts facts, Linear margin);
/* Likewise for a + offset <= b. */
bool facts_order(Facts facts, const Expr *a, int64_t offset, const Expr *b);
/* The form that is at least 0 exactly where this one is not. */
Linear margin_negate(Arena *arena, Linear margin);
