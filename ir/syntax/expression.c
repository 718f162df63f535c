#include "ir/build.h"
#include "ir/syntax/parser.h"
#include "ir/walk.h"

static bool at_dots(const Parser *parser) {
  return token_is(parser->at, "..") || token_is(parser->at, "..=");
}

static const Expr *parse_bound(Parser *parser) {
  return typing_index(parser, parse_expression(parser), "a range");
}

/* range = [expression] (".." | "..=") [expression] ["step" expression]
 * Only a section, which has an `extent`, may leave out its ends. */
static const Expr *finish_range(Parser *parser, const Expr *lo, const Expr *extent) {
  const Token *dots = parser->at;
  if (!at_dots(parser))
    parser_expected(parser, "`..` or `..=`");
  parser->at++;
  bool inclusive = token_is(dots, "..=");
  bool at_step = token_is(parser->at, "step") && !parser_knows(parser, parser->at);
  bool open = extent && !inclusive && (token_is(parser->at, "]") || at_step);
  Expr *range = expr_range(parser->arena, lo ? typing_index(parser, lo, "a range") : expr_index(parser->arena, 0),
                           open ? extent : parse_bound(parser));
  range->inclusive = inclusive;
  range->location = lo ? lo->location : dots->location;
  if (parser_accept(parser, "step"))
    range->operands.items[RANGE_STEP] = parse_bound(parser);
  int64_t step;
  if ((open || !lo) && !(expr_is_integer(range->operands.items[RANGE_STEP], &step) && step > 0))
    parser_fail(parser, dots->location,
                "a section whose step may be negative needs both its ends, as in `n - 1 ..= 0 step -1`");
  return range;
}

const Expr *parse_range(Parser *parser) {
  return finish_range(parser, parse_expression(parser), NULL);
}

/* subscript = "[" (expression | range) "]" */
static const Expr *parse_subscript(Parser *parser, const Symbol *symbol, const Expr *extent) {
  const Expr *subscript = at_dots(parser) ? NULL : parse_expression(parser);
  subscript =
      at_dots(parser) ? finish_range(parser, subscript, extent) : typing_index(parser, subscript, "a subscript");
  if (token_is(parser->at, ","))
    parser_fail(parser, parser->at->location, "each subscript has its own brackets: write %s[i][j]", symbol->name);
  if (token_is(parser->at, ":"))
    parser_fail(parser, parser->at->location, "a section is written %s[lo .. hi]", symbol->name);
  parser_expect(parser, "]");
  return subscript;
}

/* access = name {subscript} ["when" "(" expression ")"] */
const Expr *parse_access(Parser *parser) {
  const Token *name = parser_expect_name(parser, "a name");
  const Symbol *symbol = parser_resolve(parser, name);
  ExprList subscripts = {0};
  FOR_EACH (extent, symbol->extents)
    PUSH(parser->arena, &subscripts,
         parser_accept_on_line(parser, "[") ? parse_subscript(parser, symbol, extent)
                                            : expr_range(parser->arena, expr_index(parser->arena, 0), extent));
  if (parser_accept_on_line(parser, "["))
    parser_fail(parser, parser->at[-1].location, "`%s` has %d dimension%s; remove this subscript", symbol->name,
                subscripts.count, subscripts.count == 1 ? "" : "s");
  Expr *access = subscripts.count ? expr_load(parser->arena, symbol, subscripts) : expr_read(parser->arena, symbol);
  access->location = name->location;
  if (subscripts.count > 0 && parser_accept_on_line(parser, "when")) {
    parser_expect(parser, "(");
    access->mask = parse_condition(parser);
    parser_expect(parser, ")");
  }
  return access;
}

/* array = "[" [expression {"," expression} [","]] "]" */
static const Expr *parse_array(Parser *parser, Location location) {
  Expr *array = NEW(parser->arena, Expr);
  *array = (Expr){EXPR_ARRAY, SCALAR_TYPE(SCALAR_VOID), 1, .location = location};
  for (; !parser_accept(parser, "]"); parser_separate(parser, "]"))
    PUSH(parser->arena, &array->operands, parse_expression(parser));
  typing_unify(parser, array->operands, 0, location);
  if (array->operands.count > 0) {
    array->type = array->operands.items[0]->type;
    array->rank += array->operands.items[0]->rank;
  }
  return array;
}

static bool is_numeral(const Parser *parser, const Token *token) {
  return token->kind == TOKEN_INTEGER || token->kind == TOKEN_REAL ||
         (token->kind == TOKEN_WORD && word_is_number(token->text) && !parser_knows(parser, token) &&
          !token_is(token + 1, "("));
}

static const Expr *placed(Parser *parser, const Expr *expr, Location location) {
  Expr *copy = CLONE(parser->arena, Expr, expr);
  copy->location = location;
  return copy;
}

/* primary = ["-"] number | "true" | "false" | "(" expression ")" | array | call | access */
static const Expr *parse_primary(Parser *parser) {
  bool negative = parser_accept(parser, "-");
  const Token *token = parser->at;
  if (is_numeral(parser, token))
    return typing_literal(parser, parser->at++, negative);
  if (parser_accept(parser, "true") || parser_accept(parser, "false"))
    return placed(parser, expr_bool(parser->arena, token_is(token, "true")), token->location);
  if (parser_accept(parser, "["))
    return parse_array(parser, token->location);
  if (parser_accept(parser, "(")) {
    const Expr *inner = parse_expression(parser);
    parser_expect(parser, ")");
    return inner;
  }
  if (!token_is_name(token))
    parser_expected(parser, "an expression");
  if (token_is(token + 1, "(") && !token[1].starts_line)
    return parse_call(parser);
  const Expr *access = parse_access(parser);
  const Item *item = access->symbol->kind == SYMBOL_CONSTANT ? parser_use_item(parser, token) : NULL;
  return item && item->folded ? placed(parser, item->folded, token->location) : access;
}

/* The operator that is next, among those from `first` to `last`; else OP_COUNT. */
static Op next_operator(const Parser *parser, Op first, Op last) {
  for (Op op = first; parser->at->kind == TOKEN_SIGN && op <= last; op++)
    if (token_is(parser->at, op_info(op)->spelling))
      return op;
  return OP_COUNT;
}

/* unary = ("-" | "!" | "~" | "+") unary | primary */
static const Expr *parse_unary(Parser *parser) {
  parser_accept(parser, "+");
  const Token *sign = parser->at;
  Op op = next_operator(parser, OP_NEGATE, OP_COMPLEMENT);
  if (op == OP_COUNT || (op == OP_NEGATE && is_numeral(parser, sign + 1))) {
    const Expr *primary = parse_primary(parser);
    if (parser_accept_on_line(parser, "["))
      parser_fail(parser, parser->at[-1].location, "only a name takes subscripts; name this value with `let` first");
    return primary;
  }
  parser->at++;
  parser_descend(parser);
  const Expr *operand = parse_unary(parser);
  parser->nesting--;
  return typing_operation(parser, op, (ExprList){.items = &operand, .count = 1}, sign->location);
}

/* binary = unary {operator unary}, with C's precedence
 * A long sum needs no recursion here, but every later pass recurses down it: `chain` keeps the longest path so far. */
static const Expr *parse_binary(Parser *parser, int least_precedence) {
  int beside = parser->chain;
  parser->chain = 0;
  const Expr *left = parse_unary(parser);
  for (;;) {
    Op op = next_operator(parser, OP_ADD, OP_OR);
    if (op == OP_COUNT || parser->at->starts_line || op_info(op)->precedence < least_precedence)
      break;
    Location location = parser->at++->location;
    left = typing_binary(parser, op, left, parse_binary(parser, op_info(op)->precedence + 1), location);
    if (++parser->chain > MAX_CHAIN)
      parser_fail(parser, location, "over %d operators in a chain; name parts of it with `let`", MAX_CHAIN);
  }
  if (beside > parser->chain)
    parser->chain = beside;
  return left;
}

/* expression = binary ["?" expression ":" expression] */
const Expr *parse_expression(Parser *parser) {
  parser_descend(parser);
  const Expr *expr = parse_binary(parser, 0);
  Location location = parser->at->location;
  if (parser_accept_on_line(parser, "?")) {
    const Expr *operands[] = {expr, parse_expression(parser), NULL};
    parser_expect(parser, ":");
    operands[2] = parse_expression(parser);
    expr = typing_operation(parser, OP_SELECT, (ExprList){.items = operands, .count = 3}, location);
  }
  parser->nesting--;
  return expr;
}

const Expr *parse_condition(Parser *parser) {
  const Expr *condition = parse_expression(parser);
  if (token_is(parser->at, "="))
    parser_fail(parser, parser->at->location, "`=` assigns; write `==` to compare");
  return typing_convert(parser, condition, SCALAR_BOOL, "a condition");
}
