/* Modified Gram-Schmidt: Q replaces A. */
#include <math.h>

void gram_schmidt(int m, int n, double A[m][n], double R[n][n]) {
  for (int k = 0; k < n; k++) {
    double squares = 0;
    for (int i = 0; i < m; i++)
      squares += A[i][k] * A[i][k];
    R[k][k] = sqrt(squares);
    for (int i = 0; i < m; i++)
      A[i][k] /= R[k][k];
    for (int j = k + 1; j < n; j++) {
      double dot = 0;
      for (int i = 0; i < m; i++)
        dot += A[i][k] * A[i][j];
      R[k][j] = dot;
      for (int i = 0; i < m; i++)
        A[i][j] -= dot * A[i][k];
    }
  }
}

void init(int m, int n, double A[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      A[i][j] = i == j ? m : ((3 * i + 7 * j) % 23) / 23.0;
}
