/* Normalises each token's features, and then scales and shifts them. */
#include <math.h>

void layer_norm(int tokens, int d, const float x[tokens][d], const float gain[d], const float bias[d],
                float y[tokens][d]) {
  for (int t = 0; t < tokens; t++) {
    float mean = 0, variance = 0;
    for (int k = 0; k < d; k++)
      mean += x[t][k];
    mean /= d;
    for (int k = 0; k < d; k++)
      variance += (x[t][k] - mean) * (x[t][k] - mean);
    variance /= d;
    for (int k = 0; k < d; k++)
      y[t][k] = gain[k] * (x[t][k] - mean) / sqrtf(variance + 1e-5f) + bias[k];
  }
}
