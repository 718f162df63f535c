/* A product with its neighbours: a bias, and then ReLU. */
void dense_layer(int m, int n, int k, const double X[m][k], const double W[k][n], const double bias[n],
                 double Y[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      Y[i][j] = 0;
      for (int p = 0; p < k; p++)
        Y[i][j] += X[i][p] * W[p][j];
    }
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      Y[i][j] += bias[j];
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      Y[i][j] = Y[i][j] > 0 ? Y[i][j] : 0;
}

/* About half of the sums are negative. */
void init(int n, int k, double bias[n]) {
  for (int j = 0; j < n; j++)
    bias[j] = -0.25 * k;
}
