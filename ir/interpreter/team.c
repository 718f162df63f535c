/* The threads of one GPU block, where they must keep in step. A statement that needs the whole team is entered by all
 * threads together, so its condition or trip count must be the same in each. Any other runs thread after thread. */
#include "ir/interpreter/machine.h"
#include "ir/walk.h"

enum { MAX_TEAM = 1 << 16 };

static void run_block(Machine *machine, Block block);

static bool declares_shared(const Stmt *stmt) {
  return stmt->kind == STMT_VAR && stmt->symbol->space == SPACE_SHARED;
}

static void take_turn(Machine *machine, int thread) {
  machine->thread = machine->agent = thread;
}

static _Noreturn void diverge(Machine *machine, const Stmt *stmt, const char *what) {
  machine_fail(machine, stmt->location,
               "threads 0 and %d diverge: the %s differs between them, around a barrier or a cooperative loop; "
               "all the threads of a block must reach those together",
               machine->thread, what);
}

static bool uniform_condition(Machine *machine, const Stmt *stmt) {
  bool first = false;
  for (int thread = 0; thread < machine->team; thread++) {
    take_turn(machine, thread);
    bool own = evaluate(machine, stmt->condition, NULL).integer;
    if (thread > 0 && own != first)
      diverge(machine, stmt, "condition");
    first = own;
  }
  return first;
}

/* Each thread's range. */
static const Range *equally_long_ranges(Machine *machine, const Stmt *loop) {
  Range *ranges = allocate(machine, machine->team, sizeof(Range));
  for (int thread = 0; thread < machine->team; thread++) {
    take_turn(machine, thread);
    ranges[thread] = evaluate_range(machine, loop->value);
    if (ranges[thread].count != ranges[0].count)
      diverge(machine, loop, "trip count");
  }
  return ranges;
}

/* Each thread becomes one for each iteration. */
static void run_thread_loop(Machine *machine, const Stmt *loop) {
  const Range *ranges = equally_long_ranges(machine, loop);
  int outer = machine->team;
  if (ranges[0].count > MAX_TEAM / outer)
    machine_fail(machine, loop->location, "a block has more than %d threads; map fewer", MAX_TEAM);
  int count = (int)ranges[0].count;
  if (count == 0)
    return;
  machine->team *= count;
  Binding *counters = allocate(machine, machine->team, sizeof(Binding));
  for (int thread = 0; thread < machine->team; thread++)
    counters[thread].value.integer = range_at(ranges[thread / count], thread % count);
  machine_bind_each(machine, loop->symbol, counters);
  run_block(machine, loop->body);
  machine->team = outer;
  take_turn(machine, 0);
}

static void run_cooperative_loop(Machine *machine, const Stmt *loop) {
  const Range *ranges = equally_long_ranges(machine, loop);
  for (int64_t i = 0; i < ranges[0].count; i++) {
    take_turn(machine, (int)(i % machine->team));
    machine->agent = MAX_TEAM + machine->next_agent;
    machine->next_agent = (machine->next_agent + 1) % (MAX_TEAM << 6);
    machine_bind(machine, loop->symbol, (Binding){.value.integer = range_at(ranges[machine->thread], i)});
    execute_block(machine, loop->body);
  }
}

static void run_serial_loop(Machine *machine, const Stmt *loop) {
  const Range *ranges = equally_long_ranges(machine, loop);
  Binding *counters = allocate(machine, machine->team, sizeof(Binding));
  machine_bind_each(machine, loop->symbol, counters);
  for (int64_t i = 0; i < ranges[0].count; i++) {
    count_step(machine);
    for (int thread = 0; thread < machine->team; thread++)
      counters[thread].value.integer = range_at(ranges[thread], i);
    if (loop->condition && !uniform_condition(machine, loop))
      break;
    run_block(machine, loop->body);
  }
}

static void run_together(Machine *machine, const Stmt *stmt) {
  if (stmt->kind == STMT_BARRIER) {
    region_barrier(machine);
  } else if (declares_shared(stmt)) {
    if (stmt->undefined)
      array_undefine(machine, binding_of(machine, stmt->symbol)->array);
  } else if (stmt->kind == STMT_IF) {
    run_block(machine, uniform_condition(machine, stmt) ? stmt->body : stmt->otherwise);
  } else if (is_loop(stmt, LOOP_THREAD)) {
    run_thread_loop(machine, stmt);
  } else if (is_loop(stmt, LOOP_COOPERATIVE)) {
    run_cooperative_loop(machine, stmt);
  } else if (stmt->kind == STMT_FOR) {
    run_serial_loop(machine, stmt);
  } else {
    run_block(machine, stmt->body);
  }
}

static void run_in_turn(Machine *machine, const Stmt *stmt) {
  bool declares = stmt->kind == STMT_LET || stmt->kind == STMT_VAR;
  Binding *bindings = declares ? allocate(machine, machine->team, sizeof(Binding)) : NULL;
  for (int thread = 0; thread < machine->team; thread++) {
    take_turn(machine, thread);
    if (declares)
      bindings[thread] = declare(machine, stmt);
    else
      execute(machine, stmt);
  }
  if (declares)
    machine_bind_each(machine, stmt->symbol, bindings);
}

static void run_block(Machine *machine, Block block) {
  const Chunk *mark = machine->scoped;
  FOR_EACH (stmt, block) {
    machine->stmt = stmt;
    (stmt_has(stmt, is_collective) ? run_together : run_in_turn)(machine, stmt);
  }
  release(machine, mark);
}

/* Shared memory keeps its place for the block's whole life, so a declaration in a loop can race with itself. */
static bool reserve_shared(void *context, const Stmt *stmt) {
  if (declares_shared(stmt))
    machine_bind(context, stmt->symbol, declare(context, stmt));
  return true;
}

void execute_team(Machine *machine, const Stmt *loop) {
  const Chunk *mark = machine->scoped;
  visit_stmt(&(Visitor){.stmt = reserve_shared, .context = machine}, loop);
  Region region;
  region_enter(machine, &region, loop, true);
  run_thread_loop(machine, loop);
  region_leave(machine);
  release(machine, mark);
}
