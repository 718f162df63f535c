/* Whether a kernel has changed since it was tuned, and whether its schedule still means the same loops. */
#include "ir/syntax.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "tuner/console.h"
#include "tuner/kernel.h"

#include <inttypes.h>
#include <string.h>

/* A new setup block leaves a schedule as good as it was. */
const char *kernel_fingerprint(Arena *arena, const Function *function) {
  Function *bare = CLONE(arena, Function, function);
  bare->setup = NULL;
  return arena_format(arena, "%016" PRIx64, string_hash(print_function(arena, bare)));
}

typedef struct {
  Arena *arena;
  SettingList loops;
} LoopFinder;

static bool describe_loop(void *context, const Stmt *stmt) {
  LoopFinder *finder = context;
  if (stmt->kind != STMT_FOR)
    return true;
  StringList arrays = {0};
  Effects effects = block_effects(finder->arena, stmt->body);
  FOR_EACH (symbol, effects.written)
    if (symbol->extents.count > 0)
      PUSH(finder->arena, &arrays, symbol->name);
  if (arrays.count > 0 && finder->loops.count < YAML_MAX_KEYS)
    PUSH(finder->arena, &finder->loops, (Setting){stmt->loop.handle, strings_join(finder->arena, arrays, " ")});
  return true;
}

SettingList kernel_loops(Arena *arena, const Function *canonical) {
  LoopFinder finder = {.arena = arena};
  visit_block(&(Visitor){.stmt = describe_loop, .context = &finder}, canonical->body);
  return finder.loops;
}

/* A loop is still the same if it still writes one of the arrays that it did. */
static bool share_word(Arena *arena, const char *words, const char *others) {
  const char *padded = arena_format(arena, " %s ", others);
  for (char *rest = arena_format(arena, "%s", words); rest;)
    if (strstr(padded, arena_format(arena, " %s ", strsep(&rest, " "))))
      return true;
  return false;
}

static bool check_handles(Arena *arena, const Schedule *schedule, SettingList loops, Diagnostic *diagnostic) {
  FOR_EACH (step, schedule->steps)
    for (int i = 0; i < MAX_FIELDS; i++)
      FOR_EACH (handle, step->values[i]) {
        const char *was = settings_find(schedule->loops, handle), *is = settings_find(loops, handle);
        if (step->type->fields[i].kind == FIELD_LOOP && was && is && !share_word(arena, was, is))
          return step_refuse(step, diagnostic,
                             "the kernel has changed: '%s' was the loop that writes %s, and is now one that writes %s; "
                             "tune again, or label the loops",
                             handle, was, is);
      }
  return true;
}

const Function *kernel_realise(Arena *arena, const Options *options, const Kernel *kernel, const Prepared *prepared,
                               const Schedule *schedule, Diagnostic *diagnostic) {
  bool changed = schedule->fingerprint && !strings_equal(schedule->fingerprint, kernel->fingerprint);
  if (changed && !check_handles(arena, schedule, kernel_loops(arena, prepared->canonical), diagnostic))
    return NULL;
  const Function *realised = pipeline_run(arena, prepared, schedule->steps, diagnostic);
  if (changed)
    console_note(options, "'%s' has changed since it was tuned%s", kernel->function->name,
                 realised ? "; the schedule is still legal, but may no longer be the best" : "");
  return realised;
}
