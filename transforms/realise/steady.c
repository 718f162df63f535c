#include "transforms/realise/steady.h"

#include "transforms/realise/tile.h"

static Interval lane_interval(Arena *arena, const Stmt *loop) {
  return (Interval){loop->symbol, expr_index(arena, 0), expr_index(arena, lane_count(loop) - 1)};
}

static bool names_lane(IntervalList lanes, const Expr *expr) {
  FOR_EACH (lane, lanes)
    if (expr_uses(expr, lane.symbol))
      return true;
  return false;
}

bool place_varies(Place place, const Expr *expr) {
  return place.lanes.count > 0 &&
         (!expr_is_pure(expr) || names_lane(place.lanes, expr) || expr_uses_any(expr, place.varying));
}

Place place_in_loop(Place place, const Stmt *loop) {
  Arena *arena = place.facts.arena;
  place.facts = facts_in_loop(place.facts, loop);
  place.loops.capacity = place.lanes.capacity = place.varying.capacity = 0;
  if (place_varies(place, loop->value))
    PUSH(arena, &place.varying, loop->symbol);
  if (is_lockstep_loop(loop))
    PUSH(arena, &place.lanes, lane_interval(arena, loop));
  if (!is_lane_loop(loop))
    PUSH(arena, &place.loops, loop);
  return place;
}

Place place_after_let(Place place, const Stmt *let) {
  place.facts = facts_after_let(place.facts, let->symbol, let->value);
  place.varying.capacity = 0;
  if (place_varies(place, let->value))
    PUSH(place.facts.arena, &place.varying, let->symbol);
  return place;
}

typedef struct {
  Place place;         /* with the lanes of the loops inside, and with all else that they declare as varying */
  const Symbol *split; /* the counter whose range may be narrowed */
  bool may_test;
  Facts tested, ranged, assumed; /* the place's facts with the test so far, the range so far, and both */
  Steady steady;
} Search;

/* One way that a guard can go. */
typedef struct {
  const Expr *margin; /* at least 0 where it goes this way in every lane; NULL if that cannot be said */
  const Expr *value;
  int length; /* see run_length */
  bool rare;  /* it lasts for an iteration or two of a longer loop, if at all */
} Outcome;

enum { LENGTH_NEVER, LENGTH_BRIEF, LENGTH_SHORT, LENGTH_LONG, LENGTH_UNBOUNDED };

/* How far the facts let the counter be from the start of its loop, or from the end, as a rank from LENGTH_BRIEF up. */
static int run_length(Facts facts, const Stmt *loop, bool from_start) {
  static const int64_t limits[LENGTH_UNBOUNDED] = {0, 2, 8, 64};
  const Expr *counter = expr_read(facts.arena, loop->symbol), *const *range = loop->value->operands.items;
  int length = LENGTH_UNBOUNDED;
  while (length > LENGTH_BRIEF && (from_start ? facts_order(facts, counter, 1 - limits[length - 1], range[RANGE_LO])
                                              : facts_order(facts, range[RANGE_HI], -limits[length - 1], counter)))
    length--;
  return length;
}

/* Measures an outcome in iterations of the innermost loop that it names. */
static Outcome measured(const Search *search, Outcome way) {
  Arena *arena = search->assumed.arena;
  Linear margin = linear_of(arena, way.margin);
  const Stmt *loop = NULL;
  FOR_EACH (candidate, search->place.loops)
    if (expr_uses(way.margin, candidate->symbol))
      loop = candidate;
  int64_t slope = loop ? margin_slope(margin, loop->symbol) : 0;
  if (facts_prove(search->assumed, margin_negate(arena, margin)))
    return way;
  way.length = LENGTH_UNBOUNDED;
  if (slope != 0)
    way.length = run_length(facts_given(search->assumed, margin_holds(arena, margin), true), loop, slope < 0);
  way.rare = way.length == LENGTH_BRIEF && run_length(search->assumed, loop, slope < 0) > LENGTH_BRIEF;
  return way;
}

static Outcome outcome(const Search *search, Linear margin, const Expr *value) {
  Arena *arena = search->assumed.arena;
  const Expr *least = expr_bound(arena, linear_expr(arena, margin), search->place.lanes, BOUND_LOWER);
  int64_t slope;
  if (!least || (search->split && !linear_split(arena, least, search->split, &slope, NULL)))
    return (Outcome){.rare = true};
  return measured(search, (Outcome){simplify_index(arena, least), value, LENGTH_NEVER, .rare = true});
}

static void decide(Search *search, const Expr *guard, Outcome way) {
  Arena *arena = search->assumed.arena;
  Steady *steady = &search->steady;
  if (way.length == LENGTH_NEVER)
    return;
  Linear margin = linear_of(arena, way.margin);
  int64_t slope = margin_slope(margin, search->split);
  if (slope == 0 && !search->may_test)
    return;
  PUSH(arena, &steady->decisions, (Decision){guard, way.value, .tested = slope == 0});
  Facts *facts = slope == 0 ? &search->tested : &search->ranged;
  if (facts_prove(*facts, margin))
    return;
  const Expr *holds = margin_holds(arena, margin);
  *facts = facts_given(*facts, holds, true);
  search->assumed = facts_given(search->assumed, holds, true);
  if (slope == 0)
    steady->test = expr_join(arena, OP_AND, steady->test, holds);
  else if (slope > 0)
    steady->lo = expr_join(arena, OP_MAX, steady->lo, margin_limit(arena, margin, search->split));
  else {
    margin.constant -= slope; /* the end is one past the last */
    steady->hi = expr_join(arena, OP_MIN, steady->hi, margin_limit(arena, margin, search->split));
  }
}

/* The longer way wins. Between equals, only a guard with nothing on its other side is worth deciding. */
static void choose(Search *search, const Expr *guard, Outcome first, Outcome second, bool prefer_first) {
  if (first.length != second.length || prefer_first)
    decide(search, guard, first.length >= second.length ? first : second);
}

static bool is_candidate(const Search *search, const Expr *expr) {
  const Expr *left = expr->operands.items[0], *right = expr->operands.items[1];
  if (!facts_is_index(search->place.facts, left) || !facts_is_index(search->place.facts, right) ||
      expr_uses_any(expr, search->place.varying))
    return false;
  /* A guard that is the same in all lanes and iterations is a predictable branch, and not worth a version. */
  return (search->split && expr_uses(expr, search->split)) ||
         (search->may_test && names_lane(search->place.lanes, expr));
}

static void consider(Search *search, const Expr *expr, bool skips_work) {
  Arena *arena = search->assumed.arena;
  const Expr *left = expr->operands.items[0], *right = expr->operands.items[1];
  Linear rise = linear_add(arena, linear_of(arena, right), -1, linear_of(arena, left)), margin;
  Linear fall = linear_add(arena, (Linear){0}, -1, rise);
  if (facts_margin(search->place.facts, expr, &margin)) {
    Outcome holds = outcome(search, margin, expr_bool(arena, true));
    /* A length is only an upper bound, so it takes good evidence to bet on the side that does no work. */
    if (skips_work && !holds.rare)
      decide(search, expr, holds);
    else
      choose(search, expr, holds, outcome(search, margin_negate(arena, margin), expr_bool(arena, false)), skips_work);
  } else if (expr->op == OP_MIN || expr->op == OP_MAX) {
    bool least = expr->op == OP_MIN;
    choose(search, expr, outcome(search, least ? rise : fall, left), outcome(search, least ? fall : rise, right),
           false);
  } else {
    const Expr *unequal = expr_bool(arena, expr->op == OP_NOT_EQUAL);
    choose(search, expr, outcome(search, margin_negate(arena, rise), unequal),
           outcome(search, margin_negate(arena, fall), unequal), false);
  }
}

static bool is_guard(const Expr *expr) {
  return expr->kind == EXPR_OP && (op_info(expr->op)->compares || expr->op == OP_MIN || expr->op == OP_MAX);
}

/* Outside conditions and subscripts, only the names that shape the loops are known to be small. */
static bool shapes_loops(const Search *search, const Expr *expr) {
  FOR_EACH (operand, expr->operands)
    if (!shapes_loops(search, operand))
      return false;
  if (expr->kind != EXPR_NAME || names_lane(search->place.lanes, expr))
    return true;
  FOR_EACH (loop, search->place.loops)
    if (loop->loop.scheduled && (loop->symbol == expr->symbol || expr_uses(loop->value, expr->symbol)))
      return true;
  return false;
}

static void search_expr(Search *search, const Expr *expr, bool indexing) {
  if (!expr)
    return;
  if (is_guard(expr) && is_candidate(search, expr) && (indexing || shapes_loops(search, expr)))
    consider(search, expr, false);
  FOR_EACH (operand, expr->operands)
    search_expr(search, operand, indexing || expr->kind == EXPR_LOAD);
}

static void search_condition(Search *search, const Stmt *stmt) {
  ExprList conjuncts = {0};
  expr_flatten(search->assumed.arena, stmt->condition, OP_AND, &conjuncts);
  FOR_EACH (conjunct, conjuncts)
    if (is_guard(conjunct) && is_candidate(search, conjunct))
      consider(search, conjunct, stmt->otherwise.count == 0);
    else
      search_expr(search, conjunct, true);
}

static void search_block(Search *search, Block block) {
  Arena *arena = search->assumed.arena;
  FOR_EACH (stmt, block) {
    IntervalList lanes = search->place.lanes;
    if (stmt->kind == STMT_IF)
      search_condition(search, stmt);
    if (stmt->kind != STMT_FOR) {
      search_expr(search, stmt->value, false);
      search_expr(search, stmt->target, false);
    }
    if (is_lane_loop(stmt))
      PUSH(arena, &search->place.lanes, lane_interval(arena, stmt));
    else if (stmt->symbol)
      PUSH(arena, &search->place.varying, stmt->symbol);
    search_block(search, stmt->body);
    search_block(search, stmt->otherwise);
    search->place.lanes = lanes;
  }
}

static Steady find_steady(Place place, const Symbol *split, bool may_test, Block block) {
  Search search = {.place = place, .split = split, .may_test = may_test};
  search.tested = search.ranged = search.assumed = place.facts;
  search.place.lanes.capacity = search.place.varying.capacity = 0;
  search_block(&search, block);
  return search.steady;
}

Steady steady_iterations(Place place, const Stmt *loop, bool may_test) {
  return find_steady(place_in_loop(place, loop), loop->symbol, may_test, loop->body);
}

Steady steady_tile(Place place, const Stmt *loop) {
  return find_steady(place, NULL, true, block_of(place.facts.arena, loop));
}

static const Expr *apply_decision(Rewriter *rewriter, const Expr *expr) {
  const Steady *steady = rewriter->context;
  if (is_guard(expr))
    FOR_EACH (decision, steady->decisions)
      if (decision.from == expr)
        return rewrite_expr(rewriter, decision.to);
  return NULL;
}

Block steady_block(Arena *arena, Steady steady, bool passed, Block block) {
  Steady known = {0};
  FOR_EACH (decision, steady.decisions)
    if (passed || !decision.tested)
      PUSH(arena, &known.decisions, decision);
  return rewrite_block(&(Rewriter){.arena = arena, .expr = apply_decision, .context = &known}, block);
}
