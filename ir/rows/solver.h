/* Reasoning about index arithmetic: polynomials, bounds, and the assumptions that make any integer a plain i64.
 * An invariant is a pure expression over the kernel's by-value parameters. A margin is an i64 that must be at least 0.
 */
#pragma once

#include "ir/arguments.h"
#include "ir/build.h"

#include "ir/linear.h"
#include "ir/walk.h"

typedef struct {
  Arena *arena;
  SymbolList invariants;
  SettingList settings; /* an assumption that these break is not made */
  ExprList margins;     /* what has been assumed */
  IntervalList data;    /* of variables and lets whose values are known to lie between invariants */
  bool wraps;           /* an i32 may, as in our own language; in C it cannot */
  bool blind;           /* bounds use neither those nor the ranges of types */
  ExprList atoms;       /* in the order that polynomials sort them by */
} Solver;

/* What holds around a statement, innermost first: a counter's range, whose ends may be NULL, or a condition. */
typedef struct Scope Scope;
struct Scope {
  const Scope *outer;
  Interval counter;
  const Stmt *loop;
  const Expr *condition;
  bool holds;
  bool implied; /* it only says that a loop runs, and is not worth making a bound longer */
};

/* polynomial.c */

typedef struct {
  int64_t coefficient;
  NumberList factors; /* positions in `atoms`, ascending */
} Monomial;
typedef LIST(Monomial) Polynomial;

Polynomial polynomial_of(Solver *solver, const Expr *expr);
const Expr *polynomial_expr(Solver *solver, Polynomial polynomial);
/* a + factor * b */
Polynomial polynomial_add(Solver *solver, Polynomial a, int64_t factor, Polynomial b);
/* Returns the quotient. A literal divisor leaves the constant that is nearest to 0. */
Polynomial polynomial_divide(Solver *solver, Polynomial dividend, Polynomial divisor, Polynomial *remainder);
/* The invariant by which each product of other atoms is multiplied. */
ExprList polynomial_strides(Solver *solver, Polynomial polynomial);
int polynomial_degree(Polynomial polynomial);
/* NULL unless it divides term by term. */
const Expr *divide_exactly(Solver *solver, const Expr *dividend, const Expr *divisor);
/* Likewise, but may assume that a parameter, such as a pitch in bytes, is a multiple of the size. */
const Expr *divide_bytes(Solver *solver, const Expr *bytes, int64_t size);

static inline bool expr_is_zero(const Expr *expr) {
  return expr->kind == EXPR_LITERAL && expr->value.integer == 0;
}
/* a + factor * b + constant, gathered. `b` may be NULL. */
const Expr *index_sum(Arena *arena, const Expr *a, int64_t factor, const Expr *b, int64_t constant);
const Expr *index_product(Arena *arena, const Expr *a, const Expr *b);
const Expr *index_floor_divide(Arena *arena, const Expr *dividend, int64_t divisor);
/* The min or max of two, either of which may be NULL, without operands that another settles. */
const Expr *index_extreme(Arena *arena, Op op, const Expr *a, const Expr *b);

/* bounds.c */

bool is_invariant(const Solver *solver, const Expr *expr);
const Scope *scope_given(Arena *arena, const Scope *outer, const Expr *condition, bool holds);
const Scope *scope_between(Arena *arena, const Scope *outer, Interval counter);
const Scope *scope_in_loop(Arena *arena, const Scope *outer, const Stmt *loop);
/* Sees each expression after its operands, and each statement before its body, with what holds there. */
typedef struct {
  Arena *arena;
  void (*expr)(void *context, const Scope *scope, const Expr *expr);
  void (*stmt)(void *context, const Scope *scope, const Stmt *stmt); /* may be NULL */
  void *context;
} ScopedVisitor;
void visit_scoped(const ScopedVisitor *visitor, const Scope *scope, Block block);
/* An invariant, or NULL if there is none. The range of a type of 32 bits counts only if `by_type` is set. */
const Expr *bound_of(Solver *solver, const Scope *scope, const Expr *expr, BoundSide side, bool by_type);

/* assumptions.c */

/* A margin is doubtful if the settings break it, or if, without them, every large size would. */
typedef enum { VERDICT_DOUBTFUL, VERDICT_OPEN, VERDICT_PROVEN } Verdict;

Verdict verdict_of(Solver *solver, const Expr *margin); /* NULL is doubtful */
/* False if it is doubtful. */
bool assume(Solver *solver, const Expr *margin);
/* Likewise for the whole range of an i64 within the scope. */
bool assume_fits(Solver *solver, const Scope *scope, const Expr *expr, Scalar scalar);
ExprList assumed_conditions(Solver *solver);

/* widen.c */

/* An operation can be marked as losing nothing: a cast whose operand fits, or a division of bytes into elements whose
 * operands have not wrapped. The mark is a field that only ranges use otherwise, and no finished kernel has one. */
const Expr *expr_mark_lossless(Expr *expr);
bool expr_is_lossless(const Expr *expr);

/* The integer's value, or a u64's bits, as an i64 whose arithmetic is done in i64 wherever that gives the same. */
const Expr *widen(Solver *solver, const Scope *scope, const Expr *expr);
/* Right only in the bits of the expression's own type. */
const Expr *widen_wrapping(Solver *solver, const Scope *scope, const Expr *expr);
/* An integer comparison between i64, or NULL. */
const Expr *widen_comparison(Solver *solver, const Scope *scope, const Expr *comparison);
/* An i64 whose value the type holds. */
const Expr *narrow_losslessly(Arena *arena, Scalar scalar, const Expr *value);
/* max(count, 0), where the first is all but certain to be the greater. */
const Expr *count_or_zero(Arena *arena, const Expr *count);
