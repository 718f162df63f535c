/* The Harris corner response: Sobel gradients, their products summed over a window, and a score. */
#include <stdlib.h>

void harris(int h, int w, const float image[h][w], float response[h][w]) {
  float(*gx)[w] = malloc(sizeof(float) * h * w);
  float(*gy)[w] = malloc(sizeof(float) * h * w);
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      gx[y][x] = image[y - 1][x + 1] - image[y - 1][x - 1] + 2 * (image[y][x + 1] - image[y][x - 1]) +
                 image[y + 1][x + 1] - image[y + 1][x - 1];
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      gy[y][x] = image[y + 1][x - 1] - image[y - 1][x - 1] + 2 * (image[y + 1][x] - image[y - 1][x]) +
                 image[y + 1][x + 1] - image[y - 1][x + 1];
  for (int y = 2; y < h - 2; y++)
    for (int x = 2; x < w - 2; x++) {
      float xx = 0, xy = 0, yy = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) {
          xx += gx[y + dy][x + dx] * gx[y + dy][x + dx];
          xy += gx[y + dy][x + dx] * gy[y + dy][x + dx];
          yy += gy[y + dy][x + dx] * gy[y + dy][x + dx];
        }
      response[y][x] = xx * yy - xy * xy - 0.04f * (xx + yy) * (xx + yy);
    }
  free(gx);
  free(gy);
}
