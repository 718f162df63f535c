/* Divides a nest of cooperative loops among the threads of a block. Neighbouring threads take neighbouring iterations,
 * so their loads coalesce, and each takes 16 bytes at once where the source is contiguous. */
#pragma once

#include "transforms/gpu/launch.h"

/* Makes all that fills a pack's buffer cooperative: also its lane loops, and a single element, which has no loop. */
Block fills_make_cooperative(Arena *arena, Block block);

/* One assignment to shared memory under a guard, for every point of a box. */
typedef struct {
  SymbolList counters; /* outermost first */
  NumberList extents;  /* the last is in units of `width` */
  const Expr *guard;   /* NULL for none */
  const Expr *whole;   /* if this holds, so does the guard at every point; NULL if there is no such test */
  const Expr *target, *value;
  const Expr *fetched; /* the part of the value that waits for memory */
  int width;           /* how many iterations a thread takes at once */
  int64_t items;       /* such groups */
  ExprList registers;  /* see fill_declare */
} Fill;

/* `lets` are the pure ones that stand before the loop; they are written out. False if the nest has another form. */
bool fill_describe(Arena *arena, const Stmt *loop, Block lets, Fill *fill);
/* The 32-bit registers that a thread needs to hold its whole share. */
int64_t fill_words(const Fill *fill, const Launch *launch);

/* A fill in three parts, so that other work can run while the loads are in flight: declaring the registers, loading
 * them, and storing them. The second may be emitted more than once. */
void fill_declare(Arena *arena, Fill *fill, const Launch *launch, Block *out);
void fill_fetch(Arena *arena, const Fill *fill, const Launch *launch, Block *out);
void fill_commit(Arena *arena, const Fill *fill, const Launch *launch, Block *out);
/* All of it as a loop, for a share that is too large for registers. */
void fill_in_loop(Arena *arena, Fill fill, const Launch *launch, Block *out);
