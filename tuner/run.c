/* The two commands that run schedules as they are. */
#include "ir/file.h"
#include "ir/interpret.h"
#include "ir/npy.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "tuner/commands.h"
#include "tuner/console.h"
#include "tuner/gpu.h"
#include "tuner/machine.h"
#include "tuner/race.h"
#include "tuner/tuning.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A kernel, ready to run on this machine. */
typedef struct {
  const Options *options;
  const Kernel *kernel;
  Cpu host;
  const Prepared *prepared;
  LabOptions lab;
} Session;

static const Schedule *choose_schedule(const Session *session, const Kernel *scheduled) {
  const Options *options = session->options;
  return kernel_choose(scheduled, options->devices == DEVICES_CUDA ? NULL : session->host.name, options->settings);
}

static bool open_session(Arena *arena, Session *session, const Kernel *scheduled, Diagnostic *diagnostic) {
  const Options *options = session->options;
  const Kernel *kernel = session->kernel;
  cpu_set_t cpus;
  int cpus_per_core = 0;
  if (!cpu_describe(arena, NULL, &session->host, diagnostic) ||
      !machine_find_cpus(false, &cpus, &cpus_per_core, diagnostic) ||
      !(session->prepared =
            pipeline_prepare(arena, kernel->function, kernel->fp, session->host.vector_bytes, diagnostic)))
    return false;
  machine_take_share(&cpus, 0, 1);
  const Schedule *schedule = choose_schedule(session, scheduled);
  session->lab = (LabOptions){options,
                              kernel,
                              session->prepared,
                              kernel_settings(arena, options, kernel, schedule),
                              .threads = (int)options->threads,
                              .deadline = INFINITY};
  if (!options->threads)
    session->lab.threads = (int)fmax(CPU_COUNT(&cpus) / (double)options->copies, 1);
  return true;
}

/* Readies the lab for steps that offload. False if there is no GPU, which is an error only under --target cuda. */
static bool find_gpu(Arena *arena, Session *session, const Schedule *schedule, Diagnostic *diagnostic) {
  Gpu *gpu = NEW(arena, Gpu);
  if (!session->options->interpret && !gpu_describe(0, gpu))
    return gpu_open(0, gpu, diagnostic);
  Prepared *placed = CLONE(arena, Prepared, session->lab.prepared);
  placed->resident |= schedule->target.resident || session->options->resident;
  session->lab.prepared = placed;
  session->lab.gpu = (GpuSeat){gpu->name, .runners = 1};
  return true;
}

/* The steps to run, which are none where an applied object would fall back on the source order. */
static bool choose_steps(Arena *arena, Session *session, const Kernel *scheduled, StepList *steps,
                         const Function **realised, Diagnostic *diagnostic) {
  const Schedule *schedule = choose_schedule(session, scheduled);
  bool offloads = schedule && steps_offload(schedule->steps), demanded = session->options->devices == DEVICES_CUDA;
  if (demanded && !offloads)
    return fail(diagnostic, FAILURE_INPUT, session->kernel->function->location,
                "--target cuda needs a schedule with an offload step; 'tune --target cuda' finds one");
  if (offloads && !find_gpu(arena, session, schedule, diagnostic)) {
    if (!demanded)
      console_note(session->options, "no GPU is usable, so the source order runs");
    return !demanded;
  }
  if (!schedule)
    return true;
  const Argument *shapes = workload_shape(arena, session->kernel->function, session->lab.settings, diagnostic);
  const Function *function =
      shapes ? kernel_realise(arena, session->options, scheduled, offloads ? session->lab.prepared : session->prepared,
                              schedule, diagnostic)
             : NULL;
  if (function && !kernel_suits(function, shapes)) {
    console_note(session->options, "the schedule does not hold at these sizes, so the source order runs");
  } else if (function) {
    *steps = schedule->steps;
    *realised = function;
  }
  return function != NULL;
}

static const Workload *run_interpreted(Arena *arena, const Session *session, const Function *function, Result *result,
                                       Diagnostic *diagnostic) {
  const Function *source = session->kernel->function;
  const Workload *workload =
      workload_map(arena, session->prepared->canonical, session->lab.settings, 1, -1, diagnostic);
  if (!workload || !verify_shapes(source, workload->inputs, diagnostic))
    return NULL;
  arguments_randomise(source, workload->inputs, (uint64_t)session->options->seed);
  if ((source->setup && !interpret(source->setup, workload->inputs,
                                   &(InterpretOptions){.seed = (uint64_t)session->options->seed}, diagnostic)) ||
      !kernel_read_inputs(arena, source, session->options->inputs, workload->inputs, diagnostic))
    return NULL;
  workload_restore(workload, true);
  double start = clock_seconds();
  bool ran = interpret(function, workload->arguments, NULL, diagnostic);
  result->timing.seconds = clock_seconds() - start;
  return ran ? workload : NULL;
}

static const Workload *run_compiled(Arena *arena, const Session *session, StepList steps, Result *result,
                                    Diagnostic *diagnostic) {
  Lab *lab = lab_open(arena, &session->lab, diagnostic);
  if (!lab || !lab_check_accesses(lab, INFINITY, diagnostic))
    return NULL;
  lab_perform(lab, ACTION_RUN, steps, (Effort){.limit = INFINITY, .compile_limit = INFINITY}, result);
  return result->outcome == OUTCOME_OK || lab_fail(lab, steps, result, diagnostic) ? lab_workload(lab) : NULL;
}

static bool check_outputs(Arena *arena, const Session *session, Diagnostic *diagnostic) {
  FOR_EACH (output, session->options->outputs) {
    if (kernel_find_reference(arena, session->kernel->function, output.name, "--output", diagnostic) < 0 ||
        !options_check_output(session->options, output.text, diagnostic))
      return false;
    if (strings_equal(settings_find(session->lab.settings, output.name), "null"))
      return fail(diagnostic, FAILURE_USAGE, NOWHERE, "--output names '%s', which --set leaves out", output.name);
  }
  return true;
}

static double sum_elements(Scalar scalar, const Argument *array) {
  double sum = 0;
  for (int64_t i = 0; i < array->count; i++) {
    Value value = value_load(scalar, array->data, i);
    sum += scalar_is_float(scalar) ? value.real : (double)value.integer;
  }
  return sum;
}

/* An array's sum is enough to tell two runs apart at a glance. */
static void print_run(Arena *arena, const Session *session, const Workload *workload, const Result *result) {
  double seconds = result->timing.seconds;
  const char *name = session->kernel->function->name;
  Yaml *root = yaml_new(arena, YAML_MAP), *sums = yaml_new(arena, YAML_MAP);
  Text text = {.arena = arena};
  text_append(&text, "%s ran in %s\n", name, seconds_text(seconds).text);
  if (summary_gpu_times(arena, result))
    text_append(&text, "  %s\n", summary_gpu_times(arena, result));
  FOR_EACH (parameter, workload->kernel->parameters) {
    if (!workload->roles[parameter_index].written)
      continue;
    const char *sum =
        arena_format(arena, "%.17g", sum_elements(parameter->type.scalar, &workload->arguments[parameter_index]));
    text_append(&text, "  %s%s = %s\n", parameter->extents.count ? "sum of " : "", parameter->name, sum);
    yaml_put(arena, sums, parameter->name, yaml_scalar(arena, sum));
  }
  yaml_put(arena, root, "kernel", yaml_text(arena, name));
  yaml_put(arena, root, "seconds", yaml_real(arena, seconds));
  summary_put_gpu_times(arena, root, result);
  yaml_put(arena, root, "sums", sums);
  if (session->options->json || !session->options->quiet)
    fputs(session->options->json ? yaml_print_json(arena, root) : text_string(&text), stdout);
}

bool command_run(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  Session session = {.options = options, .kernel = kernel_load(arena, options, diagnostic)};
  if (!session.kernel || !open_session(arena, &session, session.kernel, diagnostic) ||
      !check_outputs(arena, &session, diagnostic))
    return false;
  /* Under `strict` the source is its own oracle. The other modes first decide which operations to fuse. */
  const Function *function = session.kernel->fp == FP_STRICT ? session.kernel->function : session.prepared->canonical;
  StepList steps = {0};
  Result result = {0};
  if (!choose_steps(arena, &session, session.kernel, &steps, &function, diagnostic))
    return false;
  const Workload *workload = options->interpret ? run_interpreted(arena, &session, function, &result, diagnostic)
                                                : run_compiled(arena, &session, steps, &result, diagnostic);
  if (!workload)
    return false;
  FOR_EACH (output, options->outputs) {
    int index = kernel_find_reference(arena, session.kernel->function, output.name, "--output", diagnostic);
    if (!npy_write(output.text, workload->kernel->parameters.items[index], &workload->arguments[index], diagnostic))
      return false;
  }
  print_run(arena, &session, workload, &result);
  return true;
}

static const char *entrant_name(const Options *options, int index) {
  return index ? options->schedules.items[index - 1] : "baseline";
}

static void print_bench_json(Arena *arena, const Session *session, const Entrant *entrants, int count) {
  Yaml *root = yaml_new(arena, YAML_MAP), *results = yaml_new(arena, YAML_LIST);
  for (int i = 0; i < count; i++) {
    Yaml *result = yaml_new(arena, YAML_MAP);
    yaml_put(arena, result, "name", yaml_text(arena, entrant_name(session->options, i)));
    summary_put_result(arena, result, &entrants[i].result);
    yaml_put(arena, result, "speedup",
             yaml_real(arena, entrants[0].result.timing.seconds / entrants[i].result.timing.seconds));
    PUSH(arena, &results->items, result);
  }
  yaml_put(arena, root, "kernel", yaml_text(arena, session->kernel->function->name));
  yaml_put(arena, root, "threads", yaml_integer(arena, session->lab.threads));
  yaml_put(arena, root, "fp", yaml_text(arena, fp_names[session->kernel->fp]));
  yaml_put(arena, root, "results", results);
  fputs(yaml_print_json(arena, root), stdout);
}

static void print_bench(Arena *arena, const Session *session, const Argument *shapes, const Entrant *entrants,
                        int count) {
  const Function *kernel = session->kernel->function;
  int width = 0;
  for (int i = 0; i < count; i++)
    width = (int)fmax(width, (double)strlen(entrant_name(session->options, i)));
  printf("%s(%s) on %s, %d thread%s, --fp %s\n", kernel->name,
         settings_print(arena, kernel_recorded_settings(arena, kernel, session->lab.settings, shapes)),
         session->host.name, session->lab.threads, session->lab.threads == 1 ? "" : "s", fp_names[session->kernel->fp]);
  printf("  %-*s %9s %7s %9s %8s\n", width, "", "time", "spread", "speed-up", "runs");
  for (int i = 0; i < count; i++) {
    Timing timing = entrants[i].result.timing;
    printf("  %-*s %9s %6.1f%% %8.2fx %8" PRId64 "  %s\n", width, entrant_name(session->options, i),
           seconds_text(timing.seconds).text, 100 * timing.spread, entrants[0].result.timing.seconds / timing.seconds,
           timing.runs, summary_rates(arena, session->prepared, shapes, timing.seconds));
    if (summary_gpu_times(arena, &entrants[i].result))
      printf("  %-*s %s\n", width, "", summary_gpu_times(arena, &entrants[i].result));
  }
  for (int i = 0; i < count; i++) {
    StringList counts = {0};
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
      if (!isnan(entrants[i].result.counts[counter]))
        PUSH(arena, &counts,
             arena_format(arena, "%s %.3g", counter_names[counter], entrants[i].result.counts[counter]));
    if (i == 0)
      puts(counts.count ? "PAPI counters, for one run:" : "PAPI has no counters on this machine.");
    if (counts.count)
      printf("  %-*s %s\n", width, entrant_name(session->options, i), strings_join(arena, counts, ", "));
  }
}

/* Each file's own view of the kernel. All run in the strictest of their modes, so that their results compare. */
static bool load_entrants(Arena *arena, const Options *options, KernelList *views, Diagnostic *diagnostic) {
  Kernel *first = kernel_load(arena, options, diagnostic);
  if (!first)
    return false;
  PUSH(arena, views, first);
  for (int i = 1; i < options->schedules.count; i++) {
    KernelList one = {0};
    PUSH(arena, &one, CLONE(arena, Kernel, first));
    one.items[0]->schedules = (ScheduleList){0};
    if (!kernels_adopt(arena, options, options->schedules.items[i], &one, diagnostic))
      return false;
    first->fp = one.items[0]->fp < first->fp ? one.items[0]->fp : first->fp;
    PUSH(arena, views, one.items[0]);
  }
  return true;
}

bool command_bench(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  double start = clock_seconds();
  KernelList views = {0};
  if (!load_entrants(arena, options, &views, diagnostic))
    return false;
  Session session = {.options = options, .kernel = views.items[0]};
  if (!open_session(arena, &session, session.kernel, diagnostic))
    return false;
  int count = 1 + options->schedules.count;
  Entrant *entrants = NEW_ARRAY(arena, Entrant, count);
  for (int i = 0; i < count; i++) {
    const Function *realised = NULL;
    entrants[i].stays = true;
    if (i > 0 && !choose_steps(arena, &session, views.items[i - 1], &entrants[i].steps, &realised, diagnostic))
      return false;
  }
  session.lab.deadline = start + options->budget;
  Lab *lab = lab_open(arena, &session.lab, diagnostic);
  if (!lab || !lab_check_accesses(lab, options->budget / 4, diagnostic))
    return false;
  race_run(lab, entrants, count, (RaceOptions){.seconds = 1.0 * count, .least_rounds = 5, .count = true});
  for (int i = 0; i < count; i++) {
    if (entrants[i].result.outcome != OUTCOME_OK)
      return lab_fail(lab, entrants[i].steps, &entrants[i].result, diagnostic);
    if (!entrant_finished(&entrants[i]))
      return fail(diagnostic, FAILURE_INPUT, session.kernel->function->location,
                  "one run of each does not fit in a budget of %s; raise --budget, or choose smaller sizes with --set",
                  seconds_text(options->budget).text);
  }
  if (!lab_check_reference(lab, diagnostic))
    return false;
  if (options->json)
    print_bench_json(arena, &session, entrants, count);
  else
    print_bench(arena, &session, lab_workload(lab)->inputs, entrants, count);
  return true;
}
