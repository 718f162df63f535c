#include "tuner/session.h"

#include "tuner/console.h"
#include "tuner/gpu.h"
#include "tuner/lab/machine.h"

#include <math.h>

const Schedule *session_choose_schedule(Arena *arena, const Options *options, const Kernel *kernel, const Cpu *host) {
  return options->devices == DEVICES_CUDA ? gpu_choose(arena, kernel, options->settings)
                                          : kernel_choose(kernel, host->name, options->settings);
}

bool session_open(Arena *arena, Session *session, Diagnostic *diagnostic) {
  const Options *options = session->options;
  const Kernel *kernel = session->kernel;
  Processors processors;
  if (!cpu_describe(arena, NULL, &session->host, diagnostic) || !machine_find_processors(&processors, diagnostic) ||
      !(session->prepared =
            pipeline_prepare(arena, kernel->function, kernel->fp, session->host.vector_bytes, diagnostic)))
    return false;
  int threads = processors_threads(&processors, (int)options->threads, (int)options->copies);
  machine_take_share(&processors, 0, 1, threads * (int)options->copies);
  const Schedule *schedule = session_choose_schedule(arena, options, kernel, &session->host);
  session->lab = (LabOptions){options,
                              kernel,
                              session->prepared,
                              kernel_settings(arena, options, kernel, schedule),
                              .threads = threads,
                              .deadline = INFINITY};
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

bool session_choose_steps(Arena *arena, Session *session, const Kernel *scheduled, StepList *steps,
                          const Function **realised, Diagnostic *diagnostic) {
  const Schedule *schedule = session_choose_schedule(arena, session->options, scheduled, &session->host);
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
