/* For tests that build programs around an applied kernel. */
#pragma once

#include "tests/support/command.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It holds a libcuda.so.1 that needs no GPU: see stand_in/driver.c. */
static inline const char *stand_in_folder(Arena *arena) {
  char *program = arena_allocate(arena, PATH_MAX);
  assert_true(readlink("/proc/self/exe", program, PATH_MAX - 1) > 0);
  return arena_format(arena, "%.*s/stand_in", (int)(strrchr(program, '/') - program), program);
}

/* An LD_LIBRARY_PATH under which programs find that one. */
static inline const char *stand_in_path(Arena *arena) {
  const char *others = getenv("LD_LIBRARY_PATH");
  return arena_format(arena, "%s%s%s", stand_in_folder(arena), others ? ":" : "", others ? others : "");
}

/* Writes twice.ir, which doubles a vector, and twice.yaml, which has a schedule for it on a GPU. */
static inline void write_twice(void) {
  write_file("twice.ir", "kernel twice(n: i64 = 1000, inout x: f32[n]) { for i in 0 .. n { x[i] *= 2.0 } }\n");
  write_file("twice.yaml", "target: {gpu: sm_75}\nsteps:\n- tile: {loops: [i], sizes: [512]}\n"
                           "- offload: {loop: i.grid, threads: [i.intra]}\n- vectorize: {loop: i.intra, width: 4}\n");
}
