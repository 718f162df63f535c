/* The machine's limits, on all threads. Each function returns something, so that its work cannot be dropped. */
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif
enum { LANES = VECTOR_BYTES / sizeof(double), CHAINS = 12, STREAMS = 4 };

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

/* Reads the array `repeats` times, in several streams a thread, and writes it back too if `writes` is set. Returns how
 * many bytes it passed over. */
double probe_memory(long repeats, long writes, long bytes, Vector *data, double *sink) {
  long length = bytes / VECTOR_BYTES / STREAMS;
  double total = 0;
#pragma omp parallel reduction(+ : total)
  {
    Vector sums[STREAMS] = {0};
    for (long repeat = 0; repeat < repeats; repeat++)
#pragma omp for schedule(static) nowait
      for (long i = 0; i < length; i++)
        for (int stream = 0; stream < STREAMS; stream++)
          if (writes)
            data[stream * length + i] += 1.0;
          else
            sums[stream] += data[stream * length + i];
    for (int stream = 0; stream < STREAMS; stream++)
      for (int lane = 0; lane < LANES; lane++)
        total += sums[stream][lane];
  }
  *sink = total;
  return (double)(repeats * length * STREAMS * VECTOR_BYTES);
}
