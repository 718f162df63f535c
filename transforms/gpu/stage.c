/* Stages tiles in shared memory. A loop that fills buffers from arrays that the launch does not write is pipelined: the
 * next tile's loads are in flight during this tile's arithmetic, and two buffers in turn need one barrier, not two.
 *
 *   for p in 0 .. n {                 r = fetch(0)
 *     tile = A[p] cooperative    =>   for p in 0 .. n {
 *     S(tile)                           tile[p & 1] = r; barrier
 *   }                                   if p + 1 < n { r = fetch(p + 1) }
 *                                       S(tile[p & 1]) }
 */
#include "ir/build.h"
#include "ir/facts.h"
#include "ir/simplify.h"
#include "ir/walk.h"
#include "transforms/gpu/edges.h"
#include "transforms/gpu/fill.h"
#include "transforms/gpu/layout.h"
#include "transforms/gpu/scratch.h"

/* A thread has 255 registers at most, and its arithmetic needs most of them. */
enum { MAX_FETCHED_WORDS = 48 };

typedef LIST(Fill) FillList;

typedef struct {
  Arena *arena;
  Diagnostic *diagnostic;
  Launch launch;
  SymbolList written;        /* by the launch, outside itself */
  bool in_use;               /* another thread may still be reading a buffer */
  SymbolList singles, twins; /* the buffers that are doubled, and what replaces them */
} Stager;

/* A run of fills, with the pure lets among them. */
typedef struct {
  int end;
  Block lets;
  SymbolList buffers; /* that it fills */
  FillList fills;
  int64_t words;
  bool reads_written; /* memory that this launch changes */
} Run;

static bool find_run(Stager *stager, Block block, int start, Run *run) {
  Arena *arena = stager->arena;
  *run = (Run){.end = start};
  for (; run->end < block.count; run->end++) {
    const Stmt *stmt = block.items[run->end];
    Fill fill;
    if (stmt->kind == STMT_LET && expr_is_total(stmt->value)) {
      PUSH(arena, &run->lets, stmt);
      continue;
    }
    if (!is_loop(stmt, LOOP_COOPERATIVE))
      break;
    if (!fill_describe(arena, stmt, run->lets, &fill))
      return refuse_launch(stager->diagnostic, stmt->location,
                           "this `pack` has no fixed size, as shared memory needs; tile the loops inside it");
    if (expr_uses_any(fill.value, run->buffers))
      break;
    PUSH(arena, &run->buffers, fill.target->symbol);
    PUSH(arena, &run->fills, fill);
    run->words += fill_words(&fill, &stager->launch);
    run->reads_written |= expr_uses_any(fill.value, stager->written) || expr_uses_any(fill.guard, stager->written);
  }
  return true;
}

static void add_barrier(Arena *arena, Block *out) {
  if (out->count == 0 || LAST(*out)->kind != STMT_BARRIER)
    PUSH(arena, out, stmt_barrier(arena));
}

static void emit_run(Stager *stager, Run *run, Block *out) {
  Arena *arena = stager->arena;
  Launch *launch = &stager->launch;
  block_append(arena, out, run->lets);
  if (run->fills.count == 0)
    return;
  if (stager->in_use || run->reads_written)
    add_barrier(arena, out);
  bool in_registers = run->words <= MAX_FETCHED_WORDS;
  for (int i = 0; in_registers && i < run->fills.count; i++) {
    fill_declare(arena, &run->fills.items[i], launch, out);
    fill_fetch(arena, &run->fills.items[i], launch, out);
  }
  FOR_EACH (fill, run->fills)
    if (in_registers)
      fill_commit(arena, &fill, launch, out);
    else
      fill_in_loop(arena, fill, launch, out);
  add_barrier(arena, out);
  stager->in_use = true;
}

typedef struct {
  const Stager *stager;
  SymbolList buffers;
  const Expr *turn;
} Turn;

static const Expr *access_twin(Rewriter *rewriter, const Expr *expr) {
  const Turn *turn = rewriter->context;
  if (expr->kind != EXPR_LOAD || !symbols_contain(turn->buffers, expr->symbol))
    return NULL;
  Expr *access = CLONE(rewriter->arena, Expr, rewrite_operands(rewriter, expr));
  ExprList subscripts = {0};
  PUSH(rewriter->arena, &subscripts, turn->turn);
  FOR_EACH (subscript, access->operands)
    PUSH(rewriter->arena, &subscripts, subscript);
  access->operands = subscripts;
  FOR_EACH (single, turn->stager->singles)
    if (single == expr->symbol)
      access->symbol = turn->stager->twins.items[single_index];
  return access;
}

/* Makes the block use one half of each of these doubled buffers. */
static Block take_turn(const Stager *stager, SymbolList buffers, const Expr *turn, Block block) {
  return rewrite_block(
      &(Rewriter){.arena = stager->arena, .expr = access_twin, .context = &(Turn){stager, buffers, turn}}, block);
}

/* False, with nothing changed, if shared memory would run out. */
static bool double_buffers(Stager *stager, SymbolList buffers) {
  Arena *arena = stager->arena;
  SymbolList fresh = {0};
  FOR_EACH (buffer, buffers)
    if (!symbols_contain(stager->singles, buffer))
      PUSH(arena, &fresh, buffer);
  int64_t bytes = shared_bytes(stager->launch.shared) + shared_bytes(fresh);
  if (bytes + bytes / 16 > GPU_MAX_SHARED_BYTES) /* with room for padding */
    return false;
  FOR_EACH (buffer, stager->launch.shared) {
    if (!symbols_contain(fresh, buffer))
      continue;
    Symbol *twin = CLONE(arena, Symbol, buffer);
    twin->extents = (ExprList){0};
    PUSH(arena, &twin->extents, expr_index(arena, 2));
    FOR_EACH (extent, buffer->extents)
      PUSH(arena, &twin->extents, extent);
    PUSH(arena, &stager->singles, buffer);
    PUSH(arena, &stager->twins, twin);
    stager->launch.shared.items[buffer_index] = twin;
  }
  return true;
}

/* Whether the fills can be fetched an iteration early: nothing that they read changes but the counter. */
static bool can_prefetch(Stager *stager, const Stmt *loop, const Run *run) {
  if (run->fills.count == 0 || run->words > MAX_FETCHED_WORDS || run->reads_written || loop->condition ||
      loop->value->inclusive || !expr_is_pure(loop->value) ||
      loop->value->operands.items[RANGE_STEP]->value.integer != 1)
    return false;
  SymbolList changed = block_effects(stager->arena, loop->body).written;
  FOR_EACH (fill, run->fills)
    if (expr_uses_any(fill.value, changed) || expr_uses_any(fill.guard, changed))
      return false;
  return true;
}

static void prefetch(Stager *stager, const Stmt *loop, const Run *run, const Expr *iteration, Block *out) {
  Arena *arena = stager->arena;
  Block fetches = {0};
  FOR_EACH (fill, run->fills)
    fill_fetch(arena, &fill, &stager->launch, &fetches);
  append_guarded(arena, out, expr_binary(arena, OP_LESS, iteration, loop->value->operands.items[RANGE_HI]),
                 simplify_block(arena, block_substitute(arena, fetches, loop->symbol, iteration)));
}

static bool stage_block(Stager *stager, Block block, int start, Block *out);

static bool pipeline_loop(Stager *stager, const Stmt *loop, Run *run, Block *out) {
  Arena *arena = stager->arena;
  bool doubled = double_buffers(stager, run->buffers);
  for (int i = 0; i < run->fills.count; i++)
    fill_declare(arena, &run->fills.items[i], &stager->launch, out);
  prefetch(stager, loop, run, loop->value->operands.items[RANGE_LO], out);
  if (doubled && stager->in_use)
    add_barrier(arena, out);

  Block body = {0};
  const Expr *turn =
      doubled ? block_bind(arena, &body, "turn", index_op(arena, OP_BIT_AND, expr_read(arena, loop->symbol), 1)) : NULL;
  block_append(arena, &body, run->lets);
  if (!doubled)
    add_barrier(arena, &body);
  FOR_EACH (fill, run->fills)
    fill_commit(arena, &fill, &stager->launch, &body);
  add_barrier(arena, &body);
  prefetch(stager, loop, run, index_op(arena, OP_ADD, expr_read(arena, loop->symbol), 1), &body);
  stager->in_use = true;
  if (!stage_block(stager, loop->body, run->end, &body))
    return false;
  Stmt *pipelined = CLONE(arena, Stmt, loop);
  pipelined->body = doubled ? take_turn(stager, run->buffers, turn, body) : body;
  PUSH(arena, out, pipelined);
  return true;
}

static bool stage_control(Stager *stager, const Stmt *stmt, Block *out) {
  Run run;
  if (stmt->kind == STMT_FOR) {
    if (!find_run(stager, stmt->body, 0, &run))
      return false;
    if (can_prefetch(stager, stmt, &run))
      return pipeline_loop(stager, stmt, &run, out);
    stager->in_use = true;
  }
  Stmt *copy = CLONE(stager->arena, Stmt, stmt);
  copy->body = copy->otherwise = (Block){0};
  PUSH(stager->arena, out, copy);
  return stage_block(stager, stmt->body, 0, &copy->body) && stage_block(stager, stmt->otherwise, 0, &copy->otherwise);
}

static bool stage_block(Stager *stager, Block block, int start, Block *out) {
  for (int at = start; at < block.count;) {
    Run run;
    if (!find_run(stager, block, at, &run))
      return false;
    if (run.end > at) {
      emit_run(stager, &run, out);
      at = run.end;
      continue;
    }
    const Stmt *stmt = block.items[at++];
    if (!find_loop(stmt, LOOP_COOPERATIVE))
      PUSH(stager->arena, out, stmt);
    else if (!stage_control(stager, stmt, out))
      return false;
  }
  return true;
}

static bool stage_launch(Arena *arena, const Stmt *stmt, Block *out, Diagnostic *diagnostic) {
  Stager stager = {.arena = arena, .diagnostic = diagnostic, .launch = launch_of(arena, stmt)};
  if (!move_large_arrays(arena, &stager.launch, out, diagnostic))
    return false;
  stager.written = block_effects(arena, block_of(arena, launch_stmt(arena, &stager.launch))).written;
  int64_t bytes = shared_bytes(stager.launch.shared);
  if (bytes > GPU_MAX_SHARED_BYTES)
    return refuse_launch(diagnostic, stmt->location,
                         "a block would need %lld bytes of shared memory, and the limit is %d; use smaller tiles",
                         (long long)bytes, GPU_MAX_SHARED_BYTES);
  Block body = {0};
  if (find_loop(stmt, LOOP_COOPERATIVE))
    stager.launch.body = unmask_full_vectors(arena, stager.launch.body);
  if (!stage_block(&stager, stager.launch.body, 0, &body))
    return false;
  stager.launch.body = take_turn(&stager, stager.singles, expr_index(arena, 0), body);
  lay_out_shared(arena, &stager.launch);
  PUSH(arena, out, launch_stmt(arena, &stager.launch));
  return true;
}

const Function *gpu_stage_shared(Arena *arena, const Function *function, Diagnostic *diagnostic) {
  return is_placed(function) ? function : rewrite_launches(arena, function, stage_launch, diagnostic);
}
