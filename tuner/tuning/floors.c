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

/* A schedule that lost at every smaller size has a floor above the one that it was tuned for. */
static void put_floor(Arena *arena, SettingList *floors, const char *name, int64_t floor, int64_t most) {
  if (floor > 0)
    PUSH(arena, floors, (Setting){name, arena_format(arena, "%" PRId64, floor < most ? floor : most)});
}

void floors_measure(Tuning *tuning) {
  double end = fmin(clock_seconds() + floors_seconds(tuning, clock_seconds()), tuning->end);
  const Function *kernel = tuning->kernel->function;
  NumberList sizes = {0};
  FOR_EACH (parameter, kernel->parameters)
    if (parameter_is_size(parameter))
      PUSH(tuning->arena, &sizes, parameter_index);
  Floors *floors = &tuning->best.floors;
  /* Those of an earlier schedule may have had more time than is left now. */
  if (tuning->best.steps.count == 0 || floors->work.count + floors->sizes.count > 0)
    return;
  lab_set_deadline(tuning->lab, tuning->end);
  int64_t together = measure_floor(tuning, ALL_SIZES, (end - clock_seconds()) / (sizes.count > 1 ? 2 : 1));
  FOR_EACH (index, sizes) {
    const char *name = kernel->parameters.items[index]->name;
    int64_t tuned = tuning->problem.arguments[index].value.integer;
    if (tuned <= 0)
      continue;
    double seconds = (end - clock_seconds()) / (sizes.count - index_index);
    int64_t alone = sizes.count > 1 ? measure_floor(tuning, (int)index, seconds) : 0;
    put_floor(tuning->arena, &floors->work, name, together, tuned);
    put_floor(tuning->arena, &floors->sizes, name, alone, tuned - 1);
  }
}
