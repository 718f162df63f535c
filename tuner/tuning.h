/* One search for one target. It measures the baseline, hands candidates out and takes their results, keeps the journal
 * and the schedule file up to date, and ends with a race. */
#pragma once

#include "tuner/crew.h"
#include "tuner/store.h"

enum { MAX_FINALISTS = 6 };

/* Steps, and how they did. The time is INFINITY where there is none. */
typedef struct {
  StepList steps;
  Result result;
} Contender;

static inline double seconds_of(const Contender *contender) {
  return contender->result.timing.seconds;
}

typedef struct {
  uint64_t code;
  double seconds;
} CodeTime;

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
  bool baseline_estimated, has_earlier, kept_earlier;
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
  Contender finalists[MAX_FINALISTS]; /* fastest first */
  int finalist_count;
  LIST(CodeTime) codes;
  LIST(const Candidate *) proposed; /* by ticket */
  LIST(Contender) challengers;      /* faster than the best, by a worker's word */
  Contender challenger;             /* the one that is being timed here; no steps if none is */
  Diagnostic trouble;               /* of the latest candidate that failed */
  double resumed_at, shown_at;
} Tuning;

/* `arena` outlives the tuning's results. */
bool tuning_run(Arena *arena, Tuning *tuning, Diagnostic *diagnostic);

LabOptions tuning_lab_options(const Tuning *tuning);
/* Adds a result to the journal, and to the counts. */
bool tuning_record(Tuning *tuning, const Contender *contender, Diagnostic *diagnostic);
bool result_is_bug(const Result *result);

/* final.c */

void final_add(Tuning *tuning, Contender contender); /* if it is among the fastest */
bool final_would_add(const Tuning *tuning, double seconds);
/* How much of the budget to keep for the race. */
double final_seconds(const Tuning *tuning);
/* The search favours whoever was timed in a quiet moment, so the fastest few are timed afresh, side by side. */
bool final_race(Tuning *tuning, Diagnostic *diagnostic);
