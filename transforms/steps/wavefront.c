/* Runs the iterations of permutable loops, usually grid loops, diagonal by diagonal, each diagonal on threads.
 *
 *   for a in 0 .. m          for a in 0 .. m + n - 1
 *     for b in 0 .. n   =>     for b in max(0, a - m + 1) .. min(n, a + 1) parallel
 *       S(a, b)                  S(a - b, b)
 *
 * Keeps the handles: the first loop counts diagonals, and the second is parallel. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Nesting nesting;
  if (!step_nesting(nest, step, 2, &nesting, diagnostic))
    return false;
  if (nesting.outermost != nesting.loops.items[0])
    return step_refuse(step, diagnostic, "list the outermost loop first");
  if (!coordinate_diagonal(nest, nesting.members, nesting.innermost))
    return step_refuse_unplaced(step, diagnostic);
  nesting.loops.items[1]->marks.kind = LOOP_PARALLEL;
  return true;
}

const StepType wavefront_step = {
    .name = "wavefront",
    .summary = "run nested loops diagonal by diagonal, each diagonal on threads",
    .fields = {LOOPS_FIELD("loops")},
    .apply = apply,
};
