/* From array values to their elements.
 *
 *   where M[..] { A[1 .. n] = B[0 .. n - 1] }   =>   forall k in 1 .. n, with ordinal t
 *                                                      if M[t] { A[1 + t] = B[t] } */
#include "transforms/lower/construct.h"

bool assigns_whole(const Stmt *stmt) {
  return stmt->assign && stmt->assign->parameters.items[stmt->assign->parameters.count - 2]->extents.count > 0;
}

bool returns_array(const Expr *expr) {
  return expr->kind == EXPR_CALL && expr->callee->result->extents.count > 0;
}

const Expr *range_length(Arena *arena, const Expr *range) {
  const Expr *lo = range->operands.items[RANGE_LO], *hi = range->operands.items[RANGE_HI];
  int64_t step, first, difference;
  if (!range_step(arena, range, &step) || step != 1 || range->inclusive)
    return expr_trip_count(arena, range);
  if (expr_is_integer(lo, &first) && first == 0)
    return hi;
  if (linear_difference(arena, hi, lo, &difference))
    return expr_index(arena, difference);
  return expr_binary(arena, OP_SUBTRACT, expr_binary(arena, OP_MAX, hi, lo), lo);
}

/* A range with as many values as the load has elements along the dimension: its own section, if it has one. */
static const Expr *value_range(Arena *arena, const Expr *load, int dimension) {
  int position = 0;
  FOR_EACH (subscript, load->operands)
    if (subscript->rank > 0 && position++ == dimension && subscript->kind == EXPR_RANGE)
      return subscript;
  return expr_range(arena, expr_index(arena, 0), shape_extent(arena, load, dimension));
}

static const Expr *element_of(Arena *arena, const Expr *value, const Expr *const *ordinals);

/* Chooses among the items `from .. to` of an array literal, by halves. */
static const Expr *literal_element(Arena *arena, ExprList items, int from, int to, const Expr *const *ordinals) {
  if (to - from == 1)
    return element_of(arena, items.items[from], ordinals + 1);
  int middle = from + (to - from) / 2;
  return expr_ternary(arena, OP_SELECT, expr_binary(arena, OP_LESS, ordinals[0], expr_index(arena, middle)),
                      literal_element(arena, items, from, middle, ordinals),
                      literal_element(arena, items, middle, to, ordinals));
}

static const Expr *element_of(Arena *arena, const Expr *value, const Expr *const *ordinals) {
  if (value->kind == EXPR_RANGE)
    return index_advance(arena, value->operands.items[RANGE_LO], ordinals[0], value->operands.items[RANGE_STEP]);
  if (value->rank == 0)
    return value;
  if (value->kind == EXPR_ARRAY)
    return literal_element(arena, value->operands, 0, value->operands.count, ordinals);
  Expr *element = CLONE(arena, Expr, value);
  element->rank = 0;
  element->operands = (ExprList){0};
  FOR_EACH (operand, value->operands) {
    PUSH(arena, &element->operands, returns_array(value) ? operand : element_of(arena, operand, ordinals));
    ordinals += value->kind == EXPR_LOAD ? operand->rank : 0;
  }
  for (int dimension = 0; returns_array(value) && dimension < value->rank; dimension++)
    PUSH(arena, &element->operands, ordinals[dimension]);
  return element;
}

/* An assignment or a where, at one point. NULL if it assigns nothing. */
static const Stmt *point_of(Arena *arena, const Stmt *stmt, const Expr *const *ordinals) {
  Stmt *point = CLONE(arena, Stmt, stmt);
  if (stmt->kind == STMT_ASSIGN) {
    point->target = element_of(arena, stmt->target, ordinals);
    point->value = element_of(arena, stmt->value, ordinals);
    return point;
  }
  point->kind = STMT_IF;
  point->condition = element_of(arena, stmt->condition, ordinals);
  point->body = point->otherwise = (Block){0};
  for (int i = 0; i < stmt->body.count + stmt->otherwise.count; i++) {
    bool chosen = i < stmt->body.count;
    const Stmt *inner =
        point_of(arena, chosen ? stmt->body.items[i] : stmt->otherwise.items[i - stmt->body.count], ordinals);
    if (inner)
      PUSH(arena, chosen ? &point->body : &point->otherwise, inner);
  }
  return point->body.count + point->otherwise.count > 0 ? point : NULL;
}

static bool find_assignment(void *context, const Stmt *stmt) {
  const Stmt **first = context;
  if (!*first && stmt->kind == STMT_ASSIGN)
    *first = stmt;
  return !*first;
}

static const Expr *new_ordinal(Arena *arena, const char *name) {
  return expr_read(arena, symbol_new(arena, SYMBOL_VALUE, name, TYPE_INDEX));
}

/* The levels run over the first target's own subscripts, as loops written by hand would. */
static const Stmt *sections_to_levels(Arena *arena, const Stmt *stmt, Block *lets) {
  const Stmt *first = NULL;
  visit_stmt(&(Visitor){.stmt = find_assignment, .context = &first}, stmt);
  const Expr **ordinals = NEW_ARRAY(arena, const Expr *, first->target->rank);
  for (int dimension = 0; dimension < first->target->rank; dimension++)
    ordinals[dimension] = new_ordinal(arena, arena_format(arena, "d%d", dimension + 1));
  const Stmt *construct = point_of(arena, stmt, ordinals);
  for (int dimension = first->target->rank - 1; dimension >= 0; dimension--) {
    const char *name = ordinals[dimension]->symbol->name;
    const Expr *range = value_range(arena, first->target, dimension);
    Stmt *level = stmt_new(arena, STMT_FORALL, stmt->location);
    level->symbol = symbol_new(arena, SYMBOL_VALUE, name, TYPE_INDEX);
    level->target = ordinals[dimension];
    level->value = lets ? expr_settle(arena, range, NULL, lets) : range;
    level->body = block_of(arena, construct);
    level->loop.handle = arena_format(arena, "%s.%s", first->target->symbol->name, name);
    level->loop.origin = stmt->kind == STMT_WHERE ? STMT_WHERE : 0;
    construct = level;
  }
  return construct;
}

/* Inside a forall there is no room for `lets`, and it is NULL. The statement assigns something. */
static const Stmt *convert(Arena *arena, const Stmt *stmt, Block *lets) {
  if (stmt->kind != STMT_FORALL)
    return assigns_whole(stmt) ? stmt : sections_to_levels(arena, stmt, lets);
  Stmt *level = CLONE(arena, Stmt, stmt);
  level->target = new_ordinal(arena, stmt->symbol->name);
  level->value = lets ? expr_settle(arena, stmt->value, NULL, lets) : stmt->value;
  level->condition = NULL;
  level->loop.handle = loop_name(stmt);
  level->loop.origin = STMT_FORALL;
  level->body = (Block){0};
  FOR_EACH (inner, stmt->body)
    if (block_contains(block_of(arena, inner), STMT_ASSIGN))
      PUSH(arena, &level->body, convert(arena, inner, NULL));
  if (stmt->condition)
    level->body = block_of(arena, stmt_if(arena, stmt->condition, level->body, (Block){0}));
  return level;
}

const Stmt *construct_inner(Arena *arena, const Stmt *stmt) {
  return convert(arena, stmt, NULL);
}

void construct_from(Arena *arena, const Stmt *stmt, Block *out) {
  if (block_contains(block_of(arena, stmt), STMT_ASSIGN))
    PUSH(arena, out, convert(arena, stmt, out));
}
