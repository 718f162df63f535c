/* Solves L X = B by forward substitution, one right-hand side after another. X replaces B. */
void trsm(int n, int m, const double L[n][n], double B[n][m]) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) {
      for (int k = 0; k < i; k++)
        B[i][j] -= L[i][k] * B[k][j];
      B[i][j] /= L[i][i];
    }
}

void init(int n, double L[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      L[i][j] = i == j ? n : ((3 * i + 7 * j + i * j) % 23) / 23.0;
}
