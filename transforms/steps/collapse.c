/* Runs nested loops as one, in the same order, so that threads or lanes can share out all their iterations.
 *
 *   for i in 0 .. m          for c in 0 .. m * n
 *     for j in 0 .. n   =>     S(c / n, c % n)
 *       S(i, j)
 *
 * Consumes `loops`; produces `into`, which has their marks. A triangular nest runs over its bounding box, under a
 * guard. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Nesting nesting;
  if (!step_nesting(nest, step, 2, &nesting, diagnostic))
    return false;
  NodeList loops = nesting.loops;
  Node *outermost = nesting.outermost;
  for (int i = 1; i < loops.count; i++) {
    Node *loop = loops.items[i];
    if (loop_head(loop->parent) != loops.items[i - 1])
      return step_refuse(step, diagnostic, "loop '%s' is not directly inside loop '%s'", loop->handle,
                         loops.items[i - 1]->handle);
  }
  for (int i = 1; i < loops.count; i++) {
    Node *loop = loops.items[i];
    if (!step_merge_marks(step, outermost, loop, diagnostic))
      return false;
    if (loop->parent->children.count > 1 && !coordinates_sink(nest, loop))
      return step_refuse_unplaced(step, diagnostic);
    loop->marks.collapsed = true;
    loop->handle = NULL;
  }
  return step_name_loop(nest, step, "into", 0, outermost, outermost->handle, "collapsed", diagnostic);
}

const StepType collapse_step = {
    .name = "collapse",
    .summary = "run nested loops as one",
    .fields = {LOOPS_FIELD("loops"), {.key = "into", .kind = FIELD_NAME}},
    .apply = apply,
};
