/* Runs of bytes packed one after another, for another process of the same program to take out in the same order. */
#pragma once

#include "ir/arena.h"

/* To fill one, start with `Parcel parcel = {.arena = arena}`. To read one, give its `bytes` and `size`. */
typedef struct {
  Arena *arena;
  char *bytes;
  size_t size, capacity, taken;
} Parcel;

void parcel_put(Parcel *parcel, const void *data, size_t size);
void parcel_put_text(Parcel *parcel, const char *text); /* NULL is allowed */
/* The next item where it lies, aligned for any number or pointer. NULL if it is empty, or there is none. */
void *parcel_take(Parcel *parcel, size_t *size);
const char *parcel_take_text(Parcel *parcel);
/* The next item, which is the bytes of another parcel. */
Parcel parcel_take_parcel(Parcel *parcel);
Parcel parcel_copy(Arena *arena, Parcel parcel);

/* For lists whose items hold no pointers. */
#define PARCEL_PUT_LIST(parcel, list) parcel_put(parcel, (list).items, sizeof(*(list).items) * (size_t)(list).count)
#define PARCEL_TAKE_LIST(parcel, list)                                             \
  do {                                                                             \
    size_t taken_bytes = 0;                                                        \
    (list)->items = parcel_take(parcel, &taken_bytes);                             \
    (list)->count = (list)->capacity = (int)(taken_bytes / sizeof *(list)->items); \
  } while (0)
