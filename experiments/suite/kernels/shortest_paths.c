/* Floyd and Warshall's all-pairs shortest paths. */
void shortest_paths(int n, int distance[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if (distance[i][k] + distance[k][j] < distance[i][j])
          distance[i][j] = distance[i][k] + distance[k][j];
}

void init(int n, int distance[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      distance[i][j] = i == j ? 0 : 1 + (i * 131 + j * 71 + i * j) % 997;
}
