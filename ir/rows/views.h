/* Lets the polyhedral model see a flat parameter as rows, so that its subscripts are affine:
 *
 *   A: f64[m * ld]                A: f64[m][ld], assuming n <= ld
 *   A[i * ld + j]         <=>     A[i][j]
 *
 * An array gets a view only if its rows need no assumption, or its own extent is a multiple of their length. */
#pragma once

#include "ir/ir.h"

typedef struct {
  const Symbol *flat, *rows; /* they have the same name */
} RowView;
typedef LIST(RowView) RowViewList;

/* `body` is the canonical kernel's, with the `let`s of its subscripts written out. Appends to both lists. */
Block views_introduce(Arena *arena, const Function *kernel, Block body, RowViewList *views, ExprList *assumptions);
/* For a block whose subscripts are scalars. */
Block views_remove(Arena *arena, Block block, RowViewList views);
