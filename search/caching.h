/* Deciding what to tell the caches about arrays that come from main memory. */
#pragma once

#include "search/registers.h"

/* Decides which large outputs to write past the caches. It comes before the nests' own decisions, which it sways. */
void decide_streaming(Builder *builder);
bool is_streamed(const Builder *builder, const Stream *stream);

/* Whether the band reads the stream from a parameter that crowds the last cache, and does little with it. */
bool stream_is_distant(const Builder *builder, const Band *band, const Stream *stream);

/* The two innermost loops of a scheduled band. */
typedef struct {
  int outer;          /* an axis; the inner one is the register tile's */
  const char *handle; /* of that one */
  int64_t run;        /* iterations of the inner one */
} Sweep;

/* Decides on prefetches where the hardware's own would not get going. It comes after the band's other steps. */
void decide_prefetches(Builder *builder, const Band *band, const RegisterTile *tile, Sweep sweep);
/* For a loop over rows with several stages: main memory would rest while the later ones work from the cache. */
void decide_row_prefetches(Builder *builder, const Band *band);
