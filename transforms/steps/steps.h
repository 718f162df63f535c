/* Every type of step, and what their files share. To add one: write its file, declare it here, list it in table.c. */
#pragma once

#include "transforms/nest.h"

extern const StepType tile_step, interchange_step, fuse_step, fission_step, skew_step, reverse_step, collapse_step,
    split_step, wavefront_step, unroll_step, unroll_and_jam_step, vectorize_step, parallel_step, promote_step,
    carry_step, pack_step, recompute_step, overlap_step, privatize_step, specialize_step, licm_step, stream_step,
    prefetch_step, offload_step;

enum { MAX_TILE_SIZE = 1 << 20, MAX_UNROLL = 1024 };

#define LOOP_FIELD(name) {.key = (name), .kind = FIELD_LOOP, .required = true}
#define LOOPS_FIELD(name) {.key = (name), .kind = FIELD_LOOP, .list = true, .required = true}

/* The loops that a field names, which count as changed from now on. Fails on an unknown or repeated handle. */
bool step_loops(Nest *nest, const Step *step, const char *key, NodeList *loops, Diagnostic *diagnostic);
Node *step_loop(Nest *nest, const Step *step, const char *key, Diagnostic *diagnostic);

/* Fails unless an optional list is absent or has `count` values. */
bool step_expect_count(const Step *step, const char *key, int count, Diagnostic *diagnostic);
/* Gives the loop the handle that the field holds at `index`, else "stem.suffix". Fails if the field's is taken. */
bool step_name_loop(Nest *nest, const Step *step, const char *key, int index, Node *loop, const char *stem,
                    const char *suffix, Diagnostic *diagnostic);

/* Loops that lie inside each other, in some order. */
typedef struct {
  NodeList loops;              /* as the step names them */
  NodeList members;            /* the same, each followed by those collapsed into it */
  Node *outermost, *innermost; /* of the members */
} Nesting;

/* The loops of all the step's loop fields. Refuses fewer than `least`, and anything between them that a loop cannot
 * cross. */
bool step_nesting(Nest *nest, const Step *step, int least, Nesting *nesting, Diagnostic *diagnostic);
/* Refuses a pinned loop. */
bool step_may_move(const Step *step, const Node *loop, Diagnostic *diagnostic);
/* Refuses a loop with `while`. */
bool step_may_reorder(const Step *step, const Node *loop, Diagnostic *diagnostic);
/* Refuses a pinned loop whose parts could not each evaluate its range again. */
bool step_may_divide(const Nest *nest, const Step *step, const Node *loop, Diagnostic *diagnostic);
/* Runs the loop, with those collapsed into it, the other way. */
void step_reverse_loop(Nest *nest, Node *loop);
/* Moves the marks of `other` to a loop that is to do the work of both. Refuses marks that cannot be merged. */
bool step_merge_marks(const Step *step, Node *loop, Node *other, Diagnostic *diagnostic);
/* Refuses because a change of coordinates failed: see polyhedral/coordinates.h. */
bool step_refuse_unplaced(const Step *step, Diagnostic *diagnostic);
/* Sets a count of lanes, unless the loop has some of that kind already. One lane is no mark. */
bool step_mark_lanes(const Step *step, const Node *loop, int *lanes, int count, Diagnostic *diagnostic);

/* Puts copies of a loop, which have each lost some statements' placements, in its place, without those statements and
 * the loops that they leave empty. Names each by `into` or its suffix, and so too inner loops that now occur twice. */
bool step_replace_with_parts(Nest *nest, const Step *step, Node *loop, NodeList parts, StringList suffixes,
                             Diagnostic *diagnostic);
