/* What a user of OpenBLAS and LAPACK would write in a kernel's place. Each function has its kernel's signature. */
#include <cblas.h>
#include <stdlib.h>

void dgetrf_(const int *m, const int *n, double *A, const int *stride, int *pivots, int *status);
void dpotrf_(const char *triangle, const int *n, double *A, const int *stride, int *status, size_t letters);

void gemm(int m, int n, int k, double alpha, double beta, const double *A, const double *B, double *C) {
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, alpha, A, k, B, n, beta, C, n);
}

void gemm_f32(int m, int n, int k, float alpha, float beta, const float *A, const float *B, float *C) {
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, alpha, A, k, B, n, beta, C, n);
}

void gemm_transposed(int m, int n, int k, double alpha, double beta, const double *A, const double *B, double *C) {
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, alpha, A, k, B, k, beta, C, n);
}

/* The last loop keeps to one thread: OpenMP's would fight OpenBLAS's, which spin after a call. */
void dense_layer(int m, int n, int k, const double *X, const double *W, const double *bias, double *restrict Y) {
  gemm(m, n, k, 1, 0, X, W, Y);
  for (int i = 0; i < m; i++, Y += n)
    for (int j = 0; j < n; j++)
      Y[j] = Y[j] + bias[j] > 0 ? Y[j] + bias[j] : 0;
}

void chain(int n, const double *A, const double *B, const double *C, double *D) {
  double *AB = malloc(sizeof(double) * n * n);
  gemm(n, n, n, 1, 0, A, B, AB);
  gemm(n, n, n, 1, 0, AB, C, D);
  free(AB);
}

void batched(int count, int n, const double A[count][n * n], const double B[count][n * n], double C[count][n * n]) {
#pragma omp parallel for
  for (int b = 0; b < count; b++)
    gemm(n, n, n, 1, 0, A[b], B[b], C[b]);
}

void symm(int n, int m, const double *S, const double *B, double *C) {
  cblas_dsymm(CblasRowMajor, CblasLeft, CblasLower, n, m, 1, S, n, B, m, 0, C, m);
}

void syrk(int n, int k, const double *A, double *C) {
  cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, n, k, 1, A, k, 1, C, n);
}

void trmm(int n, int m, const double *U, double *B) {
  cblas_dtrmm(CblasRowMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, n, m, 1, U, n, B, m);
}

void trsm(int n, int m, const double *L, double *B) {
  cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, n, m, 1, L, n, B, m);
}

void gradient(int m, int n, const double *A, const double *x, const double *b, double *r, double *g) {
  cblas_dcopy(m, b, 1, r, 1);
  cblas_dgemv(CblasRowMajor, CblasNoTrans, m, n, 1, A, n, x, 1, -1, r, 1);
  cblas_dgemv(CblasRowMajor, CblasTrans, m, n, 1, A, n, r, 1, 0, g, 1);
}

void rank_one(int n, const double *u, const double *v, const double *x, double *A, double *y) {
  cblas_dger(CblasRowMajor, n, n, 1, u, 1, v, 1, A, n);
  cblas_dgemv(CblasRowMajor, CblasNoTrans, n, n, 1, A, n, x, 1, 0, y, 1);
}

void transpose(int m, int n, const double *A, double *B) {
  cblas_domatcopy(CblasRowMajor, CblasTrans, m, n, 1, A, n, B, m);
}

/* It is handed A by columns. LAPACK looks for pivots too, but the diagonal dominates, so it swaps no rows. */
void lu_dot(int n, double *A) {
  int pivots[n], status;
  dgetrf_(&n, &n, A, &n, pivots, &status);
}

void lu_right(int n, double *A) {
  lu_dot(n, A);
}

/* LAPACK's upper triangle is our lower one. */
void cholesky_dot(int n, double *A) {
  int status;
  dpotrf_("U", &n, A, &n, &status, 1);
}

void cholesky_right(int n, double *A) {
  cholesky_dot(n, A);
}
