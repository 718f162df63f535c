#include "search/parts.h"

#include "ir/random.h"
#include "search/belief.h"

#include <math.h>

static const double heaviest_share = 0.85; /* beyond which the other nests are not worth a sweep */
static const double least_gain = 0.02;     /* that putting the best versions together must promise */
static const double least_part_share = 0.002;
enum { MOST_SWEEPS_IN_A_ROW = 7, SWEEPS_PER_ASSEMBLY = 3 };

struct Parts {
  Arena *arena;
  Table guides;   /* by part */
  Table measured; /* by a part's answers */
  uint64_t random;
  uint64_t assembled; /* the answers that were last put together */
  int unassembled;    /* sweeps since then */
  int sweeps;         /* since the whole kernel's turn */
  double boldness;    /* the chance that a nest of average weight changes. One failure spoils a whole sweep */
};

typedef struct {
  Part part;
  Guide *guide;
  Trial *trial; /* NULL once it is settled */
} Attempt;

struct Sweep {
  LIST(Attempt) attempts;
};

Parts *parts_create(Arena *arena, uint64_t seed) {
  Parts *parts = NEW(arena, Parts);
  *parts = (Parts){.arena = arena,
                   .guides = {.arena = arena, .value_bytes = sizeof(Guide *)},
                   .measured = {.arena = arena, .value_bytes = sizeof(bool)},
                   .random = seed,
                   .boldness = 2};
  return parts;
}

static uint64_t part_key(Part part) {
  return hash_combine((uint64_t)part.first, (uint64_t)part.count);
}

/* The first answer about each part. */
static NumberList part_starts(Arena *arena, const Answers *answers) {
  NumberList starts = {0};
  FOR_EACH (answer, answers->answers)
    if (answer.part.count && (!starts.count || answers->answers.items[LAST(starts)].part.first != answer.part.first))
      PUSH(arena, &starts, answer_index);
  return starts;
}

bool answers_have_parts(const Answers *answers) {
  FOR_EACH (answer, answers->answers)
    if (answer.part.count && answer.part.first != LAST(answers->answers).part.first)
      return true;
  return false;
}

/* As if the part that starts there were the whole kernel. */
static Answers answers_of_part(Arena *arena, const Answers *answers, int64_t start) {
  Answers own = {0};
  Part part = answers->answers.items[start].part;
  double whole = 0;
  for (int64_t index = start; index < answers->answers.count; index++) {
    Answer answer = answers->answers.items[index];
    if (part_key(answer.part) != part_key(part))
      break;
    for (int option = 0; option < answer.count; option++)
      PUSH(arena, &own.alternatives, answers->alternatives.items[answer.first + option]);
    answer.first = own.alternatives.count - answer.count;
    whole = fmax(whole, answer.share);
    answer.share /= whole;
    PUSH(arena, &own.answers, answer);
  }
  return own;
}

static Guide *guide_of(Parts *parts, Part part) {
  Guide **guide = table_enter(&parts->guides, part_key(part));
  return *guide = *guide ? *guide : guide_create(parts->arena, random_bits(&parts->random));
}

static uint64_t answers_hash(const Answers *answers) {
  uint64_t hash = 0;
  FOR_EACH (answer, answers->answers)
    hash = pin_hash(hash, answer_pin(answers, &answer));
  return hash;
}

static Trial *take_trial(Sweep *sweep, Part part) {
  for (int index = 0; sweep && index < sweep->attempts.count; index++) {
    Attempt *attempt = &sweep->attempts.items[index];
    Trial *trial = attempt->trial;
    if (part_key(attempt->part) == part_key(part)) {
      attempt->trial = NULL;
      return trial;
    }
  }
  return NULL;
}

static void report_part(Parts *parts, Sweep *sweep, const Answers *own, Laps laps) {
  Part part = own->answers.items[0].part;
  double seconds = 0;
  for (int nest = part.first; nest < part.first + part.count && nest < laps.count; nest++)
    seconds += laps.items[nest];
  bool *measured = table_enter(&parts->measured, hash_combine(part_key(part), answers_hash(own)));
  if (*measured || seconds <= 0)
    return;
  *measured = true;
  Guide *guide = guide_of(parts, part);
  Trial *trial = take_trial(sweep, part);
  trial = trial ? trial : guide_adopt(guide);
  guide_record(guide, trial, own);
  guide_report(guide, trial, seconds);
}

void parts_report(Parts *parts, Sweep *sweep, const Answers *answers, Laps laps) {
  Arena *scratch = arena_create();
  NumberList starts = laps.count ? part_starts(scratch, answers) : (NumberList){0};
  FOR_EACH (start, starts) {
    Answers own = answers_of_part(scratch, answers, start);
    report_part(parts, sweep, &own, laps);
  }
  arena_destroy(scratch);
  if (!sweep)
    return;
  FOR_EACH (attempt, sweep->attempts)
    if (attempt.trial)
      guide_drop(attempt.guide, attempt.trial);
  if (answers)
    parts->boldness = laps.count ? fmin(2 * parts->boldness, 2) : fmax(parts->boldness / 2, 0.1);
}

/* One part of the best candidate, and the best that is known of it. */
typedef struct {
  Part part;
  const Answers *best;
  double seconds;
} Standing;
typedef LIST(Standing) StandingList;

static void pin_answers(Arena *arena, const Answers *answers, bool of_parts, PinList *pins) {
  FOR_EACH (answer, answers->answers)
    if (answer.chosen != 0 && (answer.part.count > 0) == of_parts)
      PUSH(arena, pins, answer_pin(answers, &answer));
}

static StandingList list_standings(Parts *parts, Arena *arena, const Answers *whole) {
  StandingList standings = {0};
  NumberList starts = part_starts(arena, whole);
  FOR_EACH (start, starts) {
    Standing standing = {whole->answers.items[start].part, NULL, 0};
    if (!(standing.best = guide_best(guide_of(parts, standing.part), &standing.seconds))) {
      Answers own = answers_of_part(arena, whole, start);
      standing = (Standing){standing.part, CLONE(arena, Answers, &own), 0};
    }
    PUSH(arena, &standings, standing);
  }
  return standings;
}

/* False if the best versions are what was put together last time. */
static bool assemble(Parts *parts, Arena *arena, StandingList standings, Plan *plan) {
  uint64_t hash = 0;
  FOR_EACH (standing, standings)
    hash = hash_combine(hash, answers_hash(standing.best));
  if (hash == parts->assembled)
    return false;
  parts->assembled = hash;
  parts->unassembled = 0;
  FOR_EACH (standing, standings)
    pin_answers(arena, standing.best, true, &plan->pins);
  return true;
}

/* The idle plan of a nest is the same as its pin of NONE, which is among its moves anyway. */
static Trial *next_move(Guide *guide) {
  Trial *trial = guide_next(guide);
  if (!trial || trial_plan(trial).kind != PLAN_IDLE)
    return trial;
  guide_drop(guide, trial);
  return guide_next(guide);
}

static void add_attempts(Parts *parts, Arena *arena, StandingList standings, double total, Sweep *sweep, Plan *plan) {
  FOR_EACH (standing, standings) {
    double share = standing.seconds / total;
    bool changes = share > least_part_share && random_f64(&parts->random) < parts->boldness * share * standings.count;
    Guide *guide = guide_of(parts, standing.part);
    Trial *trial = changes ? next_move(guide) : NULL;
    if (!trial) {
      pin_answers(arena, standing.best, true, &plan->pins);
      continue;
    }
    PUSH(arena, &sweep->attempts, (Attempt){standing.part, guide, trial});
    PinList pins = trial_plan(trial).pins;
    FOR_EACH (pin, pins)
      PUSH(arena, &plan->pins, pin);
  }
}

Sweep *parts_next(Parts *parts, Arena *arena, const Guide *whole, Plan *plan) {
  double best = 0, total = 0, heaviest = 0;
  const Answers *answers = guide_best(whole, &best);
  if (!answers || !answers_have_parts(answers))
    return NULL;
  StandingList standings = list_standings(parts, arena, answers);
  FOR_EACH (standing, standings) {
    total += standing.seconds;
    heaviest = fmax(heaviest, standing.seconds);
  }
  if (heaviest >= heaviest_share * total || parts->sweeps++ >= fmin(ceil(total / heaviest), MOST_SWEEPS_IN_A_ROW)) {
    parts->sweeps = 0;
    return NULL;
  }
  Sweep *sweep = NEW(arena, Sweep);
  *plan = (Plan){.kind = PLAN_SEED};
  pin_answers(arena, answers, false, &plan->pins);
  /* With many nests every sweep improves some, so they are not put together each time. */
  if (parts->unassembled++ >= SWEEPS_PER_ASSEMBLY && total < (1 - least_gain) * best &&
      assemble(parts, arena, standings, plan))
    return sweep;
  add_attempts(parts, arena, standings, total, sweep, plan);
  return sweep->attempts.count ? sweep : NULL;
}
