/* A plan says how to answer a space's decisions, and costs next to nothing to make. Expanding it runs the space, which
 * tries steps out and so can take seconds. Any process that has the problem can do that, and gets the same result. */
#pragma once

#include "search/builder.h"
#include "search/parcel.h"

/* The option to take in one decision. */
typedef struct {
  uint64_t key;
  uint64_t word; /* its hash, or 0 for a number */
  int64_t number;
} Pin;
typedef LIST(Pin) PinList;

typedef enum {
  PLAN_SEED,   /* where it has no pin, it takes the cheapest option */
  PLAN_IDLE,   /* likewise, but NONE wherever that is on offer */
  PLAN_RANDOM, /* the pins' numbers are the indices of its first answers, and the rest are drawn from `seed` */
} PlanKind;

typedef struct {
  PlanKind kind;
  PinList pins;
  uint64_t seed;
  const char *start; /* encoded steps whose neighbours are part of the space too, or NULL */
} Plan;

typedef struct {
  Pin pin;
  double estimate; /* the logarithm of its cost */
} Alternative;

/* A Decision without its pointers. */
typedef struct {
  uint64_t subject, key;
  Topic topic;
  Part part;
  double share;
  int first, count; /* its options, among the alternatives */
  int chosen;       /* counted from `first` */
} Answer;

typedef struct {
  LIST(Answer) answers;
  LIST(Alternative) alternatives;
} Answers;

typedef struct {
  const char *steps; /* encoded; NULL if the answers lead to no candidate */
  uint64_t chain;    /* their chain_hash */
  int effort;        /* how many steps had to be tried out */
  Answers answers;
} Expansion;

Expansion plan_expand(Arena *arena, const Problem *problem, NestCache *cache, const Plan *plan);

static inline Pin answer_pin(const Answers *answers, const Answer *answer) {
  return answers->alternatives.items[answer->first + answer->chosen].pin;
}

/* What is unpacked points into the parcel. */
Parcel plan_pack(Arena *arena, const Plan *plan);
Plan plan_unpack(Parcel parcel);
Parcel expansion_pack(Arena *arena, const Expansion *expansion);
Expansion expansion_unpack(Parcel parcel);
