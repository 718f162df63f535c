/* Exponential smoothing of an image in place: along each row and back, then down each column and back. */
void recursive_blur(int h, int w, float alpha, float image[h][w]) {
  for (int y = 0; y < h; y++) {
    for (int x = 1; x < w; x++)
      image[y][x] = alpha * image[y][x] + (1 - alpha) * image[y][x - 1];
    for (int x = w - 2; x >= 0; x--)
      image[y][x] = alpha * image[y][x] + (1 - alpha) * image[y][x + 1];
  }
  for (int x = 0; x < w; x++) {
    for (int y = 1; y < h; y++)
      image[y][x] = alpha * image[y][x] + (1 - alpha) * image[y - 1][x];
    for (int y = h - 2; y >= 0; y--)
      image[y][x] = alpha * image[y][x] + (1 - alpha) * image[y + 1][x];
  }
}
