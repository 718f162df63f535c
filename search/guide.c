#include "search/guide.h"

#include "ir/random.h"
#include "search/belief.h"

#include <math.h>
#include <stdlib.h>

enum {
  POOL_SIZE = 24,
  ELITE_SIZE = 8,
  DETOUR_PERIOD = 6,
  TRIALS_PER_BATCHED = 8, /* a batch is this much smaller than what is out, so it is hardly staler than they are */
  MOST_BARREN = 200,      /* leaps in a row that lead to nothing new, after which it stops leaping */
};

/* Times are compared by the logarithm of their ratio. */
static const double failure_gap = 1.0; /* a failure's neighbours count as this far behind the best */
static const double detour_gap = 0.7;  /* a structure further behind gets no turns of its own */
static const double seed_gap = 0.1;    /* of the seed, until it is measured */

struct Trial {
  Arena *arena;
  int place; /* in the pool once it is measured, and before that among those out */
  Plan plan;
  Answers answers;
  uint64_t *contexts; /* by answer */
  bool *tried;        /* by alternative */
  uint64_t structure;
  bool measured;
  double seconds;

  /* The move that made it. The parent may have left the pool by the time that the result arrives. */
  double parent_seconds; /* NAN unless that was a finite measurement */
  Change change;
};
typedef LIST(Trial *) TrialList;

struct Guide {
  Arena *arena;
  TrialList pool, out;
  TrialList batch; /* the next to go out, last first */
  Trial *seed;     /* while it is out: with several workers, nothing else is there to build on yet */
  Beliefs beliefs;
  Table turns;   /* by decision: how often it has been changed */
  Table planned; /* by plan */
  uint64_t random;
  int batches, barren;
  bool seeded, tried_idle;
  double best;
};

static void guide_release(void *object) {
  const Guide *guide = object;
  FOR_EACH (trial, guide->pool)
    arena_destroy(trial->arena);
  FOR_EACH (trial, guide->out)
    arena_destroy(trial->arena);
}

Guide *guide_create(Arena *arena, uint64_t seed) {
  Guide *guide = NEW(arena, Guide);
  *guide = (Guide){.arena = arena,
                   .beliefs = beliefs_create(arena),
                   .turns = {.arena = arena, .value_bytes = sizeof(int)},
                   .planned = {.arena = arena, .value_bytes = sizeof(bool)},
                   .random = seed,
                   .best = INFINITY};
  arena_defer(arena, guide_release, guide);
  return guide;
}

static void enlist(Guide *guide, Trial *trial) {
  TrialList *list = trial->measured ? &guide->pool : &guide->out;
  trial->place = list->count;
  PUSH(guide->arena, list, trial);
}

static void delist(Guide *guide, Trial *trial) {
  TrialList *list = trial->measured ? &guide->pool : &guide->out;
  Trial *last = list->items[--list->count];
  list->items[last->place = trial->place] = last;
  guide->seed = guide->seed == trial ? NULL : guide->seed;
}

Trial *guide_adopt(Guide *guide) {
  Arena *arena = arena_create();
  Trial *trial = NEW(arena, Trial);
  *trial = (Trial){.arena = arena, .parent_seconds = NAN};
  enlist(guide, trial);
  return trial;
}

void guide_drop(Guide *guide, Trial *trial) {
  guide->barren += !trial->measured;
  delist(guide, trial);
  arena_destroy(trial->arena);
}

Plan trial_plan(const Trial *trial) {
  return trial->plan;
}

static bool is_structural(Topic topic) {
  return topic <= TOPIC_PLACEMENT;
}

void guide_record(Guide *guide, Trial *trial, const Answers *answers) {
  Arena *arena = trial->arena;
  Answers *own = &trial->answers;
  *own = *answers;
  own->answers.items = arena_copy(arena, own->answers.items, sizeof(Answer) * (size_t)own->answers.count);
  own->alternatives.items =
      arena_copy(arena, own->alternatives.items, sizeof(Alternative) * (size_t)own->alternatives.count);
  trial->contexts = NEW_ARRAY(arena, uint64_t, own->answers.count);
  trial->tried = NEW_ARRAY(arena, bool, own->alternatives.count);
  uint64_t subject = 0, context = 0;
  FOR_EACH (answer, own->answers) {
    context = trial->contexts[answer_index] = answer.subject == subject ? context : 0;
    subject = answer.subject;
    trial->tried[answer.first + answer.chosen] = true;
    if (is_structural(answer.topic)) {
      context = pin_hash(context, answer_pin(own, &answer));
      trial->structure = hash_combine(trial->structure, context);
    }
  }
  guide->seed = guide->seeded ? guide->seed : trial;
  guide->seeded = true;
  guide->barren = 0;
}

static bool beats(const Trial *a, const Trial *b) {
  return a->seconds < b->seconds;
}

static bool leads_structure(const Guide *guide, const Trial *trial) {
  FOR_EACH (other, guide->pool)
    if (other->structure == trial->structure && beats(other, trial))
      return false;
  return true;
}

static double gap_of(const Guide *guide, const Trial *trial) {
  return !trial->measured ? seed_gap : isfinite(trial->seconds) ? log(trial->seconds / guide->best) : failure_gap;
}

/* One option of one of a trial's decisions. */
typedef struct {
  Trial *parent;
  int answer, alternative;
  double score;
} Move;
typedef LIST(Move) MoveList;

static Change change_of(Move move) {
  const Answers *answers = &move.parent->answers;
  Answer answer = answers->answers.items[move.answer];
  return (Change){answer, move.parent->contexts[move.answer], answers->alternatives.items[answer.first + answer.chosen],
                  answers->alternatives.items[move.alternative]};
}

/* On a detour, the leaders of the other structures get a turn: their seeds may be further from their best. */
static void list_moves(Arena *arena, Guide *guide, Trial *parent, bool detour, MoveList *moves) {
  double gap = gap_of(guide, parent);
  if (detour && (gap <= 0 || gap > detour_gap || !leads_structure(guide, parent)))
    return;
  FOR_EACH (answer, parent->answers.answers) {
    const int *turns = table_find(&guide->turns, answer.key);
    for (int alternative = answer.first; alternative < answer.first + answer.count; alternative++) {
      if (parent->tried[alternative] || (detour && is_structural(answer.topic)))
        continue;
      Move move = {parent, answer_index, alternative, 0};
      Change change = change_of(move);
      Forecast forecast = beliefs_forecast(&guide->beliefs, &change);
      forecast.mean += (detour ? 0.2 : 1) * gap;
      /* The beliefs may be wrong about any decision, so all get their turns. */
      move.score =
          expected_improvement(forecast) * (1 + 0.3 * random_f64(&guide->random)) / (1 + 0.5 * (turns ? *turns : 0));
      PUSH(arena, moves, move);
    }
  }
}

static int compare_moves(const void *a, const void *b) {
  double first = ((const Move *)a)->score, second = ((const Move *)b)->score;
  return (first < second) - (first > second);
}

static MoveList rank_moves(Arena *arena, Guide *guide, bool detour) {
  MoveList moves = {0};
  if (guide->seed)
    list_moves(arena, guide, guide->seed, detour, &moves);
  FOR_EACH (trial, guide->pool)
    list_moves(arena, guide, trial, detour, &moves);
  if (moves.count)
    qsort(moves.items, (size_t)moves.count, sizeof(Move), compare_moves);
  return moves;
}

/* Adds the trial that makes these moves, which share their parent, to the batch. NULL if its plan is not new. */
static Trial *add_trial(Guide *guide, MoveList moves) {
  Trial *trial = guide_adopt(guide);
  const Answers *inherited = &moves.items[0].parent->answers;
  uint64_t hash = 0;
  FOR_EACH (answer, inherited->answers) {
    int chosen = answer.first + answer.chosen;
    FOR_EACH (move, moves) {
      const Answer *changed = &inherited->answers.items[move.answer];
      bool afresh = is_structural(changed->topic) && answer_index > move.answer && answer.subject == changed->subject;
      chosen = answer_index == move.answer ? move.alternative : afresh ? answer.first : chosen;
    }
    if (chosen == answer.first)
      continue;
    PUSH(trial->arena, &trial->plan.pins, inherited->alternatives.items[chosen].pin);
    hash += pin_hash(0, LAST(trial->plan.pins));
  }
  bool *planned = table_enter(&guide->planned, hash);
  if (*planned) {
    guide_drop(guide, trial);
    return NULL;
  }
  *planned = true;
  PUSH(guide->arena, &guide->batch, trial);
  return trial;
}

static void add_move(Guide *guide, Move move) {
  move.parent->tried[move.alternative] = true;
  Change change = change_of(move);
  ++*(int *)table_enter(&guide->turns, change.answer.key);
  Trial *trial = add_trial(guide, (MoveList){&move, 1, 1});
  if (trial && move.parent->measured && isfinite(move.parent->seconds)) {
    trial->parent_seconds = move.parent->seconds;
    trial->change = change;
  }
}

/* Of one decision's other options, the one that comes out best in a draw from the beliefs. */
static Move draw_move(Guide *guide, Trial *parent) {
  int index = (int)random_below(&guide->random, parent->answers.answers.count);
  Answer answer = parent->answers.answers.items[index];
  Move best = {parent, index, answer.first + answer.chosen, INFINITY};
  for (int alternative = answer.first; alternative < answer.first + answer.count; alternative++) {
    Move move = {parent, index, alternative, 0};
    Change change = change_of(move);
    Forecast forecast = beliefs_forecast(&guide->beliefs, &change);
    move.score = forecast.mean + sqrt(forecast.variance) * (4 * random_f64(&guide->random) - 2);
    best = alternative != answer.first + answer.chosen && move.score < best.score ? move : best;
  }
  return best;
}

static void add_leap(Guide *guide) {
  enum { RIVALS = 4, MOST_MOVES = 5 };
  Trial *parent = guide->seed;
  for (int rival = 0; rival < RIVALS && guide->pool.count > 0; rival++) {
    Trial *other = guide->pool.items[random_below(&guide->random, guide->pool.count)];
    parent = !parent || gap_of(guide, other) < gap_of(guide, parent) ? other : parent;
  }
  if (!parent || parent->answers.answers.count == 0)
    return;
  Move moves[MOST_MOVES];
  int count = 2 + (int)random_below(&guide->random, MOST_MOVES - 1);
  for (int index = 0; index < count; index++)
    moves[index] = draw_move(guide, parent);
  add_trial(guide, (MoveList){moves, count, count});
}

static void fill_batch(Guide *guide) {
  Arena *scratch = arena_create();
  int size = 1 + guide->out.count / TRIALS_PER_BATCHED, turn = ++guide->batches;
  for (int detour = turn > 2 * DETOUR_PERIOD && turn % DETOUR_PERIOD == 0; detour >= 0 && !guide->batch.count;
       detour--) {
    MoveList moves = rank_moves(scratch, guide, detour);
    for (int index = 0; index < moves.count && guide->batch.count < (size + 1) / 2; index++)
      add_move(guide, moves.items[index]);
  }
  for (int leaps = 0; size > 1 && guide->batch.count < size && leaps < 4 * size && guide->barren < MOST_BARREN; leaps++)
    add_leap(guide);
  for (int low = 0, high = guide->batch.count - 1; low < high; low++, high--) {
    Trial *first = guide->batch.items[low];
    guide->batch.items[low] = guide->batch.items[high];
    guide->batch.items[high] = first;
  }
  arena_destroy(scratch);
}

Trial *guide_next(Guide *guide) {
  if (!guide->seeded)
    return guide_adopt(guide);
  /* From the untouched kernel, each nest can be tuned even if the seed fails as a whole. */
  if (!guide->tried_idle && guide->pool.count > 0) {
    Trial *trial = guide_adopt(guide);
    trial->plan.kind = PLAN_IDLE;
    guide->tried_idle = true;
    return trial;
  }
  if (guide->batch.count == 0)
    fill_batch(guide);
  return guide->batch.count ? guide->batch.items[--guide->batch.count] : NULL;
}

/* The slowest trial that is neither among the very best nor a structure's leader goes first. */
static void trim_pool(Guide *guide) {
  Trial *worst = NULL;
  bool worst_protected = true;
  FOR_EACH (trial, guide->pool) {
    int rank = 0;
    FOR_EACH (other, guide->pool)
      rank += beats(other, trial);
    bool protected = rank < ELITE_SIZE || leads_structure(guide, trial);
    if (!worst || (protected == worst_protected ? !beats(trial, worst) : worst_protected)) {
      worst = trial;
      worst_protected = protected;
    }
  }
  if (guide->pool.count > POOL_SIZE)
    guide_drop(guide, worst);
}

void guide_report(Guide *guide, Trial *trial, double seconds) {
  delist(guide, trial);
  guide->seeded = trial->measured = true;
  trial->seconds = isnan(seconds) ? INFINITY : fmax(seconds, 1e-12);
  enlist(guide, trial);
  guide->best = fmin(guide->best, trial->seconds);
  if (!isnan(trial->parent_seconds))
    beliefs_learn(&guide->beliefs, &trial->change, trial->seconds / trial->parent_seconds);
  trim_pool(guide);
}

const Answers *guide_best(const Guide *guide, double *seconds) {
  *seconds = guide->best;
  FOR_EACH (trial, guide->pool)
    if (trial->seconds == guide->best && isfinite(guide->best))
      return &trial->answers;
  return NULL;
}
