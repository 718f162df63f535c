/* Gives every loop its handle, by the rules in lower.h. */
#include "ir/text.h"
#include "transforms/lower/lower.h"
#include "transforms/lower/passes.h"

typedef struct {
  StringList taken;
  StringList wished; /* the name from which each handle came */
  int own;           /* how many of the first belong to loops that keep them */
} Namer;

const char *loop_name(const Stmt *loop) {
  return loop->loop.handle ? loop->loop.handle : loop->symbol->name;
}

static const char *take_handle(Arena *arena, Namer *namer, const char *name) {
  int number = 1;
  FOR_EACH (wish, namer->wished)
    number += strings_equal(wish, name);
  const char *handle;
  do {
    handle = number == 1 ? arena_format(arena, "%s", name) : arena_format(arena, "%s.%d", name, number);
    number++;
  } while (strings_find(namer->taken, handle) >= 0);
  PUSH(arena, &namer->wished, name);
  PUSH(arena, &namer->taken, handle);
  return handle;
}

/* By address: another loop may wish for the same spelling. */
static bool is_own(const Namer *namer, const char *handle) {
  for (int i = 0; i < namer->own; i++)
    if (namer->taken.items[i] == handle)
      return true;
  return false;
}

static bool name_loop(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  Namer *namer = rewriter->context;
  if (stmt->kind != STMT_FOR || is_own(namer, stmt->loop.handle))
    return false;
  const char *handle = take_handle(rewriter->arena, namer, loop_name(stmt));
  Stmt *loop = rewrite_children(rewriter, stmt);
  loop->loop.handle = handle;
  PUSH(rewriter->arena, out, loop);
  return true;
}

Block name_own_loops(Arena *arena, Block block, StringList *taken) {
  Namer namer = {0};
  block = rewrite_block(&(Rewriter){.arena = arena, .stmt = name_loop, .context = &namer}, block);
  *taken = namer.taken;
  return block;
}

/* Messages show counters by name, so one that would hide another takes its loop's handle. */
static bool rename_counter(Rewriter *rewriter, const Stmt *stmt, Block *out) {
  StringList *around = rewriter->context;
  if (stmt->kind != STMT_FOR)
    return false;
  Stmt loop = *stmt;
  if (strings_find(*around, stmt->symbol->name) >= 0) {
    Symbol *counter = CLONE(rewriter->arena, Symbol, stmt->symbol);
    counter->name = stmt->loop.handle;
    loop.symbol = counter;
    rewriter_rename(rewriter, stmt->symbol, counter);
  }
  PUSH(rewriter->arena, around, loop.symbol->name);
  PUSH(rewriter->arena, out, rewrite_children(rewriter, &loop));
  around->count--;
  return true;
}

Block name_other_loops(Arena *arena, Block block, StringList taken) {
  Namer namer = {.taken = {taken.items, taken.count, 0}, .own = taken.count};
  block = rewrite_block(&(Rewriter){.arena = arena, .stmt = name_loop, .context = &namer}, block);
  return rewrite_block(&(Rewriter){.arena = arena, .stmt = rename_counter, .context = &(StringList){0}}, block);
}

StringList lower_source_handles(Arena *arena, const Function *source) {
  StringList handles;
  name_own_loops(arena, source->body, &handles);
  return handles;
}
