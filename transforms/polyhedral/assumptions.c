/* The conditions under which the model, which computes with unbounded integers, describes the kernel. */
#include "ir/build.h"
#include "ir/walk.h"
#include "transforms/polyhedral/affine.h"

typedef struct {
  const Function *kernel;
  Arena *arena;
  Rewriter expand;  /* writes out the prologue, whose names do not exist yet where assumptions are tested */
  ExprList indices; /* what must stay within PARAMETER_LIMIT */
} IndexFinder;

static void add_index(IndexFinder *finder, const Expr *index) {
  FOR_EACH (known, finder->indices)
    if (exprs_equal(known, index))
      return;
  PUSH(finder->arena, &finder->indices, index);
}

static void add_parameters_of(IndexFinder *finder, const Expr *expr) {
  expr = rewrite_expr(&finder->expand, expr);
  FOR_EACH (parameter, finder->kernel->parameters)
    if (parameter->kind == SYMBOL_VALUE && parameter->type.scalar == SCALAR_I64 && expr_uses(expr, parameter))
      add_index(finder, expr_read(finder->arena, parameter));
}

/* Later passes reason about bounds, subscripts, guards and comparisons even where the model does not. */
static bool find_in_expr(void *finder, const Expr *expr) {
  bool orders = expr->kind == EXPR_OP && (op_info(expr->op)->compares || expr->op == OP_MIN || expr->op == OP_MAX);
  if (expr->kind != EXPR_LOAD && expr->kind != EXPR_RANGE && !(orders && expr_is_pure(expr)))
    return true;
  add_parameters_of(finder, expr);
  return false;
}

static bool find_in_stmt(void *finder, const Stmt *stmt) {
  add_parameters_of(finder, stmt->condition);
  return true;
}

static bool is_extent(const Function *kernel, const Expr *index) {
  FOR_EACH (parameter, kernel->parameters)
    FOR_EACH (extent, parameter->extents)
      if (exprs_equal(extent, index))
        return true;
  return false;
}

void model_assume(Model *model, const Function *kernel, Block body) {
  Arena *arena = model->arena;
  IndexFinder finder = {.kernel = kernel, .arena = arena, .expand = {.arena = arena}};
  FOR_EACH (let, model->prologue)
    rewriter_bind(&finder.expand, let->symbol, rewrite_expr(&finder.expand, let->value));
  isl_set *assumed = isl_set_universe(isl_space_params_alloc(model->context, model->parameters.count));
  for (int i = 0; i < model->parameters.count; i++) {
    assumed = isl_set_set_dim_id(assumed, isl_dim_param, i, isl_id_copy(model->parameters.items[i].id));
    if (is_extent(kernel, model->parameters.items[i].value))
      assumed = isl_set_lower_bound_si(assumed, isl_dim_param, i, 0);
    add_index(&finder, model->parameters.items[i].value);
  }
  model->assumed = KEEP(arena, assumed);
  visit_block(&(Visitor){find_in_expr, find_in_stmt, &finder}, body);

  ExprList assumptions = model->assumptions;
  assumptions.capacity = 0;
  FOR_EACH (index, finder.indices) {
    const Expr *least = expr_index(arena, is_extent(kernel, index) ? 0 : -PARAMETER_LIMIT);
    PUSH(arena, &assumptions,
         expr_binary(arena, OP_AND, expr_binary(arena, OP_GREATER_EQUAL, index, least),
                     expr_binary(arena, OP_LESS_EQUAL, index, expr_index(arena, PARAMETER_LIMIT))));
  }

  model->assumptions = kernel->assumptions;
  model->assumptions.capacity = 0;
  FOR_EACH (assumption, assumptions)
    PUSH(arena, &model->assumptions, rewrite_expr(&finder.expand, assumption));
}
