/* Drops a local array, and computes each element where it is read. The results keep their bits.
 *
 *   for i in 0 .. n { T[i] = f(A[i]) }
 *   for i in 1 .. n { B[i] = T[i - 1] + T[i] }   =>   for i in 1 .. n { B[i] = f(A[i - 1]) + f(A[i]) }
 *
 * Consumes the loops that it leaves empty. The model is built anew, so it comes before any step that changes a loop.
 * Refused unless one assignment fills a box of the array, from memory that stays the same until the last read. */
#include "ir/build.h"
#include "ir/linear.h"
#include "ir/walk.h"
#include "transforms/steps/rewriting.h"

enum { MAX_RECOMPUTED_NODES = 20000 };

typedef struct {
  Arena *arena;
  const Symbol *array;
  const Stmt *assignment;
  Block loops; /* around it */
  const Expr *value;
  Interval counters[MAX_RANK]; /* the one that moves each subscript */
  const Expr *offsets[MAX_RANK];
  IntervalList readers; /* of the loops around the read at hand */
  int nodes;
  bool repeats_call; /* in a subscript that it has copied */
} Recomputation;

/* The nest without the array's assignment, which it finds and whose `let`s it writes out. */
static Block take_assignment(Recomputation *work, Block block, Rewriter *lets) {
  Arena *arena = work->arena;
  Block kept = {0}, out = {0};
  FOR_EACH (stmt, block) {
    if (stmt->kind == STMT_LET && !work->assignment && !stmt_uses(stmt, work->array))
      rewriter_bind(lets, stmt->symbol, rewrite_expr(lets, stmt->value));
    if (work->assignment || !stmt_uses(stmt, work->array) || (stmt->kind != STMT_FOR && stmt->kind != STMT_ASSIGN)) {
      PUSH(arena, &kept, stmt);
    } else if (stmt->kind == STMT_ASSIGN) {
      work->assignment = rewrite_children(lets, stmt);
    } else {
      PUSH(arena, &work->loops, stmt);
      Stmt *loop = CLONE(arena, Stmt, stmt);
      loop->body = take_assignment(work, stmt->body, lets);
      if (loop->body.count > 0)
        PUSH(arena, &kept, loop);
    }
  }
  Block live = {.items = kept.items + kept.count};
  for (int i = kept.count - 1; i >= 0; i--)
    if (kept.items[i]->kind != STMT_LET || expr_has_effect(kept.items[i]->value) ||
        block_uses(live, kept.items[i]->symbol)) {
      *--live.items = kept.items[i];
      live.count++;
    }
  block_append(arena, &out, live);
  return out;
}

/* Whether each loop moves one subscript by one, over a range that does not depend on the others. */
static bool find_box(Recomputation *work, SymbolList inner) {
  ExprList subscripts = work->assignment->target->operands;
  if (work->assignment->target->symbol != work->array || subscripts.count != work->loops.count)
    return false;
  FOR_EACH (loop, work->loops) {
    int64_t coefficient = 0;
    if (!unit_step(loop) || expr_uses_any(loop->value, inner))
      return false;
    int at = 0;
    while (at < subscripts.count && !expr_uses(subscripts.items[at], loop->symbol))
      at++;
    if (at == subscripts.count ||
        !linear_split(work->arena, subscripts.items[at], loop->symbol, &coefficient, &work->offsets[at]) ||
        coefficient != 1 || expr_uses_any(work->offsets[at], inner) || !expr_is_total(work->offsets[at]))
      return false;
    work->counters[at] = loop_interval(work->arena, loop);
  }
  return true;
}

/* a <= b wherever the read runs; NULL if that is certain. `end` stands for the array's own limit on that side. */
static const Expr *within(const Recomputation *work, const Expr *counter, const Expr *limit, const Expr *end,
                          BoundSide side) {
  Arena *arena = work->arena;
  const Expr *bounds[] = {expr_bound(arena, counter, work->readers, side), end};
  int64_t difference;
  for (int i = 0; i < COUNT_OF(bounds); i++)
    if (bounds[i] && linear_difference(arena, bounds[i], limit, &difference) &&
        (side == BOUND_LOWER ? difference >= 0 : difference <= 0))
      return NULL;
  return expr_binary(arena, side == BOUND_LOWER ? OP_GREATER_EQUAL : OP_LESS_EQUAL, counter, limit);
}

static const Expr *minus(Arena *arena, const Expr *a, int64_t constant, const Expr *b) {
  Linear difference = linear_add(arena, linear_of(arena, a), -1, linear_of(arena, b));
  difference.constant += constant;
  return linear_expr(arena, difference);
}

/* Outside the box the array was still all zeros. */
static const Expr *replace_read(Rewriter *rewriter, const Expr *expr) {
  Recomputation *work = rewriter->context;
  Arena *arena = work->arena;
  if (expr->kind != EXPR_LOAD || expr->symbol != work->array || work->nodes > MAX_RECOMPUTED_NODES)
    return NULL;
  Rewriter point = {.arena = arena};
  const Expr *inside = NULL;
  FOR_EACH (subscript, expr->operands) {
    Interval box = work->counters[subscript_index];
    const Expr *offset = work->offsets[subscript_index], *extent = work->array->extents.items[subscript_index];
    const Expr *counter = minus(arena, rewrite_expr(rewriter, subscript), 0, offset);
    work->repeats_call |= expr_has_effect(subscript);
    rewriter_bind(&point, box.symbol, counter);
    inside = expr_join(arena, OP_AND, inside,
                       within(work, counter, box.least, minus(arena, expr_index(arena, 0), 0, offset), BOUND_LOWER));
    inside = expr_join(arena, OP_AND, inside,
                       within(work, counter, box.greatest, minus(arena, extent, -1, offset), BOUND_UPPER));
  }
  const Expr *value = rewrite_expr(&point, work->value);
  work->nodes += expr_size(value);
  return inside ? expr_ternary(arena, OP_SELECT, inside, value, expr_number(arena, value->type, 0)) : value;
}

static bool enter_reader(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Recomputation *work = rewriter->context;
  if (stmt->kind != STMT_FOR || stmt->condition || !expr_is_pure(stmt->value))
    return false;
  PUSH(work->arena, &work->readers, loop_interval(work->arena, stmt));
  PUSH(work->arena, out, rewrite_children(rewriter, stmt));
  work->readers.count--;
  return true;
}

/* `scope` follows the array's declaration. Returns what is wrong, or NULL. */
static const char *recompute_in(Recomputation *work, Block scope, Block *out) {
  Arena *arena = work->arena;
  int first = 0, last = scope.count - 1;
  while (first < scope.count && !stmt_uses(scope.items[first], work->array))
    PUSH(arena, out, scope.items[first++]);
  while (last > first && !stmt_uses(scope.items[last], work->array))
    last--;
  if (first == scope.count || scope.items[first]->kind != STMT_FOR)
    return "its first use is not a nest that fills it";
  Block producer = {scope.items + first, 1, 0}, readers = {scope.items + first + 1, scope.count - first - 1, 0};
  Block rest = take_assignment(work, producer, &(Rewriter){.arena = arena});
  SymbolList inner = block_effects(arena, producer).declared;
  if (!work->assignment || !find_box(work, inner) || block_uses(rest, work->array) ||
      symbols_contain(block_effects(arena, readers).written, work->array))
    return "it is not filled by one unconditional assignment, with a loop for each subscript, before it is read";
  work->value = work->assignment->value;
  SymbolList written = block_effects(arena, (Block){producer.items, last - first + 1, 0}).written;
  bool changes = expr_has_effect(work->value) || expr_uses_any(work->value, written);
  FOR_EACH (symbol, inner)
    changes |= symbol->kind != SYMBOL_VALUE && expr_uses(work->value, symbol);
  if (changes)
    return "what it is computed from changes before its last read";
  block_append(arena, out, rest);
  block_append(
      arena, out,
      rewrite_block(&(Rewriter){.arena = arena, .expr = replace_read, .stmt = enter_reader, .context = work}, readers));
  if (work->repeats_call)
    return "a subscript of it makes a call";
  return work->nodes > MAX_RECOMPUTED_NODES ? "the code would grow too large" : NULL;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  if (!rewrite_may_start(nest, step, diagnostic))
    return false;
  const char *name = step_text(step, "array", NULL), *problem = "no local array has that name";
  int at;
  Block scope = scope_of(nest->kernel->body, NULL, name, &at), out = {0};
  if (scope.count > 0) {
    block_append(nest->arena, &out, (Block){scope.items, at, 0});
    problem = recompute_in(&(Recomputation){nest->arena, .array = scope.items[at]->symbol},
                           (Block){scope.items + at + 1, scope.count - at - 1, 0}, &out);
  }
  if (problem)
    return step_refuse(step, diagnostic, "'%.100s' cannot be recomputed: %s", name, problem);
  return rewrite_scope(nest, scope, out, diagnostic);
}

const StepType recompute_step = {
    .name = "recompute",
    .summary = "drop a local array, and compute its elements where they are read",
    .fields = {{.key = "array", .kind = FIELD_NAME, .required = true}},
    .apply = apply,
};
