/* Turns a drafted tree into loops, one for each loop node. A loop covers the points of all its statements, and each
 * statement keeps a guard for whatever the loops around it do not ensure. */
#include "ir/build.h"
#include "ir/simplify.h"
#include "transforms/polyhedral/bounds.h"
#include "transforms/polyhedral/dependence.h"
#include "transforms/polyhedral/draft.h"
#include "transforms/polyhedral/strips.h"

/* A point of the generated code. A copy is a scope of its own. */
typedef struct {
  Generator *generator;
  Arena *arena;
  isl_basic_set *known; /* of the positions so far */
  Rewriter values;      /* of the placeholders */
  IntervalList lanes;   /* that run interleaved here: loops inside must be the same for them all */
  const Expr *going;    /* whether the `while` condition of the innermost pinned loop has held so far */
} Scope;

/* A bound in the scope's terms. An upper one is exclusive. */
typedef struct {
  BoundSide side;
  const Expr *exact, *uniform;
  isl_basic_set *holds;
} Limit;

typedef struct {
  LIST(Limit) limits;
  const Expr *lo, *hi; /* for all lanes */
  PieceList conditions;
} Range;

static void scan_node(const Scope *scope, const Node *node, Block *out);

static const Expr *resolve(const Scope *scope, const Expr *expr) {
  Rewriter values = scope->values;
  return simplify_index(scope->arena, rewrite_expr(&values, expr));
}

static const Expr *add(Arena *arena, const Expr *a, int64_t factor, const Expr *b) {
  return linear_expr(arena, linear_add(arena, linear_of(arena, a), factor, linear_of(arena, b)));
}

static const Expr *for_all_lanes(const Scope *scope, const Expr *expr, BoundSide side) {
  const Expr *bound = expr_bound(scope->arena, expr, scope->lanes, side);
  scope->generator->failed |= !bound;
  return bound && bound != expr ? simplify_index(scope->arena, bound) : expr;
}

static void learn(Scope *scope, isl_basic_set *holds) {
  if (holds)
    scope->known = KEEP(scope->arena, isl_basic_set_intersect(COPY(scope->known), COPY(holds)));
}

static Scope deeper(Scope scope) {
  scope.known = KEEP(scope.arena, isl_basic_set_add_dims(COPY(scope.known), isl_dim_set, 1));
  scope.values.replacements.capacity = scope.lanes.capacity = 0;
  return scope;
}

static void bind(Scope *scope, const Node *loop, Placeholders values) {
  Placeholders names = scope->generator->placeholders.items[node_depth(loop)];
  rewriter_bind(&scope->values, names.position->symbol, values.position);
  rewriter_bind(&scope->values, names.group->symbol, values.group ? values.group : values.position);
  if (values.jam_lane) {
    rewriter_bind(&scope->values, names.jam_lane->symbol, values.jam_lane);
    rewriter_bind(&scope->values, names.vector_lane->symbol, values.vector_lane);
  }
}

static void emit_guarded(Arena *arena, const Expr *guard, Block body, Block *out) {
  if (!guard)
    block_append(arena, out, body);
  else if (body.count)
    PUSH(arena, out, stmt_if(arena, guard, body, (Block){0}));
}

/* Takes the points. NULL if they are sure to hold. */
static const Expr *guard_of(const Scope *scope, isl_set *points) {
  isl_set *rest = KEEP(scope->arena, isl_set_gist_basic_set(points, COPY(scope->known)));
  if (isl_set_plain_is_universe(rest) == isl_bool_true)
    return NULL;
  return resolve(scope, translate_set(&scope->generator->translator, rest));
}

static Stmt *code_of(const Scope *scope, const Node *statement) {
  Rewriter values = scope->values;
  values.replacements.capacity = 0;
  return rewrite_children(&values, statement->draft->code);
}

/* Skips the statement that a pinned loop begins with, which is the loop's own header. */
static Block scan_body(Scope scope, const Node *node) {
  Block body = {0};
  scope.values.replacements.capacity = 0;
  FOR_EACH (symbol, node->draft->declared)
    PUSH(scope.arena, &body, stmt_var(scope.arena, rewriter_declare(&scope.values, symbol), NULL));
  for (int i = node->pinned != NULL; i < node->children.count; i++)
    scan_node(&scope, node->children.items[i], &body);
  return body;
}

static isl_set *statement_shadow(Arena *arena, const Node *statement, int rank) {
  Draft *draft = statement->draft;
  int depth = set_rank(draft->points);
  if (rank > depth)
    return NULL;
  if (!draft->shadows)
    draft->shadows = NEW_ARRAY(arena, isl_set *, depth + 1);
  if (!draft->shadows[rank]) {
    isl_set *finer = rank == depth ? draft->points : statement_shadow(arena, statement, rank + 1);
    draft->shadows[rank] = KEEP(arena, set_shadow(COPY(finer), rank));
  }
  return draft->shadows[rank];
}

static bool fills_shared_memory(const Node *node) {
  bool fills = node->kind == NODE_STATEMENT && node->draft->code->kind == STMT_ASSIGN &&
               node->draft->code->target->symbol->space == SPACE_SHARED;
  FOR_EACH (child, node->children)
    fills |= fills_shared_memory(child);
  return fills;
}

/* All of a block's threads fill shared memory together: that bounds no loop over them, and a loop around it must be the
 * same for them all. */
static isl_set *points_of(Arena *arena, const Node *loop) {
  bool over_threads = loop_head(loop)->marks.kind == LOOP_THREAD;
  NodeList statements = node_collect(arena, loop, NODE_STATEMENT), outer = node_loops(arena, loop);
  isl_set *points = NULL;
  FOR_EACH (statement, statements)
    if (!over_threads || !fills_shared_memory(statement))
      points = set_join(points, COPY(statement_shadow(arena, statement, outer.count + 1)));
  for (int i = 0; i < outer.count && fills_shared_memory(loop); i++)
    if (loop_head(outer.items[i])->marks.kind == LOOP_THREAD)
      points = isl_set_remove_divs(isl_set_eliminate(points, isl_dim_set, i, 1));
  return KEEP(arena, points);
}

/* `scope` is already inside the loop. False if the loop has no iterations. */
static bool find_range(const Scope *scope, isl_set *points, Range *range) {
  Arena *arena = scope->arena;
  Bounds bounds;
  if (!bounds_find(arena, points, scope->known, &bounds)) {
    scope->generator->failed |=
        set_has_points(isl_set_intersect(COPY(points), isl_set_from_basic_set(COPY(scope->known))));
    return false;
  }
  *range = (Range){.conditions = bounds.conditions};
  FOR_EACH (bound, bounds.bounds) {
    bool lower = bound.side == BOUND_LOWER;
    const Expr *value = translate_function(&scope->generator->translator, bound.value);
    const Expr *exact = resolve(scope, add(arena, value, !lower, expr_index(arena, 1)));
    PUSH(arena, &range->limits, (Limit){bound.side, exact, for_all_lanes(scope, exact, bound.side), bound.holds});
    const Expr **end = lower ? &range->lo : &range->hi;
    *end = expr_join(arena, lower ? OP_MAX : OP_MIN, *end, LAST(range->limits).uniform);
  }
  return true;
}

/* A start and a literal count that cover the points in every lane. */
static bool find_fixed_span(const Scope *scope, isl_set *points, Span *span) {
  Window window;
  int64_t spread;
  if (!window_find(scope->arena, points, &window))
    return false;
  const Expr *first = resolve(scope, translate_function(&scope->generator->translator, window.first));
  span->first = for_all_lanes(scope, first, BOUND_LOWER);
  if (!linear_difference(scope->arena, for_all_lanes(scope, first, BOUND_UPPER), span->first, &spread))
    return false;
  span->count = expr_index(scope->arena, window.size + spread);
  return true;
}

static bool is_multiple(Arena *arena, const Expr *expr, int64_t divisor) {
  Linear linear = linear_of(arena, expr);
  FOR_EACH (term, linear.terms)
    if (term.coefficient % divisor)
      return false;
  return linear.constant % divisor == 0;
}

/* Where a loop's iterations start, and which strips it runs. */
typedef struct {
  Strips strips;
  const Expr *base, *base_group, *lo, *hi;
  bool fixed; /* lo and hi are literals that owe nothing to the limits */
} Plan;

static Plan plan_loop(const Scope *scope, const Node *loop, isl_set *points, const Range *range) {
  Arena *arena = scope->arena;
  Marks marks = loop->marks;
  int lanes = marks_lanes(marks);
  Span span = {range->lo, add(arena, range->hi, -1, range->lo)};
  Plan plan = {.lo = expr_index(arena, 0)};
  if (marks.unroll_fully || marks.kind == LOOP_THREAD || marks.kind == LOOP_COOPERATIVE) {
    Span fixed;
    plan.fixed = find_fixed_span(scope, points, &fixed);
    span = plan.fixed ? fixed : span;
  }
  if (loop->draft->aligned) {
    Span groups = span_in_groups(arena, span, lanes);
    plan.base_group = groups.first;
    span.first = add(arena, plan.lo, lanes, groups.first);
    span.count =
        plan.fixed ? expr_index(arena, lanes * groups.count->value.integer) : add(arena, range->hi, -1, span.first);
  }
  if (marks.unroll_fully && plan.fixed)
    marks.unroll = (int)((span.count->value.integer + lanes - 1) / lanes);
  plan.strips = marks.kind == LOOP_COOPERATIVE ? strips_create(arena, loop, 1, 1, 1)
                                               : strips_create(arena, loop, marks.unroll, marks.jam, marks.vector);
  plan.base = span.first;
  plan.hi = simplify_index(arena, strips_needed(arena, &plan.strips, span.count));
  if (strips_width(&plan.strips) == 1 && !plan.fixed && !loop->draft->aligned)
    plan = (Plan){.strips = plan.strips, .base = plan.lo, .lo = range->lo, .hi = range->hi};
  return plan;
}

/* Whether the planned loop keeps within the limit by itself. */
static bool plan_ensures(Arena *arena, const Plan *plan, const Limit *limit) {
  int width = strips_width(&plan->strips);
  int64_t room;
  if (plan->fixed && limit->side == BOUND_LOWER)
    return linear_difference(arena, plan->base, limit->exact, &room) && room >= 0;
  if (plan->fixed)
    return linear_difference(arena, limit->exact, add(arena, plan->base, width, plan->hi), &room) && room >= 0;
  if (limit->exact != limit->uniform)
    return false;
  if (limit->side == BOUND_LOWER)
    return !plan->base_group || is_multiple(arena, limit->exact, marks_lanes(plan->strips.loop->marks));
  return is_multiple(arena, add(arena, limit->exact, -1, plan->base), width);
}

static Placeholders plan_values(Arena *arena, const Plan *plan) {
  const Strips *strips = &plan->strips;
  const Expr *iteration = strips_iteration(arena, strips);
  Placeholders values = {.position = add(arena, plan->base, 1, iteration)};
  if (!plan->base_group)
    return values;
  const Expr *group = strips_group(arena, strips);
  values.jam_lane = lane_value(arena, strips->jam_lane);
  values.vector_lane = lane_value(arena, strips->vector_lane);
  Marks marks = strips->loop->marks;
  if (marks.kind == LOOP_COOPERATIVE) {
    const Expr *lanes = expr_index(arena, marks_lanes(marks)),
               *vector = expr_index(arena, marks.vector ? marks.vector : 1);
    group = expr_binary(arena, OP_DIVIDE, iteration, lanes);
    values.jam_lane = expr_binary(arena, OP_DIVIDE, expr_binary(arena, OP_REMAINDER, iteration, lanes), vector);
    values.vector_lane = expr_binary(arena, OP_REMAINDER, iteration, vector);
  }
  values.group = add(arena, plan->base_group, 1, group);
  return values;
}

static void scan_loop(const Scope *outside, const Node *loop, Block *out) {
  Arena *arena = outside->arena;
  Scope scope = deeper(*outside);
  isl_set *points = points_of(arena, loop);
  Range range;
  if (!find_range(&scope, points, &range))
    return;
  Plan plan = plan_loop(&scope, loop, points, &range);
  Placeholders values = plan_values(arena, &plan);

  /* On the GPU, guards go to the statements: launches are perfect nests, and all threads must reach each barrier. */
  LoopKind kind = loop->marks.kind;
  const Expr *entry = NULL, *guard = NULL;
  if (kind != LOOP_BLOCK && kind != LOOP_THREAD && kind != LOOP_COOPERATIVE)
    FOR_EACH (condition, range.conditions) {
      entry =
          expr_join(arena, OP_AND, entry, resolve(&scope, translate_piece(&scope.generator->translator, condition)));
      learn(&scope, condition);
    }
  bool may_guard = kind != LOOP_COOPERATIVE && !(kind == LOOP_THREAD && fills_shared_memory(loop));
  FOR_EACH (limit, range.limits) {
    bool ensured = plan_ensures(arena, &plan, &limit);
    if (!ensured && may_guard)
      guard = expr_join(
          arena, OP_AND, guard,
          expr_binary(arena, limit.side == BOUND_LOWER ? OP_GREATER_EQUAL : OP_LESS, values.position, limit.exact));
    if (ensured || may_guard)
      learn(&scope, limit.holds);
  }
  bind(&scope, loop, values);
  strips_add_lanes(arena, &plan.strips, &scope.lanes);
  Stmt *strips = strips_wrap(arena, &plan.strips, plan.lo, plan.hi, guard, scan_body(scope, loop));
  emit_guarded(arena, entry, block_of(arena, strips), out);
}

static Stmt *counted_loop(Arena *arena, const Strips *strips, const Expr *count, Block body) {
  const Expr *guard =
      strips_width(strips) > 1 ? expr_binary(arena, OP_LESS, strips_iteration(arena, strips), count) : NULL;
  return strips_wrap(arena, strips, expr_index(arena, 0), strips_needed(arena, strips, count), guard, body);
}

/* Counts through the bounding box of the members' positions. */
static void scan_collapsed(const Scope *outside, NodeList members, Block *out) {
  Arena *arena = outside->arena;
  const Node *head = members.items[0];
  Scope scope = *outside;
  IntervalList box = {0};
  ExprList extents = {0};
  const Expr *cells = NULL;
  FOR_EACH (member, members) {
    Range range;
    scope = deeper(scope);
    if (!find_range(&scope, points_of(arena, member), &range))
      return;
    FOR_EACH (limit, range.limits)
      if (limit.exact == limit.uniform)
        learn(&scope, limit.holds);
    const Symbol *position = symbol_new(arena, SYMBOL_VALUE, "position", TYPE_INDEX);
    PUSH(arena, &box, (Interval){position, range.lo, add(arena, range.hi, -1, expr_index(arena, 1))});
    PUSH(arena, &scope.lanes, LAST(box));
    PUSH(arena, &extents, add(arena, range.hi, -1, range.lo));
    cells = expr_join(arena, OP_MULTIPLY, cells, expr_binary(arena, OP_MAX, LAST(extents), expr_index(arena, 0)));
    bind(&scope, member, (Placeholders){.position = expr_read(arena, position)});
  }
  if (marks_lanes(head->marks) == 1)
    scope.lanes = outside->lanes;

  Strips strips = strips_create(arena, head, head->marks.unroll, head->marks.jam, head->marks.vector);
  const Expr *rest = strips_iteration(arena, &strips);
  Block positions = {0};
  for (int i = box.count - 1; i >= 0; i--) {
    const Expr *extent = expr_binary(arena, OP_MAX, extents.items[i], expr_index(arena, 1));
    const Expr *offset = i ? expr_binary(arena, OP_REMAINDER, rest, extent) : rest;
    PUSH(arena, &positions, stmt_let(arena, box.items[i].symbol, add(arena, box.items[i].least, 1, offset)));
    rest = expr_binary(arena, OP_DIVIDE, rest, extent);
  }
  block_append(arena, &positions, scan_body(scope, LAST(members)));
  PUSH(arena, out, counted_loop(arena, &strips, cells, positions));
}

/* The positions of a pinned loop: `count` of them from `first` on, a pace apart. */
typedef struct {
  const Expr *first, *count;
} Stretch;

/* For the source's whole range. */
static Stretch pinned_stretch(const Scope *scope, const Node *loop, const Expr *source, Block *out) {
  Arena *arena = scope->arena;
  const Expr *step = source->operands.items[RANGE_STEP], *zero = expr_index(arena, 0), *one = expr_index(arena, 1);
  const Expr *lo = block_bind(arena, out, "first", source->operands.items[RANGE_LO]);
  const Expr *hi = block_bind(arena, out, "limit", source->operands.items[RANGE_HI]);
  const Expr *range = expr_range_by(arena, lo, hi, step, source->inclusive);
  /* Only `while` ever ends a longer loop, and the strips' arithmetic must not wrap. */
  const Expr *trips = expr_binary(arena, OP_MIN, expr_trip_count(arena, range), expr_index(arena, INT64_MAX / 4));
  trips = block_bind(arena, out, "trips", trips);

  const Node *header = loop->children.items[0];
  isl_pw_aff *position = LAST(node_positions(arena, header, node_depth(header)));
  const Expr *ends[] = {lo, add(arena, lo, step->value.integer, add(arena, trips, -1, one))};
  for (int i = 0; i < 2; i++) {
    Translator counters = scope->generator->translator;
    counters.dimensions = (ExprList){0};
    while (counters.dimensions.count < header->statement->counters.count)
      PUSH(arena, &counters.dimensions, ends[i]); /* the position follows from the last counter alone */
    ends[i] = translate_function(&counters, position);
  }
  bool reversed = loop->descending != (step->value.integer < 0);
  const Expr *first = block_bind(arena, out, "start", ends[reversed]);
  if (loop->stride == 1)
    return (Stretch){first, trips};
  const Expr *tiles = add(arena, add(arena, ends[!reversed], -1, first), 1, one);
  return (Stretch){
      first, block_bind(arena, out, "tiles",
                        expr_ternary(arena, OP_SELECT, expr_binary(arena, OP_GREATER, trips, zero), tiles, zero))};
}

/* The part of the stretch within the bounds that steps have put on the loop. */
static Stretch clip_stretch(Scope *scope, const Node *loop, Stretch stretch, Bounds bounds, Block *out) {
  Arena *arena = scope->arena;
  FOR_EACH (bound, bounds.bounds) {
    const Expr *value = resolve(scope, translate_function(&scope->generator->translator, bound.value));
    Expr *before =
        expr_range_by(arena, stretch.first, value, expr_index(arena, loop_pace(loop)), bound.side == BOUND_UPPER);
    const Expr *count = expr_binary(arena, OP_MIN, expr_trip_count(arena, before), stretch.count);
    if (bound.side == BOUND_LOWER) {
      const Expr *skipped = block_bind(arena, out, "skipped", count);
      stretch.first = block_bind(arena, out, "start", add(arena, stretch.first, loop_pace(loop), skipped));
      count = add(arena, stretch.count, -1, skipped);
    }
    stretch.count = block_bind(arena, out, "trips", count);
    learn(scope, bound.holds);
  }
  return stretch;
}

/* Each iteration tests the `while` condition, and a flag ends the strips and the tiles around them. */
static Block scan_while(Scope *scope, const Node *loop, Block *out) {
  Arena *arena = scope->arena;
  if (loop->parent->pinned != loop->pinned) {
    scope->going = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "going", TYPE_BOOL));
    PUSH(arena, out, stmt_var(arena, scope->going->symbol, expr_bool(arena, true)));
  }
  Block body = scan_body(*scope, loop);
  if (LAST(loop->children)->pinned == loop->pinned)
    return body;
  const Stmt *header = code_of(scope, loop->children.items[0]);
  const Expr *position = resolve(scope, scope->generator->placeholders.items[node_depth(loop)].position);
  const Expr *counter = add(arena, expr_index(arena, 0), loop->descending ? -1 : 1, position);
  const Expr *holds = expr_substitute(arena, header->condition, header->symbol, counter);
  Block tested = block_of(arena, stmt_assign(arena, scope->going, expr_binary(arena, OP_AND, scope->going, holds)));
  PUSH(arena, &tested, stmt_if(arena, scope->going, body, (Block){0}));
  return tested;
}

/* The loop keeps the source's own range. With lanes, or once a step has reshaped it, it counts its iterations. */
static Block scan_pinned(const Scope *outside, const Node *loop) {
  Arena *arena = outside->arena;
  Stmt *header = code_of(outside, loop->children.items[0]);
  Strips strips = strips_create(arena, loop, loop->marks.unroll, loop->marks.jam, loop->marks.vector);
  Scope scope = deeper(*outside);
  Bounds bounds = {0};
  bounds_find(arena, points_of(arena, loop), scope.known, &bounds);
  bool descends = header->value->operands.items[RANGE_STEP]->value.integer < 0;
  bool is_grid = LAST(loop->children)->pinned == loop->pinned;
  if (strips_width(&strips) == 1 && bounds.bounds.count == 0 && !is_grid && loop->descending == descends) {
    const Expr *counter = expr_read(arena, header->symbol);
    bind(&scope, loop, (Placeholders){.position = add(arena, expr_index(arena, 0), descends ? -1 : 1, counter)});
    header->body = scan_body(scope, loop);
    header->loop.handle = loop->handle;
    header->loop.kind = loop->marks.kind;
    header->loop.reductions = loop->draft->reductions;
    return block_of(arena, header);
  }
  Block result = {0};
  Stretch stretch = clip_stretch(&scope, loop, pinned_stretch(outside, loop, header->value, &result), bounds, &result);
  strips_add_lanes(arena, &strips, &scope.lanes);
  bind(&scope, loop,
       (Placeholders){.position = add(arena, stretch.first, loop_pace(loop), strips_iteration(arena, &strips))});
  Block body = header->condition ? scan_while(&scope, loop, &result) : scan_body(scope, loop);
  Stmt *counted = counted_loop(arena, &strips, stretch.count, body);
  counted->condition = header->condition ? scope.going : NULL;
  PUSH(arena, &result, counted);
  return result;
}

static void scan_node(const Scope *scope, const Node *node, Block *out) {
  Arena *arena = scope->arena;
  if (node->kind == NODE_OFFLOAD) {
    Stmt *region = stmt_new(arena, STMT_OFFLOAD, node->location);
    region->body = scan_body(*scope, node);
    PUSH(arena, out, region);
  } else if (node->kind == NODE_STATEMENT) {
    const Stmt *code = node->draft->code;
    if (code->kind != STMT_ASSIGN || !exprs_equal(code->target, code->value))
      emit_guarded(arena, guard_of(scope, COPY(node->draft->points)), block_of(arena, code_of(scope, node)), out);
  } else if (node->kind == NODE_BRANCH) {
    Stmt *branch = code_of(scope, node->children.items[0]);
    branch->body = scan_body(*scope, node->children.items[1]);
    branch->otherwise = scan_body(*scope, node->children.items[2]);
    emit_guarded(arena, guard_of(scope, COPY(node->children.items[0]->draft->points)), block_of(arena, branch), out);
  } else if (node->pinned) {
    isl_set *entered = set_prefix(COPY(node->children.items[0]->draft->points), node_depth(node));
    emit_guarded(arena, guard_of(scope, entered), scan_pinned(scope, node), out);
  } else if (loop_is_collapsed(node)) {
    scan_collapsed(scope, loop_members(arena, node), out);
  } else {
    scan_loop(scope, node, out);
  }
}

Block generator_scan(Generator *generator) {
  Arena *arena = generator->arena;
  isl_basic_set *assumed = isl_set_simple_hull(isl_set_from_params(COPY(generator->nest->model->assumed)));
  return scan_body((Scope){generator, arena, KEEP(arena, assumed), {.arena = arena}, {0}, NULL}, generator->root);
}
