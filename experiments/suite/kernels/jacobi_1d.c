/* Explicit steps of the heat equation on a line. Each step is copied back. */
void jacobi_1d(int steps, int n, double u[n], double next[n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      next[i] = u[i] + 0.25 * (u[i - 1] - 2 * u[i] + u[i + 1]);
    for (int i = 1; i < n - 1; i++)
      u[i] = next[i];
  }
}
