/* Pearson's correlation between each pair of m series of n samples. */
#include <math.h>

void correlation(int m, int n, const double X[m][n], double R[m][m]) {
  double mean[m], norm[m];
  for (int a = 0; a < m; a++) {
    mean[a] = 0;
    for (int t = 0; t < n; t++)
      mean[a] += X[a][t];
    mean[a] /= n;
    norm[a] = 0;
    for (int t = 0; t < n; t++)
      norm[a] += (X[a][t] - mean[a]) * (X[a][t] - mean[a]);
    norm[a] = sqrt(norm[a]);
  }
  for (int a = 0; a < m; a++) {
    R[a][a] = 1;
    for (int b = a + 1; b < m; b++) {
      double sum = 0;
      for (int t = 0; t < n; t++)
        sum += (X[a][t] - mean[a]) * (X[b][t] - mean[b]);
      R[a][b] = R[b][a] = sum / (norm[a] * norm[b]);
    }
  }
}
