#include "tuner/gpu.h"

#include "ir/file.h"
#include "ir/text.h"
#include "transforms/dispatch.h"
#include "tuner/console.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The driver compiles PTX slowly, so it pays to have several runners at it. Each takes device memory for its context.
 */
enum { GPU_RUNNERS = 8 };
static const double context_bytes = 0.7e9;

bool gpu_settle_options(Options *options, Diagnostic *diagnostic) {
  bool ptx =
      options->command == COMMAND_APPLY && options->output && strings_equal(path_extension(options->output), ".ptx");
  const char *implying = options->resident ? "--resident" : options->gpu ? "--gpu" : ptx ? "a .ptx file" : NULL;
  if (implying && options->devices == DEVICES_CPU)
    return fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s is for a GPU, and cannot go with --target cpu", implying);
  if (implying)
    options->devices = DEVICES_CUDA;
  bool cpu_only = options->copies > 1 || options->cold;
  if (cpu_only && options->devices == DEVICES_CUDA)
    return fail(diagnostic, FAILURE_USAGE, NOWHERE,
                "--copies and --cache are for the CPU, and cannot go with --target cuda");
  if (cpu_only || options->devices == UNSET)
    options->devices = options->command == COMMAND_TUNE && !cpu_only ? DEVICES_AUTO : DEVICES_CPU;
  return true;
}

static bool is_past(void *deadline) {
  return clock_seconds() > *(const double *)deadline;
}

static bool has_candidates(Problem problem, double deadline, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  problem.out_of_time = is_past;
  problem.context = &deadline;
  Search *search = search_create(arena, &problem, diagnostic);
  const Function *kernel = problem.prepared->source;
  bool found =
      search && (search_propose(search) ||
                 fail(diagnostic, FAILURE_INPUT, kernel->location,
                      "no loop of '%s' can run on a GPU; 'tune explain' shows what each one depends on", kernel->name));
  arena_destroy(arena);
  return found;
}

bool gpu_pose(Arena *arena, Tuning *tuning, int turn, Diagnostic *diagnostic) {
  Gpu *gpu = NEW(arena, Gpu);
  if (!gpu_survey(turn, gpu, diagnostic))
    return false;
  Problem *problem = &tuning->problem;
  bool resident = tuning->options->resident;
  /* A resident runner also keeps the inputs as they were. */
  double bytes = workload_bytes(problem->prepared->canonical, problem->arguments) * (resident ? 2 : 1);
  if (bytes + context_bytes > gpu->free_bytes)
    return fail(
        diagnostic, FAILURE_MACHINE, NOWHERE,
        "tuning needs %.1f GB of device memory, and the %s has %.1f GB free; choose smaller sizes with --set, or "
        "use --target cpu",
        (bytes + context_bytes) / 1e9, gpu->name, gpu->free_bytes / 1e9);
  Prepared *prepared = CLONE(arena, Prepared, problem->prepared);
  prepared->resident = resident;
  problem->prepared = prepared;
  problem->gpu_processors = gpu->processors;
  double runners = gpu->exclusive ? 1 : fmin(GPU_RUNNERS, gpu->free_bytes / (2 * bytes + context_bytes));
  tuning->gpu = (GpuSeat){gpu->name, turn, (int)fmax(1, runners)};
  tuning->schedule.target = (Target){.gpu = gpu->architecture, .model = gpu->name, .resident = resident};
  return has_candidates(*problem, clock_seconds() + (tuning->end - clock_seconds()) / 4, diagnostic);
}

static int likeness(Target target, const Gpu *gpu) {
  return !target_given(target) || strings_equal(target.model, gpu->name) ? 2
                                                                         : strings_equal(target.gpu, gpu->architecture);
}

const Schedule *gpu_choose(Arena *arena, const Kernel *kernel, SettingList settings) {
  Gpu gpu;
  Kernel own = *kernel;
  own.schedules = (ScheduleList){0};
  for (int least = gpu_describe(0, &gpu) ? 2 : 0; least >= 0 && own.schedules.count == 0; least--)
    FOR_EACH (schedule, kernel->schedules)
      if (likeness(schedule.target, &gpu) >= least)
        PUSH(arena, &own.schedules, schedule);
  return kernel_choose(&own, NULL, settings);
}

static double measured_seconds(const Schedule *schedule) {
  const Yaml *seconds = schedule->measured ? yaml_get(schedule->measured, "seconds") : NULL;
  return seconds && seconds->text ? strtod(seconds->text, NULL) : NAN;
}

static bool loses_to_cpu(const Kernel *kernel, const Schedule *schedule) {
  FOR_EACH (other, kernel->schedules)
    if (other.target.cpu && settings_equal(other.set, schedule->set) &&
        measured_seconds(&other) < measured_seconds(schedule))
      return true;
  return false;
}

/* How well a schedule suits the command; 0 for not at all. One for the other home of the data is legal, if slower. */
static int suitability(const Options *options, const Kernel *kernel, const Schedule *schedule) {
  if (!target_given(schedule->target))
    return 8;
  if (!schedule->target.gpu ||
      (options->devices == DEVICES_AUTO && (schedule->target.resident || loses_to_cpu(kernel, schedule))))
    return 0;
  return 1 + 2 * strings_equal(schedule->target.gpu, options->gpu) + (schedule->target.resident == options->resident);
}

static long capability(const Schedule *schedule) {
  const char *digits = schedule->target.gpu ? schedule->target.gpu : "";
  while (*digits && (*digits < '0' || *digits > '9'))
    digits++;
  return strtol(digits, NULL, 10);
}

/* Newer architectures come first, and within one the named models. 0 for two schedules of one GPU. */
static long compare_gpus(const Schedule *a, const Schedule *b) {
  const char *first = a->target.model, *second = b->target.model;
  if (capability(a) != capability(b))
    return capability(b) - capability(a);
  return first && second ? strcmp(first, second) : !first - !second;
}

/* A GPU takes its own model's schedules, and else the last of the newest architecture that it can run. */
static const char *only_on(Arena *arena, ScheduleList schedules, const Schedule *schedule) {
  FOR_EACH (later, schedules)
    if (compare_gpus(schedule, &later) < 0)
      return capability(schedule) == capability(&later) ? schedule->target.model
                                                        : arena_format(arena, "sm_%ld", capability(schedule));
  return NULL;
}

/* The most suitable, in order. */
static ScheduleList select_schedules(Arena *arena, const Options *options, const Kernel *kernel) {
  ScheduleList selected = {0};
  int best = 1;
  FOR_EACH (schedule, kernel->schedules) {
    int own = suitability(options, kernel, &schedule);
    selected.count = own > best ? 0 : selected.count;
    best = own > best ? own : best;
    if (own < best)
      continue;
    PUSH(arena, &selected, schedule);
    for (int i = selected.count - 1; i > 0 && compare_gpus(&selected.items[i - 1], &schedule) > 0; i--) {
      selected.items[i] = selected.items[i - 1];
      selected.items[i - 1] = schedule;
    }
  }
  return selected;
}

/* Of the schedules for one GPU, a call takes the one tuned for the nearest sizes. */
static const Expr *size_condition(Arena *arena, const Kernel *kernel, const Prepared *prepared, ScheduleList schedules,
                                  int first) {
  LIST(const Argument *) sizes = {0};
  for (int i = first; i < schedules.count && compare_gpus(&schedules.items[i], &schedules.items[first]) == 0; i++) {
    const Argument *tuned = workload_tuned_shape(arena, kernel->function, &schedules.items[i], (SettingList){0});
    if (!tuned)
      break;
    PUSH(arena, &sizes, tuned);
  }
  return sizes.count > 0 ? dispatch_nearest(arena, prepared->canonical, sizes.items, sizes.count, 0) : NULL;
}

bool gpu_versions(Arena *arena, const Options *options, const Kernel *kernel, const Prepared *prepared,
                  VersionList *versions, Diagnostic *diagnostic) {
  if (options->gpu && !gpu_processor(arena, options->gpu, diagnostic))
    return false;
  ScheduleList selected =
      options->devices == DEVICES_CPU ? (ScheduleList){0} : select_schedules(arena, options, kernel);
  if (selected.count == 0 && options->devices == DEVICES_CUDA)
    return fail(diagnostic, FAILURE_INPUT, kernel->schedules.items[0].location,
                "'%s' has no schedule for a GPU; tune with --target cuda, or apply with --target cpu",
                kernel->function->name);
  Prepared placed = *prepared;
  placed.resident = options->resident;
  FOR_EACH (schedule, selected) {
    /* One without a target runs as written, and so is built like a CPU's. */
    if (!target_given(schedule.target) && !options->resident)
      return true;
    Version version = {.code = kernel_realise(arena, options, kernel, &placed, &schedule, diagnostic),
                       .cpu = options->cpu,
                       .condition = size_condition(arena, kernel, prepared, selected, schedule_index),
                       .gpu = options->gpu ? options->gpu : schedule.target.gpu,
                       .only_on = only_on(arena, selected, &schedule)};
    if (!version.code)
      return false;
    if (!gpu_processor(arena, version.gpu, diagnostic))
      return fail(diagnostic, FAILURE_INPUT, schedule.location, "%s", diagnostic->message);
    if (options->resident && !gpu_is_resident(version.code))
      return fail(diagnostic, FAILURE_INPUT, kernel->function->location,
                  "'%s' has no array to keep on the GPU; leave out --resident", kernel->function->name);
    PUSH(arena, versions, version);
  }
  return true;
}
