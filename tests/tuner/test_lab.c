/* The lab and its runners. This program is its own runner, as `tune` is. */
#include "ir/text.h"
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"
#include "tuner/lab/lab.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const Effort brief = {.limit = INFINITY, .compile_limit = INFINITY, .best = INFINITY};

static Lab *lab_with_copies(Arena *arena, const char *text, FpMode fp, const char *settings, int copies) {
  Kernel *kernel = CLONE(arena, Kernel, &((Kernel){.function = kernel_from(arena, text), .text = text, .fp = fp}));
  Diagnostic diagnostic;
  const Prepared *prepared = prepared_for(arena, kernel->function, fp, 16);
  LabOptions options = {CLONE(arena, Options, &(Options){.copies = copies}),
                        kernel,
                        prepared,
                        settings_from(arena, settings),
                        .threads = 2,
                        .deadline = INFINITY};
  Lab *lab = lab_open(arena, &options, &diagnostic);
  assert_ok(lab, &diagnostic);
  return lab;
}

static Lab *lab_for(Arena *arena, const char *text, FpMode fp, const char *settings) {
  return lab_with_copies(arena, text, fp, settings, 1);
}

static Result timed(Arena *arena, Lab *lab, const char *steps, Effort effort) {
  Result result;
  assert_true(lab_perform(lab, ACTION_TIME, steps_from(arena, steps), effort, &result));
  return result;
}

static Reply replied(Lab *lab, Job job) {
  Reply reply;
  job.ticket = 7;
  lab_submit(lab, job);
  assert_true(lab_collect(lab, brief, INFINITY, &reply));
  assert_int_equal(reply.ticket, 7);
  return reply;
}

static Result collected(Arena *arena, Lab *lab, const char *steps) {
  return replied(lab, (Job){.steps = steps_encode(arena, steps_from(arena, steps)), .effort = brief}).result;
}

static void test_one_wrong_bit_is_found(void **state) {
  Lab *lab = lab_for(*state, PRODUCT, FP_FMA, "");
  assert_int_equal(timed(*state, lab, "", brief).outcome, OUTCOME_OK);
  Result result = timed(*state, lab, "parallel loop=i", brief);
  assert_int_equal(result.outcome, OUTCOME_OK);
  assert_true(result.small_sizes >= 6);
  ((uint64_t *)lab_workload(lab)->expected[6].data)[2 * 48 + 5] ^= 1;
  result = timed(*state, lab, "parallel loop=i", brief);
  assert_int_equal(result.outcome, OUTCOME_WRONG);
  assert_contains(result.diagnostic.message, "C[2][5] is");
}

static void test_only_what_a_freed_sum_reaches_has_a_tolerance(void **state) {
  Lab *lab = lab_for(*state,
                     "kernel k(n: i64 = 1000, in x: f64[n], out mean: f64, out y: f64[n]) { var s: f64 = 0.0\n"
                     "  for i in 0 .. n reduce(+: s) { s += x[i]; y[i] = x[i] / 3.0 }\n  mean = s / f64(n) }",
                     FP_FMA, "");
  assert_int_equal(timed(*state, lab, "", brief).outcome, OUTCOME_OK);
  const double *tolerances = lab_workload(lab)->reference->tolerances;
  assert_true(tolerances[2] > 2e-14 && tolerances[2] < 1e-11 && tolerances[3] == 0);
  assert_int_equal(timed(*state, lab, "vectorize loop=i width=4", brief).outcome, OUTCOME_OK);
  *(double *)lab_workload(lab)->expected[2].data += 1e-9;
  assert_int_equal(timed(*state, lab, "vectorize loop=i width=4", brief).outcome, OUTCOME_WRONG);
}

/* At small sizes this divides by a rounding error, as a solver does when its matrix is singular. */
static void test_noise_at_small_sizes_is_no_wrong_result(void **state) {
  Lab *lab = lab_for(*state,
                     "kernel k(n: i64 = 70, in A: f64[n][n], out r: f64[n]) { for i in 0 .. n {\n"
                     "  var a: f64 = 0.0; for p in 0 .. n { a += A[i][p] / 3.0 }\n"
                     "  var b: f64 = 0.0; for q in 0 .. n { b += A[i][q] / 3.0 }\n"
                     "  r[i] = 1.0 / (a - b + f64(n / 70)) } }",
                     FP_FAST, "");
  assert_int_equal(timed(*state, lab, "", brief).outcome, OUTCOME_OK);
  assert_int_equal(timed(*state, lab, "vectorize loop=p width=4", brief).outcome, OUTCOME_OK);
}

static void test_the_same_code_is_timed_once(void **state) {
  Lab *lab = lab_for(*state, PRODUCT, FP_FMA, "");
  timed(*state, lab, "", brief);
  Result first = collected(*state, lab, "parallel loop=i; vectorize loop=j width=2");
  Result second = collected(*state, lab, "vectorize loop=j width=2; parallel loop=i");
  assert_int_equal(first.outcome, OUTCOME_OK);
  assert_int_equal(second.outcome, OUTCOME_SAME);
  assert_true(first.code == second.code);
  assert_int_equal(collected(*state, lab, "parallel loop=p").outcome, OUTCOME_REFUSED);
}

static void test_a_slow_run_is_stopped_and_a_candidate_becomes_the_reference(void **state) {
  Lab *lab = lab_for(*state, PRODUCT, FP_FMA, "m=400,n=400,k=400");
  Effort hasty = brief;
  hasty.limit = 1e-5;
  assert_int_equal(timed(*state, lab, "", hasty).outcome, OUTCOME_SLOW);
  assert_false(lab_workload(lab)->reference->exists);
  Result estimate;
  assert_true(lab_perform(lab, ACTION_ESTIMATE, (StepList){0}, brief, &estimate));
  assert_true(estimate.outcome == OUTCOME_OK && estimate.timing.seconds > 0);
  assert_int_equal(timed(*state, lab, "interchange loops=p,j", brief).outcome, OUTCOME_OK);
  assert_true(lab_workload(lab)->reference->exists);
  assert_int_equal(timed(*state, lab, "", brief).outcome, OUTCOME_OK);
}

/* Threads that start for each row of a few elements lose a hundred times over, on any machine. */
static void test_a_floor_lies_above_the_sizes_at_which_a_schedule_loses(void **state) {
  Lab *lab = lab_for(*state,
                     "kernel k(m: i64 = 30, n: i64 = 40, unused: i64 = 99, inout x: f64[m][n - 6]) {\n"
                     "  for i in 0 .. m { for j in 0 .. n - 6 { x[i][j] += 1.0 } } }",
                     FP_FMA, "");
  StepList steps = steps_from(*state, "parallel loop=j");
  static const int floors[][2] = {{ALL_SIZES, 27}, {0, 19}, {1, 27}, {2, 0}};
  for (int i = 0; i < COUNT_OF(floors); i++) {
    Effort effort = {
        .limit = INFINITY, .compile_limit = INFINITY, .seconds = INFINITY, .keep = true, .shrunk = floors[i][0]};
    Result result;
    assert_true(lab_perform(lab, ACTION_FLOOR, steps, effort, &result));
    assert_int_equal(result.floor, floors[i][1]);
  }
}

/* On a busy machine, a copy may get no turn during one short timing. */
static void test_other_copies_run_on_arrays_of_their_own(void **state) {
  Lab *lab = lab_with_copies(*state, DOUBLING, FP_FMA, "", 2);
  const double *other = lab_workload(lab)->rivals[0][2].data;
  Effort effort = brief;
  effort.seconds = 0.01;
  assert_true(other != lab_workload(lab)->arguments[2].data && other[3] == 0);
  for (int tries = 0; tries < 1000 && other[3] != 6; tries++)
    assert_int_equal(timed(*state, lab, "", effort).outcome, OUTCOME_OK);
  assert_true(other[3] == 6);
}

static void test_each_nest_has_its_lap(void **state) {
  Lab *lab = lab_for(*state,
                     "kernel k(n: i64 = 9, m: i64 = 0, inout x: f64[n], inout y: f64[n], inout z: f64[n]) {\n"
                     "  for a in 0 .. n { x[a] *= 2.0 }\n  for b in 0 .. n { y[b] += x[b] }\n  z[0] = 1.0\n"
                     "  for c in 0 .. n { for d in 0 .. n { z[c] += y[d] } } }",
                     FP_FMA, "");
  timed(*state, lab, "", brief);
  Job job = {.effort = brief};
  job.effort.laps = true;
  job.steps = steps_encode(*state, steps_from(*state, "specialize parameters=m values=0; fuse loops=a,b; "
                                                      "tile loops=c sizes=4; parallel loop=c.grid; licm"));
  Laps laps = replied(lab, job).laps;
  assert_int_equal(laps.count, 4);
  assert_true(laps.items[0] > 0 && laps.items[1] == 0 && laps.items[2] == 0 && laps.items[3] > 0);
}

static pid_t first_child(Arena *arena) {
  return (pid_t)strtol(read_file(arena, arena_format(arena, "/proc/self/task/%d/children", getpid())), NULL, 10);
}

static void test_a_runner_that_dies_costs_one_result(void **state) {
  static const int signals[] = {SIGKILL, SIGSEGV};
  Lab *lab = lab_for(*state, PRODUCT, FP_FMA, "");
  for (int i = 0; i < COUNT_OF(signals); i++) {
    assert_int_equal(timed(*state, lab, "", brief).outcome, OUTCOME_OK);
    pid_t runner = first_child(*state);
    assert_true(runner > 0 && kill(runner, signals[i]) == 0);
    Result result = collected(*state, lab, "reverse loop=i");
    assert_int_equal(result.outcome, OUTCOME_FAILED);
    assert_int_equal(result.signal, signals[i]);
  }
  assert_int_equal(collected(*state, lab, "reverse loop=i").outcome, OUTCOME_OK);
}

int main(int count, char **words) {
  if (count == 2 && strings_equal(words[1], RUNNER_WORD))
    runner_main();
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_one_wrong_bit_is_found),
      ARENA_TEST(test_only_what_a_freed_sum_reaches_has_a_tolerance),
      ARENA_TEST(test_noise_at_small_sizes_is_no_wrong_result),
      ARENA_TEST(test_the_same_code_is_timed_once),
      ARENA_TEST(test_a_slow_run_is_stopped_and_a_candidate_becomes_the_reference),
      ARENA_TEST(test_a_floor_lies_above_the_sizes_at_which_a_schedule_loses),
      ARENA_TEST(test_other_copies_run_on_arrays_of_their_own),
      ARENA_TEST(test_each_nest_has_its_lap),
      ARENA_TEST(test_a_runner_that_dies_costs_one_result),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
