/* One search for one target. It measures the baseline, hands candidates out and takes their results, keeps the journal
 * and the schedule file up to date, and ends with a race. */
#pragma once

#include "search/table.h"
#include "tuner/cluster/crew.h"
#include "tuner/tuning/store.h"

/* Steps, and how they did. The time is INFINITY where there is none. */
typedef struct {
  StepList steps;
  Result result;
  Floors floors;
} Contender;

static inline double seconds_of(const Contender *contender) {
  return contender->result.timing.seconds;
}

enum { SHORTLIST_SIZE = 6, PERIOD_COUNT = 4 };

typedef struct {
  Contender items[SHORTLIST_SIZE]; /* fastest first */
  int count;
} Shortlist;

typedef struct Tuning {
  /* The caller sets these. */
  const Options *options;
  const Kernel *kernel;
  Problem problem;
  Schedule schedule; /* all but its steps and measurements */
  Store *store;
  GpuSeat gpu;              /* with one, the baseline is only a reference, and some candidate must win */
  const struct Tuning *cpu; /* the CPU's tuning, for a GPU's to be compared with; may be NULL */
  double start, end;        /* by clock_seconds */
  int runners;              /* see LabOptions */
  bool alone;               /* the other ranks take no part */

  /* What came of it. */
  bool baseline_estimated, has_earlier, kept_earlier, earlier_is_recorded;
  Contender baseline, best;
  Contender earlier;           /* the file's schedule for this purpose, if it has one that still applies */
  const char *ending;          /* why the search ended */
  int trials;                  /* with those of the journal, when resuming */
  int outcomes[OUTCOME_COUNT]; /* of this run's candidates */
  int seats;                   /* that measured for it */
  bool exact, tamed;           /* whether results were compared bit for bit; see Reference */

  Arena *arena;
  Lab *lab;
  Crew *crew;
  Search *search;
  Shortlist finalists;
  Contender period_leaders[PERIOD_COUNT]; /* the fastest timed here in each part of the budget; no steps if none was */
  Table codes;                            /* the seconds of each that has been timed */
  Diagnostic trouble;                     /* of the latest candidate that failed */
  double resumed_at, shown_at;
} Tuning;

/* `arena` outlives the tuning's results. */
bool tuning_run(Arena *arena, Tuning *tuning, Diagnostic *diagnostic);

LabOptions tuning_lab_options(const Tuning *tuning);
/* Adds the result of some encoded steps to the journal, and to the counts. */
bool tuning_record(Tuning *tuning, const char *steps, const Result *result, Diagnostic *diagnostic);
bool result_is_bug(const Result *result);
void tuning_set_best(Tuning *tuning, const Contender *contender, bool is_earlier);
bool tuning_save(const Tuning *tuning, Diagnostic *diagnostic); /* the best */
/* Call it often: it shows progress, and files what other searches have sent. */
void tuning_tick(void *tuning);

/* explore.c */

/* Searches until the time for the race has come, or nothing is left to try. */
bool tuning_explore(Tuning *tuning, Diagnostic *diagnostic);

/* final.c */

bool shortlist_admits(const Shortlist *list, double seconds);
void shortlist_add(Shortlist *list, const Contender *contender); /* if it is admitted */
Contender shortlist_take_fastest(Shortlist *list);
/* A quiet spell can fill the shortlist with schedules that are fast only then, so each period has a leader too. */
bool period_admits(const Tuning *tuning, double seconds);
void period_add(Tuning *tuning, const Contender *contender); /* if it is admitted */
/* When the race must be over, and how long it should last. */
double race_end(const Tuning *tuning);
double final_seconds(const Tuning *tuning);
/* Whether it beats the best in a short race. If it fails there, its result says why. */
bool duel_with_best(Tuning *tuning, Contender *pretender, Effort limits);
/* The search favours whoever was timed in a quiet moment, so the fastest few are timed afresh, side by side. */
bool final_race(Tuning *tuning, Diagnostic *diagnostic);

/* floors.c */

/* How much time to keep for them, in a search that lasts until `end`. */
double floors_seconds(const Tuning *tuning, double end);
/* Gives the best schedule its floors, by timing it beside the baseline at smaller sizes. */
void floors_measure(Tuning *tuning);
