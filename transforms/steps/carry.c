/* Keeps elements in registers from one iteration to the next, and cuts overlapping vectors out of whole ones.
 *
 *   for j { A[j] = S(A[j - 1]) }   =>   var held = A[lo - 1]; for j { held = S(held); A[j] = held }
 *
 * Keeps the handle, which later steps must not consume. It applies to the final code: see transforms/realise/carry.h.
 */
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  const Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (loop)
    PUSH(nest->arena, &nest->carries, step);
  return loop != NULL;
}

const StepType carry_step = {
    .name = "carry",
    .summary = "keep the elements that neighbouring iterations share in registers",
    .fields = {LOOP_FIELD("loop")},
    .apply = apply,
};
