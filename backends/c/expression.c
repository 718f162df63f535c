/* Expressions in C. An operation is written with C's operator wherever that has the meaning of ir/op.h. Signed
 * arithmetic has it only if it cannot overflow, so each integer carries a bound on its magnitude. */
#include "backends/c/writer.h"
#include "ir/build.h"
#include "ir/walk.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static double type_magnitude(Scalar scalar) {
  return scalar == SCALAR_BOOL ? 1 : ldexp(1, 8 * scalar_bytes(scalar) - scalar_is_signed(scalar));
}

Code code_primary(const char *text, Type type) {
  return (Code){.text = text, .precedence = PRECEDENCE_PRIMARY, .magnitude = type_magnitude(type.scalar)};
}

const char *code_operand(Writer *writer, Code code, int precedence) {
  return code.precedence < precedence ? FORMAT(writer, "(%s)", code.text) : code.text;
}

static const char *real_literal(Arena *arena, bool single, double value) {
  const char *suffix = single ? "f" : "", *text = NULL;
  if (!isfinite(value))
    return arena_format(arena, "%s__builtin_%s%s(%s)", signbit(value) ? "-" : "", isnan(value) ? "nan" : "inf", suffix,
                        isnan(value) ? "\"\"" : "");
  for (int digits = 6; !text || (single ? strtof(text, NULL) : strtod(text, NULL)) != value; digits++)
    text = arena_format(arena, "%.*g", digits, value);
  return arena_format(arena, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0", suffix);
}

const char *c_literal(Arena *arena, Scalar scalar, Value value) {
  if (scalar_is_float(scalar))
    return real_literal(arena, scalar == SCALAR_F32, value.real);
  if (scalar == SCALAR_U32 || scalar == SCALAR_U64)
    return arena_format(arena, "%" PRIu64 "%s", (uint64_t)value.integer, scalar == SCALAR_U64 ? "ul" : "u");
  if (value.integer == INT64_MIN || (scalar == SCALAR_I32 && value.integer == INT32_MIN))
    return arena_format(arena, "(%" PRId64 " - 1)", value.integer + 1);
  return arena_format(arena, "%" PRId64, value.integer);
}

static Code literal(Writer *writer, const Expr *expr) {
  Scalar scalar = expr->type.scalar;
  Code code = code_primary(c_literal(writer->arena, scalar, expr->value), expr->type);
  if (code.text[0] == '-')
    code.precedence = PRECEDENCE_UNARY;
  if (scalar_is_integer(scalar))
    code.magnitude = scalar == SCALAR_U64 ? (double)(uint64_t)expr->value.integer : fabs((double)expr->value.integer);
  code.is_int = scalar == SCALAR_I64 && code.magnitude <= INT32_MAX;
  return code;
}

static Code prefixed(Writer *writer, const char *prefix, Code code) {
  bool runs_together = code.text[0] == '-' && prefix[0] == '-';
  code.text = FORMAT(writer, "%s%s", prefix, code_operand(writer, code, PRECEDENCE_UNARY + runs_together));
  code.precedence = PRECEDENCE_UNARY;
  return code;
}

static Code converted(Writer *writer, Type type, Code code) {
  code = prefixed(writer, FORMAT(writer, "(%s)", c_type(writer, type)), code);
  code.is_int = false;
  return code;
}

/* Also adds the parentheses that C does not need and its compilers ask for. */
static Code infix(Writer *writer, Op op, Code left, Code right) {
  int own = op_info(op)->precedence, least = own;
  if (op == OP_OR || op == OP_AND)
    least = op_info(OP_EQUAL)->precedence;
  else if (op_info(op)->compares)
    least = op_info(OP_ADD)->precedence;
  else if (own < op_info(OP_ADD)->precedence)
    least = PRECEDENCE_UNARY;
  bool chains = left.precedence == own && !op_info(op)->compares;
  bool negated = left.text[0] == '!' && op_info(op)->compares;
  const char *first = code_operand(writer, left, negated ? PRECEDENCE_PRIMARY : (chains ? own : least));
  const char *second = code_operand(writer, right, least > own ? least : own + 1);
  return (Code){.text = FORMAT(writer, "%s %s %s", first, op_info(op)->spelling, second), .precedence = own};
}

static Code called(Writer *writer, const char *name, Type type, const Code *operands, int count) {
  StringList texts = {0};
  for (int i = 0; i < count; i++)
    PUSH(writer->arena, &texts, operands[i].text);
  return code_primary(FORMAT(writer, "%s(%s)", name, strings_join(writer->arena, texts, ", ")), type);
}

static Code call_of(Writer *writer, const char *name, const Expr *expr) {
  Code *operands = NEW_ARRAY(writer->arena, Code, expr->operands.count);
  FOR_EACH (operand, expr->operands)
    operands[operand_index] = c_expr(writer, operand);
  return called(writer, name, expr->type, operands, expr->operands.count);
}

static Code by_name(Writer *writer, const Expr *expr, const Code *operands) {
  const char *name = expr->op == OP_SQRT ? root_name(writer, expr->type)
                                         : operation_name(writer, expr->op, expr->type, LAST(expr->operands)->type);
  return called(writer, name, expr->type, operands, expr->operands.count);
}

/* Of the exact result, before it wraps. */
static double magnitude_of(const Expr *expr, const Code *operands) {
  double a = operands[0].magnitude, b = operands[expr->operands.count - 1].magnitude;
  bool is_signed = scalar_is_signed(expr->type.scalar);
  switch (expr->op) {
  case OP_ADD: return a + b;
  case OP_SUBTRACT: return is_signed ? a + b : INFINITY;
  case OP_MULTIPLY: return a * b;
  case OP_MIN:
  case OP_MAX: return fmax(a, b);
  case OP_SELECT: return fmax(operands[1].magnitude, b);
  case OP_NEGATE:
  case OP_CAST: return is_signed && !scalar_is_float(LAST(expr->operands)->type.scalar) ? a : INFINITY;
  case OP_ABS:
  case OP_DIVIDE:
  case OP_REMAINDER:
  case OP_FLOOR_DIVIDE: return a;
  default: return INFINITY;
  }
}

static Code divided(Writer *writer, const Expr *expr, const Code *operands) {
  int64_t divisor;
  if (!expr_is_integer(LAST(expr->operands), &divisor) || divisor <= 0)
    return by_name(writer, expr, operands);
  Code code = infix(writer, expr->op == OP_FLOOR_DIVIDE ? OP_DIVIDE : expr->op, operands[0], operands[1]);
  if (expr->op == OP_FLOOR_DIVIDE && (divisor & (divisor - 1)))
    return by_name(writer, expr, operands);
  if (expr->op == OP_FLOOR_DIVIDE)
    code = infix(writer, OP_SHIFT_RIGHT, operands[0],
                 code_primary(FORMAT(writer, "%d", __builtin_ctzll((uint64_t)divisor)), TYPE_INDEX));
  return code;
}

/* `safe` says that the arithmetic cannot overflow. */
static Code integer_operation(Writer *writer, const Expr *expr, Code *operands, bool safe) {
  Scalar scalar = expr->type.scalar;
  bool narrow = scalar_bytes(scalar) < 4, wraps = !narrow && !scalar_is_signed(scalar);
  if (operands[0].is_int && (expr->operands.count == 1 || operands[1].is_int || expr->op == OP_FLOOR_DIVIDE))
    operands[0] = converted(writer, expr->type, operands[0]);
  Code code;
  switch (expr->op) {
  case OP_NEGATE:
  case OP_ADD:
  case OP_SUBTRACT:
  case OP_MULTIPLY:
    if (!safe && !wraps)
      return by_name(writer, expr, operands);
    return expr->op == OP_NEGATE ? prefixed(writer, "-", operands[0])
                                 : infix(writer, expr->op, operands[0], operands[1]);
  case OP_BIT_AND:
  case OP_BIT_OR:
  case OP_BIT_XOR: return infix(writer, expr->op, operands[0], operands[1]);
  case OP_COMPLEMENT:
    code = prefixed(writer, "~", operands[0]);
    return narrow ? converted(writer, expr->type, code) : code;
  default: return op_divides(expr->op) ? divided(writer, expr, operands) : by_name(writer, expr, operands);
  }
}

static Code chosen(Writer *writer, const Code *operands) {
  int least = op_info(OP_OR)->precedence;
  const char *text = FORMAT(writer, "%s ? %s : %s", code_operand(writer, operands[0], op_info(OP_OR)->precedence),
                            code_operand(writer, operands[1], least), code_operand(writer, operands[2], least));
  return (Code){text, op_info(OP_SELECT)->precedence, operands[1].is_int && operands[2].is_int, 0};
}

/* clang would gather the scalars around a finished loop's library calls into vectors, and spill those at each call. */
static Code scalar_function(Writer *writer, const Expr *expr, const Code *operands) {
  Code call = by_name(writer, expr, operands);
  if (writer->as_written && expr->op >= OP_FMOD)
    call.text = held_in_register(writer, call.text, expr->type, FOR_CLANG);
  return call;
}

static Code scalar_operation(Writer *writer, const Expr *expr, Code *operands, bool safe) {
  Scalar scalar = expr->type.scalar, from = LAST(expr->operands)->type.scalar;
  if (op_info(expr->op)->compares || expr->op == OP_AND || expr->op == OP_OR)
    return infix(writer, expr->op, operands[0], operands[1]);
  switch (expr->op) {
  case OP_NOT: return prefixed(writer, "!", operands[0]);
  case OP_SELECT: return chosen(writer, operands);
  case OP_CAST:
    if (scalar == SCALAR_BOOL)
      return infix(writer, OP_NOT_EQUAL, operands[0], code_primary("0", TYPE_INDEX));
    return scalar_is_float(from) && !scalar_is_float(scalar) ? by_name(writer, expr, operands)
                                                             : converted(writer, expr->type, operands[0]);
  case OP_SPLAT:
  case OP_RAMP: return operands[0];
  case OP_ANY: return LAST(expr->operands)->type.lanes > 1 ? by_name(writer, expr, operands) : operands[0];
  default: break;
  }
  if (scalar_is_integer(scalar))
    return integer_operation(writer, expr, operands, safe);
  if (expr->op == OP_NEGATE)
    return prefixed(writer, "-", operands[0]);
  if (!op_info(expr->op)->precedence)
    return scalar_function(writer, expr, operands);
  Code code = infix(writer, expr->op, operands[0], operands[1]);
  bool must_round = expr->op == OP_MULTIPLY && writer->section->source->fp != FP_FAST;
  return must_round ? called(writer, rounded_name(writer, expr->type), expr->type, &code, 1) : code;
}

const char *c_shuffle(Writer *writer, const char *first, const char *second, const int *picks, int lanes) {
  Text text = {.arena = writer->arena};
  for (int lane = 0, padded = padded_lanes(lanes); lane < padded; lane++) {
    int pick = lane < lanes ? picks[lane] : 0;
    text_append(&text, ", %d", pick < lanes ? pick : pick - lanes + padded);
  }
  return FORMAT(writer, "__builtin_shufflevector(%s, %s%s)", first, second, text_string(&text));
}

static Code shuffled(Writer *writer, const Expr *expr, const Code *operands) {
  int lanes = expr->type.lanes, picks[MAX_LANES];
  for (int lane = 0; lane < lanes; lane++)
    picks[lane] = op_shuffle_source(expr->op, lane, lanes, (int)LAST(expr->operands)->value.integer);
  const char *sides[] = {operands[0].text, operands[1].text};
  for (int i = 0; i < COUNT_OF(sides); i++) /* clang would insert a splat's one value in several steps */
    if (expr_is_op(writer_definition(writer, expr->operands.items[i]), OP_SPLAT))
      sides[i] = held_in_register(writer, sides[i], expr->type, FOR_CLANG);
  return code_primary(c_shuffle(writer, sides[0], sides[1], picks, lanes), expr->type);
}

static Code vector_operation(Writer *writer, const Expr *expr, const Code *operands) {
  bool wraps = !scalar_is_signed(expr->type.scalar);
  switch (expr->op) {
  case OP_NOT:
  case OP_COMPLEMENT: return prefixed(writer, "~", operands[0]);
  case OP_AND:
  case OP_BIT_AND: return infix(writer, OP_BIT_AND, operands[0], operands[1]);
  case OP_OR:
  case OP_BIT_OR: return infix(writer, OP_BIT_OR, operands[0], operands[1]);
  case OP_BIT_XOR: return infix(writer, OP_BIT_XOR, operands[0], operands[1]);
  case OP_NEGATE: return wraps ? prefixed(writer, "-", operands[0]) : by_name(writer, expr, operands);
  case OP_DIVIDE: wraps = scalar_is_float(expr->type.scalar); __attribute__((fallthrough));
  case OP_ADD:
  case OP_SUBTRACT:
  case OP_MULTIPLY: return wraps ? infix(writer, expr->op, operands[0], operands[1]) : by_name(writer, expr, operands);
  case OP_SELECT:
    return expr->operands.items[0]->type.lanes == 1 ? chosen(writer, operands) : by_name(writer, expr, operands);
  case OP_SLIDE:
  case OP_WEAVE: return shuffled(writer, expr, operands);
  default: return by_name(writer, expr, operands);
  }
}

static Code extracted(Writer *writer, const Expr *expr, const Code *operands) {
  if (expr->operands.items[0]->type.lanes == 1)
    return operands[0];
  const char *vector = code_operand(writer, operands[0], PRECEDENCE_PRIMARY);
  Code lane = code_primary(FORMAT(writer, "%s[%s]", vector, operands[1].text), expr->type);
  return expr->type.scalar == SCALAR_BOOL ? infix(writer, OP_NOT_EQUAL, lane, code_primary("0", TYPE_INDEX)) : lane;
}

static Code compared_ramps(Writer *writer, const Expr *expr, RampComparison ramps) {
  Type narrow = signed_type(writer, expr->type);
  narrow.scalar = narrow.scalar == SCALAR_I8 ? SCALAR_I16 : narrow.scalar;
  const char *distance = writer_macro(writer, "clamped_distance",
                                      "(from, to) __extension__({ __int128 x_ = (__int128)(to) - (from); "
                                      "x_ < -32768 ? -32768 : x_ > 32767 ? 32767 : (int)x_; })");
  Code sides[] = {code_primary(FORMAT(writer, "%s(0, %" PRId64 ")", operation_name(writer, OP_RAMP, narrow, TYPE_INDEX),
                                      ramps.stride),
                               narrow),
                  code_primary(FORMAT(writer, "%s(%s(%s, %s))", operation_name(writer, OP_SPLAT, narrow, TYPE_INDEX),
                                      distance, c_expr(writer, ramps.left).text, c_expr(writer, ramps.right).text),
                               narrow)};
  return called(writer, operation_name(writer, expr->op, expr->type, narrow), expr->type, sides, 2);
}

/* What LLVM's code generator would make of a vector operation, and C compilers do not. NULL for the same. */
static const Expr *improved(Writer *writer, const Expr *expr) {
  Arena *arena = writer->arena;
  const Expr *const *operands = expr->operands.items;
  if (expr->op == OP_SELECT)
    return c_simpler_choice(writer, expr);
  if (expr->op != OP_DIVIDE || !scalar_is_float(expr->type.scalar) || writer->section->source->fp != FP_FAST)
    return NULL;
  const Expr *divisor = operands[1];
  if (!expr_is_op(writer_definition(writer, divisor), OP_SPLAT))
    return NULL;
  const Expr *lane = expr_binary(arena, OP_EXTRACT, divisor, expr_index(arena, 0));
  const Expr *reciprocal = expr_binary(arena, OP_DIVIDE, expr_number(arena, lane->type, 1), lane);
  return expr_binary(arena, OP_MULTIPLY, operands[0], expr_splat(arena, reciprocal, expr->type.lanes));
}

static bool is_promoted_cast(const Expr *expr) {
  if (!expr_is_op(expr, OP_CAST) || expr->type.scalar != SCALAR_I32 || !expr_is_op(LAST(expr->operands), OP_CAST))
    return false;
  const Expr *small = LAST(expr->operands);
  return scalar_is_integer(small->type.scalar) && scalar_bytes(small->type.scalar) < 4 &&
         scalar_is_float(LAST(small->operands)->type.scalar);
}

static bool is_splat_of_either_element(const Expr *expr) {
  const Expr *choice = LAST(expr->operands);
  return expr->op == OP_SPLAT && expr_is_op(choice, OP_SELECT) && is_array_load(choice->operands.items[1]) &&
         is_array_load(choice->operands.items[2]);
}

/* With the choice between addresses, the load can do the splat. */
static Code splat_of_either_element(Writer *writer, const Expr *splat) {
  const Expr *const *parts = LAST(splat->operands)->operands.items;
  Code sides[] = {c_expr(writer, parts[0]), prefixed(writer, "&", c_expr(writer, parts[1])),
                  prefixed(writer, "&", c_expr(writer, parts[2]))};
  Code element = prefixed(writer, "*", chosen(writer, sides));
  return by_name(writer, splat, &element);
}

static Code operation(Writer *writer, const Expr *expr, bool index) {
  const Expr *better = expr->type.lanes > 1 ? improved(writer, expr) : NULL;
  if (better)
    return c_expr(writer, better);
  if (expr->type.lanes > 1 && is_splat_of_either_element(expr))
    return splat_of_either_element(writer, expr);
  if (expr->type.lanes > 1 && is_promoted_cast(expr)) {
    const Expr *small = LAST(expr->operands);
    return call_of(writer, promoted_cast_name(writer, small->type, LAST(small->operands)->type), small);
  }
  /* A test of the vector would take a second mask register. */
  const char *bits = expr->op == OP_ANY ? c_named_mask_register(writer, LAST(expr->operands)) : NULL;
  if (bits)
    return code_primary(FORMAT(writer, "(%s != 0)", bits), expr->type);
  RampComparison ramps;
  if (8 * expr->type.lanes > writer->section->cpu.vector_bytes &&
      find_ramp_comparison(writer_ramps(writer), expr, &ramps))
    return compared_ramps(writer, expr, ramps);
  if (expr->op == OP_THREADS)
    return (Code){c_threads(writer), PRECEDENCE_UNARY, false, INT32_MAX};
  index = index && (expr->op == OP_ADD || expr->op == OP_SUBTRACT || expr->op == OP_MULTIPLY || expr->op == OP_NEGATE);
  Code *operands = NEW_ARRAY(writer->arena, Code, 3);
  FOR_EACH (operand, expr->operands)
    operands[operand_index] = index ? c_index(writer, operand) : c_expr(writer, operand);
  if (expr->op == OP_EXTRACT)
    return extracted(writer, expr, operands);
  if (expr->type.lanes > 1)
    return vector_operation(writer, expr, operands);
  /* Half the range is left for the rounding of the bound itself. */
  double magnitude = magnitude_of(expr, operands), limit = type_magnitude(expr->type.scalar);
  Code code = scalar_operation(writer, expr, operands, index || magnitude < limit / 2);
  code.magnitude = fmin(magnitude, limit);
  return code;
}

Code c_index(Writer *writer, const Expr *expr) {
  return expr->kind == EXPR_OP && !writer->hook ? operation(writer, expr, true) : c_expr(writer, expr);
}

static Code external_call(Writer *writer, const Expr *call) {
  if (!writer->hook && !writer->section->source->interface) /* without the C source there is nothing to call */
    return c_expr(writer, call->callee->body.items[0]->value);
  return call_of(writer, call->callee->name, call);
}

Code c_expr(Writer *writer, const Expr *expr) {
  const char *text = writer->hook ? writer->hook(writer, expr) : NULL;
  if (text)
    return code_primary(text, expr->type);
  switch (expr->kind) {
  case EXPR_LITERAL: return literal(writer, expr);
  case EXPR_NAME: return writer_find(writer, expr->symbol).code;
  case EXPR_LOAD: return c_load(writer, expr);
  case EXPR_PRESENT:
    return infix(writer, OP_NOT_EQUAL, code_primary(writer_argument(writer, expr->symbol), TYPE_BOOL),
                 code_primary("0", TYPE_INDEX));
  case EXPR_ADDRESS:
    return code_primary(FORMAT(writer, "((long)%s)", writer_argument(writer, expr->symbol)), TYPE_INDEX);
  case EXPR_ARRAY: return call_of(writer, "__builtin_shufflevector", expr); /* see interleave_stores */
  case EXPR_CALL: return external_call(writer, expr);
  default: return operation(writer, expr, false);
  }
}
