#include "transforms/polyhedral/dependence.h"

typedef LIST(Dependence) DependenceList;

struct DependenceCache {
  DependenceCache *next;
  const Statement *target;
  DependenceList dependences;
  Dependence rough; /* if it has a relation: holds all of them that are not freed */
};

/* Steps that only mark loops keep their placements, so what was found for a nest serves those made from it. */
struct DistanceCache {
  DistanceCache *next;
  const Placement *source, *target;
  int depth;
  const Dependence *dependence;
  isl_set *vectors; /* NULL if there are none */
};

static bool is_flow(const Dependence *dependence) {
  return dependence->source->write && !dependence->target->write;
}

/* Takes the relation. */
static void add_dependence(Arena *arena, DependenceList *list, Dependence dependence) {
  if (isl_map_is_empty(KEEP(arena, dependence.relation)) == isl_bool_true)
    return;
  for (int i = 0; i < list->count; i++) {
    Dependence *known = &list->items[i];
    if (known->freed == dependence.freed && known->source->load->symbol == dependence.source->load->symbol &&
        isl_map_plain_is_equal(known->relation, dependence.relation) == isl_bool_true) {
      if (is_flow(&dependence) && !is_flow(known))
        *known = dependence;
      return;
    }
  }
  PUSH(arena, list, dependence);
}

/* The update that the access is part of, or NULL. */
static const Update *update_of(const Statement *statement, const Access *access) {
  const Update *update = statement_update(statement, access->load->symbol);
  return update && update->element && !access_spells(access, update->element) ? NULL : update;
}

static bool are_one_reduction(const Update *a, const Update *b) {
  return a && b && a->loop == b->loop && a->reduction.combiner == b->reduction.combiner &&
         (a->reduction.combiner || a->reduction.op == b->reduction.op);
}

static bool may_conflict(const Access *a, const Access *b) {
  return a->load->symbol == b->load->symbol && a->local == b->local && (a->write || b->write);
}

static bool statements_may_conflict(const Statement *from, const Statement *to) {
  FOR_EACH (source, from->accesses)
    FOR_EACH (target, to->accesses)
      if (may_conflict(source, target))
        return true;
  return false;
}

static DependenceList find_dependences(Arena *arena, const Statement *from, const Statement *to) {
  DependenceList list = {0};
  FOR_EACH (source, from->accesses)
    FOR_EACH (target, to->accesses) {
      if (!may_conflict(source, target))
        continue;
      isl_map *pairs =
          strides_narrow(source, target, statements_common_depth(from, to), accesses_overlap(source, target));
      isl_map *relation = statements_in_order(from, to, pairs);
      const Update *update = update_of(from, source);
      if (are_one_reduction(update, update_of(to, target))) {
        isl_map *freed = map_equate(COPY(relation), update->depth);
        relation = isl_map_subtract(relation, COPY(freed));
        add_dependence(arena, &list, (Dependence){source, target, map_coalesce(freed), &update->reduction});
      }
      add_dependence(arena, &list, (Dependence){source, target, map_coalesce(relation), NULL});
    }
  return list;
}

/* Takes the map. */
static isl_map *add_hull(isl_map *hulls, isl_map *pairs) {
  return isl_map_union(hulls, isl_map_from_basic_map(isl_map_simple_hull(pairs)));
}

/* A stencil has a dependence for each neighbour. One convex piece for each loop that carries them, without the loops'
 * bounds, usually proves as much in a tenth of the time. */
static Dependence roughen(Arena *arena, DependenceList dependences, const Statement *from, const Statement *to) {
  Dependence rough = {0};
  isl_map *all = NULL;
  int count = 0;
  FOR_EACH (dependence, dependences) {
    if (dependence.freed)
      continue;
    all = count++ ? isl_map_union(all, COPY(dependence.relation)) : COPY(dependence.relation);
    rough = rough.source && is_flow(&rough) ? rough : dependence;
  }
  if (count < 2) {
    isl_map_free(all);
    return (Dependence){0};
  }
  isl_map *hulls = isl_map_empty(isl_map_get_space(all));
  for (int i = 0, depth = statements_common_depth(from, to); i < depth; i++) {
    hulls = add_hull(hulls, isl_map_order_lt(COPY(all), isl_dim_in, i, isl_dim_out, i));
    hulls = add_hull(hulls, isl_map_order_gt(COPY(all), isl_dim_in, i, isl_dim_out, i));
    all = isl_map_equate(all, isl_dim_in, i, isl_dim_out, i);
  }
  isl_map *domains = isl_map_from_domain_and_range(COPY(from->domain), COPY(to->domain));
  rough.relation = KEEP(arena, map_coalesce(isl_map_gist(add_hull(hulls, all), domains)));
  return rough;
}

static const DependenceCache *dependences_between(const Model *model, const Statement *from, const Statement *to) {
  static const DependenceCache none;
  if (!statements_may_conflict(from, to))
    return &none;
  for (const DependenceCache *entry = from->dependences; entry; entry = entry->next)
    if (entry->target == to)
      return entry;
  DependenceList dependences = find_dependences(model->arena, from, to);
  DependenceCache entry = {from->dependences, to, dependences, roughen(model->arena, dependences, from, to)};
  if (model_failed(model))
    return &none;
  return model->statements.items[from->number - 1]->dependences = CLONE(model->arena, DependenceCache, &entry);
}

isl_map *instances_awaited(const Nest *nest, const Node *source, const Node *target) {
  isl_map *all = isl_map_from_domain_and_range(COPY(source->placement->domain),
                                               isl_set_empty(isl_set_get_space(target->placement->domain)));
  DependenceList dependences = dependences_between(nest->model, source->statement, target->statement)->dependences;
  FOR_EACH (dependence, dependences)
    all = isl_map_union(all, COPY(dependence.relation));
  return isl_map_reverse(all);
}

AffineList node_positions(Arena *arena, const Node *statement, int depth) {
  NodeList loops = node_loops(arena, statement);
  AffineList positions = {0};
  for (int i = 0; i < depth; i++) {
    isl_pw_aff *coordinate = statement->placement->coordinates.items[i];
    PUSH(arena, &positions, KEEP(arena, function_floor_divide(COPY(coordinate), loops.items[i]->stride)));
  }
  return positions;
}

static isl_map *schedule_on(Arena *arena, isl_set *instances, const Node *statement, int depth) {
  /* A sum of tile numbers leaves quotients that equal other positions. Unless they go, projections come out loose. */
  isl_set *pairs = isl_map_wrap(map_of_functions(instances, node_positions(arena, statement, depth)));
  return isl_set_unwrap(isl_set_involves_locals(pairs) == isl_bool_true ? isl_set_detect_equalities(pairs) : pairs);
}

isl_map *node_schedule(Arena *arena, const Node *statement, int depth) {
  return schedule_on(arena, statement->placement->domain, statement, depth);
}

static isl_set *find_vectors(const Distance *distance, int depth) {
  Arena *arena = arena_create();
  const Node *ends[] = {distance->source, distance->target};
  isl_map *schedules[2];
  for (int i = 0; i < 2; i++) {
    isl_set *domain = ends[i]->placement->domain;
    schedules[i] = schedule_on(
        arena, distance->rough ? KEEP(arena, isl_set_universe(isl_set_get_space(domain))) : domain, ends[i], depth);
  }
  arena_destroy(arena);
  isl_map *pairs = isl_map_apply_domain(COPY(distance->dependence->relation), schedules[0]);
  isl_set *vectors = isl_set_project_out_all_params(isl_map_deltas(isl_map_apply_range(pairs, schedules[1])));
  return isl_set_is_empty(vectors) == isl_bool_true ? isl_set_free(vectors) : vectors;
}

static bool passes(const Nest *nest, Distance distance, int depth, DistanceTest *test, void *context) {
  const Placement *source = distance.source->placement, *target = distance.target->placement;
  int pair = 31 * distance.source->statement->number + distance.target->statement->number;
  DistanceCache **bucket = &nest->distances->buckets[pair % COUNT_OF(nest->distances->buckets)];
  const DistanceCache *entry = *bucket;
  while (entry && (entry->dependence != distance.dependence || entry->source != source || entry->target != target ||
                   entry->depth != depth))
    entry = entry->next;
  if (!entry) {
    DistanceCache found = {
        *bucket, source, target, depth, distance.dependence, KEEP(nest->arena, find_vectors(&distance, depth))};
    if (model_failed(nest->model))
      return true;
    entry = *bucket = CLONE(nest->arena, DistanceCache, &found);
  }
  distance.vectors = entry->vectors;
  return distance.vectors && test(&distance, context);
}

bool distance_exists(const Nest *nest, const Node *source, const Node *target, int depth, DistanceTest *test,
                     void *context) {
  const DependenceCache *known = dependences_between(nest->model, source->statement, target->statement);
  bool ruled_out = known->rough.relation &&
                   !passes(nest, (Distance){source, target, &known->rough, true, NULL}, depth, test, context);
  for (int i = 0; i < known->dependences.count; i++) {
    const Dependence *dependence = &known->dependences.items[i];
    if ((dependence->freed || !ruled_out) &&
        passes(nest, (Distance){source, target, dependence, false, NULL}, depth, test, context))
      return true;
  }
  return model_failed(nest->model);
}

bool distance_exists_among(const Nest *nest, NodeList statements, DistanceTest *test, void *context) {
  FOR_EACH (source, statements)
    FOR_EACH (target, statements)
      if (distance_exists(nest, source, target, node_inner_depth(node_common_ancestor(source, target)), test, context))
        return true;
  return false;
}

isl_set *vectors_within(isl_set *vectors, int depth) {
  for (int i = 0; i < depth; i++)
    vectors = isl_set_fix_si(vectors, isl_dim_set, i, 0);
  return vectors;
}

isl_set *vectors_crossing(isl_set *vectors, int dimension) {
  isl_set *forward = isl_set_lower_bound_si(COPY(vectors), isl_dim_set, dimension, 1);
  return isl_set_union(forward, isl_set_upper_bound_si(vectors, isl_dim_set, dimension, -1));
}

bool distance_is_carried(const Distance *distance, const Node *loop, int depth) {
  if (set_has_points(vectors_crossing(vectors_within(COPY(distance->vectors), depth), node_depth(loop))))
    return true;
  const Node *inner = loop->children.count ? loop->children.items[0] : NULL;
  return inner && inner->marks.collapsed && distance_is_carried(distance, inner, depth);
}

isl_set *loop_points(Arena *arena, const Node *loop) {
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT);
  isl_set *points = NULL;
  FOR_EACH (statement, statements) {
    isl_set *positions = isl_map_range(node_schedule(arena, statement, node_depth(statement)));
    points = set_join(points, set_shadow(positions, node_depth(loop) + 1));
  }
  return points;
}
