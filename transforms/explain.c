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
