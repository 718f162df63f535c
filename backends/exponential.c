#include "backends/exponential.h"

#include "backends/cpu.h"

#include <math.h>

const Exponential *exponential_in_line(const Cpu *cpu, Op op, Type type) {
  static const Exponential of_f32 = {-105, 89, {(float)M_LN2, M_LN2 - (float)M_LN2}, 7};
  static const Exponential of_f64 = {-746, 710, {M_LN2, 2.3190468138462996e-17}, 13};
  if (op != OP_EXP || !cpu_is_x86(cpu) || type.lanes * scalar_bytes(type.scalar) != 64 || cpu->vector_bytes != 64)
    return NULL;
  return type.scalar == SCALAR_F32 ? &of_f32 : &of_f64;
}

double exponential_term(int power) {
  double factorial = 1;
  for (int factor = 2; factor <= power; factor++)
    factorial *= factor;
  return 1 / factorial;
}
