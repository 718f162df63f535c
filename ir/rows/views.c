#include "ir/rows/views.h"

#include "ir/map.h"
#include "ir/rows/rows.h"

typedef struct {
  Arena *arena;
  Solver solver;
  const Symbol *flat;
  FlatAccessList accesses;
  bool combined_whole; /* by a declared reduction, which knows only its own shape */
  Map subscripts;      /* by load */
} Viewer;

static void gather_access(void *context, const Scope *scope, const Expr *expr) {
  Viewer *viewer = context;
  if (expr->kind == EXPR_LOAD && expr->symbol == viewer->flat)
    PUSH(viewer->arena, &viewer->accesses,
         (FlatAccess){expr, scope, polynomial_of(&viewer->solver, expr->operands.items[0]), {0}});
}

static void note_reductions(void *context, const Scope *scope, const Stmt *stmt) {
  (void)scope;
  Viewer *viewer = context;
  FOR_EACH (reduction, stmt->loop.reductions)
    viewer->combined_whole |= reduction.symbol == viewer->flat && reduction.combiner;
}

/* A node that several statements share would need the subscripts of each. */
static const Expr *unshare(Rewriter *rewriter, const Expr *expr) {
  return expr->kind == EXPR_LOAD ? CLONE(rewriter->arena, Expr, rewrite_operands(rewriter, expr)) : NULL;
}

static const Expr *use_rows(Rewriter *rewriter, const Expr *expr) {
  Viewer *viewer = rewriter->context;
  const ExprList *subscripts = map_get(&viewer->subscripts, expr);
  if (!subscripts)
    return NULL;
  Expr *load = CLONE(rewriter->arena, Expr, expr);
  load->operands = *subscripts;
  return rewrite_operands(rewriter, load);
}

static bool has_product(const Expr *expr) {
  FOR_EACH (operand, expr->operands)
    if (has_product(operand))
      return true;
  return expr_is_op(expr, OP_MULTIPLY) && !expr_is_integer(expr->operands.items[0], NULL) &&
         !expr_is_integer(expr->operands.items[1], NULL);
}

/* NULL if the array has no evident rows. */
static const Symbol *find_view(Viewer *viewer) {
  Arena *arena = viewer->arena;
  Solver *solver = &viewer->solver;
  Rows rows = {.solver = solver, .accesses = viewer->accesses, .renestings = &(RenestingList){0}};
  bool affine = true;
  FOR_EACH (access, rows.accesses)
    affine &= !has_product(access.load->operands.items[0]);
  if (affine || viewer->combined_whole)
    return NULL;
  rows_find(&rows, (ExprList){0}, false);
  const Expr *length = expr_index(arena, 1), *total = viewer->flat->extents.items[0];
  FOR_EACH (dimension, rows.dimensions)
    length = index_product(arena, length, dimension.extent);
  const Expr *count = divide_exactly(solver, total, length);
  if (rows.dimensions.count == 0 || (!count && assumed_conditions(solver).count > 0))
    return NULL;
  Symbol *view = CLONE(arena, Symbol, viewer->flat);
  view->extents = (ExprList){0};
  length = index_extreme(arena, OP_MAX, length, expr_index(arena, 1));
  PUSH(arena, &view->extents,
       count ? count : expr_binary(arena, OP_FLOOR_DIVIDE, index_sum(arena, total, 1, length, -1), length));
  for (int d = rows.dimensions.count - 1; d >= 0; d--)
    PUSH(arena, &view->extents, expr_guard_divisors(arena, rows.dimensions.items[d].extent));
  FOR_EACH (access, rows.accesses) {
    ExprList *subscripts = NEW(arena, ExprList);
    PUSH(arena, subscripts, polynomial_expr(solver, access.rest));
    for (int d = access.subscripts.count - 1; d >= 0; d--)
      PUSH(arena, subscripts, access.subscripts.items[d]);
    map_put(&viewer->subscripts, access.load, subscripts);
  }
  return view;
}

/* Two rows are distinct elements only while the flat subscript does not wrap. */
static void assume_short_rows(Arena *arena, const Symbol *view, ExprList *assumptions) {
  const Expr *length = expr_cast(arena, SCALAR_F64, view->extents.items[1]);
  for (int d = 2; d < view->extents.count; d++)
    length = expr_binary(arena, OP_MULTIPLY, length, expr_cast(arena, SCALAR_F64, view->extents.items[d]));
  PUSH(arena, assumptions, expr_binary(arena, OP_LESS_EQUAL, length, expr_number(arena, length->type, INT32_MAX)));
}

Block views_introduce(Arena *arena, const Function *kernel, Block body, RowViewList *views, ExprList *assumptions) {
  SymbolList invariants = {0};
  FOR_EACH (parameter, kernel->parameters)
    if (parameter->kind == SYMBOL_VALUE)
      PUSH(arena, &invariants, parameter);
  Block unshared = {0};
  FOR_EACH (flat, kernel->parameters) {
    if (flat->extents.count != 1 || flat->inferred) /* the import of C has had its look */
      continue;
    if (!unshared.items)
      unshared = rewrite_block(&(Rewriter){.arena = arena, .expr = unshare}, body);
    Viewer viewer = {
        arena, {.arena = arena, .invariants = invariants, .wraps = true}, flat, .subscripts = {.arena = arena}};
    visit_scoped(&(ScopedVisitor){arena, gather_access, note_reductions, &viewer}, NULL, unshared);
    const Symbol *view = find_view(&viewer);
    if (!view)
      continue;
    Rewriter rewriter = {.arena = arena, .expr = use_rows, .context = &viewer};
    rewriter_rename(&rewriter, flat, view);
    body = rewrite_block(&rewriter, unshared);
    unshared = (Block){0};
    PUSH(arena, views, (RowView){flat, view});
    ExprList conditions = assumed_conditions(&viewer.solver);
    FOR_EACH (condition, conditions)
      PUSH(arena, assumptions, condition);
    assume_short_rows(arena, view, assumptions);
  }
  return body;
}

static const Expr *flatten(Rewriter *rewriter, const Expr *expr) {
  Arena *arena = rewriter->arena;
  const RowViewList *views = rewriter->context;
  FOR_EACH (view, *views) {
    if (expr->kind != EXPR_LOAD || expr->symbol != view.rows)
      continue;
    Expr *load = CLONE(arena, Expr, rewrite_operands(rewriter, expr));
    const Expr *element = load->operands.items[0];
    for (int d = 1; d < view.rows->extents.count; d++)
      element =
          index_sum(arena, index_product(arena, element, view.rows->extents.items[d]), 1, load->operands.items[d], 0);
    /* Multiplying out cancels the quotient of an access that did not fit the rows. */
    Solver solver = {.arena = arena};
    const Expr *expanded = polynomial_expr(&solver, polynomial_of(&solver, element));
    load->operands = (ExprList){0};
    PUSH(arena, &load->operands, expr_size(expanded) < expr_size(element) ? expanded : element);
    return load;
  }
  return NULL;
}

Block views_remove(Arena *arena, Block block, RowViewList views) {
  Rewriter rewriter = {.arena = arena, .expr = flatten, .context = &views};
  FOR_EACH (view, views)
    rewriter_rename(&rewriter, view.rows, view.flat);
  return views.count > 0 ? rewrite_block(&rewriter, block) : block;
}
