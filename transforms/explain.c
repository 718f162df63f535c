#include "transforms/explain.h"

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

/* Joins the lines of a statement that has blocks, until there is enough to recognise it by. */
static const char *one_line(Arena *arena, const char *code) {
  enum { ENOUGH = 80 };
  Text line = {.arena = arena};
  for (;;) {
    int length = (int)strcspn(code, "\n");
    text_append(&line, "%.*s", length, code);
    const char *next = code + length + strspn(code + length, "\n ");
    if (!*next || (strlen(text_string(&line)) > ENOUGH && *next != '}'))
      return arena_format(arena, "%s%s", text_string(&line), *next ? " ..." : "");
    text_append(&line, code[length - 1] == '{' || *next == '}' ? " " : "; ");
    code = next;
  }
}

/* A header's code is its loop or `if` without the bodies, and would read as a second, empty one. */
static const char *statement_text(Arena *arena, const Node *node) {
  Stmt code = *statement_code(node);
  if (!node_is_header(node) && node->parent->kind != NODE_BRANCH)
    return one_line(arena, print_stmt(arena, &code));
  code.loop.handle = NULL;
  const char *text = print_stmt(arena, &code);
  return arena_format(arena, "evaluates '%.*s'", (int)(strrchr(text, '{') - text - 1), text);
}

static void explain_node(Text *text, const Nest *nest, const Node *node, int indent) {
  text_append(text, "%*s", 2 * indent, "");
  if (node->kind == NODE_LOOP) {
    explain_loop(text, nest, node);
  } else if (node->kind == NODE_STATEMENT) {
    text_append(text, "%s (line %d): %s", node->handle, node->location.line, statement_text(text->arena, node));
  } else if (node->kind == NODE_ARM) {
    text_append(text, "%s", node_position(node) == 1 ? "then" : "else");
  } else {
    text_append(text, "%s (line %d)", node->kind == NODE_BRANCH ? "if" : "offload", node->location.line);
  }
  text_append(text, "\n");
  FOR_EACH (child, node->children)
    if (child->kind != NODE_ARM || child->children.count)
      explain_node(text, nest, child, indent + 1);
}

/* Shows the root's children from `first` up to `end`. */
static void explain_root(Text *text, const Nest *nest, int first, int end) {
  NodeList children = nest->root->children;
  text_append(text, "kernel %s", nest->kernel->name);
  explain_marks(text, nest->root->marks);
  text_append(text, "\n%s", first > 0 ? "  ...\n" : "");
  for (int i = first; i < end; i++)
    explain_node(text, nest, children.items[i], 1);
  text_append(text, "%s", end < children.count ? "  ...\n" : "");
}

const char *nest_explain(Arena *arena, const Nest *nest) {
  Text text = {.arena = arena};
  explain_root(&text, nest, 0, nest->root->children.count);
  if (nest->deleted.count)
    text_append(&text, "Loops that never run, do nothing, or lie within one statement: %s\n",
                strings_join(arena, nest->deleted, ", "));
  return text_string(&text);
}

static bool marks_equal(Marks a, Marks b) {
  return a.kind == b.kind && a.unroll == b.unroll && a.jam == b.jam && a.vector == b.vector &&
         a.promotes.count == b.promotes.count && a.packs.count == b.packs.count;
}

static bool nodes_equal(const Node *a, const Node *b) {
  bool equal = a->kind == b->kind && strings_equal(a->handle, b->handle) && a->placement == b->placement &&
               marks_equal(a->marks, b->marks) && a->children.count == b->children.count;
  for (int i = 0; equal && i < a->children.count; i++)
    equal = nodes_equal(a->children.items[i], b->children.items[i]);
  return equal;
}

const char *nest_explain_change(Arena *arena, const Nest *before, const Nest *after) {
  if (nodes_equal(before->root, after->root))
    return "the loops are as they were\n";
  NodeList old = before->root->children, now = after->root->children;
  int first = 0;
  while (first < old.count && first < now.count && nodes_equal(old.items[first], now.items[first]))
    first++;
  for (; first < old.count && first < now.count && nodes_equal(LAST(old), LAST(now)); old.count--)
    now.count--;
  Text text = {.arena = arena};
  explain_root(&text, after, first, now.count);
  return text_string(&text);
}
