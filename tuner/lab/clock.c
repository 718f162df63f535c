/* Alone in its file, so that a simulation can link a clock of its own. */
#include "tuner/lab/stopwatch.h"

#include <time.h>

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
