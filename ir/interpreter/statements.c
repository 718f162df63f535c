/* Statements, as one thread runs them. */
#include "ir/interpreter/machine.h"
#include "ir/walk.h"

Binding declare(Machine *machine, const Stmt *stmt) {
  const Symbol *symbol = stmt->symbol;
  if (stmt->kind == STMT_LET && symbol->type.lanes == 1)
    return (Binding){.value = evaluate(machine, stmt->value, NULL)};
  Shape shape = declared_shape(machine, symbol);
  Array *array = array_new(machine, symbol, &shape);
  if (stmt->value)
    array_fill(machine, array, stmt->value);
  else if (stmt->undefined)
    array_undefine(machine, array);
  return (Binding){.array = array};
}

static void execute_assignment(Machine *machine, const Stmt *stmt) {
  const Expr *target = stmt->target;
  int lanes = target->type.lanes;
  if (target->rank > 0 || stmt->assign) {
    execute_array_statement(machine, stmt);
  } else if (lanes == 1) {
    Value value = evaluate(machine, stmt->value, NULL);
    place_write(machine, locate(machine, target, NULL), value, target->location);
  } else {
    Value values[MAX_LANES];
    Place places[MAX_LANES];
    evaluate_lanes(machine, stmt->value, lanes, values);
    locate_lanes(machine, target, places);
    for (int lane = 0; lane < lanes; lane++)
      if (places[lane].array)
        place_write(machine, places[lane], values[lane], target->location);
  }
}

static bool iterate(Machine *machine, const Stmt *loop, bool concurrent) {
  Range range = evaluate_range(machine, loop->value);
  if (range.count == 0 && loop->loop.at_least_once)
    range.count = 1;
  int64_t done = 0;
  for (; done < range.count; done++) {
    machine->stmt = loop;
    count_step(machine);
    if (concurrent)
      region_next_iteration(machine);
    machine_bind(machine, loop->symbol, (Binding){.value.integer = range_at(range, done)});
    if (loop->condition && !evaluate(machine, loop->condition, NULL).integer)
      break;
    if (execute_block(machine, loop->body))
      return true;
  }
  machine->stmt = loop;
  if (loop->target)
    place_write(machine, locate(machine, loop->target, NULL), (Value){.integer = range_at(range, done)},
                loop->location);
  return false;
}

static void count_reductions(Machine *machine, const Stmt *loop, int change) {
  FOR_EACH (reduction, loop->loop.reductions)
    binding_of(machine, reduction.symbol)->array->owner->reducing += change;
}

static bool iterate_concurrently(Machine *machine, const Stmt *loop) {
  Region region;
  region_enter(machine, &region, loop, false);
  count_reductions(machine, loop, 1);
  bool returned = iterate(machine, loop, true);
  count_reductions(machine, loop, -1);
  region_leave(machine);
  return returned;
}

static void launch(Machine *machine, const Stmt *loop) {
  bool nested = machine->in_launch;
  machine->in_launch = true;
  if (loop->loop.kind == LOOP_THREAD && stmt_has(loop, is_collective))
    execute_team(machine, loop);
  else
    iterate_concurrently(machine, loop);
  machine->in_launch = nested;
}

static bool execute_loop(Machine *machine, const Stmt *loop) {
  switch (loop->loop.kind) {
  case LOOP_PARALLEL:
  case LOOP_DYNAMIC: return iterate_concurrently(machine, loop);
  case LOOP_BLOCK:
  case LOOP_THREAD: launch(machine, loop); return false;
  default: return iterate(machine, loop, false);
  }
}

bool execute(Machine *machine, const Stmt *stmt) {
  machine->stmt = stmt;
  count_step(machine);
  switch (stmt->kind) {
  case STMT_LET:
  case STMT_VAR: machine_bind(machine, stmt->symbol, declare(machine, stmt)); return false;
  case STMT_ASSIGN: execute_assignment(machine, stmt); return false;
  case STMT_IF:
    return execute_block(machine, evaluate(machine, stmt->condition, NULL).integer ? stmt->body : stmt->otherwise);
  case STMT_FOR: return execute_loop(machine, stmt);
  case STMT_BLOCK:
  case STMT_OFFLOAD: return execute_block(machine, stmt->body);
  case STMT_FORALL:
  case STMT_WHERE:
  case STMT_COPY: execute_array_statement(machine, stmt); return false;
  case STMT_RETURN:
    if (stmt->value)
      array_fill(machine, machine->result, stmt->value);
    return true;
  case STMT_PREFETCH: return false;
  case STMT_BARRIER: machine_fail(machine, stmt->location, "a barrier must stand inside thread loops");
  }
  __builtin_unreachable();
}

bool execute_block(Machine *machine, Block block) {
  const Chunk *mark = machine->scoped;
  bool returned = false;
  for (int i = 0; i < block.count && !returned; i++)
    returned = execute(machine, block.items[i]);
  release(machine, mark);
  return returned;
}
