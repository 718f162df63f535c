/* Sharpens the pixels of an 8-bit image that are brighter than a threshold, and leaves the others as they are. */
#include <stdint.h>

void init(int h, int w, uint8_t image[h][w]) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++)
      image[y][x] = (uint8_t)(37 * y + 11 * x + x * x / 7);
}

void sharpen(int h, int w, int threshold, const uint8_t image[h][w], uint8_t result[h][w]) {
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      if (image[y][x] > threshold) {
        int value = 5 * image[y][x] - image[y - 1][x] - image[y + 1][x] - image[y][x - 1] - image[y][x + 1];
        result[y][x] = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
      }
}
