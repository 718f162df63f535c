#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ir/interpret.h"
#include "ir/pages.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "tests/support/compare.h"

enum { SEED = 1 };

static void *guarded_memory(Arena *arena, size_t bytes) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t usable = (bytes + page - 1) / page * page;
  char *start = pages_map(arena, usable + 2 * page, PROT_NONE, 0);
  if (!start)
    test_fail("cannot map %zu bytes", bytes);
  start += page;
  assert_int_equal(mprotect(start, usable, PROT_READ | PROT_WRITE), 0);
  return start + usable - bytes;
}

SettingList settings_from(Arena *arena, const char *settings) {
  SettingList list = {0};
  StringList pairs = split_text(arena, settings, ',');
  FOR_EACH (pair, pairs) {
    StringList sides = split_text(arena, pair, '=');
    if (sides.count == 2)
      PUSH(arena, &list, (Setting){sides.items[0], sides.items[1]});
    else if (*pair)
      test_fail("\"%s\" is not name=value", pair);
  }
  return list;
}

Argument *shapes_from(Arena *arena, const Function *kernel, const char *settings) {
  Diagnostic diagnostic;
  Argument *shapes = arguments_shape(arena, kernel, settings_from(arena, settings), &diagnostic);
  assert_ok(shapes, &diagnostic);
  return shapes;
}

Argument *arguments_from(Arena *arena, const Function *kernel, const char *settings) {
  SettingList all = settings_from(arena, settings);
  SettingList scalars = {0};
  StringList absent = {0};
  FOR_EACH (setting, all) {
    if (strings_equal(setting.text, "null"))
      PUSH(arena, &absent, setting.name);
    else
      PUSH(arena, &scalars, setting);
  }
  Diagnostic diagnostic = {0};
  Argument *arguments = arguments_shape(arena, kernel, scalars, &diagnostic);
  if (!arguments)
    test_fail("bad settings \"%s\": %s", settings, diagnostic.report);
  FOR_EACH (parameter, kernel->parameters)
    if (parameter->kind == SYMBOL_REFERENCE)
      arguments[parameter_index].data = guarded_memory(arena, arguments[parameter_index].bytes);
  arguments_randomise(kernel, arguments, SEED);
  if (kernel->setup)
    assert_ok(interpret(kernel->setup, arguments, &(InterpretOptions){.seed = SEED}, &diagnostic), &diagnostic);
  FOR_EACH (name, absent)
    argument_named(kernel, arguments, name)->data = NULL;
  return arguments;
}

Argument *arguments_copy(Arena *arena, const Function *kernel, const Argument *arguments) {
  Argument *copy = NEW_ARRAY(arena, Argument, kernel->parameters.count);
  for (int i = 0; i < kernel->parameters.count; i++) {
    copy[i] = arguments[i];
    if (arguments[i].data)
      copy[i].data = memcpy(guarded_memory(arena, arguments[i].bytes), arguments[i].data, arguments[i].bytes);
  }
  return copy;
}

Argument *argument_named(const Function *kernel, Argument *arguments, const char *name) {
  FOR_EACH (parameter, kernel->parameters)
    if (strings_equal(parameter->name, name))
      return &arguments[parameter_index];
  test_fail("%s has no parameter called %s", kernel->name, name);
}

Argument *interpreted(Arena *arena, const Function *function, const Argument *arguments) {
  Argument *copy = arguments_copy(arena, function, arguments);
  Diagnostic diagnostic = {0};
  if (!interpret(function, copy, NULL, &diagnostic))
    test_fail("%s\n%s", diagnostic.report, print_function(arena, function));
  return copy;
}

static bool values_match(Scalar scalar, Value expected, Value actual, double slack) {
  if (expected.integer == actual.integer)
    return true;
  if (!scalar_is_float(scalar))
    return false;
  return (isnan(expected.real) && isnan(actual.real)) || (slack > 0 && fabs(expected.real - actual.real) <= slack);
}

static double largest_magnitude(Scalar scalar, const Argument *argument) {
  double largest = 0;
  for (int64_t i = 0; scalar_is_float(scalar) && i < argument->count; i++) {
    double magnitude = fabs(value_load(scalar, argument->data, i).real);
    if (isfinite(magnitude) && magnitude > largest)
      largest = magnitude;
  }
  return largest;
}

static const char *value_text(Arena *arena, Scalar scalar, Value value) {
  return scalar_is_float(scalar) ? arena_format(arena, "%.17g", value.real)
                                 : arena_format(arena, "%lld", (long long)value.integer);
}

static const char *element_text(Arena *arena, const Symbol *parameter, const Argument *argument, int64_t element) {
  const char *subscripts = "";
  for (int d = parameter->extents.count - 1; d >= 0; d--) {
    subscripts = arena_format(arena, "[%lld]%s", (long long)(element % argument->extents[d]), subscripts);
    element /= argument->extents[d];
  }
  return arena_format(arena, "%s%s", parameter->name, subscripts);
}

const char *arguments_mismatch(Arena *arena, const Function *kernel, const Argument *expected, const Argument *actual,
                               double tolerance) {
  FOR_EACH (parameter, kernel->parameters) {
    const Argument *argument = &expected[parameter_index];
    if (!argument->data)
      continue;
    Scalar scalar = parameter->type.scalar;
    double slack = tolerance > 0 ? tolerance * largest_magnitude(scalar, argument) : 0;
    for (int64_t i = 0; i < argument->count; i++) {
      Value wanted = value_load(scalar, argument->data, i);
      Value found = value_load(scalar, actual[parameter_index].data, i);
      if (!values_match(scalar, wanted, found, slack))
        return arena_format(arena, "%s is %s, not %s", element_text(arena, parameter, argument, i),
                            value_text(arena, scalar, found), value_text(arena, scalar, wanted));
    }
  }
  return NULL;
}

void assert_same_arguments(Arena *arena, const Function *kernel, const Argument *expected, const Argument *actual) {
  const char *mismatch = arguments_mismatch(arena, kernel, expected, actual, 0);
  if (mismatch)
    test_fail("%s", mismatch);
}

void assert_elements(const Function *kernel, Argument *arguments, const char *name, const char *numbers) {
  const Argument *argument = argument_named(kernel, arguments, name);
  Scalar scalar = kernel->parameters.items[argument - arguments]->type.scalar;
  const char *next = numbers;
  for (int64_t i = 0; i < argument->count; i++) {
    char *end;
    Value wanted;
    if (scalar_is_float(scalar))
      wanted.real = strtod(next, &end);
    else
      wanted.integer = (int64_t)strtoull(next, &end, 0);
    if (end == next)
      test_fail("%s has %lld elements, more than \"%s\"", name, (long long)argument->count, numbers);
    next = end;
    Value found = value_load(scalar, argument->data, i);
    if (!values_match(scalar, value_normalise(scalar, wanted), found, 0))
      test_fail("element %lld of %s is %.17g, but expected \"%s\"", (long long)i, name,
                scalar_is_float(scalar) ? found.real : (double)found.integer, numbers);
  }
  if (next[strspn(next, " \n")])
    test_fail("%s has %lld elements, fewer than \"%s\"", name, (long long)argument->count, numbers);
}

void compare_runs(Arena *arena, const Function *reference, const Function *function, Runner run, const void *code,
                  const char *cases, double tolerance) {
  StringList list = split_text(arena, cases, ';');
  FOR_EACH (settings, list) {
    Argument *actual = arguments_from(arena, reference, settings);
    Argument *expected = interpreted(arena, reference, actual);
    Diagnostic diagnostic = {0};
    const char *problem = run(code, actual, &diagnostic)
                              ? arguments_mismatch(arena, reference, expected, actual, tolerance)
                              : diagnostic.report;
    if (problem)
      test_fail("%s\n%s, with \"%s\": %s", print_function(arena, function),
                code == function ? "interpreted" : "compiled", settings, problem);
  }
}

static bool run_interpreter(const void *code, const Argument *arguments, Diagnostic *diagnostic) {
  return interpret(code, arguments, NULL, diagnostic);
}

void assert_close_results(Arena *arena, const Function *reference, const Function *function, const char *cases,
                          double tolerance) {
  compare_runs(arena, reference, function, run_interpreter, function, cases, tolerance);
}

void assert_same_results(Arena *arena, const Function *reference, const Function *function, const char *cases) {
  assert_close_results(arena, reference, function, cases, 0);
}
