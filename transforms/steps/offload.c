/* Runs a nest on the GPU: some of its loops over blocks, and some inside those over threads.
 *
 * Keeps the handles. Each mapped loop must be as free of dependences as a parallel one. */
#include "transforms/steps/steps.h"

enum { MAX_DIMENSIONS = 3 };

static bool map_loops(Nest *nest, const Step *step, const char *key, const Node *region, LoopKind kind,
                      Diagnostic *diagnostic) {
  NodeList loops;
  if (!step_loops(nest, step, key, &loops, diagnostic))
    return false;
  if (loops.count > MAX_DIMENSIONS)
    return step_refuse(step, diagnostic, "'%s' takes at most %d loops", key, MAX_DIMENSIONS);
  FOR_EACH (loop, loops) {
    if (!node_within(loop, region))
      return step_refuse(step, diagnostic, "loop '%s' is not inside loop '%s'", loop->handle, region->handle);
    if (loop->marks.kind != LOOP_SERIAL || (loop->pinned && loop->pinned->condition))
      return step_refuse(step, diagnostic, "loop '%s' runs on threads already, or has a 'while' condition",
                         loop->handle);
    loop->marks.kind = kind;
  }
  return true;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  return loop &&
         map_loops(nest, step, step_list(step, "blocks").count ? "blocks" : "loop", loop, LOOP_BLOCK, diagnostic) &&
         map_loops(nest, step, "threads", loop, LOOP_THREAD, diagnostic);
}

const StepType offload_step = {
    .name = "offload",
    .summary = "run a nest on the GPU",
    .fields = {LOOP_FIELD("loop"),
               {.key = "blocks", .kind = FIELD_LOOP, .list = true},
               {.key = "threads", .kind = FIELD_LOOP, .list = true}},
    .apply = apply,
};
