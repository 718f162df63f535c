/* Timing several schedules in turns, round after round, so that whatever disturbs the machine falls on all alike. */
#pragma once

#include "tuner/lab/lab.h"

enum { MAX_ROUNDS = 200 };

typedef struct {
  StepList steps;
  Result result; /* after the race: the time of its best round. Its `runs` are 0 if it never ran */
  double rounds[MAX_ROUNDS];
  int round_count;
  bool stays; /* it runs to the end, however far behind */
  bool out;
  double usual; /* their lower quartile */
} Entrant;

typedef struct {
  double seconds;       /* about how long to go on, once each has run */
  double end;           /* by clock_seconds, if that comes sooner */
  const Effort *limits; /* for each turn; none if NULL */
  int least_rounds;     /* even if they take longer */
  int optional; /* so many entrants at the back stay out if compiling those before them took half the time to `end` */
  bool count;   /* events */
} RaceOptions;

/* Those that fall well behind drop out early. So does one that fails, and its result says why. The first entrant
 * becomes the reference if the lab has none. */
void race_run(Lab *lab, Entrant *entrants, int count, RaceOptions options);
/* Whether it was timed and never failed. */
bool entrant_finished(const Entrant *entrant);
