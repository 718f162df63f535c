/* The finalists of a tuning, and their race. */
#include "tuner/lab/race.h"
#include "tuner/tuning/tuning.h"

#include <math.h>
#include <string.h>

static const double race_share = 0.12; /* of the budget */
static const double duel_seconds = 0.15;
/* To displace the baseline or an earlier schedule, a candidate must be this much faster. */
static const double race_margin = 1.01;

bool shortlist_admits(const Shortlist *list, double seconds) {
  return list->count < SHORTLIST_SIZE || seconds < seconds_of(&LAST(*list));
}

void shortlist_add(Shortlist *list, const Contender *contender) {
  if (!shortlist_admits(list, seconds_of(contender)))
    return;
  list->count += list->count < SHORTLIST_SIZE;
  int place = list->count - 1;
  for (; place > 0 && seconds_of(contender) < seconds_of(&list->items[place - 1]); place--)
    list->items[place] = list->items[place - 1];
  list->items[place] = *contender;
}

Contender shortlist_take_fastest(Shortlist *list) {
  Contender fastest = list->items[0];
  memmove(list->items, list->items + 1, sizeof fastest * (size_t)--list->count);
  return fastest;
}

static int current_period(const Tuning *tuning) {
  return (int)fmin(PERIOD_COUNT * (clock_seconds() - tuning->start) / (tuning->end - tuning->start), PERIOD_COUNT - 1);
}

bool period_admits(const Tuning *tuning, double seconds) {
  const Contender *leader = &tuning->period_leaders[current_period(tuning)];
  return leader->steps.count == 0 || seconds < seconds_of(leader);
}

void period_add(Tuning *tuning, const Contender *contender) {
  if (period_admits(tuning, seconds_of(contender)))
    tuning->period_leaders[current_period(tuning)] = *contender;
}

double race_end(const Tuning *tuning) {
  return tuning->end - floors_seconds(tuning, tuning->end);
}

/* Enough for some tens of rounds, if the budget allows. */
double final_seconds(const Tuning *tuning) {
  /* Each turn on a GPU also fetches the results, and compares them. */
  double turn = 1.3 * seconds_of(&tuning->best) + (tuning->gpu.name ? 0.02 : 0.01);
  return tuning->finalists.count == 0
             ? 0
             : fmin(race_share * (tuning->end - tuning->start), 0.5 + 30 * SHORTLIST_SIZE * turn);
}

/* One cold turn says less than the search's own times do. */
static bool is_well_timed(const Entrant *entrant) {
  return entrant_finished(entrant) && entrant->round_count >= 2;
}

bool duel_with_best(Tuning *tuning, Contender *pretender, Effort limits) {
  Entrant entrants[] = {{.steps = tuning->best.steps}, {.steps = pretender->steps}};
  race_run(tuning->lab, entrants, COUNT_OF(entrants),
           (RaceOptions){duel_seconds, .end = tuning->end, .limits = &limits});
  if (result_is_bug(&entrants[1].result))
    pretender->result = entrants[1].result;
  if (!is_well_timed(&entrants[0]) || !is_well_timed(&entrants[1]))
    return false;
  double best = entrants[0].result.timing.seconds;
  if (entrants[1].result.timing.seconds * race_margin < best)
    return true;
  /* In a quiet spell, every candidate would otherwise ask for a duel. */
  tuning->best.result.timing.seconds = fmin(seconds_of(&tuning->best), best);
  if (tuning->kept_earlier)
    tuning->earlier = tuning->best;
  tuning_set_best(tuning, &tuning->best, tuning->kept_earlier);
  return false;
}

typedef LIST(Entrant) EntrantList;

/* The index of the entrant with the contender's code. */
static int enter(Arena *arena, EntrantList *entrants, const Contender *contender) {
  FOR_EACH (entrant, *entrants)
    if (entrant.result.code == contender->result.code)
      return entrant_index;
  PUSH(arena, entrants, (Entrant){.steps = contender->steps, .result.code = contender->result.code});
  return entrants->count - 1;
}

/* Those that may yet beat the best, as many as a race of `seconds` has time for. The fastest finalists and the latest
 * leaders come first, in turns. */
static void enter_hopefuls(const Tuning *tuning, EntrantList *entrants, double seconds) {
  double best = seconds_of(&tuning->best), room = seconds / (3 * best);
  for (int place = 0; place < SHORTLIST_SIZE; place++) {
    const Contender *finalist = place < tuning->finalists.count ? &tuning->finalists.items[place] : NULL;
    const Contender *leader = place < PERIOD_COUNT ? &tuning->period_leaders[PERIOD_COUNT - 1 - place] : NULL;
    if (entrants->count < room && finalist && seconds_of(finalist) < 1.25 * best)
      enter(tuning->arena, entrants, finalist);
    if (entrants->count < room && leader && leader->steps.count > 0 && seconds_of(leader) < 2 * best)
      enter(tuning->arena, entrants, leader);
  }
}

/* Among those with fresh times, which the best so far has if the race has gone anywhere. */
static void crown(Tuning *tuning, EntrantList entrants, int baseline, int earlier) {
  double least = INFINITY;
  if (baseline < 0 && !tuning->gpu.name)
    least = seconds_of(&tuning->baseline) / race_margin;
  tuning->best = tuning->baseline;
  tuning->kept_earlier = false;
  FOR_EACH (entrant, entrants) {
    bool defends = entrant_index == baseline || entrant_index == earlier;
    double seconds = entrant.result.timing.seconds / (defends ? race_margin : 1);
    if (entrant_finished(&entrant) && seconds < least) {
      least = seconds;
      tuning->kept_earlier = entrant_index == earlier;
      tuning->best = tuning->kept_earlier ? tuning->earlier : (Contender){.steps = entrant.steps};
      tuning->best.result = entrant.result;
    }
  }
}

bool final_race(Tuning *tuning, Diagnostic *diagnostic) {
  Arena *arena = tuning->arena;
  double seconds = fmin(final_seconds(tuning), race_end(tuning) - clock_seconds()), best = seconds_of(&tuning->best);
  /* A search that ended early needs no race longer than itself. */
  seconds = fmin(seconds, 0.2 + fmax(race_share * (clock_seconds() - tuning->start), 30 * best));
  EntrantList entrants = {0};
  enter(arena, &entrants, &tuning->best);
  int earlier = tuning->has_earlier ? enter(arena, &entrants, &tuning->earlier) : -1, baseline = -1;
  if (!tuning->gpu.name && !tuning->baseline_estimated &&
      seconds_of(&tuning->baseline) < fmax(1.5 * best, seconds / 20))
    baseline = enter(arena, &entrants, &tuning->baseline);
  int required = entrants.count;
  enter_hopefuls(tuning, &entrants, seconds);
  lab_set_deadline(tuning->lab, tuning->end);
  RaceOptions options = {seconds, race_end(tuning), .optional = entrants.count - required, .count = true};
  race_run(tuning->lab, entrants.items, entrants.count, options);
  bool conclusive = true;
  FOR_EACH (entrant, entrants) {
    if (entrant.result.outcome == OUTCOME_OK) {
      conclusive = conclusive && (entrant_index >= required || is_well_timed(&entrant));
      entrants.items[entrant_index].round_count = is_well_timed(&entrant) ? entrant.round_count : 0;
    } else if (!result_is_bug(&entrant.result)) {
      conclusive = conclusive && entrant_index >= required;
    } else {
      if (!tuning_record(tuning, steps_encode(arena, entrant.steps), &entrant.result, diagnostic))
        return false;
    }
  }
  if (conclusive && baseline >= 0 && entrant_finished(&entrants.items[baseline]))
    tuning->baseline.result = entrants.items[baseline].result;
  if (conclusive || result_is_bug(&entrants.items[0].result))
    crown(tuning, entrants, baseline, earlier);
  return !tuning->gpu.name || tuning->best.steps.count > 0 ||
         fail(diagnostic, FAILURE_INTERNAL, NOWHERE, "the GPU's best candidate failed when it ran again: %s",
              entrants.items[0].result.diagnostic.message);
}
