#include "search/registers.h"

#include "ir/walk.h"
#include "search/caching.h"

#include <assert.h>
#include <math.h>

/* A generic out-of-order core. Only the order of the estimates matters: measurement settles the rest. */
static const double PORTS = 2;           /* for arithmetic, and as many for loads */
static const double LATENCY = 4;         /* of an addition, in cycles */
static const double RESTART = 100;       /* operations that could run while a loop waits for its own last stores */
static const double FOLD = 4;            /* operations to halve a vector of partial results */
static const double SPILLED_CHAIN = 2.5; /* how much longer an update takes through memory */
static const double NEAR_BANDWIDTH = 24; /* bytes in a cycle from the second cache */
static const double FAR_BANDWIDTH = 6;   /* and from beyond it */
static const double MINOR_SHARE = 0.05;  /* of the kernel's work */

enum {
  USUAL_TRIPS = 256, /* of a loop inside a cache tile */
  CACHE_WAYS = 8,
  STREAMED_ROWS = 4, /* whose lines the core can assemble at once */
};

/* A stream, as the model sees it. */
typedef struct {
  Motion motion[MAX_AXES];
  int overlap[MAX_AXES];
  bool read, written, packable, streamed, distant;
  double copies, reuse;
  double cycles; /* to bring in one element */
} Operand;

typedef struct {
  Builder *builder;
  const Band *band;
  Scope scope;
  bool dense;
  double copies;    /* that jammed loops around make of each tile */
  double registers; /* for each of those */
  LIST(Operand) operands;
  LIST(RegisterTile) tiles;
} Chart;

int64_t register_span(const RegisterTile *tile, int axis) {
  return axis == tile->vector ? tile->width * tile->vectors : axis == tile->jammed ? tile->jam : 1;
}

int native_width(const Builder *builder, const Band *band) {
  int width = builder->problem->machine.vector_bytes / band->element_bytes;
  return width < 2 ? 2 : width > MAX_LANES ? MAX_LANES : width;
}

bool stream_packable(const Band *band, const Stream *stream) {
  double revisits = 1;
  for (int axis = 0; axis < band->count; axis++) {
    Motion motion = stream_motion(stream, axis);
    if (motion == MOTION_UNKNOWN)
      return false;
    revisits *= motion == MOTION_NONE ? (double)band->axes[axis].extent : 1;
  }
  if (symbols_contain(band->written, stream->symbol) && !(band->perfect && band_only_sums(band)))
    return false;
  return !stream->written && !stream->conditional && !stream->rides && stream->symbol->extents.count > 0 &&
         revisits >= 8 && band_is_dense(band);
}

static Operand operand_of(const Chart *chart, const Stream *stream) {
  const int64_t *caches = chart->builder->problem->machine.cache_bytes;
  double bytes = stream_footprint(chart->band, stream, NULL);
  Operand operand = {.read = stream->read,
                     .written = stream->written,
                     .packable = !chart->scope.lanes && stream_packable(chart->band, stream),
                     .streamed = is_streamed(chart->builder, stream),
                     .distant = !stream->written && stream_is_distant(chart->builder, chart->band, stream),
                     .copies = stream->loads.count,
                     .reuse = stream_reuse(chart->band, stream)};
  if (bytes > (double)caches[0])
    operand.cycles = stream->bytes / (bytes > (double)caches[1] ? FAR_BANDWIDTH : NEAR_BANDWIDTH);
  for (int axis = 0; axis < chart->band->count; axis++) {
    operand.motion[axis] = stream_motion(stream, axis);
    operand.overlap[axis] = stream_overlap(chart->builder->arena, stream, axis);
  }
  return operand;
}

static Motion motion_along(const Operand *operand, int axis) {
  return axis == NO_AXIS ? MOTION_NONE : operand->motion[axis];
}

/* Whether each lane of each vector keeps a partial result of it. */
static bool has_partials(const Operand *operand, const RegisterTile *tile) {
  return operand->written && tile->vector != NO_AXIS && operand->motion[tile->vector] == MOTION_NONE;
}

/* How many registers' worth of the operand a tile touches. Jammed neighbours in a stencil share some of theirs. */
static double registers_of(const Operand *operand, const RegisterTile *tile) {
  double across = motion_along(operand, tile->vector) || has_partials(operand, tile) ? tile->vectors : 1;
  double down = motion_along(operand, tile->jammed) ? tile->jam : 1;
  return across * (operand->copies * down - (down > 1 ? (down - 1) * operand->overlap[tile->jammed] : 0));
}

/* Vectors across rows can be loaded along them and transposed, given as many neighbouring columns as lanes. */
static bool transposes_along(const Operand *operand, const RegisterTile *tile, int axis) {
  return motion_along(operand, tile->vector) == MOTION_FAR && !operand->packable && axis != tile->vector &&
         motion_along(operand, axis) == MOTION_UNIT;
}

double vector_access_cost(Motion motion, bool transposed, int width) {
  if (transposed)
    return 1 + log2(width);
  return motion <= MOTION_UNIT ? 1 : motion == MOTION_NEAR ? 3 : 1.5 * width;
}

static double access_cost(const Operand *operand, const RegisterTile *tile) {
  /* Of a diagonal's neighbours, one is transposed and the others are shuffled. */
  if (tile->diagonal && motion_along(operand, tile->vector) == MOTION_FAR)
    return vector_access_cost(MOTION_FAR, true, tile->width) * (operand->read + operand->written) / operand->copies;
  Motion motion = operand->packable ? MOTION_UNIT : motion_along(operand, tile->vector);
  bool transposed = transposes_along(operand, tile, tile->inner) ||
                    (transposes_along(operand, tile, tile->jammed) && tile->jam % tile->width == 0);
  return vector_access_cost(motion, transposed, tile->width) * (operand->read + 2 * operand->written);
}

/* Prefetchers follow long runs. Walking across rows defeats them, more so if no lanes run along the row. */
static double traffic_cost(const Operand *operand, const RegisterTile *tile) {
  double cycles = operand->cycles / operand->reuse;
  if (operand->packable)
    return cycles + (motion_along(operand, tile->vector) > MOTION_UNIT ? 1.5 : 1) / operand->reuse;
  if (operand->streamed && operand->motion[tile->inner] >= MOTION_FAR)
    return 8 * cycles; /* parts of lines go to memory one by one */
  if (operand->streamed && motion_along(operand, tile->jammed) == MOTION_FAR)
    return cycles * fmax(1, (double)tile->jam / STREAMED_ROWS);
  if (operand->motion[tile->inner] < MOTION_FAR)
    return cycles;
  return cycles * (motion_along(operand, tile->vector) == MOTION_UNIT ? 1.4 : 4);
}

/* A long sum over few rows at a time keeps too few lines on their way from main memory. */
static double waiting_cost(const Chart *chart, const RegisterTile *tile, double rows) {
  const Axis *inner = &chart->band->axes[tile->inner];
  double cycles = 0;
  FOR_EACH (operand, chart->operands)
    if (operand.distant && inner->reduces && inner->extent > LARGEST_WINDOW)
      cycles += operand.cycles / operand.reuse;
  return 0.5 * cycles / fmax(1, rows);
}

/* The share of lanes that edges waste. A partial strip costs as much as a whole one. */
static double edge_factor(const Band *band, const RegisterTile *tile, int axis) {
  if (axis == NO_AXIS)
    return 1;
  double extent = (double)band->axes[axis].extent;
  double span = (double)register_span(tile, axis);
  return (ceil(extent / span) + (fmod(extent, span) > 0 ? 0.3 : 0)) * span / extent;
}

static double trips_in_registers(const Band *band, const RegisterTile *tile) {
  double trips = 1;
  for (int axis = 0; axis < band->count; axis++)
    if (axis == tile->inner || (band->axes[tile->inner].reduces && band->axes[axis].reduces))
      trips *= (double)band->axes[axis].extent / (double)register_span(tile, axis);
  return fmax(1, fmin(band->axes[tile->inner].sloped ? trips / 2 : trips, USUAL_TRIPS));
}

static bool axis_sums(const Band *band, int axis) {
  return band->axes[axis].reduces || band->axes[axis].carries == CARRIES_REDUCTION;
}

/* A sum's chain is one addition long. Of any other recurrence, assume most of the operations. */
double chain_latency(const Band *band, int axis) {
  return LATENCY * (axis_sums(band, axis) ? 1.25 : 1 + 0.8 * band->operations);
}

/* Whether each run of the innermost loop needs what the run before it stored, as in a solver's triangle, or a
 * row that is summed into. */
static bool waits_between_runs(const Band *band, const RegisterTile *tile) {
  if (band->count == 2 && band->axes[!tile->inner].reduces)
    return true;
  for (int axis = 0; axis < band->count; axis++)
    if (axis != tile->inner && band->axes[axis].carries == CARRIES_DEPENDENCE)
      return band->triangular && !band->perfect;
  return false;
}

static double tile_cost(const Chart *chart, const RegisterTile *tile) {
  const Band *band = chart->band;
  double copies = tile->vectors * tile->jam;
  double trips = trips_in_registers(band, tile);
  double loads = 0;
  double entry = 6 + waits_between_runs(band, tile) * RESTART;
  double held = 1;
  double largest = 0; /* the operand with most registers passes through one of them */
  double traffic = 0;
  double rows = 0; /* that are walked at once */
  bool folds = false;
  FOR_EACH (operand, chart->operands) {
    double registers = registers_of(&operand, tile);
    bool stays = operand.motion[tile->inner] == MOTION_NONE;
    *(stays ? &entry : &loads) += registers * access_cost(&operand, tile);
    folds |= has_partials(&operand, tile);
    entry += has_partials(&operand, tile) * registers / tile->vectors * FOLD * log2(tile->width);
    if (stays || registers < copies * operand.copies) {
      held += stays ? registers : registers / operand.copies;
      largest = stays ? largest : fmax(largest, registers / operand.copies);
    }
    traffic += traffic_cost(&operand, tile);
    if (!operand.packable && !stays && motion_along(&operand, tile->jammed) == MOTION_FAR)
      rows += tile->jam;
    if (transposes_along(&operand, tile, tile->inner))
      rows += tile->width * tile->vectors;
  }
  double spilled = fmax(0, held - largest - chart->registers);
  loads += 3 * spilled;
  double arithmetic = band->operations * copies;
  bool chained = band->axes[tile->inner].carries != CARRIES_NOTHING && tile->inner != tile->vector;
  double latency = chained || axis_sums(band, tile->inner) ? chain_latency(band, tile->inner) / chart->copies : 0;
  if (folds && spilled > 0)
    latency *= SPILLED_CHAIN;
  traffic += waiting_cost(chart, tile, rows);
  double cycles = fmax(fmax(arithmetic, loads) / PORTS, latency) + 0.15 * loads + 0.3 + entry / PORTS / trips;
  cycles *= edge_factor(band, tile, tile->vector) * edge_factor(band, tile, tile->jammed);
  /* Large bodies take long to compile, which a nest with little of the work does not repay. Many rows crowd the
   * prefetchers and the cache's ways. */
  double size = (arithmetic + loads) / chart->registers * fmin(30, fmax(1, MINOR_SHARE / chart->builder->share));
  double crowding = (chart->dense ? 0.012 : 0.06) * size + 0.003 * rows + 0.03 * fmax(0, rows - CACHE_WAYS);
  return (cycles / (copies * tile->width) + traffic) * (1 + crowding);
}

static bool is_last_ordered(const Band *band, int axis) {
  for (int later = axis + 1; later < band->count; later++)
    if (band->axes[later].carries != CARRIES_NOTHING)
      return false;
  return true;
}

static bool can_be_innermost(const Band *band, int axis) {
  return axis == band->count - 1 ||
         (band->perfect && (band->axes[axis].carries == CARRIES_NOTHING || is_last_ordered(band, axis)));
}

/* Staggered rows can run in lanes, which then lie along a diagonal. Only `carry` makes that fast. */
static bool is_diagonal(const Chart *chart, int vector, int inner) {
  return chart->scope.staggered && inner == chart->band->count - 1 && vector == inner - 1 && vector != NO_AXIS &&
         builder_allows(chart->builder, "carry") && builder_allows(chart->builder, "unroll");
}

static bool can_vectorize(const Chart *chart, int axis, int inner) {
  const Band *band = chart->band;
  if (chart->scope.width || !builder_allows(chart->builder, "vectorize") || band->axes[axis].extent < 2 ||
      band_scatters(band, axis))
    return false;
  if (band->axes[axis].carries == CARRIES_NOTHING)
    return axis == inner || band->axes[inner].carries != CARRIES_NOTHING;
  if (!is_diagonal(chart, axis, inner)) {
    if (axis != inner || (band->axes[axis].carries == CARRIES_DEPENDENCE && axis < band->count - 1))
      return false;
    if (band->axes[axis].carries == CARRIES_REDUCTION || band->innermost_carries != CARRIES_DEPENDENCE)
      return true;
  }
  /* Lanes may still respect what it carries: reads ahead of the writes, or a distance longer than a vector. */
  Checkpoint before = builder_checkpoint(chart->builder);
  bool legal = !band->axes[axis].reduces && builder_try(chart->builder, "vectorize loop=%s width=%d",
                                                        band->axes[axis].handle, native_width(chart->builder, band));
  builder_undo(chart->builder, before);
  return legal;
}

/* Jamming sinks lanes past the loops inside, so a loop that carries dependences must be permutable with those. */
static bool can_jam(const Chart *chart, int axis) {
  const Builder *builder = chart->builder;
  const Band *band = chart->band;
  if (!builder_allows(builder, "unroll_and_jam") || band->axes[axis].extent < 2)
    return false;
  for (int later = axis + 1; later < band->count && band->axes[axis].carries != CARRIES_NOTHING; later++) {
    int64_t factor = 0;
    if (band->axes[later].carries != CARRIES_NOTHING &&
        (!loop_skew_factor(builder->nest, builder_loop(builder, band->axes[later].handle),
                           builder_loop(builder, band->axes[axis].handle), &factor) ||
         factor != 0))
      return false;
  }
  return true;
}

/* Copies that share nothing and hide no latency only make the code longer. */
static bool jam_helps(const Chart *chart, int axis, int inner) {
  FOR_EACH (operand, chart->operands)
    if (operand.motion[axis] == MOTION_NONE || operand.overlap[axis] > 0 || operand.motion[inner] >= MOTION_FAR)
      return true;
  return chart->band->axes[inner].carries != CARRIES_NOTHING;
}

/* The factors that fit the axis, or just 1. */
static NumberList factors_for(const Chart *chart, NumberList usual, int axis, int width) {
  NumberList factors = {0};
  NumberList offered = builder_numbers(chart->builder, TOPIC_JAM, usual);
  FOR_EACH (factor, offered)
    if (axis != NO_AXIS && builder_allows(chart->builder, "unroll_and_jam") &&
        (factor - 1) * width < chart->band->axes[axis].extent)
      PUSH(chart->builder->arena, &factors, factor);
  if (factors.count == 0)
    PUSH(chart->builder->arena, &factors, 1);
  return factors;
}

static void add_factors(Chart *chart, RegisterTile tile) {
  NumberList across = factors_for(chart, NUMBERS(1, 2, 3, 4, 6, 8), tile.vector, tile.width);
  NumberList down = factors_for(chart, NUMBERS(2, 3, 4, 5, 6, 8, 10, 12, 14, 16), tile.jammed, 1);
  int64_t most = chart->builder->problem->machine.vector_registers;
  /* A transposition is unrolled by the width too, and each of its squares takes that many registers. */
  FOR_EACH (operand, chart->operands)
    tile.transposes |= transposes_along(&operand, &tile, tile.inner);
  most = tile.transposes ? 2 * most / tile.width : most;
  FOR_EACH (vectors, across)
    FOR_EACH (jam, down) {
      if (vectors * jam > most && (vectors_index > 0 || jam_index > 0))
        continue;
      tile.vectors = (int)vectors;
      tile.jam = (int)jam;
      tile.cost = tile_cost(chart, &tile);
      PUSH(chart->builder->arena, &chart->tiles, tile);
    }
}

/* A transposition writes as many rows at once as it has lanes, and only a few can be streamed. */
static int width_along(const Chart *chart, int vector) {
  int width = native_width(chart->builder, chart->band);
  bool streams = false;
  bool crosses = false;
  FOR_EACH (operand, chart->operands) {
    streams |= operand.streamed;
    crosses |= motion_along(&operand, vector) == MOTION_FAR && !operand.packable;
  }
  return vector == NO_AXIS ? 1 : streams && crosses && width > STREAMED_ROWS ? STREAMED_ROWS : width;
}

static void list_tiles(Chart *chart) {
  const Band *band = chart->band;
  bool jammable[MAX_AXES] = {0};
  for (int axis = 0; axis < band->count; axis++)
    jammable[axis] = band->count > 1 && can_jam(chart, axis);
  for (int inner = band->count - 1; inner >= 0; inner--) {
    if (!can_be_innermost(band, inner) || (inner < band->count - 1 && !builder_allows(chart->builder, "interchange")))
      continue;
    for (int vector = band->count - 1; vector >= NO_AXIS; vector--) {
      if (vector != NO_AXIS && !can_vectorize(chart, vector, inner))
        continue;
      for (int jammed = NO_AXIS; jammed < band->count; jammed++)
        if (jammed == NO_AXIS ||
            (jammable[jammed] && jammed != vector && jammed != inner && jam_helps(chart, jammed, inner) &&
             !(band->axes[jammed].reduces && band->axes[inner].reduces)))
          add_factors(chart, (RegisterTile){inner, vector, jammed, width_along(chart, vector),
                                            .diagonal = is_diagonal(chart, vector, inner)});
    }
  }
}

static const char *axis_name(const Band *band, int axis) {
  return axis == NO_AXIS ? "no loop" : band->axes[axis].handle;
}

typedef enum { ASPECT_FORM, ASPECT_JAMMED, ASPECT_FACTORS } Aspect;

static int64_t aspect_of(const RegisterTile *tile, Aspect aspect) {
  switch (aspect) {
  case ASPECT_FORM: return tile->inner * (MAX_AXES + 1) + tile->vector + 1;
  case ASPECT_JAMMED: return tile->jammed;
  default: return tile->jam * 1000 + tile->vectors;
  }
}

static const char *aspect_name(const Chart *chart, const RegisterTile *tile, Aspect aspect) {
  Arena *arena = chart->builder->arena;
  switch (aspect) {
  case ASPECT_FORM:
    return arena_format(arena, "%s %s", axis_name(chart->band, tile->inner), axis_name(chart->band, tile->vector));
  case ASPECT_JAMMED: return axis_name(chart->band, tile->jammed);
  default: return arena_format(arena, "%dx%d", tile->jam, tile->vectors);
  }
}

/* Decides one aspect, with each option at the cost of its best tile, and keeps the tiles that agree. */
static void narrow(Builder *builder, Chart *chart, Aspect aspect, Topic topic, const char *name) {
  OptionList options = {0};
  FOR_EACH (tile, chart->tiles) {
    int index = 0;
    while (index < options.count && options.items[index].number != aspect_of(&tile, aspect))
      index++;
    if (index == options.count)
      PUSH(builder->arena, &options, (Option){aspect_name(chart, &tile, aspect), aspect_of(&tile, aspect), tile.cost});
    options.items[index].cost = fmin(options.items[index].cost, tile.cost);
  }
  int64_t chosen = decide(builder, topic, name, options).number;
  int kept = 0;
  FOR_EACH (tile, chart->tiles)
    if (aspect_of(&tile, aspect) == chosen)
      chart->tiles.items[kept++] = tile;
  chart->tiles.count = kept;
}

RegisterTile decide_register_tile(Builder *builder, const Band *band, Scope scope) {
  Chart chart = {.builder = builder, .band = band, .scope = scope, .dense = band_is_dense(band)};
  chart.copies = fmax(1, scope.jam);
  chart.registers = builder->problem->machine.vector_registers / chart.copies;
  FOR_EACH (stream, band->streams)
    if (!stream.rides || scope.lanes)
      PUSH(builder->arena, &chart.operands, operand_of(&chart, &stream));
  list_tiles(&chart);
  narrow(builder, &chart, ASPECT_FORM, TOPIC_STRUCTURE, "innermost and vector loops");
  narrow(builder, &chart, ASPECT_JAMMED, TOPIC_LAYOUT, "jammed loop");
  narrow(builder, &chart, ASPECT_FACTORS, TOPIC_JAM, "jam factors");
  assert(chart.tiles.count > 0); /* the nest as it stands is always among them */
  RegisterTile tile = chart.tiles.items[0];
  if (tile.vector != NO_AXIS) {
    int64_t extent = band->axes[tile.vector].extent;
    NumberList widths = tile.width > 2 ? NUMBERS(tile.width, tile.width / 2) : NUMBERS(tile.width);
    tile.width = (int)decide_number(builder, TOPIC_WIDTH, "width", widths, extent < tile.width ? extent : tile.width);
  }
  return tile;
}
