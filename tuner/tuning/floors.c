/* Measures how small a call the best schedule should still take. */
#include "tuner/tuning/tuning.h"

#include <inttypes.h>
#include <math.h>

static const double floors_share = 0.03, most_seconds = 1;
/* Less would all go into compiling. */
static const double least_seconds = 0.1;

double floors_seconds(const Tuning *tuning, double end) {
  double seconds = fmin(floors_share * (end - tuning->start), most_seconds);
  return tuning->gpu.name || seconds < least_seconds ? 0 : seconds;
}

/* 0 if the schedule never lost, or nothing could be timed. */
static int64_t measure_floor(const Tuning *tuning, int shrunk, double seconds) {
  Effort effort = {.limit = 1 + seconds, .compile_limit = INFINITY, .seconds = seconds, .keep = true, .shrunk = shrunk};
  Result result;
  return seconds > 0 && lab_perform(tuning->lab, ACTION_FLOOR, tuning->best.steps, effort, &result) ? result.floor : 0;
}

void floors_measure(Tuning *tuning) {
  double end = fmin(clock_seconds() + floors_seconds(tuning, clock_seconds()), tuning->end);
  const Workload *workload = lab_workload(tuning->lab);
  NumberList sizes = {0};
  FOR_EACH (parameter, workload->kernel->parameters)
    if (parameter_is_size(parameter))
      PUSH(tuning->arena, &sizes, parameter_index);
  if (tuning->best.steps.count == 0 || clock_seconds() >= end)
    return;
  Floors floors = {0};
  int64_t together = measure_floor(tuning, ALL_SIZES, (end - clock_seconds()) / (sizes.count > 1 ? 2 : 1));
  FOR_EACH (index, sizes) {
    const char *name = workload->kernel->parameters.items[index]->name;
    int64_t tuned = workload->inputs[index].value.integer;
    double seconds = (end - clock_seconds()) / (sizes.count - index_index);
    int64_t alone = sizes.count > 1 ? measure_floor(tuning, (int)index, seconds) : 0;
    if (together && together < tuned)
      PUSH(tuning->arena, &floors.work, (Setting){name, arena_format(tuning->arena, "%" PRId64, together)});
    if (alone && alone < tuned)
      PUSH(tuning->arena, &floors.sizes, (Setting){name, arena_format(tuning->arena, "%" PRId64, alone)});
  }
  if (!tuning->kept_earlier || !stop_requested)
    tuning->best.floors = floors;
}
