#include "tests/search/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void remove_file(void *path) {
  unlink(path);
}

static const char *file_with(Arena *arena, const char *text) {
  char *path = arena_format(arena, "%s/nestune-config-XXXXXX", P_tmpdir);
  int file = mkstemp(path);
  assert_true(file >= 0);
  arena_defer(arena, remove_file, path);
  assert_true(dprintf(file, "%s", text) >= 0);
  close(file);
  return path;
}

static Search *search_with(Arena *arena, const char *kernel, Strategy strategy, const char *path) {
  Diagnostic diagnostic;
  Problem problem = problem_from(arena, kernel, strategy);
  problem.config = config_read(arena, path, &diagnostic);
  assert_ok(problem.config, &diagnostic);
  return search_from(arena, problem);
}

/* Up to `most` distinct chains. */
static StringList proposals(Arena *arena, Search *search, int most) {
  StringList chains = {0};
  for (StepList steps; chains.count < most && (steps = proposed_steps(arena, search, 1)).count;) {
    const char *chain = steps_text(arena, steps);
    assert_int_equal(strings_find(chains, chain), -1);
    PUSH(arena, &chains, chain);
  }
  return chains;
}

static void assert_numbers_among(Arena *arena, const Step *step, const char *key, const char *allowed) {
  StringList values = step_list(step, key);
  FOR_EACH (value, values)
    if (strings_find(split_text(arena, allowed, ','), value) < 0)
      test_fail("%s is outside the config", step_print(arena, step));
}

static void test_limits_hold_for_every_candidate(void **state) {
  const char *path = file_with(*state, "steps: [tile, interchange, vectorize, unroll, unroll_and_jam, licm]\n"
                                       "tile_sizes: [24, 40]\nunroll_factors: 3\njam_factors: [1, 7]\n"
                                       "vector_widths: [16]\nlicm: {only_inside: i, nested: cheap}\n");
  Search *search = search_with(*state, PRODUCT, STRATEGY_RANDOM, path);
  const char *limits[][3] = {{"tile", "sizes", "24,40"},        {"unroll", "factor", "3"},
                             {"unroll_and_jam", "factor", "7"}, {"vectorize", "width", "16"},
                             {"licm", "only_inside", "i"},      {"interchange"}};
  int uses[COUNT_OF(limits)] = {0};
  for (int trial = 0; trial < 40; trial++) {
    StepList steps = proposed_steps(*state, search, 1);
    FOR_EACH (step, steps) {
      int index = 0;
      while (index < COUNT_OF(limits) && !strings_equal(limits[index][0], step->type->name))
        index++;
      assert_in_range(index, 0, COUNT_OF(limits) - 1);
      uses[index]++;
      if (limits[index][1])
        assert_numbers_among(*state, step, limits[index][1], limits[index][2]);
    }
  }
  for (int index = 0; index < COUNT_OF(limits); index++)
    assert_true(uses[index] > 0);
}

static void test_fusion_choices(void **state) {
  const char *kernel = "kernel pipe(n: i64 = 1000, in x: f64[n], inout y: f64[n], out z: f64[n]) {\n"
                       "for i in 0 .. n { y[i] = x[i] * 2.0 }\nfor j in 0 .. n - 1 { z[j] = y[j] + y[j + 1] } }";
  const char *words[] = {"none", "aligned", "shifted"};
  for (int index = 0; index < COUNT_OF(words); index++) {
    const char *path = file_with(*state, arena_format(*state, "{steps: [fuse], fusion: %s}", words[index]));
    StringList chains = proposals(*state, search_with(*state, kernel, STRATEGY_EXHAUSTIVE, path), 10);
    assert_string_equal(strings_join(*state, chains, ""), index == 2 ? "fuse: {loops: [i, j], shift: [0, 1]}\n" : "");
  }
}

static void test_a_chain_is_enumerated_without_its_refused_choices(void **state) {
  const char *path = file_with(*state, "chain:\n"
                                       "  - tile: {loops: [i, j], sizes: [[8, 16, 32], 64]}\n"
                                       "  - interchange: {loops: [[p, j.intra], [p, i.intra]]}\n"
                                       "  - one_of: [none, parallel: {loop: [p, i.grid]}]\n");
  Search *search = search_with(*state, PRODUCT, STRATEGY_EXHAUSTIVE, path);
  SpaceSize size = search_count(search, NULL, NULL);
  assert_true(size.exact);
  assert_int_equal(size.candidates, 12);
  StringList chains = proposals(*state, search, 100);
  assert_int_equal(chains.count, 12);
  assert_true(
      strings_find(
          chains,
          "tile: {loops: [i, j], sizes: [16, 64]}\ninterchange: {loops: [p, i.intra]}\nparallel: {loop: i.grid}\n") >=
      0);
  assert_int_equal(proposals(*state, search_with(*state, PRODUCT, STRATEGY_GUIDED, path), 100).count, 12);
}

static void test_the_start_is_the_first_candidate(void **state) {
  const char *schedule = file_with(*state, "format: 1\nsteps: [tile: {loops: [p], sizes: [77]}]");
  const char *configs[] = {"start: [tile: {loops: [p], sizes: [77]}]",
                           arena_format(*state, "start: %s", schedule + sizeof P_tmpdir)};
  for (int index = 0; index < COUNT_OF(configs); index++) {
    StringList chains =
        proposals(*state, search_with(*state, PRODUCT, STRATEGY_GUIDED, file_with(*state, configs[index])), 2);
    assert_string_equal(chains.items[0], "tile: {loops: [p], sizes: [77]}\n");
    assert_int_equal(chains.count, 2);
  }
}

static void test_the_examples_work(void **state) {
  const char *paths[] = {"configs/limited.yaml", "configs/chain.yaml", "configs/start.yaml"};
  for (int index = 0; index < COUNT_OF(paths); index++)
    assert_int_equal(proposals(*state, search_with(*state, PRODUCT, STRATEGY_GUIDED, paths[index]), 3).count, 3);
}

static void test_bad_files_are_errors_with_a_place(void **state) {
  const char *cases[][2] = {
      {"\ntile_size: [8]", ":2:1: error"},
      {"tile_size: [8]", "tile_sizes"},
      {"steps: [vectorise]", "vectorize"},
      {"steps: [tile: {loops: [i]}]", "under `chain`"},
      {"tile_sizes: []", "at least one"},
      {"tile_sizes: [-4]", ":1:14: error"},
      {"jam_factors: [99999999999999999999]", ":1:15: error"},
      {"fusion: [alligned]", "aligned"},
      {"licm: [{nested: cheep}]", "cheap"},
      {"licm: [cheap]", "licm scope"},
      {"chain: [tile: {loops: [i], size: [8]}]", "sizes"},
      {"chain: [tile: {loops: [i]}]", "sizes"},
      {"chain: [tile: {loops: [i], sizes: [[8, many]]}]", "many"},
      {"chain: [one_of: []]", "at least one"},
      {"start: missing.yaml", "missing.yaml"},
      {"[1, 2]", "a config"},
      {"steps: []\n---\nsteps: []", "one YAML document"},
  };
  for (int index = 0; index < COUNT_OF(cases); index++) {
    Diagnostic diagnostic;
    assert_null(config_read(*state, file_with(*state, cases[index][0]), &diagnostic));
    assert_diagnostic(&diagnostic, FAILURE_INPUT, cases[index][1]);
  }
}

static void test_steps_that_cannot_apply_are_errors(void **state) {
  const char *cases[][2] = {{"chain: [unroll: {loop: q, factor: [2, 4]}]", ":1:9: error"},
                            {"start: [parallel: {loop: p}]", ":1:9: error"},
                            {"licm: [none, {only_inside: q}]", ":1:14: error"}};
  for (int index = 0; index < COUNT_OF(cases); index++) {
    Diagnostic diagnostic;
    Problem problem = problem_from(*state, PRODUCT, STRATEGY_GUIDED);
    problem.config = config_read(*state, file_with(*state, cases[index][0]), &diagnostic);
    assert_ok(problem.config, &diagnostic);
    assert_null(search_create(*state, &problem, &diagnostic));
    assert_contains(diagnostic.report, cases[index][1]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_limits_hold_for_every_candidate),
      ARENA_TEST(test_fusion_choices),
      ARENA_TEST(test_a_chain_is_enumerated_without_its_refused_choices),
      ARENA_TEST(test_the_start_is_the_first_candidate),
      ARENA_TEST(test_the_examples_work),
      ARENA_TEST(test_bad_files_are_errors_with_a_place),
      ARENA_TEST(test_steps_that_cannot_apply_are_errors),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
