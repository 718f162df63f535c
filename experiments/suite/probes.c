/* The machine's limits, on all threads. Each probe stores to `sink`, so that its work cannot be dropped. */
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif
enum { LANES = VECTOR_BYTES / sizeof(double), CHAINS = 12, STREAMS = 6, STRIDE = 128 / VECTOR_BYTES };

typedef double Vector __attribute__((vector_size(VECTOR_BYTES)));

/* Returns how many f64 operations it ran. */
double probe_arithmetic(long repeats, double factor, double *sink) {
  double operations = 0, total = 0;
#pragma omp parallel reduction(+ : operations, total)
  {
    Vector sums[CHAINS];
    for (int chain = 0; chain < CHAINS; chain++)
      sums[chain] = (Vector){0} + (double)chain;
    for (long i = 0; i < repeats; i++)
#pragma GCC unroll 12
      for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] = sums[chain] * factor + factor;
    for (int chain = 0; chain < CHAINS; chain++)
      for (int lane = 0; lane < LANES; lane++)
        total += sums[chain][lane];
    operations += 2.0 * (double)repeats * CHAINS * LANES;
  }
  *sink = total;
  return operations;
}

static inline void write_past_caches(Vector *place, double value) {
#ifdef __SSE2__
  for (int lane = 0; lane < LANES; lane += 2)
    _mm_stream_pd((double *)place + lane, _mm_set1_pd(value));
#else
  *place = (Vector){0} + value;
#endif
}

/* Passes over `data` in STREAMS equal parts at once, `repeats` times. It reads the first `reads` parts, reads and
 * writes the next `updates`, and only writes the rest: past the caches, if `bypass` is set. */
void probe_memory(long repeats, long reads, long updates, long bypass, long bytes, Vector *data, double *sink) {
  long steps = bytes / VECTOR_BYTES / STREAMS / STRIDE;
  double total = 0;
#pragma omp parallel reduction(+ : total)
  {
    Vector sums[STREAMS] = {0};
    for (long repeat = 0; repeat < repeats; repeat++)
#pragma omp for schedule(static) nowait
      for (long step = 0; step < steps; step++)
#pragma GCC unroll 6
        for (int stream = 0; stream < STREAMS; stream++) {
          Vector *place = data + (stream * steps + step) * STRIDE;
          if (stream < reads)
            for (int i = 0; i < STRIDE; i++)
              sums[stream] += place[i];
          else if (stream < reads + updates)
            for (int i = 0; i < STRIDE; i++)
              place[i] += 1.0;
          else if (bypass)
            for (int i = 0; i < STRIDE; i++)
              write_past_caches(place + i, 1.5);
          else
            for (int i = 0; i < STRIDE; i++)
              place[i] = (Vector){0} + 1.5;
        }
    for (int stream = 0; stream < STREAMS; stream++)
      for (int lane = 0; lane < LANES; lane++)
        total += sums[stream][lane];
  }
  *sink = total;
}
