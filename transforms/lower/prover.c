/* Proves by Fourier-Motzkin elimination, with each row rounded to the integers. Dropping a row is always sound, and
 * that is how every limit is kept. */
#include "transforms/lower/prover.h"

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

static bool is_small(int64_t coefficient) {
  return coefficient >= -MAX_COEFFICIENT && coefficient <= MAX_COEFFICIENT;
}

static void add_row(System *system, Row row) {
  int64_t divisor = 0;
  for (int i = 0; i < system->atom_count; i++)
    divisor = greatest_common_divisor(row.coefficients[i], divisor);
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

bool prover_is_contradicted(const Prover *prover) {
  System system;
  system.atom_count = system.row_count = 0;
  system.contradicted = false;
  /* The latest facts are the most likely to matter. */
  for (int i = prover->known.count - 1; i >= 0 && i >= prover->known.count - MAX_FACTS; i--) {
    Inequality fact = prover->known.items[i];
    Row row = {.constant = -fact.gap};
    if (add_side(&system, &row, 1, fact.high) && add_side(&system, &row, -1, fact.low))
      add_row(&system, row);
  }
  for (int at = 0; prover->may_wrap && at < system.atom_count; at++)
    add_type_range(&system, at);
  for (int at; !system.contradicted && (at = cheapest_atom(&system)) >= 0;)
    eliminate(&system, at);
  return system.contradicted;
}

static bool refutes(Prover *prover, Linear low, int64_t gap, Linear high) {
  PUSH(prover->arena, &prover->known, (Inequality){low, high, gap});
  bool refuted = prover_is_contradicted(prover);
  prover->known.count--;
  return refuted;
}

static bool cannot_wrap(Prover *prover, const Expr *expr) {
  Linear linear = linear_of(prover->arena, expr);
  if (linear.terms.count == 0 ||
      (linear.terms.count == 1 && linear.constant == 0 && linear.terms.items->coefficient == 1))
    return true;
  return refutes(prover, (Linear){.constant = INT64_MAX}, 1, linear) &&
         refutes(prover, linear, 1, (Linear){.constant = INT64_MIN});
}

static Linear exact_form(Prover *prover, const Expr *expr) {
  if (!prover->may_wrap || cannot_wrap(prover, expr))
    return linear_of(prover->arena, expr);
  Linear opaque = {0};
  PUSH(prover->arena, &opaque.terms, (Term){1, expr});
  return opaque;
}

Prover prover_borrow(const Prover *prover) {
  return (Prover){arena_create(), prover->may_wrap, {prover->known.items, prover->known.count, 0}};
}

void prover_add(Prover *prover, const Expr *low, Order order, const Expr *high) {
  Inequality fact = {exact_form(prover, low), exact_form(prover, high), order == ORDER_BELOW};
  PUSH(prover->arena, &prover->known, fact);
  if (expr_is_op(low, OP_MAX))
    FOR_EACH (operand, low->operands)
      prover_add(prover, operand, order, high);
  else if (expr_is_op(high, OP_MIN))
    FOR_EACH (operand, high->operands)
      prover_add(prover, low, order, operand);
}

void prover_add_equal(Prover *prover, const Expr *a, const Expr *b) {
  prover_add(prover, a, ORDER_AT_MOST, b);
  prover_add(prover, b, ORDER_AT_MOST, a);
}

void prover_add_range(Prover *prover, const Expr *value, const Expr *range) {
  const Expr *lo = range->operands.items[RANGE_LO], *hi = range->operands.items[RANGE_HI];
  int64_t step;
  if (!range_step(prover->arena, range, &step))
    return;
  if (expr_is_pure(lo))
    prover_add(prover, step > 0 ? lo : value, ORDER_AT_MOST, step > 0 ? value : lo);
  if (expr_is_pure(hi))
    prover_add(prover, step > 0 ? value : hi, range->inclusive ? ORDER_AT_MOST : ORDER_BELOW, step > 0 ? hi : value);
}

static const Expr *widen(Arena *arena, const Expr *expr) {
  int64_t value;
  return expr_is_integer(expr, &value) ? expr_index(arena, value) : expr_cast(arena, SCALAR_I64, expr);
}

void prover_add_condition(Prover *prover, const Expr *condition, bool holds) {
  if (condition->kind != EXPR_OP || condition->type.lanes > 1)
    return;
  Op op = condition->op;
  if (op == OP_NOT || op == (holds ? OP_AND : OP_OR)) {
    FOR_EACH (operand, condition->operands)
      prover_add_condition(prover, operand, op == OP_NOT ? !holds : holds);
    return;
  }
  if (op < OP_EQUAL || op > OP_GREATER_EQUAL || !expr_is_pure(condition))
    return;
  Scalar scalar = condition->operands.items[0]->type.scalar;
  if (!scalar_is_integer(scalar) || scalar == SCALAR_U64)
    return;
  const Expr *left = widen(prover->arena, condition->operands.items[0]);
  const Expr *right = widen(prover->arena, condition->operands.items[1]);
  bool ascends = (op == OP_LESS || op == OP_LESS_EQUAL) == holds, strict = (op == OP_LESS || op == OP_GREATER) == holds;
  if (op != OP_EQUAL && op != OP_NOT_EQUAL)
    prover_add(prover, ascends ? left : right, strict ? ORDER_BELOW : ORDER_AT_MOST, ascends ? right : left);
  else if ((op == OP_EQUAL) == holds)
    prover_add_equal(prover, left, right);
}

void prover_enter(Prover *prover, const Stmt *stmt, bool holds) {
  if (stmt->kind == STMT_LET && types_equal(stmt->symbol->type, TYPE_INDEX) && expr_is_pure(stmt->value))
    prover_add_equal(prover, expr_read(prover->arena, stmt->symbol), stmt->value);
  if (stmt->kind == STMT_FOR && !stmt->loop.at_least_once)
    prover_add_range(prover, expr_read(prover->arena, stmt->symbol), stmt->value);
  if (stmt->condition)
    prover_add_condition(prover, stmt->condition, holds);
}

bool prover_proves(Prover *prover, const Expr *low, Order order, const Expr *high) {
  if (refutes(prover, exact_form(prover, high), order == ORDER_AT_MOST, exact_form(prover, low)))
    return true;
  bool splits_low = expr_is_op(low, OP_MIN) || expr_is_op(low, OP_MAX);
  const Expr *split = splits_low ? low : high;
  if (!expr_is_op(split, OP_MIN) && !expr_is_op(split, OP_MAX))
    return false;
  bool needs_both = expr_is_op(split, splits_low ? OP_MAX : OP_MIN);
  FOR_EACH (operand, split->operands)
    if (prover_proves(prover, splits_low ? operand : low, order, splits_low ? high : operand) != needs_both)
      return !needs_both;
  return needs_both;
}

bool prover_proves_in_range(Prover *prover, const Expr *value, const Expr *range) {
  const Expr *lo = range->operands.items[RANGE_LO], *hi = range->operands.items[RANGE_HI];
  int64_t step;
  return range_step(prover->arena, range, &step) && (step == 1 || step == -1) && expr_is_pure(range) &&
         prover_proves(prover, step > 0 ? lo : value, ORDER_AT_MOST, step > 0 ? value : lo) &&
         prover_proves(prover, step > 0 ? value : hi, range->inclusive ? ORDER_AT_MOST : ORDER_BELOW,
                       step > 0 ? hi : value);
}
