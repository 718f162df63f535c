/* C = alpha A B + beta C. */
void gemm(int m, int n, int k, double alpha, double beta, const double A[m][k], const double B[k][n], double C[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int p = 0; p < k; p++)
        sum += A[i][p] * B[p][j];
      C[i][j] = alpha * sum + beta * C[i][j];
    }
}
