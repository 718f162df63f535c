/* NVIDIA GPUs: finding one, and running compiled code on it. jit_compile and backend_emit take functions with launches
 * like any other (see transforms/gpu/gpu.h for their form). */
#pragma once

#include "backends/backend.h"
#include "backends/gpu/driver.h"

typedef struct {
  char name[GPU_NAME_BYTES]; /* its model, such as NVIDIA H100 80GB HBM3 */
  char architecture[16];     /* such as sm_90 */
  char address[32];          /* on the PCI bus, which is the same whichever GPUs a process is shown */
  int processors;
  bool exclusive; /* only one process at a time may use it */
  double free_bytes;
} Gpu;

/* `turn` picks a GPU, going round, so that the ranks on a node each take their own. */

/* These two open no context, and count all memory as free. Without a driver there are no GPUs. */
int gpu_count(void);
bool gpu_describe(int turn, Gpu *gpu);
/* Makes it the calling thread's current GPU. Fails with FAILURE_MACHINE where there is no driver or no device. */
bool gpu_open(int turn, Gpu *gpu, Diagnostic *diagnostic);
/* The same answers for a process that leaves the GPU to others: no context remains. */
bool gpu_survey(int turn, Gpu *gpu, Diagnostic *diagnostic);

/* Whether the function has launches, or takes its arrays on the device. */
bool gpu_is_needed(const Function *function);
bool gpu_is_resident(const Function *function);

/* Whether a GPU may give other bits than libm: by rounding, or for fmin and fmax by choosing the other zero. */
bool gpu_rounds_differently(Op op);

/* From CUDA events. Host code between a launch and the next copy counts as kernel time. */
typedef struct {
  double kernel_seconds, copy_seconds;
} GpuTimes;

/* Has the driver compile the PTX that these sizes will need, which would otherwise count in the first call. */
bool gpu_load(const Compiled *compiled, const Function *function, const Argument *arguments, Diagnostic *diagnostic);
/* Calls the code and waits for it. A resident function's references must point to device memory. A failure is
 * FAILURE_MACHINE; after a kernel's fault the process can no longer use the GPU. */
bool gpu_call(const Compiled *compiled, const Argument *arguments, GpuTimes *times, Diagnostic *diagnostic);
/* The same for arguments that are all on the host: a resident function gets copies, outside the times. */
bool gpu_run(const Compiled *compiled, const Function *function, const Argument *arguments, GpuTimes *times,
             Diagnostic *diagnostic);

/* Copies of the references in device memory, which dies with the arena. */
const Argument *gpu_upload(Arena *arena, const Function *function, const Argument *host, Diagnostic *diagnostic);
typedef enum { GPU_TO_HOST, GPU_TO_DEVICE, GPU_WITHIN_DEVICE } GpuDirection;
/* Copies every reference that is not `in`, and waits. */
bool gpu_copy_outputs(const Function *function, const Argument *to, const Argument *from, GpuDirection direction,
                      Diagnostic *diagnostic);

/* LLVM's name for the newest architecture that it knows, and whose PTX a GPU such as sm_90 can run. NULL asks for one
 * that every GPU since 2016 can run. Fails with FAILURE_USAGE. */
const char *gpu_processor(Arena *arena, const char *gpu, Diagnostic *diagnostic);
