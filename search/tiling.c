#include "search/tiling.h"

#include "ir/text.h"
#include "ir/walk.h"
#include "search/blocking.h"
#include "search/normalise.h"
#include "search/registers.h"
#include "search/threads.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_SKEWED = 4, TIME_TILE = 20, ROW_TILE = 1024, SHORT_ROW = 64, FEW_ROWS = 8, MOST_PHASES = 4 };

/* Makes one loop of the deepest neighbouring nests inside this loop, and returns it, or NULL. Shallower ones, such as
 * boundary updates, stay beside it. A stencil reaches as far in each direction as a rule, so the shifts of the level
 * above are added: they save a skew. */
static const char *fuse_inside(Builder *builder, const char *handle, NumberList *shifts) {
  StringList inner = {0};
  int deepest = 0;
  FOR_EACH (child, builder_loop(builder, handle)->children) {
    int depth = child->kind == NODE_LOOP && child->handle && !child->pinned ? band_of(builder, child).count : 0;
    inner.count = depth > deepest ? 0 : inner.count;
    deepest = depth > deepest ? depth : deepest;
    if (depth == deepest && depth > 0)
      PUSH(builder->arena, &inner, child->handle);
  }
  if (inner.count < 2)
    return inner.count ? inner.items[0] : NULL;
  const int64_t *least = least_shifts(builder, inner);
  if (!least)
    return NULL;
  NumberList above = *shifts;
  *shifts = (NumberList){0};
  for (int index = 0; index < inner.count; index++)
    PUSH(builder->arena, shifts, least[index] + (above.count == inner.count ? above.items[index] : 0));
  const char *fused = fuse_loops(builder, inner, shifts->items);
  return fused ? fused : fuse_loops(builder, inner, least);
}

/* Inner loops go first, by the nearest loop around them first, so that each skew sees plain counters. */
static bool make_permutable(Builder *builder, StringList path, int across, bool stagger) {
  for (int inner = path.count - 1; inner >= across; inner--)
    for (int outer = inner - 1; outer >= 0; outer--) {
      int64_t factor = 0;
      if (!loop_skew_factor(builder->nest, builder_loop(builder, path.items[inner]),
                            builder_loop(builder, path.items[outer]), &factor))
        return false;
      factor += stagger && inner == path.count - 1 && outer == inner - 1;
      if (factor != 0 &&
          !builder_try(builder, "skew loop=%s by=%s factor=%" PRId64, path.items[inner], path.items[outer], factor))
        return false;
    }
  return true;
}

/* The first loop over the data. Before it may stand a short one over the colours or stages of each sweep. */
static int first_spatial_axis(const Band *band) {
  return band->count > 2 && band->axes[1].extent <= MOST_PHASES && band->axes[1].carries == CARRIES_DEPENDENCE ? 2 : 1;
}

typedef enum {
  CUT_ROWS,  /* the innermost loop stays whole: long rows suit vectors and prefetchers */
  CUT_ALL,   /* for the second cache */
  CUT_SMALL, /* into a few short rows, which each sweep finds in the first cache */
} Cut;

static int cut_depth(const Band *band, Cut cut) {
  return (band->count < MAX_SKEWED ? band->count : MAX_SKEWED) - (cut == CUT_ROWS);
}

static Cut decide_cut(Builder *builder, const Band *band) {
  int all = cut_depth(band, CUT_ALL);
  int spatial = all - first_spatial_axis(band);
  if (spatial < 2)
    return CUT_ALL;
  int64_t row[MAX_AXES];
  for (int axis = 0; axis < band->count; axis++)
    row[axis] = axis < all - 1 ? 1 : band->axes[axis].extent;
  bool fits = band_footprint(band, row) * pow(FEW_ROWS, spatial - 1) < (double)builder->problem->machine.cache_bytes[1];
  bool recurs = band->innermost_carries == CARRIES_DEPENDENCE;
  Option options[] = {{"rows", CUT_ROWS, band->triangular || (fits && !recurs) ? 1 : 1.2},
                      {"all", CUT_ALL, 1.1},
                      {"small", CUT_SMALL, 1.02}};
  bool sweeps = spatial == 2 && !recurs && !band->triangular;
  return (Cut)decide(builder, TOPIC_STRUCTURE, "cut", (OptionList){options, 2 + sweeps, 0}).number;
}

/* A tile, with the margin that skewing drags through it, should fill half of the second cache, or all of the first. */
static int64_t wanted_size(const Builder *builder, const Band *band, Cut cut, int depth, int axis) {
  const int64_t *caches = builder->problem->machine.cache_bytes;
  if (axis == 0)
    return band->count > 3 ? TIME_TILE / 2 : band->count > 2 ? TIME_TILE : 4 * TIME_TILE;
  int64_t row[MAX_AXES];
  for (int other = 0; other < band->count; other++)
    row[other] = other >= depth ? band->axes[other].extent : other == band->count - 1 ? ROW_TILE / 2 : 1;
  double rows = (double)caches[cut != CUT_SMALL] / 2 / fmax(1, band_footprint(band, row));
  if (axis == band->count - 1)
    return cut == CUT_SMALL ? (int64_t)fmax(2, round(rows * 3)) * SHORT_ROW : ROW_TILE;
  if (cut == CUT_SMALL)
    return FEW_ROWS / 2;
  int spatial = (depth < band->count ? depth : depth - 1) - first_spatial_axis(band);
  return (int64_t)fmax(FEW_ROWS, fmin(64, pow(rows, 1.0 / spatial))) / 4 * 4; /* for register tiles */
}

/* Staggered rows run as lanes or copies, and so do the sums of a triangle's tile. A part of a strip runs slowly. */
static int64_t granule_of(const Builder *builder, const Band *band, Scope scope, int axis) {
  bool lanes = scope.staggered ? axis >= band->count - 2 : band->triangular && axis == band->count - 2;
  return lanes ? native_width(builder, band) : 1;
}

static bool tile_path(Builder *builder, const Band *band, StringList path, Cut cut, Scope scope, bool threads,
                      int64_t *sizes) {
  Arena *arena = builder->arena;
  int team = builder->problem->machine.threads;
  int across = first_spatial_axis(band);
  int64_t sweeps = band->axes[0].extent / wanted_size(builder, band, cut, path.count, 0);
  int shortest = sweeps <= band->axes[across].extent / wanted_size(builder, band, cut, path.count, across) ? 0 : across;
  for (int axis = 0; axis < path.count; axis++) {
    int64_t wanted = wanted_size(builder, band, cut, path.count, axis);
    int64_t extent = band->axes[axis].extent;
    sizes[axis] = extent;
    if (axis > 0 && axis < across)
      continue;
    /* A wavefront is as wide as its shorter direction has tiles, so those must divide among the threads. It starts up
     * quickly only if the longer direction has many. */
    bool shorter = threads && axis == shortest;
    int64_t most = threads && axis <= across && !shorter ? extent / (4L * team) : 2 * extent;
    while (wanted > 4 && wanted > most)
      wanted /= 2;
    int64_t granule = granule_of(builder, band, scope, axis);
    NumberList around = shorter ? tile_sizes_around(arena, wanted, extent, granule, team)
                                : NUMBERS(wanted, (wanted + 3) / 4 + 1, wanted / 2, wanted * 2, wanted * 4);
    FOR_EACH (size, around)
      around.items[size_index] = (size + granule - 1) / granule * granule;
    int64_t size = decide_number(builder, TOPIC_TILE, arena_format(arena, "tile %d", axis), around, around.items[0]);
    sizes[axis] = size ? size : extent;
  }
  return try_tile(builder, path, sizes);
}

/* One subscript of an array. */
typedef struct {
  const Symbol *symbol;
  int subscript;
} Dimension;

/* The loops that range over the same rows or columns of what the nest writes. */
typedef struct {
  StringList loops;
  LIST(Dimension) dimensions;
} Kin;

static void relate(Arena *arena, Kin *kin, const char *handle, Dimension dimension) {
  bool known = false;
  FOR_EACH (other, kin->dimensions)
    known |= other.symbol == dimension.symbol && other.subscript == dimension.subscript;
  bool related = strings_find(kin->loops, handle) >= 0;
  if (related && !known)
    PUSH(arena, &kin->dimensions, dimension);
  if (known && !related)
    PUSH(arena, &kin->loops, handle);
}

static void relate_statement(Arena *arena, Kin *kin, const Node *statement, SymbolList written) {
  NodeList loops = node_loops(arena, statement);
  AccessPatternList accesses = statement_accesses(arena, statement);
  FOR_EACH (access, accesses)
    FOR_EACH (loop, loops)
      for (int subscript = 0; subscript < access.rank && loop->handle && symbols_contain(written, access.symbol);
           subscript++)
        if (access.strides[loop_index * access.rank + subscript] != 0)
          relate(arena, kin, loop->handle, (Dimension){access.symbol, subscript});
}

static StringList related_loops(Arena *arena, const Node *loop) {
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  SymbolList written = arrays_under(arena, loop, true);
  Kin kin = {0};
  PUSH(arena, &kin.loops, loop->handle);
  for (int known = 0; known < kin.loops.count + kin.dimensions.count;) {
    known = kin.loops.count + kin.dimensions.count;
    FOR_EACH (statement, statements)
      relate_statement(arena, &kin, statement, written);
  }
  return kin.loops;
}

/* A split copies the loops inside, under their handles with a suffix. */
static bool descends_from(const char *handle, StringList ancestors) {
  FOR_EACH (ancestor, ancestors) {
    const char *rest = strncmp(handle, ancestor, strlen(ancestor)) == 0 ? handle + strlen(ancestor) : NULL;
    if (rest && (!*rest || strncmp(rest, ".tail", 5) == 0 || strncmp(rest, ".head", 5) == 0))
      return true;
  }
  return false;
}

/* Splits the related loops inside `parent` at `edge`, wherever that leaves work on both sides. */
static void split_inside(Builder *builder, const Node *parent, StringList related, const char *edge) {
  for (int index = 0; index < builder_node(builder, parent)->children.count; index++) {
    const Node *child = builder_node(builder, parent)->children.items[index];
    if (child->kind != NODE_LOOP || !child->handle)
      continue;
    Checkpoint before = builder_checkpoint(builder);
    int parts = 1;
    if (descends_from(child->handle, related) && builder_try(builder, "split loop=%s at=%s", child->handle, edge)) {
      NodeList after = builder_node(builder, parent)->children;
      if (after.count > child->parent->children.count && node_work(builder, after.items[index]) > 0 &&
          node_work(builder, after.items[index + 1]) > 0)
        parts = 2;
      else
        builder_undo(builder, before);
    }
    for (int part = 0; part < parts; part++)
      split_inside(builder, builder_node(builder, parent)->children.items[index + part], related, edge);
    index += parts - 1;
  }
}

/* Splits the loops inside a part of a panel at one of its edges, and distributes it. A sum is left whole. */
static void cut_at_edge(Builder *builder, const char *part, const char *edge, StringList *parts) {
  const Node *loop = builder_loop(builder, part);
  Band band = band_of(builder, loop);
  if (band.axes[0].carries != CARRIES_DEPENDENCE || band_only_sums(&band)) {
    PUSH(builder->arena, parts, part);
    return;
  }
  int steps = builder->steps.count;
  split_inside(builder, loop, related_loops(builder->arena, loop), edge);
  StringList handles = builder->steps.count > steps ? distribute(builder, part, false) : (StringList){&part, 1, 0};
  FOR_EACH (handle, handles)
    PUSH(builder->arena, parts, handle);
}

/* Of a loop that has been tiled. False unless cutting at the tile's edges frees most of the work. */
static bool schedule_panel(Builder *builder, const char *handle, int64_t size, Scope scope) {
  Arena *arena = builder->arena;
  const Node *intra = builder_loop(builder, arena_format(arena, "%s.intra", handle));
  StringList parts = {0};
  PUSH(arena, &parts, intra->handle);
  /* The edge that the panel starts from goes first: what lies before it is one product for the whole panel. */
  int64_t length = size * intra->stride;
  int64_t edges[] = {intra->descending, intra->descending ? 1 - length : length};
  for (int index = 0; index < COUNT_OF(edges); index++) {
    const char *edge = arena_format(arena, edges[index] ? "%s.grid%+" PRId64 : "%s.grid", handle, edges[index]);
    StringList whole = parts;
    parts = (StringList){0};
    FOR_EACH (part, whole)
      cut_at_edge(builder, part, edge, &parts);
  }
  double freed = 0;
  FOR_EACH (part, parts) {
    Band band = band_of(builder, builder_loop(builder, part));
    freed += find_movable(builder, &band, true) != NO_AXIS ? node_work(builder, builder_loop(builder, part)) : 0;
  }
  if (parts.count < 2 || 2 * freed < node_work(builder, builder_loop(builder, arena_format(arena, "%s.grid", handle))))
    return false;
  scope.unfused = scope.in_panel = true;
  schedule_parts(builder, parts, scope);
  return true;
}

bool schedule_split(Builder *builder, const char *handle, Scope scope) {
  /* A wider panel makes longer sums, but leaves more of the work in its slow triangles. */
  int64_t wanted = (int64_t)(1.5 * sqrt((double)node_extent(builder, builder_loop(builder, handle))));
  int64_t size =
      decide_number(builder, TOPIC_TILE, "panel", NUMBERS(8, 12, 16, 24, 36, 48, 72, 96, 144, LARGEST_PANEL), wanted);
  return related_loops(builder->arena, builder_loop(builder, handle)).count >= 2 && size >= 2 &&
         try_tile(builder, (StringList){.items = &handle, .count = 1}, &size) &&
         schedule_panel(builder, handle, size, scope);
}

bool schedule_skewed(Builder *builder, const char *handle, Scope scope) {
  NodeList sweeps = builder_loop(builder, handle)->children;
  bool triangular = band_of(builder, builder_loop(builder, handle)).triangular;
  FOR_EACH (sweep, sweeps)
    if (sweep->kind == NODE_LOOP && sweep->handle && !triangular)
      into_memory_order(builder, sweep->handle);
  const Node *loop = builder_loop(builder, handle);
  Band band = band_without_window(builder, band_of(builder, loop));
  bool threads = may_thread(builder, scope) && builder_allows(builder, "wavefront") &&
                 decide_whether(builder, TOPIC_LAYOUT, "wavefront", "wavefront", worth_threads(builder, loop));
  Cut cut = decide_cut(builder, &band);
  int depth = cut_depth(&band, cut);
  StringList path = {0};
  NumberList shifts = {0};
  for (const char *next = handle; next; next = path.count < depth ? fuse_inside(builder, next, &shifts) : NULL)
    PUSH(builder->arena, &path, next);
  scope.staggered = path.count == band.count && band.innermost_carries == CARRIES_DEPENDENCE &&
                    decide_whether(builder, TOPIC_LAYOUT, "stagger", "stagger", true);
  int64_t sizes[MAX_SKEWED];
  int across = first_spatial_axis(&band);
  if (path.count <= across || !make_permutable(builder, path, across, scope.staggered) ||
      !tile_path(builder, &band, path, cut, scope, threads, sizes))
    return false;
  if (threads)
    scope.threaded = builder_try(builder, "wavefront loops=%s.grid,%s.grid", path.items[0], path.items[across]);
  scope.tiled = true;
  scope.settled = false;
  /* In an interval recurrence, the whole rows are sums that reach into the tile. */
  Checkpoint uncut = builder_checkpoint(builder);
  if (path.count < band.count && band.triangular && schedule_panel(builder, LAST(path), sizes[path.count - 1], scope))
    return true;
  builder_undo(builder, uncut);
  schedule_loop(builder, arena_format(builder->arena, "%s.intra", handle), scope);
  return true;
}

bool split_at_pivot(Builder *builder, const char *handle) {
  StringList related = related_loops(builder->arena, builder_loop(builder, handle));
  int steps = builder->steps.count;
  for (int after = 0; after <= 1 && related.count > 1; after++)
    split_inside(builder, builder_loop(builder, handle), related,
                 arena_format(builder->arena, "%s%s", handle, after ? "+1" : ""));
  return builder->steps.count > steps;
}
