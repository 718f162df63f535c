/* The Needleman-Wunsch table of two sequences. */
static int larger(int a, int b) {
  return a > b ? a : b;
}

void alignment(int m, int n, int gap, const char a[m], const char b[n], int score[m + 1][n + 1]) {
  for (int i = 0; i <= m; i++)
    score[i][0] = -gap * i;
  for (int j = 0; j <= n; j++)
    score[0][j] = -gap * j;
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++) {
      int match = score[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 2 : -1);
      score[i][j] = larger(match, larger(score[i - 1][j], score[i][j - 1]) - gap);
    }
}

void init(int m, int n, char a[m], char b[n]) {
  for (int i = 0; i < m; i++)
    a[i] = (char)(i * (i % 89) % 101 % 4);
  for (int j = 0; j < n; j++)
    b[j] = (char)(j * (j % 83) % 103 % 4);
}
