/* Inequalities between i64 expressions, and a small prover for what follows from them. It is sound, and gives up
 * quickly. Two equal expressions are taken to have one value, so the caller leaves out loads that may change.
 * Unlike ir/facts.h, which serves scheduled nests, it can do without the assumption that indices do not wrap. */
#pragma once

#include "ir/linear.h"

/* low + gap <= high, in unbounded integers. */
typedef struct {
  Linear low, high;
  int64_t gap;
} Inequality;

/* To forget what was learnt in a scope, put `known.count` back. */
typedef struct {
  Arena *arena;
  bool may_wrap; /* see through a sum only once it is proved not to wrap */
  LIST(Inequality) known;
} Prover;

typedef enum { ORDER_AT_MOST, ORDER_BELOW } Order;

/* A copy in an arena of its own, which the caller destroys: for questions that are asked by the thousand. */
Prover prover_borrow(const Prover *prover);

void prover_add(Prover *prover, const Expr *low, Order order, const Expr *high);
void prover_add_equal(Prover *prover, const Expr *a, const Expr *b);
/* That the value lies between the pure ends of a range, if its step is a constant. */
void prover_add_range(Prover *prover, const Expr *value, const Expr *range);
/* Learns what it can from the pure parts of a condition. */
void prover_add_condition(Prover *prover, const Expr *condition, bool holds);
/* Learns what holds after a `let`, in the body of a `for`, or on one side of an `if`. */
void prover_enter(Prover *prover, const Stmt *stmt, bool holds);

bool prover_proves(Prover *prover, const Expr *low, Order order, const Expr *high);
/* That a loop over the range takes the value. */
bool prover_proves_in_range(Prover *prover, const Expr *value, const Expr *range);
bool prover_is_contradicted(const Prover *prover);
