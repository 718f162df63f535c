#include "tuner/runner/laps.h"

#include "backends/backend.h"
#include "ir/build.h"
#include "ir/walk.h"
#include "search/branch.h"
#include "tuner/lab/stopwatch.h"

#include <math.h>
#include <time.h>

typedef struct {
  int nest;
  struct timespec moment; /* 0 unless the last call came by */
} Stamp;

struct LapTimer {
  const Prepared *prepared;
  const Nest *nest;
  LIST(Stamp *) stamps; /* in the order of the text */
  Laps latest, least;
};

typedef struct {
  const Nest *nest;
  const Node *found;
} Finder;

static bool find_node(void *context, const Stmt *stmt) {
  Finder *finder = context;
  if (!finder->found && stmt->kind == STMT_FOR && stmt->loop.handle)
    finder->found = nest_find(finder->nest, stmt->loop.handle);
  return !finder->found;
}

/* A loop that realising has added, with none of the schedule's inside, counts with what comes before it. */
static bool stamp_loop(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  LapTimer *timer = rewriter->context;
  if (stmt->kind != STMT_FOR)
    return false;
  Finder finder = {timer->nest, NULL};
  visit_stmt(&(Visitor){.stmt = find_node, .context = &finder}, stmt);
  while (finder.found && finder.found->parent->parent)
    finder.found = finder.found->parent;
  if (finder.found) {
    Stamp *stamp = NEW(rewriter->arena, Stamp);
    stamp->nest = node_part(timer->prepared, finder.found).first;
    PUSH(rewriter->arena, &timer->stamps, stamp);
    PUSH(rewriter->arena, out, jit_read_clock(rewriter->arena, &stamp->moment));
  }
  PUSH(rewriter->arena, out, stmt);
  return true;
}

LapTimer *laps_instrument(Arena *arena, const Prepared *prepared, const Nest *nest, const Function **function) {
  LapTimer *timer = CLONE(arena, LapTimer, &((LapTimer){.prepared = prepared, .nest = nest}));
  for (int index = 0; index < prepared->nest->root->children.count; index++) {
    PUSH(arena, &timer->latest, 0);
    PUSH(arena, &timer->least, INFINITY);
  }
  Rewriter rewriter = {.arena = arena, .stmt = stamp_loop, .context = timer};
  *function = function_with_body(arena, *function, rewrite_block(&rewriter, (*function)->body));
  return timer;
}

void laps_start(LapTimer *timer) {
  for (int index = 0; timer && index < timer->stamps.count; index++)
    timer->stamps.items[index]->moment = (struct timespec){0};
}

void laps_finish(LapTimer *timer) {
  if (!timer)
    return;
  double end = clock_seconds();
  for (int index = timer->stamps.count - 1; index >= 0; index--) {
    Stamp *stamp = timer->stamps.items[index];
    double start = timespec_seconds(stamp->moment);
    if (start > 0) {
      timer->latest.items[stamp->nest] += end - start;
      end = start;
    }
  }
  FOR_EACH (seconds, timer->latest) {
    timer->least.items[seconds_index] = fmin(timer->least.items[seconds_index], seconds);
    timer->latest.items[seconds_index] = 0;
  }
}

Laps laps_take(Arena *arena, LapTimer *timer) {
  Laps laps = {0};
  FOR_EACH (seconds, timer->least) {
    PUSH(arena, &laps, seconds);
    timer->least.items[seconds_index] = INFINITY;
  }
  return laps;
}
