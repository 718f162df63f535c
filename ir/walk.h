/* Traversing and rewriting IR, and the questions that need no more than a traversal. */
#pragma once

#include "ir/ir.h"

/* Sees nodes before their children, and skips the children where a callback returns false. Either may be NULL.
 * An assignment's target is visited as an expression, and a declared variable's extents are too. */
typedef struct {
  bool (*expr)(void *context, const Expr *expr);
  bool (*stmt)(void *context, const Stmt *stmt);
  void *context;
} Visitor;

void visit_expr(const Visitor *visitor, const Expr *expr); /* NULL is allowed */
void visit_stmt(const Visitor *visitor, const Stmt *stmt);
void visit_block(const Visitor *visitor, Block block);

typedef struct {
  const Symbol *symbol;
  const Symbol *renamed;
  const Expr *value;
} Replacement;

/* Builds a changed copy, and shares what did not change. Set the fields that you need and leave the others zero. */
typedef struct Rewriter Rewriter;
struct Rewriter {
  Arena *arena;
  /* Returns the replacement, or NULL for the default: rewrite_operands. Assignments' targets come here too. */
  const Expr *(*expr)(Rewriter *rewriter, const Expr *expr);
  /* Appends the replacement to `out` and returns true, or returns false for the default: rewrite_children. */
  bool (*stmt)(Rewriter *rewriter, const Stmt *stmt, Block *out);
  void *context;
  bool fresh; /* every declaration gets a new symbol, as a copy that shares a scope with its original needs */
  LIST(Replacement) replacements; /* the latest for a symbol wins */
};

/* From now on, the value's name, or a load of the scalar variable, becomes `value`. */
void rewriter_bind(Rewriter *rewriter, const Symbol *symbol, const Expr *value);
void rewriter_rename(Rewriter *rewriter, const Symbol *symbol, const Symbol *renamed);
/* The symbol to declare in place of this one: a new one if `fresh` is set or its extents change. */
const Symbol *rewriter_declare(Rewriter *rewriter, const Symbol *symbol);

const Expr *rewrite_expr(Rewriter *rewriter, const Expr *expr); /* NULL gives NULL */
void rewrite_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out);
Block rewrite_block(Rewriter *rewriter, Block block);
/* The defaults, for callbacks that work bottom up. The node keeps its own type. */
const Expr *rewrite_operands(Rewriter *rewriter, const Expr *expr);
Stmt *rewrite_children(Rewriter *rewriter, const Stmt *stmt);

const Expr *expr_substitute(Arena *arena, const Expr *expr, const Symbol *symbol, const Expr *value);
Block block_substitute(Arena *arena, Block block, const Symbol *symbol, const Expr *value);

/* Structural equality; locations do not count. NULL equals only NULL. */
bool exprs_equal(const Expr *a, const Expr *b);
bool expr_is_op(const Expr *expr, Op op);
/* &&, || or ?:, whose first operand says which others matter. */
bool expr_is_conditional(const Expr *expr);
/* One of those whose first operand is no vector, so that it evaluates only what matters. */
bool expr_is_lazy(const Expr *expr);
/* Whether something equal to `part` stands in it outside every choice. */
bool expr_always_evaluates(const Expr *expr, const Expr *part);
/* A ramp's first lane, or any other expression itself. */
const Expr *expr_ramp_start(const Expr *expr);
/* Whether it is an integer or bool literal. `value` may be NULL. */
bool expr_is_integer(const Expr *expr, int64_t *value);
/* Whether the predicate holds for any expression in it, at any depth. */
typedef bool ExprPredicate(const Expr *expr);
bool expr_has_part(const Expr *expr, ExprPredicate *predicate);
bool block_has_part(Block block, ExprPredicate *predicate);
bool block_has_op(Block block, Op op);

bool expr_uses(const Expr *expr, const Symbol *symbol);
bool expr_uses_any(const Expr *expr, SymbolList symbols);
bool stmt_uses(const Stmt *stmt, const Symbol *symbol);
bool block_uses(Block block, const Symbol *symbol);
/* Whether its value follows from values alone: no load, call or random(). */
bool expr_is_pure(const Expr *expr);
/* Whether it draws a random number or calls an external function, and so must run exactly as often as it is written. */
bool expr_has_effect(const Expr *expr);
/* Whether evaluating it where the source would not can fault: an array's or optional's load, a call, or an integer
 * division whose divisor is not plainly nonzero (a literal, or a `max` with a positive one). */
bool expr_may_trap(const Expr *expr);
/* Whether it is an address that lets its call write. Nothing else writes but a statement's target. */
bool expr_lends(const Expr *expr);
/* Pure and unable to trap, so that it can be evaluated wherever its names are in scope. */
bool expr_is_total(const Expr *expr);
/* With every divisor kept from 0: equal to the expression wherever that does not trap. */
const Expr *expr_guard_divisors(Arena *arena, const Expr *expr);
int expr_size(const Expr *expr); /* in nodes */
/* Appends the operands of a tree of `op`, left to right; just `expr` if it is something else. */
void expr_flatten(Arena *arena, const Expr *expr, Op op, ExprList *terms);

bool is_loop(const Stmt *stmt, LoopKind kind);
bool is_innermost_loop(const Stmt *stmt);
bool is_parallel_loop(const Stmt *stmt); /* a parallel or a dynamic one */
bool is_launch(const Stmt *stmt);        /* a block loop */
/* What the threads of a GPU block do together: a barrier, a cooperative loop or the declaration of shared memory. */
bool is_collective(const Stmt *stmt);

/* Whether the predicate holds for the statement or for any inside it. */
typedef bool StmtPredicate(const Stmt *stmt);
bool stmt_has(const Stmt *stmt, StmtPredicate *predicate);
bool block_has(Block block, StmtPredicate *predicate);
bool block_contains(Block block, StmtKind kind); /* at any depth */
bool block_always_returns(Block block);

bool symbols_contain(SymbolList symbols, const Symbol *symbol);
void symbols_add(Arena *arena, SymbolList *symbols, const Symbol *symbol); /* unless it is there */

/* Each list is in order of first appearance. */
typedef struct {
  SymbolList read, written; /* declared outside the block. `read` includes values, and what arrays' extents name */
  SymbolList declared;      /* inside it, counters included */
} Effects;

Effects block_effects(Arena *arena, Block block);
