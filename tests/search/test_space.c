#include "tests/search/fixture.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *text;
  const char *seed;  /* parts of the first candidate, with semicolons between them */
  const char *small; /* sizes at which its candidates are checked */
} Kind;

#define SQUARE "(n: i64 = 1500, in X: f64[n][n], inout A: f64[n][n], inout B: f64[n][n], inout v: f64[n]) {\n"

static const Kind kinds[] = {
    {PRODUCT, "parallel: {loop: i.grid}; promote; pack: {array: A; pack: {array: B", "m=13,n=17,k=5"},
    {"kernel window" SQUARE "for y in 0 .. n - 2 { for x in 0 .. n - 2 { var sum: f64 = 0.0\n"
     "for a in 0 .. 3 { for b in 0 .. 3 { sum += X[y + a][x + b] * v[3 * a + b] } }\nA[y][x] = sum } } }",
     "parallel; vectorize: {loop: x; unroll: {loop: b, factor: 3}", "n=15"},
    {"kernel columns" SQUARE "for i in 0 .. n { for j in 0 .. n { v[i] += X[j][i] } } }",
     "parallel: {loop: i.grid}; vectorize: {loop: i.intra; unroll_and_jam: {loop: j", "n=21"},
    {"kernel transpose" SQUARE "for i in 0 .. n { for j in 0 .. n { A[j][i] = X[i][j] } } }",
     "stream: {array: A; vectorize: {loop: i; unroll_and_jam: {loop: j, factor: 4}; prefetch: {array: X, loop: j",
     "n=19"},
    {"kernel narrow(n: i64 = 3000, in X: f32[n][n], out A: f32[n][n]) {\n"
     "for i in 0 .. n { for j in 0 .. n { A[j][i] = X[i][j] } } }",
     "stream; width: 4}; unroll_and_jam: {loop: j, factor: 4}", "n=19"},
    {"kernel mirror" SQUARE "for i in 0 .. n { for j in 0 .. n { A[j][i] += X[i][j] } } }", "tile: {loops: [i, j]",
     "n=19"},
    {"kernel spread" SQUARE "for j in 0 .. n { var sum: f64 = 0.0\nfor i in 0 .. n { sum += X[i][j] }\n"
     "for k in 0 .. n { v[j] += abs(X[k][j] - sum) } } }",
     "tile: {loops: [j], sizes: [64]}; prefetch: {array: X, loop: i; prefetch: {array: X, loop: k", "n=19"},
    {"kernel tally(n: i64 = 3000, in X: i64[n][n], inout r: i64[n], inout g: i64[n]) {\n"
     "for i in 0 .. n { for j in 0 .. n { r[i] += X[i][j] } }\n"
     "for b in 0 .. n { for a in 0 .. n { g[b] += X[a][b] * r[a] } } }",
     "tile: {loops: [i.fused], sizes: [6]}; parallel: {loop: i.fused.grid}", "n=13"},
    {"kernel total" SQUARE
     "var count: i64 = 0\nfor i in 0 .. n { for j in 0 .. n { count += X[i][j] > 0.5 ? 1 : 0 } }\n"
     "v[0] = f64(count) }",
     "parallel: {loop: i; vectorize: {loop: j", "n=21"},
    {"kernel stages" SQUARE "for i in 0 .. n { for j in 0 .. n { A[i][j] = X[i][j] * 2.0 } }\n"
     "for b in 0 .. n { for a in 0 .. n { B[a][b] += A[a][b] } } }",
     "interchange: {loops: [a, b]}; fuse: {loops: [i, a]}; fuse: {loops: [j, b]}; parallel: {loop: i.fused", "n=11"},
    {"kernel smooth" SQUARE "for t in 0 .. n / 2 {\n"
     "for i in 1 .. n - 1 { for j in 0 .. n { B[i][j] = A[i - 1][j] + A[i + 1][j] } }\n"
     "for i in 1 .. n - 1 { for j in 0 .. n { A[i][j] = B[i - 1][j] - B[i + 1][j] } } } }",
     "shift: [0, 1]; by: t, factor: 2; wavefront; vectorize", "n=13"},
    {"kernel colours" SQUARE "for t in 0 .. n / 2 { for c in 0 .. 2 { for i in 1 .. n - 1 {\n"
     "for j in 1 + (i + c) % 2 .. n - 1 step 2 { A[i][j] = A[i - 1][j] - A[i + 1][j] + A[i][j + 1] } } } } }",
     "tile: {loops: [t, c, i]; wavefront: {loops: [t.grid, i.grid]}", "n=13"},
    {"kernel sweep" SQUARE
     "for i in 1 .. n { for j in 1 .. n { A[i][j] = max(A[i - 1][j], A[i][j - 1]) + X[i][j] } } }",
     "wavefront; unroll_and_jam: {loop: i.intra", "n=14"},
    {"kernel solve" SQUARE "for i in n - 1 ..= 0 step -1 { for j in 0 .. n {\n"
     "for k in n - 1 .. i step -1 { B[i][j] -= X[i][k] * B[k][j] }\nB[i][j] *= 0.5 } } }",
     "split: {loop: k; fission; pack: {array: X", "n=27"},
    {"kernel paths" SQUARE "for k in 0 .. n { for i in 0 .. n { for j in 0 .. n {\n"
     "A[i][j] = min(A[i][j], A[i][k] + A[k][j]) } } } }",
     "split: {loop: i, at: k}; parallel; vectorize", "n=10"},
    {"kernel apart" SQUARE "for t in 0 .. n { for i in 1 .. n { A[0][i] += A[0][i - 1] }\nv[t] = 1.0\n"
     "for j in 1 .. n { B[0][j] += B[0][j - 1] + A[0][j] } } }",
     "wavefront", "n=9"},
    {"kernel masked" SQUARE "for i in 0 .. n { for j in 0 .. n { for k in 0 .. n {\n"
     "A[i][j] += X[i][k] > 0.5 ? B[k][j] : 1.0 } } } }",
     "pack: {array: X", "n=7"},
    {"kernel norm" SQUARE "for i in 0 .. n { var sum: f64 = 0.0\nfor j in 0 .. n { sum += X[i][j] }\n"
     "for k in 0 .. n { A[i][k] = X[i][k] - sum } } }",
     "tile: {loops: [i], sizes: [16]}; vectorize: {loop: i.intra.b; vectorize: {loop: k", "n=19"},
    {"kernel down" SQUARE "for j in 0 .. n { for i in 1 .. n { A[i][j] += A[i - 1][j] }\n"
     "for k in n - 2 ..= 0 step -1 { A[k][j] -= A[k + 1][j] } } }",
     "parallel: {loop: j; vectorize: {loop: j", "n=19"},
    {"kernel intervals" SQUARE "for j in 1 .. n { v[j] = 1.0; for k in 0 .. j { v[j] = min(v[j], v[k] + X[k][j]) } } }",
     "vectorize: {loop: j", "n=13"},
    {"kernel spans" SQUARE "for i in n - 1 ..= 0 step -1 { for j in i + 1 .. n { for k in i .. j {\n"
     "let cut = A[i][k] + A[k + 1][j]; A[i][j] = min(cut, A[i][j]) } } } }",
     "wavefront; split: {loop: k, at: j.grid}; vectorize: {loop: j.intra.a; promote: {loop: k.head}", "n=19"},
    {"kernel factor" SQUARE "for j in 0 .. n { for i in j + 1 .. n { var sum: f64 = A[i][j]\n"
     "for k in 0 .. j { sum -= A[i][k] * A[j][k] }\nA[i][j] = sum * 0.25 } } }",
     "split; pack", "n=11"},
    {"kernel crout" SQUARE "for k in 0 .. n { for j in k .. n { var sum: f64 = A[k][j]\n"
     "for p in 0 .. k { sum -= A[k][p] * A[p][j] }\nA[k][j] = sum }\nfor i in k + 1 .. n { var sum: f64 = A[i][k]\n"
     "for q in 0 .. k { sum -= A[i][q] * A[q][k] }\nA[i][k] = sum * 0.25 } } }",
     "parts: [1, 2, 5, 5, 3, 4, 5, 5]; promote: {loop: p.head.intra; promote: {loop: q.head.intra", "n=7"},
    {"kernel right" SQUARE "for k in 0 .. n { for i in k + 1 .. n { A[i][k] *= 0.5 }\n"
     "for j in k + 1 .. n { for r in j .. n { A[r][j] -= A[r][k] * A[j][k] } } } }",
     "fuse: {loops: [i.tail, r.tail2]}; parallel: {loop: i.tail.fused}", "n=11"},
    {"kernel rowwise" SQUARE "for i in 0 .. n { for j in 0 .. i {\n"
     "for k in 0 .. j { A[i][j] -= A[i][k] * A[j][k] }\nA[i][j] *= 0.25 } } }",
     "split: {loop: j, at: i.grid}; split: {loop: k, at: j.head.grid}; promote: {loop: k.head.intra}", "n=11"},
    {"kernel orbit" SQUARE "for t in 0 .. n { for i in 0 .. n { A[0][i] += B[0][i] }\n"
     "for j in 0 .. n { B[0][j] -= 0.5 * A[0][j] } } }",
     "interchange: {loops: [i.fused, t]}; parallel: {loop: i.fused}; vectorize: {loop: i.fused", "n=11"},
    {"kernel normal" SQUARE "for i in 0 .. n { for j in 0 .. n { v[i] += X[i][j] } }\n"
     "for b in 0 .. n { B[0][b] = 0.0; for a in 0 .. n { B[0][b] += X[a][b] * v[a] } } }",
     "fuse: {loops: [i, a]}; tile: {loops: [i.fused]; parallel", "n=11"},
    {"kernel layer" SQUARE
     "for i in 0 .. n { for j in 0 .. n { for p in 0 .. n / 10 { A[i][j] += X[i][p] * B[p][j] } } }\n"
     "for a in 0 .. n { for b in 0 .. n { A[a][b] = max(A[a][b] + v[b], 0.0) } } }",
     "fuse: {loops: [i, a]}; fuse: {loops: [j, b]}; unroll_and_jam: {loop: i.fused.intra; pack", "n=21"},
    {"kernel blur" SQUARE "var T: f64[n][n]\nfor i in 0 .. n { for j in 0 .. n { T[i][j] = sqrt(X[i][j]) } }\n"
     "for a in 1 .. n - 1 { for b in 0 .. n { A[a][b] = T[a - 1][b] + T[a][b] + T[a + 1][b] } } }",
     "overlap: {loop: a; parallel: {loop: a.overlap}; unroll_and_jam: {loop: a,", "n=37"},
    {"kernel bins(n: i64 = 1000000, in x: f64[n], inout count: i32[9]) {\n"
     "for i in 0 .. n { let bin = i32(8.0 / (1.0 + x[i] * x[i])); count[bin] += 1 } }",
     "parallel: {loop: i.grid}; vectorize: {loop: i.intra.a", "n=70"},
    {"kernel columnwise" SQUARE "for t in 0 .. n / 2 {\n"
     "for j in 0 .. n { for i in 1 .. n - 1 { B[i][j] = A[i - 1][j] + A[i + 1][j] } }\n"
     "for b in 0 .. n { for a in 1 .. n - 1 { A[a][b] = B[a - 1][b] - B[a + 1][b] } } } }",
     "fuse: {loops: [i, a], shift: [0, 1]}; wavefront; vectorize: {loop: j", "n=9"},
    {"kernel scratch" SQUARE "for i in 0 .. n { for j in 0 .. n { v[j] = X[i][j] * 2.0 }\n"
     "for k in 0 .. n { A[i][k] = v[n - 1 - k] } } }",
     "privatize: {array: v, loops: [i]}; parallel: {loop: i", "n=9"},
    {"kernel escape" SQUARE "for i in 0 .. n { for j in 0 .. n { var z: f64 = X[i][j]\n"
     "for k in 0 .. 50 while z < 9.0 { z = z * z + 0.3 }\nA[i][j] = z } } }",
     "parallel: {loop: i; vectorize: {loop: j", "n=9"},
    {"kernel line(n: i64 = 1000000, inout A: f64[n], inout B: f64[n]) { for t in 0 .. n / 3 {\n"
     "for i in 1 .. n - 1 { B[i] = A[i - 1] + A[i + 1] }\nfor j in 1 .. n - 1 { A[j] = B[j - 1] - B[j + 1] } } }",
     "wavefront; fission", "n=23"},
    {"kernel shift(n: i64 = 1000000, inout A: f64[n]) { A[1 .. n] = A[0 .. n - 1] }", "vectorize", "n=23"},
    {"kernel ragged(n: i64 = 100000, in first: i64[n + 1], in x: f64[n], out y: f64[n]) {\n"
     "for i in 0 .. n { if x[i] > 0.1 { for p in first[i] .. first[i + 1] { y[i] += x[p] } } } }",
     "parallel: {loop: i", "n=9"},
};

static const char *seed_of(Arena *arena, const char *text) {
  return steps_text(arena, proposed_steps(arena, search_from(arena, problem_from(arena, text, STRATEGY_GUIDED)), 1));
}

static void test_each_kind_of_nest_gets_its_structure(void **state) {
  for (int index = 0; index < COUNT_OF(kinds); index++) {
    const char *seed = seed_of(*state, kinds[index].text);
    StringList parts = split_text(*state, kinds[index].seed, ';');
    FOR_EACH (part, parts)
      assert_contains(seed, part);
  }
}

/* The runner replays a candidate from the start, so its steps must not depend on how the search built them. */
static void test_candidates_replay_and_keep_the_result(void **state) {
  for (int index = 0; index < COUNT_OF(kinds); index++)
    for (Strategy strategy = STRATEGY_GUIDED; strategy <= STRATEGY_RANDOM; strategy += STRATEGY_RANDOM) {
      Problem problem = problem_from(*state, kinds[index].text, strategy);
      Search *search = search_from(*state, problem);
      for (int trial = 0; trial < 2; trial++) {
        StepList steps = proposed_steps(*state, search, 1);
        assert_int_not_equal(steps.count, 0);
        Diagnostic diagnostic;
        assert_ok(pipeline_schedule(*state, problem.prepared, steps, &diagnostic), &diagnostic);
        const Function *code = pipeline_run(*state, problem.prepared, steps, &diagnostic);
        assert_ok(code || (strategy == STRATEGY_RANDOM && diagnostic.failure == FAILURE_REFUSED), &diagnostic);
        if (code)
          assert_same_results(*state, problem.prepared->source, code, kinds[index].small);
      }
    }
}

/* The steps that say what a register tile holds, and what is packed for it. */
static const char *core_of(Arena *arena, const char *body) {
  const char *seed = seed_of(arena, arena_format(arena, PRODUCT_HEAD "%s }", body));
  Text core = {.arena = arena};
  StringList lines = split_text(arena, seed, '\n');
  FOR_EACH (line, lines)
    if (strstr(line, ".intra, ") != NULL && strncmp(line, "interchange", 11) != 0)
      text_append(&core, "%s ", strrchr(line, ','));
    else if (strncmp(line, "pack", 4) == 0)
      text_append(&core, "%.15s ", line);
  return text_string(&core);
}

static void test_several_sums_of_a_row_fit_in_registers(void **state) {
  const char *seed = seed_of(*state, "kernel k(n: i64 = 200, in X: i32[n][n], out R: i32[n]) { for i in 0 .. n {\n"
                                     "var a: i32; var b: i32; var c: i32; var d: i32; var e: i32; var f: i32\n"
                                     "for j in 0 .. n { a += X[i][j]; b += X[i][j] * X[i][j]; c = min(c, X[i][j])\n"
                                     "d = max(d, X[i][j]); e ^= X[i][j]; f |= X[i][j] }\n"
                                     "R[i] = a + b + c + d + e + f } }");
  int copies = 1;
  for (const char *jam = seed; (jam = strstr(jam, "unroll_and_jam")); jam++)
    copies *= (int)strtol(strstr(jam, "factor:") + strlen("factor:"), NULL, 10);
  assert_contains(seed, "vectorize");
  assert_in_range(copies, 1, 2);
}

static void test_the_way_a_nest_is_typed_does_not_change_its_seed(void **state) {
  const char *loops[] = {"for i in 0 .. m", "for j in 0 .. n", "for p in 0 .. k"};
  const char *expected = core_of(*state, "for i in 0 .. m { for j in 0 .. n { var sum: f64 = 0.0\n"
                                         "for p in 0 .. k { sum += A[i][p] * B[p][j] }\nC[i][j] = sum } }");
  assert_contains(expected, "width: 4");
  for (int outer = 0; outer < 3; outer++)
    for (int turn = 1; turn < 3; turn++)
      assert_string_equal(
          core_of(*state, arena_format(*state, "%s { %s { %s { C[i][j] += A[i][p] * B[p][j] } } }", loops[outer],
                                       loops[(outer + turn) % 3], loops[(outer + 2 * turn) % 3])),
          expected);
}

static int accumulators_of(StepList steps) {
  int accumulators = 1;
  FOR_EACH (step, steps)
    if (strings_equal(step->type->name, "unroll_and_jam"))
      accumulators *= (int)step_number(step, "factor", 1);
  return accumulators;
}

static void test_seeds_follow_the_machine(void **state) {
  Problem problem = problem_from(*state, PRODUCT, STRATEGY_GUIDED);
  assert_in_range(accumulators_of(proposed_steps(*state, search_from(*state, problem), 1)), 10, 14);
  problem.machine.vector_bytes = 64;
  problem.machine.vector_registers = 32;
  problem.machine.threads = 1;
  StepList wide = proposed_steps(*state, search_from(*state, problem), 1);
  assert_in_range(accumulators_of(wide), 16, 30);
  assert_contains(steps_text(*state, wide), "width: 8");
  assert_lacks(steps_text(*state, wide), "parallel");
}

static void test_many_threads_divide_two_loops(void **state) {
  Diagnostic diagnostic;
  Problem problem = problem_from(*state, PRODUCT, STRATEGY_GUIDED);
  problem.machine.threads = 64;
  StepList steps = proposed_steps(*state, search_from(*state, problem), 1);
  assert_contains(steps_text(*state, steps), "collapse: {loops: [i.grid, j.grid]}");
  const Function *code = pipeline_run(*state, problem.prepared, steps, &diagnostic);
  assert_ok(code, &diagnostic);
  assert_same_results(*state, problem.prepared->source, code, "m=150,n=9,k=2; m=2,n=150,k=3");
}

static void test_a_small_kernel_starts_without_threads_or_copies(void **state) {
  Problem problem = problem_from(*state, PRODUCT, STRATEGY_GUIDED);
  problem.arguments = shapes_from(*state, problem.prepared->source, "m=16,n=16,k=16");
  const char *seed = steps_text(*state, proposed_steps(*state, search_from(*state, problem), 1));
  assert_contains(seed, "vectorize");
  assert_lacks(seed, "parallel");
  assert_lacks(seed, "pack");
}

static void test_empty_and_huge_sizes_have_candidates(void **state) {
  const char *sizes[] = {"m=0,n=0,k=0", "m=1,n=1,k=1", "m=-5", "m=1,n=1,k=100000000000000"};
  for (int index = 0; index < COUNT_OF(sizes); index++) {
    Problem problem = problem_from(*state, PRODUCT, STRATEGY_RANDOM);
    problem.arguments = shapes_from(*state, problem.prepared->source, sizes[index]);
    Search *search = search_from(*state, problem);
    for (int trial = 0; trial < 3; trial++)
      assert_non_null(search_propose(search));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_each_kind_of_nest_gets_its_structure),
      ARENA_TEST(test_candidates_replay_and_keep_the_result),
      ARENA_TEST(test_several_sums_of_a_row_fit_in_registers),
      ARENA_TEST(test_the_way_a_nest_is_typed_does_not_change_its_seed),
      ARENA_TEST(test_seeds_follow_the_machine),
      ARENA_TEST(test_many_threads_divide_two_loops),
      ARENA_TEST(test_a_small_kernel_starts_without_threads_or_copies),
      ARENA_TEST(test_empty_and_huge_sizes_have_candidates),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
