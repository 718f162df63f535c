/* Finds the rows in flat subscripts: a[i * ld + j - 1] is a[i][j - 1], assuming that 0 <= j - 1 < ld throughout.
 * An access that does not fit the rows of the others gets a quotient and a remainder, which is always right. */
#pragma once

#include "ir/rows/solver.h"

/* One access to an array, as its subscripts are found from the innermost outwards. */
typedef struct {
  const Expr *load;
  const Scope *scope;
  Polynomial rest; /* in units of the rows found so far */
  ExprList subscripts;
} FlatAccess;
typedef LIST(FlatAccess) FlatAccessList;

/* A loop that runs over whole rows, and should be two. */
typedef struct {
  const Symbol *counter;
  const Expr *extent;
} Renesting;
typedef LIST(Renesting) RenestingList;

/* `shift` was added to the source's subscripts, which then lie from `first` to `last`. */
typedef struct {
  const Expr *extent, *shift, *first, *last;
} Dimension;
typedef LIST(Dimension) DimensionList; /* innermost first */

typedef struct {
  Solver *solver;
  FlatAccessList accesses;
  RenestingList *renestings;
  bool may_shift;
  DimensionList dimensions;
} Rows;

/* Splits off one more dimension of this extent, whose subscripts stay below `limit`. False unless all of them do. */
bool rows_split_exactly(Rows *rows, const Expr *extent, const Expr *limit, bool declared);
/* Splits off all the dimensions that `declared` strides, in elements, or else the subscripts themselves, suggest. */
void rows_find(Rows *rows, ExprList declared, bool only_declared);
