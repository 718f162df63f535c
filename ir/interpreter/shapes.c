/* The extents of array values, and whether they conform. */
#include <string.h>

#include "ir/interpreter/machine.h"
#include "ir/syntax.h"

int64_t shape_count(const Shape *shape) {
  int64_t count = 1;
  for (int d = 0; d < shape->rank; d++)
    if (__builtin_mul_overflow(count, shape->extents[d], &count))
      count = INT64_MAX;
  return count;
}

void shape_advance(const Shape *shape, int64_t *point) {
  for (int d = shape->rank - 1; d >= 0 && ++point[d] == shape->extents[d]; d--)
    point[d] = 0;
}

Shape array_shape(const Array *array) {
  Shape shape = {.rank = array->rank};
  for (int d = 0; d < array->rank; d++)
    shape.extents[d] = array->axes[d].extent;
  return shape;
}

static const char *shape_text(Arena *arena, const Shape *shape) {
  const char *text = "";
  for (int d = 0; d < shape->rank; d++)
    text = arena_format(arena, "%s[%lld]", text, (long long)shape->extents[d]);
  return text;
}

void require_shape(Machine *machine, const Expr *expr, const Shape *found, const Shape *wanted) {
  if (found->rank != wanted->rank || memcmp(found->extents, wanted->extents, sizeof(int64_t) * found->rank) != 0)
    machine_fail(machine, expr->location, "%s has the shape %s, where %s is needed; make the extents equal",
                 print_expr(machine->arena, expr), shape_text(machine->arena, found),
                 shape_text(machine->arena, wanted));
}

static void shape_append(Shape *shape, Shape more) {
  for (int d = 0; d < more.rank; d++)
    shape->extents[shape->rank++] = more.extents[d];
}

/* Of operands that combine element by element. */
static Shape common_shape(Machine *machine, ExprList operands) {
  Shape shape = {0};
  FOR_EACH (operand, operands) {
    if (operand->rank == 0)
      continue;
    Shape own = shape_of(machine, operand);
    if (shape.rank > 0)
      require_shape(machine, operand, &own, &shape);
    shape = own;
  }
  return shape;
}

Shape shape_of(Machine *machine, const Expr *expr) {
  Shape shape = {0};
  if (expr->kind == EXPR_RANGE) {
    shape = (Shape){1, {evaluate_range(machine, expr).count}};
  } else if (expr->kind == EXPR_LOAD) {
    FOR_EACH (subscript, expr->operands)
      shape_append(&shape, shape_of(machine, subscript));
  } else if (expr->rank == 0) {
    return shape;
  } else if (expr->kind == EXPR_ARRAY) {
    shape = (Shape){1, {expr->operands.count}};
    shape_append(&shape, common_shape(machine, expr->operands));
  } else if (expr->kind == EXPR_CALL && expr->callee->result->extents.count > 0) {
    shape = array_shape(call_result(machine, expr));
  } else {
    if (expr->kind == EXPR_OP && expr->op == OP_SELECT && expr->operands.items[0]->rank == 0) {
      bool condition = evaluate(machine, expr->operands.items[0], NULL).integer;
      shape = shape_of(machine, expr->operands.items[condition ? 1 : 2]);
    }
    if (shape.rank == 0)
      shape = common_shape(machine, expr->operands);
  }
  return shape;
}

Memo memo_open(Machine *machine) {
  Memo outer = machine->memo;
  machine->memo = (Memo){.open = true};
  return outer;
}

void array_fill(Machine *machine, Array *array, const Expr *value) {
  Type type = array->symbol->type;
  if (array->rank == 0) {
    Value values[MAX_LANES];
    evaluate_lanes(machine, value, type.lanes, values);
    for (int lane = 0; lane < type.lanes; lane++)
      value_store(type.scalar, array->data, lane, values[lane]);
    return;
  }
  const Chunk *mark = machine->scoped;
  Memo outer = memo_open(machine);
  Shape shape = array_shape(array);
  if (value->rank > 0) {
    Shape found = shape_of(machine, value);
    require_shape(machine, value, &found, &shape);
  }
  int64_t point[MAX_RANK] = {0};
  for (int64_t i = 0; i < array->count; i++, shape_advance(&shape, point)) {
    count_step(machine);
    value_store(type.scalar, array->data, i, evaluate(machine, value, point));
  }
  machine->memo = outer;
  release(machine, mark);
}
