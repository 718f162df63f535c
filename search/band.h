/* A band is a path of loops around some statements, summed up by what the cost models need. */
#pragma once

#include "search/builder.h"
#include "transforms/describe.h"

enum { NO_AXIS = -1, MAX_AXES = 10, LARGEST_WINDOW = 8, LONGEST_UNTILED_SUM = 300 };

typedef struct {
  const char *handle;
  int64_t extent;
  Carries carries; /* were it the band's outermost loop */
  bool uneven;     /* its range, or the work in its iterations, varies much */
  bool sloped;     /* the work varies even within one run of the band */
  bool reduces;    /* it revisits every array element that the statements write */
} Axis;

/* The accesses to one array that move alike. */
typedef struct {
  const Symbol *symbol;
  bool read, written;
  bool conditional; /* whether it is read depends on data */
  bool rides;       /* it is combined with a stream that moves more, whose buffer can hold the result */
  ExprList loads;   /* the distinct ones */
  int bytes, rank;
  int64_t strides[MAX_AXES][MAX_RANK];
} Stream;

typedef struct {
  int count;
  int element_bytes;   /* the widest that is computed with */
  Axis axes[MAX_AXES]; /* outermost first */
  LIST(Stream) streams;
  NumberList reads;   /* the stream of each read, in the order in which `pack` counts them */
  SymbolList written; /* the arrays, by any statement under the outermost loop */
  const Node *innermost;
  Carries innermost_carries; /* where it stands now */
  int depth;                 /* of the outermost loop */
  int movable;               /* how many of the outer loops are nested with nothing between them */
  bool single;               /* no other loop stands beside these, or inside them */
  bool perfect;              /* and all the statements are in the innermost */
  bool pinned;               /* a lone loop whose bounds depend on data */
  bool triangular;           /* its iterations fill much less than a box */
  double points;             /* iterations in all, over the whole run */
  double entries;            /* how often the outermost loop starts */
  double operations;         /* at each point, in additions */
} Band;

/* From `loop` down to its busiest statement, or as far as loops can be reordered. */
Band band_of(const Builder *builder, const Node *loop);
/* The same, but down to `inner`. */
Band band_between(const Builder *builder, const Node *loop, const Node *inner);
const Node *busiest_loop(const Builder *builder, StringList handles);

typedef enum {
  MOTION_NONE,
  MOTION_UNIT,    /* to the next element */
  MOTION_NEAR,    /* along a row */
  MOTION_FAR,     /* across rows */
  MOTION_UNKNOWN, /* depends on data */
} Motion;

Motion stream_motion(const Stream *stream, int axis);
/* Whether the axis goes to the next element of a row, or to the one before. */
bool stream_steps_along_row(const Stream *stream, int axis);
/* How many of the stream's rows the next iteration of the axis reads again, as a stencil's neighbours do. */
int stream_overlap(Arena *arena, const Stream *stream, int axis);
/* The bytes that a tile touches. `sizes` has one for each axis; NULL means the whole band. */
double stream_footprint(const Band *band, const Stream *stream, const int64_t *sizes);
double band_footprint(const Band *band, const int64_t *sizes);
/* Whether the axis jumps between long rows of an array that is far too large for a core's caches. */
bool stream_leaps(const Builder *builder, const Band *band, const Stream *stream, int axis);
/* How many iterations of the band touch the same element of the stream. */
double stream_reuse(const Band *band, const Stream *stream);
/* The least of those. */
double band_reuse(const Band *band);
/* Whether every array is used many times over, so that arithmetic can bound the speed rather than memory. */
bool band_is_dense(const Band *band);
/* Without the short sums at its inner end, such as a stencil's window. */
Band band_without_window(const Builder *builder, Band band);
/* How many of its loops could run on threads, were they outermost. */
int count_free(const Band *band);
/* The outermost loop of that kind that an interchange can bring to the top, or NO_AXIS. */
int find_movable(const Builder *builder, const Band *band, bool independent);
/* Whether iterations of the axis may update the same element, depending on data. Lanes would do that one by one. */
bool band_scatters(const Band *band, int axis);
/* Whether some stream stays in place along the axis. */
bool axis_reuses(const Band *band, int axis);
/* Whether its only dependences are between updates of the same element. */
bool band_only_sums(const Band *band);
/* Fills `order` with the axes, those that jump furthest in memory first. Loops that carry dependences keep theirs. */
void band_memory_order(const Band *band, int *order);
/* Puts the loops that carry dependences back in their own order, in the places that they hold. */
void band_keep_order(const Band *band, int *order);
/* The work in one run of a loop, in units of what it takes to repay starting threads. */
double loop_weight(const Builder *builder, const Node *loop);
bool worth_threads(const Builder *builder, const Node *loop);
