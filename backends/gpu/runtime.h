/* The host's side of a kernel that runs on a GPU. runtime.c is compiled twice: into this program, and to bitcode that
 * is linked into every generated object, which therefore needs only libc. It is the same on every 64-bit Linux.
 *
 * Generated code calls: begin, allocate..., start, then copy, launch, allocate and free, then free... and end.
 * After a failure these do nothing. All of it may run in several threads at once, each with its own GpuCall. */
#pragma once

#include "backends/gpu/driver.h"

#include <stdbool.h>
#include <stdint.h>

/* mandatory: a call that cannot use a GPU ends the program. disabled: no call uses one. */
#define GPU_POLICY_VARIABLE "NESTUNE_OFFLOAD"

/* What a call did, for the tuner. Times come from CUDA events. */
typedef struct {
  bool only_load; /* set by the caller: the call loads its kernels, takes its memory and stops */
  CudaResult status;
  const char *doing; /* when it failed */
  double kernel_seconds, copy_seconds;
} GpuReport;

typedef struct GpuModule GpuModule;

/* One for each generated function; it starts as zeros. */
typedef struct {
  CudaDriver *driver;
  GpuModule *modules; /* for each context that has been used */
  GpuReport *report;  /* if set, calls are timed, and a failure is only reported here */
} GpuState;

typedef enum { PHASE_NONE, PHASE_KERNELS, PHASE_COPIES } GpuPhase;

typedef struct {
  GpuState *state;
  const CudaDriver *driver;
  const GpuModule *module;
  const char *name;
  CudaStream stream;
  CudaResult status;
  const char *doing;
  bool resident, started, borrowed_context;
  bool passed_over; /* the code is for another GPU, and the caller has more to try */
  GpuPhase phase;
  CudaEvent events[2];
} GpuCall;

/* Loads libcuda.so.1 and initialises it. */
void nestune_gpu_open(CudaDriver *driver);
/* `name` has room for GPU_NAME_BYTES, and `capability` is 90 for sm_90. */
CudaResult nestune_gpu_identify(const CudaDriver *driver, int device, char *name, int *capability);
const char *nestune_gpu_explain(const CudaDriver *driver, CudaResult status);

/* Readies the PTX, whose kernels are called launch_0 and so on, for the calling thread's context, or else for device 0.
 * A resident call queues its work on `stream` and does not wait for it. `only_on` is as in Version: on any other GPU
 * the call fails with CUDA_OTHER_GPU, whatever the policy. */
void nestune_gpu_begin(GpuCall *call, GpuState *state, const char *name, const char *only_on, const char *ptx,
                       int64_t kernels, int64_t resident, CudaStream stream);
/* 1 if all is well so far; if not, the caller frees, ends and declines. Later a failure cannot be hidden, so unless
 * the call is resident it ends the program. */
int64_t nestune_gpu_start(GpuCall *call);
/* Returns the first failure's code, or 0. */
int32_t nestune_gpu_end(GpuCall *call);
int64_t nestune_gpu_failed(const GpuCall *call);

void *nestune_gpu_allocate(GpuCall *call, uint64_t bytes, int64_t zeroed);
void nestune_gpu_free(GpuCall *call, void *memory);

/* One dimension of a copy between two arrays of the same shape. */
typedef struct {
  int64_t extent, lo, hi;
} GpuRange;

/* Waits until it is done. */
void nestune_gpu_copy(GpuCall *call, void *host, void *device, int64_t to_device, int64_t element_bytes, int64_t rank,
                      const GpuRange *ranges);

/* `blocks` are along x, y and z. A grid beyond the hardware's limits runs in pieces: a kernel's first three arguments
 * are the i64 index of its piece's first block, and this fills them in. */
void nestune_gpu_launch(GpuCall *call, int64_t kernel, const int64_t *blocks, int64_t threads, void **arguments);

/* Frees all that calls have loaded. */
void nestune_gpu_forget(GpuState *state);
