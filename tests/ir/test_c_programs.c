/* The import against the C compiler's own build of tests/ir/c/program.c. */
#include "tests/ir/c_programs.h"

#if HAVE_LIBCLANG
static const char *program;

static void test_objects_do_what_the_source_does(void **state) {
  write_file("program.c", program);
  const char *expected = output_of_original(*state);
  assert_same_lines(*state, expected, output_with_object(*state, import_kernels(*state)));
}

static void test_c_output_stands_in_for_the_file(void **state) {
  write_file("program.c", program);
  const char *expected = output_of_original(*state);
  write_output(*state, "tuned.c", import_kernels(*state), OUTPUT_C);
  assert_same_lines(
      *state, expected,
      output_of(*state, "cc -O2 -ffp-contract=off -fopenmp -Wall -Wextra -Werror tuned.c -lm -o tuned && ./tuned"));
  assert_same_lines(
      *state, expected,
      output_of(*state,
                "clang-19 -ffp-contract=off -Wall -Werror -Wno-unknown-pragmas tuned.c -lm -o tuned && ./tuned"));
}

/* With kernels that do nothing, only the calls that fall back on the source still give the right result. */
static void test_guards_admit_the_right_calls(void **state) {
  write_file("program.c", program);
  StringList expected = split_text(*state, output_of_original(*state), '\n');
  ExportList exports = import_kernels(*state);
  FOR_EACH (export, exports)
    export.versions.items[0].code = function_with_body(*state, export.versions.items[0].code, (Block){0});
  StringList found = split_text(*state, output_with_object(*state, exports), '\n');
  assert_int_equal(found.count, expected.count);
  FOR_EACH (line, expected)
    if (*line && (strcmp(line, found.items[line_index]) == 0) != (strncmp(line, "source", strlen("source")) == 0))
      test_fail("this call went the other way: %s", line);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_objects_do_what_the_source_does),
      FOLDER_TEST(test_c_output_stands_in_for_the_file),
      FOLDER_TEST(test_guards_admit_the_right_calls),
  };
  Arena *arena = arena_create();
  program = read_file(arena, "tests/ir/c/program.c");
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  arena_destroy(arena);
  return failures;
}
#else
int main(void) {
  return 0;
}
#endif
