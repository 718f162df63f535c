/* Finds the counted loop in a `while`.
 *
 * The body is first tried with a placeholder for each variable that it sets. That shows which move by a fixed step, and
 * which pointers trade places. The part of the condition that limits the former then gives the range:
 *
 *   i = 0; p = a                                       for i in 0 .. n while a[2 * i] > 0 { S(a[2 * i]) }
 *   while (i < n && *p > 0) { S(*p); i++; p += 2 }  =>
 */
#include "ir/c/raiser.h"

enum { MAX_PERIOD = 4 };

typedef struct Mover Mover;
struct Mover {
  const Symbol *variable, *placeholder;
  const Expr *start; /* an i64: a pointer, or an integer's value; NULL if it has none */
  const Expr *base;  /* of a pointer */
  const Expr *tried, *end;
  const Expr *step; /* NULL unless it is fixed */
  bool wraps;
  const Mover *source; /* the pointer whose place it takes */
};

typedef struct {
  Raiser *raiser;
  Arena *arena;
  const Stmt *raw;
  SymbolList written, placeholders;
  LIST(Mover) movers;
  ExprList tests; /* raw, and in order: what the range does not cover */

  Symbol *counter;
  const Mover *leader; /* whose values the counter takes; if NULL, it counts from 0 */
  const Expr *lo, *step;
  const Expr *last; /* inclusive; NULL if nothing limits it */
} Finder;

static const Symbol *tested_flag(const Expr *test) {
  const Expr *operand = expr_is_op(test, OP_NOT) ? test->operands.items[0] : NULL;
  return operand && operand->kind == EXPR_LOAD && raw_symbol(operand->symbol)->role == ROLE_FLAG ? operand->symbol
                                                                                                 : NULL;
}

static bool is_tracked(const Symbol *symbol) {
  return raw_symbol(symbol)->role == ROLE_VARIABLE && scalar_is_integer(symbol->type.scalar) && !symbol->optional;
}

/* Names the variable's present value, which then holds throughout the loop or is where it starts. */
static void pin_variable(Raiser *raiser, const Symbol *variable) {
  const Expr *value = known_value(raiser, variable);
  if (is_pointer_variable(variable))
    set_known(raiser, variable, value ? pinned(raiser, variable->name, decided(raiser, value)) : NULL);
  else if (!value)
    set_known(raiser, variable,
              block_bind(raiser->arena, raiser->out, variable->name, expr_read(raiser->arena, variable)));
}

static void find_movers(Finder *finder) {
  Raiser *raiser = finder->raiser;
  Arena *arena = finder->arena;
  Effects effects = block_effects(arena, block_of(arena, finder->raw));
  FOR_EACH (symbol, effects.written)
    if (symbol->kind == SYMBOL_VARIABLE)
      PUSH(arena, &finder->written, symbol);
  FOR_EACH (store, raiser->stores) {
    const Object *root = outermost_object(store.object);
    bool inside = root->origin && symbols_contain(effects.declared, &root->origin->symbol);
    if (store.loop == finder->raw && !inside)
      PUSH(arena, &finder->written,
           store.object->cell && !store.object->indexed ? &store.object->cell->symbol : &store.object->memory);
  }
  FOR_EACH (symbol, effects.read)
    if (is_tracked(symbol))
      pin_variable(raiser, symbol);
  FOR_EACH (variable, finder->written) {
    const Object *object = map_get(&raiser->by_symbol, variable);
    if (object && variable == &object->memory)
      continue;
    Mover mover = {.variable = variable};
    if (is_tracked(variable)) {
      pin_variable(raiser, variable);
      mover.placeholder = symbol_new(arena, SYMBOL_VALUE, variable->name, TYPE_INDEX);
      PUSH(arena, &finder->placeholders, mover.placeholder);
    }
    mover.start = mover.placeholder || variable->type.scalar == SCALAR_BOOL ? known_value(raiser, variable) : NULL;
    PUSH(arena, &finder->movers, mover);
  }
}

static bool varies(const Finder *finder, const Expr *expr) {
  return expr_uses_any(expr, finder->placeholders);
}

static void set_placeholders(Finder *finder) {
  Raiser *raiser = finder->raiser;
  for (int i = 0; i < finder->movers.count; i++) {
    Mover *mover = &finder->movers.items[i];
    const Expr *name = mover->start && mover->placeholder ? expr_read(finder->arena, mover->placeholder) : NULL;
    if (name && is_pointer_variable(mover->variable)) {
      mover->base = base_part(raiser, mover->start);
      mover->tried = index_sum(finder->arena, mover->base, 1, name, 0);
    } else if (name) {
      mover->tried = narrow_losslessly(finder->arena, mover->variable->type.scalar, name);
    }
    bool still = mover->step && exprs_equal(mover->step, expr_index(finder->arena, 0));
    set_known(raiser, mover->variable, still ? mover->start : mover->tried);
  }
}

static const Expr *step_within(const Finder *finder, const Mover *mover, const Expr *end) {
  const Expr *step =
      index_sum(finder->arena, end, -1, mover->base ? mover->tried : expr_read(finder->arena, mover->placeholder), 0);
  return expr_is_pure(step) && !varies(finder, step) && !holds_base(finder->raiser, step) ? step : NULL;
}

static void find_step(Finder *finder, Mover *mover) {
  Solver *solver = &finder->raiser->solver;
  const Scope *scope = finder->raiser->scope;
  mover->step = step_within(finder, mover, widen(solver, scope, mover->end));
  if (mover->step || mover->base)
    return;
  mover->wraps = true;
  mover->step = step_within(finder, mover, widen_wrapping(solver, scope, mover->end));
}

/* The start as an i64 that is right in the variable's own bits, and wholly so if it does not wrap. */
static const Expr *start_value(const Finder *finder, const Mover *mover) {
  Raiser *raiser = finder->raiser;
  return (mover->wraps ? widen_wrapping : widen)(&raiser->solver, raiser->scope, mover->start);
}

/* In `while (n--)`, the tested value trails another variable; a test's other temporaries just keep their values. */
static void find_trailing_step(Finder *finder, Mover *mover) {
  Arena *arena = finder->arena;
  Raiser *raiser = finder->raiser;
  const Expr *end = widen(&raiser->solver, raiser->scope, mover->end), *before = end, *step = expr_index(arena, 0);
  bool wraps = false;
  FOR_EACH (other, finder->movers) {
    if (!other.step || !expr_uses(before, other.placeholder) ||
        !types_equal(other.variable->type, mover->variable->type))
      continue;
    if (varies(finder, index_sum(arena, end, -1, expr_read(arena, other.placeholder), 0)))
      return;
    const Expr *first = other.base ? offset_part(raiser, other.start) : start_value(finder, &other);
    before = expr_substitute(arena, end, other.placeholder, index_sum(arena, first, -1, other.step, 0));
    step = other.step, wraps = other.wraps;
  }
  int64_t difference;
  mover->wraps = wraps;
  if (!varies(finder, before) && linear_difference(arena, before, start_value(finder, mover), &difference) &&
      difference == 0)
    mover->step = step;
}

static int period_of(const Mover *mover) {
  const Mover *other = mover->source;
  for (int period = 1; other && period <= MAX_PERIOD; other = other->source, period++)
    if (other == mover)
      return period;
  return 0;
}

static void classify(Finder *finder) {
  Mover *movers = finder->movers.items;
  int64_t difference;
  for (int i = 0; i < finder->movers.count; i++) {
    movers[i].end = known_value(finder->raiser, movers[i].variable);
    if (movers[i].tried && movers[i].end)
      find_step(finder, &movers[i]);
    for (int k = 0; movers[i].base && movers[i].end && k < finder->movers.count; k++)
      if (k != i && movers[k].base && linear_difference(finder->arena, movers[i].end, movers[k].tried, &difference) &&
          difference == 0)
        movers[i].source = &movers[k];
  }
  for (int i = 0; i < finder->movers.count; i++)
    if (movers[i].tried && movers[i].end && !movers[i].step && expr_is_pure(movers[i].end))
      find_trailing_step(finder, &movers[i]);
}

static void try_body(Finder *finder) {
  Raiser *raiser = finder->raiser;
  SymbolList outer_exits = raiser->exits;
  raiser->exits = (SymbolList){0};
  set_placeholders(finder);
  FOR_EACH (test, finder->tests) {
    if (!tested_flag(test))
      continue;
    PUSH(finder->arena, &raiser->exits, tested_flag(test));
    set_known(raiser, tested_flag(test), expr_bool(finder->arena, false));
  }
  raiser->probes++;
  raise_block(raiser, finder->raw->body);
  raiser->probes--;
  raiser->exits = outer_exits;
  classify(finder);
}

/* The i64 that a steady variable holds after that many iterations. */
static const Expr *value_after(const Finder *finder, const Mover *mover, const Expr *iterations) {
  return index_sum(finder->arena, start_value(finder, mover), 1, index_product(finder->arena, iterations, mover->step),
                   0);
}

static const Expr *iterations_before(const Finder *finder) {
  Arena *arena = finder->arena;
  const Expr *distance = index_sum(arena, expr_read(arena, finder->counter), -1, finder->lo, 0);
  int64_t step;
  if (!expr_is_integer(finder->step, &step))
    return expr_binary(arena, OP_DIVIDE, distance, finder->step);
  return index_floor_divide(arena, step < 0 ? index_sum(arena, expr_index(arena, 0), -1, distance, 0) : distance,
                            step < 0 ? -step : step);
}

static const Expr *value_now(const Finder *finder, const Mover *mover) {
  Arena *arena = finder->arena;
  const Expr *ratio = divide_exactly(&finder->raiser->solver, mover->step, finder->step);
  if (!ratio)
    return value_after(finder, mover, iterations_before(finder));
  return value_after(finder, &(Mover){.start = mover->start, .step = ratio, .wraps = mover->wraps},
                     index_sum(arena, expr_read(arena, finder->counter), -1, finder->lo, 0));
}

static const Expr *in_own_type(const Finder *finder, const Mover *mover, const Expr *value) {
  Scalar scalar = mover->variable->type.scalar;
  return mover->wraps ? expr_cast(finder->arena, scalar, value) : narrow_losslessly(finder->arena, scalar, value);
}

static bool reads_written(const Finder *finder, const Expr *expr) {
  return expr_uses_any(expr, finder->written);
}

static bool is_limit(const Expr *test) {
  return test->kind == EXPR_OP && op_info(test->op)->compares && test->op != OP_EQUAL &&
         scalar_is_integer(test->operands.items[0]->type.scalar);
}

/* The test's two sides, with placeholders. */
static bool try_test(Finder *finder, const Expr *test, const Expr *sides[2]) {
  if (!is_limit(test))
    return false;
  finder->raiser->probes++;
  for (int i = 0; i < 2; i++)
    sides[i] = raise_expr(finder->raiser, test->operands.items[i]);
  finder->raiser->probes--;
  for (int i = 0; i < 2; i++) /* an array must be known as one before its elements can limit a loop */
    if (!expr_is_pure(sides[i]))
      raise_expr(finder->raiser, test->operands.items[i]);
  return (varies(finder, sides[0]) || varies(finder, sides[1])) && !reads_written(finder, sides[0]) &&
         !reads_written(finder, sides[1]);
}

static const Expr *gap_between(const Finder *finder, const Expr *const sides[2]) {
  Raiser *raiser = finder->raiser;
  return index_sum(finder->arena, widen_wrapping(&raiser->solver, raiser->scope, sides[0]), -1,
                   widen_wrapping(&raiser->solver, raiser->scope, sides[1]), 0);
}

static void count_from_zero(Finder *finder) {
  finder->leader = NULL;
  finder->lo = expr_index(finder->arena, 0);
  finder->step = expr_index(finder->arena, 1);
}

/* The counter takes the values of the integer that the test is about, if it is about just one. */
static void choose_counter(Finder *finder, const Expr *gap) {
  Raiser *raiser = finder->raiser;
  count_from_zero(finder);
  for (int i = 0; i < finder->movers.count; i++) {
    const Mover *mover = &finder->movers.items[i];
    if (!mover->step || !expr_uses(gap, mover->placeholder))
      continue;
    finder->counter->name = mover->variable->name;
    int64_t step = 0;
    bool forward = expr_is_integer(mover->step, &step) ? step != 0 && step != INT64_MIN : true;
    if (mover->base || !forward || varies(finder, expr_substitute(finder->arena, gap, mover->placeholder, finder->lo)))
      return;
    const Expr *least = step ? NULL : bound_of(&raiser->solver, raiser->scope, mover->step, BOUND_LOWER, false);
    if (!step && !(least && assume(&raiser->solver, index_sum(finder->arena, least, 0, NULL, -1))))
      return;
    finder->leader = mover;
    finder->lo = start_value(finder, mover);
    finder->step = mover->step;
  }
}

static const Expr *at_counter(const Finder *finder, const Expr *expr) {
  FOR_EACH (mover, finder->movers) {
    if (!mover.step || !expr_uses(expr, mover.placeholder))
      continue;
    const Expr *value = value_now(finder, &mover);
    expr = expr_substitute(finder->arena, expr, mover.placeholder,
                           mover.base ? offset_part(finder->raiser, value) : value);
  }
  return expr;
}

static bool is_downward(const Finder *finder) {
  return finder->step->kind == EXPR_LITERAL && finder->step->value.integer < 0;
}

/* The last counter value for which `gap op 0` has held all along, or NULL. */
static const Expr *solve(Finder *finder, Op op, const Expr *gap) {
  Arena *arena = finder->arena;
  int64_t slope, direction = is_downward(finder) ? -1 : 1;
  const Expr *rest, *zero = expr_index(arena, 0);
  if (varies(finder, gap) || holds_base(finder->raiser, gap) ||
      !linear_split(arena, gap, finder->counter, &slope, &rest) || slope == 0 || slope == INT64_MIN)
    return NULL;
  bool rises = (slope > 0) == (direction > 0);
  int64_t size = slope < 0 ? -slope : slope;
  if (op == OP_NOT_EQUAL && (!exprs_equal(finder->step, expr_index(arena, direction)) ||
                             !divide_exactly(&finder->raiser->solver, rest, expr_index(arena, size))))
    return NULL;
  if (op != OP_NOT_EQUAL && rises != (op == OP_LESS || op == OP_LESS_EQUAL))
    return NULL;
  const Expr *room =
      index_sum(arena, zero, rises ? -1 : 1, rest, op == OP_LESS_EQUAL || op == OP_GREATER_EQUAL ? 0 : -1);
  return index_sum(arena, zero, direction, index_floor_divide(arena, room, size), 0);
}

/* Whether nothing in the test wraps, up to and including the value that ends the loop. */
static bool test_is_exact(Finder *finder, Op op, const Expr *const sides[2], const Expr *gap, const Expr *last) {
  Arena *arena = finder->arena;
  Solver *solver = &finder->raiser->solver;
  bool down = is_downward(finder), is_signed = scalar_is_signed(sides[0]->type.scalar);
  const Expr *past = index_sum(arena, last, 1, finder->step, 0);
  const Expr *end = index_extreme(arena, down ? OP_MIN : OP_MAX, finder->lo, past);
  const Scope *scope = scope_between(arena, finder->raiser->scope,
                                     (Interval){finder->counter, down ? end : finder->lo, down ? finder->lo : end});
  FOR_EACH (mover, finder->movers) {
    if (!mover.wraps || !expr_uses(gap, mover.placeholder))
      continue;
    is_signed = false;
    if (!assume_fits(solver, scope, value_now(finder, &mover), mover.variable->type.scalar))
      return false;
  }
  if (op == OP_NOT_EQUAL && !is_signed) { /* it must not start past its end */
    const Expr *room = down ? index_sum(arena, finder->lo, -1, past, 0) : index_sum(arena, past, -1, finder->lo, 0);
    if (!assume(solver, bound_of(solver, scope, room, BOUND_LOWER, false)))
      return false;
  }
  const Expr *exact = widen_comparison(
      solver, scope, expr_binary(arena, op, at_counter(finder, sides[0]), at_counter(finder, sides[1])));
  int64_t difference;
  return exact &&
         linear_difference(arena, index_sum(arena, exact->operands.items[0], -1, exact->operands.items[1], 0),
                           widen(solver, scope, at_counter(finder, gap)), &difference) &&
         difference == 0;
}

/* `for (; i < end; i++)` runs end - i times in any type, whatever the values. */
static const Expr *last_by_difference(Finder *finder, Op op, const Expr *const sides[2]) {
  Arena *arena = finder->arena;
  const Mover *mover = finder->leader;
  if (!mover || op != OP_LESS || !exprs_equal(sides[0], mover->tried) || varies(finder, sides[1]) ||
      !exprs_equal(mover->step, expr_index(arena, 1)) || sides[0]->type.scalar != SCALAR_U64)
    return NULL;
  count_from_zero(finder);
  const Expr *count = expr_binary(arena, OP_SUBTRACT, expr_binary(arena, OP_MAX, sides[1], mover->start), mover->start);
  count = expr_binary(arena, OP_MIN, count, expr_number(arena, count->type, INT64_MAX));
  return index_sum(arena, expr_cast(arena, SCALAR_I64, count), 0, NULL, -1);
}

/* The test of a `do` is a variable that starts true, and that each iteration leaves as a comparison. */
static const Expr *closing_test(const Finder *finder, const Expr *test) {
  FOR_EACH (mover, finder->movers)
    if (test->kind == EXPR_LOAD && test->symbol == mover.variable && mover.end && varies(finder, mover.end) &&
        exprs_equal(mover.start, expr_bool(finder->arena, true)) && is_limit(mover.end))
      return mover.end;
  return NULL;
}

/* `first` says that nothing but flags comes before the test, so that the source evaluates it at least once. */
static bool limit_by(Finder *finder, const Expr *test, bool first) {
  Solver *solver = &finder->raiser->solver;
  const Expr *sides[2], *closing = closing_test(finder, test);
  if (closing)
    test = closing, first = false, sides[0] = test->operands.items[0], sides[1] = test->operands.items[1];
  if ((!closing && !try_test(finder, test, sides)) || (!first && (expr_may_trap(sides[0]) || expr_may_trap(sides[1]))))
    return false;
  int assumed = solver->margins.count;
  const Expr *gap = gap_between(finder, sides);
  if (!finder->last)
    choose_counter(finder, gap);
  const Expr *last = solve(finder, test->op, widen(solver, finder->raiser->scope, at_counter(finder, gap)));
  if (!last || !test_is_exact(finder, test->op, sides, gap, last)) {
    solver->margins.count = assumed;
    last = finder->last || closing ? NULL : last_by_difference(finder, test->op, sides);
  }
  if (last && closing) /* one more iteration follows the last that passes, and there is always one */
    last = index_extreme(finder->arena, is_downward(finder) ? OP_MIN : OP_MAX,
                         index_sum(finder->arena, last, 1, finder->step, 0), finder->lo);
  finder->last = index_extreme(finder->arena, is_downward(finder) ? OP_MAX : OP_MIN, finder->last, last);
  if (!finder->last)
    count_from_zero(finder);
  return last;
}

static void find_range(Finder *finder) {
  ExprList others = {0};
  bool first = true;
  count_from_zero(finder);
  FOR_EACH (test, finder->tests) {
    if (!limit_by(finder, test, first))
      PUSH(finder->arena, &others, test);
    first &= tested_flag(test) != NULL;
  }
  finder->tests = others;
}

static const Expr *rotated(const Finder *finder, const Mover *mover, const Expr *iterations) {
  Arena *arena = finder->arena;
  int period = period_of(mover);
  const Expr *phase = expr_binary(arena, OP_REMAINDER, iterations, expr_index(arena, period)), *value = NULL;
  for (int turn = period - 1; turn >= 0; turn--) {
    const Mover *holder = mover;
    for (int i = 0; i < turn; i++)
      holder = holder->source;
    value = value ? choose_value(finder->raiser, expr_binary(arena, OP_EQUAL, phase, expr_index(arena, turn)),
                                 holder->start, value)
                  : holder->start;
  }
  return value;
}

/* The object that an irregular pointer stays in, as far as the trial shows. NULL if it is never set. */
static const Expr *lasting_base(const Finder *finder, const Mover *mover) {
  Raiser *raiser = finder->raiser;
  if (!is_pointer_variable(mover->variable) || !mover->end)
    return NULL;
  const Expr *base = base_part(raiser, mover->end);
  bool stays = mover->base ? exprs_equal(base, mover->base) && !period_of(mover)
                           : object_at(raiser, base) && !symbols_contain(raiser->wanderers, mover->variable);
  return stays ? base : lost_pointer(raiser, finder->raw->location);
}

static void enter_iteration(Finder *finder) {
  Raiser *raiser = finder->raiser;
  for (int i = 0; i < finder->movers.count; i++) {
    const Mover *mover = &finder->movers.items[i];
    if (mover->step)
      set_known(raiser, mover->variable, in_own_type(finder, mover, value_now(finder, mover)));
    else if (period_of(mover))
      set_known(raiser, mover->variable, rotated(finder, mover, iterations_before(finder)));
    else
      forget_value(raiser, mover->variable, lasting_base(finder, mover));
  }
}

/* The trial saw only the first iteration's objects. */
static void check_bases(Finder *finder) {
  Raiser *raiser = finder->raiser;
  for (int i = 0; i < finder->movers.count; i++) {
    const Mover *mover = &finder->movers.items[i];
    const Expr *base = period_of(mover) ? NULL : lasting_base(finder, mover),
               *end = known_value(raiser, mover->variable);
    if (base && end && object_at(raiser, base) && !exprs_equal(base, base_part(raiser, end))) {
      if (!mover->base)
        PUSH(finder->arena, &raiser->wanderers, mover->variable);
      else
        note_defect(raiser, finder->raw->location,
                    "`%s` moves from one array to another in this loop; keep it in one, or "
                    "choose the array inside the loop",
                    mover->variable->name);
      raiser->learnt |= !mover->base;
    }
  }
}

/* Whether every iteration leaves the same integer in it, as in the counter of an inner loop. */
static bool is_reset(const Finder *finder, const Mover *mover) {
  return mover->tried && mover->end && !mover->base && expr_is_pure(mover->end) && !varies(finder, mover->end);
}

static void leave_loop(Finder *finder) {
  Arena *arena = finder->arena;
  Raiser *raiser = finder->raiser;
  const Expr *count = NULL;
  int64_t step;
  if (finder->last && finder->tests.count == 0 && expr_is_pure(finder->last) && expr_is_integer(finder->step, &step)) {
    const Expr *room = step < 0 ? index_sum(arena, finder->lo, -1, finder->last, 0)
                                : index_sum(arena, finder->last, -1, finder->lo, 0);
    count =
        count_or_zero(arena, index_sum(arena, index_floor_divide(arena, room, step < 0 ? -step : step), 0, NULL, 1));
  }
  for (int i = 0; i < finder->movers.count; i++) {
    const Mover *mover = &finder->movers.items[i];
    Location location = finder->raw->location;
    if (count && mover->step)
      assign_variable(raiser, mover->variable, in_own_type(finder, mover, value_after(finder, mover, count)), location);
    else if (count && is_reset(finder, mover))
      assign_variable(
          raiser, mover->variable,
          choose_value(raiser, expr_binary(arena, OP_GREATER, count, expr_index(arena, 0)), mover->end, mover->start),
          location);
    else if (count && period_of(mover))
      assign_variable(raiser, mover->variable, rotated(finder, mover, count), location);
    else
      forget_value(raiser, mover->variable, lasting_base(finder, mover));
  }
}

static ReductionList raise_reductions(Raiser *raiser, ReductionList raw) {
  ReductionList raised = {0};
  FOR_EACH (reduction, raw) {
    if (reduction.symbol->kind != SYMBOL_VARIABLE || is_pointer_variable(reduction.symbol)) {
      Object *object = object_at(raiser, raise_expr(raiser, expr_read(raiser->arena, reduction.symbol)));
      reduction.symbol = !object ? NULL : object->cell && !object->indexed ? &object->cell->symbol : &object->memory;
    }
    if (reduction.symbol)
      PUSH(raiser->arena, &raised, reduction);
  }
  return raised;
}

static Stmt *loop_for(Finder *finder) {
  Arena *arena = finder->arena;
  const Expr *hi = !finder->last         ? expr_index(arena, INT64_MAX)
                   : is_downward(finder) ? finder->last
                                         : index_sum(arena, finder->last, 0, NULL, 1);
  Expr *range = expr_range(arena, finder->lo, hi);
  range->operands.items[RANGE_STEP] = finder->step;
  range->inclusive = is_downward(finder);
  Stmt *loop = stmt_new(arena, STMT_FOR, finder->raw->location);
  loop->symbol = finder->counter;
  loop->value = range;
  loop->loop = finder->raw->loop;
  loop->loop.reductions = raise_reductions(finder->raiser, loop->loop.reductions);
  return loop;
}

static void raise_iteration(Finder *finder, Stmt *loop) {
  Raiser *raiser = finder->raiser;
  Arena *arena = finder->arena;
  const Scope *outer = raiser->scope;
  SymbolList exits = raiser->exits;
  raiser->exits = (SymbolList){0};
  raiser->scope = scope_in_loop(arena, outer, loop);
  enter_iteration(finder);
  FOR_EACH (test, finder->tests) {
    const Expr *condition = raise_expr(raiser, test);
    if (!exprs_equal(condition, expr_bool(arena, true)))
      loop->condition = expr_join(arena, OP_AND, loop->condition, condition);
    raiser->scope = scope_given(arena, raiser->scope, condition, true);
    if (tested_flag(test))
      set_known(raiser, tested_flag(test), expr_bool(arena, false));
  }
  loop->body = raise_block(raiser, finder->raw->body);
  check_bases(finder);
  raiser->scope = outer;
  raiser->exits = exits;
}

void raise_loop(Raiser *raiser, const Stmt *raw) {
  Arena *arena = raiser->arena;
  Finder finder = {.raiser = raiser, .arena = arena, .raw = raw, .counter = CLONE(arena, Symbol, raw->symbol)};
  expr_flatten(arena, raw->condition, OP_AND, &finder.tests);
  find_movers(&finder);
  Knowledge before = raiser->known;
  PUSH(arena, &raiser->loops, raw);
  raiser->known = copy_knowledge(arena, before);
  try_body(&finder);
  raiser->known = copy_knowledge(arena, before);
  set_placeholders(&finder);
  find_range(&finder);

  raiser->known = copy_knowledge(arena, before);
  Stmt *loop = loop_for(&finder);
  raise_iteration(&finder, loop);
  raiser->loops.count--;
  raiser->known = before;
  emit_raised(raiser, loop);
  leave_loop(&finder);
  if (raw_symbol(raw->symbol)->seeds.count > 0)
    PUSH(arena, &raiser->seeds, (LoopSeeds){finder.counter, raw_symbol(raw->symbol)->seeds});
}
