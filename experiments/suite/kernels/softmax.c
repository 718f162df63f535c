/* The softmax of each row. */
#include <math.h>

void softmax(int m, int n, const float x[m][n], float y[m][n]) {
  for (int i = 0; i < m; i++) {
    float top = x[i][0];
    for (int j = 1; j < n; j++)
      top = x[i][j] > top ? x[i][j] : top;
    float sum = 0;
    for (int j = 0; j < n; j++) {
      y[i][j] = expf(x[i][j] - top);
      sum += y[i][j];
    }
    for (int j = 0; j < n; j++)
      y[i][j] /= sum;
  }
}
