/* The sample covariance of m variables from n observations. */
void covariance(int n, int m, const double X[n][m], double mean[m], double C[m][m]) {
  for (int a = 0; a < m; a++) {
    double sum = 0;
    for (int s = 0; s < n; s++)
      sum += X[s][a];
    mean[a] = sum / n;
  }
  for (int a = 0; a < m; a++)
    for (int b = 0; b <= a; b++) {
      double sum = 0;
      for (int s = 0; s < n; s++)
        sum += (X[s][a] - mean[a]) * (X[s][b] - mean[b]);
      C[a][b] = sum / (n - 1);
      C[b][a] = C[a][b];
    }
}
