/* The part of the CUDA Driver API that we use, declared here so that building needs no toolkit. Drivers have had all of
 * it since CUDA 12.0. tests/gpu/test_driver.c compares it with cuda.h. */
#pragma once

#include <stddef.h>

typedef unsigned CudaResult;
typedef unsigned long long CudaAddress;
typedef struct CUctx_st *CudaContext;
typedef struct CUmod_st *CudaModule;
typedef struct CUfunc_st *CudaFunction;
typedef struct CUstream_st *CudaStream;
typedef struct CUevent_st *CudaEvent;
typedef struct CUmemPoolHandle_st *CudaPool;
struct CUDA_MEMCPY2D_st;
struct CUmemPoolProps_st;

/* Each with the name that cuda.h gives it. */
#define CUDA_CONSTANTS(X)                                                    \
  X(CUDA_OK, CUDA_SUCCESS, 0)                                                \
  X(CUDA_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE, 1)                         \
  X(CUDA_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                         \
  X(CUDA_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                               \
  X(CUDA_OTHER_GPU, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                       \
  X(CUDA_NO_DRIVER, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, 303)               \
  X(CUDA_OLD_DRIVER, CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, 302)         \
  X(CUDA_HOST_MEMORY, CU_MEMORYTYPE_HOST, 1)                                 \
  X(CUDA_DEVICE_MEMORY, CU_MEMORYTYPE_DEVICE, 2)                             \
  X(CUDA_POOL_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                      \
  X(CUDA_POOL_ON_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE, 1)                     \
  X(CUDA_POOL_KEEPS, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                   \
  X(CUDA_PROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)           \
  X(CUDA_PCI_DOMAIN, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 50)                  \
  X(CUDA_PCI_BUS, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33)                        \
  X(CUDA_PCI_SLOT, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 34)                    \
  X(CUDA_MODE, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 20)                         \
  X(CUDA_MODE_EXCLUSIVE, CU_COMPUTEMODE_EXCLUSIVE_PROCESS, 3)                \
  X(CUDA_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CUDA_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

enum { GPU_NAME_BYTES = 128 };

#define CUDA_ENUMERATOR(name, theirs, value) name = (value),
enum { CUDA_CONSTANTS(CUDA_ENUMERATOR) };

/* CUDA_MEMCPY2D is two of these, source first, then a width in bytes and a height. */
typedef struct {
  size_t x, y;
  unsigned memory;
  void *host;
  CudaAddress device;
  void *array;
  size_t pitch;
} CudaPlane;

typedef struct {
  CudaPlane from, to;
  size_t width, height;
} CudaCopy2D;

/* CUmemPoolProps */
typedef struct {
  unsigned type, handle_types, location;
  int device;
  void *reserved[9];
} CudaPoolProperties;

/* The bare names of the functions that end in _v2 exist too, with an older ABI. */
#define CUDA_FUNCTIONS(X)                                                                                           \
  X(cuInit, unsigned)                                                                                               \
  X(cuGetErrorString, CudaResult, const char **)                                                                    \
  X(cuDeviceGetCount, int *)                                                                                        \
  X(cuDeviceGet, int *, int)                                                                                        \
  X(cuDeviceGetName, char *, int, int)                                                                              \
  X(cuDeviceGetAttribute, int *, unsigned, int)                                                                     \
  X(cuDeviceTotalMem_v2, size_t *, int)                                                                             \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                                              \
  X(cuDevicePrimaryCtxRetain, CudaContext *, int)                                                                   \
  X(cuCtxGetCurrent, CudaContext *)                                                                                 \
  X(cuCtxSetCurrent, CudaContext)                                                                                   \
  X(cuCtxGetDevice, int *)                                                                                          \
  X(cuCtxGetId, CudaContext, unsigned long long *)                                                                  \
  X(cuModuleLoadData, CudaModule *, const void *)                                                                   \
  X(cuModuleUnload, CudaModule)                                                                                     \
  X(cuModuleGetFunction, CudaFunction *, CudaModule, const char *)                                                  \
  X(cuLaunchKernel, CudaFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CudaStream, \
    void **, void **)                                                                                               \
  X(cuMemGetInfo_v2, size_t *, size_t *)                                                                            \
  X(cuMemAlloc_v2, CudaAddress *, size_t)                                                                           \
  X(cuMemFree_v2, CudaAddress)                                                                                      \
  X(cuMemPoolCreate, CudaPool *, const struct CUmemPoolProps_st *)                                                  \
  X(cuMemPoolSetAttribute, CudaPool, unsigned, void *)                                                              \
  X(cuMemPoolDestroy, CudaPool)                                                                                     \
  X(cuMemAllocFromPoolAsync, CudaAddress *, size_t, CudaPool, CudaStream)                                           \
  X(cuMemFreeAsync, CudaAddress, CudaStream)                                                                        \
  X(cuMemsetD8Async, CudaAddress, unsigned char, size_t, CudaStream)                                                \
  X(cuMemcpyHtoDAsync_v2, CudaAddress, const void *, size_t, CudaStream)                                            \
  X(cuMemcpyDtoHAsync_v2, void *, CudaAddress, size_t, CudaStream)                                                  \
  X(cuMemcpyDtoDAsync_v2, CudaAddress, CudaAddress, size_t, CudaStream)                                             \
  X(cuMemcpy2DAsync_v2, const struct CUDA_MEMCPY2D_st *, CudaStream)                                                \
  X(cuStreamSynchronize, CudaStream)                                                                                \
  X(cuEventCreate, CudaEvent *, unsigned)                                                                           \
  X(cuEventDestroy_v2, CudaEvent)                                                                                   \
  X(cuEventRecord, CudaEvent, CudaStream)                                                                           \
  X(cuEventSynchronize, CudaEvent)                                                                                  \
  X(cuEventElapsedTime, float *, CudaEvent, CudaEvent)

#define CUDA_POINTER(name, ...) CudaResult (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
typedef struct {
  CudaResult status; /* of opening it. The functions are usable if it is CUDA_OK */
  CUDA_FUNCTIONS(CUDA_POINTER)
} CudaDriver;
