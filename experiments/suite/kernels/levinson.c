/* The Levinson-Durbin recursion: the linear predictor a[1 .. n] from the autocorrelations r[0 .. n]. */
void levinson(int n, const double r[n + 1], double a[n + 1]) {
  double previous[n + 1];
  double error = r[0];
  for (int k = 1; k <= n; k++) {
    double sum = r[k];
    for (int j = 1; j < k; j++)
      sum -= a[j] * r[k - j];
    double reflection = sum / error;
    for (int j = 1; j < k; j++)
      previous[j] = a[j];
    for (int j = 1; j < k; j++)
      a[j] = previous[j] - reflection * previous[k - j];
    a[k] = reflection;
    error *= 1 - reflection * reflection;
  }
}

void init(int n, double r[n + 1]) {
  for (int k = 0; k <= n; k++)
    r[k] = 1.0 / (k + 1);
}
