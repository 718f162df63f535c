/* Expressions, with what is known in place of variables. */
#include "ir/c/raiser.h"
#include "ir/fma.h"
#include "ir/simplify.h"

const Expr *pending_choice(const Raiser *raiser, const Expr *expr) {
  if (expr->kind != EXPR_OP || expr->type.scalar != SCALAR_I64)
    return NULL;
  if (expr->op == OP_SELECT)
    return holds_base(raiser, expr->operands.items[1]) || holds_base(raiser, expr->operands.items[2])
               ? expr->operands.items[0]
               : NULL;
  FOR_EACH (operand, expr->operands) {
    const Expr *choice = pending_choice(raiser, operand);
    if (choice)
      return choice;
  }
  return NULL;
}

void scope_decide(Raiser *raiser, const Scope *outer, const Expr *condition, bool holds) {
  Scope scope = {.outer = scope_given(raiser->arena, outer, condition, holds), .condition = condition, .holds = holds};
  raiser->scope = CLONE(raiser->arena, Scope, &scope);
}

/* 1 or 2 for the operand of a `?:` that the enclosing conditions pick, else 0. */
static int settled_side(const Raiser *raiser, const Expr *condition) {
  int64_t holds;
  if (expr_is_integer(simplify_expr(raiser->arena, condition), &holds))
    return holds ? 1 : 2;
  for (const Scope *scope = raiser->scope; scope; scope = scope->outer)
    if (exprs_equal(scope->condition, condition))
      return scope->holds ? 1 : 2;
  return 0;
}

static const Expr *pick_side(Rewriter *rewriter, const Expr *expr) {
  int side = expr_is_op(expr, OP_SELECT) ? settled_side(rewriter->context, expr->operands.items[0]) : 0;
  return side ? rewrite_expr(rewriter, expr->operands.items[side]) : NULL;
}

const Expr *decided(Raiser *raiser, const Expr *expr) {
  return rewrite_expr(&(Rewriter){.arena = raiser->arena, .expr = pick_side, .context = raiser}, expr);
}

/* `i > 0 ? i - 1 : 0` is a max, as the sides differ by just what the condition compares. */
static const Expr *as_index_extreme(Raiser *raiser, const Expr *condition, const Expr *yes, const Expr *no) {
  Arena *arena = raiser->arena;
  const Expr *const *sides = condition->operands.items;
  if (sides[0]->type.scalar != SCALAR_I64 || !scalar_is_integer(yes->type.scalar) || !expr_is_pure(yes) ||
      !expr_is_pure(no))
    return NULL;
  bool less = condition->op == OP_LESS || condition->op == OP_LESS_EQUAL;
  const Expr *margin =
      index_sum(arena, sides[less], -1, sides[!less], condition->op == OP_LESS || condition->op == OP_GREATER ? -1 : 0);
  int assumed = raiser->solver.margins.count;
  const Expr *first = widen(&raiser->solver, scope_given(arena, raiser->scope, condition, true), yes);
  const Expr *second = widen(&raiser->solver, scope_given(arena, raiser->scope, condition, false), no);
  for (int greater = 0; greater < 2; greater++) {
    const Expr *lead = greater ? index_sum(arena, first, -1, second, 0) : index_sum(arena, second, -1, first, 0);
    int64_t difference;
    if (linear_difference(arena, lead, margin, &difference) && (difference == 0 || difference == 1))
      return narrow_losslessly(arena, yes->type.scalar, expr_binary(arena, greater ? OP_MAX : OP_MIN, first, second));
  }
  raiser->solver.margins.count = assumed;
  return NULL;
}

static const Expr *as_extreme(Raiser *raiser, const Expr *condition, const Expr *yes, const Expr *no) {
  bool strict = expr_is_op(condition, OP_LESS) || expr_is_op(condition, OP_GREATER);
  bool loose = expr_is_op(condition, OP_LESS_EQUAL) || expr_is_op(condition, OP_GREATER_EQUAL);
  if (!strict && !(loose && scalar_is_integer(yes->type.scalar)))
    return NULL;
  for (int first = 0; first < 2; first++) {
    bool less = (condition->op == OP_LESS || condition->op == OP_LESS_EQUAL) == (first == 0);
    if (exprs_equal(condition->operands.items[first], yes) && exprs_equal(condition->operands.items[1 - first], no))
      return expr_binary(raiser->arena, less ? OP_MIN : OP_MAX, yes, no);
  }
  return as_index_extreme(raiser, condition, yes, no);
}

const Expr *choose_value(Raiser *raiser, const Expr *condition, const Expr *yes, const Expr *no) {
  Arena *arena = raiser->arena;
  if (yes->type.scalar == SCALAR_BOOL && yes->kind == EXPR_LITERAL && no->kind == EXPR_LITERAL && !exprs_equal(yes, no))
    return yes->value.integer ? condition : expr_unary(arena, OP_NOT, condition);
  if (holds_base(raiser, yes) || holds_base(raiser, no)) {
    const Expr *base = base_part(raiser, yes);
    if (yes->type.scalar != SCALAR_I64 || !exprs_equal(base, base_part(raiser, no)))
      return expr_ternary(arena, OP_SELECT, condition, yes, no);
    yes = offset_part(raiser, yes), no = offset_part(raiser, no);
    int64_t size = 64;
    while (!divide_exactly(&raiser->solver, yes, expr_index(arena, size)) ||
           !divide_exactly(&raiser->solver, no, expr_index(arena, size)))
      size /= 2;
    const Expr *unit = expr_index(arena, size);
    return index_sum(arena, base, size,
                     choose_value(raiser, condition, divide_exactly(&raiser->solver, yes, unit),
                                  divide_exactly(&raiser->solver, no, unit)),
                     0);
  }
  const Expr *extreme = as_extreme(raiser, condition, yes, no);
  return extreme ? extreme : expr_ternary(arena, OP_SELECT, condition, yes, no);
}

static const Expr *raise_given(Raiser *raiser, const Expr *raw, const Expr *condition, bool holds) {
  const Scope *outer = raiser->scope;
  raiser->scope = scope_given(raiser->arena, outer, condition, holds);
  const Expr *value = raise_expr(raiser, raw);
  raiser->scope = outer;
  return value;
}

/* Raises the whole expression once for each side of a choice between objects. */
static const Expr *raise_both_ways(Raiser *raiser, const Expr *raw, const Expr *choice) {
  const Scope *outer = raiser->scope;
  const Expr *sides[2];
  for (int i = 0; i < 2; i++) {
    scope_decide(raiser, outer, choice, i == 0);
    sides[i] = raise_expr(raiser, raw);
  }
  raiser->scope = outer;
  return exprs_equal(sides[0], sides[1]) ? sides[0] : choose_value(raiser, choice, sides[0], sides[1]);
}

static const Expr *raise_select(Raiser *raiser, const Expr *raw) {
  const Expr *condition = raise_expr(raiser, raw->operands.items[0]);
  int side = settled_side(raiser, condition);
  if (side) /* the fallback still has the `?:`, which hides a product from the sum around it */
    return keep_from_fusing(raiser->arena, raise_expr(raiser, raw->operands.items[side]));
  const Expr *yes = raise_given(raiser, raw->operands.items[1], condition, true);
  return choose_value(raiser, condition, yes, raise_given(raiser, raw->operands.items[2], condition, false));
}

static const Expr *raise_logical(Raiser *raiser, const Expr *raw) {
  const Expr *left = raise_expr(raiser, raw->operands.items[0]);
  int64_t holds;
  if (expr_is_integer(left, &holds))
    return holds == (raw->op == OP_OR) ? left : raise_expr(raiser, raw->operands.items[1]);
  return expr_binary(raiser->arena, raw->op, left,
                     raise_given(raiser, raw->operands.items[1], left, raw->op == OP_AND));
}

static const Expr *count_elements(Raiser *raiser, const Expr *division) {
  Solver *solver = &raiser->solver;
  const Expr *quotient = divide_exactly(solver, widen(solver, raiser->scope, division->operands.items[0]),
                                        widen(solver, raiser->scope, division->operands.items[1]));
  if (!quotient)
    return expr_op(raiser->arena, division->op, division->operands);
  return division->op == OP_DIVIDE ? quotient : expr_index(raiser->arena, 0);
}

static const Expr *raise_operation(Raiser *raiser, const Expr *raw) {
  Expr *expr = CLONE(raiser->arena, Expr, raw);
  expr->operands = (ExprList){NEW_ARRAY(raiser->arena, const Expr *, raw->operands.count), raw->operands.count, 0};
  bool literals = raw->kind == EXPR_OP && raw->operands.count > 0;
  FOR_EACH (operand, raw->operands) {
    expr->operands.items[operand_index] = raise_expr(raiser, operand);
    literals &= expr->operands.items[operand_index]->kind == EXPR_LITERAL;
  }
  bool compares = raw->kind == EXPR_OP && op_info(raw->op)->compares;
  bool needs_object = raw->kind == EXPR_LOAD || raw->symbol || compares || expr_is_lossless(raw);
  FOR_EACH (operand, expr->operands)
    if (needs_object && pending_choice(raiser, operand))
      return raise_both_ways(raiser, raw, pending_choice(raiser, operand));
  if (raw->kind == EXPR_LOAD)
    return raise_load(raiser, raw, expr->operands.items[0]);
  if (raw->symbol)
    return field_address(raiser, expr->operands.items[0], raw_symbol(raw->symbol));
  if (expr_is_lossless(raw))
    return count_elements(raiser, expr);
  if (literals && raiser->probes == 0)
    map_put(&raiser->folded, raw, raw);
  if (literals)
    return simplify_expr(raiser->arena, expr);
  if (!compares || !scalar_is_integer(expr->operands.items[0]->type.scalar))
    return expr;
  if (holds_base(raiser, expr))
    return compare_pointers(raiser, expr);
  /* A test of parameters alone, or one in a trial, is not worth an assumption. */
  bool free = scalar_is_signed(expr->operands.items[0]->type.scalar) ||
              (raiser->probes == 0 && !is_invariant(&raiser->solver, expr));
  const Expr *widened = free && expr_is_pure(expr) ? widen_comparison(&raiser->solver, raiser->scope, expr) : NULL;
  return widened ? widened : expr;
}

static const Expr *raise_name(Raiser *raiser, const RawSymbol *raw) {
  if (raw->role != ROLE_PARAMETER || raw->type->kind != CTYPE_NUMBER) {
    Object *object = root_object(raiser, raw);
    return index_sum(raiser->arena, base_of(raiser, object), 1, object->part, 0);
  }
  Symbol *parameter = map_get(&raiser->parameters, raw);
  if (!parameter) {
    parameter = CLONE(raiser->arena, Symbol, &raw->symbol);
    map_put(&raiser->parameters, raw, parameter);
  }
  make_parameter(raiser, parameter, raw->type);
  return read_parameter(raiser, parameter, raw->type->scalar);
}

const Expr *raise_expr(Raiser *raiser, const Expr *raw) {
  if (raw->kind == EXPR_LITERAL)
    return raw;
  if (raw->kind == EXPR_NAME)
    return raise_name(raiser, raw_symbol(raw->symbol));
  if (raw->kind == EXPR_LOAD && raw->operands.count == 0)
    return read_variable(raiser, raw->symbol, raw->location);
  if (expr_is_op(raw, OP_SELECT))
    return raise_select(raiser, raw);
  if (expr_is_op(raw, OP_AND) || expr_is_op(raw, OP_OR))
    return raise_logical(raiser, raw);
  return raise_operation(raiser, raw);
}
