/* The schedule tree as a data structure. */
#include "ir/text.h"
#include "transforms/nest.h"

Node *node_new(Arena *arena, NodeKind kind, Location location) {
  Node *node = NEW(arena, Node);
  node->kind = kind;
  node->location = location;
  node->stride = 1;
  return node;
}

Node *node_clone(Arena *arena, const Node *node) {
  Node *copy = CLONE(arena, Node, node);
  copy->parent = NULL;
  copy->children = (NodeList){0};
  /* Without spare capacity, a push to either copy's list leaves the other's alone. */
  copy->marks.promotes.capacity = copy->marks.packs.capacity = 0;
  FOR_EACH (child, node->children) {
    PUSH(arena, &copy->children, node_clone(arena, child));
    LAST(copy->children)->parent = copy;
  }
  return copy;
}

int node_position(const Node *node) {
  int position = 0;
  while (node->parent->children.items[position] != node)
    position++;
  return position;
}

void node_splice(Arena *arena, Node *parent, int first, int count, NodeList nodes) {
  NodeList children = {0};
  for (int i = 0; i < first; i++)
    PUSH(arena, &children, parent->children.items[i]);
  FOR_EACH (node, nodes) {
    node->parent = parent;
    PUSH(arena, &children, node);
  }
  for (int i = first + count; i < parent->children.count; i++)
    PUSH(arena, &children, parent->children.items[i]);
  parent->children = children;
}

void node_insert(Arena *arena, Node *parent, int position, Node *child) {
  if (position < parent->children.count) {
    node_splice(arena, parent, position, 0, (NodeList){.items = &child, .count = 1});
  } else {
    child->parent = parent;
    PUSH(arena, &parent->children, child);
  }
}

void node_touch(Node *node) {
  while (node->parent->parent)
    node = node->parent;
  node->untouched = NULL;
  node->unchecked = true;
}

static void collect(Arena *arena, const Node *node, NodeKind kind, NodeList *found) {
  if (node->kind == kind)
    PUSH(arena, found, (Node *)node);
  FOR_EACH (child, node->children)
    collect(arena, child, kind, found);
}

NodeList node_collect(Arena *arena, const Node *node, NodeKind kind) {
  NodeList found = {0};
  collect(arena, node, kind, &found);
  return found;
}

static Node *find_loop(Node *node, const char *handle) {
  Node *found = node->kind == NODE_LOOP && strings_equal(node->handle, handle) ? node : NULL;
  for (int i = 0; !found && i < node->children.count; i++)
    found = find_loop(node->children.items[i], handle);
  return found;
}

Node *nest_find(const Nest *nest, const char *handle) {
  return handle ? find_loop(nest->root, handle) : NULL;
}

int node_depth(const Node *node) {
  return node->parent ? node_inner_depth(node->parent) : 0;
}

int node_inner_depth(const Node *node) {
  int depth = 0;
  for (; node; node = node->parent)
    depth += node->kind == NODE_LOOP;
  return depth;
}

NodeList node_loops(Arena *arena, const Node *node) {
  int depth = node_depth(node);
  NodeList loops = {.items = NEW_ARRAY(arena, Node *, depth), .count = depth};
  for (Node *around = node->parent; around; around = around->parent)
    if (around->kind == NODE_LOOP)
      loops.items[--depth] = around;
  return loops;
}

bool node_within(const Node *node, const Node *ancestor) {
  while (node && node != ancestor)
    node = node->parent;
  return node != NULL;
}

Node *node_common_ancestor(const Node *a, const Node *b) {
  while (!node_within(b, a))
    a = a->parent;
  return (Node *)a;
}

bool node_precedes(const Node *a, const Node *b) {
  const Node *common = node_common_ancestor(a, b);
  if (a == common || b == common)
    return false;
  FOR_EACH (child, common->children)
    if (node_within(a, child) || node_within(b, child))
      return node_within(a, child);
  return false;
}

bool node_is_header(const Node *node) {
  return node->parent->pinned && node == node->parent->children.items[0];
}

int64_t loop_pace(const Node *loop) {
  int64_t step = loop->pinned && loop->stride == 1 ? loop->pinned->value->operands.items[RANGE_STEP]->value.integer : 1;
  return step < 0 ? (int64_t)-(uint64_t)step : step;
}

Node *loop_head(const Node *loop) {
  while (loop->marks.collapsed)
    loop = loop->parent;
  return (Node *)loop;
}

bool loop_is_collapsed(const Node *loop) {
  return loop->marks.collapsed || loop->children.items[0]->marks.collapsed;
}

NodeList loop_members(Arena *arena, const Node *loop) {
  NodeList members = {0};
  PUSH(arena, &members, (Node *)loop);
  while (loop->children.count && loop->children.items[0]->marks.collapsed) {
    loop = loop->children.items[0];
    PUSH(arena, &members, (Node *)loop);
  }
  return members;
}

int marks_lanes(Marks marks) {
  return (marks.jam ? marks.jam : 1) * (marks.vector ? marks.vector : 1);
}

bool marks_threaded(Marks marks) {
  return marks.kind == LOOP_PARALLEL || marks.kind == LOOP_DYNAMIC;
}

bool marks_any(Marks marks) {
  return marks.kind != LOOP_SERIAL || marks.unroll || marks.jam || marks.vector || marks.unroll_fully ||
         marks.collapsed || marks.promotes.count || marks.packs.count;
}
