#include "ir/data_ranges.h"

#include "ir/walk.h"

#include <math.h>

typedef uint64_t ParameterSet; /* those past the 64th share the last bit */

typedef struct {
  double least, greatest;
  ParameterSet sources; /* the references whose contents it depends on */
} Span;

typedef struct {
  const Symbol *symbol;
  Span span;
} Fact;

typedef struct {
  Arena *arena;
  LIST(Fact) facts;
  Span result;
  int fuel;
  ParameterSet subscripts, divisors, bounds, sorted, violations;
} Trial;

enum { FUEL = 200000, PLAIN_WIDTH = 99, MOST_OFFSET = 8, MOST_STARTS = 64 };

static const Span ANYTHING = {-INFINITY, INFINITY, 0}, NOTHING = {INFINITY, -INFINITY, 0};

static Span span_of(Trial *trial, const Expr *expr);
static void walk(Trial *trial, Block block);

static ParameterSet bit_of(int parameter) {
  return UINT64_C(1) << (parameter < 63 ? parameter : 63);
}

static Span exactly(Scalar scalar, Value value) {
  double number = scalar_is_float(scalar) ? value.real : (double)value.integer;
  return (Span){number, number, 0};
}

static Span join(Span a, Span b) {
  return (Span){fmin(a.least, b.least), fmax(a.greatest, b.greatest), a.sources | b.sources};
}

static Span *fact_about(Trial *trial, const Symbol *symbol) {
  for (int i = trial->facts.count - 1; i >= 0; i--)
    if (trial->facts.items[i].symbol == symbol)
      return &trial->facts.items[i].span;
  return NULL;
}

static void learn(Trial *trial, const Symbol *symbol, Span span) {
  PUSH(trial->arena, &trial->facts, (Fact){symbol, span});
}

static double largest_of(Scalar scalar) {
  if (scalar_is_float(scalar))
    return 0x1p30;
  return scalar == SCALAR_BOOL ? 1 : fmin(ldexp(1, 8 * scalar_bytes(scalar) - scalar_is_signed(scalar)) - 1, 0x1p40);
}

static double combine(Op op, bool whole, double a, double b) {
  switch (op) {
  case OP_ADD: return a + b;
  case OP_SUBTRACT: return a - b;
  case OP_MULTIPLY: return a == 0 || b == 0 ? 0 : a * b;
  case OP_DIVIDE: return whole ? trunc(a / b) : a / b;
  case OP_FLOOR_DIVIDE: return floor(a / b);
  case OP_SHIFT_LEFT: return a * exp2(b);
  case OP_SHIFT_RIGHT: return floor(a / exp2(b));
  case OP_MIN:
  case OP_FMIN: return fmin(a, b);
  default: return fmax(a, b);
  }
}

/* For an operation that is monotonic in each operand. */
static Span corners(Op op, bool whole, Span a, Span b) {
  Span span = NOTHING;
  for (int corner = 0; corner < 4; corner++) {
    double value = combine(op, whole, corner & 1 ? a.greatest : a.least, corner & 2 ? b.greatest : b.least);
    span = join(span, isnan(value) ? ANYTHING : (Span){value, value, 0});
  }
  return span;
}

static Span apply(const Expr *expr, const Span *operands) {
  Span a = operands[0], b = operands[1];
  bool whole = !scalar_is_float(expr->type.scalar);
  double magnitude = fmax(fabs(a.least), fabs(a.greatest));
  switch (expr->op) {
  case OP_DIVIDE:
  case OP_FLOOR_DIVIDE: return b.least <= 0 && b.greatest >= 0 ? ANYTHING : corners(expr->op, whole, a, b);
  case OP_ADD:
  case OP_SUBTRACT:
  case OP_MULTIPLY:
  case OP_SHIFT_LEFT:
  case OP_SHIFT_RIGHT:
  case OP_MIN:
  case OP_MAX:
  case OP_FMIN:
  case OP_FMAX: return corners(expr->op, whole, a, b);
  case OP_FMA: return corners(OP_ADD, whole, corners(OP_MULTIPLY, whole, a, b), operands[2]);
  case OP_REMAINDER: {
    double most = fmin(magnitude, fmax(fabs(b.least), fabs(b.greatest)) - 1);
    return (Span){a.least < 0 ? -most : 0, most, 0};
  }
  case OP_BIT_AND: return (Span){0, fmin(a.least < 0 ? INFINITY : a.greatest, b.least < 0 ? INFINITY : b.greatest), 0};
  case OP_BIT_OR:
  case OP_BIT_XOR: return (Span){0, exp2(ceil(log2(fmax(a.greatest, b.greatest) + 1))) - 1, 0};
  case OP_NEGATE: return (Span){-a.greatest, -a.least, 0};
  case OP_ABS: return (Span){fmax(0, fmax(a.least, -a.greatest)), magnitude, 0};
  case OP_SELECT: return join(b, operands[2]);
  case OP_CAST: return whole ? (Span){trunc(a.least), trunc(a.greatest), 0} : a;
  case OP_FLOOR:
  case OP_CEIL:
  case OP_TRUNC:
  case OP_ROUND:
  case OP_RINT:
  case OP_SQRT: return (Span){op_info(expr->op)->unary64(a.least), op_info(expr->op)->unary64(a.greatest), 0};
  default: return ANYTHING;
  }
}

static Span span_of_op(Trial *trial, const Expr *expr) {
  Span operands[3] = {0};
  ParameterSet sources = 0;
  FOR_EACH (operand, expr->operands) {
    operands[operand_index] = span_of(trial, operand);
    sources |= operands[operand_index].sources;
  }
  if (expr->type.scalar == SCALAR_BOOL)
    return (Span){0, 1, 0};
  if (op_divides(expr->op) && scalar_is_integer(expr->type.scalar)) {
    trial->divisors |= operands[1].sources;
    if (operands[1].least <= 0 && operands[1].greatest >= 0)
      trial->violations |= operands[1].sources;
  }
  Span span = apply(expr, operands);
  span.sources = sources;
  return span;
}

static Span span_of_range(Trial *trial, const Expr *range) {
  Span lo = span_of(trial, range->operands.items[RANGE_LO]), hi = span_of(trial, range->operands.items[RANGE_HI]);
  Span step = span_of(trial, range->operands.items[RANGE_STEP]);
  ParameterSet sources = lo.sources | hi.sources;
  trial->bounds |= sources;
  trial->sorted |= lo.sources & hi.sources;
  if (step.greatest < 0)
    return (Span){fmin(hi.least + !range->inclusive, lo.greatest), lo.greatest, sources};
  return (Span){lo.least, fmax(hi.greatest - !range->inclusive, lo.least), sources};
}

static Span span_of_symbol(Trial *trial, const Symbol *symbol) {
  const Span *known = fact_about(trial, symbol);
  if (known)
    return *known;
  return symbol->kind == SYMBOL_CONSTANT && symbol->initial ? span_of(trial, symbol->initial) : ANYTHING;
}

static Span span_of_load(Trial *trial, const Expr *load) {
  FOR_EACH (subscript, load->operands) {
    Span span = span_of(trial, subscript);
    trial->subscripts |= span.sources;
    if (span.sources &&
        (span.least < 0 || span.greatest >= span_of(trial, load->symbol->extents.items[subscript_index]).least))
      trial->violations |= span.sources;
  }
  return span_of_symbol(trial, load->symbol);
}

static Span span_of_call(Trial *trial, const Expr *call) {
  int known = trial->facts.count;
  FOR_EACH (argument, call->operands)
    learn(trial, call->callee->parameters.items[argument_index], span_of(trial, argument));
  Span outer = trial->result;
  trial->result = NOTHING;
  walk(trial, call->callee->body);
  Span result = trial->result;
  trial->result = outer;
  trial->facts.count = known;
  return result;
}

static Span span_of(Trial *trial, const Expr *expr) {
  if (!expr || trial->fuel == 0)
    return ANYTHING;
  trial->fuel--;
  switch (expr->kind) {
  case EXPR_LITERAL: return exactly(expr->type.scalar, expr->value);
  case EXPR_NAME: return span_of_symbol(trial, expr->symbol);
  case EXPR_LOAD: return span_of_load(trial, expr);
  case EXPR_OP: return span_of_op(trial, expr);
  case EXPR_RANGE: return span_of_range(trial, expr);
  case EXPR_CALL: return span_of_call(trial, expr);
  case EXPR_ARRAY: {
    Span span = NOTHING;
    FOR_EACH (element, expr->operands)
      span = join(span, span_of(trial, element));
    return span;
  }
  default: return ANYTHING;
  }
}

static void walk(Trial *trial, Block block) {
  int known = trial->facts.count;
  FOR_EACH (stmt, block) {
    Span value = stmt->kind == STMT_VAR && !stmt->value ? (Span){0} : span_of(trial, stmt->value);
    if (stmt->symbol)
      learn(trial, stmt->symbol, stmt->undefined ? NOTHING : value);
    if (stmt->kind == STMT_RETURN)
      trial->result = join(trial->result, value);
    span_of(trial, stmt->condition);
    span_of(trial, stmt->target);
    Span *target = stmt->target ? fact_about(trial, stmt->target->symbol) : NULL;
    if (target && stmt->target->symbol->kind == SYMBOL_VARIABLE)
      *target = join(*target, value);
    walk(trial, stmt->body);
    walk(trial, stmt->otherwise);
  }
  trial->facts.count = known;
}

typedef struct {
  const Function *kernel;
  const Argument *arguments;
  DataRange *ranges;
  Trial trial;
  LIST(double) starts; /* where a range may begin: near 0, or at a number that the kernel may subtract */
} Search;

static void run_trial(Search *search) {
  Trial *trial = &search->trial;
  *trial = (Trial){.arena = trial->arena, .facts = trial->facts, .fuel = FUEL};
  trial->facts.count = 0;
  FOR_EACH (parameter, search->kernel->parameters) {
    const Argument *argument = &search->arguments[parameter_index];
    DataRange range = search->ranges[parameter_index];
    learn(trial, parameter,
          parameter->kind == SYMBOL_VALUE || argument->set
              ? exactly(parameter->type.scalar, argument->value)
              : (Span){range.least, range.greatest, bit_of(parameter_index)});
  }
  walk(trial, search->kernel->body);
}

/* Leaves the range in place. */
static bool fits(Search *search, int parameter, double least, double greatest) {
  search->ranges[parameter].least = least;
  search->ranges[parameter].greatest = greatest;
  run_trial(search);
  return !(search->trial.violations & bit_of(parameter));
}

static void add_start(Search *search, double start) {
  FOR_EACH (known, search->starts)
    if (known == start)
      return;
  if (search->starts.count < MOST_STARTS)
    PUSH(search->trial.arena, &search->starts, start);
}

static bool add_literal(void *search, const Expr *expr) {
  if (expr->kind == EXPR_LITERAL)
    add_start(search, exactly(expr->type.scalar, expr->value).least);
  return true;
}

static void find_starts(Search *search) {
  for (int start = 0; start <= MOST_OFFSET; start++)
    add_start(search, start);
  FOR_EACH (parameter, search->kernel->parameters)
    if (parameter->kind == SYMBOL_VALUE || search->arguments[parameter_index].set)
      add_start(search, exactly(parameter->type.scalar, search->arguments[parameter_index].value).least);
  visit_block(&(Visitor){.expr = add_literal, .context = search}, search->kernel->body);
}

static bool can_hold(Scalar scalar, double number) {
  return fabs(number) <= largest_of(scalar) &&
         (scalar_is_float(scalar) || (number == trunc(number) && (number >= 0 || scalar_is_signed(scalar))));
}

static void choose_least(Search *search, int parameter, bool subscript) {
  FOR_EACH (start, search->starts)
    if (can_hold(search->kernel->parameters.items[parameter]->type.scalar, start) &&
        fits(search, parameter, start, start))
      return;
  fits(search, parameter, !subscript, !subscript);
}

static void choose_greatest(Search *search, int parameter, const Trial *roles) {
  Scalar scalar = search->kernel->parameters.items[parameter]->type.scalar;
  double least = search->ranges[parameter].least, good = least, bad = largest_of(scalar);
  if (scalar_is_float(scalar) && fits(search, parameter, 0.25, 1.25))
    return;
  if (!(roles->subscripts & bit_of(parameter)))
    bad = fmin(bad, least + PLAIN_WIDTH);
  if (fits(search, parameter, least, bad)) {
    if (roles->bounds & bit_of(parameter)) /* nothing else would keep its loops short */
      search->ranges[parameter].greatest = fmin(bad, least + PLAIN_WIDTH);
    return;
  }
  for (int round = 0; round < 48; round++) {
    double middle = scalar_is_float(scalar) ? (good + bad) / 2 : floor((good + bad) / 2);
    if (middle == good)
      break;
    *(fits(search, parameter, least, middle) ? &good : &bad) = middle;
  }
  /* The kernel's own rounding must not cross an edge. */
  double margin = scalar_is_float(scalar) ? (good - least) * 0.001 : 0;
  search->ranges[parameter].least = least + margin;
  search->ranges[parameter].greatest = good - margin;
}

const DataRange *data_ranges(Arena *arena, const Function *kernel, const Argument *arguments) {
  int count = kernel->parameters.count;
  Search search = {kernel, arguments, NEW_ARRAY(arena, DataRange, count), {.arena = arena}, {0}};
  find_starts(&search);
  FOR_EACH (parameter, kernel->parameters) {
    Scalar scalar = parameter->type.scalar;
    search.ranges[parameter_index] = scalar_is_float(scalar)
                                         ? (DataRange){0.25, 1.25, false}
                                         : (DataRange){0, fmin(largest_of(scalar), PLAIN_WIDTH), false};
  }
  run_trial(&search);
  const Trial roles = search.trial;
  ParameterSet constrained = roles.subscripts | roles.divisors;
  for (int i = 0; i < count; i++) {
    search.ranges[i].sorted = (roles.sorted & bit_of(i)) && kernel->parameters.items[i]->extents.count == 1;
    if (constrained & bit_of(i))
      search.ranges[i].least = search.ranges[i].greatest = 0;
  }
  for (int i = 0; i < count; i++)
    if (constrained & bit_of(i))
      choose_least(&search, i, roles.subscripts & bit_of(i));
  for (int i = 0; i < count; i++)
    if (constrained & bit_of(i))
      choose_greatest(&search, i, &roles);
  return search.ranges;
}
