/* Raises one loop: its range, its body, and what its variables hold in each iteration and afterwards. */
#include "ir/c/finder.h"

static const Expr *in_own_type(const Finder *finder, const Mover *mover, const Expr *value) {
  Scalar scalar = mover->variable->type.scalar;
  return mover->wraps ? expr_cast(finder->arena, scalar, value) : narrow_losslessly(finder->arena, scalar, value);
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
  return mover->tried && mover->end && !mover->base && expr_is_pure(mover->end) &&
         !names_placeholder(finder, mover->end);
}

/* Negative if the range is empty by far, and NULL if it is not known. */
static const Expr *count_in_range(const Finder *finder) {
  Arena *arena = finder->arena;
  int64_t step;
  if (!finder->last || !expr_is_pure(finder->last) || !expr_is_integer(finder->step, &step))
    return NULL;
  const Expr *room =
      step < 0 ? index_sum(arena, finder->lo, -1, finder->last, 0) : index_sum(arena, finder->last, -1, finder->lo, 0);
  return index_sum(arena, index_floor_divide(arena, room, step < 0 ? -step : step), 0, NULL, 1);
}

/* The iterations of a loop that nothing stops early but the kernel's leaving; else NULL. */
static const Expr *full_count(const Finder *finder) {
  FOR_EACH (test, finder->tests)
    if (!tested_flag(test) || tested_flag(test) != left_flag(finder->raiser))
      return NULL;
  const Expr *count = count_in_range(finder);
  return count ? count_or_zero(finder->arena, count) : NULL;
}

static void track_rotations(const Finder *finder) {
  for (int i = 0; i < finder->movers.count; i++) {
    const Mover *mover = &finder->movers.items[i];
    ExprList starts = {0};
    for (const Mover *other = mover; starts.count < period_of(mover); other = other->source)
      PUSH(finder->arena, &starts, other->start);
    if (starts.count > 0)
      track_pointer(finder->raiser, mover->variable, mover->start, starts);
  }
}

static void leave_loop(Finder *finder) {
  Arena *arena = finder->arena;
  Raiser *raiser = finder->raiser;
  const Expr *full = full_count(finder);
  for (int i = 0; i < finder->movers.count; i++) {
    const Mover *mover = &finder->movers.items[i];
    /* The fallback reads the caller's memory as the kernel left it. */
    const Expr *count = finder->tests.count > 0 && mover->variable->kind == SYMBOL_REFERENCE ? NULL : full;
    const Expr *tracked = !count && period_of(mover) ? tracked_value(raiser, mover->variable) : NULL;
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
    else if (tracked)
      set_known(raiser, mover->variable, tracked);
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
  Expr *range = expr_range_by(arena, finder->lo, hi, finder->step, is_downward(finder));
  Stmt *loop = stmt_new(arena, STMT_FOR, finder->raw->location);
  loop->symbol = finder->counter;
  loop->value = range;
  loop->loop = finder->raw->loop;
  loop->loop.reductions = raise_reductions(finder->raiser, loop->loop.reductions);
  return loop;
}

static const Nest *nest_for(const Finder *finder) {
  Arena *arena = finder->arena;
  Raiser *raiser = finder->raiser;
  Nest nest = {.outer = raiser->nest, .counter = finder->counter, .home = raiser->out};
  const Expr *count = count_in_range(finder);
  if (count && is_invariant(&raiser->solver, count))
    nest.count = count, nest.iteration = iterations_before(finder);
  return CLONE(arena, Nest, &nest);
}

static void raise_iteration(Finder *finder, Stmt *loop) {
  Raiser *raiser = finder->raiser;
  Arena *arena = finder->arena;
  const Scope *outer = raiser->scope;
  SymbolList exits = raiser->exits;
  raiser->exits = (SymbolList){0};
  raiser->scope = scope_in_loop(arena, outer, loop);
  raiser->nest = nest_for(finder);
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
  raiser->nest = raiser->nest->outer;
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
  int trackers = raiser->trackers.count;
  track_rotations(&finder);
  raise_iteration(&finder, loop);
  raiser->loops.count--;
  raiser->nests_passed += raiser->loops.count == 0;
  raiser->known = before;
  emit_raised(raiser, loop);
  leave_loop(&finder);
  raiser->trackers.count = trackers;
  if (raw_symbol(raw->symbol)->seeds.count > 0)
    PUSH(arena, &raiser->seeds, (LoopSeeds){finder.counter, raw_symbol(raw->symbol)->seeds});
}
