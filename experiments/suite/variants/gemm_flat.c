/* gemm.c with flat subscripts. */
void gemm(int m, int n, int k, double alpha, double beta, const double *A, const double *B, double *C) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int p = 0; p < k; p++)
        sum += A[i * k + p] * B[p * n + j];
      C[i * n + j] = alpha * sum + beta * C[i * n + j];
    }
}
