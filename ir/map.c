#include "ir/map.h"

#include "ir/text.h"

struct MapEntry {
  const void *key, *value;
};

/* The key's entry, or the empty one where it belongs. */
static MapEntry *find(const Map *map, const void *key) {
  uint64_t hash = (map->by_text ? string_hash(key) : (uintptr_t)key) * UINT64_C(0x9e3779b97f4a7c15);
  for (size_t at = hash >> 32;; at++) {
    MapEntry *entry = &map->entries[at & (map->capacity - 1)];
    if (!entry->key || entry->key == key || (map->by_text && strings_equal(entry->key, key)))
      return entry;
  }
}

void *map_get(const Map *map, const void *key) {
  return map->capacity ? (void *)find(map, key)->value : NULL;
}

static void grow(Map *map) {
  Map old = *map;
  map->capacity = old.capacity ? 2 * old.capacity : 32;
  map->entries = NEW_ARRAY(map->arena, MapEntry, map->capacity);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.entries[i].key)
      *find(map, old.entries[i].key) = old.entries[i];
}

void map_put(Map *map, const void *key, const void *value) {
  if (2 * map->count >= map->capacity)
    grow(map);
  MapEntry *entry = find(map, key);
  map->count += !entry->key;
  *entry = (MapEntry){key, value};
}
