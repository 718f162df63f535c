/* What the README, the tutorial, --help and the man page say is so. */
#include "ir/text.h"
#include "tests/support/command.h"
#include "tuner/options.h"

#include <stdlib.h>
#include <string.h>

/* Stand-ins: `tune` searches briefly and at small sizes, and `make` only sees that CI makes the same target. */
static void prepare_commands(Arena *arena) {
  shell(arena, "mkdir build && ln -s \"$PROJECT_ROOT/experiments\" .");
  write_file("build/tune", "#!/bin/sh\n"
                           "case $1 in\n"
                           "  *.ir | *.c) exec \"$TUNE\" \"$@\" --trials 2 --budget 5m --set m=40,n=40 ;;\n"
                           "  bench) exec \"$TUNE\" \"$@\" --budget 5m --set m=40,n=40 ;;\n"
                           "  *) exec \"$TUNE\" \"$@\" ;;\n"
                           "esac\n");
  write_file("build/make", "#!/bin/sh\ngrep -Eq \"^make (.* )?$1( |$)\" \"$PROJECT_ROOT/.ci/run\"\n");
  shell(arena, "chmod +x build/*");
}

/* Goes through a page's fenced blocks. One of `sh` is run, one after "Save this as `NAME`:" is saved, and one after
 * "prints:" must be in the latest output. Returns how many were one of these. */
static int follow_page(Arena *arena, const char *path) {
  prepare_commands(arena);
  int followed = 0;
  const char *output = "";
  for (const char *prose = project_file(arena, path), *fence; (fence = strstr(prose, "\n```"));) {
    const char *start = strchr(fence + 1, '\n') + 1, *end = strstr(start, "\n```\n") + 1;
    const char *lead = arena_format(arena, "%.*s", (int)(fence - prose), prose);
    const char *block = arena_format(arena, "%.*s", (int)(end - start), start), *name = strstr(lead, "Save this as `");
    prose = end + strlen("```");
    if (strncmp(fence, "\n```sh\n", 7) == 0) {
      Finished finished = shell(arena, "set -e; PATH=$PWD/build:$PATH\n%s", block);
      if (finished.status != 0)
        test_fail("%s shows commands that fail:\n%s%s", path, block, finished.err);
      output = finished.out;
    } else if (name) {
      write_file(split_text(arena, name, '`').items[1], block);
    } else if (strstr(lead, "prints:\n")) {
      assert_contains(output, block);
    } else {
      continue;
    }
    followed++;
  }
  return followed;
}

static void test_the_readme(void **state) {
  assert_true(follow_page(*state, "README.md") > 0);
  assert_true(file_exists("gemm.o"));
}

static void test_the_tutorial(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  assert_int_equal(follow_page(*state, "docs/tutorial.md"), 13);
}

static void test_every_page_and_option_is_listed(void **state) {
  const char *readme = project_file(*state, "README.md"), *commands = project_file(*state, "docs/commands.md");
  StringList pages = split_text(*state, shell(*state, "cd \"$PROJECT_ROOT\" && echo -n docs/*.md").out, ' ');
  FOR_EACH (page, pages)
    assert_contains(readme, arena_format(*state, "](%s) |", page));
  for (const OptionInfo *option = option_table; option->name; option++)
    assert_contains(commands, option->name);
}

static void test_help_has_examples_that_parse_and_fits_a_terminal(void **state) {
  for (int i = 0; i < COMMAND_COUNT; i++) {
    int examples = 0;
    StringList lines = split_text(*state, tune_succeeds(*state, "help %s", command_table[i].name).out, '\n');
    for (int at = strings_find(lines, "examples:") + 1; *lines.items[at]; at++, examples++) {
      StringList words = split_text(*state, lines.items[at], ' ');
      Options options;
      Diagnostic diagnostic;
      assert_ok(options_parse(*state, words.count, (char **)words.items, &options, &diagnostic), &diagnostic);
      assert_int_equal(options.command, i);
    }
    assert_true(examples > 0);
  }
  assert_string_equal(shell(*state, "{ \"$TUNE\" -h; \"$TUNE\" apply -h; } | grep '.\\{80\\}'").out, "");
}

static void test_the_manual_and_completion_follow_the_tables(void **state) {
  assert_contains(tune_succeeds(*state, "--manual").out, "\\-\\-budget TIME");
  write_file("completion", tune_succeeds(*state, "--completion").out);
  static const char *const cases[][2] = {{"tune ap", "apply\n"},
                                         {"tune k.ir --bud", "--budget\n"},
                                         {"tune apply --bud", "\n"},
                                         {"tune run --fp f", "fma fast\n"}};
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_string_equal(shell(*state,
                              "bash -c '. ./completion; COMP_WORDS=(%s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tune; "
                              "echo ${COMPREPLY[@]}'",
                              cases[i][0])
                            .out,
                        cases[i][1]);
}

static void test_includes_that_point_the_wrong_way_are_found(void **state) {
  static const char *const cases[][2] = {{"ir", "transforms/nest.h"},   {"transforms", "backends/backend.h"},
                                         {"backends", "search/yaml.h"}, {"search", "tuner/options.h"},
                                         {"ir", "../tuner/options.h"},  {"search", "isl/set.h"}};
  const char *check = "git add -A && \"$PROJECT_ROOT/scripts/check-includes\"";
  if (shell(*state, "git init -q && mkdir ir transforms backends search").status != 0)
    skip();
  write_file("search/right.c", "#include \"transforms/nest.h\"\n");
  assert_int_equal(shell(*state, "%s", check).status, 0);
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_file(arena_format(*state, "%s/wrong.c", cases[i][0]), arena_format(*state, "#include \"%s\"\n", cases[i][1]));
    Finished finished = shell(*state, "%s; status=$?; rm */wrong.c; exit $status", check);
    assert_int_equal(finished.status, 1);
    assert_contains(finished.err, cases[i][1]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_readme),
      FOLDER_TEST(test_the_tutorial),
      FOLDER_TEST(test_every_page_and_option_is_listed),
      FOLDER_TEST(test_help_has_examples_that_parse_and_fits_a_terminal),
      FOLDER_TEST(test_the_manual_and_completion_follow_the_tables),
      FOLDER_TEST(test_includes_that_point_the_wrong_way_are_found),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
