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
#include "search/caching.h"
#include "search/normalise.h"
#include "search/threads.h"

#include <inttypes.h>
#include <math.h>

typedef enum { GROUP_BATCH, GROUP_RESIDENT, GROUP_STREAMED, GROUP_SUMMED } Group;

enum {
  WHOLE = 0,   /* a size: the loop stands inside the tile, uncut */
  OUTSIDE = 1, /* a size: the loop stands outside it, uncut */
  SHORT_LOOP = 16,
  LONG_RUN = 100000000, /* iterations */
};

typedef struct {
  Builder *builder;
  const Band *band;
  Scope scope;
  RegisterTile tile;
  bool dense;
  Group groups[MAX_AXES];
  int streamed;        /* the axis of the register tile that is in that group, or NO_AXIS */
  int order[MAX_AXES]; /* inside the tile */
  int64_t sizes[MAX_AXES];
  Threading threading;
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
  blocking->streamed = blocking->dense && streamed != tile.inner ? streamed : NO_AXIS;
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
      *group = register_span(&tile, axis) == 1 && !axis_reuses(band, axis) ? GROUP_BATCH : GROUP_RESIDENT;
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
  /* Prefetchers follow only so many rows of an array that is read in place. */
  FOR_EACH (stream, blocking->band->streams)
    if (axis == blocking->tile.inner && !blocking->packed[stream_index] &&
        blocking->band->axes[axis].extent > SHORT_LOOP &&
        stream_leaps(blocking->builder, blocking->band, &stream, axis))
      return SHORT_LOOP;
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
  const Machine *machine = &blocking->builder->problem->machine;
  int inner = blocking->tile.inner;
  bool streams = false;
  FOR_EACH (stream, band->streams)
    streams |= is_streamed(blocking->builder, &stream) && stream_motion(&stream, inner) == MOTION_UNIT;
  FOR_EACH (stream, band->streams) {
    if (stream_motion(&stream, inner) != MOTION_FAR ||
        stream_footprint(band, &stream, NULL) <= (double)machine->cache_bytes[0])
      continue;
    /* Streamed stores want long runs. Two lines of each row then take a sixth of the second cache. */
    if (streams)
      return axis == inner ? machine->cache_bytes[1] / machine->line_bytes / 12 : band->axes[axis].extent;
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
  int team = team_along(builder, blocking->threading, axis);
  /* A buffer's size must not grow with the problem, and threads need a loop outside all the others. */
  bool must_cut = (blocking->packs && loop->extent > SHORT_LOOP) ||
                  (team > 1 && (place > 0 || blocking->threading.partner != NO_AXIS));
  if (!must_cut && (loop->extent <= SHORT_LOOP || blocking->band->count == 1) && wanted >= loop->extent)
    return WHOLE;
  if (team > 1 && is_uneven(blocking->band, axis))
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
      (blocking->scope.tiled && !blocking->dense && blocking->threading.axis == NO_AXIS))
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
  int hoisted[] = {blocking->threading.within ? NO_AXIS : blocking->threading.axis, blocking->threading.partner};
  for (int index = 0; index < COUNT_OF(hoisted); index++)
    if (hoisted[index] != NO_AXIS && blocking->sizes[hoisted[index]] != WHOLE)
      place_outside(blocking, hoisted[index]);
  for (int index = 0; index < COUNT_OF(grid_order); index++)
    for (int place = 0; place < count; place++) {
      int axis = blocking->order[place];
      if (axis != hoisted[0] && axis != hoisted[1] && blocking->sizes[axis] != WHOLE &&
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

static void mark_threads(Blocking *blocking) {
  Builder *builder = blocking->builder;
  int axis = blocking->threading.axis;
  int partner = blocking->threading.partner;
  if (axis == NO_AXIS)
    return;
  const char *handle = handle_of(blocking, axis, "grid");
  const Node *loop = builder_loop(builder, handle);
  StringList outside = blocking->outside;
  if (outside.count > 1 && blocking->outside_axes[0] == axis && blocking->outside_axes[1] == partner &&
      builder_try(builder, "collapse loops=%s,%s", handle, outside.items[1]))
    handle = outside.items[0] = outside.items[1] = builder_node(builder, loop)->handle;
  if (blocking->sizes[axis] > OUTSIDE)
    mark_parallel(builder, handle, 1, blocking->band->axes[axis].uneven);
  else
    mark_parallel(builder, handle, register_span(&blocking->tile, axis), blocking->band->axes[axis].sloped);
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

/* With a whole window unrolled, the rows of a register tile share their loads. */
static void unroll_window(Blocking *blocking) {
  enum { SHORT_WINDOW = 3 }; /* its loop costs more than its copies */
  const Band *band = blocking->band;
  int axis = band->count > 1 ? blocking->order[band->count - 2] : NO_AXIS;
  if (axis == NO_AXIS || !band->axes[axis].reduces || blocking->sizes[axis] != WHOLE ||
      band->axes[axis].extent > LARGEST_WINDOW)
    return;
  int64_t extent = band->axes[axis].extent;
  bool whole_sum = band->count < 3 || !band->axes[blocking->order[band->count - 3]].reduces;
  int64_t factor = decide_number(blocking->builder, TOPIC_UNROLL, "unroll window", NUMBERS(1, extent),
                                 whole_sum && (blocking->tile.jam > 1 || extent <= SHORT_WINDOW) ? extent : 1);
  if (factor > 1)
    builder_try(blocking->builder, "unroll loop=%s factor=%" PRId64, band->axes[axis].handle, factor);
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
  bool window = extent <= LARGEST_WINDOW && !band->pinned;
  /* A body of several operations gains a few percent at most, which only a long run repays in compile time. */
  double body = tile.vectors * tile.jam * fmax(1, blocking->scope.jam) * band->operations;
  bool long_run = blocking->dense && band->points > LONG_RUN;
  int64_t seed = window ? extent : body > 32 || (body >= 8 && !long_run) ? 1 : blocking->dense ? 4 : 2;
  int width = tile.transposes ? tile.width : blocking->scope.width;
  FOR_EACH (stream, band->streams)
    if (width && !window && stream_steps_along_row(&stream, tile.inner) && stream.rank > 1)
      seed = width;
  NumberList factors = window ? NUMBERS(1, extent) : tile.diagonal ? NUMBERS(tile.width) : NUMBERS(1, 2, 4, 8, seed);
  int64_t factor = decide_number(builder, TOPIC_UNROLL, "unroll", factors, seed);
  if (factor > 1)
    builder_try(builder, "unroll loop=%s factor=%" PRId64, handle_of(blocking, tile.inner, "intra"), factor);
  if (window && factor == extent)
    unroll_window(blocking);
}

/* Whether two of its loads, or two places of an unrolled window, are neighbours along the axis. */
static bool is_reread_along(const Blocking *blocking, const Stream *stream, int axis) {
  const Band *band = blocking->band;
  bool windowed = false;
  for (int other = 0; other < band->count && stream_steps_along_row(stream, axis); other++)
    windowed |= other != axis && band->axes[other].reduces && stream_steps_along_row(stream, other);
  return windowed || stream_overlap(blocking->builder->arena, stream, axis) > 0;
}

/* A vector of a whole line straddles two unless it is aligned, so a shuffle is then cheaper than a load. */
static void mark_carry(Blocking *blocking) {
  Builder *builder = blocking->builder;
  const Band *band = blocking->band;
  RegisterTile tile = blocking->tile;
  int place = band->count - 1;
  while (place > 0 && band->axes[blocking->order[place]].reduces &&
         band->axes[blocking->order[place]].extent <= LARGEST_WINDOW)
    place--;
  int axis = blocking->order[place];
  bool again = tile.diagonal;
  int shifted = 0; /* the bytes of the widest vector that overlaps another */
  FOR_EACH (stream, band->streams) {
    again |= axis != tile.vector && stream_overlap(builder->arena, &stream, axis) > 0;
    if (tile.vector != NO_AXIS && is_reread_along(blocking, &stream, tile.vector) &&
        tile.width * stream.bytes > shifted)
      shifted = tile.width * stream.bytes;
  }
  bool likely = !shifted || shifted >= builder->problem->machine.line_bytes;
  if ((again || shifted) && builder_allows(builder, "carry") &&
      (tile.diagonal || decide_whether(builder, TOPIC_LAYOUT, "carry", "carry", likely)))
    builder_try(builder, "carry loop=%s", handle_of(blocking, axis, "intra"));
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

static void mark_prefetches(Blocking *blocking) {
  const Band *band = blocking->band;
  int inner = blocking->tile.inner;
  if (band->count < 2 || blocking->scope.tiled)
    return;
  int outer = blocking->order[band->count - 2];
  int64_t run = blocking->sizes[inner] == WHOLE ? band->axes[inner].extent : blocking->sizes[inner];
  decide_prefetches(blocking->builder, band, &blocking->tile, (Sweep){outer, handle_of(blocking, outer, "intra"), run});
}

void schedule_band(Builder *builder, const Band *band, Scope scope) {
  Blocking blocking = {.builder = builder,
                       .band = band,
                       .scope = scope,
                       .dense = band_is_dense(band),
                       .threading = {.axis = NO_AXIS, .partner = NO_AXIS}};
  blocking.tile = decide_register_tile(builder, band, scope);
  assign_groups(&blocking);
  arrange(&blocking);
  if (may_thread(builder, scope) && builder_allows(builder, "parallel"))
    blocking.threading = decide_threading(builder, band, &blocking.tile, blocking.order, blocking.streamed, scope);
  decide_packing(&blocking);
  decide_sizes(&blocking);
  cut_tiles(&blocking);
  reorder(&blocking);
  mark_threads(&blocking);
  mark_lanes(&blocking);
  mark_innermost(&blocking);
  mark_carry(&blocking);
  mark_packs(&blocking);
  mark_prefetches(&blocking);
}
