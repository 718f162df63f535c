/* What each loop allows, and what would free it. Every claim is proved by applying the step. */
#include "ir/text.h"
#include "transforms/describe.h"
#include "transforms/explain.h"

/* The nest after a step, or NULL if it is refused. Keys and values take turns in `fields`, since a handle may hold any
 * separator. */
#define ATTEMPT(arena, nest, name, ...) attempt(arena, nest, name, (const char *[]){__VA_ARGS__, NULL})
static const Nest *attempt(Arena *arena, const Nest *nest, const char *name, const char *const *fields) {
  Diagnostic ignored;
  Step *step = step_new(arena, name, NOWHERE, &ignored);
  for (; *fields; fields += 2)
    if (!step_add(arena, step, fields[0], fields[1], NOWHERE, &ignored))
      return NULL;
  return nest ? nest_apply(arena, nest, step, &ignored) : NULL;
}

static bool allows_threads(Arena *arena, const Nest *nest, const char *handle) {
  return ATTEMPT(arena, nest, "parallel", "loop", handle) != NULL;
}

/* A dependence that reaches a few iterations back still leaves room for vectors narrower than a register. */
static const char *vectors_allowed(Arena *arena, const Nest *nest, const char *handle) {
  if (ATTEMPT(arena, nest, "vectorize", "loop", handle))
    return "vectorize";
  const char *allowed = NULL;
  for (int width = 2; ATTEMPT(arena, nest, "vectorize", "loop", handle, "width", arena_format(arena, "%d", width));
       width *= 2)
    allowed = arena_format(arena, "vectorize with width %d", width);
  return allowed;
}

static StringList steps_allowed(Arena *arena, const Nest *nest, const Node *loop) {
  StringList allowed = {0};
  if (allows_threads(arena, nest, loop->handle))
    PUSH(arena, &allowed, "parallel");
  const char *vectors = vectors_allowed(arena, nest, loop->handle);
  if (vectors)
    PUSH(arena, &allowed, vectors);
  if (node_collect(arena, loop, NODE_LOOP).count > 1 &&
      ATTEMPT(arena, nest, "unroll_and_jam", "loop", loop->handle, "factor", "4"))
    PUSH(arena, &allowed, "unroll_and_jam");
  const Node *outer = loop->parent;
  int64_t factor;
  if (outer->kind != NODE_LOOP || !outer->handle || !loop_skew_factor(nest, loop, outer, &factor))
    return allowed;
  const char *by = arena_format(arena, "%d", (int)factor);
  if (factor)
    nest = ATTEMPT(arena, nest, "skew", "loop", loop->handle, "by", outer->handle, "factor", by);
  if (ATTEMPT(arena, nest, "tile", "loops", outer->handle, "loops", loop->handle, "sizes", "32", "sizes", "32"))
    PUSH(arena, &allowed,
         arena_format(arena, factor ? "tile with %s after a skew by %s" : "tile with %s", outer->handle, by));
  return allowed;
}

typedef struct {
  Text text;
  const Prepared *prepared;
  const Prepared *freed; /* the kernel under --fp fast, once it is needed */
} Adviser;

static void advise_on_rounding(Arena *arena, Adviser *adviser, const Node *loop, StringList allowed) {
  Diagnostic ignored;
  if (!adviser->freed)
    adviser->freed = pipeline_prepare(adviser->text.arena, adviser->prepared->source, FP_FAST,
                                      adviser->prepared->nest->vector_bytes, &ignored);
  if (!adviser->freed || !(loop = nest_find(adviser->freed->nest, loop->handle)))
    return;
  StringList gained = {0}, freed = steps_allowed(arena, adviser->freed->nest, loop);
  FOR_EACH (step, freed)
    if (strings_find(allowed, step) < 0)
      PUSH(arena, &gained, step);
  if (gained.count > 0)
    text_append(&adviser->text, "  only rounding fixes that order: --fp fast or a reduce clause would allow %s\n",
                strings_join(arena, gained, ", "));
}

static bool advise_on_work_arrays(Arena *arena, Adviser *adviser, const Node *loop, ObstacleList obstacles) {
  const Nest *nest = adviser->prepared->nest;
  StringList arrays = {0};
  FOR_EACH (obstacle, obstacles) {
    nest = ATTEMPT(arena, nest, "privatize", "array", obstacle.array, "loops", loop->handle);
    PUSH(arena, &arrays, obstacle.array);
  }
  if (!allows_threads(arena, nest, loop->handle))
    return false;
  text_append(&adviser->text, "  each iteration fills %s anew: privatize would allow parallel\n",
              strings_join(arena, arrays, ", "));
  return true;
}

static bool writes_parameter(const Nest *nest, const Node *node) {
  FOR_EACH (parameter, nest->kernel->parameters)
    if (node_writes(node, parameter->name))
      return true;
  return false;
}

/* Parts that only compute temporaries are left out: storing those seldom pays. */
static void advise_on_fission(Arena *arena, Adviser *adviser, const Node *loop) {
  const Nest *whole = adviser->prepared->nest, *nest = ATTEMPT(arena, whole, "fission", "loop", loop->handle);
  NodeList loops = nest ? node_collect(arena, nest->root, NODE_LOOP) : (NodeList){0};
  StringList freed = {0};
  FOR_EACH (part, loops) {
    if (node_depth(part) != node_depth(loop) || !part->handle || nest_find(whole, part->handle) ||
        !writes_parameter(nest, part) || !allows_threads(arena, nest, part->handle))
      continue;
    NodeList statements = node_collect(arena, part, NODE_STATEMENT);
    FOR_EACH (statement, statements)
      if (!node_is_header(statement))
        PUSH(arena, &freed, statement->handle);
  }
  if (freed.count > 0)
    text_append(&adviser->text, "  fission would allow parallel for %s\n", strings_join(arena, freed, ", "));
}

/* Variables of our own, such as the flag behind a `break`, are named only if there is no other reason to give. */
static void give_reasons(Text *text, const Node *loop, ObstacleList obstacles) {
  bool has_reason = loop->pinned && loop->pinned->condition;
  if (has_reason)
    text_append(text, "  it can stop early, so each iteration waits for the one before\n");
  FOR_EACH (obstacle, obstacles)
    has_reason |= obstacle.in_source;
  FOR_EACH (obstacle, obstacles)
    if (obstacle.in_source || !has_reason)
      text_append(text, "  %s keeps it in order: %s comes before %s in a later iteration\n", obstacle.array,
                  obstacle.earlier, obstacle.later);
}

static void advise_on_loop(Adviser *adviser, const Node *loop) {
  Arena *arena = arena_create();
  Text *text = &adviser->text;
  const Nest *nest = adviser->prepared->nest;
  StringList allowed = steps_allowed(arena, nest, loop);
  text_append(text, "loop %s (line %d) %s%s\n", loop->handle, loop->location.line,
              allowed.count ? "allows " : "must run in order", strings_join(arena, allowed, ", "));
  ObstacleList obstacles = loop_obstacles(arena, nest, loop);
  give_reasons(text, loop, obstacles);
  bool only_rounding = obstacles.count > 0;
  FOR_EACH (obstacle, obstacles)
    only_rounding &= obstacle.is_float_reduction;
  if (only_rounding)
    advise_on_rounding(arena, adviser, loop, allowed);
  if (obstacles.count > 0 && !advise_on_work_arrays(arena, adviser, loop, obstacles))
    advise_on_fission(arena, adviser, loop);
  arena_destroy(arena);
}

const char *kernel_advise(Arena *arena, const Prepared *prepared) {
  Adviser adviser = {.text = {.arena = arena}, .prepared = prepared};
  NodeList loops = node_collect(arena, prepared->nest->root, NODE_LOOP);
  FOR_EACH (loop, loops)
    if (loop->handle)
      advise_on_loop(&adviser, loop);
  return text_string(&adviser.text);
}
