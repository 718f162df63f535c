/* Keeps array elements in registers across a loop that does not move through them.
 *
 *   for p { C[i][j] += S(p) }   =>   var c = C[i][j]; for p { c += S(p) }; C[i][j] = c
 *
 * Keeps the handle. It takes effect on the final nest (see polyhedral/promotion.c), and is refused then if `array` is
 * given and none of its elements qualifies. */
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (loop)
    PUSH(nest->arena, &loop->marks.promotes, step);
  return loop != NULL;
}

const StepType promote_step = {
    .name = "promote",
    .summary = "keep the elements that a loop reuses in registers",
    .fields = {LOOP_FIELD("loop"), {.key = "array", .kind = FIELD_NAME}},
    .apply = apply,
};
