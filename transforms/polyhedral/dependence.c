/* Statements are compared in pairs, but isl works only once for pairs that are alike. What holds for the source is
 * among the model's findings. What depends on steps is among the nest's, which the nests made from it inherit. */
#include "transforms/polyhedral/dependence.h"

#include "ir/linear.h"
#include "transforms/polyhedral/findings.h"

enum { ASK_CONFLICT, ASK_UNGUARDED, ASK_ROUGH, ASK_SCHEDULE, ASK_VECTORS, ASK_VERDICT };

enum { FEW_STATEMENTS = 16 };

typedef LIST(Dependence) DependenceList;

/* An access as a shape and constant offsets: A[i][j + 1] and A[i][j + 7] have one shape. */
struct Pattern {
  isl_map *shape;
  int64_t *offsets;
  Op combining;
};

/* The pairs of instances that two accesses put in order, and those that a reduction frees. NULL for none. */
typedef struct {
  isl_map *ordered, *freed;
} Conflict;

static bool is_flow(const Dependence *dependence) {
  return dependence->source->write && !dependence->target->write;
}

static void add_dependence(Arena *arena, DependenceList *list, Dependence dependence) {
  if (!dependence.relation)
    return;
  for (int i = 0; i < list->count; i++) {
    Dependence *known = &list->items[i];
    if (known->freed == dependence.freed && known->source->load->symbol == dependence.source->load->symbol &&
        known->relation == dependence.relation) {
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

static const Pattern *pattern_of(const Model *model, const Statement *statement, Access *access) {
  if (access->pattern)
    return access->pattern;
  ExprList subscripts = access->load->operands;
  Pattern pattern = {.offsets = NEW_ARRAY(model->arena, int64_t, subscripts.count),
                     .combining = statement_combining_op(statement, access->load->symbol)};
  FOR_EACH (subscript, subscripts) {
    int64_t constant = linear_of(model->arena, subscript).constant;
    pattern.offsets[subscript_index] = constant == (int32_t)constant ? constant : 0;
  }
  pattern.shape = findings_intern(model->findings, map_less_offsets(COPY(access->relation), pattern.offsets));
  const Pattern *found = CLONE(model->arena, Pattern, &pattern);
  access->pattern = model_failed(model) ? NULL : found;
  return found;
}

/* Takes the pairs. NULL if there are none. */
static isl_map *intern_relation(const Model *model, isl_map *pairs) {
  pairs = map_coalesce(pairs);
  return isl_map_is_empty(pairs) == isl_bool_true ? isl_map_free(pairs) : findings_intern(model->findings, pairs);
}

/* `reduction` is the update that both accesses belong to, if any. */
static const Conflict *conflict_of(Arena *arena, const Model *model, const Statement *from, Access *source,
                                   const Statement *to, Access *target, const Update *reduction) {
  const Pattern *first = pattern_of(model, from, source), *second = pattern_of(model, to, target);
  Key key = KEY(ASK_CONFLICT, WORD(first->shape), WORD(second->shape), WORD(source->local),
                WORD(node_common_ancestor(from->node, to->node)), from->number < to->number,
                reduction ? reduction->depth : -1);
  for (int i = 0; i < source->load->operands.count; i++)
    PUSH(arena, &key, first->offsets[i] - second->offsets[i]);
  /* A shape does not show subscripts that are not affine. */
  if (source->strides.count > 0) {
    PUSH(arena, &key, WORD(source));
    PUSH(arena, &key, WORD(target));
  }
  const Conflict *known = findings_get(model->findings, key);
  if (known)
    return known;
  isl_map *pairs = strides_narrow(source, target, statements_common_depth(from, to), accesses_overlap(source, target));
  pairs = statements_in_order(from, to, pairs);
  Conflict conflict = {0};
  if (reduction) {
    isl_map *freed = map_equate(COPY(pairs), reduction->depth);
    pairs = isl_map_subtract(pairs, COPY(freed));
    conflict.freed = intern_relation(model, freed);
  }
  conflict.ordered = intern_relation(model, pairs);
  return findings_put(model->findings, key, &conflict, sizeof conflict);
}

static DependenceList dependences_between(Arena *arena, const Model *model, const Statement *from,
                                          const Statement *to) {
  DependenceList list = {0};
  FOR_EACH (source, from->accesses)
    FOR_EACH (target, to->accesses) {
      if (!may_conflict(source, target))
        continue;
      const Update *update = update_of(from, source), *other = update_of(to, target);
      const Update *reduction = are_one_reduction(update, other) ? update : NULL;
      const Conflict *conflict = conflict_of(arena, model, from, source, to, target, reduction);
      Op op = pattern_of(model, from, source)->combining;
      bool accumulates = op != OP_COUNT && op == pattern_of(model, to, target)->combining;
      if (reduction)
        add_dependence(arena, &list,
                       (Dependence){source, target, conflict->freed, accumulates, &update->reduction,
                                    .divisible = !update->element && !other->element});
      add_dependence(arena, &list, (Dependence){source, target, conflict->ordered, .accumulates = accumulates});
    }
  return list;
}

/* Takes the map. */
static isl_map *add_hull(isl_map *hulls, isl_map *pairs) {
  return isl_map_union(hulls, isl_map_from_basic_map(isl_map_simple_hull(pairs)));
}

/* A stencil has a dependence for each neighbour. One convex piece for each loop that carries them, without the loops'
 * bounds, usually proves as much in a tenth of the time. */
static isl_map *rough_relation(DependenceList dependences, const Statement *from, const Statement *to) {
  isl_map *all = NULL;
  FOR_EACH (dependence, dependences)
    if (!dependence.freed)
      all = all ? isl_map_union(all, COPY(dependence.relation)) : COPY(dependence.relation);
  isl_map *hulls = isl_map_empty(isl_map_get_space(all));
  for (int i = 0, depth = statements_common_depth(from, to); i < depth; i++) {
    hulls = add_hull(hulls, isl_map_order_lt(COPY(all), isl_dim_in, i, isl_dim_out, i));
    hulls = add_hull(hulls, isl_map_order_gt(COPY(all), isl_dim_in, i, isl_dim_out, i));
    all = isl_map_equate(all, isl_dim_in, i, isl_dim_out, i);
  }
  isl_map *domains = isl_map_from_domain_and_range(COPY(from->domain), COPY(to->domain));
  return map_coalesce(isl_map_gist(add_hull(hulls, all), domains));
}

/* One dependence that holds all those that are not freed. It has no relation unless there are several. */
static Dependence roughen(Arena *arena, const Model *model, DependenceList dependences, const Statement *from,
                          const Statement *to) {
  Dependence rough = {0};
  Key key = KEY(ASK_ROUGH);
  FOR_EACH (dependence, dependences)
    if (!dependence.freed) {
      PUSH(arena, &key, WORD(dependence.relation));
      rough = rough.source && is_flow(&rough) ? rough : dependence;
    }
  if (key.count <= 2)
    return (Dependence){0};
  const Conflict *known = findings_get(model->findings, key);
  if (!known) {
    Conflict found = {.ordered = findings_intern(model->findings, rough_relation(dependences, from, to))};
    known = findings_put(model->findings, key, &found, sizeof found);
  }
  rough.relation = known->ordered;
  return rough;
}

isl_map *instances_awaited(const Nest *nest, const Node *source, const Node *target) {
  isl_map *all = isl_map_from_domain_and_range(COPY(source->placement->domain),
                                               isl_set_empty(isl_set_get_space(target->placement->domain)));
  DependenceList dependences = dependences_between(nest->arena, nest->model, source->statement, target->statement);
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

/* One test, over many pairs of statements. */
typedef struct {
  const Nest *nest;
  DistanceTest *test;
  void *context;
  Findings *verdicts; /* NULL if there is only one pair */
  bool crowded;       /* there are enough pairs for a first look without guards to pay */
} Inquiry;

static isl_map *shared_schedule(Arena *arena, const Nest *nest, const Node *statement, int depth, bool unbounded) {
  Key key = KEY(ASK_SCHEDULE, WORD(statement->placement), depth, unbounded);
  for (const Node *around = statement->parent; around; around = around->parent)
    PUSH(arena, &key, around->stride);
  isl_map *const *known = (isl_map *const *)findings_get(nest->findings, key);
  if (known)
    return *known;
  isl_set *domain = statement->placement->domain;
  domain = unbounded ? KEEP(arena, isl_set_universe(isl_set_get_space(domain))) : domain;
  isl_map *schedule = findings_intern(nest->findings, schedule_on(arena, domain, statement, depth));
  findings_put(nest->findings, key, (const void *)&schedule, sizeof(isl_map *));
  return schedule;
}

/* NULL if there are none. */
static isl_set *vectors_of(Arena *arena, const Nest *nest, const Distance *distance, int depth) {
  isl_map *relation = distance->dependence->relation;
  isl_map *source = shared_schedule(arena, nest, distance->source, depth, distance->rough);
  isl_map *target = shared_schedule(arena, nest, distance->target, depth, distance->rough);
  Key key = KEY(ASK_VECTORS, WORD(relation), WORD(source), WORD(target));
  isl_set *const *known = (isl_set *const *)findings_get(nest->findings, key);
  if (known)
    return *known;
  isl_map *pairs = isl_map_apply_range(isl_map_apply_domain(COPY(relation), COPY(source)), COPY(target));
  isl_set *vectors = isl_set_project_out_all_params(isl_map_deltas(pairs));
  vectors = isl_set_is_empty(vectors) == isl_bool_true ? isl_set_free(vectors) : KEEP(nest->arena, vectors);
  findings_put(nest->findings, key, (const void *)&vectors, sizeof(isl_set *));
  return vectors;
}

static bool passes(Arena *arena, const Inquiry *inquiry, Distance distance, int depth) {
  distance.vectors = vectors_of(arena, inquiry->nest, &distance, depth);
  if (!distance.vectors || !inquiry->verdicts)
    return distance.vectors && inquiry->test(&distance, inquiry->context);
  const Dependence *dependence = distance.dependence;
  Reduction freed = dependence->freed ? *dependence->freed : (Reduction){0};
  Key key = KEY(ASK_VERDICT, WORD(distance.vectors), distance.rough, distance.backwards,
                WORD(node_common_ancestor(distance.source, distance.target)), WORD(dependence->source->load->symbol),
                dependence->accumulates, dependence->divisible, WORD(freed.symbol), freed.op, WORD(freed.combiner));
  const bool *known = distance.source == distance.target ? NULL : findings_get(inquiry->verdicts, key);
  if (known)
    return *known;
  bool verdict = inquiry->test(&distance, inquiry->context);
  findings_put(inquiry->verdicts, key, &verdict, sizeof verdict);
  return verdict;
}

static bool statements_may_conflict(const Statement *from, const Statement *to) {
  FOR_EACH (source, from->accesses)
    FOR_EACH (target, to->accesses)
      if (may_conflict(source, target))
        return true;
  return false;
}

/* The statement as if it made its accesses whatever its bounds and guards say. */
static const Statement *unguarded(const Model *model, const Statement *statement) {
  Key key = KEY(ASK_UNGUARDED, WORD(statement));
  const Statement *known = findings_get(model->findings, key);
  if (known)
    return known;
  Statement copy = *statement;
  copy.accesses = (AccessList){0};
  FOR_EACH (access, statement->accesses) {
    PUSH(model->arena, &copy.accesses, CLONE(model->arena, Access, access));
    LAST(copy.accesses)->relation =
        KEEP(model->arena, isl_map_from_basic_map(isl_map_affine_hull(COPY(access->relation))));
    LAST(copy.accesses)->pattern = NULL;
  }
  return findings_put(model->findings, key, &copy, sizeof copy);
}

/* Statements that differ only in their guards then share their work too. False if that rules the pair out. */
static bool may_pass_unguarded(Arena *arena, const Inquiry *inquiry, Distance pair, int depth) {
  const Model *model = inquiry->nest->model;
  DependenceList dependences = dependences_between(arena, model, unguarded(model, pair.source->statement),
                                                   unguarded(model, pair.target->statement));
  pair.rough = true;
  FOR_EACH (dependence, dependences) {
    pair.dependence = &dependence;
    if (passes(arena, inquiry, pair, depth))
      return true;
  }
  return false;
}

static bool has_passing_distance(Arena *arena, const Inquiry *inquiry, Distance pair, int depth) {
  const Model *model = inquiry->nest->model;
  const Statement *from = pair.source->statement, *to = pair.target->statement;
  DependenceList dependences = dependences_between(arena, model, from, to);
  Dependence rough = roughen(arena, model, dependences, from, to);
  bool ruled_out =
      rough.relation &&
      !passes(arena, inquiry, (Distance){pair.source, pair.target, pair.backwards, &rough, .rough = true}, depth);
  FOR_EACH (dependence, dependences) {
    pair.dependence = &dependence;
    if ((dependence.freed || !ruled_out) && passes(arena, inquiry, pair, depth))
      return true;
  }
  return false;
}

static bool pair_passes(const Inquiry *inquiry, Distance pair, int depth) {
  const Model *model = inquiry->nest->model;
  if (!statements_may_conflict(pair.source->statement, pair.target->statement))
    return model_failed(model);
  Arena *arena = arena_create();
  bool found = (!inquiry->crowded || may_pass_unguarded(arena, inquiry, pair, depth)) &&
               has_passing_distance(arena, inquiry, pair, depth);
  arena_destroy(arena);
  return found || model_failed(model);
}

bool distance_exists(const Nest *nest, const Node *source, const Node *target, int depth, DistanceTest *test,
                     void *context) {
  return pair_passes(&(Inquiry){nest, test, .context = context},
                     (Distance){source, target, .backwards = node_precedes(target, source)}, depth);
}

bool distance_exists_among(const Nest *nest, NodeList statements, DistanceTest *test, void *context) {
  Arena *arena = arena_create();
  Inquiry inquiry = {nest, test, context, findings_create(arena, nest->model->context, NULL),
                     statements.count > FEW_STATEMENTS};
  bool found = false;
  FOR_EACH (source, statements)
    FOR_EACH (target, statements)
      found = found || pair_passes(&inquiry, (Distance){source, target, .backwards = target_index < source_index},
                                   node_inner_depth(node_common_ancestor(source, target)));
  arena_destroy(arena);
  return found;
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
