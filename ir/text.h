/* Strings: building them, hashing them and finding the one that a user meant. */
#pragma once

#include "ir/arena.h"

/* A growing string: start with `Text text = {.arena = arena}`. */
typedef struct {
  Arena *arena;
  char *data;
  size_t length, capacity;
} Text;

void text_append(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Never NULL. */
const char *text_string(const Text *text);

bool strings_equal(const char *a, const char *b);      /* NULL equals only NULL */
int strings_find(StringList list, const char *string); /* the index, or -1 */
const char *strings_join(Arena *arena, StringList list, const char *separator);
/* The choice that `word` most likely misspells, or NULL if none is close. */
const char *strings_nearest(StringList choices, const char *word);
/* The end of a message about a word that is none of the choices: the nearest, else all of them. */
const char *strings_suggest(Arena *arena, StringList choices, const char *word);

/* FNV-1a. Schedule files store it as a kernel's fingerprint, so it never changes. */
uint64_t string_hash(const char *string);
