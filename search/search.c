#include "search/search.h"

#include "ir/c/interface.h"
#include "search/chain.h"
#include "search/journal.h"
#include "search/parts.h"
#include "search/walk.h"

#include <math.h>

enum {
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
  Arena *arena;
  int place;    /* among those that are out */
  Trial *trial; /* NULL for a random path */
  Sweep *sweep;
  Record *record;
  Answers answers;
} Proposal;

struct Search {
  Arena *arena;
  Problem problem;
  NestCache *cache;
  Table records; /* by chain */
  Guide *guide;
  Parts *parts;
  Walk walk;
  LIST(Proposal *) out;
  int planned, accepted, repeats;
  const char *start; /* from the config or pragmas, or remembered before the first plan */
  double start_seconds;
};

static void release_proposals(void *search) {
  FOR_EACH (proposal, ((Search *)search)->out)
    arena_destroy(proposal->arena);
}

static void discard(Search *search, Proposal *proposal) {
  Proposal *last = search->out.items[--search->out.count];
  search->out.items[last->place = proposal->place] = last;
  arena_destroy(proposal->arena);
}

static bool choose_plan(Search *search, Proposal *proposal, Plan *plan) {
  if (search->guide && (proposal->sweep = parts_next(search->parts, proposal->arena, search->guide, plan)))
    proposal->trial = guide_adopt(search->guide);
  else if (search->guide && (proposal->trial = guide_next(search->guide)))
    *plan = trial_plan(proposal->trial);
  else if (!search->walk.finished && (search->problem.strategy == STRATEGY_EXHAUSTIVE || search->repeats < MAX_REPEATS))
    *plan = walk_plan(&search->walk, proposal->arena);
  else
    return false;
  return true;
}

const Candidate *search_plan(Search *search) {
  Arena *arena = arena_create();
  Proposal *proposal = NEW(arena, Proposal);
  *proposal = (Proposal){.arena = arena, .place = search->out.count};
  Plan plan;
  if (!choose_plan(search, proposal, &plan)) {
    arena_destroy(arena);
    return NULL;
  }
  search->planned++;
  plan.start = search->start;
  proposal->candidate.plan = plan_pack(arena, &plan);
  PUSH(search->arena, &search->out, proposal);
  return &proposal->candidate;
}

/* The guide still learns from a move that leads nowhere, or to steps that it did not plan itself. */
static void reject(Search *search, Proposal *proposal, const Expansion *expansion, Record *known) {
  search->repeats += !proposal->trial;
  if (proposal->sweep)
    parts_report(search->parts, proposal->sweep, NULL, (Laps){0});
  if (proposal->trial && (!known || (known->measured && !known->guided))) {
    guide_record(search->guide, proposal->trial, &expansion->answers);
    guide_report(search->guide, proposal->trial, known ? known->seconds : INFINITY);
    if (known)
      known->guided = true;
  } else if (proposal->trial) {
    guide_drop(search->guide, proposal->trial);
  }
  discard(search, proposal);
}

bool search_accept(Search *search, const Candidate *candidate, Parcel parcel) {
  Proposal *proposal = (Proposal *)candidate;
  Expansion expansion = parcel.size ? expansion_unpack(parcel_copy(proposal->arena, parcel)) : (Expansion){0};
  if (!proposal->trial && parcel.size)
    walk_finish(&search->walk, &expansion.answers);
  Record *known = expansion.steps ? table_find(&search->records, expansion.chain) : NULL;
  if (known || !expansion.steps) {
    reject(search, proposal, &expansion, known);
    return false;
  }
  search->repeats = 0;
  proposal->record = table_enter(&search->records, expansion.chain);
  proposal->answers = expansion.answers;
  proposal->candidate.number = ++search->accepted;
  proposal->candidate.encoded = expansion.steps;
  proposal->candidate.wants_laps = search->guide && answers_have_parts(&expansion.answers);
  if (proposal->trial)
    guide_record(search->guide, proposal->trial, &expansion.answers);
  return true;
}

void search_settle(Search *search, const Candidate *candidate, double seconds, Laps laps) {
  Proposal *proposal = (Proposal *)candidate;
  *proposal->record = (Record){.measured = true, .guided = proposal->trial != NULL, .seconds = seconds};
  if (candidate->wants_laps || proposal->sweep)
    parts_report(search->parts, proposal->sweep, &proposal->answers, laps);
  if (proposal->trial)
    guide_report(search->guide, proposal->trial, seconds);
  discard(search, proposal);
}

const Candidate *search_propose(Search *search) {
  for (const Candidate *candidate; !problem_out_of_time(&search->problem) && (candidate = search_plan(search));) {
    Arena *scratch = arena_create();
    Plan plan = plan_unpack(candidate->plan);
    Expansion expansion = plan_expand(scratch, &search->problem, search->cache, &plan);
    bool accepted = search_accept(search, candidate, expansion_pack(scratch, &expansion));
    arena_destroy(scratch);
    if (accepted)
      return candidate;
  }
  return NULL;
}

static void start_from(Search *search, StepList steps) {
  search->start = steps.count ? steps_encode(search->arena, steps) : NULL;
}

void search_remember(Search *search, StepList steps, double seconds) {
  Arena *scratch = arena_create();
  Record *record = table_enter(&search->records, chain_hash(scratch, steps));
  record->measured = true;
  record->seconds = seconds;
  /* A config confines the search to its own space, which what was measured elsewhere need not lie in. */
  if (search->guide && !search->planned && !search->problem.config && seconds < search->start_seconds) {
    if (steps.count)
      start_from(search, steps);
    search->start_seconds = seconds;
  }
  arena_destroy(scratch);
}

static Expansion walk_once(const Search *search, Arena *scratch, Walk *walk, const char *start) {
  Plan plan = walk_plan(walk, scratch);
  plan.start = start;
  Expansion expansion = plan_expand(scratch, &search->problem, search->cache, &plan);
  walk_finish(walk, &expansion.answers);
  return expansion;
}

/* Walks a small space to its end. Of a large one it takes Knuth's estimate: the mean, over random paths, of the product
 * of the numbers of options along the path. */
SpaceSize search_count(const Search *search, bool (*out_of_time)(void *context), void *context) {
  Arena *arena = arena_create();
  /* A path that is cut short leaves wrong answers in its cache, so the search must not share it. */
  Search counter = {.problem = search->problem, .cache = nest_cache_create(arena)};
  counter.problem.out_of_time = out_of_time;
  counter.problem.context = context;
  Walk walk = walk_start(arena, 0);
  Table chains = {.arena = arena, .value_bytes = sizeof(bool)};
  SpaceSize size = {0};
  double products = 0;
  int paths = 0;
  for (int effort = 0; !size.exact && effort < MAX_COUNTED_STEPS; paths++) {
    Arena *scratch = arena_create();
    Expansion expansion = walk_once(&counter, scratch, &walk, search->start);
    double product = 1;
    FOR_EACH (answer, expansion.answers.answers)
      product *= answer.count;
    bool is_candidate = expansion.steps && expansion.chain;
    arena_destroy(scratch);
    if (problem_out_of_time(&counter.problem))
      break;
    effort += 1 + expansion.effort;
    size.exact = walk.finished;
    if (is_candidate) {
      bool *seen = table_enter(&chains, expansion.chain);
      size.candidates += !*seen;
      *seen = true;
      products += product;
    }
  }
  if (!size.exact)
    size.candidates = fmax(size.candidates, round(products / fmax(paths, 1)));
  arena_destroy(arena);
  return size;
}

static int choose_first(void *context, const Decision *decision) {
  (void)context;
  (void)decision;
  return 0;
}

/* A chain whose first choices are refused may hold others that are not, so only one with none to be found is wrong. */
static bool check_chain(const Search *search, Arena *scratch, Diagnostic *diagnostic) {
  Builder builder = builder_start(scratch, &search->problem, search->cache, (Chooser){.choose = choose_first});
  chain_fill(&builder, search->problem.config->chain, diagnostic);
  bool found = !builder.abandoned;
  Walk walk = walk_start(scratch, 0);
  for (int paths = 0; !found && !walk.finished && paths < MAX_REPEATS; paths++)
    found = walk_once(search, scratch, &walk, NULL).steps != NULL;
  return found;
}

static bool check_config(const Search *search, Diagnostic *diagnostic) {
  const Problem *problem = &search->problem;
  Arena *scratch = arena_create();
  bool valid = pipeline_schedule(scratch, problem->prepared, problem->config->start, diagnostic) &&
               check_chain(search, scratch, diagnostic);
  FOR_EACH (scope, problem->config->hoisting)
    valid = valid && (!scope || nest_apply(scratch, problem->prepared->nest, scope, diagnostic));
  arena_destroy(scratch);
  return valid;
}

/* What the pragmas of a C kernel ask for, less what is refused. */
static void start_from_pragmas(Search *search) {
  const CInterface *interface = search->problem.prepared->source->interface;
  Arena *scratch = arena_create();
  Builder builder = builder_start(scratch, &search->problem, search->cache, (Chooser){0});
  for (int index = 0; interface && index < interface->seeds.count; index++)
    builder_try(&builder, "%s", interface->seeds.items[index]);
  start_from(search, builder.steps);
  arena_destroy(scratch);
}

Search *search_create(Arena *arena, const Problem *problem, Diagnostic *diagnostic) {
  Search *search = NEW(arena, Search);
  *search = (Search){.arena = arena,
                     .problem = *problem,
                     .cache = nest_cache_create(arena),
                     .records = {.arena = arena, .value_bytes = sizeof(Record)},
                     .walk = walk_start(arena, problem->seed),
                     .start_seconds = INFINITY};
  arena_defer(arena, release_proposals, search);
  if (problem->config) {
    start_from(search, problem->config->start);
    if (!check_config(search, diagnostic))
      return NULL;
  } else if (problem->strategy == STRATEGY_GUIDED && !problem->gpu_processors) {
    start_from_pragmas(search);
  }
  /* The empty chain is the baseline, which is never a candidate. */
  *(Record *)table_enter(&search->records, 0) = (Record){.measured = true, .seconds = INFINITY};
  if (problem->strategy == STRATEGY_GUIDED) {
    search->guide = guide_create(arena, problem->seed);
    search->parts = parts_create(arena, problem->seed);
  }
  return search;
}
