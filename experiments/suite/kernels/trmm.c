/* B = U B in place, for an upper triangular U. */
void trmm(int n, int m, const double U[n][n], double B[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      double sum = 0;
      for (int k = i; k < n; k++)
        sum += U[i][k] * B[k][j];
      B[i][j] = sum;
    }
}
