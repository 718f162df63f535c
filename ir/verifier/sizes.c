/* What given sizes decide: the values of expressions, and which statements run. */
#include "ir/simplify.h"
#include "ir/verifier/verifier.h"
#include "ir/walk.h"

bool verifier_knows_sizes(const Verifier *verifier) {
  return verifier->sizes && verifier->reached == REACHED_SURELY && !verifier->returned;
}

static const Expr *known_value(Rewriter *rewriter, const Expr *expr) {
  const Declared *declared = expr->kind == EXPR_NAME ? map_get(rewriter->context, expr->symbol) : NULL;
  return declared ? declared->value : NULL;
}

const Expr *verifier_evaluate(Verifier *verifier, const Expr *expr) {
  if (!verifier_knows_sizes(verifier) || expr->rank > 0 || !expr_is_pure(expr))
    return NULL;
  Rewriter rewriter = {.arena = verifier->arena, .expr = known_value, .context = &verifier->scope};
  expr = simplify_expr(verifier->arena, rewrite_expr(&rewriter, expr));
  return expr->kind == EXPR_LITERAL ? expr : NULL;
}

Reached verifier_assume(Verifier *verifier, const Expr *condition, bool holds) {
  const Expr *known = verifier_evaluate(verifier, condition);
  Reached before = verifier->reached;
  if (before == REACHED_SURELY)
    verifier->reached = !known ? REACHED_MAYBE : (known->value.integer != 0) == holds ? REACHED_SURELY : REACHED_NEVER;
  return before;
}
