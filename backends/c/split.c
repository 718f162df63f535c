/* gcc keeps a vector that is wider than a register in memory, and compares it lane by lane. So vectors are cut into
 * pieces in which the widest element fills one register.
 *
 *   let v = f64(A[ramp(i, 1, 8)])   =>   let v = f64(A[ramp(i, 1, 4)])
 *                                        let v_2 = f64(A[ramp(i + 4, 1, 4)])
 *
 * The outermost block that computes with vectors decides the pieces for all that it holds. */
#include "backends/c/writer.h"
#include "ir/build.h"
#include "ir/walk.h"

#include <stdlib.h>

typedef struct {
  Arena *arena;
  int vector_bytes;
  int widest[MAX_LANES + 1]; /* for each number of lanes, the bytes of the widest element */
  Map pieces;                /* from a vector's symbol to an array of its pieces' */
} Splitter;

/* Computed i64 lanes are mostly subscripts and masks of counters, which never reach a register. */
static bool note_width(void *context, const Expr *expr) {
  int *widest = &((Splitter *)context)->widest[expr->type.lanes], bytes = scalar_bytes(expr->type.scalar);
  if (bytes > *widest && (expr->type.scalar != SCALAR_I64 || is_array_load(expr)))
    *widest = bytes;
  return true;
}

static int count_pieces(const Splitter *splitter, Type type) {
  int bytes = type.lanes * splitter->widest[type.lanes];
  return type.lanes > 1 && bytes && bytes % splitter->vector_bytes == 0 ? bytes / splitter->vector_bytes : 1;
}

static Type piece_type(const Splitter *splitter, Type type) {
  return (Type){type.scalar, type.lanes / count_pieces(splitter, type)};
}

static const Symbol *symbol_piece(Splitter *splitter, const Symbol *symbol, int piece) {
  int count = count_pieces(splitter, symbol->type);
  if (count == 1)
    return symbol;
  const Symbol *known = map_get(&splitter->pieces, symbol);
  if (known)
    return &known[piece];
  Symbol *pieces = NEW_ARRAY(splitter->arena, Symbol, count);
  for (int i = 0; i < count; i++) {
    pieces[i] = *symbol;
    pieces[i].type = piece_type(splitter, symbol->type);
  }
  map_put(&splitter->pieces, symbol, pieces);
  return &pieces[piece];
}

static const Expr *expr_piece(Splitter *splitter, const Expr *expr, int piece);

static const Expr *any_piece(Splitter *splitter, const Expr *mask) {
  const Expr *joined = NULL;
  for (int piece = 0; piece < count_pieces(splitter, mask->type); piece++)
    joined = expr_join(splitter->arena, OP_OR, joined, expr_piece(splitter, mask, piece));
  return expr_unary(splitter->arena, OP_ANY, joined);
}

static const Expr *extracted_lane(Splitter *splitter, const Expr *vector, const Expr *lane) {
  Arena *arena = splitter->arena;
  int lanes = piece_type(splitter, vector->type).lanes;
  int64_t known;
  if (expr_is_integer(lane, &known) && known >= 0 && known < vector->type.lanes)
    return expr_binary(arena, OP_EXTRACT, expr_piece(splitter, vector, (int)(known / lanes)),
                       expr_index(arena, known % lanes));
  lane = expr_piece(splitter, lane, 0);
  const Expr *chosen = expr_piece(splitter, vector, 0);
  for (int piece = 1; piece < count_pieces(splitter, vector->type); piece++) {
    const Expr *reaches = expr_binary(arena, OP_GREATER_EQUAL, lane, expr_index(arena, (int64_t)piece * lanes));
    chosen = expr_ternary(arena, OP_SELECT, reaches, expr_piece(splitter, vector, piece), chosen);
  }
  return expr_binary(arena, OP_EXTRACT, chosen, expr_binary(arena, OP_REMAINDER, lane, expr_index(arena, lanes)));
}

/* A slide, and a weave of blocks that are no shorter than a piece, take adjacent lanes of their operands for each
 * piece. NULL for any other weave. */
static const Expr *shuffled_piece(Splitter *splitter, const Expr *shuffle, int piece) {
  const Expr *const *operands = shuffle->operands.items;
  int all = shuffle->type.lanes, lanes = piece_type(splitter, shuffle->type).lanes;
  int k = (int)operands[2]->value.integer, source = op_shuffle_source(shuffle->op, piece * lanes, all, k);
  if (shuffle->op == OP_WEAVE && abs(k) < lanes)
    return NULL;
  const Expr *low = expr_piece(splitter, operands[source / all], source % all / lanes);
  if (source % lanes == 0)
    return low;
  const Expr *high = expr_piece(splitter, operands[(source + lanes) / all], (source + lanes) % all / lanes);
  return expr_ternary(splitter->arena, OP_SLIDE, low, high, expr_index(splitter->arena, source % lanes));
}

/* A scalar is its own every piece. */
static const Expr *expr_piece(Splitter *splitter, const Expr *expr, int piece) {
  if (!expr)
    return NULL;
  Arena *arena = splitter->arena;
  const Expr *const *operands = expr->operands.items;
  if (expr_is_op(expr, OP_ANY))
    return any_piece(splitter, operands[0]);
  if (expr_is_op(expr, OP_EXTRACT) && count_pieces(splitter, operands[0]->type) > 1)
    return extracted_lane(splitter, operands[0], operands[1]);
  const Expr *picked = expr->kind == EXPR_OP && op_shuffles(expr->op) ? shuffled_piece(splitter, expr, piece) : NULL;
  if (picked)
    return picked;
  Expr *result = CLONE(arena, Expr, expr);
  result->type = piece_type(splitter, expr->type);
  result->symbol = expr->symbol ? symbol_piece(splitter, expr->symbol, piece) : NULL;
  result->mask = expr_piece(splitter, expr->mask, piece);
  result->operands = (ExprList){0};
  FOR_EACH (operand, expr->operands)
    PUSH(arena, &result->operands, expr_piece(splitter, operand, piece));
  if (expr_is_op(expr, OP_RAMP) && expr->type.lanes > 1 && piece > 0) {
    const Expr **ramp = result->operands.items;
    const Expr *skipped = expr_number(arena, ramp[1]->type, (int64_t)piece * result->type.lanes);
    if (!exprs_equal(ramp[1], expr_number(arena, ramp[1]->type, 1)))
      skipped = expr_binary(arena, OP_MULTIPLY, skipped, ramp[1]);
    ramp[0] = expr_binary(arena, OP_ADD, ramp[0], skipped);
  }
  return result;
}

static Block split_block(Splitter *splitter, Block block);

static Stmt *stmt_piece(Splitter *splitter, const Stmt *stmt, int piece) {
  Stmt *result = CLONE(splitter->arena, Stmt, stmt);
  result->symbol = stmt->symbol ? symbol_piece(splitter, stmt->symbol, piece) : NULL;
  result->target = expr_piece(splitter, stmt->target, piece);
  result->value = expr_piece(splitter, stmt->value, piece);
  result->condition = expr_piece(splitter, stmt->condition, piece);
  result->body = split_block(splitter, stmt->body);
  result->otherwise = split_block(splitter, stmt->otherwise);
  return result;
}

static const Expr *read_early(Arena *arena, Block *out, const Expr *expr, const Symbol *written) {
  return expr && expr_uses(expr, written) ? block_bind(arena, out, "piece", expr) : expr;
}

/* An assignment reads all its lanes before it writes any. */
static void split_assignment(Splitter *splitter, const Stmt *stmt, Block *out) {
  Arena *arena = splitter->arena;
  Block stores = {0};
  for (int piece = 0; piece < count_pieces(splitter, stmt->target->type); piece++) {
    Stmt *store = stmt_piece(splitter, stmt, piece);
    Expr *target = CLONE(arena, Expr, store->target);
    for (int earlier = 0; earlier < piece; earlier++) {
      const Symbol *written = stores.items[earlier]->target->symbol;
      for (int i = 0; i < target->operands.count; i++)
        target->operands.items[i] = read_early(arena, out, target->operands.items[i], written);
      target->mask = read_early(arena, out, target->mask, written);
      store->value = read_early(arena, out, store->value, written);
    }
    store->target = target;
    PUSH(arena, &stores, store);
  }
  block_append(arena, out, stores);
}

static Block split_block(Splitter *splitter, Block block) {
  Block out = {0};
  FOR_EACH (stmt, block)
    if (stmt->kind == STMT_ASSIGN)
      split_assignment(splitter, stmt, &out);
    else
      for (int piece = 0; piece < (stmt->symbol ? count_pieces(splitter, stmt->symbol->type) : 1); piece++)
        PUSH(splitter->arena, &out, stmt_piece(splitter, stmt, piece));
  return out;
}

static bool holds_vectors(Block block) {
  FOR_EACH (stmt, block)
    if ((stmt->symbol && stmt->symbol->type.lanes > 1) || (stmt->target && stmt->target->type.lanes > 1))
      return true;
  return false;
}

Block c_split_vectors(Arena *arena, Block block, int vector_bytes) {
  if (holds_vectors(block)) {
    Splitter splitter = {.arena = arena, .vector_bytes = vector_bytes, .pieces = {.arena = arena}};
    visit_block(&(Visitor){.expr = note_width, .context = &splitter}, block);
    return split_block(&splitter, block);
  }
  Block out = {0};
  FOR_EACH (stmt, block)
    PUSH(arena, &out,
         stmt_with_blocks(arena, stmt, c_split_vectors(arena, stmt->body, vector_bytes),
                          c_split_vectors(arena, stmt->otherwise, vector_bytes)));
  return out;
}
