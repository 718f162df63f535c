/* Merges sibling loops into one, matching iterations by their counters.
 *
 *   for i in 0 .. n { S(i) }        for f in 0 .. max(n, m + 1)
 *   for j in 0 .. m { T(j) }   =>     if f < n { S(f) }                  with shift: [0, 1]
 *                                     if 1 <= f && f <= m { T(f - 1) }
 *
 * Consumes `loops`; produces `into`. What stands between the loops moves before them. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

#include <stdlib.h>

enum { MAX_EMPTY_ITERATIONS = 4096 };

static bool check_sequence(const Step *step, NodeList loops, Diagnostic *diagnostic) {
  const Node *first = loops.items[0];
  if (loops.count < 2)
    return step_refuse(step, diagnostic, "it needs two loops or more");
  for (int i = 0; i < loops.count; i++) {
    const Node *loop = loops.items[i];
    if (!step_may_reshape(step, loop, diagnostic))
      return false;
    if (loop->parent != first->parent)
      return step_refuse(step, diagnostic, "the loops '%s' and '%s' are not siblings; fuse the loops around them first",
                         first->handle, loop->handle);
    if (i > 0 && !node_precedes(loops.items[i - 1], loop))
      return step_refuse(step, diagnostic, "list the loops in the order in which they run");
    if (loop->descending != first->descending)
      return step_refuse(step, diagnostic, "the loops '%s' and '%s' run in opposite directions; reverse one first",
                         first->handle, loop->handle);
    if (marks_any(loop->marks))
      return step_refuse(step, diagnostic, "an earlier step has marked loop '%s'; fuse first, and mark the fused loop",
                         loop->handle);
  }
  return true;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  NodeList loops, body = {0};
  if (!step_loops(nest, step, "loops", &loops, diagnostic) ||
      !step_expect_count(step, "shift", loops.count, diagnostic) || !check_sequence(step, loops, diagnostic))
    return false;
  Node *fused = LAST(loops), *parent = fused->parent;
  for (int i = node_position(loops.items[0]); i < node_position(fused); i++)
    node_touch(parent->children.items[i]);

  NumberList shifts = step_numbers(arena, step, "shift");
  int64_t stride = 0;
  FOR_EACH (loop, loops)
    stride = greatest_common_divisor(loop->stride, stride);
  for (int i = 0; i < loops.count; i++) {
    Node *loop = loops.items[i];
    int64_t delay;
    /* A delay of whole tiles beside a finer loop would be walked through one empty iteration at a time. */
    if (__builtin_mul_overflow(shifts.count ? shifts.items[i] : 0, loop->stride, &delay) ||
        (loop->stride != stride && llabs(delay / stride) > MAX_EMPTY_ITERATIONS))
      return step_refuse(step, diagnostic, "the shift of loop '%s' is too large beside the other loops' steps",
                         loop->handle);
    coordinate_shift(nest, loop, delay);
    FOR_EACH (child, loop->children)
      PUSH(arena, &body, child);
    if (loop != fused)
      node_splice(arena, parent, node_position(loop), 1, (NodeList){0});
  }
  node_splice(arena, fused, 0, fused->children.count, body);
  fused->stride = stride;
  fused->location = loops.items[0]->location;
  return step_name_loop(nest, step, "into", 0, fused, loops.items[0]->handle, "fused", diagnostic);
}

const StepType fuse_step = {
    .name = "fuse",
    .summary = "merge sibling loops, each delayed by its shift",
    .fields = {LOOPS_FIELD("loops"),
               {.key = "shift", .kind = FIELD_NUMBER, .list = true, .least = -MAX_TILE_SIZE, .most = MAX_TILE_SIZE},
               {.key = "into", .kind = FIELD_NAME}},
    .apply = apply,
};
