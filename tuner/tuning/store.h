/* Where a search's results go. Only rank 0 of an MPI job has files, so other ranks send it what they would write. */
#pragma once

#include "search/journal.h"
#include "search/table.h"
#include "tuner/cluster/post.h"
#include "tuner/options.h"

/* How one search ended. */
typedef struct {
  const char *text, *json; /* with no JSON, the text says why it failed */
  int rank;                /* that sent it */
} Summary;

typedef struct {
  Arena *arena;
  Post *post; /* NULL outside an MPI job */
  const char *schedule_path, *journal_path;
  const char *schedule_copy, *journal_copy; /* where this rank can read what the files held at the start */
  const Options *options;                   /* this and the rest are only on rank 0 */
  const Subject *subject;
  Journal *journal; /* once it is open */
  Table familiar;   /* the schedules that the file held at the start, and those that this run has saved */
  bool outdone;     /* by another run, as the user has been told */
  LIST(Summary) summaries;
  bool *leading;                     /* by rank: whether its search is under way. What any other sends is dropped */
  void (*after_poll)(void *context); /* may be NULL */
  void *context;
  Diagnostic trouble; /* from writing for another rank */
} Store;

/* For rank 0. A journal that is to be resumed is opened now. Any other is only checked, and an earlier one stays in its
 * place until there is a result to write. */
bool store_open(Store *store, const Options *options, const Subject *subject, Diagnostic *diagnostic);
bool store_append(Store *store, const Entry *entry, Diagnostic *diagnostic);
/* Leaves in place a faster schedule that another run has saved meanwhile. */
bool store_save(Store *store, const Schedule *schedule, Diagnostic *diagnostic);
void store_summarise(Store *store, Summary summary);
/* Call it often. Rank 0 writes what has come, and the others look for its request to stop. */
void store_poll(Store *store);
