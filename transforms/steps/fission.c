/* Cuts a loop's body into parts, and gives each its own copy of the loop.
 *
 *   for i { S1(i); S2(i) }   =>   for i.a { S1(i) }
 *                                 for i.b { S2(i) }
 *
 * Consumes `loop`; produces `into`. It cuts after the statements or inner loops that `after` names, else after each
 * item of the body. Or `parts` gives the number of each statement's part, and so lets one overtake another. A cut may
 * pass through inner loops: their later copies gain the part's suffix. */
#include "ir/text.h"
#include "transforms/steps/steps.h"

static bool cut_after(const Node *item, NodeList statements, bool *cuts) {
  int last = -1;
  for (int i = 0; i < statements.count; i++)
    last = node_within(statements.items[i], item) ? i : last;
  if (last >= 0)
    cuts[last] = true;
  return last >= 0;
}

static bool find_cuts(Nest *nest, const Step *step, const Node *loop, NodeList statements, bool *cuts,
                      Diagnostic *diagnostic) {
  StringList after = step_list(step, "after"), names = {0};
  FOR_EACH (statement, statements)
    PUSH(nest->arena, &names, statement->handle);
  FOR_EACH (name, after) {
    int index = strings_find(names, name);
    const Node *item = index >= 0 ? statements.items[index] : nest_find(nest, name);
    if (!item || !node_within(item->parent, loop) || !cut_after(item, statements, cuts))
      return step_refuse(step, diagnostic, "loop '%s' holds no statement or loop '%.100s'; its statements are %s",
                         loop->handle, name, strings_join(nest->arena, names, ", "));
  }
  while (loop->children.count == 1 + (loop->pinned != NULL) && LAST(loop->children)->kind == NODE_LOOP)
    loop = LAST(loop->children);
  if (after.count == 0)
    FOR_EACH (child, loop->children)
      cut_after(child, statements, cuts);
  return true;
}

static bool check_cut(const Nest *nest, const Step *step, const Node *loop, const Node *before, const Node *after,
                      Diagnostic *diagnostic) {
  for (const Node *node = node_common_ancestor(before, after); node != loop->parent; node = node->parent) {
    if (node->kind != NODE_LOOP)
      return step_refuse(step, diagnostic, "the cut after %s would pass through %s on line %d", before->handle,
                         node->kind == NODE_OFFLOAD ? "the offload region" : "the 'if'", node->location.line);
    if (!step_may_reorder(step, node, diagnostic) || !step_may_divide(nest, step, node, diagnostic))
      return false;
  }
  return true;
}

/* a, b, ..., z, aa, ab, ... */
static const char *part_suffix(Arena *arena, int part) {
  return arena_format(arena, "%s%c", part >= 26 ? part_suffix(arena, part / 26 - 1) : "", 'a' + part % 26);
}

/* For each statement, the number of its part, from 1. */
static bool find_parts(Nest *nest, const Step *step, const Node *loop, NodeList statements, NumberList *parts,
                       Diagnostic *diagnostic) {
  *parts = step_numbers(nest->arena, step, "parts");
  if (parts->count && step_list(step, "after").count)
    return step_refuse(step, diagnostic, "give 'after' or 'parts', not both");
  if (parts->count)
    return step_expect_count(step, "parts", statements.count, diagnostic);
  bool *cuts = NEW_ARRAY(nest->arena, bool, statements.count);
  if (!find_cuts(nest, step, loop, statements, cuts, diagnostic))
    return false;
  for (int i = 0, part = 1; i < statements.count; part += cuts[i++])
    PUSH(nest->arena, parts, part);
  return true;
}

/* The least number in the list above `previous`, or 0. */
static int64_t next_part(NumberList numbers, int64_t previous) {
  int64_t next = 0;
  FOR_EACH (number, numbers)
    next = number > previous && (!next || number < next) ? number : next;
  return next;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (!loop)
    return false;
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT), parts = {0};
  NumberList numbers;
  if (!find_parts(nest, step, loop, statements, &numbers, diagnostic))
    return false;
  /* A pinned loop's header is no part of its own: it goes with each part of the loop's body. */
  for (int i = numbers.count - 2; i >= 0; i--)
    numbers.items[i] = numbers.items[i + node_is_header(statements.items[i])];
  for (int i = 1; i < numbers.count; i++)
    if (numbers.items[i - 1] != numbers.items[i] &&
        !check_cut(nest, step, loop, statements.items[i - 1], statements.items[i], diagnostic))
      return false;
  StringList suffixes = {0};
  for (int64_t part = 0; (part = next_part(numbers, part));) {
    PUSH(arena, &suffixes, part_suffix(arena, parts.count));
    PUSH(arena, &parts, node_clone(arena, loop));
    NodeList copies = node_collect(arena, LAST(parts), NODE_STATEMENT);
    FOR_EACH (number, numbers)
      if (number != part && !node_is_header(statements.items[number_index]))
        copies.items[number_index]->placement = NULL;
  }
  if (parts.count < 2)
    return step_refuse(step, diagnostic, "there is nothing to cut loop '%s' into", loop->handle);
  return step_replace_with_parts(nest, step, loop, parts, suffixes, diagnostic);
}

const StepType fission_step = {
    .name = "fission",
    .summary = "give the parts of a loop's body a loop each",
    .fields = {LOOP_FIELD("loop"),
               {.key = "after", .kind = FIELD_NAME, .list = true},
               {.key = "parts", .kind = FIELD_NUMBER, .list = true, .least = 1, .most = INT32_MAX},
               {.key = "into", .kind = FIELD_NAME, .list = true}},
    .apply = apply,
};
