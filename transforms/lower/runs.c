/* Decides whether each loop runs always, once, never or maybe, from its range and from the ranges, guards and lets
 * around it. Deletes the loops that never run or have nothing left to run, and widens the range of an `at_least_once`.
 * The canonical kernel is also what runs when index arithmetic wraps, so nothing here assumes that it does not. */
#include "transforms/lower/passes.h"

/* A range with a nonzero literal step. */
typedef struct {
  const Expr *lo, *hi, *step;
  bool ascends;
  Order order; /* between a counter and `hi` */
} Span;

static Span span_of(const Expr *range) {
  const Expr *const *operands = range->operands.items;
  return (Span){operands[RANGE_LO], operands[RANGE_HI], operands[RANGE_STEP], operands[RANGE_STEP]->value.integer > 0,
                range->inclusive ? ORDER_AT_MOST : ORDER_BELOW};
}

/* Whether the loop meets `first` before `second`. */
static bool prove_before(Prover *prover, Span span, const Expr *first, Order order, const Expr *second) {
  return prover_proves(prover, span.ascends ? first : second, order, span.ascends ? second : first);
}

static Runs range_runs(Prover *prover, const Expr *range) {
  if (expr_has_effect(range))
    return RUNS_MAYBE;
  Span span = span_of(range);
  Order past = span.order == ORDER_BELOW ? ORDER_AT_MOST : ORDER_BELOW;
  if (prove_before(prover, span, span.hi, past, span.lo))
    return RUNS_NEVER;
  if (!prove_before(prover, span, span.lo, span.order, span.hi))
    return RUNS_MAYBE;
  const Expr *second = expr_binary(prover->arena, OP_ADD, span.lo, span.step);
  return prove_before(prover, span, span.hi, past, second) ? RUNS_ONCE : RUNS_ALWAYS;
}

/* The range, or just its first value if it is empty. Prefers the affine forms, where they cannot wrap. */
static const Expr *nonempty_range(Prover *prover, const Expr *range) {
  Arena *arena = prover->arena;
  Span span = span_of(range);
  Op further = span.ascends ? OP_MAX : OP_MIN;
  if (range->inclusive)
    return expr_range_by(arena, span.lo, expr_binary(arena, further, span.lo, span.hi), span.step, true);
  const Expr *unit = expr_index(arena, span.ascends ? 1 : -1);
  const Expr *after_lo = index_advance(arena, span.lo, expr_index(arena, 1), unit);
  if (prove_before(prover, span, span.lo, ORDER_BELOW, after_lo))
    return expr_range_by(arena, span.lo, expr_binary(arena, further, span.hi, after_lo), span.step, false);
  const Expr *before_hi = index_advance(arena, span.hi, expr_index(arena, -1), unit);
  const Expr *runs = expr_binary(arena, span.ascends ? OP_LESS : OP_GREATER, span.lo, span.hi);
  const Expr *last = prove_before(prover, span, before_hi, ORDER_BELOW, span.hi)
                         ? expr_binary(arena, further, span.lo, before_hi)
                         : expr_ternary(arena, OP_SELECT, runs, before_hi, span.lo);
  return expr_range_by(arena, span.lo, last, span.step, true);
}

static Block decide_block(Prover *prover, Block block);

static void decide_loop(Prover *prover, Stmt *loop) {
  Runs runs = range_runs(prover, loop->value);
  if (loop->loop.at_least_once && (runs == RUNS_NEVER || runs == RUNS_MAYBE)) {
    loop->value = nonempty_range(prover, loop->value);
    runs = runs == RUNS_NEVER ? RUNS_ONCE : RUNS_ALWAYS;
  }
  int64_t holds = 1;
  if (loop->condition && runs != RUNS_NEVER && !expr_is_integer(loop->condition, &holds))
    runs = RUNS_MAYBE;
  loop->loop.at_least_once = false;
  loop->loop.runs = holds ? runs : RUNS_NEVER;

  prover_enter(prover, loop, true);
  loop->body = loop->loop.runs == RUNS_NEVER ? (Block){0} : decide_block(prover, loop->body);
}

static Block decide_arm(Prover *prover, const Stmt *stmt, bool holds) {
  int known = prover->known.count;
  prover_enter(prover, stmt, holds);
  Block arm = decide_block(prover, holds ? stmt->body : stmt->otherwise);
  prover->known.count = known;
  return arm;
}

static Block decide_block(Prover *prover, Block block) {
  Block out = {0};
  int last_loop = block.count - 1;
  while (last_loop >= 0 && !block_contains((Block){&block.items[last_loop], 1, 0}, STMT_FOR))
    last_loop--;
  FOR_EACH (stmt, block) {
    Stmt *copy = CLONE(prover->arena, Stmt, stmt);
    if (stmt->kind == STMT_FOR) {
      int known = prover->known.count;
      decide_loop(prover, copy);
      prover->known.count = known;
    } else if (stmt_index <= last_loop && stmt->kind == STMT_LET) {
      prover_enter(prover, stmt, true);
    } else if (stmt_index <= last_loop) {
      copy->body = decide_arm(prover, stmt, true);
      copy->otherwise = decide_arm(prover, stmt, false);
    }
    if (stmt->kind != STMT_FOR || copy->body.count > 0)
      PUSH(prover->arena, &out, copy);
  }
  return out;
}

Block decide_runs(Arena *arena, Block block) {
  return decide_block(&(Prover){.arena = arena, .may_wrap = true}, block);
}
