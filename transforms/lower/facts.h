/* Inequalities between i64 expressions, and a small prover for what follows from them. It is sound, and gives up
 * quickly. Two equal expressions are taken to have one value, so the caller leaves out loads that may change. */
#pragma once

#include "ir/linear.h"

/* low + gap <= high, in unbounded integers. */
typedef struct {
  Linear low, high;
  int64_t gap;
} Fact;

/* To forget what was learnt in a scope, put `known.count` back. */
typedef struct {
  Arena *arena;
  bool may_wrap; /* see through a sum only once it is proved not to wrap */
  LIST(Fact) known;
} Facts;

typedef enum { ORDER_AT_MOST, ORDER_BELOW } Order;

void facts_add(Facts *facts, const Expr *low, Order order, const Expr *high);
void facts_add_equal(Facts *facts, const Expr *a, const Expr *b);
/* That the value lies between the pure ends of a range, if its step is a constant. */
void facts_add_range(Facts *facts, const Expr *value, const Expr *range);
/* Learns what it can from the pure parts of a condition. */
void facts_add_condition(Facts *facts, const Expr *condition, bool holds);

bool facts_prove(Facts *facts, const Expr *low, Order order, const Expr *high);
bool facts_prove_no_wrap(Facts *facts, const Expr *expr);
bool facts_contradict(const Facts *facts);
