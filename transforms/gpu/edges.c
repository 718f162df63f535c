#include "transforms/gpu/edges.h"

#include "ir/build.h"
#include "ir/facts.h"
#include "ir/walk.h"

/* The scope of a thread's variables. */
typedef struct {
  Arena *arena;
  Facts facts;               /* at the statement at hand */
  SymbolList declared, data; /* the second are the first without the counters */
  ExprList guards;           /* around that statement */
  ExprList universal;        /* the guards of all the statements through which a variable's value leaves the scope */
  bool escapes;
} Scope;

static bool is_private(const Scope *scope, const Symbol *symbol) {
  return symbol->extents.count == 0 && symbols_contain(scope->declared, symbol);
}

static bool stays_inside(const Scope *scope, const Expr *load) {
  FOR_EACH (subscript, load->operands)
    if (!facts_order(scope->facts, expr_index(scope->arena, 0), 0, subscript) ||
        !facts_order(scope->facts, subscript, 1, load->symbol->extents.items[subscript_index]))
      return false;
  return true;
}

static bool is_harmless_value(const Scope *scope, const Expr *expr) {
  if (!expr)
    return true;
  if (expr->kind == EXPR_LOAD && expr->operands.count > 0)
    return expr->symbol->space == SPACE_SHARED && stays_inside(scope, expr);
  FOR_EACH (operand, expr->operands)
    if (!is_harmless_value(scope, operand))
      return false;
  return expr->kind == EXPR_OP ? !op_divides(expr->op) || scalar_is_float(expr->type.scalar) : !expr_may_trap(expr);
}

/* Returns the facts to go back to. Guards teach nothing, as they may go. */
static Facts enter(Scope *scope, const Stmt *stmt) {
  Facts outside = scope->facts;
  if (stmt->kind == STMT_FOR)
    scope->facts = facts_in_loop(outside, stmt);
  return outside;
}

/* Whether running it where it was not meant to run can change nothing but the scope's variables. */
static bool is_harmless(Scope *scope, const Stmt *stmt) {
  if (stmt->kind == STMT_LET || stmt->kind == STMT_VAR || stmt->kind == STMT_ASSIGN)
    return is_private(scope, stmt->target ? stmt->target->symbol : stmt->symbol) &&
           is_harmless_value(scope, stmt->value);
  if (stmt->kind == STMT_FOR ? stmt->condition || !expr_is_total(stmt->value) || expr_uses_any(stmt->value, scope->data)
                             : !is_harmless_value(scope, stmt->condition))
    return false;
  Facts outside = enter(scope, stmt);
  bool harmless = true;
  FOR_EACH (inner, stmt->body)
    harmless = harmless && is_harmless(scope, inner);
  FOR_EACH (inner, stmt->otherwise)
    harmless = harmless && is_harmless(scope, inner);
  scope->facts = outside;
  return harmless;
}

static bool has_test(Arena *arena, ExprList tests, const Expr *test) {
  const Expr *margin = expr_is_pure(test) ? margin_of(arena, test) : NULL;
  int64_t difference;
  FOR_EACH (other, tests)
    if (margin && margin_of(arena, other) && linear_difference(arena, margin, margin_of(arena, other), &difference) &&
        difference == 0)
      return true;
  return false;
}

static bool find_private_read(void *context, const Expr *expr) {
  Scope *scope = context;
  if (!expr->symbol || !symbols_contain(scope->data, expr->symbol))
    return true;
  ExprList common = {0};
  FOR_EACH (guard, scope->guards)
    if (!expr_uses_any(guard, scope->declared) && (!scope->escapes || has_test(scope->arena, scope->universal, guard)))
      PUSH(scope->arena, &common, guard);
  scope->universal = common;
  scope->escapes = true;
  return false;
}

static void find_escapes(Scope *scope, Block block) {
  Visitor visitor = {.expr = find_private_read, .context = scope};
  FOR_EACH (stmt, block) {
    if (is_harmless(scope, stmt))
      continue;
    visit_expr(&visitor, stmt->value);
    visit_expr(&visitor, stmt->condition);
    for (int i = 0; stmt->target && i < stmt->target->operands.count; i++)
      visit_expr(&visitor, stmt->target->operands.items[i]);
    int outer = scope->guards.count;
    Facts outside = enter(scope, stmt);
    if (stmt->kind == STMT_IF)
      expr_flatten(scope->arena, stmt->condition, OP_AND, &scope->guards);
    find_escapes(scope, stmt->body);
    scope->guards.count = outer;
    find_escapes(scope, stmt->otherwise);
    scope->facts = outside;
  }
}

static Block drop_guards(Scope *scope, Block block) {
  Arena *arena = scope->arena;
  Block out = {0};
  FOR_EACH (stmt, block) {
    Stmt *copy = CLONE(arena, Stmt, stmt);
    Facts outside = enter(scope, stmt);
    copy->body = drop_guards(scope, stmt->body);
    scope->facts = outside;
    if (stmt->kind == STMT_VAR && is_private(scope, stmt->symbol))
      copy->undefined = false;
    if (stmt->kind != STMT_IF || stmt->otherwise.count > 0 || !is_harmless(scope, stmt)) {
      PUSH(arena, &out, copy);
      continue;
    }
    ExprList tests = {0};
    expr_flatten(arena, stmt->condition, OP_AND, &tests);
    const Expr *kept = NULL;
    FOR_EACH (test, tests)
      if (!has_test(arena, scope->universal, test))
        kept = expr_join(arena, OP_AND, kept, test);
    copy->condition = kept ? kept : expr_bool(arena, true);
    PUSH(arena, &out, copy);
  }
  return out;
}

static bool note_data(void *context, const Stmt *stmt) {
  Scope *scope = context;
  if (stmt->symbol && stmt->kind != STMT_FOR)
    PUSH(scope->arena, &scope->data, stmt->symbol);
  return true;
}

static Block find_scopes(Arena *arena, Block block, Facts facts) {
  Scope scope = {.arena = arena, .facts = facts};
  bool declares = false, fills = false;
  FOR_EACH (stmt, block) {
    declares |= stmt->kind == STMT_VAR && stmt->symbol->space == SPACE_DEFAULT;
    fills |= find_loop(stmt, LOOP_COOPERATIVE) != NULL;
  }
  if (!fills)
    return block;
  if (declares) {
    scope.declared = block_effects(arena, block).declared;
    visit_block(&(Visitor){.stmt = note_data, .context = &scope}, block);
    find_escapes(&scope, block);
    return drop_guards(&scope, block);
  }
  Block out = {0};
  FOR_EACH (stmt, block) {
    Stmt *copy = CLONE(arena, Stmt, stmt);
    Facts outside = enter(&scope, stmt);
    copy->body = find_scopes(arena, stmt->body, scope.facts);
    scope.facts = outside;
    PUSH(arena, &out, copy);
  }
  return out;
}

Block drop_edge_guards(Arena *arena, Block body) {
  return find_scopes(arena, body, (Facts){.arena = arena});
}

static bool find_mask(void *mask, const Expr *expr) {
  if (expr->mask && expr->mask->kind == EXPR_NAME)
    *(const Expr **)mask = expr->mask;
  return true;
}

static const Expr *remove_mask(Rewriter *rewriter, const Expr *expr) {
  if (expr_is_op(expr, OP_SELECT) && exprs_equal(expr->operands.items[0], rewriter->context))
    return rewrite_expr(rewriter, expr->operands.items[1]);
  if (!exprs_equal(expr->mask, rewriter->context))
    return NULL;
  Expr *plain = CLONE(rewriter->arena, Expr, rewrite_operands(rewriter, expr));
  plain->mask = NULL;
  return plain;
}

static bool unmask_assignment(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Arena *arena = rewriter->arena;
  const Expr *mask = NULL;
  if (stmt->kind == STMT_ASSIGN)
    visit_stmt(&(Visitor){.expr = find_mask, .context = (void *)&mask}, stmt);
  if (!mask)
    return false;
  const Stmt *plain = rewrite_children(&(Rewriter){.arena = arena, .expr = remove_mask, .context = (void *)mask}, stmt);
  PUSH(arena, out,
       stmt_if(arena, expr_unary(arena, OP_ANY, expr_unary(arena, OP_NOT, mask)), block_of(arena, stmt),
               block_of(arena, plain)));
  return true;
}

Block unmask_full_vectors(Arena *arena, Block body) {
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = unmask_assignment}, body);
}
