#include "search/caching.h"

#include "ir/access.h"
#include "ir/text.h"

#include <inttypes.h>
#include <math.h>

enum {
  BUSY_BYTE = 32,         /* operations for each byte of an output, from which on its traffic does not matter */
  SHORT_RUN_BYTES = 1024, /* over before the hardware's prefetcher has learned it */
  LINES_AHEAD = 128,      /* cover the latency of main memory */
};

/* Sums that start from a constant are not read either, once they are in registers. */
static bool need_not_be_fetched(const Builder *builder, const Symbol *array) {
  const Nest *nest = builder->nest;
  return node_writes(nest->root, array->name) &&
         !(node_reads(nest->root, array->name) && reads_initial_contents(builder->arena, nest->kernel->body, array));
}

void decide_streaming(Builder *builder) {
  double cache = (double)builder->problem->machine.cache_bytes[2];
  FOR_EACH (array, builder->nest->kernel->parameters) {
    double bytes = (double)builder->problem->arguments[array_index].bytes;
    if (bytes <= cache / 4 || !builder_allows(builder, "stream") || !need_not_be_fetched(builder, array) ||
        node_work(builder, builder->nest->root) > BUSY_BYTE * bytes)
      continue;
    builder_focus(builder, builder->nest->root);
    /* Smaller calls keep their output in the cache. */
    if (decide_whether(builder, TOPIC_FUSION, arena_format(builder->arena, "stream %s", array->name), "stream",
                       bytes > cache / 2))
      builder_try(builder, "stream array=%s above=%.0f", array->name, fmin(fmin(bytes, cache) / 2, INT32_MAX));
  }
}

bool is_streamed(const Builder *builder, const Stream *stream) {
  FOR_EACH (step, builder->nest->streams)
    if (strings_equal(step_text(step, "array", NULL), stream->symbol->name))
      return true;
  return false;
}

bool stream_is_distant(const Builder *builder, const Band *band, const Stream *stream) {
  const Problem *problem = builder->problem;
  FOR_EACH (array, builder->nest->kernel->parameters)
    if (strings_equal(array->name, stream->symbol->name))
      return stream->read && !band_is_dense(band) &&
             (int64_t)problem->arguments[array_index].bytes > problem->machine.cache_bytes[2] / 2;
  return false;
}

/* In iterations of the outer loop; 0 if the hardware needs no help. */
static double iterations_ahead(const Builder *builder, const Stream *stream, int inner, Sweep sweep) {
  double line = builder->problem->machine.line_bytes;
  double run = (double)sweep.run * stream->bytes;
  Motion along = stream_motion(stream, inner);
  Motion across = stream_motion(stream, sweep.outer);
  if (along == MOTION_FAR && across == MOTION_UNIT && sweep.run > LARGEST_WINDOW)
    return line / stream->bytes;
  return along == MOTION_UNIT && across == MOTION_FAR && run >= line && run <= SHORT_RUN_BYTES
             ? LINES_AHEAD * line / run
             : 0;
}

void decide_prefetches(Builder *builder, const Band *band, const RegisterTile *tile, Sweep sweep) {
  FOR_EACH (stream, band->streams) {
    double ahead = iterations_ahead(builder, &stream, tile->inner, sweep);
    if (ahead == 0 || !builder_allows(builder, "prefetch") || !stream_is_distant(builder, band, &stream))
      continue;
    int64_t turns = (int64_t)ceil(ahead / (double)register_span(tile, sweep.outer));
    Option options[] = {{"near", turns, 1}, {NONE, 0, 1.05}, {"far", 2 * turns, 1.05}};
    const char *name = arena_format(builder->arena, "prefetch %s %d", stream.symbol->name, stream_index);
    turns = decide(builder, TOPIC_LAYOUT, name, (OptionList){options, COUNT_OF(options), 0}).number;
    if (turns > 0)
      builder_try(builder, "prefetch array=%s loop=%s distance=%" PRId64, stream.symbol->name, sweep.handle, turns);
  }
}

void decide_row_prefetches(Builder *builder, const Band *band) {
  if (band->single || band->count != 2 || !builder_allows(builder, "prefetch"))
    return;
  StringList arrays = {0};
  FOR_EACH (stream, band->streams)
    if (stream_is_distant(builder, band, &stream) && stream_motion(&stream, 0) == MOTION_FAR &&
        stream_motion(&stream, 1) == MOTION_UNIT && strings_find(arrays, stream.symbol->name) < 0)
      PUSH(builder->arena, &arrays, stream.symbol->name);
  if (arrays.count > 0 && decide_whether(builder, TOPIC_LAYOUT, "prefetch rows", "prefetch", false))
    FOR_EACH (array, arrays)
      builder_try(builder, "prefetch array=%s loop=%s distance=1", array, band->axes[0].handle);
}
