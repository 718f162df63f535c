/* Everything written as name(arguments): casts, the file's functions, and built-in ones, which the file's hide. */
#include "ir/build.h"
#include "ir/shape.h"
#include "ir/syntax/parser.h"
#include "ir/text.h"
#include "ir/walk.h"

#include <math.h>
#include <string.h>

enum { MAX_INFERRED_NODES = 1000 };

/* C's names for operations. A comparison stands for a test of the magnitude against infinity. */
static const struct {
  const char *name;
  Op op;
} aliases[] = {{"fabs", OP_ABS},    {"labs", OP_ABS},      {"llabs", OP_ABS},       {"nearbyint", OP_RINT},
               {"isinf", OP_EQUAL}, {"isfinite", OP_LESS}, {"isnan", OP_LESS_EQUAL}};

static Op find_builtin(const char *name) {
  for (int i = 0; i < COUNT_OF(aliases); i++)
    if (strings_equal(aliases[i].name, name))
      return aliases[i].op;
  return word_builtin(name);
}

/* As in `sqrtf`. */
static Op find_single_builtin(Parser *parser, const char *name) {
  int stem = (int)strlen(name) - 1;
  Op op = name[stem] == 'f' ? find_builtin(arena_format(parser->arena, "%.*s", stem, name)) : OP_COUNT;
  return op < OP_RANDOM && (op == OP_ABS || op_info(op)->operands == OPERANDS_FLOAT) ? op : OP_COUNT;
}

static _Noreturn void refuse_unknown(Parser *parser, const Token *name) {
  if (map_get(&parser->names, name->text))
    parser_fail(parser, name->location, "`%s` is not a function; subscripts are written %s[i]", name->text, name->text);
  StringList names = {0};
  parser_list_items(parser, "func", &names);
  parser_list_items(parser, "reduction", &names);
  for (Op op = OP_MIN; op < OP_THREADS; op++)
    PUSH(parser->arena, &names, op_info(op)->spelling);
  parser_fail(parser, name->location, "unknown function `%s`; %s", name->text,
              parser_suggest(parser, names, name->text, "define it with `func`"));
}

static void expect_count(Parser *parser, const Token *name, ExprList arguments, int count) {
  if (arguments.count != count)
    parser_fail(parser, name->location, "`%s` takes %d argument%s, not %d", name->text, count, count == 1 ? "" : "s",
                arguments.count);
}

static const Expr *classify(Parser *parser, Op comparison, const Expr *value, Location location) {
  value = typing_settle(parser, value);
  if (!scalar_is_float(value->type.scalar))
    value = expr_cast(parser->arena, SCALAR_F64, value);
  const Expr *infinity = expr_literal(parser->arena, value->type.scalar, (Value){.real = INFINITY});
  const Expr *test = typing_binary(parser, comparison, expr_unary(parser->arena, OP_ABS, value), infinity, location);
  return comparison == OP_LESS_EQUAL ? expr_unary(parser->arena, OP_NOT, test) : test;
}

static const Expr *call_nullary(Parser *parser, const Token *name, Op op) {
  if (op == OP_RANDOM && !parser->in_setup)
    parser_fail(parser, name->location, "random() is allowed only in `setup`; pass the numbers in an array");
  Expr *expr = expr_nullary(parser->arena, op, op == OP_RANDOM ? SCALAR_TYPE(SCALAR_VOID) : TYPE_INDEX);
  expr->location = name->location;
  return expr;
}

/* splat(value, lanes) and ramp(base, stride, lanes) */
static const Expr *call_vector(Parser *parser, const Token *name, Op op, ExprList arguments) {
  int64_t lanes;
  if (!expr_is_integer(typing_settle(parser, LAST(arguments)), &lanes) || lanes < 2 || lanes > MAX_LANES)
    parser_fail(parser, LAST(arguments)->location, "the number of lanes must be a literal from 2 to %d", MAX_LANES);
  arguments.count--;
  Expr *vector = CLONE(parser->arena, Expr, typing_operation(parser, op, arguments, name->location));
  vector->type.lanes = (int)lanes;
  return vector;
}

static const Expr *call_builtin(Parser *parser, const Token *name, ExprList arguments) {
  Op op = find_builtin(name->text);
  if (op == OP_COUNT) {
    op = find_single_builtin(parser, name->text);
    if (op == OP_COUNT)
      refuse_unknown(parser, name);
    FOR_EACH (argument, arguments)
      arguments.items[argument_index] = typing_convert(parser, argument, SCALAR_F32, "the function's argument");
  }
  bool vector = op == OP_SPLAT || op == OP_RAMP, compares = op_info(op)->compares;
  expect_count(parser, name, arguments, op_info(op)->arity + vector - compares);
  if (arguments.count == 0)
    return call_nullary(parser, name, op);
  if (compares)
    return classify(parser, op, arguments.items[0], name->location);
  return vector ? call_vector(parser, name, op, arguments) : typing_operation(parser, op, arguments, name->location);
}

static bool lends_any(const Expr *sum) {
  return expr_is_op(sum, OP_ADD) ? lends_any(sum->operands.items[0]) || lends_any(sum->operands.items[1])
                                 : expr_lends(sum);
}

static const Expr *call_function(Parser *parser, const Token *name, const Function *callee, ExprList given) {
  SymbolList parameters = callee->parameters;
  int sizes = parameters.count - given.count;
  Expr *call = NEW(parser->arena, Expr);
  *call = (Expr){EXPR_CALL, callee->result->type, callee->result->extents.count, name->location, .callee = callee};
  if (!shape_add_sizes(parser->arena, callee, given, &call->operands))
    expect_count(parser, name, given, parameters.count);
  FOR_EACH (argument, call->operands) {
    const Symbol *parameter = parameters.items[argument_index];
    if (argument_index < sizes && expr_size(argument) > MAX_INFERRED_NODES)
      parser_fail(parser, name->location, "the size `%s` is too intricate to infer; pass it", parameter->name);
    const char *place = arena_format(parser->arena, "the parameter `%s`", parameter->name);
    call->operands.items[argument_index] = typing_convert(parser, argument, parameter->type.scalar, place);
    if (parameter->extents.count == 0 && callee->result->extents.count == 0 && argument->rank > call->rank)
      call->rank = argument->rank;
  }
  if (callee->external && (call->rank > 0 || !lends_any(LAST(call->operands))))
    parser_fail(parser, name->location, "an external call takes single values, and the address of what orders it");
  return call;
}

static const Expr *parse_question(Parser *parser, Expr form, const char *wanted) {
  Expr *question = CLONE(parser->arena, Expr, &form);
  question->symbol = parser_resolve(parser, parser_expect_name(parser, wanted));
  parser_expect(parser, ")");
  return question;
}

/* call = name "(" [expression {"," expression}] ")" */
const Expr *parse_call(Parser *parser) {
  const Token *name = parser->at;
  parser->at += 2;
  if (token_is(name, "present"))
    return parse_question(parser, (Expr){EXPR_PRESENT, TYPE_BOOL, .location = name->location}, "an optional parameter");
  if (token_is(name, "address") && !map_get(&parser->file->named, name->text))
    return parse_question(parser, (Expr){EXPR_ADDRESS, TYPE_INDEX, .location = name->location}, "a parameter");
  ExprList arguments = {0};
  for (; !parser_accept(parser, ")"); parser_separate(parser, ")"))
    PUSH(parser->arena, &arguments, parse_expression(parser));
  Type type;
  if (name->kind == TOKEN_WORD && word_type(name->text, &type) && type.lanes == 1) {
    expect_count(parser, name, arguments, 1);
    return typing_cast(parser, arguments.items[0], type.scalar, name->location);
  }
  const Item *item = map_get(&parser->file->named, name->text);
  if (item && (token_is(item->start, "func") || token_is(item->start, "reduction")))
    return call_function(parser, name, parser_use_item(parser, name)->function, arguments);
  if (item && find_builtin(name->text) == OP_COUNT && find_single_builtin(parser, name->text) == OP_COUNT)
    parser_fail(parser, name->location, "cannot call the %s `%s`; only a func or a reduction gives a value",
                item->start->text, name->text);
  return call_builtin(parser, name, arguments);
}

const Function *parse_function_name(Parser *parser, FunctionKind kind) {
  const char *word = function_words[kind];
  const Token *name = parser_expect_name(parser, arena_format(parser->arena, "the %s's name", word));
  const Item *item = map_get(&parser->file->named, name->text);
  if (item && token_is(item->start, word))
    return parser_use_item(parser, name)->function;
  StringList names = {0};
  parser_list_items(parser, word, &names);
  const char *advice = arena_format(parser->arena, "define it with `%s %s(...)`", word, name->text);
  parser_fail(parser, name->location, "there is no %s `%s`; %s", word, name->text,
              parser_suggest(parser, names, name->text, advice));
}
