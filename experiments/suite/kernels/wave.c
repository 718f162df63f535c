/* Leapfrog steps of the acoustic wave equation, to eighth order in space. u and v take turns as the older field. */
static const float weight[5] = {-205.0f / 72, 8.0f / 5, -1.0f / 5, 8.0f / 315, -1.0f / 560};

static void leap(int n, float dt, const float speed[n][n], const float now[n][n], float old[n][n]) {
  for (int i = 4; i < n - 4; i++)
    for (int j = 4; j < n - 4; j++) {
      float laplacian = 2 * weight[0] * now[i][j];
      for (int r = 1; r <= 4; r++)
        laplacian += weight[r] * (now[i - r][j] + now[i + r][j] + now[i][j - r] + now[i][j + r]);
      float reach = speed[i][j] * dt;
      old[i][j] = 2 * now[i][j] - old[i][j] + reach * reach * laplacian;
    }
}

void wave(int steps, int n, float dt, const float speed[n][n], float u[n][n], float v[n][n]) {
  for (int t = 0; t < steps; t++) {
    leap(n, dt, speed, u, v);
    leap(n, dt, speed, v, u);
  }
}
