#include <string.h>

#include "ir/rows/solver.h"

enum { MAX_MONOMIALS = 256 };

static int64_t times(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a * (uint64_t)b);
}

/* By degree, then atom by atom, so that multiplying keeps the order and division ends. */
static int compare_factors(NumberList a, NumberList b) {
  if (a.count != b.count)
    return a.count - b.count;
  for (int i = a.count - 1; i >= 0; i--)
    if (a.items[i] != b.items[i])
      return a.items[i] < b.items[i] ? -1 : 1;
  return 0;
}

static void add_monomial(Arena *arena, Polynomial *sum, int64_t coefficient, NumberList factors) {
  int at = 0;
  while (at < sum->count && compare_factors(sum->items[at].factors, factors) != 0)
    at++;
  if (at == sum->count)
    PUSH(arena, sum, (Monomial){0, factors});
  sum->items[at].coefficient = (int64_t)((uint64_t)sum->items[at].coefficient + (uint64_t)coefficient);
  if (sum->items[at].coefficient == 0)
    memmove(&sum->items[at], &sum->items[at + 1], (size_t)(--sum->count - at) * sizeof(Monomial));
}

static NumberList merged(Arena *arena, NumberList a, NumberList b) {
  NumberList both = {0};
  int taken = 0;
  FOR_EACH (factor, a) {
    for (; taken < b.count && b.items[taken] < factor; taken++)
      PUSH(arena, &both, b.items[taken]);
    PUSH(arena, &both, factor);
  }
  for (; taken < b.count; taken++)
    PUSH(arena, &both, b.items[taken]);
  return both;
}

static void add_product(Arena *arena, Polynomial *sum, Monomial factor, Polynomial polynomial) {
  FOR_EACH (term, polynomial)
    add_monomial(arena, sum, times(factor.coefficient, term.coefficient), merged(arena, factor.factors, term.factors));
}

Polynomial polynomial_add(Solver *solver, Polynomial a, int64_t factor, Polynomial b) {
  Polynomial sum = {0};
  add_product(solver->arena, &sum, (Monomial){.coefficient = 1}, a);
  add_product(solver->arena, &sum, (Monomial){.coefficient = factor}, b);
  return sum;
}

static NumberList atom_factor(Solver *solver, const Expr *atom) {
  int at = 0;
  while (at < solver->atoms.count && !exprs_equal(solver->atoms.items[at], atom))
    at++;
  if (at == solver->atoms.count)
    PUSH(solver->arena, &solver->atoms, atom);
  NumberList factors = {0};
  PUSH(solver->arena, &factors, at);
  return factors;
}

Polynomial polynomial_of(Solver *solver, const Expr *expr) {
  Arena *arena = solver->arena;
  Linear linear = linear_of(arena, expr);
  Polynomial sum = {0};
  FOR_EACH (term, linear.terms) {
    bool product = expr_is_op(term.atom, OP_MULTIPLY);
    Polynomial left = product ? polynomial_of(solver, term.atom->operands.items[0]) : (Polynomial){0};
    Polynomial right = product ? polynomial_of(solver, term.atom->operands.items[1]) : (Polynomial){0};
    if (!product || left.count * right.count > MAX_MONOMIALS) {
      add_monomial(arena, &sum, term.coefficient, atom_factor(solver, term.atom));
      continue;
    }
    FOR_EACH (factor, left)
      add_product(arena, &sum, (Monomial){times(term.coefficient, factor.coefficient), factor.factors}, right);
  }
  add_monomial(arena, &sum, linear.constant, (NumberList){0});
  return sum;
}

const Expr *polynomial_expr(Solver *solver, Polynomial polynomial) {
  Linear linear = {0};
  FOR_EACH (term, polynomial) {
    const Expr *product = NULL;
    FOR_EACH (factor, term.factors)
      product = expr_join(solver->arena, OP_MULTIPLY, product, solver->atoms.items[factor]);
    if (product)
      PUSH(solver->arena, &linear.terms, (Term){term.coefficient, product});
    else
      linear.constant = term.coefficient;
  }
  return linear_expr(solver->arena, linear);
}

int polynomial_degree(Polynomial polynomial) {
  int degree = 0;
  FOR_EACH (term, polynomial)
    degree = term.factors.count > degree ? term.factors.count : degree;
  return degree;
}

static bool divide_monomial(Arena *arena, Monomial dividend, Monomial divisor, Monomial *quotient) {
  int used = 0;
  *quotient = (Monomial){0};
  FOR_EACH (factor, dividend.factors) {
    if (used < divisor.factors.count && divisor.factors.items[used] == factor)
      used++;
    else
      PUSH(arena, &quotient->factors, factor);
  }
  if (used < divisor.factors.count || dividend.coefficient == INT64_MIN)
    return false;
  quotient->coefficient = dividend.coefficient / divisor.coefficient;
  int64_t left = dividend.coefficient % divisor.coefficient;
  if (dividend.factors.count > 0)
    return left == 0;
  if (divisor.coefficient > 0 && (left > divisor.coefficient / 2 || -left > divisor.coefficient / 2))
    quotient->coefficient += left > 0 ? 1 : -1;
  return quotient->coefficient != 0;
}

Polynomial polynomial_divide(Solver *solver, Polynomial dividend, Polynomial divisor, Polynomial *remainder) {
  Arena *arena = solver->arena;
  Polynomial quotient = {0};
  *remainder = polynomial_add(solver, dividend, 0, quotient);
  if (divisor.count == 0)
    return quotient;
  Monomial leading = divisor.items[0], part;
  FOR_EACH (term, divisor)
    if (compare_factors(term.factors, leading.factors) > 0)
      leading = term;
  for (int i = 0, rounds = 0; i < remainder->count && rounds < MAX_MONOMIALS; i++) {
    if (!divide_monomial(arena, remainder->items[i], leading, &part))
      continue;
    add_monomial(arena, &quotient, part.coefficient, part.factors);
    add_product(arena, remainder, (Monomial){-part.coefficient, part.factors}, divisor);
    i = -1, rounds++;
  }
  return quotient;
}

ExprList polynomial_strides(Solver *solver, Polynomial polynomial) {
  typedef struct {
    NumberList varying;
    Polynomial stride;
  } Group;
  Arena *arena = solver->arena;
  LIST(Group) groups = {0};
  FOR_EACH (term, polynomial) {
    int room = term.factors.count;
    NumberList fixed = {NEW_ARRAY(arena, int64_t, room), 0, room}, varying = {NEW_ARRAY(arena, int64_t, room), 0, room};
    FOR_EACH (factor, term.factors)
      PUSH(arena, is_invariant(solver, solver->atoms.items[factor]) ? &fixed : &varying, factor);
    int at = 0;
    while (at < groups.count && compare_factors(groups.items[at].varying, varying) != 0)
      at++;
    if (at == groups.count)
      PUSH(arena, &groups, (Group){.varying = varying});
    add_monomial(arena, &groups.items[at].stride, term.coefficient, fixed);
  }
  ExprList strides = {0};
  FOR_EACH (group, groups)
    if (group.varying.count > 0)
      PUSH(arena, &strides, polynomial_expr(solver, group.stride));
  return strides;
}

const Expr *divide_exactly(Solver *solver, const Expr *dividend, const Expr *divisor) {
  Polynomial remainder, by = polynomial_of(solver, divisor);
  Polynomial quotient = polynomial_divide(solver, polynomial_of(solver, dividend), by, &remainder);
  return by.count > 0 && remainder.count == 0 ? polynomial_expr(solver, quotient) : NULL;
}

const Expr *divide_bytes(Solver *solver, const Expr *bytes, int64_t size) {
  Arena *arena = solver->arena;
  const Expr *divisor = expr_index(arena, size), *quotient = divide_exactly(solver, bytes, divisor);
  for (int i = 0; !quotient && size > 0 && i < solver->invariants.count; i++) {
    const Symbol *pitch = solver->invariants.items[i];
    if (pitch->type.scalar != SCALAR_I64 || !expr_uses(bytes, pitch))
      continue;
    const Expr *name = expr_read(arena, pitch),
               *multiple = index_product(arena, divisor, index_floor_divide(arena, name, size));
    quotient = divide_exactly(solver, expr_substitute(arena, bytes, pitch, multiple), divisor);
    if (quotient && !assume(solver, index_sum(arena, multiple, -1, name, 0)))
      quotient = NULL;
  }
  return quotient;
}

const Expr *index_sum(Arena *arena, const Expr *a, int64_t factor, const Expr *b, int64_t constant) {
  Linear sum = linear_add(arena, linear_of(arena, a), 1, (Linear){.constant = constant});
  return linear_expr(arena, b ? linear_add(arena, sum, factor, linear_of(arena, b)) : sum);
}

const Expr *index_product(Arena *arena, const Expr *a, const Expr *b) {
  return index_sum(arena, expr_binary(arena, OP_MULTIPLY, a, b), 0, NULL, 0);
}

const Expr *index_floor_divide(Arena *arena, const Expr *dividend, int64_t divisor) {
  Linear linear = linear_of(arena, dividend), whole = {0}, rest = {0};
  rest.constant = linear.constant % divisor + (linear.constant % divisor < 0 ? divisor : 0);
  whole.constant = linear.constant / divisor - (linear.constant % divisor < 0);
  FOR_EACH (term, linear.terms) {
    if (term.coefficient % divisor == 0)
      PUSH(arena, &whole.terms, (Term){term.coefficient / divisor, term.atom});
    else
      PUSH(arena, &rest.terms, term);
  }
  if (rest.terms.count > 0)
    PUSH(arena, &whole.terms,
         (Term){1, expr_binary(arena, OP_FLOOR_DIVIDE, linear_expr(arena, rest), expr_index(arena, divisor))});
  return linear_expr(arena, whole);
}

const Expr *index_extreme(Arena *arena, Op op, const Expr *a, const Expr *b) {
  if (!a || !b)
    return a ? a : b;
  ExprList all = {0}, kept = {0};
  expr_flatten(arena, a, op, &all);
  expr_flatten(arena, b, op, &all);
  FOR_EACH (operand, all) {
    int64_t difference = 0;
    int at = 0;
    while (at < kept.count && !linear_difference(arena, operand, kept.items[at], &difference))
      at++;
    if (at == kept.count)
      PUSH(arena, &kept, operand);
    else if ((difference > 0) == (op == OP_MAX))
      kept.items[at] = operand;
  }
  const Expr *extreme = NULL;
  FOR_EACH (operand, kept)
    extreme = expr_join(arena, op, extreme, operand);
  return extreme;
}
