/* Where lanes lie in different rows, the vector of the next rows is this one's with one more element.
 *
 *   A[ramp(i, 1, 4)][j] + A[ramp(i + 1, 1, 4)][j]   =>   let a = A[ramp(i, 1, 4)][j]
 *                                                        a + slide(a, splat(A[i + 4][j], 4), 1)
 *
 * So a stencil gathers or transposes one vector for each column, however many rows it reaches. */
#include "transforms/realise/passes.h"

enum { LARGEST_DEFINITION = 32 }; /* in nodes */

/* A load that one statement always makes. */
typedef struct {
  const Expr *load, *spelt_out; /* the second without the names that hoisting gave to its subscripts */
  int row;                      /* the subscript in which the lanes differ */
  const Expr *name;             /* once it has one */
} Column;

typedef struct {
  Arena *arena;
  Rewriter *definitions;
  LIST(Column) columns;
  Block *out;
} Stencil;

static const Column *find_column(const Stencil *stencil, const Expr *load) {
  for (int i = 0; load->kind == EXPR_LOAD && i < stencil->columns.count; i++)
    if (exprs_equal(stencil->columns.items[i].load, load))
      return &stencil->columns.items[i];
  return NULL;
}

static bool note_column(void *context, const Expr *expr) {
  Stencil *stencil = context;
  int row = row_subscript(expr);
  if (row >= 0 && LAST(expr->operands)->type.lanes == 1 && !find_column(stencil, expr))
    PUSH(stencil->arena, &stencil->columns, (Column){expr, rewrite_expr(stencil->definitions, expr), row, NULL});
  return !expr_is_lazy(expr);
}

/* Whether each lane of `next` is the following lane of `column`. */
static bool follows(Arena *arena, const Column *next, const Column *column) {
  if (next->load->symbol != column->load->symbol || next->row != column->row ||
      next->load->type.lanes != column->load->type.lanes)
    return false;
  const Expr *const *others = column->spelt_out->operands.items;
  FOR_EACH (own, next->spelt_out->operands)
    if (own_index != next->row && !exprs_equal(own, others[own_index]))
      return false;
  const Expr *rows = next->spelt_out->operands.items[next->row], *stride = LAST(rows->operands);
  int64_t apart;
  return exprs_equal(stride, LAST(others[next->row]->operands)) &&
         linear_difference(arena, rows->operands.items[0], others[next->row]->operands.items[0], &apart) &&
         apart == stride->value.integer;
}

static const Expr *last_lane(Arena *arena, const Column *column) {
  ExprList subscripts = {0};
  FOR_EACH (subscript, column->load->operands) {
    if (subscript_index == column->row) {
      int64_t offset = (subscript->type.lanes - 1) * LAST(subscript->operands)->value.integer;
      subscript =
          simplify_expr(arena, expr_binary(arena, OP_ADD, subscript->operands.items[0], expr_index(arena, offset)));
    }
    PUSH(arena, &subscripts, subscript);
  }
  return expr_load(arena, column->load->symbol, subscripts);
}

/* Makes the column from the one that it follows, if there is one. */
static void slide_into(Stencil *stencil, Column *column) {
  Arena *arena = stencil->arena;
  for (int i = 0; i < stencil->columns.count && !column->name; i++) {
    Column *before = &stencil->columns.items[i];
    if (!follows(arena, column, before))
      continue;
    slide_into(stencil, before);
    if (!before->name)
      before->name = block_bind(arena, stencil->out, "column", before->load);
    const Expr *last = expr_splat(arena, last_lane(arena, column), column->load->type.lanes);
    column->name = block_bind(arena, stencil->out, "slid",
                              expr_ternary(arena, OP_SLIDE, before->name, last, expr_index(arena, 1)));
  }
}

static const Expr *replace_column(Rewriter *rewriter, const Expr *expr) {
  const Column *column = find_column(rewriter->context, expr);
  return column ? column->name : NULL;
}

static const Expr *slide_in_value(Rewriter *definitions, const Expr *value, Block *out) {
  Stencil stencil = {definitions->arena, definitions, .out = out};
  visit_expr(&(Visitor){.expr = note_column, .context = &stencil}, value);
  if (stencil.columns.count < 2 || expr_has_effect(value))
    return value;
  for (int i = 0; i < stencil.columns.count; i++)
    slide_into(&stencil, &stencil.columns.items[i]);
  return rewrite_expr(&(Rewriter){.arena = stencil.arena, .expr = replace_column, .context = &stencil}, value);
}

static void note_definition(Rewriter *definitions, const Stmt *let) {
  if (!types_equal(let->symbol->type, TYPE_INDEX) || !expr_is_pure(let->value))
    return;
  const Expr *spelt_out = rewrite_expr(definitions, let->value);
  if (expr_size(spelt_out) <= LARGEST_DEFINITION)
    rewriter_bind(definitions, let->symbol, spelt_out);
}

static Block slide_in_block(Rewriter *definitions, Block block) {
  Arena *arena = definitions->arena;
  Block out = {0};
  int outer = definitions->replacements.count;
  FOR_EACH (stmt, block) {
    Stmt *copy = stmt_with_blocks(arena, stmt, slide_in_block(definitions, stmt->body),
                                  slide_in_block(definitions, stmt->otherwise));
    if (stmt->kind == STMT_LET)
      note_definition(definitions, stmt);
    if ((stmt->kind == STMT_LET || stmt->kind == STMT_VAR || stmt->kind == STMT_ASSIGN) && stmt->value)
      copy->value = slide_in_value(definitions, stmt->value, &out);
    PUSH(arena, &out, copy);
  }
  definitions->replacements.count = outer;
  return out;
}

Block slide_neighbours(Arena *arena, Block block) {
  return slide_in_block(&(Rewriter){.arena = arena}, block);
}
