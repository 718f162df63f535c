/* Proves by Fourier-Motzkin elimination, with each row rounded to the integers. Dropping a row is always sound, and
 * that is how every limit is kept. */
#include "transforms/lower/facts.h"

#include "transforms/lower/passes.h"

#include <string.h>

enum { MAX_ATOMS = 24, MAX_ROWS = 160, MAX_FACTS = 64, MAX_COEFFICIENT = 1 << 20 };

typedef __int128 Wide;

/* constant + the sum of coefficient * atom >= 0 */
typedef struct {
  Wide constant;
  int64_t coefficients[MAX_ATOMS];
} Row;

typedef struct {
  const Expr *atoms[MAX_ATOMS];
  Row rows[MAX_ROWS];
  int atom_count, row_count;
  bool contradicted;
} System;

static int64_t common_divisor(int64_t a, int64_t b) {
  return b == 0 ? (a < 0 ? -a : a) : common_divisor(b, a % b);
}

static bool is_small(int64_t coefficient) {
  return coefficient >= -MAX_COEFFICIENT && coefficient <= MAX_COEFFICIENT;
}

static void add_row(System *system, Row row) {
  int64_t divisor = 0;
  for (int i = 0; i < system->atom_count; i++)
    divisor = common_divisor(row.coefficients[i], divisor);
  if (divisor == 0) {
    system->contradicted |= row.constant < 0;
    return;
  }
  row.constant = row.constant / divisor - (row.constant % divisor < 0);
  for (int i = 0; i < system->atom_count; i++)
    if (!is_small(row.coefficients[i] /= divisor))
      return;
  if (row.constant > (Wide)1 << 100 || row.constant < -((Wide)1 << 100))
    return;
  for (int i = 0; i < system->row_count; i++) {
    Row *other = &system->rows[i];
    if (memcmp(other->coefficients, row.coefficients, sizeof(row.coefficients)) == 0) {
      other->constant = row.constant < other->constant ? row.constant : other->constant;
      return;
    }
  }
  if (system->row_count < MAX_ROWS)
    system->rows[system->row_count++] = row;
}

static bool add_side(System *system, Row *row, int64_t factor, Linear linear) {
  row->constant += (Wide)factor * linear.constant;
  FOR_EACH (term, linear.terms) {
    int at = 0;
    while (at < system->atom_count && !exprs_equal(system->atoms[at], term.atom))
      at++;
    if (at == MAX_ATOMS || !is_small(term.coefficient))
      return false;
    if (at == system->atom_count)
      system->atoms[system->atom_count++] = term.atom;
    row->coefficients[at] += factor * term.coefficient;
  }
  return true;
}

/* The values of an atom lie within its type, or within the narrower one that it was cast from. */
static void add_type_range(System *system, int at) {
  const Expr *atom = system->atoms[at];
  Scalar scalar = expr_is_op(atom, OP_CAST) ? atom->operands.items[0]->type.scalar : SCALAR_I64;
  if (!scalar_is_integer(scalar) || scalar == SCALAR_U64)
    scalar = SCALAR_I64;
  Wide count = (Wide)1 << (8 * scalar_bytes(scalar)), least = scalar_is_signed(scalar) ? -count / 2 : 0;
  Row above = {.constant = -least}, below = {.constant = least + count - 1};
  above.coefficients[at] = 1;
  below.coefficients[at] = -1;
  add_row(system, above);
  add_row(system, below);
}

/* The atom whose elimination makes the fewest rows, or -1 if no row is left. */
static int cheapest_atom(const System *system) {
  int cheapest = -1, least = 0;
  for (int at = 0; at < system->atom_count; at++) {
    int positive = 0, negative = 0;
    for (int i = 0; i < system->row_count; i++) {
      positive += system->rows[i].coefficients[at] > 0;
      negative += system->rows[i].coefficients[at] < 0;
    }
    if (positive + negative > 0 && (cheapest < 0 || positive * negative < least)) {
      cheapest = at;
      least = positive * negative;
    }
  }
  return cheapest;
}

static void eliminate(System *system, int at) {
  Row bounds[MAX_ROWS];
  int bound_count = 0, kept = 0;
  for (int i = 0; i < system->row_count; i++)
    *(system->rows[i].coefficients[at] ? &bounds[bound_count++] : &system->rows[kept++]) = system->rows[i];
  system->row_count = kept;
  for (const Row *lower = bounds; lower < bounds + bound_count; lower++)
    for (const Row *upper = bounds; upper < bounds + bound_count; upper++) {
      int64_t up = lower->coefficients[at], down = -upper->coefficients[at];
      if (up < 0 || down < 0)
        continue;
      Row sum = {.constant = down * lower->constant + up * upper->constant};
      for (int i = 0; i < system->atom_count; i++)
        sum.coefficients[i] = down * lower->coefficients[i] + up * upper->coefficients[i];
      add_row(system, sum);
    }
}

bool facts_contradict(const Facts *facts) {
  System system;
  system.atom_count = system.row_count = 0;
  system.contradicted = false;
  /* The latest facts are the most likely to matter. */
  for (int i = facts->known.count - 1; i >= 0 && i >= facts->known.count - MAX_FACTS; i--) {
    Fact fact = facts->known.items[i];
    Row row = {.constant = -fact.gap};
    if (add_side(&system, &row, 1, fact.high) && add_side(&system, &row, -1, fact.low))
      add_row(&system, row);
  }
  for (int at = 0; facts->may_wrap && at < system.atom_count; at++)
    add_type_range(&system, at);
  for (int at; !system.contradicted && (at = cheapest_atom(&system)) >= 0;)
    eliminate(&system, at);
  return system.contradicted;
}

static bool refutes(Facts *facts, Linear low, int64_t gap, Linear high) {
  PUSH(facts->arena, &facts->known, (Fact){low, high, gap});
  bool refuted = facts_contradict(facts);
  facts->known.count--;
  return refuted;
}

bool facts_prove_no_wrap(Facts *facts, const Expr *expr) {
  Linear linear = linear_of(facts->arena, expr);
  if (linear.terms.count == 0 ||
      (linear.terms.count == 1 && linear.constant == 0 && linear.terms.items->coefficient == 1))
    return true;
  return refutes(facts, (Linear){.constant = INT64_MAX}, 1, linear) &&
         refutes(facts, linear, 1, (Linear){.constant = INT64_MIN});
}

static Linear exact_form(Facts *facts, const Expr *expr) {
  if (!facts->may_wrap || facts_prove_no_wrap(facts, expr))
    return linear_of(facts->arena, expr);
  Linear opaque = {0};
  PUSH(facts->arena, &opaque.terms, (Term){1, expr});
  return opaque;
}

void facts_add(Facts *facts, const Expr *low, Order order, const Expr *high) {
  Fact fact = {exact_form(facts, low), exact_form(facts, high), order == ORDER_BELOW};
  PUSH(facts->arena, &facts->known, fact);
  if (expr_is_op(low, OP_MAX))
    FOR_EACH (operand, low->operands)
      facts_add(facts, operand, order, high);
  else if (expr_is_op(high, OP_MIN))
    FOR_EACH (operand, high->operands)
      facts_add(facts, low, order, operand);
}

void facts_add_equal(Facts *facts, const Expr *a, const Expr *b) {
  facts_add(facts, a, ORDER_AT_MOST, b);
  facts_add(facts, b, ORDER_AT_MOST, a);
}

void facts_add_range(Facts *facts, const Expr *value, const Expr *range) {
  const Expr *lo = range->operands.items[RANGE_LO], *hi = range->operands.items[RANGE_HI];
  int64_t step;
  if (!range_step(facts->arena, range, &step))
    return;
  if (expr_is_pure(lo))
    facts_add(facts, step > 0 ? lo : value, ORDER_AT_MOST, step > 0 ? value : lo);
  if (expr_is_pure(hi))
    facts_add(facts, step > 0 ? value : hi, range->inclusive ? ORDER_AT_MOST : ORDER_BELOW, step > 0 ? hi : value);
}

static const Expr *widen(Arena *arena, const Expr *expr) {
  int64_t value;
  return expr_is_integer(expr, &value) ? expr_index(arena, value) : expr_cast(arena, SCALAR_I64, expr);
}

void facts_add_condition(Facts *facts, const Expr *condition, bool holds) {
  if (condition->kind != EXPR_OP || condition->type.lanes > 1)
    return;
  Op op = condition->op;
  if (op == OP_NOT || op == (holds ? OP_AND : OP_OR)) {
    FOR_EACH (operand, condition->operands)
      facts_add_condition(facts, operand, op == OP_NOT ? !holds : holds);
    return;
  }
  if (op < OP_EQUAL || op > OP_GREATER_EQUAL || !expr_is_pure(condition))
    return;
  Scalar scalar = condition->operands.items[0]->type.scalar;
  if (!scalar_is_integer(scalar) || scalar == SCALAR_U64)
    return;
  const Expr *left = widen(facts->arena, condition->operands.items[0]);
  const Expr *right = widen(facts->arena, condition->operands.items[1]);
  bool ascends = (op == OP_LESS || op == OP_LESS_EQUAL) == holds, strict = (op == OP_LESS || op == OP_GREATER) == holds;
  if (op != OP_EQUAL && op != OP_NOT_EQUAL)
    facts_add(facts, ascends ? left : right, strict ? ORDER_BELOW : ORDER_AT_MOST, ascends ? right : left);
  else if ((op == OP_EQUAL) == holds)
    facts_add_equal(facts, left, right);
}

bool facts_prove(Facts *facts, const Expr *low, Order order, const Expr *high) {
  if (refutes(facts, exact_form(facts, high), order == ORDER_AT_MOST, exact_form(facts, low)))
    return true;
  bool splits_low = expr_is_op(low, OP_MIN) || expr_is_op(low, OP_MAX);
  const Expr *split = splits_low ? low : high;
  if (!expr_is_op(split, OP_MIN) && !expr_is_op(split, OP_MAX))
    return false;
  bool needs_both = expr_is_op(split, splits_low ? OP_MAX : OP_MIN);
  FOR_EACH (operand, split->operands)
    if (facts_prove(facts, splits_low ? operand : low, order, splits_low ? high : operand) != needs_both)
      return !needs_both;
  return needs_both;
}
