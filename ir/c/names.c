/* The names that users and steps go by: those of parameters, and the handles of loops. */
#include <string.h>

#include "ir/c/kernel.h"
#include "ir/text.h"

typedef struct {
  Import *import;
  StringList wishes; /* of the loops so far */
  Map handles;       /* by counter */
  Block loops;
} Namer;

/* As lowering names them. A label that inlining has repeated counts like a repeated counter. */
static bool name_loop(void *context, const Stmt *stmt) {
  Namer *namer = context;
  Arena *arena = namer->import->arena;
  if (stmt->kind != STMT_FOR)
    return true;
  const char *wish = stmt->loop.handle ? stmt->loop.handle : stmt->symbol->name;
  int ordinal = 1;
  FOR_EACH (earlier, namer->wishes)
    ordinal += strings_equal(earlier, wish);
  const char *handle = ordinal > 1 ? arena_format(arena, "%s.%d", wish, ordinal) : wish;
  if (stmt->loop.handle)
    ((Stmt *)stmt)->loop.handle = handle;
  map_put(&namer->handles, stmt->symbol, handle);
  PUSH(arena, &namer->wishes, wish);
  PUSH(arena, &namer->loops, stmt);
  return true;
}

static const Stmt *first_loop_in(Block block) {
  FOR_EACH (stmt, block)
    if (stmt->kind == STMT_FOR)
      return stmt;
  return NULL;
}

/* NULL if the seed names more loops than there are. */
static const char *with_handles(const Namer *namer, const Stmt *loop, const char *seed) {
  const char *mark = strchr(seed, '$');
  if (!mark)
    return seed;
  const Stmt *named = loop;
  for (int depth = mark[1] - '0'; named && depth > 0; depth--)
    named = first_loop_in(named->body);
  const char *rest = named ? with_handles(namer, loop, mark + 2) : NULL;
  return rest ? arena_format(namer->import->arena, "%.*s%s%s", (int)(mark - seed), seed,
                             (char *)map_get(&namer->handles, named->symbol), rest)
              : NULL;
}

static void resolve_seeds(const Namer *namer) {
  Import *import = namer->import;
  FOR_EACH (loop, namer->loops)
    FOR_EACH (wanted, import->raiser.seeds)
      for (int i = 0; wanted.counter == loop->symbol && i < wanted.seeds.count; i++)
        if (with_handles(namer, loop, wanted.seeds.items[i]))
          PUSH(import->arena, &import->interface->seeds, with_handles(namer, loop, wanted.seeds.items[i]));
}

void settle_names(Import *import, const Function *kernel) {
  Arena *arena = import->arena;
  StringList taken = {0};
  FOR_EACH (parameter, kernel->parameters) {
    const char *name = parameter->name;
    for (int copy = 2; strings_find(taken, name) >= 0; copy++)
      name = arena_format(arena, "%s.%d", parameter->name, copy);
    PUSH(arena, &taken, ((Symbol *)parameter)->name = name);
  }
  Namer namer = {.import = import, .handles = {.arena = arena}};
  visit_block(&(Visitor){.stmt = name_loop, .context = &namer}, kernel->body);
  resolve_seeds(&namer);
}
