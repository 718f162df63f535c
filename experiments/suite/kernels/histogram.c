/* How many samples fall in each of equal bins from low to high. */
#include <stdlib.h>

void histogram(int n, int bins, double low, double high, const double x[n], int count[bins]) {
  for (int b = 0; b < bins; b++)
    count[b] = 0;
  for (int i = 0; i < n; i++) {
    int b = (int)((x[i] - low) / (high - low) * bins);
    if (x[i] >= low && b < bins)
      count[b]++;
  }
}

/* Its time depends on how many samples fall outside. */
void init(int n, double x[n]) {
  for (int i = 0; i < n; i++)
    x[i] = drand48();
}
