/* Realises promote steps: an element that a loop keeps returning to moves into a variable for the loop's duration. */
#include "ir/build.h"
#include "transforms/polyhedral/draft.h"

/* All the accesses under a loop that spell one element the same way. */
typedef struct {
  const Expr *load;
  bool read, written;
  isl_map *element; /* from the iterations of the outer loops in which some access is sure to run */
} Group;

typedef struct {
  Generator *generator;
  Node *loop;
  NodeList outer, statements;
} Site;

/* From the outer loops' positions to what the access touches inside. */
static isl_map *footprint(const Site *site, const Access *access) {
  return isl_map_reverse(map_range_prefix(isl_map_reverse(COPY(access->relation)), site->outer.count));
}

static bool is_candidate(const Site *site, const Access *access) {
  SymbolList positions = site->generator->positions;
  SymbolList inner = {.items = positions.items + site->outer.count, .count = positions.count - site->outer.count};
  const Expr *load = access->load;
  return (load->operands.count || load->symbol->kind == SYMBOL_REFERENCE) && access->affine &&
         !expr_uses_any(load, inner);
}

/* A variable can be neither declared inside the loop nor shared by threads, and a reduction has partial results. */
static bool is_taken(const Site *site, const Symbol *symbol) {
  FOR_EACH (statement, site->statements)
    for (const Node *node = statement->parent; node; node = node->parent) {
      bool inside = node_within(node, site->loop);
      if (inside &&
          ((node->marks.kind != LOOP_SERIAL && node->marks.kind != LOOP_COOPERATIVE) || node->kind == NODE_OFFLOAD ||
           symbols_contain(node->draft->declared, symbol)) &&
          stmt_uses(statement->draft->code, symbol))
        return true;
      FOR_EACH (reduction, node->draft->reductions)
        if (reduction.symbol == symbol)
          return true;
    }
  return false;
}

static Group find_group(const Site *site, const Expr *load) {
  Group group = {.load = load};
  isl_map *element = NULL;
  FOR_EACH (statement, site->statements) {
    AccessList accesses = draft_accesses(site->generator, statement);
    FOR_EACH (access, accesses) {
      if (!access_spells(access, load))
        continue;
      *(access->write ? &group.written : &group.read) = true;
      if (access->certain && draft_is_reached(statement, site->loop->parent))
        element = element ? isl_map_union(element, footprint(site, access)) : footprint(site, access);
    }
  }
  group.element = element ? KEEP(site->generator->arena, map_coalesce(element)) : NULL;
  return group;
}

/* Whether the access could see the element, or change it, while the variable stands in for it. */
static bool interferes(const Site *site, const Group *group, const Access *access) {
  bool member = access_spells(access, group->load);
  if (member && map_has_points(isl_map_subtract(footprint(site, access), COPY(group->element))))
    return true;
  if (!group->written && !access->write)
    return false;
  isl_map *pairs = isl_map_apply_range(COPY(group->element), isl_map_reverse(footprint(site, access)));
  pairs = pairs_in_one_strip(pairs, site->outer);
  return map_has_points(member ? map_ordered(pairs, site->outer.count, false) : pairs);
}

static bool may_promote(const Site *site, const Group *group, bool asked_by_name) {
  bool array_written = false;
  FOR_EACH (statement, site->statements) {
    AccessList accesses = draft_accesses(site->generator, statement);
    FOR_EACH (access, accesses)
      array_written |= access->write && access->load->symbol == group->load->symbol;
  }
  /* LICM takes care of arrays that the loop only reads. */
  if (!group->element || !(array_written || asked_by_name) || is_taken(site, group->load->symbol))
    return false;
  FOR_EACH (statement, site->statements) {
    AccessList accesses = draft_accesses(site->generator, statement);
    FOR_EACH (access, accesses)
      if (access->load->symbol == group->load->symbol && interferes(site, group, access))
        return false;
  }
  return true;
}

static const Expr *replace_load(Rewriter *rewriter, const Expr *expr) {
  const Expr *const *from_to = rewriter->context;
  return exprs_equal(expr, from_to[0]) ? from_to[1] : NULL;
}

static void promote(const Site *site, const Group *group) {
  Generator *generator = site->generator;
  Arena *arena = generator->arena;
  const char *name = arena_format(arena, "%s_element", group->load->symbol->name);
  const Expr *variable = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, name, group->load->type));
  Rewriter rewriter = {.arena = arena, .expr = replace_load, .context = (const Expr *[]){group->load, variable}};
  FOR_EACH (statement, site->statements)
    if (stmt_uses(statement->draft->code, group->load->symbol))
      statement->draft->code = rewrite_children(&rewriter, statement->draft->code);

  Node *parent = site->loop->parent;
  isl_set *points = KEEP(arena, set_coalesce(isl_map_domain(COPY(group->element))));
  PUSH(arena, &parent->draft->declared, variable->symbol);
  if (group->read)
    node_insert(arena, parent, node_position(site->loop),
                draft_statement(generator, stmt_assign(arena, variable, group->load), points));
  if (group->written)
    node_insert(arena, parent, node_position(site->loop) + 1,
                draft_statement(generator, stmt_assign(arena, group->load, variable), points));
}

static bool apply(const Site *site, const Step *step, Diagnostic *diagnostic) {
  const char *array = step_text(step, "array", NULL);
  bool found = false;
  ExprList seen = {0};
  FOR_EACH (statement, site->statements) {
    AccessList accesses = draft_accesses(site->generator, statement);
    FOR_EACH (access, accesses) {
      const Symbol *symbol = access->load->symbol;
      bool wanted = !array || draft_is_array(site->generator, symbol, array), repeated = false;
      found |= wanted && symbol->kind == SYMBOL_VARIABLE && symbol->extents.count == 0;
      FOR_EACH (load, seen)
        repeated |= exprs_equal(load, access->load);
      if (!wanted || repeated || !is_candidate(site, access))
        continue;
      PUSH(site->generator->arena, &seen, access->load);
      Group group = find_group(site, access->load);
      if (may_promote(site, &group, array != NULL)) {
        promote(site, &group);
        found = true;
      }
    }
  }
  return found || !array ||
         step_refuse(step, diagnostic,
                     "no element of '%.100s' can stay in a register: the loop must be sure to use it, under subscripts "
                     "that no loop from there inward changes, while nothing else touches it%s",
                     array, draft_suggest_array(site->generator, array));
}

bool generator_promote(Generator *generator, Diagnostic *diagnostic) {
  Arena *arena = generator->arena;
  NodeList loops = node_collect(arena, generator->root, NODE_LOOP);
  FOR_EACH (loop, loops)
    FOR_EACH (step, loop->marks.promotes)
      if (!apply(&(Site){generator, loop, node_loops(arena, loop), node_collect(arena, loop, NODE_STATEMENT)}, step,
                 diagnostic))
        return false;
  return true;
}
