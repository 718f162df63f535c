/* This process's own use of the driver. Generated code has its own copy of runtime.c. */
#include "backends/gpu/gpu.h"
#include "backends/gpu/host.h"
#include "ir/walk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool succeeded(const CudaDriver *driver, CudaResult status, const char *doing, Diagnostic *diagnostic) {
  const char *advice = status == CUDA_OUT_OF_MEMORY ? "; use smaller sizes, or free the GPU's memory" : "";
  return status == CUDA_OK || fail(diagnostic, FAILURE_MACHINE, NOWHERE, "the GPU failed while %s: %s%s", doing,
                                   nestune_gpu_explain(driver, status), advice);
}

static CudaResult count_devices(CudaDriver *driver, int *count) {
  nestune_gpu_open(driver);
  *count = 0;
  CudaResult status = driver->status ? driver->status : driver->cuDeviceGetCount(count);
  return status || *count > 0 ? status : CUDA_NO_DEVICE;
}

int gpu_count(void) {
  CudaDriver driver;
  int count;
  return count_devices(&driver, &count) == CUDA_OK ? count : 0;
}

static CudaResult describe(CudaDriver *driver, int turn, int *device, Gpu *gpu) {
  int count, capability = 0, mode = 0, domain = 0, bus = 0, slot = 0;
  size_t bytes = 0;
  *gpu = (Gpu){0};
  CudaResult status = count_devices(driver, &count);
  status = status ? status : driver->cuDeviceGet(device, turn % count);
  status = status ? status : nestune_gpu_identify(driver, *device, gpu->name, &capability);
  status = status ? status : driver->cuDeviceGetAttribute(&gpu->processors, CUDA_PROCESSORS, *device);
  status = status ? status : driver->cuDeviceGetAttribute(&mode, CUDA_MODE, *device);
  status = status ? status : driver->cuDeviceGetAttribute(&domain, CUDA_PCI_DOMAIN, *device);
  status = status ? status : driver->cuDeviceGetAttribute(&bus, CUDA_PCI_BUS, *device);
  status = status ? status : driver->cuDeviceGetAttribute(&slot, CUDA_PCI_SLOT, *device);
  status = status ? status : driver->cuDeviceTotalMem_v2(&bytes, *device);
  (void)snprintf(gpu->architecture, sizeof gpu->architecture, "sm_%d", capability);
  (void)snprintf(gpu->address, sizeof gpu->address, "%x:%x:%x", domain, bus, slot);
  gpu->exclusive = mode == CUDA_MODE_EXCLUSIVE;
  gpu->free_bytes = (double)bytes;
  return status;
}

bool gpu_describe(int turn, Gpu *gpu) {
  CudaDriver driver;
  int device;
  return describe(&driver, turn, &device, gpu) == CUDA_OK;
}

static bool open_context(CudaDriver *driver, int turn, int *device, Gpu *gpu, Diagnostic *diagnostic) {
  CudaContext context = NULL;
  size_t free_bytes = 0, total_bytes;
  CudaResult status = describe(driver, turn, device, gpu);
  status = status ? status : driver->cuDevicePrimaryCtxRetain(&context, *device);
  status = status ? status : driver->cuCtxSetCurrent(context);
  status = status ? status : driver->cuMemGetInfo_v2(&free_bytes, &total_bytes);
  gpu->free_bytes = (double)free_bytes;
  return status == CUDA_OK ||
         fail(diagnostic, FAILURE_MACHINE, NOWHERE,
              "no GPU is usable: %s; run where there is an NVIDIA GPU and its driver, or use --target cpu",
              nestune_gpu_explain(driver, status));
}

bool gpu_open(int turn, Gpu *gpu, Diagnostic *diagnostic) {
  return open_context(&(CudaDriver){0}, turn, &(int){0}, gpu, diagnostic);
}

bool gpu_survey(int turn, Gpu *gpu, Diagnostic *diagnostic) {
  /* Even a brief context could lock a neighbouring rank's runner out. */
  if (gpu_describe(turn, gpu) && gpu->exclusive)
    return true;
  CudaDriver driver;
  int device = 0;
  if (!open_context(&driver, turn, &device, gpu, diagnostic))
    return false;
  driver.cuCtxSetCurrent(NULL);
  driver.cuDevicePrimaryCtxRelease_v2(device);
  return true;
}

bool gpu_is_resident(const Function *function) {
  FOR_EACH (parameter, function->parameters)
    if (parameter->space == SPACE_DEVICE)
      return true;
  return false;
}

bool gpu_is_needed(const Function *function) {
  return gpu_is_resident(function) || block_has(function->body, is_launch);
}

bool gpu_load(const Compiled *compiled, const Function *function, const Argument *arguments, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  Argument *shapes = NEW_ARRAY(arena, Argument, function->parameters.count);
  for (int i = 0; i < function->parameters.count; i++)
    shapes[i] = (Argument){.value = arguments[i].value}; /* as aligned as device memory is */
  GpuState *state = jit_gpu_state(compiled);
  GpuReport report = {.only_load = true};
  state->report = &report;
  jit_call(compiled, shapes);
  state->report = NULL;
  arena_destroy(arena);
  return succeeded(state->driver, report.status, report.doing, diagnostic);
}

bool gpu_call(const Compiled *compiled, const Argument *arguments, GpuTimes *times, Diagnostic *diagnostic) {
  GpuState *state = jit_gpu_state(compiled);
  GpuReport report = {0};
  state->report = &report;
  bool ran = jit_call(compiled, arguments);
  state->report = NULL;
  *times = (GpuTimes){report.kernel_seconds, report.copy_seconds};
  return succeeded(state->driver, report.status, report.doing, diagnostic) &&
         (ran || fail(diagnostic, FAILURE_MACHINE, NOWHERE, "there is no memory for the kernel's local arrays"));
}

static CudaResult transfer(const CudaDriver *driver, void *to, const void *from, size_t bytes, GpuDirection direction) {
  if (bytes == 0 || !from)
    return CUDA_OK;
  CudaResult status = direction == GPU_TO_HOST ? driver->cuMemcpyDtoHAsync_v2(to, (CudaAddress)from, bytes, NULL)
                      : direction == GPU_TO_DEVICE
                          ? driver->cuMemcpyHtoDAsync_v2((CudaAddress)to, from, bytes, NULL)
                          : driver->cuMemcpyDtoDAsync_v2((CudaAddress)to, (CudaAddress)from, bytes, NULL);
  return status ? status : driver->cuStreamSynchronize(NULL);
}

typedef struct {
  CudaResult (*free)(CudaAddress);
  CudaAddress address;
} Allocation;

static void release(void *object) {
  const Allocation *allocation = object;
  allocation->free(allocation->address);
}

const Argument *gpu_upload(Arena *arena, const Function *function, const Argument *host, Diagnostic *diagnostic) {
  CudaDriver driver;
  nestune_gpu_open(&driver);
  CudaResult status = driver.status;
  Argument *device = arena_copy(arena, host, sizeof(Argument) * (size_t)function->parameters.count);
  for (int i = 0; i < function->parameters.count && status == CUDA_OK; i++) {
    if (function->parameters.items[i]->kind != SYMBOL_REFERENCE || !host[i].data)
      continue;
    Allocation *allocation = CLONE(arena, Allocation, &(Allocation){.free = driver.cuMemFree_v2});
    if ((status = driver.cuMemAlloc_v2(&allocation->address, host[i].bytes + 1)) != CUDA_OK)
      break;
    arena_defer(arena, release, allocation);
    memcpy((void *)&device[i].data, &allocation->address, sizeof allocation->address);
    status = transfer(&driver, device[i].data, host[i].data, host[i].bytes, GPU_TO_DEVICE);
  }
  return succeeded(&driver, status, "taking the arrays", diagnostic) ? device : NULL;
}

bool gpu_copy_outputs(const Function *function, const Argument *to, const Argument *from, GpuDirection direction,
                      Diagnostic *diagnostic) {
  CudaDriver driver;
  nestune_gpu_open(&driver);
  CudaResult status = driver.status;
  FOR_EACH (parameter, function->parameters)
    if (status == CUDA_OK && parameter->kind == SYMBOL_REFERENCE && parameter->direction != DIRECTION_IN)
      status = transfer(&driver, to[parameter_index].data, from[parameter_index].data, from[parameter_index].bytes,
                        direction);
  return succeeded(&driver, status, "copying", diagnostic);
}

bool gpu_run(const Compiled *compiled, const Function *function, const Argument *arguments, GpuTimes *times,
             Diagnostic *diagnostic) {
  if (!gpu_is_resident(function))
    return gpu_call(compiled, arguments, times, diagnostic);
  Arena *arena = arena_create();
  const Argument *device = gpu_upload(arena, function, arguments, diagnostic);
  bool ran = device && gpu_call(compiled, device, times, diagnostic) &&
             gpu_copy_outputs(function, arguments, device, GPU_TO_HOST, diagnostic);
  arena_destroy(arena);
  return ran;
}

const char *gpu_processor(Arena *arena, const char *gpu, Diagnostic *diagnostic) {
  static const long known[] = {90, 89, 87, 86, 80, 75, 72, 70, 62, 61, 60};
  char *end = NULL;
  long wanted = !gpu ? known[COUNT_OF(known) - 1] : strncmp(gpu, "sm_", 3) == 0 ? strtol(gpu + 3, &end, 10) : 0;
  for (int i = 0; i < COUNT_OF(known); i++)
    if (known[i] <= wanted && wanted < 1000 && (!end || !*end || strcmp(end, "a") == 0))
      return arena_format(arena, "sm_%ld", known[i]);
  fail(diagnostic, FAILURE_USAGE, NOWHERE,
       "'%.40s' names no GPU; give a compute capability from sm_60 on, such as sm_90", gpu);
  return NULL;
}
