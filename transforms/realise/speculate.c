/* Lets the edge of a register tile run its inner loops as a full tile does, with no branch.
 *
 *   for r in 0 .. 6 jam { if i + r < m {        for r in 0 .. 6 jam { let safe = min(r, m - i - 1)
 *     var c = C[i + r]                            var c = C[i + safe]
 *     for p in .. { c += A[i + r][p] }     =>     for p in .. { c += A[i + safe][p] }
 *     C[i + r] = c }}                             if i + r < m { C[i + r] = c } }
 *
 * Lanes beyond the edge compute too, but only into their own variables, and read only elements that a lane within it
 * reads: a jam counter is clamped, and a vector load is masked by just what its own subscripts need. */
#include "transforms/realise/tile.h"

typedef struct {
  Tile tile;
  SymbolList own;     /* the variables of the tile's body */
  SymbolList unknown; /* those, and the values that are computed from them or from memory */
  SymbolList varying; /* those, the lane counters, and the values that are computed from them */
  Block prelude;      /* clamps and masks, which no loop changes */
  bool diverged;      /* under a condition that lanes may disagree on, where nothing may trap */
  bool failed;
} Speculator;

static const Expr *in_prelude(Speculator *speculator, const char *name, const Expr *value) {
  value = simplify_given(speculator->tile.facts, value);
  FOR_EACH (let, speculator->prelude)
    if (exprs_equal(let->value, value))
      return expr_read(speculator->tile.facts.arena, let->symbol);
  return block_bind(speculator->tile.facts.arena, &speculator->prelude, name, value);
}

static int lanes_named(const Tile *tile, Linear margin) {
  int count = 0;
  FOR_EACH (loop, tile->lanes)
    count += margin_slope(margin, loop->symbol) != 0;
  return count;
}

/* The counter brought within the margins on it, which then leave the list. NULL if one names another lane too. */
static const Expr *clamp(const Tile *tile, MarginList *margins, const Symbol *counter) {
  Arena *arena = tile->facts.arena;
  const Expr *clamped = expr_read(arena, counter);
  MarginList rest = {0};
  FOR_EACH (margin, *margins) {
    int64_t slope = margin_slope(margin, counter);
    if (slope == 0)
      PUSH(arena, &rest, margin);
    else if (lanes_named(tile, margin) > 1)
      return NULL;
    else
      clamped = expr_binary(arena, slope > 0 ? OP_MAX : OP_MIN, clamped, margin_limit(arena, margin, counter));
  }
  *margins = rest;
  return clamped;
}

static const Expr *safe_load(Speculator *speculator, const Expr *load) {
  const Tile *tile = &speculator->tile;
  Arena *arena = tile->facts.arena;
  MarginList margins;
  if (!tile_project(tile, load, &margins)) {
    speculator->failed = true;
    return load;
  }
  FOR_EACH (loop, tile->lanes) {
    bool wanted = is_loop(loop, LOOP_JAM) && expr_uses(load, loop->symbol);
    const Expr *clamped = wanted ? clamp(tile, &margins, loop->symbol) : NULL;
    if (clamped)
      load = expr_substitute(arena, load, loop->symbol, in_prelude(speculator, "safe", clamped));
  }
  const Expr *inside = NULL;
  FOR_EACH (margin, margins)
    if (lanes_named(tile, margin) > 0)
      inside = expr_join(arena, OP_AND, inside, margin_holds(arena, margin));
  if (!inside)
    return load;
  return expr_ternary(arena, OP_SELECT, in_prelude(speculator, "inside", inside), load,
                      expr_number(arena, load->type, 0));
}

static bool is_uniform(const Speculator *speculator, const Expr *expr) {
  return expr_is_pure(expr) && !expr_uses_any(expr, speculator->varying);
}

static bool names_only_counters(const Speculator *speculator, ExprList subscripts) {
  FOR_EACH (subscript, subscripts)
    if (!expr_is_total(subscript) || expr_uses_any(subscript, speculator->unknown))
      return false;
  return true;
}

static const Expr *speculate_expr(Rewriter *rewriter, const Expr *expr) {
  Speculator *speculator = rewriter->context;
  speculator->failed |= speculator->diverged && expr_may_trap(expr);
  if (expr->kind == EXPR_LOAD && symbols_contain(speculator->own, expr->symbol)) {
    FOR_EACH (subscript, expr->operands)
      speculator->failed |= !is_uniform(speculator, subscript);
    return expr;
  }
  if (expr->kind == EXPR_LOAD) {
    speculator->failed |= !names_only_counters(speculator, expr->operands);
    return speculator->failed || expr->operands.count == 0 ? expr : safe_load(speculator, expr);
  }
  if (expr->kind != EXPR_OP)
    return expr;
  const Expr *const *operands = expr->operands.items;
  if (expr_is_conditional(expr))
    speculator->failed |=
        !is_uniform(speculator, operands[0]) && (expr_may_trap(operands[1]) || expr_may_trap(LAST(expr->operands)));
  if (op_divides(expr->op) && scalar_is_integer(expr->type.scalar))
    speculator->failed |= !is_uniform(speculator, operands[1]);
  return NULL;
}

static void note_declaration(Speculator *speculator, const Stmt *stmt) {
  Arena *arena = speculator->tile.facts.arena;
  if (stmt->kind == STMT_VAR)
    PUSH(arena, &speculator->own, stmt->symbol);
  if (stmt->kind == STMT_VAR || (stmt->kind == STMT_LET && !is_uniform(speculator, stmt->value))) {
    PUSH(arena, &speculator->unknown, stmt->symbol);
    PUSH(arena, &speculator->varying, stmt->symbol);
  }
}

static bool speculate_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Speculator *speculator = rewriter->context;
  if (stmt->kind == STMT_ASSIGN)
    speculator->failed |= !symbols_contain(speculator->own, stmt->target->symbol);
  if (stmt->kind == STMT_FOR)
    speculator->failed |=
        !is_uniform(speculator, stmt->value) || (stmt->condition && !is_uniform(speculator, stmt->condition));
  if (stmt->kind == STMT_VAR)
    FOR_EACH (extent, stmt->symbol->extents)
      speculator->failed |= !is_uniform(speculator, extent);
  note_declaration(speculator, stmt);
  Stmt header = *stmt;
  header.body = header.otherwise = (Block){0};
  Stmt *copy = rewrite_children(rewriter, &header);
  bool diverged = speculator->diverged;
  speculator->diverged |= stmt->condition && !is_uniform(speculator, stmt->condition);
  copy->body = rewrite_block(rewriter, stmt->body);
  copy->otherwise = rewrite_block(rewriter, stmt->otherwise);
  speculator->diverged = diverged;
  /* Stray bits may be denormal numbers, which are slow. */
  copy->undefined = stmt->undefined && stmt->symbol->extents.count > 0;
  PUSH(rewriter->arena, out, copy);
  return true;
}

/* What cannot run beyond the edge stays under the guard. False if the tile would gain nothing. */
static bool speculate_body(Speculator *speculator, Block *body) {
  Arena *arena = speculator->tile.facts.arena;
  Rewriter rewriter = {.arena = arena, .expr = speculate_expr, .stmt = speculate_stmt, .context = speculator};
  bool gained = false;
  FOR_EACH (stmt, speculator->tile.body) {
    Block attempt = {0};
    speculator->failed = false;
    rewrite_stmt(&rewriter, stmt, &attempt);
    if (speculator->failed && (stmt->kind == STMT_LET || stmt->kind == STMT_VAR))
      return false;
    gained |= !speculator->failed && stmt->kind == STMT_FOR && !is_lane_loop(stmt);
    block_append(arena, body,
                 speculator->failed ? guarded(arena, speculator->tile.guard, block_of(arena, stmt)) : attempt);
  }
  return gained;
}

Block speculate_tile(Facts facts, const Stmt *loop) {
  Arena *arena = facts.arena;
  Speculator speculator = {0};
  const Tile *tile = &speculator.tile;
  MarginList occupied;
  Block body = {0};
  bool jammed = false;
  if (!tile_read(facts, loop, &speculator.tile) || !tile->guard)
    return block_of(arena, loop);
  FOR_EACH (lanes, tile->lanes) {
    PUSH(arena, &speculator.varying, lanes->symbol);
    jammed |= is_loop(lanes, LOOP_JAM);
  }
  if (!jammed || !tile_project(tile, NULL, &occupied) || !speculate_body(&speculator, &body))
    return block_of(arena, loop);
  block_append(arena, &speculator.prelude, body);
  body = speculator.prelude;
  for (int i = tile->lanes.count - 1; i >= 0; i--)
    body = block_of(arena, stmt_with_body(arena, tile->lanes.items[i], body));
  const Expr *any = NULL;
  FOR_EACH (margin, occupied)
    any = expr_join(arena, OP_AND, any, margin_holds(arena, margin));
  return guarded(arena, any, body);
}
