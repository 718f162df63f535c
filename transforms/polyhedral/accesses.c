/* Finds what a statement reads and writes, and under which conditions. */
#include "ir/syntax.h"
#include "ir/walk.h"
#include "transforms/polyhedral/affine.h"

typedef struct {
  AffineScope scope; /* its domain holds the instances that may reach this point of the statement */
  bool certain;      /* and they all do */
  SymbolList internal;
  AccessList *accesses;
} Reach;

static Reach reach_where(Reach reach, const Expr *condition, bool holds) {
  if (expr_is_op(condition, holds ? OP_AND : OP_OR))
    return reach_where(reach_where(reach, condition->operands.items[0], holds), LAST(condition->operands), holds);
  isl_set *points = affine_condition(&reach.scope, condition);
  if (points)
    reach.scope.domain =
        KEEP(reach.scope.arena,
             set_coalesce((holds ? isl_set_intersect : isl_set_subtract)(COPY(reach.scope.domain), points)));
  else
    reach.certain = false;
  return reach;
}

static void add_access(const Reach *reach, const Expr *load, bool write) {
  Arena *arena = reach->scope.arena;
  if (symbols_contain(reach->internal, load->symbol))
    return;
  Access access = {.load = load, .write = write, .affine = true, .certain = reach->certain && !load->mask};
  AffineList subscripts = {0};
  FOR_EACH (subscript, load->operands) {
    PUSH(arena, &subscripts, KEEP(arena, affine_value(&reach->scope, subscript)));
    access.affine &= LAST(subscripts) != NULL;
  }
  access.relation = KEEP(arena, map_of_functions(reach->scope.domain, subscripts));
  PUSH(arena, reach->accesses, CLONE(arena, Access, &access));
}

static void find_in_expr(Reach reach, const Expr *expr, bool write) {
  if (!expr || expr_is_pure(expr))
    return;
  bool lazy = expr_is_op(expr, OP_SELECT) || expr_is_op(expr, OP_AND) || expr_is_op(expr, OP_OR);
  for (int i = 0; i < expr->operands.count; i++) {
    const Expr *operand = expr->operands.items[i];
    if (lazy && i > 0 && !expr_is_pure(operand))
      find_in_expr(reach_where(reach, expr->operands.items[0], i == 1 && expr->op != OP_OR), operand, false);
    else
      find_in_expr(reach, operand, false);
  }
  find_in_expr(reach, expr->mask, false);
  if (expr->kind == EXPR_LOAD)
    add_access(&reach, expr, write);
}

static void find_in_block(Reach reach, Block block) {
  FOR_EACH (stmt, block) {
    find_in_expr(reach, stmt->value, false);
    find_in_expr(reach, stmt->target, true);
    Reach inside = reach;
    inside.certain &= stmt->kind != STMT_FOR;
    find_in_expr(inside, stmt->condition, false);
    if (stmt->body.count)
      find_in_block(stmt->kind == STMT_IF ? reach_where(reach, stmt->condition, true) : inside, stmt->body);
    if (stmt->otherwise.count)
      find_in_block(reach_where(reach, stmt->condition, false), stmt->otherwise);
  }
}

AccessList affine_accesses(const AffineScope *scope, const Stmt *stmt) {
  AccessList accesses = {0};
  Block block = {.items = &stmt, .count = 1};
  find_in_block((Reach){*scope, true, block_effects(scope->arena, block).declared, &accesses}, block);
  return accesses;
}

const char *access_text(Arena *arena, const Access *access) {
  const char *text =
      arena_format(arena, "the %s of %.200s", access->write ? "write" : "read", print_expr(arena, access->load));
  int line = access->load->location.line;
  return line ? arena_format(arena, "%s (line %d)", text, line) : text;
}
