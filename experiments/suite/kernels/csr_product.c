/* y = A x, for A in compressed sparse rows. */
void csr_product(int n, int entries, const int start[n + 1], const int column[entries], const double value[entries],
                 const double x[n], double y[n]) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int p = start[i]; p < start[i + 1]; p++)
      sum += value[p] * x[column[p]];
    y[i] = sum;
  }
}

/* Rows of unequal length, with their entries scattered near the diagonal. */
void init(int n, int entries, int start[n + 1], int column[entries]) {
  int average = entries / n;
  for (int i = 0; i < n; i++)
    start[i] = i * average + i % 7 * (average / 7);
  start[n] = entries;
  for (int p = 0; p < entries; p++)
    column[p] = (p / average + p % 53 * 41) % n;
}
