#include "search/search.h"

#include "ir/c/interface.h"
#include "ir/text.h"
#include "search/chain.h"
#include "search/gpu.h"
#include "search/guide.h"
#include "search/space.h"
#include "search/walk.h"

#include <math.h>

enum {
  MAX_MOVES = 200,          /* that one proposal tries before it takes a random path */
  MAX_REPEATS = 200,        /* random paths in a row to known chains, after which a space counts as spent */
  MAX_COUNTED_STEPS = 1000, /* the effort that counting a space may take */
};

/* What is known about one chain of steps. */
typedef struct {
  bool measured;
  bool guided; /* the guide has its result */
  double seconds;
} Record;

typedef struct {
  Candidate candidate; /* first, so that a candidate leads back here */
  Record *record;
  Trial *trial; /* while the guide waits for it */
} Proposal;

struct Search {
  Arena *arena;
  Problem problem;
  NestCache *cache;
  Table records; /* by chain */
  Table steps;   /* candidates share their equal steps */
  Guide *guide;
  Walk walk;
  int proposed;
  StepList start; /* from the config or pragmas, or remembered before the first proposal */
  double start_seconds;
  bool started;
  double size;
  bool size_exact;
};

static void build_from_scratch(Builder *builder) {
  const Config *config = builder->problem->config;
  if (config && config->chain.count)
    chain_fill(builder, config->chain, NULL);
  else if (builder->problem->gpu_processors > 0)
    gpu_space(builder);
  else
    cpu_space(builder);
}

static Builder build(const Search *search, Arena *scratch, Chooser chooser) {
  Builder builder = builder_start(scratch, &search->problem, search->cache, chooser);
  Option origins[] = {{"scratch", false, 1}, {"start", true, 0.99}};
  OptionList options = {.items = origins, .count = search->start.count ? 2 : 1};
  if (decide(&builder, TOPIC_STRUCTURE, "origin", options).number)
    chain_vary(&builder, search->start);
  else
    build_from_scratch(&builder);
  return builder;
}

static StepList keep_steps(Search *search, Arena *scratch, StepList steps) {
  StepList kept = {.items = NEW_ARRAY(search->arena, const Step *, steps.count), steps.count, steps.count};
  FOR_EACH (step, steps) {
    const Step **shared = table_enter(&search->steps, string_hash(step_print(scratch, step)));
    if (!*shared)
      *shared = step_copy(search->arena, step);
    kept.items[step_index] = *shared;
  }
  return kept;
}

static Proposal *propose_chain(Search *search, Arena *scratch, StepList steps) {
  Proposal *proposal = NEW(search->arena, Proposal);
  proposal->candidate = (Candidate){++search->proposed, keep_steps(search, scratch, steps)};
  proposal->record = table_enter(&search->records, chain_hash(scratch, steps));
  return proposal;
}

/* NULL if the move leads to nothing new. */
static Proposal *propose_move(Search *search, Arena *scratch, Trial *trial) {
  Builder builder = build(search, scratch, trial_chooser(trial));
  trial_record(trial, builder.decisions);
  Record *known = table_find(&search->records, chain_hash(scratch, builder.steps));
  if (builder.abandoned) {
    guide_report(search->guide, trial, INFINITY);
  } else if (!known) {
    Proposal *proposal = propose_chain(search, scratch, builder.steps);
    proposal->trial = trial;
    return proposal;
  } else if (known->measured && !known->guided) {
    known->guided = true;
    guide_report(search->guide, trial, known->seconds);
  } else {
    guide_drop(search->guide, trial);
  }
  return NULL;
}

static bool can_walk(const Search *search, const Walk *walk) {
  return !walk->finished && !problem_out_of_time(&search->problem);
}

static Proposal *propose_path(Search *search, Arena *scratch) {
  Builder builder = build(search, scratch, walk_chooser(&search->walk));
  walk_finish(&search->walk, builder.decisions);
  if (builder.abandoned || table_find(&search->records, chain_hash(scratch, builder.steps)))
    return NULL;
  return propose_chain(search, scratch, builder.steps);
}

const Candidate *search_propose(Search *search) {
  search->started = true;
  Proposal *proposal = NULL;
  for (int moves = 0; search->guide && !proposal && moves < MAX_MOVES && !problem_out_of_time(&search->problem);
       moves++) {
    Trial *trial = guide_next(search->guide);
    if (!trial)
      break;
    Arena *scratch = arena_create();
    proposal = propose_move(search, scratch, trial);
    arena_destroy(scratch);
  }
  bool exhaustive = search->problem.strategy == STRATEGY_EXHAUSTIVE;
  for (int repeats = 0; !proposal && can_walk(search, &search->walk) && (exhaustive || repeats < MAX_REPEATS);
       repeats++) {
    Arena *scratch = arena_create();
    proposal = propose_path(search, scratch);
    arena_destroy(scratch);
  }
  return proposal ? &proposal->candidate : NULL;
}

void search_report(Search *search, const Candidate *candidate, double seconds) {
  Proposal *proposal = (Proposal *)candidate;
  *proposal->record = (Record){.measured = true, .guided = proposal->trial != NULL, .seconds = seconds};
  if (proposal->trial)
    guide_report(search->guide, proposal->trial, seconds);
  proposal->trial = NULL;
}

void search_remember(Search *search, StepList steps, double seconds) {
  Arena *scratch = arena_create();
  Record *record = table_enter(&search->records, chain_hash(scratch, steps));
  record->measured = true;
  record->seconds = seconds;
  /* A config confines the search to its own space, which what was measured elsewhere need not lie in. */
  if (search->guide && !search->started && !search->problem.config && seconds < search->start_seconds) {
    search->start = keep_steps(search, scratch, steps);
    search->start_seconds = seconds;
  }
  arena_destroy(scratch);
}

/* Walks a small space to its end. Of a large one it takes Knuth's estimate: the mean, over random paths, of the product
 * of the numbers of options along the path. */
static void count_space(Search *search) {
  Arena *arena = arena_create();
  Walk walk = walk_start(arena, 0);
  Table chains = {.arena = arena, .value_bytes = 1};
  double products = 0;
  int paths = 0;
  for (int effort = 0; can_walk(search, &walk) && effort < MAX_COUNTED_STEPS; paths++) {
    Arena *scratch = arena_create();
    Builder builder = build(search, scratch, walk_chooser(&walk));
    walk_finish(&walk, builder.decisions);
    effort += 1 + builder.applied;
    if (!builder.abandoned && builder.steps.count) {
      table_enter(&chains, chain_hash(scratch, builder.steps));
      double product = 1;
      FOR_EACH (decision, builder.decisions)
        product *= decision.options.count;
      products += product;
    }
    arena_destroy(scratch);
  }
  search->size_exact = walk.finished && !problem_out_of_time(&search->problem);
  search->size =
      search->size_exact ? (double)chains.count : fmax((double)chains.count, round(products / fmax(paths, 1)));
  arena_destroy(arena);
}

double search_space_size(const Search *search) {
  return search->size;
}
bool search_size_is_exact(const Search *search) {
  return search->size_exact;
}

static int choose_first(void *context, const Decision *decision) {
  (void)context;
  (void)decision;
  return 0;
}

/* A chain whose first choices are refused may hold others that are not, so only one with none to be found is wrong. */
static bool check_chain(const Search *search, Arena *scratch, Diagnostic *diagnostic) {
  Chain chain = search->problem.config->chain;
  Builder builder = builder_start(scratch, &search->problem, search->cache, (Chooser){.choose = choose_first});
  chain_fill(&builder, chain, diagnostic);
  Walk walk = walk_start(scratch, 0);
  for (int paths = 0; builder.abandoned && !walk.finished && paths < MAX_REPEATS; paths++) {
    builder = builder_start(scratch, &search->problem, search->cache, walk_chooser(&walk));
    chain_fill(&builder, chain, NULL);
    walk_finish(&walk, builder.decisions);
  }
  return !builder.abandoned;
}

static bool check_config(const Search *search, Diagnostic *diagnostic) {
  Arena *scratch = arena_create();
  bool valid = pipeline_schedule(scratch, search->problem.prepared, search->start, diagnostic) &&
               check_chain(search, scratch, diagnostic);
  FOR_EACH (scope, search->problem.config->hoisting)
    valid = valid && (!scope || nest_apply(scratch, search->problem.prepared->nest, scope, diagnostic));
  arena_destroy(scratch);
  return valid;
}

/* What the pragmas of a C kernel ask for, less what is refused. */
static StepList pragma_steps(Search *search) {
  const CInterface *interface = search->problem.prepared->source->interface;
  Arena *scratch = arena_create();
  Builder builder = builder_start(scratch, &search->problem, search->cache, (Chooser){0});
  for (int index = 0; interface && index < interface->seeds.count; index++)
    builder_try(&builder, "%s", interface->seeds.items[index]);
  StepList steps = keep_steps(search, scratch, builder.steps);
  arena_destroy(scratch);
  return steps;
}

Search *search_create(Arena *arena, const Problem *problem, Diagnostic *diagnostic) {
  Search *search = NEW(arena, Search);
  *search = (Search){.arena = arena,
                     .problem = *problem,
                     .cache = nest_cache_create(arena),
                     .records = {.arena = arena, .value_bytes = sizeof(Record)},
                     .steps = {.arena = arena, .value_bytes = sizeof(const Step *)},
                     .walk = walk_start(arena, problem->seed),
                     .start_seconds = INFINITY};
  if (problem->config) {
    search->start = problem->config->start;
    if (!check_config(search, diagnostic))
      return NULL;
  } else if (problem->strategy == STRATEGY_GUIDED && !problem->gpu_processors) {
    search->start = pragma_steps(search);
  }
  /* The empty chain is the baseline, which is never a candidate. */
  table_enter(&search->records, 0);
  if (problem->strategy == STRATEGY_GUIDED)
    search->guide = guide_create(arena, problem->seed);
  if (problem->strategy == STRATEGY_EXHAUSTIVE)
    count_space(search);
  return search;
}
