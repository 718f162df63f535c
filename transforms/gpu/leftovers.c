#include "transforms/gpu/leftovers.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "transforms/gpu/launch.h"

typedef struct {
  Arena *arena;
  SymbolList symbols; /* on the device */
} Device;

static bool note_launch(void *context, const Stmt *stmt) {
  Device *device = context;
  if (!is_launch(stmt))
    return true;
  Effects effects = block_effects(device->arena, block_of(device->arena, stmt));
  FOR_EACH (symbol, effects.read)
    if (symbol->extents.count > 0 && symbol->kind != SYMBOL_CONSTANT)
      symbols_add(device->arena, &device->symbols, symbol);
  FOR_EACH (symbol, effects.written)
    symbols_add(device->arena, &device->symbols, symbol);
  return false;
}

SymbolList device_symbols(Arena *arena, Block block) {
  Device device = {.arena = arena};
  visit_block(&(Visitor){.stmt = note_launch, .context = &device}, block);
  return device.symbols;
}

/* The highest rank among the device's symbols that the statement touches; -1 if it touches none. */
static int device_rank(const Device *device, const Stmt *stmt) {
  int rank = -1;
  Block block = block_of(device->arena, stmt);
  FOR_EACH (symbol, device->symbols)
    if (symbol->extents.count > rank && block_uses(block, symbol))
      rank = symbol->extents.count;
  return rank;
}

enum { UNMOVABLE = MAX_RANK + 1, SHORT_LOOP = 64 };

/* How deeply loops of some length nest, or UNMOVABLE if a thread cannot run the statement. */
static int loop_depth(const Stmt *stmt) {
  if (is_parallel_loop(stmt))
    return UNMOVABLE;
  if (stmt->kind == STMT_VAR)
    return fits_in_launch(stmt->symbol) ? 0 : UNMOVABLE;
  int depth = 0;
  for (int i = 0; i < stmt->body.count + stmt->otherwise.count; i++) {
    int inner = loop_depth(i < stmt->body.count ? stmt->body.items[i] : stmt->otherwise.items[i - stmt->body.count]);
    depth = inner > depth ? inner : depth;
  }
  int64_t count;
  return depth + (stmt->kind == STMT_FOR && !(loop_literal_count(stmt, &count) && count <= SHORT_LOOP));
}

/* Vector code may keep partial results in vector variables, which have no version on the device. */
static bool is_host_only(const Expr *expr) {
  return expr->type.lanes > 1 || expr->kind == EXPR_CALL || expr_is_op(expr, OP_THREADS);
}

static bool needs_host(const Stmt *stmt) {
  return block_has_part((Block){.items = &stmt, .count = 1}, is_host_only);
}

/* Whether its work is of a lower order than the copy that it would need on the host. */
static bool worth_moving(const Device *device, const Stmt *stmt) {
  if (needs_host(stmt))
    return false;
  int rank = device_rank(device, stmt), depth = loop_depth(stmt);
  return rank >= 0 && (depth == 0 || depth < rank);
}

typedef struct {
  Device device;
  Rewriter rewriter; /* turns the names of moved lets into loads */
  SymbolList sizes;  /* the values that extents name, which must stay values */
} Mover;

/* The statements that wait to become one launch. */
static void flush(Mover *mover, Block *pending, Block *out) {
  if (pending->count == 0)
    return;
  PUSH(mover->device.arena, out, launch_single(mover->device.arena, *pending));
  note_launch(&mover->device, LAST(*out));
  *pending = (Block){0};
}

/* Has the device compute a value, and returns the variable that holds it. */
static const Expr *compute_on_device(Mover *mover, const char *name, const Expr *value, Block *pending, Block *out) {
  Arena *arena = mover->device.arena;
  const Symbol *variable = symbol_new(arena, SYMBOL_VARIABLE, name, value->type);
  PUSH(arena, out, stmt_var(arena, variable, NULL));
  PUSH(arena, pending, stmt_assign(arena, expr_read(arena, variable), value));
  PUSH(arena, &mover->device.symbols, variable);
  return expr_read(arena, variable);
}

/* Whether the device should compute it. The host soon needs an integer or a bool that comes from scalars alone. */
static bool reads_device(const Mover *mover, const Expr *value) {
  const Stmt use = {.kind = STMT_RETURN, .value = value};
  return !needs_host(&use) && device_rank(&mover->device, &use) >= (scalar_is_float(value->type.scalar) ? 0 : 1);
}

static bool move_statement(Mover *mover, const Stmt *stmt, Block *pending, Block *out) {
  Arena *arena = mover->device.arena;
  if (stmt->kind == STMT_LET) {
    if (!reads_device(mover, stmt->value) || symbols_contain(mover->sizes, stmt->symbol))
      return false;
    rewriter_bind(&mover->rewriter, stmt->symbol,
                  compute_on_device(mover, stmt->symbol->name, stmt->value, pending, out));
  } else if (stmt->kind == STMT_VAR) {
    if (!stmt->value || needs_host(stmt) ||
        !(symbols_contain(mover->device.symbols, stmt->symbol) || reads_device(mover, stmt->value)))
      return false;
    PUSH(arena, out, stmt_var(arena, stmt->symbol, NULL));
    PUSH(arena, pending, stmt_assign(arena, expr_read(arena, stmt->symbol), stmt->value));
    symbols_add(arena, &mover->device.symbols, stmt->symbol);
  } else if (worth_moving(&mover->device, stmt)) {
    PUSH(arena, pending, stmt);
  } else {
    return false;
  }
  return true;
}

static Block move_block(Mover *mover, Block block, bool launch_before, bool launch_after);

/* Host control around launches: only the outcome of a test on an array comes back, not the array. */
static const Stmt *move_control(Mover *mover, const Stmt *stmt, bool before, bool after, Block *pending, Block *out) {
  Stmt *copy = CLONE(mover->device.arena, Stmt, stmt);
  copy->body = copy->otherwise = (Block){0};
  copy = rewrite_children(&mover->rewriter, copy);
  if (stmt->kind == STMT_IF && before && reads_device(mover, copy->condition))
    copy->condition = compute_on_device(mover, "test", copy->condition, pending, out);
  flush(mover, pending, out);
  bool repeats = stmt->kind == STMT_FOR;
  copy->body = move_block(mover, stmt->body, before || repeats, after || repeats);
  copy->otherwise = move_block(mover, stmt->otherwise, before, after);
  return copy;
}

static Block move_block(Mover *mover, Block block, bool launch_before, bool launch_after) {
  Arena *arena = mover->device.arena;
  int last_launch = launch_after ? block.count : -1;
  for (int i = block.count - 1; i > last_launch; i--)
    if (find_loop(block.items[i], LOOP_BLOCK))
      last_launch = i;
  Block out = {0}, pending = {0};
  FOR_EACH (stmt, block) {
    bool launches = find_loop(stmt, LOOP_BLOCK), between = launch_before && stmt_index < last_launch;
    if (launches && !is_launch(stmt))
      stmt = move_control(mover, stmt, launch_before, stmt_index < last_launch, &pending, &out);
    else
      stmt = rewrite_children(&mover->rewriter, stmt);
    launch_before |= launches;
    if (!launches && between && move_statement(mover, stmt, &pending, &out))
      continue;
    flush(mover, &pending, &out);
    PUSH(arena, &out, stmt);
  }
  flush(mover, &pending, &out);
  return out;
}

static bool note_size(void *context, const Expr *expr) {
  Mover *mover = context;
  if (expr->kind == EXPR_NAME)
    symbols_add(mover->device.arena, &mover->sizes, expr->symbol);
  return true;
}

static bool note_extents(void *context, const Stmt *stmt) {
  if (stmt->kind == STMT_VAR)
    FOR_EACH (extent, stmt->symbol->extents)
      visit_expr(&(Visitor){.expr = note_size, .context = context}, extent);
  return true;
}

Block move_leftovers(Arena *arena, Block body, SymbolList resident) {
  Mover mover = {.device = {arena, device_symbols(arena, body)}, .rewriter = {.arena = arena}};
  FOR_EACH (symbol, resident)
    symbols_add(arena, &mover.device.symbols, symbol);
  visit_block(&(Visitor){.stmt = note_extents, .context = &mover}, body);
  return move_block(&mover, body, resident.count > 0, resident.count > 0);
}
