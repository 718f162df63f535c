/* A made-up machine, so that these tests give the same answers everywhere and never read a clock. */
#pragma once

#include "ir/text.h"
#include "search/search.h"
#include "tests/support/support.h"

#define PRODUCT_HEAD                                            \
  "kernel product(m: i64 = 1000, n: i64 = 1100, k: i64 = 1200," \
  " in A: f64[m][k], in B: f64[k][n], inout C: f64[m][n]) {\n"
#define PRODUCT \
  PRODUCT_HEAD "for i in 0 .. m { for j in 0 .. n { for p in 0 .. k { C[i][j] += A[i][p] * B[p][j] } } } }"

static inline Problem problem_from(Arena *arena, const char *text, Strategy strategy) {
  const Function *kernel = kernel_from(arena, text);
  Problem problem = {.machine = {.threads = 4,
                                 .vector_bytes = 32,
                                 .vector_registers = 16,
                                 .cache_bytes = {32 << 10, 512 << 10, 16 << 20},
                                 .line_bytes = 64},
                     .strategy = strategy,
                     .seed = 1};
  problem.prepared = prepared_for(arena, kernel, FP_STRICT, problem.machine.vector_bytes);
  problem.arguments = shapes_from(arena, kernel, "");
  return problem;
}

static inline Search *search_from(Arena *arena, Problem problem) {
  Diagnostic diagnostic;
  Search *search = search_create(arena, &problem, &diagnostic);
  assert_ok(search, &diagnostic);
  return search;
}
