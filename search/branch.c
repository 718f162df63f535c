#include "search/branch.h"

#include "ir/text.h"
#include "search/table.h"

enum { KEPT_RECORDINGS = 4, MAX_BRANCHES = 1000 };

/* One way that a branch was built. */
typedef struct {
  Arena *arena;
  DecisionList decisions;
  StepList steps;
} Recording;

typedef struct {
  Recording recordings[KEPT_RECORDINGS]; /* the latest used first; unused ones have no arena */
} Branch;

struct BranchCache {
  Table branches; /* by the steps before them, and their place */
};

static void release_branch(void *branch) {
  for (int index = 0; index < KEPT_RECORDINGS; index++)
    arena_destroy(((Branch *)branch)->recordings[index].arena);
}

static void release_cache(void *cache) {
  arena_destroy(((BranchCache *)cache)->branches.arena);
}

static void clear_cache(BranchCache *cache) {
  release_cache(cache);
  cache->branches = (Table){.arena = arena_create(), .value_bytes = sizeof(Branch)};
}

BranchCache *branch_cache_create(Arena *arena) {
  BranchCache *cache = NEW(arena, BranchCache);
  clear_cache(cache);
  arena_defer(arena, release_cache, cache);
  return cache;
}

void branch_cache_trim(BranchCache *cache) {
  if (cache->branches.count > MAX_BRANCHES)
    clear_cache(cache);
}

/* A strategy must hear each question once, so its answers are kept for whatever asks again. */
typedef struct {
  Arena *arena;
  Chooser chooser;
  NumberList answers;
  int asked;
} Echo;

static int choose_again(void *context, const Decision *decision) {
  Echo *echo = context;
  if (echo->asked == echo->answers.count)
    PUSH(echo->arena, &echo->answers, echo->chooser.choose(echo->chooser.context, decision));
  return (int)echo->answers.items[echo->asked++];
}

static bool still_holds(const Recording *recording, Echo *echo) {
  echo->asked = 0;
  FOR_EACH (decision, recording->decisions)
    if (choose_again(echo, &decision) != decision.chosen)
      return false;
  return recording->arena != NULL;
}

static Recording record(const Builder *builder) {
  Arena *arena = arena_create();
  Recording recording = {.arena = arena};
  FOR_EACH (decision, builder->decisions) {
    OptionList options = {0};
    FOR_EACH (option, decision.options) {
      option.word = option.word ? arena_format(arena, "%s", option.word) : NULL;
      PUSH(arena, &options, option);
    }
    decision.options = options;
    PUSH(arena, &recording.decisions, decision);
  }
  FOR_EACH (step, builder->steps)
    PUSH(arena, &recording.steps, step_copy(arena, step));
  return recording;
}

static bool holds(const Node *node, const Statement *statement) {
  FOR_EACH (child, node->children)
    if (holds(child, statement))
      return true;
  return node->statement == statement;
}

Part node_part(const Prepared *prepared, const Node *node) {
  Arena *scratch = arena_create();
  NodeList statements = node_collect(scratch, node, NODE_STATEMENT);
  Part part = {0};
  FOR_EACH (source, prepared->nest->root->children)
    FOR_EACH (statement, statements)
      if (statement->statement && holds(source, statement->statement)) {
        part.first = part.count ? part.first : source_index;
        part.count = source_index - part.first + 1;
      }
  arena_destroy(scratch);
  return part;
}

static void build_branch(Builder *builder, Branch *branch, const Node *node, void (*build)(Builder *, const Node *)) {
  Echo echo = {.arena = builder->arena, .chooser = builder->chooser};
  Recording *recordings = branch->recordings;
  int index = 0;
  while (index < KEPT_RECORDINGS && !still_holds(&recordings[index], &echo))
    index++;
  if (index == KEPT_RECORDINGS) {
    echo.asked = 0;
    Builder inner = *builder;
    inner.steps = (StepList){0};
    inner.decisions = (DecisionList){0};
    inner.part = node_part(builder->problem->prepared, node);
    inner.chooser = (Chooser){choose_again, &echo};
    /* Each step copies the whole tree, so a large kernel's nests must not pile up. */
    Arena *scratch = arena_create();
    if (nest_cache_is_full(builder->cache))
      inner.cache = nest_cache_create(scratch);
    build(&inner, node);
    builder->applied = inner.applied;
    builder->abandoned = inner.abandoned;
    arena_destroy(recordings[--index].arena);
    recordings[index] = record(&inner);
    arena_destroy(scratch);
  }
  Recording used = recordings[index];
  for (; index > 0; index--)
    recordings[index] = recordings[index - 1];
  recordings[0] = used;
  FOR_EACH (decision, used.decisions)
    PUSH(builder->arena, &builder->decisions, decision);
  /* A nest that would make the chain too long stays as it is. */
  if (builder->steps.count + used.steps.count <= MAX_STEPS)
    FOR_EACH (step, used.steps)
      PUSH(builder->arena, &builder->steps, step);
}

void build_branches(Builder *builder, int shared, void (*build)(Builder *builder, const Node *node)) {
  Table *branches = &builder->branches->branches;
  uint64_t some = chain_hash(builder->arena, (StepList){.items = builder->steps.items, .count = shared});
  uint64_t all = chain_hash(builder->arena, builder->steps);
  FOR_EACH (node, builder->nest->root->children) {
    size_t known = branches->count;
    uint64_t key =
        node->untouched && node->handle ? hash_combine(some, string_hash(node->handle)) : hash_combine(all, node_index);
    Branch *branch = table_enter(branches, key);
    if (branches->count > known)
      arena_defer(branches->arena, release_branch, branch);
    if (!builder->abandoned)
      build_branch(builder, branch, node, build);
  }
}
