/* Array assignment, forall and where, in the one form in which arrays.c turns them into loops.
 *
 * A construct is a tree of levels, masks and assignments of single elements, with a level at its root. It runs as a
 * forall does: each mask and each assignment for all its points before the next starts, and reads before writes.
 *
 * - A level is a STMT_FORALL without a mask. Its `target` names its ordinal, which counts its points from 0.
 * - A mask is a STMT_IF.
 * - An element of an array-valued call is the call at rank 0, with the subscripts after the arguments.
 * - Only the arguments of calls and the two sides of a whole `using` are still arrays. */
#pragma once

#include "ir/shape.h"
#include "transforms/lower/passes.h"

/* sections.c */

/* Appends an array statement in this form, after the lets that it needs. */
void construct_from(Arena *arena, const Stmt *stmt, Block *out);
/* The same for a statement that stands inside a construct. */
const Stmt *construct_inner(Arena *arena, const Stmt *stmt);
bool returns_array(const Expr *expr);
bool assigns_whole(const Stmt *stmt);
/* How many values it has; may be negative for none. */
const Expr *range_length(Arena *arena, const Expr *range);

/* spine.c. A spine is a path down from a construct's root: levels and masks, each with only the next one inside. */

/* The longest one. Its last node holds one assignment, or several statements. */
Block spine_of(Arena *arena, const Stmt *construct);
/* The spine's first `count` nodes around another statement. */
const Stmt *spine_wrap(Arena *arena, Block spine, int count, const Stmt *inner);
bool has_one_child(const Stmt *node);
/* The node around other statements, which take the side that its first child had. */
const Stmt *node_around(Arena *arena, const Stmt *node, Block inner);
/* The counters and ordinals of the spine's first `count` nodes. */
SymbolList spine_symbols(Arena *arena, Block spine, int count);
/* Appends a loop that runs the level's body as it stands, one point after another. */
void level_to_loop(Arena *arena, const Stmt *level, bool backwards, Block *out);
/* Appends such loops and ifs for the spine's first `count` nodes, around an ordinary statement. */
void spine_to_loops(Arena *arena, Block spine, int count, const Stmt *inner, Block *out);

/* An expression that a spine or its one assignment evaluates, and that could be evaluated beforehand. */
typedef struct {
  const Stmt *owner;
  int depth; /* how many nodes of the spine are around the owner */
  const Expr *expr;
} Part;
typedef LIST(Part) PartList;

/* In order of evaluation: bounds and masks, and then, of a lone assignment, the subscripts and the value. */
PartList spine_parts(Arena *arena, Block spine);
/* The construct with another expression for the part. */
const Stmt *spine_replace(Arena *arena, Block spine, Part part, const Expr *replacement);

/* conflicts.c. `prover` holds what is known around the construct. */

/* Whether the root can become a loop in this direction. `moved` says that it was not outermost in the source. If
 * `only` is given, the other parts count as saved. */
bool root_can_run(Prover *prover, const Stmt *construct, bool backwards, bool moved, const Part *only);
/* Whether the construct may write anything that `reader`, which is `part` or lies within it, reads. */
bool construct_overwrites(Prover *prover, const Stmt *construct, Part part, const Expr *reader);
/* Whether a lone assignment's value may read what its target writes. */
bool sides_overlap(Prover *prover, const Stmt *assignment);

/* saving.c. Both return what remains of the construct. */

/* Appends a temporary, and a construct that fills it with the part's value at each point. */
const Stmt *save_part(Arena *arena, Block spine, Part part, Block *out);
/* Appends statements that evaluate, once and only if a point needs it, something that is the same at every point: a
 * call with loops, or a load that the construct overwrites. NULL if there is none. Needs a lone assignment. */
const Stmt *save_invariant(Prover *prover, Block spine, Block *out);
/* Whether the construct would repeat such a call at every point. */
bool repeats_costly_call(Arena *arena, const Stmt *construct);
