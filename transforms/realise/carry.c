#include "transforms/realise/carry.h"

#include "ir/text.h"
#include "transforms/realise/cells.h"
#include "transforms/realise/passes.h"

typedef struct {
  const Expr *variable;
  int source; /* the cell whose last value it takes into the next iteration */
} Held;

typedef struct {
  Arena *arena;
  const Stmt *loop;
  Cover cover;
  const Expr **values; /* of each cell: a name, once the iteration has it */
  LIST(Held) held;
  Block before, body;
  Block columns; /* the loads across rows, which go first so that they can be transposed */
} Carrier;

/* What the cell holds as the iteration starts. */
static const Expr *fetch(Carrier *carrier, Cell cell) {
  Arena *arena = carrier->arena;
  const Cover *cover = &carrier->cover;
  const Stmt *loop = carrier->loop;
  int source = counts_plainly(loop) ? cover_source(cover, cell) : -1;
  if (source < 0)
    return cell_load(arena, cover, cell, loop->symbol, expr_read(arena, loop->symbol),
                     family_crosses_rows(&cover->families.items[cell.spot.family]) ? &carrier->columns
                                                                                   : &carrier->body);
  const Expr *first =
      cell_load(arena, cover, cell, loop->symbol, loop->value->operands.items[RANGE_LO], &carrier->before);
  const Symbol *variable = symbol_new(arena, SYMBOL_VARIABLE, "held", first->type);
  PUSH(arena, &carrier->before, stmt_var(arena, variable, first));
  PUSH(arena, &carrier->held, (Held){expr_read(arena, variable), source});
  return block_bind(arena, &carrier->body, "carried", expr_read(arena, variable));
}

static const Expr *value_of(Carrier *carrier, int cell) {
  if (!carrier->values[cell])
    carrier->values[cell] = fetch(carrier, carrier->cover.cells.items[cell]);
  return carrier->values[cell];
}

static const Expr *replace_load(Rewriter *rewriter, const Expr *expr) {
  Carrier *carrier = rewriter->context;
  Arena *arena = carrier->arena;
  const Touch *touch = expr->kind == EXPR_LOAD ? cover_find(&carrier->cover, expr) : NULL;
  if (!touch)
    return NULL;
  const Expr *low = value_of(carrier, touch->cell);
  if (touch->lane == 0)
    return low;
  return expr_ternary(arena, OP_SLIDE, low, value_of(carrier, touch->cell + 1), expr_index(arena, touch->lane));
}

static void rewrite_statement(Carrier *carrier, const Stmt *stmt) {
  Arena *arena = carrier->arena;
  Stmt *copy = CLONE(arena, Stmt, stmt);
  if (is_straight(stmt)) {
    copy->value = rewrite_expr(&(Rewriter){.arena = arena, .expr = replace_load, .context = carrier}, stmt->value);
    const Touch *touch = stmt->kind == STMT_ASSIGN ? cover_find(&carrier->cover, stmt->target) : NULL;
    if (touch)
      copy->value = carrier->values[touch->cell] = block_bind(arena, &carrier->body, "stored", copy->value);
  }
  PUSH(arena, &carrier->body, copy);
}

/* Once nothing reads the array any more, its stores can wait for each other, and be transposed. */
static void defer_stores(Carrier *carrier, const Symbol *array) {
  Block stores = {0}, rest = {0};
  FOR_EACH (stmt, carrier->body) {
    bool waits = stmt->kind == STMT_ASSIGN && stmt->target->symbol == array && stmt->value->kind == EXPR_NAME &&
                 cover_find(&carrier->cover, stmt->target);
    PUSH(carrier->arena, waits ? &stores : &rest, stmt);
  }
  if (block_uses(rest, array))
    return;
  block_append(carrier->arena, &rest, transpose_stores(carrier->arena, stores));
  carrier->body = rest;
}

static bool open_block(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (stmt->kind == STMT_BLOCK)
    block_append(rewriter->arena, out, rewrite_block(rewriter, stmt->body));
  return stmt->kind == STMT_BLOCK;
}

static const Stmt *carry_in(Arena *arena, const Stmt *loop) {
  Block body = rewrite_block(&(Rewriter){.arena = arena, .stmt = open_block, .fresh = true}, loop->body);
  Carrier carrier = {arena, loop, .cover = cover_iteration(arena, loop->symbol, body)};
  if (carrier.cover.cells.count == 0)
    return loop;
  carrier.values = NEW_ARRAY(arena, const Expr *, carrier.cover.cells.count);
  FOR_EACH (stmt, body)
    rewrite_statement(&carrier, stmt);
  FOR_EACH (held, carrier.held) { /* which may grow meanwhile */
    const Expr *next = value_of(&carrier, held.source);
    PUSH(arena, &carrier.body, stmt_assign(arena, held.variable, next));
  }
  FOR_EACH (family, carrier.cover.families)
    if (family_crosses_rows(&family))
      defer_stores(&carrier, family.first->symbol);
  body = transpose_loads(arena, carrier.columns);
  block_append(arena, &body, carrier.body);
  PUSH(arena, &carrier.before, stmt_with_body(arena, loop, body));
  if (carrier.held.count == 0)
    return LAST(carrier.before);
  const Expr *const *range = loop->value->operands.items;
  return stmt_if(arena, expr_binary(arena, OP_LESS, range[RANGE_LO], range[RANGE_HI]), carrier.before, (Block){0});
}

static bool carry_innermost(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  if (!is_innermost_loop(stmt))
    return false;
  PUSH(rewriter->arena, out, carry_in(rewriter->arena, stmt));
  return true;
}

static bool carry_if_named(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  FOR_EACH (handle, *(const StringList *)rewriter->context)
    if (stmt->kind == STMT_FOR && strings_equal(stmt->loop.handle, handle)) {
      rewrite_stmt(&(Rewriter){.arena = rewriter->arena, .stmt = carry_innermost}, stmt, out);
      return true;
    }
  return false;
}

const Function *carry_elements(Arena *arena, const Function *function, StringList handles) {
  if (handles.count == 0 || block_has(function->body, is_launch))
    return function;
  Rewriter rewriter = {.arena = arena, .stmt = carry_if_named, .context = &handles};
  return function_with_body(arena, function, rewrite_block(&rewriter, function->body));
}
