#include "tuner/lab/work.h"

#include "ir/walk.h"
#include "transforms/describe.h"

double kernel_work(const Prepared *prepared, const Argument *shapes) {
  Arena *arena = arena_create();
  NodeList statements = node_collect(arena, prepared->nest->root, NODE_STATEMENT);
  double work = 0;
  FOR_EACH (statement, statements)
    work += statement_instances(prepared->nest, statement, shapes);
  arena_destroy(arena);
  return work;
}

typedef struct {
  SymbolList counters,
      changing; /* that the statement reads: integers, and whatever else the kernel defines or writes */
  int flops;
} Counter;

static bool is_invariant_in_a_loop(const Counter *counter, const Expr *expr) {
  FOR_EACH (symbol, counter->counters)
    if (!expr_uses(expr, symbol))
      return !expr_uses_any(expr, counter->changing);
  return false;
}

static bool count_flops(void *context, const Expr *expr) {
  Counter *counter = context;
  if (expr->kind != EXPR_OP || !scalar_is_float(expr->type.scalar) || expr->op == OP_CAST || expr->op == OP_SELECT ||
      expr->op == OP_NEGATE)
    return true;
  if (is_invariant_in_a_loop(counter, expr))
    return false;
  counter->flops += expr->op == OP_FMA ? 2 : 1;
  return true;
}

static int statement_flops(Arena *arena, const Function *kernel, SymbolList written, const Stmt *code) {
  Counter counter = {0};
  Effects effects = block_effects(arena, (Block){&code, 1, 1});
  counter.changing = effects.declared;
  FOR_EACH (symbol, effects.read) {
    if (symbol->kind == SYMBOL_CONSTANT ||
        (symbols_contain(kernel->parameters, symbol) && !symbols_contain(written, symbol)))
      continue;
    bool is_counter = symbol->kind == SYMBOL_VALUE && scalar_is_integer(symbol->type.scalar);
    PUSH(arena, is_counter ? &counter.counters : &counter.changing, symbol);
  }
  visit_stmt(&(Visitor){.expr = count_flops, .context = &counter}, code);
  return counter.flops;
}

double kernel_flops(const Prepared *prepared, const Argument *shapes) {
  Arena *arena = arena_create();
  SymbolList written = block_effects(arena, prepared->canonical->body).written;
  NodeList statements = node_collect(arena, prepared->nest->root, NODE_STATEMENT);
  double flops = 0;
  FOR_EACH (statement, statements) {
    const Stmt *code = statement_code(statement);
    if (code && code->kind != STMT_FOR)
      flops += statement_flops(arena, prepared->canonical, written, code) *
               statement_instances(prepared->nest, statement, shapes);
  }
  arena_destroy(arena);
  return flops;
}
