/* Shares a loop's iterations among threads: in equal runs, or one at a time to whichever thread is free.
 *
 * Keeps the handle. Refused if the loop carries a dependence, other than a reduction whose order is free.
 * Inside another parallel loop it runs on that loop's thread, as in OpenMP. */
#include "ir/text.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (!loop || !step_may_reorder(step, loop, diagnostic))
    return false;
  if (loop->marks.kind == LOOP_BLOCK || loop->marks.kind == LOOP_THREAD)
    return step_refuse(step, diagnostic, "loop '%s' runs on the GPU", loop->handle);
  loop->marks.kind = strings_equal(step_text(step, "schedule", NULL), "dynamic") ? LOOP_DYNAMIC : LOOP_PARALLEL;
  return true;
}

const StepType parallel_step = {
    .name = "parallel",
    .summary = "share a loop's iterations among threads",
    .fields = {LOOP_FIELD("loop"), {.key = "schedule", .kind = FIELD_WORD, .words = {"static", "dynamic"}}},
    .apply = apply,
};
