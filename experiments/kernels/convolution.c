/* convolution.ir, for the compilers that it races. */
void convolution(long height, long width, long size, const float image[restrict height + size - 1][width + size - 1],
                 const float window[restrict size][size], float result[restrict height][width]) {
  for (long y = 0; y < height; y++)
    for (long x = 0; x < width; x++) {
      float sum = 0;
      for (long u = 0; u < size; u++)
        for (long v = 0; v < size; v++)
          sum += image[y + u][x + v] * window[u][v];
      result[y][x] = sum;
    }
}
