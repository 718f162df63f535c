/* C = S B, for a symmetric S of which only the lower triangle is stored. */
void symm(int n, int m, const double S[n][n], const double B[n][m], double C[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += (k <= i ? S[i][k] : S[k][i]) * B[k][j];
      C[i][j] = sum;
    }
}
