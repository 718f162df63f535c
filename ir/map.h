/* A hash table from addresses, or from strings, to pointers. It has no iteration, so no output can depend on its order.
 * Start with `Map map = {.arena = arena}`, and add `.by_text = true` for strings. */
#pragma once

#include "ir/arena.h"

typedef struct MapEntry MapEntry;

typedef struct {
  Arena *arena;
  bool by_text;
  MapEntry *entries;
  size_t count, capacity;
} Map;

/* NULL if the key is absent. */
void *map_get(const Map *map, const void *key);
/* Keeps the key itself, not a copy. Putting NULL removes it. */
void map_put(Map *map, const void *key, const void *value);
