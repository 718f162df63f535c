/* The IR as text. What the printer writes, at any stage, parses back to IR that prints the same. */
#pragma once

#include "ir/ir.h"

/* Parses, resolves names, gives every expression its type and verifies the result. */
const Module *parse_module(Arena *arena, const Source *source, Diagnostic *diagnostic);
/* One i64 expression over the given values. A name may hold dots, as loop handles do. */
const Expr *parse_index(Arena *arena, const Source *source, SymbolList scope, Diagnostic *diagnostic);

const char *print_module(Arena *arena, const Module *module);
/* A whole file: the function and its setup, after every constant and function that they use. */
const char *print_function(Arena *arena, const Function *function);
/* For messages: symbols appear under their own names. */
const char *print_expr(Arena *arena, const Expr *expr);
const char *print_stmt(Arena *arena, const Stmt *stmt); /* with no newline at the end */
/* As print_expr, but cut short to leave room for the rest of a message. */
const char *print_brief(Arena *arena, const Expr *expr);
/* "f64", or "f64x4" for a vector. */
const char *print_type(Arena *arena, Type type);
