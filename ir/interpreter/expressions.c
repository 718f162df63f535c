/* Scalar and vector expressions, and single elements of array values. */
#include <assert.h>

#include "ir/interpreter/machine.h"
#include "ir/random.h"
#include "ir/syntax.h"

enum { THREADS = 3, MAX_OPERANDS = 3 };

Range evaluate_range(Machine *machine, const Expr *range) {
  int64_t lo = evaluate(machine, range->operands.items[RANGE_LO], NULL).integer;
  int64_t hi = evaluate(machine, range->operands.items[RANGE_HI], NULL).integer;
  int64_t step = evaluate(machine, range->operands.items[RANGE_STEP], NULL).integer;
  if (step == 0 || (step > 0 ? lo > hi : lo < hi) || (lo == hi && !range->inclusive))
    return (Range){lo, step, 0};
  uint64_t gap = step > 0 ? (uint64_t)hi - (uint64_t)lo : (uint64_t)lo - (uint64_t)hi;
  uint64_t last = (gap - !range->inclusive) / (step > 0 ? (uint64_t)step : -(uint64_t)step);
  return (Range){lo, step, last >= INT64_MAX ? INT64_MAX : (int64_t)last + 1};
}

int64_t range_at(Range range, int64_t iteration) {
  return (int64_t)((uint64_t)range.lo + (uint64_t)iteration * (uint64_t)range.step);
}

Place locate(Machine *machine, const Expr *load, const int64_t *point) {
  int64_t subscripts[MAX_RANK];
  for (int d = 0; d < load->operands.count; d++) {
    const Expr *subscript = load->operands.items[d];
    subscripts[d] = evaluate(machine, subscript, point).integer;
    if (subscript->rank > 0 || subscript->kind == EXPR_RANGE)
      point++;
  }
  return place_at(machine, load, subscripts);
}

void locate_lanes(Machine *machine, const Expr *load, Place *places) {
  int lanes = load->type.lanes, rank = load->operands.count;
  if (rank == 0) {
    Array *array = array_of(machine, load->symbol, load->location);
    for (int lane = 0; lane < lanes; lane++)
      places[lane] = (Place){array, lane};
    return;
  }
  Value mask[MAX_LANES], subscripts[rank][lanes];
  if (load->mask)
    evaluate_lanes(machine, load->mask, lanes, mask);
  for (int d = 0; d < rank; d++)
    evaluate_lanes(machine, load->operands.items[d], lanes, subscripts[d]);
  for (int lane = 0; lane < lanes; lane++) {
    int64_t own[MAX_RANK];
    for (int d = 0; d < rank; d++)
      own[d] = subscripts[d][lane].integer;
    places[lane] = !load->mask || mask[lane].integer ? place_at(machine, load, own) : (Place){0};
  }
}

static inline Value apply(Machine *machine, const Expr *expr, const Value *operands) {
  Value value;
  if (!op_evaluate(expr->op, expr->type.scalar, LAST(expr->operands)->type.scalar, operands, &value))
    machine_fail(machine, expr->location, "%s divides by zero; test the divisor first",
                 print_expr(machine->arena, expr));
  return value;
}

static Value draw(Machine *machine, Scalar scalar) {
  return (Value){.real = scalar == SCALAR_F32 ? random_f32(&machine->random) : random_f64(&machine->random)};
}

/* Operations from a vector to a scalar. */
static Value evaluate_across(Machine *machine, const Expr *expr) {
  const Expr *vector = expr->operands.items[0];
  int lanes = vector->type.lanes;
  Value values[MAX_LANES];
  evaluate_lanes(machine, vector, lanes, values);
  if (expr->op == OP_EXTRACT) {
    int64_t lane = evaluate(machine, expr->operands.items[1], NULL).integer;
    if (lane < 0 || lane >= lanes)
      machine_fail(machine, expr->location, "a vector of %d has no lane %lld", lanes, (long long)lane);
    return values[lane];
  }
  Value any = {0};
  for (int lane = 0; lane < lanes; lane++)
    any.integer |= values[lane].integer;
  return any;
}

static Value evaluate_op(Machine *machine, const Expr *expr, const int64_t *point) {
  const Expr *const *operands = expr->operands.items;
  switch (expr->op) {
  case OP_AND:
  case OP_OR: {
    Value left = evaluate(machine, operands[0], point);
    return left.integer == (expr->op == OP_OR) ? left : evaluate(machine, operands[1], point);
  }
  case OP_SELECT: return evaluate(machine, operands[evaluate(machine, operands[0], point).integer ? 1 : 2], point);
  case OP_RANDOM: return draw(machine, expr->type.scalar);
  case OP_THREADS: return (Value){.integer = THREADS};
  case OP_SPLAT:
  case OP_RAMP: return evaluate(machine, operands[0], NULL);
  case OP_EXTRACT:
  case OP_ANY: return evaluate_across(machine, expr);
  default: {
    Value values[MAX_OPERANDS];
    for (int i = 0; i < expr->operands.count; i++)
      values[i] = evaluate(machine, operands[i], point);
    return apply(machine, expr, values);
  }
  }
}

Value evaluate(Machine *machine, const Expr *expr, const int64_t *point) {
  switch (expr->kind) {
  case EXPR_LITERAL: return expr->value;
  case EXPR_NAME: return binding_of(machine, expr->symbol)->value;
  case EXPR_LOAD: return place_read(machine, locate(machine, expr, point), expr->location);
  case EXPR_OP: return evaluate_op(machine, expr, point);
  case EXPR_PRESENT: return (Value){.integer = binding_of(machine, expr->symbol)->array->owner->data != NULL};
  case EXPR_ADDRESS: return (Value){0};
  case EXPR_RANGE: assert(point); return (Value){.integer = range_at(evaluate_range(machine, expr), point[0])};
  case EXPR_CALL: return evaluate_call(machine, expr, point);
  case EXPR_ARRAY: assert(point); return evaluate(machine, expr->operands.items[point[0]], point + 1);
  }
  __builtin_unreachable();
}

static void evaluate_op_lanes(Machine *machine, const Expr *expr, int lanes, Value *values) {
  const Expr *const *operands = expr->operands.items;
  if (expr->op == OP_SPLAT) {
    evaluate_lanes(machine, operands[0], lanes, values);
  } else if (expr->op == OP_RAMP) {
    Range ramp = {.lo = evaluate(machine, operands[0], NULL).integer};
    ramp.step = evaluate(machine, operands[1], NULL).integer;
    for (int lane = 0; lane < lanes; lane++)
      values[lane] = value_normalise(expr->type.scalar, (Value){.integer = range_at(ramp, lane)});
  } else if (op_shuffles(expr->op)) {
    Value both[2 * MAX_LANES];
    evaluate_lanes(machine, operands[0], lanes, both);
    evaluate_lanes(machine, operands[1], lanes, both + lanes);
    for (int lane = 0; lane < lanes; lane++)
      values[lane] = both[op_shuffle_source(expr->op, lane, lanes, (int)operands[2]->value.integer)];
  } else if (expr->op == OP_RANDOM) {
    for (int lane = 0; lane < lanes; lane++)
      values[lane] = draw(machine, expr->type.scalar);
  } else if (expr->op == OP_SELECT && operands[0]->type.lanes == 1) {
    evaluate_lanes(machine, operands[evaluate(machine, operands[0], NULL).integer ? 1 : 2], lanes, values);
  } else {
    Value inputs[MAX_OPERANDS][lanes];
    for (int i = 0; i < expr->operands.count; i++)
      evaluate_lanes(machine, operands[i], lanes, inputs[i]);
    for (int lane = 0; lane < lanes; lane++) {
      Value own[MAX_OPERANDS];
      for (int i = 0; i < expr->operands.count; i++)
        own[i] = inputs[i][lane];
      values[lane] = apply(machine, expr, own);
    }
  }
}

void evaluate_lanes(Machine *machine, const Expr *expr, int lanes, Value *values) {
  if (expr->type.lanes == 1) {
    Value value = evaluate(machine, expr, NULL);
    for (int lane = 0; lane < lanes; lane++)
      values[lane] = value;
  } else if (expr->kind == EXPR_OP) {
    evaluate_op_lanes(machine, expr, lanes, values);
  } else if (expr->kind == EXPR_NAME) {
    const Array *array = binding_of(machine, expr->symbol)->array;
    for (int lane = 0; lane < lanes; lane++)
      values[lane] = value_load(expr->type.scalar, array->data, lane);
  } else {
    Place places[MAX_LANES] = {0};
    locate_lanes(machine, expr, places);
    for (int lane = 0; lane < lanes; lane++)
      values[lane] = places[lane].array ? place_read(machine, places[lane], expr->location) : (Value){0};
  }
}
