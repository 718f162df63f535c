#include "search/space.h"

#include "ir/text.h"
#include "search/blocking.h"
#include "search/branch.h"
#include "search/caching.h"
#include "search/config.h"
#include "search/normalise.h"
#include "search/registers.h"
#include "search/rows.h"
#include "search/threads.h"
#include "search/tiling.h"

#include <inttypes.h>
#include <math.h>

typedef enum {
  STRUCTURE_NONE,
  STRUCTURE_PART, /* distribute, but only between the nests inside */
  STRUCTURE_DISTRIBUTE,
  STRUCTURE_SEPARATE, /* distribute, also between statements */
  STRUCTURE_BAND,
  STRUCTURE_ROWS,
  STRUCTURE_INSIDE,
  STRUCTURE_SKEW,
  STRUCTURE_SPLIT,
  STRUCTURE_PIVOT,
  STRUCTURE_STRIPS,
  STRUCTURE_SWAP,
  STRUCTURE_JOIN,
  STRUCTURE_THREADS,
} Structure;

enum {
  BLOCKING_REUSE = 100, /* repays the extra passes over memory that distribution makes */
  LEAST_STRIPPED = 64,

  SMALL_PARAMETER = 16,
  TINY_WORK = 2000000, /* in a kernel this short, loop control and edges are a good part of the time */
};

static void schedule_node(Builder *builder, const Node *node, Scope scope) {
  if (node->kind == NODE_LOOP && node->handle && is_overlapped(node->handle)) {
    schedule_overlapped(builder, node->handle, scope);
  } else if (node->kind == NODE_LOOP && node->handle) {
    scope.settled = is_fused(node->handle);
    scope.unfused |= scope.settled;
    schedule_loop(builder, node->handle, scope);
  } else if (node->kind != NODE_LOOP) {
    FOR_EACH (child, node->children)
      schedule_node(builder, child, scope);
  }
}

void schedule_children(Builder *builder, const Node *parent, Scope scope) {
  if (!scope.tiled && !scope.unfused)
    fuse_children(builder, parent);
  NodeList children = builder_node(builder, parent)->children;
  FOR_EACH (child, children)
    schedule_node(builder, child, scope);
}

void schedule_parts(Builder *builder, StringList handles, Scope scope) {
  scope.settled = true;
  FOR_EACH (handle, handles)
    schedule_loop(builder, handle, scope);
}

/* Two loops that both carry dependences may still be permutable, and the outer one free once it is inside. */
static bool swap_inner_loops(Builder *builder, const Band *band) {
  for (int axis = 0; axis < band->count; axis++)
    if (band->axes[axis].carries == CARRIES_NOTHING)
      return false;
  if (!band->perfect || band->count < 2 || band->innermost_carries == CARRIES_NOTHING ||
      band->axes[band->count - 2].carries != CARRIES_DEPENDENCE)
    return false;
  const char *outer = band->axes[band->count - 2].handle;
  return builder_try(builder, "interchange loops=%s,%s", band->axes[band->count - 1].handle, outer) &&
         band_of(builder, builder_loop(builder, outer)).axes[0].carries == CARRIES_NOTHING;
}

static bool walks_across_rows(const Band *band, int axis) {
  FOR_EACH (stream, band->streams)
    if (stream_motion(&stream, axis) >= MOTION_FAR)
      return true;
  return false;
}

static bool swapping_frees(Builder *builder, const Band *band) {
  Checkpoint before = builder_checkpoint(builder);
  bool frees = swap_inner_loops(builder, band);
  builder_undo(builder, before);
  return frees;
}

/* It pays unless what is left inside then writes down columns. 0 if no loop is freed. */
static double joining_cost(Builder *builder, const char *handle) {
  Checkpoint before = builder_checkpoint(builder);
  const char *joined = join_free_loops(builder, handle);
  Band band = joined ? band_of(builder, builder_loop(builder, joined)) : (Band){0};
  double cost = joined ? 0.6 : 0;
  FOR_EACH (stream, band.streams)
    cost = stream.written && stream_leaps(builder, &band, &stream, band.count - 1) ? 1 : cost;
  builder_undo(builder, before);
  return cost;
}

static StringList distribute_as(Builder *builder, const char *handle, Structure structure) {
  return structure == STRUCTURE_PART ? part_nests(builder, handle)
                                     : distribute(builder, handle, structure == STRUCTURE_SEPARATE);
}

/* Tries the distribution out. It pays if it frees a loop, or lets a dense nest be blocked. 0 if nothing can be cut. */
static double distribution_cost(Builder *builder, const Band *whole, Structure structure, int *parts) {
  Checkpoint before = builder_checkpoint(builder);
  StringList handles = distribute_as(builder, whole->axes[0].handle, structure);
  double cost = 0;
  if (handles.count > *parts) {
    *parts = handles.count;
    Band band = band_of(builder, busiest_loop(builder, handles));
    bool misordered = false;
    FOR_EACH (stream, band.streams)
      misordered |= (stream_motion(&stream, band.count - 1) == MOTION_FAR && stream_reuse(&band, &stream) < 2 &&
                     band.axes[band.count - 1].extent > LARGEST_WINDOW) ||
                    stream_leaps(builder, &band, &stream, band.count - 1);
    /* A lone path of loops can be blocked as it stands, if less well. */
    bool reuses = band_reuse(&band) >= (whole->single ? BLOCKING_REUSE : BLOCKING_REUSE / 4);
    bool unblocks = band.perfect && !whole->perfect && (reuses || misordered);
    bool frees = count_free(&band) > count_free(whole) && whole->axes[0].carries == CARRIES_DEPENDENCE;
    frees |= whole->count == 1 && band_scatters(whole, 0) && band.axes[0].carries == CARRIES_NOTHING;
    frees |= !whole->perfect && swapping_frees(builder, &band);
    cost = (unblocks ? 0.63 : frees ? 0.7 : 1.1) * (1 + 0.05 * (structure - STRUCTURE_PART));
  }
  builder_undo(builder, before);
  return cost;
}

/* A triangle of sums in which no loop is free, with work enough for threads on a wavefront of its tiles. */
static bool is_large_recurrence(const Builder *builder, const Band *band) {
  return band->triangular && band->count > 2 && count_free(band) == 0 &&
         worth_threads(builder, builder_loop(builder, band->axes[0].handle));
}

/* It pays if the loop returns to data that will have left the cache, or if nothing inside is free for threads. */
static double skewing_cost(const Builder *builder, const Band *band) {
  const Machine *machine = &builder->problem->machine;
  double revisited = 0;
  FOR_EACH (stream, band->streams)
    if (stream_motion(&stream, 0) == MOTION_NONE && band->axes[0].extent >= 4)
      revisited += stream_footprint(band, &stream, NULL);
  bool overflows = revisited > 2.0 * machine->threads * (double)machine->cache_bytes[1];
  bool bound = band_of(builder, builder_loop(builder, band->axes[1].handle)).axes[0].carries == CARRIES_DEPENDENCE;
  if (!overflows && !bound)
    return 2;
  bool threads = !band->triangular && worth_threads(builder, builder_loop(builder, band->axes[0].handle));
  return threads || is_large_recurrence(builder, band) ? 0.9 : 1.2;
}

/* A part of a panel may be a solver again, along a loop that is longer than any panel. */
static bool is_solver(const Builder *builder, const Band *band, Scope scope) {
  int axis = find_movable(builder, band, false);
  return !band_only_sums(band) && band->triangular && axis != NO_AXIS && axis < band->count - 1 &&
         band->axes[axis].extent >= (scope.in_panel ? LARGEST_PANEL + 1 : LEAST_STRIPPED) &&
         builder_allows(builder, "split");
}

/* Whether the loop stays on one row or column of what the loops inside it, which are not free, update. */
static bool has_pivot(const Builder *builder, const Band *band) {
  if (!band->axes[0].reduces || band->count < 2 || band->triangular || !builder_allows(builder, "split") ||
      band_of(builder, builder_loop(builder, band->axes[1].handle)).axes[0].carries != CARRIES_DEPENDENCE)
    return false;
  FOR_EACH (stream, band->streams)
    FOR_EACH (written, band->streams)
      if (written.written && written.symbol == stream.symbol && stream_motion(&stream, 0) != MOTION_NONE)
        return true;
  return false;
}

/* Strips gain what distribution gains, without its trips to memory. They cannot share sequential rows among threads,
 * nor block for more than the first caches. */
static double strips_cost(const Builder *builder, const Band *band, double distribution) {
  if (band->count == 1)
    return 0.9 * distribution;
  if (is_fused(band->axes[0].handle) && band->axes[0].carries != CARRIES_NOTHING)
    return 0.8; /* they win back the threads and lanes that fusion lost */
  if (band->axes[0].carries != CARRIES_NOTHING || band_reuse(band) >= 2 * BLOCKING_REUSE)
    return 1.1 * distribution;
  if (cached_strip(builder, band, builder->problem->machine.threads))
    return 0.6;
  return stages_disagree(builder, builder_loop(builder, band->axes[0].handle)) ? 0.6 : 0.98 * distribution;
}

/* Each is offered only if it cuts more than the one before. A loop that was just fused may be cut only within strips.
 */
static void list_distributions(Builder *builder, const Band *band, bool fused, bool tileable, OptionList *options) {
  static const char *const names[] = {[STRUCTURE_PART] = "part", "distribute", "separate"};
  int parts = 1;
  double coarse = 0;
  for (Structure structure = STRUCTURE_PART; structure <= STRUCTURE_SEPARATE; structure++) {
    double cost = distribution_cost(builder, band, structure, &parts);
    if (cost > 0 && !fused)
      PUSH(builder->arena, options, (Option){names[structure], structure, cost});
    coarse = cost > 0 && (structure != STRUCTURE_SEPARATE || band->count == 1) ? cost : coarse;
  }
  if (coarse > 0 && tileable && (!band->single || band->count == 1) && band->axes[0].extent >= LEAST_STRIPPED)
    PUSH(builder->arena, options, (Option){"strips", STRUCTURE_STRIPS, strips_cost(builder, band, coarse)});
}

/* Our lanes are as wide as C's promotions make them. LLVM finds out when narrower ones do. */
static bool widens_integers(const Band *band) {
  FOR_EACH (stream, band->streams)
    if (stream.bytes <= 2 && stream.bytes < band->element_bytes && stream_steps_along_row(&stream, band->count - 1))
      return !band_is_dense(band);
  return false;
}

/* Recurrences down columns take their lanes across those, with nothing cut. Only main memory needs longer runs. */
static bool sweeps_columns(const Builder *builder, const Band *band) {
  if (band->count != 2 || band->axes[0].carries != CARRIES_NOTHING || band->innermost_carries != CARRIES_DEPENDENCE)
    return false;
  bool columns = false;
  FOR_EACH (stream, band->streams) {
    if (stream_is_distant(builder, band, &stream))
      return false;
    columns |= stream_motion(&stream, 0) == MOTION_UNIT && stream_motion(&stream, 1) == MOTION_FAR;
  }
  return columns && !stages_disagree(builder, builder_loop(builder, band->axes[0].handle));
}

static OptionList list_structures(Builder *builder, const Band *band, Scope scope) {
  Arena *arena = builder->arena;
  bool independent = band->axes[0].carries != CARRIES_DEPENDENCE;
  bool banded = band->single && (band->count == 1 ||
                                 (band->perfect ? count_free(band) > 0 : find_movable(builder, band, true) != NO_AXIS));
  bool tileable = !scope.tiled && !scope.lanes && builder_allows(builder, "tile");
  OptionList options = {0};
  /* With no loop free, a band can still jam rows around a recurrence. */
  bool stalls = band->count == 2 && band->innermost_carries == CARRIES_DEPENDENCE &&
                (band->innermost->children.count == 1 || scope.staggered);
  if (banded || band->perfect)
    PUSH(arena, &options,
         (Option){"band", STRUCTURE_BAND,
                  stalls && scope.staggered ? 0.6
                  : banded || stalls        ? 1
                                            : 1.2});
  if (!band->perfect && find_movable(builder, band, true) != NO_AXIS)
    PUSH(arena, &options, (Option){"rows", STRUCTURE_ROWS, banded ? 1.1 : sweeps_columns(builder, band) ? 0.55 : 1});
  if (!independent && !banded)
    PUSH(arena, &options, (Option){"inside", STRUCTURE_INSIDE, 1.05});
  if (!independent && !banded && !scope.tiled && has_pivot(builder, band))
    PUSH(arena, &options, (Option){"pivot", STRUCTURE_PIVOT, 0.8});
  double joining = independent || scope.tiled || scope.lanes ? 0 : joining_cost(builder, band->axes[0].handle);
  if (joining > 0)
    PUSH(arena, &options, (Option){"join", STRUCTURE_JOIN, joining});
  if (swapping_frees(builder, band)) {
    bool second_best = walks_across_rows(band, band->count - 2) || is_large_recurrence(builder, band);
    PUSH(arena, &options, (Option){"swap", STRUCTURE_SWAP, second_best ? 1.1 : 0.75});
  }
  bool fused = scope.settled && is_fused(band->axes[0].handle);
  if ((!scope.settled || (fused && tileable && !band->single)) && builder_allows(builder, "fission"))
    list_distributions(builder, band, fused, tileable, &options);
  if (tileable && !independent && !banded && band->count > 1 &&
      count_statements(builder, builder_loop(builder, band->axes[0].handle)) <= MAX_FUSED)
    PUSH(arena, &options, (Option){"skew", STRUCTURE_SKEW, skewing_cost(builder, band)});
  if (tileable && is_solver(builder, band, scope))
    PUSH(arena, &options, (Option){"split", STRUCTURE_SPLIT, 0.8});
  /* LLVM's own vectorizer gets an untouched nest. One that takes no time is not worth compiling otherwise. */
  double untouched = worth_threads(builder, builder_loop(builder, band->axes[0].handle)) ? 3 : 1.5;
  if (band->depth == 0 && independent && untouched > 2 && may_thread(builder, scope) &&
      builder_allows(builder, "parallel"))
    PUSH(arena, &options, (Option){"threads", STRUCTURE_THREADS, widens_integers(band) ? 1.01 : 1.4});
  if (band->depth == 0)
    PUSH(arena, &options, (Option){NONE, STRUCTURE_NONE, builder->share < 1e-4 ? 0.5 : untouched});
  return options;
}

/* False, with no step taken, if the nest does not allow the structure after all. */
static bool build_structure(Builder *builder, const Band *band, Structure structure, Scope scope) {
  const char *handle = band->axes[0].handle;
  switch (structure) {
  case STRUCTURE_NONE: return true;
  case STRUCTURE_PART:
  case STRUCTURE_DISTRIBUTE:
  case STRUCTURE_SEPARATE: schedule_parts(builder, distribute_as(builder, handle, structure), scope); return true;
  case STRUCTURE_BAND: schedule_band(builder, band, scope); return true;
  case STRUCTURE_ROWS:
    schedule_rows(builder, move_outward(builder, band, find_movable(builder, band, true)), scope);
    return true;
  case STRUCTURE_JOIN:
    if (!(handle = join_free_loops(builder, handle)))
      return false;
    schedule_rows(builder, handle, scope);
    return true;
  case STRUCTURE_THREADS: return mark_parallel(builder, handle, 1, band->axes[0].sloped);
  case STRUCTURE_STRIPS: return schedule_strips(builder, handle, scope);
  case STRUCTURE_SWAP:
    if (!swap_inner_loops(builder, band))
      return false;
    scope.tiled = true; /* its free loop is all that it needs */
    schedule_loop(builder, band->axes[band->count == 2].handle, scope);
    return true;
  case STRUCTURE_SKEW: return schedule_skewed(builder, handle, scope);
  case STRUCTURE_SPLIT:
    return schedule_split(builder, move_outward(builder, band, find_movable(builder, band, false)), scope);
  case STRUCTURE_PIVOT:
    if (!split_at_pivot(builder, handle))
      return false;
    scope.unfused = true;
    break;
  case STRUCTURE_INSIDE: break;
  }
  schedule_children(builder, builder_loop(builder, handle), scope);
  return true;
}

void schedule_loop(Builder *builder, const char *handle, Scope scope) {
  const Node *loop = builder_loop(builder, handle);
  Band band = band_of(builder, loop);
  builder_focus(builder, loop);
  OptionList options = list_structures(builder, &band, scope);
  Option structure = decide(builder, TOPIC_STRUCTURE, "structure", options);
  /* One that the nest does not allow after all gives way to the best of the others. The plainer ones never fail. */
  unsigned failed = 0;
  for (Checkpoint before = builder_checkpoint(builder);
       !build_structure(builder, &band, (Structure)structure.number, scope);) {
    builder_undo(builder, before);
    failed |= 1u << structure.number;
    structure = (Option){.number = STRUCTURE_INSIDE, .cost = INFINITY};
    FOR_EACH (option, options)
      if (!(failed >> option.number & 1) && option.cost < structure.cost)
        structure = option;
  }
}

void schedule_nest(Builder *builder, const char *handle) {
  schedule_loop(builder, handle, (Scope){0});
}

static bool bounds_inner_loop(const Builder *builder, int64_t value) {
  NodeList statements = node_collect(builder->arena, builder->nest->root, NODE_STATEMENT);
  FOR_EACH (statement, statements)
    if (statement->parent->kind == NODE_LOOP && node_extent(builder, statement->parent) == value)
      return true;
  return false;
}

/* It doubles the code, and gains only where loops are short. */
static void decide_specialisation(Builder *builder) {
  Arena *arena = builder->arena;
  const Node *root = builder->nest->root;
  int64_t limit = node_work(builder, root) < TINY_WORK ? INT32_MAX : SMALL_PARAMETER;
  StringList names = {0};
  StringList values = {0};
  bool windows = false;
  FOR_EACH (parameter, builder->nest->kernel->parameters) {
    int64_t value = builder->problem->arguments[parameter_index].value.integer;
    if (parameter_is_size(parameter) && value >= 0 && value <= limit &&
        (limit > SMALL_PARAMETER || bounds_inner_loop(builder, value))) {
      windows |= limit == SMALL_PARAMETER;
      PUSH(arena, &names, parameter->name);
      PUSH(arena, &values, arena_format(arena, "%" PRId64, value));
    }
  }
  if (names.count && builder_allows(builder, "specialize") &&
      decide_whether(builder, TOPIC_LAYOUT, "specialize", "specialize", windows))
    builder_try(builder, "specialize parameters=%s values=%s", strings_join(arena, names, ","),
                strings_join(arena, values, ","));
}

/* Which licm step to take, if any. It comes first, while the handles that a config may name are live. */
static void decide_hoisting(Builder *builder) {
  Arena *arena = builder->arena;
  const Config *config = builder->problem->config;
  if (!builder_allows(builder, "licm") || node_collect(arena, builder->nest->root, NODE_LOOP).count == 0)
    return;
  StepList scopes = config ? config->hoisting : (StepList){0};
  if (scopes.count == 0) {
    PUSH(arena, &scopes, NULL);
    PUSH(arena, &scopes, step_of(arena, "licm nested=cheap"));
    PUSH(arena, &scopes, step_of(arena, "licm nested=aggressive"));
    PUSH(arena, &scopes, step_of(arena, "licm only_inside=for nested=cheap"));
    if (node_collect(arena, builder->nest->root, NODE_OFFLOAD).count)
      PUSH(arena, &scopes, step_of(arena, "licm only_inside=offload nested=aggressive"));
  }
  OptionList options = {0};
  FOR_EACH (scope, scopes)
    PUSH(arena, &options, (Option){scope ? step_print(arena, scope) : NONE, scope_index, 1});
  builder_focus(builder, builder->nest->root);
  const Step *step = scopes.items[decide(builder, TOPIC_LICM, "licm", options).number];
  if (step)
    builder_apply(builder, step, NULL);
}

static void schedule_branch(Builder *builder, const Node *node) {
  schedule_node(builder, node, (Scope){0});
}

void cpu_space(Builder *builder) {
  decide_recomputation(builder, 1.15);
  decide_privatisation(builder);
  decide_overlaps(builder);
  decide_streaming(builder);
  int shared = builder->steps.count;
  decide_specialisation(builder);
  decide_hoisting(builder);
  fuse_children(builder, builder->nest->root);
  build_branches(builder, shared, schedule_branch);
}
