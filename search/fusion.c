/* Decides which neighbouring loops to fuse. */
#include "ir/text.h"
#include "ir/walk.h"
#include "search/band.h"
#include "search/normalise.h"

#include <inttypes.h>

const int64_t *least_shifts(const Builder *builder, StringList handles) {
  NodeList loops = {0};
  FOR_EACH (handle, handles)
    PUSH(builder->arena, &loops, nest_find(builder->nest, handle));
  int64_t *shifts = NEW_ARRAY(builder->arena, int64_t, handles.count);
  return loops_fusion_shifts(builder->nest, loops, shifts) ? shifts : NULL;
}

const char *fuse_loops(Builder *builder, StringList handles, const int64_t *shifts) {
  Arena *arena = builder->arena;
  const Nest *before = builder->nest;
  Text words = {.arena = arena};
  bool shifted = false;
  for (int index = 0; shifts && index < handles.count; index++) {
    text_append(&words, "%s%" PRId64, index ? "," : " shift=", shifts[index]);
    shifted |= shifts[index] != 0;
  }
  if (!builder_try(builder, "fuse loops=%s%s", strings_join(arena, handles, ","), shifted ? text_string(&words) : ""))
    return NULL;
  const char *fused = NULL;
  FOR_EACH (child, builder_node(builder, nest_find(before, handles.items[0])->parent)->children)
    fused = child->kind == NODE_LOOP && child->handle && !nest_find(before, child->handle) ? child->handle : fused;
  return fused;
}

static bool is_free_loop(const Node *node) {
  return node->kind == NODE_LOOP && node->handle && !node->pinned && !is_overlapped(node->handle);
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

const char *into_memory_order(Builder *builder, const char *handle) {
  Band band = band_of(builder, builder_loop(builder, handle));
  int order[MAX_AXES];
  band_memory_order(&band, order);
  bool leaps = false;
  FOR_EACH (stream, band.streams)
    leaps |= stream_leaps(builder, &band, &stream, band.count - 1);
  /* A sum stays inside, in registers, unless that is what makes the nest jump. */
  if (order[0] == 0 || band_is_dense(&band) || (band.axes[order[0]].reduces && !leaps))
    return handle;
  if (!band.perfect && band.single && leaps) {
    handle = busiest_loop(builder, distribute(builder, handle, false))->handle;
    band = band_of(builder, builder_loop(builder, handle));
    band_memory_order(&band, order);
  }
  if (!band.perfect)
    return handle;
  StringList handles = {0};
  for (int place = 0; place < band.count; place++)
    PUSH(builder->arena, &handles, band.axes[order[place]].handle);
  return handles.count && interchange_into(builder, handles) ? handles.items[0] : handle;
}

static StringList align_run(Builder *builder, NodeList run) {
  StringList handles = {0};
  FOR_EACH (loop, run)
    PUSH(builder->arena, &handles, into_memory_order(builder, loop->handle));
  return handles;
}

static int longest_free_axis(const Band *band) {
  int longest = NO_AXIS;
  for (int axis = 0; axis < band->movable; axis++)
    if (band->axes[axis].carries == CARRIES_NOTHING &&
        (longest == NO_AXIS || band->axes[axis].extent > band->axes[longest].extent))
      longest = axis;
  return longest;
}

const char *join_free_loops(Builder *builder, const char *handle) {
  const Node *loop = builder_loop(builder, handle);
  if (loop->children.count < 2 || count_statements(builder, loop) > MAX_FUSED)
    return NULL;
  StringList handles = {0};
  FOR_EACH (child, loop->children) {
    Band nest = is_free_loop(child) ? band_of(builder, builder_loop(builder, child->handle)) : (Band){0};
    if (longest_free_axis(&nest) == NO_AXIS)
      return NULL;
    PUSH(builder->arena, &handles, move_outward(builder, &nest, longest_free_axis(&nest)));
  }
  const char *fused = fuse_loops(builder, handles, NULL);
  bool moved = fused && builder_try(builder, "interchange loops=%s,%s", fused, handle);
  return moved && loop_carries(builder->nest, builder_loop(builder, fused)) == CARRIES_NOTHING ? fused : NULL;
}

/* The loop's structure depends on whether it holds one nest or several, so all that is decided first. */
static void fuse_throughout(Builder *builder, const Node *loop) {
  fuse_children(builder, loop);
  NodeList children = builder_node(builder, loop)->children;
  FOR_EACH (child, children)
    if (child->kind == NODE_LOOP && child->handle && !is_fused(child->handle))
      fuse_throughout(builder, builder_loop(builder, child->handle));
}

static bool fuse_run(Builder *builder, NodeList run, bool shifted) {
  Checkpoint before = builder_checkpoint(builder);
  StringList handles = align_run(builder, run);
  const char *fused = fuse_loops(builder, handles, shifted ? least_shifts(builder, handles) : NULL);
  if (fused)
    fuse_throughout(builder, builder_loop(builder, fused));
  else
    builder_undo(builder, before);
  return fused;
}

typedef enum { FUSION_NONE, FUSION_ALIGNED, FUSION_SHIFTED } Fusion;

/* How a loop can be fused with the one before it. */
typedef struct {
  Fusion least; /* FUSION_NONE if it cannot */
  bool pays;
} Joint;

/* Whether the second nest only finishes the first one's sums, which are short enough to need no tiles of their own. */
static bool is_epilogue(const Band *pair) {
  double summed = 1;
  int count = pair[0].count;
  for (; count > 0 && pair[0].axes[count - 1].reduces; count--)
    summed *= (double)pair[0].axes[count - 1].extent;
  return count == pair[1].count && count < pair[0].count && summed <= LONGEST_UNTILED_SUM && !band_is_dense(&pair[1]);
}

/* Fusion saves traffic, and so pays where memory is the limit. If that costs a loop its threads or lanes, it must save
 * a pass over main memory, where strips win them back, or the loop must be light enough to run in the shadow of a
 * recurrence that no loop around can hide. */
static bool fusion_pays(const Builder *builder, const Band *pair, const Node *loop) {
  Carries fused = loop_carries(builder->nest, loop);
  if (fused == CARRIES_NOTHING && is_epilogue(pair))
    return true;
  if (band_is_dense(&pair[0]) || band_is_dense(&pair[1]) || pair[0].count != pair[1].count)
    return false;
  int freer = pair[1].axes[0].carries < pair[0].axes[0].carries;
  if (fused == CARRIES_NOTHING || fused > pair[!freer].axes[0].carries)
    return fused == CARRIES_NOTHING;
  if (fused == CARRIES_REDUCTION)
    return true;
  if (pair[0].count == 1)
    return pair[freer].operations <= 2 &&
           (loop->parent->kind != NODE_LOOP || loop_carries(builder->nest, loop->parent) == CARRIES_DEPENDENCE);
  return band_footprint(&pair[freer], NULL) > (double)builder->problem->machine.cache_bytes[2];
}

static Joint probe_joint(Builder *builder, NodeList pair) {
  if (!may_fuse(builder->arena, pair.items[0], pair.items[1]) ||
      count_statements(builder, pair.items[0]) + count_statements(builder, pair.items[1]) > MAX_FUSED)
    return (Joint){.least = FUSION_NONE};
  Checkpoint before = builder_checkpoint(builder);
  StringList handles = align_run(builder, pair);
  Band bands[2];
  FOR_EACH (handle, handles)
    bands[handle_index] = band_of(builder, builder_loop(builder, handle));
  const char *fused = fuse_loops(builder, handles, NULL);
  Joint joint = {FUSION_ALIGNED, fused && fusion_pays(builder, bands, builder_loop(builder, fused))};
  if (!fused)
    joint.least = fuse_loops(builder, handles, least_shifts(builder, handles)) ? FUSION_SHIFTED : FUSION_NONE;
  builder_undo(builder, before);
  return joint;
}

static Joint joint_before(Builder *builder, NodeList nests, int index) {
  Memo *memo = builder_memo(builder, "joint", nests.items[index]);
  if (!memo->answer) {
    Joint joint = probe_joint(builder, (NodeList){.items = nests.items + index - 1, .count = 2});
    memo->answer = CLONE(memo->arena, Joint, &joint);
  }
  return *(const Joint *)memo->answer;
}

static Fusion decide_fusion(Builder *builder, const char *name, Fusion offered, bool likely) {
  return decide_whether(builder, TOPIC_FUSION, name, offered == FUSION_ALIGNED ? "aligned" : "shifted", likely)
             ? offered
             : FUSION_NONE;
}

/* For each nest, how it joins the one before. A pipeline gains most once all its stages are fused, so one decision
 * moves the seeds of all the others. */
static Fusion *decide_joints(Builder *builder, const Node *parent, NodeList nests) {
  Fusion *joints = NEW_ARRAY(builder->arena, Fusion, nests.count + 1);
  NumberList open = {0};
  Fusion hardest = FUSION_NONE;
  for (int index = 1; index < nests.count && builder_allows(builder, "fuse"); index++) {
    Fusion least = joint_before(builder, nests, index).least;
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
    const Node *second = nests.items[index];
    Joint joint = joint_before(builder, nests, (int)index);
    builder->share = share * (node_work(builder, nests.items[index - 1]) + node_work(builder, second) + 1);
    joints[index] =
        decide_fusion(builder, arena_format(builder->arena, "fuse %s", second->handle), joint.least, all || joint.pays);
  }
  return joints;
}

void fuse_children(Builder *builder, const Node *parent) {
  NodeList nests = {0};
  FOR_EACH (child, parent->children)
    if (child->kind != NODE_STATEMENT)
      PUSH(builder->arena, &nests, child);
  const Fusion *joints = decide_joints(builder, parent, nests);
  for (int first = 0; first < nests.count;) {
    int count = 1;
    bool shifted = false;
    int statements = count_statements(builder, nests.items[first]);
    for (; joints[first + count] != FUSION_NONE; count++) {
      statements += count_statements(builder, nests.items[first + count]);
      if (statements > MAX_FUSED)
        break;
      shifted |= joints[first + count] == FUSION_SHIFTED;
    }
    while (count > 1 && !fuse_run(builder, (NodeList){.items = nests.items + first, .count = count}, shifted))
      count--;
    first += count;
  }
}
