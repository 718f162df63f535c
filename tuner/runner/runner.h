/* Inside a runner: the process that compiles and runs code, and that may be killed at any moment. */
#pragma once

#include "backends/backend.h"
#include "search/plan.h"
#include "tuner/lab/guard.h"
#include "tuner/lab/job.h"
#include "tuner/lab/workload.h"
#include "tuner/runner/laps.h"

/* Compiled code. It dies with its arena. */
typedef struct {
  Arena *arena;
  const char *steps; /* as they were sent */
  const Function *function;
  const Compiled *compiled;
  uint64_t code;
  LapTimer *laps; /* NULL unless its nests are timed */
  bool is_baseline;
  bool offloads, resident;
  GpuTimes times;  /* of its latest run */
  int small_sizes; /* at how many it has been checked */
} Program;

/* The kernel at other sizes, with its reference. */
typedef struct {
  SettingList settings;
  const Workload *workload;
} Example;

/* The workload's arrays on the GPU, for resident programs. */
typedef struct {
  Arena *arena;
  const Argument *arguments, *originals; /* the second only of those that are written */
  bool is_final;
  const Workload *plain; /* see runner_find_judge */
} DeviceWorkload;

/* A function with its subscripts and divisors tested; compiled when first needed. */
typedef struct {
  Guarded guarded;
  const Compiled *compiled;
} GuardedCode;

typedef struct {
  Arena *arena;
  Opening opening;
  SettingList settings;
  const Prepared *prepared;
  const Workload *workload;
  Stopwatch stopwatch;
  bool touched;           /* the workload's pages are in this process's tables */
  LIST(Example) examples; /* at small sizes; made when first needed */
  bool has_examples;
  GuardedCode guarded_kernel, guarded_setup;
  LIST(Program *) kept;
  Program *latest;
  Table known;     /* code */
  Problem problem; /* for plans */
  NestCache *cache;
  bool has_gpu;
  DeviceWorkload device;
} Runner;

/* running.c */

/* A Run of a Program, with no limit on its time. */
bool program_run(void *program, const Argument *arguments, Diagnostic *diagnostic);
/* Runs the source order with guards. A test that fails ends the runner. */
bool run_guarded(Runner *runner, const Workload *workload, Diagnostic *diagnostic);
/* The same for the kernel's `setup`, if it has one. */
bool run_setup(Runner *runner, const Workload *workload, Diagnostic *diagnostic);
/* Ends the runner by SIGALRM after this wall time, or by SIGPROF after this CPU time. INFINITY is no limit. */
void limit_wall_time(double seconds);
void limit_cpu_time(double seconds);
/* These two fill the result but for its outcome. A wrong result is a FAILURE_MEASUREMENT. */
bool run_once(Runner *runner, Program *program, Effort effort, Result *result);
bool run_timed(Runner *runner, Program *program, Effort effort, Result *result);

/* gpu_runner.c */

/* Opens the GPU if need be, and has the driver compile the program's kernels. */
bool runner_load_on_gpu(Runner *runner, Program *program, Diagnostic *diagnostic);
/* Puts the inputs in `device.arguments`, and fetches the results from there to the workload's arguments. */
bool runner_prepare_device(Runner *runner, Diagnostic *diagnostic);
bool runner_fetch_results(const Runner *runner, Diagnostic *diagnostic);

/* gpu_math.c */

/* The workload whose results the program must give: the runner's own, or for math functions on a GPU a twin with those
 * of a plain run there. Making that overwrites the arguments. NULL if the plain run is wrong. */
const Workload *runner_find_judge(Runner *runner, const Program *program, Diagnostic *diagnostic);

/* sizes.c */

/* In statements run: what takes the baseline some hundredths of a second. */
enum { REDUCED_WORK = 20000000 };

/* The runner's settings, with one parameter or ALL_SIZES at most `cap`. */
SettingList settings_capped(Arena *arena, const Runner *runner, int shrunk, int64_t cap);
/* Whether its settings are valid, and give small arrays and at most about `work` statements. */
bool example_is_cheap(Arena *arena, const Runner *runner, const Example *example, double work);
/* Gives it a workload with inputs on which the kernel does not fault. */
bool example_fill(Arena *arena, Runner *runner, Example *example, Diagnostic *diagnostic);
/* Compares the program with the interpreter at sizes such as 0, 1 and small primes. */
bool check_small_sizes(Runner *runner, Program *program, Diagnostic *diagnostic);
/* Compares the program with the baseline at sizes that take it little time. */
bool check_reduced_size(Runner *runner, Program *program, Diagnostic *diagnostic);
/* Spends about `seconds` on the baseline at reduced sizes. */
bool estimate_baseline(Runner *runner, double seconds, double *estimate, Diagnostic *diagnostic);

/* floors.c */

/* For ACTION_FLOOR. It is done by `end`. */
int64_t find_floor(Runner *runner, Program *program, Program *baseline, int shrunk, double end);
