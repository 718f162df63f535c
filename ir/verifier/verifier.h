/* What the parts of the verifier share. The first fault unwinds to the entry point. */
#pragma once

#include "ir/arguments.h"
#include "ir/map.h"

#include <setjmp.h>

/* What the verifier knows of a symbol that is in scope. */
typedef struct {
  const Reduction *reduction; /* of a loop around this point */
  const Expr *value;          /* a literal, if the sizes decide it */
} Declared;

/* Whether a point runs, at the sizes. A loop's body counts as reached unless its range is known to be empty. */
typedef enum { REACHED_NEVER, REACHED_MAYBE, REACHED_SURELY } Reached;

typedef struct {
  Arena *arena;
  Diagnostic *diagnostic;
  jmp_buf escape;
  Stage stage;
  const Function *function; /* NULL for a constant */
  /* If shapes must match at some sizes too: a literal for each parameter, or NULL for one that is unknown. */
  const Expr **sizes;
  Reached reached;
  bool returned;     /* an earlier `return` may have run */
  Location location; /* of the statement, for nodes that have none */
  Map scope;         /* from symbols to Declared */
  Map handles;
  int depth, foralls;
  int loops[LOOP_COOPERATIVE + 1]; /* how many of each kind are around this point */
  const Stmt *mask;                /* the innermost forall or where */
  const Expr *update;              /* the one load of a reduced symbol that this statement may still make */
  bool in_block;                   /* inside a bare block, inside the innermost loop that reduces */
  bool ignored;                    /* the expression is an argument that its callee never uses */
} Verifier;

_Noreturn void verifier_fail(Verifier *verifier, Location location, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define REQUIRE(verifier, condition, ...) ((condition) ? (void)0 : verifier_fail(verifier, __VA_ARGS__))

/* For messages. */
const char *verifier_show(Verifier *verifier, const Expr *expr);
void verifier_descend(Verifier *verifier);
Declared *verifier_find(Verifier *verifier, const Symbol *symbol, Location location);

/* Whether shapes must match here at the sizes. */
bool verifier_knows_sizes(const Verifier *verifier);
/* The literal that a checked expression comes to at the sizes, or NULL. */
const Expr *verifier_evaluate(Verifier *verifier, const Expr *expr);
/* Goes to where the checked condition has that value. Returns what `reached` was, to put back afterwards. */
Reached verifier_assume(Verifier *verifier, const Expr *condition, bool holds);
/* The callee's own shapes, at the sizes that these arguments give it. */
void check_callee(Verifier *verifier, const Function *callee, ExprList arguments);

/* Any value, which from STAGE_CANONICAL on has rank 0. */
void check_expr(Verifier *verifier, const Expr *expr);
/* A value of rank 0 and of this type. `role` names it in messages. */
void check_scalar(Verifier *verifier, const Expr *expr, Type type, const char *role);
void check_type(Verifier *verifier, const Expr *expr, Type type, const char *role);
void check_range(Verifier *verifier, const Expr *range);
/* A load, without regard to the stage, the memory that it is in or the reductions around it. */
void check_access(Verifier *verifier, const Expr *load);
void check_reachable(Verifier *verifier, const Expr *load);
void check_same_shape(Verifier *verifier, const Expr *a, const Expr *b, Location location);
/* The value is of rank 0, or has the symbol's extents. */
void check_fills(Verifier *verifier, const Expr *value, const Symbol *symbol);
/* Checked arguments, against the parameters. If `elemental`, arrays may stand for scalars. */
void check_arguments(Verifier *verifier, const Function *callee, ExprList arguments, bool elemental, Location location);
_Noreturn void refuse_reduced(Verifier *verifier, const Reduction *reduction, Location location);

void check_declaration(Verifier *verifier, const Symbol *symbol);
Declared *verifier_declare(Verifier *verifier, const Symbol *symbol);
void check_block(Verifier *verifier, Block block);
