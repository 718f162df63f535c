/* Fission and fusion, so that the way a kernel was typed does not decide its speed. */
#pragma once

#include "search/band.h"

/* The most statements to bring into one loop: the cost of analysing it grows with their square. */
enum { MAX_FUSED = 16 };

/* Cuts the loop, through those inside it, wherever that is legal: between loops and their neighbours, and if `finest`
 * also between statements. Returns the handles of its parts, which is just its own if it stays whole. */
StringList distribute(Builder *builder, const char *handle, bool finest);
/* The same, but only between the outermost nests that stand side by side in it. */
StringList part_nests(Builder *builder, const char *handle);

/* Decides which local arrays to compute where they are read. The seed does so while the work grows by less than the
 * factor `growth`. It comes before any other step. */
void decide_recomputation(Builder *builder, double growth);

/* Decides which work arrays to privatize, where that frees a top-level loop. It comes next. */
void decide_privatisation(Builder *builder);
/* Decides which pipelines to cut into overlapping strips. It comes next. */
void decide_overlaps(Builder *builder);
bool is_overlapped(const char *handle);

/* Brings the loop that jumps furthest in memory to the top of a nest, since nests that walk an array in different
 * orders share nothing by being fused. Returns the outermost loop. */
const char *into_memory_order(Builder *builder, const char *handle);
/* With which these sibling loops fuse, or NULL. */
const int64_t *least_shifts(const Builder *builder, StringList handles);
/* Returns the new handle, or NULL. `shifts` may be NULL. */
const char *fuse_loops(Builder *builder, StringList handles, const int64_t *shifts);
/* Decides which of the adjacent loops under `parent` to fuse. */
void fuse_children(Builder *builder, const Node *parent);
/* Fuses the longest free loop of each nest in a loop, and moves the result outside it. Returns its handle; or NULL,
 * with steps to undo, unless it is free there. */
const char *join_free_loops(Builder *builder, const char *handle);
bool is_fused(const char *handle);

/* On success, the new loops have the default handles: each old one with `.grid` and `.intra`. */
bool try_tile(Builder *builder, StringList handles, const int64_t *sizes);
/* Puts loops of one path in this order, outermost first. It takes no step if they stand so already. */
bool interchange_into(Builder *builder, StringList handles);
/* Returns the handle of the loop that is outermost afterwards. */
const char *move_outward(Builder *builder, const Band *band, int axis);

SymbolList arrays_under(Arena *arena, const Node *node, bool only_written);
int count_statements(const Builder *builder, const Node *node);
