#include "backends/gpu/runtime.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* CU_STREAM_PER_THREAD: calls from different threads do not wait for each other. */
#define THREAD_STREAM ((CudaStream)2)

/* Mapping device memory takes longer than most kernels, so this much stays with the function between calls. */
static const uint64_t KEPT_BYTES = (uint64_t)1 << 30;
static const int64_t MAX_BLOCKS[3] = {INT32_MAX, 65535, 65535};

struct GpuModule {
  GpuModule *next;
  unsigned long long context; /* its id, which unlike its handle is not used again after a reset */
  const char *ptx;
  CudaResult status; /* of compiling the PTX, which is not worth trying twice */
  CudaModule module;
  CudaPool pool;
  CudaFunction kernels[];
};

void nestune_gpu_open(CudaDriver *driver) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  *driver = (CudaDriver){.status = library ? CUDA_OK : CUDA_NO_DRIVER};
  if (!library)
    return;
  int missing = 0;
#define LOOK_UP(name, ...) missing += !(driver->name = (__typeof__(driver->name))dlsym(library, #name));
  CUDA_FUNCTIONS(LOOK_UP)
  driver->status = missing ? CUDA_OLD_DRIVER : driver->cuInit(0);
}

CudaResult nestune_gpu_identify(const CudaDriver *driver, int device, char *name, int *capability) {
  int major = 0, minor = 0;
  CudaResult status = driver->cuDeviceGetName(name, GPU_NAME_BYTES, device);
  status = status ? status : driver->cuDeviceGetAttribute(&major, CUDA_CAPABILITY_MAJOR, device);
  status = status ? status : driver->cuDeviceGetAttribute(&minor, CUDA_CAPABILITY_MINOR, device);
  *capability = major * 10 + minor;
  return status;
}

const char *nestune_gpu_explain(const CudaDriver *driver, CudaResult status) {
  const char *text = NULL;
  if (status == CUDA_NO_DRIVER)
    return "the NVIDIA driver's libcuda.so.1 cannot be loaded";
  if (status == CUDA_OLD_DRIVER)
    return "the NVIDIA driver is older than CUDA 12.0";
  if (driver && driver->cuGetErrorString)
    driver->cuGetErrorString(status, &text);
  return text ? text : "unknown error";
}

static _Noreturn void give_up(const GpuCall *call) {
  (void)fprintf(stderr, "%s: the GPU failed while %s: %s\n", call->name, call->doing,
                nestune_gpu_explain(call->driver, call->status));
  abort();
}

static bool check(GpuCall *call, CudaResult status, const char *doing) {
  if (status != CUDA_OK && call->status == CUDA_OK) {
    call->status = status;
    call->doing = doing;
    if (call->started && !call->resident && !call->state->report)
      give_up(call);
  }
  return call->status == CUDA_OK;
}

/* Calls the driver unless something has failed. */
#define TRY(doing, name, ...) (call->status == CUDA_OK && check(call, call->driver->name(__VA_ARGS__), doing))

static bool policy_is(const GpuCall *call, const char *word) {
  const char *policy = getenv(GPU_POLICY_VARIABLE);
  return policy && !call->resident && !call->state->report && strcmp(policy, word) == 0;
}

static void find_driver(GpuCall *call) {
  CudaDriver *driver = __atomic_load_n(&call->state->driver, __ATOMIC_ACQUIRE);
  if (!driver) {
    CudaDriver *opened = malloc(sizeof *opened);
    if (!check(call, opened ? CUDA_OK : CUDA_OUT_OF_MEMORY, "starting") || !opened)
      return;
    nestune_gpu_open(opened);
    if (__atomic_compare_exchange_n(&call->state->driver, &driver, opened, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
      driver = opened;
    else
      free(opened);
  }
  call->driver = driver;
  check(call, driver->status, "starting");
}

/* The primary context is the one that the CUDA runtime uses too. It is never released, as making one is slow. */
static CudaContext find_context(GpuCall *call) {
  CudaContext context = NULL;
  int device = 0;
  if (TRY("starting", cuCtxGetCurrent, &context) && !context)
    call->borrowed_context = TRY("starting", cuDeviceGet, &device, 0) &&
                             TRY("starting", cuDevicePrimaryCtxRetain, &context, device) &&
                             TRY("starting", cuCtxSetCurrent, context);
  return context;
}

static void check_device(GpuCall *call, const char *only_on) {
  char name[GPU_NAME_BYTES];
  int device = 0, capability = 0;
  if (!TRY("starting", cuCtxGetDevice, &device) ||
      !check(call, nestune_gpu_identify(call->driver, device, name, &capability), "starting"))
    return;
  call->passed_over =
      strncmp(only_on, "sm_", 3) == 0 ? capability < strtol(only_on + 3, NULL, 10) : strcmp(name, only_on) != 0;
  check(call, call->passed_over ? CUDA_OTHER_GPU : CUDA_OK, "starting");
}

static void unload(const CudaDriver *driver, GpuModule *module) {
  if (module->module)
    driver->cuModuleUnload(module->module);
  if (module->pool)
    driver->cuMemPoolDestroy(module->pool);
  free(module);
}

static void load(GpuCall *call, GpuModule *module, int64_t kernels) {
  const char *doing = "loading the kernels";
  module->status = call->driver->cuModuleLoadData(&module->module, module->ptx);
  check(call, module->status, doing);
  for (int64_t i = 0; i < kernels; i++) {
    char name[32];
    (void)snprintf(name, sizeof name, "launch_%lld", (long long)i);
    (void)TRY(doing, cuModuleGetFunction, &module->kernels[i], module->module, name);
  }
  CudaPoolProperties properties = {.type = CUDA_POOL_PINNED, .location = CUDA_POOL_ON_DEVICE};
  uint64_t kept = KEPT_BYTES;
  (void)(TRY(doing, cuCtxGetDevice, &properties.device) &&
         TRY(doing, cuMemPoolCreate, &module->pool, (const struct CUmemPoolProps_st *)&properties) &&
         TRY(doing, cuMemPoolSetAttribute, module->pool, CUDA_POOL_KEEPS, &kept));
}

/* Threads that race here each load a module of their own, which does no harm. */
static void find_module(GpuCall *call, CudaContext context, const char *ptx, int64_t kernels) {
  unsigned long long id = 0;
  if (!TRY("starting", cuCtxGetId, context, &id))
    return;
  GpuModule *module = __atomic_load_n(&call->state->modules, __ATOMIC_ACQUIRE);
  while (module && (module->context != id || module->ptx != ptx))
    module = module->next;
  if (!module) {
    module = calloc(1, sizeof *module + (size_t)kernels * sizeof(CudaFunction));
    if (!check(call, module ? CUDA_OK : CUDA_OUT_OF_MEMORY, "starting") || !module)
      return;
    module->context = id;
    module->ptx = ptx;
    load(call, module, kernels);
    if (call->status == CUDA_OUT_OF_MEMORY || call->status != module->status) {
      unload(call->driver, module);
      return;
    }
    module->next = __atomic_load_n(&call->state->modules, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&call->state->modules, &module->next, module, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
      continue;
  }
  call->module = module;
  check(call, module->status, "loading the kernels");
}

void nestune_gpu_begin(GpuCall *call, GpuState *state, const char *name, const char *only_on, const char *ptx,
                       int64_t kernels, int64_t resident, CudaStream stream) {
  *call = (GpuCall){.state = state, .name = name, .resident = resident, .stream = resident ? stream : THREAD_STREAM};
  if (policy_is(call, "disabled")) {
    check(call, CUDA_NO_DEVICE, "starting");
    return;
  }
  find_driver(call);
  CudaContext context = find_context(call);
  if (only_on)
    check_device(call, only_on);
  find_module(call, context, ptx, kernels);
  for (int i = 0; state->report && i < 2; i++)
    (void)TRY("starting", cuEventCreate, &call->events[i], 0);
}

int64_t nestune_gpu_start(GpuCall *call) {
  if (call->status != CUDA_OK && !call->passed_over && policy_is(call, "mandatory"))
    give_up(call);
  call->started = call->status == CUDA_OK && !(call->state->report && call->state->report->only_load);
  return call->started;
}

/* A phase is a run of launches, or of copies, between two events. */
static void enter_phase(GpuCall *call, GpuPhase phase) {
  GpuReport *report = call->state->report;
  if (!report || phase == call->phase)
    return;
  const char *doing = "running a kernel";
  float milliseconds = 0;
  if (call->phase != PHASE_NONE && TRY(doing, cuEventRecord, call->events[1], call->stream) &&
      TRY(doing, cuEventSynchronize, call->events[1]) &&
      TRY(doing, cuEventElapsedTime, &milliseconds, call->events[0], call->events[1]))
    *(call->phase == PHASE_KERNELS ? &report->kernel_seconds : &report->copy_seconds) += milliseconds * 1e-3;
  call->phase = phase;
  if (phase != PHASE_NONE)
    (void)TRY(doing, cuEventRecord, call->events[0], call->stream);
}

int32_t nestune_gpu_end(GpuCall *call) {
  enter_phase(call, PHASE_NONE);
  if (!call->resident)
    (void)TRY("running a kernel", cuStreamSynchronize, call->stream);
  for (int i = 0; i < 2; i++)
    if (call->events[i])
      call->driver->cuEventDestroy_v2(call->events[i]);
  if (call->borrowed_context)
    call->driver->cuCtxSetCurrent(NULL);
  if (call->state->report) {
    call->state->report->status = call->status;
    call->state->report->doing = call->doing;
  }
  return (int32_t)call->status;
}

int64_t nestune_gpu_failed(const GpuCall *call) {
  return call->status != CUDA_OK;
}

void *nestune_gpu_allocate(GpuCall *call, uint64_t bytes, int64_t zeroed) {
  const char *doing = "allocating device memory";
  CudaAddress memory = 0;
  if (bytes == 0 || !TRY(doing, cuMemAllocFromPoolAsync, &memory, bytes, call->module->pool, call->stream))
    return NULL;
  if (zeroed) {
    enter_phase(call, PHASE_KERNELS);
    (void)TRY(doing, cuMemsetD8Async, memory, 0, bytes, call->stream);
  }
  return (void *)memory; /* NOLINT(performance-no-int-to-ptr) */
}

void nestune_gpu_free(GpuCall *call, void *memory) {
  if (memory)
    check(call, call->driver->cuMemFreeAsync((CudaAddress)memory, call->stream), "freeing device memory");
}

typedef struct {
  char *host;
  CudaAddress device;
  bool to_device;
} Transfer;

static void copy_rows(GpuCall *call, Transfer transfer, size_t offset, size_t width, size_t height, size_t pitch) {
  const char *doing = "copying";
  CudaPlane host = {.memory = CUDA_HOST_MEMORY, .host = transfer.host + offset, .pitch = pitch};
  CudaPlane device = {.memory = CUDA_DEVICE_MEMORY, .device = transfer.device + offset, .pitch = pitch};
  if (height > 1 && pitch <= INT32_MAX) {
    CudaCopy2D copy = {transfer.to_device ? host : device, transfer.to_device ? device : host, width, height};
    (void)TRY(doing, cuMemcpy2DAsync_v2, (const struct CUDA_MEMCPY2D_st *)&copy, call->stream);
    return;
  }
  for (size_t at = offset; at < offset + height * pitch; at += pitch)
    if (transfer.to_device)
      (void)TRY(doing, cuMemcpyHtoDAsync_v2, transfer.device + at, transfer.host + at, width, call->stream);
    else
      (void)TRY(doing, cuMemcpyDtoHAsync_v2, transfer.host + at, transfer.device + at, width, call->stream);
}

/* `unit` is the size of what the last range counts, and `offset` is in units of what the first one does. */
static void copy_box(GpuCall *call, Transfer transfer, size_t offset, size_t unit, int64_t rank,
                     const GpuRange *ranges) {
  size_t first = offset * (size_t)ranges[0].extent + (size_t)ranges[0].lo,
         count = (size_t)(ranges[0].hi - ranges[0].lo);
  if (rank == 1) {
    copy_rows(call, transfer, first * unit, count * unit, 1, count * unit);
  } else if (rank == 2) {
    size_t pitch = (size_t)ranges[1].extent * unit, width = (size_t)(ranges[1].hi - ranges[1].lo) * unit;
    copy_rows(call, transfer, first * pitch + (size_t)ranges[1].lo * unit, width, count, pitch);
  } else {
    for (size_t i = 0; i < count; i++)
      copy_box(call, transfer, first + i, unit, rank - 1, ranges + 1);
  }
}

void nestune_gpu_copy(GpuCall *call, void *host, void *device, int64_t to_device, int64_t element_bytes, int64_t rank,
                      const GpuRange *ranges) {
  for (int64_t i = 0; i < rank; i++)
    if (ranges[i].hi <= ranges[i].lo)
      return;
  size_t unit = (size_t)element_bytes;
  for (; rank > 0 && ranges[rank - 1].lo == 0 && ranges[rank - 1].hi == ranges[rank - 1].extent; rank--)
    unit *= (size_t)ranges[rank - 1].extent;
  Transfer transfer = {host, (CudaAddress)device, to_device};
  enter_phase(call, PHASE_COPIES);
  if (rank == 0)
    copy_rows(call, transfer, 0, unit, 1, unit);
  else
    copy_box(call, transfer, 0, unit, rank, ranges);
  /* The caller's memory may be pinned, and then the copy has only been queued. */
  (void)TRY("running a kernel or copying", cuStreamSynchronize, call->stream);
  enter_phase(call, PHASE_NONE);
}

static unsigned piece(const int64_t *blocks, const int64_t *first, int axis) {
  int64_t left = blocks[axis] - first[axis];
  return (unsigned)(left < MAX_BLOCKS[axis] ? left : MAX_BLOCKS[axis]);
}

void nestune_gpu_launch(GpuCall *call, int64_t kernel, const int64_t *blocks, int64_t threads, void **arguments) {
  int64_t first[3];
  for (int axis = 0; axis < 3; axis++) {
    if (blocks[axis] <= 0)
      return;
    arguments[axis] = &first[axis];
  }
  enter_phase(call, PHASE_KERNELS);
  for (first[2] = 0; first[2] < blocks[2]; first[2] += MAX_BLOCKS[2])
    for (first[1] = 0; first[1] < blocks[1]; first[1] += MAX_BLOCKS[1])
      for (first[0] = 0; first[0] < blocks[0]; first[0] += MAX_BLOCKS[0])
        if (!TRY("launching a kernel", cuLaunchKernel, call->module->kernels[kernel], piece(blocks, first, 0),
                 piece(blocks, first, 1), piece(blocks, first, 2), (unsigned)threads, 1, 1, 0, call->stream, arguments,
                 NULL))
          return;
}

void nestune_gpu_forget(GpuState *state) {
  for (GpuModule *module = state->modules, *next; module; module = next) {
    next = module->next;
    unload(state->driver, module);
  }
  free(state->driver);
  *state = (GpuState){0};
}
