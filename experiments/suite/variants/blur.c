/* A 2-D convolution of an image with a square window. */
void blur(int h, int w, int size, const float image[h + size - 1][w + size - 1], const float window[size][size],
          float result[h][w]) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float sum = 0;
      for (int u = 0; u < size; u++)
        for (int v = 0; v < size; v++)
          sum += image[y + u][x + v] * window[u][v];
      result[y][x] = sum;
    }
}
