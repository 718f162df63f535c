#include "transforms/realise/tile.h"

/* Eliminating a counter multiplies the margins' number, and their sizes. */
enum { MAX_MARGINS = 24, MAX_SLOPE = 1024 };

int64_t margin_slope(Linear margin, const Symbol *counter) {
  FOR_EACH (term, margin.terms)
    if (term.atom->kind == EXPR_NAME && term.atom->symbol == counter)
      return term.coefficient;
  return 0;
}

static Linear without(Arena *arena, Linear margin, const Symbol *counter) {
  return linear_add(arena, margin, -margin_slope(margin, counter), linear_of(arena, expr_read(arena, counter)));
}

const Expr *margin_limit(Arena *arena, Linear margin, const Symbol *counter) {
  int64_t slope = margin_slope(margin, counter);
  Linear rest = without(arena, margin, counter);
  if (slope > 0)
    rest = linear_add(arena, (Linear){.constant = slope - 1}, -1, rest);
  return expr_binary(arena, OP_FLOOR_DIVIDE, linear_expr(arena, rest), expr_index(arena, slope < 0 ? -slope : slope));
}

const Expr *margin_holds(Arena *arena, Linear margin) {
  Linear sides[2] = {{0}, {0}};
  FOR_EACH (term, margin.terms)
    PUSH(arena, &sides[term.coefficient > 0].terms,
         (Term){term.coefficient > 0 ? term.coefficient : -term.coefficient, term.atom});
  sides[margin.constant > 0].constant = margin.constant > 0 ? margin.constant : -margin.constant;
  return expr_binary(arena, OP_LESS_EQUAL, linear_expr(arena, sides[0]), linear_expr(arena, sides[1]));
}

static bool is_linear_in_lanes(const Tile *tile, Linear margin) {
  FOR_EACH (term, margin.terms)
    FOR_EACH (loop, tile->lanes)
      if (expr_uses(term.atom, loop->symbol) &&
          (term.atom->kind != EXPR_NAME || term.coefficient > MAX_SLOPE || term.coefficient < -MAX_SLOPE))
        return false;
  return true;
}

bool tile_read(Facts facts, const Stmt *loop, Tile *tile) {
  Arena *arena = facts.arena;
  *tile = (Tile){.facts = facts, .body = block_of(arena, loop)};
  for (; tile->body.count == 1; tile->body = tile->body.items[0]->body) {
    const Stmt *stmt = tile->body.items[0];
    if (is_lockstep_loop(stmt)) {
      PUSH(arena, &tile->lanes, stmt);
      tile->facts = facts_in_loop(tile->facts, stmt);
    } else if (stmt->kind == STMT_IF && stmt->otherwise.count == 0) {
      tile->guard = expr_join(arena, OP_AND, tile->guard, stmt->condition);
    } else {
      break;
    }
  }
  ExprList conjuncts = {0};
  if (tile->guard)
    expr_flatten(arena, tile->guard, OP_AND, &conjuncts);
  FOR_EACH (conjunct, conjuncts) {
    Linear margin;
    if (!facts_margin(tile->facts, conjunct, &margin) || !is_linear_in_lanes(tile, margin))
      return false;
    PUSH(arena, &tile->margins, margin);
  }
  return true;
}

/* Whether two counters only ever occur as the digits of one number, as a jam copy and its vector lane do. */
static bool are_digits(MarginList margins, const Stmt *high, const Stmt *low) {
  FOR_EACH (margin, margins)
    if (margin_slope(margin, high->symbol) != lane_count(low) * margin_slope(margin, low->symbol))
      return false;
  return true;
}

static void add_range(Arena *arena, MarginList *margins, const Symbol *counter, int64_t count) {
  Linear value = linear_of(arena, expr_read(arena, counter));
  PUSH(arena, margins, value);
  PUSH(arena, margins, linear_add(arena, (Linear){.constant = count - 1}, -1, value));
}

/* Fourier-Motzkin elimination, which is exact over the integers where one of each pair has a slope of 1 or -1. */
static bool eliminate(const Tile *tile, MarginList *margins, const Symbol *counter) {
  Arena *arena = tile->facts.arena;
  MarginList rest = {0};
  FOR_EACH (lower, *margins) {
    int64_t rise = margin_slope(lower, counter);
    if (rise == 0)
      PUSH(arena, &rest, lower);
    FOR_EACH (upper, *margins) {
      int64_t fall = -margin_slope(upper, counter);
      if (rise <= 0 || fall <= 0)
        continue;
      Linear both = linear_add(arena, linear_add(arena, (Linear){0}, fall, lower), rise, upper);
      if ((rise > 1 && fall > 1) || !is_linear_in_lanes(tile, both) ||
          !facts_is_index(tile->facts, linear_expr(arena, both)))
        return false;
      if (!facts_prove(tile->facts, both))
        PUSH(arena, &rest, both);
    }
  }
  *margins = rest;
  return rest.count <= MAX_MARGINS;
}

bool tile_project(const Tile *tile, const Expr *user, MarginList *margins) {
  Arena *arena = tile->facts.arena;
  *margins = (MarginList){0};
  FOR_EACH (margin, tile->margins)
    PUSH(arena, margins, margin);
  for (int i = tile->lanes.count - 1; i >= 0; i--) {
    const Stmt *loop = tile->lanes.items[i], *outer = i > 0 ? tile->lanes.items[i - 1] : NULL;
    int64_t count = lane_count(loop);
    if (expr_uses(user, loop->symbol))
      continue;
    if (outer && !expr_uses(user, outer->symbol) && are_digits(*margins, outer, loop)) {
      FOR_EACH (margin, *margins)
        margins->items[margin_index] = without(arena, margin, outer->symbol);
      count *= lane_count(outer);
      i--;
    }
    add_range(arena, margins, loop->symbol, count);
    if (!eliminate(tile, margins, loop->symbol))
      return false;
  }
  return true;
}
