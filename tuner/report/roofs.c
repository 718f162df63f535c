#include "tuner/report/roofs.h"

#include "ir/text.h"
#include "tuner/lab/lab.h"
#include "tuner/lab/machine.h"

#include <math.h>

/* INFINITY on a failure. */
static double time_kernel(const Options *options, const Cpu *cpu, int threads, const char *text, const char *schedule) {
  Arena *arena = arena_create();
  Diagnostic ignored;
  StepList steps = steps_decode(arena, schedule);
  Result result;
  Effort effort = {.limit = 5, .compile_limit = 5, .seconds = 0.2, .best = INFINITY};
  LabOptions setting = {options, kernel_from_text(arena, text, "roof", FP_FMA, &ignored), .threads = threads,
                        .deadline = INFINITY};
  if (setting.kernel)
    setting.prepared = pipeline_prepare(arena, setting.kernel->function, FP_FMA, cpu->vector_bytes, &ignored);
  Lab *lab = setting.prepared ? lab_open(arena, &setting, &ignored) : NULL;
  bool timed = lab && lab_perform(lab, ACTION_TIME, (StepList){0}, (Effort){.limit = 5, .compile_limit = 5}, &result) &&
               lab_perform(lab, ACTION_TIME, steps, effort, &result) && result.outcome == OUTCOME_OK;
  arena_destroy(arena);
  return timed ? result.timing.seconds : INFINITY;
}

/* Enough independent chains of fused multiply-adds to keep every unit busy. */
static double peak_flops(Arena *arena, const Options *options, const Cpu *cpu, int threads, Scalar scalar) {
  enum { CHAINS = 12, LENGTH = 200000 };
  int width = CHAINS * cpu->vector_bytes / scalar_bytes(scalar);
  const char *text =
      arena_format(arena,
                   "kernel roof(w: i64 = %d, n: i64 = %d, a: %s = 0.5, inout x: %s[w][%d]) {\n"
                   "  for c in 0 .. w { for t in 0 .. n { for j in 0 .. %d { x[c][j] = x[c][j] * a + a } } } }",
                   threads, LENGTH, scalar_name(scalar), scalar_name(scalar), width, width);
  const char *schedule = arena_format(arena,
                                      "[interchange: {loops: [j, t]}, parallel: {loop: c}, vectorize: {loop: j},"
                                      " unroll_and_jam: {loop: j, factor: %d}, promote: {loop: t}]",
                                      CHAINS);
  return 2.0 * threads * LENGTH * width / time_kernel(options, cpu, threads, text, schedule);
}

/* Each thread sums its own part, as often as it takes for the cost of starting threads not to count. */
static double peak_bytes(Arena *arena, const Options *options, const Cpu *cpu, int threads, double footprint) {
  double bytes = fmin(fmax(footprint, 4096.0 * threads), 5e8), count = floor(bytes / 8 / threads),
         passes = ceil(2e7 / bytes);
  const char *text =
      arena_format(arena,
                   "kernel roof(w: i64 = %d, r: i64 = %.0f, n: i64 = %.0f, in x: i64[w][n], out y: i64[w][r]) {\n"
                   "  for c in 0 .. w { for t in 0 .. r { var s: i64 = 0\n"
                   "    for i in 0 .. n { s += x[c][i] ^ t }\n    y[c][t] = s } } }",
                   threads, passes, count);
  const char *schedule = "[parallel: {loop: c}, vectorize: {loop: i}, unroll_and_jam: {loop: i, factor: 4}]";
  return 8 * threads * passes * count / time_kernel(options, cpu, threads, text, schedule);
}

bool roofs_measure(const Options *options, Target target, Scalar scalar, double footprint, Roofs *roofs) {
  Arena *arena = arena_create();
  Diagnostic ignored;
  Cpu cpu;
  *roofs = (Roofs){0};
  if (!target.gpu && !target.copies && !target.cold && target.threads > 0 && target.threads <= machine_cpu_count() &&
      cpu_describe(arena, NULL, &cpu, &ignored) && strings_equal(cpu.name, target.cpu))
    *roofs = (Roofs){peak_flops(arena, options, &cpu, target.threads, scalar),
                     peak_bytes(arena, options, &cpu, target.threads, footprint)};
  arena_destroy(arena);
  return roofs->flops > 0 && roofs->bytes > 0;
}
