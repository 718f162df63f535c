/* Scalar and vector types, and scalar values. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  SCALAR_VOID,
  SCALAR_BOOL,
  SCALAR_I8,
  SCALAR_I16,
  SCALAR_I32,
  SCALAR_I64,
  SCALAR_U8,
  SCALAR_U16,
  SCALAR_U32,
  SCALAR_U64,
  SCALAR_F32,
  SCALAR_F64,
  SCALAR_COUNT,
} Scalar;

typedef struct {
  Scalar scalar;
  int lanes; /* 1 for a scalar */
} Type;

enum { MAX_LANES = 64 };

#define SCALAR_TYPE(kind) ((Type){kind, 1})
#define TYPE_BOOL SCALAR_TYPE(SCALAR_BOOL)
#define TYPE_INDEX SCALAR_TYPE(SCALAR_I64) /* of every counter, subscript and extent */

/* Integers and bools are extended to 64 bits by their own signedness. An f32 is held as the double of equal value. */
typedef union {
  int64_t integer;
  double real;
} Value;

const char *scalar_name(Scalar scalar);
int scalar_bytes(Scalar scalar); /* a bool in memory is one byte, 0 or 1 */
bool scalar_is_float(Scalar scalar);
bool scalar_is_integer(Scalar scalar); /* not bool */
bool scalar_is_signed(Scalar scalar);  /* i8 to i64 */
bool types_equal(Type a, Type b);

/* Wraps an integer, or rounds a real, into the type. */
Value value_normalise(Scalar scalar, Value value);
Value value_load(Scalar scalar, const void *elements, int64_t index);
void value_store(Scalar scalar, void *elements, int64_t index, Value value);
