/* A hash table whose keys are already hashes. */
#pragma once

#include "ir/arena.h"

typedef struct {
  uint64_t key;
  void *value;
} TableEntry;

/* Start with `Table table = {.arena = arena, .value_bytes = sizeof(T)}`. */
typedef struct {
  Arena *arena;
  size_t value_bytes;
  TableEntry *entries;
  size_t count, capacity;
} Table;

/* NULL if the key is absent. */
void *table_find(const Table *table, uint64_t key);
/* The key's value, which starts as zeros and never moves. */
void *table_enter(Table *table, uint64_t key) __attribute__((returns_nonnull));

uint64_t hash_combine(uint64_t hash, uint64_t more);
