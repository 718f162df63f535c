#include "tuner/kernel.h"

#include "ir/file.h"
#include "ir/interpret.h"
#include "ir/npy.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "ir/walk.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static Location whole_file(Arena *arena, const char *path) {
  return (Location){.source = CLONE(arena, Source, &((Source){.path = path}))};
}

static const Module *read_module(Arena *arena, const Options *options, const char **text, Diagnostic *diagnostic) {
  const Source *source = source_read(arena, options->kernel, diagnostic);
  if (!source)
    return NULL;
  const char *extension = path_extension(options->kernel);
  if (strcasecmp(extension, ".ir") != 0) {
    bool fortran = fnmatch(".f?(or|pp|tn|[0-9][0-9])", extension, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    fail(diagnostic, FAILURE_INPUT, (Location){.source = source}, "%sa kernel must be in a .ir or .c file",
         fortran ? "Fortran source cannot be read yet; " : "");
    return NULL;
  }
  if (options->init || options->links.count > 0) {
    fail(diagnostic, FAILURE_USAGE, NOWHERE,
         "--init and --link are for C input; write a `setup` block and `func`s here");
    return NULL;
  }
  *text = source->text;
  return parse_module(arena, source, diagnostic);
}

bool kernels_load(Arena *arena, const Options *options, KernelList *kernels, Diagnostic *diagnostic) {
  if (strings_equal(path_extension(options->kernel), ".c"))
    return kernels_load_c(arena, options, kernels, diagnostic);
  const char *text = NULL;
  const Module *module = read_module(arena, options, &text, diagnostic);
  if (!module)
    return false;
  StringList names = {0};
  FOR_EACH (function, module->functions) {
    if (function->kind != FUNCTION_KERNEL)
      continue;
    PUSH(arena, &names, function->name);
    if (options->function && !strings_equal(function->name, options->function))
      continue;
    Kernel kernel = {
        function, text, kernel_fingerprint(arena, function), {0}, options->fp == UNSET ? FP_FMA : options->fp};
    PUSH(arena, kernels, CLONE(arena, Kernel, &kernel));
  }
  if (names.count == 0)
    return fail(diagnostic, FAILURE_INPUT, whole_file(arena, options->kernel), "this file has no kernel");
  return kernels->count > 0 ||
         fail(diagnostic, FAILURE_INPUT, whole_file(arena, options->kernel),
              "there is no kernel '%s'; the file has: %s", options->function, strings_join(arena, names, ", "));
}

static bool fail_ambiguous(Arena *arena, const Options *options, KernelList kernels, Diagnostic *diagnostic) {
  StringList names = {0};
  FOR_EACH (kernel, kernels)
    PUSH(arena, &names, kernel->function->name);
  return fail(diagnostic, FAILURE_USAGE, whole_file(arena, options->kernel),
              "this file has several kernels; choose one with --function: %s", strings_join(arena, names, ", "));
}

/* Smaller for a schedule that suits the mode better. One tuned for a stricter mode is sure to be legal. */
static int mode_distance(const Schedule *schedule, FpMode fp) {
  int looser = schedule->has_fp ? (int)schedule->fp - (int)fp : 0;
  return looser > 0 ? 2 + looser : -looser;
}

static void adopt(Arena *arena, const Options *options, Kernel *kernel, ScheduleList schedules) {
  ScheduleList own = {0};
  int strictest = UNSET;
  FOR_EACH (schedule, schedules)
    if (!schedule.kernel || strings_equal(schedule.kernel, kernel->function->name)) {
      PUSH(arena, &own, schedule);
      if (schedule.has_fp && (strictest == UNSET || (int)schedule.fp < strictest))
        strictest = (int)schedule.fp;
    }
  if (options->fp == UNSET && strictest != UNSET)
    kernel->fp = (FpMode)strictest;
  FOR_EACH (schedule, own) {
    bool shadowed = false;
    FOR_EACH (other, own)
      shadowed = shadowed || (mode_distance(&other, kernel->fp) < mode_distance(&schedule, kernel->fp) &&
                              targets_equal(other.target, schedule.target) && settings_equal(other.set, schedule.set));
    if (!shadowed)
      PUSH(arena, &kernel->schedules, schedule);
  }
}

bool kernels_adopt(Arena *arena, const Options *options, const char *path, KernelList *kernels,
                   Diagnostic *diagnostic) {
  ScheduleList schedules = {0};
  if (!schedules_read(arena, path, &schedules, diagnostic))
    return false;
  FOR_EACH (schedule, schedules)
    if (!schedule.kernel && kernels->count > 1)
      return fail_ambiguous(arena, options, *kernels, diagnostic);
  KernelList scheduled = {0};
  FOR_EACH (kernel, *kernels) {
    adopt(arena, options, kernel, schedules);
    if (kernel->schedules.count > 0)
      PUSH(arena, &scheduled, kernel);
  }
  if (schedules.count == 0)
    return fail(diagnostic, FAILURE_INPUT, whole_file(arena, path), "this file holds no schedule");
  if (scheduled.count == 0 && kernels->count > 0)
    return fail(diagnostic, FAILURE_INPUT, schedules.items[0].location,
                "this schedule is for the kernel '%s', and none here is for '%s'", schedules.items[0].kernel,
                kernels->items[0]->function->name);
  *kernels = scheduled;
  return true;
}

bool kernels_load_scheduled(Arena *arena, const Options *options, KernelList *kernels, Diagnostic *diagnostic) {
  return kernels_load(arena, options, kernels, diagnostic) &&
         (options->schedules.count == 0 ||
          kernels_adopt(arena, options, options->schedules.items[0], kernels, diagnostic));
}

Kernel *kernel_load(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  KernelList kernels = {0};
  if (!kernels_load_scheduled(arena, options, &kernels, diagnostic))
    return NULL;
  if (kernels.count == 1)
    return kernels.items[0];
  fail_ambiguous(arena, options, kernels, diagnostic);
  return NULL;
}

Kernel *kernel_from_text(Arena *arena, const char *text, const char *name, FpMode fp, Diagnostic *diagnostic) {
  const Module *module = parse_module(arena, CLONE(arena, Source, &((Source){name, text})), diagnostic);
  if (!module)
    return NULL;
  FOR_EACH (function, module->functions)
    if (function->kind == FUNCTION_KERNEL && strings_equal(function->name, name))
      return CLONE(arena, Kernel, &((Kernel){.function = function, .text = text, .fp = fp}));
  fail(diagnostic, FAILURE_INTERNAL, NOWHERE, "the text of the kernel '%s' does not hold it", name);
  return NULL;
}

static double schedule_distance(const Kernel *kernel, const Schedule *schedule, const char *cpu, SettingList settings) {
  enum { OTHER_CPU = 1000, OTHER_KIND = 2000 };
  if (!target_given(schedule->target))
    return -1;
  double distance = !schedule->target.gpu == !cpu                      ? OTHER_KIND
                    : !cpu || strings_equal(schedule->target.cpu, cpu) ? 0
                                                                       : OTHER_CPU;
  FOR_EACH (parameter, kernel->function->parameters) {
    const char *tuned = settings_find(schedule->set, parameter->name), *set = settings_find(settings, parameter->name);
    int64_t size = 0;
    if (!tuned || !scalar_is_integer(parameter->type.scalar) ||
        (!set && !(parameter->initial && expr_is_integer(parameter->initial, &size))))
      continue;
    distance += fabs(log(fmax(strtod(tuned, NULL), 1) / fmax(set ? strtod(set, NULL) : (double)size, 1)));
  }
  return distance;
}

const Schedule *kernel_choose(const Kernel *kernel, const char *cpu, SettingList settings) {
  const Schedule *nearest = NULL;
  for (const Schedule *schedule = kernel->schedules.items; schedule && schedule <= &LAST(kernel->schedules); schedule++)
    if (!nearest ||
        schedule_distance(kernel, schedule, cpu, settings) < schedule_distance(kernel, nearest, cpu, settings))
      nearest = schedule;
  return nearest;
}

SettingList kernel_settings(Arena *arena, const Options *options, const Kernel *kernel, const Schedule *schedule) {
  SettingList settings = {0};
  FOR_EACH (parameter, kernel->function->parameters) {
    const char *text = schedule && !parameter->initial ? settings_find(schedule->set, parameter->name) : NULL;
    if (text)
      PUSH(arena, &settings, (Setting){parameter->name, text});
  }
  FOR_EACH (setting, options->settings)
    PUSH(arena, &settings, setting);
  return settings;
}

SettingList kernel_recorded_settings(Arena *arena, const Function *kernel, SettingList settings,
                                     const Argument *shapes) {
  SettingList recorded = {0};
  FOR_EACH (parameter, kernel->parameters) {
    const char *text = settings_find(settings, parameter->name);
    Scalar scalar = parameter->type.scalar;
    if (parameter_is_size(parameter))
      text = arena_format(arena, scalar_is_signed(scalar) ? "%" PRId64 : "%" PRIu64,
                          shapes[parameter_index].value.integer);
    if (text)
      PUSH(arena, &recorded, (Setting){parameter->name, text});
  }
  return recorded;
}

int kernel_find_reference(Arena *arena, const Function *kernel, const char *name, const char *option,
                          Diagnostic *diagnostic) {
  StringList names = {0};
  FOR_EACH (parameter, kernel->parameters) {
    if (parameter->kind != SYMBOL_REFERENCE)
      continue;
    if (strings_equal(parameter->name, name))
      return parameter_index;
    PUSH(arena, &names, parameter->name);
  }
  fail(diagnostic, FAILURE_USAGE, NOWHERE, "%s names '%s', but the arrays of '%s' are: %s", option, name, kernel->name,
       strings_join(arena, names, ", "));
  return -1;
}

bool kernel_read_inputs(Arena *arena, const Function *kernel, SettingList inputs, const Argument *arguments,
                        Diagnostic *diagnostic) {
  FOR_EACH (input, inputs) {
    int index = kernel_find_reference(arena, kernel, input.name, "--input", diagnostic);
    if (index < 0 || !npy_read(input.text, kernel->parameters.items[index], &arguments[index], diagnostic))
      return false;
  }
  return true;
}

const Expr *kernel_broken_assumption(const Function *function, const Argument *arguments) {
  Diagnostic ignored;
  FOR_EACH (assumption, function->assumptions) {
    Value holds;
    if (!interpret_expr(function, arguments, assumption, &holds, &ignored) || !holds.integer)
      return assumption;
  }
  return NULL;
}

bool kernel_suits(const Function *function, const Argument *arguments) {
  return !kernel_broken_assumption(function, arguments);
}
