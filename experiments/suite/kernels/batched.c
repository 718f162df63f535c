/* Many products of small matrices. */
void batched(int count, int n, const double A[count][n][n], const double B[count][n][n], double C[count][n][n]) {
  for (int b = 0; b < count; b++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        C[b][i][j] = 0;
        for (int k = 0; k < n; k++)
          C[b][i][j] += A[b][i][k] * B[b][k][j];
      }
}
