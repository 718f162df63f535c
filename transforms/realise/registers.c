/* Turns a small local array into scalar or vector variables, if unrolling has made every subscript a literal.
 *
 *   var sum: f64[2][4]                       var sum0: f64x4; var sum1: f64x4
 *   sum[1][ramp(0, 1)] under m = v     =>    sum1 = m ? v : sum1
 *   sum[0][3]                                extract(sum0, 3) */
#include "transforms/realise/passes.h"

enum { MAX_ELEMENTS = 1024 };

typedef struct {
  const Symbol *symbol;
  int lanes; /* of each piece; 0 if the array must stay in memory */
  SymbolList pieces;
} Array;

typedef struct {
  Arena *arena;
  LIST(Array) arrays;
} Promoter;

/* 0 unless the extents are literals and the array is small. */
static int element_count(const Symbol *symbol) {
  int64_t count = 1, extent;
  FOR_EACH (expr, symbol->extents) {
    if (!expr_is_integer(expr, &extent) || extent <= 0 || extent > MAX_ELEMENTS / count)
      return 0;
    count *= extent;
  }
  return (int)count;
}

bool is_small_array(const Symbol *symbol) {
  return symbol->kind == SYMBOL_VARIABLE && symbol->space == SPACE_DEFAULT && symbol->extents.count > 0 &&
         element_count(symbol) > 0;
}

/* The first element that an access touches, or -1 unless it is one known element or a known contiguous run. */
static int first_element(const Expr *load) {
  int64_t element = 0, subscript, stride;
  FOR_EACH (operand, load->operands) {
    int64_t extent = load->symbol->extents.items[operand_index]->value.integer;
    bool run = operand_index == load->operands.count - 1 && expr_is_op(operand, OP_RAMP) &&
               expr_is_integer(operand->operands.items[1], &stride) && stride == 1;
    if (!expr_is_integer(run ? operand->operands.items[0] : operand, &subscript) || subscript < 0 ||
        subscript > extent - operand->type.lanes)
      return -1;
    element = element * extent + subscript;
  }
  return (int)element;
}

static Array *find_array(const Promoter *promoter, const Symbol *symbol) {
  for (int i = 0; i < promoter->arrays.count; i++)
    if (promoter->arrays.items[i].symbol == symbol)
      return promoter->arrays.items[i].lanes > 0 ? &promoter->arrays.items[i] : NULL;
  return NULL;
}

static bool note_declaration(void *context, const Stmt *stmt) {
  Promoter *promoter = context;
  const Symbol *symbol = stmt->symbol;
  if (stmt->kind == STMT_VAR && is_small_array(symbol) && !stmt->value)
    PUSH(promoter->arena, &promoter->arrays, (Array){.symbol = symbol, .lanes = 1});
  return true;
}

static bool note_access(void *context, const Expr *expr) {
  Array *array = expr->kind == EXPR_LOAD ? find_array(context, expr->symbol) : NULL;
  if (!array)
    return true;
  int element = first_element(expr), lanes = expr->type.lanes;
  if (element < 0 || element % lanes != 0 || (lanes > 1 && array->lanes > 1 && lanes != array->lanes))
    array->lanes = 0;
  else if (lanes > 1)
    array->lanes = lanes;
  return true;
}

static const Expr *piece_of(Arena *arena, const Array *array, const Expr *load) {
  return expr_read(arena, array->pieces.items[first_element(load) / array->lanes]);
}

static const Expr *promote_load(Rewriter *rewriter, const Expr *expr) {
  Arena *arena = rewriter->arena;
  const Array *array = expr->kind == EXPR_LOAD ? find_array(rewriter->context, expr->symbol) : NULL;
  if (!array)
    return NULL;
  const Expr *piece = piece_of(arena, array, expr);
  if (expr->type.lanes < array->lanes)
    return expr_binary(arena, OP_EXTRACT, piece, expr_index(arena, first_element(expr) % array->lanes));
  if (!expr->mask)
    return piece;
  return expr_ternary(arena, OP_SELECT, rewrite_expr(rewriter, expr->mask), piece, expr_number(arena, piece->type, 0));
}

static void promote_store(Rewriter *rewriter, const Array *array, const Stmt *stmt, Block *out) {
  Arena *arena = rewriter->arena;
  const Expr *piece = piece_of(arena, array, stmt->target), *value = rewrite_expr(rewriter, stmt->value);
  const Expr *mask = rewrite_expr(rewriter, stmt->target->mask);
  if (value->type.lanes < array->lanes) {
    const Expr *lanes = expr_ramp(arena, expr_index(arena, 0), expr_index(arena, 1), array->lanes);
    mask = expr_binary(arena, OP_EQUAL, lanes,
                       expr_number(arena, lanes->type, first_element(stmt->target) % array->lanes));
    value = expr_splat(arena, value, array->lanes);
  }
  PUSH(arena, out, stmt_assign(arena, piece, mask ? expr_ternary(arena, OP_SELECT, mask, value, piece) : value));
}

static bool promote_stmt(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Arena *arena = rewriter->arena;
  Array *array = find_array(rewriter->context, stmt->kind == STMT_ASSIGN ? stmt->target->symbol : stmt->symbol);
  if (!array)
    return false;
  if (stmt->kind == STMT_ASSIGN) {
    promote_store(rewriter, array, stmt, out);
    return true;
  }
  array->pieces = (SymbolList){0};
  for (int element = 0; element < element_count(array->symbol); element += array->lanes) {
    Type type = {array->symbol->type.scalar, array->lanes};
    PUSH(arena, &array->pieces, symbol_new(arena, SYMBOL_VARIABLE, array->symbol->name, type));
    PUSH(arena, out, stmt_var(arena, LAST(array->pieces), expr_number(arena, type, 0)));
  }
  return true;
}

Block promote_small_arrays(Arena *arena, Block block) {
  Promoter promoter = {.arena = arena};
  visit_block(&(Visitor){.expr = note_access, .stmt = note_declaration, .context = &promoter}, block);
  if (promoter.arrays.count == 0)
    return block;
  return rewrite_block(&(Rewriter){.arena = arena, .expr = promote_load, .stmt = promote_stmt, .context = &promoter},
                       block);
}
