#include "transforms/specialize.h"

#include "ir/arguments.h"
#include "ir/build.h"
#include "ir/simplify.h"
#include "ir/text.h"
#include "ir/walk.h"

static const Symbol *integer_parameter(const Function *kernel, const char *name) {
  FOR_EACH (parameter, kernel->parameters)
    if (parameter_is_size(parameter) && strings_equal(parameter->name, name))
      return parameter;
  return NULL;
}

bool specialize_check(Arena *arena, const Function *kernel, const Step *step, Diagnostic *diagnostic) {
  StringList names = step_list(step, "parameters");
  NumberList values = step_numbers(arena, step, "values");
  for (int i = 0; i < names.count; i++) {
    const Symbol *parameter = integer_parameter(kernel, names.items[i]);
    if (!parameter)
      return step_refuse(step, diagnostic, "the kernel has no integer parameter '%.100s'", names.items[i]);
    if (expr_number(arena, parameter->type, values.items[i])->value.integer != values.items[i])
      return step_refuse(step, diagnostic, "the value of '%s' does not fit in %s", parameter->name,
                         scalar_name(parameter->type.scalar));
  }
  return true;
}

const Function *specialize_function(Arena *arena, const Function *kernel, StepList steps) {
  Block body = kernel->body;
  for (int s = steps.count - 1; s >= 0; s--) {
    StringList names = step_list(steps.items[s], "parameters");
    NumberList values = step_numbers(arena, steps.items[s], "values");
    Rewriter rewriter = {.arena = arena};
    const Expr *matches = NULL;
    for (int i = 0; i < names.count; i++) {
      const Symbol *parameter = integer_parameter(kernel, names.items[i]);
      const Expr *value = expr_number(arena, parameter->type, values.items[i]);
      rewriter_bind(&rewriter, parameter, value);
      matches = expr_join(arena, OP_AND, matches, expr_binary(arena, OP_EQUAL, expr_read(arena, parameter), value));
    }
    body =
        block_of(arena, stmt_if(arena, matches, simplify_block(arena, rewrite_block(&rewriter, kernel->body)), body));
  }
  return function_with_body(arena, kernel, body);
}
