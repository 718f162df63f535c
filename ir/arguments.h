/* The values that a kernel is called with. */
#pragma once

#include "ir/ir.h"

/* One for each parameter, in order. */
typedef struct {
  Value value; /* of a parameter passed by value, or the setting of a scalar by reference */
  bool set;    /* whether `value` holds one */
  void *data;  /* of a reference; NULL if it is optional and absent */
  int64_t extents[MAX_RANK];
  int64_t count; /* of elements */
  size_t bytes;
} Argument;

/* name=value, as in --set and a schedule's `set`. */
typedef struct {
  const char *name, *text;
} Setting;
typedef LIST(Setting) SettingList;

/* Gives scalars their settings or defaults, and works out every reference's extents and size. Allocates no data.
 * The last setting of a name wins. Fails on an unknown name, a malformed or missing value, or a size that overflows.
 * The first two are FAILURE_USAGE. */
Argument *arguments_shape(Arena *arena, const Function *kernel, SettingList settings, Diagnostic *diagnostic);
/* Fills every reference with seeded random data: in range where the kernel uses it as a subscript or a loop bound, and
 * nonzero where it divides. A scalar by reference that has a setting gets that value. Does not run `setup`. */
void arguments_randomise(const Function *kernel, Argument *arguments, uint64_t seed);

/* Whether it is an integer that is passed by value. */
static inline bool parameter_is_size(const Symbol *parameter) {
  return parameter->kind == SYMBOL_VALUE && scalar_is_integer(parameter->type.scalar);
}
