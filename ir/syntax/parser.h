/* What the parts of the parser share. An error unwinds to the entry point, so nothing here returns a failure. */
#pragma once

#include "ir/map.h"
#include "ir/syntax/lexer.h"
#include "ir/syntax/words.h"

#include <setjmp.h>

enum { MAX_NESTING = 256, MAX_CHAIN = 1000, MAX_STATEMENTS = 100000, MAX_PARAMETERS = 256, MAX_CALL_DEPTH = 64 };

/* A declaration at the top level. It is parsed when it is first used. */
typedef struct {
  const Token *start, *end;
  bool started;
  int call_depth;
  const Function *function;
  const Symbol *constant;
  const Expr *folded; /* the literal that an integer constant equals */
} Item;

typedef struct Binding Binding;
struct Binding {
  const Symbol *symbol;
  const Token *name;
  Binding *hidden;
  int scope;
  bool read_only;
};

typedef struct {
  Diagnostic *diagnostic;
  jmp_buf escape;
  LIST(Item *) items;
  Map named, setups; /* to items */
  Module module;
} File;

/* Reads one item. */
typedef struct {
  Arena *arena;
  File *file;
  Item *item;
  const Token *at;
  Map names, labels; /* to bindings, and to tokens */
  LIST(Binding *) bindings;
  int scope, nesting, chain, statements;
  const Function *function;
  bool in_setup;
} Parser;

/* Tokens and names (parser.c). `text` is a sign or a word; a name in backquotes never matches it. */

Parser parser_at(Arena *arena, File *file, const Token *at);
_Noreturn void parser_fail(Parser *parser, Location location, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Fails with "expected WHAT, found ...". */
_Noreturn void parser_expected(Parser *parser, const char *what);
/* "did you mean `x`?" if a choice is near the word, else the advice. */
const char *parser_suggest(Parser *parser, StringList choices, const char *word, const char *advice);
bool token_is(const Token *token, const char *text);
bool token_is_name(const Token *token);
bool parser_accept(Parser *parser, const char *text);
bool parser_accept_on_line(Parser *parser, const char *text);
/* Returns the word's index, or 0 if none of them is next. */
int parser_accept_word(Parser *parser, const char *const *words);
void parser_expect(Parser *parser, const char *text);
const Token *parser_expect_name(Parser *parser, const char *what);
/* After an item of a list in brackets: takes a comma, or leaves the closing bracket. */
void parser_separate(Parser *parser, const char *closer);
bool parser_at_statement_end(const Parser *parser);
/* Counts one level of recursion. The caller decrements `nesting` again. */
void parser_descend(Parser *parser);

void parser_open_scope(Parser *parser);
void parser_close_scope(Parser *parser);
Symbol *parser_symbol(Parser *parser, SymbolKind kind, const Token *name, Type type);
Binding *parser_declare(Parser *parser, const Symbol *symbol, const Token *name);
bool parser_knows(const Parser *parser, const Token *name);
/* A name in scope, or a constant. */
const Symbol *parser_resolve(Parser *parser, const Token *name);

/* Types (typing.c). An expression of only literals has SCALAR_VOID until its context settles it. */

const Expr *typing_literal(Parser *parser, const Token *token, bool negative);
/* Gives it the type i64 or f64 if it has none. */
const Expr *typing_settle(Parser *parser, const Expr *expr);
/* To the type that its place needs, if that loses nothing. `place` completes "... is f32, but PLACE is f64". */
const Expr *typing_convert(Parser *parser, const Expr *expr, Scalar scalar, const char *place);
/* To i64, from any integer type. */
const Expr *typing_index(Parser *parser, const Expr *expr, const char *place);
const Expr *typing_cast(Parser *parser, const Expr *expr, Scalar scalar, Location location);
/* Brings the operands from `first` on to one type. */
void typing_unify(Parser *parser, ExprList operands, int first, Location location);
const Expr *typing_operation(Parser *parser, Op op, ExprList operands, Location location);
const Expr *typing_binary(Parser *parser, Op op, const Expr *left, const Expr *right, Location location);

/* Expressions (expression.c, call.c). */

const Expr *parse_expression(Parser *parser);
const Expr *parse_condition(Parser *parser);
const Expr *parse_range(Parser *parser);
/* A name with its subscripts. */
const Expr *parse_access(Parser *parser);
const Expr *parse_call(Parser *parser);
/* A func, reduction or assign of the file. */
const Function *parse_function_name(Parser *parser, FunctionKind kind);

/* Statements (statement.c). */

Type parse_type(Parser *parser);
ExprList parse_extents(Parser *parser);
/* Reads `[: type extents] [= value]`, and takes from the value what is left out. Returns the value, if any. */
const Expr *parse_definition(Parser *parser, Symbol *symbol);
Block parse_block(Parser *parser);

/* Items (module.c). */

/* The item of that name, parsed, or NULL if there is none. */
const Item *parser_use_item(Parser *parser, const Token *name);
/* Appends the names of the items that start with this word. */
void parser_list_items(Parser *parser, const char *word, StringList *names);
