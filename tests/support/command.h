/* Running the `tune` command, which the TUNE environment variable names, as a user would. */
#pragma once

#include "search/yaml.h"
#include "tests/support/support.h"

#include <sys/types.h>

/* Like ARENA_TEST, and the test runs in an empty folder of its own. */
#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, folder_create, folder_destroy)
int folder_create(void **state);
int folder_destroy(void **state);

void write_file(const char *path, const char *text);
const char *read_file(Arena *arena, const char *path);
bool file_exists(const char *path);
/* The text of a file of the project, by its path from the root. */
const char *project_file(Arena *arena, const char *path);

typedef struct {
  int status; /* 128 plus the signal, if one ended it */
  const char *out, *err;
} Finished;

/* Commands go through sh, where "$TUNE" is the program. */
Finished shell(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Starts one without waiting. With `exec` in front, the id is the program's own. */
pid_t shell_start(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
Finished shell_finish(Arena *arena, pid_t id);
/* Its standard output, once its status has proved to be 0. */
const char *must_succeed(Finished finished);
/* Runs a command that must succeed, and returns what it prints. */
const char *output_of(Arena *arena, const char *command);
/* Skips the test where the command is missing, as in a bundle on a bare machine. */
void need_command(Arena *arena, const char *command);
/* Waits until the file holds `part` that often. */
void await_occurrences(const char *path, const char *part, int count);

/* `tune` with these arguments succeeds. */
Finished tune_succeeds(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* It exits with the status, and its standard error holds `text`. */
Finished tune_fails(Arena *arena, int status, const char *text, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* No candidate stands twice in the journal for one target. Returns how many it holds. */
int assert_no_repeats(Arena *arena, const char *path);

/* The first document of YAML or JSON, and the text at a path in it such as "best.seconds" or "steps.0". */
const Yaml *document_from(Arena *arena, const char *text);
const char *document_text(Arena *arena, const Yaml *document, const char *path);
double document_number(Arena *arena, const Yaml *document, const char *path);
