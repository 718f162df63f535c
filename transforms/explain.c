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

static void explain_node(Text *text, const Nest *nest, const Node *node, int indent) {
  text_append(text, "%*s", 2 * indent, "");
  if (node->kind == NODE_LOOP) {
    explain_loop(text, nest, node);
  } else if (node->kind == NODE_STATEMENT) {
    text_append(text, "%s (line %d): %s", node->handle, node->location.line,
                one_line(text->arena, print_stmt(text->arena, statement_code(node))));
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

/* The nest after a step, or NULL if it is refused. Keys and values take turns in `fields`, since a handle may hold any
 * separator. */
#define ATTEMPT(arena, nest, name, ...) attempt(arena, nest, name, (const char *[]){__VA_ARGS__, NULL})
static const Nest *attempt(Arena *arena, const Nest *nest, const char *name, const char *const *fields) {
  Diagnostic ignored;
  Step *step = step_new(arena, name, NOWHERE, &ignored);
  for (; *fields; fields += 2)
    if (!step_add(arena, step, fields[0], fields[1], NOWHERE, &ignored))
      return NULL;
  return nest ? nest_apply(arena, nest, step, &ignored) : NULL;
}

static StringList steps_allowed(Arena *arena, const Nest *nest, const Node *loop) {
  StringList allowed = {0};
  if (ATTEMPT(arena, nest, "parallel", "loop", loop->handle))
    PUSH(arena, &allowed, "parallel");
  if (ATTEMPT(arena, nest, "vectorize", "loop", loop->handle))
    PUSH(arena, &allowed, "vectorize");
  if (node_collect(arena, loop, NODE_LOOP).count > 1 &&
      ATTEMPT(arena, nest, "unroll_and_jam", "loop", loop->handle, "factor", "4"))
    PUSH(arena, &allowed, "unroll_and_jam");
  const Node *outer = loop->parent;
  int64_t factor;
  if (outer->kind != NODE_LOOP || !outer->handle || !loop_skew_factor(nest, loop, outer, &factor))
    return allowed;
  const char *by = arena_format(arena, "%d", (int)factor);
  if (factor)
    nest = ATTEMPT(arena, nest, "skew", "loop", loop->handle, "by", outer->handle, "factor", by);
  if (ATTEMPT(arena, nest, "tile", "loops", outer->handle, "loops", loop->handle, "sizes", "32", "sizes", "32"))
    PUSH(arena, &allowed,
         arena_format(arena, factor ? "tile with %s after a skew by %s" : "tile with %s", outer->handle, by));
  return allowed;
}

typedef struct {
  Text text;
  const Prepared *prepared;
  const Prepared *freed; /* the kernel under --fp fast, once it is needed */
} Adviser;

static void advise_on_rounding(Arena *arena, Adviser *adviser, const Node *loop, StringList allowed) {
  Diagnostic ignored;
  if (!adviser->freed)
    adviser->freed = pipeline_prepare(adviser->text.arena, adviser->prepared->source, FP_FAST,
                                      adviser->prepared->nest->vector_bytes, &ignored);
  if (!adviser->freed || !(loop = nest_find(adviser->freed->nest, loop->handle)))
    return;
  StringList gained = {0}, freed = steps_allowed(arena, adviser->freed->nest, loop);
  FOR_EACH (step, freed)
    if (strings_find(allowed, step) < 0)
      PUSH(arena, &gained, step);
  if (gained.count > 0)
    text_append(&adviser->text, "  only rounding fixes that order: --fp fast or a reduce clause would allow %s\n",
                strings_join(arena, gained, ", "));
}

static void advise_on_loop(Adviser *adviser, const Node *loop) {
  Arena *arena = arena_create();
  Text *text = &adviser->text;
  const Nest *nest = adviser->prepared->nest;
  StringList allowed = steps_allowed(arena, nest, loop);
  text_append(text, "loop %s (line %d) %s%s\n", loop->handle, loop->location.line,
              allowed.count ? "allows " : "must run in order", strings_join(arena, allowed, ", "));
  if (loop->pinned && loop->pinned->condition)
    text_append(text, "  it can stop early, so each iteration waits for the one before\n");
  ObstacleList obstacles = loop_obstacles(arena, nest, loop);
  bool only_rounding = obstacles.count > 0;
  FOR_EACH (obstacle, obstacles) {
    text_append(text, "  %s keeps it in order: %s comes before %s in a later iteration\n", obstacle.array,
                obstacle.earlier, obstacle.later);
    only_rounding &= obstacle.is_float_reduction;
  }
  if (only_rounding)
    advise_on_rounding(arena, adviser, loop, allowed);
  arena_destroy(arena);
}

const char *kernel_advise(Arena *arena, const Prepared *prepared) {
  Adviser adviser = {.text = {.arena = arena}, .prepared = prepared};
  NodeList loops = node_collect(arena, prepared->nest->root, NODE_LOOP);
  FOR_EACH (loop, loops)
    if (loop->handle)
      advise_on_loop(&adviser, loop);
  return text_string(&adviser.text);
}
