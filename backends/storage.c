#include "backends/storage.h"

#include "backends/forms.h"
#include "ir/build.h"
#include "ir/facts.h"
#include "ir/walk.h"

enum {
  TILE_BYTES = 4 << 10, /* up to here an array may live in registers, so it has a larger allowance */
  TILES_TOTAL_BYTES = 512 << 10,
  STACK_ARRAY_BYTES = 16 << 10,
  STACK_TOTAL_BYTES = 64 << 10,
  MAX_EXTENT_NODES = 1000,
};

const Symbol threads_symbol = {.kind = SYMBOL_VALUE, .name = "threads", .type = {SCALAR_I64, 1}};
const Symbol slice_symbol = {.kind = SYMBOL_VALUE, .name = "slice", .type = {SCALAR_I64, 1}};

typedef struct {
  Arena *arena;
  const Function *function;
  Storage *storage;
  bool last;
  KnownValueList known;
  int64_t stack_bytes;
  int position;
  int nodes_left; /* of the extent being resolved; negative once that has failed */
} Planner;

typedef struct {
  bool conditional, threaded;
} Surroundings;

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
  if (planner->nodes_left >= 0 && expr_is_total(expanded))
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
  PUSH(planner->arena, &storage->arrays, (LocalArray){.symbol = symbol, .born = -1});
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
  int64_t allowance = bytes <= TILE_BYTES ? TILES_TOTAL_BYTES : STACK_TOTAL_BYTES;
  bool fits = bytes <= STACK_ARRAY_BYTES && planner->stack_bytes + bytes <= allowance;
  if (array->elements >= 0 && fits)
    planner->stack_bytes += bytes;
  else
    array->home = planner->last && surroundings.conditional ? HOME_HEAP : HOME_SCRATCH;
}

static bool is_local_array(const Stmt *stmt) {
  return stmt->kind == STMT_VAR && stmt->symbol->extents.count && stmt->symbol->space == SPACE_DEFAULT;
}

bool is_dead_after(Block block, int index, const Symbol *symbol) {
  return !block_uses((Block){block.items + index + 1, block.count - index - 1, 0}, symbol);
}

/* `starts` holds the position of each statement, and then of the block's end. */
static void note_lifetime(Planner *planner, Block block, int declared, const int *starts) {
  const Stmt *declaration = block.items[declared];
  LocalArray *array = array_of(planner, declaration->symbol);
  for (int i = declared; i < block.count; i++)
    /* Register tiles are many and seldom move to scratch, so their uses are not searched for. */
    if (array->home != HOME_SCRATCH ||
        (i == declared ? !declaration->undefined : block_uses((Block){block.items + i, 1, 0}, array->symbol))) {
      array->born = array->born < 0 || starts[i] < array->born ? starts[i] : array->born;
      array->dead = starts[i + 1] > array->dead ? starts[i + 1] : array->dead;
    }
}

static void plan_block(Planner *planner, Block block, Surroundings surroundings) {
  int outer = planner->known.count, *starts = NEW_ARRAY(planner->arena, int, block.count + 1);
  FOR_EACH (stmt, block) {
    starts[stmt_index] = planner->position++;
    if (stmt->kind == STMT_LET)
      PUSH(planner->arena, &planner->known, (KnownValue){stmt->symbol, stmt->value});
    if (is_local_array(stmt))
      place(planner, stmt->symbol, surroundings);
    if (is_launch(stmt) || is_loop(stmt, LOOP_THREAD))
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
  starts[block.count] = planner->position;
  FOR_EACH (stmt, block)
    if (is_local_array(stmt))
      note_lifetime(planner, block, stmt_index, starts);
}

static bool may_share(const Storage *storage, const LocalArray *array, const LocalArray *owner) {
  bool fits = owner->owner == owner->symbol && owner->per_thread == array->per_thread &&
              owner->symbol->type.scalar == array->symbol->type.scalar;
  FOR_EACH (other, storage->arrays)
    fits = fits && (other.owner != owner->symbol || other.dead <= array->born || array->dead <= other.born);
  return fits;
}

static void choose_owners(Storage *storage) {
  LocalArray *first = storage->arrays.items;
  for (int i = 0; i < storage->arrays.count; i++) {
    LocalArray *array = &first[i], *owner = first;
    if (array->home != HOME_SCRATCH)
      continue;
    while (owner < array && !may_share(storage, array, owner))
      owner++;
    array->owner = owner->symbol;
    storage->uses_threads |= array->per_thread;
  }
}

const Storage *storage_plan(Arena *arena, const Function *function, bool last) {
  Storage *storage = NEW(arena, Storage);
  Planner planner = {.arena = arena, .function = function, .storage = storage, .last = last};
  plan_block(&planner, function->body, (Surroundings){0});
  storage->uses_threads |= block_has_op(function->body, OP_THREADS);
  choose_owners(storage);
  return storage;
}

const LocalArray *storage_find(const Storage *storage, const Symbol *symbol) {
  for (int i = 0; i < storage->arrays.count; i++)
    if (storage->arrays.items[i].symbol == symbol)
      return &storage->arrays.items[i];
  return NULL;
}
