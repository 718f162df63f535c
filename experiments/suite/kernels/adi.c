/* Peaceman-Rachford steps of the heat equation, with zero on the boundary. The Thomas algorithm solves each line. */
void adi(int steps, int n, double r, double u[n][n], double half[n][n]) {
  double c[n], d[n];
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j < n - 1; j++) {
      c[0] = d[0] = 0;
      for (int i = 1; i < n - 1; i++) {
        double right = r * u[i][j - 1] + (1 - 2 * r) * u[i][j] + r * u[i][j + 1];
        double pivot = 1 + 2 * r + r * c[i - 1];
        c[i] = -r / pivot;
        d[i] = (right + r * d[i - 1]) / pivot;
      }
      half[n - 1][j] = 0;
      for (int i = n - 2; i >= 1; i--)
        half[i][j] = d[i] - c[i] * half[i + 1][j];
    }
    for (int i = 1; i < n - 1; i++) {
      c[0] = d[0] = 0;
      for (int j = 1; j < n - 1; j++) {
        double right = r * half[i - 1][j] + (1 - 2 * r) * half[i][j] + r * half[i + 1][j];
        double pivot = 1 + 2 * r + r * c[j - 1];
        c[j] = -r / pivot;
        d[j] = (right + r * d[j - 1]) / pivot;
      }
      u[i][n - 1] = 0;
      for (int j = n - 2; j >= 1; j--)
        u[i][j] = d[j] - c[j] * u[i][j + 1];
    }
  }
}
