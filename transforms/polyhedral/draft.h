/* The code generator's working copy of a nest.
 *
 * Each statement becomes a set of points, one for each instance, whose dimensions are its positions in the loops around
 * it, and code that names those positions through placeholders. Storage, packing and promotion rewrite that code and
 * add statements and declarations to the tree. Scanning then turns each loop node into one loop. */
#pragma once

#include "ir/walk.h"
#include "transforms/polyhedral/expression.h"

struct Draft {
  /* Of a statement. */
  const Stmt *code;
  isl_set *points;
  isl_map *schedule;   /* from the source's instances to the points; NULL for a statement that the model lacks */
  AccessList accesses; /* from the points; see draft_accesses */
  const Stmt *analysed;
  isl_set **shadows; /* by rank; see scan.c */

  /* Of what holds statements. */
  SymbolList declared;
  ReductionList reductions;
  bool aligned; /* a loop's strips start at multiples of its lanes, as a buffer's layout does */
};

/* What stands for one loop in a statement's code. Where the loop is aligned,
 * position = lanes * group + vector lanes * jam_lane + vector_lane. */
typedef struct {
  const Expr *position, *group, *jam_lane, *vector_lane;
} Placeholders;

typedef struct {
  Arena *arena;
  const Nest *nest;
  Node *root;
  LIST(Placeholders) placeholders; /* by depth */
  SymbolList positions;            /* likewise */
  Translator translator;           /* to positions */
  LIST(Replacement) aliases;       /* locals that live in another array */
  bool failed;                     /* a loop had no bounds, or an index could wrap */
} Generator;

Generator *generator_create(Arena *arena, const Nest *nest);

Node *draft_statement(Generator *generator, const Stmt *code, isl_set *points);
AccessList draft_accesses(Generator *generator, const Node *statement);
/* Whether a step's `array` means this symbol. */
bool draft_is_array(const Generator *generator, const Symbol *symbol, const char *array);
/* For a refusal: "; did you mean 'x'?" if the kernel has no such array but one with a name like it, else "". */
const char *draft_suggest_array(const Generator *generator, const char *array);
/* Whether only loops with affine bounds stand between the statement and an ancestor. */
bool draft_is_reached(const Node *statement, const Node *ancestor);
/* How many iterations of the loop share a group: its lanes, if they follow its positions. */
int draft_group_size(const Node *loop);
/* Takes a map between points. The pairs that may run within one iteration, or one strip, of each of the loops. */
isl_map *pairs_in_one_strip(isl_map *pairs, NodeList loops);

/* An interval that holds the last dimension of some points, in terms of the other dimensions. */
typedef struct {
  const Expr *first, *count;
} Span;

/* With a literal count if possible, else with one that follows from the parameters alone, else with any. */
Span draft_span(Generator *generator, isl_set *points);
/* The span in groups of that size, which start at its multiples. */
Span span_in_groups(Arena *arena, Span span, int size);

/* The passes, in order. Each is a file. */

/* Declares the locals, each in the innermost loop and with the fewest elements that the schedule allows. Runs while the
 * code still names the source's counters. */
void generator_place_storage(Generator *generator);
bool generator_pack(Generator *generator, Diagnostic *diagnostic);
bool generator_promote(Generator *generator, Diagnostic *diagnostic);
Block generator_scan(Generator *generator);
