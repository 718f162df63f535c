/* Adds A times its transpose to the lower triangle of C. */
void syrk(int n, int k, const double A[n][k], double C[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      for (int p = 0; p < k; p++)
        C[i][j] += A[i][p] * A[j][p];
}
