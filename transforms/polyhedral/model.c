#include "transforms/polyhedral/model.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "transforms/polyhedral/affine.h"
#include "transforms/polyhedral/findings.h"

#include <isl/options.h>
#include <math.h>

/* A few seconds' work. Counting operations, not time, makes the outcome the same on every machine. */
enum { ISL_QUOTA = 30 * 1000 * 1000 };

/* isl's time grows steeply with the dimensions, and its quota does not count all of that. Deeper loops stay as they
 * are, within one statement. */
enum { MAX_MODELLED_DEPTH = 12 };

typedef struct {
  Model *model;
  FpMode fp;
  Rewriter variables; /* turns the `let`s that became statements into variables */
  NodeList zeroings;  /* the statements that clear local arrays */
} Builder;

/* A point of the source. */
typedef struct {
  Node *parent;
  AffineScope affine; /* its domain follows from the loops and convex guards around */
  isl_set *reached;   /* the same, narrowed by what else is known of the guards */
  Block loops;
} Place;

static void build_block(Builder *builder, Place place, Block block);

static Node *add_node(Builder *builder, Node *parent, NodeKind kind, Location location) {
  Node *node = node_new(builder->model->arena, kind, location);
  node_insert(builder->model->arena, parent, parent->children.count, node);
  return node;
}

static Local *local_of(const Model *model, const Symbol *symbol) {
  for (int i = model->locals.count - 1; i >= 0; i--)
    if (model->locals.items[i]->symbol == symbol)
      return model->locals.items[i];
  return NULL;
}

static Node *add_statement(Builder *builder, Place place, const Stmt *code) {
  Model *model = builder->model;
  Node *node = add_node(builder, place.parent, NODE_STATEMENT, code->location);
  Statement *statement = NEW(model->arena, Statement);
  *statement =
      (Statement){.code = code, .node = node, .counters = place.affine.counters, .domain = place.affine.domain};
  place.affine.domain = place.reached;
  model_begin(model);
  statement->accesses = affine_accesses(&place.affine, code);
  FOR_EACH (access, statement->accesses)
    access->local = local_of(model, access->load->symbol);
  model_find_strides(model, statement, place.loops);
  model_find_updates(model, statement, place.loops, builder->fp);
  node->statement = statement;
  return node;
}

static void add_header(Builder *builder, Place place, const Stmt *stmt) {
  Stmt *header = CLONE(builder->model->arena, Stmt, stmt);
  header->body = header->otherwise = (Block){0};
  add_statement(builder, place, rewrite_children(&builder->variables, header));
}

/* A nest that no step changes is generated as it was written. */
static void keep_source(Builder *builder, Place place, Node *node, const Stmt *stmt) {
  if (node->parent->kind != NODE_ROOT)
    return;
  node->untouched = rewrite_children(&builder->variables, stmt);
  node->placement = CLONE(place.affine.arena, Placement, &(Placement){.domain = place.affine.domain});
}

/* Takes the points. */
static Place narrowed(Place place, isl_set *points) {
  Arena *arena = place.affine.arena;
  place.affine.domain = KEEP(arena, isl_set_intersect(COPY(place.affine.domain), COPY(points)));
  place.reached = KEEP(arena, isl_set_intersect(COPY(place.reached), points));
  return place;
}

/* The place with one more counter, as yet unbounded. */
static Place inside_loop(Place place, const Stmt *loop, double magnitude) {
  Arena *arena = place.affine.arena;
  int depth = place.loops.count;
  double *magnitudes = NEW_ARRAY(arena, double, depth + 1);
  for (int i = 0; i <= depth; i++)
    magnitudes[i] = i < depth ? place.affine.magnitudes[i] : magnitude;
  place.affine.magnitudes = magnitudes;
  place.loops.capacity = place.affine.counters.capacity = 0;
  PUSH(arena, &place.loops, loop);
  PUSH(arena, &place.affine.counters, loop->symbol);
  place.affine.domain = KEEP(arena, isl_set_add_dims(COPY(place.affine.domain), isl_dim_set, 1));
  place.reached = KEEP(arena, isl_set_add_dims(COPY(place.reached), isl_dim_set, 1));
  return place;
}

/* The counter's values; NULL if they are not affine. */
static isl_set *counter_values(const AffineScope *scope, const Stmt *loop, int64_t step) {
  Arena *arena = scope->arena;
  const Expr *lo = loop->value->operands.items[RANGE_LO], *hi = loop->value->operands.items[RANGE_HI];
  const Expr *counter = expr_read(arena, loop->symbol), *ends[] = {lo, counter, hi};
  int direction = step > 0 ? 1 : -1;
  const Expr *from = expr_binary(arena, OP_LESS_EQUAL, ends[step > 0 ? 0 : 1], ends[step > 0 ? 1 : 0]);
  const Expr *to = expr_binary(arena, loop->value->inclusive ? OP_LESS_EQUAL : OP_LESS, ends[step > 0 ? 1 : 2],
                               ends[step > 0 ? 2 : 1]);
  isl_set *points = affine_condition(scope, expr_binary(arena, OP_AND, from, to));
  if (!points || step == direction)
    return points;
  isl_pw_aff *travelled = isl_pw_aff_sub(affine_value(scope, counter), affine_value(scope, lo));
  isl_val *stride = isl_val_int_from_si(scope->model->context, step * direction);
  return isl_set_intersect(points, isl_pw_aff_zero_set(isl_pw_aff_mod_val(travelled, stride)));
}

static void build_loop(Builder *builder, Place place, const Stmt *loop) {
  const Expr *const *range = loop->value->operands.items;
  int64_t step = range[RANGE_STEP]->value.integer;
  double magnitude =
      fmax(affine_magnitude(&place.affine, range[RANGE_LO]), affine_magnitude(&place.affine, range[RANGE_HI]));
  bool affine = isfinite(magnitude) && !loop->condition && step >= -INT32_MAX && step <= INT32_MAX;
  /* A counter that comes from data and serves as an index is no larger than an array. */
  if (!isfinite(magnitude) && !expr_is_pure(rewrite_expr(&builder->variables, loop->value)))
    magnitude = (double)PARAMETER_LIMIT;
  Place inside = inside_loop(place, loop, magnitude);
  isl_set *points = affine ? counter_values(&inside.affine, loop, step) : NULL;

  Node *node = inside.parent = add_node(builder, place.parent, NODE_LOOP, loop->location);
  node->handle = loop->loop.handle;
  node->origin = loop->loop.origin;
  node->descending = step < 0;
  if (points) {
    node->stride = step < 0 ? -step : step;
    inside = narrowed(inside, points);
  } else {
    node->pinned = loop;
    add_header(builder, inside, loop);
  }
  build_block(builder, inside, loop->body);
  /* A loop is known by its statements' instances, so it needs at least one. */
  if (node_collect(place.affine.arena, node, NODE_STATEMENT).count == 0)
    add_statement(builder, inside, stmt_new(place.affine.arena, STMT_BLOCK, loop->location));
  keep_source(builder, place, node, loop);
}

static void build_branch(Builder *builder, Place place, const Stmt *stmt, isl_set *holds, isl_set *fails) {
  Node *branch = place.parent = add_node(builder, place.parent, NODE_BRANCH, stmt->location);
  add_header(builder, place, stmt);
  for (int side = 0; side < 2; side++) {
    Place arm = place;
    arm.parent = add_node(builder, branch, NODE_ARM, stmt->location);
    if (holds)
      arm.reached = KEEP(place.affine.arena, isl_set_intersect(COPY(place.reached), COPY(side ? fails : holds)));
    build_block(builder, arm, side ? stmt->otherwise : stmt->body);
  }
  keep_source(builder, place, branch, stmt);
}

/* A convex guard becomes part of its statements' domains, where it can tighten loops. */
static void build_if(Builder *builder, Place place, const Stmt *stmt) {
  Arena *arena = place.affine.arena;
  bool has_loops = block_contains(stmt->body, STMT_FOR) || block_contains(stmt->otherwise, STMT_FOR);
  isl_set *holds = KEEP(arena, affine_condition(&place.affine, stmt->condition));
  isl_set *fails = holds ? KEEP(arena, set_coalesce(isl_set_complement(COPY(holds)))) : NULL;
  if (set_is_convex(holds) && (stmt->otherwise.count == 0 || set_is_convex(fails))) {
    build_block(builder, narrowed(place, COPY(holds)), stmt->body);
    build_block(builder, narrowed(place, COPY(fails)), stmt->otherwise);
  } else if (has_loops) {
    build_branch(builder, place, stmt, holds, fails);
  } else {
    add_statement(builder, place, rewrite_children(&builder->variables, stmt));
  }
}

static const Stmt *zeroing(Arena *arena, const Symbol *symbol) {
  ExprList subscripts = {0};
  for (int i = 0; i < symbol->extents.count; i++)
    PUSH(arena, &subscripts,
         expr_read(arena, symbol_new(arena, SYMBOL_VALUE, arena_format(arena, "d%d", i + 1), TYPE_INDEX)));
  Stmt *stmt = stmt_assign(arena, expr_load(arena, symbol, subscripts), expr_number(arena, symbol->type, 0));
  for (int i = subscripts.count - 1; i >= 0; i--)
    stmt = stmt_for(arena, subscripts.items[i]->symbol, expr_index(arena, 0), symbol->extents.items[i],
                    block_of(arena, stmt));
  stmt->location = symbol->location;
  return stmt;
}

/* The declaration itself disappears: the generator declares storage to suit the schedule. */
static void build_declaration(Builder *builder, Place place, const Stmt *stmt) {
  Arena *arena = place.affine.arena;
  const Expr *value = rewrite_expr(&builder->variables, stmt->value);
  const Symbol *symbol = stmt->symbol;
  if (stmt->kind == STMT_LET) {
    Symbol *variable = CLONE(arena, Symbol, symbol);
    variable->kind = SYMBOL_VARIABLE;
    rewriter_bind(&builder->variables, symbol, expr_read(arena, variable));
    symbol = variable;
  }
  PUSH(arena, &builder->model->locals, CLONE(arena, Local, (&(Local){symbol, place.loops.count})));
  if (value) {
    Stmt *assignment = stmt_assign(arena, expr_read(arena, symbol), value);
    assignment->location = stmt->location;
    add_statement(builder, place, assignment);
  } else if (!stmt->undefined) {
    PUSH(arena, &builder->zeroings, add_statement(builder, place, zeroing(arena, symbol)));
  }
}

static bool has_fixed_shape(const Model *model, const Symbol *symbol) {
  FOR_EACH (extent, symbol->extents)
    if (!expr_is_invariant(model, extent) || expr_may_trap(extent))
      return false;
  return true;
}

static bool names_extent(void *value, const Stmt *stmt) {
  const Symbol **symbol = value;
  if (stmt->kind == STMT_VAR)
    FOR_EACH (extent, stmt->symbol->extents)
      if (*symbol && expr_uses(extent, *symbol))
        *symbol = NULL;
  return *symbol != NULL;
}

/* Whether the declaration's scope must stay as it is written, because an array's shape varies in it. */
static bool scope_is_rigid(const Model *model, const Stmt *declaration, Block rest) {
  if (declaration->kind == STMT_VAR)
    return !has_fixed_shape(model, declaration->symbol);
  const Symbol *unnamed = declaration->symbol;
  if (scalar_is_integer(unnamed->type.scalar))
    visit_block(&(Visitor){.stmt = names_extent, .context = &unnamed}, rest);
  return !unnamed;
}

static void build_block(Builder *builder, Place place, Block block) {
  for (int i = 0; i < block.count; i++) {
    const Stmt *stmt = block.items[i];
    Block rest = {.items = block.items + i, .count = block.count - i};
    bool declares = stmt->kind == STMT_LET || stmt->kind == STMT_VAR;
    if (declares && scope_is_rigid(builder->model, stmt, rest)) {
      Stmt *scope = stmt_new(place.affine.arena, STMT_BLOCK, stmt->location);
      scope->body = rewrite_block(&builder->variables, rest);
      add_statement(builder, place, scope);
      return;
    }
    if (declares) {
      build_declaration(builder, place, stmt);
    } else if (stmt->kind == STMT_FOR && place.loops.count < MAX_MODELLED_DEPTH) {
      build_loop(builder, place, stmt);
    } else if (stmt->kind == STMT_IF) {
      build_if(builder, place, stmt);
    } else if (stmt->kind == STMT_OFFLOAD) {
      Place region = place;
      region.parent = add_node(builder, place.parent, NODE_OFFLOAD, stmt->location);
      build_block(builder, region, stmt->body);
      keep_source(builder, place, region.parent, stmt);
    } else {
      add_statement(builder, place, rewrite_children(&builder->variables, stmt));
    }
  }
}

static void drop_needless_zeroings(Builder *builder) {
  Model *model = builder->model;
  FOR_EACH (node, builder->zeroings) {
    const Local *local = LAST(node->statement->accesses)->local;
    NodeList all = node_collect(model->arena, node->parent, NODE_STATEMENT), others = {0};
    FOR_EACH (other, all)
      if (other != node)
        PUSH(model->arena, &others, other);
    model_begin(model);
    if (others.count == 0 || !local_is_covered(local, others, local->depth))
      continue;
    node_splice(model->arena, node->parent, node_position(node), 1, (NodeList){0});
    PUSH(model->arena, &model->covered, local->symbol);
  }
}

/* Gives all its sets the same parameters, which spares isl from aligning them at each use. */
static void finish_statement(Model *model, Node *node) {
  Arena *arena = model->arena;
  Statement *statement = (Statement *)node->statement;
  PUSH(arena, &model->statements, statement);
  statement->number = model->statements.count;
  node->handle = arena_format(arena, "S%d", statement->number);
  isl_set *domain = isl_set_align_params(COPY(statement->domain), isl_set_get_space(model->assumed));
  statement->domain = KEEP(arena, set_coalesce(isl_set_intersect_params(domain, COPY(model->assumed))));
  FOR_EACH (access, statement->accesses) {
    isl_map *relation = isl_map_align_params(COPY(access->relation), isl_set_get_space(model->assumed));
    access->relation = KEEP(arena, isl_map_intersect_params(relation, COPY(model->assumed)));
  }

  Placement *placement = NEW(arena, Placement);
  placement->domain = statement->domain;
  NodeList loops = node_loops(arena, node);
  for (int i = 0; i < loops.count; i++) {
    isl_pw_aff *counter = function_dimension(statement->domain, i);
    PUSH(arena, &placement->coordinates, KEEP(arena, loops.items[i]->descending ? isl_pw_aff_neg(counter) : counter));
  }
  node->placement = placement;
}

static void release_context(void *context) {
  isl_ctx_free(context);
}

Model *model_build(Arena *arena, const Function *kernel, Diagnostic *diagnostic) {
  Model *model = NEW(arena, Model);
  model->arena = arena;
  model->context = isl_ctx_alloc();
  arena_defer(arena, release_context, model->context);
  isl_options_set_on_error(model->context, ISL_ON_ERROR_CONTINUE);
  isl_ctx_set_max_operations(model->context, ISL_QUOTA);
  model->findings = findings_create(arena, model->context, NULL);
  model->source = node_new(arena, NODE_ROOT, kernel->location);

  Block body = model_resolve_lets(model, kernel);
  body = views_introduce(arena, kernel, body, &model->views, &model->assumptions);
  isl_set *everywhere = KEEP(arena, isl_set_universe(isl_space_set_alloc(model->context, 0, 0)));
  Builder builder = {.model = model, .fp = kernel->fp, .variables = {.arena = arena}};
  AffineScope affine = {.model = model, .arena = arena, .domain = everywhere, .open = true};
  build_block(&builder, (Place){.parent = model->source, .affine = affine, .reached = everywhere}, body);
  model_assume(model, kernel, body);
  drop_needless_zeroings(&builder);

  NodeList statements = node_collect(arena, model->source, NODE_STATEMENT);
  FOR_EACH (node, statements) {
    model_begin(model);
    finish_statement(model, node);
    bool described = node->statement->domain != NULL;
    FOR_EACH (access, node->statement->accesses)
      described &= access->relation != NULL;
    if (!described) {
      fail(diagnostic, FAILURE_INPUT, node->location,
           "the bounds, guards and subscripts here are too intricate to analyse; simplify them");
      return NULL;
    }
  }
  for (int i = 0, declared = model->locals.count; i < declared; i++) {
    model_begin(model);
    local_privatise(model, model->locals.items[i]);
  }
  return model;
}

void model_begin(const Model *model) {
  isl_ctx_reset_error(model->context);
  isl_ctx_reset_operations(model->context);
}

bool model_failed(const Model *model) {
  return isl_ctx_last_error(model->context) != isl_error_none;
}

bool model_check(const Model *model, Diagnostic *diagnostic) {
  return !model_failed(model) || isl_ctx_last_error(model->context) == isl_error_quota ||
         fail(diagnostic, FAILURE_INTERNAL, model->source->location, "isl says: %s",
              isl_ctx_last_error_msg(model->context));
}

const Node *statement_guard(const Statement *statement) {
  const Node *node = statement->node;
  while (node && node->kind != NODE_ARM && !node->pinned)
    node = node->parent;
  return node;
}

int statements_common_depth(const Statement *a, const Statement *b) {
  return node_inner_depth(node_common_ancestor(a->node, b->node));
}

isl_map *statements_in_order(const Statement *a, const Statement *b, isl_map *pairs) {
  isl_map *ordered = isl_map_empty(isl_map_get_space(pairs));
  const Node *common = node_common_ancestor(a->node, b->node);
  int depth = node_inner_depth(common);
  if (node_precedes(a->node, b->node))
    ordered = isl_map_union(ordered, map_equate(COPY(pairs), depth));
  for (const Node *loop = common; loop; loop = loop->parent) {
    if (loop->kind != NODE_LOOP)
      continue;
    depth--;
    isl_map *carried = map_equate(COPY(pairs), depth);
    carried = (loop->descending ? isl_map_order_gt : isl_map_order_lt)(carried, isl_dim_in, depth, isl_dim_out, depth);
    ordered = isl_map_union(ordered, carried);
  }
  isl_map_free(pairs);
  return ordered;
}

isl_map *accesses_overlap(const Access *a, const Access *b) {
  isl_map *pairs = isl_map_apply_range(COPY(a->relation), isl_map_reverse(COPY(b->relation)));
  return map_equate(pairs, a->local ? a->local->depth : 0);
}
