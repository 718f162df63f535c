/* Calls of functions, reductions and user-defined assignments. Nothing recurses, so a symbol needs one binding. */
#include "ir/interpreter/machine.h"

struct Result {
  const Result *earlier;
  const Expr *call;
  Binding binding;
};

Array *argument_copy(Machine *machine, const Symbol *parameter, const Expr *value) {
  Shape shape = shape_of(machine, value);
  Array *array = array_new(machine, parameter, &shape);
  array_fill(machine, array, value);
  return array;
}

static bool is_section(const Expr *expr) {
  FOR_EACH (subscript, expr->operands)
    if (subscript->rank > 0 && subscript->kind != EXPR_RANGE)
      return false;
  return expr->kind == EXPR_LOAD && expr->rank > 0;
}

/* The callee touches only the elements that it reads, as it will once it is inlined. */
static Array *section_of(Machine *machine, const Symbol *parameter, const Expr *load) {
  Shape shape = shape_of(machine, load);
  Array *section = array_over(machine, parameter, &shape, NULL);
  const Array *whole = array_of(machine, load->symbol, load->location);
  section->owner = whole->owner;
  if (shape_count(&shape) == 0)
    return section;
  int64_t point[MAX_RANK] = {0};
  section->offset = locate(machine, load, point).element;
  for (int d = 0; d < shape.rank; d++) {
    if (shape.extents[d] == 1)
      continue;
    point[d] = shape.extents[d] - 1;
    section->axes[d].stride = (locate(machine, load, point).element - section->offset) / point[d];
    point[d] = 0;
  }
  return section;
}

static Binding pass(Machine *machine, const Symbol *parameter, const Expr *argument, const int64_t *point) {
  if (parameter->extents.count > 0)
    return (Binding){.array = (is_section(argument) ? section_of : argument_copy)(machine, parameter, argument)};
  Binding binding = {.value = evaluate(machine, argument, point)};
  if (parameter->kind != SYMBOL_VALUE) {
    binding.array = array_new(machine, parameter, &(Shape){0});
    value_store(parameter->type.scalar, binding.array->data, 0, binding.value);
  }
  return binding;
}

static void require_declared_shape(Machine *machine, const Symbol *parameter, const Expr *argument) {
  if (parameter->extents.count == 0)
    return;
  Shape found = array_shape(binding_of(machine, parameter)->array);
  Shape wanted = declared_shape(machine, parameter);
  require_shape(machine, argument, &found, &wanted);
}

/* The parameters are bound. The result lives in the current scope. */
static Array *run_body(Machine *machine, const Function *function) {
  Array *outer_result = machine->result;
  const Stmt *outer_stmt = machine->stmt;
  Memo outer_memo = machine->memo;
  Array *result = NULL;
  machine->memo = (Memo){0};
  if (function->result) {
    Shape shape = declared_shape(machine, function->result);
    result = array_new(machine, function->result, &shape);
  }
  machine->result = result;
  execute_block(machine, function->body);
  machine->result = outer_result;
  machine->stmt = outer_stmt;
  machine->memo = outer_memo;
  return result;
}

static Array *run_call(Machine *machine, const Expr *call, const int64_t *point) {
  SymbolList parameters = call->callee->parameters;
  /* An argument may call the same function, so nothing is bound until all are known. */
  Binding *bindings = allocate(machine, parameters.count, sizeof(Binding));
  FOR_EACH (argument, call->operands)
    bindings[argument_index] = pass(machine, parameters.items[argument_index], argument, point);
  FOR_EACH (parameter, parameters)
    machine_bind(machine, parameter, bindings[parameter_index]);
  FOR_EACH (parameter, parameters)
    require_declared_shape(machine, parameter, call->operands.items[parameter_index]);
  return run_body(machine, call->callee);
}

/* For any call but one that is made element by element. */
static Binding call_once(Machine *machine, const Expr *call) {
  for (const Result *result = machine->memo.results; result; result = result->earlier)
    if (result->call == call)
      return result->binding;
  const Chunk *mark = machine->scoped;
  Memo outer = memo_open(machine);
  Binding binding = {.array = run_call(machine, call, NULL)};
  machine->memo = outer;
  if (call->rank == 0) {
    binding = (Binding){.value = value_load(call->type.scalar, binding.array->data, 0)};
    release(machine, mark);
  }
  if (machine->memo.open) {
    Result *result = allocate(machine, 1, sizeof(Result));
    *result = (Result){machine->memo.results, call, binding};
    machine->memo.results = result;
  }
  return binding;
}

const Array *call_result(Machine *machine, const Expr *call) {
  return call_once(machine, call).array;
}

Value evaluate_call(Machine *machine, const Expr *call, const int64_t *point) {
  if (call->rank == 0)
    return call_once(machine, call).value;
  if (call->callee->result->extents.count > 0) {
    const Array *array = call_result(machine, call);
    int64_t element = 0;
    for (int d = 0; d < array->rank; d++)
      element += point[d] * array->axes[d].stride;
    return value_load(call->type.scalar, array->data, element);
  }
  const Chunk *mark = machine->scoped;
  const Result *known = machine->memo.results;
  Value value = value_load(call->type.scalar, run_call(machine, call, point)->data, 0);
  if (machine->memo.results == known) /* or else the memo now holds some of this scope */
    release(machine, mark);
  return value;
}

static void bind_sizes(Machine *machine, SymbolList sizes, const Symbol *operand, const Array *array) {
  FOR_EACH (extent, operand->extents)
    FOR_EACH (size, sizes)
      if (extent->kind == EXPR_NAME && extent->symbol == size)
        machine_bind(machine, size, (Binding){.value.integer = array->axes[extent_index].extent});
}

void call_assign(Machine *machine, const Stmt *stmt, Array *to, Binding from) {
  SymbolList sizes = stmt->assign->parameters;
  sizes.count -= 2;
  const Symbol *target = sizes.items[sizes.count], *source = sizes.items[sizes.count + 1];
  machine_bind(machine, target, (Binding){.array = to});
  machine_bind(machine, source, from);
  bind_sizes(machine, sizes, source, from.array);
  bind_sizes(machine, sizes, target, to);
  require_declared_shape(machine, target, stmt->target);
  require_declared_shape(machine, source, stmt->value);
  run_body(machine, stmt->assign);
}
