/* The Cholesky factor in the lower triangle, column by column, from dot products. */
#include <math.h>

void cholesky_dot(int n, double A[n][n]) {
  for (int j = 0; j < n; j++) {
    double diagonal = A[j][j];
    for (int k = 0; k < j; k++)
      diagonal -= A[j][k] * A[j][k];
    A[j][j] = sqrt(diagonal);
    for (int i = j + 1; i < n; i++) {
      double sum = A[i][j];
      for (int k = 0; k < j; k++)
        sum -= A[i][k] * A[j][k];
      A[i][j] = sum / A[j][j];
    }
  }
}

void init(int n, double A[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[i][j] = i == j ? n : ((i + 1) * (j + 1) % 23) / 23.0;
}
