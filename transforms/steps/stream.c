/* Writes whole vectors of an array past the caches, so that its lines are not fetched first.
 *
 *   for j { B[ramp(j, 1, 4)] = v }   =>   for j { B[ramp(j, 1, 4)] = v streamed }
 *
 * Keeps all handles, and applies to the final code wherever it stands among the steps: see transforms/caching.h. */
#include "ir/text.h"
#include "ir/walk.h"
#include "transforms/describe.h"
#include "transforms/steps/steps.h"

typedef struct {
  const char *array;
  bool reached;
} Reach;

static bool find_address(void *context, const Expr *expr) {
  Reach *reach = context;
  reach->reached |= expr->kind == EXPR_ADDRESS && strings_equal(expr->symbol->name, reach->array);
  return true;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  const char *array = step_text(step, "array", NULL);
  Reach reach = {array, false};
  visit_block(&(Visitor){.expr = find_address, .context = &reach}, nest->kernel->body);
  if (reach.reached)
    return step_refuse(step, diagnostic, "a call could hand '%.100s' to another thread before its stores are fenced",
                       array);
  FOR_EACH (parameter, nest->kernel->parameters)
    if (parameter->extents.count > 0 && strings_equal(parameter->name, array) && node_writes(nest->root, array)) {
      PUSH(nest->arena, &nest->streams, step);
      return true;
    }
  return step_refuse(step, diagnostic, "the kernel writes no array parameter '%.100s'", array);
}

const StepType stream_step = {
    .name = "stream",
    .summary = "write an array past the caches",
    .fields = {{.key = "array", .kind = FIELD_NAME, .required = true},
               {.key = "above", .kind = FIELD_NUMBER, .most = INT32_MAX}},
    .apply = apply,
};
