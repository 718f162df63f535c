#include "transforms/polyhedral/draft.h"

#include "ir/build.h"
#include "ir/simplify.h"
#include "ir/text.h"
#include "transforms/polyhedral/affine.h"
#include "transforms/polyhedral/bounds.h"

static const Expr *placeholder(Arena *arena, const char *name) {
  return expr_read(arena, symbol_new(arena, SYMBOL_VALUE, name, TYPE_INDEX));
}

Generator *generator_create(Arena *arena, const Nest *nest) {
  Generator *generator = NEW(arena, Generator);
  *generator = (Generator){.arena = arena, .nest = nest, .root = node_clone(arena, nest->root)};
  generator->translator = (Translator){.arena = arena, .overflowed = &generator->failed};
  int deepest = 0;
  NodeList loops = node_collect(arena, nest->root, NODE_LOOP);
  FOR_EACH (loop, loops)
    deepest = node_inner_depth(loop) > deepest ? node_inner_depth(loop) : deepest;
  /* The loops that fill a shared buffer repeat some of those around them. */
  for (int depth = 0; depth < 2 * deepest; depth++) {
    Placeholders named = {placeholder(arena, "position"), placeholder(arena, "group"), placeholder(arena, "jam_lane"),
                          placeholder(arena, "vector_lane")};
    PUSH(arena, &generator->placeholders, named);
    PUSH(arena, &generator->positions, named.position->symbol);
    PUSH(arena, &generator->translator.dimensions, named.position);
  }
  return generator;
}

Node *draft_statement(Generator *generator, const Stmt *code, isl_set *points) {
  Node *node = node_new(generator->arena, NODE_STATEMENT, code->location);
  node->draft = CLONE(generator->arena, Draft, (&(Draft){.code = code, .points = points}));
  return node;
}

AccessList draft_accesses(Generator *generator, const Node *statement) {
  Draft *draft = statement->draft;
  if (draft->analysed != draft->code) {
    AffineScope scope = {.model = generator->nest->model, .arena = generator->arena, .domain = draft->points};
    scope.counters = (SymbolList){.items = generator->positions.items, .count = set_rank(draft->points)};
    draft->accesses = affine_accesses(&scope, draft->code);
    draft->analysed = draft->code;
  }
  return draft->accesses;
}

bool draft_is_array(const Generator *generator, const Symbol *symbol, const char *array) {
  FOR_EACH (alias, generator->aliases)
    if (alias.renamed == symbol && strings_equal(alias.symbol->name, array))
      return true;
  return strings_equal(symbol->name, array);
}

const char *draft_suggest_array(const Generator *generator, const char *array) {
  StringList names = {0};
  FOR_EACH (statement, generator->nest->model->statements)
    FOR_EACH (access, statement->accesses)
      PUSH(generator->arena, &names, access->load->symbol->name);
  const char *nearest = strings_find(names, array) < 0 ? strings_nearest(names, array) : NULL;
  return nearest ? arena_format(generator->arena, "; did you mean '%s'?", nearest) : "";
}

bool draft_is_reached(const Node *statement, const Node *ancestor) {
  for (const Node *node = statement->parent; node != ancestor; node = node->parent)
    if (node->kind != NODE_LOOP || node->pinned)
      return false;
  return true;
}

static bool has_regular_lanes(const Node *loop) {
  return !loop->pinned && !loop_is_collapsed(loop);
}

int draft_group_size(const Node *loop) {
  return has_regular_lanes(loop) ? marks_lanes(loop->marks) : 1;
}

isl_map *pairs_in_one_strip(isl_map *pairs, NodeList loops) {
  for (int i = 0; i < loops.count; i++) {
    int lanes = marks_lanes(loop_head(loops.items[i])->marks);
    if (lanes == 1)
      pairs = isl_map_equate(pairs, isl_dim_in, i, isl_dim_out, i);
    for (int sign = -1; lanes > 1 && has_regular_lanes(loops.items[i]) && sign <= 1; sign += 2) {
      isl_constraint *near = isl_constraint_alloc_inequality(isl_local_space_from_space(isl_map_get_space(pairs)));
      near = isl_constraint_set_coefficient_si(near, isl_dim_in, i, sign);
      near = isl_constraint_set_coefficient_si(near, isl_dim_out, i, -sign);
      pairs = isl_map_add_constraint(pairs, isl_constraint_set_constant_si(near, lanes - 1));
    }
  }
  return pairs;
}

Span draft_span(Generator *generator, isl_set *points) {
  Arena *arena = generator->arena;
  const Translator *translator = &generator->translator;
  Window window;
  if (window_find(arena, points, &window))
    return (Span){translate_function(translator, window.first), expr_index(arena, window.size)};
  Bounds bounds;
  isl_set *overall =
      KEEP(arena, isl_set_remove_divs(isl_set_eliminate(COPY(points), isl_dim_set, 0, set_rank(points) - 1)));
  if (!bounds_find(arena, overall, NULL, &bounds) && !bounds_find(arena, points, NULL, &bounds)) {
    generator->failed |= set_has_points(COPY(points));
    return (Span){expr_index(arena, 0), expr_index(arena, 1)};
  }
  const Expr *ends[2] = {NULL, NULL};
  FOR_EACH (bound, bounds.bounds)
    ends[bound.side] = expr_join(arena, bound.side == BOUND_LOWER ? OP_MAX : OP_MIN, ends[bound.side],
                                 translate_function(translator, bound.value));
  const Expr *count = expr_binary(arena, OP_SUBTRACT, ends[BOUND_UPPER], ends[BOUND_LOWER]);
  return (Span){ends[BOUND_LOWER], simplify_index(arena, expr_binary(arena, OP_ADD, count, expr_index(arena, 1)))};
}

Span span_in_groups(Arena *arena, Span span, int size) {
  const Expr *divisor = expr_index(arena, size);
  const Expr *first = simplify_index(arena, expr_binary(arena, OP_FLOOR_DIVIDE, span.first, divisor));
  int64_t skipped;
  if (!linear_difference(arena, span.first, expr_binary(arena, OP_MULTIPLY, divisor, first), &skipped))
    skipped = size - 1;
  const Expr *padded = expr_binary(arena, OP_ADD, span.count, expr_index(arena, skipped + size - 1));
  return (Span){first, simplify_index(arena, expr_binary(arena, OP_FLOOR_DIVIDE, padded, divisor))};
}
