/* Loading kernels from a C file. */
#include "backends/cpu.h"
#include "ir/c/import.h"
#include "ir/c/interface.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "tuner/console.h"
#include "tuner/kernel.h"

#include <limits.h>

static bool is_foreign(Arena *arena, const char *name) {
  Cpu cpu;
  return name && cpu_describe(arena, name, &cpu, &(Diagnostic){0}) && !cpu_is_native(&cpu);
}

/* Plain char is signed on x86, and unsigned on AArch64. */
static const char *char_flag(Arena *arena, const Options *options, ScheduleList schedules) {
  bool foreign = options->command == COMMAND_APPLY && schedules.count > 0;
  FOR_EACH (schedule, schedules)
    foreign &= is_foreign(arena, options->cpu ? options->cpu : schedule.target.cpu);
  return (CHAR_MIN < 0) != foreign ? "-fsigned-char" : "-funsigned-char";
}

static const CFile *parse_c(Arena *arena, const Options *options, ScheduleList schedules, Diagnostic *diagnostic) {
  COptions c = {.links = options->links, .init = options->init};
  PUSH(arena, &c.flags, char_flag(arena, options, schedules));
  FOR_EACH (flag, options->c_flags)
    PUSH(arena, &c.flags, flag);
  const Source *source = source_read(arena, options->kernel, diagnostic);
  return source ? c_parse(arena, source, c, diagnostic) : NULL;
}

/* `tuned` is the `set` of its first schedule, so that it is read as it was then. */
static bool import_kernel(Arena *arena, const Options *options, const CFile *file, const char *name, SettingList tuned,
                          KernelList *kernels, Diagnostic *diagnostic) {
  SettingList all = {0}, settings = {0};
  FOR_EACH (setting, tuned)
    PUSH(arena, &all, setting);
  FOR_EACH (setting, options->settings)
    PUSH(arena, &all, setting);
  const Function *function = c_import(arena, file, name, all, diagnostic);
  if (!function)
    return false;
  Kernel kernel = {
      function, NULL, kernel_fingerprint(arena, function), {0}, options->fp == UNSET ? FP_FMA : options->fp};
  FOR_EACH (parameter, function->parameters) {
    const char *text = settings_find(parameter->inferred ? options->settings : all, parameter->name);
    if (text && !strings_equal(text, "null"))
      PUSH(arena, &settings, (Setting){parameter->name, text});
  }
  /* A command that runs nothing can do without sizes. */
  if (options->command != COMMAND_APPLY &&
      !c_infer_defaults(arena, function, settings, options->inputs, (uint64_t)options->seed, diagnostic) &&
      (options->command == COMMAND_TUNE || options->command == COMMAND_RUN || options->command == COMMAND_BENCH))
    return false;
  FOR_EACH (notice, function->interface->notices)
    console_note(options, "%s", notice);
  kernel.text = print_function(arena, function);
  PUSH(arena, kernels, CLONE(arena, Kernel, &kernel));
  return true;
}

/* Most functions of a C file are no kernels, so only those that are named, here or by a schedule, are imported. */
bool kernels_load_c(Arena *arena, const Options *options, KernelList *kernels, Diagnostic *diagnostic) {
  ScheduleList schedules = {0};
  if (options->schedules.count > 0 && !schedules_read(arena, options->schedules.items[0], &schedules, diagnostic))
    return false;
  const CFile *file = parse_c(arena, options, schedules, diagnostic);
  if (!file)
    return false;
  StringList names = c_function_names(file);
  FOR_EACH (name, names) {
    const Schedule *first = NULL;
    for (int i = schedules.count - 1; i >= 0; i--)
      first = strings_equal(schedules.items[i].kernel, name) ? &schedules.items[i] : first;
    if (first && (!options->function || strings_equal(options->function, name)) &&
        !import_kernel(arena, options, file, name, first->set, kernels, diagnostic))
      return false;
  }
  SettingList tuned = schedules.count > 0 && !schedules.items[0].kernel ? schedules.items[0].set : (SettingList){0};
  return kernels->count > 0 || import_kernel(arena, options, file, options->function, tuned, kernels, diagnostic);
}
