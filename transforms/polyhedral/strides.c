/* Subscripts in loops whose step is known only at run time.
 *
 *   for k in 0 .. trips { A[lo + k * s] += 1 }
 *
 * The subscript is not affine. But `trips` is at most 1 when s is 0, so no two iterations share its value. */
#include "ir/build.h"
#include "ir/linear.h"
#include "ir/simplify.h"
#include "ir/walk.h"
#include "transforms/polyhedral/affine.h"

#include <limits.h>

/* How many of the outermost counters fix the expression's value; INT_MAX if they all do not. */
static int depth_of(const Model *model, SymbolList counters, const Expr *expr) {
  if (expr_is_invariant(model, expr))
    return 0;
  FOR_EACH (counter, counters)
    if (expr->kind == EXPR_NAME && expr->symbol == counter)
      return counter_index + 1;
  int depth = expr->kind == EXPR_OP && expr->operands.count > 0 ? 0 : INT_MAX;
  FOR_EACH (operand, expr->operands) {
    int inner = depth_of(model, counters, operand);
    depth = inner > depth ? inner : depth;
  }
  return depth;
}

static const Expr *zero_step(Rewriter *rewriter, const Expr *expr) {
  return exprs_equal(expr, rewriter->context) ? expr_index(rewriter->arena, 0) : NULL;
}

static bool repeats_only_if_nonzero(Arena *arena, const Stmt *loop, const Expr *step) {
  Rewriter rewriter = {.arena = arena, .expr = zero_step, .context = (void *)step};
  int64_t trips = 0;
  return expr_is_integer(simplify_expr(arena, expr_trip_count(arena, rewrite_expr(&rewriter, loop->value))), &trips) &&
         trips <= 1;
}

/* The step, if the term is the loop's counter times one that cannot be 0 while the loop repeats. */
static const Expr *nonzero_step(Arena *arena, const Expr *atom, const Stmt *loop) {
  for (int side = 0; side < 2 && expr_is_op(atom, OP_MULTIPLY); side++) {
    const Expr *factor = atom->operands.items[side], *step = atom->operands.items[1 - side];
    if (factor->kind == EXPR_NAME && factor->symbol == loop->symbol && repeats_only_if_nonzero(arena, loop, step))
      return step;
  }
  return NULL;
}

static void find_stride(const Model *model, SymbolList counters, Block loops, Access *access, int dimension) {
  const Expr *subscript = access->load->operands.items[dimension];
  int counter = depth_of(model, counters, subscript) - 1, steps = 0, depth = 0;
  if (counter < 0 || counter >= loops.count)
    return;
  Linear linear = linear_of(model->arena, subscript);
  FOR_EACH (term, linear.terms) {
    const Expr *step = nonzero_step(model->arena, term.atom, loops.items[counter]);
    int needed = depth_of(model, counters, step ? step : term.atom);
    depth = needed > depth ? needed : depth;
    steps += step != NULL;
  }
  if (steps == 1 && depth <= counter)
    PUSH(model->arena, &access->strides, (Stride){dimension, counter, depth});
}

void model_find_strides(const Model *model, const Statement *statement, Block loops) {
  FOR_EACH (access, statement->accesses)
    for (int i = 0; !access->affine && i < access->load->operands.count; i++)
      find_stride(model, statement->counters, loops, access, i);
}

isl_map *strides_narrow(const Access *a, const Access *b, int shared, isl_map *pairs) {
  FOR_EACH (stride, a->strides) {
    if (stride.counter >= shared ||
        !exprs_equal(a->load->operands.items[stride.dimension], b->load->operands.items[stride.dimension]))
      continue;
    isl_map *alike = map_equate(COPY(pairs), stride.depth);
    pairs = isl_map_subtract(pairs, COPY(alike));
    pairs = isl_map_union(pairs, isl_map_equate(alike, isl_dim_in, stride.counter, isl_dim_out, stride.counter));
  }
  return pairs;
}
