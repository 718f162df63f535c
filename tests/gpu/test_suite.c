/* The GPU's search on the kernels of its own benchmark, and on those of the CPU's suite. */
#include "ir/c/import.h"
#include "ir/file.h"
#include "tests/gpu/checks.h"
#include "tuner/lab/work.h"

#include <glob.h>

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
    {"histogram", "n=0; n=700", "offload: {loop: i.grid", 0},
    {"softmax", "m=2,n=5; m=3,n=260", "threads: [j.intra, j.2.intra, j.3.intra]", 1e-5},
};

static const Prepared *load(Arena *arena, const char *name) {
  const char *text = project_file(arena, arena_format(arena, "experiments/gpu/kernels/%s.ir", name));
  return prepared_from(arena, kernel_from(arena, text), FP_FMA, true);
}

static void test_the_first_candidates_are_right(void **state) {
  int candidates = on_real_gpu() ? 3 : 1;
  for (int i = 0; i < COUNT_OF(suite); i++) {
    const Prepared *prepared = load(*state, suite[i].name);
    Search *search = gpu_search(*state, prepared, "", STRATEGY_GUIDED, 1);
    for (int number = 0; number < candidates; number++) {
      StepList steps = proposed_steps(*state, search, 1);
      assert_int_not_equal(steps.count, 0);
      const Function *function = mapped(*state, prepared, steps);
      if (number == 0) {
        assert_contains(steps_text(*state, steps), suite[i].seed_has);
        assert_close_results(*state, prepared->canonical, function, suite[i].cases, suite[i].tolerance);
      }
      assert_right_on_device(*state, prepared->canonical, function, suite[i].cases, suite[i].tolerance);
    }
  }
}

typedef struct {
  int assembled, spilling;
} Seeds;

/* A kernel with no loop for a GPU has no seed. */
static void assemble_seed(Arena *arena, const Prepared *prepared, const char *sizes, Seeds *seeds) {
  StepList seed = proposed_steps(arena, gpu_search(arena, prepared, sizes, STRATEGY_GUIDED, 1), 1);
  if (seed.count == 0)
    return;
  Version version = {.code = mapped(arena, prepared, seed), .gpu = "sm_90"};
  Export export = {.name = prepared->source->name, .versions = {&version, 1, 0}};
  Bytes ptx;
  Diagnostic diagnostic = {0};
  assert_ok(backend_emit(arena, (ExportList){&export, 1, 0}, OUTPUT_PTX, &ptx, &diagnostic), &diagnostic);
  assert_lacks(ptx.data, "mul.f"); /* ptxas would fuse one that names no rounding */
  write_file("seed.ptx", ptx.data);
  const char *report = must_succeed(shell(arena, "ptxas -arch=sm_90 -v seed.ptx -o seed.cubin 2>&1"));
  if (count_occurrences(report, " 0 bytes spill stores") != count_occurrences(report, "spill stores") ||
      count_occurrences(report, "spill stores") == 0) {
    print_error("%s spills with %s:\n%s%s", export.name, sizes, steps_text(arena, seed), report);
    seeds->spilling++;
  }
  seeds->assembled++;
}

static void test_ptxas_takes_the_benchmark_s_seeds_without_spills(void **state) {
  need_command(*state, "ptxas");
  Seeds seeds = {0};
  for (int i = 0; i < COUNT_OF(suite); i++)
    assemble_seed(*state, load(*state, suite[i].name), "", &seeds);
  assert_int_equal(seeds.assembled, COUNT_OF(suite));
  assert_int_equal(seeds.spilling, 0);
}

/* One size for all the integer parameters, as large as is worth a GPU. */
static const char *large_sizes(Arena *arena, const Prepared *prepared) {
  for (int64_t size = 1 << 20;; size /= 2) {
    StringList settings = {0};
    FOR_EACH (parameter, prepared->source->parameters)
      if (parameter_is_size(parameter) && !parameter->inferred)
        PUSH(arena, &settings, arena_format(arena, "%s=%d", parameter->name, (int)size));
    const char *sizes = strings_join(arena, settings, ",");
    const Argument *shapes = arguments_shape(arena, prepared->canonical, settings_from(arena, sizes), &(Diagnostic){0});
    if (size == 1 || (shapes && kernel_work(prepared, shapes) < 1e11))
      return sizes;
  }
}

static void free_paths(void *paths) {
  globfree(paths);
}

static void test_ptxas_takes_the_c_suite_s_seeds_without_spills(void **state) {
#if defined(__SANITIZE_ADDRESS__) || !HAVE_LIBCLANG
  skip(); /* it is slow, and nearly all of it is LLVM's and ptxas's */
#endif
  need_command(*state, "ptxas");
  glob_t *paths = NEW(*state, glob_t);
  if (glob(arena_format(*state, "%s/experiments/suite/kernels/*.c", getenv("PROJECT_ROOT")), 0, NULL, paths) != 0)
    skip(); /* the bundle has none */
  arena_defer(*state, free_paths, paths);
  Seeds seeds = {0};
  for (size_t i = 0; i < paths->gl_pathc; i++) {
    Arena *arena = arena_create();
    Diagnostic diagnostic = {0};
    const char *file = strrchr(paths->gl_pathv[i], '/') + 1,
               *name = arena_format(arena, "%.*s", (int)strcspn(file, "."), file);
    const Source *source = source_read(arena, paths->gl_pathv[i], &diagnostic);
    const CFile *parsed = source ? c_parse(arena, source, (COptions){0}, &diagnostic) : NULL;
    const Function *kernel = parsed ? c_import(arena, parsed, name, (SettingList){0}, &diagnostic) : NULL;
    assert_ok(kernel, &diagnostic);
    const Prepared *prepared = prepared_from(arena, kernel, FP_FMA, false);
    assemble_seed(arena, prepared, large_sizes(arena, prepared), &seeds);
    arena_destroy(arena);
  }
  print_message("%d of %zu kernels have a loop for a GPU\n", seeds.assembled, paths->gl_pathc);
  assert_true((size_t)seeds.assembled > paths->gl_pathc * 3 / 4);
  assert_int_equal(seeds.spilling, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_first_candidates_are_right),
      FOLDER_TEST(test_ptxas_takes_the_benchmark_s_seeds_without_spills),
      FOLDER_TEST(test_ptxas_takes_the_c_suite_s_seeds_without_spills),
  };
  return cmocka_run_group_tests(tests, open_gpu, NULL);
}
