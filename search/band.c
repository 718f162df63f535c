#include "search/band.h"

#include "ir/linear.h"
#include "ir/walk.h"
#include "search/normalise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  MUCH_REUSE = 6,
  NEAR_ELEMENTS = 8,
  LONG_ROW_BYTES = 1024,
  THREAD_WORK = 60000, /* operations that take a few microseconds on vectors, as starting a team does */
};

static const Node *busiest_of(const Builder *builder, NodeList nodes) {
  const Node *busiest = NULL;
  double most = -1;
  FOR_EACH (node, nodes) {
    double work = nodes.count > 1 ? node_work(builder, node) : 0;
    if (work > most) {
      most = work;
      busiest = node;
    }
  }
  return busiest;
}

static const Node *busiest_child(const Builder *builder, const Node *node) {
  return busiest_of(builder, node->children);
}

const Node *busiest_loop(const Builder *builder, StringList handles) {
  NodeList loops = {0};
  FOR_EACH (handle, handles)
    PUSH(builder->arena, &loops, nest_find(builder->nest, handle));
  return busiest_of(builder, loops);
}

static double count_entries(const Builder *builder, const Node *loop) {
  double entries = 1;
  NodeList around = node_loops(builder->arena, loop);
  FOR_EACH (outer, around)
    entries *= fmax(1, (double)node_extent(builder, outer));
  return entries;
}

double loop_weight(const Builder *builder, const Node *loop) {
  return node_work(builder, loop) / count_entries(builder, loop) / THREAD_WORK;
}

bool worth_threads(const Builder *builder, const Node *loop) {
  return loop_weight(builder, loop) >= 1;
}

/* Rows of a few elements, such as a pixel's colours, lie as near as the elements of one row. */
Motion stream_motion(const Stream *stream, int axis) {
  ExprList extents = stream->symbol->extents;
  double distance = 0;
  double row = 1;
  bool backward = false;
  for (int subscript = stream->rank - 1; subscript >= 0; subscript--) {
    int64_t stride = stream->strides[axis][subscript];
    int64_t extent = 0;
    if (stride == STRIDE_IRREGULAR)
      return MOTION_UNKNOWN;
    distance += fabs((double)stride) * row;
    backward |= stride < 0;
    int own = subscript - (stream->rank - extents.count);
    bool known = own >= 0 && expr_is_integer(extents.items[own], &extent) && extent > 0;
    row = known ? row * (double)extent : NEAR_ELEMENTS + 1;
  }
  if (distance > NEAR_ELEMENTS)
    return MOTION_FAR;
  return distance == 0 ? MOTION_NONE : distance == 1 && !backward ? MOTION_UNIT : MOTION_NEAR;
}

bool stream_steps_along_row(const Stream *stream, int axis) {
  return stream->rank > 0 && stream_motion(stream, axis) <= MOTION_NEAR &&
         llabs(stream->strides[axis][stream->rank - 1]) == 1;
}

/* Whether one load is that many iterations of the axis ahead of the other, in the subscripts that the axis moves. */
static bool is_ahead(Arena *arena, const Stream *stream, int axis, const Expr *ahead, const Expr *load, int steps) {
  const int64_t *strides = stream->strides[axis] + stream->rank;
  for (int back = 1; back <= load->operands.count && back <= stream->rank; back++) {
    int at = load->operands.count - back;
    int64_t difference;
    if (strides[-back] &&
        (!linear_difference(arena, ahead->operands.items[at], load->operands.items[at], &difference) ||
         difference != steps * strides[-back]))
      return false;
  }
  return true;
}

int stream_overlap(Arena *arena, const Stream *stream, int axis) {
  int count = 0;
  FOR_EACH (load, stream->loads) {
    bool followed = false;
    bool repeated = false;
    FOR_EACH (other, stream->loads) {
      followed |= other != load && is_ahead(arena, stream, axis, other, load, 1);
      repeated |= other_index < load_index && is_ahead(arena, stream, axis, other, load, 0);
    }
    count += followed && !repeated;
  }
  return stream_motion(stream, axis) == MOTION_NONE ? 0 : count;
}

double stream_footprint(const Band *band, const Stream *stream, const int64_t *sizes) {
  double box = 1;
  double points = 1;
  for (int axis = 0; axis < band->count; axis++)
    if (stream_motion(stream, axis) != MOTION_NONE)
      points *= (double)(sizes ? sizes[axis] : band->axes[axis].extent);
  for (int subscript = 0; subscript < stream->rank; subscript++) {
    double span = 1;
    for (int axis = 0; axis < band->count; axis++)
      span += fabs((double)stream->strides[axis][subscript]) *
              (double)((sizes ? sizes[axis] : band->axes[axis].extent) - 1);
    box *= span;
  }
  return stream->bytes * fmin(box, points);
}

double band_footprint(const Band *band, const int64_t *sizes) {
  double bytes = 0;
  FOR_EACH (stream, band->streams)
    bytes += stream_footprint(band, &stream, sizes);
  return bytes;
}

bool stream_leaps(const Builder *builder, const Band *band, const Stream *stream, int axis) {
  double bytes = stream_footprint(band, stream, NULL);
  return stream_motion(stream, axis) == MOTION_FAR && band->axes[axis].extent > LARGEST_WINDOW &&
         bytes > LONG_ROW_BYTES * (double)band->axes[axis].extent &&
         bytes > 8.0 * (double)builder->problem->machine.cache_bytes[1];
}

double stream_reuse(const Band *band, const Stream *stream) {
  double points = 1;
  for (int axis = 0; axis < band->count; axis++)
    points *= (double)band->axes[axis].extent;
  return points * stream->bytes / stream_footprint(band, stream, NULL);
}

double band_reuse(const Band *band) {
  double least = band->streams.count > 0 && band->count > 1 ? INFINITY : 1;
  FOR_EACH (stream, band->streams)
    least = fmin(least, stream_reuse(band, &stream));
  return least;
}

bool band_is_dense(const Band *band) {
  return band_reuse(band) >= MUCH_REUSE;
}

Band band_without_window(const Builder *builder, Band band) {
  while (band.count > 2 && band.axes[band.count - 1].reduces && band.axes[band.count - 1].extent <= LARGEST_WINDOW) {
    band.count--;
    band.innermost = band.innermost->parent;
    band.innermost_carries = band_of(builder, band.innermost).axes[0].carries;
  }
  return band;
}

int count_free(const Band *band) {
  int count = 0;
  for (int axis = 0; axis < band->count; axis++)
    count += band->axes[axis].carries != CARRIES_DEPENDENCE;
  return count;
}

int find_movable(const Builder *builder, const Band *band, bool independent) {
  for (int axis = 0; axis < band->movable && (axis == 0 || builder_allows(builder, "interchange")); axis++)
    if ((band->axes[axis].carries != CARRIES_DEPENDENCE) == independent)
      return axis;
  return NO_AXIS;
}

bool band_scatters(const Band *band, int axis) {
  FOR_EACH (stream, band->streams)
    if (stream.written && stream_motion(&stream, axis) == MOTION_UNKNOWN)
      return band->axes[axis].carries != CARRIES_NOTHING;
  return false;
}

bool axis_reuses(const Band *band, int axis) {
  FOR_EACH (stream, band->streams)
    if (stream_motion(&stream, axis) == MOTION_NONE)
      return true;
  return false;
}

bool band_only_sums(const Band *band) {
  for (int axis = 0; axis < band->count; axis++)
    if (band->axes[axis].carries == CARRIES_DEPENDENCE && !band->axes[axis].reduces)
      return false;
  return band->single;
}

void band_keep_order(const Band *band, int *order) {
  int next = 0;
  for (int place = 0; place < band->count; place++) {
    if (band->axes[order[place]].carries == CARRIES_NOTHING)
      continue;
    while (band->axes[next].carries == CARRIES_NOTHING)
      next++;
    order[place] = next++;
  }
}

/* How far an axis jumps, over the arrays, with the large ones counting most. */
static double jumpiness(const Band *band, int axis) {
  double sum = 0;
  double weights = 1e-9;
  FOR_EACH (stream, band->streams) {
    double weight = stream_footprint(band, &stream, NULL) * (stream.written ? 1.5 : 1);
    int subscript = 0;
    while (subscript < stream.rank && stream.strides[axis][subscript] == 0)
      subscript++;
    sum += weight * (subscript < stream.rank ? stream.rank - 1 - subscript : 0.5);
    weights += weight;
  }
  return sum / weights;
}

void band_memory_order(const Band *band, int *order) {
  double keys[MAX_AXES];
  for (int axis = 0; axis < band->count; axis++) {
    keys[axis] = jumpiness(band, axis);
    int place = axis;
    for (; place > 0 && keys[order[place - 1]] < keys[axis] - 1e-6; place--)
      order[place] = order[place - 1];
    order[place] = axis;
  }
  band_keep_order(band, order);
}

static Stream stream_of(const Band *band, AccessPattern access) {
  int skipped = access.rank > MAX_RANK ? access.rank - MAX_RANK : 0;
  Stream stream = {
      .symbol = access.symbol, .bytes = scalar_bytes(access.symbol->type.scalar), .rank = access.rank - skipped};
  for (int axis = 0; axis < band->count; axis++)
    for (int subscript = 0; subscript < stream.rank; subscript++)
      stream.strides[axis][subscript] = access.strides[(band->depth + axis) * access.rank + skipped + subscript];
  return stream;
}

/* A scalar that every iteration has for itself, or that none changes, lives in a register. */
static bool is_memory(const Band *band, const Stream *stream, bool write) {
  int moving = 0;
  for (int axis = 0; axis < band->count; axis++)
    moving += stream_motion(stream, axis) != MOTION_NONE;
  return stream->symbol->extents.count > 0 || (moving < band->count && (moving > 0 || write));
}

static bool always_reads(const Stmt *stmt, const Expr *load) {
  FOR_EACH (inner, stmt->body)
    if (stmt->kind == STMT_BLOCK && always_reads(inner, load))
      return true;
  const Expr *evaluated = stmt->kind == STMT_IF ? stmt->condition : stmt->value;
  return evaluated && expr_always_evaluates(evaluated, load);
}

static void add_access(Arena *arena, Band *band, const Stmt *code, AccessPattern access, bool repeated) {
  Stream fresh = stream_of(band, access);
  if (scalar_is_float(access.symbol->type.scalar) || access.write)
    band->element_bytes = fresh.bytes > band->element_bytes ? fresh.bytes : band->element_bytes;
  if (!is_memory(band, &fresh, access.write))
    return;
  int index = 0;
  while (index < band->streams.count &&
         (band->streams.items[index].symbol != fresh.symbol ||
          memcmp(band->streams.items[index].strides, fresh.strides, sizeof fresh.strides) != 0))
    index++;
  if (index == band->streams.count)
    PUSH(arena, &band->streams, fresh);
  Stream *stream = &band->streams.items[index];
  *(access.write ? &stream->written : &stream->read) = true;
  stream->conditional |= !access.write && !always_reads(code, access.load);
  if (!access.write && !repeated)
    PUSH(arena, &band->reads, index);
  FOR_EACH (load, stream->loads)
    if (exprs_equal(load, access.load))
      return;
  PUSH(arena, &stream->loads, access.load);
}

static Stream *stream_with(const Band *band, const Expr *load) {
  for (Stream *stream = band->streams.items; stream < band->streams.items + band->streams.count; stream++)
    FOR_EACH (own, stream->loads)
      if (exprs_equal(own, load))
        return stream;
  return NULL;
}

/* Whether packing `carrier` can take in what is computed from it and from the other. */
static bool can_carry(const Band *band, const Stream *carrier, const Stream *rider) {
  bool reused = false;
  for (int axis = 0; axis < band->count; axis++) {
    if (stream_motion(carrier, axis) == MOTION_NONE && stream_motion(rider, axis) != MOTION_NONE)
      return false;
    reused |= stream_motion(carrier, axis) == MOTION_NONE;
  }
  return reused && carrier->symbol != rider->symbol && !carrier->written && !rider->written && band_is_dense(band);
}

/* What an expression reads. */
typedef struct {
  Stream *carrier; /* one buffer for this stream could hold its value */
  bool mixed;      /* none could */
} Reading;

/* A cheap operation on just one array usually leaves the loop, or is packed. */
static Reading count_operations(Band *band, const Expr *expr) {
  if (expr->kind != EXPR_OP)
    return (Reading){.carrier = expr->kind == EXPR_LOAD && expr->operands.count ? stream_with(band, expr) : NULL};
  Reading all = {0};
  FOR_EACH (operand, expr->operands) {
    Reading own = count_operations(band, operand);
    all.mixed |= own.mixed;
    if (!own.carrier || !all.carrier || all.mixed) {
      all.carrier = own.carrier ? own.carrier : all.carrier;
    } else if (can_carry(band, all.carrier, own.carrier)) {
      own.carrier->rides = true;
    } else if (can_carry(band, own.carrier, all.carrier)) {
      all.carrier->rides = true;
      all.carrier = own.carrier;
    } else {
      all.mixed = true;
    }
  }
  band->operations += op_info(expr->op)->costly ? 10 : all.mixed || !all.carrier;
  return all;
}

static bool count_root(void *band, const Expr *expr) {
  count_operations(band, expr);
  return false;
}

static void describe_body(const Builder *builder, Arena *arena, Band *band) {
  FOR_EACH (child, band->innermost->children) {
    band->single &= child->kind == NODE_STATEMENT;
    if (child->kind != NODE_STATEMENT)
      continue;
    band->points = fmax(band->points, node_instances(builder, child));
    AccessPatternList accesses = statement_accesses(builder->arena, child);
    FOR_EACH (access, accesses) {
      bool repeated = false;
      for (int earlier = 0; earlier < access_index; earlier++)
        repeated |= exprs_equal(accesses.items[earlier].load, access.load);
      add_access(arena, band, statement_code(child), access, repeated);
    }
  }
  FOR_EACH (child, band->innermost->children)
    if (child->kind == NODE_STATEMENT)
      visit_stmt(&(Visitor){.expr = count_root, .context = band}, statement_code(child));
  band->operations = fmax(band->operations, 1);
  band->element_bytes = band->element_bytes ? band->element_bytes : 8;
}

static bool axis_reduces(const Band *band, int axis) {
  bool writes = false;
  FOR_EACH (stream, band->streams) {
    if (stream.written && stream_motion(&stream, axis) != MOTION_NONE)
      return false;
    writes |= stream.written;
  }
  return writes && band->axes[axis].carries != CARRIES_NOTHING;
}

static const Node *child_towards(const Node *node, const Node *goal) {
  while (goal && goal->parent != node)
    goal = goal->parent;
  return goal;
}

static Band describe_band(const Builder *builder, Arena *arena, const Node *loop, const Node *goal) {
  Band band = {.depth = node_depth(loop),
               .movable = 1,
               .single = true,
               .pinned = loop->pinned,
               .entries = count_entries(builder, loop)};
  double box = band.entries;
  band.written = arrays_under(arena, loop, true);
  for (;;) {
    int64_t extent = node_extent(builder, loop);
    extent = extent < 1 ? 1 : extent > INT32_MAX ? INT32_MAX : extent;
    band.axes[band.count++] = (Axis){loop->handle, extent, .carries = loop_carries_at(builder->nest, loop, band.depth)};
    box *= (double)extent;
    const Node *next = goal ? child_towards(loop, goal) : busiest_child(builder, loop);
    if (!next || next->kind != NODE_LOOP || next->pinned || !next->handle || band.pinned || band.count == MAX_AXES)
      break;
    band.movable += band.movable == band.count && loop->children.count == 1;
    FOR_EACH (child, loop->children)
      band.single &= child == next || child->kind == NODE_STATEMENT;
    loop = next;
  }
  band.innermost = loop;
  band.innermost_carries = band.count > 1 ? loop_carries(builder->nest, loop) : band.axes[0].carries;
  describe_body(builder, arena, &band);
  band.perfect = band.single && band.movable == band.count;
  band.triangular = band.points < 0.75 * box;
  const Node *busiest = busiest_child(builder, loop);
  for (int axis = band.count - 1; axis >= 0; axis--, loop = loop->parent) {
    Axis *own = &band.axes[axis];
    own->reduces = axis_reduces(&band, axis);
    bool known = busiest && busiest->kind == NODE_STATEMENT;
    own->uneven = band.triangular && !(known && loop_is_rectangular(builder->nest, loop, busiest, 0));
    own->sloped = own->uneven && !(known && loop_is_rectangular(builder->nest, loop, busiest, band.depth));
  }
  return band;
}

Band band_between(const Builder *builder, const Node *loop, const Node *inner) {
  Memo *memo = builder_memo(
      builder, arena_format(builder->arena, "band to %s", inner && inner->handle ? inner->handle : ""), loop);
  if (!memo->answer) {
    Band band = describe_band(builder, memo->arena, loop, inner);
    memo->answer = CLONE(memo->arena, Band, &band);
  }
  return *(const Band *)memo->answer;
}

Band band_of(const Builder *builder, const Node *loop) {
  return band_between(builder, loop, NULL);
}
