/* The lab and its runners. This program is its own runner, as `tune` is. */
#include "ir/text.h"
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"
#include "tuner/lab/lab.h"
#include "tuner/lab/machine.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static const Effort brief = {.limit = INFINITY, .compile_limit = INFINITY, .best = INFINITY};
static const Options one_copy = {.copies = 1}, two_copies = {.copies = 2}, cold = {.copies = 1, .cold = true};

/* `how` needs only the options, the threads and any tick. */
static Lab *lab_as(Arena *arena, const char *text, FpMode fp, const char *settings, LabOptions how) {
  how.kernel = CLONE(arena, Kernel, &((Kernel){.function = kernel_from(arena, text), .text = text, .fp = fp}));
  how.prepared = prepared_for(arena, how.kernel->function, fp, 16);
  how.settings = settings_from(arena, settings);
  how.deadline = INFINITY;
  Diagnostic diagnostic;
  Lab *lab = lab_open(arena, &how, &diagnostic);
  assert_ok(lab, &diagnostic);
  return lab;
}

static Lab *lab_for(Arena *arena, const char *text, FpMode fp, const char *settings) {
  return lab_as(arena, text, fp, settings, (LabOptions){&one_copy, .threads = 2});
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
  Lab *lab = lab_as(*state, DOUBLING, FP_FMA, "", (LabOptions){&two_copies, .threads = 2});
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

static pid_t child(Arena *arena, int index) {
  char *rest = (char *)read_file(arena, arena_format(arena, "/proc/self/task/%d/children", getpid()));
  long id = 0;
  for (int i = 0; i <= index; i++)
    id = strtol(rest, &rest, 10);
  return (pid_t)id;
}

static void test_a_runner_that_dies_costs_one_result(void **state) {
  static const int signals[] = {SIGKILL, SIGSEGV};
  Lab *lab = lab_for(*state, PRODUCT, FP_FMA, "");
  for (int i = 0; i < COUNT_OF(signals); i++) {
    assert_int_equal(timed(*state, lab, "", brief).outcome, OUTCOME_OK);
    pid_t runner = child(*state, 0);
    assert_true(runner > 0 && kill(runner, signals[i]) == 0);
    Result result = collected(*state, lab, "reverse loop=i");
    assert_int_equal(result.outcome, OUTCOME_FAILED);
    assert_int_equal(result.signal, signals[i]);
  }
  assert_int_equal(collected(*state, lab, "reverse loop=i").outcome, OUTCOME_OK);
}

#define IGNORING "kernel k(n: i64, in ignored: u8[n], out y: f64) { y = 1.0 }"

/* A flush brings back a page that was taken away, as a read does. The kernel reads none. */
static void test_cold_runs_flush_every_page(void **state) {
  enum { PAGES = 24 };
  size_t bytes = PAGES * (size_t)getpagesize();
  for (int flushes = 0; flushes < 2; flushes++) {
    Lab *lab = lab_as(*state, IGNORING, FP_FMA, arena_format(*state, "n=%zu", bytes),
                      (LabOptions){flushes ? &cold : &one_copy, .threads = 2});
    assert_int_equal(timed(*state, lab, "", brief).outcome, OUTCOME_OK);
    void *ignored = lab_workload(lab)->inputs[1].data;
    assert_int_equal(madvise(ignored, bytes, MADV_REMOVE), 0);
    assert_int_equal(timed(*state, lab, "", brief).outcome, OUTCOME_OK);
    unsigned char present[PAGES];
    assert_int_equal(mincore(ignored, bytes, present), 0);
    for (int page = 0; page < PAGES; page++)
      assert_int_equal(present[page] & 1, flushes);
  }
}

enum { STAT_STATE = 3, STAT_FAULTS = 10 };

/* The rest of a `stat` file from that field on. */
static const char *stat_field(Arena *arena, const char *folder, int field) {
  const char *rest = strrchr(read_file(arena, arena_format(arena, "%s/stat", folder)), ')');
  for (int i = 2; i < field; i++)
    rest = strchr(rest, ' ') + 1;
  return rest;
}

/* Each new page is a fault of its own. Pages that another process has made are mapped many to a fault. */
static void test_each_thread_makes_its_share_of_the_pages(void **state) {
  enum { SHARE = 12000 };
  if (getpagesize() > 16384) /* it would take gigabytes */
    skip();
  assert_int_equal(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
  lab_for(*state, IGNORING, FP_FMA, arena_format(*state, "n=%ld", 2L * SHARE * getpagesize()));
  assert_int_equal(prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0), 0);
  pid_t runner = child(*state, 0);
  const char *process = arena_format(*state, "/proc/%d", runner);
  long all = strtol(stat_field(*state, process, STAT_FAULTS), NULL, 10);
  long first = strtol(stat_field(*state, arena_format(*state, "%s/task/%d", process, runner), STAT_FAULTS), NULL, 10);
  assert_true(first >= SHARE - 1);
  assert_in_range(all - first, SHARE - 1, SHARE + SHARE / 2);
}

/* Looks at the runners while the lab waits for them. */
typedef struct {
  Arena *arena;
  bool seen;
} Watch;

static Lab *watched_lab(Watch *watch, const Options *options, void (*look)(void *watch)) {
  if (machine_cpu_count() < 2)
    skip();
  return lab_as(watch->arena, PRODUCT, FP_FMA, "m=200,n=200,k=200",
                (LabOptions){options, .threads = 1, .tick = look, .context = watch});
}

static const Effort lengthy = {
    .limit = INFINITY, .compile_limit = INFINITY, .best = INFINITY, .seconds = 0.2, .again = true};
enum { LOOKS = 50 };

static void look_for_two_pinned_threads(void *context) {
  Watch *watch = context;
  glob_t threads = {0};
  cpu_set_t taken = {0}, own;
  glob(arena_format(watch->arena, "/proc/%d/task/*", child(watch->arena, 0)), 0, NULL, &threads);
  for (size_t i = 0; i < threads.gl_pathc; i++) {
    pid_t thread = (pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);
    if (sched_getaffinity(thread, sizeof own, &own) == 0 && CPU_COUNT(&own) == 1)
      CPU_OR(&taken, &taken, &own);
  }
  globfree(&threads);
  watch->seen |= CPU_COUNT(&taken) == 2;
}

static void test_each_copy_is_pinned_to_a_cpu_of_its_own(void **state) {
  Watch watch = {*state, false};
  Lab *lab = watched_lab(&watch, &two_copies, look_for_two_pinned_threads);
  for (int tries = 0; tries < LOOKS && !watch.seen; tries++)
    assert_int_equal(timed(*state, lab, "", lengthy).outcome, OUTCOME_OK);
  assert_true(watch.seen);
}

static void look_for_a_stopped_runner(void *context) {
  Watch *watch = context;
  for (pid_t i = 0, runner; (runner = child(watch->arena, i)); i++)
    watch->seen |= *stat_field(watch->arena, arena_format(watch->arena, "/proc/%d", runner), STAT_STATE) == 'T';
}

static void test_a_runner_that_compiles_stands_still_while_another_is_timed(void **state) {
  static const char *const steps[] = {"", "unroll loop=p factor=16; unroll_and_jam loop=j factor=8"};
  Watch watch = {*state, false};
  Lab *lab = watched_lab(&watch, &one_copy, look_for_a_stopped_runner);
  timed(*state, lab, "", brief);
  for (int tries = 0; tries < LOOKS && !watch.seen; tries++) {
    for (int i = 0; i < COUNT_OF(steps); i++)
      lab_submit(lab, (Job){.steps = steps_encode(*state, steps_from(*state, steps[i])), .effort = lengthy});
    for (Reply reply; lab_pending(lab) > 0;) {
      assert_true(lab_collect(lab, lengthy, INFINITY, &reply));
      assert_int_equal(reply.result.outcome, OUTCOME_OK);
    }
  }
  assert_true(watch.seen);
}

/* Whether a runner can use the page after any of its arrays. */
static bool is_padded(Arena *arena) {
  const char *maps = read_file(arena, arena_format(arena, "/proc/%d/maps", child(arena, 0)));
  bool padded = false;
  while ((maps = strstr(maps, "memfd:arrays")) && (maps = strchr(maps, '\n')) && (maps = strchr(maps, ' '))) {
    padded |= strncmp(maps, " ---p", 5) != 0;
  }
  return padded;
}

static void look_for_padding(void *context) {
  Watch *watch = context;
  watch->seen |= is_padded(watch->arena);
}

static void test_arrays_are_padded_only_between_checks(void **state) {
  Watch watch = {*state, false};
  Lab *lab = watched_lab(&watch, &one_copy, look_for_padding);
  for (int tries = 0; tries < LOOKS && !watch.seen; tries++)
    assert_int_equal(timed(*state, lab, "", lengthy).outcome, OUTCOME_OK);
  assert_true(watch.seen);
  assert_false(is_padded(*state));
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
      ARENA_TEST(test_cold_runs_flush_every_page),
      ARENA_TEST(test_arrays_are_padded_only_between_checks),
      ARENA_TEST(test_each_thread_makes_its_share_of_the_pages),
      ARENA_TEST(test_each_copy_is_pinned_to_a_cpu_of_its_own),
      ARENA_TEST(test_a_runner_that_compiles_stands_still_while_another_is_timed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
