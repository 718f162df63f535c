#include "ir/access.h"

#include "ir/build.h"
#include "ir/walk.h"

int streamable_lanes(const Expr *access) {
  const Expr *mask = access->mask;
  int lanes = access->type.lanes;
  if (!mask)
    return lanes;
  if (!expr_is_op(mask, OP_LESS))
    return 0;
  const Expr *ramp = mask->operands.items[0], *end = mask->operands.items[1];
  int64_t first, stride, limit, count;
  if (!expr_is_op(ramp, OP_RAMP) || !expr_is_op(end, OP_SPLAT) || ramp->type.scalar != SCALAR_I64 ||
      !expr_is_integer(ramp->operands.items[0], &first) || !expr_is_integer(ramp->operands.items[1], &stride) ||
      !expr_is_integer(end->operands.items[0], &limit) || stride != 1 || first > INT32_MAX ||
      __builtin_sub_overflow(limit, first, &count) || count < 1 || count >= lanes)
    return 0;
  bool fills_a_register = count * scalar_bytes(access->type.scalar) >= 16 && (count & (count - 1)) == 0;
  return fills_a_register ? (int)count : 0;
}

typedef struct {
  Arena *arena;
  const Symbol *array;
  ExprList stored;
  bool found;
} Reading;

static bool find_initial(void *context, const Expr *expr) {
  Reading *reading = context;
  bool initial = expr->symbol == reading->array;
  FOR_EACH (element, reading->stored)
    initial = initial && !exprs_equal(element, expr);
  reading->found |= initial;
  return !reading->found;
}

static void read_block(Reading *reading, Block block) {
  Visitor finder = {.expr = find_initial, .context = reading};
  int outer = reading->stored.count;
  FOR_EACH (stmt, block) {
    visit_expr(&finder, stmt->value);
    visit_expr(&finder, stmt->condition);
    bool settled = stmt->kind == STMT_ASSIGN && stmt->target->symbol == reading->array && !stmt->target->mask;
    ExprList subscripts = stmt->target ? stmt->target->operands : (ExprList){0};
    FOR_EACH (subscript, subscripts) {
      visit_expr(&finder, subscript);
      settled = settled && expr_is_pure(subscript);
    }
    if (settled)
      PUSH(reading->arena, &reading->stored, stmt->target);
    read_block(reading, stmt->body);
    read_block(reading, stmt->otherwise);
  }
  reading->stored.count = outer;
}

bool reads_initial_contents(Arena *arena, Block block, const Symbol *array) {
  Reading reading = {.arena = arena, .array = array};
  read_block(&reading, block);
  return reading.found;
}
