/* The differential test for the GPU: random kernels, mapped at random by the GPU's own space, against the interpreter.
 * NESTUNE_TEST_SEEDS=first,count tries other kernels, and compiles them all. */
#include "ir/interpret.h"
#include "ir/random.h"
#include "tests/gpu/checks.h"
#include "tests/random/kernel.h"
#include "tuner/kernel.h"

#include <stdio.h>

enum { CANDIDATES = 2 };

typedef struct {
  int mapped, refused, runs, on_device;
} Counts;

/* Returns what is wrong, or NULL. */
static const char *try_sizes(Arena *arena, const Prepared *prepared, const DeviceCode *code, const char *sizes,
                             bool interprets, Counts *counts) {
  const Argument *input = arguments_from(arena, prepared->source, sizes);
  if (!kernel_suits(code->function, input))
    return NULL;
  const Argument *expected = interpreted(arena, prepared->canonical, input);
  const char *problem = NULL;
  Diagnostic *diagnostic = NEW(arena, Diagnostic);
  for (int on_device = !interprets; !problem && on_device <= (code->compiled != NULL); on_device++) {
    Argument *actual = arguments_copy(arena, prepared->source, input);
    bool ran =
        on_device ? run_on_device(code, actual, diagnostic) : interpret(code->function, actual, NULL, diagnostic);
    problem = ran ? arguments_mismatch(arena, prepared->source, expected, actual, 0) : diagnostic->report;
    problem = problem ? arena_format(arena, "%s, with %s: %s", on_device ? "on the GPU" : "interpreted", sizes, problem)
                      : NULL;
    *(on_device ? &counts->on_device : &counts->runs) += 1;
  }
  return problem;
}

static const char *try_candidate(Arena *arena, const Prepared *prepared, StepList steps, bool thorough, uint64_t *seed,
                                 Counts *counts) {
  Diagnostic *diagnostic = NEW(arena, Diagnostic);
  DeviceCode code = {.function = pipeline_run(arena, prepared, steps, diagnostic)};
  if (!code.function) {
    counts->refused++;
    return diagnostic->failure == FAILURE_REFUSED ? NULL : diagnostic->report;
  }
  if (!gpu_is_needed(code.function))
    return NULL;
  counts->mapped++;
  /* Compiling takes most of the time, which CI is short of. */
  bool compiles = thorough || counts->mapped % 4 == 0;
  if (compiles && !(code.compiled = jit_compile(arena, code.function, diagnostic)))
    return diagnostic->report;
  const char *problem = NULL;
  for (int scale = 0; !problem && scale < 2 + on_real_gpu(); scale++)
    problem = try_sizes(arena, prepared, &code, random_sizes(arena, seed, scale), scale < 2, counts);
  /* Rows of whole vectors choose the aligned kernels. */
  return problem || !compiles
             ? problem
             : try_sizes(arena, prepared, &code, on_real_gpu() ? "n=36,m=24,d=2" : "n=12,m=8,d=2", false, counts);
}

static bool try_kernel(uint64_t number, bool thorough, Counts *counts) {
  Arena *arena = arena_create();
  uint64_t seed = number;
  const char *text = random_kernel(arena, &seed, WITH_EVERYTHING & ~WITH_LIBM), *problem = NULL;
  const Prepared *prepared =
      prepared_from(arena, kernel_from(arena, text), number % 3 ? FP_FMA : FP_STRICT, number % 2);
  Search *search = gpu_search(arena, prepared, number % 4 < 2 ? "n=20,m=18" : "n=900,m=700",
                              number % 8 < 4 ? STRATEGY_RANDOM : STRATEGY_GUIDED, number);
  StepList steps;
  for (int i = 0; i < CANDIDATES && !problem && (steps = proposed_steps(arena, search, 1)).count; i++) {
    problem = try_candidate(arena, prepared, steps, thorough, &seed, counts);
    if (problem)
      print_error("kernel %d%s: %s\n%s%s", (int)number, prepared->resident ? ", resident" : "", problem,
                  steps_text(arena, steps), text);
  }
  bool right = !problem;
  arena_destroy(arena);
  return right;
}

static void test_mapped_kernels_keep_their_bits(void **state) {
  (void)state;
  bool thorough = getenv("NESTUNE_TEST_SEEDS") || on_real_gpu();
  long first = environment_number("NESTUNE_TEST_SEEDS", 0, 0),
       count = environment_number("NESTUNE_TEST_SEEDS", 1, on_real_gpu() ? 100 : 40);
  Counts counts = {0};
  int wrong = 0;
  for (long number = first; number < first + count && wrong < 3; number++)
    wrong += !try_kernel((uint64_t)number, thorough, &counts);
  printf("%d schedules mapped and %d refused; %d runs interpreted and %d on a GPU\n", counts.mapped, counts.refused,
         counts.runs, counts.on_device);
  assert_int_equal(wrong, 0);
  assert_true(counts.mapped > count / 2 && counts.runs > counts.mapped && counts.on_device > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_mapped_kernels_keep_their_bits)};
  return cmocka_run_group_tests(tests, open_gpu, NULL);
}
