/* Symbolic bounds on an index wherever it is evaluated. Unlike expr_bound, these use the conditions around it, and see
 * through products, remainders, masks and small types, as the extents of C's pointers come from nothing else. */
#include "ir/rows/solver.h"

enum { FUEL = 4000 };

typedef struct {
  Solver *solver;
  Arena *arena;
  BoundSide side;
  bool by_type, by_conditions;
  int *fuel;
} Query;

static const Expr *bound(Query query, const Scope *scope, const Expr *expr);

bool is_invariant(const Solver *solver, const Expr *expr) {
  FOR_EACH (operand, expr->operands)
    if (!is_invariant(solver, operand))
      return false;
  if (expr->kind == EXPR_NAME)
    return symbols_contain(solver->invariants, expr->symbol);
  return expr->kind == EXPR_LITERAL || (expr->kind == EXPR_OP && expr->op < OP_RANDOM);
}

const Scope *scope_given(Arena *arena, const Scope *outer, const Expr *condition, bool holds) {
  if (expr_is_op(condition, OP_NOT))
    return scope_given(arena, outer, condition->operands.items[0], !holds);
  if (expr_is_op(condition, holds ? OP_AND : OP_OR))
    FOR_EACH (operand, condition->operands)
      outer = scope_given(arena, outer, operand, holds);
  Scope scope = {.outer = outer, .condition = condition, .holds = holds};
  return expr_is_pure(condition) ? CLONE(arena, Scope, &scope) : outer;
}

const Scope *scope_between(Arena *arena, const Scope *outer, Interval counter) {
  Scope scope = {.outer = outer, .counter = counter};
  return CLONE(arena, Scope, &scope);
}

const Scope *scope_in_loop(Arena *arena, const Scope *outer, const Stmt *loop) {
  const Expr *lo = loop->value->operands.items[RANGE_LO], *hi = loop->value->operands.items[RANGE_HI];
  int64_t step = 1, limit;
  expr_is_integer(loop->value->operands.items[RANGE_STEP], &step); /* a run-time step is positive */
  int64_t sign = step < 0 ? -1 : 1;
  const Expr *last = index_sum(arena, hi, 0, NULL, loop->value->inclusive ? 0 : -sign);
  if (expr_is_integer(hi, &limit) && limit == INT64_MAX)
    last = NULL;
  if (last) {
    Scope runs = {.outer = outer, .holds = true, .implied = true};
    runs.condition = expr_binary(arena, step < 0 ? OP_GREATER_EQUAL : OP_LESS_EQUAL, lo, last);
    outer = expr_is_pure(runs.condition) ? CLONE(arena, Scope, &runs) : outer;
  }
  if (last && step != sign) {
    const Expr *further = index_floor_divide(
        arena, index_sum(arena, expr_index(arena, 0), sign, index_sum(arena, last, -1, lo, 0), 0), sign * step);
    const Expr *reached = index_sum(arena, lo, step, further, 0);
    last = lo->kind == EXPR_LITERAL ? reached : index_extreme(arena, step < 0 ? OP_MAX : OP_MIN, last, reached);
  }
  Scope scope = {.outer = outer, .counter = {loop->symbol, step < 0 ? last : lo, step < 0 ? lo : last}, .loop = loop};
  const Scope *inside = CLONE(arena, Scope, &scope);
  return loop->condition ? scope_given(arena, inside, loop->condition, true) : inside;
}

static void visit_scoped_expr(const ScopedVisitor *visitor, const Scope *scope, const Expr *expr) {
  if (!expr)
    return;
  bool lazy = expr_is_conditional(expr);
  FOR_EACH (operand, expr->operands) {
    bool holds = expr->op != OP_OR && operand_index == 1;
    visit_scoped_expr(
        visitor, lazy && operand_index > 0 ? scope_given(visitor->arena, scope, expr->operands.items[0], holds) : scope,
        operand);
  }
  visitor->expr(visitor->context, scope, expr);
}

void visit_scoped(const ScopedVisitor *visitor, const Scope *scope, Block block) {
  Arena *arena = visitor->arena;
  FOR_EACH (stmt, block) {
    visit_scoped_expr(visitor, scope, stmt->value);
    visit_scoped_expr(visitor, scope, stmt->target);
    if (visitor->stmt)
      visitor->stmt(visitor->context, scope, stmt);
    if (stmt->kind == STMT_FOR) {
      Stmt *tested = CLONE(arena, Stmt, stmt);
      tested->condition = NULL;
      visit_scoped_expr(visitor, scope_in_loop(arena, scope, tested), stmt->condition);
      visit_scoped(visitor, scope_in_loop(arena, scope, stmt), stmt->body);
    } else {
      visit_scoped_expr(visitor, scope, stmt->condition);
      visit_scoped(visitor, stmt->condition ? scope_given(arena, scope, stmt->condition, true) : scope, stmt->body);
      visit_scoped(visitor, stmt->condition ? scope_given(arena, scope, stmt->condition, false) : scope,
                   stmt->otherwise);
    }
  }
}

static Query on_side(Query query, BoundSide side) {
  query.side = side;
  return query;
}

static Op loosest(Query query) {
  return query.side == BOUND_LOWER ? OP_MIN : OP_MAX;
}

static Op tightest(Query query) {
  return query.side == BOUND_LOWER ? OP_MAX : OP_MIN;
}

static const Expr *end_of(Interval interval, BoundSide side) {
  return side == BOUND_LOWER ? interval.least : interval.greatest;
}

static const Expr *bound_by_type(Query query, Scalar scalar) {
  int bits = scalar == SCALAR_BOOL ? 1 : 8 * scalar_bytes(scalar) - scalar_is_signed(scalar);
  if (query.side == BOUND_LOWER && !scalar_is_float(scalar) && !scalar_is_signed(scalar) && scalar != SCALAR_U64)
    return expr_index(query.arena, 0);
  if (scalar_is_float(scalar) || scalar_bytes(scalar) > (query.by_type ? 4 : query.solver->blind ? 0 : 2))
    return NULL;
  int64_t greatest = (INT64_C(1) << bits) - 1;
  return expr_index(query.arena, query.side == BOUND_UPPER ? greatest : scalar_is_signed(scalar) ? ~greatest : 0);
}

static const Expr *bound_data(Query query, const Expr *read) {
  FOR_EACH (interval, query.solver->data)
    if (!query.solver->blind && read->operands.count == 0 && interval.symbol == read->symbol &&
        end_of(interval, query.side))
      return end_of(interval, query.side);
  return bound_by_type(query, read->type.scalar);
}

/* For an operation that is monotonic in each operand. */
static const Expr *bound_corners(Query query, const Scope *scope, const Expr *atom) {
  const Expr *ends[2][2], *result = NULL;
  for (int operand = 0; operand < 2; operand++)
    for (BoundSide side = BOUND_LOWER; side <= BOUND_UPPER; side++)
      if (!(ends[operand][side] = bound(on_side(query, side), scope, atom->operands.items[operand])))
        return NULL;
  for (int corner = 0; corner < 4; corner++) {
    const Expr *value = expr_binary(query.arena, atom->op, ends[0][corner & 1], ends[1][corner >> 1]);
    result = index_extreme(query.arena, loosest(query), result, index_sum(query.arena, value, 0, NULL, 0));
  }
  return result;
}

static const Expr *bound_remainder(Query query, const Scope *scope, const Expr *dividend, const Expr *divisor) {
  Arena *arena = query.arena;
  const Expr *zero = expr_index(arena, 0), *most = NULL;
  if (is_invariant(query.solver, divisor) && assume(query.solver, divisor))
    most = index_sum(arena, divisor, 0, NULL, -1);
  if (query.side == BOUND_UPPER)
    return most;
  const Expr *least = dividend ? bound(query, scope, dividend) : zero;
  if (assume(query.solver, least))
    return zero;
  if (!least && query.solver->blind)
    return NULL;
  return index_extreme(arena, OP_MAX, least ? index_extreme(arena, OP_MIN, zero, least) : NULL,
                       most ? index_sum(arena, zero, -1, most, 0) : NULL);
}

static const Expr *bound_mask(Query query, const Scope *scope, const Expr *atom) {
  FOR_EACH (operand, atom->operands) {
    const Expr *mask = widen(query.solver, scope, operand);
    if (is_invariant(query.solver, mask) && assume(query.solver, mask))
      return query.side == BOUND_LOWER ? expr_index(query.arena, 0) : mask;
  }
  return NULL;
}

static const Expr *bound_cast(Query query, const Scope *scope, const Expr *atom) {
  const Expr *operand = atom->operands.items[0];
  if (operand->kind != EXPR_OP || !scalar_is_integer(operand->type.scalar))
    return bound_data(query, operand);
  if (expr_is_op(operand, OP_BIT_AND))
    return bound_mask(query, scope, operand);
  if (expr_is_op(operand, OP_REMAINDER) && !scalar_is_signed(operand->type.scalar))
    return bound_remainder(query, scope, NULL, widen(query.solver, scope, operand->operands.items[1]));
  return bound_by_type(query, operand->type.scalar);
}

static const Expr *bound_atom(Query query, const Scope *scope, const Expr *atom) {
  if (atom->kind != EXPR_OP)
    return bound_data(query, atom);
  const Expr *left = atom->operands.count > 0 ? atom->operands.items[0] : NULL;
  int64_t divisor;
  switch (atom->op) {
  case OP_CAST: return bound_cast(query, scope, atom);
  case OP_MULTIPLY: return bound_corners(query, scope, atom);
  case OP_REMAINDER: return bound_remainder(query, scope, left, atom->operands.items[1]);
  case OP_BIT_AND: return bound_mask(query, scope, atom);
  case OP_DIVIDE:
  case OP_FLOOR_DIVIDE:
    if (!expr_is_integer(atom->operands.items[1], &divisor) || divisor <= 0)
      return is_invariant(query.solver, atom->operands.items[1]) ? bound_corners(query, scope, atom) : NULL;
    if (!(left = bound(query, scope, left)))
      return NULL;
    if (atom->op == OP_FLOOR_DIVIDE || verdict_of(query.solver, left) == VERDICT_PROVEN)
      return index_floor_divide(query.arena, left, divisor);
    return expr_binary(query.arena, OP_DIVIDE, left, atom->operands.items[1]);
  case OP_ABS: {
    const Expr *least = bound(on_side(query, BOUND_LOWER), scope, left), *most = bound(query, scope, left);
    if (query.side == BOUND_LOWER)
      return expr_index(query.arena, 0);
    return least && most ? index_extreme(query.arena, OP_MAX, most,
                                         index_sum(query.arena, expr_index(query.arena, 0), -1, least, 0))
                         : NULL;
  }
  default: return NULL;
  }
}

static const Expr *bound_with(Query query, const Scope *scope, const Expr *expr, Term term, const Expr *replacement) {
  if (!replacement)
    return NULL;
  return bound(query, scope,
               index_sum(query.arena, index_sum(query.arena, expr, -term.coefficient, term.atom, 0), term.coefficient,
                         replacement, 0));
}

/* Each side of a min, max or `?:` is bounded along with the rest of the sum, with which it may cancel. */
static const Expr *bound_choice(Query query, const Scope *scope, const Expr *expr, Term term) {
  const Expr *atom = term.atom, *sides[2];
  for (int i = 0; i < 2; i++) {
    const Scope *own = atom->op == OP_SELECT ? scope_given(query.arena, scope, atom->operands.items[0], i == 0) : scope;
    sides[i] = bound_with(query, own, expr, term, atom->operands.items[atom->operands.count - 2 + i]);
  }
  Op op = atom->op == OP_SELECT ? loosest(query) : (atom->op == OP_MAX) == (term.coefficient > 0) ? OP_MAX : OP_MIN;
  return op == loosest(query) && !(sides[0] && sides[1]) ? NULL : index_extreme(query.arena, op, sides[0], sides[1]);
}

static const Scope *scope_of(const Scope *scope, const Expr *atom) {
  while (scope && !(atom->kind == EXPR_NAME && scope->counter.symbol == atom->symbol))
    scope = scope->outer;
  return scope;
}

/* Replaces one term by its bound: anything but a counter first, and then the innermost counter. */
static const Expr *eliminate(Query query, const Scope *scope, const Expr *expr, Linear linear) {
  FOR_EACH (term, linear.terms) {
    if (is_invariant(query.solver, term.atom) || scope_of(scope, term.atom))
      continue;
    if (expr_is_op(term.atom, OP_MIN) || expr_is_op(term.atom, OP_MAX) || expr_is_op(term.atom, OP_SELECT))
      return bound_choice(query, scope, expr, term);
    BoundSide side = (query.side == BOUND_UPPER) == (term.coefficient > 0) ? BOUND_UPPER : BOUND_LOWER;
    return bound_with(query, scope, expr, term, bound_atom(on_side(query, side), scope, term.atom));
  }
  query.by_conditions = false;
  for (const Scope *loop = scope; loop; loop = loop->outer) {
    FOR_EACH (term, linear.terms) {
      BoundSide side = (query.side == BOUND_UPPER) == (term.coefficient > 0) ? BOUND_UPPER : BOUND_LOWER;
      if (term.atom->kind == EXPR_NAME && term.atom->symbol == loop->counter.symbol)
        return bound_with(query, scope, expr, term, end_of(loop->counter, side));
    }
  }
  return linear_expr(query.arena, linear);
}

/* What a comparison says must be at least 0. */
static ExprList margins_of(Query query, const Scope *scope) {
  Arena *arena = query.arena;
  const Expr *condition = scope->condition;
  ExprList margins = {0};
  if (!condition || condition->kind != EXPR_OP || !op_info(condition->op)->compares || !expr_is_pure(condition))
    return margins;
  Scalar scalar = condition->operands.items[0]->type.scalar;
  if (!scalar_is_integer(scalar) || scalar == SCALAR_U64)
    return margins;
  const Expr *gap = index_sum(arena, expr_cast(arena, SCALAR_I64, condition->operands.items[0]), -1,
                              expr_cast(arena, SCALAR_I64, condition->operands.items[1]), 0);
  Op op = condition->op;
  bool allows[3] = {op == OP_LESS || op == OP_LESS_EQUAL || op == OP_NOT_EQUAL,
                    op == OP_EQUAL || op == OP_LESS_EQUAL || op == OP_GREATER_EQUAL,
                    op == OP_GREATER || op == OP_GREATER_EQUAL || op == OP_NOT_EQUAL};
  bool zero = allows[1] == scope->holds;
  for (int sign = -1; sign <= 1; sign += 2) {
    const Expr *margin = index_sum(arena, expr_index(arena, 0), sign, gap, 0);
    bool excluded = allows[1 - sign] != scope->holds;
    if (!excluded && !zero && allows[1 + sign] == scope->holds) /* `i != 0`, where i starts at 0 */
      excluded = verdict_of(query.solver, bound(on_side(query, BOUND_LOWER), scope, margin)) == VERDICT_PROVEN;
    if (excluded)
      PUSH(arena, &margins, index_sum(arena, margin, 0, NULL, zero ? 0 : -1));
  }
  return margins;
}

/* The multiple of the margin that cancels a term of the sum while moving it to the query's side, or 0. */
static int64_t cancelling_factor(Query query, Linear sum, Linear margin) {
  FOR_EACH (term, sum.terms)
    FOR_EACH (other, margin.terms) {
      if (term.coefficient == INT64_MIN || term.coefficient % other.coefficient != 0 ||
          !exprs_equal(term.atom, other.atom) || is_invariant(query.solver, term.atom))
        continue;
      int64_t factor = -(term.coefficient / other.coefficient);
      if ((factor > 0) == (query.side == BOUND_UPPER))
        return factor;
    }
  return 0;
}

static const Expr *bound(Query query, const Scope *scope, const Expr *expr) {
  if (--*query.fuel < 0)
    return NULL;
  Linear linear = linear_of(query.arena, expr);
  const Expr *best = eliminate(query, scope, expr, linear);
  if (!query.by_conditions || is_invariant(query.solver, expr))
    return best;
  query.by_conditions = false;
  for (const Scope *fact = scope; fact; fact = fact->outer) {
    ExprList margins = margins_of(query, fact);
    FOR_EACH (margin, margins) {
      int64_t factor = cancelling_factor(query, linear, linear_of(query.arena, margin));
      if (factor == 0)
        continue;
      const Expr *tighter = index_extreme(query.arena, tightest(query), best,
                                          bound(query, scope, index_sum(query.arena, expr, factor, margin, 0)));
      if (!fact->implied || !best || expr_size(tighter) <= expr_size(best) + 2)
        best = tighter;
    }
  }
  return best;
}

const Expr *bound_of(Solver *solver, const Scope *scope, const Expr *expr, BoundSide side, bool by_type) {
  return bound((Query){solver, solver->arena, side, by_type, true, &(int){FUEL}}, scope, expr);
}
