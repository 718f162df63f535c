/* Runs a loop backwards.
 *
 *   for i in 0 .. n { S(i) }   =>   for i in n - 1 ..= 0 step -1 { S(i) }
 *
 * Keeps the handle. Refused if the loop carries a dependence. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (!loop || (loop->pinned && !step_may_reshape(step, loop, diagnostic)))
    return false;
  NodeList members = loop_members(nest->arena, loop);
  FOR_EACH (member, members) {
    coordinate_negate(nest, member);
    member->descending = !member->descending;
  }
  return true;
}

const StepType reverse_step = {
    .name = "reverse",
    .summary = "run a loop backwards",
    .fields = {LOOP_FIELD("loop")},
    .apply = apply,
};
