/* Gives literals the types of their contexts, and inserts the conversions that need not be written. */
#include "ir/build.h"
#include "ir/syntax.h"
#include "ir/syntax/parser.h"
#include "ir/walk.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A literal that has no type yet keeps its text, so that it is rounded only once. */
typedef struct {
  Expr expr;
  const Token *token;
  bool negative;
} Numeral;

static bool is_open(const Expr *expr) {
  return expr->type.scalar == SCALAR_VOID;
}

static bool read_real(const Numeral *numeral, Scalar scalar, Value *value) {
  const char *text = numeral->token->text;
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  value->real = scalar == SCALAR_F32 ? strtof_l(text, NULL, plain) : strtod_l(text, NULL, plain);
  freelocale(plain);
  if (numeral->negative && (numeral->token->kind != TOKEN_INTEGER || value->real != 0))
    value->real = -value->real;
  return !isinf(value->real) || numeral->token->kind == TOKEN_WORD;
}

static bool read_integer(const Numeral *numeral, Scalar scalar, Value *value) {
  errno = 0;
  uint64_t magnitude = strtoull(numeral->token->text, NULL, 0);
  bool is_signed = scalar_is_signed(scalar);
  uint64_t limit = UINT64_MAX >> (64 - 8 * scalar_bytes(scalar) + is_signed);
  if (numeral->negative)
    limit = is_signed ? limit + 1 : 0;
  value->integer = (int64_t)(numeral->negative ? -magnitude : magnitude);
  return errno == 0 && magnitude <= limit;
}

/* NULL if the type cannot hold it. */
static const Expr *numeral_as(Parser *parser, const Numeral *numeral, Scalar scalar) {
  Value value;
  bool integral = scalar_is_integer(scalar) && numeral->token->kind == TOKEN_INTEGER;
  if (scalar_is_float(scalar) ? !read_real(numeral, scalar, &value)
                              : !integral || !read_integer(numeral, scalar, &value))
    return NULL;
  Expr *literal = expr_literal(parser->arena, scalar, value);
  literal->location = numeral->expr.location;
  return literal;
}

/* Whether an open expression can only be a float. */
static bool is_real(const Expr *expr) {
  if (expr->kind == EXPR_LITERAL)
    return ((const Numeral *)expr)->token->kind != TOKEN_INTEGER;
  FOR_EACH (operand, expr->operands)
    if (is_open(operand) && is_real(operand))
      return true;
  return expr->kind == EXPR_OP && op_info(expr->op)->operands == OPERANDS_FLOAT;
}

static const Expr *settle_numeral(Parser *parser, const Numeral *numeral, Scalar scalar) {
  const Expr *literal = numeral_as(parser, numeral, scalar);
  if (literal)
    return literal;
  const char *text = arena_format(parser->arena, "%s%.40s", numeral->negative ? "-" : "", numeral->token->text);
  Location location = numeral->expr.location;
  if (scalar == SCALAR_BOOL)
    parser_fail(parser, location, "%s is a number where a bool is needed; write `true`, `false` or a comparison", text);
  if (scalar_is_integer(scalar) && is_real(&numeral->expr))
    parser_fail(
        parser, location,
        "%s is a float where an %s is needed; write a whole number, or cast the integers beside it with f64(...)", text,
        scalar_name(scalar));
  parser_fail(parser, location, "%s does not fit in %s; use a type that holds it", text, scalar_name(scalar));
}

static bool is_shift(Op op) {
  return op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT;
}

static void check_context(Parser *parser, const Expr *expr, Scalar scalar) {
  const OpInfo *info = op_info(expr->op);
  bool needs_float = info->operands == OPERANDS_FLOAT, needs_integer = info->operands == OPERANDS_INTEGER;
  if (scalar != SCALAR_BOOL && (scalar_is_float(scalar) ? needs_integer && !is_real(expr) : needs_float))
    parser_fail(parser, expr->location, "`%s` gives %s, but its context is %s; put %s(...) around %s", info->spelling,
                needs_float ? "a float" : "an integer", scalar_name(scalar), scalar_name(scalar),
                needs_float ? "the whole floating-point expression" : "it");
}

static const Expr *settle_as(Parser *parser, const Expr *expr, Scalar scalar) {
  if (!is_open(expr))
    return expr;
  if (expr->kind == EXPR_LITERAL)
    return settle_numeral(parser, (const Numeral *)expr, scalar);
  if (expr->kind == EXPR_OP)
    check_context(parser, expr, scalar);
  Expr *settled = CLONE(parser->arena, Expr, expr);
  settled->type.scalar = scalar;
  settled->operands = (ExprList){0};
  FOR_EACH (operand, expr->operands) {
    bool count = expr->kind == EXPR_OP && is_shift(expr->op) && scalar_is_integer(operand->type.scalar);
    PUSH(parser->arena, &settled->operands,
         count ? expr_cast(parser->arena, scalar, operand) : settle_as(parser, operand, scalar));
  }
  return settled;
}

const Expr *typing_literal(Parser *parser, const Token *token, bool negative) {
  Numeral *numeral = NEW(parser->arena, Numeral);
  *numeral =
      (Numeral){{EXPR_LITERAL, SCALAR_TYPE(SCALAR_VOID), .location = token[-negative].location}, token, negative};
  bool single = token->kind == TOKEN_REAL && token->text[strlen(token->text) - 1] == 'f';
  return single ? settle_numeral(parser, numeral, SCALAR_F32) : &numeral->expr;
}

const Expr *typing_settle(Parser *parser, const Expr *expr) {
  return is_open(expr) ? settle_as(parser, expr, is_real(expr) ? SCALAR_F64 : SCALAR_I64) : expr;
}

static bool widens(Scalar from, Scalar to) {
  return scalar_is_integer(from) && scalar_is_integer(to) && scalar_bytes(from) < scalar_bytes(to) &&
         (scalar_is_signed(to) || !scalar_is_signed(from));
}

const Expr *typing_convert(Parser *parser, const Expr *expr, Scalar scalar, const char *place) {
  expr = settle_as(parser, expr, scalar);
  Scalar from = expr->type.scalar;
  if (from == scalar || widens(from, scalar))
    return expr_cast(parser->arena, scalar, expr);
  const char *text = print_brief(parser->arena, expr);
  parser_fail(parser, expr->location, "`%s` is %s, but %s is %s; write %s(%s)", text, scalar_name(from), place,
              scalar_name(scalar), scalar_name(scalar), text);
}

const Expr *typing_index(Parser *parser, const Expr *expr, const char *place) {
  if (scalar_is_integer(expr->type.scalar))
    return expr_cast(parser->arena, SCALAR_I64, expr);
  return typing_convert(parser, expr, SCALAR_I64, place);
}

const Expr *typing_cast(Parser *parser, const Expr *expr, Scalar scalar, Location location) {
  if (is_open(expr) && expr_is_op(expr, OP_RANDOM) && scalar_is_float(scalar))
    return settle_as(parser, expr, scalar);
  const Expr *literal =
      is_open(expr) && expr->kind == EXPR_LITERAL ? numeral_as(parser, (const Numeral *)expr, scalar) : NULL;
  if (literal)
    return literal;
  Expr *cast = CLONE(parser->arena, Expr, expr_cast(parser->arena, scalar, typing_settle(parser, expr)));
  cast->location = location;
  return cast;
}

static _Noreturn void refuse_mix(Parser *parser, const Expr *a, const Expr *b, Location location) {
  Scalar first = a->type.scalar, second = b->type.scalar;
  bool keep_first = scalar_is_float(first) == scalar_is_float(second)
                        ? scalar_bytes(first) >= scalar_bytes(second) && first != SCALAR_BOOL
                        : scalar_is_float(first);
  parser_fail(parser, location, "`%s` is %s, but `%s` is %s; write %s(%s)", print_brief(parser->arena, a),
              scalar_name(first), print_brief(parser->arena, b), scalar_name(second),
              scalar_name(keep_first ? first : second), print_brief(parser->arena, keep_first ? b : a));
}

void typing_unify(Parser *parser, ExprList operands, int first, Location location) {
  const Expr *widest = NULL;
  for (int i = first; i < operands.count; i++) {
    const Expr *operand = operands.items[i];
    if (is_open(operand))
      continue;
    if (!widest || widens(widest->type.scalar, operand->type.scalar))
      widest = operand;
    else if (operand->type.scalar != widest->type.scalar && !widens(operand->type.scalar, widest->type.scalar))
      refuse_mix(parser, widest, operand, location);
  }
  for (int i = first; widest && i < operands.count; i++)
    operands.items[i] = typing_convert(parser, operands.items[i], widest->type.scalar, "its neighbour");
}

/* For an operation whose result says nothing of its operands' type. */
static void settle_together(Parser *parser, ExprList operands) {
  bool real = false;
  FOR_EACH (operand, operands)
    real |= is_open(operand) && is_real(operand);
  FOR_EACH (operand, operands)
    operands.items[operand_index] = settle_as(parser, operand, real ? SCALAR_F64 : SCALAR_I64);
}

const Expr *typing_operation(Parser *parser, Op op, ExprList operands, Location location) {
  const Expr **items = operands.items;
  if (op_info(op)->operands == OPERANDS_BOOL) {
    FOR_EACH (operand, operands)
      items[operand_index] = typing_convert(parser, operand, SCALAR_BOOL, "a condition");
  } else if (op == OP_EXTRACT || op_shuffles(op)) {
    for (int i = 0; i < operands.count - 1; i++)
      items[i] = typing_settle(parser, items[i]);
    LAST(operands) = typing_index(parser, LAST(operands), "a lane");
  } else if (is_shift(op) && scalar_is_integer(items[1]->type.scalar)) {
    /* The count is taken modulo the width, so narrowing it changes nothing. */
    if (scalar_is_integer(items[0]->type.scalar))
      items[1] = expr_cast(parser->arena, items[0]->type.scalar, items[1]);
  } else {
    typing_unify(parser, operands, op == OP_SELECT, location);
  }
  if (op == OP_SELECT)
    items[0] = typing_convert(parser, items[0], SCALAR_BOOL, "a condition");
  if (op_info(op)->compares || op == OP_SPLAT || op == OP_RAMP)
    settle_together(parser, operands);
  Expr *expr = expr_op(parser->arena, op, operands);
  expr->location = location;
  return expr;
}

const Expr *typing_binary(Parser *parser, Op op, const Expr *left, const Expr *right, Location location) {
  return typing_operation(parser, op, (ExprList){.items = (const Expr *[]){left, right}, .count = 2}, location);
}
