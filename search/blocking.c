/* The loops end up in three runs: those outside the cache tile, those inside it, and the innermost.
 *
 * Where all arrays are reused, the axes fall into groups. The register tile lies across two of them and accumulates
 * along a third. Tiles of the `summed` group fill the first cache, those of the `streamed` group the second, and those
 * of the `resident` group the last:
 *
 *   batch, resident.grid, summed.grid, streamed.grid, resident.intra, streamed.intra, summed.intra
 *
 * Elsewhere memory is the limit: the loops stand in the order of the arrays, and are tiled only to keep a walk across
 * rows short. */
#include "search/blocking.h"

#include "ir/text.h"
#include "search/normalise.h"
#include "search/registers.h"
#include "search/tiling.h"

#include <inttypes.h>
#include <math.h>

typedef enum { GROUP_BATCH, GROUP_RESIDENT, GROUP_STREAMED, GROUP_SUMMED } Group;

enum {
  WHOLE = 0,   /* a size: the loop stands inside the tile, uncut */
  OUTSIDE = 1, /* a size: the loop stands outside it, uncut */
  SHORT_LOOP = 16,
  LONG_RUN = 100000000, /* iterations */
  UNEVEN_TILES = 4,     /* for each thread, where their work differs */
  PACKING_COST = 12,    /* of copying an element, in uses of it */
};

typedef struct {
  Builder *builder;
  const Band *band;
  Scope scope;
  RegisterTile tile;
  bool dense;
  Group groups[MAX_AXES];
  int order[MAX_AXES]; /* inside the tile */
  int64_t sizes[MAX_AXES];
  int parallel; /* an axis, or NO_AXIS */
  bool hoisted; /* the parallel loop goes outermost, so that threads share no buffers and meet only once */
  bool *packed; /* for each stream */
  bool packs;
  StringList outside; /* the handles of the loops outside the tile, in order */
  int outside_axes[MAX_AXES];
} Blocking;

static bool is_ordered(const Blocking *blocking, int axis) {
  return blocking->band->axes[axis].carries != CARRIES_NOTHING;
}
static bool accumulates(const Blocking *blocking) {
  return blocking->band->axes[blocking->tile.inner].reduces;
}

/* Whether the two axes leave the same arrays in place. */
static bool same_reuse(const Band *band, int a, int b) {
  FOR_EACH (stream, band->streams)
    if ((stream_motion(&stream, a) == MOTION_NONE) != (stream_motion(&stream, b) == MOTION_NONE))
      return false;
  return true;
}

static bool reuses_nothing(const Band *band, int axis) {
  FOR_EACH (stream, band->streams)
    if (stream_motion(&stream, axis) == MOTION_NONE)
      return false;
  return true;
}

static void assign_groups(Blocking *blocking) {
  const Band *band = blocking->band;
  RegisterTile tile = blocking->tile;
  int streamed = tile.vector != NO_AXIS ? tile.vector : tile.jammed;
  if (blocking->dense && accumulates(blocking) && tile.vector != NO_AXIS && tile.jammed != NO_AXIS &&
      tile.vector != tile.inner) {
    /* Threads divide the resident loop, so it should be long. */
    bool short_jam = 4 * band->axes[tile.jammed].extent < band->axes[tile.vector].extent;
    Option options[] = {{"vector", tile.vector, 1}, {"jammed", tile.jammed, short_jam ? 0.9 : 1.02}};
    streamed = (int)decide(blocking->builder, TOPIC_LAYOUT, "streamed loop", (OptionList){options, 2, 0}).number;
  }
  for (int axis = 0; axis < band->count; axis++) {
    Group *group = &blocking->groups[axis];
    if (axis == tile.inner || axis >= band->movable || (accumulates(blocking) && band->axes[axis].reduces))
      *group = GROUP_SUMMED;
    else if (!blocking->dense)
      *group = GROUP_RESIDENT;
    else if (axis == streamed ||
             (streamed != NO_AXIS && axis != tile.vector && axis != tile.jammed && same_reuse(band, axis, streamed)))
      *group = GROUP_STREAMED;
    else
      *group = register_span(&tile, axis) == 1 && reuses_nothing(band, axis) ? GROUP_BATCH : GROUP_RESIDENT;
  }
}

static void arrange(Blocking *blocking) {
  const Band *band = blocking->band;
  int memory[MAX_AXES];
  band_memory_order(band, memory);
  int count = 0;
  for (Group group = GROUP_BATCH; group <= GROUP_SUMMED; group++)
    for (int place = 0; place < band->count; place++)
      if (blocking->groups[memory[place]] == group && memory[place] != blocking->tile.inner)
        blocking->order[count++] = memory[place];
  blocking->order[count] = blocking->tile.inner;
  band_keep_order(band, blocking->order);
  /* Loops with statements beside them stay where they are. */
  count = 0;
  for (int place = 0; place < band->count; place++)
    if (blocking->order[place] < band->movable)
      blocking->order[count++] = blocking->order[place];
  for (; count < band->count; count++)
    blocking->order[count] = count;
}

/* Threads that divide a row of what they write contend for the cache lines where their parts meet. */
static double contention(const Blocking *blocking, int axis) {
  const Machine *machine = &blocking->builder->problem->machine;
  FOR_EACH (stream, blocking->band->streams)
    if (stream.written && stream.rank > 1 && stream_motion(&stream, axis) == MOTION_UNIT)
      return 1 +
             (double)machine->line_bytes * machine->threads / stream.bytes / (double)blocking->band->axes[axis].extent;
  return 1;
}

/* The time that the busiest thread takes, as a share of the whole. */
static double busiest_share(const Blocking *blocking, int axis) {
  double strips = ceil((double)blocking->band->axes[axis].extent / (double)register_span(&blocking->tile, axis));
  return ceil(strips / blocking->builder->problem->machine.threads) / strips;
}

static void decide_threads(Blocking *blocking) {
  Builder *builder = blocking->builder;
  const Band *band = blocking->band;
  blocking->parallel = NO_AXIS;
  if (blocking->scope.threaded || blocking->scope.lanes || builder->problem->machine.threads < 2 ||
      !builder_allows(builder, "parallel"))
    return;
  double start = 0.5 / fmax(loop_weight(builder, builder_loop(builder, band->axes[0].handle)), 0.01);
  OptionList options = {0};
  PUSH(builder->arena, &options, (Option){NONE, NO_AXIS, 1});
  for (int place = 0; place < band->count; place++) {
    int axis = blocking->order[place];
    Carries carries = band->axes[axis].carries;
    if (axis >= band->movable || carries == CARRIES_DEPENDENCE ||
        band->axes[axis].extent <= register_span(&blocking->tile, axis))
      continue;
    double cost = start + busiest_share(blocking, axis) * contention(blocking, axis) * (1 + 0.04 * place) *
                              (carries == CARRIES_REDUCTION ? 1.2 : 1);
    /* Each thread reads, or packs, the whole of what its iterations share. */
    double repeats = blocking->dense && !reuses_nothing(band, axis)
                         ? PACKING_COST / ((double)band->axes[axis].extent * busiest_share(blocking, axis))
                         : 0;
    repeats *= band->triangular && band->axes[axis].extent > LARGEST_PANEL ? UNEVEN_TILES : 1;
    PUSH(builder->arena, &options, (Option){band->axes[axis].handle, axis, cost * (1 + repeats)});
    if (blocking->dense && blocking->groups[axis] == GROUP_STREAMED)
      PUSH(builder->arena, &options,
           (Option){arena_format(builder->arena, "%s within", band->axes[axis].handle), axis + MAX_AXES,
                    cost * (1.02 + repeats / 4)});
  }
  int chosen = (int)decide(builder, TOPIC_LAYOUT, "threads", options).number;
  blocking->hoisted = chosen < MAX_AXES;
  blocking->parallel = chosen % MAX_AXES;
}

/* Overlapping windows would be copied once for each place in the window. */
static bool slides(const Band *band, const Stream *stream) {
  for (int subscript = 0; subscript < stream->rank; subscript++) {
    int movers = 0;
    for (int axis = 0; axis < band->count; axis++)
      movers += stream->strides[axis][subscript] != 0;
    if (movers > 1)
      return true;
  }
  return false;
}

static void decide_packing(Blocking *blocking) {
  Builder *builder = blocking->builder;
  const Band *band = blocking->band;
  const int64_t *caches = builder->problem->machine.cache_bytes;
  blocking->packed = NEW_ARRAY(builder->arena, bool, band->streams.count);
  if (blocking->scope.lanes || !builder_allows(builder, "pack"))
    return;
  FOR_EACH (stream, band->streams) {
    if (!stream_packable(band, &stream))
      continue;
    bool gathered = blocking->tile.vector != NO_AXIS && stream_motion(&stream, blocking->tile.vector) > MOTION_UNIT;
    bool large = stream_footprint(band, &stream, NULL) > 2.0 * (double)caches[0] && stream_reuse(band, &stream) >= 48;
    const char *name = arena_format(builder->arena, "pack %s %d", stream.symbol->name, stream_index);
    bool likely = gathered || (large && !slides(band, &stream));
    blocking->packs |= blocking->packed[stream_index] = decide_whether(builder, TOPIC_LAYOUT, name, "pack", likely);
  }
}

NumberList tile_sizes_around(Arena *arena, int64_t wanted, int64_t extent, int64_t granule, int team) {
  static const double scales[] = {1, 0.75, 1.4, 0.5, 2, 0.25, 4};
  NumberList sizes = {0};
  for (int index = 0; index < COUNT_OF(scales); index++) {
    double tiles = team * ceil((double)extent / fmax(1.1 * scales[index] * (double)wanted, (double)granule) / team);
    PUSH(arena, &sizes, granule * (int64_t)ceil((double)extent / tiles / (double)granule));
  }
  return sizes;
}

/* The largest size for the axis with which a tile of these spans fits. */
static int64_t fitting_size(const Band *band, int64_t *spans, int axis, double capacity) {
  int64_t least = spans[axis];
  int64_t most = band->axes[axis].extent;
  while (least < most) {
    spans[axis] = least + (most - least + 1) / 2;
    if (band_footprint(band, spans) <= capacity)
      least = spans[axis];
    else
      most = spans[axis] - 1;
  }
  return least;
}

static bool first_ordered(const Blocking *blocking, int axis) {
  for (int earlier = 0; earlier < axis; earlier++)
    if (is_ordered(blocking, earlier) && blocking->sizes[earlier] != OUTSIDE)
      return false;
  return true;
}

static int64_t wanted_dense(const Blocking *blocking, int64_t *spans, int axis) {
  const Machine *machine = &blocking->builder->problem->machine;
  double first = (double)machine->cache_bytes[0];
  double second = (double)machine->cache_bytes[1];
  double last = fmax(2 * second, fmin((double)machine->cache_bytes[2] / machine->threads, 16 * second));
  switch (blocking->groups[axis]) {
  case GROUP_BATCH: return OUTSIDE;
  /* Only one of the operands need stay in the first cache, and each tile costs a trip to the accumulators' home. */
  case GROUP_SUMMED: return fitting_size(blocking->band, spans, axis, fmax(first, 1100.0 * machine->vector_bytes));
  case GROUP_STREAMED: return fitting_size(blocking->band, spans, axis, second / 2);
  default: return fitting_size(blocking->band, spans, axis, last / 2);
  }
}

/* Where the innermost loop walks across the rows of a large array, it must return to them while they are in cache. */
static int64_t wanted_streaming(const Blocking *blocking, int axis) {
  const Band *band = blocking->band;
  int inner = blocking->tile.inner;
  FOR_EACH (stream, band->streams) {
    if (stream_motion(&stream, inner) != MOTION_FAR ||
        stream_footprint(band, &stream, NULL) <= (double)blocking->builder->problem->machine.cache_bytes[0])
      continue;
    if (axis == inner)
      return accumulates(blocking) ? 8 : 32;
    if (stream_motion(&stream, axis) == MOTION_UNIT && !accumulates(blocking))
      return 64;
  }
  return band->axes[axis].extent;
}

static int64_t decide_size(Blocking *blocking, int place, int64_t wanted) {
  Builder *builder = blocking->builder;
  int axis = blocking->order[place];
  const Axis *loop = &blocking->band->axes[axis];
  int64_t span = register_span(&blocking->tile, axis);
  bool parallel = axis == blocking->parallel;
  int team = parallel ? builder->problem->machine.threads : 1;
  /* A buffer's size must not grow with the problem, and threads need a loop outside all the others. */
  bool must_cut = (blocking->packs && loop->extent > SHORT_LOOP) || (parallel && place > 0);
  if (!must_cut && (loop->extent <= SHORT_LOOP || blocking->band->count == 1) && wanted >= loop->extent)
    return WHOLE;
  if (parallel && blocking->band->triangular && loop->extent > LARGEST_PANEL)
    wanted = (int64_t)fmin((double)wanted, ceil((double)loop->extent / team / UNEVEN_TILES));
  int64_t line = builder->problem->machine.line_bytes / blocking->band->element_bytes;
  int64_t granule = !blocking->dense && wanted > line && line > span && line % span == 0 ? line : span;
  NumberList around = tile_sizes_around(builder->arena, wanted, loop->extent, granule, team);
  NumberList sizes = {0};
  FOR_EACH (size, around)
    if (must_cut || size < loop->extent)
      PUSH(builder->arena, &sizes, size);
  if (!must_cut)
    PUSH(builder->arena, &sizes, WHOLE);
  int64_t seed = must_cut || 1.1 * (double)wanted < (double)loop->extent ? around.items[0] : WHOLE;
  int64_t size = decide_number(builder, TOPIC_TILE, arena_format(builder->arena, "tile %s", loop->handle), sizes, seed);
  return size == OUTSIDE && span > 1 ? WHOLE : size;
}

static void decide_sizes(Blocking *blocking) {
  const Band *band = blocking->band;
  if (band->pinned || !builder_allows(blocking->builder, "tile") ||
      (blocking->scope.tiled && !blocking->dense && blocking->parallel == NO_AXIS))
    return;
  int64_t spans[MAX_AXES];
  for (int axis = 0; axis < band->count; axis++)
    spans[axis] = register_span(&blocking->tile, axis);
  for (int place = band->count - 1; place >= 0; place--) {
    int axis = blocking->order[place];
    int64_t extent = band->axes[axis].extent;
    int64_t wanted = blocking->dense ? wanted_dense(blocking, spans, axis) : wanted_streaming(blocking, axis);
    if (axis >= band->movable || (is_ordered(blocking, axis) && !first_ordered(blocking, axis)))
      blocking->sizes[axis] = WHOLE; /* cutting it would reorder what it carries */
    else if (blocking->groups[axis] == GROUP_BATCH)
      blocking->sizes[axis] = OUTSIDE;
    else
      blocking->sizes[axis] = decide_size(blocking, place, wanted);
    spans[axis] = blocking->sizes[axis] == WHOLE || blocking->sizes[axis] > extent ? extent : blocking->sizes[axis];
  }
  if (blocking->sizes[blocking->tile.inner] == OUTSIDE)
    blocking->sizes[blocking->tile.inner] = WHOLE;
}

static const char *handle_of(const Blocking *blocking, int axis, const char *level) {
  const char *handle = blocking->band->axes[axis].handle;
  return blocking->sizes[axis] > OUTSIDE ? arena_format(blocking->builder->arena, "%s.%s", handle, level) : handle;
}

static void cut_tiles(Blocking *blocking) {
  StringList loops = {0};
  int64_t sizes[MAX_AXES];
  for (int axis = 0; axis < blocking->band->count; axis++)
    if (blocking->sizes[axis] > OUTSIDE) {
      sizes[loops.count] = blocking->sizes[axis];
      PUSH(blocking->builder->arena, &loops, blocking->band->axes[axis].handle);
    }
  if (loops.count && !try_tile(blocking->builder, loops, sizes))
    for (int axis = 0; axis < blocking->band->count; axis++)
      blocking->sizes[axis] = WHOLE;
}

static void place_outside(Blocking *blocking, int axis) {
  blocking->outside_axes[blocking->outside.count] = axis;
  PUSH(blocking->builder->arena, &blocking->outside, handle_of(blocking, axis, "grid"));
}

static void reorder(Blocking *blocking) {
  static const Group grid_order[] = {GROUP_BATCH, GROUP_RESIDENT, GROUP_SUMMED, GROUP_STREAMED};
  static const Group streaming_order[] = {GROUP_BATCH, GROUP_RESIDENT, GROUP_STREAMED, GROUP_SUMMED};
  Arena *arena = blocking->builder->arena;
  int count = blocking->band->count;
  int first = blocking->hoisted ? blocking->parallel : NO_AXIS;
  if (first != NO_AXIS && blocking->sizes[first] != WHOLE)
    place_outside(blocking, first);
  for (int index = 0; index < COUNT_OF(grid_order); index++)
    for (int place = 0; place < count; place++) {
      int axis = blocking->order[place];
      if (axis != first && blocking->sizes[axis] != WHOLE &&
          blocking->groups[axis] == (blocking->dense ? grid_order : streaming_order)[index])
        place_outside(blocking, axis);
    }
  StringList handles = {0};
  FOR_EACH (handle, blocking->outside)
    PUSH(arena, &handles, handle);
  for (int place = 0; place < count; place++)
    if (blocking->sizes[blocking->order[place]] != OUTSIDE)
      PUSH(arena, &handles, handle_of(blocking, blocking->order[place], "intra"));
  if (!interchange_into(blocking->builder, handles))
    blocking->outside.count = 0;
}

bool mark_parallel(Builder *builder, const char *handle, int64_t span, bool uneven) {
  /* Threads contend for each turn, and lose the rows that they had in cache, so turns must be long. */
  const Node *loop = builder_loop(builder, handle);
  double turns = (double)node_extent(builder, loop) / (double)span;
  uneven = uneven && turns > builder->problem->machine.threads && loop_weight(builder, loop) >= turns;
  bool dynamic = decide_whether(builder, uneven ? TOPIC_LAYOUT : TOPIC_DETAIL, "sharing", "dynamic", uneven);
  return builder_try(builder, "parallel loop=%s%s", handle, dynamic ? " schedule=dynamic" : "");
}

/* A loop with too few iterations for the team shares it with the next one. */
static void mark_threads(Blocking *blocking) {
  Builder *builder = blocking->builder;
  int axis = blocking->parallel;
  if (axis == NO_AXIS)
    return;
  const char *handle = handle_of(blocking, axis, "grid");
  const Node *loop = builder_loop(builder, handle);
  const Node *next = loop->children.items[0];
  int64_t trips = node_extent(builder, loop);
  int threads = builder->problem->machine.threads;
  bool laneless = blocking->sizes[axis] > OUTSIDE || register_span(&blocking->tile, axis) == 1;
  int position = strings_find(blocking->outside, handle);
  if (trips % threads != 0 && trips < 4L * threads && laneless && position >= 0 &&
      position + 1 < blocking->outside.count && !is_ordered(blocking, blocking->outside_axes[position + 1]) &&
      builder_allows(builder, "collapse") && decide_whether(builder, TOPIC_LAYOUT, "collapse", "collapse", true) &&
      builder_try(builder, "collapse loops=%s,%s into=%s.team", handle, next->handle, handle)) {
    handle = arena_format(builder->arena, "%s.team", handle);
    blocking->outside.items[position] = blocking->outside.items[position + 1] = handle;
  }
  mark_parallel(builder, handle, laneless ? 1 : register_span(&blocking->tile, axis), blocking->band->triangular);
}

static void mark_lanes(Blocking *blocking) {
  Builder *builder = blocking->builder;
  RegisterTile tile = blocking->tile;
  if (tile.vector != NO_AXIS) {
    const char *handle = handle_of(blocking, tile.vector, "intra");
    builder_try(builder, "vectorize loop=%s width=%d", handle, tile.width);
    if (tile.vectors > 1)
      builder_try(builder, "unroll_and_jam loop=%s factor=%d", handle, tile.vectors);
  }
  if (tile.jam > 1)
    builder_try(builder, "unroll_and_jam loop=%s factor=%d", handle_of(blocking, tile.jammed, "intra"), tile.jam);
}

static void mark_innermost(Blocking *blocking) {
  Builder *builder = blocking->builder;
  const Band *band = blocking->band;
  RegisterTile tile = blocking->tile;
  for (int place = 0; place < band->count && accumulates(blocking); place++) {
    int axis = blocking->order[place];
    if (blocking->groups[axis] == GROUP_SUMMED && blocking->sizes[axis] != OUTSIDE &&
        builder_try(builder, "promote loop=%s", handle_of(blocking, axis, "intra")))
      break;
  }
  if (tile.inner == tile.vector || !builder_allows(builder, "unroll"))
    return;
  int64_t extent = band->axes[tile.inner].extent;
  bool window = extent <= SHORT_LOOP / 2 && !band->pinned;
  /* A body of several operations gains a few percent at most, which only a long run repays in compile time. */
  double body = tile.vectors * tile.jam * band->operations;
  bool long_run = blocking->dense && band->points > LONG_RUN;
  int64_t seed = window ? extent : body > 32 || (body >= 8 && !long_run) ? 1 : blocking->dense ? 4 : 2;
  int width = tile.transposes ? tile.width : blocking->scope.width;
  FOR_EACH (stream, band->streams)
    if (width && !window && stream_motion(&stream, tile.inner) == MOTION_UNIT && stream.rank > 1)
      seed = width;
  NumberList factors = window ? NUMBERS(1, extent) : NUMBERS(1, 2, 4, 8, seed);
  int64_t factor = decide_number(builder, TOPIC_UNROLL, "unroll", factors, seed);
  if (factor > 1)
    builder_try(builder, "unroll loop=%s factor=%" PRId64, handle_of(blocking, tile.inner, "intra"), factor);
}

/* A buffer is filled in the innermost loop outside the tile that changes its contents. */
static int pack_position(const Blocking *blocking, const Stream *stream) {
  int position = blocking->outside.count - 1;
  while (position > 0 && stream_motion(stream, blocking->outside_axes[position]) == MOTION_NONE)
    position--;
  return position;
}

void pack_stream(Builder *builder, const Band *band, int index, const char *loop, bool *taken) {
  const Symbol *array = band->streams.items[index].symbol;
  bool alone = true;
  FOR_EACH (stream, band->streams)
    alone &= stream_index == index || stream.symbol != array;
  if (alone) {
    builder_try(builder, "pack array=%s loop=%s", array->name, loop);
    return;
  }
  int number = 1;
  FOR_EACH (read, band->reads)
    if (read == index)
      taken[read_index] = builder_try(builder, "pack array=%s loop=%s read=%d", array->name, loop, number);
    else
      number += band->streams.items[read].symbol == array && !taken[read_index];
}

static void mark_packs(Blocking *blocking) {
  bool *taken = NEW_ARRAY(blocking->builder->arena, bool, blocking->band->reads.count);
  FOR_EACH (loop, blocking->outside)
    FOR_EACH (stream, blocking->band->streams)
      if (blocking->packed[stream_index] && pack_position(blocking, &stream) == loop_index)
        pack_stream(blocking->builder, blocking->band, stream_index, loop, taken);
}

void schedule_band(Builder *builder, const Band *band, Scope scope) {
  Blocking blocking = {.builder = builder, .band = band, .scope = scope, .dense = band_is_dense(band)};
  blocking.tile = decide_register_tile(builder, band, scope);
  assign_groups(&blocking);
  arrange(&blocking);
  decide_threads(&blocking);
  decide_packing(&blocking);
  decide_sizes(&blocking);
  cut_tiles(&blocking);
  reorder(&blocking);
  mark_threads(&blocking);
  mark_lanes(&blocking);
  mark_innermost(&blocking);
  mark_packs(&blocking);
}
