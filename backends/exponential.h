/* `exp` in line, for FP_FAST. A call of libmvec's would spill every vector around it. Both are within 4 ulp.
 *
 *   x = min(greatest, max(least, x))       so that infinities give 0 and infinity; NaN stays
 *   k = rint(x * log2(e))
 *   r = fma(k, -ln2[1], fma(k, -ln2[0], x))
 *   exp(x) = (the terms as a polynomial in r) * 2^k */
#pragma once

#include "backends/backend.h"

typedef struct {
  double least, greatest;
  double ln2[2]; /* the nearest real of the type, and the rest */
  int degree;
} Exponential;

/* NULL unless the operation is `exp` of one AVX-512 register, which one instruction scales by any power of 2. */
const Exponential *exponential_in_line(const Cpu *cpu, Op op, Type type);
double exponential_term(int power);
