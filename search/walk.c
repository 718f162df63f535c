#include "search/walk.h"

#include "ir/random.h"

/* A decision that some finished path has passed, or with no options that path's end. */
typedef struct {
  int options, open; /* the second: those that have not been walked to the end */
} Fork;

Walk walk_start(Arena *arena, uint64_t seed) {
  return (Walk){.forks = {.arena = arena, .value_bytes = sizeof(Fork)}, .random = seed};
}

static bool is_spent(const Walk *walk, uint64_t path) {
  const Fork *fork = table_find(&walk->forks, path);
  return fork && fork->open == 0;
}

Plan walk_plan(Walk *walk, Arena *arena) {
  Plan plan = {PLAN_RANDOM, .seed = random_bits(&walk->random)};
  uint64_t path = 0;
  for (const Fork *fork; (fork = table_find(&walk->forks, path)) && fork->open > 0;) {
    int64_t chosen = 0;
    for (int64_t skipped = random_below(&walk->random, fork->open); chosen < fork->options - 1; chosen++)
      if (!is_spent(walk, hash_combine(path, (uint64_t)chosen)) && skipped-- == 0)
        break;
    PUSH(arena, &plan.pins, (Pin){.number = chosen});
    path = hash_combine(path, (uint64_t)chosen);
  }
  return plan;
}

void walk_finish(Walk *walk, const Answers *path) {
  Arena *scratch = arena_create();
  LIST(Fork *) passed = {0};
  uint64_t hash = 0;
  FOR_EACH (answer, path->answers) {
    Fork *fork = table_enter(&walk->forks, hash);
    *fork = fork->options ? *fork : (Fork){answer.count, answer.count};
    PUSH(scratch, &passed, fork);
    hash = hash_combine(hash, (uint64_t)answer.chosen);
  }
  /* Two plans that were out at once may have taken the same path. */
  if (!table_find(&walk->forks, hash)) {
    table_enter(&walk->forks, hash);
    while (passed.count > 0 && --LAST(passed)->open == 0)
      passed.count--;
    walk->finished = passed.count == 0;
  }
  arena_destroy(scratch);
}
