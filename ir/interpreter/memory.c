/* Scoped storage, what symbols stand for, and checked access to elements. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/interpreter/machine.h"
#include "ir/syntax.h"

struct Chunk {
  Chunk *previous;
  max_align_t data[];
};

struct Slot {
  const Symbol *symbol;
  Binding binding;
  Binding *each; /* one for each of `copies` threads, if they differ */
  int copies;
};

enum { FLOAT_POISON = 0xff, INTEGER_POISON = 0xa5 }; /* in every byte */

/* Beyond any machine, and sanitizers' allocators treat larger requests as faults. */
#define MAX_BYTES (INT64_C(1) << 38)

static void *allocate_on(Machine *machine, Chunk **list, int64_t count, size_t size) {
  int64_t bytes;
  Chunk *chunk = NULL;
  if (!__builtin_mul_overflow(count, size, &bytes) && bytes <= MAX_BYTES)
    chunk = calloc(1, sizeof(Chunk) + (size_t)bytes);
  if (!chunk)
    machine_fail(machine, NOWHERE, "there is no memory for %lld elements; use smaller sizes", (long long)count);
  chunk->previous = *list;
  *list = chunk;
  return chunk->data;
}

void *allocate(Machine *machine, int64_t count, size_t size) {
  return allocate_on(machine, &machine->scoped, count, size);
}

void *allocate_beside(Machine *machine, Array *array, size_t size_per_element) {
  Chunk *chunk = (Chunk *)((char *)array - offsetof(Chunk, data));
  return allocate_on(machine, &chunk->previous, array->count, size_per_element);
}

static Chunk *pop(Chunk **list) {
  Chunk *chunk = *list;
  *list = chunk->previous;
  return chunk;
}

void release(Machine *machine, const Chunk *mark) {
  while (machine->scoped != mark)
    free(pop(&machine->scoped));
}

void release_all(Machine *machine) {
  release(machine, NULL);
  while (machine->lasting)
    free(pop(&machine->lasting));
}

static void keep_to_the_end(Machine *machine, const Chunk *mark) {
  while (machine->scoped != mark) {
    Chunk *chunk = pop(&machine->scoped);
    chunk->previous = machine->lasting;
    machine->lasting = chunk;
  }
}

static inline Slot *probe(const Machine *machine, const Symbol *symbol) {
  size_t index = (uintptr_t)symbol * UINT64_C(0x9e3779b97f4a7c15) >> 40;
  for (;; index++) {
    Slot *slot = &machine->slots[index & machine->slot_mask];
    if (slot->symbol == symbol || !slot->symbol)
      return slot;
  }
}

static void grow_slots(Machine *machine) {
  const Slot *old = machine->slots;
  size_t old_size = old ? machine->slot_mask + 1 : 0;
  size_t size = old ? 4 * old_size : 64;
  machine->slots = NEW_ARRAY(machine->arena, Slot, size);
  machine->slot_mask = size - 1;
  for (size_t i = 0; i < old_size; i++)
    if (old[i].symbol)
      *probe(machine, old[i].symbol) = old[i];
}

static Slot *slot_for(Machine *machine, const Symbol *symbol) {
  if (4 * machine->slot_count >= machine->slot_mask)
    grow_slots(machine);
  Slot *slot = probe(machine, symbol);
  machine->slot_count += !slot->symbol;
  return slot;
}

void machine_bind(Machine *machine, const Symbol *symbol, Binding binding) {
  *slot_for(machine, symbol) = (Slot){.symbol = symbol, .binding = binding};
}

void machine_bind_each(Machine *machine, const Symbol *symbol, Binding *bindings) {
  *slot_for(machine, symbol) = (Slot){.symbol = symbol, .each = bindings, .copies = machine->team};
}

/* Constants are computed at their first use. */
static Binding *bind_constant(Machine *machine, const Symbol *symbol) {
  if (symbol->kind != SYMBOL_CONSTANT)
    machine_fail(machine, NOWHERE, "`%s` is used but has no value here", symbol->name);
  const Chunk *mark = machine->scoped;
  Shape shape = declared_shape(machine, symbol);
  Array *array;
  if (symbol->contents) {
    array = array_over(machine, symbol, &shape, (void *)symbol->contents);
  } else {
    array = array_new(machine, symbol, &shape);
    array_fill(machine, array, symbol->initial);
  }
  keep_to_the_end(machine, mark);
  machine_bind(machine, symbol, (Binding){.array = array});
  return &probe(machine, symbol)->binding;
}

Binding *binding_of(Machine *machine, const Symbol *symbol) {
  assert(symbol);
  Slot *slot = machine->slots ? probe(machine, symbol) : NULL;
  if (!slot || !slot->symbol)
    return bind_constant(machine, symbol);
  return slot->each ? &slot->each[machine->thread / (machine->team / slot->copies)] : &slot->binding;
}

Shape declared_shape(Machine *machine, const Symbol *symbol) {
  Shape shape;
  shape.rank = symbol->extents.count;
  FOR_EACH (extent, symbol->extents) {
    int64_t value = evaluate(machine, extent, NULL).integer;
    shape.extents[extent_index] = value < 0 ? 0 : value;
  }
  return shape;
}

Array *array_over(Machine *machine, const Symbol *symbol, const Shape *shape, void *data) {
  Array *array = allocate(machine, 1, sizeof(Array) + (size_t)shape->rank * sizeof(Axis));
  array->symbol = symbol;
  array->owner = array;
  array->data = data;
  array->count = shape->rank ? shape_count(shape) : symbol->type.lanes;
  array->in_launch = machine->in_launch;
  array->born = machine->clock;
  array->rank = shape->rank;
  uint64_t stride = 1;
  for (int d = shape->rank - 1; d >= 0; d--) {
    array->axes[d] = (Axis){shape->extents[d], (int64_t)stride};
    stride *= (uint64_t)shape->extents[d];
  }
  return array;
}

Array *array_new(Machine *machine, const Symbol *symbol, const Shape *shape) {
  Array *array = array_over(machine, symbol, shape, NULL);
  array->data =
      array->count <= 1 ? &array->small : allocate_beside(machine, array, (size_t)scalar_bytes(symbol->type.scalar));
  return array;
}

void array_undefine(Machine *machine, Array *array) {
  Scalar scalar = array->symbol->type.scalar;
  int poison = scalar == SCALAR_BOOL ? 1 : scalar_is_float(scalar) ? FLOAT_POISON : INTEGER_POISON;
  memset(array->data, poison, (size_t)array->count * (size_t)scalar_bytes(scalar));
  if (array->written)
    memset(array->written, 0, (size_t)array->count);
  else if (array->symbol->space != SPACE_DEFAULT)
    array->written = allocate_beside(machine, array, sizeof(bool));
}

Array *array_of(Machine *machine, const Symbol *symbol, Location location) {
  Array *array = binding_of(machine, symbol)->array;
  if (!array->owner->data)
    machine_fail(machine, location, "`%s` is absent; use it only under `if present(%s)`", symbol->name, symbol->name);
  return array;
}

static _Noreturn void out_of_bounds(Machine *machine, const Expr *load, const Array *array, int axis, int64_t value) {
  const Expr *subscript = load->operands.items[axis];
  machine_fail(machine, load->location,
               "%s is out of bounds: the subscript %s %s %lld, but the extent of `%s` there is %lld; "
               "correct the subscript, or the bounds of its loop",
               print_expr(machine->arena, load), print_expr(machine->arena, subscript),
               subscript->rank || subscript->type.lanes > 1 ? "reaches" : "is", (long long)value, load->symbol->name,
               (long long)array->axes[axis].extent);
}

Place place_at(Machine *machine, const Expr *load, const int64_t *subscripts) {
  const Array *array = array_of(machine, load->symbol, load->location);
  int64_t element = array->offset;
  for (int d = 0; d < array->rank; d++) {
    if ((uint64_t)subscripts[d] >= (uint64_t)array->axes[d].extent)
      out_of_bounds(machine, load, array, d, subscripts[d]);
    element = (int64_t)((uint64_t)element + (uint64_t)subscripts[d] * (uint64_t)array->axes[d].stride);
  }
  return (Place){array->owner, element};
}

const char *place_text(Machine *machine, Place place) {
  const char *text = place.array->symbol->name;
  for (int d = 0; d < place.array->rank; d++) {
    Axis axis = place.array->axes[d];
    text = arena_format(machine->arena, "%s[%lld]", text, (long long)(place.element / axis.stride % axis.extent));
  }
  return text;
}

static void check_side(Machine *machine, const Array *array, bool write, Location location) {
  const Symbol *symbol = array->symbol;
  if (!machine->in_launch) {
    if (machine->stmt->kind != STMT_COPY)
      machine_fail(machine, location, "host code touches `%s`, which is in device memory; copy it first", symbol->name);
  } else if (symbol->space == SPACE_DEFAULT && symbol->kind != SYMBOL_CONSTANT && !array->in_launch) {
    if (write || array->rank > 0)
      machine_fail(machine, location, "a launch %s `%s`, which is in host memory; use a copy on the device",
                   write ? "writes" : "reads", symbol->name);
  }
}

/* Padded tiles load such elements and discard them, so it is a fault only if one reaches a result. */
static void note_unwritten(Machine *machine, Place place, Location location) {
  if (!machine->unwritten) {
    machine->unwritten = place_text(machine, place);
    machine->unwritten_location = location;
  }
}

static bool is_poison(Scalar scalar, Value value) {
  const uint64_t payload = UINT64_C(0x7fffff) << 29; /* arithmetic keeps it, also by way of an f32 */
  Value pattern;
  memset(&pattern, INTEGER_POISON, sizeof pattern);
  if (scalar_is_float(scalar))
    return isnan(value.real) && ((uint64_t)value.integer & payload) == payload;
  return scalar_bytes(scalar) >= 4 && value.integer == value_normalise(scalar, pattern).integer;
}

void check_result(Machine *machine, Array *array) {
  Scalar scalar = array->symbol->type.scalar;
  for (int64_t i = 0; machine->unwritten && array->data && i < array->count; i++)
    if (is_poison(scalar, value_load(scalar, array->data, i)))
      machine_fail(machine, machine->unwritten_location,
                   "%s comes from memory that nothing has written, such as %s; a copy is missing",
                   place_text(machine, (Place){array, i}), machine->unwritten);
}

static inline void check_access(Machine *machine, Place place, bool write, Location location) {
  Array *array = place.array;
  if (machine->in_launch || (array->symbol->space != SPACE_DEFAULT && machine->stmt))
    check_side(machine, array, write, location);
  if (machine->region)
    check_race(machine, place, write, location);
  if (array->written && write)
    array->written[place.element] = true;
  else if (array->written && !array->written[place.element])
    note_unwritten(machine, place, location);
  if (array->traced)
    machine->options.trace(machine->options.context, machine->stmt, array->symbol, place.element, write);
}

Value place_read(Machine *machine, Place place, Location location) {
  check_access(machine, place, false, location);
  return value_load(place.array->symbol->type.scalar, place.array->data, place.element);
}

void place_write(Machine *machine, Place place, Value value, Location location) {
  check_access(machine, place, true, location);
  value_store(place.array->symbol->type.scalar, place.array->data, place.element, value);
}
