#include "transforms/polyhedral/affine.h"

#include "ir/build.h"
#include "ir/walk.h"

#include <math.h>

bool expr_is_invariant(const Model *model, const Expr *expr) {
  if (expr->kind == EXPR_NAME || expr->kind == EXPR_LOAD)
    return expr->operands.count == 0 && symbols_contain(model->invariants, expr->symbol);
  FOR_EACH (operand, expr->operands)
    if (!expr_is_invariant(model, operand))
      return false;
  return expr->kind != EXPR_CALL && expr->kind != EXPR_ADDRESS && !expr_is_op(expr, OP_RANDOM) &&
         !expr_is_op(expr, OP_THREADS);
}

static const Parameter *find_parameter(const Model *model, const Expr *expr) {
  for (int i = 0; i < model->parameters.count; i++)
    if (exprs_equal(model->parameters.items[i].source, expr) || exprs_equal(model->parameters.items[i].value, expr))
      return &model->parameters.items[i];
  return NULL;
}

static bool may_be_parameter(const AffineScope *scope, const Expr *expr) {
  return scope->open ? expr_is_invariant(scope->model, expr) : find_parameter(scope->model, expr) != NULL;
}

static void release_id(void *id) {
  isl_id_free(id);
}

static isl_pw_aff *parameter_value(const AffineScope *scope, const Expr *expr) {
  Model *model = scope->model;
  const Parameter *parameter = find_parameter(model, expr);
  if (!parameter) {
    const Expr *value = expr_guard_divisors(model->arena, expr);
    const char *name = arena_format(model->arena, "p%d", model->parameters.count);
    PUSH(model->arena, &model->parameters, (Parameter){expr, value, isl_id_alloc(model->context, name, (void *)value)});
    parameter = &LAST(model->parameters);
    arena_defer(model->arena, release_id, parameter->id);
  }
  return isl_pw_aff_param_on_domain_id(isl_set_universe(isl_set_get_space(scope->domain)), isl_id_copy(parameter->id));
}

static int counter_index(const AffineScope *scope, const Expr *expr) {
  for (int i = 0; expr->kind == EXPR_NAME && i < scope->counters.count; i++)
    if (scope->counters.items[i] == expr->symbol)
      return i;
  return -1;
}

/* i64(n - 1) as i64(n) - 1, so that the model can relate it to other uses of n. NULL for anything else. */
static const Expr *widened(const AffineScope *scope, const Expr *expr) {
  if (!expr_is_op(expr, OP_CAST) || !expr_is_invariant(scope->model, expr) || expr_may_trap(expr))
    return NULL;
  const Expr *narrow = expr->operands.items[0];
  int64_t literal;
  if (expr_is_integer(narrow, &literal))
    return expr_index(scope->model->arena, literal);
  if (!scalar_is_signed(narrow->type.scalar) || !(expr_is_op(narrow, OP_ADD) || expr_is_op(narrow, OP_SUBTRACT)))
    return NULL;
  Arena *arena = scope->open ? scope->model->arena : scope->arena;
  return expr_binary(arena, narrow->op, expr_cast(arena, SCALAR_I64, narrow->operands.items[0]),
                     expr_cast(arena, SCALAR_I64, narrow->operands.items[1]));
}

static bool is_assumed(const Model *model, const Expr *condition) {
  FOR_EACH (assumption, model->assumptions)
    if (exprs_equal(assumption, condition))
      return true;
  return false;
}

/* Whether the operation is affine in its operands. One that is invariant and not linear is a parameter instead, since
 * that keeps sets in one piece. */
static bool decomposes(const AffineScope *scope, const Expr *expr) {
  if (expr->kind != EXPR_OP)
    return false;
  int64_t literal;
  switch (expr->op) {
  case OP_NEGATE:
  case OP_ADD:
  case OP_SUBTRACT: return true;
  case OP_MULTIPLY:
    return expr_is_integer(expr->operands.items[0], NULL) || expr_is_integer(LAST(expr->operands), NULL);
  case OP_DIVIDE:
  case OP_REMAINDER:
  case OP_FLOOR_DIVIDE:
    return expr_is_integer(LAST(expr->operands), &literal) && literal > 0 && !may_be_parameter(scope, expr);
  case OP_MIN:
  case OP_MAX: return !may_be_parameter(scope, expr);
  default: return false;
  }
}

static double raw_magnitude(const AffineScope *scope, const Expr *expr) {
  int64_t literal;
  int counter = counter_index(scope, expr);
  if (expr_is_integer(expr, &literal))
    return fabs((double)literal);
  if (counter >= 0)
    return scope->magnitudes ? scope->magnitudes[counter] : (double)PARAMETER_LIMIT;
  if (decomposes(scope, expr)) {
    double first = affine_magnitude(scope, expr->operands.items[0]);
    double last = expr->operands.count > 1 ? affine_magnitude(scope, LAST(expr->operands)) : 0;
    return expr->op == OP_MULTIPLY ? fmax(first, 1) * fmax(last, 1) : first + last;
  }
  const Expr *wide = widened(scope, expr);
  if (wide && (scope->open || is_assumed(scope->model, expr_binary(scope->arena, OP_EQUAL, expr, wide))))
    return affine_magnitude(scope, wide);
  return may_be_parameter(scope, expr) ? (double)PARAMETER_LIMIT : INFINITY;
}

double affine_magnitude(const AffineScope *scope, const Expr *expr) {
  double magnitude = types_equal(expr->type, TYPE_INDEX) ? raw_magnitude(scope, expr) : INFINITY;
  return magnitude <= (double)INDEX_LIMIT ? magnitude : INFINITY;
}

static isl_pw_aff *convert(const AffineScope *scope, const Expr *expr) {
  int64_t literal;
  int counter = counter_index(scope, expr);
  if (expr_is_integer(expr, &literal))
    return function_constant(scope->domain, literal);
  if (counter >= 0)
    return function_dimension(scope->domain, counter);
  if (!decomposes(scope, expr)) {
    const Expr *wide = widened(scope, expr);
    if (!wide)
      return parameter_value(scope, expr);
    Model *model = scope->model;
    if (scope->open && !is_assumed(model, expr_binary(model->arena, OP_EQUAL, expr, wide)))
      PUSH(model->arena, &model->assumptions, expr_binary(model->arena, OP_EQUAL, expr, wide));
    return convert(scope, wide);
  }
  isl_pw_aff *left = convert(scope, expr->operands.items[0]);
  if (expr->op == OP_NEGATE)
    return isl_pw_aff_neg(left);
  if (expr->op == OP_FLOOR_DIVIDE)
    return function_floor_divide(left, LAST(expr->operands)->value.integer);
  isl_pw_aff *right = convert(scope, LAST(expr->operands));
  switch (expr->op) {
  case OP_ADD: return isl_pw_aff_add(left, right);
  case OP_SUBTRACT: return isl_pw_aff_sub(left, right);
  case OP_MULTIPLY: return isl_pw_aff_mul(left, right);
  case OP_DIVIDE: return isl_pw_aff_tdiv_q(left, right);
  case OP_REMAINDER: return isl_pw_aff_tdiv_r(left, right);
  case OP_MIN: return isl_pw_aff_min(left, right);
  default: return isl_pw_aff_max(left, right);
  }
}

isl_pw_aff *affine_value(const AffineScope *scope, const Expr *expr) {
  return isfinite(affine_magnitude(scope, expr)) ? convert(scope, expr) : NULL;
}

static bool is_connective(const Expr *expr) {
  return expr_is_op(expr, OP_AND) || expr_is_op(expr, OP_OR) || expr_is_op(expr, OP_NOT);
}

static bool is_affine_comparison(const AffineScope *scope, const Expr *expr) {
  return expr->kind == EXPR_OP && op_info(expr->op)->compares &&
         isfinite(affine_magnitude(scope, expr->operands.items[0]) + affine_magnitude(scope, LAST(expr->operands)));
}

static const Expr *as_index(const AffineScope *scope, const Expr *condition) {
  return expr_cast(scope->open ? scope->model->arena : scope->arena, SCALAR_I64, condition);
}

static bool is_affine_condition(const AffineScope *scope, const Expr *expr) {
  if (is_connective(expr))
    return is_affine_condition(scope, expr->operands.items[0]) &&
           (expr->op == OP_NOT || is_affine_condition(scope, LAST(expr->operands)));
  return expr->kind == EXPR_LITERAL || is_affine_comparison(scope, expr) ||
         may_be_parameter(scope, as_index(scope, expr));
}

/* smaller + gap <= larger. Taking min and max apart here keeps a loop's domain convex. */
static isl_set *at_most(const AffineScope *scope, const Expr *smaller, int64_t gap, const Expr *larger) {
  if (expr_is_op(smaller, OP_MAX) && isfinite(affine_magnitude(scope, smaller->operands.items[0]) +
                                              affine_magnitude(scope, LAST(smaller->operands)))) {
    isl_set *first = at_most(scope, smaller->operands.items[0], gap, larger);
    return isl_set_intersect(first, at_most(scope, LAST(smaller->operands), gap, larger));
  }
  if (expr_is_op(larger, OP_MIN) &&
      isfinite(affine_magnitude(scope, larger->operands.items[0]) + affine_magnitude(scope, LAST(larger->operands)))) {
    isl_set *first = at_most(scope, smaller, gap, larger->operands.items[0]);
    return isl_set_intersect(first, at_most(scope, smaller, gap, LAST(larger->operands)));
  }
  isl_pw_aff *left = function_offset(convert(scope, smaller), gap);
  return isl_pw_aff_le_set(left, convert(scope, larger));
}

static isl_set *convert_condition(const AffineScope *scope, const Expr *expr) {
  if (expr->kind == EXPR_LITERAL)
    return (expr->value.integer ? isl_set_universe : isl_set_empty)(isl_set_get_space(scope->domain));
  if (!is_connective(expr) && !is_affine_comparison(scope, expr))
    return isl_pw_aff_pos_set(parameter_value(scope, as_index(scope, expr)));
  const Expr *left = expr->operands.items[0], *right = LAST(expr->operands);
  if (expr->op == OP_NOT)
    return isl_set_complement(convert_condition(scope, left));
  if (is_connective(expr)) {
    isl_set *first = convert_condition(scope, left);
    return (expr->op == OP_AND ? isl_set_intersect : isl_set_union)(first, convert_condition(scope, right));
  }
  switch (expr->op) {
  case OP_LESS: return at_most(scope, left, 1, right);
  case OP_LESS_EQUAL: return at_most(scope, left, 0, right);
  case OP_GREATER: return at_most(scope, right, 1, left);
  case OP_GREATER_EQUAL: return at_most(scope, right, 0, left);
  default: {
    isl_pw_aff *first = convert(scope, left);
    return (expr->op == OP_EQUAL ? isl_pw_aff_eq_set : isl_pw_aff_ne_set)(first, convert(scope, right));
  }
  }
}

isl_set *affine_condition(const AffineScope *scope, const Expr *condition) {
  return is_affine_condition(scope, condition) ? set_coalesce(convert_condition(scope, condition)) : NULL;
}
