#include "backends/storage.h"

#include "ir/build.h"
#include "ir/walk.h"

enum {
  TILE_BYTES = 4 << 10, /* up to here an array may live in registers, so it is always on the stack */
  STACK_ARRAY_BYTES = 16 << 10,
  STACK_TOTAL_BYTES = 64 << 10,
  MAX_EXTENT_NODES = 1000,
};

typedef struct {
  Arena *arena;
  const Function *function;
  Storage *storage;
  bool last;
  KnownList known;
  int64_t stack_bytes;
  int nodes_left; /* of the extent being resolved; negative once that has failed */
} Planner;

typedef struct {
  bool conditional, threaded;
} Surroundings;

void condition_fixes(Arena *arena, const Expr *condition, KnownList *known) {
  ExprList terms = {0};
  expr_flatten(arena, condition, OP_AND, &terms);
  FOR_EACH (term, terms)
    for (int side = 0; side < 2 && expr_is_op(term, OP_EQUAL); side++) {
      const Expr *name = term->operands.items[side], *value = term->operands.items[1 - side];
      if (name->kind == EXPR_NAME && expr_is_integer(value, NULL))
        PUSH(arena, known, (Known){name->symbol, value});
    }
}

bool loop_is_threaded(const Stmt *stmt) {
  return stmt->kind == STMT_FOR && (stmt->loop.kind == LOOP_PARALLEL || stmt->loop.kind == LOOP_DYNAMIC) &&
         !stmt->condition;
}

static const Expr *fold(Arena *arena, const Expr *expr) {
  if (expr->kind != EXPR_OP || expr->op >= OP_RANDOM)
    return expr;
  Value operands[3], value;
  FOR_EACH (operand, expr->operands) {
    if (operand->kind != EXPR_LITERAL)
      return expr;
    operands[operand_index] = operand->value;
  }
  bool defined = op_evaluate(expr->op, expr->type.scalar, LAST(expr->operands)->type.scalar, operands, &value);
  return defined ? expr_literal(arena, expr->type.scalar, value) : expr;
}

static const Expr *expand(Rewriter *rewriter, const Expr *expr) {
  Planner *planner = rewriter->context;
  if (--planner->nodes_left < 0)
    return expr;
  if (expr->kind != EXPR_NAME)
    return fold(planner->arena, rewrite_operands(rewriter, expr));
  for (int i = planner->known.count - 1; i >= 0; i--)
    if (planner->known.items[i].symbol == expr->symbol)
      return rewrite_expr(rewriter, planner->known.items[i].value);
  if (!symbols_contain(planner->function->parameters, expr->symbol))
    planner->nodes_left = -1;
  return expr;
}

/* An upper bound that can be evaluated on entry, or NULL. */
static const Expr *resolve(Planner *planner, const Expr *extent) {
  planner->nodes_left = MAX_EXTENT_NODES;
  const Expr *expanded = rewrite_expr(&(Rewriter){.arena = planner->arena, .expr = expand, .context = planner}, extent);
  if (planner->nodes_left >= 0 && expr_is_pure(expanded) && !expr_may_trap(expanded))
    return expanded;
  if (!expr_is_op(extent, OP_MIN))
    return NULL;
  const Expr *first = resolve(planner, extent->operands.items[0]);
  return first ? first : resolve(planner, extent->operands.items[1]);
}

static LocalArray *array_of(Planner *planner, const Symbol *symbol) {
  Storage *storage = planner->storage;
  const LocalArray *found = storage_find(storage, symbol);
  if (found)
    return &storage->arrays.items[found - storage->arrays.items];
  PUSH(planner->arena, &storage->arrays, (LocalArray){.symbol = symbol});
  return &LAST(storage->arrays);
}

/* -1 unless the extents are literals whose product is small. */
static int64_t literal_elements(ExprList extents) {
  int64_t elements = 1, value;
  FOR_EACH (extent, extents) {
    if (!expr_is_integer(extent, &value) || value > STACK_ARRAY_BYTES || elements > STACK_ARRAY_BYTES)
      return -1;
    elements *= value < 0 ? 0 : value;
  }
  return elements;
}

/* A symbol that is declared in several scopes gets one home that suits them all. */
static void place(Planner *planner, const Symbol *symbol, Surroundings surroundings) {
  LocalArray *array = array_of(planner, symbol);
  array->per_thread |= surroundings.threaded;
  ExprList extents = {0};
  FOR_EACH (extent, symbol->extents) {
    const Expr *bound = resolve(planner, extent);
    if (!bound || array->home == HOME_HEAP) {
      array->home = HOME_HEAP;
      return;
    }
    const Expr *earlier = array->extents.count ? array->extents.items[extent_index] : bound;
    if (!exprs_equal(earlier, bound))
      bound = fold(planner->arena, expr_binary(planner->arena, OP_MAX, earlier, bound));
    PUSH(planner->arena, &extents, bound);
  }
  array->extents = extents;
  array->elements = literal_elements(extents);
  int64_t bytes = array->elements * scalar_bytes(symbol->type.scalar);
  bool fits = bytes <= TILE_BYTES || (bytes <= STACK_ARRAY_BYTES && planner->stack_bytes + bytes <= STACK_TOTAL_BYTES);
  if (array->elements >= 0 && fits)
    planner->stack_bytes += bytes;
  else
    array->home = planner->last && surroundings.conditional ? HOME_HEAP : HOME_SCRATCH;
}

static void plan_block(Planner *planner, Block block, Surroundings surroundings) {
  int outer = planner->known.count;
  FOR_EACH (stmt, block) {
    if (stmt->kind == STMT_LET)
      PUSH(planner->arena, &planner->known, (Known){stmt->symbol, stmt->value});
    if (stmt->kind == STMT_VAR && stmt->symbol->extents.count && stmt->symbol->space == SPACE_DEFAULT)
      place(planner, stmt->symbol, surroundings);
    if (stmt->kind == STMT_FOR && (stmt->loop.kind == LOOP_BLOCK || stmt->loop.kind == LOOP_THREAD))
      continue;
    Surroundings inside = {surroundings.conditional || stmt->kind == STMT_IF || stmt->kind == STMT_FOR,
                           surroundings.threaded || loop_is_threaded(stmt)};
    int before = planner->known.count;
    if (stmt->kind == STMT_IF)
      condition_fixes(planner->arena, stmt->condition, &planner->known);
    plan_block(planner, stmt->body, inside);
    planner->known.count = before;
    plan_block(planner, stmt->otherwise, inside);
  }
  planner->known.count = outer;
}

static bool find_threads(void *context, const Expr *expr) {
  *(bool *)context |= expr_is_op(expr, OP_THREADS);
  return true;
}

const Storage *storage_plan(Arena *arena, const Function *function, bool last) {
  Storage *storage = NEW(arena, Storage);
  Planner planner = {.arena = arena, .function = function, .storage = storage, .last = last};
  plan_block(&planner, function->body, (Surroundings){0});
  visit_block(&(Visitor){.expr = find_threads, .context = &storage->uses_threads}, function->body);
  FOR_EACH (array, storage->arrays)
    storage->uses_threads |= array.home == HOME_SCRATCH && array.per_thread;
  return storage;
}

const LocalArray *storage_find(const Storage *storage, const Symbol *symbol) {
  for (int i = 0; i < storage->arrays.count; i++)
    if (storage->arrays.items[i].symbol == symbol)
      return &storage->arrays.items[i];
  return NULL;
}
