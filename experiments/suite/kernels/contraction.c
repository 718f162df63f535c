/* A ring term of coupled-cluster theory, over occupied orbitals i, j, k and virtual ones a, b, c. */
void contraction(int o, int v, const double T[o][o][v][v], const double W[o][v][v][o], double R[o][o][v][v]) {
  for (int i = 0; i < o; i++)
    for (int j = 0; j < o; j++)
      for (int a = 0; a < v; a++)
        for (int b = 0; b < v; b++)
          for (int k = 0; k < o; k++)
            for (int c = 0; c < v; c++)
              R[i][j][a][b] += T[i][k][a][c] * W[k][b][c][j];
}
