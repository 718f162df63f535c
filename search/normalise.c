#include "search/normalise.h"

#include "ir/text.h"
#include "ir/walk.h"
#include "search/band.h"
#include "transforms/steps/steps.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_CUTS = 32 };

static const char FUSED[] = ".fused";

bool interchange_into(Builder *builder, StringList handles) {
  int first = 0;
  int last = handles.count - 1;
  int top = INT32_MAX;
  FOR_EACH (handle, handles) {
    int depth = node_depth(builder_loop(builder, handle));
    top = depth < top ? depth : top;
  }
  while (first <= last && node_depth(builder_loop(builder, handles.items[first])) == top + first)
    first++;
  while (first <= last && node_depth(builder_loop(builder, handles.items[last])) == top + last)
    last--;
  StringList moved = {.items = handles.items + first, .count = last + 1 - first};
  return moved.count < 2 || builder_try(builder, "interchange loops=%s", strings_join(builder->arena, moved, ","));
}

static bool try_cuts(Builder *builder, const char *handle, StringList cuts) {
  return cuts.count &&
         builder_try(builder, "fission loop=%s after=%s", handle, strings_join(builder->arena, cuts, ","));
}

/* Cuts that are legal one by one are legal together. */
static StringList legal_cuts(Builder *builder, const char *handle, StringList cuts) {
  StringList legal = {0};
  Checkpoint before = builder_checkpoint(builder);
  FOR_EACH (cut, cuts) {
    if (cuts.count > 1 && try_cuts(builder, handle, (StringList){.items = &cut, .count = 1}))
      PUSH(builder->arena, &legal, cut);
    builder_undo(builder, before);
  }
  return legal;
}

static void list_cuts(Arena *arena, const Node *loop, bool finest, StringList *cuts) {
  if (loop->kind != NODE_LOOP || loop->pinned)
    return;
  FOR_EACH (child, loop->children) {
    list_cuts(arena, child, finest, cuts);
    if (child != LAST(loop->children) && child->handle && cuts->count < MAX_CUTS &&
        (finest || child->kind != NODE_STATEMENT || loop->children.items[child_index + 1]->kind != NODE_STATEMENT))
      PUSH(arena, cuts, child->handle);
  }
}

static StringList cut_loop(Builder *builder, const char *handle, StringList cuts) {
  const Node *loop = builder_loop(builder, handle);
  if (!try_cuts(builder, handle, cuts))
    try_cuts(builder, handle, legal_cuts(builder, handle, cuts));
  NodeList siblings = builder_node(builder, loop->parent)->children;
  StringList parts = {0};
  for (int index = 0; index <= siblings.count - loop->parent->children.count; index++)
    PUSH(builder->arena, &parts, siblings.items[node_position(loop) + index]->handle);
  return parts;
}

StringList distribute(Builder *builder, const char *handle, bool finest) {
  StringList cuts = {0};
  list_cuts(builder->arena, builder_loop(builder, handle), finest, &cuts);
  return cut_loop(builder, handle, cuts);
}

StringList part_nests(Builder *builder, const char *handle) {
  const Node *loop = builder_loop(builder, handle);
  while (loop->children.count == 1 && loop->children.items[0]->kind == NODE_LOOP)
    loop = loop->children.items[0];
  StringList cuts = {0};
  FOR_EACH (child, loop->children)
    if (child != LAST(loop->children) && child->kind == NODE_LOOP && child->handle && cuts.count < MAX_CUTS &&
        loop->children.items[child_index + 1]->kind == NODE_LOOP)
      PUSH(builder->arena, &cuts, child->handle);
  return cut_loop(builder, handle, cuts);
}

bool is_fused(const char *handle) {
  size_t length = strlen(handle);
  return length >= strlen(FUSED) && strings_equal(handle + length - strlen(FUSED), FUSED);
}

const int64_t *least_shifts(const Builder *builder, StringList handles) {
  NodeList loops = {0};
  FOR_EACH (handle, handles)
    PUSH(builder->arena, &loops, nest_find(builder->nest, handle));
  int64_t *shifts = NEW_ARRAY(builder->arena, int64_t, handles.count);
  return loops_fusion_shifts(builder->nest, loops, shifts) ? shifts : NULL;
}

const char *fuse_loops(Builder *builder, StringList handles, const int64_t *shifts) {
  Arena *arena = builder->arena;
  const Node *last = builder_loop(builder, LAST(handles));
  Text words = {.arena = arena};
  bool shifted = false;
  for (int index = 0; shifts && index < handles.count; index++) {
    text_append(&words, "%s%" PRId64, index ? "," : " shift=", shifts[index]);
    shifted |= shifts[index] != 0;
  }
  if (!builder_try(builder, "fuse loops=%s%s", strings_join(arena, handles, ","), shifted ? text_string(&words) : ""))
    return NULL;
  return builder_node(builder, last->parent)->children.items[node_position(last) + 1 - handles.count]->handle;
}

SymbolList arrays_under(Arena *arena, const Node *node, bool only_written) {
  SymbolList arrays = {0};
  NodeList statements = node_collect(arena, node, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    AccessPatternList accesses = statement_accesses(arena, statement);
    FOR_EACH (access, accesses)
      if (access.symbol->extents.count && (access.write || !only_written))
        symbols_add(arena, &arrays, access.symbol);
  }
  return arrays;
}

int count_statements(const Builder *builder, const Node *node) {
  return node_collect(builder->arena, node, NODE_STATEMENT).count;
}

static bool is_free_loop(const Node *node) {
  return node->kind == NODE_LOOP && node->handle && !node->pinned;
}

static bool may_fuse(Arena *arena, const Node *first, const Node *second) {
  if (!is_free_loop(first) || !is_free_loop(second))
    return false;
  SymbolList earlier = arrays_under(arena, first, false);
  SymbolList later = arrays_under(arena, second, false);
  FOR_EACH (array, later)
    if (symbols_contain(earlier, array))
      return true;
  return false;
}

/* Nests that walk an array in different orders share nothing by being fused. Returns the new outermost loop. */
static const char *into_memory_order(Builder *builder, const char *handle) {
  Band band = band_of(builder, builder_loop(builder, handle));
  if (!band.perfect)
    return handle;
  int order[MAX_AXES];
  band_memory_order(&band, order);
  StringList handles = {0};
  for (int place = 0; place < band.count; place++)
    PUSH(builder->arena, &handles, band.axes[order[place]].handle);
  return handles.count && interchange_into(builder, handles) ? handles.items[0] : handle;
}

static const char *fuse_run(Builder *builder, NodeList run, bool allow_shifts) {
  Checkpoint before = builder_checkpoint(builder);
  StringList handles = {0};
  FOR_EACH (loop, run)
    PUSH(builder->arena, &handles, into_memory_order(builder, loop->handle));
  const char *fused = fuse_loops(builder, handles, allow_shifts ? least_shifts(builder, handles) : NULL);
  if (!fused)
    builder_undo(builder, before);
  return fused;
}

typedef enum { FUSION_NONE, FUSION_ALIGNED, FUSION_SHIFTED } Fusion;

/* How a loop can be fused with the one before it. */
typedef struct {
  Fusion least; /* FUSION_NONE if it cannot */
  bool pays;
} Joint;

/* Fusion saves traffic, and so pays where memory is the limit and no loop that threads or lanes could use is lost. */
static Joint probe_joint(Builder *builder, NodeList pair) {
  if (!may_fuse(builder->arena, pair.items[0], pair.items[1]) ||
      count_statements(builder, pair.items[0]) + count_statements(builder, pair.items[1]) > MAX_FUSED)
    return (Joint){.least = FUSION_NONE};
  bool streams = true;
  FOR_EACH (loop, pair) {
    Band band = band_of(builder, loop);
    streams &= !band_is_dense(&band) && band.count == band_of(builder, pair.items[0]).count;
  }
  Checkpoint before = builder_checkpoint(builder);
  const char *fused = fuse_run(builder, pair, false);
  Joint joint = {FUSION_ALIGNED,
                 fused && streams && loop_carries(builder->nest, builder_loop(builder, fused)) == CARRIES_NOTHING};
  if (!fused)
    joint.least = fuse_run(builder, pair, true) ? FUSION_SHIFTED : FUSION_NONE;
  builder_undo(builder, before);
  return joint;
}

static Joint joint_before(Builder *builder, const Node *parent, int position) {
  Memo *memo = builder_memo(builder, arena_format(builder->arena, "joint %d", position), parent);
  if (!memo->answer) {
    Joint joint = probe_joint(builder, (NodeList){.items = parent->children.items + position - 1, .count = 2});
    memo->answer = CLONE(memo->arena, Joint, &joint);
  }
  return *(const Joint *)memo->answer;
}

static Fusion decide_fusion(Builder *builder, const char *name, Fusion offered, bool likely) {
  return decide_whether(builder, TOPIC_FUSION, name, offered == FUSION_ALIGNED ? "aligned" : "shifted", likely)
             ? offered
             : FUSION_NONE;
}

/* For each child, how it joins the one before. A pipeline gains most once all its stages are fused, so one decision
 * moves the seeds of all the others. */
static Fusion *decide_joints(Builder *builder, const Node *parent) {
  NodeList children = parent->children;
  Fusion *joints = NEW_ARRAY(builder->arena, Fusion, children.count + 1);
  NumberList open = {0};
  Fusion hardest = FUSION_NONE;
  for (int index = 1; index < children.count && builder_allows(builder, "fuse"); index++) {
    Fusion least = joint_before(builder, parent, index).least;
    hardest = least > hardest ? least : hardest;
    if (least != FUSION_NONE)
      PUSH(builder->arena, &open, index);
  }
  if (open.count == 0)
    return joints;
  builder_focus(builder, parent);
  bool all = open.count > 1 && decide_fusion(builder, "fuse all", hardest, false) != FUSION_NONE;
  double share = builder->share / (node_work(builder, parent) + 1);
  FOR_EACH (index, open) {
    const Node *second = children.items[index];
    Joint joint = joint_before(builder, parent, (int)index);
    builder->share = share * (node_work(builder, children.items[index - 1]) + node_work(builder, second) + 1);
    joints[index] =
        decide_fusion(builder, arena_format(builder->arena, "fuse %s", second->handle), joint.least, all || joint.pays);
  }
  return joints;
}

void fuse_children(Builder *builder, const Node *parent) {
  NodeList children = parent->children;
  const Fusion *joints = decide_joints(builder, parent);
  for (int first = 0; first < children.count;) {
    int count = 1;
    bool shifted = false;
    int statements = count_statements(builder, children.items[first]);
    for (; joints[first + count] != FUSION_NONE; count++) {
      statements += count_statements(builder, children.items[first + count]);
      if (statements > MAX_FUSED)
        break;
      shifted |= joints[first + count] == FUSION_SHIFTED;
    }
    while (count > 1 && !fuse_run(builder, (NodeList){.items = children.items + first, .count = count}, shifted))
      count--;
    first += count;
  }
}

bool try_tile(Builder *builder, StringList handles, const int64_t *sizes) {
  Arena *arena = builder->arena;
  StringList texts = {0};
  FOR_EACH (handle, handles) {
    if (builder_loop(builder, arena_format(arena, "%s.grid", handle)) ||
        builder_loop(builder, arena_format(arena, "%s.intra", handle)))
      return false;
    PUSH(arena, &texts,
         arena_format(arena, "%" PRId64, sizes[handle_index] < MAX_TILE_SIZE ? sizes[handle_index] : MAX_TILE_SIZE));
  }
  return builder_try(builder, "tile loops=%s sizes=%s", strings_join(arena, handles, ","),
                     strings_join(arena, texts, ","));
}

void decide_recomputation(Builder *builder, double growth) {
  SymbolList arrays = arrays_under(builder->arena, builder->nest->root, true);
  builder_focus(builder, builder->nest->root);
  FOR_EACH (array, arrays) {
    Checkpoint before = builder_checkpoint(builder);
    double work = node_work(builder, builder->nest->root);
    if (array->kind != SYMBOL_VARIABLE || !builder_try(builder, "recompute array=%s", array->name))
      continue;
    /* The copies in a register tile share most of what they recompute. */
    bool likely = node_work(builder, builder->nest->root) < growth * work;
    if (!decide_whether(builder, TOPIC_FUSION, arena_format(builder->arena, "recompute %s", array->name), "recompute",
                        likely))
      builder_undo(builder, before);
  }
}
