/* Loading kernels from a C file. */
#include "ir/c/import.h"
#include "ir/c/interface.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "tuner/console.h"
#include "tuner/kernel.h"

static const CFile *parse_c(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  COptions c = {.flags = options->c_flags, .links = options->links, .init = options->init};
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
  const CFile *file = parse_c(arena, options, diagnostic);
  ScheduleList schedules = {0};
  if (!file ||
      (options->schedules.count > 0 && !schedules_read(arena, options->schedules.items[0], &schedules, diagnostic)))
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
