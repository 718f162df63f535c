/* Names the vectors that neighbouring statements load more than once. That shortens a register tile's lines, and lets
 * statement.c hold each such vector in a register.
 *
 *   c = fma(splat(A[i]), B[ramp(j, 1, 4)], c)           let B_lanes = B[ramp(j, 1, 4)]
 *   d = fma(splat(A[i + 1]), B[ramp(j, 1, 4)], d)  =>   c = fma(splat(A[i]), B_lanes, c)
 *                                                       d = fma(splat(A[i + 1]), B_lanes, d) */
#include "backends/c/writer.h"
#include "ir/build.h"
#include "ir/walk.h"

typedef struct {
  Arena *arena;
  Block rest; /* the current statement, and those after it */
  Block *out;
  const Expr *sought, *name;
  int uses;
} Sharer;

static bool is_simple(const Stmt *stmt) {
  return stmt->kind == STMT_ASSIGN ||
         ((stmt->kind == STMT_LET || stmt->kind == STMT_VAR) && !stmt->symbol->extents.count);
}

static bool note_array(void *context, const Expr *expr) {
  const Symbol **array = context;
  if (!*array && is_array_load(expr))
    *array = expr->symbol;
  return !*array;
}

/* The first array that a vector's load, or a splat, reads. NULL for any other expression. */
static const Symbol *array_behind(const Expr *expr) {
  const Symbol *array = NULL;
  if (expr->type.lanes > 1 && (expr_is_op(expr, OP_SPLAT) || is_array_load(expr)))
    visit_expr(&(Visitor){.expr = note_array, .context = &array}, expr);
  return array;
}

static const Expr *name_sought(Rewriter *rewriter, const Expr *expr) {
  Sharer *sharer = rewriter->context;
  if (!exprs_equal(expr, sharer->sought))
    return NULL;
  sharer->uses++;
  return sharer->name;
}

/* In the values of the statements, as far as `sought` stays the same. Only counts, unless there is a `name`. */
static void replace_uses(Sharer *sharer) {
  Rewriter rewriter = {.arena = sharer->arena, .expr = name_sought, .context = sharer};
  FOR_EACH (stmt, sharer->rest) {
    if (stmt->kind == STMT_PREFETCH)
      continue;
    if (!is_simple(stmt) || (stmt->value && expr_has_effect(stmt->value)))
      return;
    const Expr *value = rewrite_expr(&rewriter, stmt->value);
    if (value != stmt->value) {
      Stmt *changed = CLONE(sharer->arena, Stmt, stmt);
      changed->value = value;
      sharer->rest.items[stmt_index] = changed;
    }
    if (expr_uses(sharer->sought, stmt->target ? stmt->target->symbol : stmt->symbol))
      return;
  }
}

/* It stays out of what the statement may not evaluate. */
static bool share_if_repeated(void *context, const Expr *expr) {
  Sharer *sharer = context;
  const Symbol *array = array_behind(expr);
  if (!array)
    return !expr_is_lazy(expr);
  *sharer = (Sharer){sharer->arena, sharer->rest, sharer->out, .sought = expr};
  replace_uses(sharer);
  if (sharer->uses > 1) {
    const char *kind = expr->kind == EXPR_LOAD ? "lanes" : "splat";
    sharer->name =
        block_bind(sharer->arena, sharer->out, arena_format(sharer->arena, "%s_%s", array->name, kind), expr);
    replace_uses(sharer);
  }
  return false;
}

/* A negation outside its splat can become part of a fused operation. */
static const Expr *negate_last(Rewriter *rewriter, const Expr *expr) {
  if (!expr_is_op(expr, OP_SPLAT) || !scalar_is_float(expr->type.scalar) ||
      !expr_is_op(LAST(expr->operands), OP_NEGATE))
    return NULL;
  const Expr *positive = LAST(LAST(expr->operands)->operands);
  return expr_unary(rewriter->arena, OP_NEGATE, expr_splat(rewriter->arena, positive, expr->type.lanes));
}

/* The copies of an unrolled body need no braces of their own. */
static void append_unbraced(Arena *arena, Block *out, Block block) {
  FOR_EACH (stmt, block) {
    bool plain = stmt->kind == STMT_BLOCK;
    FOR_EACH (inner, stmt->body)
      plain = plain && is_simple(inner);
    block_append(arena, out, plain ? stmt->body : block_of(arena, stmt));
  }
}

static Block share_in(Arena *arena, Block block) {
  Block out = {0};
  Sharer sharer = {.arena = arena, .out = &out};
  for (append_unbraced(arena, &sharer.rest, block); sharer.rest.count; sharer.rest.items++, sharer.rest.count--) {
    if (is_simple(sharer.rest.items[0]))
      visit_expr(&(Visitor){.expr = share_if_repeated, .context = &sharer}, sharer.rest.items[0]->value);
    Stmt *copy = CLONE(arena, Stmt, sharer.rest.items[0]);
    copy->body = share_in(arena, copy->body);
    copy->otherwise = share_in(arena, copy->otherwise);
    PUSH(arena, &out, copy);
  }
  return out;
}

Block c_share_vectors(Arena *arena, Block block) {
  return share_in(arena, rewrite_block(&(Rewriter){.arena = arena, .expr = negate_last}, block));
}
