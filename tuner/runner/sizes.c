/* Running the kernel at other sizes than the user's. */
#include "ir/interpret.h"
#include "tuner/kernel.h"
#include "tuner/lab/work.h"
#include "tuner/runner/runner.h"

#include <inttypes.h>
#include <math.h>

/* In statements run. The interpreter takes some tens of nanoseconds for each, and the baseline about one. */
static const double small_work = 6e4, baseline_rate = 1e9;
static const double small_bytes = 4e6, small_seconds = 5;

enum { SIZES_PER_CASE = 3, LEAST_REDUCED_SIZE = 16 };
/* Integer parameters take a row's entries in turn, where that makes them smaller. */
static const int64_t small_cases[][SIZES_PER_CASE] = {{0, 0, 0},   {1, 1, 1},    {3, 2, 5},   {7, 7, 7},   {2, 67, 1},
                                                      {67, 3, 13}, {13, 17, 19}, {5, 9, 131}, {37, 33, 31}};

/* The runner's settings, with each size at most its entry in `caps`. */
static SettingList resized(Arena *arena, const Runner *runner, const int64_t *caps) {
  SettingList settings = {0};
  FOR_EACH (setting, runner->settings)
    PUSH(arena, &settings, setting);
  FOR_EACH (parameter, runner->workload->kernel->parameters)
    if (parameter_is_size(parameter) && caps[parameter_index] < runner->workload->inputs[parameter_index].value.integer)
      PUSH(arena, &settings, (Setting){parameter->name, arena_format(arena, "%" PRId64, caps[parameter_index])});
  return settings;
}

static SettingList settings_of_case(Arena *arena, const Runner *runner, const int64_t *row) {
  int64_t *caps = NEW_ARRAY(arena, int64_t, runner->workload->kernel->parameters.count);
  int position = 0;
  FOR_EACH (parameter, runner->workload->kernel->parameters)
    caps[parameter_index] = parameter_is_size(parameter) ? row[position++ % SIZES_PER_CASE] : 0;
  return resized(arena, runner, caps);
}

static SettingList settings_scaled(Arena *arena, const Runner *runner, double factor) {
  int count = runner->workload->kernel->parameters.count;
  int64_t *caps = NEW_ARRAY(arena, int64_t, count);
  for (int i = 0; i < count; i++)
    caps[i] = (int64_t)fmax((double)runner->workload->inputs[i].value.integer * factor, LEAST_REDUCED_SIZE);
  return resized(arena, runner, caps);
}

SettingList settings_capped(Arena *arena, const Runner *runner, int shrunk, int64_t cap) {
  int count = runner->workload->kernel->parameters.count;
  int64_t *caps = NEW_ARRAY(arena, int64_t, count);
  for (int i = 0; i < count; i++)
    caps[i] = shrunk == ALL_SIZES || shrunk == i ? cap : INT64_MAX;
  return resized(arena, runner, caps);
}

static bool interpret_briefly(const Function *function, const Argument *arguments, uint64_t seed,
                              Diagnostic *diagnostic) {
  return interpret(function, arguments, &(InterpretOptions){.seed = seed, .max_steps = (int64_t)(5 * small_work)},
                   diagnostic);
}

static bool run_interpreted(void *function, const Argument *arguments, Diagnostic *diagnostic) {
  return interpret_briefly(function, arguments, 0, diagnostic);
}

/* NULL if the sizes are too large, or the source itself fails at them or, as for a singular matrix, gives noise. */
static const Workload *small_workload(const Runner *runner, SettingList settings) {
  Diagnostic ignored;
  const Function *kernel = runner->prepared->canonical, *setup = runner->prepared->source->setup;
  const Argument *shapes = workload_shape(runner->arena, kernel, settings, &ignored);
  if (!shapes || workload_bytes(kernel, shapes) > small_bytes || kernel_work(runner->prepared, shapes) > small_work)
    return NULL;
  const Workload *workload = workload_map(runner->arena, kernel, settings, 1, -1, &ignored);
  if (!workload)
    return NULL;
  if (runner->opening.gpu)
    workload_free_math(runner->arena, workload);
  arguments_randomise(runner->prepared->source, workload->inputs, runner->opening.seed);
  bool made = (!setup || interpret_briefly(setup, workload->inputs, runner->opening.seed, &ignored)) &&
              workload_make_reference(workload, run_interpreted, (void *)kernel, (ReferenceOptions){true, true, false},
                                      &ignored);
  return made && !workload->reference->chaotic ? workload : NULL;
}

static bool check_example(Program *program, Example example, Diagnostic *diagnostic) {
  workload_restore(example.workload, true);
  return (program_run(program, example.workload->arguments, diagnostic) &&
          workload_compare(example.workload, diagnostic)) ||
         fail(diagnostic, diagnostic->failure, NOWHERE, "with --set %s, %s",
              settings_print(program->arena, example.settings), diagnostic->message);
}

static void make_examples(Runner *runner) {
  runner->has_examples = true;
  for (int i = 0; i < COUNT_OF(small_cases); i++) {
    Example example = {settings_of_case(runner->arena, runner, small_cases[i]), NULL};
    bool is_new = example.settings.count > runner->settings.count;
    if (is_new && (example.workload = small_workload(runner, example.settings)))
      PUSH(runner->arena, &runner->examples, example);
  }
}

bool check_small_sizes(Runner *runner, Program *program, Diagnostic *diagnostic) {
  if (program->small_sizes > 0)
    return true;
  if (!runner->has_examples)
    make_examples(runner);
  limit_wall_time(small_seconds);
  FOR_EACH (example, runner->examples) {
    if (!kernel_suits(program->function, example.workload->arguments))
      continue;
    if (!check_example(program, example, diagnostic))
      return false;
    program->small_sizes++;
  }
  return true;
}

bool example_is_cheap(Arena *arena, const Runner *runner, const Example *example, double work) {
  const Function *kernel = runner->prepared->canonical;
  /* The arrays must fit in the one copy that the workload leaves to spare. */
  double most_bytes = fmax(workload_bytes(kernel, runner->workload->inputs) / 3, 8 * small_bytes);
  Diagnostic ignored;
  const Argument *shapes = workload_shape(arena, kernel, example->settings, &ignored);
  return shapes && workload_bytes(kernel, shapes) <= most_bytes && kernel_work(runner->prepared, shapes) <= work;
}

bool example_fill(Arena *arena, Runner *runner, Example *example, Diagnostic *diagnostic) {
  const Prepared *prepared = runner->prepared;
  const Workload *workload = example->workload =
      workload_map(arena, prepared->canonical, example->settings, 1, -1, diagnostic);
  if (!workload || !pipeline_check_bounds(prepared, workload->inputs, NULL, diagnostic))
    return false;
  if (runner->opening.gpu)
    workload_free_math(arena, workload);
  arguments_randomise(prepared->source, workload->inputs, runner->opening.seed);
  if (!run_setup(runner, workload, diagnostic))
    return false;
  workload_restore(workload, true);
  return !runner->opening.guarded || run_guarded(runner, workload, diagnostic);
}

/* The kernel at sizes where it runs at most about `work` statements, with its inputs and the baseline's code. */
static bool reduce(Arena *arena, Runner *runner, double work, Example *example, Program *baseline,
                   Diagnostic *diagnostic) {
  bool fits = false;
  for (int shrinkings = 1; !fits && shrinkings < 100; shrinkings++) {
    example->settings = settings_scaled(arena, runner, pow(0.8, shrinkings));
    fits = example_is_cheap(arena, runner, example, work);
  }
  if (!fits || example->settings.count == runner->settings.count)
    return fail(diagnostic, FAILURE_REFUSED, NOWHERE, "its sizes cannot be reduced");
  *baseline = (Program){.arena = arena, .function = pipeline_run(arena, runner->prepared, (StepList){0}, diagnostic)};
  return baseline->function && example_fill(arena, runner, example, diagnostic) &&
         (baseline->compiled = jit_compile(arena, baseline->function, diagnostic));
}

bool check_reduced_size(Runner *runner, Program *program, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  Example example = {.workload = runner->workload};
  Program baseline;
  bool right = reduce(arena, runner, REDUCED_WORK, &example, &baseline, diagnostic) &&
               (kernel_suits(program->function, example.workload->arguments) ||
                fail(diagnostic, FAILURE_REFUSED, NOWHERE, "it cannot be checked at reduced sizes")) &&
               workload_make_reference(example.workload, program_run, &baseline,
                                       (ReferenceOptions){runner->opening.random_inputs, true, false}, diagnostic) &&
               check_example(program, example, diagnostic);
  arena_destroy(arena);
  return right;
}

bool estimate_baseline(Runner *runner, double seconds, double *estimate, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  Example example = {.workload = runner->workload};
  Program baseline;
  bool ran = reduce(arena, runner, fmax(seconds * baseline_rate, REDUCED_WORK), &example, &baseline, diagnostic);
  if (ran) {
    double scale = kernel_work(runner->prepared, runner->workload->inputs) /
                   fmax(kernel_work(runner->prepared, example.workload->inputs), 1);
    workload_touch(example.workload);
    int64_t start = stopwatch_ticks();
    ran = program_run(&baseline, example.workload->arguments, diagnostic);
    *estimate = scale * stopwatch_seconds(&runner->stopwatch, stopwatch_ticks() - start);
  }
  arena_destroy(arena);
  return ran;
}
