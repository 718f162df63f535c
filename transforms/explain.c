/* A nest as text, for people. */
#include "ir/syntax.h"
#include "ir/text.h"
#include "transforms/describe.h"

#include <string.h>

static void explain_marks(Text *text, Marks marks) {
  static const char *const kinds[] = {[LOOP_PARALLEL] = "parallel",
                                      [LOOP_DYNAMIC] = "parallel (dynamic)",
                                      [LOOP_BLOCK] = "GPU blocks",
                                      [LOOP_THREAD] = "GPU threads"};
  if (marks.kind != LOOP_SERIAL)
    text_append(text, ", %s", kinds[marks.kind]);
  if (marks.unroll)
    text_append(text, ", unrolled by %d", marks.unroll);
  if (marks.jam)
    text_append(text, ", jammed by %d", marks.jam);
  if (marks.vector)
    text_append(text, ", vectors of %d", marks.vector);
  FOR_EACH (step, marks.promotes)
    text_append(text, ", promotes %s", step_text(step, "array", "what it can"));
  FOR_EACH (step, marks.packs)
    text_append(text, ", packs %s", step_text(step, "array", ""));
}

static void explain_loop(Text *text, const Nest *nest, const Node *loop) {
  static const char *const carried[] = {[CARRIES_NOTHING] = "its iterations are independent",
                                        [CARRIES_REDUCTION] = "carries only a reduction whose order is free",
                                        [CARRIES_DEPENDENCE] = "carries a dependence"};
  if (!loop->handle) {
    text_append(text, "for (%s)", loop->marks.collapsed ? "collapsed into the loop above" : "fully unrolled");
    explain_marks(text, loop->marks);
    return;
  }
  text_append(text, "for %s (line %d)", loop->handle, loop->location.line);
  explain_marks(text, loop->marks);
  text_append(text, ": %s%s", carried[loop_carries(nest, loop)], loop->pinned ? "; its range is not affine" : "");
}

static void explain_node(Text *text, const Nest *nest, const Node *node, int indent) {
  text_append(text, "%*s", 2 * indent, "");
  if (node->kind == NODE_LOOP) {
    explain_loop(text, nest, node);
  } else if (node->kind == NODE_STATEMENT) {
    const char *code = print_stmt(text->arena, statement_code(node));
    size_t length = strcspn(code, "\n");
    text_append(text, "%s (line %d): %.*s%s", node->handle, node->location.line, (int)length, code,
                code[length] && code[length + 1] ? " ..." : "");
  } else if (node->kind == NODE_ARM) {
    text_append(text, "%s", node_position(node) == 1 ? "then" : "else");
  } else if (node->kind == NODE_ROOT) {
    text_append(text, "kernel %s", nest->kernel->name);
    explain_marks(text, node->marks);
  } else {
    text_append(text, "%s (line %d)", node->kind == NODE_BRANCH ? "if" : "offload", node->location.line);
  }
  text_append(text, "\n");
  FOR_EACH (child, node->children)
    if (child->kind != NODE_ARM || child->children.count)
      explain_node(text, nest, child, indent + 1);
}

const char *nest_explain(Arena *arena, const Nest *nest) {
  Text text = {.arena = arena};
  explain_node(&text, nest, nest->root, 0);
  if (nest->deleted.count)
    text_append(&text, "Loops that never run, do nothing, or lie within one statement: %s\n",
                strings_join(arena, nest->deleted, ", "));
  return text_string(&text);
}

/* The nest after a step in words, or NULL if it is refused. */
__attribute__((format(printf, 3, 4))) static const Nest *attempt(Arena *arena, const Nest *nest, const char *format,
                                                                 ...) {
  va_list arguments;
  va_start(arguments, format);
  Diagnostic ignored;
  const Step *step = step_parse(arena, arena_vformat(arena, format, arguments), &ignored);
  va_end(arguments);
  return nest && step ? nest_apply(arena, nest, step, &ignored) : NULL;
}

static StringList steps_allowed(Arena *arena, const Nest *nest, const Node *loop) {
  StringList allowed = {0};
  if (attempt(arena, nest, "parallel loop=%s", loop->handle))
    PUSH(arena, &allowed, "parallel");
  if (attempt(arena, nest, "vectorize loop=%s", loop->handle))
    PUSH(arena, &allowed, "vectorize");
  if (node_collect(arena, loop, NODE_LOOP).count > 1 &&
      attempt(arena, nest, "unroll_and_jam loop=%s factor=4", loop->handle))
    PUSH(arena, &allowed, "unroll_and_jam");
  const Node *outer = loop->parent;
  int64_t factor;
  if (outer->kind != NODE_LOOP || !outer->handle || !loop_skew_factor(nest, loop, outer, &factor))
    return allowed;
  const Nest *skewed =
      factor ? attempt(arena, nest, "skew loop=%s by=%s factor=%d", loop->handle, outer->handle, (int)factor) : nest;
  if (attempt(arena, skewed, "tile loops=%s,%s sizes=32,32", outer->handle, loop->handle))
    PUSH(arena, &allowed,
         arena_format(arena, factor ? "tile with %s after a skew by %d" : "tile with %s", outer->handle, (int)factor));
  return allowed;
}

static void advise_on_loop(Text *text, const Nest *nest, const Node *loop) {
  Arena *arena = arena_create();
  StringList allowed = steps_allowed(arena, nest, loop);
  text_append(text, "loop %s (line %d) %s%s\n", loop->handle, loop->location.line,
              allowed.count ? "allows " : "must run in order", strings_join(arena, allowed, ", "));
  ObstacleList obstacles = loop_obstacles(arena, nest, loop);
  bool only_rounding = obstacles.count > 0 && !(loop->pinned && loop->pinned->condition);
  FOR_EACH (obstacle, obstacles) {
    text_append(text, "  on %s, %s comes before %s in a later iteration\n", obstacle.array, obstacle.earlier,
                obstacle.later);
    only_rounding &= obstacle.is_float_reduction;
  }
  if (only_rounding)
    text_append(
        text,
        "  only rounding fixes that order: --fp fast or a reduce clause would free it, for vectors and threads\n");
  arena_destroy(arena);
}

const char *nest_advise(Arena *arena, const Nest *nest) {
  Text text = {.arena = arena};
  NodeList loops = node_collect(arena, nest->root, NODE_LOOP);
  FOR_EACH (loop, loops)
    if (loop->handle)
      advise_on_loop(&text, nest, loop);
  return text_string(&text);
}
