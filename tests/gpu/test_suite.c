/* The GPU's search on the kernels of its benchmark. */
#include "tests/gpu/checks.h"

static const struct {
  const char *name, *cases, *seed_has;
  double tolerance;
} suite[] = {
    {"sgemm", "m=5,n=7,k=18", "pack: {array: B", 0},
    {"sgemm_transposed", "m=7,n=4,k=20", "pack: {array: B", 0},
    {"triad", "n=0; n=1031", "vectorize", 0},
    {"dot", "n=0; n=9001", "vectorize", 1e-13},
    {"transpose", "m=3,n=70; m=68,n=64", "pack: {array: A", 0},
    {"laplace", "m=2,n=2; m=19,n=132", "unroll_and_jam", 0},
    {"heat", "steps=2,n=5; steps=1,n=8", "offload: {loop: i.2", 0},
    {"filter", "m=7,n=9; m=10,n=16", "unroll: {loop: u, factor: full}", 0},
    {"unsharp", "m=7,n=9; m=10,n=16", "recompute: {array: blurred}", 0},
    {"corners", "m=7,n=9; m=10,n=16", "recompute: {array: dy}", 0},
    {"minplus", "n=5", "pack: {array: B", 0},
    {"nbody", "n=1; n=13", "pack: {array: mass", 0},
    {"softmax", "m=2,n=5; m=3,n=260", "threads: [j.intra, j.2.intra, j.3.intra]", 1e-5},
};

static const Prepared *load(Arena *arena, const char *name) {
  const char *text =
      read_file(arena, arena_format(arena, "%s/experiments/gpu/kernels/%s.ir", getenv("PROJECT_ROOT"), name));
  return prepared_from(arena, kernel_from(arena, text), FP_FMA, true);
}

static void test_the_first_candidates_are_right(void **state) {
  int candidates = on_real_gpu() ? 3 : 1;
  for (int i = 0; i < COUNT_OF(suite); i++) {
    const Prepared *prepared = load(*state, suite[i].name);
    Search *search = gpu_search(*state, prepared, "", STRATEGY_GUIDED, 1);
    for (int number = 0; number < candidates; number++) {
      const Candidate *candidate = search_propose(search);
      const Function *function = mapped(*state, prepared, candidate->steps);
      if (number == 0) {
        assert_contains(steps_text(*state, candidate->steps), suite[i].seed_has);
        assert_close_results(*state, prepared->canonical, function, suite[i].cases, suite[i].tolerance);
      }
      assert_right_on_device(*state, prepared->canonical, function, suite[i].cases, suite[i].tolerance);
      search_report(search, candidate, 1);
    }
  }
}

static void test_ptxas_takes_every_seed_without_spills(void **state) {
  need_command(*state, "ptxas");
  for (int i = 0; i < COUNT_OF(suite); i++) {
    const Prepared *prepared = load(*state, suite[i].name);
    StepList steps = search_propose(gpu_search(*state, prepared, "", STRATEGY_GUIDED, 1))->steps;
    Version version = {.code = mapped(*state, prepared, steps), .gpu = "sm_90"};
    Export export = {.name = suite[i].name, .versions = {&version, 1, 0}};
    Bytes ptx;
    Diagnostic diagnostic = {0};
    assert_ok(backend_emit(*state, (ExportList){&export, 1, 0}, OUTPUT_PTX, &ptx, &diagnostic), &diagnostic);
    write_file("seed.ptx", ptx.data);
    const char *report = must_succeed(shell(*state, "ptxas -arch=sm_90 -v seed.ptx -o seed.cubin 2>&1"));
    if (count_occurrences(report, " 0 bytes spill stores") != count_occurrences(report, "spill stores") ||
        count_occurrences(report, "spill stores") == 0)
      test_fail("%s spills:\n%s", suite[i].name, report);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_first_candidates_are_right),
      FOLDER_TEST(test_ptxas_takes_every_seed_without_spills),
  };
  return cmocka_run_group_tests(tests, open_gpu, NULL);
}
