#include "ir/type.h"

#include <string.h>

static const struct {
  const char *name;
  int bytes;
} scalars[SCALAR_COUNT] = {
    [SCALAR_VOID] = {"void", 0}, [SCALAR_BOOL] = {"bool", 1}, [SCALAR_I8] = {"i8", 1},   [SCALAR_I16] = {"i16", 2},
    [SCALAR_I32] = {"i32", 4},   [SCALAR_I64] = {"i64", 8},   [SCALAR_U8] = {"u8", 1},   [SCALAR_U16] = {"u16", 2},
    [SCALAR_U32] = {"u32", 4},   [SCALAR_U64] = {"u64", 8},   [SCALAR_F32] = {"f32", 4}, [SCALAR_F64] = {"f64", 8},
};

const char *scalar_name(Scalar scalar) {
  return scalars[scalar].name;
}

int scalar_bytes(Scalar scalar) {
  return scalars[scalar].bytes;
}

bool scalar_is_float(Scalar scalar) {
  return scalar == SCALAR_F32 || scalar == SCALAR_F64;
}

bool scalar_is_integer(Scalar scalar) {
  return scalar >= SCALAR_I8 && scalar <= SCALAR_U64;
}

bool scalar_is_signed(Scalar scalar) {
  return scalar >= SCALAR_I8 && scalar <= SCALAR_I64;
}

bool types_equal(Type a, Type b) {
  return a.scalar == b.scalar && a.lanes == b.lanes;
}

Value value_normalise(Scalar scalar, Value value) {
  if (scalar == SCALAR_BOOL)
    return (Value){.integer = value.integer != 0};
  if (scalar == SCALAR_F32)
    return (Value){.real = (float)value.real};
  if (!scalar_is_integer(scalar))
    return value;
  int unused = 64 - 8 * scalar_bytes(scalar);
  uint64_t top = (uint64_t)value.integer << unused;
  return (Value){.integer = scalar_is_signed(scalar) ? (int64_t)top >> unused : (int64_t)(top >> unused)};
}

Value value_load(Scalar scalar, const void *elements, int64_t index) {
  Value value = {0};
  switch (scalar_bytes(scalar)) {
  case 1: value.integer = ((const uint8_t *)elements)[index]; break;
  case 2: value.integer = ((const uint16_t *)elements)[index]; break;
  case 4:
    if (scalar == SCALAR_F32)
      return (Value){.real = ((const float *)elements)[index]};
    value.integer = ((const uint32_t *)elements)[index];
    break;
  default: memcpy(&value, (const Value *)elements + index, sizeof value); return value;
  }
  return value_normalise(scalar, value);
}

void value_store(Scalar scalar, void *elements, int64_t index, Value value) {
  switch (scalar_bytes(scalar)) {
  case 1: ((uint8_t *)elements)[index] = (uint8_t)value.integer; break;
  case 2: ((uint16_t *)elements)[index] = (uint16_t)value.integer; break;
  case 4:
    if (scalar == SCALAR_F32)
      ((float *)elements)[index] = (float)value.real;
    else
      ((uint32_t *)elements)[index] = (uint32_t)value.integer;
    break;
  default: memcpy((Value *)elements + index, &value, sizeof value);
  }
}
