/* trsm.c row by row, with a scalar temporary. */
void trsm(int n, int m, const double L[n][n], double B[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      double sum = B[i][j];
      for (int k = 0; k < i; k++)
        sum -= L[i][k] * B[k][j];
      B[i][j] = sum / L[i][i];
    }
}
