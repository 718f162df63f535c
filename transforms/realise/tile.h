/* A register tile as a set of points: the values of its lane counters at which its guards hold. */
#pragma once

#include "transforms/realise/passes.h"

typedef LIST(Linear) MarginList;

typedef struct {
  Facts facts;        /* inside the lane loops, but not the guards */
  Block lanes;        /* jam and vector loops, outermost first */
  const Expr *guard;  /* NULL if there is none */
  MarginList margins; /* all at least 0 just where the guard holds */
  Block body;
} Tile;

/* Reads a perfect nest of jam loops, vector loops and guards. False if a guard is not linear in the lanes. */
bool tile_read(Facts facts, const Stmt *loop, Tile *tile);
/* The margins that say, of the lane counters that `user` names, that the guard holds for some values of the others.
 * False if no margins say that exactly. `user` may be NULL. */
bool tile_project(const Tile *tile, const Expr *user, MarginList *margins);

int64_t margin_slope(Linear margin, const Symbol *counter);
/* The least value of the counter that the margin allows if its slope is positive, or else the greatest. */
const Expr *margin_limit(Arena *arena, Linear margin, const Symbol *counter);
const Expr *margin_holds(Arena *arena, Linear margin);
