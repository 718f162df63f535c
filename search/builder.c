#include "search/builder.h"

#include "ir/text.h"
#include "ir/walk.h"
#include "search/branch.h"
#include "search/config.h"
#include "search/table.h"
#include "transforms/describe.h"

#include <assert.h>
#include <math.h>

/* Nests differ in size, so the cache counts their nodes. */
enum { MAX_CACHED_NODES = 50000, NODES_PER_STEP = 50 /* stands for the sets that a step makes */ };

typedef struct {
  const Nest *nest; /* NULL if the step was refused */
} Outcome;

struct NestCache {
  Table outcomes; /* by nest and step. It has an arena of its own, which holds the nests too */
  Table memos;
  int nodes;
  BranchCache *branches;
  Table lasting; /* memos about the first nest */
};

static void cache_release(void *cache) {
  arena_destroy(((NestCache *)cache)->outcomes.arena);
}

static void cache_clear(NestCache *cache) {
  cache_release(cache);
  Arena *arena = arena_create();
  *cache = (NestCache){.outcomes = {.arena = arena, .value_bytes = sizeof(Outcome)},
                       .memos = {.arena = arena, .value_bytes = sizeof(Memo)},
                       .branches = cache->branches,
                       .lasting = cache->lasting};
}

NestCache *nest_cache_create(Arena *arena) {
  NestCache *cache = NEW(arena, NestCache);
  cache->branches = branch_cache_create(arena);
  cache->lasting = (Table){.arena = arena, .value_bytes = sizeof(Memo)};
  cache_clear(cache);
  arena_defer(arena, cache_release, cache);
  return cache;
}

bool nest_cache_is_full(const NestCache *cache) {
  return cache->nodes > MAX_CACHED_NODES;
}

Builder builder_start(Arena *scratch, const Problem *problem, NestCache *cache, Chooser chooser) {
  if (nest_cache_is_full(cache))
    cache_clear(cache);
  branch_cache_trim(cache->branches);
  return (Builder){.arena = scratch,
                   .problem = problem,
                   .nest = problem->prepared->nest,
                   .chooser = chooser,
                   .cache = cache,
                   .branches = cache->branches,
                   .lasting = &cache->lasting,
                   .share = 1};
}

static int count_nodes(const Node *node) {
  int count = 1;
  FOR_EACH (child, node->children)
    count += count_nodes(child);
  return count;
}

bool problem_out_of_time(const Problem *problem) {
  return problem->out_of_time && problem->out_of_time(problem->context);
}

static uint64_t outcome_key(Arena *scratch, const Nest *nest, const Step *step) {
  return hash_combine((uintptr_t)nest, string_hash(step_print(scratch, step)));
}

const Nest *nest_cache_schedule(Arena *arena, const NestCache *cache, const Prepared *prepared, StepList steps,
                                Diagnostic *diagnostic) {
  const Nest *nest = prepared->nest;
  for (; steps.count > 0; steps.items++, steps.count--) {
    const Outcome *outcome = table_find(&cache->outcomes, outcome_key(arena, nest, steps.items[0]));
    if (!outcome || !outcome->nest)
      break;
    nest = outcome->nest;
  }
  return nest_apply_all(arena, nest, steps, diagnostic);
}

bool builder_apply(Builder *builder, const Step *step, Diagnostic *diagnostic) {
  NestCache *cache = builder->cache;
  uint64_t key = outcome_key(builder->arena, builder->nest, step);
  Outcome *outcome = table_find(&cache->outcomes, key);
  if (!diagnostic && problem_out_of_time(builder->problem)) {
    builder->abandoned = true;
    return false;
  }
  if (!outcome || (!outcome->nest && diagnostic)) {
    Arena *arena = cache->outcomes.arena;
    Diagnostic ignored;
    outcome = table_enter(&cache->outcomes, key);
    Step *kept = step_copy(arena, step);
    kept->location = step->location;
    outcome->nest = nest_apply(arena, builder->nest, kept, diagnostic ? diagnostic : &ignored);
    builder->applied++;
    cache->nodes += NODES_PER_STEP + count_nodes(builder->nest->root);
  }
  if (!outcome->nest)
    return false;
  builder->nest = outcome->nest;
  PUSH(builder->arena, &builder->steps, step);
  return true;
}

bool builder_allows(const Builder *builder, const char *step_name) {
  const Config *config = builder->problem->config;
  return !config || !config->limits_steps || strings_find(config->steps, step_name) >= 0;
}

bool builder_try(Builder *builder, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Diagnostic ignored;
  const Step *step = step_parse(builder->arena, arena_vformat(builder->arena, format, arguments), &ignored);
  va_end(arguments);
  return step && builder->steps.count < MAX_STEPS && builder_allows(builder, step->type->name) &&
         builder_apply(builder, step, NULL);
}

const Node *builder_loop(const Builder *builder, const char *handle) {
  return nest_find(builder->nest, handle);
}

const Node *builder_node(const Builder *builder, const Node *earlier) {
  if (!earlier->parent)
    return builder->nest->root;
  return builder_node(builder, earlier->parent)->children.items[node_position(earlier)];
}

Checkpoint builder_checkpoint(const Builder *builder) {
  return (Checkpoint){builder->nest, builder->steps.count};
}

void builder_undo(Builder *builder, Checkpoint checkpoint) {
  builder->nest = checkpoint.nest;
  builder->steps.count = checkpoint.steps;
}

Memo *builder_memo(const Builder *builder, const char *question, const Node *node) {
  bool lasts = node_within(node, builder->problem->prepared->nest->root);
  Table *memos = lasts ? builder->lasting : &builder->cache->memos;
  /* A step that leaves a statement alone shares its placement with the nest before. */
  const void *object = node->kind == NODE_STATEMENT ? (const void *)node->placement : node;
  Memo *memo = table_enter(memos, hash_combine(string_hash(question), (uintptr_t)object));
  memo->arena = memos->arena;
  return memo;
}

double node_instances(const Builder *builder, const Node *statement) {
  Memo *memo = builder_memo(builder, "instances", statement);
  if (!memo->answer)
    memo->answer = CLONE(memo->arena, double,
                         &(double){statement_instances(builder->nest, statement, builder->problem->arguments)});
  return *(const double *)memo->answer;
}

int64_t node_extent(const Builder *builder, const Node *loop) {
  Memo *memo = builder_memo(builder, "extent", loop);
  if (!memo->answer)
    memo->answer =
        CLONE(memo->arena, int64_t, &(int64_t){loop_extent(builder->nest, loop, builder->problem->arguments)});
  return *(const int64_t *)memo->answer;
}

static bool count_expression(void *context, const Expr *expr) {
  *(double *)context += expr->kind == EXPR_OP && op_info(expr->op)->costly ? 10 : 1;
  return expr->kind != EXPR_LOAD;
}

double node_work(const Builder *builder, const Node *node) {
  double work = 0;
  if (node->kind == NODE_STATEMENT) {
    visit_stmt(&(Visitor){.expr = count_expression, .context = &work}, statement_code(node));
    return work * node_instances(builder, node);
  }
  FOR_EACH (child, node->children)
    work += node_work(builder, child);
  return work;
}

void builder_focus(Builder *builder, const Node *node) {
  if (builder->total_work == 0 || !node->parent)
    builder->total_work = node_work(builder, builder->nest->root);
  builder->subject = node->handle ? string_hash(node->handle) : 0;
  builder->share = fmin(1, (node_work(builder, node) + 1) / (builder->total_work + 1));
}

static bool same_option(Option a, Option b) {
  return a.word ? strings_equal(a.word, b.word) : a.number == b.number;
}

/* Keeps the list in order of cost, and free of repeats. */
static void insert_option(Arena *arena, OptionList *options, Option option) {
  FOR_EACH (other, *options)
    if (same_option(other, option))
      return;
  PUSH(arena, options, option);
  int index = options->count - 1;
  for (; index > 0 && options->items[index - 1].cost > option.cost; index--)
    options->items[index] = options->items[index - 1];
  options->items[index] = option;
}

Option decide(Builder *builder, Topic topic, const char *name, OptionList options) {
  assert(options.count > 0);
  const Config *config = builder->problem->config;
  StringList allowed = config ? config->words[topic] : (StringList){0};
  Decision decision = {.subject = builder->subject,
                       .key = hash_combine(builder->subject, string_hash(name)),
                       .topic = topic,
                       .part = builder->part,
                       .share = builder->share};
  FOR_EACH (option, options)
    if (allowed.count == 0 || strings_find(allowed, option.word) >= 0)
      insert_option(builder->arena, &decision.options, option);
  if (decision.options.count < 2)
    return decision.options.count ? decision.options.items[0] : options.items[0];
  decision.chosen = builder->chooser.choose(builder->chooser.context, &decision);
  PUSH(builder->arena, &builder->decisions, decision);
  return decision.options.items[decision.chosen];
}

bool decide_whether(Builder *builder, Topic topic, const char *name, const char *word, bool likely) {
  Option options[] = {{NONE, false, 1}, {word, true, likely ? 0.9 : 1.1}};
  return decide(builder, topic, name, (OptionList){.items = options, .count = 2}).number;
}

NumberList builder_numbers(const Builder *builder, Topic topic, NumberList numbers) {
  const Config *config = builder->problem->config;
  return config && config->numbers[topic].count ? config->numbers[topic] : numbers;
}

uint64_t chain_hash(Arena *scratch, StepList steps) {
  uint64_t hash = 0;
  FOR_EACH (step, steps)
    hash = hash_combine(hash, string_hash(step_print(scratch, step)));
  return hash;
}

double size_distance(int64_t a, int64_t b) {
  if (a > 0 && b > 0)
    return fabs(log((double)a / (double)b));
  return a == b ? 0 : 1 + 8 / log(2 + fabs((double)a + (double)b));
}

int64_t decide_number(Builder *builder, Topic topic, const char *name, NumberList numbers, int64_t seed) {
  OptionList options = {0};
  NumberList offered = builder_numbers(builder, topic, numbers);
  FOR_EACH (number, offered)
    PUSH(builder->arena, &options, (Option){.number = number, .cost = 1 + 0.03 * size_distance(number, seed)});
  return decide(builder, topic, name, options).number;
}
