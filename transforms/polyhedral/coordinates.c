#include "transforms/polyhedral/coordinates.h"

#include "transforms/polyhedral/affine.h"
#include "transforms/polyhedral/bounds.h"
#include "transforms/polyhedral/dependence.h"

/* The statement's own placement, to change. */
static Placement *replace(Arena *arena, Node *statement) {
  Placement *placement = NEW(arena, Placement);
  placement->domain = statement->placement->domain;
  FOR_EACH (coordinate, statement->placement->coordinates)
    PUSH(arena, &placement->coordinates, coordinate);
  statement->placement = placement;
  return placement;
}

/* Takes the coordinate. */
static void insert_coordinate(Arena *arena, Placement *placement, int at, isl_pw_aff *coordinate) {
  PUSH(arena, &placement->coordinates, NULL);
  for (int i = placement->coordinates.count - 1; i > at; i--)
    placement->coordinates.items[i] = placement->coordinates.items[i - 1];
  placement->coordinates.items[at] = KEEP(arena, coordinate);
}

static void transform(Nest *nest, Node *loop, int64_t factor, int64_t amount) {
  NodeList statements = node_collect(nest->arena, loop, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    isl_pw_aff **coordinate = &replace(nest->arena, statement)->coordinates.items[node_depth(loop)];
    *coordinate = KEEP(nest->arena, function_offset(function_scale(COPY(*coordinate), factor), amount));
  }
}

void coordinate_shift(Nest *nest, Node *loop, int64_t amount) {
  transform(nest, loop, 1, amount);
}

void coordinate_negate(Nest *nest, Node *loop) {
  transform(nest, loop, -1, 0);
}

/* Takes the function, of the positions of some outermost loops, and gives it the statement's instances instead. */
static isl_pw_aff *at_positions(isl_pw_aff *function, const Node *statement, AffineList positions) {
  isl_set *domain = statement->placement->domain;
  return isl_pw_aff_coalesce(isl_pw_aff_gist(function_compose(function, domain, positions), COPY(domain)));
}

/* The loop's first position, and the one after its last: never the smaller, even where the loop is empty. */
typedef struct {
  isl_pw_aff *first, *after;
} Ends;

static bool find_ends(Arena *arena, const Node *loop, Ends *ends) {
  Bounds bounds;
  if (!bounds_find(arena, KEEP(arena, loop_points(arena, loop)), NULL, &bounds))
    return false;
  ends->first = KEEP(arena, bounds_tightest(bounds, BOUND_LOWER));
  ends->after =
      KEEP(arena, isl_pw_aff_max(COPY(ends->first), function_offset(bounds_tightest(bounds, BOUND_UPPER), 1)));
  return true;
}

/* For a statement after the loop, whose positions in the loops around that are given: the last iteration that it must
 * wait for, and `otherwise`, which it takes, where there is none. */
static isl_pw_aff *last_awaited(const Nest *nest, const Node *statement, const Node *loop, AffineList positions,
                                isl_pw_aff *otherwise) {
  Arena *arena = nest->arena;
  int depth = positions.count;
  positions.capacity = 0;
  PUSH(arena, &positions, NULL);
  isl_map *beside = map_of_functions(statement->placement->domain, positions),
          *awaited = isl_map_empty(isl_map_get_space(beside));
  NodeList sources = node_collect(arena, loop, NODE_STATEMENT);
  FOR_EACH (source, sources)
    awaited = isl_map_union(awaited, isl_map_apply_range(instances_awaited(nest, source, statement),
                                                         node_schedule(arena, source, depth + 1)));
  isl_pw_aff *last = isl_map_dim_max(map_coalesce(isl_map_intersect(awaited, beside)), depth);
  otherwise = isl_pw_aff_subtract_domain(otherwise, isl_pw_aff_domain(COPY(last)));
  return isl_pw_aff_coalesce(isl_pw_aff_union_add(last, otherwise));
}

/* The statement's coordinates in `innermost` and the loops around that, whether or not it is inside them. */
static bool coordinates_along(Nest *nest, const Node *statement, const Node *innermost, AffineList *coordinates) {
  Arena *arena = nest->arena;
  NodeList path = node_loops(arena, innermost);
  PUSH(arena, &path, (Node *)innermost);
  int shared = node_inner_depth(node_common_ancestor(statement, innermost));
  AffineList positions = shared < path.count ? node_positions(arena, statement, shared) : (AffineList){0};
  *coordinates = (AffineList){.items = NEW_ARRAY(arena, isl_pw_aff *, path.count), .capacity = path.count};
  for (int i = 0; i < shared; i++)
    PUSH(arena, coordinates, statement->placement->coordinates.items[i]);
  for (int i = shared; i < path.count; i++) {
    Ends ends;
    if (!find_ends(arena, path.items[i], &ends))
      return false;
    bool follows = node_precedes(innermost, statement);
    isl_pw_aff *position = at_positions(COPY(follows ? ends.after : ends.first), statement, positions);
    /* The parts of a branch or a pinned loop must stay together, so only a lone statement may come early. */
    if (follows && statement->parent == node_common_ancestor(statement, innermost)) {
      nest->could_come_early = true;
      position = nest->comes_early ? last_awaited(nest, statement, path.items[i], positions, position) : position;
    }
    PUSH(arena, &positions, KEEP(arena, position));
    PUSH(arena, coordinates, KEEP(arena, function_scale(COPY(LAST(positions)), path.items[i]->stride)));
  }
  return true;
}

/* For each statement. All are found before any changes, since the ends of loops follow from their statements. */
static AffineList *coordinates_of_all(Nest *nest, NodeList statements, const Node *innermost) {
  AffineList *all = NEW_ARRAY(nest->arena, AffineList, statements.count);
  for (int i = 0; i < statements.count; i++)
    if (!coordinates_along(nest, statements.items[i], innermost, &all[i]))
      return NULL;
  return all;
}

/* Adding coordinates can give two instances the same ones, as when a loop's start cancels the counter around it. */
static bool instances_stay_apart(Arena *arena, NodeList statements) {
  FOR_EACH (statement, statements)
    if (isl_map_is_injective(KEEP(arena, node_schedule(arena, statement, node_depth(statement)))) != isl_bool_true)
      return false;
  return true;
}

bool coordinate_add(Nest *nest, Node *loop, int64_t factor, const Node *other) {
  Arena *arena = nest->arena;
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  const AffineList *along = coordinates_of_all(nest, statements, other);
  for (int i = 0; along && i < statements.count; i++) {
    isl_pw_aff **coordinate = &replace(arena, statements.items[i])->coordinates.items[node_depth(loop)];
    *coordinate = KEEP(arena, isl_pw_aff_add(COPY(*coordinate), function_scale(COPY(LAST(along[i])), factor)));
  }
  return along && instances_stay_apart(arena, statements);
}

bool coordinate_diagonal(Nest *nest, NodeList loops, const Node *innermost) {
  Arena *arena = nest->arena;
  Node *first = loops.items[0];
  NodeList statements = node_collect(arena, first, NODE_STATEMENT);
  const AffineList *along = coordinates_of_all(nest, statements, innermost);
  for (int i = 0; along && i < statements.count; i++) {
    isl_pw_aff *sum = function_constant(statements.items[i]->placement->domain, 0);
    FOR_EACH (loop, loops)
      sum = isl_pw_aff_add(sum, function_floor_divide(COPY(along[i].items[node_depth(loop)]), loop->stride));
    replace(arena, statements.items[i])->coordinates.items[node_depth(first)] = KEEP(arena, sum);
  }
  first->stride = 1;
  return along && instances_stay_apart(arena, statements);
}

bool coordinates_tile(Nest *nest, NodeList loops, Node *outermost, const Node *innermost, const int64_t *sizes) {
  Arena *arena = nest->arena;
  NodeList statements = node_collect(arena, outermost, NODE_STATEMENT);
  const AffineList *along = coordinates_of_all(nest, statements, innermost);
  for (int i = 0; along && i < statements.count; i++) {
    Placement *placement = replace(arena, statements.items[i]);
    for (int k = 0; k < loops.count; k++) {
      isl_pw_aff *tile = function_floor_divide(COPY(along[i].items[node_depth(loops.items[k])]), sizes[k]);
      insert_coordinate(arena, placement, node_depth(outermost) + k, function_scale(tile, sizes[k]));
    }
  }
  return along != NULL;
}

bool coordinates_sink(Nest *nest, Node *loop) {
  Arena *arena = nest->arena;
  Node *parent = loop->parent, *member = loop->children.items[0]->marks.collapsed ? loop->children.items[0] : NULL;
  NodeList statements = node_collect(arena, parent, NODE_STATEMENT), siblings = parent->children;
  const AffineList *along = coordinates_of_all(nest, statements, loop);
  if (!along)
    return false;
  for (int i = 0; i < statements.count; i++)
    if (!node_within(statements.items[i], loop))
      insert_coordinate(arena, replace(arena, statements.items[i]), node_depth(loop),
                        COPY(along[i].items[node_depth(loop)]));
  int position = node_position(loop);
  node_splice(arena, loop, 0, 0, (NodeList){.items = siblings.items, .count = position});
  node_splice(arena, loop, loop->children.count, 0,
              (NodeList){.items = siblings.items + position + 1, .count = siblings.count - position - 1});
  node_splice(arena, parent, 0, siblings.count, (NodeList){.items = &loop, .count = 1});
  return !member || coordinates_sink(nest, member);
}

void coordinates_permute(Nest *nest, Node *outermost, const int *order, int count) {
  NodeList statements = node_collect(nest->arena, outermost, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    AffineList old = statement->placement->coordinates;
    Placement *placement = replace(nest->arena, statement);
    for (int i = 0; i < count; i++)
      placement->coordinates.items[i] = old.items[order[i]];
  }
}

void coordinates_drop(Nest *nest, Node *loop) {
  NodeList statements = node_collect(nest->arena, loop, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    AffineList *coordinates = &replace(nest->arena, statement)->coordinates;
    coordinates->count--;
    for (int i = node_depth(loop); i < coordinates->count; i++)
      coordinates->items[i] = coordinates->items[i + 1];
  }
  node_splice(nest->arena, loop->parent, node_position(loop), 1, loop->children);
}

void coordinates_copy_header(Nest *nest, Node *grid) {
  Arena *arena = nest->arena;
  const Node *inner = grid->children.items[0]->children.items[0];
  int depth = node_inner_depth(grid);
  isl_map *schedule = node_schedule(arena, inner, depth + 1);
  isl_map *tiles = isl_map_from_range(isl_map_range(COPY(schedule)));
  isl_map *firsts = isl_map_lexmin(isl_map_move_dims(tiles, isl_dim_in, 0, isl_dim_out, 0, depth));
  Node *header = node_clone(arena, inner);
  Placement *placement = replace(arena, header);
  placement->domain =
      KEEP(arena, isl_map_domain(isl_map_intersect_range(schedule, isl_set_flatten(isl_map_wrap(firsts)))));
  placement->coordinates.count = depth;
  node_insert(arena, grid, 0, header);
}

struct Cut {
  AffineList coordinates; /* for the loop and some of its members, each of the positions around it */
};

const Cut *cut_at(Nest *nest, const Node *loop, SymbolList counters, const Expr *value) {
  Arena *arena = nest->arena;
  isl_set *outside =
      KEEP(arena, isl_set_add_dims(isl_set_from_params(COPY(nest->model->assumed)), isl_dim_set, counters.count));
  isl_pw_aff *counter = affine_value(
      &(AffineScope){.model = nest->model, .arena = arena, .counters = counters, .domain = outside}, value);
  if (!counter)
    return NULL;
  AffineList values = {0};
  NodeList loops = node_loops(arena, loop);
  for (int i = 0; i < loops.count; i++) {
    int64_t scale = loops.items[i]->descending ? -loops.items[i]->stride : loops.items[i]->stride;
    PUSH(arena, &values, KEEP(arena, function_scale(function_dimension(outside, i), scale)));
  }
  counter = function_compose(counter, outside, values);
  Cut *cut = NEW(arena, Cut);
  PUSH(arena, &cut->coordinates, KEEP(arena, loop->descending ? isl_pw_aff_neg(counter) : counter));
  return cut;
}

const Cut *cut_from_end(Nest *nest, const Node *loop, bool last, int64_t count) {
  Arena *arena = nest->arena;
  NodeList members = loop_members(arena, loop);
  Cut *cut = NEW(arena, Cut);
  FOR_EACH (member, members) {
    Ends ends;
    if (!find_ends(arena, member, &ends))
      return NULL;
    int64_t inward = member == LAST(members) ? count : last;
    isl_pw_aff *position = function_offset(COPY(last ? ends.after : ends.first), last ? -inward : inward);
    PUSH(arena, &cut->coordinates, KEEP(arena, function_scale(position, member->stride)));
  }
  return cut;
}

/* The statement's instances on one side of the cut, in the order of its loops from `depth` inward. */
static isl_set *side_of(Arena *arena, const Node *statement, int depth, const Cut *cut, bool before) {
  isl_set *side = NULL;
  for (int i = cut->coordinates.count - 1; i >= 0; i--) {
    isl_pw_aff *own = statement->placement->coordinates.items[depth + i];
    isl_pw_aff *limit = KEEP(
        arena, at_positions(COPY(cut->coordinates.items[i]), statement, node_positions(arena, statement, depth + i)));
    isl_set *decided = (before ? isl_pw_aff_lt_set
                        : side ? isl_pw_aff_gt_set
                               : isl_pw_aff_ge_set)(COPY(own), COPY(limit));
    side = side ? isl_set_union(decided, isl_set_intersect(isl_pw_aff_eq_set(COPY(own), COPY(limit)), side)) : decided;
  }
  return side;
}

void coordinates_restrict(Nest *nest, Node *loop, const Cut *cut, bool before) {
  Arena *arena = nest->arena;
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  FOR_EACH (statement, statements) {
    isl_set *side = side_of(arena, statement, node_depth(loop), cut, before);
    Placement *placement = replace(arena, statement);
    placement->domain = KEEP(arena, set_coalesce(isl_set_intersect(COPY(placement->domain), side)));
    if (isl_set_is_empty(placement->domain) == isl_bool_true)
      statement->placement = NULL;
  }
}

bool loop_is_bounded(const Nest *nest, const Node *loop, int64_t *trips) {
  Window window = {0};
  isl_set *points = KEEP(nest->arena, loop_points(nest->arena, loop));
  bool bounded = isl_set_is_empty(points) == isl_bool_true || window_find(nest->arena, points, &window);
  *trips = window.size;
  return bounded;
}
