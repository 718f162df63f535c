#include "ir/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_BYTES = 4 << 10, LARGEST_CHUNK_BYTES = 256 << 10 };

typedef struct Chunk {
  struct Chunk *previous;
  size_t used, size;
  alignas(max_align_t) char bytes[];
} Chunk;

typedef struct Deferred {
  struct Deferred *previous;
  void (*release)(void *);
  void *object;
} Deferred;

struct Arena {
  Chunk *chunk;
  Deferred *deferred;
};

static void *allocate_or_abort(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) {
    fputs("error: out of memory\n", stderr);
    abort();
  }
  return memory;
}

Arena *arena_create(void) {
  return allocate_or_abort(sizeof(Arena));
}

void arena_destroy(Arena *arena) {
  if (!arena)
    return;
  for (Deferred *call = arena->deferred; call; call = call->previous)
    call->release(call->object);
  while (arena->chunk) {
    Chunk *previous = arena->chunk->previous;
    free(arena->chunk);
    arena->chunk = previous;
  }
  free(arena);
}

void arena_defer(Arena *arena, void (*release)(void *), void *object) {
  Deferred *call = NEW(arena, Deferred);
  *call = (Deferred){arena->deferred, release, object};
  arena->deferred = call;
}

void *arena_allocate(Arena *arena, size_t bytes) {
  bytes = (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
  Chunk *chunk = arena->chunk;
  if (!chunk || chunk->size - chunk->used < bytes) {
    size_t size = chunk ? 2 * chunk->size : FIRST_CHUNK_BYTES;
    size = size > LARGEST_CHUNK_BYTES ? LARGEST_CHUNK_BYTES : size;
    size = size < bytes ? bytes : size;
    chunk = allocate_or_abort(sizeof(Chunk) + size);
    chunk->previous = arena->chunk;
    chunk->size = size;
    arena->chunk = chunk;
  }
  chunk->used += bytes;
  return chunk->bytes + chunk->used - bytes;
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
  void *copy = arena_allocate(arena, bytes);
  return bytes ? memcpy(copy, data, bytes) : copy;
}

char *arena_vformat(Arena *arena, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
  va_end(again);
  char *string = arena_allocate(arena, size);
  vsnprintf(string, size, format, arguments);
  return string;
}

char *arena_format(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *string = arena_vformat(arena, format, arguments);
  va_end(arguments);
  return string;
}

void *list_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size) {
  if (count < *capacity)
    return items;
  *capacity = count < 2 ? 4 : 2 * count;
  void *grown = arena_allocate(arena, (size_t)*capacity * item_size);
  return count ? memcpy(grown, items, (size_t)count * item_size) : grown;
}
