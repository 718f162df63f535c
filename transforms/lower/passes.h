/* The passes that lower.c runs, and what they share. Each file's first comment says what its pass does. */
#pragma once

#include "ir/build.h"
#include "ir/walk.h"
#include "transforms/lower/prover.h"

/* The kernel's own loops get their handles, which are added to `taken`. */
Block name_own_loops(Arena *arena, Block block, StringList *taken);
/* The other loops get theirs. Until then a loop's `handle` is only the name that it would like. */
Block name_other_loops(Arena *arena, Block block, StringList taken);
/* The name that a loop would like. */
const char *loop_name(const Stmt *loop);

const Function *resolve_constants(Arena *arena, const Function *function, Diagnostic *diagnostic);

/* The next six passes, in order. Inlining runs them again on each body that it brings in. */
Block expand_block(Arena *arena, Block block);
Block unguard_extrema(Arena *arena, Block block);
Block isolate_updates(Arena *arena, Block block);
/* Leaves two forms to inlining: a whole `using` whose sides do not overlap, and a call assigned to a section. */
Block lower_arrays(Arena *arena, Block block);
Block lower_loops(Arena *arena, Block block);
Block lower_returns(Arena *arena, Block block);
Block inline_calls(Arena *arena, Block block);

Block decide_runs(Arena *arena, Block block);
Block narrow_scopes(Arena *arena, Block block);
Block remove_dead_stores(Arena *arena, Block block);
LocationList find_lone_sums(Arena *arena, Block block);

/* What becomes of the value that a location holds when a statement starts. */
typedef enum {
  FATE_KEPT,        /* it is not read, and may survive */
  FATE_READ,        /* it may be read */
  FATE_OVERWRITTEN, /* it is surely overwritten before any read */
} Fate;

/* The location is a load with pure subscripts, of which the prover may know something. Loops must have their `runs`. */
Fate stmt_fate(Prover *prover, const Stmt *stmt, const Expr *location);
Fate block_fate(Prover *prover, Block block, const Expr *location);

/* A load of every element. */
const Expr *expr_whole(Arena *arena, const Symbol *symbol);
/* The arguments of a reduction or an assign: its sizes, taken from the two operands' shapes, and then those. */
ExprList operand_arguments(Arena *arena, const Function *callee, const Expr *first, const Expr *second);
/* The expression, or the name of a new `let` if evaluating it again or later could give another value. A range
 * stays a range, of such operands. */
const Expr *expr_settle(Arena *arena, const Expr *expr, const char *name, Block *out);
/* Whether it is a load without vector subscripts. */
bool expr_is_section(const Expr *expr);
bool expr_has_call(const Expr *expr);
bool loop_reduces(const Stmt *loop, const Symbol *symbol);
/* The step of a range, if it is a constant. */
bool range_step(Arena *arena, const Expr *range, int64_t *step);
/* base + count * step, with literals gathered. */
const Expr *index_advance(Arena *arena, const Expr *base, const Expr *count, const Expr *step);
