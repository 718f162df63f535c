/* Deciding what a kernel may assume of its parameters. A wrong guess costs only speed: generated code tests every
 * assumption, and runs the source as it stands where one fails. */
#include <stdlib.h>

#include "ir/rows/solver.h"
#include "ir/simplify.h"
#include "ir/text.h"

static const Expr *under_settings(const Solver *solver, const Expr *margin) {
  Rewriter rewriter = {.arena = solver->arena};
  FOR_EACH (parameter, solver->invariants) {
    if (parameter->initial)
      rewriter_bind(&rewriter, parameter, parameter->initial);
    FOR_EACH (setting, solver->settings)
      if (strings_equal(setting.name, parameter->name) && scalar_is_integer(parameter->type.scalar))
        rewriter_bind(&rewriter, parameter,
                      expr_number(solver->arena, parameter->type, strtoll(setting.text, NULL, 10)));
  }
  return simplify_expr(solver->arena, rewrite_expr(&rewriter, margin));
}

/* Where the margin holds a min or a max, gives it with each side in turn. `both` says whether it needs the two. */
static bool split_margin(Arena *arena, const Expr *margin, const Expr *sides[2], bool *both) {
  Linear linear = linear_of(arena, margin);
  FOR_EACH (term, linear.terms) {
    if (!expr_is_op(term.atom, OP_MIN) && !expr_is_op(term.atom, OP_MAX))
      continue;
    const Expr *rest = index_sum(arena, margin, -term.coefficient, term.atom, 0);
    for (int i = 0; i < 2; i++)
      sides[i] = index_sum(arena, rest, term.coefficient, term.atom->operands.items[i], 0);
    *both = (term.atom->op == OP_MIN) == (term.coefficient > 0);
    return true;
  }
  return false;
}

static Verdict judge(Solver *solver, const Expr *margin, int depth) {
  const Expr *sides[2];
  bool both;
  if (depth > 0 && split_margin(solver->arena, margin, sides, &both)) {
    Verdict first = judge(solver, sides[0], depth - 1), second = judge(solver, sides[1], depth - 1);
    if ((first < second) == both)
      return first;
    return second;
  }
  int64_t value;
  if (expr_is_integer(simplify_expr(solver->arena, margin), &value))
    return value >= 0 ? VERDICT_PROVEN : VERDICT_DOUBTFUL;
  if (expr_is_integer(under_settings(solver, margin), &value))
    return value >= 0 ? VERDICT_OPEN : VERDICT_DOUBTFUL;
  Polynomial polynomial = polynomial_of(solver, margin);
  FOR_EACH (term, polynomial)
    if (term.coefficient > 0)
      return VERDICT_OPEN;
  return polynomial.count == 0 ? VERDICT_PROVEN : VERDICT_DOUBTFUL;
}

Verdict verdict_of(Solver *solver, const Expr *margin) {
  enum { MAX_SPLITS = 6 };
  if (!margin || !is_invariant(solver, margin))
    return VERDICT_DOUBTFUL;
  return judge(solver, margin, MAX_SPLITS);
}

bool assume(Solver *solver, const Expr *margin) {
  Verdict verdict = verdict_of(solver, margin);
  if (verdict == VERDICT_OPEN)
    PUSH(solver->arena, &solver->margins, margin);
  return verdict != VERDICT_DOUBTFUL;
}

bool assume_fits(Solver *solver, const Scope *scope, const Expr *expr, Scalar scalar) {
  Arena *arena = solver->arena;
  int bits = 8 * scalar_bytes(scalar) - scalar_is_signed(scalar);
  int64_t greatest = bits >= 63 ? INT64_MAX : (INT64_C(1) << bits) - 1;
  const Expr *least = bound_of(solver, scope, expr, BOUND_LOWER, true),
             *most = bound_of(solver, scope, expr, BOUND_UPPER, true);
  if (!least || !most)
    return false;
  const Expr *above = index_sum(arena, least, 0, NULL, scalar_is_signed(scalar) ? greatest : 0);
  const Expr *below = bits >= 63 ? expr_index(arena, 0) : index_sum(arena, expr_index(arena, greatest), -1, most, 0);
  return verdict_of(solver, above) != VERDICT_DOUBTFUL && assume(solver, below) && assume(solver, above);
}

/* As people write it: cols <= ld. */
static const Expr *as_condition(Arena *arena, const Expr *margin) {
  Linear linear = linear_of(arena, margin), less = {.constant = linear.constant < 0 ? -linear.constant : 0};
  FOR_EACH (term, linear.terms)
    if (term.coefficient < 0)
      PUSH(arena, &less.terms, (Term){-term.coefficient, term.atom});
  return expr_binary(arena, OP_LESS_EQUAL, linear_expr(arena, less),
                     linear_expr(arena, linear_add(arena, linear, 1, less)));
}

ExprList assumed_conditions(Solver *solver) {
  Arena *arena = solver->arena;
  const Expr *least = NULL;
  FOR_EACH (margin, solver->margins)
    least = index_extreme(arena, OP_MIN, least, polynomial_expr(solver, polynomial_of(solver, margin)));
  ExprList margins = {0}, conditions = {0};
  if (least)
    expr_flatten(arena, least, OP_MIN, &margins);
  FOR_EACH (margin, margins)
    if (verdict_of(solver, margin) != VERDICT_PROVEN)
      PUSH(arena, &conditions, expr_guard_divisors(arena, as_condition(arena, margin)));
  return conditions;
}
