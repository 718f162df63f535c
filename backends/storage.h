/* Decides where a function's local arrays live. */
#pragma once

#include "ir/ir.h"

typedef enum {
  HOME_STACK,   /* small, and of a literal size */
  HOME_SCRATCH, /* in the one block that the function gets on entry, before it has written anything */
  HOME_HEAP,    /* its size is known only where it is declared */
} Home;

typedef struct {
  const Symbol *symbol;
  Home home;
  bool per_thread;  /* declared inside a parallel loop */
  ExprList extents; /* unless on the heap: at least the symbol's own, over parameters and threads() alone */
  int64_t elements; /* on the stack */
  /* In scratch: the array whose place it takes. Arrays of one type that are never live together share the first's. */
  const Symbol *owner;
  int born, dead; /* positions among the function's statements */
} LocalArray;

typedef struct Storage {
  LIST(LocalArray) arrays;
  bool uses_threads; /* through threads() or a slice of scratch for each */
} Storage;

enum {
  SCRATCH_ALIGNMENT = 64,
  TOO_MANY_BYTES_LOG2 = 48,       /* sizes saturate here: more than any machine has, yet their sums do not wrap */
  SCRATCH_GAP = 192,              /* between arrays, so that equal subscripts fall in different cache sets */
  SCRATCH_KEPT_BYTES = 256 << 20, /* a block up to this size is kept for the next call, which then faults no pages */
};

/* Values that a version works out on entry: threads(), and the distance between two threads' slices of scratch. */
extern const Symbol threads_symbol, slice_symbol;

/* The `last` version cannot decline to run, so it asks on entry only for what it is sure to need. */
const Storage *storage_plan(Arena *arena, const Function *function, bool last);
const LocalArray *storage_find(const Storage *storage, const Symbol *symbol);
/* Whether no statement after the one at `index` uses the symbol. An array on the heap is freed there. */
bool is_dead_after(Block block, int index, const Symbol *symbol);

#define OUT_OF_MEMORY_MESSAGE "nestune: out of memory for a kernel's local array"
