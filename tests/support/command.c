#include "tests/support/command.h"

#include "ir/file.h"
#include "ir/text.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int folder_create(void **state) {
  char program[PATH_MAX], folder[] = "/tmp/nestune-test-XXXXXX";
  const char *named = getenv("TUNE");
  if (realpath(named ? named : "build/tune", program))
    setenv("TUNE", program, 1);
  if (!getenv("PROJECT_ROOT") && getcwd(program, sizeof program))
    setenv("PROJECT_ROOT", program, 1);
  return mkdtemp(folder) && chdir(folder) == 0 ? fixture_create(state) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

int folder_destroy(void **state) {
  char folder[PATH_MAX];
  fixture_destroy(state);
  if (!getcwd(folder, sizeof folder) || !strstr(folder, "/nestune-test-") || chdir(getenv("PROJECT_ROOT")) != 0)
    return -1;
  return nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const char *text) {
  Diagnostic diagnostic;
  assert_ok(file_replace(path, &(struct iovec){(void *)text, strlen(text)}, 1, &diagnostic), &diagnostic);
}

const char *read_file(Arena *arena, const char *path) {
  Diagnostic diagnostic;
  const Source *source = source_read(arena, path, &diagnostic);
  if (!source)
    test_fail("%s", diagnostic.report);
  return source->text;
}

bool file_exists(const char *path) {
  return access(path, F_OK) == 0;
}

const char *project_file(Arena *arena, const char *path) {
  return read_file(arena, arena_format(arena, "%s/%s", getenv("PROJECT_ROOT"), path));
}

static pid_t start(Arena *arena, const char *command) {
  fflush(NULL);
  pid_t id = fork();
  assert_true(id >= 0);
  if (id == 0) {
    if (freopen(arena_format(arena, ".out-%d", getpid()), "w", stdout) &&
        freopen(arena_format(arena, ".err-%d", getpid()), "w", stderr))
      execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(127);
  }
  return id;
}

#define FORMATTED(arena, format)                                     \
  ({                                                                 \
    va_list arguments;                                               \
    va_start(arguments, format);                                     \
    const char *formatted = arena_vformat(arena, format, arguments); \
    va_end(arguments);                                               \
    formatted;                                                       \
  })

pid_t shell_start(Arena *arena, const char *format, ...) {
  return start(arena, FORMATTED(arena, format));
}

Finished shell_finish(Arena *arena, pid_t id) {
  int status = 0;
  assert_int_equal(waitpid(id, &status, 0), id);
  return (Finished){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                    read_file(arena, arena_format(arena, ".out-%d", id)),
                    read_file(arena, arena_format(arena, ".err-%d", id))};
}

Finished shell(Arena *arena, const char *format, ...) {
  return shell_finish(arena, start(arena, FORMATTED(arena, format)));
}

const char *must_succeed(Finished finished) {
  if (finished.status != 0)
    test_fail("exit status %d:\n%s%s", finished.status, finished.out, finished.err);
  return finished.out;
}

const char *output_of(Arena *arena, const char *command) {
  return must_succeed(shell(arena, "%s", command));
}

void need_command(Arena *arena, const char *command) {
  if (shell(arena, "command -v %s", command).status != 0)
    skip();
}

void await_occurrences(const char *path, const char *part, int count) {
  for (int tries = 0; tries < 6000; tries++) {
    Arena *arena = arena_create();
    bool found = file_exists(path) && count_occurrences(read_file(arena, path), part) >= count;
    arena_destroy(arena);
    if (found)
      return;
    usleep(20000);
  }
  test_fail("%s never came to hold \"%s\" %d times", path, part, count);
}

static Finished tune_exits(Arena *arena, int status, const char *words) {
  Finished finished = shell(arena, "\"$TUNE\" %s", words);
  if (finished.status != status)
    test_fail("tune %s\nexited with %d, not %d:\n%s%s", words, finished.status, status, finished.out, finished.err);
  return finished;
}

Finished tune_succeeds(Arena *arena, const char *format, ...) {
  return tune_exits(arena, 0, FORMATTED(arena, format));
}

Finished tune_fails(Arena *arena, int status, const char *text, const char *format, ...) {
  Finished finished = tune_exits(arena, status, FORMATTED(arena, format));
  assert_contains(finished.err, text);
  return finished;
}

int assert_no_repeats(Arena *arena, const char *path) {
  StringList lines = split_text(arena, read_file(arena, path), '\n'), seen = {0};
  FOR_EACH (line, lines) {
    if (!strstr(line, "outcome:") || !strstr(line, "steps: [{"))
      continue;
    assert_int_equal(strings_find(seen, strstr(line, "target:")), -1);
    PUSH(arena, &seen, strstr(line, "target:"));
  }
  return seen.count;
}

const Yaml *document_from(Arena *arena, const char *text) {
  YamlList documents = {0};
  Diagnostic diagnostic;
  assert_ok(yaml_parse(arena, &(Source){"output", text}, &documents, &diagnostic), &diagnostic);
  if (documents.count == 0)
    test_fail("there is no document");
  return documents.items[0];
}

const char *document_text(Arena *arena, const Yaml *document, const char *path) {
  StringList keys = split_text(arena, path, '.');
  FOR_EACH (key, keys) {
    long index = strtol(key, NULL, 10);
    bool listed = document->kind == YAML_LIST && index < document->items.count;
    if (!(document = listed ? document->items.items[index] : yaml_get(document, key)))
      test_fail("the document has no %s", path);
  }
  return document->text ? document->text : yaml_print_json(arena, document);
}

double document_number(Arena *arena, const Yaml *document, const char *path) {
  return strtod(document_text(arena, document, path), NULL);
}
