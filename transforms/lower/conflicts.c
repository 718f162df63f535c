/* Which accesses of a construct may touch one element, and at which points. Two accesses conflict unless the bounds of
 * their levels, their masks and the equality of their subscripts contradict each other. */
#include "transforms/lower/construct.h"

/* The levels and masks around an access, innermost first. */
typedef struct Scope Scope;
struct Scope {
  const Scope *outer;
  const Stmt *node;
  bool holds; /* of a mask: which side */
};

typedef struct {
  const Expr *load;
  const Scope *scope;
  bool writes;
} Access;

typedef struct {
  Prover *prover;
  LIST(Access) accesses; /* in the order that the construct gives them */
  SymbolList written;
  const Part *only;
  const Expr *reader; /* what to read in place of `only` */
} Analysis;

static void add_reads(Analysis *analysis, const Expr *expr, const Scope *scope) {
  FOR_EACH (operand, expr->operands)
    add_reads(analysis, operand, scope);
  if (expr->kind == EXPR_LOAD)
    PUSH(analysis->prover->arena, &analysis->accesses, (Access){expr, scope, false});
}

static void add_part_reads(Analysis *analysis, const Expr *expr, const Scope *scope) {
  if (!analysis->only)
    add_reads(analysis, expr, scope);
  else if (expr == analysis->only->expr)
    add_reads(analysis, analysis->reader, scope);
  else if (expr->kind == EXPR_RANGE)
    FOR_EACH (operand, expr->operands)
      add_part_reads(analysis, operand, scope);
}

static void add_accesses(Analysis *analysis, const Stmt *stmt, const Scope *scope) {
  Arena *arena = analysis->prover->arena;
  add_part_reads(analysis, stmt->kind == STMT_IF ? stmt->condition : stmt->value, scope);
  if (stmt->kind == STMT_ASSIGN) {
    FOR_EACH (subscript, stmt->target->operands)
      add_part_reads(analysis, subscript, scope);
    PUSH(arena, &analysis->accesses, (Access){stmt->target, scope, true});
    symbols_add(arena, &analysis->written, stmt->target->symbol);
  }
  FOR_EACH (inner, stmt->body)
    add_accesses(analysis, inner, CLONE(arena, Scope, (&(Scope){scope, stmt, true})));
  FOR_EACH (inner, stmt->otherwise)
    add_accesses(analysis, inner, CLONE(arena, Scope, (&(Scope){scope, stmt, false})));
}

static Analysis analyse(Prover *prover, const Stmt *construct, const Part *only, const Expr *reader) {
  Analysis analysis = {.prover = prover, .only = only, .reader = reader};
  add_accesses(&analysis, construct, NULL);
  return analysis;
}

/* Whether it has one value throughout the construct, at any one point. */
static bool is_steady(const Analysis *analysis, const Expr *expr) {
  return !expr_uses_any(expr, analysis->written) && !expr_has_effect(expr);
}

static const Expr *new_unknown(Arena *arena) {
  return expr_read(arena, symbol_new(arena, SYMBOL_VALUE, "unknown", TYPE_INDEX));
}

/* The value that a range has at the ordinal. */
static const Expr *describe_range(const Analysis *analysis, const Expr *range, const Expr *ordinal) {
  Arena *arena = analysis->prover->arena;
  const Expr *lo = range->operands.items[RANGE_LO], *step = range->operands.items[RANGE_STEP];
  prover_add(analysis->prover, expr_index(arena, 0), ORDER_AT_MOST, ordinal);
  if (!is_steady(analysis, lo) || !is_steady(analysis, step))
    return new_unknown(arena);
  const Expr *value = index_advance(arena, lo, ordinal, step);
  prover_add_range(analysis->prover, value, range);
  return value;
}

/* Learns what holds at some point of the scope, and has `point` rename the counters and ordinals to that point's. */
static void describe_point(const Analysis *analysis, const Scope *scope, Rewriter *point) {
  if (!scope)
    return;
  describe_point(analysis, scope->outer, point);
  const Stmt *node = scope->node;
  if (node->kind == STMT_IF) {
    prover_add_condition(analysis->prover, rewrite_expr(point, node->condition), scope->holds);
    return;
  }
  const Expr *ordinal = new_unknown(point->arena);
  rewriter_bind(point, node->symbol, describe_range(analysis, rewrite_expr(point, node->value), ordinal));
  rewriter_bind(point, node->target->symbol, ordinal);
}

static const Expr *describe_subscript(const Analysis *analysis, const Expr *subscript, Rewriter *point) {
  subscript = rewrite_expr(point, subscript);
  if (subscript->kind == EXPR_RANGE)
    return describe_range(analysis, subscript, new_unknown(point->arena));
  return subscript->rank == 0 && is_steady(analysis, subscript) ? subscript : new_unknown(point->arena);
}

static bool is_possible(Prover *prover, const Expr *low, const Expr *high) {
  return !prover_proves(prover, high, ORDER_AT_MOST, low);
}

/* Whether the two may touch one element; if `level` is given, with `first` at an earlier point of it than `second`. */
static bool may_meet(const Analysis *whole, Access first, Access second, const Stmt *level) {
  if (first.load->symbol != second.load->symbol || !(first.writes || second.writes))
    return false;
  Prover own = prover_borrow(whole->prover), *prover = &own;
  const Analysis *analysis = &(Analysis){.prover = prover, .written = whole->written};
  Rewriter one = {.arena = prover->arena}, other = {.arena = prover->arena};
  describe_point(analysis, first.scope, &one);
  describe_point(analysis, second.scope, &other);
  FOR_EACH (subscript, first.load->operands)
    prover_add_equal(prover, describe_subscript(analysis, subscript, &one),
                     describe_subscript(analysis, second.load->operands.items[subscript_index], &other));
  bool meets = !prover_is_contradicted(prover);
  if (meets && level) {
    const Expr *counter = expr_read(prover->arena, level->symbol);
    const Expr *one_counter = rewrite_expr(&one, counter), *other_counter = rewrite_expr(&other, counter);
    /* Under a run-time step only the counters are linear, and they may run either way. */
    meets = is_possible(prover, rewrite_expr(&one, level->target), rewrite_expr(&other, level->target)) &&
            (is_possible(prover, one_counter, other_counter) || is_possible(prover, other_counter, one_counter));
  }
  arena_destroy(prover->arena);
  return meets;
}

bool root_can_run(Prover *prover, const Stmt *construct, bool backwards, bool moved, const Part *only) {
  Analysis analysis = analyse(prover, construct, only, only ? only->expr : NULL);
  FOR_EACH (later, analysis.accesses) {
    /* Of two stores by one statement to one element, the last in the source's order must stay the last. */
    if ((backwards || moved) && may_meet(&analysis, later, later, construct))
      return false;
    for (int i = 0; i < later_index; i++) {
      Access earlier = analysis.accesses.items[i];
      if (may_meet(&analysis, backwards ? earlier : later, backwards ? later : earlier, construct))
        return false;
    }
  }
  return true;
}

static bool reads_a_write(const Analysis *analysis) {
  FOR_EACH (read, analysis->accesses)
    FOR_EACH (write, analysis->accesses)
      if (!read.writes && may_meet(analysis, read, write, NULL))
        return true;
  return false;
}

bool construct_overwrites(Prover *prover, const Stmt *construct, Part part, const Expr *reader) {
  Analysis analysis = analyse(prover, construct, &part, reader);
  return reads_a_write(&analysis);
}

bool sides_overlap(Prover *prover, const Stmt *assignment) {
  return construct_overwrites(prover, assignment, (Part){assignment, 0, assignment->value}, assignment->value);
}
