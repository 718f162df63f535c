#include "search/parcel.h"

#include <string.h>

/* An item is its size, then its bytes up to a multiple of that word. */
static size_t item_bytes(size_t size) {
  return sizeof size + (size + sizeof size - 1) / sizeof size * sizeof size;
}

void parcel_put(Parcel *parcel, const void *data, size_t size) {
  size_t end = parcel->size + item_bytes(size);
  if (end > parcel->capacity) {
    parcel->capacity = end + parcel->size + 256;
    char *grown = arena_allocate(parcel->arena, parcel->capacity);
    parcel->bytes = parcel->size ? memcpy(grown, parcel->bytes, parcel->size) : grown;
  }
  memcpy(parcel->bytes + parcel->size, &size, sizeof size);
  if (size)
    memcpy(parcel->bytes + parcel->size + sizeof size, data, size);
  parcel->size = end;
}

void parcel_put_text(Parcel *parcel, const char *text) {
  parcel_put(parcel, text, text ? strlen(text) + 1 : 0);
}

void *parcel_take(Parcel *parcel, size_t *size) {
  *size = 0;
  if (parcel->taken == parcel->size)
    return NULL;
  char *item = parcel->bytes + parcel->taken;
  memcpy(size, item, sizeof *size);
  parcel->taken += item_bytes(*size);
  return *size ? item + sizeof *size : NULL;
}

const char *parcel_take_text(Parcel *parcel) {
  return parcel_take(parcel, &(size_t){0});
}

Parcel parcel_take_parcel(Parcel *parcel) {
  Parcel inner = {0};
  inner.bytes = parcel_take(parcel, &inner.size);
  return inner;
}

Parcel parcel_copy(Arena *arena, Parcel parcel) {
  return (Parcel){arena, arena_copy(arena, parcel.bytes, parcel.size), parcel.size, parcel.size, parcel.taken};
}
