#include "ir/walk.h"
#include "transforms/lower/lower.h"
#include "transforms/realise/realise.h"
#include "tuner/kernel.h"
#include "tuner/lab/machine.h"
#include "tuner/lab/work.h"
#include "tuner/runner/rivals.h"

#include <math.h>
#include <sys/time.h>

enum { MAX_SAMPLES = 512, MAX_BATCH = 64 };
/* Shorter calls are timed in batches, or the clock's own cost would count. */
static const double least_sample_seconds = 5e-6;

static void set_timer(int which, double seconds) {
  long microseconds = seconds < 1e9 ? lround(fmax(seconds * 1e6, 1)) : 0;
  setitimer(which, &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}}, NULL);
}

void limit_wall_time(double seconds) {
  set_timer(ITIMER_REAL, seconds);
}
void limit_cpu_time(double seconds) {
  set_timer(ITIMER_PROF, seconds);
}

static bool call(const Function *function, const Compiled *compiled, const Argument *arguments,
                 Diagnostic *diagnostic) {
  return jit_call(compiled, arguments) ||
         fail(diagnostic, FAILURE_INPUT, NOWHERE,
              "the local arrays of '%s' do not fit in memory; choose smaller sizes with --set", function->name);
}

bool program_run(void *context, const Argument *arguments, Diagnostic *diagnostic) {
  Program *program = context;
  if (program->offloads)
    return gpu_run(program->compiled, program->function, arguments, &program->times, diagnostic);
  return call(program->function, program->compiled, arguments, diagnostic);
}

static bool compile_guarded(const Runner *runner, GuardedCode *code, const Function *function, Diagnostic *diagnostic) {
  code->guarded = guard_function(runner->arena, function);
  const Function *realised = realise_function(runner->arena, code->guarded.function, diagnostic);
  return realised && (code->compiled = jit_compile(runner->arena, realised, diagnostic));
}

static bool call_guarded(const Runner *runner, const GuardedCode *code, const Argument *arguments,
                         Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  jit_seed(code->compiled, runner->opening.seed);
  bool ran =
      call(code->guarded.function, code->compiled, guard_arguments(arena, &code->guarded, arguments), diagnostic);
  arena_destroy(arena);
  return ran;
}

bool run_guarded(Runner *runner, const Workload *workload, Diagnostic *diagnostic) {
  GuardedCode *code = &runner->guarded_kernel;
  return (code->compiled || compile_guarded(runner, code, workload->kernel, diagnostic)) &&
         call_guarded(runner, code, workload->arguments, diagnostic);
}

bool run_setup(Runner *runner, const Workload *workload, Diagnostic *diagnostic) {
  const Function *setup = runner->prepared->source->setup;
  GuardedCode *code = &runner->guarded_setup;
  if (setup && !code->compiled &&
      !((setup = lower_function(runner->arena, setup, FP_STRICT, diagnostic)) &&
        compile_guarded(runner, code, setup, diagnostic)))
    return false;
  return !setup || call_guarded(runner, code, workload->inputs, diagnostic);
}

/* The runs of one request. */
typedef struct {
  Runner *runner;
  Program *program;
  Effort effort;
  Rivals *rivals;
  Counters *counters; /* NULL unless events are counted */
  int batch;
  double samples[MAX_SAMPLES], fastest;
  int count;
  double calls, counts[COUNTER_COUNT];
  GpuTimes gpu; /* of the fastest */
} Sampler;

/* A resident program's arguments are on the device. */
static bool time_calls(Sampler *sampler, const Argument *arguments, Diagnostic *diagnostic) {
  Program *program = sampler->program;
  const Stopwatch *stopwatch = &sampler->runner->stopwatch;
  if (sampler->runner->opening.cold)
    flush_arguments(sampler->runner->workload->kernel, arguments);
  /* Code that has met the limit once is more likely to be disturbed than to be slow. */
  limit_wall_time(sampler->effort.limit * (sampler->count > 0 ? 4 : 1));
  counters_add(sampler->counters, -1, sampler->counts);
  laps_start(program->laps);
  bool ran = true;
  int64_t start = stopwatch_ticks();
  for (int i = 0; ran && i < sampler->batch; i++)
    ran = program->resident ? gpu_call(program->compiled, arguments, &program->times, diagnostic)
                            : program_run(program, arguments, diagnostic);
  int64_t ticks = stopwatch_ticks() - start;
  laps_finish(program->laps);
  counters_add(sampler->counters, 1, sampler->counts);
  limit_wall_time(INFINITY);
  double seconds = stopwatch_seconds(stopwatch, ticks) / sampler->batch;
  /* With nothing for the host to do, the caller would queue more work rather than wait. */
  if (program->resident && program->times.copy_seconds == 0 && program->times.kernel_seconds > 0)
    seconds = program->times.kernel_seconds;
  sampler->gpu = seconds < sampler->fastest ? program->times : sampler->gpu;
  sampler->samples[sampler->count++] = seconds;
  sampler->fastest = fmin(sampler->fastest, seconds);
  sampler->calls += sampler->batch;
  return ran;
}

/* A Run that adds a sample. */
static bool take_sample(void *context, const Argument *arguments, Diagnostic *diagnostic) {
  Sampler *sampler = context;
  Runner *runner = sampler->runner;
  if (!sampler->program->resident)
    return time_calls(sampler, arguments, diagnostic);
  return runner_prepare_device(runner, diagnostic) && time_calls(sampler, runner->device.arguments, diagnostic) &&
         runner_fetch_results(runner, diagnostic);
}

static bool take_another_sample(Sampler *sampler, Diagnostic *diagnostic) {
  Runner *runner = sampler->runner;
  const Workload *workload = runner->workload;
  if (!sampler->program->resident) {
    workload_restore(workload, false);
    return time_calls(sampler, workload->arguments, diagnostic);
  }
  bool updates = false;
  for (int i = 0; i < workload->kernel->parameters.count; i++)
    updates |= workload->roles[i].updated;
  return (!updates || runner_prepare_device(runner, diagnostic)) &&
         time_calls(sampler, runner->device.arguments, diagnostic);
}

/* The nearer to the best, the more runs: noise matters only where it could change the order. New code takes some
 * milliseconds to warm the caches and the branch predictor, and a short run takes twice as long at first. */
static bool wants_more(const Sampler *sampler, double spent) {
  static const struct {
    double ratio, seconds;
    int samples;
  } tiers[] = {{2, 0, 1}, {1.5, 0.005, 2}, {1.2, 0.008, 2}, {1.07, 0.01, 3}, {1, 0.012, 4}, {0, 0.015, 6}};
  enum { WARM_SAMPLES = 3, AMPLE_SAMPLES = 100 };
  if (sampler->count < WARM_SAMPLES && sampler->fastest < 0.01 && sampler->effort.seconds > 0)
    return true;
  if (sampler->count == MAX_SAMPLES || spent + sampler->fastest * sampler->batch > sampler->effort.seconds)
    return false;
  if (isinf(sampler->effort.best))
    return true;
  int tier = 0;
  while (sampler->fastest < tiers[tier].ratio * sampler->effort.best)
    tier++;
  return sampler->count < tiers[tier].samples || (spent < tiers[tier].seconds && sampler->count < AMPLE_SAMPLES);
}

static bool repeat(Sampler *sampler, double start, Diagnostic *diagnostic) {
  while (wants_more(sampler, clock_seconds() - start)) {
    /* Within a batch each call sees the results of the last, on which only a regular kernel is sure not to fault. */
    int batch = (int)fmin(least_sample_seconds / sampler->fastest, MAX_BATCH);
    if (batch >= 2 * sampler->batch && !sampler->runner->opening.guarded && !sampler->runner->opening.cold) {
      sampler->batch = batch;
      sampler->count = 0;
    }
    if (!take_another_sample(sampler, diagnostic))
      return false;
  }
  return true;
}

/* Takes out of the first run what is not the code's own cost: page faults and starting threads. */
static Sampler start_sampling(Runner *runner, Program *program, Effort effort) {
  if (!runner->touched) {
    workload_touch(runner->workload);
    team_dismiss();
  }
  runner->touched = true;

  bool parallel = block_has(program->function->body, is_parallel_loop);
  if (!program->resident)
    workload_restore(runner->workload, true);
  Rivals *rivals = rivals_start(runner, program);
  if (parallel || rivals)
    team_gather(0, runner->opening.copies);
  return (Sampler){
      runner, program, effort, rivals, effort.count ? counters_open(parallel) : NULL, .batch = 1, .fastest = INFINITY};
}

static void finish_sampling(Sampler *sampler, Result *result) {
  rivals_stop(sampler->rivals);
  result->timing = sampler->count > 0 ? timing_of(sampler->samples, sampler->count) : (Timing){0};
  result->timing.runs = (int64_t)sampler->calls;
  result->gpu = sampler->gpu;
  for (int i = 0; i < COUNTER_COUNT; i++)
    result->counts[i] = sampler->counters ? sampler->counts[i] / sampler->calls : NAN;
  counters_close(sampler->counters);
}

bool run_once(Runner *runner, Program *program, Effort effort, Result *result) {
  Sampler sampler = start_sampling(runner, program, effort);
  bool ran = take_sample(&sampler, runner->workload->arguments, &result->diagnostic);
  finish_sampling(&sampler, result);
  return ran;
}

bool run_timed(Runner *runner, Program *program, Effort effort, Result *result) {
  Diagnostic *diagnostic = &result->diagnostic;
  const Workload *workload = runner_find_judge(runner, program, diagnostic);
  if (!workload ||
      (!workload->reference->exists && !program->is_baseline && !check_reduced_size(runner, program, diagnostic)))
    return false;
  Sampler sampler = start_sampling(runner, program, effort);
  double start = clock_seconds();
  ReferenceOptions options = {runner->opening.random_inputs, kernel_work(runner->prepared, workload->inputs) < 1e7,
                              .fixed_rounding = program->offloads};
  bool right = workload->reference->exists
                   ? take_sample(&sampler, workload->arguments, diagnostic) && workload_compare(workload, diagnostic)
                   : workload_make_reference(workload, take_sample, &sampler, options, diagnostic);
  /* Fetching and comparing a GPU's results takes far longer than its runs, and is not their time. */
  start = program->resident ? clock_seconds() : start;
  workload_pad(runner->workload, true);
  right = right && repeat(&sampler, start, diagnostic);
  workload_pad(runner->workload, false);
  finish_sampling(&sampler, result);
  if (!right)
    return false;
  /* So whatever is saved has been checked, however the search ends. */
  if (result->timing.seconds < effort.best && !program->is_baseline && !check_small_sizes(runner, program, diagnostic))
    return false;
  result->small_sizes = program->small_sizes;
  return true;
}
