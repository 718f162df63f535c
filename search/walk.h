/* Random paths through the tree of a space's decisions. No path that has been finished is planned again. */
#pragma once

#include "search/plan.h"

typedef struct {
  Table forks; /* by path */
  uint64_t random;
  bool finished;
} Walk;

Walk walk_start(Arena *arena, uint64_t seed);
/* One more path. Each open option is equally likely. */
Plan walk_plan(Walk *walk, Arena *arena);
/* Marks the path as walked. Sets `finished` after the last one. */
void walk_finish(Walk *walk, const Answers *path);
