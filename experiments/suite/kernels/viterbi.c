/* The score of the likeliest path to each state of a hidden Markov model at each time, in logarithms. */
void viterbi(int steps, int n, const double transition[n][n], const double emission[steps][n], double score[steps][n]) {
  for (int j = 0; j < n; j++)
    score[0][j] = emission[0][j];
  for (int t = 1; t < steps; t++)
    for (int j = 0; j < n; j++) {
      double best = score[t - 1][0] + transition[0][j];
      for (int i = 1; i < n; i++)
        if (score[t - 1][i] + transition[i][j] > best)
          best = score[t - 1][i] + transition[i][j];
      score[t][j] = best + emission[t][j];
    }
}
