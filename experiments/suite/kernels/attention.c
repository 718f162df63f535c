/* Scaled dot-product attention, for each head. */
#include <float.h>
#include <math.h>

void attention(int heads, int n, int d, const float Q[heads][n][d], const float K[heads][n][d],
               const float V[heads][n][d], float out[heads][n][d]) {
  float score[n];
  for (int h = 0; h < heads; h++)
    for (int i = 0; i < n; i++) {
      float top = -FLT_MAX;
      for (int j = 0; j < n; j++) {
        float dot = 0;
        for (int k = 0; k < d; k++)
          dot += Q[h][i][k] * K[h][j][k];
        score[j] = dot / sqrtf((float)d);
        top = score[j] > top ? score[j] : top;
      }
      float sum = 0;
      for (int j = 0; j < n; j++) {
        score[j] = expf(score[j] - top);
        sum += score[j];
      }
      for (int k = 0; k < d; k++) {
        float value = 0;
        for (int j = 0; j < n; j++)
          value += score[j] * V[h][j][k];
        out[h][i][k] = value / sum;
      }
    }
}
