#include "ir/syntax.h"
#include "tests/support/support.h"

const Source *source_from(Arena *arena, const char *text) {
  Source *source = NEW(arena, Source);
  *source = (Source){.path = "test.ir", .text = text};
  return source;
}

const Module *module_from(Arena *arena, const char *text) {
  Diagnostic diagnostic = {0};
  const Module *module = parse_module(arena, source_from(arena, text), &diagnostic);
  if (!module)
    test_fail("cannot parse: %s\n%s", diagnostic.report, text);
  return module;
}

const Function *kernel_from(Arena *arena, const char *text) {
  FunctionList functions = module_from(arena, text)->functions;
  for (int i = functions.count - 1; i >= 0; i--)
    if (functions.items[i]->kind == FUNCTION_KERNEL)
      return functions.items[i];
  test_fail("no kernel in:\n%s", text);
}
