#include "search/walk.h"

#include "ir/random.h"

typedef struct {
  int children;
  bool whole;
} Spent;

Walk walk_start(Arena *arena, uint64_t seed) {
  return (Walk){.spent = {.arena = arena, .value_bytes = sizeof(Spent)}, .random = seed};
}

static int choose_open(void *context, const Decision *decision) {
  Walk *walk = context;
  int chosen = 0;
  uint64_t open = 0;
  for (int index = 0; index < decision->options.count; index++) {
    const Spent *spent = table_find(&walk->spent, hash_combine(walk->path, index));
    if (!(spent && spent->whole) && random_bits(&walk->random) % ++open == 0)
      chosen = index;
  }
  walk->path = hash_combine(walk->path, chosen);
  return chosen;
}

Chooser walk_chooser(Walk *walk) {
  walk->path = 0;
  return (Chooser){choose_open, walk};
}

static uint64_t path_of(DecisionList decisions, int depth) {
  uint64_t path = 0;
  for (int index = 0; index < depth; index++)
    path = hash_combine(path, decisions.items[index].chosen);
  return path;
}

void walk_finish(Walk *walk, DecisionList decisions) {
  Spent *spent = table_enter(&walk->spent, path_of(decisions, decisions.count));
  for (int depth = decisions.count - 1; depth >= 0; depth--) {
    spent->whole = true;
    spent = table_enter(&walk->spent, path_of(decisions, depth));
    if (++spent->children < decisions.items[depth].options.count)
      return;
  }
  walk->finished = true;
}
