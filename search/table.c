#include "search/table.h"

#include "ir/random.h"

static TableEntry *slot_of(const Table *table, uint64_t key) {
  size_t mask = table->capacity - 1;
  size_t index = hash_combine(0, key) & mask;
  while (table->entries[index].value && table->entries[index].key != key)
    index = (index + 1) & mask;
  return &table->entries[index];
}

static void grow(Table *table) {
  Table old = *table;
  table->capacity = old.capacity ? 2 * old.capacity : 64;
  table->entries = NEW_ARRAY(table->arena, TableEntry, table->capacity);
  for (size_t index = 0; index < old.capacity; index++)
    if (old.entries[index].value)
      *slot_of(table, old.entries[index].key) = old.entries[index];
}

void *table_find(const Table *table, uint64_t key) {
  return table->capacity ? slot_of(table, key)->value : NULL;
}

void *table_enter(Table *table, uint64_t key) {
  if (4 * table->count >= 3 * table->capacity)
    grow(table);
  TableEntry *entry = slot_of(table, key);
  if (!entry->value) {
    *entry = (TableEntry){key, arena_allocate(table->arena, table->value_bytes)};
    table->count++;
  }
  return entry->value;
}

uint64_t hash_combine(uint64_t hash, uint64_t more) {
  uint64_t state = random_bits(&hash) ^ more;
  return random_bits(&state);
}
