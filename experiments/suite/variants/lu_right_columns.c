/* lu_right.c by columns, as in Fortran. */
void lu_right(int n, double A[n][n]) {
  for (int k = 0; k < n; k++) {
    for (int i = k + 1; i < n; i++)
      A[i][k] /= A[k][k];
    for (int j = k + 1; j < n; j++)
      for (int i = k + 1; i < n; i++)
        A[i][j] -= A[i][k] * A[k][j];
  }
}
