/* D = (A B) C. */
#include <stdlib.h>

void chain(int n, const double A[n][n], const double B[n][n], const double C[n][n], double D[n][n]) {
  double(*AB)[n] = malloc(sizeof(double) * n * n);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      AB[i][j] = 0;
      for (int k = 0; k < n; k++)
        AB[i][j] += A[i][k] * B[k][j];
    }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      D[i][j] = 0;
      for (int k = 0; k < n; k++)
        D[i][j] += AB[i][k] * C[k][j];
    }
  free(AB);
}
