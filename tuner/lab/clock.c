/* Alone in its file, so that a simulation can link a clock of its own. */
#include "tuner/lab/stopwatch.h"

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return timespec_seconds(now);
}
