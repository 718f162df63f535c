/* What the GPU tests share. Each runs the mapped IR in the interpreter, and its PTX on the stand-in or on a GPU. */
#pragma once

#include "backends/gpu/gpu.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "search/search.h"
#include "tests/gpu/programs.h"
#include "tests/support/compare.h"

#include <dlfcn.h>
#include <stdlib.h>

/* With NESTUNE_TEST_GPU=required, code runs on the machine's GPU, and having none fails the test. */
static inline bool on_real_gpu(void) {
  return strings_equal(getenv("NESTUNE_TEST_GPU"), "required");
}

/* A group's setup. The stand-in takes the driver's place, also in the programs that the tests start. */
static inline int open_gpu(void **state) {
  (void)state;
  Arena *arena = arena_create();
  const char *folder = stand_in_folder(arena);
  bool loaded = on_real_gpu() || (dlopen(arena_format(arena, "%s/libcuda.so.1", folder), RTLD_NOW) &&
                                  setenv("LD_LIBRARY_PATH", stand_in_path(arena), 1) == 0);
  arena_destroy(arena);
  assert_true(loaded);
  Diagnostic diagnostic = {0};
  assert_ok(gpu_open(0, &(Gpu){0}, &diagnostic), &diagnostic);
  return 0;
}

static inline const Prepared *prepared_from(Arena *arena, const Function *kernel, FpMode fp, bool resident) {
  Prepared *placed = CLONE(arena, Prepared, prepared_for(arena, kernel, fp, 16));
  placed->resident = resident;
  return placed;
}

static inline const Function *mapped(Arena *arena, const Prepared *prepared, StepList steps) {
  Diagnostic diagnostic = {0};
  const Function *function = pipeline_run(arena, prepared, steps, &diagnostic);
  assert_ok(function, &diagnostic);
  assert_true(gpu_is_needed(function));
  return function;
}

typedef struct {
  const Function *function;
  const Compiled *compiled;
} DeviceCode;

static inline bool run_on_device(const void *context, const Argument *arguments, Diagnostic *diagnostic) {
  const DeviceCode *code = context;
  return gpu_run(code->compiled, code->function, arguments, &(GpuTimes){0}, diagnostic);
}

/* Without the toolkit, code that needs libdevice is left out. */
static inline void assert_right_on_device(Arena *arena, const Function *reference, const Function *function,
                                          const char *cases, double tolerance) {
  Diagnostic diagnostic = {0};
  DeviceCode code = {function, jit_compile(arena, function, &diagnostic)};
  assert_ok(code.compiled || (diagnostic.failure == FAILURE_MACHINE && !on_real_gpu()), &diagnostic);
  if (code.compiled)
    compare_runs(arena, reference, function, run_on_device, &code, cases, tolerance);
}

/* A search for an H100 at these sizes. */
static inline Search *gpu_search(Arena *arena, const Prepared *prepared, const char *sizes, Strategy strategy,
                                 uint64_t seed) {
  Diagnostic diagnostic = {0};
  Problem problem = {.prepared = prepared,
                     .arguments = shapes_from(arena, prepared->canonical, sizes),
                     .machine = {1, 16, 16, false, {32 << 10, 1 << 20, 32 << 20}, 64},
                     .strategy = strategy,
                     .seed = seed,
                     .gpu_processors = 132};
  Search *search = search_create(arena, &problem, &diagnostic);
  assert_ok(search, &diagnostic);
  return search;
}
