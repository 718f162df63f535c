/* gradient.c with scalar temporaries, and the transposed product by rows. */
void gradient(int m, int n, const double A[m][n], const double x[n], const double b[m], double r[m], double g[n]) {
  for (int j = 0; j < n; j++)
    g[j] = 0;
  for (int i = 0; i < m; i++) {
    double sum = -b[i];
    for (int j = 0; j < n; j++)
      sum += A[i][j] * x[j];
    r[i] = sum;
    for (int j = 0; j < n; j++)
      g[j] += A[i][j] * sum;
  }
}
