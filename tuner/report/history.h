/* What a journal says about each of its searches, in memory that grows only slowly with their length. */
#pragma once

#include "ir/map.h"
#include "search/journal.h"

enum { FASTEST_KEPT = 15 };

typedef struct {
  double at, seconds;
  Outcome outcome;
} Trial;

typedef struct {
  double seconds;
  const char *steps; /* one to a line */
} Leader;

/* The candidates that share something, such as one value of a choice or one cause of failure. */
typedef struct {
  const char *name;
  int count;
  double log_sum; /* of their times */
} Group;
typedef LIST(Group *) GroupList;

typedef struct {
  const char *name; /* "tile i", "unroll p: factor" */
  GroupList values; /* after history_read, fastest first */
  double influence; /* the share of the variance of log time that its values explain */
} Choice;

typedef struct {
  Target target;
  double baseline; /* INFINITY if it has none */
  LIST(Trial) trials;
  LIST(Leader) fastest;
  LIST(Choice *) choices; /* after history_read, the most influential first */
  GroupList failures;     /* likewise, the most common first */
  const Yaml *summary;    /* the latest; NULL if no search has ended */

  Group timed;
  double log_square_sum;
  Map choice_names, group_names;
} History;
typedef LIST(History *) HistoryList;

/* One history for each target. */
bool history_read(Arena *arena, const char *path, Subject *subject, HistoryList *histories, Diagnostic *diagnostic);
/* The geometric mean of its times. */
double group_typical(const Group *group);
