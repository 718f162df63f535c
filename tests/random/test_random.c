/* Random kernels under random chains of steps, against the interpreter's run of the source.
 *
 * RANDOM_CASES=first,count,stride chooses the seeds, and makes one case in `stride` thorough (see trial.h). A failure
 * prints its seed and a shrunk kernel; a count of 1 from that seed repeats it. */
#include "tests/support/support.h"

#include "ir/syntax.h"
#include "ir/text.h"
#include "tests/random/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_COUNT = 300 };

/* Outlives a crash, so that the teardown can name the case. */
typedef struct {
  Arena *arena;
  long seed;
  Trial trial;
} Progress;

static int start_cases(void **state) {
  *state = calloc(1, sizeof(Progress));
  return *state == NULL;
}

static int finish_cases(void **state) {
  Progress *progress = *state;
  if (progress->arena)
    (void)fprintf(stderr, "# seed %ld\n%s", progress->seed, trial_print(progress->arena, &progress->trial));
  arena_destroy(progress->arena);
  free(progress);
  return 0;
}

static void assert_not_vacuous(const Tally *tally) {
  StringList rare = {(const char *[]){"overlap", "privatize"}, 2, 0}; /* test_idioms.c makes sure of these */
  for (int i = 0; step_types[i]; i++)
    if (tally->steps[i].accepted < tally->trials / 100 && strings_find(rare, step_types[i]->name) < 0)
      test_fail("`%s` was accepted only %d times", step_types[i]->name, tally->steps[i].accepted);
  int dependent = 0, needless = 0;
  for (int i = 0; step_types[i]; i++) {
    dependent += tally->steps[i].dependent;
    needless += tally->steps[i].needless;
  }
  /* Most refused steps really go wrong, which also shows that the checks can see it. */
  assert_true(dependent > tally->compiled / 5 && needless < dependent / 2);
  assert_true(tally->unassumed < tally->runs / 10);
  assert_true(tally->coverage.judged > tally->coverage.accesses * 9 / 10);
}

static void test_random_chains_keep_the_result(void **state) {
  Progress *progress = *state;
  long first = environment_number("RANDOM_CASES", 0, 1),
       end = first + environment_number("RANDOM_CASES", 1, USUAL_COUNT),
       stride = environment_number("RANDOM_CASES", 2, 4);
  Tally tally = {0};
  for (progress->seed = first; progress->seed < end; progress->seed++) {
    Arena *arena = progress->arena = arena_create();
    progress->trial =
        trial_new(arena, (uint64_t)progress->seed, WITH_EVERYTHING, stride > 0 && progress->seed % stride == 0);
    const char *problem = trial_check(arena, &progress->trial, &tally);
    if (problem)
      test_fail("%s", trial_shrink(arena, &progress->trial, problem, trial_check));
    if (progress->seed + 1 == end)
      (void)fputs(tally_print(arena, &tally), stdout);
    arena_destroy(arena);
    progress->arena = NULL;
  }
  if (tally.trials >= USUAL_COUNT)
    assert_not_vacuous(&tally);
}

static void test_kernels_cover_the_language(void **state) {
  static const char *const forms[] = {"forall",        "where",    "elsewhere",  "using damp", "using rotate",
                                      "step d",        "step -",   "..=",        "while",      "final",
                                      "at_least_once", "reduce(+", "absmax: ",   "pairwise: ", "else if",
                                      "present(",      "offload",  "{ return }", "[P[",        "* row",
                                      "let t",         "var t"};
  Text all = {.arena = *state};
  for (uint64_t seed = 1, i = 0; i < 2000; i++)
    text_append(&all, "%s", random_kernel(*state, &seed, WITH_EVERYTHING));
  Text plain = {.arena = *state};
  for (uint64_t seed = 1, i = 0; i < 2000; i++)
    text_append(&plain, "%s", random_kernel(*state, &seed, 0));
  for (int i = 0; i < COUNT_OF(forms); i++)
    if (!strstr(text_string(&all), forms[i]) || strstr(text_string(&plain), forms[i]))
      test_fail("`%s` does not follow the features", forms[i]);
}

static const char *violation_between(Arena *arena, const char *first, const char *second) {
  Trace traces[2] = {{.arena = arena}, {.arena = arena}};
  const Function *kernel = NULL;
  for (int i = 0; i < 2; i++) {
    Diagnostic diagnostic;
    kernel =
        kernel_from(arena, arena_format(arena, "kernel k(inout A: f64[9], in X: f64[9]) {\n%s }", i ? second : first));
    InterpretOptions options = {.trace = trace_record, .context = &traces[i]};
    assert_ok(interpret(kernel, arguments_from(arena, kernel, ""), &options, &diagnostic), &diagnostic);
  }
  return trace_violation(arena, kernel, &traces[0], &traces[1], true, &(Coverage){0});
}

static void test_brute_force_sees_each_kind_of_dependence(void **state) {
  static const char *const bodies[] = {"A[i] += X[i]", "A[i + 1] = A[i]", "A[i] = A[i + 1]", "A[0] += X[i]",
                                       "A[0] = X[i]"};
  for (int i = 0; i < COUNT_OF(bodies); i++) {
    const char *up = arena_format(*state, "for i in 0 .. 8 {\n%s }", bodies[i]);
    const char *down = arena_format(*state, "for i in 7 ..= 0 step -1 {\n%s }", bodies[i]);
    assert_null(violation_between(*state, up, up));
    assert_int_equal(violation_between(*state, up, down) != NULL, i > 0);
  }
}

static const char *dislike_sqrt(Arena *arena, Trial *trial, Tally *tally) {
  (void)tally;
  Diagnostic diagnostic;
  if (!parse_module(arena, source_from(arena, trial->kernel), &diagnostic))
    return "parse: spoilt";
  return strstr(trial->kernel, "sqrt") && strstr(trial->steps, "reverse") ? "planted: a square root" : NULL;
}

static void test_failures_shrink(void **state) {
  Trial trial = {.kernel =
                     "kernel k(n: i64,\n in X: f64[n],\n inout A: f64[n],\n ) {\n  A[0] = 1\n  for i in 0 .. n {\n"
                     "    A[0] = max(X[i], sqrt(X[0]))\n  }\n}\n",
                 .sizes = "n=1; n=2",
                 .steps = "tile loops=i sizes=2; reverse loop=i; parallel loop=i"};
  assert_string_equal(trial_shrink(*state, &trial, "planted: ", dislike_sqrt), "planted: a square root");
  assert_string_equal(trial.steps, "reverse loop=i");
  assert_string_equal(trial.sizes, "n=1");
  assert_string_equal(trial.kernel,
                      "kernel k(n: i64,\n in X: f64[n],\n inout A: f64[n],\n ) {\n    A[0] = sqrt(X[0])\n}\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_kernels_cover_the_language),
      ARENA_TEST(test_brute_force_sees_each_kind_of_dependence),
      ARENA_TEST(test_failures_shrink),
      cmocka_unit_test_setup_teardown(test_random_chains_keep_the_result, start_cases, finish_cases),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
