/* Cuts a loop's body into parts, and gives each its own copy of the loop.
 *
 *   for i { S1(i); S2(i) }   =>   for i.a { S1(i) }
 *                                 for i.b { S2(i) }
 *
 * Consumes `loop`; produces `into`. It cuts after the statements or inner loops that `after` names, else after each
 * item of the body. A cut may pass through inner loops: their later copies gain the part's suffix. */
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
  while (loop->children.count == 1 && loop->children.items[0]->kind == NODE_LOOP && !loop->children.items[0]->pinned)
    loop = loop->children.items[0];
  if (after.count == 0)
    FOR_EACH (child, loop->children)
      cut_after(child, statements, cuts);
  return true;
}

static bool check_cut(const Step *step, const Node *loop, const Node *before, const Node *after,
                      Diagnostic *diagnostic) {
  for (const Node *node = node_common_ancestor(before, after); node != loop->parent; node = node->parent)
    if (node->pinned || node->kind != NODE_LOOP)
      return step_refuse(step, diagnostic, "the cut after %s would pass through %s on line %d", before->handle,
                         node->pinned                 ? "the loop that depends on data"
                         : node->kind == NODE_OFFLOAD ? "the offload region"
                                                      : "the 'if'",
                         node->location.line);
  return true;
}

/* a, b, ..., z, aa, ab, ... */
static const char *part_suffix(Arena *arena, int part) {
  return arena_format(arena, "%s%c", part >= 26 ? part_suffix(arena, part / 26 - 1) : "", 'a' + part % 26);
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (!loop)
    return false;
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT), parts = {0};
  bool *cuts = NEW_ARRAY(arena, bool, statements.count);
  if (!find_cuts(nest, step, loop, statements, cuts, diagnostic))
    return false;
  StringList suffixes = {0};
  for (int first = 0, last = 0; last < statements.count; last++) {
    bool more = last + 1 < statements.count;
    if (more && !cuts[last])
      continue;
    if (more && !check_cut(step, loop, statements.items[last], statements.items[last + 1], diagnostic))
      return false;
    PUSH(arena, &suffixes, part_suffix(arena, parts.count));
    PUSH(arena, &parts, node_clone(arena, loop));
    NodeList copies = node_collect(arena, LAST(parts), NODE_STATEMENT);
    for (int i = 0; i < copies.count; i++)
      if (i < first || i > last)
        copies.items[i]->placement = NULL;
    first = last + 1;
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
               {.key = "into", .kind = FIELD_NAME, .list = true}},
    .apply = apply,
};
