/* Merges sibling loops into one, matching iterations by their counters.
 *
 *   for i in 0 .. n { S(i) }        for f in 0 .. max(n, m + 1)
 *   for j in 0 .. m { T(j) }   =>     if f < n { S(f) }                  with shift: [0, 1]
 *                                     if 1 <= f && f <= m { T(f - 1) }
 *
 * Consumes `loops`; produces `into`, which has their marks. What stands between the loops moves before them, or after
 * them if it must wait for one. Collapsed loops are fused member by member. */
#include "ir/linear.h"
#include "transforms/describe.h"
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
    if (!step_may_move(step, loop, diagnostic))
      return false;
    if (loop->parent != first->parent)
      return step_refuse(step, diagnostic, "the loops '%s' and '%s' are not siblings; fuse the loops around them first",
                         first->handle, loop->handle);
    if (i > 0 && !node_precedes(loops.items[i - 1], loop))
      return step_refuse(step, diagnostic, "list the loops in the order in which they run");
  }
  return true;
}

/* Moves what stands between the loops, and must wait for an earlier one, behind the last. */
static void postpone_dependants(Nest *nest, NodeList loops) {
  Arena *arena = nest->arena;
  Node *parent = loops.items[0]->parent;
  NodeList awaited = {0}, postponed = {0};
  for (int i = node_position(loops.items[0]), next = 0; next < loops.count; i++) {
    Node *item = parent->children.items[i];
    bool waits = false;
    node_touch(item);
    FOR_EACH (earlier, awaited)
      waits = waits || (item != loops.items[next] && node_awaits(nest, item, earlier, node_depth(item)));
    if (waits)
      PUSH(arena, &postponed, item);
    if (waits || item == loops.items[next])
      PUSH(arena, &awaited, item);
    next += item == loops.items[next];
  }
  FOR_EACH (item, postponed)
    node_splice(arena, parent, node_position(item), 1, (NodeList){0});
  node_splice(arena, parent, node_position(LAST(loops)) + 1, 0, postponed);
}

/* Loops that run against the first that must keep its direction, or else against the first of all, are reversed. */
static void align_directions(Nest *nest, NodeList loops) {
  bool descending = false, mixed = false;
  FOR_EACH (loop, loops) {
    descending = loop_index ? descending : loop->descending;
    mixed |= loop->descending != descending;
  }
  FOR_EACH (loop, loops)
    if (mixed && loop_carries(nest, loop) == CARRIES_DEPENDENCE) {
      descending = loop->descending;
      break;
    }
  FOR_EACH (loop, loops)
    if (loop->descending != descending)
      step_reverse_loop(nest, loop);
}

static int64_t common_stride(NodeList loops) {
  int64_t stride = 0;
  FOR_EACH (loop, loops)
    stride = greatest_common_divisor(loop->stride, stride);
  return stride;
}

/* Of each loop that has one, the member at that depth below it. */
static NodeList members_at(Arena *arena, NodeList loops, int depth) {
  NodeList found = {0};
  FOR_EACH (loop, loops) {
    NodeList members = loop_members(arena, loop);
    if (depth < members.count)
      PUSH(arena, &found, members.items[depth]);
  }
  return found;
}

static bool delay_loops(Nest *nest, const Step *step, NodeList loops, Diagnostic *diagnostic) {
  NumberList shifts = step_numbers(nest->arena, step, "shift");
  FOR_EACH (shift, shifts) {
    NodeList members = loop_members(nest->arena, loops.items[shift_index]);
    Node *delayed = LAST(members);
    int64_t stride = common_stride(members_at(nest->arena, loops, members.count - 1)), delay;
    /* A delay of whole tiles beside a finer loop would be walked through one empty iteration at a time. */
    if (__builtin_mul_overflow(shift, delayed->stride, &delay) ||
        (delayed->stride != stride && llabs(delay / MAX_EMPTY_ITERATIONS) > stride))
      return step_refuse(step, diagnostic, "the shift of loop '%s' is too large beside the other loops' steps",
                         members.items[0]->handle);
    coordinate_shift(nest, delayed, delay);
  }
  return true;
}

/* The last of the loops takes the bodies of all. False if a statement then has no place in its members. */
static bool merge(Nest *nest, NodeList loops) {
  Arena *arena = nest->arena;
  Node *fused = LAST(loops);
  NodeList body = {0}, members = members_at(arena, loops, 1);
  fused->stride = common_stride(loops);
  fused->location = loops.items[0]->location;
  FOR_EACH (loop, loops) {
    FOR_EACH (child, loop->children)
      PUSH(arena, &body, child);
    if (loop != fused)
      node_splice(arena, fused->parent, node_position(loop), 1, (NodeList){0});
  }
  node_splice(arena, fused, 0, fused->children.count, body);
  return members.count == 0 ||
         (merge(nest, members) && (fused->children.count == 1 || coordinates_sink(nest, LAST(members))));
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  NodeList loops;
  if (!step_loops(nest, step, "loops", &loops, diagnostic) ||
      !step_expect_count(step, "shift", loops.count, diagnostic) || !check_sequence(step, loops, diagnostic))
    return false;
  Node *fused = LAST(loops);
  postpone_dependants(nest, loops);
  for (int depth = 0; members_at(nest->arena, loops, depth).count > 1; depth++)
    align_directions(nest, members_at(nest->arena, loops, depth));
  FOR_EACH (loop, loops)
    if (loop != fused && !step_merge_marks(step, fused, loop, diagnostic))
      return false;
  if (!delay_loops(nest, step, loops, diagnostic))
    return false;
  if (!merge(nest, loops))
    return step_refuse_unplaced(step, diagnostic);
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
