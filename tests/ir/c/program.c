/* Kernels as people write them, and a main that calls them. Each call prints a hash of all the memory that it may have
 * changed. The tests run this program as it stands, and again with the imported kernels in place of the weak ones.
 * RUN expects a call to reach its kernel, and FALL_BACK expects the guard to turn it away. */
#include <assert.h>
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KERNEL __attribute__((weak))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* Subscripts. */

KERNEL void k_flat(int m, int n, int depth, double alpha, const double *a, int lda, const double *b, double *c) {
  int i, j, p;
  for (i = 0; i < m; i++)
    for (j = 0; j < n; j++) {
      double sum = 0;
      for (p = 0; p < depth; p++)
        sum += a[i * lda + p] * b[p * n + j];
      c[i * n + j] = alpha * sum;
    }
}

KERNEL void k_halo(int nx, int ny, int nz, const float *u, float *v) {
  for (int k = 1; k <= nz; k++)
    for (int j = 1; j <= ny; j++)
      for (int i = 1; i <= nx; i++) {
        int at = (k * (ny + 2) + j) * (nx + 2) + i;
        v[at] = u[at - 1] + u[at + (nx + 2)] - u[at - (nx + 2) * (ny + 2)];
      }
}

KERNEL void k_interior(long n, long ld, const double *centre, double *out) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      out[i * n + n - 1 - j] = centre[(i - 1) * ld + j] + centre[i * ld + j - 1] + centre[i * ld + j + 1];
}

KERNEL void k_casts(int n, int m, void *memory, size_t pitch, float *image) {
  double(*grid)[m] = memory;
  for (int y = 0; y < n; y++) {
    float *row = (float *)((char *)image + y * pitch);
    for (int x = 0; x < m; x++)
      grid[y][x] += row[x] + sizeof grid[0];
  }
}

KERNEL void k_mixed_shapes(int n, int m, double a[n][m], const int *at) {
  double *flat = &a[0][0];
  for (int k = 0; k < n * m; k++)
    flat[k] *= 2;
  for (int i = 0; i < n; i++)
    a[i][i % m] += flat[at[i]];
}

KERNEL void k_padded(int h, int w, const uint8_t *in, short *out) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++)
      for (int c = 0; c < 3; c++)
        for (int d = -1; d <= 1; d++)
          if (x + d >= 0 && x + d < w)
            out[(y * w + x) * 3 + c] += in[((y > 0 ? y - 1 : 0) * w + x + d) * 3 + c] << 7;
}

KERNEL void k_rows(int n, int m, double **a, double *const *b) {
  for (int i = 1; i < n; i++) {
    double *row = a[i];
    for (int j = 0; j < m; j++)
      row[j] = a[i - 1][j] + b[j][i];
  }
}

KERNEL void k_planes(int n, int m, float ***a) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < m; j++)
      for (int k = 1; k < 4; k++)
        a[i][j][k] += a[n - 1 - i][j][k - 1];
}

KERNEL void k_sparse(size_t n, const size_t *start, const int *column, const double *x, double *y) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = start[i]; j < start[i + 1]; j++)
      y[i] += x[column[j]];
}

KERNEL void k_histogram(int n, const uint8_t *label, int *counts) {
  while (n--)
    counts[*label++]++;
}

KERNEL int k_compress(int n, const float *restrict in, float *restrict out) {
  float *next = out;
  for (const float *p = in; p != in + n; p++)
    if (*p > 0.5F)
      *next++ = *p;
  return (int)(next - out);
}

KERNEL void k_pivot(int n, double *a) {
  for (int k = 0; k < n; k++) {
    int best = k;
    for (int i = k + 1; i < n; i++)
      if (fabs(a[i * n + k]) > fabs(a[best * n + k]))
        best = i;
    for (int j = 0; j < n; j++) {
      double kept = a[k * n + j];
      a[k * n + j] = a[best * n + j];
      a[best * n + j] = kept;
    }
  }
}

KERNEL void k_packed(int n, double *triangle, const double *x, int step) {
  for (int i = 0, k = 0; i < n; i++)
    for (int j = 0; j <= i; j++, k++)
      triangle[k] += triangle[i * (i + 1) / 2] * x[j * step];
}

/* Pointers that move. */

static void exchange(double **a, double **b) {
  double *kept = *a;
  *a = *b;
  *b = kept;
}

KERNEL void k_swap(int steps, int n, double *now, double *next) {
  double *first = now;
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      next[i] = now[i - 1] + 0.5 * now[i + 1];
    exchange(&now, &next);
  }
  if (now != first)
    memcpy(first, now, n * sizeof *now);
}

KERNEL void k_rotate(int steps, int n, float *old, float *now, float *next) {
  float *spare;
  for (int t = 1; t <= steps; t++) {
    for (int i = 0; i < n; i++)
      next[i] = 2 * now[i] - old[n - 1 - i];
    spare = old, old = now, now = next, next = spare;
  }
  now[0] = -1;
}

KERNEL int k_settles(int n, double limit, double *u, double *v, double *w) {
  double *now = u, *next = v, error = 9;
  int steps = 0;
  while (error > 2 * limit) {
    error = 0;
    for (int i = 1; i < n; i++)
      error += next[i] = now[i] / 2;
    exchange(&now, &next);
  }
  for (; steps < 4; steps++) {
    if (now[1] < limit / 9)
      break;
    for (int i = 1; i < n; i++)
      w[i] = now[i] / 2 + next[i - 1] / 9;
    double *spare = next;
    next = now, now = w, w = spare;
    if (now[2] < limit / 5)
      break;
  }
  if (now != u)
    memcpy(u, now, n * sizeof *u);
  w[0] = next[1];
  return steps;
}

KERNEL void k_choose(int n, const int *which, double *a, double *b, const double *bias) {
  double *last = a;
  for (int i = 0; i < n; i++) {
    double *to = which[i] % 2 ? a : b;
    to[i] += (i & 1 ? a : b)[n - 1 - i];
    if (bias)
      to[0] += bias[i];
    if (which[i] > 4)
      last = a + i;
  }
  *last = 7;
}

KERNEL void k_reverse(size_t n, int *a) {
  for (int *low = a, *high = a + n - 1; low < high; low++, high--) {
    *low ^= *high;
    *high ^= *low;
    *low ^= *high;
  }
}

typedef struct {
  int n;
  double *now, *next;
} Pair;

KERNEL void k_swap_fields(int steps, Pair *pair) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < pair->n; i++)
      pair->next[i] = pair->now[i - 1] + 0.5 * pair->now[i];
    exchange(&pair->now, &pair->next);
  }
}

float *levels[2];

KERNEL void k_alternate(int steps, int n, double *a, double *b) {
  double *buffers[2] = {a, b};
  int now = 0;
  for (int t = 0; t < steps; t++, now = 1 - now) {
    const double *from = buffers[t & 1];
    for (int i = 1; i < n; i++)
      buffers[1 - now][i] = from[i - 1] + levels[now][i];
    levels[1][0] = levels[0][t];
  }
  float *kept = levels[0];
  levels[0] = levels[1];
  levels[1] = kept;
}

KERNEL void k_make_rows(int n, int m, double *block, double **rows) {
  for (int i = 0; i < n; i++) {
    rows[i] = block + i * m;
    block[i * m] = i;
  }
}

KERNEL void k_own_rows(int n, double *restrict a) {
  double *block = malloc(n * n * sizeof *block), **rows = malloc(n * sizeof *rows);
  for (int i = 0; i < n; i++)
    rows[i] = block + (n - 1 - i) * n;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      rows[i][j] = a[i * n + j];
  for (int i = 0; i < n * n; i++)
    a[i] = block[i];
  free(rows);
  free(block);
}

static double **new_rows(int n, int m) {
  double **rows = calloc(n, sizeof *rows);
  for (int i = 0; i < n; i++) {
    rows[i] = calloc(m, sizeof **rows);
    if (!rows[i])
      abort();
  }
  return rows;
}

KERNEL void k_separate_rows(int n, int m, double *a) {
  double **kept = new_rows(n, m), **swapped = new_rows(n, m);
  float ***cube = malloc(n * sizeof *cube);
  for (int i = n - 1; i >= 0; i--) {
    cube[i] = malloc(m * sizeof **cube);
    for (int j = 0; j < m; j++) {
      cube[i][j] = calloc(3, sizeof(float));
      cube[i][j][j % 3] = swapped[i][j] = kept[i][j] += a[i * m + j] * j;
    }
  }
  for (int i = 0; i < n; i++) {
    int other = a[i] * n;
    double *row = swapped[other];
    swapped[other] = swapped[i];
    swapped[i] = row;
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      a[i * m + j] = kept[n - 1 - i][j] + 2 * swapped[i][j] + cube[i][m - 1 - j][1];
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++)
      free(cube[i][j]);
    free(kept[i]), free(swapped[i]), free(cube[i]);
  }
  free(kept), free(swapped), free(cube);
}

/* Loops and jumps. */

KERNEL int k_at_least_once(int n, unsigned m, int *a) {
  int i = 0, *p = a + 20;
  do
    a[i] += 1;
  while (++i < n);
  int j = n;
  do {
    if (a[j] == 3)
      continue;
    a[j] *= 2;
  } while (j-- > 2);
  do {
    *p++ -= 5;
    if (*p == 8)
      break;
  } while (--m);
  do
    *p += i, p += 3;
  while (p <= a + 30 + n);
  return 10000 * i + 100 * j + (int)(p - a);
}

KERNEL long k_loops(unsigned n, int stride, long *a) {
  int i, j = 5;
  for (unsigned u = n; u-- > 0;)
    a[u] += u;
  for (i = (int)n - 1; i >= 0; i -= 3)
    a[i] *= 2;
  for (j = 0; j + 3 < (int)n; j += 4)
    a[j] += a[j + 3];
  for (; j != (int)n; j++)
    a[j] = -j;
  for (int k = 1; k <= (int)n && k < 9; k += stride)
    a[k - 1] += 100;
  for (unsigned char c = 250; c != 3; c++)
    a[0] += c;
  int once = 0;
  do
    a[0]++;
  while (++once < (int)n / 4);
  return 1000L * i + j + once;
}

static inline int lesser(int a, int b) {
  if (a < b)
    return a;
  return b;
}

KERNEL void k_blocked(int n, double a[][20]) {
  for (int ii = 0; ii < n; ii += 4)
    for (int jj = 0; jj < n; jj += 8)
      for (int i = ii; i < MIN(ii + 4, n); i++)
        for (int j = jj; j < lesser(jj + 8, n); j++)
          a[i][j] += a[j][i];
}

KERNEL int k_jumps(int n, const int *a, int wanted, int *out) {
  int i, j = -1;
  if (n <= 0)
    return -2;
  for (i = 0; i < n; i++) {
    if (a[i] == 1)
      continue;
    for (j = 0; j < i; j++) {
      if (a[j] + a[i] == wanted)
        goto found;
      if (a[j] == 2)
        break;
      switch (a[j] % 5) {
      case 0: out[j]++; /* falls through */
      case 1:
      case 2: out[i] += 3; break;
      default: out[i] *= 2; continue;
      case 4:
        if (wanted < 0)
          return i;
      }
      out[j] -= 1;
    }
  }
  return -1;
found:
  return 100 * i + j;
}

KERNEL void k_sort(int n, int *a) {
  for (int i = 1; i < n; i++) {
    int item = a[i], j = i - 1;
    while (j >= 0 && a[j] > item) {
      a[j + 1] = a[j];
      j--;
    }
    a[j + 1] = item;
  }
}

KERNEL void k_butterflies(int n, double *a) {
  for (int length = 2; length <= n; length <<= 1)
    for (int i = 0; i < n; i += length)
      for (int j = 0; j < length / 2; j++)
        a[i + j] -= a[i + j + length / 2];
}

/* Numbers. */

KERNEL unsigned k_integers(size_t n, const uint8_t *bytes, signed char bias, unsigned seed, int16_t *out) {
  for (size_t i = 0; i < n; i++) {
    uint8_t wrapped = bytes[i] * 3 + bias;
    seed = seed * 2654435761U + (unsigned)i;
    out[i] +=
        (wrapped - 200) / 7 + (wrapped - 200) % 7 + (~wrapped >> 2) + ((unsigned)bias < seed) + (bool)(wrapped & 2);
    if (i - 1 < n)
      out[(i - 1) % 3] ^= (int16_t)(seed >> 19);
    out[((unsigned)i - 2U) % 5U] *= 0.75;
  }
  return seed;
}

KERNEL float k_math(int n, const float *x, double *y) {
  float total = 0;
  for (int i = 0; i < n; i++) {
    y[i] = pow(x[i], 1.5) + sqrtf(x[i]) * fmax(y[i], M_PI / 4) + lround(10 * y[i]) + abs(3 - i) +
           !!isnan(y[i] * INFINITY * 0);
    total += x[i] * 0.1;
  }
  return total;
}

KERNEL void k_roundings(int n, double *y) {
  const double third = 1.0 / 3;
  int seven = 7;
  for (int i = 0; i < n; i++) {
    double x = y[i] / 7;
    y[i] = (x - third * seven) * (0.1 * 0.7 - x) + (sizeof x > 4 ? x * third : x) - x * x;
  }
  /* Each product cancels another, except for the rounding error that an FMA would keep. */
  double lone = 0;
  for (int i = 0; i < n; i++)
    lone = lone + y[i] * y[i] - y[i] * y[i];
  y[0] = 1e15 * lone;
}

/* Structs, globals and local memory. */

typedef struct {
  double x, y, z;
} Vector;

typedef struct {
  Vector at;
  float mass;
  int hits[3];
} Body;

typedef struct {
  int rows, columns;
  double scale;
  double *cells;
  struct {
    long calls;
  };
} Grid;

typedef struct {
  float gain;
  int n;
  double *data;
} Small;

static Vector add(Vector a, const Vector *b) {
  a.x += b->x;
  return (Vector){a.x, .z = a.z + b->z};
}

KERNEL void k_bodies(int n, Vector *velocity, Body *bodies) {
  for (int i = 0; i < n; i++) {
    velocity[i] = add(velocity[i], &bodies[i].at);
    bodies[i].hits[i % 2] = (int)(bodies[i].mass * 9);
  }
}

typedef struct {
  int next, value;
} Link;

KERNEL int k_follow(int steps, const Link links[9]) {
  static const char digits[] = "3\x01\t415926";
  Link at = links[0];
  int sum = 0;
  while (steps--) {
    at = links[at.next];
    sum += at.value * digits[at.next];
  }
  return sum;
}

KERNEL void k_fields(Grid *grid) {
  for (int i = 0; i < grid->rows; i++)
    for (int j = 0; j < grid->columns; j++) {
      grid->cells[i * grid->columns + j] *= grid->scale;
      grid->calls++;
    }
}

KERNEL void k_by_value(Small first, Grid grid, Vector shift, Small second, Small third, Small last) {
  for (int i = 0; i < first.n; i++)
    last.data[i] += grid.scale * first.gain + shift.y + second.n * third.gain;
}

int size = 6, counter, inner;
double table[8][8];
static const float weights[][3] = {{1, 2}, {-0.25F, 0.5F, 3}};
static double private_sums[4] = {1, 2};

KERNEL double k_globals(void) {
  static const int order[] = {3, 1, 0, 2};
  for (counter = 0; counter < size; counter++)
    for (inner = 0; inner <= size; inner++) {
      table[counter][inner] += weights[inner % 2][counter % 3];
      private_sums[order[inner % 4]] += table[counter][inner];
    }
  return private_sums[1];
}

KERNEL void k_lookup(int n, const int *key, float *out) {
  static const short slot[] = {4, 0, 7, 1, 2, 9, 3, 3, 5};
  float *copy;
  if (posix_memalign((void **)&copy, 64, n * sizeof *copy))
    return;
  for (int i = 0; i < n; i++)
    copy[i] = (float)key[i];
  for (int i = 0; i < n; i++)
    out[slot[key[i]]] += copy[n - 1 - i];
  free(copy);
}

KERNEL void k_scale(const int *n, const double *alpha, double *x) {
  for (int i = 0; i < *n; i++)
    x[i] *= *alpha;
}

KERNEL int k_locals(int n, int m, double *a) {
  double rows[n][m], edges[4] = {0.5};
  double *sums = calloc(1, sizeof(double[m][2]));
  if (!sums)
    return -1;
  memset(rows, 0, sizeof rows);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      sums[j] += rows[i][j] += a[i * m + j] + edges[i % 4];
  memmove(a + 1, a, (m - 1) * sizeof *a);
  memcpy(a + m, sums, m * sizeof *a);
  free(sums);
  return (int)(sizeof(Vector[n][m + 1]) + sizeof(float *[n]));
}

KERNEL void k_prints(int n, double *a) {
  assert(n > 0);
  for (int t = 0; t < 2; t++) {
    for (int i = 0; i < n; i++)
      a[i] += t;
    printf("\t\"step\" %d: %.3f; ", t, a[0]);
  }
  fflush(stdout);
}

KERNEL int k_remembers(int n, double *a) {
  static int calls = 5;
  static double sums[4];
  for (int i = 0; i < n; i++)
    a[i] += sums[i % 4] += calls;
  return calls++;
}

KERNEL double k_pragmas(int n, int m, double a[n][m], int *bins) {
  double largest = 0, scratch[4], t = 9;
  int j, odd = 0;
#pragma omp parallel private(j, t)
  {
#pragma omp for reduction(max : largest) reduction(+ : odd, bins[ : 2]) private(scratch)
    for (int i = 0; i < n; i++)
      for (j = 0; j < m; j++) {
        t = scratch[j % 4] = a[i][j] * 2;
        if (t > largest)
          largest = t;
        odd += scratch[j % 4] > 1;
        bins[t > 1]++;
      }
#pragma omp barrier
  }
  return largest + odd;
}

KERNEL void k_more_pragmas(int n, double *a) {
  int k = 1;
#pragma acc data copy(a[0 : 2 * n])
  {
#pragma acc parallel loop present(a)
    for (int i = 0; i < n; i++)
      a[i] *= 3;
  }
#pragma omp simd linear(k : 2)
  for (int i = 0; i < n; i++) {
    a[k] += i;
    k += 2;
  }
  a[0] = k;
}

/* Calls that stay. The import sees no definition of these functions, which have other names below. */

void meddle(int step) __asm__("meddle_now");
void smooth(double *row, int n) __asm__("smooth_now");
bool total(const double *part, double *whole, char sign) __asm__("total_now");
double *watched, gain = 1;
int limit = 5;
double history[9];

void say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
}

KERNEL void k_meddled(int n, double *a, const double *b) {
  for (int t = 0; t < 3; t++) {
    for (int i = 0; i < n; i++)
      a[i] += gain * b[0];
    gain = t;
    meddle(t);
    gain *= 2;
    for (int i = 0; i < limit; i++)
      history[i] += a[0];
  }
}

KERNEL double k_lends(int n, int m, double *restrict a, FILE *log, const char *name) {
  double whole, *work = calloc(m + 2, sizeof *work);
  char label[16];
  struct timespec start;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < n; i++) {
    double part = 0;
    for (int j = 0; j < m; j++)
      work[j] += a[i * m + j];
    smooth(work, m + 2);
    smooth(a + i * m, m);
    for (int j = 0; j < m; j++)
      part += work[j] * a[i * m + j];
    snprintf(label, sizeof label, "row %d", i);
    if (total(&part, &whole, -1) && log)
      fprintf(log, "%s %s %s %g; ", name, i ? "then" : "first", label, whole);
  }
  free(work);
  say("%d %.1f; ", label[4], 0.5F);
  return whole + (start.tv_nsec >= 0);
}

KERNEL void k_draws(int n, double *a, double (*f)(double)) {
  double (*g)(double) = n > 3 ? cbrt : f;
  srand(7);
  for (int i = 0; i < n; i++) {
    int exponent;
    a[i] = frexp(f(a[i]), &exponent) + rand() % 10;
    a[i] = ldexp((*g)(a[i]), exponent);
  }
}

KERNEL double k_shares_calls(int n, double *a, double (*f)(double)) {
  int positive = 0;
#pragma omp parallel for reduction(+ : positive)
  for (int i = 0; i < n; i++) {
    a[i] = f(a[i]);
    positive += a[i] > 0;
  }
  return positive;
}

int visits;

int paths(int k) {
  visits++;
  return k < 2 ? 1 : paths(k - 1) + paths(k - 2);
}

static int twice_paths(int k) {
  return 2 * paths(k);
}

int sign_of(double x) {
  union {
    double real;
    int64_t bits;
  } both = {x};
  return both.bits < 0;
}

KERNEL void k_cannot_inline(int n, double *a) {
  visits = 0;
  int scale = twice_paths(n) + sign_of(-a[0]);
  for (int i = 0; i < n; i++)
    a[i] = a[i] * scale + visits;
}

/* Calls that may change the sizes and pointers in use. `upset` does so at the step that `upset_at` names. */

void upset(int step) __asm__("upset_now");
void stamp(double *time) __asm__("stamp_now");
void upset_rows(double **rows, int step) __asm__("upset_rows_now");
int goes_on(int step) __asm__("goes_on_now");
void discard(Pair *pair) __asm__("discard_now");
Pair *shared;
int upset_at;

KERNEL double k_logs(int steps, Pair *pair) {
  static int sweeps;
  double time = 0, weights[3] = {0.25, 0.5}, *sums = calloc(8, sizeof *sums), *last = sums;
  int i;
  stamp(&time);
  for (int t = 0; t < steps; t++, sweeps++) {
    float change = 0;
    for (i = 1; i < pair->n; i++) {
      pair->next[i] = weights[0] * pair->now[i - 1] + weights[1] * pair->now[i];
      change += (float)pair->next[i];
    }
    if (t % 2)
      upset(t);
    else
      for (int k = 0; k < 2; k++)
        upset(10 * k + t);
    exchange(&pair->now, &pair->next);
    last = sums + t % 8;
    *last += weights[1] += change;
  }
  double *late = malloc(2 * sizeof *late);
  late[0] = sums[0], late[1] = *last;
  stamp(&time);
  pair->now[0] = late[0] + late[1];
  free(late);
  free(sums);
  return time + sweeps;
}

KERNEL int k_converges(double *restrict history) {
  int t = 0;
  if (shared->n < 1)
    return -1;
  do {
    upset(t);
    for (int i = 0; i < shared->n; i++)
      history[t] += shared->now[i] /= 2;
    if (history[t] > 9)
      break;
  } while (++t < 5);
  return t;
}

KERNEL void k_upset_rows(int n, double **rows) {
  for (int t = 0; t < 3; t++) {
    upset_rows(rows, t);
    for (int i = 2; i < n; i++)
      for (int j = 0; j < n; j++)
        rows[i][j] += rows[i - 1][j];
  }
}

KERNEL void k_asks(Pair *pair) {
  for (int t = 0; goes_on(t); t++)
    for (int i = 0; i < pair->n; i++)
      pair->now[i] += t;
  discard(pair);
}

KERNEL void k_discards(Pair *pair) {
  for (int t = 0; t < 9; t++) {
    if (t == 3) {
      discard(pair);
      break;
    }
    for (int i = 0; i < pair->n; i++)
      pair->now[i] += t;
  }
}

/* Sources that may stop short of what their sizes say. */

void configure(void) __asm__("configure_now");
void insist(int holds) __asm__("insist_now");
int order;

KERNEL void k_configured(double **a) {
  configure();
  for (int i = 0; i < order; i++)
    for (int j = 0; j < 3; j++)
      a[i][j] *= 2;
}

KERNEL void k_validates(int n, double **a) {
  if (!goes_on(n - 2))
    return;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 3; j++)
      a[i][j] *= 2;
}

KERNEL void k_flagged(int n, double **restrict a, const int *flag) {
  if (!*flag)
    return;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 3; j++)
      a[i][j] *= 2;
}

KERNEL void k_small_only(int n, int width, double **a) {
  if (n > 2000)
    return;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < width; j++)
      a[i][j] *= 2;
}

KERNEL void k_trapezoid(int n, int width, double **a) {
  for (int i = 0; i < n; i++)
    for (int j = i; j < width; j++)
      a[i][j] *= 2;
}

KERNEL void k_stops(int n, double **a, const int *restrict length) {
  for (int i = 0; i < n && length[i] > 0; i++)
    for (int j = 0; j < 3; j++)
      a[i][j] *= 2;
}

KERNEL void k_stops_planes(int n, double ***a, const int *restrict length) {
  for (int i = 0; i < n && length[i] > 0; i++)
    for (int j = 0; j < 2; j++)
      for (int k = 0; k < 3; k++)
        a[i][j][k] *= 2;
}

KERNEL void k_follows_if(const int *flags, Pair *pair) {
  if (flags[1])
    for (int i = 0; i < pair->n; i++)
      pair->now[i] *= 2;
}

KERNEL void k_gathers(int n, const int *restrict at, const double *x, double *y) {
  insist(n <= 4);
  for (int i = 0; i < n; i++)
    y[i] = x[at[i]];
}

/* The data, and the calls. */

static jmp_buf refusal;

void insist_now(int holds) {
  if (!holds)
    longjmp(refusal, 1);
}

static void try_to_gather(int n, const int *at, const double *x, double *y) {
  if (!setjmp(refusal))
    k_gathers(n, at, x, y);
}

void configure_now(void) {
  order = 4;
}

void upset_rows_now(double **rows, int step) {
  if (step == upset_at)
    rows[1 + step] += 40;
}

int goes_on_now(int step) {
  upset(step);
  return step < 3;
}

void discard_now(Pair *pair) {
  munmap(pair, sizeof *pair);
}

void upset_now(int step) {
  if (step == upset_at)
    *shared = (Pair){shared->n + step % 2, shared->next + step % 3, shared->now};
}

void stamp_now(double *time) {
  *time += 100;
  upset_now((int)*time);
}

void meddle_now(int step) {
  watched[0] += gain + history[1];
  gain += 0.25;
  limit = 3 + step;
}

void smooth_now(double *row, int n) {
  for (int i = 1; i < n; i++)
    row[i] = (row[i] + row[i - 1]) / 2;
}

bool total_now(const double *part, double *whole, char sign) {
  *whole = sign < 0 ? -*part : *part;
  return *part > 1;
}

static struct {
  double d[3][600];
  float f[3][600];
  int i[2][100];
  long l[40];
  size_t starts[8];
  uint8_t bytes[200];
  int16_t shorts[200];
  Body bodies[5];
  Grid grid;
  double result;
} m;

static void fill(void) {
  unsigned state = 1;
  memset(&m, 0, sizeof m);
  for (int k = 0; k < 1800; k++) {
    state = state * 1664525 + 1013904223;
    m.d[k / 600][k % 600] = m.f[k / 600][k % 600] = (float)(state >> 8) / (1 << 24);
    m.l[k % 40] = m.i[k / 100 % 2][k % 100] = (int)(state >> 20) % 9;
    m.shorts[k % 200] = m.bytes[k % 200] = (uint8_t)(state >> 16);
    m.starts[k % 8] = (size_t)(k % 8) * (k % 8);
    m.bodies[k % 5] = (Body){{m.d[0][k % 7], 1, 2}, m.f[0][k % 9], {1, 2}};
    table[k / 8 % 8][k % 8] = k;
  }
}

static void report(const char *expectation, const char *call) {
  uint64_t hash = 0;
  m.grid.cells = NULL;
  for (size_t k = 0; k < sizeof m + sizeof table; k++)
    hash = (hash ^ (k < sizeof m ? ((uint8_t *)&m)[k] : ((uint8_t *)table)[k - sizeof m])) * 1099511628211U;
  printf("%s %s %llx\n", expectation, call, (unsigned long long)hash);
}

#define RUN(...) (fill(), __VA_ARGS__, report("kernel", #__VA_ARGS__))
#define FALL_BACK(...) (fill(), __VA_ARGS__, report("source", #__VA_ARGS__))

static void call_with_subscripts(void) {
  double *even[] = {m.d[0], m.d[0] + 9, m.d[0] + 18, m.d[0] + 27}, *uneven[] = {m.d[0], m.d[0] + 9, m.d[0] + 30};
  double *others[] = {m.d[1], m.d[1] + 4, m.d[1] + 8, m.d[1] + 12};
  RUN(k_flat(5, 7, 3, 1.5, m.d[0], 4, m.d[1], m.d[2]));
  RUN(k_flat(5, 7, 3, 1.5, m.d[0], 3, m.d[0], m.d[0] + 21));
  FALL_BACK(k_flat(5, 7, 3, 1.5, m.d[0], 3, m.d[0], m.d[0] + 20));
  FALL_BACK(k_flat(5, 7, 3, 1.5, m.d[0], 2, m.d[1], m.d[2]));
  FALL_BACK(k_flat(5, 7, 3, 1.5, m.d[0] + 99, -4, m.d[1], m.d[2]));
  RUN(k_halo(5, 4, 3, m.f[0], m.f[1]));
  FALL_BACK(k_halo(5, 4, 3, m.f[0], m.f[0]));
  RUN(k_interior(6, 8, m.d[0] + 9, m.d[1]));
  FALL_BACK(k_interior(6, 8, m.d[0] + 36, m.d[0]));
  RUN(k_casts(4, 5, m.d[0], 24, m.f[0]));
  RUN(k_mixed_shapes(4, 3, (void *)m.d[0], m.i[0]));
  RUN(k_padded(3, 5, m.bytes, m.shorts));
  RUN(k_rows(4, 4, even, others));
  FALL_BACK(k_rows(3, 4, uneven, others));
  FALL_BACK(k_rows(4, 4, even, even));
  float *cube[] = {NULL, m.f[0] + 5, m.f[0] + 10, NULL, m.f[0] + 25, m.f[0] + 30, NULL, m.f[0] + 45, m.f[0] + 51};
  RUN(k_planes(2, 3, (float **[]){cube, cube + 3}));
  FALL_BACK(k_planes(3, 3, (float **[]){cube, cube + 3, cube + 6}));
  RUN(k_sparse(7, m.starts, m.i[0], m.d[0], m.d[0] + 9));
  FALL_BACK(k_sparse(7, m.starts, m.i[0], m.d[0], m.d[0] + 1));
  FALL_BACK(m.i[0][3] = -1, k_sparse(7, m.starts, m.i[0], m.d[0] + 1, m.d[1]));
  RUN(memset(m.bytes, 3, 9), k_histogram(9, m.bytes, calloc(4, sizeof(int))), k_histogram(9, m.bytes, (int *)m.d[0]));
  RUN(m.result = k_compress(30, m.f[0], m.f[1]));
  RUN(k_pivot(7, m.d[0]));
  RUN(k_packed(6, m.d[0], m.d[1], 3));
  FALL_BACK(k_packed(6, m.d[0], m.d[1] + 50, -3));
}

static void call_with_control(void) {
  RUN(k_swap(3, 9, m.d[0], m.d[1]));
  RUN(k_swap(4, 9, m.d[0], m.d[1]));
  FALL_BACK(k_swap(3, 9, m.d[0], m.d[0]));
  RUN(k_rotate(0, 5, m.f[0], m.f[1], m.f[2]));
  RUN(k_rotate(5, 5, m.f[0], m.f[1], m.f[2]));
  for (int halvings = 0; halvings < 12; halvings++)
    RUN(m.result = k_settles(3 + halvings % 4, 6 * pow(0.6, halvings), m.d[0], m.d[1], m.d[2]));
  RUN(k_choose(20, m.i[0], m.d[0], m.d[1], NULL));
  RUN(k_choose(20, m.i[0], m.d[0], m.d[1], m.d[2]));
  RUN(k_reverse(9, m.i[0]));
  RUN(k_reverse(10, m.i[0]));
  Pair pair;
  double *rows[3];
  RUN(pair = (Pair){9, m.d[0], m.d[1]}, k_swap_fields(3, &pair), pair.now[0] = 1, pair.next[0] = 2);
  FALL_BACK(pair = (Pair){9, m.d[0], m.d[0] + 1}, k_swap_fields(3, &pair), pair.now[0] = 1);
  RUN(rows[2] = m.d[1], k_make_rows(3, 4, m.d[0], rows), rows[2][1] = 7);
  RUN(levels[0] = m.f[1], levels[1] = m.f[0], k_alternate(3, 9, m.d[1], m.d[0]), levels[0][1] = 5);
  RUN(k_own_rows(4, m.d[0]));
  RUN(k_separate_rows(5, 7, m.d[0]));
  RUN(m.result = k_at_least_once(0, 1, m.i[0]));
  RUN(m.result = k_at_least_once(11, 9, m.i[0]));
  RUN(m.result = (double)k_loops(1, 1, m.l));
  RUN(m.result = (double)k_loops(14, 3, m.l));
  RUN(k_blocked(13, (void *)m.d[0]));
  FALL_BACK(k_blocked(21, (void *)m.d[0]));
  RUN(m.result = k_jumps(0, m.i[0], 0, m.i[1]));
  RUN(m.result = k_jumps(30, m.i[0], 15, m.i[1]));
  RUN(m.result = k_jumps(30, m.i[0], 99, m.i[1]));
  RUN(m.result = k_jumps(30, m.i[0], -1, m.i[1]));
  FALL_BACK(m.result = k_jumps(20, m.i[0], 99, m.i[0] + 1));
  RUN(k_sort(40, m.i[0]));
  RUN(k_butterflies(16, m.d[0]));
}

static void call_with_data(void) {
  RUN(m.result = k_integers(60, m.bytes, -77, 12345, m.shorts));
  FALL_BACK(m.result = k_integers(60, (uint8_t *)m.shorts, -77, 12345, m.shorts));
  RUN(m.result = k_math(20, m.f[0], m.d[0]));
  RUN(k_roundings(90, m.d[0]));
  RUN(m.result = k_follow(7, (Link *)m.i[0]));
  RUN(k_bodies(5, (Vector *)m.d[0], m.bodies));
  RUN(m.grid = (Grid){3, 4, 1.5, m.d[0], {7}}, k_fields(&m.grid));
  FALL_BACK(m.grid = (Grid){1, 1, 1.5, &m.grid.scale, {7}}, k_fields(&m.grid));
  RUN(k_by_value((Small){2, 5, NULL}, (Grid){.scale = 3}, (Vector){1, 2, 3}, (Small){4, 6, NULL}, (Small){8, 1, NULL},
                 (Small){0, 0, m.d[0]}));
  RUN(m.result = k_globals(), m.i[0][0] = 10 * counter + inner);
  RUN(size = 3, m.result = k_globals(), m.i[0][0] = 10 * counter + inner);
  RUN(k_lookup(30, m.i[0], m.f[0]));
  RUN(k_scale(&(int){9}, m.d[1], m.d[0]));
  FALL_BACK(k_scale(&(int){9}, m.d[0] + 4, m.d[0]));
  FALL_BACK(k_scale(&(int){0}, NULL, NULL));
  RUN(m.result = k_locals(5, 6, m.d[0]));
  RUN(k_prints(4, m.d[0]));
  RUN(k_remembers(6, m.d[0]), m.result = k_remembers(3, m.d[0]));
  RUN(watched = m.d[0], k_meddled(4, m.d[0], m.d[1]), m.result = gain + history[3]);
  RUN(watched = m.d[1], k_meddled(4, m.d[0], m.d[1]), m.result = gain + history[4]);
  FALL_BACK(gain = history[1] = 1, limit = 2, watched = m.d[1], k_meddled(4, m.d[0], m.d[0] + 1));
  RUN(m.result = k_lends(3, 5, m.d[0], stdout, "sums"));
  RUN(m.result = k_lends(3, 5, m.d[0], NULL, NULL));
  RUN(m.result = k_shares_calls(500, m.d[0], log10));
  RUN(k_draws(5, m.d[0], sqrt));
  RUN(k_cannot_inline(6, m.d[0]));
  RUN(k_more_pragmas(6, m.d[0]));
  RUN(m.result = k_pragmas(9, 7, (void *)m.d[0], m.i[0]));
}

static void call_with_upsets(void) {
  const int steps[] = {-1, 0, 1, 2, 3, 12, 100, 200};
  Pair pair;
  for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
    upset_at = steps[i];
    RUN(k_upset_rows(4, (double *[]){NULL, m.d[0], m.d[0] + 5, m.d[0] + 10}));
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    RUN(*shared = (Pair){9, m.d[0], m.d[1]}, k_asks(shared));
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    RUN(*shared = (Pair){9, m.d[0], m.d[1]}, k_discards(shared));
    shared = &pair;
    RUN(pair = (Pair){9, m.d[0], m.d[1]}, m.result = k_logs(5, &pair), pair.now[1] = pair.n);
    RUN(pair = (Pair){9, m.d[0], m.d[1]}, m.result = k_converges(m.d[2]));
  }
  FALL_BACK(pair = (Pair){9, m.d[0], m.d[0] + 1}, m.result = k_logs(0, &pair) > 0);
}

/* Each table ends where readable memory does. */
static void call_with_short_tables(void) {
  enum { HALF = 1 << 16 };
  char *end = (char *)mmap(NULL, 2 * HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + HALF;
  mprotect(end, HALF, PROT_NONE);
  double **rows = (double **)end - 4, **planes[] = {rows, rows + 2, (double **)end, (double **)-8};
  const int lengths[] = {1, 1, 1, 1, 0};
  for (int i = 0; i < 4; i++)
    rows[i] = m.d[0] + 3 * i;
  upset_at = -1;
  RUN(order = 4, errno = EDOM, k_configured(rows), m.result = errno);
  FALL_BACK(order = 5, errno = EDOM, k_configured(rows), m.result = errno);
  RUN(k_validates(4, rows));
  FALL_BACK(k_validates(1000, rows));
  RUN(k_flagged(4, rows, lengths));
  FALL_BACK(k_flagged(1000, rows, lengths + 4));
  RUN(k_small_only(4, 3, rows));
  FALL_BACK(k_small_only(3000, 3, rows));
  FALL_BACK(k_small_only(1000, 0, rows));
  RUN(k_trapezoid(3, 3, rows));
  FALL_BACK(k_trapezoid(1000, 3, rows));
  RUN(k_stops(4, rows, lengths));
  FALL_BACK(k_stops(1000, rows, lengths));
  RUN(k_stops_planes(2, planes, lengths));
  FALL_BACK(k_stops_planes(3, planes, lengths + 2));
  FALL_BACK(k_stops_planes(2, planes + 2, lengths + 4));
  FALL_BACK(k_stops_planes(1, planes + 3, lengths + 4));
  FALL_BACK(k_stops_planes(2, (double ***)end - 1, lengths + 4));
  Pair *pair = (Pair *)end - 1;
  RUN(*pair = (Pair){9, m.d[0], NULL}, k_follows_if(lengths, pair));
  FALL_BACK(k_follows_if(lengths + 3, pair + 1));
  int *at = memcpy((int *)end - 4, lengths, 4 * sizeof *at);
  RUN(try_to_gather(4, at, m.d[0], m.d[1]));
  FALL_BACK(try_to_gather(5, at, m.d[0], m.d[1]));
}

int main(void) {
  call_with_subscripts();
  call_with_control();
  call_with_data();
  call_with_upsets();
  call_with_short_tables();
  return 0;
}
