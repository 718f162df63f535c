#include "ir/pages.h"

typedef struct {
  void *start;
  size_t bytes;
} Mapping;

static void unmap(void *object) {
  Mapping *mapping = object;
  munmap(mapping->start, mapping->bytes);
}

void *pages_map(Arena *arena, size_t bytes, int protection, int flags) {
  Mapping mapping = {.bytes = bytes ? bytes : 1};
  mapping.start = mmap(NULL, mapping.bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (mapping.start == MAP_FAILED)
    return NULL;
  arena_defer(arena, unmap, CLONE(arena, Mapping, &mapping));
  return mapping.start;
}
