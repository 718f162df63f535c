/* The assignment step of k-means: the number of the centroid nearest to each point. */
#include <float.h>

void nearest_centroid(int n, int k, int d, const double point[n][d], const double centroid[k][d], int label[n]) {
  for (int i = 0; i < n; i++) {
    double least = DBL_MAX;
    for (int c = 0; c < k; c++) {
      double distance = 0;
      for (int f = 0; f < d; f++)
        distance += (point[i][f] - centroid[c][f]) * (point[i][f] - centroid[c][f]);
      if (distance < least) {
        least = distance;
        label[i] = c;
      }
    }
  }
}
