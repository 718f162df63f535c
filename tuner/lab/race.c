#include "tuner/lab/race.h"

#include <math.h>

/* Short turns make for many rounds, and so for a fair share of every disturbance. */
static const double turn_seconds = 0.008;

bool entrant_finished(const Entrant *entrant) {
  return entrant->result.outcome == OUTCOME_OK && entrant->round_count > 0;
}

static bool take_turn(Lab *lab, Entrant *entrant, RaceOptions options) {
  Effort effort = options.limits ? *options.limits : (Effort){.limit = INFINITY, .compile_limit = INFINITY};
  effort.seconds = turn_seconds;
  effort.best = INFINITY;
  effort.keep = true;
  effort.count = options.count;
  Result result;
  if (!lab_perform(lab, ACTION_TIME, entrant->steps, effort, &result))
    return false;
  if (result.outcome != OUTCOME_OK) {
    entrant->result = result;
    entrant->out = true;
    return true;
  }
  double earlier = (double)entrant->result.timing.runs, now = (double)result.timing.runs;
  for (int i = 0; i < COUNTER_COUNT; i++)
    result.counts[i] = (entrant->result.counts[i] * earlier + result.counts[i] * now) / (earlier + now);
  entrant->rounds[entrant->round_count++] = result.timing.seconds;
  Timing usual = timing_of(entrant->rounds, entrant->round_count);
  entrant->usual = usual.seconds;
  result.timing.seconds = entrant->rounds[0];
  result.timing.spread = entrant->round_count > 1 ? usual.spread : result.timing.spread;
  result.timing.runs = (int64_t)(earlier + now);
  entrant->result = result;
  return true;
}

/* The margin narrows as the evidence grows. An entrant is judged by its best round, the leader by its usual one. */
static int drop_stragglers(Entrant *entrants, int count, int rounds) {
  double lead = INFINITY, margin = rounds < 3 ? INFINITY : 1 + 0.3 / rounds;
  for (int i = 0; i < count; i++)
    if (!entrants[i].out)
      lead = fmin(lead, entrants[i].usual);
  int left = 0;
  for (Entrant *entrant = entrants; entrant < entrants + count; entrant++) {
    entrant->out = entrant->out || (!entrant->stays && entrant->rounds[0] > margin * lead);
    left += !entrant->out;
  }
  return left;
}

void race_run(Lab *lab, Entrant *entrants, int count, RaceOptions options) {
  enum { ENOUGH_ALONE = 9 }; /* rounds that give a spread, once there is nobody left to beat */
  double end = INFINITY;
  for (int round = 0; round < MAX_ROUNDS; round++) {
    double start = clock_seconds();
    for (int i = 0; i < count; i++) {
      Entrant *entrant = &entrants[round % 2 ? count - 1 - i : i];
      entrant->out |= round == 0 && i >= count - options.optional && clock_seconds() > (start + options.end) / 2;
      if (!entrant->out && !take_turn(lab, entrant, options))
        return;
    }
    double now = clock_seconds();
    end = round == 0 ? fmin(now + options.seconds, options.end) : end;
    int left = drop_stragglers(entrants, count, round + 1);
    if (left == 0 || (left == 1 && count > 1 && round >= ENOUGH_ALONE) ||
        (round > 0 && round + 1 >= options.least_rounds && now + (now - start) > end))
      return;
  }
}
