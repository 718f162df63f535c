/* What the guided strategy has learnt: a Gaussian belief about what each option adds to the logarithm of the time. It
 * starts from the space's own estimate. */
#pragma once

#include "search/plan.h"

typedef struct {
  Table effects, histories;
} Beliefs;

/* One decision's change from one option to another. */
typedef struct {
  Answer answer;
  uint64_t context; /* the structure chosen for its loop, on which an option's effect depends */
  Alternative from, to;
} Change;

typedef struct {
  double mean, variance;
} Forecast;

Beliefs beliefs_create(Arena *arena);
/* Of the logarithm of the ratio of the times after and before. */
Forecast beliefs_forecast(const Beliefs *beliefs, const Change *change);
void beliefs_learn(Beliefs *beliefs, const Change *change, double ratio);
/* The hash of a choice in a context. */
uint64_t pin_hash(uint64_t context, Pin pin);
/* How far below 0 it is expected to fall. */
double expected_improvement(Forecast forecast);
