/* Gives a name to each min, max and quotient in subscripts, in the outermost loop that can compute it.
 *
 *   for t { for s { A[max(32 * f, 2 * t) + s] = ..    =>    for t { let origin = max(32 * f, 2 * t)
 *                                                             for s { A[origin + s] = ..
 *
 * The strips of a skewed tile start at such a bound, which then stands in every subscript and guard. Copying it, and
 * reasoning through its cases at each use, would take most of the time of the later passes. */
#include "transforms/realise/passes.h"

typedef struct {
  Arena *arena;
  SymbolList inside; /* what the loop's body declares */
  Block lets;
} Origins;

static bool is_origin(const Expr *expr) {
  return expr_is_op(expr, OP_MIN) || expr_is_op(expr, OP_MAX) || expr_is_op(expr, OP_FLOOR_DIVIDE);
}

static const Symbol *name_of(const Origins *origins, const Expr *expr) {
  FOR_EACH (let, origins->lets)
    if (exprs_equal(let->value, expr))
      return let->symbol;
  return NULL;
}

static bool note_origin(void *context, const Expr *expr) {
  Origins *origins = context;
  if (!is_origin(expr) || !expr_is_total(expr) || expr_uses_any(expr, origins->inside))
    return true;
  if (!name_of(origins, expr))
    block_bind(origins->arena, &origins->lets, "origin", expr);
  return false;
}

static bool note_access(void *origins, const Expr *expr) {
  if (expr->kind == EXPR_LOAD)
    visit_expr(&(Visitor){.expr = note_origin, .context = origins}, expr);
  return expr->kind != EXPR_LOAD;
}

static const Expr *replace_origin(Rewriter *rewriter, const Expr *expr) {
  const Symbol *name = is_origin(expr) ? name_of(rewriter->context, expr) : NULL;
  return name ? expr_read(rewriter->arena, name) : NULL;
}

static Block name_in_body(Arena *arena, Block body) {
  Origins origins = {arena, block_effects(arena, body).declared, {0}};
  visit_block(&(Visitor){.expr = note_access, .context = &origins}, body);
  if (origins.lets.count == 0)
    return body;
  body = rewrite_block(&(Rewriter){.arena = arena, .expr = replace_origin, .context = &origins}, body);
  block_append(arena, &origins.lets, body);
  return origins.lets;
}

/* An innermost loop's clamps are left for partition_loops, and a GPU launch must keep its form. */
Block name_origins(Arena *arena, Block block) {
  Block out = {0};
  FOR_EACH (stmt, block) {
    if (is_launch(stmt)) {
      PUSH(arena, &out, stmt);
      continue;
    }
    bool is_outer = is_shared_loop(stmt) && stmt->loop.scheduled && block_has(stmt->body, is_shared_loop);
    Stmt *copy =
        stmt_with_body(arena, stmt, name_origins(arena, is_outer ? name_in_body(arena, stmt->body) : stmt->body));
    copy->otherwise = name_origins(arena, stmt->otherwise);
    PUSH(arena, &out, copy);
  }
  return out;
}
