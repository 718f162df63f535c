/* A stand-in for libcuda.so.1. Its device memory is the host's, and it runs kernels with ptx.h. Like the real one, it
 * refuses calls without a context, PTX for a newer GPU and launches beyond the limits. The environment steers it:
 *
 *   STAND_IN_FAIL=cuInit:100     that function returns that code; cuLaunchKernel:700:2 only from its second call on
 *   STAND_IN_HANG=cuLaunchKernel that function never returns
 *   STAND_IN_DRIFT=64            kernels with blocks of that size round upwards, and so are very slightly wrong
 *   STAND_IN_DEVICES=2           how many GPUs there are (1)
 *   STAND_IN_NAME=Other          their model (Stand-in)
 *   STAND_IN_SECOND=Other        the second one's model (the same)
 *   STAND_IN_BUS=4               the first one's PCI bus, from which the others count up (0)
 *   STAND_IN_CAPABILITY=80       their architecture (90)
 *   STAND_IN_BYTES=1000000       their memory (16 GB)
 *   STAND_IN_EXCLUSIVE=FILE      only the process that has locked the file gets a context
 *   STAND_IN_LOG=FILE            gets a line for each call that matters */
#include "backends/gpu/driver.h"

#include "tests/gpu/stand_in/ptx.h"

#include <fcntl.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define DECLARE(name, ...) __attribute__((visibility("default"))) CudaResult name(__VA_ARGS__);
CUDA_FUNCTIONS(DECLARE)

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,performance-no-int-to-ptr,readability-named-parameter,readability-non-const-parameter)
 */

enum { DEVICE_BUSY = 46, INVALID_CONTEXT = 201, INVALID_PTX = 218, INVALID_HANDLE = 400, NOT_FOUND = 500 };
enum { PAGE = 4096, ALIGNMENT = 16 };

struct CUmod_st {
  Ptx *ptx;
  CudaContext context;
};

struct CUfunc_st {
  CudaModule module;
  const Routine *kernel;
};

static _Thread_local CudaContext current;
static int failing_calls, exclusive_lock = -1;

static const char *word_setting(const char *name, const char *otherwise) {
  return getenv(name) ? getenv(name) : otherwise;
}

static long setting(const char *name, const char *otherwise) {
  return strtol(word_setting(name, otherwise), NULL, 10);
}

static size_t memory_bytes(void) {
  return (size_t)setting("STAND_IN_BYTES", "16000000000");
}

static int attribute(unsigned key, int device) {
  int capability = (int)setting("STAND_IN_CAPABILITY", "90");
  switch (key) {
  case CUDA_PROCESSORS: return 132;
  case CUDA_PCI_DOMAIN:
  case CUDA_PCI_SLOT: return 0;
  case CUDA_PCI_BUS: return (int)setting("STAND_IN_BUS", "0") + device;
  case CUDA_CAPABILITY_MAJOR: return capability / 10;
  case CUDA_CAPABILITY_MINOR: return capability % 10;
  default: return getenv("STAND_IN_EXCLUSIVE") ? CUDA_MODE_EXCLUSIVE : 0;
  }
}

static const char *model(int device) {
  const char *usual = word_setting("STAND_IN_NAME", "Stand-in");
  return device == 1 ? word_setting("STAND_IN_SECOND", usual) : usual;
}

static bool needs_context(const char *function) {
  static const char *const prefixes[] = {"cuMem", "cuModuleLoad", "cuLaunch", "cuStream", "cuEvent", "cuCtxGetDevice"};
  for (int i = 0; i < COUNT_OF(prefixes); i++)
    if (strncmp(function, prefixes[i], strlen(prefixes[i])) == 0)
      return true;
  return false;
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
  if (!current && needs_context(function))
    return INVALID_CONTEXT;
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

/* Device memory starts as garbage, and ends at an unreadable page. The page before it holds the mapping's size. */
static CudaAddress allocate(size_t bytes) {
  size_t inner = (bytes + PAGE - 1) / PAGE * PAGE, size = inner + (size_t)2 * PAGE;
  char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    return 0;
  memset(start, 0xa5, PAGE + inner);
  memcpy(start, &size, sizeof size);
  mprotect(start + PAGE + inner, PAGE, PROT_NONE);
  return (CudaAddress)(start + PAGE + (inner - bytes) / ALIGNMENT * ALIGNMENT);
}

static void release(CudaAddress address) {
  size_t *start = (size_t *)(address / PAGE * PAGE - PAGE);
  munmap(start, *start);
}

/* These handles are never followed, so small numbers will do. */
PLAIN(cuInit, 0, unsigned flags)
PLAIN(cuDeviceGetCount, *count = (int)setting("STAND_IN_DEVICES", "1"), int *count)
PLAIN(cuDeviceGet, *device = ordinal, int *device, int ordinal)
PLAIN(cuDeviceGetName, snprintf(name, (size_t)size, "%s", model(device)), char *name, int size, int device)
PLAIN(cuDeviceGetAttribute, *value = attribute(key, device), int *value, unsigned key, int device)
PLAIN(cuDeviceTotalMem_v2, *bytes = memory_bytes(), size_t *bytes, int device)
PLAIN(cuDevicePrimaryCtxRelease_v2, 0, int device)
PLAIN(cuCtxGetCurrent, *context = current, CudaContext *context)
PLAIN(cuCtxSetCurrent, current = context, CudaContext context)
PLAIN(cuCtxGetDevice, *device = (int)(size_t)current - 1, int *device)
PLAIN(cuCtxGetId, *id = (size_t)context, CudaContext context, unsigned long long *id)
PLAIN(cuModuleUnload, arena_destroy(module->ptx->arena), CudaModule module)
PLAIN(cuMemGetInfo_v2, *left = *total = memory_bytes(), size_t *left, size_t *total)
PLAIN(cuMemFree_v2, release(address), CudaAddress address)
PLAIN(cuMemPoolCreate, *pool = (CudaPool)1, CudaPool *pool, const struct CUmemPoolProps_st *properties)
PLAIN(cuMemPoolSetAttribute, 0, CudaPool pool, unsigned key, void *value)
PLAIN(cuMemPoolDestroy, 0, CudaPool pool)
PLAIN(cuMemFreeAsync, release(address), CudaAddress address, CudaStream stream)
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
  const char *path = getenv("STAND_IN_EXCLUSIVE");
  if (path && exclusive_lock < 0)
    exclusive_lock = open(path, O_CREAT | O_RDONLY | O_CLOEXEC, 0600);
  *context = (CudaContext)((size_t)device + 1);
  return path && flock(exclusive_lock, LOCK_EX | LOCK_NB) != 0 ? DEVICE_BUSY : CUDA_OK;
}

CudaResult cuModuleLoadData(CudaModule *module, const void *text) {
  ENTER(" in context %zu%s\n", (size_t)current, strstr(text, ".v4.") ? ", wide" : "");
  Ptx *ptx = ptx_read(text);
  if (!ptx || ptx->capability > setting("STAND_IN_CAPABILITY", "90")) {
    arena_destroy(ptx ? ptx->arena : NULL);
    return INVALID_PTX;
  }
  FOR_EACH (routine, ptx->routines)
    for (int i = 0; routine.most_threads == setting("STAND_IN_DRIFT", "0") && i < routine.code.count; i++)
      routine.code.items[i].rounding = FE_UPWARD;
  *module = CLONE(ptx->arena, struct CUmod_st, &((struct CUmod_st){ptx, current}));
  return CUDA_OK;
}

CudaResult cuModuleGetFunction(CudaFunction *function, CudaModule module, const char *name) {
  ENTER("\n");
  int index = ptx_find(module->ptx, name);
  if (index < 0)
    return NOT_FOUND;
  *function =
      CLONE(module->ptx->arena, struct CUfunc_st, &((struct CUfunc_st){module, &module->ptx->routines.items[index]}));
  return CUDA_OK;
}

CudaResult cuMemAlloc_v2(CudaAddress *address, size_t size) {
  ENTER(" %zu\n", size);
  if (size == 0)
    return CUDA_INVALID_VALUE;
  *address = size <= memory_bytes() ? allocate(size) : 0;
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
  if (copy->width > copy->from.pitch || copy->width > copy->to.pitch)
    return CUDA_INVALID_VALUE;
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
  if (function->module->context != current)
    return INVALID_HANDLE;
  if (x - 1 >= INT32_MAX || y - 1 >= UINT16_MAX || z - 1 >= UINT16_MAX ||
      threads - 1 >= (unsigned)function->kernel->most_threads)
    return CUDA_INVALID_VALUE;
  return ptx_launch(function->module->ptx, function->kernel, (unsigned[]){x, y, z}, (int)threads, arguments);
}

/* NOLINTEND(misc-unused-parameters,performance-no-int-to-ptr,readability-named-parameter,readability-non-const-parameter)
 */
