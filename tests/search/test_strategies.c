#include "search/journal.h"
#include "search/plan.h"
#include "tests/search/fixture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A machine of our own invention, which likes what the seeds do not: tiles of 80, eight copies and no packing. */
static double made_up_seconds(Arena *arena, StepList steps) {
  double tiles = 3;
  double unrolling = 1.3;
  double others = 1;
  bool vectors = false;
  FOR_EACH (step, steps) {
    const char *name = step->type->name;
    vectors |= strings_equal(name, "vectorize");
    others *= strings_equal(name, "pack") ? 1.2 : 1;
    if (strings_equal(name, "unroll"))
      unrolling = 1 + 0.1 * fabs(log2((double)step_number(step, "factor", 1) / 8));
    if (strings_equal(name, "tile"))
      tiles = 1 + 0.2 * fabs(log2((double)LAST(step_numbers(arena, step, "sizes")) / 80));
  }
  return tiles * unrolling * others * (vectors ? 1 : 4);
}

typedef struct {
  StringList chains;
  double first, best;
  StepList winner;
} Run;

static Run run(Arena *arena, Search *search, int trials) {
  Run result = {.best = INFINITY};
  for (const Candidate *candidate; result.chains.count < trials && (candidate = search_propose(search));) {
    StepList steps = steps_decode(arena, candidate->encoded);
    const char *chain = steps_text(arena, steps);
    if (steps.count == 0 || strings_find(result.chains, chain) >= 0)
      test_fail("proposed twice:\n%s", chain);
    double seconds = made_up_seconds(arena, steps);
    result.first = result.chains.count ? result.first : seconds;
    if (seconds < result.best) {
      result.best = seconds;
      result.winner = steps;
    }
    PUSH(arena, &result.chains, chain);
    search_settle(search, candidate, seconds, (Laps){0});
  }
  return result;
}

static Run run_product(Arena *arena, Strategy strategy, uint64_t seed, int trials) {
  Problem problem = problem_from(arena, PRODUCT, strategy);
  problem.seed = seed;
  return run(arena, search_from(arena, problem), trials);
}

static void test_guided_leaves_its_seed_for_what_measures_better(void **state) {
  Run guided = run_product(*state, STRATEGY_GUIDED, 1, 100);
  assert_int_equal(guided.chains.count, 100);
  assert_true(guided.first > 2);
  assert_true(guided.best < 1.1);
}

static void test_a_seed_fixes_the_proposals(void **state) {
  for (Strategy strategy = STRATEGY_GUIDED; strategy <= STRATEGY_RANDOM; strategy += STRATEGY_RANDOM) {
    const char *runs[3];
    for (int index = 0; index < 3; index++)
      runs[index] = strings_join(*state, run_product(*state, strategy, index / 2, 15).chains, "\n");
    assert_string_equal(runs[0], runs[1]);
    assert_string_not_equal(runs[0], runs[2]);
  }
}

static void test_many_candidates_may_be_out_at_once(void **state) {
  Search *search = search_from(*state, problem_from(*state, PRODUCT, STRATEGY_GUIDED));
  const Candidate *out[40];
  for (int index = 0; index < COUNT_OF(out); index++) {
    out[index] = search_propose(search);
    assert_non_null(out[index]);
    assert_int_equal(out[index]->number, index + 1);
  }
  for (int index = COUNT_OF(out) - 1; index >= 0; index--)
    search_settle(search, out[index], made_up_seconds(*state, steps_decode(*state, out[index]->encoded)), (Laps){0});
  assert_int_equal(run(*state, search, 10).chains.count, 10);
}

static void test_it_goes_on_when_everything_fails(void **state) {
  Search *search = search_from(*state, problem_from(*state, PRODUCT, STRATEGY_GUIDED));
  for (int trial = 0; trial < 40; trial++)
    assert_int_not_equal(proposed_steps(*state, search, INFINITY).count, 0);
}

static void test_it_resumes_from_the_best_that_it_remembers(void **state) {
  Search *search = search_from(*state, problem_from(*state, PRODUCT, STRATEGY_GUIDED));
  StepList remembered =
      steps_from(*state, "tile loops=j sizes=160; vectorize loop=j.intra width=2; unroll loop=p factor=8");
  search_remember(search, (StepList){0}, 100);
  search_remember(search, remembered, made_up_seconds(*state, remembered));
  Run resumed = run(*state, search, 20);
  assert_int_equal(strings_find(resumed.chains, steps_text(*state, remembered)), -1);
  assert_true(resumed.best < made_up_seconds(*state, remembered));
  assert_contains(steps_text(*state, resumed.winner), "tile: {loops: [j], sizes");
}

static void test_every_strategy_spends_a_small_space(void **state) {
  const char *text = "kernel scale(n: i64 = 100000, inout x: f64[n]) { for i in 0 .. n { x[i] *= 2.0 } }";
  Search *exhaustive = search_from(*state, problem_from(*state, text, STRATEGY_EXHAUSTIVE));
  SpaceSize counted = search_count(exhaustive, NULL, NULL);
  assert_true(counted.exact);
  int size = (int)counted.candidates;
  assert_true(size > 20);
  assert_int_equal(run(*state, exhaustive, 2 * size).chains.count, size);
  assert_int_equal(run(*state, search_from(*state, problem_from(*state, text, STRATEGY_GUIDED)), 2 * size).chains.count,
                   size);
}

static void test_a_kernel_without_loops_has_next_to_nothing_to_try(void **state) {
  Problem problem = problem_from(*state, "kernel one(out r: f64) { r = 1.0 }", STRATEGY_GUIDED);
  assert_int_equal(run(*state, search_from(*state, problem), 10).chains.count, 0);
}

static void test_the_budget_goes_where_the_time_is(void **state) {
  const char *text = "kernel two(n: i64 = 500, in A: f64[n][n], inout C: f64[n][n], inout D: f64[n][n]) {\n"
                     "for a in 0 .. n { for b in 0 .. n { D[a][b] *= 2.0 } }\n"
                     "for i in 0 .. n { for j in 0 .. n { for p in 0 .. n { C[i][j] += A[i][p] * A[p][j] } } } }";
  Search *search = search_from(*state, problem_from(*state, text, STRATEGY_GUIDED));
  StringList small = {0};
  for (int trial = 0; trial < 40; trial++) {
    const Candidate *candidate = search_propose(search);
    StepList steps = steps_decode(*state, candidate->encoded), parts[2] = {0};
    FOR_EACH (step, steps) {
      const char *printed = step_print(*state, step);
      PUSH(*state,
           &parts[strstr(printed, "loop: a") || strstr(printed, "loop: b") || strstr(printed, "[a") ||
                  strstr(printed, "[b")],
           step);
    }
    if (strings_find(small, steps_text(*state, parts[1])) < 0)
      PUSH(*state, &small, steps_text(*state, parts[1]));
    search_settle(search, candidate, made_up_seconds(*state, parts[0]), (Laps){0});
  }
  assert_in_range(small.count, 1, 4);
}

enum { NESTS = 12 };

/* Each nest, whose loop is named by its number, likes its own number of copies. */
static Laps made_up_laps(Arena *arena, StepList steps) {
  Laps laps = {0};
  for (int nest = 0; nest < NESTS; nest++) {
    double copies = 1;
    FOR_EACH (step, steps)
      if (strstr(step->type->name, "unroll") && strtol(step_text(step, "loop", "") + 1, NULL, 10) == nest)
        copies *= (double)step_number(step, "factor", 1);
    PUSH(arena, &laps, 1 + fabs(log2(copies) - nest % 4));
  }
  return laps;
}

/* The least time in all after so many candidates, each expanded as another process would do it. */
static double tune_nests(Arena *arena, const Problem *problem, int trials, bool with_laps) {
  Search *search = search_from(arena, *problem);
  NestCache *cache = nest_cache_create(arena);
  double best = INFINITY;
  while (trials > 0) {
    const Candidate *candidate = search_plan(search);
    Plan plan = plan_unpack(candidate->plan);
    Expansion expansion = plan_expand(arena, problem, cache, &plan);
    if (!search_accept(search, candidate, expansion_pack(arena, &expansion)))
      continue;
    Laps laps = made_up_laps(arena, steps_decode(arena, candidate->encoded));
    double seconds = 0;
    FOR_EACH (lap, laps)
      seconds += lap;
    search_settle(search, candidate, seconds, with_laps ? laps : (Laps){0});
    best = fmin(best, seconds);
    trials--;
  }
  return best;
}

static void test_nests_are_tuned_side_by_side(void **state) {
  Text text = {.arena = *state};
  text_append(&text, "kernel many(n: i64 = 100000");
  for (int nest = 0; nest < NESTS; nest++)
    text_append(&text, ", inout x%d: f64[n]", nest);
  text_append(&text, ") {\n");
  for (int nest = 0; nest < NESTS; nest++)
    text_append(&text, "for i%d in 0 .. n { x%d[i%d] *= 2.0 }\n", nest, nest, nest);
  text_append(&text, "}");
  Problem problem = problem_from(*state, text_string(&text), STRATEGY_GUIDED);
  /* Each takes 1 at best. */
  assert_true(tune_nests(*state, &problem, 60, true) < 1.1 * NESTS);
  assert_true(tune_nests(*state, &problem, 60, false) > 1.2 * NESTS);
}

static bool count_down(void *left) {
  return --*(int *)left < 0;
}

static void test_it_stops_in_the_middle_of_a_proposal(void **state) {
  for (Strategy strategy = STRATEGY_GUIDED; strategy <= STRATEGY_RANDOM; strategy++) {
    Problem problem = problem_from(*state, PRODUCT, strategy);
    problem.out_of_time = count_down;
    problem.context = &(int){1};
    assert_null(search_propose(search_from(*state, problem)));
  }
}

static void test_a_count_that_is_cut_short_estimates_and_leaves_the_search_whole(void **state) {
  const char *text = "kernel scale(n: i64 = 100000, inout x: f64[n]) { for i in 0 .. n { x[i] *= 2.0 } }";
  Search *search = search_from(*state, problem_from(*state, text, STRATEGY_EXHAUSTIVE));
  SpaceSize none = search_count(search, count_down, &(int){1}), some = search_count(search, count_down, &(int){40});
  assert_true(!none.exact && none.candidates == 0);
  assert_true(!some.exact && some.candidates > 0);
  int size = (int)search_count(search, NULL, NULL).candidates;
  assert_int_equal(run(*state, search, 2 * size).chains.count, size);
}

static void test_chains_put_together_from_many_nests_replay(void **state) {
  Text text = {.arena = *state};
  text_append(&text, "kernel many(n: i64 = 300, inout A: f64[n][n], inout v: f64[n]) {\n");
  for (int nest = 0; nest < 12; nest++)
    text_append(&text, "for i in 0 .. n { for j in 0 .. n { %s } }\n",
                nest % 3 ? "A[i][j] += v[j]" : "v[i] += A[j][i]");
  text_append(&text, "}");
  Problem problem = problem_from(*state, text_string(&text), STRATEGY_GUIDED);
  Search *search = search_from(*state, problem);
  for (int trial = 0; trial < 20; trial++) {
    const Candidate *candidate = search_propose(search);
    StepList steps = steps_decode(*state, candidate->encoded);
    Diagnostic diagnostic;
    assert_ok(pipeline_schedule(*state, problem.prepared, steps, &diagnostic), &diagnostic);
    search_settle(search, candidate, 1 + 0.001 * steps.count, (Laps){0});
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_guided_leaves_its_seed_for_what_measures_better),
      ARENA_TEST(test_a_seed_fixes_the_proposals),
      ARENA_TEST(test_many_candidates_may_be_out_at_once),
      ARENA_TEST(test_it_goes_on_when_everything_fails),
      ARENA_TEST(test_it_resumes_from_the_best_that_it_remembers),
      ARENA_TEST(test_every_strategy_spends_a_small_space),
      ARENA_TEST(test_a_kernel_without_loops_has_next_to_nothing_to_try),
      ARENA_TEST(test_the_budget_goes_where_the_time_is),
      ARENA_TEST(test_chains_put_together_from_many_nests_replay),
      ARENA_TEST(test_nests_are_tuned_side_by_side),
      ARENA_TEST(test_it_stops_in_the_middle_of_a_proposal),
      ARENA_TEST(test_a_count_that_is_cut_short_estimates_and_leaves_the_search_whole),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
