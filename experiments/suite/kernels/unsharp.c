/* An unsharp mask on a colour image: its brightness, a separable binomial blur of that, and the difference added. */
#include <stdlib.h>

static const float binomial[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

void unsharp(int h, int w, float amount, const float in[h][w][3], float out[h][w][3]) {
  float(*grey)[w] = malloc(sizeof(float) * h * w);
  float(*across)[w] = malloc(sizeof(float) * h * w);
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++)
      grey[y][x] = 0.299f * in[y][x][0] + 0.587f * in[y][x][1] + 0.114f * in[y][x][2];
  for (int y = 0; y < h; y++)
    for (int x = 2; x < w - 2; x++) {
      across[y][x] = 0;
      for (int d = -2; d <= 2; d++)
        across[y][x] += binomial[d + 2] * grey[y][x + d];
    }
  for (int y = 2; y < h - 2; y++)
    for (int x = 2; x < w - 2; x++) {
      float blurred = 0;
      for (int d = -2; d <= 2; d++)
        blurred += binomial[d + 2] * across[y + d][x];
      for (int c = 0; c < 3; c++)
        out[y][x][c] = in[y][x][c] + amount * (grey[y][x] - blurred);
    }
  free(grey);
  free(across);
}
