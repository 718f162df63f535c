/* What the tests share. Every helper fails the running test, with the diagnostic, where it cannot do its job.
 *
 *   static void test_tiling_keeps_the_result(void **state) {
 *     assert_schedule_right(*state, kernel_from(*state, text), "tile loops=i,j sizes=4,8", "n=0; n=1; n=13");
 *   }
 *   int main(void) {
 *     const struct CMUnitTest tests[] = {ARENA_TEST(test_tiling_keeps_the_result)};
 *     return cmocka_run_group_tests(tests, NULL, NULL);
 *   }
 *
 * `settings` reads "n=7,m=3"; "bias=null" leaves an optional out. A parameter called `cases` takes several settings
 * with semicolons between them, and "" is one case of all the defaults. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the name is ir/diagnostic.h's; use test_fail */

#include "ir/arguments.h"
#include "search/search.h"

/* The test's `*state` is an arena of its own. */
#define ARENA_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_create, fixture_destroy)
int fixture_create(void **state);
int fixture_destroy(void **state);

/* Fails the test. */
_Noreturn void test_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For what a function that takes a Diagnostic returned: assert_ok(verify_function(f, stage, &d), &d). */
void assert_ok(bool succeeded, const Diagnostic *diagnostic);
/* Its report, which starts with the location, holds `text`. */
void assert_diagnostic(const Diagnostic *diagnostic, Failure failure, const char *text);
void assert_contains(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);
int count_occurrences(const char *text, const char *part);
/* The pieces between the separators, less the spaces around them. There is always at least one. */
StringList split_text(Arena *arena, const char *text, char separator);
/* For a variable such as RANDOM_CASES=7,100: the number at that place, from 0, if it has one. */
long environment_number(const char *variable, int place, long otherwise);

/* Parsing (kernels.c). The file is called test.ir. */

const Source *source_from(Arena *arena, const char *text);
const Module *module_from(Arena *arena, const char *text);
/* The last kernel of the text. */
const Function *kernel_from(Arena *arena, const char *text);

/* Arguments and the interpreter (runs.c). */

SettingList settings_from(Arena *arena, const char *settings);
/* Arguments without their arrays. */
Argument *shapes_from(Arena *arena, const Function *kernel, const char *settings);
/* Seeded random arguments, after the kernel's `setup`. Each array ends at an unreadable page. */
Argument *arguments_from(Arena *arena, const Function *kernel, const char *settings);
/* Copies the arrays too, into such memory. */
Argument *arguments_copy(Arena *arena, const Function *kernel, const Argument *arguments);
Argument *argument_named(const Function *kernel, Argument *arguments, const char *name);
/* Interprets the function on a copy of the arguments, and returns the copy. */
Argument *interpreted(Arena *arena, const Function *function, const Argument *arguments);

/* Where they first differ, as "C[2][3] is 1.5, not 2", or NULL. With a tolerance of 0 the bits must be equal, but any
 * NaN matches any other; otherwise floats may differ by that fraction of the array's largest expected magnitude. */
const char *arguments_mismatch(Arena *arena, const Function *kernel, const Argument *expected, const Argument *actual,
                               double tolerance);
void assert_same_arguments(Arena *arena, const Function *kernel, const Argument *expected, const Argument *actual);
/* The named reference holds these numbers, in row-major order: "1 2.5 3". */
void assert_elements(const Function *kernel, Argument *arguments, const char *name, const char *numbers);

/* Interprets both on the arguments of `reference`. A failure prints `function`. */
void assert_same_results(Arena *arena, const Function *reference, const Function *function, const char *cases);
void assert_close_results(Arena *arena, const Function *reference, const Function *function, const char *cases,
                          double tolerance);

/* Machine code (compiled.c). `function` is at STAGE_REALISED. */

/* Compiles and calls the function on a copy of the arguments, and returns the copy. */
Argument *executed(Arena *arena, const Function *function, const Argument *arguments);
/* The compiled function gives the bits that the interpreter gives for `reference`. */
void assert_compiled_matches(Arena *arena, const Function *reference, const Function *function, const char *cases);

/* Schedules (schedules.c). `steps` reads "tile loops=i,j sizes=4,8; vectorize loop=j.intra width=4". */

StepList steps_from(Arena *arena, const char *steps);
/* One step to a line. */
const char *steps_text(Arena *arena, StepList steps);
const Prepared *prepared_for(Arena *arena, const Function *kernel, FpMode fp, int vector_bytes);
/* The steps that the search proposes next, which it is told took `seconds`. None once it has no more. */
StepList proposed_steps(Arena *arena, Search *search, double seconds);
/* The kernel after the whole pipeline, for 32-byte vectors. */
const Function *scheduled(Arena *arena, const Function *kernel, FpMode fp, const char *steps);
/* Under FP_STRICT, the scheduled kernel gives the source's bits, both interpreted and compiled. */
void assert_schedule_right(Arena *arena, const Function *kernel, const char *steps, const char *cases);
/* For schedules that reorder a reduction. */
void assert_schedule_close(Arena *arena, const Function *kernel, FpMode fp, const char *steps, const char *cases,
                           double tolerance);
/* The pipeline fails with FAILURE_REFUSED, in words that hold `text`. */
void assert_schedule_refused(Arena *arena, const Function *kernel, const char *steps, const char *text);
