#include "search/belief.h"

#include <math.h>

static const double noise_deviation = 0.04;
static const double least_share = 0.01;
static const double prior_weight = 2; /* in results */
static const double largest_effect = 1.5;

/* How much an option is expected to differ from its estimate, where the decision bears on the whole kernel. */
static const double spreads[TOPIC_COUNT] = {
    [TOPIC_STRUCTURE] = 0.35, [TOPIC_FUSION] = 0.3, [TOPIC_PLACEMENT] = 0.5, [TOPIC_LAYOUT] = 0.15,
    [TOPIC_DETAIL] = 0.04,    [TOPIC_LICM] = 0.02,  [TOPIC_TILE] = 0.07,     [TOPIC_JAM] = 0.1,
    [TOPIC_UNROLL] = 0.06,    [TOPIC_WIDTH] = 0.05,
};

/* What an option adds, beyond its estimate, in units of its decision's spread. */
typedef struct {
  double mean, certainty; /* the variance is 1 - certainty */
} Effect;

/* What changing one decision has done so far. It corrects both the estimates and the loop's estimated share. */
typedef struct {
  int results;
  double surprise, squares; /* sums over the results, in units of the decision's usual spread */
} History;

Beliefs beliefs_create(Arena *arena) {
  return (Beliefs){{.arena = arena, .value_bytes = sizeof(Effect)}, {.arena = arena, .value_bytes = sizeof(History)}};
}

uint64_t pin_hash(uint64_t context, Pin pin) {
  return hash_combine(hash_combine(context, pin.key), pin.word + (uint64_t)pin.number);
}

static double spread_of(const Change *change) {
  return spreads[change->answer.topic] * fmax(change->answer.share, least_share);
}

static Effect effect_of(const Beliefs *beliefs, uint64_t context, Alternative option) {
  const Effect *effect = table_find(&beliefs->effects, pin_hash(context, option.pin));
  return effect ? *effect : (Effect){0};
}

/* Estimates are rough, so they count for less than their face value. Those of structures are little more than ranks. */
static double estimate_of(const Change *change) {
  double trust = change->answer.topic == TOPIC_STRUCTURE ? 0.5 : 0.8;
  return log1p(change->answer.share * expm1(trust * (change->to.estimate - change->from.estimate)));
}

Forecast beliefs_forecast(const Beliefs *beliefs, const Change *change) {
  double spread = spread_of(change), estimate = estimate_of(change);
  const History *known = table_find(&beliefs->histories, change->answer.key);
  History history = known ? *known : (History){0};
  Effect before = effect_of(beliefs, change->context, change->from);
  Effect after = effect_of(beliefs, change->context, change->to);
  /* An option that was never measured is taken to be like those of its decision that were, unless it is a structure. */
  double unknown = 1 - after.certainty, likeness = change->answer.topic == TOPIC_STRUCTURE ? 0 : unknown;
  double bias = likeness * fmax(0, history.surprise) / (prior_weight + history.results);
  double scale = (prior_weight + history.squares) / (prior_weight + history.results);
  return (Forecast){estimate + spread * (after.mean - before.mean + bias),
                    spread * spread * scale * (1.1 - before.certainty + unknown) + 0.2 * unknown * estimate * estimate};
}

/* A Kalman update of the two options that were swapped. */
void beliefs_learn(Beliefs *beliefs, const Change *change, double ratio) {
  double observed = fmax(-largest_effect, fmin(largest_effect, log(ratio)));
  double spread = spread_of(change);
  double surprise = (observed - estimate_of(change)) / spread;
  double noise = noise_deviation * noise_deviation / spread / spread;
  Effect *before = table_enter(&beliefs->effects, pin_hash(change->context, change->from.pin));
  Effect *after = table_enter(&beliefs->effects, pin_hash(change->context, change->to.pin));
  double error = surprise - (after->mean - before->mean);
  double variance = 2.1 - before->certainty - after->certainty + noise;
  for (int sign = -1; sign <= 1; sign += 2) {
    Effect *effect = sign < 0 ? before : after;
    double gain = (1 - effect->certainty) / variance;
    effect->mean += sign * gain * error;
    effect->certainty += gain * (1 - effect->certainty);
  }
  /* A disaster says little about how much there is to gain, so it counts no more than a usual loss. */
  History *history = table_enter(&beliefs->histories, change->answer.key);
  surprise = fmin(surprise, 1.5);
  history->surprise += surprise;
  history->squares += fmin(100, fmax(0, surprise * surprise - noise) / 2);
  history->results++;
}

/* The Gaussian's tail is made heavy, so that the unlikeliest changes are still in order. */
double expected_improvement(Forecast forecast) {
  double deviation = sqrt(forecast.variance);
  double z = -forecast.mean / deviation;
  double gaussian = z * 0.5 * erfc(-z / M_SQRT2) + exp(-0.5 * z * z) / sqrt(2 * M_PI);
  return deviation * (gaussian + 0.01 / (1 + z * z));
}
