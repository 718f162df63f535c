#include "ir/build.h"
#include "ir/shape.h"
#include "ir/syntax/parser.h"
#include "ir/text.h"
#include "ir/walk.h"

#include <string.h>

static const char *type_advice(const char *word) {
  static const char *const unsupported[] = {"f16", "bf16", "f128", "half", "c32", "c64", "c128", NULL};
  if (words_find(unsupported, word) >= 0 || strncmp(word, "complex", strlen("complex")) == 0)
    return "half-precision, quad-precision and complex types are not supported yet: use f32 or f64, and two arrays for "
           "real and imaginary parts";
  static const char *const from_c[][2] = {
      {"double", "write f64"}, {"float", "write f32"}, {"int", "write i32"}, {"long", "write i64"}};
  for (int i = 0; i < COUNT_OF(from_c); i++)
    if (strings_equal(word, from_c[i][0]))
      return from_c[i][1];
  return "the types are i8, i16, i32, i64, u8, u16, u32, u64, f32, f64 and bool";
}

Type parse_type(Parser *parser) {
  const Token *name = parser_expect_name(parser, "a type");
  Type type;
  if (!word_type(name->text, &type))
    parser_fail(parser, name->location, "unknown type `%s`; %s", name->text, type_advice(name->text));
  return type;
}

/* extents = {"[" expression "]"} */
ExprList parse_extents(Parser *parser) {
  ExprList extents = {0};
  while (parser_accept_on_line(parser, "[")) {
    if (extents.count == MAX_RANK)
      parser_fail(parser, parser->at->location, "over %d dimensions; merge some of them", MAX_RANK);
    PUSH(parser->arena, &extents, typing_index(parser, parse_expression(parser), "an extent"));
    if (token_is(parser->at, ","))
      parser_fail(parser, parser->at->location, "each extent has its own brackets, as in f64[n][m]");
    parser_expect(parser, "]");
  }
  return extents;
}

const Expr *parse_definition(Parser *parser, Symbol *symbol) {
  if (!parser_accept(parser, ":")) {
    if (!parser_accept(parser, "="))
      parser_expected(parser, "`:` and a type, or `=` and a value");
    const Expr *value = typing_settle(parser, parse_expression(parser));
    symbol->type = value->type;
    for (int i = 0; i < value->rank; i++)
      PUSH(parser->arena, &symbol->extents, shape_extent(parser->arena, value, i));
    return value;
  }
  symbol->type = parse_type(parser);
  symbol->extents = parse_extents(parser);
  if (!parser->at->starts_line)
    symbol->space = (Space)parser_accept_word(parser, space_words);
  if (!parser_accept_on_line(parser, "="))
    return NULL;
  const char *place = arena_format(parser->arena, "`%s`", symbol->name);
  return typing_convert(parser, parse_expression(parser), symbol->type.scalar, place);
}

static const Expr *bind(Parser *parser, Block *block, const char *name, const Expr *value) {
  Expr *read = CLONE(parser->arena, Expr, block_bind(parser->arena, block, name, value));
  read->location = value->location;
  return read;
}

/* declaration = ("let" | "var") name [":" type extents [space]] ["=" expression | "undefined"] */
static void parse_declaration(Parser *parser, Stmt *stmt, bool read_only, Block *block) {
  const Token *name = parser_expect_name(parser, "a name");
  Symbol *symbol = parser_symbol(parser, SYMBOL_VARIABLE, name, TYPE_INDEX);
  stmt->symbol = symbol;
  stmt->value = parse_definition(parser, symbol);
  if (read_only && !stmt->value)
    parser_fail(parser, name->location, "`let %s` needs a value; add `= ...`, or write `var`", name->text);
  stmt->undefined = !stmt->value && parser_accept_on_line(parser, "undefined");
  stmt->kind = read_only && symbol->extents.count == 0 ? STMT_LET : STMT_VAR;
  if (stmt->kind == STMT_LET)
    symbol->kind = SYMBOL_VALUE;
  /* An extent that grows with each use would otherwise be copied into every later one. */
  FOR_EACH (extent, symbol->extents)
    if (extent->rank == 0 && (!expr_is_pure(extent) || (stmt->value && expr_size(extent) > MAX_RANK)))
      symbol->extents.items[extent_index] = bind(parser, block, "extent", extent);
  parser_declare(parser, symbol, name)->read_only = read_only;
}

static const Expr *parse_target(Parser *parser) {
  const Binding *binding = map_get(&parser->names, parser->at->text);
  const Expr *target = parse_access(parser);
  if (binding && binding->read_only)
    parser_fail(parser, target->location, "cannot assign to `%s`, which `let` declared; declare it with `var`",
                target->symbol->name);
  return target;
}

/* `x op= e` names x twice, but must draw its random subscripts once. */
static const Expr *bind_random_subscripts(Parser *parser, const Expr *target, Block *block) {
  Expr *bound = CLONE(parser->arena, Expr, target);
  bound->operands = (ExprList){0};
  FOR_EACH (subscript, target->operands) {
    bool random = expr_has_random(subscript);
    if (random && subscript->rank > 0)
      parser_fail(parser, subscript->location, "random() would run twice here; name its result with `let` first");
    PUSH(parser->arena, &bound->operands, random ? bind(parser, block, "drawn", subscript) : subscript);
  }
  return bound;
}

/* OP_COUNT for a plain `=`. */
static Op parse_assignment_sign(Parser *parser) {
  if (parser_accept_on_line(parser, "="))
    return OP_COUNT;
  for (Op op = OP_ADD; op_has_assignment(op); op++)
    if (parser_accept_on_line(parser, arena_format(parser->arena, "%s=", op_info(op)->spelling)))
      return op;
  parser_expected(parser, "an assignment with `=`, `+=` or the like");
}

/* assignment = access ("=" | "+=" | ...) expression ["using" name] ["streamed"] */
static void parse_assignment(Parser *parser, Stmt *stmt, Block *block) {
  stmt->target = parse_target(parser);
  Location location = parser->at->location;
  Op op = parse_assignment_sign(parser);
  const Expr *value = parse_expression(parser);
  const Symbol *receiver = stmt->target->symbol;
  if (op != OP_COUNT) {
    stmt->target = bind_random_subscripts(parser, stmt->target, block);
    bool shift = op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT;
    if (!shift)
      value = typing_convert(parser, value, receiver->type.scalar, arena_format(parser->arena, "`%s`", receiver->name));
    value = typing_binary(parser, op, stmt->target, value, location);
  }
  if (parser_accept_on_line(parser, "using")) {
    stmt->assign = parse_function_name(parser, FUNCTION_ASSIGN);
    receiver = LAST(stmt->assign->parameters);
  }
  stmt->streamed = parser_accept_on_line(parser, "streamed");
  stmt->value =
      typing_convert(parser, value, receiver->type.scalar, arena_format(parser->arena, "`%s`", receiver->name));
}

/* if = "if" expression block ["else" (if | block)]
 * where = "where" expression block ["elsewhere" (expression block ["elsewhere" ...] | block)] */
static void parse_branch(Parser *parser, Stmt *stmt, StmtKind kind) {
  stmt->kind = kind;
  stmt->condition = parse_condition(parser);
  stmt->body = parse_block(parser);
  Location location = parser->at->location;
  if (!parser_accept(parser, kind == STMT_IF ? "else" : "elsewhere"))
    return;
  if (kind == STMT_IF ? !parser_accept(parser, "if") : token_is(parser->at, "{")) {
    stmt->otherwise = parse_block(parser);
    return;
  }
  Stmt *next = stmt_new(parser->arena, kind, location);
  parser_descend(parser);
  parse_branch(parser, next, kind);
  parser->nesting--;
  stmt->otherwise = block_of(parser->arena, next);
}

/* Reads `name in range`, and opens the counter's scope. */
static void parse_counter(Parser *parser, Stmt *stmt) {
  if (token_is(parser->at, "("))
    parser_fail(parser, parser->at->location, "a loop is written `for i in 0 .. n { ... }`");
  const Token *name = parser_expect_name(parser, "a counter's name");
  parser_expect(parser, "in");
  stmt->value = parse_range(parser);
  stmt->symbol = parser_symbol(parser, SYMBOL_VALUE, name, TYPE_INDEX);
  parser_open_scope(parser);
  parser_declare(parser, stmt->symbol, name);
}

/* forall = "forall" name "in" range {"," name "in" range} ["if" expression] block */
static void parse_forall(Parser *parser, Stmt *stmt) {
  stmt->kind = STMT_FORALL;
  parse_counter(parser, stmt);
  if (parser_accept(parser, ",")) {
    Stmt *inner = stmt_new(parser->arena, STMT_FORALL, parser->at->location);
    parse_forall(parser, inner);
    stmt->body = block_of(parser->arena, inner);
  } else {
    stmt->condition = parser_accept(parser, "if") ? parse_condition(parser) : NULL;
    stmt->body = parse_block(parser);
  }
  parser_close_scope(parser);
}

static Reduction parse_reducer(Parser *parser) {
  static const Op ops[] = {OP_ADD, OP_MULTIPLY, OP_MIN, OP_MAX, OP_BIT_AND, OP_BIT_OR, OP_BIT_XOR};
  const Item *item = map_get(&parser->file->named, parser->at->text);
  for (int i = 0; i < COUNT_OF(ops) && !(item && token_is(item->start, "reduction")); i++)
    if (parser_accept(parser, op_info(ops[i])->spelling))
      return (Reduction){.op = ops[i]};
  if (!token_is_name(parser->at))
    parser_expected(parser, "`+`, `*`, `min`, `max`, `&`, `|`, `^` or a declared reduction");
  return (Reduction){.combiner = parse_function_name(parser, FUNCTION_REDUCTION)};
}

/* reduce = "reduce" "(" reducer ":" name {"," [reducer ":"] name} ")" */
static void parse_reduce(Parser *parser, ReductionList *reductions) {
  parser_expect(parser, "(");
  Reduction reduction = {0};
  do {
    if (!reduction.symbol || token_is(parser->at + 1, ":")) {
      reduction = parse_reducer(parser);
      parser_expect(parser, ":");
    }
    if (token_is_name(parser->at) && token_is(parser->at + 1, "["))
      parser_fail(parser, parser->at[1].location, "a `reduce` clause names a whole array; remove the subscripts");
    reduction.symbol = parse_target(parser)->symbol;
    PUSH(parser->arena, reductions, reduction);
  } while (parser_accept(parser, ","));
  parser_expect(parser, ")");
}

/* for = [name ":"] "for" name "in" range ["at_least_once"] ["while" expression] ["final" name] {reduce}
 *       [kind] ["scheduled"] block */
static void parse_for(Parser *parser, Stmt *stmt) {
  static const char *const clauses[] = {"step", "at_least_once", "while", "final", "reduce", NULL};
  stmt->kind = STMT_FOR;
  parse_counter(parser, stmt);
  stmt->loop.at_least_once = parser_accept(parser, "at_least_once");
  stmt->condition = parser_accept(parser, "while") ? parse_condition(parser) : NULL;
  if (parser_accept(parser, "final")) {
    /* The counter may hide the variable of the same name that takes its last value. */
    const Binding *counter = LAST(parser->bindings);
    map_put(&parser->names, counter->name->text, counter->hidden);
    stmt->target = parse_target(parser);
    map_put(&parser->names, counter->name->text, counter);
  }
  while (parser_accept(parser, "reduce"))
    parse_reduce(parser, &stmt->loop.reductions);
  stmt->loop.kind = (LoopKind)parser_accept_word(parser, loop_words);
  stmt->loop.scheduled = parser_accept(parser, "scheduled");
  if (words_find(clauses, parser->at->text) >= 0)
    parser_fail(parser, parser->at->location,
                "`%s` is out of place; the clauses go in the order step, at_least_once, while, final, reduce",
                parser->at->text);
  stmt->body = parse_block(parser);
  parser_close_scope(parser);
}

static void parse_labelled(Parser *parser, Stmt *stmt) {
  const Token *label = parser->at, *earlier = map_get(&parser->labels, label->text);
  parser->at += 2;
  stmt->location = parser->at->location;
  if (!parser_accept(parser, "for"))
    parser_fail(parser, label->location, "only a `for` loop takes a label; a variable is declared with `var %s: ...`",
                label->text);
  if (earlier)
    parser_fail(parser, label->location, "the label `%s` is already used on line %d; choose another", label->text,
                earlier->location.line);
  map_put(&parser->labels, label->text, label);
  stmt->loop.handle = word_stem(parser->arena, label->text);
  parse_for(parser, stmt);
}

/* return = "return" [expression] */
static void parse_return(Parser *parser, Stmt *stmt) {
  stmt->kind = STMT_RETURN;
  if (parser_at_statement_end(parser))
    return;
  const Symbol *result = parser->function->result;
  const Expr *value = parse_expression(parser);
  stmt->value =
      result ? typing_convert(parser, value, result->type.scalar, "the result") : typing_settle(parser, value);
}

/* copy = "copy" access "=" access */
static void parse_copy(Parser *parser, Stmt *stmt) {
  stmt->kind = STMT_COPY;
  parser->at++;
  stmt->target = parse_target(parser);
  parser_expect(parser, "=");
  stmt->value = parse_access(parser);
}

/* Says what was probably meant by something that starts no statement. */
static void check_statement_start(Parser *parser) {
  const Token *first = parser->at;
  if (first->kind == TOKEN_SIGN && first->starts_line)
    parser_fail(parser, first->location,
                "a statement cannot start with `%s`; to continue a line, end it with the operator", first->text);
  if (token_is(first, "while") ||
      ((token_is(first, "break") || token_is(first, "continue")) && !parser_knows(parser, first)))
    parser_fail(parser, first->location, "there is no `%s` statement; use `if`, or `for i in 0 .. n while c { ... }`",
                first->text);
  if (!token_is_name(first))
    parser_expected(parser, "a statement");
  if (token_is(first + 1, "(") && !parser_knows(parser, first))
    parser_fail(parser, first->location, "a call is not a statement; assign its result, or write `x = y using %s`",
                first->text);
  if (token_is_name(first + 1) && !first[1].starts_line && !parser_knows(parser, first)) {
    const char *words[] = {"for", "forall", "let", "var", "if", "where", "return"};
    parser_fail(parser, first->location, "unknown statement `%s`; %s", first->text,
                parser_suggest(parser, (StringList){words, COUNT_OF(words), 0}, first->text,
                               "a variable is declared as in `var x: f64 = 0.0`"));
  }
}

/* Returns whether the statement ended with a block, and so needs nothing after it. */
static bool parse_statement(Parser *parser, Stmt *stmt, Block *block) {
  const Token *first = parser->at;
  if (parser_accept(parser, "let") || parser_accept(parser, "var")) {
    parse_declaration(parser, stmt, token_is(first, "let"), block);
  } else if (parser_accept(parser, "if") || parser_accept(parser, "where")) {
    parse_branch(parser, stmt, token_is(first, "if") ? STMT_IF : STMT_WHERE);
  } else if (parser_accept(parser, "for")) {
    parse_for(parser, stmt);
  } else if (token_is_name(first) && token_is(first + 1, ":")) {
    parse_labelled(parser, stmt);
  } else if (parser_accept(parser, "forall")) {
    parse_forall(parser, stmt);
  } else if (parser_accept(parser, "return")) {
    parse_return(parser, stmt);
  } else if (token_is(first + token_is(first, "offload"), "{")) {
    stmt->kind = parser_accept(parser, "offload") ? STMT_OFFLOAD : STMT_BLOCK;
    stmt->body = parse_block(parser);
  } else if (token_is(first, "copy") && token_is_name(first + 1)) {
    parse_copy(parser, stmt);
  } else if (token_is(first, "prefetch") && token_is_name(first + 1)) {
    stmt->kind = STMT_PREFETCH;
    parser->at++;
    stmt->value = parse_access(parser);
  } else if (parser_accept(parser, "barrier") && parser_at_statement_end(parser)) {
    stmt->kind = STMT_BARRIER;
  } else {
    parser->at = first;
    check_statement_start(parser);
    parse_assignment(parser, stmt, block);
  }
  return token_is(parser->at - 1, "}");
}

/* block = "{" {statement (";" | newline)} "}" */
Block parse_block(Parser *parser) {
  Block block = {0};
  parser_expect(parser, "{");
  parser_open_scope(parser);
  while (!parser_accept(parser, "}")) {
    if (parser_accept(parser, ";"))
      continue;
    if (++parser->statements > MAX_STATEMENTS)
      parser_fail(parser, parser->at->location, "over %d statements in a function; use loops", MAX_STATEMENTS);
    Stmt *stmt = stmt_new(parser->arena, STMT_ASSIGN, parser->at->location);
    if (!parse_statement(parser, stmt, &block) && !parser_at_statement_end(parser))
      parser_expected(parser, "a newline or `;` after the statement");
    PUSH(parser->arena, &block, stmt);
  }
  parser_close_scope(parser);
  return block;
}
