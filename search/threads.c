#include "search/threads.h"

#include "search/tiling.h"

#include <math.h>

enum { PACKING_COST = 12 }; /* of copying an element, in uses of it */

typedef struct {
  Builder *builder;
  const Band *band;
  const RegisterTile *tile;
  double start; /* the cost of starting threads. Costs are shares of the serial time */
  OptionList options;
  LIST(Threading) threadings;
} Menu;

bool may_thread(const Builder *builder, Scope scope) {
  return !scope.threaded && !scope.lanes && builder->problem->machine.threads > 1;
}

/* The parts of a panel hand their rows to each other, from one core's cache to another's. */
double threads_overhead(const Builder *builder, const Node *loop, Scope scope) {
  return (scope.in_panel ? 4 : 0.5) / fmax(loop_weight(builder, loop), 0.01);
}

int team_along(const Builder *builder, Threading threading, int axis) {
  return axis == threading.axis      ? threading.team
         : axis == threading.partner ? builder->problem->machine.threads / threading.team
                                     : 1;
}

/* A panel of a solver is short next to the triangle that it is part of. */
bool is_uneven(const Band *band, int axis) {
  return band->axes[axis].uneven && band->axes[axis].extent > LARGEST_PANEL;
}

static bool can_thread(const Menu *menu, int axis) {
  const Axis *loop = &menu->band->axes[axis];
  return axis < menu->band->movable && loop->carries != CARRIES_DEPENDENCE &&
         loop->extent > register_span(menu->tile, axis);
}

/* The part of the axis that the busiest thread takes. */
static double busiest_share(const Menu *menu, int axis, int team) {
  double strips = ceil((double)menu->band->axes[axis].extent / (double)register_span(menu->tile, axis));
  return ceil(strips / team) / strips;
}

/* That, made dearer where threads divide a row that they write, and so contend for the lines where their parts meet. */
static double division_cost(const Menu *menu, int axis, int team) {
  const Band *band = menu->band;
  double share = busiest_share(menu, axis, team);
  double contention = 0;
  FOR_EACH (stream, band->streams)
    if (stream.written && stream.rank > 1 && stream_motion(&stream, axis) == MOTION_UNIT)
      contention =
          menu->builder->problem->machine.line_bytes / (share * stream.bytes * (double)band->axes[axis].extent);
  return share * (1 + contention) * (band->axes[axis].carries == CARRIES_REDUCTION ? 1.2 : 1);
}

/* Each thread reads, or packs, the whole of what its iterations share. */
static double repeated_work(const Menu *menu, int axis, int team) {
  const Band *band = menu->band;
  if (!band_is_dense(band) || !axis_reuses(band, axis))
    return 0;
  return PACKING_COST * (is_uneven(band, axis) ? UNEVEN_TILES : 1) /
         (busiest_share(menu, axis, team) * (double)band->axes[axis].extent);
}

static void offer(Menu *menu, const char *name, Threading threading, double cost) {
  PUSH(menu->builder->arena, &menu->options, (Option){name, menu->threadings.count, cost});
  PUSH(menu->builder->arena, &menu->threadings, threading);
}

static void offer_pair(Menu *menu, int axis, int partner, double factor) {
  int threads = menu->builder->problem->machine.threads;
  Threading best = {.axis = axis, .partner = partner};
  double least = INFINITY;
  for (int team = 2; team < threads; team++) {
    if (threads % team != 0)
      continue;
    double cost = division_cost(menu, axis, team) * division_cost(menu, partner, threads / team) *
                  (1.05 + repeated_work(menu, axis, team) + repeated_work(menu, partner, threads / team));
    if (cost < least) {
      least = cost;
      best.team = team;
    }
  }
  const Axis *axes = menu->band->axes;
  if (isfinite(least) && axes[axis].carries == CARRIES_NOTHING && axes[partner].carries == CARRIES_NOTHING)
    offer(menu, arena_format(menu->builder->arena, "%s and %s", axes[axis].handle, axes[partner].handle), best,
          menu->start + factor * least);
}

Threading decide_threading(Builder *builder, const Band *band, const RegisterTile *tile, const int *order, int sharing,
                           Scope scope) {
  int threads = builder->problem->machine.threads;
  Menu menu = {builder, band, tile,
               .start = threads_overhead(builder, builder_loop(builder, band->axes[0].handle), scope)};
  offer(&menu, NONE, (Threading){.axis = NO_AXIS, .partner = NO_AXIS}, 1);
  for (int place = 0; place < band->count; place++) {
    int axis = order[place];
    if (!can_thread(&menu, axis))
      continue;
    double depth = 1 + 0.04 * place;
    double cost = depth * division_cost(&menu, axis, threads);
    double repeated = repeated_work(&menu, axis, threads);
    const char *handle = band->axes[axis].handle;
    offer(&menu, handle, (Threading){axis, NO_AXIS, threads, false}, menu.start + cost * (1 + repeated));
    if (axis == sharing)
      offer(&menu, arena_format(builder->arena, "%s within", handle), (Threading){axis, NO_AXIS, threads, true},
            2 * menu.start + cost * (1.02 + repeated / 4));
    for (int later = place + 1; later < band->count && !band->triangular && builder_allows(builder, "collapse");
         later++)
      if (can_thread(&menu, order[later]))
        offer_pair(&menu, axis, order[later], depth);
  }
  return menu.threadings.items[decide(builder, TOPIC_LAYOUT, "threads", menu.options).number];
}

bool mark_parallel(Builder *builder, const char *handle, int64_t span, bool uneven) {
  /* Threads contend for each turn, and lose the rows that they had in cache, so turns must be long. */
  const Node *loop = builder_loop(builder, handle);
  double turns = (double)node_extent(builder, loop) / (double)span;
  uneven = uneven && turns > builder->problem->machine.threads && loop_weight(builder, loop) >= turns;
  bool dynamic = decide_whether(builder, uneven ? TOPIC_LAYOUT : TOPIC_DETAIL, "sharing", "dynamic", uneven);
  return builder_try(builder, "parallel loop=%s%s", handle, dynamic ? " schedule=dynamic" : "");
}
