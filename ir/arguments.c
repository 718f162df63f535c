#include "ir/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/data_ranges.h"
#include "ir/interpret.h"
#include "ir/random.h"
#include "ir/text.h"

static bool parse_value(Scalar scalar, const char *text, Value *value) {
  if (scalar == SCALAR_BOOL) {
    value->integer = strings_equal(text, "true") || strings_equal(text, "1");
    return value->integer || strings_equal(text, "false") || strings_equal(text, "0");
  }
  char *end;
  bool fits;
  errno = 0;
  if (scalar_is_float(scalar)) {
    value->real = scalar == SCALAR_F32 ? strtof(text, &end) : strtod(text, &end);
    fits = !errno || isfinite(value->real);
  } else {
    int base = strpbrk(text, "xX") ? 16 : 10;
    value->integer = scalar_is_signed(scalar) ? strtoll(text, &end, base) : (int64_t)strtoull(text, &end, base);
    fits = !errno && (scalar_is_signed(scalar) || *text != '-') &&
           value_normalise(scalar, *value).integer == value->integer;
  }
  return fits && end != text && !*end && !isspace((unsigned char)*text);
}

static bool refuse_name(Arena *arena, const Function *kernel, const char *name, Diagnostic *diagnostic) {
  StringList scalars = {0};
  FOR_EACH (parameter, kernel->parameters)
    if (parameter->extents.count == 0)
      PUSH(arena, &scalars, parameter->name);
  const char *nearest = strings_nearest(scalars, name);
  return fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s has no scalar parameter `%s` to set; %s", kernel->name, name,
              nearest         ? arena_format(arena, "did you mean `%s`?", nearest)
              : scalars.count ? arena_format(arena, "it has %s", strings_join(arena, scalars, ", "))
                              : "it has none");
}

static bool apply_setting(Arena *arena, const Function *kernel, Setting setting, Argument *arguments,
                          Diagnostic *diagnostic) {
  FOR_EACH (parameter, kernel->parameters) {
    if (!strings_equal(parameter->name, setting.name))
      continue;
    if (parameter->extents.count > 0)
      return fail(diagnostic, FAILURE_USAGE, NOWHERE, "`%s` is an array; give its contents with --input %s=FILE.npy",
                  setting.name, setting.name);
    Scalar scalar = parameter->type.scalar;
    arguments[parameter_index].set = true;
    return parse_value(scalar, setting.text, &arguments[parameter_index].value) ||
           fail(diagnostic, FAILURE_USAGE, NOWHERE, "cannot set `%s` to \"%s\": it takes %s of type %s", setting.name,
                setting.text,
                scalar == SCALAR_BOOL     ? "true or false, being"
                : scalar_is_float(scalar) ? "a number within the range"
                                          : "a whole number within the range",
                scalar_name(scalar));
  }
  return refuse_name(arena, kernel, setting.name, diagnostic);
}

static bool require_values(Arena *arena, const Function *kernel, const Argument *arguments, Diagnostic *diagnostic) {
  StringList names = {0}, examples = {0};
  Location location = kernel->location;
  FOR_EACH (parameter, kernel->parameters) {
    if (parameter->kind != SYMBOL_VALUE || parameter->initial || arguments[parameter_index].set)
      continue;
    if (names.count == 0)
      location = parameter->location;
    PUSH(arena, &names, parameter->name);
    PUSH(arena, &examples, arena_format(arena, "%s=VALUE", parameter->name));
  }
  return names.count == 0 || fail(diagnostic, FAILURE_INPUT, location, "%s needs a value for `%s`; add --set %s",
                                  kernel->name, strings_join(arena, names, "`, `"), strings_join(arena, examples, ","));
}

static bool measure(const Function *kernel, Argument *arguments, int position, Diagnostic *diagnostic) {
  const Symbol *parameter = kernel->parameters.items[position];
  Argument *argument = &arguments[position];
  int64_t size = scalar_bytes(parameter->type.scalar), bytes = size;
  bool empty = false, overflows = false;
  FOR_EACH (extent, parameter->extents) {
    Value value;
    if (!interpret_expr(kernel, arguments, extent, &value, diagnostic))
      return false;
    argument->extents[extent_index] = value.integer < 0 ? 0 : value.integer;
    empty |= value.integer <= 0;
    overflows |= __builtin_mul_overflow(bytes, argument->extents[extent_index], &bytes);
  }
  if (overflows && !empty)
    return fail(diagnostic, FAILURE_INPUT, parameter->location,
                "`%s` is too large for any memory; use smaller sizes with --set", parameter->name);
  argument->bytes = (size_t)bytes;
  argument->count = bytes / size;
  return true;
}

Argument *arguments_shape(Arena *arena, const Function *kernel, SettingList settings, Diagnostic *diagnostic) {
  Argument *arguments = NEW_ARRAY(arena, Argument, kernel->parameters.count);
  FOR_EACH (setting, settings)
    if (!apply_setting(arena, kernel, setting, arguments, diagnostic))
      return NULL;
  if (!require_values(arena, kernel, arguments, diagnostic))
    return NULL;
  FOR_EACH (parameter, kernel->parameters) {
    Argument *argument = &arguments[parameter_index];
    if (argument->set || !parameter->initial)
      continue;
    argument->set = true;
    if (!interpret_expr(kernel, arguments, parameter->initial, &argument->value, diagnostic))
      return NULL;
  }
  FOR_EACH (parameter, kernel->parameters)
    if (parameter->kind == SYMBOL_REFERENCE && !measure(kernel, arguments, parameter_index, diagnostic))
      return NULL;
  return arguments;
}

static void fill_uniform(Scalar scalar, const Argument *argument, DataRange range, uint64_t state) {
  double width = range.greatest - range.least;
  if (scalar == SCALAR_F64) {
    for (int64_t i = 0; i < argument->count; i++)
      ((double *)argument->data)[i] = range.least + width * random_f64(&state);
  } else if (scalar == SCALAR_F32) {
    for (int64_t i = 0; i < argument->count; i++)
      ((float *)argument->data)[i] = (float)(range.least + width * random_f64(&state));
  } else {
    for (int64_t i = 0; i < argument->count; i++) {
      int64_t offset = (int64_t)((width + 1) * random_f64(&state));
      value_store(scalar, argument->data, i, (Value){.integer = (int64_t)range.least + offset});
    }
  }
}

/* From one end of the range to the other, in uneven steps. */
static void fill_sorted(Scalar scalar, const Argument *argument, DataRange range, uint64_t state) {
  int64_t last = argument->count - 1;
  for (int64_t i = 0; i <= last; i++) {
    double fraction = i == 0 ? 0 : i == last ? 1 : ((double)i - 0.5 + random_f64(&state)) / (double)last;
    value_store(scalar, argument->data, i,
                (Value){.integer = (int64_t)(range.least + (range.greatest - range.least) * fraction)});
  }
}

void arguments_randomise(const Function *kernel, Argument *arguments, uint64_t seed) {
  Arena *arena = arena_create();
  const DataRange *ranges = data_ranges(arena, kernel, arguments);
  FOR_EACH (parameter, kernel->parameters) {
    const Argument *argument = &arguments[parameter_index];
    Scalar scalar = parameter->type.scalar;
    uint64_t state = random_bits(&seed);
    if (!argument->data)
      continue;
    if (argument->set)
      value_store(scalar, argument->data, 0, argument->value);
    else if (ranges[parameter_index].sorted && scalar_is_integer(scalar))
      fill_sorted(scalar, argument, ranges[parameter_index], state);
    else
      fill_uniform(scalar, argument, ranges[parameter_index], state);
  }
  arena_destroy(arena);
}
