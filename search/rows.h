/* Structures for a loop whose iterations, the rows, each run several stages. */
#pragma once

#include "search/band.h"
#include "search/space.h"

/* Keeps each row whole, with threads or lanes across the rows. They must be independent. */
void schedule_rows(Builder *builder, const char *handle, Scope scope);
/* Runs each stage for a strip of rows that stays in cache, so that each can have lanes and an order of its own. False
 * if the stages cannot be parted, and the caller then undoes its steps. */
bool schedule_strips(Builder *builder, const char *handle, Scope scope);
/* The size of a strip in which later stages find in a cache what the first has read from main memory; 0 if there is
 * none. `team` threads divide the strips. */
int64_t cached_strip(const Builder *builder, const Band *band, int team);
/* Whether the stages lose much by all having the same lanes. */
bool stages_disagree(const Builder *builder, const Node *loop);
/* For the strips of a pipeline: threads, and then each stage by itself. */
void schedule_overlapped(Builder *builder, const char *handle, Scope scope);
