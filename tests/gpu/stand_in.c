/* A stand-in for libcuda.so.1, for testing what happens around the kernels. Its device memory is the host's, and its
 * kernels do nothing. Variables in the environment steer it:
 *
 *   STAND_IN_FAIL=cuInit:100     that function returns that code; cuLaunchKernel:700:2 only from its second call on
 *   STAND_IN_HANG=cuLaunchKernel that function never returns
 *   STAND_IN_DEVICES=2           how many GPUs there are (1)
 *   STAND_IN_BYTES=1000000       their memory (16 GB)
 *   STAND_IN_LOG=FILE            gets a line for each call that matters */
#include "backends/gpu/driver.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DECLARE(name, ...) CudaResult name(__VA_ARGS__);
CUDA_FUNCTIONS(DECLARE)

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,performance-no-int-to-ptr,readability-named-parameter,readability-non-const-parameter)
 */

static _Thread_local CudaContext current;
static int failing_calls;

static long setting(const char *name, long otherwise) {
  const char *text = getenv(name);
  return text ? strtol(text, NULL, 10) : otherwise;
}

static CudaResult enter(const char *function, const char *format, ...) __attribute__((format(printf, 2, 3)));
static CudaResult enter(const char *function, const char *format, ...) {
  const char *path = getenv("STAND_IN_LOG"), *failing = getenv("STAND_IN_FAIL"), *hanging = getenv("STAND_IN_HANG");
  FILE *log = path ? fopen(path, "ae") : NULL;
  if (log) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs(function, log);
    (void)vfprintf(log, format, arguments);
    va_end(arguments);
    (void)fclose(log);
  }
  while (hanging && strcmp(hanging, function) == 0)
    pause();
  size_t length = strlen(function);
  if (!failing || strncmp(failing, function, length) != 0 || failing[length] != ':')
    return CUDA_OK;
  char *rest;
  long code = strtol(failing + length + 1, &rest, 10), first = *rest ? strtol(rest + 1, NULL, 10) : 1;
  return __atomic_add_fetch(&failing_calls, 1, __ATOMIC_RELAXED) >= first ? (CudaResult)code : CUDA_OK;
}

#define ENTER(...)                                    \
  do {                                                \
    CudaResult status = enter(__func__, __VA_ARGS__); \
    if (status != CUDA_OK)                            \
      return status;                                  \
  } while (0)

/* A function that only has to succeed, after `effect`. */
#define PLAIN(name, effect, ...) \
  CudaResult name(__VA_ARGS__) { \
    ENTER("\n");                 \
    (void)(effect);              \
    return CUDA_OK;              \
  }

/* Handles are never followed, so small numbers will do. */
PLAIN(cuInit, 0, unsigned flags)
PLAIN(cuDeviceGetCount, *count = (int)setting("STAND_IN_DEVICES", 1), int *count)
PLAIN(cuDeviceGet, *device = ordinal, int *device, int ordinal)
PLAIN(cuDeviceGetName, snprintf(name, (size_t)size, "Stand-in"), char *name, int size, int device)
PLAIN(cuDeviceGetAttribute, *value = key == CUDA_PROCESSORS ? 132 : 9 * (key == CUDA_CAPABILITY_MAJOR), int *value,
      unsigned key, int device)
PLAIN(cuCtxGetCurrent, *context = current, CudaContext *context)
PLAIN(cuCtxSetCurrent, current = context, CudaContext context)
PLAIN(cuCtxGetDevice, *device = (int)(size_t)current - 1, int *device)
PLAIN(cuCtxGetId, *id = (size_t)context, CudaContext context, unsigned long long *id)
PLAIN(cuModuleUnload, 0, CudaModule module)
PLAIN(cuModuleGetFunction, *function = (CudaFunction)1, CudaFunction *function, CudaModule module, const char *name)
PLAIN(cuMemGetInfo_v2, *left = *total = (size_t)setting("STAND_IN_BYTES", 16000000000), size_t *left, size_t *total)
PLAIN(cuMemFree_v2, free((void *)address), CudaAddress address)
PLAIN(cuMemPoolCreate, *pool = (CudaPool)1, CudaPool *pool, const struct CUmemPoolProps_st *properties)
PLAIN(cuMemPoolSetAttribute, 0, CudaPool pool, unsigned key, void *value)
PLAIN(cuMemPoolDestroy, 0, CudaPool pool)
PLAIN(cuMemFreeAsync, free((void *)address), CudaAddress address, CudaStream stream)
PLAIN(cuMemsetD8Async, memset((void *)address, byte, size), CudaAddress address, unsigned char byte, size_t size,
      CudaStream stream)
PLAIN(cuMemcpyDtoDAsync_v2, memcpy((void *)to, (void *)from, size), CudaAddress to, CudaAddress from, size_t size,
      CudaStream stream)
PLAIN(cuStreamSynchronize, 0, CudaStream stream)
PLAIN(cuEventCreate, *event = (CudaEvent)1, CudaEvent *event, unsigned flags)
PLAIN(cuEventDestroy_v2, 0, CudaEvent event)
PLAIN(cuEventRecord, 0, CudaEvent event, CudaStream stream)
PLAIN(cuEventSynchronize, 0, CudaEvent event)
PLAIN(cuEventElapsedTime, *milliseconds = 1, float *milliseconds, CudaEvent start, CudaEvent end)

CudaResult cuGetErrorString(CudaResult status, const char **text) {
  *text = status == CUDA_OUT_OF_MEMORY ? "out of memory"
          : status == CUDA_NO_DEVICE   ? "no device"
                                       : "a stand-in's error";
  return CUDA_OK;
}

CudaResult cuDevicePrimaryCtxRetain(CudaContext *context, int device) {
  ENTER(" %d\n", device);
  *context = (CudaContext)((size_t)device + 1);
  return CUDA_OK;
}

CudaResult cuModuleLoadData(CudaModule *module, const void *ptx) {
  ENTER(" in context %zu%s\n", (size_t)current, strstr(ptx, ".v4.") ? ", wide" : "");
  *module = (CudaModule)1;
  return CUDA_OK;
}

CudaResult cuMemAlloc_v2(CudaAddress *address, size_t size) {
  ENTER(" %zu\n", size);
  *address = size <= (size_t)setting("STAND_IN_BYTES", 16000000000) ? (CudaAddress)calloc(1, size) : 0;
  return *address ? CUDA_OK : CUDA_OUT_OF_MEMORY;
}

CudaResult cuMemAllocFromPoolAsync(CudaAddress *address, size_t size, CudaPool pool, CudaStream stream) {
  return cuMemAlloc_v2(address, size);
}

CudaResult cuMemcpyHtoDAsync_v2(CudaAddress to, const void *from, size_t size, CudaStream stream) {
  ENTER(" %zu\n", size);
  memcpy((void *)to, from, size);
  return CUDA_OK;
}

CudaResult cuMemcpyDtoHAsync_v2(void *to, CudaAddress from, size_t size, CudaStream stream) {
  ENTER(" %zu\n", size);
  memcpy(to, (void *)from, size);
  return CUDA_OK;
}

static char *row_of(const CudaPlane *plane, size_t row) {
  return (plane->memory == CUDA_HOST_MEMORY ? (char *)plane->host : (char *)plane->device) +
         (plane->y + row) * plane->pitch + plane->x;
}

CudaResult cuMemcpy2DAsync_v2(const struct CUDA_MEMCPY2D_st *description, CudaStream stream) {
  const CudaCopy2D *copy = (const CudaCopy2D *)description;
  ENTER(" %zu x %zu\n", copy->height, copy->width);
  for (size_t row = 0; row < copy->height; row++)
    memcpy(row_of(&copy->to, row), row_of(&copy->from, row), copy->width);
  return CUDA_OK;
}

CudaResult cuLaunchKernel(CudaFunction function, unsigned x, unsigned y, unsigned z, unsigned threads,
                          unsigned threads_y, unsigned threads_z, unsigned shared, CudaStream stream, void **arguments,
                          void **extra) {
  long long *const *first = (long long *const *)arguments;
  ENTER(" %u,%u,%u from %lld,%lld,%lld of %u on stream %zu\n", x, y, z, *first[0], *first[1], *first[2], threads,
        (size_t)stream);
  return CUDA_OK;
}

/* NOLINTEND(misc-unused-parameters,performance-no-int-to-ptr,readability-named-parameter,readability-non-const-parameter)
 */
