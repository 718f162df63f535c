/* From IR expressions to isl's functions, sets and access relations. */
#pragma once

#include "transforms/polyhedral/model.h"

/* Parameters stay within this bound, by assumption. Expressions that could then pass INDEX_LIMIT are not affine. */
#define PARAMETER_LIMIT ((int64_t)1 << 36)
#define INDEX_LIMIT ((int64_t)1 << 52)

typedef struct {
  Model *model;
  Arena *arena;
  SymbolList counters;      /* one for each dimension */
  const double *magnitudes; /* a bound on each counter; NULL for PARAMETER_LIMIT */
  isl_set *domain;
  bool open; /* new parameters may be added to the model */
} AffineScope;

bool expr_is_invariant(const Model *model, const Expr *expr);
/* A bound on the expression's size, or INFINITY if it is not affine. */
double affine_magnitude(const AffineScope *scope, const Expr *expr);
/* NULL if it is not affine. */
isl_pw_aff *affine_value(const AffineScope *scope, const Expr *expr);
/* The points of the scope's space where the condition holds; NULL if it is not affine. */
isl_set *affine_condition(const AffineScope *scope, const Expr *condition);

/* The statement's accesses to what it does not declare itself, with reads before the writes that they feed. */
AccessList affine_accesses(const AffineScope *scope, const Stmt *stmt);
