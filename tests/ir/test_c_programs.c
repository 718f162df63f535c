/* The import against the C compiler's own build of tests/ir/c/program.c. */
#include "ir/c/interface.h"
#include "tests/ir/c_programs.h"

#if HAVE_LIBCLANG
static const char *program;

static void test_objects_do_what_the_source_does(void **state) {
  write_file("program.c", program);
  const char *expected = output_of_original(*state);
  assert_same_lines(*state, expected, output_with_object(*state, import_kernels(*state, "k_", FP_STRICT)));
}

static void test_c_output_stands_in_for_the_file(void **state) {
  write_file("program.c", program);
  const char *expected = output_of_original(*state);
  write_output(*state, "tuned.c", import_kernels(*state, "k_", FP_STRICT), OUTPUT_C);
  assert_same_lines(*state, expected,
                    output_of(*state, "cc -O2 -ffp-contract=off -fopenmp -Wall -Wextra -Werror "
                                      "tuned.c -lm -o tuned && ./tuned"));
  assert_same_lines(*state, expected,
                    output_of(*state, "clang-19 -ffp-contract=off -Wall -Werror tuned.c -lm -o tuned && ./tuned"));
}

/* With kernels that do nothing, only the calls that fall back on the source still give the right result. */
static void test_guards_admit_the_right_calls(void **state) {
  write_file("program.c", program);
  StringList expected = split_text(*state, output_of_original(*state), '\n');
  ExportList exports = import_kernels(*state, "k_", FP_STRICT);
  FOR_EACH (export, exports)
    export.versions.items[0].code = function_with_body(*state, export.versions.items[0].code, (Block){0});
  StringList found = split_text(*state, output_with_object(*state, exports), '\n');
  assert_int_equal(found.count, expected.count);
  FOR_EACH (line, expected)
    if (*line && (strcmp(line, found.items[line_index]) == 0) != (strncmp(line, "source", strlen("source")) == 0))
      test_fail("this call went the other way: %s", line);
}

/* With guards that admit nothing, every call falls back. */
static void test_the_fallback_rounds_as_the_kernel_does(void **state) {
  write_file("program.c", program);
  const char *unfused = output_of_original(*state);
  ExportList exports = import_kernels(*state, "k_ro", FP_FMA); /* k_rows, k_rotate and k_roundings */
  const char *expected = output_with_object(*state, exports);
  assert_string_not_equal(expected, unfused);
  FOR_EACH (export, exports)
    ((CInterface *)export.versions.items[0].code->interface)->guard = (Block){0};
  assert_same_lines(*state, expected, output_with_object(*state, exports));
  write_output(*state, "tuned.c", exports, OUTPUT_C);
  assert_same_lines(*state, expected, output_of(*state, "cc -w -ffp-contract=off tuned.c -lm -o tuned && ./tuned"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_objects_do_what_the_source_does),
      FOLDER_TEST(test_c_output_stands_in_for_the_file),
      FOLDER_TEST(test_guards_admit_the_right_calls),
      FOLDER_TEST(test_the_fallback_rounds_as_the_kernel_does),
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
