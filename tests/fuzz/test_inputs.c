/* Replays tests/fuzz/inputs/READER/: the fuzzer's seeds, and what it has found. */
#include "tests/fuzz/readers.h"
#include "tests/support/support.h"

#include <glob.h>

static void test_every_input_is_read_or_refused(void **state) {
  glob_t found;
  assert_int_equal(glob("tests/fuzz/inputs/*/*", 0, NULL, &found), 0);
  for (size_t i = 0; i < found.gl_pathc; i++)
    fuzz_file(split_text(*state, found.gl_pathv[i], '/').items[3], found.gl_pathv[i]);
  globfree(&found);
}

int main(void) {
  const struct CMUnitTest tests[] = {ARENA_TEST(test_every_input_is_read_or_refused)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
