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
  bool collapsed;      /* runs as one loop with its parent, which holds the handle and the marks */
  StringList promoted; /* arrays whose elements stay in registers across the loop */
  StringList packed;   /* arrays that are copied into buffers at the start of each iteration, or of the kernel */
} Marks;

struct Node {
  NodeKind kind;
  Node *parent;
  NodeList children;
  const char *handle; /* a loop's, NULL once consumed; a statement's name: S1, S2, ... */
  Location location;
  int64_t stride; /* how far a loop's coordinate moves in one iteration */
  /* The source loop, if its bounds depend on data or it has `while`. It can be marked but not reshaped, and no loop
   * moves across it. Its first child is the statement that reads its bounds and condition. */
  const Stmt *pinned;
  Marks marks;
  const Statement *statement;
  const Placement *placement; /* which instances of the statement run here, and their coordinates */
  bool touched;               /* on children of the root: some step has changed this nest */
  bool unchecked;             /* likewise: since dependences were last checked */
};

struct Nest {
  Arena *arena;
  Model *model;
  const Function *kernel; /* canonical */
  Node *root;
  int vector_bytes; /* of the target, for a vectorize step without a width */
  LIST(LicmScope) hoisting;
  SettingList specialised;
};

/* Analyses a canonical kernel. The nests made from the result share its analysis, and must not outlive `arena`. */
const Nest *nest_create(Arena *arena, const Function *kernel, int vector_bytes, Diagnostic *diagnostic);
/* A new nest in `arena`, or NULL if the step is refused. The old nest is unchanged and must outlive the new one. */
const Nest *nest_apply(Arena *arena, const Nest *nest, const Step *step, Diagnostic *diagnostic);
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
