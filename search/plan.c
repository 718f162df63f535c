#include "search/plan.h"

#include "ir/random.h"
#include "ir/text.h"
#include "search/chain.h"
#include "search/gpu.h"
#include "search/journal.h"
#include "search/space.h"

#include <math.h>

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

typedef struct {
  Plan plan;
  int asked;
} Follower;

static int follow_plan(void *context, const Decision *decision) {
  Follower *follower = context;
  Plan *plan = &follower->plan;
  if (plan->kind == PLAN_RANDOM && follower->asked < plan->pins.count)
    return (int)(plan->pins.items[follower->asked++].number % decision->options.count);
  if (plan->kind == PLAN_RANDOM)
    return (int)random_below(&plan->seed, decision->options.count);
  FOR_EACH (pin, plan->pins)
    if (pin.key == decision->key)
      return pinned_option(decision, pin);
  FOR_EACH (option, decision->options)
    if (plan->kind == PLAN_IDLE && strings_equal(option.word, NONE))
      return option_index;
  return 0;
}

static void run_space(Builder *builder, const char *start) {
  const Config *config = builder->problem->config;
  Option origins[] = {{"scratch", false, 1}, {"start", true, 0.99}};
  if (decide(builder, TOPIC_STRUCTURE, "origin", (OptionList){.items = origins, .count = start ? 2 : 1}).number)
    chain_vary(builder, steps_decode(builder->arena, start));
  else if (config && config->chain.count)
    chain_fill(builder, config->chain, NULL);
  else if (builder->problem->gpu_processors > 0)
    gpu_space(builder);
  else
    cpu_space(builder);
}

static Answers flatten(Arena *arena, DecisionList decisions) {
  Answers flat = {0};
  FOR_EACH (decision, decisions) {
    PUSH(arena, &flat.answers,
         (Answer){decision.subject, decision.key, decision.topic, decision.part, decision.share,
                  flat.alternatives.count, decision.options.count, decision.chosen});
    FOR_EACH (option, decision.options)
      PUSH(arena, &flat.alternatives, (Alternative){pin_of(&decision, option), log(option.cost)});
  }
  return flat;
}

Expansion plan_expand(Arena *arena, const Problem *problem, NestCache *cache, const Plan *plan) {
  Builder builder = builder_start(arena, problem, cache, (Chooser){follow_plan, &(Follower){*plan, 0}});
  run_space(&builder, plan->start);
  return (Expansion){builder.abandoned ? NULL : steps_encode(arena, builder.steps), chain_hash(arena, builder.steps),
                     builder.applied, flatten(arena, builder.decisions)};
}

Parcel plan_pack(Arena *arena, const Plan *plan) {
  Parcel parcel = {.arena = arena};
  parcel_put(&parcel, plan, sizeof *plan);
  PARCEL_PUT_LIST(&parcel, plan->pins);
  parcel_put_text(&parcel, plan->start);
  return parcel;
}

Plan plan_unpack(Parcel parcel) {
  Plan plan = *(const Plan *)parcel_take(&parcel, &(size_t){0});
  PARCEL_TAKE_LIST(&parcel, &plan.pins);
  plan.start = parcel_take_text(&parcel);
  return plan;
}

Parcel expansion_pack(Arena *arena, const Expansion *expansion) {
  Parcel parcel = {.arena = arena};
  parcel_put(&parcel, expansion, sizeof *expansion);
  parcel_put_text(&parcel, expansion->steps);
  PARCEL_PUT_LIST(&parcel, expansion->answers.answers);
  PARCEL_PUT_LIST(&parcel, expansion->answers.alternatives);
  return parcel;
}

Expansion expansion_unpack(Parcel parcel) {
  Expansion expansion = *(const Expansion *)parcel_take(&parcel, &(size_t){0});
  expansion.steps = parcel_take_text(&parcel);
  PARCEL_TAKE_LIST(&parcel, &expansion.answers.answers);
  PARCEL_TAKE_LIST(&parcel, &expansion.answers.alternatives);
  return expansion;
}
