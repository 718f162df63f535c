/* Finds the sizes below which a schedule is no faster than the source order. */
#include "tuner/kernel.h"
#include "tuner/lab/machine.h"
#include "tuner/lab/work.h"
#include "tuner/runner/rivals.h"

#include <math.h>

/* A narrow win at one size is likely to be a loss at the next. */
static const double least_gain = 1.05;
/* Such a win, in a call that long, will hold for larger ones. */
static const double clear_gain = 1.25, long_seconds = 3e-4;
static const double rung_seconds = 1e-3, rung_growth = 3;

/* Below the second size, an extent such as `n - 8` may still be negative. */
enum { LEAST_SIZE = 4, VALID_SIZE = 32 };
enum { LEAST_ROUNDS = 3, MOST_ROUNDS = 50 };

/* Odd sizes, which leave the most edges. */
static int64_t next_rung(int64_t size) {
  return (size * 7 / 5) | 1;
}

/* Leaves in `seconds` the least time of each. */
static bool time_both(const Runner *runner, Program *const *programs, const Workload *workload, double *seconds) {
  Diagnostic ignored;
  double end = clock_seconds() + rung_seconds;
  for (int round = 0; round < LEAST_ROUNDS || (round < MOST_ROUNDS && clock_seconds() < end); round++) {
    if (round == 1)
      workload_pad(workload, true);
    for (int i = 0; i < 2; i++) {
      workload_restore(workload, false);
      if (runner->opening.cold)
        flush_arguments(workload->kernel, workload->arguments);
      int64_t start = stopwatch_ticks();
      if (!program_run(programs[i], workload->arguments, &ignored))
        return false;
      seconds[i] = fmin(seconds[i], stopwatch_seconds(&runner->stopwatch, stopwatch_ticks() - start));
    }
  }
  return true;
}

int64_t find_floor(Runner *runner, Program *program, Program *baseline, int shrunk, double end) {
  double expected = 0, full_work = kernel_work(runner->prepared, runner->workload->inputs);
  int64_t floor = 0;
  bool climbing = true;
  team_gather(0, runner->opening.copies);
  for (int64_t size = LEAST_SIZE; climbing && size < INT32_MAX && clock_seconds() + expected < end;
       size = next_rung(size)) {
    double start = clock_seconds();
    Arena *arena = arena_create();
    Diagnostic ignored;
    Example example = {settings_capped(arena, runner, shrunk, size), NULL};
    double seconds[2] = {INFINITY, INFINITY};
    bool cheap = example_is_cheap(arena, runner, &example, fmin(full_work / 2, REDUCED_WORK));
    climbing = cheap || size < VALID_SIZE;
    if (cheap && example_fill(arena, runner, &example, &ignored) &&
        kernel_suits(program->function, example.workload->arguments) &&
        time_both(runner, (Program *[]){program, baseline}, example.workload, seconds)) {
      floor = least_gain * seconds[0] > seconds[1] ? next_rung(size) : floor;
      climbing = seconds[1] < long_seconds || clear_gain * seconds[0] > seconds[1];
    }
    arena_destroy(arena);
    /* An answer that comes after the budget is lost. */
    expected = rung_growth * (clock_seconds() - start);
  }
  return floor;
}
