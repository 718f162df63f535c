/* The one table of operations. The parser, printer, verifier, interpreter and back ends all read it.
 *
 * Integers wrap, `MIN / -1` included. Integer `/` and `%` truncate, and trap on zero. A shift count is taken modulo
 * the width. A cast from a float to an integer saturates, and NaN becomes 0. A cast to bool is `!= 0`.
 * With a scalar first operand, `&&`, `||` and `?:` evaluate only what they need; with a vector they evaluate all.
 * Operations apply lane by lane to operands with equal lane counts, except where a comment below says otherwise. */
#pragma once

#include "ir/type.h"

/* clang-format off */
typedef enum {
  OP_NEGATE, OP_NOT, OP_COMPLEMENT,
  OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_REMAINDER,
  OP_BIT_AND, OP_BIT_OR, OP_BIT_XOR, OP_SHIFT_LEFT, OP_SHIFT_RIGHT,
  OP_EQUAL, OP_NOT_EQUAL, OP_LESS, OP_LESS_EQUAL, OP_GREATER, OP_GREATER_EQUAL,
  OP_AND, OP_OR,
  OP_SELECT, /* the condition may be a scalar where the sides are vectors */
  OP_CAST,   /* to the expression's type */
  OP_MIN, OP_MAX, OP_ABS,
  OP_FLOOR_DIVIDE, /* rounds down; the divisor is positive */

  OP_FMA, OP_SQRT, OP_FLOOR, OP_CEIL, OP_TRUNC, OP_ROUND, OP_RINT, OP_COPYSIGN, OP_FMIN, OP_FMAX, OP_FMOD,
  OP_EXP, OP_EXP2, OP_EXPM1, OP_LOG, OP_LOG2, OP_LOG10, OP_LOG1P, OP_POW, OP_CBRT, OP_HYPOT,
  OP_SIN, OP_COS, OP_TAN, OP_ASIN, OP_ACOS, OP_ATAN, OP_ATAN2,
  OP_SINH, OP_COSH, OP_TANH, OP_ASINH, OP_ACOSH, OP_ATANH, OP_ERF, OP_ERFC, OP_TGAMMA, OP_LGAMMA,

  OP_RANDOM,  /* uniform in [0, 1), of the expression's type; only in `setup` */
  OP_THREADS, /* the most threads that a parallel loop would use here */

  OP_SPLAT,   /* (scalar): that value in every lane */
  OP_RAMP,    /* (base, stride), scalar integers: lane l holds base + l * stride */
  OP_EXTRACT, /* (vector, scalar lane) */
  OP_ANY,     /* (bool vector): a scalar, true if some lane is */
  /* (a, b, k): alternate blocks of |k| lanes from two vectors; their even blocks if k > 0, else their odd ones.
   * k is an i64 literal, a power of 2 or the negative of one, and 2 * k divides the lanes. */
  OP_WEAVE,
  OP_SLIDE, /* (a, b, k): the lanes of a from k on, and then the first k of b. k is an i64 literal below the lanes */
  OP_COUNT,
} Op;
/* clang-format on */

typedef enum { OPERANDS_ANY, OPERANDS_NUMBER, OPERANDS_INTEGER, OPERANDS_FLOAT, OPERANDS_BOOL } OperandClass;

typedef struct {
  const char *spelling;
  int arity;
  int precedence; /* of an operator, as in C: higher binds tighter. 0 for what is written as a call */
  OperandClass operands;
  bool compares; /* the result is bool */
  bool costly;   /* many times slower than an addition */
  /* libm's function of this spelling (with `f` appended for f32), where the operation is one. */
  double (*unary64)(double), (*binary64)(double, double);
  float (*unary32)(float), (*binary32)(float, float);
} OpInfo;

const OpInfo *op_info(Op op);
bool op_divides(Op op); /* so that, on integers, it traps on zero */

bool op_shuffles(Op op); /* a weave or a slide */
/* Which lane of its operands, counting through `a` and then `b`, becomes this lane of its result. */
int op_shuffle_source(Op op, int lane, int lanes, int k);

/* Computes one lane of any operation before OP_RANDOM. `operand` is the type of the last operand. False if it traps. */
bool op_evaluate(Op op, Scalar result, Scalar operand, const Value *operands, Value *value);
