/* The polyhedral model of a canonical kernel: its statements, their instances and what each instance accesses.
 * An instance is named by the source's own counters. The model is built once and shared by every schedule. */
#pragma once

#include "ir/rows/views.h"
#include "transforms/nest.h"
#include "transforms/polyhedral/sets.h"

/* An integer that stays the same through a call, and that isl treats as an unknown. */
typedef struct {
  const Expr *source;
  const Expr *value; /* equal to it wherever it does not trap, and safe to evaluate anywhere */
  isl_id *id;
} Parameter;

/* A variable of the kernel, or one use of it that shares no value with the others. The model gives each iteration of
 * the `depth` outermost source loops its own copy, so that reusing the variable blocks no step. */
typedef struct {
  const Symbol *symbol;
  int depth;
} Local;

/* A subscript that is not affine, but differs for each value of one counter while the `depth` outermost stay put. */
typedef struct {
  int dimension, counter, depth;
} Stride;

typedef struct Pattern Pattern;

typedef struct {
  const Expr *load;
  bool write;
  bool affine;  /* the relation gives each instance one element; otherwise all that it might touch */
  bool certain; /* whenever the statement runs an instance in the relation's domain, it makes the access */
  isl_map *relation;
  Local *local; /* NULL for a parameter or a constant */
  LIST(Stride) strides;
  const Pattern *pattern; /* found on demand, by dependence.c */
} Access;
typedef LIST(Access *) AccessList;

/* A statement that only combines values into a symbol, in an order that is free. */
typedef struct {
  Reduction reduction;
  const Stmt *loop; /* whose reduce clause frees it, or NULL if it is free everywhere */
  int depth;        /* of that loop */
  /* If the statement also reads other elements of the array, as a dynamic program does: the one that it updates. Such
   * updates may be reordered, but can have no partial results. */
  const Expr *element;
} Update;

struct Statement {
  int number;
  const Stmt *code; /* of a pinned loop's or a branch's first child: that loop or `if`, without its bodies */
  const Node *node; /* in the source's tree */
  SymbolList counters;
  isl_set *domain; /* under a pinned loop or a branch, the instances that might run */
  AccessList accesses;
  LIST(Update) updates;
};

struct Placement {
  isl_set *domain;
  AffineList coordinates; /* one for each loop around the statement */
};

struct Model {
  Arena *arena;
  isl_ctx *context;
  Node *source; /* the tree before any step */
  LIST(Statement *) statements;
  LIST(Local *) locals;
  SymbolList
      covered; /* the local arrays of which no element is read before it is written, though they start as zeros */
  LIST(Parameter) parameters;
  SymbolList invariants; /* what a parameter's value may name */
  Block prologue;        /* the `let`s among them */
  RowViewList views;     /* the statements access these in place of flat parameters */
  ExprList assumptions;
  isl_set *assumed; /* what those say of the parameters */
  Findings *findings;
};

Model *model_build(Arena *arena, const Function *kernel, Diagnostic *diagnostic);

/* Gives isl a fresh quota of operations. */
void model_begin(const Model *model);
/* Whether isl has failed since then. */
bool model_failed(const Model *model);
/* Fails if it has for any reason but its quota, which is a bug of ours. */
bool model_check(const Model *model, Diagnostic *diagnostic);

/* The innermost arm or pinned loop around the statement in the source, or NULL if its whole domain runs. */
const Node *statement_guard(const Statement *statement);
/* How many source loops hold both. */
int statements_common_depth(const Statement *a, const Statement *b);
/* Takes a map from a's instances to b's, and keeps the pairs that the source runs in that order. */
isl_map *statements_in_order(const Statement *a, const Statement *b, isl_map *pairs);
/* From the instances that make access `a` to those that make `b` to the same element. */
isl_map *accesses_overlap(const Access *a, const Access *b);
/* For messages: "the read of A[i - 1] (line 4)". */
const char *access_text(Arena *arena, const Access *access);
/* Whether it is the affine `element`, as written. What a call may do to a scalar only looks so. */
bool access_spells(const Access *access, const Expr *element);
/* The one operation by which the statement combines values into the symbol, if that is its only use; else OP_COUNT. */
Op statement_combining_op(const Statement *statement, const Symbol *symbol);
/* The statement's Update of that symbol, or NULL. */
const Update *statement_update(const Statement *statement, const Symbol *symbol);

/* Parts of model_build. */

/* Writes out the `let`s that hold indices, moves invariant ones into the prologue, and makes variables of the rest. */
Block model_resolve_lets(Model *model, const Function *kernel);
/* Fills in `updates`. `loops` are the source loops around the statement. */
void model_find_updates(Model *model, Statement *statement, Block loops, FpMode fp);
/* Fills in the accesses' `strides`. */
void model_find_strides(const Model *model, const Statement *statement, Block loops);
/* Takes pairs of instances that make the two accesses, and drops those that a stride tells apart in one of the `shared`
 * outermost loops. */
isl_map *strides_narrow(const Access *a, const Access *b, int shared, isl_map *pairs);
/* Whether every element that the statements read of a local was written by them before, within the same iteration of
 * the `depth` outermost loops. */
bool local_is_covered(const Local *local, NodeList statements, int depth);
/* Splits a local array into as many private copies as its flow of values allows. */
void local_privatise(Model *model, Local *local);
/* Bounds the parameters so that no index wraps, and adds what the kernel itself assumes. */
void model_assume(Model *model, const Function *kernel, Block body);
