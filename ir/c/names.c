/* Steps name loops and arrays, and other processes get the kernel as text. So every name must survive printing, which
 * would change one that hides another. */
#include <string.h>

#include "ir/c/kernel.h"
#include "ir/text.h"

typedef struct {
  Import *import;
  Map taken;         /* names of everything but counters */
  Map named;         /* the symbols that have theirs */
  StringList wishes; /* of the loops so far */
  Map handles;       /* by counter */
  Block loops;
} Namer;

/* As lowering names them. A label that inlining has repeated counts like a repeated counter. */
static void name_loops(Namer *namer, Block block, StringList enclosing) {
  Arena *arena = namer->import->arena;
  FOR_EACH (stmt, block) {
    StringList inside = {enclosing.items, enclosing.count, 0};
    if (stmt->kind == STMT_FOR) {
      const char *counter = stmt->symbol->name, *wish = stmt->loop.handle ? stmt->loop.handle : counter;
      int ordinal = 1;
      FOR_EACH (earlier, namer->wishes)
        ordinal += strings_equal(earlier, wish);
      const char *handle = ordinal > 1 ? arena_format(arena, "%s.%d", wish, ordinal) : wish;
      if (stmt->loop.handle || map_get(&namer->taken, counter) || strings_find(enclosing, counter) >= 0)
        ((Stmt *)stmt)->loop.handle = handle;
      map_put(&namer->handles, stmt->symbol, handle);
      PUSH(arena, &namer->wishes, wish);
      PUSH(arena, &namer->loops, stmt);
      PUSH(arena, &inside, counter);
    }
    name_loops(namer, stmt->body, inside);
    name_loops(namer, stmt->otherwise, inside);
  }
}

static void name_apart(Namer *namer, const Symbol *symbol) {
  if (map_get(&namer->named, symbol))
    return;
  const char *name = symbol->name;
  for (int copy = 2; map_get(&namer->taken, name); copy++)
    name = arena_format(namer->import->arena, "%s_%d", symbol->name, copy);
  ((Symbol *)symbol)->name = name;
  map_put(&namer->taken, name, name);
  map_put(&namer->named, symbol, symbol);
}

static bool name_array(void *context, const Stmt *stmt) {
  if (stmt->kind == STMT_VAR && stmt->symbol->extents.count > 0)
    name_apart(context, stmt->symbol);
  return true;
}

static bool name_scalar(void *context, const Stmt *stmt) {
  if (stmt->kind == STMT_VAR || stmt->kind == STMT_LET)
    name_apart(context, stmt->symbol);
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
  Namer namer = {import, {.arena = arena, .by_text = true}, {.arena = arena}, {0}, {.arena = arena}, {0}};
  FOR_EACH (parameter, kernel->parameters)
    name_apart(&namer, parameter);
  FOR_EACH (view, import->views)
    if (view->symbol->kind == SYMBOL_CONSTANT)
      name_apart(&namer, view->symbol);
  visit_block(&(Visitor){.stmt = name_array, .context = &namer}, kernel->body);
  name_loops(&namer, kernel->body, (StringList){0});
  FOR_EACH (loop, namer.loops)
    map_put(&namer.taken, loop->symbol->name, loop);
  visit_block(&(Visitor){.stmt = name_scalar, .context = &namer}, kernel->body);
  resolve_seeds(&namer);
}
