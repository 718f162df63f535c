/* One search for one target. It measures the baseline, hands candidates out and takes their results, keeps the journal
 * and the schedule file up to date, and ends with a race. */
#pragma once

#include "search/journal.h"
#include "tuner/lab.h"

enum { MAX_FINALISTS = 6 };

/* Steps, and how they did. The time is INFINITY where there is none. */
typedef struct {
  StepList steps;
  Result result;
} Contender;

typedef struct {
  uint64_t code;
  double seconds;
} CodeTime;

typedef struct {
  /* The caller sets these. */
  const Options *options;
  const Kernel *kernel;
  Problem problem;
  Schedule schedule; /* all but its steps and measurements */
  const char *path;  /* of the schedule file */
  Journal *journal;
  double start, end; /* by clock_seconds */

  /* What came of it. */
  Contender baseline, best;
  bool baseline_estimated;
  Contender earlier; /* the file's schedule for this purpose, if it has one that still applies */
  bool has_earlier, kept_earlier;
  int trials;                  /* with those of the journal, when resuming */
  int outcomes[OUTCOME_COUNT]; /* of this run's candidates */
  const char *ending;          /* why the search ended */
  bool exact, tamed;           /* whether results were compared bit for bit; see Reference */

  Arena *arena;
  Lab *lab;
  Search *search;
  Contender finalists[MAX_FINALISTS]; /* fastest first */
  int finalist_count;
  LIST(CodeTime) codes;
  LIST(const Candidate *) proposed; /* by ticket */
  double blind_limit;               /* of a run, while there is no reference */
  double resumed_at, shown_at;
} Tuning;

/* `arena` outlives the tuning's results. */
bool tuning_run(Arena *arena, Tuning *tuning, Diagnostic *diagnostic);

/* summary.c */

const char *summary_text(Arena *arena, const Tuning *tuning);
Yaml *summary_yaml(Arena *arena, const Tuning *tuning);
/* Puts a timing and its event counts in a map. */
void summary_put_result(Arena *arena, Yaml *map, const Result *result);
/* "12.3 GFLOP/s, 4.56 GB/s" */
const char *summary_rates(Arena *arena, const Prepared *prepared, const Argument *shapes, double seconds);
