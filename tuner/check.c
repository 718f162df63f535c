/* `tune check`: what can be verified without running anything. */
#include "tuner/commands.h"
#include "tuner/kernel.h"
#include "tuner/lab/workload.h"

/* A kernel whose sizes nobody has given has no subscripts to judge. */
static bool check_subscripts(Arena *arena, const Options *options, const Kernel *kernel, const Prepared *prepared,
                             bool *proved, Diagnostic *diagnostic) {
  SettingList settings = kernel_settings(arena, options, kernel, kernel->schedules.items);
  FOR_EACH (parameter, kernel->function->parameters)
    if (parameter->kind == SYMBOL_VALUE && !parameter->initial && !settings_find(settings, parameter->name) &&
        options->settings.count == 0)
      return true;
  const Argument *shapes = workload_shape(arena, kernel->function, settings, diagnostic);
  return shapes && pipeline_check_bounds(prepared, shapes, proved, diagnostic);
}

static bool check_kernel(Arena *arena, const Options *options, const Kernel *kernel, const Cpu *host, Yaml *results,
                         Diagnostic *diagnostic) {
  const Prepared *prepared = pipeline_prepare(arena, kernel->function, kernel->fp, host->vector_bytes, diagnostic);
  bool proved = false;
  if (!prepared || !check_subscripts(arena, options, kernel, prepared, &proved, diagnostic))
    return false;
  FOR_EACH (schedule, kernel->schedules)
    if (!kernel_realise(arena, options, kernel, prepared, &schedule, diagnostic))
      return false;
  int count = kernel->schedules.count;
  Yaml *result = yaml_new(arena, YAML_MAP);
  yaml_put(arena, result, "kernel", yaml_text(arena, kernel->function->name));
  yaml_put(arena, result, "fingerprint", yaml_text(arena, kernel->fingerprint));
  yaml_put(arena, result, "subscripts_proved", yaml_bool(arena, proved));
  yaml_put(arena, result, "schedules", yaml_integer(arena, count));
  PUSH(arena, &results->items, result);
  if (!options->json && !options->quiet)
    printf("%s: ok%s%s\n", kernel->function->name,
           count == 0   ? ""
           : count == 1 ? "; its schedule is legal"
                        : arena_format(arena, "; its %d schedules are legal", count),
           proved ? "" : "; only 'tune run' can check all of its subscripts");
  return true;
}

bool command_check(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  KernelList kernels = {0};
  Cpu host;
  if (!kernels_load_scheduled(arena, options, &kernels, diagnostic) || !cpu_describe(arena, NULL, &host, diagnostic))
    return false;
  Yaml *root = yaml_new(arena, YAML_MAP), *results = yaml_new(arena, YAML_LIST);
  FOR_EACH (kernel, kernels)
    if (!check_kernel(arena, options, kernel, &host, results, diagnostic))
      return false;
  yaml_put(arena, root, "kernels", results);
  if (options->json)
    fputs(yaml_print_json(arena, root), stdout);
  return true;
}
