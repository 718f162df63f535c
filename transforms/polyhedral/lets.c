/* Gives each `let` a form that steps can move: part of an index, a value known on entry, or a variable. */
#include "ir/build.h"
#include "ir/facts.h"
#include "ir/walk.h"
#include "transforms/polyhedral/model.h"

enum { LARGEST_WRITTEN_OUT = 256 };

typedef struct {
  Model *model;
  SymbolList constant; /* what holds one value through the call: invariants, and arrays that nothing writes */
  int nesting;
} Resolver;

static bool reads_only(const Expr *expr, SymbolList symbols) {
  FOR_EACH (operand, expr->operands)
    if (!reads_only(operand, symbols))
      return false;
  return !expr_is_op(expr, OP_RANDOM) &&
         (!expr->symbol || expr->kind == EXPR_PRESENT || expr->symbol->kind == SYMBOL_CONSTANT ||
          symbols_contain(symbols, expr->symbol));
}

static bool resolve(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Resolver *resolver = rewriter->context;
  Arena *arena = rewriter->arena;
  if (stmt->kind != STMT_LET) {
    resolver->nesting++;
    PUSH(arena, out, rewrite_children(rewriter, stmt));
    resolver->nesting--;
    return true;
  }
  const Expr *value = rewrite_expr(rewriter, stmt->value);
  if (expr_is_total(value) && !scalar_is_float(value->type.scalar) && expr_size(value) <= LARGEST_WRITTEN_OUT) {
    rewriter_bind(rewriter, stmt->symbol, value);
  } else if (resolver->nesting == 0 && reads_only(value, resolver->constant)) {
    PUSH(arena, &resolver->model->prologue, stmt_let(arena, stmt->symbol, value));
    PUSH(arena, &resolver->model->invariants, stmt->symbol);
    PUSH(arena, &resolver->constant, stmt->symbol);
  } else {
    PUSH(arena, out, stmt_let(arena, stmt->symbol, value));
  }
  return true;
}

Block model_resolve_lets(Model *model, const Function *kernel) {
  Resolver resolver = {.model = model};
  SymbolList written = block_effects(model->arena, kernel->body).written;
  FOR_EACH (parameter, kernel->parameters) {
    if (symbols_contain(written, parameter))
      continue;
    PUSH(model->arena, &resolver.constant, parameter);
    if (parameter->extents.count == 0 && !parameter->optional)
      PUSH(model->arena, &model->invariants, parameter);
  }
  return rewrite_block(&(Rewriter){.arena = model->arena, .stmt = resolve, .context = &resolver}, kernel->body);
}
