/* Choosing what the innermost loop of a band keeps in registers. */
#pragma once

#include "search/band.h"
#include "search/space.h"

typedef struct {
  int inner;          /* the innermost axis. If it reduces, accumulators stay in registers across it */
  int vector, jammed; /* axes, or NO_AXIS. The vector axis may be jammed too, for several vectors */
  int width;          /* lanes in a vector; 1 without one */
  int vectors, jam;   /* jam factors of those two axes */
  bool diagonal;      /* its lanes are staggered rows */
  bool transposes;    /* if the innermost loop is unrolled by the width */
  double cost;        /* estimated cycles for each point */
} RegisterTile;

RegisterTile decide_register_tile(Builder *builder, const Band *band, Scope scope);
/* How many iterations of the axis one register tile covers. */
int64_t register_span(const RegisterTile *tile, int axis);
/* Of one vector whose lanes move so, in plain loads. */
double vector_access_cost(Motion motion, bool transposed, int width);
/* The cycles that each iteration of a loop with a recurrence waits for the one before. */
double chain_latency(const Band *band, int axis);
/* Lanes in a full vector of the band's elements. */
int native_width(const Builder *builder, const Band *band);
/* Whether copying the stream to a buffer could repay the copy. */
bool stream_packable(const Band *band, const Stream *stream);
