/* The least cost of multiplying matrices i to j of a chain, where matrix i has size[i] rows. */
#include <limits.h>

void matrix_chain(int n, const int size[n + 1], int cost[n][n]) {
  for (int i = n - 1; i >= 0; i--) {
    cost[i][i] = 0;
    for (int j = i + 1; j < n; j++) {
      cost[i][j] = INT_MAX;
      for (int k = i; k < j; k++) {
        int split = cost[i][k] + cost[k + 1][j] + size[i] * size[k + 1] * size[j + 1];
        if (split < cost[i][j])
          cost[i][j] = split;
      }
    }
  }
}

void init(int n, int size[n + 1]) {
  for (int i = 0; i <= n; i++)
    size[i] = 5 + i * 37 % 59;
}
