#include "transforms/steps/steps.h"

#include "ir/text.h"
#include "ir/walk.h"
#include "transforms/polyhedral/coordinates.h"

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

static bool add_loops(Nest *nest, const Step *step, const char *key, NodeList *loops, Diagnostic *diagnostic) {
  StringList handles = step_list(step, key);
  FOR_EACH (handle, handles) {
    Node *loop = nest_find(nest, handle);
    if (!loop)
      return fail_unknown_handle(nest, step, handle, diagnostic);
    FOR_EACH (earlier, *loops)
      if (earlier == loop)
        return step_refuse(step, diagnostic, "it names loop '%s' twice", handle);
    node_touch(loop);
    PUSH(nest->arena, loops, loop);
  }
  return true;
}

bool step_loops(Nest *nest, const Step *step, const char *key, NodeList *loops, Diagnostic *diagnostic) {
  *loops = (NodeList){0};
  return add_loops(nest, step, key, loops, diagnostic);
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

bool step_may_move(const Step *step, const Node *loop, Diagnostic *diagnostic) {
  return !loop->pinned ||
         step_refuse(step, diagnostic,
                     "loop '%s' %s, so it keeps its place; change it by itself, or the loops inside or around it",
                     loop->handle ? loop->handle : "(unrolled)",
                     loop->pinned->condition ? "has a 'while' condition" : "has bounds that are not affine");
}

bool step_may_reorder(const Step *step, const Node *loop, Diagnostic *diagnostic) {
  return !loop->pinned || !loop->pinned->condition ||
         step_refuse(step, diagnostic,
                     "loop '%s' has a 'while' condition, so its iterations must run one by one, in one loop; it can "
                     "still be tiled or unrolled",
                     loop->handle ? loop->handle : "(unrolled)");
}

bool step_may_divide(const Nest *nest, const Step *step, const Node *loop, Diagnostic *diagnostic) {
  const Stmt *source = loop->pinned;
  if (!source)
    return true;
  if (loop_pace(loop) < 0 || loop_pace(loop) > MAX_TILE_SIZE)
    return step_refuse(step, diagnostic, "the step on line %d is over %d; count from 0 instead", source->location.line,
                       MAX_TILE_SIZE);
  if (expr_has_effect(source->value) || expr_uses_any(source->value, block_effects(nest->arena, source->body).written))
    return step_refuse(step, diagnostic,
                       "the range on line %d might not have the same value twice; name its ends with 'let' first",
                       source->location.line);
  return true;
}

static bool may_cross(const Step *step, const Nesting *nesting, Diagnostic *diagnostic) {
  for (const Node *node = nesting->innermost; node != nesting->outermost->parent; node = node->parent) {
    if (!step_may_move(step, node, diagnostic))
      return false;
    if (node->kind != NODE_LOOP)
      return step_refuse(step, diagnostic, "%s on line %d stands between the loops '%s' and '%s'",
                         node->kind == NODE_OFFLOAD ? "the offload region" : "the 'if'", node->location.line,
                         nesting->outermost->handle, loop_head(nesting->innermost)->handle);
  }
  return true;
}

bool step_nesting(Nest *nest, const Step *step, int least, Nesting *nesting, Diagnostic *diagnostic) {
  *nesting = (Nesting){0};
  for (const Field *field = step->type->fields; field < step->type->fields + MAX_FIELDS && field->key; field++)
    if (field->kind == FIELD_LOOP && !add_loops(nest, step, field->key, &nesting->loops, diagnostic))
      return false;
  if (nesting->loops.count < least)
    return step_refuse(step, diagnostic, "it needs %d nested loops or more", least);
  FOR_EACH (loop, nesting->loops) {
    NodeList members = loop_members(nest->arena, loop);
    FOR_EACH (member, members)
      PUSH(nest->arena, &nesting->members, member);
    if (loop_index == 0 || node_within(loop, nesting->innermost))
      nesting->innermost = LAST(members);
    else if (!node_within(nesting->innermost, loop))
      return step_refuse(step, diagnostic, "neither of the loops '%s' and '%s' is inside the other",
                         loop_head(nesting->innermost)->handle, loop->handle);
    if (loop_index == 0 || node_within(nesting->outermost, loop))
      nesting->outermost = loop;
  }
  return nesting->loops.count < 2 || may_cross(step, nesting, diagnostic);
}

void step_reverse_loop(Nest *nest, Node *loop) {
  NodeList members = loop_members(nest->arena, loop);
  FOR_EACH (member, members) {
    coordinate_negate(nest, member);
    member->descending = !member->descending;
  }
}

/* 0 stands for no mark. */
static bool merge_mark(int *mark, int other) {
  *mark = *mark ? *mark : other;
  return !other || *mark == other;
}

/* These mean something for just the loop that they were put on. */
static bool has_own_marks(const Node *loop) {
  Marks marks = loop->marks;
  return marks.promotes.count || marks.packs.count || (marks.kind != LOOP_SERIAL && !marks_threaded(marks));
}

bool step_merge_marks(const Step *step, Node *loop, Node *other, Diagnostic *diagnostic) {
  Marks *marks = &loop->marks;
  int kind = marks->kind;
  if (has_own_marks(loop) || has_own_marks(other) || !merge_mark(&kind, other->marks.kind) ||
      !merge_mark(&marks->unroll, other->marks.unroll) || !merge_mark(&marks->jam, other->marks.jam) ||
      !merge_mark(&marks->vector, other->marks.vector))
    return step_refuse(step, diagnostic,
                       "one loop cannot have the marks of both '%s' and '%s'; %s first, and mark the result",
                       loop->handle, other->handle, step->type->name);
  marks->kind = (LoopKind)kind;
  other->marks = (Marks){0};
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
  if (lanes != &loop->marks.unroll && !step_may_reorder(step, loop, diagnostic))
    return false;
  *lanes = count > 1 ? count : 0;
  return true;
}

/* Whether anything is left of the node. A branch or a pinned loop goes with its first child, and a header alone is
 * nothing. */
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
  return kept.count > (node->pinned != NULL) || node->kind == NODE_ARM;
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
