/* Yee's scheme for a transverse magnetic wave in a conducting box, with a source in the middle. */
void fdtd(int steps, int n, double courant, const double source[steps], double Ez[n][n], double Hx[n][n],
          double Hy[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n - 1; j++)
        Hx[i][j] -= courant * (Ez[i][j + 1] - Ez[i][j]);
    for (int i = 0; i < n - 1; i++)
      for (int j = 0; j < n; j++)
        Hy[i][j] += courant * (Ez[i + 1][j] - Ez[i][j]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        Ez[i][j] += courant * (Hy[i][j] - Hy[i - 1][j] - Hx[i][j] + Hx[i][j - 1]);
    Ez[n / 2][n / 2] += source[t];
  }
}
