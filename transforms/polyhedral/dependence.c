#include "transforms/polyhedral/dependence.h"

typedef LIST(Dependence) DependenceList;

struct DependenceCache {
  DependenceCache *next;
  const Statement *target;
  DependenceList dependences;
};

/* Steps that only mark loops keep their placements, so what was found for a nest serves those made from it. */
struct DistanceCache {
  DistanceCache *next;
  const Placement *source, *target;
  int depth;
  DistanceList distances;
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

static bool are_one_reduction(const Update *a, const Update *b) {
  return a && b && a->loop == b->loop && a->reduction.combiner == b->reduction.combiner &&
         (a->reduction.combiner || a->reduction.op == b->reduction.op);
}

static DependenceList find_dependences(Arena *arena, const Statement *from, const Statement *to) {
  DependenceList list = {0};
  FOR_EACH (source, from->accesses)
    FOR_EACH (target, to->accesses) {
      const Symbol *symbol = source->load->symbol;
      if (symbol != target->load->symbol || source->local != target->local || !(source->write || target->write))
        continue;
      isl_map *relation = statements_in_order(from, to, accesses_overlap(source, target));
      const Update *update = statement_update(from, symbol);
      if (are_one_reduction(update, statement_update(to, symbol))) {
        isl_map *freed = map_equate(COPY(relation), update->depth);
        relation = isl_map_subtract(relation, COPY(freed));
        add_dependence(arena, &list, (Dependence){source, target, isl_map_coalesce(freed), &update->reduction});
      }
      add_dependence(arena, &list, (Dependence){source, target, isl_map_coalesce(relation), NULL});
    }
  return list;
}

static DependenceList dependences_between(const Model *model, const Statement *from, const Statement *to) {
  for (const DependenceCache *entry = from->dependences; entry; entry = entry->next)
    if (entry->target == to)
      return entry->dependences;
  DependenceCache entry = {from->dependences, to, find_dependences(model->arena, from, to)};
  if (!model_failed(model))
    model->statements.items[from->number - 1]->dependences = CLONE(model->arena, DependenceCache, &entry);
  return entry.dependences;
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

isl_map *node_schedule(Arena *arena, const Node *statement, int depth) {
  return map_of_functions(statement->placement->domain, node_positions(arena, statement, depth));
}

static DistanceList find_distances(Arena *kept, DependenceList dependences, const Node *source, const Node *target,
                                   int depth) {
  Arena *arena = arena_create();
  isl_map *from = KEEP(arena, node_schedule(arena, source, depth));
  isl_map *to = source == target ? from : KEEP(arena, node_schedule(arena, target, depth));
  DistanceList distances = {0};
  for (int i = 0; i < dependences.count; i++) {
    isl_map *pairs = isl_map_apply_domain(COPY(dependences.items[i].relation), COPY(from));
    isl_set *vectors = isl_set_project_out_all_params(isl_map_deltas(isl_map_apply_range(pairs, COPY(to))));
    if (isl_set_is_empty(KEEP(kept, vectors)) != isl_bool_true)
      PUSH(kept, &distances, (Distance){.dependence = &dependences.items[i], .vectors = vectors});
  }
  arena_destroy(arena);
  return distances;
}

void distances_between(Arena *arena, const Nest *nest, const Node *source, const Node *target, int depth,
                       DistanceList *distances) {
  DependenceList dependences = dependences_between(nest->model, source->statement, target->statement);
  if (dependences.count == 0)
    return;
  DistanceCache *entry = *nest->distances;
  while (entry && (entry->source != source->placement || entry->target != target->placement || entry->depth != depth))
    entry = entry->next;
  if (!entry) {
    entry = NEW(nest->arena, DistanceCache);
    *entry = (DistanceCache){*nest->distances, source->placement, target->placement, depth,
                             find_distances(nest->arena, dependences, source, target, depth)};
    if (!model_failed(nest->model))
      *nest->distances = entry;
  }
  FOR_EACH (distance, entry->distances)
    PUSH(arena, distances, (Distance){source, target, distance.dependence, distance.vectors});
}

DistanceList distances_among(Arena *arena, const Nest *nest, NodeList statements) {
  DistanceList distances = {0};
  FOR_EACH (source, statements)
    FOR_EACH (target, statements)
      distances_between(arena, nest, source, target, node_inner_depth(node_common_ancestor(source, target)),
                        &distances);
  return distances;
}

DistanceList distances_under(Arena *arena, const Nest *nest, const Node *node) {
  return distances_among(arena, nest, node_collect(arena, node, NODE_STATEMENT));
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
