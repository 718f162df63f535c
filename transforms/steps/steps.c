#include "transforms/steps/steps.h"

#include "ir/text.h"

static bool fail_unknown_handle(const Nest *nest, const Step *step, const char *handle, Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  NodeList loops = node_collect(arena, nest->root, NODE_LOOP);
  const char *why = strings_find(nest->deleted, handle) >= 0
                        ? "the source's loop never runs, does nothing, or lies within one statement"
                        : "it is unknown, or an earlier step consumed it";
  StringList live = {0};
  FOR_EACH (loop, loops)
    if (loop->handle)
      PUSH(arena, &live, loop->handle);
  const char *nearest = strings_nearest(live, handle);
  return fail(diagnostic, FAILURE_INPUT, step->location, "%s: no loop has the handle '%.100s' (%s); %s%s",
              step->type->name, handle, why, nearest ? arena_format(arena, "did you mean '%s'? ", nearest) : "",
              live.count ? arena_format(arena, "the live handles are %s", strings_join(arena, live, ", "))
                         : "no loop is left");
}

bool step_loops(Nest *nest, const Step *step, const char *key, NodeList *loops, Diagnostic *diagnostic) {
  StringList handles = step_list(step, key);
  *loops = (NodeList){0};
  for (int i = 0; i < handles.count; i++) {
    Node *loop = nest_find(nest, handles.items[i]);
    if (!loop)
      return fail_unknown_handle(nest, step, handles.items[i], diagnostic);
    if (strings_find(handles, handles.items[i]) < i)
      return step_refuse(step, diagnostic, "it names loop '%s' twice", loop->handle);
    node_touch(loop);
    PUSH(nest->arena, loops, loop);
  }
  return true;
}

Node *step_loop(Nest *nest, const Step *step, const char *key, Diagnostic *diagnostic) {
  NodeList loops;
  return step_loops(nest, step, key, &loops, diagnostic) && loops.count ? loops.items[0] : NULL;
}

bool step_expect_count(const Step *step, const char *key, int count, Diagnostic *diagnostic) {
  int given = step_list(step, key).count;
  return given == 0 || given == count ||
         step_refuse(step, diagnostic, "'%s' needs %d value%s, not %d", key, count, count == 1 ? "" : "s", given);
}

static const char *free_handle(const Nest *nest, const char *stem, const char *suffix) {
  const char *handle = arena_format(nest->arena, "%s.%s", stem, suffix);
  for (int number = 2; nest_find(nest, handle); number++)
    handle = arena_format(nest->arena, "%s.%s%d", stem, suffix, number);
  return handle;
}

bool step_name_loop(Nest *nest, const Step *step, const char *key, int index, Node *loop, const char *stem,
                    const char *suffix, Diagnostic *diagnostic) {
  StringList names = step_list(step, key);
  loop->handle = NULL;
  if (index < names.count && nest_find(nest, names.items[index]))
    return step_refuse(step, diagnostic, "another loop has the handle '%s'; choose a new one", names.items[index]);
  loop->handle = index < names.count ? names.items[index] : free_handle(nest, stem, suffix);
  return true;
}

static bool refuse_pinned(const Step *step, const Node *loop, Diagnostic *diagnostic) {
  return step_refuse(
      step, diagnostic, "loop '%s' %s, so it keeps its shape and place; the loops inside or around it can still change",
      loop->handle, loop->pinned->condition ? "has a 'while' condition" : "has bounds that are not affine");
}

bool step_may_reshape(const Step *step, const Node *loop, Diagnostic *diagnostic) {
  if (loop->pinned)
    return refuse_pinned(step, loop, diagnostic);
  return !loop_is_collapsed(loop) ||
         step_refuse(step, diagnostic, "loop '%s' is collapsed; put this step before the collapse", loop->handle);
}

bool step_find_span(const Step *step, NodeList loops, Node **outermost, Node **innermost, Diagnostic *diagnostic) {
  *outermost = *innermost = loops.items[0];
  FOR_EACH (loop, loops) {
    if (node_within(loop, *innermost))
      *innermost = loop;
    else if (!node_within(*innermost, loop))
      return step_refuse(step, diagnostic, "neither of the loops '%s' and '%s' is inside the other",
                         (*innermost)->handle, loop->handle);
    if (node_within(*outermost, loop))
      *outermost = loop;
  }
  for (const Node *node = *innermost; node != (*outermost)->parent; node = node->parent) {
    if (node->pinned)
      return refuse_pinned(step, node, diagnostic);
    if (node->kind != NODE_LOOP)
      return step_refuse(step, diagnostic, "%s on line %d stands between the loops '%s' and '%s'",
                         node->kind == NODE_OFFLOAD ? "the offload region" : "the 'if'", node->location.line,
                         (*outermost)->handle, (*innermost)->handle);
  }
  return true;
}

bool step_refuse_unplaced(const Step *step, Diagnostic *diagnostic) {
  return step_refuse(step, diagnostic,
                     "not every statement has a place of its own in the new loops; fission the nest first");
}

bool step_mark_lanes(const Step *step, const Node *loop, int *lanes, int count, Diagnostic *diagnostic) {
  if (*lanes || loop->marks.unroll_fully)
    return step_refuse(step, diagnostic, "an earlier %s has marked loop '%s'; give that one the whole factor",
                       step->type->name, loop->handle);
  if (loop->pinned && loop->pinned->condition && lanes != &loop->marks.unroll)
    return step_refuse(step, diagnostic, "loop '%s' has a 'while' condition, so its iterations must run one by one",
                       loop->handle);
  *lanes = count > 1 ? count : 0;
  return true;
}

/* Whether anything is left of the node. A branch or a pinned loop goes with its first child. */
static bool prune(Arena *arena, Node *node) {
  if (node->kind == NODE_STATEMENT)
    return node->placement != NULL;
  if ((node->pinned || node->kind == NODE_BRANCH) && !node->children.items[0]->placement)
    return false;
  NodeList kept = {0};
  FOR_EACH (child, node->children)
    if (prune(arena, child))
      PUSH(arena, &kept, child);
  node->children = kept;
  return kept.count > 0 || node->kind == NODE_ARM;
}

bool step_replace_with_parts(Nest *nest, const Step *step, Node *loop, NodeList parts, StringList suffixes,
                             Diagnostic *diagnostic) {
  Arena *arena = nest->arena;
  if (!step_expect_count(step, "into", parts.count, diagnostic))
    return false;
  Node *parent = loop->parent;
  int position = node_position(loop);
  node_splice(arena, parent, position, 1, (NodeList){0});
  const char *stem = loop->handle;
  for (int i = 0, placed = 0; i < parts.count; i++) {
    /* A loop with no instances at all stays, since the loops around it need a statement. */
    Node *part = prune(arena, parts.items[i]) ? parts.items[i] : !placed && i + 1 == parts.count ? loop : NULL;
    if (!part)
      continue;
    placed++;
    part->handle = NULL;
    NodeList inner = node_collect(arena, part, NODE_LOOP);
    FOR_EACH (copy, inner)
      if (nest_find(nest, copy->handle))
        copy->handle = free_handle(nest, copy->handle, suffixes.items[i]);
    node_insert(arena, parent, position++, part);
    if (!step_name_loop(nest, step, "into", i, part, stem, suffixes.items[i], diagnostic))
      return false;
  }
  return true;
}
