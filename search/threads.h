/* Choosing which loops of a band run on threads. */
#pragma once

#include "search/registers.h"

typedef struct {
  int axis;    /* or NO_AXIS */
  int partner; /* a second axis that is collapsed with the first, or NO_AXIS */
  int team;    /* how many ways the first axis is divided; the partner takes the rest of the threads */
  /* The loop stays inside those that fill buffers, and threads share them. Otherwise it goes outermost, and they meet
   * only once. */
  bool within;
} Threading;

enum { UNEVEN_TILES = 4 }; /* for each thread, where the tiles' work differs */

bool may_thread(const Builder *builder, Scope scope);
/* The cost of starting threads on a loop, as a share of its serial time. */
double threads_overhead(const Builder *builder, const Node *loop, Scope scope);
/* `order` lists the axes as they will stand. `sharing` is an axis that may be threaded `within`, or NO_AXIS. */
Threading decide_threading(Builder *builder, const Band *band, const RegisterTile *tile, const int *order, int sharing,
                           Scope scope);
/* How many threads divide the axis among them. */
int team_along(const Builder *builder, Threading threading, int axis);
/* Whether some iterations of the axis have much more work than others. */
bool is_uneven(const Band *band, int axis);
/* Marks the loop, and decides how threads share its strips of `span` iterations. */
bool mark_parallel(Builder *builder, const char *handle, int64_t span, bool uneven);
