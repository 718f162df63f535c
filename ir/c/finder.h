/* Finds the counted loop in a `while`.
 *
 * The body is first tried with a placeholder for each variable that it sets. That shows which move by a fixed step, and
 * which pointers trade places. The part of the condition that limits the former then gives the range:
 *
 *   i = 0; p = a                                       for i in 0 .. n while a[2 * i] > 0 { S(a[2 * i]) }
 *   while (i < n && *p > 0) { S(*p); i++; p += 2 }  =>
 */
#pragma once

#include "ir/c/raiser.h"

typedef struct Mover Mover;
struct Mover {
  const Symbol *variable, *placeholder;
  const Expr *start; /* an i64: a pointer, or an integer's value; NULL if it has none */
  const Expr *base;  /* of a pointer */
  const Expr *tried, *end;
  const Expr *step; /* NULL unless it is fixed */
  bool wraps;
  const Mover *source; /* the pointer whose place it takes */
};

typedef struct {
  Raiser *raiser;
  Arena *arena;
  const Stmt *raw;
  SymbolList written, placeholders;
  LIST(Mover) movers;
  ExprList tests; /* raw, and in order: what the range does not cover */

  Symbol *counter;
  const Mover *leader; /* whose values the counter takes; if NULL, it counts from 0 */
  const Expr *lo, *step;
  const Expr *last; /* inclusive; NULL if nothing limits it */
} Finder;

/* movers.c */

/* The flag of a test `!flag`, or NULL. */
const Symbol *tested_flag(const Expr *test);
void find_movers(Finder *finder);
void set_placeholders(Finder *finder);
/* Finds each mover's `end`, and its `step` or `source`. */
void try_body(Finder *finder);
bool names_placeholder(const Finder *finder, const Expr *expr);
/* The start as an i64 that is right in the variable's own bits, and wholly so if it does not wrap. */
const Expr *start_value(const Finder *finder, const Mover *mover);
/* After how many iterations a pointer that trades places is back; 0 for any other mover. */
int period_of(const Mover *mover);

/* limits.c */

/* Sets the counter's range, and leaves in `tests` what that does not cover. */
void find_range(Finder *finder);
bool is_downward(const Finder *finder);
const Expr *iterations_before(const Finder *finder);
/* The i64 that a steady variable holds after that many iterations, and in the counter's own. */
const Expr *value_after(const Finder *finder, const Mover *mover, const Expr *iterations);
const Expr *value_now(const Finder *finder, const Mover *mover);
