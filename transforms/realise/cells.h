/* Covers the elements that one iteration of an innermost loop accesses with whole registers.
 *
 * A line is the elements that an access would reach if it had lanes without end: a row, a column or a diagonal. The
 * cells of a line lie side by side. Each store fills one, and each load lies in one or across two. */
#pragma once

#include "ir/ir.h"

/* Where an access starts, from the first of its family. */
typedef struct {
  int64_t family, line[MAX_RANK], position;
} Spot;

/* Accesses to one array that have the same lanes and lie constant distances apart. */
typedef struct {
  const Expr *first;
  int64_t strides[MAX_RANK]; /* of each subscript, from lane to lane */
  int axis;                  /* a subscript whose stride is 1 or -1 */
  Spot shift;                /* in one iteration */
} Family;

typedef struct {
  Spot spot;
  int64_t least, greatest; /* the positions of the first and the last access around it. Lanes beyond those are idle */
} Cell;

/* An access that each iteration makes. */
typedef struct {
  Spot spot;
  const Expr *access;
  bool stores;
  int cell, lane; /* at which it starts; the cell is -1 if there is none */
} Touch;

typedef struct {
  LIST(Family) families;
  LIST(Touch) touches;
  LIST(Cell) cells;
} Cover;

/* Of the statements that is_straight takes. An array has no cells if a store to it may be anywhere else. */
Cover cover_iteration(Arena *arena, const Symbol *counter, Block body);
bool is_straight(const Stmt *stmt);
bool family_crosses_rows(const Family *family);

/* NULL unless the access has a cell. */
const Touch *cover_find(const Cover *cover, const Expr *access);
/* The cell that holds, in one iteration, what this one holds in the next; or -1. */
int cover_source(const Cover *cover, Cell cell);
/* The cell's value in memory. It reads only elements that the touches do. */
const Expr *cell_load(Arena *arena, const Cover *cover, Cell cell, const Symbol *counter, const Expr *iteration,
                      Block *out);
