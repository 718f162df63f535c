/* Random paths through the tree of a space's decisions, never the same one twice. */
#pragma once

#include "search/builder.h"
#include "search/table.h"

typedef struct {
  Table spent; /* by path: how many of its children have been walked to the end */
  uint64_t random;
  uint64_t path; /* the hash of the answers so far */
  bool finished;
} Walk;

Walk walk_start(Arena *arena, uint64_t seed);
/* For one more path. Each open option is equally likely. */
Chooser walk_chooser(Walk *walk);
/* Marks the path as walked. Sets `finished` after the last one. */
void walk_finish(Walk *walk, DecisionList decisions);
