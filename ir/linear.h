/* Index arithmetic as linear forms, and what follows from them: differences, strides and symbolic bounds.
 * Forms wrap as i64 does. Bounds assume that nothing wraps, which a scheduled kernel's assumptions guarantee. */
#pragma once

#include "ir/ir.h"

typedef struct {
  int64_t coefficient;
  const Expr *atom; /* anything that is not a sum or a literal multiple */
} Term;

/* constant + the sum of the terms. No two atoms are equal, and no coefficient is 0. */
typedef struct {
  int64_t constant;
  LIST(Term) terms;
} Linear;

/* Of a scalar i64 expression. */
Linear linear_of(Arena *arena, const Expr *expr);
/* a + factor * b */
Linear linear_add(Arena *arena, Linear a, int64_t factor, Linear b);
const Expr *linear_expr(Arena *arena, Linear linear);

/* Never negative; 0 only if both are. Neither may be the least i64. */
int64_t greatest_common_divisor(int64_t a, int64_t b);

/* Writes expr as coefficient * symbol + rest. False if the symbol also occurs in another way. `rest` may be NULL. */
bool linear_split(Arena *arena, const Expr *expr, const Symbol *symbol, int64_t *coefficient, const Expr **rest);
/* Whether a - b is a constant. */
bool linear_difference(Arena *arena, const Expr *a, const Expr *b, int64_t *difference);
/* Of a periodic index such as `(j + n - 1) % n`: what it equals wherever that lies in 0 .. n, here `j - 1`. NULL for
 * any other expression. */
const Expr *linear_unwrap(Arena *arena, const Expr *expr);

/* A symbol with the least and the greatest value that it takes. */
typedef struct {
  const Symbol *symbol;
  const Expr *least, *greatest;
} Interval;
typedef LIST(Interval) IntervalList;

/* Of the counter of a loop whose step is a literal. */
Interval loop_interval(Arena *arena, const Stmt *loop);

typedef enum { BOUND_LOWER, BOUND_UPPER } BoundSide;

/* An inclusive bound on an i64 expression that names none of the intervals' symbols; an interval's ends may name
 * earlier ones. Sees through sums, literal multiples and divisors, min, max and `?:`. NULL if there is none. */
const Expr *expr_bound(Arena *arena, const Expr *expr, IntervalList intervals, BoundSide side);
