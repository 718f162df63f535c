/* Answers that cost isl work, kept by question. Many statements of a nest tend to ask the same ones. */
#pragma once

#include "transforms/nest.h"
#include "transforms/polyhedral/sets.h"

/* The numbers and addresses that decide an answer. The first, which is not negative, says what is asked. */
typedef LIST(intptr_t) Key;

#define WORD(pointer) ((intptr_t)(pointer))
/* A key that lasts to the end of the block. PUSH moves it into an arena. */
#define KEY(...) ((Key){(intptr_t[]){__VA_ARGS__}, sizeof((intptr_t[]){__VA_ARGS__}) / sizeof(intptr_t), 0})

/* Starts with what `earlier`, if given, holds now. That must outlive it. */
Findings *findings_create(Arena *arena, isl_ctx *context, const Findings *earlier);
/* NULL if there is none yet. */
const void *findings_get(const Findings *findings, Key key);
/* Copies the key and the answer, and returns the answer's copy. Once isl has failed, it does not note them. */
const void *findings_put(Findings *findings, Key key, const void *answer, size_t bytes);
/* Takes the map, and returns a borrowed one that has the same address for all that are plainly equal. */
isl_map *findings_intern(Findings *findings, isl_map *map);
