/* The table of steps, its fields' checks, and the manual's copy of it. */
#include "ir/text.h"
#include "tests/support/support.h"

static void test_the_manual_lists_every_step_with_its_fields(void **state) {
  Diagnostic diagnostic;
  const Source *manual = source_read(*state, "docs/steps.md", &diagnostic);
  assert_ok(manual, &diagnostic);
  for (const StepType *const *type = step_types; *type; type++) {
    StringList fields = {0};
    for (const Field *field = (*type)->fields; field < (*type)->fields + MAX_FIELDS && field->key; field++)
      PUSH(*state, &fields, arena_format(*state, "`%s%s`", field->key, field->required ? "" : "?"));
    assert_contains(manual->text, arena_format(*state, "| [`%s`](#%s) | %s |", (*type)->name, (*type)->name,
                                               strings_join(*state, fields, ", ")));
  }
}

static void test_mistakes_are_named(void **state) {
  Diagnostic diagnostic;
  assert_null(step_new(*state, "vectorise", NOWHERE, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "did you mean 'vectorize'?");
  Step *step = step_new(*state, "unroll", NOWHERE, &diagnostic);
  assert_false(step_add(*state, step, "facter", "2", NOWHERE, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "did you mean 'factor'?");
  assert_false(step_add(*state, step, "factor", "0", NOWHERE, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "from 1 to 1024, or full, not '0'");
  assert_true(step_add(*state, step, "factor", "full", NOWHERE, &diagnostic));
  assert_false(step_add(*state, step, "factor", "2", NOWHERE, &diagnostic));
  assert_false(step_validate(step, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "unroll needs 'loop'");
}

static void test_a_step_prints_as_it_is_written(void **state) {
  assert_string_equal(step_print(*state, step_of(*state, "tile sizes=8,4 loops=i,j")),
                      "tile: {loops: [i, j], sizes: [8, 4]}");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_the_manual_lists_every_step_with_its_fields),
      ARENA_TEST(test_mistakes_are_named),
      ARENA_TEST(test_a_step_prints_as_it_is_written),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
