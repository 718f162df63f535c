/* One case of the differential test: a kernel, a chain of steps and some sizes, taken through the whole pipeline. */
#pragma once

#include "tests/random/kernel.h"
#include "tests/random/order.h"

enum { MAX_STEP_TYPES = 32 };

typedef struct {
  const char *kernel;
  const char *sizes; /* as in "n=1,m=0,d=2; n=7,m=3,d=-1". With d=-1 or d=1, optional parameters are absent */
  FpMode fp;
  int vector_bytes;
  bool judge;   /* whether to force the next step that a dependence forbids, to see if that was needed */
  bool rerun;   /* whether to take the printed result through the pipeline again */
  bool compile; /* whether to run machine code too */
  /* The chain grows as it is applied, since handles come from the live nest. It then replays without the seed. */
  char steps[4096];
  bool search; /* whether it starts with a candidate of the search */
  int steps_to_draw;
  uint64_t seed;
} Trial;

/* What trials have covered, by the index in step_types. */
typedef struct {
  int accepted; /* in a chain whose code then ran */
  int refused;
  int dependent; /* refusals for the sake of a dependence: the first of each trial */
  int needless;  /* those of them whose code, made regardless, kept every dependence and result at the trial's sizes */
} StepTally;

typedef struct {
  int trials, runs, compiled;
  int unassumed; /* runs left out because the schedule's assumptions did not hold */
  Coverage coverage;
  StepTally steps[MAX_STEP_TYPES];
} Tally;

/* Only a thorough trial compiles, judges, reruns or searches, which makes it several times as slow. */
Trial trial_new(Arena *arena, uint64_t seed, unsigned features, bool thorough);
/* NULL if all is well. Otherwise "STAGE: what went wrong". Refused steps are skipped. */
const char *trial_check(Arena *arena, Trial *trial, Tally *tally);
const char *trial_print(Arena *arena, const Trial *trial);
const char *tally_print(Arena *arena, const Tally *tally);

typedef const char *(*TrialCheck)(Arena *arena, Trial *trial, Tally *tally);
/* Drops steps, sizes, lines and parts of expressions from a trial for as long as it fails at the same stage. Returns
 * the problem that remains. */
const char *trial_shrink(Arena *arena, Trial *trial, const char *problem, TrialCheck check);
