/* jacobi_2d.c with flat subscripts, and by columns. */
void jacobi_2d(int steps, int n, double *u, double *v) {
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j < n - 1; j++)
      for (int i = 1; i < n - 1; i++)
        v[i * n + j] = 0.25 * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1]);
    for (int j = 1; j < n - 1; j++)
      for (int i = 1; i < n - 1; i++)
        u[i * n + j] = 0.25 * (v[(i - 1) * n + j] + v[(i + 1) * n + j] + v[i * n + j - 1] + v[i * n + j + 1]);
  }
}
