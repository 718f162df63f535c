#include "search/rows.h"

#include "search/blocking.h"
#include "search/caching.h"
#include "search/normalise.h"
#include "search/threads.h"

#include <math.h>

typedef enum { LANES_PLAIN, LANES_JAM, LANES_VECTOR, LANES_COUNT } Lanes;

enum { LONG_BODY = 12, STRIP = 16, DENSE_STRIP = 96, LONG_RUN_BYTES = 8192, SHORT_RUN_BYTES = 512 };

static const double MISS = 2; /* cycles that an access across rows adds */

/* The estimated cycles of all the stages, with each kind of lanes across the rows, and with each stage's own best. */
typedef struct {
  double cycles[LANES_COUNT], least;
} Estimate;

static void add_stage(const Builder *builder, const Band *stage, Estimate *estimate) {
  int inner = stage->count - 1;
  int width = native_width(builder, stage);
  double scalars = 0;
  double along = 0;
  double across = 0;
  double shared = 0; /* accesses that are the same in all rows */
  double misses = 0;
  double shared_misses = 0; /* that lanes across the rows share */
  FOR_EACH (stream, stage->streams) {
    Motion within = stream_motion(&stream, inner);
    Motion between = stream_motion(&stream, 0);
    if (within == MOTION_NONE)
      continue;
    double accesses = stream.loads.count * (stream.read + 2 * stream.written);
    bool transposes = between == MOTION_FAR && stream_steps_along_row(&stream, inner);
    scalars += accesses;
    shared += between == MOTION_NONE ? accesses : 0;
    along += accesses * vector_access_cost(within, false, width);
    across += accesses * vector_access_cost(between, transposes, width);
    across += is_streamed(builder, &stream) && between == MOTION_FAR ? 8 * width : 0; /* parts of many lines */
    *(between == MOTION_UNIT ? &shared_misses : &misses) += within >= MOTION_FAR ? MISS : 0;
  }
  bool stalls = stage->innermost_carries == CARRIES_DEPENDENCE;
  double latency = stalls ? chain_latency(stage, inner) : 0;
  double scalar = fmax(stage->operations, scalars) / 2;
  /* A loop as short as a window is unrolled instead. */
  double filled = stage->axes[inner].extent <= LARGEST_WINDOW ? 1 : width;
  double body = stalls ? scalar : fmin(scalar, fmax(stage->operations, along) / 2 / filled);
  double cycles[LANES_COUNT] = {
      [LANES_PLAIN] = fmax(body, latency) + misses + shared_misses,
      [LANES_JAM] = 1.1 * fmax(body * (1 - 0.5 * shared / fmax(scalars, stage->operations)), latency / 4) + misses +
                    shared_misses / 4,
      [LANES_VECTOR] =
          1.2 * fmax(fmax(stage->operations, across) / 2, latency / 2) / width + misses + shared_misses / 4 / width,
  };
  for (Lanes lanes = LANES_PLAIN; lanes < LANES_COUNT; lanes++)
    estimate->cycles[lanes] += stage->points * cycles[lanes];
  estimate->least += stage->points * fmin(cycles[LANES_PLAIN], fmin(cycles[LANES_JAM], cycles[LANES_VECTOR]));
}

/* Lanes wait for the longest of their loops, and gather what those read. Plain arithmetic repays that. */
static void add_pinned_stage(const Builder *builder, const Node *loop, bool directly_inside, Estimate *estimate) {
  double work = node_work(builder, loop);
  bool repays = directly_inside && arrays_under(builder->arena, loop, false).count == 0;
  for (Lanes lanes = LANES_PLAIN; lanes < LANES_COUNT; lanes++)
    estimate->cycles[lanes] += (lanes == LANES_VECTOR) != repays ? work : 0;
}

static Estimate estimate_stages(const Builder *builder, const Node *loop) {
  Estimate estimate = {{1, 1.1, 1.2}, 1};
  NodeList loops = node_collect(builder->arena, loop, NODE_LOOP);
  FOR_EACH (inner, loops)
    if (inner != loop && node_collect(builder->arena, inner, NODE_LOOP).count == 1) {
      Band stage = band_between(builder, loop, inner);
      Band outside = band_without_window(builder, stage);
      if (stage.innermost == inner)
        add_stage(builder, &outside, &estimate);
      else if (inner->pinned)
        add_pinned_stage(builder, inner, inner->parent == loop, &estimate);
    }
  return estimate;
}

bool stages_disagree(const Builder *builder, const Node *loop) {
  Estimate estimate = estimate_stages(builder, loop);
  return fmin(estimate.cycles[LANES_PLAIN], fmin(estimate.cycles[LANES_JAM], estimate.cycles[LANES_VECTOR])) >
         1.3 * estimate.least;
}

static Lanes decide_lanes(Builder *builder, const Node *loop, Scope scope) {
  Estimate estimate = estimate_stages(builder, loop);
  OptionList options = {0};
  PUSH(builder->arena, &options, (Option){"plain", LANES_PLAIN, estimate.cycles[LANES_PLAIN]});
  if (builder_allows(builder, "unroll_and_jam"))
    PUSH(builder->arena, &options, (Option){"jam", LANES_JAM, estimate.cycles[LANES_JAM]});
  if (builder_allows(builder, "vectorize") && !scope.width)
    PUSH(builder->arena, &options, (Option){"vector", LANES_VECTOR, estimate.cycles[LANES_VECTOR]});
  return (Lanes)decide(builder, TOPIC_STRUCTURE, "lanes", options).number;
}

static bool decide_threads(Builder *builder, const Node *loop, Scope scope) {
  return may_thread(builder, scope) && builder_allows(builder, "parallel") &&
         decide_whether(builder, TOPIC_LAYOUT, "threads", "threads", threads_overhead(builder, loop, scope) <= 0.5);
}

void schedule_rows(Builder *builder, const char *handle, Scope scope) {
  const Node *loop = builder_loop(builder, handle);
  Band band = band_of(builder, loop);
  bool threads = decide_threads(builder, loop, scope);
  Lanes lanes = decide_lanes(builder, loop, scope);
  int width = 1;
  int jam = 1;
  if (lanes == LANES_VECTOR)
    scope.width = width = (int)decide_number(builder, TOPIC_WIDTH, "width", NUMBERS(native_width(builder, &band)), 0);
  NumberList factors = lanes == LANES_VECTOR ? NUMBERS(1, 2, 4, 8) : NUMBERS(2, 4, 6, 8);
  /* Windows are unrolled, which makes the body long, and leaves no recurrence to hide. */
  bool crowded = band.operations > LONG_BODY || band.axes[band.count - 1].extent <= LARGEST_WINDOW;
  FOR_EACH (stream, band.streams)
    crowded |=
        lanes == LANES_VECTOR && stream_motion(&stream, 0) == MOTION_FAR && stream_motion(&stream, band.count - 1);
  if (lanes != LANES_PLAIN && builder_allows(builder, "unroll_and_jam"))
    jam = (int)decide_number(builder, TOPIC_JAM, "jam", factors, crowded ? 1 : 4);
  if (threads)
    scope.threaded = mark_parallel(builder, handle, (int64_t)width * jam, band.axes[0].sloped);
  scope.jam = jam * (scope.jam ? scope.jam : 1);
  scope.lanes |= width * jam > 1;
  if (lanes == LANES_PLAIN)
    decide_row_prefetches(builder, &band);
  schedule_children(builder, builder_loop(builder, handle), scope);
  if (width > 1)
    builder_try(builder, "vectorize loop=%s width=%d", handle, width);
  if (jam > 1)
    builder_try(builder, "unroll_and_jam loop=%s factor=%d", handle, jam);
}

static bool is_read_twice(const Node *loop, const Stream *stream) {
  int readers = 0;
  FOR_EACH (child, loop->children)
    readers += child->kind == NODE_LOOP && node_reads(child, stream->symbol->name);
  return readers > 1;
}

/* A few rows stay in the second cache, and a few lines of every row in the last. */
int64_t cached_strip(const Builder *builder, const Band *band, int team) {
  const int64_t *caches = builder->problem->machine.cache_bytes;
  FOR_EACH (stream, band->streams) {
    if (stream.written || !stream_is_distant(builder, band, &stream) ||
        !is_read_twice(builder_loop(builder, band->axes[0].handle), &stream))
      continue;
    double slice = stream_footprint(band, &stream, NULL) / (double)band->axes[0].extent;
    int64_t columns = SHORT_RUN_BYTES / stream.bytes;
    if (stream_motion(&stream, 0) == MOTION_UNIT && slice * (double)columns * team <= (double)caches[2] / 4)
      return columns;
    bool alone = team == builder->problem->machine.threads; /* no stage starts threads of its own */
    if (stream_motion(&stream, 0) == MOTION_FAR && band->axes[0].carries != CARRIES_NOTHING && alone)
      return (int64_t)fmin(DENSE_STRIP, fmax(4, 2 * ceil((double)caches[1] / 8 / slice)));
  }
  return 0;
}

static int64_t decide_strip(Builder *builder, const Band *band, int team) {
  const int64_t *caches = builder->problem->machine.cache_bytes;
  int64_t extent = band->axes[0].extent;
  if (band->count == 1)
    return decide_number(builder, TOPIC_TILE, "strip", NUMBERS(16, 64, 256, 1024), 64);
  int64_t wanted = band->axes[0].carries == CARRIES_NOTHING ? STRIP : DENSE_STRIP;
  FOR_EACH (stream, band->streams) {
    double bytes = stream_footprint(band, &stream, NULL);
    /* What every row reads is fetched, or packed, once for each strip. */
    if (stream_motion(&stream, 0) == MOTION_NONE && bytes > (double)caches[0])
      wanted = wanted > DENSE_STRIP ? wanted : DENSE_STRIP;
    /* Main memory is fast only in long runs. */
    if (stream_motion(&stream, 0) == MOTION_UNIT && stream_leaps(builder, band, &stream, band->count - 1) &&
        bytes > (double)caches[2])
      wanted = LONG_RUN_BYTES / stream.bytes;
  }
  while (wanted > STRIP && wanted <= DENSE_STRIP && wanted * team > extent)
    wanted /= 2;
  NumberList sizes = wanted > DENSE_STRIP ? tile_sizes_around(builder->arena, wanted, extent, STRIP, team)
                                          : NUMBERS(8, STRIP, 32, 48, DENSE_STRIP, 192);
  int64_t seed = wanted > DENSE_STRIP ? sizes.items[0] : wanted;
  int64_t cached = cached_strip(builder, band, team);
  if (cached)
    return decide_number(builder, TOPIC_TILE, "strip", NUMBERS(cached, (cached + 1) / 2, 2 * cached, seed), cached);
  return decide_number(builder, TOPIC_TILE, "strip", sizes, seed);
}

bool schedule_strips(Builder *builder, const char *handle, Scope scope) {
  const Node *loop = builder_loop(builder, handle);
  Band band = band_of(builder, loop);
  bool threads = band.axes[0].carries != CARRIES_DEPENDENCE && decide_threads(builder, loop, scope);
  int64_t size = decide_strip(builder, &band, threads ? builder->problem->machine.threads : 1);
  if (size < 2 || !try_tile(builder, (StringList){.items = &handle, .count = 1}, &size))
    return false;
  StringList parts = distribute(builder, arena_format(builder->arena, "%s.intra", handle), band.count == 1);
  if (parts.count < 2)
    return false;
  if (threads)
    scope.threaded = mark_parallel(builder, arena_format(builder->arena, "%s.grid", handle), 1, band.axes[0].uneven);
  schedule_parts(builder, parts, scope);
  return true;
}

void schedule_overlapped(Builder *builder, const char *handle, Scope scope) {
  const Node *loop = builder_loop(builder, handle);
  builder_focus(builder, loop);
  if (loop_carries(builder->nest, loop) != CARRIES_DEPENDENCE && decide_threads(builder, loop, scope))
    scope.threaded = mark_parallel(builder, handle, 1, false);
  schedule_children(builder, builder_loop(builder, handle), scope);
}
