/* The model gives every iteration its own copy of a local. This gives it only as many as are alive at once.
 *
 *   for i { for j { var s = 0; for p { s += .. }; C[i][j] = s } }
 *
 * keeps its scalar under interchange of i and j, gets one element for each point of a tile if it is cut inside the
 * tile, and in that case lives in C[i][j] itself if nothing else looks at C. An array that a loop slides through, as
 * the stages of a fused pipeline do, keeps a ring of a few rows. */
#include "ir/build.h"
#include "transforms/polyhedral/bounds.h"
#include "transforms/polyhedral/draft.h"

#include <stdlib.h>

typedef struct {
  const Local *local;
  NodeList users;
  isl_map **elements; /* for each user: from its points to the copy and element that it touches */
} Usage;

static isl_map *elements_touched(const Node *user, const Local *local) {
  isl_map *touched = NULL;
  FOR_EACH (access, user->statement->accesses)
    if (access->local == local)
      touched = touched ? isl_map_union(touched, COPY(access->relation)) : COPY(access->relation);
  isl_map *copy = map_range_prefix(isl_set_identity(COPY(user->statement->domain)), local->depth);
  return isl_map_apply_domain(isl_map_flat_range_product(copy, touched), COPY(user->draft->schedule));
}

static Usage find_usage(Arena *arena, NodeList statements, const Local *local) {
  Usage usage = {.local = local};
  FOR_EACH (node, statements) {
    bool uses = false;
    if (node->statement)
      FOR_EACH (access, node->statement->accesses)
        uses |= access->local == local;
    if (uses)
      PUSH(arena, &usage.users, node);
  }
  usage.elements = NEW_ARRAY(arena, isl_map *, usage.users.count);
  for (int i = 0; i < usage.users.count; i++)
    usage.elements[i] = KEEP(arena, elements_touched(usage.users.items[i], local));
  return usage;
}

/* From each element to the iterations of the `depth` outermost loops that touch it. */
static isl_map *iterations_touching(const Usage *usage, int depth) {
  isl_map *all = NULL;
  for (int i = 0; i < usage->users.count; i++) {
    isl_map *own = map_range_prefix(isl_map_reverse(COPY(usage->elements[i])), depth);
    all = all ? isl_map_union(all, own) : own;
  }
  return map_coalesce(all);
}

/* The innermost node in whose body each element lives and dies. A pinned loop's header stands outside that loop. */
static Node *find_scope(Arena *arena, const Usage *usage) {
  Node *scope = usage->users.items[0];
  FOR_EACH (user, usage->users)
    scope = node_common_ancestor(scope, node_is_header(user) ? user->parent->parent : user);
  for (; scope->parent; scope = scope->parent) {
    bool has_body =
        scope->kind != NODE_STATEMENT && scope->kind != NODE_BRANCH && !scope->children.items[0]->marks.collapsed;
    if (has_body &&
        isl_map_is_single_valued(KEEP(arena, iterations_touching(usage, node_inner_depth(scope)))) == isl_bool_true)
      break;
  }
  return scope;
}

typedef struct {
  const Local *local;
  const Symbol *symbol;
  const Expr *alias; /* if the local lives in this element of another array */
  LIST(int) kept;    /* the dimensions, the copy's and then the local's own, that remain */
  ExprList origins;
  int ring; /* the dimension that wraps around, if `ring_size` is not 0 */
  int64_t ring_size;
  const Statement *user;
} Layout;

/* The values that one dimension of the elements takes, after the positions that they are mapped from. */
static isl_set *dimension_points(Arena *arena, isl_map *elements, int dimension) {
  isl_map *one = isl_map_project_out(map_range_prefix(COPY(elements), dimension + 1), isl_dim_out, 0, dimension);
  return KEEP(arena, isl_set_remove_divs(isl_set_flatten(isl_map_wrap(one))));
}

/* If one serial loop under the scope holds all the users, and each of its iterations touches a window of rows that
 * moves steadily, rows a window apart are never alive together. The last dimension stays whole, for vectors. */
static void find_ring(Generator *generator, const Usage *usage, const Node *scope, Layout *layout) {
  enum { LARGEST_RING = 64 };
  Arena *arena = generator->arena;
  const Node *loop = usage->users.items[0];
  while (loop->parent != scope)
    loop = loop->parent;
  FOR_EACH (user, usage->users)
    if (loop->kind != NODE_LOOP || !node_within(user, loop))
      return;
  if (loop->marks.kind != LOOP_SERIAL || loop->pinned || loop_is_collapsed(loop) || layout->kept.count < 2)
    return;
  isl_map *touched = KEEP(arena, isl_map_reverse(iterations_touching(usage, node_inner_depth(loop))));
  for (int i = 0; i < layout->kept.count - 1 && !layout->ring_size; i++) {
    Window window;
    int64_t slope, whole = INT64_MAX, size = 1;
    if (!window_find(arena, dimension_points(arena, touched, layout->kept.items[i]), &window) ||
        !linear_split(arena, translate_function(&generator->translator, window.first),
                      generator->positions.items[node_depth(loop)], &slope, NULL))
      continue;
    while (size <= LARGEST_RING && size < window.size + llabs(slope) * (marks_lanes(loop->marks) - 1))
      size *= 2;
    expr_is_integer(layout->symbol->extents.items[i], &whole);
    if (size > LARGEST_RING || size >= whole)
      continue;
    layout->ring = i;
    layout->ring_size = size;
    layout->symbol->extents.items[i] = expr_index(arena, size);
  }
}

/* Whether a loop makes partial results of it. With `whole`: by a declared reduction over whole arrays, which needs the
 * array in the shape that its combiner takes. */
static bool is_reduced(const Usage *usage, bool whole) {
  FOR_EACH (user, usage->users)
    for (const Node *loop = user->parent; loop; loop = loop->parent)
      FOR_EACH (reduction, loop->draft->reductions)
        if (reduction.symbol == usage->local->symbol &&
            (!whole || (reduction.combiner && reduction.combiner->parameters.items[0]->extents.count)))
          return true;
  return false;
}

static Layout find_layout(Generator *generator, const Usage *usage, const Node *scope) {
  Arena *arena = generator->arena;
  const Symbol *source = usage->local->symbol;
  Symbol *symbol = CLONE(arena, Symbol, source);
  symbol->extents = (ExprList){0};
  Layout layout = {.local = usage->local, .symbol = symbol};
  int depth = node_inner_depth(scope), copy_rank = usage->local->depth, rank = copy_rank + source->extents.count;
  isl_map *alive = KEEP(arena, isl_map_reverse(iterations_touching(usage, depth)));
  if (source->extents.count == 0 && isl_map_is_single_valued(alive) == isl_bool_true)
    return layout;
  bool whole = is_reduced(usage, true);
  for (int i = 0; i < rank; i++) {
    isl_set *points = dimension_points(arena, alive, i);
    Span span = {expr_index(arena, 0), i < copy_rank ? NULL : source->extents.items[i - copy_rank]};
    Window window;
    int64_t count = INT64_MAX;
    if (i < copy_rank)
      span = draft_span(generator, points);
    else if (!whole && window_find(arena, points, &window) &&
             (!expr_is_integer(span.count, &count) || window.size < count))
      span = (Span){translate_function(&generator->translator, window.first), expr_index(arena, window.size)};
    if (expr_is_integer(span.count, &count) && count == 1 && (i < copy_rank || !whole))
      continue;
    generator->failed |= whole && i < copy_rank;
    PUSH(arena, &layout.kept, i);
    PUSH(arena, &layout.origins, span.first);
    PUSH(arena, &symbol->extents, span.count);
  }
  return layout;
}

/* The statement that ends each copy's life by storing into its own element of an array, or NULL. */
static const Statement *final_store(const Usage *usage) {
  const Statement *last = usage->users.items[0]->statement;
  FOR_EACH (user, usage->users)
    last = user->statement->number > last->number ? user->statement : last;
  const Local *local = usage->local;
  const Access *store = LAST(last->accesses);
  if (local->symbol->extents.count || last->code->kind != STMT_ASSIGN || last->counters.count != local->depth ||
      store->local || !store->affine || !types_equal(store->load->type, local->symbol->type) ||
      isl_map_is_injective(store->relation) != isl_bool_true)
    return NULL;
  FOR_EACH (user, usage->users) {
    const Node *guard = statement_guard(last);
    isl_set *copies = set_prefix(COPY(user->statement->domain), local->depth);
    if ((guard && !node_within(user->statement->node, guard)) ||
        set_has_points(isl_set_subtract(copies, COPY(last->domain))))
      return NULL;
  }
  return last;
}

/* Whether two users of one copy always meet in the same iteration of the loops around both, and in this order. */
static bool runs_just_before(const Usage *usage, int earlier, int later) {
  const Node *first = usage->users.items[earlier], *second = usage->users.items[later];
  int depth = node_inner_depth(node_common_ancestor(first, second));
  isl_map *pairs = isl_map_apply_range(COPY(usage->elements[earlier]), isl_map_reverse(COPY(usage->elements[later])));
  if (node_precedes(first, second)) {
    isl_map *together = map_equate(COPY(pairs), depth);
    pairs = isl_map_subtract(pairs, together);
  }
  return !set_has_points(isl_map_wrap(pairs));
}

/* No dependence keeps a statement that only reads a copy from running after the store has overwritten it. */
static bool store_comes_last(const Usage *usage, const Statement *store) {
  FOR_EACH (reader, usage->users) {
    bool writes = reader->statement == store;
    FOR_EACH (access, reader->statement->accesses)
      writes |= access->write && access->local == usage->local;
    FOR_EACH (user, usage->users)
      if (!writes && user->statement == store && !runs_just_before(usage, reader_index, user_index))
        return false;
  }
  return true;
}

/* Whether nothing but the store touches its array while a copy is alive. */
static bool array_is_idle(Generator *generator, const Usage *usage, const Node *scope, const Statement *store) {
  const Symbol *array = store->code->target->symbol;
  FOR_EACH (alias, generator->aliases)
    if (alias.renamed == array)
      return false;
  int first = scope->children.count, last = 0;
  for (int i = 0; i < scope->children.count; i++)
    FOR_EACH (user, usage->users)
      if (node_within(user, scope->children.items[i])) {
        first = i < first ? i : first;
        last = i;
      }
  for (int i = first; i <= last; i++) {
    NodeList statements = node_collect(generator->arena, scope->children.items[i], NODE_STATEMENT);
    FOR_EACH (node, statements)
      if (node->statement != store && stmt_uses(node->draft->code, array))
        return false;
  }
  return !expr_uses(store->code->value, array);
}

static const Expr *relocate(Rewriter *rewriter, const Expr *expr) {
  const Layout *layout = rewriter->context;
  Arena *arena = rewriter->arena;
  if (expr->kind != EXPR_LOAD || expr->symbol != layout->local->symbol)
    return NULL;
  if (layout->alias)
    return layout->alias;
  expr = rewrite_operands(rewriter, expr);
  Expr *load = CLONE(arena, Expr, expr);
  load->symbol = layout->symbol;
  load->operands = (ExprList){0};
  for (int i = 0; i < layout->kept.count; i++) {
    int own = layout->kept.items[i] - layout->local->depth;
    const Expr *subscript =
        own >= 0 ? expr->operands.items[own] : expr_read(arena, layout->user->counters.items[layout->kept.items[i]]);
    subscript = expr_binary(arena, OP_SUBTRACT, subscript, layout->origins.items[i]);
    if (layout->ring_size && i == layout->ring) {
      const Expr *size = expr_index(arena, layout->ring_size),
                 *turns = expr_binary(arena, OP_FLOOR_DIVIDE, subscript, size);
      subscript = expr_binary(arena, OP_SUBTRACT, subscript, expr_binary(arena, OP_MULTIPLY, size, turns));
    }
    PUSH(arena, &load->operands, subscript);
  }
  return load;
}

static void relocate_user(Arena *arena, Node *user, Layout layout) {
  layout.user = user->statement;
  Rewriter rewriter = {.arena = arena, .expr = relocate, .context = &layout};
  rewriter_rename(&rewriter, layout.local->symbol, layout.symbol);
  user->draft->code = rewrite_children(&rewriter, user->draft->code);
  for (Node *loop = user->parent; loop; loop = loop->parent)
    for (int i = 0; i < loop->draft->reductions.count; i++)
      if (loop->draft->reductions.items[i].symbol == layout.local->symbol)
        loop->draft->reductions.items[i].symbol = layout.symbol;
}

static void settle(Generator *generator, const Usage *usage, Node *scope, Layout layout) {
  if (!layout.alias && !is_reduced(usage, true))
    find_ring(generator, usage, scope, &layout);
  if (!layout.alias)
    PUSH(generator->arena, &scope->draft->declared, layout.symbol);
  FOR_EACH (user, usage->users)
    relocate_user(generator->arena, user, layout);
}

static isl_set *copies_used(const Node *user, const Local *local) {
  return set_prefix(COPY(user->placement->domain), local->depth);
}

/* Takes the first of the users, and all that share a copy with one that is taken. They stay in order. */
static NodeList take_sharers(Arena *arena, NodeList *users, const Local *local) {
  bool *shares = NEW_ARRAY(arena, bool, users->count);
  isl_set *copies = NULL;
  for (bool grew = true; grew;) {
    grew = false;
    FOR_EACH (user, *users)
      if (!shares[user_index] &&
          (user_index == 0 || set_has_points(isl_set_intersect(copies_used(user, local), COPY(copies))))) {
        copies = KEEP(arena, set_coalesce(set_join(COPY(copies), copies_used(user, local))));
        grew = shares[user_index] = true;
      }
  }
  NodeList sides[2] = {{0}, {0}};
  FOR_EACH (user, *users)
    PUSH(arena, &sides[shares[user_index]], user);
  *users = sides[false];
  return sides[true];
}

/* The parts of a split loop often use different copies, and then each can have a variable of its own. */
static bool settle_apart(Generator *generator, const Usage *all) {
  Arena *arena = generator->arena;
  for (NodeList rest = all->users; rest.count > 0;) {
    NodeList users = take_sharers(arena, &rest, all->local);
    if (users.count == all->users.count)
      return false;
    Usage usage = find_usage(arena, users, all->local);
    Node *scope = find_scope(arena, &usage);
    settle(generator, &usage, scope, find_layout(generator, &usage, scope));
  }
  return true;
}

static void place_local(Generator *generator, NodeList statements, const Local *local) {
  Arena *arena = generator->arena;
  Usage usage = find_usage(arena, statements, local);
  if (usage.users.count == 0)
    return;
  Node *scope = find_scope(arena, &usage);
  Layout layout = find_layout(generator, &usage, scope);
  const Statement *store = layout.kept.count ? final_store(&usage) : NULL;
  if (store && store_comes_last(&usage, store) && array_is_idle(generator, &usage, scope, store)) {
    layout.alias = store->code->target;
    layout.symbol = layout.alias->symbol;
    PUSH(arena, &generator->aliases, (Replacement){.symbol = local->symbol, .renamed = layout.symbol});
  }
  bool expanded = layout.kept.count > 0 && layout.kept.items[0] < local->depth;
  if (layout.alias || !expanded || is_reduced(&usage, false) || !settle_apart(generator, &usage))
    settle(generator, &usage, scope, layout);
}

void generator_place_storage(Generator *generator) {
  Arena *arena = generator->arena;
  NodeList statements = node_collect(arena, generator->root, NODE_STATEMENT);
  Block untouched = {0};
  FOR_EACH (node, statements)
    if (!node->statement)
      PUSH(arena, &untouched, node->draft->code);
  Effects shared = block_effects(arena, untouched);
  FOR_EACH (local, generator->nest->model->locals) {
    bool as_written = symbols_contain(shared.read, local->symbol) || symbols_contain(shared.written, local->symbol);
    if (as_written && local->depth == 0)
      PUSH(arena, &generator->root->draft->declared, local->symbol);
    else
      place_local(generator, statements, local);
  }
}
