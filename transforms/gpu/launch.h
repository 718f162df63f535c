/* What the GPU passes share: recognising, taking apart and building launches. */
#pragma once

#include "transforms/gpu/gpu.h"
#include "transforms/realise/passes.h"

enum { WIDEST_ACCESS_BYTES = 16 };

/* A launch in the form of gpu.h. */
typedef struct {
  Block grid;        /* the block loops, outermost first; their bodies are ignored */
  SymbolList shared; /* its shared variables */
  const Symbol *thread;
  int threads;
  Block body; /* of the thread loop */
} Launch;

Launch launch_of(Arena *arena, const Stmt *stmt);
const Stmt *launch_stmt(Arena *arena, const Launch *launch);
/* A launch that runs the statements on one thread. */
const Stmt *launch_single(Arena *arena, Block body);

/* Replaces each outermost block loop with what `replace` appends to `out`. NULL if that returns false. */
typedef bool LaunchPass(Arena *arena, const Stmt *stmt, Block *out, Diagnostic *diagnostic);
const Function *rewrite_launches(Arena *arena, const Function *function, LaunchPass *replace, Diagnostic *diagnostic);

/* Whether it has device variables or parameters, as the printed result of these passes has. */
bool is_placed(const Function *function);
/* The statement itself, or the first loop of that kind at any depth; NULL if there is none. */
const Stmt *find_loop(const Stmt *stmt, LoopKind kind);
const Stmt *find_loop_in(Block block, LoopKind kind);
/* for name in 0 .. count, with a new counter and an empty body. */
Stmt *loop_new(Arena *arena, LoopKind kind, const char *name, const Expr *count);
/* Whether it runs from 0 to a literal in steps of 1. */
bool loop_literal_count(const Stmt *loop, int64_t *count);
/* The size of a variable whose extents are literals; it saturates. -1 for any other. */
int64_t literal_bytes(const Symbol *symbol);
/* Whether a thread's or a block's own memory can hold it. */
bool fits_in_launch(const Symbol *variable);
/* Assignments that give a variable the first value that its declaration promises, if any. */
Block first_assignments(Arena *arena, const Stmt *declaration);
/* A block's number among all that these block loops run, and how many those are. */
const Expr *grid_place(Arena *arena, Block loops, const Expr **count);

/* Index arithmetic with a literal on the right. */
const Expr *index_op(Arena *arena, Op op, const Expr *left, int64_t right);
/* (index / weight) % radix, for an index from 0 to below `limit`. */
const Expr *index_digit(Arena *arena, const Expr *index, int64_t limit, int64_t weight, int64_t radix);
/* The quotient or the remainder of a sum whose terms are all at least 0, with the divisor's multiples taken out. */
const Expr *index_divide(Arena *arena, Op op, const Expr *sum, int64_t divisor);
/* For a comparison of indices, a form that is at least 0 exactly where it holds; else NULL. */
const Expr *margin_of(Arena *arena, const Expr *test);
const Stmt *stmt_barrier(Arena *arena);
/* if condition { body }; the body itself is appended if the condition is NULL. */
void append_guarded(Arena *arena, Block *out, const Expr *condition, Block body);
/* Fails with FAILURE_REFUSED, in the name of `offload`. */
bool refuse_launch(Diagnostic *diagnostic, Location location, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
