/* Cuts a loop into strips, and moves into each strip the nests before it that fill local arrays for it.
 *
 *   var T[n]                                  for s in 1 .. n step 32
 *   for i in 0 .. n { T[i] = f(i) }             var T[n]
 *   for j in 1 .. n                      =>     for i in s - 1 .. min(s + 32, n) { T[i] = f(i) }
 *     B[j] = T[j - 1] + T[j]                    for j in s .. min(s + 32, n) { B[j] = T[j - 1] + T[j] }
 *
 * Each strip computes the rows that it reads, so those at its edges are computed twice, and no strip waits for another.
 * Keeps the handles, and produces `into`. The model is built anew, so it comes before any step that changes a loop. */
#include "ir/build.h"
#include "ir/simplify.h"
#include "ir/walk.h"
#include "transforms/steps/rewriting.h"

enum { MAX_STAGES = 64, MAX_SUBSCRIPT_NODES = 200 };

/* A local array that moves into the strips. Its rows are the values of one subscript. */
typedef struct {
  const Symbol *symbol;
  int subscript;
  Interval needed; /* by the nests seen so far, from the last one back; without ends if by none */
} Buffer;

typedef struct {
  Arena *arena;
  LIST(Buffer) buffers;
  SymbolList declared;   /* by the nests */
  Facts facts;           /* inside a strip */
  IntervalList counters; /* of the loops around the access at hand */
  bool failed;
} Pipeline;

static Buffer *buffer_of(const Pipeline *pipeline, const Symbol *symbol) {
  for (int i = 0; i < pipeline->buffers.count; i++)
    if (pipeline->buffers.items[i].symbol == symbol)
      return &pipeline->buffers.items[i];
  return NULL;
}

static const Expr *plus(Arena *arena, const Expr *expr, int64_t amount) {
  return simplify_expr(arena, expr_binary(arena, OP_ADD, expr, expr_index(arena, amount)));
}

static void widen(const Pipeline *pipeline, Interval *interval, const Expr *least, const Expr *greatest) {
  interval->least = simplify_given(pipeline->facts, expr_join(pipeline->arena, OP_MIN, interval->least, least));
  interval->greatest =
      simplify_given(pipeline->facts, expr_join(pipeline->arena, OP_MAX, interval->greatest, greatest));
}

static bool write_out_let(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  (void)out;
  bool is_index = stmt->kind == STMT_LET && types_equal(stmt->symbol->type, TYPE_INDEX) && expr_is_total(stmt->value);
  const Expr *value = is_index ? rewrite_expr(rewriter, stmt->value) : NULL;
  if (!value || expr_size(value) > MAX_SUBSCRIPT_NODES)
    return false;
  rewriter_bind(rewriter, stmt->symbol, value);
  return true;
}

static bool note_rows(void *context, const Expr *expr) {
  Pipeline *pipeline = context;
  Buffer *buffer = expr->kind == EXPR_LOAD ? buffer_of(pipeline, expr->symbol) : NULL;
  const Expr *ends[2] = {NULL, NULL};
  for (BoundSide side = BOUND_LOWER; buffer && side <= BOUND_UPPER; side++) {
    ends[side] = expr_bound(pipeline->arena, expr->operands.items[buffer->subscript], pipeline->counters, side);
    pipeline->failed |= !ends[side] || !expr_is_total(ends[side]) || expr_uses_any(ends[side], pipeline->declared);
  }
  if (buffer && !pipeline->failed)
    widen(pipeline, &buffer->needed, ends[BOUND_LOWER], ends[BOUND_UPPER]);
  return true;
}

static bool note_rows_in_loop(void *context, const Stmt *stmt) {
  Pipeline *pipeline = context;
  if (stmt->kind != STMT_FOR || !expr_is_total(stmt->value))
    return true;
  Visitor visitor = {note_rows, note_rows_in_loop, pipeline};
  PUSH(pipeline->arena, &pipeline->counters, loop_interval(pipeline->arena, stmt));
  visit_expr(&visitor, stmt->condition);
  visit_block(&visitor, stmt->body);
  pipeline->counters.count--;
  return false;
}

/* The nest, cut to these iterations. The rows that it then touches are needed of the nests before it. */
static const Stmt *cut_nest(Pipeline *pipeline, const Stmt *nest, Interval iterations) {
  Arena *arena = pipeline->arena;
  pipeline->counters = (IntervalList){0};
  PUSH(arena, &pipeline->counters, (Interval){nest->symbol, iterations.least, iterations.greatest});
  visit_block(&(Visitor){.expr = note_rows, .stmt = note_rows_in_loop, .context = pipeline},
              rewrite_block(&(Rewriter){.arena = arena, .stmt = write_out_let}, nest->body));
  Interval whole = loop_interval(arena, nest);
  const Expr *lo = expr_binary(arena, OP_MAX, iterations.least, whole.least);
  const Expr *hi = expr_binary(arena, OP_MIN, plus(arena, iterations.greatest, 1), plus(arena, whole.greatest, 1));
  Stmt *cut = CLONE(arena, Stmt, nest);
  cut->value = expr_range(arena, simplify_given(pipeline->facts, lo), simplify_given(pipeline->facts, hi));
  cut->loop.kind = LOOP_SERIAL;
  cut->loop.runs = RUNS_MAYBE;
  return cut;
}

typedef struct {
  Arena *arena;
  const Symbol *counter, *array;
  int subscript;
  int64_t offset;
  bool seen, varies;
} RowFinder;

static bool note_offset(void *context, const Expr *expr) {
  RowFinder *finder = context;
  if (expr->kind != EXPR_LOAD || expr->symbol != finder->array)
    return true;
  int64_t offset = 0;
  finder->varies |= !linear_difference(finder->arena, expr->operands.items[finder->subscript],
                                       expr_read(finder->arena, finder->counter), &offset) ||
                    offset < -MAX_TILE_SIZE || offset > MAX_TILE_SIZE || (finder->seen && offset != finder->offset);
  finder->seen = true;
  finder->offset = offset;
  return true;
}

/* Whether each iteration of the nest touches only the row at its counter plus an offset. */
static bool keeps_to_row(Arena *arena, const Stmt *nest, Buffer buffer, int64_t *offset) {
  RowFinder finder = {arena, nest->symbol, buffer.symbol, .subscript = buffer.subscript};
  visit_block(&(Visitor){.expr = note_offset, .context = &finder}, nest->body);
  *offset = finder.offset;
  return !finder.varies;
}

/* The iterations that write the rows that are needed. Without ends if it writes none, or not row by row. */
static Interval needed_iterations(const Pipeline *pipeline, const Stmt *nest) {
  Arena *arena = pipeline->arena;
  Interval iterations = {0};
  SymbolList written = block_effects(arena, block_of(arena, nest)).written;
  FOR_EACH (symbol, written) {
    Buffer buffer = *buffer_of(pipeline, symbol);
    int64_t offset;
    if (!keeps_to_row(arena, nest, buffer, &offset))
      return (Interval){0};
    if (buffer.needed.least)
      widen(pipeline, &iterations, plus(arena, buffer.needed.least, -offset),
            plus(arena, buffer.needed.greatest, -offset));
  }
  return iterations;
}

/* Notes the arrays that a nest fills. False unless they are all that it changes, are declared in `scope`, and it can
 * run after what is `overwritten` has been. */
static bool add_producer(Pipeline *pipeline, const Stmt *nest, Block scope, SymbolList overwritten) {
  Arena *arena = pipeline->arena;
  Effects effects = block_effects(arena, block_of(arena, nest));
  bool unfit = unit_step(nest) != 1 || block_has_part(block_of(arena, nest), expr_has_effect);
  FOR_EACH (symbol, overwritten)
    unfit |= symbols_contain(effects.read, symbol) || symbols_contain(effects.written, symbol);
  FOR_EACH (symbol, effects.written) {
    Buffer buffer = {.symbol = symbol};
    int64_t offset;
    while (buffer.subscript < symbol->extents.count && !keeps_to_row(arena, nest, buffer, &offset))
      buffer.subscript++;
    bool is_local = false;
    FOR_EACH (stmt, scope)
      is_local |= stmt->kind == STMT_VAR && stmt->symbol == symbol;
    unfit |= !is_local || buffer.subscript == symbol->extents.count;
    if (!buffer_of(pipeline, symbol))
      PUSH(arena, &pipeline->buffers, buffer);
  }
  return !unfit;
}

/* The scope with the loops from `first` to `last` in strips. Empty if they cannot be. */
static Block overlap_from(Arena *arena, Block scope, int first, int last, const Stmt *strips) {
  Pipeline pipeline = {arena, .facts = facts_in_loop(facts_for_pass(arena), strips)};
  Block passed = block_of(arena, scope.items[last]), nests = {0}, out = {0}, body = {0};
  /* The nests also move past the declarations between them, whose calls may write. */
  for (int i = first; i < last; i++)
    PUSH(arena, scope.items[i]->kind == STMT_LET || scope.items[i]->kind == STMT_VAR ? &passed : &nests,
         scope.items[i]);
  SymbolList overwritten = block_effects(arena, passed).written;
  FOR_EACH (nest, nests)
    if (!add_producer(&pipeline, nest, scope, overwritten))
      return (Block){0};
  PUSH(arena, &nests, scope.items[last]);
  pipeline.declared = block_effects(arena, nests).declared;

  const Expr *start = expr_read(arena, strips->symbol);
  int64_t size = strips->value->operands.items[RANGE_STEP]->value.integer;
  for (int i = nests.count - 1; i >= 0; i--) {
    Interval iterations = i == nests.count - 1 ? (Interval){NULL, start, plus(arena, start, size - 1)}
                                               : needed_iterations(&pipeline, nests.items[i]);
    if (!iterations.least)
      return (Block){0};
    nests.items[i] = cut_nest(&pipeline, nests.items[i], iterations);
  }

  Stmt *outer = CLONE(arena, Stmt, strips);
  FOR_EACH (stmt, scope) {
    if (stmt_index == last)
      PUSH(arena, &out, outer);
    if (stmt_index >= first && stmt_index <= last && stmt->kind == STMT_FOR)
      continue;
    bool moves = stmt->kind == STMT_VAR && buffer_of(&pipeline, stmt->symbol);
    PUSH(arena, moves ? &body : &out, stmt);
    FOR_EACH (buffer, pipeline.buffers)
      pipeline.failed |= !moves && stmt_uses(stmt, buffer.symbol);
  }
  block_append(arena, &body, nests);
  outer->body = body;
  return pipeline.failed ? (Block){0} : out;
}

static const Stmt *strips_over(Arena *arena, const Stmt *loop, const char *handle, int64_t size) {
  Interval whole = loop_interval(arena, loop);
  Stmt *strips = stmt_new(arena, STMT_FOR, loop->location);
  strips->symbol = symbol_new(arena, SYMBOL_VALUE, "strip", TYPE_INDEX);
  strips->value = expr_range_by(arena, whole.least, plus(arena, whole.greatest, 1), expr_index(arena, size), false);
  strips->loop = (Loop){.handle = handle, .kind = loop->loop.kind, .reductions = loop->loop.reductions};
  return strips;
}

/* It takes as many of the nests before the loop as it can. Empty if that is none. */
static Block overlap_in(Arena *arena, Block scope, int last, const Stmt *strips) {
  Block result = {0};
  for (int first = last > MAX_STAGES ? last - MAX_STAGES : 0; result.count == 0 && first < last; first++)
    if (scope.items[first]->kind == STMT_FOR && unit_step(scope.items[last]) == 1)
      result = overlap_from(arena, scope, first, last, strips);
  return result;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  if (!rewrite_may_start(nest, step, diagnostic))
    return false;
  const Node *loop = step_loop(nest, step, "loop", diagnostic);
  Node strips = {0};
  if (!loop || !step_name_loop(nest, step, "into", 0, &strips, loop->handle, "overlap", diagnostic))
    return false;
  int last;
  Block scope = scope_of(nest->kernel->body, loop->handle, NULL, &last);
  Block result = overlap_in(nest->arena, scope, last,
                            strips_over(nest->arena, scope.items[last], strips.handle, step_number(step, "size", 1)));
  if (result.count == 0)
    return step_refuse(step, diagnostic,
                       "no nest can move into loop '%s': it must stand just before it, and only fill local arrays for "
                       "it, a row in each iteration, from memory that does not change meanwhile",
                       loop->handle);
  if (!rewrite_scope(nest, scope, result, diagnostic))
    return false;
  /* The new bounds are right only while nothing wraps, which the model ensures for the loops that it understands. */
  const Node *outer = nest_find(nest, strips.handle);
  bool affine = outer && !outer->pinned;
  for (int i = 0; affine && i < outer->children.count; i++)
    affine = !outer->children.items[i]->pinned;
  return affine || step_refuse(step, diagnostic, "the rows that a strip needs are not affine in its counter");
}

const StepType overlap_step = {
    .name = "overlap",
    .summary = "cut a loop into strips that each compute the rows of local arrays that they read",
    .fields = {LOOP_FIELD("loop"),
               {.key = "size", .kind = FIELD_NUMBER, .required = true, .least = 1, .most = MAX_TILE_SIZE},
               {.key = "into", .kind = FIELD_NAME}},
    .apply = apply,
};
