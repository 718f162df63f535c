#include "tuner/lab/roles.h"

#include "backends/gpu/gpu.h"
#include "ir/access.h"
#include "ir/walk.h"

typedef struct {
  Arena *arena;
  bool all_floats; /* under --fp fast any arithmetic on floats is free */
  bool math;       /* so are the functions that are not exact */
  SymbolList freed;
  bool found;
} Spread;

static bool find_freed(void *context, const Expr *expr) {
  Spread *spread = context;
  spread->found = spread->found || (expr->symbol && symbols_contain(spread->freed, expr->symbol)) ||
                  (spread->math && expr->kind == EXPR_OP && gpu_rounds_differently(expr->op)) ||
                  (spread->all_floats && expr->kind == EXPR_OP && scalar_is_float(expr->type.scalar));
  return !spread->found;
}

/* Whatever a statement defines is freed if its own expressions use something that is. */
static bool spread_freedom(void *context, const Stmt *stmt) {
  Spread *spread = context;
  FOR_EACH (reduction, stmt->loop.reductions)
    if (scalar_is_float(reduction.symbol->type.scalar))
      symbols_add(spread->arena, &spread->freed, reduction.symbol);
  Visitor finder = {.expr = find_freed, .context = spread};
  spread->found = false;
  visit_expr(&finder, stmt->target);
  visit_expr(&finder, stmt->value);
  visit_expr(&finder, stmt->condition);
  if (!spread->found)
    return true;
  Effects effects = block_effects(spread->arena, (Block){&stmt, 1, 1});
  FOR_EACH (symbol, effects.written)
    symbols_add(spread->arena, &spread->freed, symbol);
  if (stmt->symbol)
    symbols_add(spread->arena, &spread->freed, stmt->symbol);
  return true;
}

Role *roles_find(Arena *arena, const Function *kernel, bool math) {
  Spread spread = {arena, kernel->fp == FP_FAST, math, {0}, false};
  for (int known = -1; known < spread.freed.count;) {
    known = spread.freed.count;
    visit_block(&(Visitor){.stmt = spread_freedom, .context = &spread}, kernel->body);
  }
  Effects effects = block_effects(arena, kernel->body);
  Role *roles = NEW_ARRAY(arena, Role, kernel->parameters.count);
  FOR_EACH (parameter, kernel->parameters) {
    bool written = symbols_contain(effects.written, parameter);
    roles[parameter_index] = (Role){written, written && reads_initial_contents(arena, kernel->body, parameter),
                                    symbols_contain(spread.freed, parameter)};
  }
  return roles;
}
