/* Times calls from C, since a small kernel takes less time than Python needs to call it. */
#include <stdint.h>
#include <time.h>

enum { WORDS = 12, REALS = 4 };

/* The calling conventions of x86-64 and AArch64 count integers and reals apart, and a function ignores the arguments
 * that it does not take, so this one type calls every kernel. A float is the low half of its double. */
typedef void Kernel(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t,
                    int64_t, double, double, double, double);

/* The mean seconds of a call, with each row of `words` in turn. */
double time_calls(Kernel *kernel, int64_t calls, const int64_t words[calls][WORDS], const double reals[REALS]) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int64_t call = 0; call < calls; call++) {
    const int64_t *row = words[call];
    kernel(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8], row[9], row[10], row[11], reals[0],
           reals[1], reals[2], reals[3]);
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  return ((double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec)) / (double)calls;
}
