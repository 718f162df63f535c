#include "tests/support/support.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int fixture_create(void **state) {
  *state = arena_create();
  return 0;
}

int fixture_destroy(void **state) {
  arena_destroy(*state);
  return 0;
}

void test_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments); /* cmocka's own messages are cut short */
  va_end(arguments);
  fputc('\n', stderr);
  _fail(__FILE__, __LINE__);
  abort();
}

void assert_ok(bool succeeded, const Diagnostic *diagnostic) {
  if (!succeeded)
    test_fail("unexpected failure: %s", diagnostic->report);
}

void assert_diagnostic(const Diagnostic *diagnostic, Failure failure, const char *text) {
  if (diagnostic->failure != failure)
    test_fail("expected a failure of kind %d with \"%s\", but got kind %d: %s", failure, text, diagnostic->failure,
              diagnostic->report);
  assert_contains(diagnostic->report, text);
}

void assert_contains(const char *text, const char *part) {
  if (!strstr(text, part))
    test_fail("expected \"%s\" in:\n%s", part, text);
}

void assert_lacks(const char *text, const char *part) {
  if (strstr(text, part))
    test_fail("expected no \"%s\" in:\n%s", part, text);
}

int count_occurrences(const char *text, const char *part) {
  int count = 0;
  for (; (text = strstr(text, part)); text += strlen(part))
    count++;
  return count;
}

StringList split_text(Arena *arena, const char *text, char separator) {
  StringList pieces = {0};
  for (;;) {
    const char *next = strchrnul(text, separator);
    const char *end = next;
    while (text < end && isspace((unsigned char)*text))
      text++;
    while (end > text && isspace((unsigned char)end[-1]))
      end--;
    PUSH(arena, &pieces, arena_format(arena, "%.*s", (int)(end - text), text));
    if (!*next)
      return pieces;
    text = next + 1;
  }
}

long environment_number(const char *variable, int place, long otherwise) {
  const char *text = getenv(variable);
  for (; text && place > 0; place--)
    text = strchr(text, ',') ? strchr(text, ',') + 1 : NULL;
  return text && *text ? strtol(text, NULL, 10) : otherwise;
}
