/* Runs a loop backwards.
 *
 *   for i in 0 .. n { S(i) }   =>   for i in n - 1 ..= 0 step -1 { S(i) }
 *
 * Keeps the handle. Refused if the loop carries a dependence. */
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (!loop || !step_may_reorder(step, loop, diagnostic))
    return false;
  step_reverse_loop(nest, loop);
  return true;
}

const StepType reverse_step = {
    .name = "reverse",
    .summary = "run a loop backwards",
    .fields = {LOOP_FIELD("loop")},
    .apply = apply,
};
