/* Turns marked loops into launches: one rectangular grid, and one flat loop over the threads of a block.
 *
 *   for i in 0 .. n block {          for b in 0 .. n block {
 *     var s = 0                        var s shared
 *     for j in 0 .. m thread    =>     for t in 0 .. 256 thread {
 *       S(i, j)                          if t == 0 { s = 0 }; barrier
 *     y[i] = s                           for j in t .. m step 256 { S(b, j) }; barrier
 *   }                                    if t == 0 { y[b] = s }  } }
 */
#include "ir/build.h"
#include "ir/linear.h"
#include "ir/walk.h"
#include "transforms/gpu/edges.h"
#include "transforms/gpu/fill.h"
#include "transforms/gpu/reduce.h"

typedef struct {
  Arena *arena;
  FpMode fp;
  Diagnostic *diagnostic;
  Launch launch;
  IntervalList intervals; /* of the block counters and the lets between them */
  SymbolList inner;       /* the same symbols */
  Block marked;           /* the original block loops, by their place in launch.grid */
  Rewriter sharing;       /* renames the variables that a block's threads share */
} Former;

/* The one statement of a block that is not a pure `let`, or NULL. */
static const Stmt *only_statement(Block block) {
  for (int i = 0; i + 1 < block.count; i++)
    if (block.items[i]->kind != STMT_LET || !expr_is_pure(block.items[i]->value))
      return NULL;
  return block.count > 0 ? LAST(block) : NULL;
}

/* Whether the loop's reduce clause also serves its own jam or vector lanes. */
static bool lanes_reduce(const Stmt *loop) {
  const Stmt *inner = only_statement(loop->body);
  while (inner && is_loop(inner, LOOP_UNROLL))
    inner = only_statement(inner->body);
  return loop->loop.reductions.count > 0 && inner && is_lane_loop(inner);
}

static bool is_guard(const Stmt *stmt) {
  return stmt->kind == STMT_IF && stmt->otherwise.count == 0;
}

static int64_t loop_step(const Stmt *loop) {
  return loop->value->operands.items[RANGE_STEP]->value.integer;
}

/* It may be negative. The kernel's assumptions keep it from wrapping. */
static const Expr *iteration_count(Arena *arena, const Stmt *loop) {
  const Expr *lo = loop->value->operands.items[RANGE_LO], *hi = loop->value->operands.items[RANGE_HI];
  int64_t step = loop_step(loop), size = step < 0 ? -step : step;
  Linear span = linear_add(arena, linear_of(arena, step < 0 ? lo : hi), -1, linear_of(arena, step < 0 ? hi : lo));
  span.constant += size - 1 + loop->value->inclusive;
  return index_op(arena, OP_FLOOR_DIVIDE, linear_expr(arena, span), size);
}

static const Expr *counter_value(Arena *arena, const Stmt *loop, const Expr *iteration) {
  Linear first = linear_of(arena, loop->value->operands.items[RANGE_LO]);
  return linear_expr(arena, linear_add(arena, first, loop_step(loop), linear_of(arena, iteration)));
}

/* The grid. */

static void note_value(Former *former, const Symbol *symbol, const Expr *least, const Expr *greatest) {
  PUSH(former->arena, &former->inner, symbol);
  if (types_equal(symbol->type, TYPE_INDEX))
    PUSH(former->arena, &former->intervals, (Interval){symbol, least, greatest});
}

static bool lift_grid(Former *former, Block block, Block *out);

/* Moves a block loop to the launch's grid, and leaves a `let` of its counter. */
static bool lift_block_loop(Former *former, const Stmt *loop, Block *out) {
  Arena *arena = former->arena;
  const Expr *count = iteration_count(arena, loop), *most = expr_bound(arena, count, former->intervals, BOUND_UPPER);
  bool outermost = former->marked.count == 0;
  if (loop->condition || !most || expr_uses_any(most, former->inner) || (!outermost && expr_may_trap(most)))
    return refuse_launch(former->diagnostic, loop->location,
                         "the number of blocks for `%s` is not known before the launch; leave that loop serial",
                         loop->symbol->name);
  Stmt *blocks = loop_new(arena, LOOP_BLOCK, "block", most);
  blocks->location = loop->location;
  blocks->loop.handle = loop->loop.handle;
  PUSH(arena, &former->launch.grid, blocks);
  PUSH(arena, &former->marked, loop);

  const Expr *block = expr_read(arena, blocks->symbol), *counter = counter_value(arena, loop, block);
  const Expr *guard = expr_uses_any(count, former->inner) ? expr_binary(arena, OP_LESS, block, count) : NULL;
  note_value(former, blocks->symbol, expr_index(arena, 0), index_op(arena, OP_SUBTRACT, most, 1));
  note_value(former, loop->symbol, counter, counter);
  Block body = block_of(arena, stmt_let(arena, loop->symbol, counter));
  if (!lift_grid(former, loop->body, &body))
    return false;
  if (lanes_reduce(loop)) {
    Stmt *once = loop_new(arena, LOOP_SERIAL, "once", expr_index(arena, 1));
    once->loop = (Loop){.reductions = loop->loop.reductions, .scheduled = true};
    once->body = (Block){body.items + 1, body.count - 1, 0};
    body = block_of(arena, body.items[0]);
    PUSH(arena, &body, once);
  }
  append_guarded(arena, out, guard, body);
  return true;
}

static bool lift_grid(Former *former, Block block, Block *out) {
  const Stmt *inner = find_loop_in(block, LOOP_BLOCK), *only = only_statement(block);
  if (!inner) {
    block_append(former->arena, out, block);
    return true;
  }
  if (!only || (only != inner && !is_guard(only)) || former->marked.count == GPU_GRID_RANK)
    return refuse_launch(former->diagnostic, inner->location,
                         "a launch has at most three block loops, with nothing between them; leave `%s` serial",
                         inner->symbol->name);
  for (int i = 0; i + 1 < block.count; i++) {
    note_value(former, block.items[i]->symbol, block.items[i]->value, block.items[i]->value);
    PUSH(former->arena, out, block.items[i]);
  }
  if (only == inner)
    return lift_block_loop(former, inner, out);
  Block body = {0};
  if (!lift_grid(former, only->body, &body))
    return false;
  append_guarded(former->arena, out, only->condition, body);
  return true;
}

/* The threads. */

/* Thread loops that are nested in each other, with the number of threads along each. */
typedef struct {
  Block loops;
  int64_t sizes[GPU_GRID_RANK], threads;
  bool strided[GPU_GRID_RANK]; /* the loop may have more iterations than threads */
} ThreadNest;

static bool describe_threads(Former *former, const Stmt *outermost, ThreadNest *nest) {
  *nest = (ThreadNest){.threads = 1};
  for (const Stmt *stmt = outermost, *next; stmt; stmt = next) {
    const Stmt *inner = find_loop_in(stmt->body, LOOP_THREAD);
    if (is_loop(stmt, LOOP_THREAD))
      PUSH(former->arena, &nest->loops, stmt);
    next = inner ? only_statement(stmt->body) : NULL;
    if (inner &&
        (!next || (next != inner && !is_guard(next) && !is_lane_loop(next)) || nest->loops.count == GPU_GRID_RANK))
      return refuse_launch(former->diagnostic, inner->location,
                           "at most three thread loops nest, with nothing between them; leave `%s` serial",
                           inner->symbol->name);
  }
  FOR_EACH (loop, nest->loops) {
    int64_t *size = &nest->sizes[loop_index];
    if (loop->condition)
      return refuse_launch(former->diagnostic, loop->location, "a loop with `while` cannot run on threads");
    nest->strided[loop_index] = !loop_literal_count(loop, size) || *size > GPU_MAX_THREADS;
    *size = nest->strided[loop_index] ? 1 : *size;
    nest->threads *= *size;
  }
  for (int i = nest->loops.count - 1; i >= 0; i--)
    if (nest->strided[i] && nest->threads < GPU_USUAL_THREADS)
      nest->threads *= nest->sizes[i] = GPU_USUAL_THREADS / nest->threads;
  if (nest->threads > GPU_MAX_THREADS)
    return refuse_launch(former->diagnostic, outermost->location,
                         "a block would have %lld threads, and a GPU allows %d; use smaller tiles or more lanes",
                         (long long)nest->threads, GPU_MAX_THREADS);
  return true;
}

/* Raises the launch's thread count to that of the largest nest in the block. */
static bool count_threads(Former *former, Block block) {
  FOR_EACH (stmt, block) {
    ThreadNest nest = {0};
    if (is_loop(stmt, LOOP_THREAD) ? !describe_threads(former, stmt, &nest)
                                   : !count_threads(former, stmt->body) || !count_threads(former, stmt->otherwise))
      return false;
    if (nest.threads > former->launch.threads)
      former->launch.threads = (int)nest.threads;
  }
  return true;
}

typedef struct {
  const ThreadNest *nest;
  const Expr *places[GPU_GRID_RANK]; /* of this thread along each loop */
} Division;

/* Replaces a thread loop with this thread's iterations. A loop stays where lanes need its reduce clause. */
static bool take_share(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  const Division *division = rewriter->context;
  Arena *arena = rewriter->arena;
  if (!is_loop(stmt, LOOP_THREAD))
    return false;
  int at = 0;
  while (division->nest->loops.items[at]->symbol != stmt->symbol)
    at++;
  const Expr *first = counter_value(arena, stmt, division->places[at]);
  bool strided = division->nest->strided[at];
  bool reduces = lanes_reduce(stmt);
  if (!strided && !reduces) {
    rewriter_bind(rewriter, stmt->symbol, first);
    block_append(arena, out, rewrite_block(rewriter, stmt->body));
    return true;
  }
  Stmt *loop = rewrite_children(rewriter, stmt);
  Expr *range = expr_range_by(arena, rewrite_expr(rewriter, first),
                              strided ? loop->value->operands.items[RANGE_HI] : index_op(arena, OP_ADD, first, 1),
                              expr_index(arena, strided ? loop_step(stmt) * division->nest->sizes[at] : 1),
                              stmt->value->inclusive);
  loop->value = range;
  loop->loop = (Loop){.reductions = reduces ? loop->loop.reductions : (ReductionList){0}, .scheduled = reduces};
  PUSH(arena, out, loop);
  return true;
}

/* The items of the loops' reduce clauses, one for each symbol that the body still updates. */
static ReductionList reductions_of(Arena *arena, Block loops, Block body) {
  ReductionList all = {0};
  SymbolList seen = {0};
  FOR_EACH (loop, loops)
    FOR_EACH (reduction, loop->loop.reductions)
      if (!symbols_contain(seen, reduction.symbol) && block_uses(body, reduction.symbol)) {
        PUSH(arena, &seen, reduction.symbol);
        PUSH(arena, &all, reduction);
      }
  return all;
}

static bool divide_threads(Former *former, const Stmt *outermost, Block *out) {
  Arena *arena = former->arena;
  Launch *launch = &former->launch;
  ThreadNest nest;
  if (!describe_threads(former, outermost, &nest))
    return false;
  bool uniform = nest.threads == launch->threads;
  Division division = {.nest = &nest};
  const Expr *thread = expr_read(arena, launch->thread);
  int64_t weight = nest.threads;
  FOR_EACH (loop, nest.loops) {
    weight /= nest.sizes[loop_index];
    const Expr *place = index_digit(arena, thread, nest.threads, weight, nest.sizes[loop_index]);
    division.places[loop_index] = block_bind(arena, out, arena_format(arena, "%s_thread", loop->symbol->name), place);
    uniform &= !nest.strided[loop_index];
  }
  if (!uniform && find_loop(outermost, LOOP_COOPERATIVE))
    return refuse_launch(former->diagnostic, outermost->location,
                         "`pack` inside thread loops needs one iteration for each thread of the block; tile `%s` first",
                         outermost->symbol->name);

  Block body = block_of(arena, outermost);
  Surround surround = {0};
  ReductionList reductions = reductions_of(arena, nest.loops, body);
  FOR_EACH (reduction, reductions)
    if (!reduce_over_threads(arena, former->fp, reduction, (int)nest.threads, launch, &body, &surround,
                             former->diagnostic))
      return false;
  body = rewrite_block(&(Rewriter){.arena = arena, .stmt = take_share, .context = &division}, body);
  block_append(arena, out, surround.before);
  append_guarded(arena, out, nest.threads < launch->threads ? index_op(arena, OP_LESS, thread, nest.threads) : NULL,
                 body);
  block_append(arena, out, surround.after);
  return true;
}

/* What stands between the block loops and the thread loops. */

static void on_first_thread(Former *former, Block body, Block *out) {
  Arena *arena = former->arena;
  append_guarded(arena, out, index_op(arena, OP_EQUAL, expr_read(arena, former->launch.thread), 0), body);
  PUSH(arena, out, stmt_barrier(arena));
}

static void share_variable(Former *former, const Stmt *declaration, Block *out) {
  Arena *arena = former->arena;
  Symbol *shared = CLONE(arena, Symbol, declaration->symbol);
  shared->space = SPACE_SHARED;
  PUSH(arena, &former->launch.shared, shared);
  rewriter_rename(&former->sharing, declaration->symbol, shared);
  if (!declaration->undefined)
    on_first_thread(former, rewrite_block(&former->sharing, first_assignments(arena, declaration)), out);
}

/* All threads must see the same value, so none may go on to change memory before all have read it. */
static const Expr *read_together(Former *former, const Expr *expr, Block *out) {
  expr = rewrite_expr(&former->sharing, expr);
  if (expr_is_pure(expr))
    return expr;
  expr = block_bind(former->arena, out, "uniform", expr);
  PUSH(former->arena, out, stmt_barrier(former->arena));
  return expr;
}

static bool spread(Former *former, Block block, bool last, Block *out);

/* Control around thread loops runs on all threads. */
static bool spread_control(Former *former, const Stmt *stmt, bool last, Block *out) {
  Stmt *copy = CLONE(former->arena, Stmt, stmt);
  if (stmt->kind == STMT_FOR) {
    if (stmt->condition || is_lockstep_loop(stmt))
      return refuse_launch(former->diagnostic, stmt->location,
                           "a loop with %s cannot stand between the blocks and the threads",
                           stmt->condition ? "`while`" : "jam or vector lanes");
    const Expr *lo = read_together(former, stmt->value->operands.items[RANGE_LO], out);
    Expr *range = expr_range_by(former->arena, lo, read_together(former, stmt->value->operands.items[RANGE_HI], out),
                                stmt->value->operands.items[RANGE_STEP], stmt->value->inclusive);
    copy->value = range;
    last = false;
  } else if (stmt->condition) {
    copy->condition = read_together(former, stmt->condition, out);
  }
  copy->body = copy->otherwise = (Block){0};
  PUSH(former->arena, out, copy);
  return spread(former, stmt->body, last, &copy->body) && spread(former, stmt->otherwise, last, &copy->otherwise);
}

/* Code for every thread from code for a block. `last` if the block has nothing more to do afterwards. */
static bool spread(Former *former, Block block, bool last, Block *out) {
  Arena *arena = former->arena;
  FOR_EACH (stmt, block) {
    if (is_loop(stmt, LOOP_THREAD)) {
      if (!divide_threads(former, rewrite_children(&former->sharing, stmt), out))
        return false;
      PUSH(arena, out, stmt_barrier(arena));
    } else if (find_loop(stmt, LOOP_THREAD)) {
      if (!spread_control(former, stmt, last && stmt_index + 1 == block.count, out))
        return false;
    } else if (stmt->kind == STMT_LET) {
      const Expr *value = read_together(former, stmt->value, out);
      PUSH(arena, out, stmt_let(arena, stmt->symbol, value));
    } else if (stmt->kind == STMT_VAR) {
      share_variable(former, stmt, out);
    } else {
      on_first_thread(former, block_of(arena, rewrite_children(&former->sharing, stmt)), out);
    }
  }
  if (last && out->count > 0 && LAST(*out)->kind == STMT_BARRIER)
    out->count--;
  return true;
}

/* The launch as a whole. */

static bool form_block(Arena *arena, FpMode fp, Block block, Block *out, Diagnostic *diagnostic);

static bool reduce_grid(Former *former, Block *body, Surround *surround) {
  ReductionList reductions = reductions_of(former->arena, former->marked, *body);
  FOR_EACH (reduction, reductions) {
    Block reducing = {0};
    FOR_EACH (loop, former->marked)
      FOR_EACH (own, loop->loop.reductions)
        if (own.symbol == reduction.symbol)
          PUSH(former->arena, &reducing, former->launch.grid.items[loop_index]);
    if (!reduce_over_blocks(former->arena, former->fp, reduction, former->launch.grid, reducing, body, surround,
                            former->diagnostic))
      return false;
  }
  return true;
}

/* The host reads the bounds once, before the launch can change them. */
static const Stmt *with_bounds_read(Arena *arena, const Stmt *loop, Block *out) {
  Expr *range = CLONE(arena, Expr, loop->value);
  range->operands = (ExprList){0};
  FOR_EACH (end, loop->value->operands)
    PUSH(arena, &range->operands, expr_is_pure(end) ? end : block_bind(arena, out, "bound", end));
  Stmt *copy = CLONE(arena, Stmt, loop);
  copy->value = range;
  return copy;
}

static bool find_call(void *call, const Expr *expr) {
  if (expr->kind == EXPR_CALL)
    *(const Expr **)call = expr;
  return true;
}

static bool check_runs_on_device(const Stmt *stmt, Diagnostic *diagnostic) {
  const Stmt *parallel =
      find_loop(stmt, LOOP_PARALLEL) ? find_loop(stmt, LOOP_PARALLEL) : find_loop(stmt, LOOP_DYNAMIC);
  if (parallel)
    return refuse_launch(diagnostic, parallel->location,
                         "a `parallel` loop cannot run on the GPU; make it a thread loop");
  const Expr *call = NULL;
  visit_stmt(&(Visitor){.expr = find_call, .context = (void *)&call}, stmt);
  return !call || refuse_launch(diagnostic, call->location, "`%s` exists only on the host; leave this nest there",
                                call->callee->name);
}

static bool form_launch(Arena *arena, FpMode fp, const Stmt *stmt, Block *out, Diagnostic *diagnostic) {
  Former former = {.arena = arena, .fp = fp, .diagnostic = diagnostic, .sharing = {.arena = arena}};
  former.launch = (Launch){.thread = symbol_new(arena, SYMBOL_VALUE, "thread", TYPE_INDEX), .threads = 1};
  if (!check_runs_on_device(stmt, diagnostic))
    return false;
  stmt = drop_edge_guards(arena, fills_make_cooperative(arena, block_of(arena, stmt))).items[0];
  Block body = {0};
  Surround surround = {0};
  if (!lift_block_loop(&former, with_bounds_read(arena, stmt, out), &body) || !reduce_grid(&former, &body, &surround) ||
      !count_threads(&former, body))
    return false;
  if (!find_loop(stmt, LOOP_THREAD))
    former.launch.body = body;
  else if (!spread(&former, body, true, &former.launch.body) || !check_atomic_sums(&former.launch, stmt, diagnostic))
    return false;
  if (!form_block(arena, fp, surround.before, out, diagnostic))
    return false;
  PUSH(arena, out, launch_stmt(arena, &former.launch));
  return form_block(arena, fp, surround.after, out, diagnostic);
}

static bool form_block(Arena *arena, FpMode fp, Block block, Block *out, Diagnostic *diagnostic) {
  FOR_EACH (stmt, block) {
    bool launches = find_loop(stmt, LOOP_BLOCK);
    if (is_loop(stmt, LOOP_THREAD))
      return refuse_launch(diagnostic, stmt->location, "the thread loop `%s` is no longer inside its block loops",
                           stmt->symbol->name);
    if (!launches && !find_loop(stmt, LOOP_THREAD)) {
      PUSH(arena, out, stmt);
    } else if (is_launch(stmt)) {
      if (!form_launch(arena, fp, stmt, out, diagnostic))
        return false;
    } else if (stmt->kind == STMT_FOR && stmt->loop.kind != LOOP_SERIAL && stmt->loop.kind != LOOP_UNROLL) {
      return refuse_launch(diagnostic, stmt->location, "`%s` holds a launch, so it must stay a serial loop",
                           stmt->symbol->name);
    } else {
      Stmt *copy = CLONE(arena, Stmt, stmt);
      copy->body = copy->otherwise = (Block){0};
      PUSH(arena, out, copy);
      if (!form_block(arena, fp, stmt->body, &copy->body, diagnostic) ||
          !form_block(arena, fp, stmt->otherwise, &copy->otherwise, diagnostic))
        return false;
    }
  }
  return true;
}

const Function *gpu_form_launches(Arena *arena, const Function *function, Diagnostic *diagnostic) {
  if (is_placed(function) || (!find_loop_in(function->body, LOOP_BLOCK) && !find_loop_in(function->body, LOOP_THREAD)))
    return function;
  Block marked = function->body, body = {0};
  if (!isolate_declared_reductions(arena, function->fp, &marked, diagnostic) ||
      !form_block(arena, function->fp, marked, &body, diagnostic))
    return NULL;
  return function_with_body(arena, function, body);
}
