/* Puts nested loops in a new order, in the places that they hold now.
 *
 *   for i in 0 .. n          for j in 0 .. n
 *     for j in 0 ..= i  =>     for i in j .. n
 *       S(i, j)                  S(i, j)
 *
 * Keeps the handles, and marks move with their loops. Statements between the loops sink to the inside, under guards. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

/* Everything but its place in the tree. */
static void take_identity(Node *loop, const Node *other) {
  Node place = *loop;
  *loop = *other;
  loop->parent = place.parent;
  loop->children = place.children;
  loop->unchecked = place.unchecked;
}

/* The old depth of the loop for each depth of `path`, where the listed loops take each other's places. */
static int *new_order(Arena *arena, NodeList path, NodeList listed) {
  int *order = NEW_ARRAY(arena, int, path.count), depth = 0, next = 0;
  bool *moves = NEW_ARRAY(arena, bool, path.count);
  FOR_EACH (loop, listed)
    moves[node_depth(loop)] = true;
  FOR_EACH (loop, path) {
    if (loop->marks.collapsed)
      continue;
    NodeList members = loop_members(arena, moves[loop_index] && next < listed.count ? listed.items[next++] : loop);
    FOR_EACH (member, members)
      order[depth++] = node_depth(member);
  }
  return order;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  Nesting nesting;
  if (!step_nesting(nest, step, 1, &nesting, diagnostic))
    return false;
  NodeList path = node_loops(arena, nesting.innermost);
  PUSH(arena, &path, nesting.innermost);
  int *order = new_order(arena, path, nesting.loops), first = 0, end = path.count;
  while (first < end && order[first] == first)
    first++;
  while (first < end && order[end - 1] == end - 1)
    end--;
  if (first == end)
    return true;

  Node *before = NEW_ARRAY(arena, Node, end);
  for (int depth = first; depth < end; depth++) {
    Node *loop = path.items[depth];
    if (depth > first && loop->parent->children.count > 1 && !coordinates_sink(nest, loop))
      return step_refuse_unplaced(step, diagnostic);
    before[depth] = *loop;
  }
  coordinates_permute(nest, path.items[first], order, end);
  for (int depth = first; depth < end; depth++)
    take_identity(path.items[depth], &before[order[depth]]);
  return true;
}

const StepType interchange_step = {
    .name = "interchange",
    .summary = "put nested loops in a new order, outermost first",
    .fields = {LOOPS_FIELD("loops")},
    .apply = apply,
};
