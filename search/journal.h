/* The record of a search: one YAML document to a line, appended as results arrive. The first line says what was tuned.
 * A last line that a crash cut short is ignored, and cut off before anything is added. */
#pragma once

#include "search/schedule.h"

typedef enum {
  OUTCOME_OK,
  OUTCOME_SLOW,    /* stopped: the time is a lower bound */
  OUTCOME_SAME,    /* an earlier candidate had the same code */
  OUTCOME_REFUSED, /* by a step, or by the device's limits */
  OUTCOME_FAILED,  /* the compiler or the code crashed or hung */
  OUTCOME_WRONG,   /* its results differ from the reference */
  OUTCOME_COUNT,
} Outcome;

/* By Outcome, and ending with NULL. */
extern const char *const outcome_names[];

typedef struct {
  Target target;
  StepList steps; /* none for the baseline */
  Outcome outcome;
  double at;           /* seconds of tuning so far */
  double seconds;      /* INFINITY if it has no time */
  uint64_t code;       /* a hash of the realised IR; 0 if there is none */
  const char *message; /* why it failed, or NULL */
  const Yaml *summary; /* if not NULL, a search has ended, and only `target` and `at` hold besides */
  const char *encoded; /* if not NULL, it is printed in place of `steps` */
} Entry;

/* What must be the same for results to carry over. */
typedef struct {
  const char *kernel, *fingerprint;
  FpMode fp;
  SettingList set;
  SettingList inputs; /* a hash of each --input array */
} Subject;

typedef struct Journal Journal;

/* Opens the journal for appending until the arena dies. To resume, an existing one must be of the same subject;
 * otherwise it is moved to a numbered name. One that another process is writing is left to it, and this journal takes a
 * numbered name. `*notice` says so if either happened. */
Journal *journal_open(Arena *arena, const char *path, const Subject *subject, bool resume, const char **notice,
                      Diagnostic *diagnostic);
/* Fails as opening it would if the file is of another kind or cannot be written, and changes nothing. */
bool journal_check(const char *path, Diagnostic *diagnostic);
const char *journal_path(const Journal *journal);
/* A line from entry_print. */
bool journal_append(Journal *journal, const char *line, Diagnostic *diagnostic);

/* Sees each entry in turn. The entry dies when it returns. */
typedef void EntryVisitor(void *context, const Entry *entry);

/* `visit` may be NULL, to read only the subject. */
bool journal_read(Arena *arena, const char *path, Subject *subject, EntryVisitor *visit, void *context,
                  Diagnostic *diagnostic);

/* Steps as a YAML list on one line, which is also how processes pass them on. Decode nothing else. */
#define NO_STEPS "[]"
const char *steps_encode(Arena *arena, StepList steps);
StepList steps_decode(Arena *arena, const char *encoded);

/* An entry as one line. */
const char *entry_print(Arena *arena, const Entry *entry);
