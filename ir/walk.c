#include "ir/walk.h"

#include "ir/build.h"
#include "ir/map.h"

void visit_expr(const Visitor *visitor, const Expr *expr) {
  if (!expr || (visitor->expr && !visitor->expr(visitor->context, expr)))
    return;
  for (int i = 0; i < expr->operands.count; i++)
    visit_expr(visitor, expr->operands.items[i]);
  visit_expr(visitor, expr->mask);
}

void visit_stmt(const Visitor *visitor, const Stmt *stmt) {
  if (visitor->stmt && !visitor->stmt(visitor->context, stmt))
    return;
  if (visitor->expr) {
    if (stmt->symbol)
      FOR_EACH (extent, stmt->symbol->extents)
        visit_expr(visitor, extent);
    visit_expr(visitor, stmt->value);
    visit_expr(visitor, stmt->condition);
    visit_expr(visitor, stmt->target);
  }
  visit_block(visitor, stmt->body);
  visit_block(visitor, stmt->otherwise);
}

void visit_block(const Visitor *visitor, Block block) {
  FOR_EACH (stmt, block)
    visit_stmt(visitor, stmt);
}

void rewriter_bind(Rewriter *rewriter, const Symbol *symbol, const Expr *value) {
  PUSH(rewriter->arena, &rewriter->replacements, (Replacement){.symbol = symbol, .value = value});
}

void rewriter_rename(Rewriter *rewriter, const Symbol *symbol, const Symbol *renamed) {
  PUSH(rewriter->arena, &rewriter->replacements, (Replacement){.symbol = symbol, .renamed = renamed});
}

static Replacement replacement_of(const Rewriter *rewriter, const Symbol *symbol) {
  for (int i = rewriter->replacements.count - 1; symbol && i >= 0; i--)
    if (rewriter->replacements.items[i].symbol == symbol)
      return rewriter->replacements.items[i];
  return (Replacement){0};
}

/* The list itself if no item changes. */
static ExprList rewrite_list(Rewriter *rewriter, ExprList list) {
  ExprList result = list;
  for (int i = 0; i < list.count; i++) {
    const Expr *item = rewrite_expr(rewriter, list.items[i]);
    if (item == list.items[i])
      continue;
    if (result.items == list.items)
      result = (ExprList){arena_copy(rewriter->arena, list.items, (size_t)list.count * sizeof(Expr *)), list.count, 0};
    result.items[i] = item;
  }
  return result;
}

const Symbol *rewriter_declare(Rewriter *rewriter, const Symbol *symbol) {
  ExprList extents = rewrite_list(rewriter, symbol->extents);
  if (!rewriter->fresh && extents.items == symbol->extents.items) {
    /* What replaced the symbol in an earlier scope does not reach into this one. */
    if (replacement_of(rewriter, symbol).symbol)
      rewriter_rename(rewriter, symbol, NULL);
    return symbol;
  }
  Symbol *copy = CLONE(rewriter->arena, Symbol, symbol);
  copy->extents = extents;
  rewriter_rename(rewriter, symbol, copy);
  return copy;
}

const Expr *rewrite_operands(Rewriter *rewriter, const Expr *expr) {
  Replacement replacement = replacement_of(rewriter, expr->symbol);
  if (replacement.value && expr->kind != EXPR_PRESENT && expr->kind != EXPR_ADDRESS)
    return replacement.value;
  ExprList operands = rewrite_list(rewriter, expr->operands);
  const Expr *mask = rewrite_expr(rewriter, expr->mask);
  if (operands.items == expr->operands.items && mask == expr->mask && !replacement.renamed)
    return expr;
  Expr *copy = CLONE(rewriter->arena, Expr, expr);
  copy->operands = operands;
  copy->mask = mask;
  if (replacement.renamed)
    copy->symbol = replacement.renamed;
  return copy;
}

const Expr *rewrite_expr(Rewriter *rewriter, const Expr *expr) {
  if (!expr)
    return NULL;
  const Expr *result = rewriter->expr ? rewriter->expr(rewriter, expr) : NULL;
  return result ? result : rewrite_operands(rewriter, expr);
}

Stmt *rewrite_children(Rewriter *rewriter, const Stmt *stmt) {
  Stmt *copy = CLONE(rewriter->arena, Stmt, stmt);
  copy->value = rewrite_expr(rewriter, stmt->value);
  copy->target = rewrite_expr(rewriter, stmt->target);
  if (stmt->symbol)
    copy->symbol = rewriter_declare(rewriter, stmt->symbol);
  copy->condition = rewrite_expr(rewriter, stmt->condition);
  copy->loop.reductions = (ReductionList){0};
  FOR_EACH (reduction, stmt->loop.reductions) {
    Replacement replacement = replacement_of(rewriter, reduction.symbol);
    if (replacement.renamed)
      reduction.symbol = replacement.renamed;
    else if (replacement.value && replacement.value->kind == EXPR_LOAD)
      reduction.symbol = replacement.value->symbol;
    PUSH(rewriter->arena, &copy->loop.reductions, reduction);
  }
  copy->body = rewrite_block(rewriter, stmt->body);
  copy->otherwise = rewrite_block(rewriter, stmt->otherwise);
  return copy;
}

void rewrite_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (!rewriter->stmt || !rewriter->stmt(rewriter, stmt, out))
    PUSH(rewriter->arena, out, rewrite_children(rewriter, stmt));
}

Block rewrite_block(Rewriter *rewriter, Block block) {
  Block result = {0};
  FOR_EACH (stmt, block)
    rewrite_stmt(rewriter, stmt, &result);
  return result;
}

const Expr *expr_substitute(Arena *arena, const Expr *expr, const Symbol *symbol, const Expr *value) {
  Replacement replacement = {.symbol = symbol, .value = value};
  return rewrite_expr(&(Rewriter){.arena = arena, .replacements = {&replacement, 1, 0}}, expr);
}

Block block_substitute(Arena *arena, Block block, const Symbol *symbol, const Expr *value) {
  Replacement replacement = {.symbol = symbol, .value = value};
  return rewrite_block(&(Rewriter){.arena = arena, .replacements = {&replacement, 1, 0}}, block);
}

bool exprs_equal(const Expr *a, const Expr *b) {
  if (a == b || !a || !b)
    return a == b;
  if (a->kind != b->kind || a->op != b->op || a->symbol != b->symbol || a->value.integer != b->value.integer ||
      !types_equal(a->type, b->type) || a->callee != b->callee || a->inclusive != b->inclusive ||
      a->operands.count != b->operands.count)
    return false;
  for (int i = 0; i < a->operands.count; i++)
    if (!exprs_equal(a->operands.items[i], b->operands.items[i]))
      return false;
  return exprs_equal(a->mask, b->mask);
}

bool expr_is_op(const Expr *expr, Op op) {
  return expr->kind == EXPR_OP && expr->op == op;
}

bool expr_is_conditional(const Expr *expr) {
  return expr_is_op(expr, OP_AND) || expr_is_op(expr, OP_OR) || expr_is_op(expr, OP_SELECT);
}

bool expr_always_evaluates(const Expr *expr, const Expr *part) {
  if (exprs_equal(expr, part))
    return true;
  FOR_EACH (operand, expr->operands)
    if ((operand_index == 0 || !expr_is_conditional(expr)) && expr_always_evaluates(operand, part))
      return true;
  return false;
}

const Expr *expr_ramp_start(const Expr *expr) {
  return expr_is_op(expr, OP_RAMP) ? expr->operands.items[0] : expr;
}

bool expr_is_lazy(const Expr *expr) {
  return expr_is_conditional(expr) && expr->operands.items[0]->type.lanes == 1;
}

bool expr_is_integer(const Expr *expr, int64_t *value) {
  if (expr->kind != EXPR_LITERAL || scalar_is_float(expr->type.scalar))
    return false;
  if (value)
    *value = expr->value.integer;
  return true;
}

typedef bool ExprTest(const Expr *expr, const void *argument);

static bool expr_holds(const Expr *expr, ExprTest *test, const void *argument) {
  if (!expr)
    return false;
  for (int i = 0; i < expr->operands.count; i++)
    if (expr_holds(expr->operands.items[i], test, argument))
      return true;
  return test(expr, argument) || expr_holds(expr->mask, test, argument);
}

static bool block_holds(Block block, ExprTest *test, const void *argument) {
  FOR_EACH (stmt, block) {
    if (stmt->symbol)
      FOR_EACH (extent, stmt->symbol->extents)
        if (expr_holds(extent, test, argument))
          return true;
    if (expr_holds(stmt->target, test, argument) || expr_holds(stmt->value, test, argument) ||
        expr_holds(stmt->condition, test, argument) || block_holds(stmt->body, test, argument) ||
        block_holds(stmt->otherwise, test, argument))
      return true;
  }
  return false;
}

static bool passes(const Expr *expr, const void *predicate) {
  return (*(ExprPredicate *const *)predicate)(expr);
}

bool expr_has_part(const Expr *expr, ExprPredicate *predicate) {
  return expr_holds(expr, passes, (const void *)&predicate);
}

bool block_has_part(Block block, ExprPredicate *predicate) {
  return block_holds(block, passes, (const void *)&predicate);
}

static bool is_op(const Expr *expr, const void *op) {
  return expr_is_op(expr, *(const Op *)op);
}

bool block_has_op(Block block, Op op) {
  return block_holds(block, is_op, &op);
}

static bool names_one_of(const Expr *expr, const void *symbols) {
  return expr->symbol && symbols_contain(*(const SymbolList *)symbols, expr->symbol);
}

bool expr_uses_any(const Expr *expr, SymbolList symbols) {
  return expr_holds(expr, names_one_of, &symbols);
}

bool expr_uses(const Expr *expr, const Symbol *symbol) {
  return expr_uses_any(expr, (SymbolList){.items = &symbol, .count = 1});
}

bool stmt_uses(const Stmt *stmt, const Symbol *symbol) {
  return block_uses((Block){.items = &stmt, .count = 1}, symbol);
}

bool block_uses(Block block, const Symbol *symbol) {
  return block_holds(block, names_one_of, &(SymbolList){.items = &symbol, .count = 1});
}

static bool is_impure(const Expr *expr, const void *unused) {
  (void)unused;
  return expr->kind == EXPR_LOAD || expr->kind == EXPR_CALL || expr->kind == EXPR_ADDRESS ||
         expr_is_op(expr, OP_RANDOM);
}

bool expr_is_pure(const Expr *expr) {
  return !expr_holds(expr, is_impure, NULL);
}

static bool has_effect(const Expr *expr, const void *unused) {
  (void)unused;
  return expr_is_op(expr, OP_RANDOM) || (expr->kind == EXPR_CALL && expr->callee->external);
}

bool expr_has_effect(const Expr *expr) {
  return expr_holds(expr, has_effect, NULL);
}

static bool is_positive(const Expr *expr) {
  int64_t value;
  if (expr_is_op(expr, OP_SPLAT) || expr_is_op(expr, OP_MAX))
    return is_positive(expr->operands.items[0]) || is_positive(LAST(expr->operands));
  return expr_is_integer(expr, &value) && value > 0;
}

static bool traps(const Expr *expr, const void *unused) {
  (void)unused;
  if (expr->kind == EXPR_LOAD)
    return expr->operands.count > 0 || expr->symbol->optional;
  if (expr->kind != EXPR_OP || !op_divides(expr->op) || scalar_is_float(expr->type.scalar))
    return expr->kind == EXPR_CALL;
  int64_t divisor;
  return expr_is_integer(expr->operands.items[1], &divisor) ? divisor == 0 : !is_positive(expr->operands.items[1]);
}

bool expr_may_trap(const Expr *expr) {
  return expr_holds(expr, traps, NULL);
}

bool expr_lends(const Expr *expr) {
  return expr->kind == EXPR_ADDRESS && expr->symbol->direction != DIRECTION_IN;
}

bool expr_is_total(const Expr *expr) {
  return expr_is_pure(expr) && !expr_may_trap(expr);
}

static const Expr *guard_divisor(Rewriter *rewriter, const Expr *expr) {
  Arena *arena = rewriter->arena;
  if (expr->kind != EXPR_OP || !traps(expr, NULL))
    return NULL;
  const Expr *dividend = rewrite_expr(rewriter, expr->operands.items[0]);
  const Expr *divisor = rewrite_expr(rewriter, expr->operands.items[1]);
  const Expr *is_zero = expr_binary(arena, OP_EQUAL, divisor, expr_number(arena, expr->type, 0));
  return expr_binary(arena, expr->op, dividend,
                     expr_ternary(arena, OP_SELECT, is_zero, expr_number(arena, expr->type, 1), divisor));
}

const Expr *expr_guard_divisors(Arena *arena, const Expr *expr) {
  return rewrite_expr(&(Rewriter){.arena = arena, .expr = guard_divisor}, expr);
}

int expr_size(const Expr *expr) {
  int size = expr->mask ? 1 + expr_size(expr->mask) : 1;
  FOR_EACH (operand, expr->operands)
    size += expr_size(operand);
  return size;
}

void expr_flatten(Arena *arena, const Expr *expr, Op op, ExprList *terms) {
  if (!expr_is_op(expr, op))
    PUSH(arena, terms, expr);
  else
    FOR_EACH (operand, expr->operands)
      expr_flatten(arena, operand, op, terms);
}

bool is_loop(const Stmt *stmt, LoopKind kind) {
  return stmt->kind == STMT_FOR && stmt->loop.kind == kind;
}

bool is_innermost_loop(const Stmt *stmt) {
  return stmt->kind == STMT_FOR && !block_contains(stmt->body, STMT_FOR);
}

bool is_parallel_loop(const Stmt *stmt) {
  return is_loop(stmt, LOOP_PARALLEL) || is_loop(stmt, LOOP_DYNAMIC);
}

bool is_launch(const Stmt *stmt) {
  return is_loop(stmt, LOOP_BLOCK);
}

bool is_collective(const Stmt *stmt) {
  return stmt->kind == STMT_BARRIER || is_loop(stmt, LOOP_COOPERATIVE) ||
         (stmt->kind == STMT_VAR && stmt->symbol->space == SPACE_SHARED);
}

bool stmt_has(const Stmt *stmt, StmtPredicate *predicate) {
  return predicate(stmt) || block_has(stmt->body, predicate) || block_has(stmt->otherwise, predicate);
}

bool block_has(Block block, StmtPredicate *predicate) {
  FOR_EACH (stmt, block)
    if (stmt_has(stmt, predicate))
      return true;
  return false;
}

bool block_contains(Block block, StmtKind kind) {
  FOR_EACH (stmt, block)
    if (stmt->kind == kind || block_contains(stmt->body, kind) || block_contains(stmt->otherwise, kind))
      return true;
  return false;
}

bool block_always_returns(Block block) {
  FOR_EACH (stmt, block) {
    bool runs = stmt->kind == STMT_BLOCK || stmt->kind == STMT_OFFLOAD;
    if (stmt->kind == STMT_RETURN || (runs && block_always_returns(stmt->body)) ||
        (stmt->kind == STMT_IF && block_always_returns(stmt->body) && block_always_returns(stmt->otherwise)))
      return true;
  }
  return false;
}

bool symbols_contain(SymbolList symbols, const Symbol *symbol) {
  for (int i = 0; i < symbols.count; i++)
    if (symbols.items[i] == symbol)
      return true;
  return false;
}

void symbols_add(Arena *arena, SymbolList *symbols, const Symbol *symbol) {
  if (!symbols_contain(*symbols, symbol))
    PUSH(arena, symbols, symbol);
}

typedef struct {
  Arena *arena;
  Effects effects;
  Map declared;       /* the same as the list, which unrolling makes long */
  const Expr *target; /* of the statement being visited, until it is reached */
} EffectFinder;

static bool find_expr_effects(void *context, const Expr *expr) {
  EffectFinder *finder = context;
  if (!expr->symbol || map_get(&finder->declared, expr->symbol))
    return true;
  SymbolList *list = expr == finder->target ? &finder->effects.written : &finder->effects.read;
  finder->target = NULL;
  if (expr_lends(expr))
    symbols_add(finder->arena, &finder->effects.written, expr->symbol);
  if (!symbols_contain(*list, expr->symbol)) {
    PUSH(finder->arena, list, expr->symbol);
    FOR_EACH (extent, expr->symbol->extents)
      visit_expr(&(Visitor){.expr = find_expr_effects, .context = finder}, extent);
  }
  return true;
}

static void find_block_effects(EffectFinder *finder, Block block) {
  Visitor visitor = {.expr = find_expr_effects, .context = finder};
  FOR_EACH (stmt, block) {
    visit_expr(&visitor, stmt->value);
    if (stmt->symbol) {
      FOR_EACH (extent, stmt->symbol->extents)
        visit_expr(&visitor, extent);
      if (!map_get(&finder->declared, stmt->symbol))
        PUSH(finder->arena, &finder->effects.declared, stmt->symbol);
      map_put(&finder->declared, stmt->symbol, stmt);
    }
    visit_expr(&visitor, stmt->condition);
    if (stmt->assign)
      visit_expr(&visitor, stmt->target);
    finder->target = stmt->target;
    visit_expr(&visitor, stmt->target);
    finder->target = NULL;
    find_block_effects(finder, stmt->body);
    find_block_effects(finder, stmt->otherwise);
  }
}

Effects block_effects(Arena *arena, Block block) {
  EffectFinder finder = {.arena = arena, .declared.arena = arena};
  find_block_effects(&finder, block);
  return finder.effects;
}
