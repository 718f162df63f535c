/* Doolittle's LU factorisation in place, without pivoting: each element is finished by one dot product. */
void lu_dot(int n, double A[n][n]) {
  for (int k = 0; k < n; k++) {
    for (int j = k; j < n; j++) {
      double sum = A[k][j];
      for (int p = 0; p < k; p++)
        sum -= A[k][p] * A[p][j];
      A[k][j] = sum;
    }
    for (int i = k + 1; i < n; i++) {
      double sum = A[i][k];
      for (int p = 0; p < k; p++)
        sum -= A[i][p] * A[p][k];
      A[i][k] = sum / A[k][k];
    }
  }
}

void init(int n, double A[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[i][j] = i == j ? n : ((3 * i + 7 * j + i * j) % 23) / 23.0;
}
