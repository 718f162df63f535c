#include "ir/facts.h"

#include "ir/build.h"
#include "ir/walk.h"

#include <math.h>

/* Both lists are newest first, and share their tails. */
struct Fact {
  Linear margin; /* at least 0 */
  const Fact *next;
};

struct Trust {
  const Symbol *symbol;
  double magnitude; /* parameters and the counters of scheduled loops have no entry */
  const Trust *next;
};

/* Bounds on absolute values. The first is what a scheduled kernel assumes of its sizes. */
static const double NAME_MAGNITUDE = 0x1p40, INDEX_MAGNITUDE = 0x1p62;

enum { PROOF_STEPS = 48, PASS_STEPS = 40000, MAX_ALTERNATIVES = 16 };

Facts facts_for_pass(Arena *arena) {
  Facts facts = {.arena = arena, .effort = NEW(arena, int)};
  *facts.effort = PASS_STEPS;
  return facts;
}

static bool divides_by_literal(const Expr *expr, int64_t *divisor) {
  return expr_is_op(expr, OP_FLOOR_DIVIDE) && expr_is_integer(expr->operands.items[1], divisor) && *divisor > 0;
}

static double name_magnitude(Facts facts, const Symbol *symbol) {
  for (const Trust *trust = facts.trust; trust; trust = trust->next)
    if (trust->symbol == symbol)
      return trust->magnitude;
  return NAME_MAGNITUDE;
}

static double magnitude(Facts facts, const Expr *expr) {
  const Expr *const *operands = expr->operands.items;
  int64_t literal;
  if (!types_equal(expr->type, TYPE_INDEX) || expr->rank > 0)
    return INFINITY;
  if (expr_is_integer(expr, &literal))
    return fabs((double)literal);
  if (expr->kind != EXPR_OP)
    return expr->kind == EXPR_NAME ? name_magnitude(facts, expr->symbol) : INFINITY;
  switch (expr->op) {
  case OP_NEGATE: return magnitude(facts, operands[0]);
  case OP_ADD:
  case OP_SUBTRACT: return magnitude(facts, operands[0]) + magnitude(facts, operands[1]);
  case OP_MULTIPLY: return fmax(1, magnitude(facts, operands[0])) * fmax(1, magnitude(facts, operands[1]));
  case OP_MIN:
  case OP_MAX: return fmax(magnitude(facts, operands[0]), magnitude(facts, operands[1]));
  case OP_SELECT:
    return expr_is_total(operands[0]) ? fmax(magnitude(facts, operands[1]), magnitude(facts, operands[2])) : INFINITY;
  case OP_DIVIDE:
  case OP_REMAINDER:
  case OP_FLOOR_DIVIDE:
    return expr_is_integer(operands[1], &literal) && literal > 0 ? magnitude(facts, operands[0]) : INFINITY;
  case OP_CAST: {
    Scalar from = operands[0]->type.scalar;
    return !scalar_is_float(from) && scalar_bytes(from) <= 4 && expr_is_total(operands[0]) ? 0x1p32 : INFINITY;
  }
  default: return INFINITY;
  }
}

bool facts_is_index(Facts facts, const Expr *expr) {
  return magnitude(facts, expr) < INDEX_MAGNITUDE;
}

static Linear gap(Arena *arena, const Expr *a, int64_t offset, const Expr *b) {
  Linear margin = linear_add(arena, linear_of(arena, b), -1, linear_of(arena, a));
  margin.constant -= offset;
  return margin;
}

bool facts_margin(Facts facts, const Expr *condition, Linear *margin) {
  Op op = condition->op;
  if (condition->kind != EXPR_OP || op < OP_LESS || op > OP_GREATER_EQUAL)
    return false;
  bool ascending = op == OP_LESS || op == OP_LESS_EQUAL;
  const Expr *low = condition->operands.items[!ascending], *high = condition->operands.items[ascending];
  if (!facts_is_index(facts, low) || !facts_is_index(facts, high))
    return false;
  *margin = gap(facts.arena, low, op == OP_LESS || op == OP_GREATER, high);
  return true;
}

Linear margin_negate(Arena *arena, Linear margin) {
  return linear_add(arena, (Linear){.constant = -1}, -1, margin);
}

static double largest_number(Linear linear) {
  double largest = fabs((double)linear.constant);
  FOR_EACH (term, linear.terms)
    largest = fmax(largest, fabs((double)term.coefficient));
  return largest;
}

/* p * a + q * b. False if that might overflow. */
static bool combine(Arena *arena, int64_t p, Linear a, int64_t q, Linear b, Linear *sum) {
  if (fabs((double)p) * largest_number(a) + fabs((double)q) * largest_number(b) >= INDEX_MAGNITUDE)
    return false;
  *sum = linear_add(arena, p == 1 ? a : linear_add(arena, (Linear){0}, p, a), q, b);
  return true;
}

static Linear without_term(Arena *arena, Linear linear, Term term) {
  return linear_add(arena, linear, -1, (Linear){.terms = {&term, 1, 0}});
}

/* The margin with one operand in place of a term's min or max. */
static bool choose_operand(Arena *arena, Linear margin, Term term, int operand, Linear *chosen) {
  return combine(arena, 1, without_term(arena, margin, term), term.coefficient,
                 linear_of(arena, term.atom->operands.items[operand]), chosen);
}

/* The margin times the divisor, with the greatest or the least value that the term's quotient allows. */
static bool clear_quotient(Arena *arena, Linear margin, Term term, int64_t divisor, bool greatest, Linear *cleared) {
  Linear multiple = linear_of(arena, term.atom->operands.items[0]);
  if ((term.coefficient > 0) != greatest)
    multiple.constant -= divisor - 1;
  if (!combine(arena, divisor, without_term(arena, margin, term), term.coefficient, multiple, cleared))
    return false;
  cleared->constant += greatest ? 0 : divisor - 1;
  return true;
}

static bool is_extremum(const Expr *expr) {
  return expr_is_op(expr, OP_MIN) || expr_is_op(expr, OP_MAX);
}

/* Whether a margin with this min or max in it holds just if it does with each of the operands. */
static bool needs_both(Term term) {
  return (term.atom->op == OP_MIN) == (term.coefficient > 0);
}

/* Divides by the coefficients' common factor, which lets the constant round down. */
static Linear tighten(Arena *arena, Linear margin) {
  int64_t factor = 0;
  FOR_EACH (term, margin.terms)
    factor = greatest_common_divisor(term.coefficient, factor);
  if (factor <= 1)
    return margin;
  Linear tight = {.constant = margin.constant / factor - (margin.constant % factor < 0)};
  FOR_EACH (term, margin.terms)
    PUSH(arena, &tight.terms, (Term){term.coefficient / factor, term.atom});
  return tight;
}

static void assume(Facts *facts, Linear margin, int *alternatives) {
  FOR_EACH (term, margin.terms) {
    Linear part;
    int64_t divisor;
    if (is_extremum(term.atom) && needs_both(term) && --*alternatives > 0) {
      for (int i = 0; i < 2; i++)
        if (choose_operand(facts->arena, margin, term, i, &part))
          assume(facts, part, alternatives);
      return;
    }
    if (divides_by_literal(term.atom, &divisor) && clear_quotient(facts->arena, margin, term, divisor, true, &part)) {
      assume(facts, part, alternatives);
      return;
    }
  }
  facts->known = CLONE(facts->arena, Fact, (&(Fact){tighten(facts->arena, margin), facts->known}));
}

static Facts assuming(Facts facts, Linear margin) {
  int alternatives = MAX_ALTERNATIVES;
  assume(&facts, margin, &alternatives);
  return facts;
}

static Facts trusting(Facts facts, const Symbol *symbol, double bound) {
  if (name_magnitude(facts, symbol) != bound)
    facts.trust = CLONE(facts.arena, Trust, (&(Trust){symbol, bound, facts.trust}));
  return facts;
}

Facts facts_after_let(Facts facts, const Symbol *symbol, const Expr *value) {
  if (!types_equal(symbol->type, TYPE_INDEX))
    return facts;
  facts = trusting(facts, symbol, fmax(magnitude(facts, value), NAME_MAGNITUDE));
  if (!facts_is_index(facts, value))
    return facts;
  const Expr *name = expr_read(facts.arena, symbol);
  return assuming(assuming(facts, gap(facts.arena, name, 0, value)), gap(facts.arena, value, 0, name));
}

static bool trust_name(void *context, const Expr *expr) {
  Facts *facts = context;
  if (expr->kind == EXPR_NAME && !facts_is_index(*facts, expr))
    *facts = trusting(*facts, expr->symbol, NAME_MAGNITUDE);
  return expr->kind != EXPR_LOAD;
}

Facts facts_in_loop(Facts facts, const Stmt *loop) {
  const Expr *const *range = loop->value->operands.items;
  if (loop->loop.scheduled)
    visit_expr(&(Visitor){.expr = trust_name, .context = &facts}, loop->value);
  else
    facts = trusting(facts, loop->symbol, fmax(magnitude(facts, range[RANGE_LO]), magnitude(facts, range[RANGE_HI])));
  int64_t step;
  if (!expr_is_integer(range[RANGE_STEP], &step) || loop->loop.at_least_once)
    return facts;
  Arena *arena = facts.arena;
  const Expr *counter = expr_read(arena, loop->symbol), *lo = range[RANGE_LO], *hi = range[RANGE_HI];
  int strict = !loop->value->inclusive;
  if (facts_is_index(facts, lo))
    facts = assuming(facts, step > 0 ? gap(arena, lo, 0, counter) : gap(arena, counter, 0, lo));
  if (facts_is_index(facts, hi))
    facts = assuming(facts, step > 0 ? gap(arena, counter, strict, hi) : gap(arena, hi, strict, counter));
  return facts;
}

Facts facts_given(Facts facts, const Expr *condition, bool value) {
  const Expr *const *operands = condition->operands.items;
  Linear margin;
  if (expr_is_op(condition, OP_NOT))
    return facts_given(facts, operands[0], !value);
  if (expr_is_op(condition, value ? OP_AND : OP_OR))
    return facts_given(facts_given(facts, operands[0], value), operands[1], value);
  if (expr_is_op(condition, value ? OP_EQUAL : OP_NOT_EQUAL) && facts_is_index(facts, operands[0]) &&
      facts_is_index(facts, operands[1])) {
    facts = assuming(facts, gap(facts.arena, operands[0], 0, operands[1]));
    return assuming(facts, gap(facts.arena, operands[1], 0, operands[0]));
  }
  if (facts_margin(facts, condition, &margin))
    return assuming(facts, value ? margin : margin_negate(facts.arena, margin));
  return facts;
}

/* The size of the atom's coefficient in the fact, if it has the term's sign; else 0. */
static int64_t support(const Fact *fact, Term term) {
  FOR_EACH (other, fact->margin.terms)
    if ((other.coefficient > 0) == (term.coefficient > 0) && exprs_equal(other.atom, term.atom))
      return other.coefficient > 0 ? other.coefficient : -other.coefficient;
  return 0;
}

static bool all_supported(const Fact *known, Linear margin) {
  FOR_EACH (term, margin.terms) {
    const Fact *fact = known;
    while (fact && !support(fact, term))
      fact = fact->next;
    if (!fact)
      return false;
  }
  return true;
}

static bool implies(const Fact *fact, Linear margin) {
  if (fact->margin.terms.count != margin.terms.count || fact->margin.constant > margin.constant)
    return false;
  FOR_EACH (term, margin.terms)
    if (support(fact, term) != (term.coefficient > 0 ? term.coefficient : -term.coefficient))
      return false;
  return true;
}

static bool prove(Arena *arena, const Fact *known, Linear margin, int *steps);

/* Subtracts facts to cancel terms, newest fact first and each at most once. */
static bool prove_by_elimination(Arena *arena, const Fact *known, Linear margin, int *steps) {
  for (const Fact *fact = known; fact; fact = fact->next)
    if (implies(fact, margin))
      return true;
  if (!all_supported(known, margin))
    return false;
  for (const Fact *fact = known; fact && *steps > 0; fact = fact->next)
    FOR_EACH (term, margin.terms) {
      int64_t scale = support(fact, term);
      Linear rest;
      if (!scale)
        continue;
      if (combine(arena, scale, margin, term.coefficient > 0 ? -term.coefficient : term.coefficient, fact->margin,
                  &rest) &&
          prove(arena, fact->next, rest, steps))
        return true;
      break;
    }
  return false;
}

static bool prove(Arena *arena, const Fact *known, Linear margin, int *steps) {
  if (margin.terms.count == 0)
    return margin.constant >= 0;
  if (--*steps < 0)
    return false;
  margin = tighten(arena, margin);
  FOR_EACH (term, margin.terms) {
    Linear part;
    int64_t divisor;
    if (divides_by_literal(term.atom, &divisor))
      return clear_quotient(arena, margin, term, divisor, false, &part) && prove(arena, known, part, steps);
    if (!is_extremum(term.atom))
      continue;
    bool first = choose_operand(arena, margin, term, 0, &part) && prove(arena, known, part, steps);
    if (first != needs_both(term))
      return first;
    return choose_operand(arena, margin, term, 1, &part) && prove(arena, known, part, steps);
  }
  return prove_by_elimination(arena, known, margin, steps);
}

bool facts_prove(Facts facts, Linear margin) {
  int allowed = !facts.effort || *facts.effort > 0 ? PROOF_STEPS : 0, steps = allowed;
  bool proved = prove(facts.arena, facts.known, margin, &steps);
  if (facts.effort && allowed > 0)
    *facts.effort -= allowed - steps;
  return proved;
}

bool facts_order(Facts facts, const Expr *a, int64_t offset, const Expr *b) {
  return facts_is_index(facts, a) && facts_is_index(facts, b) && facts_prove(facts, gap(facts.arena, a, offset, b));
}
