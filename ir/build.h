/* Constructors. They work out result types and ranks, and neither check nor fold: see verify.h and simplify.h.
 * A node takes its location from its first operand that has one. */
#pragma once

#include "ir/ir.h"

Symbol *symbol_new(Arena *arena, SymbolKind kind, const char *name, Type type);

Expr *expr_literal(Arena *arena, Scalar scalar, Value value);
Expr *expr_index(Arena *arena, int64_t value);
Expr *expr_bool(Arena *arena, bool value);
/* A small whole number in any type; a splat if the type is a vector. */
Expr *expr_number(Arena *arena, Type type, int64_t value);
/* The name of a value, or the load of a scalar in memory. */
Expr *expr_read(Arena *arena, const Symbol *symbol);
Expr *expr_load(Arena *arena, const Symbol *symbol, ExprList subscripts);
/* For any operation whose type follows from its operands: all but cast, random, threads, splat and ramp. */
Expr *expr_op(Arena *arena, Op op, ExprList operands);
Expr *expr_unary(Arena *arena, Op op, const Expr *operand);
Expr *expr_binary(Arena *arena, Op op, const Expr *left, const Expr *right);
Expr *expr_ternary(Arena *arena, Op op, const Expr *first, const Expr *second, const Expr *third);
Expr *expr_nullary(Arena *arena, Op op, Type type);
/* The operand itself if it has the type already. */
const Expr *expr_cast(Arena *arena, Scalar scalar, const Expr *operand);
Expr *expr_splat(Arena *arena, const Expr *scalar, int lanes);
Expr *expr_ramp(Arena *arena, const Expr *base, const Expr *stride, int lanes);
/* lo .. hi step 1 */
Expr *expr_range(Arena *arena, const Expr *lo, const Expr *hi);
Expr *expr_range_by(Arena *arena, const Expr *lo, const Expr *hi, const Expr *step, bool inclusive);
/* `left op right`, or the one that is not NULL: for folding a list with &&, ||, +, min or max. */
const Expr *expr_join(Arena *arena, Op op, const Expr *left, const Expr *right);
/* How many iterations an EXPR_RANGE has, as an i64 that saturates. Never traps, and is right near the ends of i64. */
const Expr *expr_trip_count(Arena *arena, const Expr *range);

Stmt *stmt_new(Arena *arena, StmtKind kind, Location location);
Stmt *stmt_let(Arena *arena, const Symbol *symbol, const Expr *value);
/* An `undefined` variable if `value` is NULL. */
Stmt *stmt_var(Arena *arena, const Symbol *symbol, const Expr *value);
Stmt *stmt_assign(Arena *arena, const Expr *target, const Expr *value);
Stmt *stmt_if(Arena *arena, const Expr *condition, Block body, Block otherwise);
/* for counter in lo .. hi */
Stmt *stmt_for(Arena *arena, const Symbol *counter, const Expr *lo, const Expr *hi, Block body);
/* Copies of the statement around other blocks. */
Stmt *stmt_with_blocks(Arena *arena, const Stmt *stmt, Block body, Block otherwise);
Stmt *stmt_with_body(Arena *arena, const Stmt *stmt, Block body);

/* Appends `let name = value` to the block, and returns the name. */
const Expr *block_bind(Arena *arena, Block *block, const char *name, const Expr *value);
Block block_of(Arena *arena, const Stmt *stmt);
void block_append(Arena *arena, Block *block, Block more);

/* A copy of the function with another body. */
Function *function_with_body(Arena *arena, const Function *function, Block body);
