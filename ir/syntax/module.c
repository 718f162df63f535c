/* The top level of a file. Items are found first, and each is parsed and verified when it is first needed, so that
 * they may stand in any order and still enter the module after everything that they use. */
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/syntax.h"
#include "ir/syntax/parser.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "ir/walk.h"

#include <string.h>

static void require(Parser *parser, bool succeeded) {
  if (!succeeded)
    longjmp(parser->file->escape, 1);
}

/* constant = "const" name [":" type extents] "=" expression */
static void parse_constant(Parser *parser) {
  parser->at++;
  Symbol *constant = parser_symbol(parser, SYMBOL_CONSTANT, parser->at++, TYPE_INDEX);
  constant->initial = parse_definition(parser, constant);
  if (!constant->initial)
    parser_expected(parser, "`=` and the constant's value");
  if (parser->at != parser->item->end)
    parser_expected(parser, "the end of the constant");
  require(parser, verify_constant(constant, parser->file->diagnostic));
  /* Extents read no memory, and subscripts are analysed only if they read none. */
  if (constant->extents.count == 0 && scalar_is_integer(constant->type.scalar)) {
    const void *contents = interpret_constant(parser->arena, constant, parser->file->diagnostic);
    require(parser, contents != NULL);
    parser->item->folded =
        expr_literal(parser->arena, constant->type.scalar, value_load(constant->type.scalar, contents, 0));
  }
  parser->item->constant = constant;
  PUSH(parser->arena, &parser->file->module.constants, constant);
}

static const Token *skip(const Token *token) {
  return token + token->to_partner + 1;
}

typedef struct {
  Symbol *symbol;
  const Token *rest; /* after the element type */
} Parameter;
typedef LIST(Parameter) ParameterList;

/* parameter = ["optional"] ["in" | "out" | "inout"] name ":" type extents [space] ["inferred"] ["=" expression]
 * Reads as far as the extents, which may name parameters that follow. */
static Parameter declare_parameter(Parser *parser) {
  bool optional = token_is_name(parser->at + 1) && parser_accept(parser, "optional");
  Direction direction = token_is(parser->at + 1, ":") ? 0 : (Direction)parser_accept_word(parser, direction_words);
  const Token *name = parser_expect_name(parser, "a parameter's name");
  if (!parser_accept(parser, ":"))
    parser_fail(parser, name->location, "expected a parameter such as `n: i64` or `in A: f64[n]`");
  Symbol *symbol = parser_symbol(parser, SYMBOL_VALUE, name, parse_type(parser));
  if (direction || optional || token_is(parser->at, "[")) {
    symbol->kind = SYMBOL_REFERENCE;
    symbol->direction = direction ? direction : DIRECTION_IN;
    symbol->optional = optional;
  }
  parser_declare(parser, symbol, name);
  Parameter parameter = {symbol, parser->at};
  while (!token_is(parser->at, ",") && !token_is(parser->at, ")"))
    parser->at = skip(parser->at);
  return parameter;
}

/* An extent that is an unknown name declares a size: a first parameter, which callers may leave out. */
static void declare_sizes(Parser *parser, Function *function, const Token *extent) {
  for (; token_is(extent, "["); extent = skip(extent)) {
    const Token *name = extent + 1;
    if (extent->to_partner != 2 || !token_is_name(name) || parser_knows(parser, name))
      continue;
    Symbol *size = parser_symbol(parser, SYMBOL_VALUE, name, TYPE_INDEX);
    parser_declare(parser, size, name);
    PUSH(parser->arena, &function->parameters, size);
  }
}

static void finish_parameter(Parser *parser, Parameter parameter) {
  Symbol *symbol = parameter.symbol;
  parser->at = parameter.rest;
  symbol->extents = parse_extents(parser);
  symbol->space = (Space)parser_accept_word(parser, space_words);
  symbol->inferred = parser_accept(parser, "inferred");
  if (parser_accept(parser, "="))
    symbol->initial = typing_convert(parser, parse_expression(parser), symbol->type.scalar, "the parameter");
  parser_separate(parser, ")");
}

static void parse_parameters(Parser *parser, Function *function) {
  ParameterList parameters = {0};
  for (parser_expect(parser, "("); !parser_accept(parser, ")"); parser_separate(parser, ")")) {
    if (parameters.count == MAX_PARAMETERS)
      parser_fail(parser, parser->at->location, "over %d parameters; gather some into arrays", MAX_PARAMETERS);
    PUSH(parser->arena, &parameters, declare_parameter(parser));
  }
  const Token *end = parser->at;
  if (function->kind != FUNCTION_KERNEL)
    FOR_EACH (parameter, parameters)
      declare_sizes(parser, function, parameter.rest);
  FOR_EACH (parameter, parameters) {
    finish_parameter(parser, parameter);
    PUSH(parser->arena, &function->parameters, parameter.symbol);
  }
  parser->at = end;
}

/* result = ["->" type extents], and for a reduction "init" expression */
static void parse_result(Parser *parser, Function *function) {
  Symbol *result = parser_symbol(parser, SYMBOL_VARIABLE, parser->item->start + 1, TYPE_INDEX);
  SymbolList parameters = function->parameters;
  bool reduction = function->kind == FUNCTION_REDUCTION;
  if (reduction && parameters.count < 2)
    parser_fail(parser, function->location, "a reduction takes the two values that it combines");
  if (parser_accept(parser, "->")) {
    result->type = parse_type(parser);
    result->extents = parse_extents(parser);
  } else if (reduction) {
    result->type = parameters.items[parameters.count - 2]->type;
    result->extents = parameters.items[parameters.count - 2]->extents;
  } else if (function->kind == FUNCTION_FUNC) {
    parser_expected(parser, "`->` and the type of the result");
  } else {
    return;
  }
  function->result = result;
  if (!reduction)
    return;
  if (!parser_accept(parser, "init"))
    parser_expected(parser, "`init` and the reduction's identity");
  function->identity = typing_convert(parser, parse_expression(parser), result->type.scalar, "the reduction");
}

/* All that the import of C writes, and that the back ends know how to stand in for. */
static bool is_stand_in(const Function *function) {
  bool plain = function->kind == FUNCTION_FUNC && strncmp(function->name, "nestune_", strlen("nestune_")) == 0 &&
               function->parameters.count > 0 && function->result->extents.count == 0 && function->body.count == 1;
  FOR_EACH (parameter, function->parameters)
    plain &= parameter->kind == SYMBOL_VALUE;
  return plain && function->body.items[0]->kind == STMT_RETURN && function->body.items[0]->value->kind == EXPR_LITERAL;
}

/* body = ["fp" mode] ["hoisted"] ["external"] {"assume" expression} block */
static void parse_body(Parser *parser, Function *function) {
  if (parser_accept(parser, "fp")) {
    function->fp = (FpMode)parser_accept_word(parser, fp_words);
    if (function->fp == FP_STRICT && !parser_accept(parser, fp_words[FP_STRICT]))
      parser_expected(parser, "`strict`, `fma` or `fast`");
  }
  function->hoisted = parser_accept(parser, "hoisted");
  function->external = parser_accept(parser, "external");
  while (parser_accept(parser, "assume"))
    PUSH(parser->arena, &function->assumptions, parse_condition(parser));
  parser->function = function;
  function->body = parse_block(parser);
  require(parser, verify_function(function, STAGE_SOURCE, parser->file->diagnostic));
  if (function->external && !is_stand_in(function))
    parser_fail(parser, function->location, "`external` only marks the calls of a C function; remove it");
}

/* setup = "setup" name body */
static const Function *parse_setup(Parser *outer, const Function *kernel, Item *item) {
  Arena *arena = outer->arena;
  Parser parser = parser_at(arena, outer->file, item->start + 2);
  parser.item = item;
  parser.in_setup = true;
  Function *setup = NEW(arena, Function);
  *setup = (Function){FUNCTION_KERNEL, kernel->name, .location = item->start[1].location};
  Rewriter rewriter = {.arena = arena};
  LIST(Symbol *) copies = {0};
  FOR_EACH (parameter, kernel->parameters) {
    PUSH(arena, &copies, CLONE(arena, Symbol, parameter));
    rewriter_rename(&rewriter, parameter, LAST(copies));
  }
  FOR_EACH (copy, copies) {
    copy->direction = copy->direction ? DIRECTION_INOUT : DIRECTION_NONE;
    copy->extents = (ExprList){0};
    FOR_EACH (extent, kernel->parameters.items[copy_index]->extents)
      PUSH(arena, &copy->extents, rewrite_expr(&rewriter, extent));
    parser_declare(&parser, copy, outer->bindings.items[copy_index]->name);
    PUSH(arena, &setup->parameters, copy);
  }
  parse_body(&parser, setup);
  return setup;
}

/* function = ("kernel" | "func" | "reduction" | "assign") name "(" [parameter {"," parameter}] ")" result body */
static void parse_function(Parser *parser) {
  Function *function = NEW(parser->arena, Function);
  function->kind = (FunctionKind)words_find(function_words, parser->at++->text);
  function->name = function->kind == FUNCTION_KERNEL ? parser->at->text : word_stem(parser->arena, parser->at->text);
  function->location = parser->at++->location;
  parse_parameters(parser, function);
  parse_result(parser, function);
  parse_body(parser, function);
  Item *setup = map_get(&parser->file->setups, parser->item->start[1].text);
  if (setup)
    function->setup = parse_setup(parser, function, setup);
  parser->item->function = function;
  PUSH(parser->arena, &parser->file->module.functions, function);
}

static void parse_item(const Parser *user, Item *item) {
  Parser parser = parser_at(user->arena, user->file, item->start);
  parser.item = item;
  parser.nesting = user->nesting;
  parser_descend(&parser);
  item->started = true;
  if (token_is(item->start, "const"))
    parse_constant(&parser);
  else
    parse_function(&parser);
}

const Item *parser_use_item(Parser *parser, const Token *name) {
  Item *item = map_get(&parser->file->named, name->text);
  if (!item->started)
    parse_item(parser, item);
  if (!item->function && !item->constant)
    parser_fail(parser, name->location, "`%s` is defined in terms of itself; there is no recursion, so write a loop",
                name->text);
  if (item->call_depth == MAX_CALL_DEPTH)
    parser_fail(parser, name->location, "definitions depend on each other over %d deep; merge some", MAX_CALL_DEPTH);
  if (!item->folded && item->call_depth >= parser->item->call_depth)
    parser->item->call_depth = item->call_depth + 1;
  return item;
}

void parser_list_items(Parser *parser, const char *word, StringList *names) {
  FOR_EACH (item, parser->file->items)
    if (token_is(item->start, word))
      PUSH(parser->arena, names, item->start[1].text);
}

static bool starts_item(const Token *token) {
  return token->kind == TOKEN_WORD &&
         (words_find(function_words, token->text) >= 0 || token_is(token, "const") || token_is(token, "setup"));
}

/* A function ends after its block, and a constant before a semicolon or the next item. */
static const Token *find_item_end(const Token *start) {
  for (const Token *at = start + 2;; at = skip(at)) {
    if (at->kind == TOKEN_END || token_is(at, ";") || (at->starts_line && starts_item(at) && token_is_name(at + 1)))
      return at;
    if (token_is(at, "{"))
      return skip(at);
  }
}

static void find_item(Parser *parser) {
  Item *item = NEW(parser->arena, Item);
  item->start = parser->at;
  if (!starts_item(item->start))
    parser_expected(parser, "`kernel`, `func`, `const`, `setup`, `reduction` or `assign`");
  parser->at++;
  const Token *name = parser_expect_name(parser, "a name");
  Type type;
  bool callable = token_is(item->start, "func") || token_is(item->start, "reduction");
  if (callable && name->kind == TOKEN_WORD && (word_type(name->text, &type) || token_is(name, "present")))
    parser_fail(parser, name->location, "`%s` is built in; choose another name", name->text);
  Map *map = token_is(item->start, "setup") ? &parser->file->setups : &parser->file->named;
  const Item *earlier = map_get(map, name->text);
  if (earlier)
    parser_fail(parser, name->location, "%s `%s` is already defined on line %d; rename or remove one of them",
                earlier->start->text, name->text, earlier->start->location.line);
  map_put(map, name->text, item);
  PUSH(parser->arena, &parser->file->items, item);
  parser->at = item->end = find_item_end(item->start);
}

static void check_setup(Parser *parser, const Token *name) {
  const Item *kernel = map_get(&parser->file->named, name->text);
  if (kernel && token_is(kernel->start, "kernel"))
    return;
  StringList names = {0};
  parser_list_items(parser, "kernel", &names);
  parser_fail(parser, name->location, "there is no kernel `%s` to set up; %s", name->text,
              parser_suggest(parser, names, name->text, "give the setup its kernel's name"));
}

static const Module *parse_items(Parser parser) {
  File *file = parser.file;
  while (parser.at->kind != TOKEN_END)
    if (!parser_accept(&parser, ";"))
      find_item(&parser);
  FOR_EACH (item, file->items)
    if (token_is(item->start, "setup"))
      check_setup(&parser, item->start + 1);
  FOR_EACH (item, file->items)
    if (!item->started && !token_is(item->start, "setup"))
      parse_item(&parser, item);
  return &file->module;
}

/* False if the text has no tokens to parse. The caller sets the file's `escape`. */
static bool start_parser(Arena *arena, const Source *source, Diagnostic *diagnostic, Parser *parser) {
  const Token *tokens = lex(arena, source, diagnostic);
  File *file = NEW(arena, File);
  file->diagnostic = diagnostic;
  file->named = file->setups = (Map){.arena = arena, .by_text = true};
  *parser = parser_at(arena, file, tokens);
  return tokens != NULL;
}

const Module *parse_module(Arena *arena, const Source *source, Diagnostic *diagnostic) {
  Parser parser;
  if (!start_parser(arena, source, diagnostic, &parser))
    return NULL;
  if (setjmp(parser.file->escape))
    return NULL;
  return parse_items(parser);
}

static const Expr *parse_lone_index(Parser parser, SymbolList scope) {
  FOR_EACH (symbol, scope) {
    parser.scope++;
    parser_declare(&parser, symbol, CLONE(parser.arena, Token, (&(Token){symbol->name, .kind = TOKEN_WORD})));
  }
  const Expr *index = typing_index(&parser, parse_expression(&parser), "an index");
  if (parser.at->kind != TOKEN_END)
    parser_expected(&parser, "the end of the expression");
  /* The verifier takes whole functions. */
  const Stmt *stmt = stmt_let(parser.arena, symbol_new(parser.arena, SYMBOL_VALUE, "index", TYPE_INDEX), index);
  Function holder = {FUNCTION_KERNEL, "index", .parameters = scope, .body = block_of(parser.arena, stmt)};
  require(&parser, verify_function(&holder, STAGE_SOURCE, parser.file->diagnostic));
  return index;
}

const Expr *parse_index(Arena *arena, const Source *source, SymbolList scope, Diagnostic *diagnostic) {
  Parser parser;
  if (!start_parser(arena, source, diagnostic, &parser))
    return NULL;
  if (setjmp(parser.file->escape))
    return NULL;
  return parse_lone_index(parser, scope);
}
