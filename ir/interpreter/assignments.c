/* Array assignment, forall and where, by their definitions: each statement reads everything, at every point of the
 * enclosing foralls, before it stores anything. */
#include "ir/interpreter/machine.h"

typedef struct Counter Counter;
struct Counter {
  const Counter *outer;
  const Symbol *symbol;
  int64_t value;
};

typedef struct {
  Shape shape;
  bool active[];
} Mask;

/* One point of the enclosing foralls, under the enclosing wheres. */
typedef struct Instance Instance;
struct Instance {
  Instance *next;
  const Counter *counters;
  const Mask *mask; /* NULL outside a where */
};

/* What one instance will store. */
typedef struct Batch Batch;
struct Batch {
  Batch *next;
  Shape shape;
  Array *source; /* of a whole-array `using` */
  int64_t count;
  struct {
    Place place;
    Value value;
  } *stores;
};

static void run_block(Machine *machine, Block block, const Instance *instances);

static void enter(Machine *machine, const Counter *counters) {
  count_step(machine);
  for (; counters; counters = counters->outer)
    machine_bind(machine, counters->symbol, (Binding){.value.integer = counters->value});
  memo_open(machine);
}

static Instance **append(Machine *machine, Instance **end, const Counter *counters, const Mask *mask) {
  *end = allocate(machine, 1, sizeof(Instance));
  **end = (Instance){.counters = counters, .mask = mask};
  return &(*end)->next;
}

static bool assigns_whole(const Stmt *stmt) {
  return stmt->assign && stmt->assign->parameters.items[stmt->assign->parameters.count - 2]->extents.count > 0;
}

static Batch *gather(Machine *machine, const Stmt *stmt, const Mask *mask) {
  Batch *batch = allocate(machine, 1, sizeof(Batch));
  batch->shape = shape_of(machine, stmt->target);
  if (mask)
    require_shape(machine, stmt->target, &batch->shape, &mask->shape);
  if (assigns_whole(stmt)) {
    batch->source = argument_copy(machine, LAST(stmt->assign->parameters), stmt->value);
  } else if (stmt->value->rank > 0 || stmt->kind == STMT_COPY) {
    Shape found = shape_of(machine, stmt->value);
    require_shape(machine, stmt->value, &found, &batch->shape);
  }
  int64_t count = shape_count(&batch->shape), point[MAX_RANK] = {0};
  if (count > 0 && !mask) /* so that a huge section is reported as that, and not as a lack of memory */
    for (int d = 0; d < batch->shape.rank && count > INT32_MAX; point[d++] = 0) {
      point[d] = batch->shape.extents[d] - 1;
      locate(machine, stmt->target, point);
    }
  batch->stores = allocate(machine, count, sizeof(*batch->stores));
  for (int64_t i = 0; i < count; i++, shape_advance(&batch->shape, point)) {
    if (mask && !mask->active[i])
      continue;
    count_step(machine);
    if (!batch->source)
      batch->stores[batch->count].value = evaluate(machine, stmt->value, point);
    batch->stores[batch->count++].place = locate(machine, stmt->target, point);
  }
  return batch;
}

static void assign_element(Machine *machine, const Stmt *stmt, Place place, Value value) {
  SymbolList parameters = stmt->assign->parameters;
  const Chunk *mark = machine->scoped;
  Array *to = array_over(machine, parameters.items[parameters.count - 2], &(Shape){0}, NULL);
  to->owner = place.array;
  to->offset = place.element;
  Binding from = {value, array_new(machine, LAST(parameters), &(Shape){0})};
  value_store(LAST(parameters)->type.scalar, from.array->data, 0, value);
  call_assign(machine, stmt, to, from);
  release(machine, mark);
}

/* The target is copied in and out, which also serves a vector subscript. */
static void assign_whole(Machine *machine, const Stmt *stmt, const Batch *batch) {
  SymbolList parameters = stmt->assign->parameters;
  Scalar scalar = stmt->target->type.scalar;
  Array *to = array_new(machine, parameters.items[parameters.count - 2], &batch->shape);
  for (int64_t i = 0; i < batch->count; i++)
    value_store(scalar, to->data, i, place_read(machine, batch->stores[i].place, stmt->location));
  Binding from = {.array = batch->source};
  if (from.array->rank == 0)
    from.value = value_load(stmt->value->type.scalar, from.array->data, 0);
  call_assign(machine, stmt, to, from);
  for (int64_t i = 0; i < batch->count; i++)
    place_write(machine, batch->stores[i].place, value_load(scalar, to->data, i), stmt->location);
}

static void commit(Machine *machine, const Stmt *stmt, const Batch *batch) {
  if (batch->source) {
    assign_whole(machine, stmt, batch);
    return;
  }
  for (int64_t i = 0; i < batch->count; i++) {
    if (stmt->assign)
      assign_element(machine, stmt, batch->stores[i].place, batch->stores[i].value);
    else
      place_write(machine, batch->stores[i].place, batch->stores[i].value, stmt->location);
  }
}

static void run_assignment(Machine *machine, const Stmt *stmt, const Instance *instances) {
  Batch *batches = NULL, **end = &batches;
  for (; instances; instances = instances->next) {
    enter(machine, instances->counters);
    *end = gather(machine, stmt, instances->mask);
    end = &(*end)->next;
  }
  for (; batches; batches = batches->next)
    commit(machine, stmt, batches);
}

static void run_forall(Machine *machine, const Stmt *stmt, const Instance *instances) {
  Instance *points = NULL, **end = &points;
  for (; instances; instances = instances->next) {
    enter(machine, instances->counters);
    Range range = evaluate_range(machine, stmt->value);
    Counter *counters = allocate(machine, range.count, sizeof(Counter));
    for (int64_t i = 0; i < range.count; i++) {
      counters[i] = (Counter){instances->counters, stmt->symbol, range_at(range, i)};
      enter(machine, &counters[i]);
      if (!stmt->condition || evaluate(machine, stmt->condition, NULL).integer)
        end = append(machine, end, &counters[i], instances->mask);
    }
  }
  run_block(machine, stmt->body, points);
}

static Mask *mask_new(Machine *machine, const Shape *shape) {
  int64_t count = shape_count(shape);
  Mask *mask = allocate(machine, count > INT64_MAX / 2 ? count : count + (int64_t)sizeof(Mask), 1);
  mask->shape = *shape;
  return mask;
}

static void run_where(Machine *machine, const Stmt *stmt, const Instance *instances) {
  Instance *chosen = NULL, **chosen_end = &chosen, *others = NULL, **others_end = &others;
  for (; instances; instances = instances->next) {
    enter(machine, instances->counters);
    const Mask *outer = instances->mask;
    Shape shape = shape_of(machine, stmt->condition);
    if (outer)
      require_shape(machine, stmt->condition, &shape, &outer->shape);
    Mask *yes = mask_new(machine, &shape), *no = mask_new(machine, &shape);
    int64_t count = shape_count(&shape), point[MAX_RANK] = {0};
    for (int64_t i = 0; i < count; i++, shape_advance(&shape, point))
      if (!outer || outer->active[i])
        (evaluate(machine, stmt->condition, point).integer ? yes : no)->active[i] = true;
    chosen_end = append(machine, chosen_end, instances->counters, yes);
    others_end = append(machine, others_end, instances->counters, no);
  }
  run_block(machine, stmt->body, chosen);
  run_block(machine, stmt->otherwise, others);
}

static void run_statement(Machine *machine, const Stmt *stmt, const Instance *instances) {
  const Chunk *mark = machine->scoped;
  Memo outer = machine->memo;
  machine->stmt = stmt;
  if (stmt->kind == STMT_FORALL)
    run_forall(machine, stmt, instances);
  else if (stmt->kind == STMT_WHERE)
    run_where(machine, stmt, instances);
  else
    run_assignment(machine, stmt, instances);
  machine->memo = outer;
  release(machine, mark);
}

static void run_block(Machine *machine, Block block, const Instance *instances) {
  FOR_EACH (stmt, block)
    run_statement(machine, stmt, instances);
}

void execute_array_statement(Machine *machine, const Stmt *stmt) {
  run_statement(machine, stmt, &(Instance){0});
}
