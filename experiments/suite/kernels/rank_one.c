/* Adds the outer product of u and v to A, and then applies A to x. */
void rank_one(int n, const double u[n], const double v[n], const double x[n], double A[n][n], double y[n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[i][j] += u[i] * v[j];
  for (int i = 0; i < n; i++) {
    y[i] = 0;
    for (int j = 0; j < n; j++)
      y[i] += A[i][j] * x[j];
  }
}
