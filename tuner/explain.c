/* `tune explain`: the loops, what each allows, and what each step does to them. */
#include "transforms/explain.h"
#include "tuner/commands.h"
#include "tuner/session.h"

static bool explain_kernel(Arena *arena, const Options *options, const Kernel *kernel, const Cpu *host,
                           Diagnostic *diagnostic) {
  const Prepared *prepared = pipeline_prepare(arena, kernel->function, kernel->fp, host->vector_bytes, diagnostic);
  if (!prepared)
    return false;
  const Nest *nest = prepared->nest;
  printf("%s, under --fp %s:\n%s", kernel->function->name, fp_names[kernel->fp], nest_explain(arena, nest));
  printf("\n%s", kernel_advise(arena, prepared));
  const Schedule *schedule = session_choose_schedule(arena, options, kernel, host);
  if (!schedule)
    return true;
  FOR_EACH (step, schedule->steps) {
    fflush(stdout);
    const Nest *before = nest;
    if (!(nest = nest_apply(arena, before, step, diagnostic)))
      return false;
    printf("\nafter step %d, %s:\n%s", step_index + 1, step_print(arena, step),
           nest_explain_change(arena, before, nest));
  }
  fflush(stdout);
  return kernel_realise(arena, options, kernel, prepared, schedule, diagnostic) != NULL;
}

bool command_explain(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  KernelList kernels = {0};
  Cpu host;
  if (!kernels_load_scheduled(arena, options, &kernels, diagnostic) || !cpu_describe(arena, NULL, &host, diagnostic))
    return false;
  FOR_EACH (kernel, kernels) {
    fputs(kernel_index ? "\n" : "", stdout);
    if (!explain_kernel(arena, options, kernel, &host, diagnostic))
      return false;
  }
  return true;
}
