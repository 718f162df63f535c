#include "ir/build.h"

#include "ir/walk.h"

Symbol *symbol_new(Arena *arena, SymbolKind kind, const char *name, Type type) {
  Symbol *symbol = NEW(arena, Symbol);
  symbol->kind = kind;
  symbol->name = name;
  symbol->type = type;
  return symbol;
}

static Expr *expr_new(Arena *arena, ExprKind kind, Type type, const Expr *const *operands, int count) {
  Expr *expr = NEW(arena, Expr);
  expr->kind = kind;
  expr->type = type;
  expr->operands.items = arena_copy(arena, operands, (size_t)count * sizeof(Expr *));
  expr->operands.count = count;
  for (int i = 0; i < count && !expr->location.source; i++)
    expr->location = operands[i]->location;
  return expr;
}

Expr *expr_literal(Arena *arena, Scalar scalar, Value value) {
  Expr *expr = expr_new(arena, EXPR_LITERAL, SCALAR_TYPE(scalar), NULL, 0);
  expr->value = value_normalise(scalar, value);
  return expr;
}

Expr *expr_index(Arena *arena, int64_t value) {
  return expr_literal(arena, SCALAR_I64, (Value){.integer = value});
}

Expr *expr_bool(Arena *arena, bool value) {
  return expr_literal(arena, SCALAR_BOOL, (Value){.integer = value});
}

Expr *expr_number(Arena *arena, Type type, int64_t value) {
  Value number = scalar_is_float(type.scalar) ? (Value){.real = (double)value} : (Value){.integer = value};
  Expr *literal = expr_literal(arena, type.scalar, number);
  return type.lanes > 1 ? expr_splat(arena, literal, type.lanes) : literal;
}

Expr *expr_read(Arena *arena, const Symbol *symbol) {
  Expr *expr = expr_new(arena, symbol->kind == SYMBOL_VALUE ? EXPR_NAME : EXPR_LOAD, symbol->type, NULL, 0);
  expr->symbol = symbol;
  return expr;
}

Expr *expr_load(Arena *arena, const Symbol *symbol, ExprList subscripts) {
  Expr *expr = expr_new(arena, EXPR_LOAD, symbol->type, subscripts.items, subscripts.count);
  expr->symbol = symbol;
  FOR_EACH (subscript, subscripts) {
    expr->rank += subscript->rank;
    if (subscript->type.lanes > 1)
      expr->type.lanes = subscript->type.lanes;
  }
  return expr;
}

static Expr *operation(Arena *arena, Op op, Type type, const Expr *const *operands, int count) {
  Expr *expr = expr_new(arena, EXPR_OP, type, operands, count);
  expr->op = op;
  for (int i = 0; i < count; i++)
    expr->rank = operands[i]->rank > expr->rank ? operands[i]->rank : expr->rank;
  return expr;
}

Expr *expr_op(Arena *arena, Op op, ExprList operands) {
  Type type = operands.items[op == OP_SELECT ? 1 : 0]->type;
  if (op_info(op)->compares)
    type.scalar = SCALAR_BOOL;
  if (op == OP_EXTRACT || op == OP_ANY)
    type.lanes = 1;
  return operation(arena, op, type, operands.items, operands.count);
}

Expr *expr_unary(Arena *arena, Op op, const Expr *operand) {
  return expr_op(arena, op, (ExprList){.items = &operand, .count = 1});
}

Expr *expr_binary(Arena *arena, Op op, const Expr *left, const Expr *right) {
  return expr_op(arena, op, (ExprList){.items = (const Expr *[]){left, right}, .count = 2});
}

Expr *expr_ternary(Arena *arena, Op op, const Expr *first, const Expr *second, const Expr *third) {
  return expr_op(arena, op, (ExprList){.items = (const Expr *[]){first, second, third}, .count = 3});
}

Expr *expr_nullary(Arena *arena, Op op, Type type) {
  return operation(arena, op, type, NULL, 0);
}

const Expr *expr_cast(Arena *arena, Scalar scalar, const Expr *operand) {
  if (operand->type.scalar == scalar)
    return operand;
  return operation(arena, OP_CAST, (Type){scalar, operand->type.lanes}, &operand, 1);
}

Expr *expr_splat(Arena *arena, const Expr *scalar, int lanes) {
  return operation(arena, OP_SPLAT, (Type){scalar->type.scalar, lanes}, &scalar, 1);
}

Expr *expr_ramp(Arena *arena, const Expr *base, const Expr *stride, int lanes) {
  return operation(arena, OP_RAMP, (Type){base->type.scalar, lanes}, (const Expr *[]){base, stride}, 2);
}

Expr *expr_range_by(Arena *arena, const Expr *lo, const Expr *hi, const Expr *step, bool inclusive) {
  Expr *range = expr_new(arena, EXPR_RANGE, TYPE_INDEX, (const Expr *[]){lo, hi, step}, 3);
  range->rank = 1;
  range->inclusive = inclusive;
  return range;
}

Expr *expr_range(Arena *arena, const Expr *lo, const Expr *hi) {
  return expr_range_by(arena, lo, hi, expr_index(arena, 1), false);
}

const Expr *expr_join(Arena *arena, Op op, const Expr *left, const Expr *right) {
  if (!left || !right)
    return left ? left : right;
  return expr_binary(arena, op, left, right);
}

/* Iterations from `first` up to `last` in steps of `size`, a u64. Their distance fits in a u64 whenever there are any.
 */
static const Expr *upward_trip_count(Arena *arena, const Expr *first, const Expr *last, const Expr *size,
                                     bool inclusive) {
  Type unsigned_type = SCALAR_TYPE(SCALAR_U64);
  const Expr *gap = expr_cast(arena, SCALAR_U64, expr_binary(arena, OP_SUBTRACT, last, first));
  if (!inclusive)
    gap = expr_binary(arena, OP_SUBTRACT, gap, expr_number(arena, unsigned_type, 1));
  const Expr *further = expr_binary(arena, OP_MIN, expr_binary(arena, OP_DIVIDE, gap, size),
                                    expr_number(arena, unsigned_type, INT64_MAX - 1));
  return expr_ternary(arena, OP_SELECT, expr_binary(arena, inclusive ? OP_LESS_EQUAL : OP_LESS, first, last),
                      expr_binary(arena, OP_ADD, expr_cast(arena, SCALAR_I64, further), expr_index(arena, 1)),
                      expr_index(arena, 0));
}

const Expr *expr_trip_count(Arena *arena, const Expr *range) {
  const Expr *lo = range->operands.items[RANGE_LO], *hi = range->operands.items[RANGE_HI];
  const Expr *step = range->operands.items[RANGE_STEP], *zero = expr_index(arena, 0);
  int64_t literal;
  if (expr_is_integer(step, &literal)) {
    uint64_t magnitude = literal < 0 ? -(uint64_t)literal : (uint64_t)literal;
    const Expr *size = expr_literal(arena, SCALAR_U64, (Value){.integer = (int64_t)magnitude});
    if (literal == 0)
      return zero;
    return upward_trip_count(arena, literal > 0 ? lo : hi, literal > 0 ? hi : lo, size, range->inclusive);
  }
  const Expr *size = expr_binary(arena, OP_MAX, expr_cast(arena, SCALAR_U64, expr_unary(arena, OP_ABS, step)),
                                 expr_number(arena, SCALAR_TYPE(SCALAR_U64), 1));
  const Expr *downward = expr_ternary(arena, OP_SELECT, expr_binary(arena, OP_LESS, step, zero),
                                      upward_trip_count(arena, hi, lo, size, range->inclusive), zero);
  return expr_ternary(arena, OP_SELECT, expr_binary(arena, OP_GREATER, step, zero),
                      upward_trip_count(arena, lo, hi, size, range->inclusive), downward);
}

Stmt *stmt_new(Arena *arena, StmtKind kind, Location location) {
  Stmt *stmt = NEW(arena, Stmt);
  stmt->kind = kind;
  stmt->location = location;
  return stmt;
}

Stmt *stmt_let(Arena *arena, const Symbol *symbol, const Expr *value) {
  Stmt *stmt = stmt_new(arena, STMT_LET, value->location);
  stmt->symbol = symbol;
  stmt->value = value;
  return stmt;
}

Stmt *stmt_var(Arena *arena, const Symbol *symbol, const Expr *value) {
  Stmt *stmt = stmt_new(arena, STMT_VAR, symbol->location);
  stmt->symbol = symbol;
  stmt->value = value;
  stmt->undefined = !value;
  return stmt;
}

Stmt *stmt_assign(Arena *arena, const Expr *target, const Expr *value) {
  Stmt *stmt = stmt_new(arena, STMT_ASSIGN, target->location.source ? target->location : value->location);
  stmt->target = target;
  stmt->value = value;
  return stmt;
}

Stmt *stmt_if(Arena *arena, const Expr *condition, Block body, Block otherwise) {
  Stmt *stmt = stmt_new(arena, STMT_IF, condition->location);
  stmt->condition = condition;
  stmt->body = body;
  stmt->otherwise = otherwise;
  return stmt;
}

Stmt *stmt_for(Arena *arena, const Symbol *counter, const Expr *lo, const Expr *hi, Block body) {
  Stmt *stmt = stmt_new(arena, STMT_FOR, counter->location);
  stmt->symbol = counter;
  stmt->value = expr_range(arena, lo, hi);
  stmt->body = body;
  return stmt;
}

Stmt *stmt_with_blocks(Arena *arena, const Stmt *stmt, Block body, Block otherwise) {
  Stmt *copy = CLONE(arena, Stmt, stmt);
  copy->body = body;
  copy->otherwise = otherwise;
  return copy;
}

Stmt *stmt_with_body(Arena *arena, const Stmt *stmt, Block body) {
  return stmt_with_blocks(arena, stmt, body, stmt->otherwise);
}

const Expr *block_bind(Arena *arena, Block *block, const char *name, const Expr *value) {
  Symbol *symbol = symbol_new(arena, SYMBOL_VALUE, name, value->type);
  symbol->location = value->location;
  PUSH(arena, block, stmt_let(arena, symbol, value));
  return expr_read(arena, symbol);
}

Block block_of(Arena *arena, const Stmt *stmt) {
  Block block = {0};
  PUSH(arena, &block, stmt);
  return block;
}

void block_append(Arena *arena, Block *block, Block more) {
  FOR_EACH (stmt, more)
    PUSH(arena, block, stmt);
}

Function *function_with_body(Arena *arena, const Function *function, Block body) {
  Function *copy = CLONE(arena, Function, function);
  copy->body = body;
  return copy;
}
