#include "tuner/lab/stopwatch.h"

#include "search/schedule.h"
#include "tuner/lab/machine.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

const char *const counter_names[COUNTER_COUNT] = {"PAPI_TOT_CYC",      "PAPI_TOT_INS",          "PAPI_L1_DCM",
                                                  "PAPI_L2_DCM",       "PAPI_BR_MSP",           "perf::TASK-CLOCK",
                                                  "perf::PAGE-FAULTS", "perf::CONTEXT-SWITCHES"};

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

typedef struct {
  int set;
  bool counting, exists[COUNTER_COUNT];
  long long values[COUNTER_COUNT];
} ThreadCounters;

/* A set for each thread, since PAPI lets threads inherit one only where the machine can count instructions. */
struct Counters {
  bool whole_team;
  int members;
  ThreadCounters threads[MAX_THREADS];
};

static void on_each_thread(Counters *counters, void (*work)(void *context, int member, int members)) {
  if (counters->whole_team)
    team_run(work, counters);
  else
    work(counters, 0, 1);
}

static void open_thread(void *context, int member, int members) {
  Counters *counters = context;
  ThreadCounters *own = &counters->threads[member];
  if (member == 0)
    counters->members = members;
  own->set = PAPI_NULL;
  if (PAPI_register_thread() != PAPI_OK || PAPI_create_eventset(&own->set) != PAPI_OK)
    return;
  for (int i = 0; i < COUNTER_COUNT; i++)
    own->exists[i] = PAPI_add_named_event(own->set, counter_names[i]) == PAPI_OK;
  own->counting = PAPI_start(own->set) == PAPI_OK;
}

static void read_thread(void *context, int member, int members) {
  (void)members;
  ThreadCounters *own = &((Counters *)context)->threads[member];
  own->counting = own->counting && PAPI_read(own->set, own->values) == PAPI_OK;
}

static void close_thread(void *context, int member, int members) {
  (void)members;
  ThreadCounters *own = &((Counters *)context)->threads[member];
  PAPI_stop(own->set, own->values);
  PAPI_cleanup_eventset(own->set);
  PAPI_destroy_eventset(&own->set);
  if (member > 0)
    PAPI_unregister_thread();
}

Counters *counters_open(bool whole_team) {
  if (!PAPI_is_initialized() &&
      (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_thread_init(pthread_self) != PAPI_OK))
    return NULL;
  Counters *counters = calloc(1, sizeof *counters);
  if (counters) {
    counters->whole_team = whole_team;
    on_each_thread(counters, open_thread);
  }
  return counters;
}

void counters_add(Counters *counters, double sign, double *counts) {
  if (!counters)
    return;
  on_each_thread(counters, read_thread);
  for (const ThreadCounters *own = counters->threads; own < counters->threads + counters->members; own++)
    for (int i = 0, next = 0; i < COUNTER_COUNT; i++)
      counts[i] += own->counting && own->exists[i] ? sign * (double)own->values[next++] : NAN;
}

void counters_close(Counters *counters) {
  if (counters)
    on_each_thread(counters, close_thread);
  free(counters);
}

#else

int64_t stopwatch_ticks(void) {
  return (int64_t)(clock_seconds() * 1e9);
}
#pragma GCC diagnostic ignored "-Wunused-parameter"
Counters *counters_open(bool whole_team) {
  return NULL;
}
void counters_add(Counters *counters, double sign, double *counts) {}
void counters_close(Counters *counters) {}
#endif
