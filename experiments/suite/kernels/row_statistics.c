/* The mean, variance and range of each row, in one pass. */
void row_statistics(int m, int n, const double X[m][n], double mean[m], double variance[m], double range[m]) {
  for (int i = 0; i < m; i++) {
    double sum = 0, squares = 0, low = X[i][0], high = X[i][0];
    for (int j = 0; j < n; j++) {
      sum += X[i][j];
      squares += X[i][j] * X[i][j];
      if (X[i][j] < low)
        low = X[i][j];
      if (X[i][j] > high)
        high = X[i][j];
    }
    mean[i] = sum / n;
    variance[i] = squares / n - mean[i] * mean[i];
    range[i] = high - low;
  }
}
