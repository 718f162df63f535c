/* Runs nested loops as one, in the same order, so that threads or lanes can share out all their iterations.
 *
 *   for i in 0 .. m          for c in 0 .. m * n
 *     for j in 0 .. n   =>     S(c / n, c % n)
 *       S(i, j)
 *
 * Consumes `loops`; produces `into`. A triangular nest runs over its bounding box, under a guard. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  NodeList loops;
  Node *outermost, *innermost;
  if (!step_loops(nest, step, "loops", &loops, diagnostic) ||
      !step_find_span(step, loops, &outermost, &innermost, diagnostic))
    return false;
  if (loops.count < 2)
    return step_refuse(step, diagnostic, "it needs two loops or more");
  for (int i = 0; i < loops.count; i++) {
    Node *loop = loops.items[i];
    if (i > 0 && (loop->parent->kind != NODE_LOOP || loop_head(loop->parent) != loops.items[i - 1]))
      return step_refuse(step, diagnostic, "loop '%s' is not directly inside loop '%s'", loop->handle,
                         loops.items[i - 1]->handle);
    if (marks_any(loop->marks))
      return step_refuse(step, diagnostic, "an earlier step has marked loop '%s'; collapse first, and mark the result",
                         loop->handle);
  }
  for (int i = 1; i < loops.count; i++) {
    Node *loop = loops.items[i];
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
