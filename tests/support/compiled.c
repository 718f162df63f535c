#include "backends/backend.h"
#include "ir/syntax.h"
#include "tests/support/compare.h"

static const Compiled *compile(Arena *arena, const Function *function) {
  Diagnostic diagnostic = {0};
  const Compiled *compiled = jit_compile(arena, function, &diagnostic);
  if (!compiled)
    test_fail("%s\ncannot compile: %s", print_function(arena, function), diagnostic.report);
  return compiled;
}

static bool run_compiled(const void *code, const Argument *arguments, Diagnostic *diagnostic) {
  return jit_call(code, arguments) || fail(diagnostic, FAILURE_MACHINE, NOWHERE, "the code got no scratch memory");
}

Argument *executed(Arena *arena, const Function *function, const Argument *arguments) {
  Argument *copy = arguments_copy(arena, function, arguments);
  Diagnostic diagnostic = {0};
  assert_ok(run_compiled(compile(arena, function), copy, &diagnostic), &diagnostic);
  return copy;
}

void compare_compiled(Arena *arena, const Function *reference, const Function *function, const char *cases,
                      double tolerance) {
  compare_runs(arena, reference, function, run_compiled, compile(arena, function), cases, tolerance);
}

void assert_compiled_matches(Arena *arena, const Function *reference, const Function *function, const char *cases) {
  compare_compiled(arena, reference, function, cases, 0);
}
