/* Finds races in a serial run. A clock ticks at each concurrent iteration and each barrier, and every element remembers
 * its last write and one read. An access could overlap an earlier one if that was made in an earlier iteration of a
 * concurrent loop that is still running, or by another thread since the team's last barrier. */
#include "ir/interpreter/machine.h"

typedef struct {
  uint64_t time : 40, agent : 24;
} Stamp;

struct History {
  Stamp write, read;
};

enum { SEVERAL_AGENTS = (1 << 24) - 1 };

void region_enter(Machine *machine, Region *region, const Stmt *loop, bool team) {
  uint64_t now = ++machine->clock;
  *region = (Region){machine->region, loop, team, now, now, machine->private_since};
  machine->region = region;
  machine->private_since = now;
}

void region_next_iteration(Machine *machine) {
  machine->private_since = machine->region->iteration_start = ++machine->clock;
}

void region_barrier(Machine *machine) {
  machine->region->start = ++machine->clock;
}

void region_leave(Machine *machine) {
  machine->private_since = machine->region->outer_private_since;
  machine->region = machine->region->outer;
}

/* The outermost region that leaves the stamped access unordered with the present one, or NULL. */
static const Region *unordered_by(const Machine *machine, Stamp stamp) {
  const Region *found = NULL;
  for (const Region *region = machine->region; region; region = region->outer)
    if (stamp.time >= region->start &&
        (region->team ? (int)stamp.agent != machine->agent : stamp.time < region->iteration_start))
      found = region;
  return found;
}

static _Noreturn void report(Machine *machine, Place place, const Region *region, const char *clash,
                             Location location) {
  const char *element = place_text(machine, place);
  LoopKind kind = region->loop->loop.kind;
  if (kind == LOOP_THREAD)
    machine_fail(machine, location, "a race on %s: one thread %s, with no barrier between", element, clash);
  if (kind == LOOP_BLOCK)
    machine_fail(machine, location, "a race on %s: one block %s", element, clash);
  machine_fail(machine, location,
               "a race on %s: one iteration of the parallel loop over `%s` %s; run the loop serially, or reduce it",
               element, region->loop->symbol->name, clash);
}

void check_race(Machine *machine, Place place, bool write, Location location) {
  Array *array = place.array;
  if (array->born >= machine->private_since || array->reducing || array->symbol->kind == SYMBOL_CONSTANT)
    return;
  if (!array->history)
    array->history = allocate_beside(machine, array, sizeof(History));
  History *history = &array->history[place.element];
  const Region *after_write = unordered_by(machine, history->write);
  const Region *after_read = unordered_by(machine, history->read);
  if (after_write)
    report(machine, place, after_write, write ? "writes it and so does another" : "writes it and another reads it",
           location);
  if (write && after_read)
    report(machine, place, after_read, "reads it and another writes it", location);

  Stamp now = {machine->clock, (unsigned)machine->agent};
  if (write)
    history->write = now;
  else if (!after_read) /* a read that is unordered with this one races with whatever this one would */
    history->read = now;
  else if (after_read->team)
    history->read.agent = SEVERAL_AGENTS;
}
