/* Finds what a statement reads and writes, and under which conditions. */
#include "ir/build.h"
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

/* A call may touch any element of what it is given. */
static void add_call_accesses(Reach reach, const Expr *address) {
  Arena *arena = reach.scope.arena;
  ExprList subscripts = {0};
  while (subscripts.count < address->symbol->extents.count)
    PUSH(arena, &subscripts, address);
  Expr *any = expr_load(arena, address->symbol, subscripts);
  any->location = address->location;
  reach.certain = false;
  for (int write = 0; write <= expr_lends(address); write++) {
    int position = reach.accesses->count;
    add_access(&reach, any, write);
    reach.accesses->items[position]->affine = false;
  }
}

static void find_in_expr(Reach reach, const Expr *expr, bool write) {
  if (!expr || expr_is_pure(expr))
    return;
  bool lazy = expr_is_conditional(expr);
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
  if (expr->kind == EXPR_ADDRESS)
    add_call_accesses(reach, expr);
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

bool access_spells(const Access *access, const Expr *element) {
  return access->affine && exprs_equal(access->load, element);
}

const char *access_text(Arena *arena, const Access *access) {
  const Expr *load = access->load;
  bool called = load->operands.count > 0 && load->operands.items[0]->kind == EXPR_ADDRESS;
  const char *text =
      arena_format(arena, "%s %s of %.200s", called ? "a call's possible" : "the", access->write ? "write" : "read",
                   called ? load->symbol->name : print_expr(arena, load));
  int line = access->load->location.line;
  return line ? arena_format(arena, "%s (line %d)", text, line) : text;
}
