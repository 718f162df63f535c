/* Turns the strided accesses of a square block into contiguous ones and a transposition in registers.
 *
 *   A[ramp(i, 1, 2)][j]             let a = A[i][ramp(j, 1, 2)]; let b = A[i + 1][ramp(j, 1, 2)]
 *   A[ramp(i, 1, 2)][j + 1]    =>   weave(a, b, 1)
 *                                   weave(a, b, -1)
 *
 * Such blocks come from a vector loop across rows, with a loop along them unrolled by the vector's width. */
#include "transforms/realise/passes.h"

/* A strided load that straight-line code always makes. */
typedef struct {
  const Expr *load;
  const Expr *shape;    /* the load, less the constant in its last subscript */
  int64_t column;       /* that constant */
  int stmt;             /* its place in the block */
  const Expr *replaced; /* by this name, once its block is loaded */
} Column;

typedef struct {
  Arena *arena;
  LIST(Column) columns; /* in order */
  int stmt;             /* the one being read */
} Transposer;

static bool has_stride(const Expr *subscript, int64_t stride) {
  int64_t literal;
  return expr_is_op(subscript, OP_RAMP) && expr_is_integer(subscript->operands.items[1], &literal) && literal == stride;
}

bool is_strided_load(const Expr *expr) {
  int lanes = expr->type.lanes, ramps = 0;
  if (expr->kind != EXPR_LOAD || expr->mask || lanes < 2 || (lanes & (lanes - 1)) != 0)
    return false;
  FOR_EACH (subscript, expr->operands) {
    if (!expr_is_total(subscript) || (subscript->type.lanes > 1 && !expr_is_op(subscript, OP_RAMP)))
      return false;
    ramps += subscript->type.lanes > 1;
  }
  return ramps > 1 || (ramps == 1 && !has_stride(LAST(expr->operands), 1) && !has_stride(LAST(expr->operands), -1));
}

static Column column_of(Arena *arena, const Expr *load, int stmt) {
  const Expr *last = LAST(load->operands);
  bool ramp = last->type.lanes > 1;
  Linear base = linear_of(arena, ramp ? last->operands.items[0] : last);
  Column column = {.load = load, .column = base.constant, .stmt = stmt};
  base.constant = 0;
  Expr *shape = expr_load(arena, load->symbol, load->operands);
  LAST(shape->operands) = ramp ? expr_ramp(arena, linear_expr(arena, base), last->operands.items[1], last->type.lanes)
                               : linear_expr(arena, base);
  column.shape = shape;
  return column;
}

static bool note_column(void *context, const Expr *expr) {
  Transposer *transposer = context;
  if (is_strided_load(expr))
    PUSH(transposer->arena, &transposer->columns, column_of(transposer->arena, expr, transposer->stmt));
  return !expr_is_lazy(expr);
}

/* One lane's elements of the block that starts with this load. */
static const Expr *load_row(Arena *arena, const Expr *first, int lane) {
  ExprList subscripts = {0};
  FOR_EACH (subscript, first->operands) {
    if (subscript->type.lanes > 1) {
      const Expr *offset = expr_binary(arena, OP_MULTIPLY, expr_index(arena, lane), subscript->operands.items[1]);
      subscript = simplify_expr(arena, expr_binary(arena, OP_ADD, subscript->operands.items[0], offset));
    }
    if (subscript_index == first->operands.count - 1)
      subscript = expr_ramp(arena, subscript, expr_index(arena, 1), first->type.lanes);
    PUSH(arena, &subscripts, subscript);
  }
  return expr_load(arena, first->symbol, subscripts);
}

static void transpose(Arena *arena, const Expr **vectors, int lanes, Block *out) {
  for (int size = lanes / 2; size > 0; size /= 2)
    for (int i = 0; i < lanes; i++) {
      if (i & size)
        continue;
      const Expr *a = vectors[i], *b = vectors[i + size];
      vectors[i] = block_bind(arena, out, "woven", expr_ternary(arena, OP_WEAVE, a, b, expr_index(arena, size)));
      vectors[i + size] =
          block_bind(arena, out, "woven", expr_ternary(arena, OP_WEAVE, a, b, expr_index(arena, -size)));
    }
}

static void load_block(Arena *arena, const Expr *first, const Expr **vectors, Block *out) {
  for (int lane = 0; lane < first->type.lanes; lane++)
    vectors[lane] = block_bind(arena, out, "row", load_row(arena, first, lane));
  transpose(arena, vectors, first->type.lanes, out);
}

/* Loads the block that starts at this column, if the code reads all of it. */
static void try_block(Transposer *transposer, Column first, Block *out) {
  uint64_t lanes = (uint64_t)first.load->type.lanes, seen = 0;
  LIST(Column *) members = {0};
  for (int i = 0; i < transposer->columns.count; i++) {
    Column *column = &transposer->columns.items[i];
    uint64_t offset = (uint64_t)column->column - (uint64_t)first.column;
    if (offset < lanes && !column->replaced && exprs_equal(column->shape, first.shape)) {
      seen |= UINT64_C(1) << offset;
      PUSH(transposer->arena, &members, column);
    }
  }
  if ((uint64_t)__builtin_popcountll(seen) < lanes)
    return;
  const Expr *vectors[MAX_LANES] = {0};
  load_block(transposer->arena, first.load, vectors, out);
  FOR_EACH (member, members)
    member->replaced = vectors[(uint64_t)member->column - (uint64_t)first.column];
}

static const Expr *replace_column(Rewriter *rewriter, const Expr *expr) {
  const Transposer *transposer = rewriter->context;
  if (expr->kind == EXPR_LOAD)
    FOR_EACH (column, transposer->columns)
      if (column.load == expr)
        return column.replaced;
  return NULL;
}

Block transpose_loads(Arena *arena, Block block) {
  Transposer transposer = {.arena = arena};
  FOR_EACH (stmt, block) {
    transposer.stmt = stmt_index;
    if (stmt->kind != STMT_FOR)
      visit_expr(&(Visitor){.expr = note_column, .context = &transposer}, stmt->value);
  }
  SymbolList written = transposer.columns.count > 0 ? block_effects(arena, block).written : (SymbolList){0};
  FOR_EACH (stmt, block)
    if (stmt->kind == STMT_VAR)
      PUSH(arena, &written, stmt->symbol);
  Block out = {0};
  int next = 0;
  FOR_EACH (stmt, block) {
    Stmt *copy =
        stmt_with_blocks(arena, stmt, transpose_loads(arena, stmt->body), transpose_loads(arena, stmt->otherwise));
    int first = next;
    for (; next < transposer.columns.count && transposer.columns.items[next].stmt == stmt_index; next++) {
      Column column = transposer.columns.items[next];
      if (!column.replaced && !symbols_contain(written, column.load->symbol))
        try_block(&transposer, column, &out);
    }
    if (next > first)
      copy->value =
          rewrite_expr(&(Rewriter){.arena = arena, .expr = replace_column, .context = &transposer}, stmt->value);
    PUSH(arena, &out, copy);
  }
  return out;
}

/* A block that straight-line code writes all of, and that stays in variables meanwhile. */
typedef struct {
  Arena *arena;
  Column first;
  int lanes, stmt, from, to; /* the statement at hand, and the first and last that touch it */
  uint64_t written;          /* a bit for each column */
  bool read, obscure;        /* before it is written; something else may touch it */
  const Expr *variables[MAX_LANES];
} Square;

int row_subscript(const Expr *access) {
  int row = -1;
  FOR_EACH (subscript, access->operands)
    if (subscript->type.lanes > 1 && subscript_index < access->operands.count - 1)
      row = row == -1 && (has_stride(subscript, 1) || has_stride(subscript, -1)) ? subscript_index : -2;
  return is_strided_load(access) && row >= 0 ? row : -1;
}

/* Whether it stays in one row, which is none of the square's. */
static bool lies_beside(const Square *square, const Expr *access, int row) {
  const Expr *rows = square->first.load->operands.items[row], *own = access->operands.items[row];
  int64_t apart;
  if (own->type.lanes > 1 || !linear_difference(square->arena, own, rows->operands.items[0], &apart))
    return false;
  return has_stride(rows, 1) ? apart < 0 || apart >= square->lanes : apart > 0 || apart <= -square->lanes;
}

/* Which of the square's columns the access is, or -1. */
static int column_in(Square *square, const Expr *access) {
  const Expr *own = square->first.load;
  if (access->symbol != own->symbol)
    return -1;
  int row = row_subscript(own);
  int64_t apart = 0;
  if (row_subscript(access) != row || access->type.lanes != square->lanes ||
      !exprs_equal(LAST(access->operands.items[row]->operands), LAST(own->operands.items[row]->operands)) ||
      !linear_difference(square->arena, access->operands.items[row]->operands.items[0],
                         own->operands.items[row]->operands.items[0], &apart)) {
    square->obscure |= access->kind != EXPR_LOAD || !lies_beside(square, access, row);
    return -1;
  }
  Column column = column_of(square->arena, access, 0);
  uint64_t offset = (uint64_t)column.column - (uint64_t)square->first.column;
  bool same = exprs_equal(column.shape, square->first.shape);
  square->obscure |= !same && apart > -square->lanes && apart < square->lanes;
  return same && offset < (uint64_t)square->lanes ? (int)offset : -1;
}

static bool note_access(void *context, const Expr *expr) {
  Square *square = context;
  int column = column_in(square, expr);
  if (column >= 0) {
    square->read |= !(square->written >> column & 1);
    square->from = square->from < 0 ? square->stmt : square->from;
    square->to = square->stmt;
  }
  return true;
}

static bool find_square(Arena *arena, Block block, const Expr *target, Square *square) {
  *square = (Square){arena, column_of(arena, target, 0), target->type.lanes, .from = -1};
  Visitor visitor = {.expr = note_access, .context = square};
  FOR_EACH (stmt, block) {
    square->stmt = stmt_index;
    int column = stmt->kind == STMT_ASSIGN ? column_in(square, stmt->target) : -1;
    if (column >= 0) {
      visit_expr(&visitor, stmt->value);
      square->written |= UINT64_C(1) << column;
    }
    visit_stmt(&visitor, stmt);
    bool plain = stmt->kind == STMT_LET || stmt->kind == STMT_VAR || stmt->kind == STMT_ASSIGN;
    Block alone = {.items = &stmt, .count = 1};
    if (square->obscure || (!plain && (stmt_uses(stmt, target->symbol) || block_contains(alone, STMT_BARRIER))))
      return false;
  }
  return __builtin_popcountll(square->written) == square->lanes;
}

static const Expr *replace_access(Rewriter *rewriter, const Expr *expr) {
  Square *square = rewriter->context;
  int column = column_in(square, expr);
  return column >= 0 ? square->variables[column] : NULL;
}

static Block hold_square(Arena *arena, Block block, Square *square) {
  const Expr *first = square->first.load, *vectors[MAX_LANES] = {0};
  Block out = {0};
  block_append(arena, &out, (Block){block.items, square->from, 0});
  if (square->read)
    load_block(arena, first, vectors, &out);
  for (int i = 0; i < square->lanes; i++) {
    square->variables[i] = expr_read(arena, symbol_new(arena, SYMBOL_VARIABLE, "column", first->type));
    PUSH(arena, &out, stmt_var(arena, square->variables[i]->symbol, vectors[i]));
    vectors[i] = square->variables[i];
  }
  Rewriter rewriter = {.arena = arena, .expr = replace_access, .context = square};
  for (int i = square->from; i <= square->to; i++)
    rewrite_stmt(&rewriter, block.items[i], &out);
  transpose(arena, vectors, square->lanes, &out);
  for (int lane = 0; lane < square->lanes; lane++)
    PUSH(arena, &out, stmt_assign(arena, load_row(arena, first, lane), vectors[lane]));
  block_append(arena, &out, (Block){block.items + square->to + 1, block.count - square->to - 1, 0});
  return out;
}

Block transpose_stores(Arena *arena, Block block) {
  Block out = {0};
  FOR_EACH (stmt, block)
    PUSH(arena, &out,
         stmt_with_blocks(arena, stmt, transpose_stores(arena, stmt->body), transpose_stores(arena, stmt->otherwise)));
  Square square;
  FOR_EACH (stmt, block)
    if (stmt->kind == STMT_ASSIGN && row_subscript(stmt->target) >= 0 && find_square(arena, out, stmt->target, &square))
      out = hold_square(arena, out, &square);
  return out;
}
