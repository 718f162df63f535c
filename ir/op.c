#include "ir/op.h"

#include <math.h>

#define OPERATOR(text, count, level, class) \
  .spelling = (text), .arity = (count), .precedence = (level), .operands = (class)
#define COMPARISON(text, level, class) OPERATOR(text, 2, level, class), .compares = true
#define BUILTIN(text, count, class) OPERATOR(text, count, 0, class)
#define LIBM1(name) BUILTIN(#name, 1, OPERANDS_FLOAT), .unary64 = (name), .unary32 = name##f
#define LIBM2(name) BUILTIN(#name, 2, OPERANDS_FLOAT), .binary64 = (name), .binary32 = name##f
#define COSTLY .costly = true

static const OpInfo table[OP_COUNT] = {
    [OP_NEGATE] = {OPERATOR("-", 1, 12, OPERANDS_NUMBER)},
    [OP_NOT] = {OPERATOR("!", 1, 12, OPERANDS_BOOL)},
    [OP_COMPLEMENT] = {OPERATOR("~", 1, 12, OPERANDS_INTEGER)},
    [OP_MULTIPLY] = {OPERATOR("*", 2, 11, OPERANDS_NUMBER)},
    [OP_DIVIDE] = {OPERATOR("/", 2, 11, OPERANDS_NUMBER), COSTLY},
    [OP_REMAINDER] = {OPERATOR("%", 2, 11, OPERANDS_INTEGER), COSTLY},
    [OP_ADD] = {OPERATOR("+", 2, 10, OPERANDS_NUMBER)},
    [OP_SUBTRACT] = {OPERATOR("-", 2, 10, OPERANDS_NUMBER)},
    [OP_SHIFT_LEFT] = {OPERATOR("<<", 2, 9, OPERANDS_INTEGER)},
    [OP_SHIFT_RIGHT] = {OPERATOR(">>", 2, 9, OPERANDS_INTEGER)},
    [OP_LESS] = {COMPARISON("<", 8, OPERANDS_NUMBER)},
    [OP_LESS_EQUAL] = {COMPARISON("<=", 8, OPERANDS_NUMBER)},
    [OP_GREATER] = {COMPARISON(">", 8, OPERANDS_NUMBER)},
    [OP_GREATER_EQUAL] = {COMPARISON(">=", 8, OPERANDS_NUMBER)},
    [OP_EQUAL] = {COMPARISON("==", 7, OPERANDS_ANY)},
    [OP_NOT_EQUAL] = {COMPARISON("!=", 7, OPERANDS_ANY)},
    [OP_BIT_AND] = {OPERATOR("&", 2, 6, OPERANDS_INTEGER)},
    [OP_BIT_XOR] = {OPERATOR("^", 2, 5, OPERANDS_INTEGER)},
    [OP_BIT_OR] = {OPERATOR("|", 2, 4, OPERANDS_INTEGER)},
    [OP_AND] = {OPERATOR("&&", 2, 3, OPERANDS_BOOL)},
    [OP_OR] = {OPERATOR("||", 2, 2, OPERANDS_BOOL)},
    [OP_SELECT] = {OPERATOR("?", 3, 1, OPERANDS_ANY)},
    [OP_CAST] = {BUILTIN("cast", 1, OPERANDS_ANY)},
    [OP_MIN] = {BUILTIN("min", 2, OPERANDS_NUMBER)},
    [OP_MAX] = {BUILTIN("max", 2, OPERANDS_NUMBER)},
    [OP_ABS] = {BUILTIN("abs", 1, OPERANDS_NUMBER)},
    [OP_FLOOR_DIVIDE] = {BUILTIN("floor_divide", 2, OPERANDS_INTEGER), COSTLY},

    [OP_FMA] = {BUILTIN("fma", 3, OPERANDS_FLOAT)},
    [OP_SQRT] = {LIBM1(sqrt), COSTLY},
    [OP_FLOOR] = {LIBM1(floor)},
    [OP_CEIL] = {LIBM1(ceil)},
    [OP_TRUNC] = {LIBM1(trunc)},
    [OP_ROUND] = {LIBM1(round)},
    [OP_RINT] = {LIBM1(rint)},
    [OP_COPYSIGN] = {LIBM2(copysign)},
    [OP_FMIN] = {LIBM2(fmin)},
    [OP_FMAX] = {LIBM2(fmax)},
    [OP_FMOD] = {LIBM2(fmod), COSTLY},
    [OP_EXP] = {LIBM1(exp), COSTLY},
    [OP_EXP2] = {LIBM1(exp2), COSTLY},
    [OP_EXPM1] = {LIBM1(expm1), COSTLY},
    [OP_LOG] = {LIBM1(log), COSTLY},
    [OP_LOG2] = {LIBM1(log2), COSTLY},
    [OP_LOG10] = {LIBM1(log10), COSTLY},
    [OP_LOG1P] = {LIBM1(log1p), COSTLY},
    [OP_POW] = {LIBM2(pow), COSTLY},
    [OP_CBRT] = {LIBM1(cbrt), COSTLY},
    [OP_HYPOT] = {LIBM2(hypot), COSTLY},
    [OP_SIN] = {LIBM1(sin), COSTLY},
    [OP_COS] = {LIBM1(cos), COSTLY},
    [OP_TAN] = {LIBM1(tan), COSTLY},
    [OP_ASIN] = {LIBM1(asin), COSTLY},
    [OP_ACOS] = {LIBM1(acos), COSTLY},
    [OP_ATAN] = {LIBM1(atan), COSTLY},
    [OP_ATAN2] = {LIBM2(atan2), COSTLY},
    [OP_SINH] = {LIBM1(sinh), COSTLY},
    [OP_COSH] = {LIBM1(cosh), COSTLY},
    [OP_TANH] = {LIBM1(tanh), COSTLY},
    [OP_ASINH] = {LIBM1(asinh), COSTLY},
    [OP_ACOSH] = {LIBM1(acosh), COSTLY},
    [OP_ATANH] = {LIBM1(atanh), COSTLY},
    [OP_ERF] = {LIBM1(erf), COSTLY},
    [OP_ERFC] = {LIBM1(erfc), COSTLY},
    [OP_TGAMMA] = {LIBM1(tgamma), COSTLY},
    [OP_LGAMMA] = {LIBM1(lgamma), COSTLY},

    [OP_RANDOM] = {BUILTIN("random", 0, OPERANDS_FLOAT)},
    [OP_THREADS] = {BUILTIN("threads", 0, OPERANDS_INTEGER)},
    [OP_SPLAT] = {BUILTIN("splat", 1, OPERANDS_ANY)},
    [OP_RAMP] = {BUILTIN("ramp", 2, OPERANDS_INTEGER)},
    [OP_EXTRACT] = {BUILTIN("extract", 2, OPERANDS_ANY)},
    [OP_ANY] = {BUILTIN("any", 1, OPERANDS_BOOL)},
    [OP_WEAVE] = {BUILTIN("weave", 3, OPERANDS_ANY)},
    [OP_SLIDE] = {BUILTIN("slide", 3, OPERANDS_ANY)},
};

const OpInfo *op_info(Op op) {
  return &table[op];
}

bool op_shuffles(Op op) {
  return op == OP_WEAVE || op == OP_SLIDE;
}

int op_shuffle_source(Op op, int lane, int lanes, int k) {
  if (op == OP_SLIDE)
    return lane + k;
  int size = k < 0 ? -k : k;
  return (lane & ~size) + (k < 0 ? size : 0) + (lane & size ? lanes : 0);
}

static bool is_less(Scalar scalar, Value a, Value b) {
  if (scalar_is_float(scalar))
    return a.real < b.real;
  return scalar == SCALAR_U64 ? (uint64_t)a.integer < (uint64_t)b.integer : a.integer < b.integer;
}

static bool compare(Op op, Scalar scalar, Value a, Value b) {
  bool equal = scalar_is_float(scalar) ? a.real == b.real : a.integer == b.integer;
  switch (op) {
  case OP_EQUAL: return equal;
  case OP_NOT_EQUAL: return !equal;
  case OP_LESS: return is_less(scalar, a, b);
  case OP_LESS_EQUAL: return equal || is_less(scalar, a, b);
  case OP_GREATER: return is_less(scalar, b, a);
  default: return equal || is_less(scalar, b, a);
  }
}

static int64_t saturate(Scalar scalar, double real) {
  bool is_signed = scalar_is_signed(scalar);
  int bits = 8 * scalar_bytes(scalar) - is_signed;
  uint64_t greatest = UINT64_MAX >> (64 - bits);
  if (isnan(real))
    return 0;
  if (real >= ldexp(1, bits))
    return (int64_t)greatest;
  if (real <= (is_signed ? -ldexp(1, bits) : 0))
    return is_signed ? (int64_t)~greatest : 0;
  return is_signed ? (int64_t)real : (int64_t)(uint64_t)real;
}

static Value cast(Scalar to, Scalar from, Value value) {
  if (scalar_is_float(from) && !scalar_is_float(to))
    return (Value){.integer = to == SCALAR_BOOL ? value.real != 0 : saturate(to, value.real)};
  if (scalar_is_float(from) || !scalar_is_float(to))
    return value;
  /* Straight to f32: by way of a double it would round twice. */
  if (to == SCALAR_F32)
    return (Value){.real = from == SCALAR_U64 ? (float)(uint64_t)value.integer : (float)value.integer};
  return (Value){.real = from == SCALAR_U64 ? (double)(uint64_t)value.integer : (double)value.integer};
}

/* A double has over twice a float's digits, so rounding +, -, * and / a second time is harmless. */
static double evaluate_real(Op op, bool single, const Value *operands) {
  const OpInfo *info = op_info(op);
  double a = operands[0].real, b = info->arity > 1 ? operands[1].real : 0;
  switch (op) {
  case OP_NEGATE: return -a;
  case OP_ADD: return a + b;
  case OP_SUBTRACT: return a - b;
  case OP_MULTIPLY: return a * b;
  case OP_DIVIDE: return a / b;
  case OP_ABS: return fabs(a);
  case OP_FMA: return single ? fmaf((float)a, (float)b, (float)operands[2].real) : fma(a, b, operands[2].real);
  default:
    if (info->arity == 1)
      return single ? info->unary32((float)a) : info->unary64(a);
    return single ? info->binary32((float)a, (float)b) : info->binary64(a, b);
  }
}

static uint64_t divide(Op op, bool is_signed, int64_t a, int64_t b) {
  if (!is_signed)
    return op == OP_REMAINDER ? (uint64_t)a % (uint64_t)b : (uint64_t)a / (uint64_t)b;
  if (b == -1)
    return op == OP_REMAINDER ? 0 : -(uint64_t)a;
  return (uint64_t)(op == OP_REMAINDER ? a % b : a / b - (op == OP_FLOOR_DIVIDE && a % b < 0));
}

static uint64_t evaluate_integer(Op op, Scalar scalar, const Value *operands) {
  uint64_t a = (uint64_t)operands[0].integer, b = op_info(op)->arity > 1 ? (uint64_t)operands[1].integer : 0;
  bool is_signed = scalar_is_signed(scalar);
  uint64_t shift = b & (8 * (uint64_t)scalar_bytes(scalar) - 1) & 63;
  switch (op) {
  case OP_NEGATE: return -a;
  case OP_NOT: return !a;
  case OP_COMPLEMENT: return ~a;
  case OP_ADD: return a + b;
  case OP_SUBTRACT: return a - b;
  case OP_MULTIPLY: return a * b;
  case OP_AND:
  case OP_BIT_AND: return a & b;
  case OP_OR:
  case OP_BIT_OR: return a | b;
  case OP_BIT_XOR: return a ^ b;
  case OP_SHIFT_LEFT: return a << shift;
  case OP_SHIFT_RIGHT: return is_signed ? (uint64_t)((int64_t)a >> shift) : a >> shift;
  case OP_ABS: return is_signed && (int64_t)a < 0 ? -a : a;
  default: return b ? divide(op, is_signed, (int64_t)a, (int64_t)b) : 0;
  }
}

bool op_evaluate(Op op, Scalar result, Scalar operand, const Value *operands, Value *value) {
  Value raw;
  if (op == OP_SELECT)
    raw = operands[operands[0].integer ? 1 : 2];
  else if (op == OP_CAST)
    raw = cast(result, operand, operands[0]);
  else if (op == OP_MIN || op == OP_MAX)
    raw = operands[compare(op == OP_MIN ? OP_LESS : OP_GREATER, operand, operands[0], operands[1]) ? 0 : 1];
  else if (op_info(op)->compares)
    raw.integer = compare(op, operand, operands[0], operands[1]);
  else if (scalar_is_float(result))
    raw.real = evaluate_real(op, result == SCALAR_F32, operands);
  else if (op_divides(op) && operands[1].integer == 0)
    return false;
  else
    raw.integer = (int64_t)evaluate_integer(op, result, operands);
  *value = value_normalise(result, raw);
  return true;
}

bool op_divides(Op op) {
  return op == OP_DIVIDE || op == OP_REMAINDER || op == OP_FLOOR_DIVIDE;
}
