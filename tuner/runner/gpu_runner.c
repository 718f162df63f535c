/* A runner's dealings with the GPU. */
#include "tuner/runner/runner.h"

#include <stdlib.h>

/* In CPU time. Opening a GPU and compiling PTX are the driver's work, and can take longer than all of ours. */
static const double driver_seconds = 15;

bool runner_load_on_gpu(Runner *runner, Program *program, Diagnostic *diagnostic) {
  Gpu gpu;
  limit_cpu_time(driver_seconds);
  /* The driver would otherwise keep every candidate in the user's cache. */
  if (!runner->has_gpu && setenv("CUDA_CACHE_DISABLE", "1", 1) == 0)
    runner->has_gpu = gpu_open(runner->opening.gpu_turn, &gpu, diagnostic);
  return runner->has_gpu && gpu_load(program->compiled, program->function, runner->workload->arguments, diagnostic);
}

/* The inputs go to the device once, unless the making of the reference may still change them. */
static bool upload_workload(Runner *runner, Diagnostic *diagnostic) {
  const Workload *workload = runner->workload;
  DeviceWorkload *device = &runner->device;
  if (device->is_final)
    return true;
  arena_destroy(device->arena);
  Arena *arena = device->arena = arena_create();
  Argument *present =
      arena_copy(arena, workload->inputs, sizeof(Argument) * (size_t)workload->kernel->parameters.count);
  Argument *outputs = arena_copy(arena, present, sizeof(Argument) * (size_t)workload->kernel->parameters.count);
  for (int i = 0; i < workload->kernel->parameters.count; i++) {
    bool absent = !workload->arguments[i].data;
    present[i].data = absent ? NULL : present[i].data;
    outputs[i].data = absent || !workload->roles[i].written ? NULL : outputs[i].data;
  }
  bool uploaded = (device->arguments = gpu_upload(arena, workload->kernel, present, diagnostic)) &&
                  (device->originals = gpu_upload(arena, workload->kernel, outputs, diagnostic));
  device->is_final = uploaded && workload->reference->exists;
  return uploaded;
}

bool runner_prepare_device(Runner *runner, Diagnostic *diagnostic) {
  const DeviceWorkload *device = &runner->device;
  return upload_workload(runner, diagnostic) && gpu_copy_outputs(runner->workload->kernel, device->arguments,
                                                                 device->originals, GPU_WITHIN_DEVICE, diagnostic);
}

bool runner_fetch_results(const Runner *runner, Diagnostic *diagnostic) {
  const Workload *workload = runner->workload;
  Arena *arena = arena_create();
  Argument *written =
      arena_copy(arena, runner->device.arguments, sizeof(Argument) * (size_t)workload->kernel->parameters.count);
  for (int i = 0; i < workload->kernel->parameters.count; i++)
    written[i].data = workload->roles[i].written ? written[i].data : NULL;
  bool fetched = gpu_copy_outputs(workload->kernel, workload->arguments, written, GPU_TO_HOST, diagnostic);
  arena_destroy(arena);
  return fetched;
}
