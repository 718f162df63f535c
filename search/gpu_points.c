/* Maps up to three independent loops, z, y and x, to blocks and threads:
 *
 *   for z block, y.grid block, x.grid block
 *     for y.intra thread jam, x.intra thread jam vector     a thread's register tile
 *       for p.grid                                          promote here, and pack what threads share
 *         for p.intra unroll */
#include "ir/text.h"
#include "ir/walk.h"
#include "search/blocking.h"
#include "search/gpu.h"
#include "search/normalise.h"
#include "search/registers.h"
#include "transforms/gpu/gpu.h"

#include <inttypes.h>
#include <math.h>

enum {
  ACCUMULATOR_BYTES = 512,  /* half a thread's registers */
  BUSY_THREADS = 384,       /* for each processor; fewer cannot hide the latency of arithmetic */
  STREAMING_THREADS = 2048, /* likewise for memory */
  SHORT_LOOP = 16,
};

typedef struct {
  int axis; /* or NO_AXIS */
  int64_t threads, jam, width;
} Side;

typedef struct {
  Builder *builder;
  const Band *band;
  int nested;
  Side x, y, z;
  int outermost; /* of the axes that stay loops in each thread, or NO_AXIS */
  int serial;    /* the one of those to tile for shared memory: any inside it have a short, constant length */
  bool reuses;   /* threads read the same elements in that loop */
  double points;
} Mapping;

int count_nested_axes(const Builder *builder, const Band *band) {
  int count = 1;
  while (count < band->count && builder_loop(builder, band->axes[count - 1].handle)->children.count == 1)
    count++;
  return count;
}

static bool is_point_axis(const Band *band, int nested, int axis) {
  return axis < nested && band->axes[axis].carries == CARRIES_NOTHING;
}

int count_point_axes(const Builder *builder, const Band *band) {
  int nested = count_nested_axes(builder, band), count = 0;
  for (int axis = 0; axis < nested; axis++)
    count += is_point_axis(band, nested, axis);
  return count;
}

static bool moves(const Stream *stream, int axis) {
  return axis != NO_AXIS && stream_motion(stream, axis) != MOTION_NONE;
}

/* How well neighbouring threads along the axis would coalesce. A scattered store costs most. */
static double contiguity(const Band *band, int axis) {
  double score = 1e-3 * axis;
  FOR_EACH (stream, band->streams) {
    Motion motion = stream_motion(&stream, axis);
    score += (stream.written ? 1.5 : 1) * (motion == MOTION_UNIT ? 1 : motion == MOTION_NEAR ? 0.5 : 0);
  }
  return score * fmin(1, (double)band->axes[axis].extent / SHORT_LOOP);
}

/* How much a tile of the axis and x would gain: by sharing what x does not, or by reading across x's scattered rows. */
static double partnership(const Band *band, int axis, int x) {
  double score = 1e-3 * axis;
  FOR_EACH (stream, band->streams)
    score += moves(&stream, x) && (!moves(&stream, axis) || stream_motion(&stream, axis) == MOTION_UNIT);
  return score * fmin(1, (double)band->axes[axis].extent / SHORT_LOOP);
}

static int best_axis(const Mapping *mapping) {
  const Band *band = mapping->band;
  int best = NO_AXIS;
  double most = -1;
  for (int axis = 0; axis < band->count; axis++) {
    if (!is_point_axis(band, mapping->nested, axis) || axis == mapping->x.axis || axis == mapping->y.axis)
      continue;
    double score = mapping->x.axis == NO_AXIS   ? contiguity(band, axis)
                   : mapping->y.axis == NO_AXIS ? partnership(band, axis, mapping->x.axis)
                                                : (double)band->axes[axis].extent;
    if (score > most) {
      most = score;
      best = axis;
    }
  }
  return best;
}

static int64_t extent_of(const Mapping *mapping, int axis) {
  return axis == NO_AXIS ? 1 : mapping->band->axes[axis].extent;
}

static bool is_shared_by_threads(const Mapping *mapping, const Stream *stream) {
  return !moves(stream, mapping->x.axis) || (mapping->y.axis != NO_AXIS && !moves(stream, mapping->y.axis));
}

static bool is_scattered(const Mapping *mapping, const Stream *stream, int along) {
  return !stream->written && along != NO_AXIS && stream_motion(stream, mapping->x.axis) == MOTION_FAR &&
         stream_motion(stream, along) == MOTION_UNIT;
}

static bool is_window(Builder *builder, const Axis *axis) {
  Checkpoint before = builder_checkpoint(builder);
  bool constant = axis->extent <= SHORT_LOOP && builder_try(builder, "unroll loop=%s factor=full", axis->handle);
  builder_undo(builder, before);
  return constant;
}

static Mapping choose_axes(Builder *builder, const Band *band) {
  const Side none = {NO_AXIS, 1, 1, 1};
  Mapping mapping = {builder,          band, count_nested_axes(builder, band), none, none, none, .outermost = NO_AXIS,
                     .serial = NO_AXIS};
  mapping.x.axis = best_axis(&mapping);
  mapping.y.axis = best_axis(&mapping);
  mapping.z.axis = mapping.y.axis == NO_AXIS ? NO_AXIS : best_axis(&mapping);
  mapping.points = (double)extent_of(&mapping, mapping.x.axis) * (double)extent_of(&mapping, mapping.y.axis) *
                   (double)extent_of(&mapping, mapping.z.axis);
  for (int axis = band->count - 1; axis >= 0; axis--) {
    if (is_point_axis(band, mapping.nested, axis))
      continue;
    if (mapping.serial == NO_AXIS ||
        (mapping.serial == mapping.outermost && is_window(builder, &band->axes[mapping.serial])))
      mapping.serial = axis;
    mapping.outermost = axis;
  }
  FOR_EACH (stream, band->streams)
    mapping.reuses |= extent_of(&mapping, mapping.serial) > SHORT_LOOP && !stream.written &&
                      moves(&stream, mapping.serial) && is_shared_by_threads(&mapping, &stream);
  return mapping;
}

bool points_would_scatter(Builder *builder, const Band *band) {
  Mapping mapping = choose_axes(builder, band);
  FOR_EACH (stream, band->streams)
    if (is_scattered(&mapping, &stream, band->count - 1) && mapping.serial != NO_AXIS &&
        !is_shared_by_threads(&mapping, &stream))
      return true;
  return false;
}

int64_t decide_gpu_width(Builder *builder, const Band *band, const char *name, bool likely) {
  if (!builder_allows(builder, "vectorize"))
    return 1;
  int64_t widest = band->element_bytes > 4 ? 2 : 4;
  return decide_number(builder, TOPIC_WIDTH, name, widest == 4 ? NUMBERS(1, 2, 4) : NUMBERS(1, 2), likely ? widest : 1);
}

static int64_t decide_jam(Mapping *mapping, const char *name, NumberList factors, int64_t seed) {
  return builder_allows(mapping->builder, "unroll_and_jam")
             ? decide_number(mapping->builder, TOPIC_JAM, name, factors, seed)
             : 1;
}

/* The power of two, from 1 to `most`, that is nearest below the value. */
static int64_t power_below(double value, int64_t most) {
  int64_t power = 1;
  while (power < most && (double)power * 2 <= value)
    power *= 2;
  return power;
}

static int64_t span_of(Side side) {
  return side.threads * side.jam * side.width;
}

/* Threads along a side, but not many more than it has iterations. */
static void decide_threads(Mapping *mapping, Side *side, const char *name, NumberList counts, int64_t seed) {
  int64_t needed =
      power_below(2.0 * (double)(extent_of(mapping, side->axis) - 1) / (double)(side->jam * side->width), seed);
  if (side->axis != NO_AXIS)
    side->threads = decide_number(mapping->builder, TOPIC_TILE, name, counts, needed);
}

static bool has_vectors(const Mapping *mapping) {
  bool contiguous = false;
  FOR_EACH (stream, mapping->band->streams)
    contiguous |= stream_motion(&stream, mapping->x.axis) == MOTION_UNIT;
  return contiguous;
}

/* How many points a thread may take and still leave `wanted` threads for each processor. */
static double points_per_thread(const Mapping *mapping, int wanted) {
  return mapping->points / ((double)mapping->builder->problem->gpu_processors * wanted);
}

/* The arrays that a thread only reads, at places that its serial loop does not change. */
static SymbolList invariant_arrays(const Mapping *mapping) {
  SymbolList arrays = {0};
  FOR_EACH (stream, mapping->band->streams)
    if (!symbols_contain(mapping->band->written, stream.symbol) && !stream.conditional &&
        !moves(&stream, mapping->serial) && stream.symbol->extents.count > 0)
      symbols_add(mapping->builder->arena, &arrays, stream.symbol);
  return arrays;
}

/* An outer product of accumulators, as near to square as the registers and the number of points allow. */
static void shape_for_reuse(Mapping *mapping) {
  int64_t most = ACCUMULATOR_BYTES / 2 / (mapping->band->element_bytes > 4 ? 8 : 4);
  int64_t room = mapping->band->operations > 8 ? most / 4 : invariant_arrays(mapping).count > 0 ? most / 2 : most;
  int64_t tile = power_below(points_per_thread(mapping, BUSY_THREADS / 2), room);
  int64_t columns = power_below(sqrt((double)tile), most);
  mapping->x.width = decide_gpu_width(mapping->builder, mapping->band, "width", columns > 1);
  mapping->x.jam =
      decide_jam(mapping, "x jam", NUMBERS(1, 2, 4), power_below((double)columns / (double)mapping->x.width, 4));
  mapping->y.jam = decide_jam(mapping, "y jam", NUMBERS(1, 2, 4, 8, 16), tile / columns);
  decide_threads(mapping, &mapping->x, "x threads", NUMBERS(8, 16, 32), 16);
  decide_threads(mapping, &mapping->y, "y threads", NUMBERS(4, 8, 16, 32), 16);
}

/* One independent loop around a long serial one. */
static void shape_for_line(Mapping *mapping) {
  double spare = points_per_thread(mapping, BUSY_THREADS);
  mapping->x.width = decide_gpu_width(mapping->builder, mapping->band, "width", false);
  mapping->x.jam = decide_jam(mapping, "x jam", NUMBERS(1, 2, 4, 8), mapping->reuses ? power_below(spare, 4) : 1);
  decide_threads(mapping, &mapping->x, "x threads", NUMBERS(32, 64, 128, 256, 512),
                 spare < 0.25 ? 32
                 : spare < 1  ? 64
                              : 128);
}

/* Wide loads along x, and several rows for each thread where neighbouring rows share their loads. */
static void shape_for_streaming(Mapping *mapping, bool transposes) {
  const Band *band = mapping->band;
  bool overlaps = mapping->serial != NO_AXIS;
  FOR_EACH (stream, band->streams)
    overlaps |= stream.loads.count > 2;
  double spare = points_per_thread(mapping, STREAMING_THREADS);
  mapping->x.width = has_vectors(mapping) ? decide_gpu_width(mapping->builder, band, "width", spare >= 2) : 1;
  spare /= (double)mapping->x.width;
  if (mapping->y.axis != NO_AXIS)
    mapping->y.jam =
        decide_jam(mapping, "y jam", NUMBERS(1, 2, 4, 8, 16), overlaps || transposes ? power_below(spare, 4) : 1);
  if (mapping->z.axis != NO_AXIS && overlaps)
    mapping->z.jam = decide_jam(mapping, "z jam", NUMBERS(1, 2, 4), 1);
  int64_t across = transposes ? 16 : mapping->y.axis == NO_AXIS ? 256 : overlaps ? 32 : 128;
  decide_threads(mapping, &mapping->x, "x threads", NUMBERS(8, 16, 32, 64, 128, 256, 512), across);
  decide_threads(mapping, &mapping->y, "y threads", NUMBERS(1, 2, 4, 8, 16, 32),
                 power_below((overlaps ? 128 : 256) / (double)mapping->x.threads, 32));
}

static const char *handle_of(const Mapping *mapping, int axis, const char *suffix) {
  return arena_format(mapping->builder->arena, "%s%s", mapping->band->axes[axis].handle, suffix);
}

/* Independent loops beyond three join z, or else stay on the host. Returns z's handle, if there is a z. */
static bool order_axes(Mapping *mapping, const char **z) {
  Builder *builder = mapping->builder;
  const Band *band = mapping->band;
  StringList order = {0};
  for (int axis = 0; axis < mapping->nested; axis++)
    if (is_point_axis(band, mapping->nested, axis) && axis != mapping->x.axis && axis != mapping->y.axis &&
        axis != mapping->z.axis)
      PUSH(builder->arena, &order, band->axes[axis].handle);
  const Side sides[] = {mapping->z, mapping->y, mapping->x};
  StringList outer = {0};
  for (int i = 0; i < COUNT_OF(sides); i++) {
    if (sides[i].axis != NO_AXIS)
      PUSH(builder->arena, &order, band->axes[sides[i].axis].handle);
    outer = i == 0 ? order : outer;
  }
  for (int axis = 0; axis < mapping->nested; axis++)
    if (!is_point_axis(band, mapping->nested, axis))
      PUSH(builder->arena, &order, band->axes[axis].handle);
  if (!interchange_into(builder, order))
    return false;
  *z = outer.count > 0 ? LAST(outer) : NULL;
  if (outer.count > 1 && builder_try(builder, "collapse loops=%s", strings_join(builder->arena, outer, ","))) {
    *z = arena_format(builder->arena, "%s.collapsed", outer.items[0]);
    mapping->z = (Side){NO_AXIS, 1, 1, 1};
  }
  return true;
}

static bool launch_tiles(Mapping *mapping) {
  Builder *builder = mapping->builder;
  Arena *arena = builder->arena;
  const char *z;
  if (!order_axes(mapping, &z))
    return false;
  const Side sides[] = {mapping->z, mapping->y, mapping->x};
  StringList loops = {0}, sizes = {0}, blocks = {0}, threads = {0};
  if (z && span_of(mapping->z) == 1)
    PUSH(arena, &blocks, z);
  for (int i = span_of(mapping->z) == 1; i < COUNT_OF(sides); i++) {
    if (sides[i].axis == NO_AXIS)
      continue;
    PUSH(arena, &loops, handle_of(mapping, sides[i].axis, ""));
    PUSH(arena, &sizes, arena_format(arena, "%" PRId64, span_of(sides[i])));
    PUSH(arena, &blocks, handle_of(mapping, sides[i].axis, ".grid"));
    PUSH(arena, &threads, handle_of(mapping, sides[i].axis, ".intra"));
  }
  /* A loop whose bounds depend on data cannot be tiled. */
  if (blocks.count == 0 ||
      !builder_try(builder, "tile loops=%s sizes=%s", strings_join(arena, loops, ","),
                   strings_join(arena, sizes, ",")) ||
      !builder_try(builder, "offload loop=%s blocks=%s threads=%s", blocks.items[0], strings_join(arena, blocks, ","),
                   strings_join(arena, threads, ",")))
    return false;
  for (int i = 0; i < COUNT_OF(sides); i++) {
    const char *handle = sides[i].axis == NO_AXIS ? NULL : handle_of(mapping, sides[i].axis, ".intra");
    if (sides[i].width > 1)
      builder_try(builder, "vectorize loop=%s width=%" PRId64, handle, sides[i].width);
    if (sides[i].jam > 1)
      builder_try(builder, "unroll_and_jam loop=%s factor=%" PRId64, handle, sides[i].jam);
  }
  return true;
}

/* The most bytes of shared memory that a stream takes for each iteration of the serial loop. Each read may get a
 * buffer. */
static int64_t staged_bytes(const Mapping *mapping, int index) {
  const Stream *stream = &mapping->band->streams.items[index];
  int64_t bytes = 0;
  FOR_EACH (read, mapping->band->reads)
    bytes += read == index ? stream->bytes : 0;
  const Side sides[] = {mapping->z, mapping->y, mapping->x};
  for (int i = 0; i < COUNT_OF(sides); i++)
    bytes *= moves(stream, sides[i].axis) ? span_of(sides[i]) : 1;
  for (int axis = mapping->serial + 1; mapping->serial != NO_AXIS && axis < mapping->band->count; axis++)
    if (!is_point_axis(mapping->band, mapping->nested, axis) && moves(stream, axis) && bytes < GPU_MAX_SHARED_BYTES)
      bytes *= extent_of(mapping, axis);
  return bytes;
}

/* Which streams to stage in shared memory. Adds up their bytes. */
static const bool *decide_staging(Mapping *mapping, int64_t *bytes) {
  Builder *builder = mapping->builder;
  const Band *band = mapping->band;
  bool *staged = NEW_ARRAY(builder->arena, bool, band->streams.count + 1);
  bool serial = mapping->serial != NO_AXIS;
  FOR_EACH (stream, band->streams) {
    bool regular = !stream.written && stream.symbol->extents.count > 0 && builder_allows(builder, "pack");
    for (int axis = 0; axis < band->count; axis++)
      regular &= stream_motion(&stream, axis) != MOTION_UNKNOWN;
    bool gains = serial ? moves(&stream, mapping->serial) && (is_shared_by_threads(mapping, &stream) ||
                                                              is_scattered(mapping, &stream, band->count - 1))
                        : is_scattered(mapping, &stream, mapping->y.axis);
    const char *name = arena_format(builder->arena, "pack %s %d", stream.symbol->name, stream_index);
    staged[stream_index] = regular && gains && staged_bytes(mapping, stream_index) <= GPU_MAX_SHARED_BYTES / 2 &&
                           decide_whether(builder, TOPIC_LAYOUT, name, "pack", true);
    *bytes += staged[stream_index] ? staged_bytes(mapping, stream_index) : 0;
  }
  return staged;
}

static void pack_streams(const Mapping *mapping, const bool *staged, const char *loop) {
  bool *taken = NEW_ARRAY(mapping->builder->arena, bool, mapping->band->reads.count + 1);
  for (int index = 0; index < mapping->band->streams.count; index++)
    if (staged[index])
      pack_stream(mapping->builder, mapping->band, index, loop, taken);
}

static void unroll_short_loops(Mapping *mapping, int first) {
  const Band *band = mapping->band;
  double copies = (double)(mapping->x.jam * mapping->y.jam * mapping->z.jam) * band->operations;
  for (int axis = band->count - 1; axis >= first; axis--) {
    if (is_point_axis(band, mapping->nested, axis))
      continue;
    copies *= (double)extent_of(mapping, axis);
    if (extent_of(mapping, axis) > SHORT_LOOP || copies > 1000 ||
        !builder_try(mapping->builder, "unroll loop=%s factor=full", band->axes[axis].handle))
      return;
  }
}

static void schedule_serial_loop(Mapping *mapping) {
  Builder *builder = mapping->builder;
  const Band *band = mapping->band;
  const char *handle = band->axes[mapping->serial].handle;
  int64_t bytes = 0, extent = extent_of(mapping, mapping->serial);
  const bool *staged = extent > SHORT_LOOP ? decide_staging(mapping, &bytes) : NULL;
  int64_t depth = 0;
  if (mapping->outermost != mapping->serial)
    builder_try(builder, "promote loop=%s", band->axes[mapping->outermost].handle);
  if (bytes > 0) {
    int64_t seed = power_below(GPU_MAX_SHARED_BYTES / 3.0 / (double)bytes, mapping->y.axis == NO_AXIS ? 256 : 16);
    depth = decide_number(builder, TOPIC_TILE, "depth", NUMBERS(1, 2, 4, 8, 16, 32, 64, 128, 256, 512), seed);
    builder->abandoned |= depth * bytes > GPU_MAX_SHARED_BYTES;
  }
  if (depth == 0 || !builder_try(builder, "tile loops=%s sizes=%" PRId64, handle, depth)) {
    builder_try(builder, "promote loop=%s", handle);
    unroll_short_loops(mapping, mapping->serial);
    return;
  }
  builder_try(builder, "promote loop=%s.grid", handle);
  SymbolList invariant = invariant_arrays(mapping);
  FOR_EACH (array, invariant)
    builder_try(builder, "promote loop=%s.grid array=%s", handle, array->name);
  pack_streams(mapping, staged, handle_of(mapping, mapping->serial, ".grid"));
  unroll_short_loops(mapping, mapping->serial + 1);
  /* A read that is not staged keeps its guards, which make long unrolled code slow to compile. */
  bool guarded = false;
  FOR_EACH (stream, band->streams)
    guarded |= !staged[stream_index] && moves(&stream, mapping->serial);
  int64_t seed = guarded ? 2 : band->operations > 8 || mapping->outermost != mapping->serial ? 4 : 16;
  int64_t factor = decide_number(builder, TOPIC_UNROLL, "unroll", NUMBERS(1, 2, 4, 8, 16), seed);
  if (band->axes[band->count - 1].handle == handle && factor > 1 && depth > 1)
    builder_try(builder, "unroll loop=%s.intra factor=%" PRId64, handle, factor < depth ? factor : depth);
}

bool map_points(Builder *builder, const Band *band) {
  Mapping mapping = choose_axes(builder, band);
  bool transposes = false;
  FOR_EACH (stream, band->streams)
    transposes |= is_scattered(&mapping, &stream, mapping.y.axis);
  if (mapping.y.axis == NO_AXIS && mapping.serial != NO_AXIS && extent_of(&mapping, mapping.serial) > SHORT_LOOP)
    shape_for_line(&mapping);
  else if (mapping.reuses)
    shape_for_reuse(&mapping);
  else
    shape_for_streaming(&mapping, transposes);
  int64_t lanes = mapping.x.width * mapping.x.jam * mapping.y.jam * mapping.z.jam;
  if (mapping.x.threads * mapping.y.threads > GPU_MAX_THREADS || lanes * band->element_bytes > ACCUMULATOR_BYTES) {
    builder->abandoned = true;
    return true;
  }
  if (!launch_tiles(&mapping))
    return false;
  if (mapping.serial != NO_AXIS) {
    schedule_serial_loop(&mapping);
    return true;
  }
  int64_t bytes = 0;
  const bool *staged = decide_staging(&mapping, &bytes);
  builder->abandoned |= bytes > GPU_MAX_SHARED_BYTES;
  pack_streams(&mapping, staged, handle_of(&mapping, mapping.x.axis, ".intra"));
  return true;
}
