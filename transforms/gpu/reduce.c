#include "transforms/gpu/reduce.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "transforms/lower/lower.h"
#include "transforms/realise/reductions.h"

/* An array up to this size, such as a histogram's bins, gets a copy for each block, so that blocks do not queue for it.
 */
enum { CONTENDED_BYTES = 16 << 10 };

typedef struct {
  const Symbol *from, *to;
  ExprList leading; /* subscripts of `to` that come before those of `from` */
} Redirection;

static const Expr *redirect_access(Rewriter *rewriter, const Expr *expr) {
  const Redirection *redirection = rewriter->context;
  if (expr->kind == EXPR_PRESENT)
    return expr;
  if (expr->kind != EXPR_LOAD || expr->symbol != redirection->from)
    return NULL;
  ExprList subscripts = {0};
  FOR_EACH (subscript, redirection->leading)
    PUSH(rewriter->arena, &subscripts, subscript);
  if (redirection->to->extents.count > 0)
    FOR_EACH (subscript, expr->operands)
      PUSH(rewriter->arena, &subscripts, subscript);
  return expr_load(rewriter->arena, redirection->to, subscripts);
}

static Block redirect(Arena *arena, Block body, Redirection redirection) {
  Rewriter rewriter = {.arena = arena, .expr = redirect_access, .context = &redirection};
  rewriter_rename(&rewriter, redirection.from, redirection.to); /* in reduce clauses */
  return rewrite_block(&rewriter, body);
}

static const Expr *element(Arena *arena, const Symbol *array, const Expr *index) {
  ExprList subscripts = {0};
  PUSH(arena, &subscripts, index);
  return expr_load(arena, array, subscripts);
}

static Symbol *partial_symbol(Arena *arena, const Reduction *reduction, const char *suffix, Space space) {
  const char *name = arena_format(arena, "%s_%s", reduction->symbol->name, suffix);
  Symbol *symbol = symbol_new(arena, SYMBOL_VARIABLE, name, reduction->symbol->type);
  symbol->space = space;
  return symbol;
}

/* Declares a scalar that starts at the identity, and returns its load. */
static const Expr *declare_partial(Arena *arena, const Reduction *reduction, const char *suffix, Block *out) {
  const Symbol *symbol = partial_symbol(arena, reduction, suffix, SPACE_DEFAULT);
  PUSH(arena, out, stmt_var(arena, symbol, NULL));
  lower_identity(arena, reduction, expr_read(arena, symbol), out);
  return expr_read(arena, symbol);
}

static bool check_elementwise(const Reduction *reduction, Diagnostic *diagnostic) {
  const Function *combiner = reduction->combiner;
  if (combiner && combiner->parameters.items[0]->extents.count > 0)
    return refuse_launch(
        diagnostic, combiner->location,
        "the reduction `%s` combines whole arrays, which a GPU's threads cannot share; map a loop that "
        "does not reduce `%s`",
        combiner->name, reduction->symbol->name);
  return true;
}

/* Halves the number of partial results until scratch[0] holds their total. */
static void combine_in_tree(Arena *arena, FpMode fp, const Reduction *reduction, const Symbol *scratch,
                            const Expr *thread, int count, Block *out) {
  while (count > 1) {
    int half = (count + 1) / 2;
    Block step = {0};
    lower_combine(arena, reduction, fp, element(arena, scratch, thread),
                  element(arena, scratch, index_op(arena, OP_ADD, thread, half)), &step);
    PUSH(arena, out, stmt_barrier(arena));
    append_guarded(arena, out, index_op(arena, OP_LESS, thread, count - half), step);
    count = half;
  }
}

static bool sum_atomically(Arena *arena, Reduction reduction, Launch *launch, Diagnostic *diagnostic) {
  if (reduction.op != OP_ADD || scalar_bytes(reduction.symbol->type.scalar) < 4 ||
      reduction.symbol->space == SPACE_SHARED)
    return refuse_launch(diagnostic, reduction.symbol->location,
                         "the threads of a block would update several elements of `%s` at once, which takes a sum of "
                         "32 or 64 bits in an array from outside the launch; "
                         "map a loop that does not reduce it to the threads",
                         reduction.symbol->name);
  Stmt *outermost = CLONE(arena, Stmt, launch->grid.items[0]);
  bool listed = false;
  FOR_EACH (earlier, outermost->loop.reductions)
    listed |= earlier.symbol == reduction.symbol;
  if (!listed)
    PUSH(arena, &outermost->loop.reductions, reduction);
  launch->grid.items[0] = outermost;
  return true;
}

typedef struct {
  const Symbol *symbol;
  bool found;
} Stray;

static bool skip_reducing_loop(void *context, const Stmt *stmt) {
  FOR_EACH (reduction, stmt->loop.reductions)
    if (reduction.symbol == ((const Stray *)context)->symbol)
      return false;
  return true;
}

static bool find_stray(void *context, const Expr *expr) {
  Stray *stray = context;
  stray->found |= expr->kind == EXPR_LOAD && expr->symbol == stray->symbol;
  return true;
}

bool check_atomic_sums(const Launch *launch, const Stmt *marked, Diagnostic *diagnostic) {
  FOR_EACH (reduction, launch->grid.items[0]->loop.reductions) {
    Stray stray = {.symbol = reduction.symbol};
    visit_stmt(&(Visitor){.expr = find_stray, .stmt = skip_reducing_loop, .context = &stray}, marked);
    if (stray.found)
      return refuse_launch(diagnostic, marked->location,
                           "threads would add to `%s` atomically in a launch that also uses it otherwise; separate the "
                           "two with `fission`",
                           reduction.symbol->name);
  }
  return true;
}

bool reduce_over_threads(Arena *arena, FpMode fp, Reduction reduction, int active, Launch *launch, Block *body,
                         Surround *surround, Diagnostic *diagnostic) {
  if (!check_elementwise(&reduction, diagnostic))
    return false;
  const Expr *target = reduction_element(arena, reduction, *body);
  if (!target)
    return sum_atomically(arena, reduction, launch, diagnostic);
  const Expr *partial = declare_partial(arena, &reduction, "partial", &surround->before);
  *body = redirect(arena, *body, (Redirection){.from = reduction.symbol, .to = partial->symbol});

  Symbol *scratch = partial_symbol(arena, &reduction, "threads", SPACE_SHARED);
  PUSH(arena, &scratch->extents, expr_index(arena, active));
  PUSH(arena, &launch->shared, scratch);
  const Expr *thread = expr_read(arena, launch->thread);
  append_guarded(arena, &surround->after, index_op(arena, OP_LESS, thread, active),
                 block_of(arena, stmt_assign(arena, element(arena, scratch, thread), partial)));
  combine_in_tree(arena, fp, &reduction, scratch, thread, active, &surround->after);
  Block finish = combine_unless_identity(arena, fp, &reduction, target, element(arena, scratch, expr_index(arena, 0)));
  append_guarded(arena, &surround->after, index_op(arena, OP_EQUAL, thread, 0), finish);
  return true;
}

/* A block loop around a thread loop, which between them visit every element of an array. */
typedef struct {
  Stmt *blocks, *threads;
  const Expr *inside; /* false for the threads past the end */
  ExprList subscripts;
} Sweep;

static Sweep sweep_begin(Arena *arena, ExprList extents) {
  const Expr *size = NULL;
  FOR_EACH (extent, extents)
    size = expr_join(arena, OP_MULTIPLY, size, index_op(arena, OP_MAX, extent, 0));
  const Expr *count =
      index_op(arena, OP_DIVIDE, index_op(arena, OP_ADD, size, GPU_USUAL_THREADS - 1), GPU_USUAL_THREADS);
  Sweep sweep = {.blocks = loop_new(arena, LOOP_BLOCK, "block", count),
                 .threads = loop_new(arena, LOOP_THREAD, "thread", expr_index(arena, GPU_USUAL_THREADS)),
                 .subscripts = {NEW_ARRAY(arena, const Expr *, extents.count), extents.count, 0}};
  const Expr *rest = expr_binary(
      arena, OP_ADD, index_op(arena, OP_MULTIPLY, expr_read(arena, sweep.blocks->symbol), GPU_USUAL_THREADS),
      expr_read(arena, sweep.threads->symbol));
  sweep.inside = expr_binary(arena, OP_LESS, rest, size);
  for (int i = extents.count - 1; i > 0; i--) {
    sweep.subscripts.items[i] = expr_binary(arena, OP_REMAINDER, rest, extents.items[i]);
    rest = expr_binary(arena, OP_DIVIDE, rest, extents.items[i]);
  }
  sweep.subscripts.items[0] = rest;
  return sweep;
}

static const Stmt *sweep_end(Arena *arena, Sweep sweep, Block body) {
  append_guarded(arena, &sweep.threads->body, sweep.inside, body);
  sweep.blocks->body = block_of(arena, sweep.threads);
  return sweep.blocks;
}

/* partials[block][...] is a copy of the array for each block; afterwards one thread adds up each element. */
static void reduce_array(Arena *arena, FpMode fp, const Reduction *reduction, Symbol *partials, const Expr *block,
                         Block *body, Surround *surround) {
  partials->name = reduction->symbol->name; /* for messages */
  partials->location = reduction->symbol->location;
  FOR_EACH (extent, reduction->symbol->extents)
    PUSH(arena, &partials->extents, extent);
  PUSH(arena, &surround->before, stmt_var(arena, partials, NULL));
  Sweep fill = sweep_begin(arena, partials->extents);
  Block start = {0}, finish = {0};
  lower_identity(arena, reduction, expr_load(arena, partials, fill.subscripts), &start);
  PUSH(arena, &surround->before, sweep_end(arena, fill, start));

  Redirection redirection = {.from = reduction->symbol, .to = partials};
  PUSH(arena, &redirection.leading, block);
  *body = redirect(arena, *body, redirection);

  Sweep sweep = sweep_begin(arena, reduction->symbol->extents);
  const Expr *total = declare_partial(arena, reduction, "total", &finish);
  Stmt *each = loop_new(arena, LOOP_SERIAL, "part", partials->extents.items[0]);
  ExprList part = {0};
  PUSH(arena, &part, expr_read(arena, each->symbol));
  FOR_EACH (subscript, sweep.subscripts)
    PUSH(arena, &part, subscript);
  lower_combine(arena, reduction, fp, total, expr_load(arena, partials, part), &each->body);
  PUSH(arena, &finish, each);
  block_append(
      arena, &finish,
      combine_unless_identity(arena, fp, reduction, expr_load(arena, reduction->symbol, sweep.subscripts), total));
  PUSH(arena, &surround->after, sweep_end(arena, sweep, finish));
}

/* Each block leaves one number in `partials`, which a launch of one block then reduces. */
static void reduce_element(Arena *arena, FpMode fp, Reduction reduction, const Expr *target, const Symbol *partials,
                           const Expr *block, Block *body, Surround *surround) {
  PUSH(arena, &surround->before, stmt_var(arena, partials, NULL));
  Block changed = {0};
  const Expr *partial = declare_partial(arena, &reduction, "block", &changed);
  block_append(arena, &changed, redirect(arena, *body, (Redirection){.from = reduction.symbol, .to = partial->symbol}));
  PUSH(arena, &changed, stmt_assign(arena, element(arena, partials, block), partial));
  *body = changed;

  Stmt *last = loop_new(arena, LOOP_BLOCK, "block", expr_index(arena, 1));
  const Expr *total = declare_partial(arena, &reduction, "total", &last->body);
  Stmt *each = loop_new(arena, LOOP_THREAD, "part", partials->extents.items[0]);
  lower_combine(arena, &reduction, fp, total, element(arena, partials, expr_read(arena, each->symbol)), &each->body);
  PUSH(arena, &each->loop.reductions, (Reduction){total->symbol, reduction.op, reduction.combiner});
  PUSH(arena, &last->body, each);
  block_append(arena, &last->body, combine_unless_identity(arena, fp, &reduction, target, total));
  PUSH(arena, &surround->after, last);
}

/* Whether some thread loop will sum atomically, which then serves the blocks too. */
static bool threads_scatter(Arena *arena, const Symbol *symbol, Block block) {
  FOR_EACH (stmt, block) {
    FOR_EACH (reduction, stmt->loop.reductions)
      if (reduction.symbol == symbol && is_loop(stmt, LOOP_THREAD) &&
          !reduction_element(arena, reduction, block_of(arena, stmt)))
        return block_uses(stmt->body, symbol);
    if (threads_scatter(arena, symbol, stmt->body) || threads_scatter(arena, symbol, stmt->otherwise))
      return true;
  }
  return false;
}

bool reduce_over_blocks(Arena *arena, FpMode fp, Reduction reduction, Block grid, Block reducing, Block *body,
                        Surround *surround, Diagnostic *diagnostic) {
  if (!check_elementwise(&reduction, diagnostic))
    return false;
  int64_t bytes = literal_bytes(reduction.symbol);
  if ((bytes < 0 || bytes > CONTENDED_BYTES) && threads_scatter(arena, reduction.symbol, *body))
    return true;
  const Expr *target = reduction_element(arena, reduction, *body);
  const Expr *count, *block = grid_place(arena, target ? grid : reducing, &count);
  Symbol *partials = partial_symbol(arena, &reduction, "blocks", SPACE_DEFAULT);
  PUSH(arena, &partials->extents, count);
  if (target)
    reduce_element(arena, fp, reduction, target, partials, block, body, surround);
  else
    reduce_array(arena, fp, &reduction, partials, block, body, surround);
  return true;
}

/* Declared reductions. */

typedef struct {
  const Symbol *total, *updated;
} Watch;

static bool watch_updates(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  const Watch *watch = rewriter->context;
  Arena *arena = rewriter->arena;
  Stmt *copy = rewrite_children(rewriter, stmt);
  PUSH(arena, out, copy);
  FOR_EACH (reduction, stmt->loop.reductions)
    if (reduction.symbol == watch->total)
      PUSH(arena, &copy->loop.reductions, (Reduction){watch->updated, OP_MAX, NULL});
  const Expr *updated = expr_read(arena, watch->updated);
  if (stmt->target && stmt->target->symbol == watch->total)
    PUSH(arena, out,
         stmt_assign(arena, updated, expr_binary(arena, OP_MAX, updated, expr_number(arena, updated->type, 1))));
  return true;
}

static bool isolate(Arena *arena, FpMode fp, Reduction reduction, SymbolList *isolated, Block *loop, Surround *surround,
                    Diagnostic *diagnostic) {
  const Expr *target = reduction_element(arena, reduction, *loop);
  if (!check_elementwise(&reduction, diagnostic))
    return false;
  if (!target)
    return refuse_launch(
        diagnostic, reduction.symbol->location,
        "on a GPU, a declared reduction must update one element of `%s`; map a loop that does not reduce it",
        reduction.symbol->name);
  const Expr *total = declare_partial(arena, &reduction, "own", &surround->before);
  Watch watch = {total->symbol, symbol_new(arena, SYMBOL_VARIABLE, "updated", SCALAR_TYPE(SCALAR_I32))};
  const Expr *never = expr_number(arena, watch.updated->type, 0);
  PUSH(arena, &surround->before, stmt_var(arena, watch.updated, never));
  PUSH(arena, isolated, total->symbol);
  *loop = redirect(arena, *loop, (Redirection){.from = reduction.symbol, .to = total->symbol});
  *loop = rewrite_block(&(Rewriter){.arena = arena, .stmt = watch_updates, .context = &watch}, *loop);
  Block update = {0};
  lower_combine(arena, &reduction, fp, target, total, &update);
  append_guarded(arena, &surround->after, expr_binary(arena, OP_NOT_EQUAL, expr_read(arena, watch.updated), never),
                 update);
  return true;
}

typedef struct {
  FpMode fp;
  SymbolList isolated;
  Diagnostic *diagnostic;
  bool failed;
} Isolation;

static bool isolate_in_loop(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Isolation *isolation = rewriter->context;
  Arena *arena = rewriter->arena;
  if (!is_launch(stmt) && !is_loop(stmt, LOOP_THREAD))
    return false;
  Block loop = block_of(arena, stmt);
  Surround surround = {0};
  FOR_EACH (reduction, stmt->loop.reductions)
    if (reduction.combiner && !symbols_contain(isolation->isolated, reduction.symbol) &&
        block_uses(loop, reduction.symbol))
      isolation->failed = isolation->failed || !isolate(arena, isolation->fp, reduction, &isolation->isolated, &loop,
                                                        &surround, isolation->diagnostic);
  block_append(arena, out, surround.before);
  PUSH(arena, out, rewrite_children(rewriter, loop.items[0]));
  block_append(arena, out, surround.after);
  return true;
}

bool isolate_declared_reductions(Arena *arena, FpMode fp, Block *body, Diagnostic *diagnostic) {
  Isolation isolation = {.fp = fp, .diagnostic = diagnostic};
  *body = rewrite_block(&(Rewriter){.arena = arena, .stmt = isolate_in_loop, .context = &isolation}, *body);
  return !isolation.failed;
}
