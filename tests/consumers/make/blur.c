#include "blur.h"

void blur(int n, const float *in, float *out) {
  for (int i = 1; i < n - 1; i++)
    out[i] = (SCALE)*gain(in[i - 1] + WEIGHT * in[i] + in[i + 1]);
}

/* It has no schedule, and stays as it is. */
float total(int n, const float *values) {
  float sum = 0;
  for (int i = 0; i < n; i++)
    sum += values[i];
  return sum;
}
