/* Kernels that several tests of the command use. */
#pragma once

#define PRODUCT                                                                                          \
  "kernel gemm(m: i64 = 40, n: i64 = 48, k: i64 = 32, alpha: f64 = 1.5,\n"                               \
  "            in A: f64[m][k], in B: f64[k][n], inout C: f64[m][n]) {\n"                                \
  "  for i in 0 .. m { for j in 0 .. n { for p in 0 .. k { C[i][j] += alpha * A[i][p] * B[p][j] } } }\n" \
  "}\n"

#define PRODUCT_STEPS                                 \
  "steps:\n"                                          \
  "  - tile: {loops: [i, j], sizes: [8, 16]}\n"       \
  "  - interchange: {loops: [i.intra, p, j.intra]}\n" \
  "  - vectorize: {loop: j.intra, width: 4}\n"        \
  "  - parallel: {loop: i.grid}\n"

/* With n = 4, y is 0, 2, 4, 6. */
#define DOUBLING                                              \
  "kernel twice(n: i64 = 4, in x: f64[n], out y: f64[n]) {\n" \
  "  for i in 0 .. n { y[i] = 2.0 * x[i] }\n"                 \
  "}\n"                                                       \
  "setup twice { for i in 0 .. n { x[i] = f64(i) } }\n"
