/* The slice of a kernel that computes the subscripts of arrays whose sizes depend on data. */
#include "ir/c/kernel.h"

typedef struct {
  Arena *arena;
  const CInterface *interface;
  const Symbol *least;
} Inspector;

static const Stmt *extend(Arena *arena, const Symbol *variable, Op op, const Expr *value) {
  return stmt_assign(arena, expr_read(arena, variable), expr_binary(arena, op, expr_read(arena, variable), value));
}

static void track(const Inspector *inspector, const Expr *expr, Block *out) {
  Arena *arena = inspector->arena;
  if (!expr)
    return;
  if (expr_is_conditional(expr)) {
    Block sides[2] = {0};
    track(inspector, expr->operands.items[0], out);
    track(inspector, expr->operands.items[1], &sides[expr->op == OP_OR]);
    track(inspector, expr->op == OP_SELECT ? expr->operands.items[2] : NULL, &sides[1]);
    PUSH(arena, out, stmt_if(arena, expr->operands.items[0], sides[0], sides[1]));
    return;
  }
  FOR_EACH (operand, expr->operands)
    track(inspector, operand, out);
  FOR_EACH (size, inspector->interface->sizes) {
    if (expr->kind != EXPR_LOAD || expr->symbol != size.array || !size.greatest)
      continue;
    PUSH(arena, out, extend(arena, size.greatest, OP_MAX, expr->operands.items[0]));
    PUSH(arena, out, extend(arena, inspector->least, OP_MIN, expr->operands.items[0]));
  }
}

static Block instrument(const Inspector *inspector, Block block);

/* The test of a `while` moves into the body, where its accesses can be tracked. */
static void instrument_loop(const Inspector *inspector, Stmt *loop, Block *out) {
  Arena *arena = inspector->arena;
  loop->loop = (Loop){0};
  if (loop->condition) {
    const Symbol *going = symbol_new(arena, SYMBOL_VARIABLE, "going", TYPE_BOOL);
    Block body = {0}, stop = block_of(arena, stmt_assign(arena, expr_read(arena, going), expr_bool(arena, false)));
    PUSH(arena, out, stmt_var(arena, going, expr_bool(arena, true)));
    track(inspector, loop->condition, &body);
    PUSH(arena, &body, stmt_if(arena, loop->condition, loop->body, stop));
    loop->condition = expr_read(arena, going);
    loop->body = body;
  }
  PUSH(arena, out, loop);
}

static Block instrument(const Inspector *inspector, Block block) {
  Arena *arena = inspector->arena;
  Block out = {0};
  FOR_EACH (stmt, block) {
    track(inspector, stmt->value, &out);
    track(inspector, stmt->target, &out);
    const Symbol *stored = stmt->kind == STMT_ASSIGN ? stmt->target->symbol : stmt->symbol;
    if (stored && (stored->extents.count > 0 || stored->kind == SYMBOL_REFERENCE))
      continue;
    Stmt *copy = CLONE(arena, Stmt, stmt);
    copy->body = instrument(inspector, stmt->body);
    copy->otherwise = instrument(inspector, stmt->otherwise);
    copy->kind = stmt->kind == STMT_OFFLOAD ? STMT_BLOCK : stmt->kind;
    if (stmt->kind == STMT_FOR) {
      instrument_loop(inspector, copy, &out);
      continue;
    }
    track(inspector, stmt->condition, &out);
    PUSH(arena, &out, copy);
  }
  return out;
}

typedef struct {
  Arena *arena;
  DataSize *size;
  bool stable;
} Sources;

static bool add_source(void *context, const Expr *expr) {
  Sources *sources = context;
  const Symbol *symbol = expr->kind == EXPR_LOAD ? expr->symbol : NULL;
  if (symbol && (symbol->direction > DIRECTION_IN || (symbol->kind == SYMBOL_VARIABLE && symbol->extents.count > 0)))
    sources->stable = false;
  if (symbol && symbol->kind == SYMBOL_REFERENCE)
    symbols_add(sources->arena, &sources->size->sources, symbol);
  return true;
}

/* Whether the slice for one size reads only what the kernel leaves alone. */
static bool find_sources(Arena *arena, Block instrumented, DataSize *size) {
  Sources sources = {arena, size, true};
  Block slice = drop_dead_code(arena, instrumented, (SymbolList){.items = &size->greatest, .count = 1});
  visit_block(&(Visitor){.expr = add_source, .context = &sources}, slice);
  return sources.stable;
}

void build_inspector(Import *import, const Symbol **least) {
  Arena *arena = import->arena;
  CInterface *interface = import->interface;
  FOR_EACH (view, import->views)
    if (view->size)
      PUSH(arena, &interface->sizes,
           (DataSize){view->size, view->symbol, symbol_new(arena, SYMBOL_VARIABLE, "greatest", TYPE_INDEX), {0}});
  Inspector inspector = {arena, interface, *least = symbol_new(arena, SYMBOL_VARIABLE, "least", TYPE_INDEX)};
  if (interface->sizes.count == 0)
    return;
  Block instrumented = instrument(&inspector, import->body);
  SymbolList live = {0};
  PUSH(arena, &live, *least);
  PUSH(arena, &interface->inspector, stmt_var(arena, *least, expr_index(arena, 0)));
  for (int i = 0; i < interface->sizes.count; i++) {
    DataSize *size = &interface->sizes.items[i];
    if (!find_sources(arena, instrumented, size)) {
      size->greatest = NULL;
      continue;
    }
    PUSH(arena, &live, size->greatest);
    PUSH(arena, &interface->inspector, stmt_var(arena, size->greatest, expr_index(arena, -1)));
  }
  block_append(arena, &interface->inspector, drop_dead_code(arena, instrument(&inspector, import->body), live));
}
