#include "tuner/stopwatch.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

const char *const counter_names[COUNTER_COUNT] = {"PAPI_TOT_CYC",      "PAPI_TOT_INS",          "PAPI_L1_DCM",
                                                  "PAPI_L2_DCM",       "PAPI_BR_MSP",           "perf::TASK-CLOCK",
                                                  "perf::PAGE-FAULTS", "perf::CONTEXT-SWITCHES"};

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Reads both clocks at one moment: of several tries, the one that was disturbed least. */
Stopwatch stopwatch_create(void) {
  Stopwatch stopwatch = {0};
  int64_t least = INT64_MAX;
  for (int attempt = 0; attempt < 4; attempt++) {
    int64_t before = stopwatch_ticks();
    double seconds = clock_seconds();
    int64_t gap = stopwatch_ticks() - before;
    if (gap < least) {
      least = gap;
      stopwatch.origin_ticks = before + gap / 2;
      stopwatch.origin_seconds = seconds;
    }
  }
  return stopwatch;
}

double stopwatch_seconds(const Stopwatch *stopwatch, int64_t ticks) {
  Stopwatch now = stopwatch_create();
  double tick = (now.origin_seconds - stopwatch->origin_seconds) / (double)(now.origin_ticks - stopwatch->origin_ticks);
  return (double)(ticks > 0 ? ticks : 1) * tick;
}

static int compare_samples(const void *a, const void *b) {
  double first = *(const double *)a, second = *(const double *)b;
  return (first > second) - (first < second);
}

Timing timing_of(double *samples, int count) {
  qsort(samples, (size_t)count, sizeof *samples, compare_samples);
  int quarter = (count - 1) / 4;
  return (Timing){samples[quarter], (samples[count - 1 - quarter] - samples[quarter]) / samples[count / 2], count};
}

#if HAVE_PAPI
#include <papi.h>

/* PAPI's nanoseconds follow the wall clock, which can jump. Its cycles cannot. */
int64_t stopwatch_ticks(void) {
  return PAPI_get_real_cyc();
}

void stopwatch_start_counting(Stopwatch *stopwatch) {
  if (stopwatch->asked)
    return;
  stopwatch->asked = true;
  stopwatch->events = PAPI_NULL;
  if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&stopwatch->events) != PAPI_OK)
    return;
  PAPI_option_t inherit = {.inherit = {stopwatch->events, PAPI_INHERIT_ALL}};
  if (PAPI_assign_eventset_component(stopwatch->events, 0) != PAPI_OK ||
      PAPI_set_opt(PAPI_INHERIT, &inherit) != PAPI_OK)
    return;
  for (int i = 0; i < COUNTER_COUNT; i++)
    stopwatch->exists[i] = PAPI_add_named_event(stopwatch->events, counter_names[i]) == PAPI_OK;
  stopwatch->counting = PAPI_start(stopwatch->events) == PAPI_OK;
}

void stopwatch_add_counts(const Stopwatch *stopwatch, double sign, double *counts) {
  long long values[COUNTER_COUNT];
  bool read = stopwatch->counting && PAPI_read(stopwatch->events, values) == PAPI_OK;
  for (int i = 0, next = 0; i < COUNTER_COUNT; i++)
    counts[i] += read && stopwatch->exists[i] ? sign * (double)values[next++] : NAN;
}

#else

int64_t stopwatch_ticks(void) {
  return (int64_t)(clock_seconds() * 1e9);
}
void stopwatch_start_counting(Stopwatch *stopwatch) {
  stopwatch->asked = true;
}

void stopwatch_add_counts(const Stopwatch *stopwatch, double sign, double *counts) {
  (void)stopwatch, (void)sign;
  for (int i = 0; i < COUNTER_COUNT; i++)
    counts[i] = NAN;
}
#endif
