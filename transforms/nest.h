/* A kernel part-way through its schedule: a tree of named loops over the kernel's statements.
 *
 * Each statement gives every loop around it a coordinate, a function of its source counters. Steps rearrange the tree
 * and those functions, or mark loops. One node becomes exactly one loop of the generated code. */
#pragma once

#include "ir/arguments.h"
#include "transforms/licm.h"
#include "transforms/step.h"

typedef struct Model Model;
typedef struct Statement Statement;
typedef struct Placement Placement;
typedef struct Findings Findings;
typedef struct Draft Draft;
typedef struct Node Node;
typedef LIST(Node *) NodeList;

typedef enum {
  NODE_ROOT,
  NODE_LOOP,
  NODE_STATEMENT,
  NODE_BRANCH,  /* an `if` on data around loops. Its children: the test, as a statement, and two arms */
  NODE_ARM,     /* no step moves anything across the edge of an arm or an offload region */
  NODE_OFFLOAD, /* an `offload` region of the source */
} NodeKind;

typedef struct {
  LoopKind kind;           /* serial, parallel, dynamic, block or thread; of the strips, if it has lanes */
  int unroll, jam, vector; /* lanes of each kind; 0 if unmarked */
  bool unroll_fully;
  bool collapsed;    /* runs as one loop with its parent, which holds the handle and the marks */
  StepList promotes; /* the promote steps that name this loop */
  StepList packs;    /* likewise for pack; on the root, those that name no loop */
} Marks;

struct Node {
  NodeKind kind;
  Node *parent;
  NodeList children;
  const char *handle; /* a loop's, NULL once consumed; a statement's name: S1, S2, ... */
  Location location;
  int64_t stride;  /* how far a loop's coordinate moves in one iteration */
  bool descending; /* the coordinate is the counter negated */
  int origin;      /* as in Loop */
  /* The source loop, if its bounds depend on data or it has `while`. No loop moves across it, and it runs the part of
   * the source's range that its statements cover. Its first child is its header: the statement that reads its bounds
   * and condition. */
  const Stmt *pinned;
  Marks marks;
  const Statement *statement;
  const Placement *placement; /* which instances of the statement run here, and their coordinates */
  /* On children of the root. */
  const Stmt *untouched; /* its source, which runs where `placement` says, until a step changes it */
  bool unchecked;        /* it has changed since dependences were last checked */
  Draft *draft;          /* only while code is generated */
};

struct Nest {
  Arena *arena;
  Model *model;
  const Function *kernel; /* canonical */
  Node *root;
  int vector_bytes;   /* of the target, for a vectorize step without a width */
  StringList deleted; /* handles of source loops that never ran or did nothing, for messages */
  LIST(LicmScope) hoisting;
  StepList specialisations;
  Findings *findings; /* for this nest and those that it was made from */
  StepList streams, prefetches, carries;
  /* While a step is applied: whether a statement that follows a loop counts as standing right behind what it depends on
   * instead of at the loop's end, and whether there was such a statement. */
  bool comes_early, could_come_early;
};

/* Analyses a canonical kernel. The nests made from the result share its analysis, and must not outlive `arena`. */
Nest *nest_create(Arena *arena, const Function *kernel, int vector_bytes, Diagnostic *diagnostic);
/* A new nest in `arena`, or NULL if the step is refused. The old nest is unchanged and must outlive the new one. */
const Nest *nest_apply(Arena *arena, const Nest *nest, const Step *step, Diagnostic *diagnostic);
/* Step after step, without keeping the trees in between. */
const Nest *nest_apply_all(Arena *arena, const Nest *nest, StepList steps, Diagnostic *diagnostic);
/* As nest_apply, but without checking dependences: how tests learn whether a refusal was needed. */
Nest *nest_apply_unchecked(Arena *arena, const Nest *nest, const Step *step, Diagnostic *diagnostic);
/* The kernel at STAGE_SCHEDULED, with its assumptions. A loop that became strips keeps its handle on them. */
const Function *nest_generate(Arena *arena, const Nest *nest, Diagnostic *diagnostic);

/* NULL if no live loop has the handle. */
Node *nest_find(const Nest *nest, const char *handle);
/* The nodes of one kind at or under `node`, in order. */
NodeList node_collect(Arena *arena, const Node *node, NodeKind kind);
/* The loops around a node, outermost first, without the node itself. */
NodeList node_loops(Arena *arena, const Node *node);
int node_depth(const Node *node);                         /* how many those are */
bool node_within(const Node *node, const Node *ancestor); /* or is it */

/* For steps. */

Node *node_new(Arena *arena, NodeKind kind, Location location);
/* A deep copy with no parent. */
Node *node_clone(Arena *arena, const Node *node);
int node_position(const Node *node); /* among its parent's children */
/* Replaces `count` children of `parent`, from `first` on. */
void node_splice(Arena *arena, Node *parent, int first, int count, NodeList nodes);
void node_insert(Arena *arena, Node *parent, int position, Node *child);
/* Notes that the nest around the node has changed. */
void node_touch(Node *node);

/* The deepest node that holds both, which may be one of them. */
Node *node_common_ancestor(const Node *a, const Node *b);
/* Whether `a` comes first in the text. Neither holds the other. */
bool node_precedes(const Node *a, const Node *b);
/* How many loops are around the node's children. */
int node_inner_depth(const Node *node);
bool node_is_header(const Node *node);
/* How far the loop's position, its coordinate over its stride, moves in one iteration: 1, or a pinned loop's step. */
int64_t loop_pace(const Node *loop);
/* The loop that holds a collapsed loop's handle and marks; any other loop itself. */
Node *loop_head(const Node *loop);
/* Whether it is one of several loops that run as one, or their head. */
bool loop_is_collapsed(const Node *loop);
/* The loop, then those collapsed into it. */
NodeList loop_members(Arena *arena, const Node *loop);
/* How many iterations run interleaved: jam times vector lanes. */
int marks_lanes(Marks marks);
bool marks_threaded(Marks marks); /* on the host */
bool marks_any(Marks marks);
