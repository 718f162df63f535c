/* Transposes an image of floats, whose tile takes twice the shuffles of one of doubles. */
void flip(int h, int w, const float image[h][w], float result[w][h]) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++)
      result[x][y] = image[y][x];
}
