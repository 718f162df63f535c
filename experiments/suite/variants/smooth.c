/* Replaces each pixel of an 8-bit image by the mean of its neighbours, unless that is dark. */
#include <stdint.h>

void init(int n, uint8_t image[n][n]) {
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      image[y][x] = (uint8_t)(37 * y + 11 * x + x * x / 7);
}

void smooth(int n, const uint8_t image[n][n], uint8_t result[n][n]) {
  for (int y = 1; y < n - 1; y++)
    for (int x = 1; x < n - 1; x++) {
      float mean = (float)(image[y][x - 1] + image[y][x + 1] + image[y - 1][x] + image[y + 1][x]) * 0.25f;
      result[y][x] = mean > 100.0f ? (uint8_t)mean : image[y][x];
    }
}
