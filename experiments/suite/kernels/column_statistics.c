/* The mean, standard deviation and maximum of each column, in two passes. */
#include <math.h>

void column_statistics(int n, int m, const double X[n][m], double mean[m], double deviation[m], double largest[m]) {
  for (int j = 0; j < m; j++) {
    double sum = 0, top = X[0][j];
    for (int i = 0; i < n; i++) {
      sum += X[i][j];
      if (X[i][j] > top)
        top = X[i][j];
    }
    mean[j] = sum / n;
    largest[j] = top;
    double squares = 0;
    for (int i = 0; i < n; i++)
      squares += (X[i][j] - mean[j]) * (X[i][j] - mean[j]);
    deviation[j] = sqrt(squares / n);
  }
}
