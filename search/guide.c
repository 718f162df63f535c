#include "search/guide.h"

#include "ir/random.h"
#include "ir/text.h"
#include "search/table.h"

#include <math.h>

enum { POOL_SIZE = 24, ELITE_SIZE = 8, DETOUR_PERIOD = 6 };

/* Times are compared by the logarithm of their ratio. */
static const double NOISE = 0.04;
static const double FAILURE_GAP = 1.0; /* a failure's neighbours count as this far behind the best */
static const double DETOUR_GAP = 0.7;  /* a structure further behind gets no turns of its own */
static const double LEAST_SHARE = 0.01;
static const double PRIOR_WEIGHT = 2; /* in results */
static const double LARGEST_EFFECT = 1.5;

/* How much an option is expected to differ from its estimate, where the decision bears on the whole kernel. */
static const double spreads[TOPIC_COUNT] = {
    [TOPIC_STRUCTURE] = 0.35, [TOPIC_FUSION] = 0.3, [TOPIC_PLACEMENT] = 0.5, [TOPIC_LAYOUT] = 0.15,
    [TOPIC_DETAIL] = 0.04,    [TOPIC_LICM] = 0.02,  [TOPIC_TILE] = 0.07,     [TOPIC_JAM] = 0.1,
    [TOPIC_UNROLL] = 0.06,    [TOPIC_WIDTH] = 0.05,
};

/* An answer that differs from the seed's. */
typedef struct {
  uint64_t key, word;
  int64_t number;
} Pin;

/* One option of one of a trial's decisions. */
typedef struct {
  Pin pin;
  uint64_t effect; /* its key in the model */
  double estimate; /* the logarithm of its cost */
  bool tried;
} Move;

typedef struct {
  uint64_t subject, key;
  Topic topic;
  double share;
  LIST(Move) moves;
  int chosen;
} Answer;

struct Trial {
  Arena *arena;
  LIST(Pin) pins;
  bool idle; /* answers NONE wherever it can */
  LIST(Answer) answers;
  uint64_t structure;
  bool measured;
  double seconds;

  /* The move that made it. The parent may have left the pool by the time that the result arrives. */
  double parent_seconds; /* NAN unless that was a finite measurement */
  Answer changed;        /* without its moves */
  Move from, to;
};

/* What an option adds, beyond its estimate, in units of its decision's spread. */
typedef struct {
  double mean, certainty; /* the variance is 1 - certainty */
} Effect;

/* What the moves of one decision have done so far. It corrects both the estimates and the loop's estimated share. */
typedef struct {
  int moves;
  int results;
  double surprise, squares; /* sums over the results, in units of the decision's usual spread */
} History;

struct Guide {
  Arena *arena;
  LIST(Trial *) trials; /* the pool, and those that are out */
  Table effects, histories;
  uint64_t random;
  int turn;
  bool reported, tried_idle;
  double best;
};

static void guide_release(void *object) {
  FOR_EACH (trial, ((Guide *)object)->trials)
    arena_destroy(trial->arena);
}

Guide *guide_create(Arena *arena, uint64_t seed) {
  Guide *guide = NEW(arena, Guide);
  *guide = (Guide){.arena = arena,
                   .effects = {.arena = arena, .value_bytes = sizeof(Effect)},
                   .histories = {.arena = arena, .value_bytes = sizeof(History)},
                   .random = seed,
                   .best = INFINITY};
  arena_defer(arena, guide_release, guide);
  return guide;
}

static Trial *trial_create(Guide *guide) {
  Arena *arena = arena_create();
  Trial *trial = NEW(arena, Trial);
  *trial = (Trial){.arena = arena, .parent_seconds = NAN};
  PUSH(guide->arena, &guide->trials, trial);
  return trial;
}

void guide_drop(Guide *guide, Trial *trial) {
  int kept = 0;
  FOR_EACH (other, guide->trials)
    if (other != trial)
      guide->trials.items[kept++] = other;
  guide->trials.count = kept;
  arena_destroy(trial->arena);
}

static Pin pin_of(const Decision *decision, Option option) {
  return option.word ? (Pin){decision->key, .word = string_hash(option.word)}
                     : (Pin){decision->key, .number = option.number};
}

/* A pinned size that is no longer on offer gives way to the nearest. */
static int pinned_option(const Decision *decision, Pin pin) {
  int nearest = 0;
  FOR_EACH (option, decision->options) {
    if (pin_of(decision, option).word != pin.word)
      continue;
    if (option.word)
      return option_index;
    if (size_distance(option.number, pin.number) < size_distance(decision->options.items[nearest].number, pin.number))
      nearest = option_index;
  }
  return nearest;
}

static int choose_pinned(void *context, const Decision *decision) {
  const Trial *trial = context;
  FOR_EACH (pin, trial->pins)
    if (pin.key == decision->key)
      return pinned_option(decision, pin);
  FOR_EACH (option, decision->options)
    if (trial->idle && strings_equal(option.word, NONE))
      return option_index;
  return 0;
}

Chooser trial_chooser(Trial *trial) {
  return (Chooser){choose_pinned, trial};
}

static bool is_structural(Topic topic) {
  return topic <= TOPIC_PLACEMENT;
}

static uint64_t effect_key(uint64_t context, Pin pin) {
  return hash_combine(hash_combine(context, pin.key), pin.word + (uint64_t)pin.number);
}

void trial_record(Trial *trial, DecisionList decisions) {
  uint64_t subject = 0;
  uint64_t context = 0; /* what an option does depends on the structure chosen for its loop */
  FOR_EACH (decision, decisions) {
    if (decision.subject != subject)
      context = 0;
    subject = decision.subject;
    Answer answer = {.subject = subject,
                     .key = decision.key,
                     .topic = decision.topic,
                     .share = decision.share,
                     .chosen = decision.chosen};
    FOR_EACH (option, decision.options) {
      Pin pin = pin_of(&decision, option);
      uint64_t effect = effect_key(context, pin);
      PUSH(trial->arena, &answer.moves, (Move){pin, effect, log(option.cost), option_index == decision.chosen});
    }
    if (is_structural(decision.topic)) {
      context = effect_key(context, pin_of(&decision, decision.options.items[decision.chosen]));
      trial->structure = hash_combine(trial->structure, context);
    }
    PUSH(trial->arena, &trial->answers, answer);
  }
}

static double spread_of(const Answer *answer) {
  return spreads[answer->topic] * fmax(answer->share, LEAST_SHARE);
}

static History history_of(const Guide *guide, const Answer *answer) {
  const History *history = table_find(&guide->histories, answer->key);
  return history ? *history : (History){0};
}

static Effect effect_of(const Guide *guide, const Move *move) {
  const Effect *effect = table_find(&guide->effects, move->effect);
  return effect ? *effect : (Effect){0};
}

/* Estimates are rough, so they count for less than their face value. */
static double estimate_of(const Answer *answer, const Move *from, const Move *to) {
  return log1p(answer->share * expm1(0.8 * (to->estimate - from->estimate)));
}

typedef struct {
  double mean, variance;
} Forecast;

static Forecast forecast(const Guide *guide, const Answer *answer, const Move *from, const Move *to) {
  double spread = spread_of(answer);
  double estimate = estimate_of(answer, from, to);
  History history = history_of(guide, answer);
  Effect before = effect_of(guide, from);
  Effect after = effect_of(guide, to);
  /* An option that was never measured is taken to be like those of its decision that were. */
  double unknown = 1 - after.certainty;
  double bias = unknown * fmax(0, history.surprise) / (PRIOR_WEIGHT + history.results);
  double scale = (PRIOR_WEIGHT + history.squares) / (PRIOR_WEIGHT + history.results);
  return (Forecast){estimate + spread * (after.mean - before.mean + bias),
                    spread * spread * scale * (1.1 - before.certainty + unknown) + 0.2 * unknown * estimate * estimate};
}

/* A Kalman update of the two options that the move swapped. */
static void learn(Guide *guide, const Trial *trial) {
  if (isnan(trial->parent_seconds))
    return;
  double observed = fmax(-LARGEST_EFFECT, fmin(LARGEST_EFFECT, log(trial->seconds / trial->parent_seconds)));
  double spread = spread_of(&trial->changed);
  double surprise = (observed - estimate_of(&trial->changed, &trial->from, &trial->to)) / spread;
  double noise = NOISE * NOISE / spread / spread;
  Effect *before = table_enter(&guide->effects, trial->from.effect);
  Effect *after = table_enter(&guide->effects, trial->to.effect);
  double error = surprise - (after->mean - before->mean);
  double variance = 2.1 - before->certainty - after->certainty + noise;
  for (int sign = -1; sign <= 1; sign += 2) {
    Effect *effect = sign < 0 ? before : after;
    double gain = (1 - effect->certainty) / variance;
    effect->mean += sign * gain * error;
    effect->certainty += gain * (1 - effect->certainty);
  }
  /* A disaster says little about how much there is to gain, so it counts no more than a usual loss. */
  History *history = table_enter(&guide->histories, trial->changed.key);
  surprise = fmin(surprise, 1.5);
  history->surprise += surprise;
  history->squares += fmin(100, fmax(0, surprise * surprise - noise) / 2);
  history->results++;
}

/* Of a Gaussian, below 0. Its tail is made heavy, so that the unlikeliest moves are still in order. */
static double expected_improvement(double mean, double variance) {
  double deviation = sqrt(variance);
  double z = -mean / deviation;
  double gaussian = z * 0.5 * erfc(-z / M_SQRT2) + exp(-0.5 * z * z) / sqrt(2 * M_PI);
  return deviation * (gaussian + 0.01 / (1 + z * z));
}

/* Only the seed is built on before its result is known: with several workers, nothing else is there yet. */
static double gap_of(const Guide *guide, const Trial *trial) {
  if (!trial->measured)
    return trial == guide->trials.items[0] && guide->turn < 4 * POOL_SIZE ? 0.1 : INFINITY;
  return isfinite(trial->seconds) ? log(trial->seconds / guide->best) : FAILURE_GAP;
}

static bool beats(const Trial *a, const Trial *b) {
  return a->measured && a->seconds < b->seconds;
}

static bool leads_structure(const Guide *guide, const Trial *trial) {
  FOR_EACH (other, guide->trials)
    if (other->structure == trial->structure && beats(other, trial))
      return false;
  return true;
}

typedef struct {
  const Trial *parent;
  int answer;
  Move *move;
  double score;
} Choice;

/* On a detour, the leaders of the other structures get a turn: their seeds may be further from their best. */
static Choice best_move(Guide *guide, bool detour) {
  Choice best = {0};
  FOR_EACH (trial, guide->trials) {
    double gap = gap_of(guide, trial);
    if (isinf(gap) || (detour && (gap <= 0 || gap > DETOUR_GAP || !leads_structure(guide, trial))))
      continue;
    FOR_EACH (answer, trial->answers)
      for (Move *move = answer.moves.items; move < answer.moves.items + answer.moves.count; move++) {
        if (move->tried || (detour && is_structural(answer.topic)))
          continue;
        Forecast change = forecast(guide, &answer, &answer.moves.items[answer.chosen], move);
        double score = expected_improvement((detour ? 0.2 : 1) * gap + change.mean, change.variance);
        /* The model may be wrong about any decision, so all get their turns. */
        score *= (1 + 0.3 * random_f64(&guide->random)) / (1 + 0.5 * history_of(guide, &answer).moves);
        if (score > best.score)
          best = (Choice){trial, answer_index, move, score};
      }
  }
  return best;
}

static void inherit(Trial *trial, Choice choice) {
  const Trial *parent = choice.parent;
  Answer changed = parent->answers.items[choice.answer];
  PUSH(trial->arena, &trial->pins, choice.move->pin);
  FOR_EACH (answer, parent->answers) {
    bool afresh = is_structural(changed.topic) && answer_index > choice.answer && answer.subject == changed.subject;
    if (answer.chosen != 0 && !afresh)
      PUSH(trial->arena, &trial->pins, answer.moves.items[answer.chosen].pin);
  }
  if (parent->measured && isfinite(parent->seconds))
    trial->parent_seconds = parent->seconds;
  trial->changed = (Answer){.key = changed.key, .topic = changed.topic, .share = changed.share};
  trial->from = changed.moves.items[changed.chosen];
  trial->to = *choice.move;
}

Trial *guide_next(Guide *guide) {
  int turn = guide->turn++;
  if (turn == 0)
    return trial_create(guide);
  /* From the untouched kernel, each nest can be tuned even if the seed fails as a whole. */
  if (!guide->tried_idle && guide->reported) {
    Trial *trial = trial_create(guide);
    guide->tried_idle = trial->idle = true;
    return trial;
  }
  Choice choice = {0};
  if (turn > 2 * DETOUR_PERIOD && turn % DETOUR_PERIOD == 0)
    choice = best_move(guide, true);
  if (!choice.move)
    choice = best_move(guide, false);
  if (!choice.move)
    return NULL;
  choice.move->tried = true;
  Trial *trial = trial_create(guide);
  inherit(trial, choice);
  ((History *)table_enter(&guide->histories, trial->changed.key))->moves++;
  return trial;
}

/* The slowest trial that is neither among the very best nor a structure's leader goes first. */
static void trim_pool(Guide *guide) {
  Trial *worst = NULL;
  bool worst_protected = true;
  int measured = 0;
  FOR_EACH (trial, guide->trials) {
    if (!trial->measured)
      continue;
    measured++;
    int rank = 0;
    FOR_EACH (other, guide->trials)
      rank += beats(other, trial);
    bool protected = rank < ELITE_SIZE || leads_structure(guide, trial);
    if (!worst || (protected == worst_protected ? !beats(trial, worst) : worst_protected)) {
      worst = trial;
      worst_protected = protected;
    }
  }
  if (measured > POOL_SIZE)
    guide_drop(guide, worst);
}

void guide_report(Guide *guide, Trial *trial, double seconds) {
  guide->reported = trial->measured = true;
  trial->seconds = isnan(seconds) ? INFINITY : fmax(seconds, 1e-12);
  guide->best = fmin(guide->best, trial->seconds);
  learn(guide, trial);
  trim_pool(guide);
}
