#include "ir/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

void text_append(Text *text, const char *format, ...) {
  for (;;) {
    size_t room = text->capacity - text->length;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(room ? text->data + text->length : NULL, room, format, arguments);
    va_end(arguments);
    if (length < room) {
      text->length += length;
      return;
    }
    text->capacity = 2 * (text->length + length) + 64;
    text->data = memcpy(arena_allocate(text->arena, text->capacity), text_string(text), text->length);
  }
}

const char *text_string(const Text *text) {
  return text->data ? text->data : "";
}

bool strings_equal(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

int strings_find(StringList list, const char *string) {
  for (int i = 0; i < list.count; i++)
    if (strings_equal(list.items[i], string))
      return i;
  return -1;
}

const char *strings_join(Arena *arena, StringList list, const char *separator) {
  Text text = {.arena = arena};
  for (int i = 0; i < list.count; i++)
    text_append(&text, "%s%s", i ? separator : "", list.items[i]);
  return text_string(&text);
}

enum { LONGEST_WORD = 48 };

static size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

/* Insertions, deletions, changes and swaps of neighbours; case is free. */
static size_t edit_distance(const char *a, const char *b) {
  size_t rows = strnlen(a, LONGEST_WORD), columns = strnlen(b, LONGEST_WORD);
  size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
  for (size_t i = 0; i <= rows; i++)
    for (size_t j = 0; j <= columns; j++) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
      cost[i][j] = smaller(cost[i - 1][j - 1] + differ, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  return cost[rows][columns];
}

const char *strings_nearest(StringList choices, const char *word) {
  const char *nearest = NULL;
  size_t least = (strnlen(word, LONGEST_WORD) + 1) / 3 + 1;
  FOR_EACH (choice, choices) {
    size_t distance = edit_distance(choice, word);
    if (distance < least) {
      least = distance;
      nearest = choice;
    }
  }
  return nearest;
}

const char *strings_suggest(Arena *arena, StringList choices, const char *word) {
  const char *nearest = strings_nearest(choices, word);
  return nearest ? arena_format(arena, "did you mean '%s'?", nearest)
                 : arena_format(arena, "use one of: %s", strings_join(arena, choices, ", "));
}

uint64_t string_hash(const char *string) {
  uint64_t hash = 0xcbf29ce484222325;
  for (; *string; string++)
    hash = (hash ^ (unsigned char)*string) * 0x100000001b3;
  return hash;
}
