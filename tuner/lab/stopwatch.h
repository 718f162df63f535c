/* Time and event counts, through PAPI. A build without it has the system's clock and no counters. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { COUNTER_COUNT = 8 };

/* PAPI's names. */
extern const char *const counter_names[COUNTER_COUNT];

typedef struct {
  int64_t origin_ticks;
  double origin_seconds;
} Stopwatch;

/* For deadlines: a clock that never jumps, and that all the processes of a machine share. */
double clock_seconds(void);

static inline double timespec_seconds(struct timespec moment) {
  return (double)moment.tv_sec + (double)moment.tv_nsec * 1e-9;
}

Stopwatch stopwatch_create(void);
int64_t stopwatch_ticks(void);
/* The length of a tick is learnt against the clock, from the stopwatch's creation until now. */
double stopwatch_seconds(const Stopwatch *stopwatch, int64_t ticks);

typedef struct Counters Counters;

/* Starts counting in the calling thread, or in each thread of its team. NULL, which the next two allow, if PAPI cannot.
 * Most virtual machines have only a few counters. */
Counters *counters_open(bool whole_team);
/* Adds `sign` times each count so far. A counter that the machine lacks becomes NaN. */
void counters_add(Counters *counters, double sign, double *counts);
void counters_close(Counters *counters);

typedef struct {
  double seconds; /* the lower quartile: other work on a machine only ever adds time */
  double spread;  /* the distance between the quartiles, as a fraction of the median */
  int64_t runs;
} Timing;

/* Sorts the samples, of which there is at least one. */
Timing timing_of(double *samples, int count);
