#include "search/gpu.h"

#include "ir/text.h"
#include "ir/walk.h"
#include "search/normalise.h"
#include "search/space.h"
#include "transforms/gpu/gpu.h"

#include <inttypes.h>
#include <math.h>

typedef enum {
  STRUCTURE_POINTS,
  STRUCTURE_ROWS,
  STRUCTURE_TOTAL,
  STRUCTURE_DISTRIBUTE,
  STRUCTURE_INSIDE,
} Structure;

/* Operations that take the host as long as one launch does. */
static const double LAUNCH_WORK = 20000;

static void place_loop(Builder *builder, const char *handle, bool settled);

static void place_region(Builder *builder, const Node *region);

static void place_nodes(Builder *builder, NodeList nodes) {
  FOR_EACH (node, nodes)
    if (node->kind == NODE_LOOP && node->handle)
      place_loop(builder, node->handle, false);
    else if (node->kind == NODE_OFFLOAD)
      place_region(builder, node);
    else if (node->kind != NODE_STATEMENT)
      place_nodes(builder, node->children);
}

/* Fusing neighbours saves a launch, and a trip through memory. */
static void place_children(Builder *builder, const Node *parent) {
  fuse_children(builder, parent);
  place_nodes(builder, builder_node(builder, parent)->children);
}

/* Two nests are one launch of points only once their inner loops are fused too. */
static void fuse_inward(Builder *builder, const char *handle) {
  while (is_fused(handle)) {
    fuse_children(builder, builder_loop(builder, handle));
    NodeList children = builder_loop(builder, handle)->children;
    if (children.count != 1 || children.items[0]->kind != NODE_LOOP || !children.items[0]->handle)
      return;
    handle = children.items[0]->handle;
  }
}

/* The loops under the node that a block's threads could share out: the outermost that are free and long enough. */
static void find_row_loops(const Builder *builder, const Node *node, StringList *handles) {
  FOR_EACH (child, node->children) {
    bool loop = child->kind == NODE_LOOP && child->handle;
    if (loop && child->pinned && child->pinned->condition)
      continue;
    if (loop && loop_carries(builder->nest, child) != CARRIES_DEPENDENCE &&
        loop_extent(builder->nest, child, builder->problem->arguments) >= GPU_WARP / 2)
      PUSH(builder->arena, handles, child->handle);
    else
      find_row_loops(builder, child, handles);
  }
}

/* Gives each thread every so-manyth vector of the loop. Returns the handle of the loop over threads. */
static const char *interleave_threads(Builder *builder, const char *handle, int64_t threads, int64_t width) {
  Checkpoint before = builder_checkpoint(builder);
  const char *intra = arena_format(builder->arena, "%s.intra", handle);
  if (builder_try(builder, "tile loops=%s sizes=%" PRId64, handle, threads * width) &&
      builder_try(builder, "interchange loops=%s,%s.grid", intra, handle))
    return intra;
  builder_undo(builder, before);
  return handle;
}

static void vectorize_threads(Builder *builder, StringList handles, int64_t width) {
  FOR_EACH (handle, handles)
    if (width > 1)
      builder_try(builder, "vectorize loop=%s width=%" PRId64, handle, width);
}

static bool map_rows(Builder *builder, const Band *band) {
  const char *handle = band->axes[0].handle;
  StringList loops = {0};
  find_row_loops(builder, builder_loop(builder, handle), &loops);
  double length = (double)band->axes[band->count - 1].extent;
  int64_t width = decide_gpu_width(builder, band, "row width", length >= 512);
  int64_t threads = decide_number(builder, TOPIC_TILE, "row threads", NUMBERS(32, 64, 128, 256, 512, 1024),
                                  (int64_t)fmin(256, fmax(GPU_WARP, length / (double)width / 4)));
  FOR_EACH (loop, loops)
    loops.items[loop_index] = interleave_threads(builder, loop, threads, width);
  if (!builder_try(builder, "offload loop=%s blocks=%s threads=%s", handle, handle,
                   strings_join(builder->arena, loops, ",")))
    return false;
  vectorize_threads(builder, loops, width);
  return true;
}

/* Blocks take runs of the outer loop. In a nest, their threads share out the innermost loop, or that run if it is
 * alone. */
static bool map_total(Builder *builder, const Band *band) {
  Arena *arena = builder->arena;
  const Axis *outer = &band->axes[0], *inner = &band->axes[count_nested_axes(builder, band) - 1];
  inner = inner->carries == CARRIES_DEPENDENCE ? outer : inner;
  /* Each lane would need its own copy of a histogram, as each block may. */
  bool scatters = false;
  FOR_EACH (stream, band->streams)
    scatters |= stream.written && stream_motion(&stream, (int)(inner - band->axes)) == MOTION_UNKNOWN;
  int64_t width = scatters ? 1 : decide_gpu_width(builder, band, "total width", true);
  int64_t threads = decide_number(builder, TOPIC_TILE, "total threads", NUMBERS(64, 128, 256, 512, 1024), 256);
  int64_t turns = decide_number(builder, TOPIC_TILE, "total turns", NUMBERS(1, 4, 16, 64, 256),
                                scatters && inner == outer          ? 256
                                : inner->carries == CARRIES_NOTHING ? 64
                                : inner == outer                    ? 16
                                                                    : 4);
  const char *blocks = arena_format(arena, "%s.grid", outer->handle),
             *run = arena_format(arena, "%s.intra", outer->handle);
  if (!builder_try(builder, "tile loops=%s sizes=%" PRId64, outer->handle,
                   inner == outer ? threads * width * turns : turns))
    return false;
  StringList order = {0};
  if (inner->carries == CARRIES_NOTHING) {
    if (!builder_try(builder, "tile loops=%s sizes=%" PRId64, inner->handle, threads * width))
      return false;
    PUSH(arena, &order, arena_format(arena, "%s.grid", inner->handle));
    blocks = arena_format(arena, "%s,%s", blocks, order.items[0]);
  }
  const char *shared = order.count ? arena_format(arena, "%s.intra", inner->handle)
                                   : interleave_threads(builder, inner == outer ? run : inner->handle, threads, width);
  PUSH(arena, &order, shared);
  if (inner != outer) {
    PUSH(arena, &order, run);
    for (const Axis *axis = outer + 1; axis < inner; axis++)
      PUSH(arena, &order, axis->handle);
  }
  if (!interchange_into(builder, order) ||
      !builder_try(builder, "offload loop=%s.grid blocks=%s threads=%s", outer->handle, blocks, shared))
    return false;
  vectorize_threads(builder, (StringList){.items = &shared, .count = 1}, width);
  return true;
}

/* The threads that `points` would start. */
static double count_points(const Builder *builder, const Band *band) {
  double points = 1;
  for (int axis = count_nested_axes(builder, band) - 1; axis >= 0; axis--)
    points *= band->axes[axis].carries == CARRIES_NOTHING ? (double)band->axes[axis].extent : 1;
  return points;
}

/* How many times slower a launch is for having only this many threads. */
static double idleness(const Builder *builder, double threads) {
  return fmax(1, builder->problem->gpu_processors * 128.0 / threads);
}

static double points_cost(Builder *builder, const Band *band) {
  if (count_point_axes(builder, band) == 0)
    return INFINITY;
  return idleness(builder, count_points(builder, band)) * (points_would_scatter(builder, band) ? 1.5 : 1);
}

/* Tries the distribution out. It pays if the busiest part then has more points. */
static double distribution_cost(Builder *builder, const Band *whole) {
  int axes = count_point_axes(builder, whole);
  Checkpoint before = builder_checkpoint(builder);
  StringList handles = distribute(builder, whole->axes[0].handle, false);
  const Node *busiest = builder_loop(builder, handles.items[0]);
  FOR_EACH (handle, handles)
    if (node_work(builder, builder_loop(builder, handle)) > node_work(builder, busiest))
      busiest = builder_loop(builder, handle);
  Band band = band_of(builder, busiest);
  bool frees = count_point_axes(builder, &band) > axes;
  /* Parts that only stream would each make their own trip through memory. */
  double gain = !frees ? 1.6 : band_is_dense(&band) || handles.count == 2 ? 0.9 : 1.3;
  double cost = handles.count > 1 ? fmin(points_cost(builder, &band), 8) * gain : INFINITY;
  builder_undo(builder, before);
  return cost;
}

static void offer(Builder *builder, OptionList *options, const char *word, Structure structure, double cost) {
  /* A cost is a guess, so no structure should seem hopeless. */
  if (isfinite(cost))
    PUSH(builder->arena, options, (Option){word, structure, cost <= 1 ? cost : 1 + 0.2 * log(cost)});
}

static OptionList list_structures(Builder *builder, const Band *band, bool settled) {
  const Node *loop = builder_loop(builder, band->axes[0].handle);
  OptionList options = {0};
  Carries carries = band->axes[0].carries;
  StringList row_loops = {0};
  find_row_loops(builder, loop, &row_loops);
  offer(builder, &options, "points", STRUCTURE_POINTS, points_cost(builder, band));
  if (carries == CARRIES_NOTHING && row_loops.count > 0 && count_point_axes(builder, band) < band->count) {
    double cost = idleness(builder, (double)band->axes[0].extent * 128) * (band_is_dense(band) ? 4 : 1.2);
    offer(builder, &options, "rows", STRUCTURE_ROWS, cost);
  }
  if (carries == CARRIES_REDUCTION && !band->pinned)
    offer(builder, &options, "total", STRUCTURE_TOTAL, band_is_dense(band) ? 4 : 1.2);
  if (!band->perfect && !settled && builder_allows(builder, "fission"))
    offer(builder, &options, "distribute", STRUCTURE_DISTRIBUTE, distribution_cost(builder, band));
  if (carries != CARRIES_NOTHING && node_collect(builder->arena, loop, NODE_LOOP).count > 1)
    offer(builder, &options, "inside", STRUCTURE_INSIDE, 10);
  return options;
}

static bool build_structure(Builder *builder, const Band *band, Structure structure) {
  const char *handle = band->axes[0].handle;
  switch (structure) {
  case STRUCTURE_POINTS: return map_points(builder, band);
  case STRUCTURE_ROWS: return map_rows(builder, band);
  case STRUCTURE_TOTAL: return map_total(builder, band);
  case STRUCTURE_DISTRIBUTE: {
    StringList parts = distribute(builder, handle, false);
    FOR_EACH (part, parts)
      place_loop(builder, part, true);
    return true;
  }
  default: place_children(builder, builder_loop(builder, handle)); return true;
  }
}

static bool is_in_region(const Node *node) {
  return node->parent && (node->parent->kind == NODE_OFFLOAD || is_in_region(node->parent));
}

/* A small nest is quicker on the host, unless its arrays would have to be fetched for it. So may a large one be, if
 * that saves copying them at all; otherwise its runs there would only waste the budget. `work` is that of one run. */
static bool decide_device(Builder *builder, const Node *node, double work) {
  if (is_in_region(node))
    return true;
  bool resident = builder->problem->prepared->resident, nested = node_depth(node) > 0;
  bool among_launches = resident || nested || node->parent->children.count > 1;
  bool likely = among_launches || work >= LAUNCH_WORK, hopeless = (resident || nested) && work > 1000 * LAUNCH_WORK;
  Option options[] = {{"device", true, likely ? 1 : 1.01}, {"host", false, among_launches ? 1.3 : likely ? 2 : 1}};
  const char *name = node->kind == NODE_OFFLOAD ? "region's placement" : "placement";
  return decide(builder, TOPIC_PLACEMENT, name, (OptionList){.items = options, .count = hopeless ? 1 : 2}).number;
}

/* One decision serves all the nests of an `offload` region. */
static void place_region(Builder *builder, const Node *region) {
  NodeList loops = node_collect(builder->arena, region, NODE_LOOP);
  if (loops.count == 0 || !loops.items[0]->handle)
    return;
  builder_focus(builder, loops.items[0]);
  if (!decide_device(builder, region, node_work(builder, region) / band_of(builder, loops.items[0]).entries))
    return;
  /* The steps so far may have moved it. */
  const Node *moved = builder_loop(builder, loops.items[0]->handle);
  for (const Node *node = loops.items[0]; node != region; node = node->parent)
    moved = moved->parent;
  place_children(builder, moved);
}

static void place_loop(Builder *builder, const char *handle, bool settled) {
  if (loop_carries(builder->nest, builder_loop(builder, handle)) == CARRIES_NOTHING)
    fuse_inward(builder, handle);
  const Node *loop = builder_loop(builder, handle);
  Band band = band_of(builder, loop);
  builder_focus(builder, loop);
  OptionList structures = list_structures(builder, &band, settled);
  if (structures.count == 0 || !decide_device(builder, loop, node_work(builder, loop) / band.entries))
    return;
  Checkpoint before = builder_checkpoint(builder);
  if (build_structure(builder, &band, (Structure)decide(builder, TOPIC_STRUCTURE, "mapping", structures).number))
    return;
  builder_undo(builder, before);
  if (!builder_try(builder, "offload loop=%s", handle))
    place_children(builder, builder_loop(builder, handle));
}

static void decide_device_hoisting(Builder *builder) {
  builder_focus(builder, builder->nest->root);
  if (builder_allows(builder, "licm") && decide_whether(builder, TOPIC_LICM, "licm", "offload", false))
    builder_try(builder, "licm only_inside=offload nested=aggressive");
}

static bool holds_launch(Arena *arena, const Node *nest) {
  NodeList loops = node_collect(arena, nest, NODE_LOOP);
  FOR_EACH (loop, loops)
    if (loop->marks.kind == LOOP_BLOCK)
      return true;
  return false;
}

static void schedule_host_nests(Builder *builder) {
  NodeList loops = node_collect(builder->arena, builder->nest->root, NODE_LOOP);
  FOR_EACH (loop, loops)
    if (node_depth(loop) == 0 && loop->handle && !holds_launch(builder->arena, loop))
      schedule_nest(builder, loop->handle);
}

void gpu_space(Builder *builder) {
  /* Arithmetic is far cheaper here than writing an intermediate array and reading it again. */
  decide_recomputation(builder, 8);
  decide_device_hoisting(builder);
  place_children(builder, builder->nest->root);
  /* Whether the host alone would be faster is for the CPU's own search to say. */
  builder->abandoned |= !steps_offload(builder->steps);
  /* With resident arrays, a small nest that is left as it is can still run on one of the device's threads. */
  if (!builder->abandoned && !builder->problem->prepared->resident)
    schedule_host_nests(builder);
}
