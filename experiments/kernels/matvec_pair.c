/* matvec_pair.ir, for the compilers that it races. */
void matvec_pair(long n, const double A[restrict n][n], const double p[restrict n], const double r[restrict n],
                 double q[restrict n], double s[restrict n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      q[i] += A[i][j] * p[j];
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      s[i] += A[j][i] * r[j];
}
