/* The residual r = A x - b of a least-squares problem, and its gradient: the transpose of A times r. */
void gradient(int m, int n, const double A[m][n], const double x[n], const double b[m], double r[m], double g[n]) {
  for (int i = 0; i < m; i++) {
    r[i] = -b[i];
    for (int j = 0; j < n; j++)
      r[i] += A[i][j] * x[j];
  }
  for (int j = 0; j < n; j++) {
    g[j] = 0;
    for (int i = 0; i < m; i++)
      g[j] += A[i][j] * r[i];
  }
}
