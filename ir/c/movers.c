/* How a loop's variables move from one iteration to the next. */
#include "ir/c/finder.h"

enum { MAX_PERIOD = 4 };

const Symbol *tested_flag(const Expr *test) {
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

void find_movers(Finder *finder) {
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

bool names_placeholder(const Finder *finder, const Expr *expr) {
  return expr_uses_any(expr, finder->placeholders);
}

void set_placeholders(Finder *finder) {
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
  return expr_is_pure(step) && !names_placeholder(finder, step) && !holds_base(finder->raiser, step) ? step : NULL;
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

const Expr *start_value(const Finder *finder, const Mover *mover) {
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
    if (names_placeholder(finder, index_sum(arena, end, -1, expr_read(arena, other.placeholder), 0)))
      return;
    const Expr *first = other.base ? offset_part(raiser, other.start) : start_value(finder, &other);
    before = expr_substitute(arena, end, other.placeholder, index_sum(arena, first, -1, other.step, 0));
    step = other.step, wraps = other.wraps;
  }
  int64_t difference;
  mover->wraps = wraps;
  if (!names_placeholder(finder, before) && linear_difference(arena, before, start_value(finder, mover), &difference) &&
      difference == 0)
    mover->step = step;
}

int period_of(const Mover *mover) {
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

void try_body(Finder *finder) {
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
