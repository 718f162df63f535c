#include "tests/random/order.h"

#include "ir/random.h"
#include "ir/text.h"
#include "ir/walk.h"

void trace_record(void *trace, const Stmt *stmt, const Symbol *symbol, int64_t element, bool write) {
  Trace *to = trace;
  if (stmt)
    PUSH(to->arena, &to->events, (Event){stmt, symbol, element, write});
}

typedef struct {
  uint64_t key;
  int surplus, first; /* of an identity: expected less actual accesses; the next actual one to match, from 1 */
  int written, used;  /* of an element: the latest actual times of the writes, and of all accesses, so far */
} Slot;

typedef struct {
  Slot *slots;
  uint64_t mask;
} Table;

static Table table_new(Arena *arena, int count) {
  uint64_t size = 2;
  while (size < 2 * (uint64_t)count)
    size *= 2;
  return (Table){NEW_ARRAY(arena, Slot, size), size - 1};
}

static Slot *table_slot(Table table, uint64_t key) {
  key |= UINT64_C(1) << 63;
  uint64_t at = key;
  while (table.slots[at & table.mask].key && table.slots[at & table.mask].key != key)
    at++;
  table.slots[at & table.mask].key = key;
  return &table.slots[at & table.mask];
}

static uint64_t mix(uint64_t a, uint64_t b) {
  a = random_bits(&a) ^ b;
  return random_bits(&a);
}

static uint64_t element_key(Event event) {
  return mix(string_hash(event.symbol->name), (uint64_t)event.element);
}

static Slot **identify(Arena *arena, Table table, const Trace *trace, bool by_operands) {
  Slot **identities = NEW_ARRAY(arena, Slot *, trace->events.count);
  uint64_t operands = 0;
  const Stmt *reader = NULL;
  FOR_EACH (event, trace->events) {
    Location place = event.stmt->location;
    uint64_t key = mix(element_key(event), (uint64_t)(place.line * 4096 + place.column) * 2 + event.write);
    operands = event.stmt == reader ? operands : 0;
    identities[event_index] = table_slot(table, event.write && by_operands ? mix(key, operands) : key);
    operands += key;
    reader = event.write ? NULL : event.stmt;
  }
  return identities;
}

typedef struct {
  Arena *arena;
  StringList names;
} Reduced;

static bool find_reduced(void *context, const Stmt *stmt) {
  Reduced *reduced = context;
  FOR_EACH (reduction, stmt->loop.reductions)
    PUSH(reduced->arena, &reduced->names, reduction.symbol->name);
  return true;
}

const char *trace_violation(Arena *arena, const Function *kernel, const Trace *expected, const Trace *actual,
                            bool by_operands, Coverage *coverage) {
  Reduced reduced = {.arena = arena};
  visit_block(&(Visitor){.stmt = find_reduced, .context = &reduced}, kernel->body);
  Table table = table_new(arena, 2 * expected->events.count + actual->events.count);
  Slot **before = identify(arena, table, expected, by_operands), **after = identify(arena, table, actual, by_operands);
  int *next = NEW_ARRAY(arena, int, actual->events.count + 1);
  for (int time = actual->events.count; time > 0; time--) {
    next[time] = after[time - 1]->first;
    after[time - 1]->first = time;
    after[time - 1]->surplus--;
  }
  for (int i = 0; i < expected->events.count; i++)
    before[i]->surplus++;
  FOR_EACH (event, expected->events) {
    const Symbol *symbol = event.symbol;
    if (symbol->direction == DIRECTION_IN || !scalar_is_float(symbol->type.scalar) ||
        strings_find(reduced.names, symbol->name) >= 0)
      continue;
    coverage->accesses++;
    Slot *identity = before[event_index], *element = table_slot(table, element_key(event));
    if (identity->surplus != 0)
      continue;
    coverage->judged++;
    int time = identity->first, earlier = event.write ? element->used : element->written;
    identity->first = next[time];
    if (time < earlier)
      return arena_format(arena, "the %s of element %lld of %s on line %d has moved before the access on line %d",
                          event.write ? "write" : "read", (long long)event.element, symbol->name,
                          event.stmt->location.line, actual->events.items[earlier - 1].stmt->location.line);
    element->written = event.write ? time : element->written;
    element->used = time > element->used ? time : element->used;
  }
  return NULL;
}
