/* Reorders the updates of independent accumulators, so that those which read the same vector stand together.
 *
 *   a += X[0] * w0;  b += X[1] * w0          a += X[0] * w0
 *   a += X[1] * w1;  b += X[2] * w1    =>    b += X[1] * w0;  a += X[1] * w1
 *                                            b += X[2] * w1
 *
 * In a convolution whose window is unrolled, jammed rows read each vector at different times. It would be loaded again
 * or spilled in between. Each accumulator keeps the order of its own updates. */
#include "transforms/realise/passes.h"

/* Finding equal loads takes quadratic time. */
enum { MAX_UPDATES = 1024 };

typedef struct {
  const Expr *load;
  int readers, ready_readers;
} Vector;

typedef struct {
  const Stmt *stmt;
  NumberList vectors;
  int previous; /* the update of the same accumulator before it, or -1 */
  bool ready, placed;
} Update;

typedef struct {
  Arena *arena;
  LIST(Update) updates;
  LIST(Vector) vectors;
  SymbolList accumulators;
  SymbolList inputs; /* the other variables that updates read */
} Run;

static bool note_load(void *context, const Expr *expr) {
  Run *run = context;
  if (expr->kind != EXPR_LOAD)
    return true;
  Update *update = &LAST(run->updates);
  if (expr->symbol != update->stmt->target->symbol)
    symbols_add(run->arena, &run->inputs, expr->symbol);
  if (expr->type.lanes == 1 || expr->operands.count == 0)
    return true;
  int at = run->vectors.count - 1;
  while (at >= 0 && !exprs_equal(run->vectors.items[at].load, expr))
    at--;
  if (at < 0) {
    at = run->vectors.count;
    PUSH(run->arena, &run->vectors, (Vector){.load = expr});
  }
  run->vectors.items[at].readers++;
  PUSH(run->arena, &update->vectors, at);
  return true;
}

/* Adds the statement, if it updates a vector variable and is independent of the run's other accumulators. */
static bool extend(Run *run, const Stmt *stmt) {
  if (stmt->kind != STMT_ASSIGN || stmt->target->operands.count > 0 || stmt->target->type.lanes == 1 ||
      run->updates.count == MAX_UPDATES || symbols_contain(run->inputs, stmt->target->symbol))
    return false;
  Update update = {.stmt = stmt, .previous = run->updates.count - 1};
  FOR_EACH (accumulator, run->accumulators)
    if (accumulator != stmt->target->symbol && expr_uses(stmt->value, accumulator))
      return false;
  while (update.previous >= 0 && run->updates.items[update.previous].stmt->target->symbol != stmt->target->symbol)
    update.previous--;
  symbols_add(run->arena, &run->accumulators, stmt->target->symbol);
  PUSH(run->arena, &run->updates, update);
  visit_expr(&(Visitor){.expr = note_load, .context = run}, stmt->value);
  return true;
}

static void mark_ready(Run *run) {
  for (int i = 0; i < run->updates.count; i++) {
    Update *update = &run->updates.items[i];
    if (update->ready || (update->previous >= 0 && !run->updates.items[update->previous].placed))
      continue;
    update->ready = true;
    FOR_EACH (vector, update->vectors)
      run->vectors.items[vector].ready_readers++;
  }
}

/* Whether every reader of its vectors could be placed now. */
static bool is_due(const Run *run, const Update *update) {
  FOR_EACH (vector, update->vectors)
    if (run->vectors.items[vector].ready_readers < run->vectors.items[vector].readers)
      return false;
  return true;
}

static bool place(Run *run, bool only_due, Block *out) {
  int before = out->count;
  for (int i = 0; i < run->updates.count; i++) {
    Update *update = &run->updates.items[i];
    if (update->ready && !update->placed && (!only_due || is_due(run, update))) {
      update->placed = true;
      PUSH(run->arena, out, update->stmt);
    }
  }
  return out->count > before;
}

static void flush(Run *run, Block *out) {
  bool shared = false;
  FOR_EACH (vector, run->vectors)
    shared |= vector.readers > 1;
  if (shared)
    do
      mark_ready(run);
    while (place(run, true, out) || place(run, false, out));
  else
    FOR_EACH (update, run->updates)
      PUSH(run->arena, out, update.stmt);
  *run = (Run){.arena = run->arena};
}

Block gather_readers(Arena *arena, Block block) {
  Run run = {.arena = arena};
  Block out = {0};
  FOR_EACH (stmt, block) {
    if (extend(&run, stmt))
      continue;
    flush(&run, &out);
    if (extend(&run, stmt))
      continue;
    PUSH(arena, &out,
         stmt_with_blocks(arena, stmt, gather_readers(arena, stmt->body), gather_readers(arena, stmt->otherwise)));
  }
  flush(&run, &out);
  return out;
}
