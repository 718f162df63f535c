#include "tuner/console.h"

#include "ir/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

bool console_is_terminal(void) {
  return isatty(STDERR_FILENO) && !strings_equal(getenv("TERM"), "dumb");
}

static bool has_colour(void) {
  const char *no_colour = getenv("NO_COLOR");
  return console_is_terminal() && (!no_colour || !*no_colour);
}

/* Messages quote files, whose control characters must not steer the terminal. */
static const char *defused(char *text) {
  for (char *at = text; *at; at++)
    if (iscntrl((unsigned char)*at) && *at != '\n' && *at != '\t')
      *at = '?';
  return text;
}

__attribute__((format(printf, 2, 0))) static void print_line(const char *label, const char *format, va_list arguments) {
  Arena *arena = arena_create();
  fprintf(stderr, "%s%s%s\n", console_is_terminal() ? ERASE_LINE : "", label,
          defused(arena_vformat(arena, format, arguments)));
  arena_destroy(arena);
}

void console_note(const Options *options, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!options->quiet)
    print_line("tune: note: ", format, arguments);
  va_end(arguments);
}

void console_warn(const Options *options, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!options->silent)
    print_line(has_colour() ? "tune: \033[1;35mwarning:\033[0m " : "tune: warning: ", format, arguments);
  va_end(arguments);
}

void console_detail(const Options *options, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (options->verbose)
    print_line("", format, arguments);
  va_end(arguments);
}

void console_error(const Diagnostic *diagnostic) {
  Diagnostic copy = *diagnostic;
  const char *report = defused(copy.report), *label = strstr(report, "error:");
  fputs(console_is_terminal() ? ERASE_LINE : "", stderr);
  if (label && has_colour())
    fprintf(stderr, "%.*s\033[1;31merror:\033[0m%s", (int)(label - report), report, label + strlen("error:"));
  else
    fputs(report, stderr);
}

void console_progress(const Options *options, const char *line) {
  struct winsize window = {0};
  if (options->quiet)
    return;
  if (console_is_terminal()) {
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, ERASE_LINE "%.*s", window.ws_col ? window.ws_col - 1 : 79, line);
  } else if (*line) {
    fprintf(stderr, "%s\n", line);
  }
}

ShortText seconds_text(double seconds) {
  static const char *const units[] = {"s", "ms", "us", "ns"};
  int unit = 0;
  for (; seconds < 0.9995 && unit + 1 < COUNT_OF(units); unit++)
    seconds *= 1000;
  ShortText text;
  snprintf(text.text, sizeof text.text, seconds < 999 ? "%.3g %s" : "%.0f %s", seconds, units[unit]);
  return text;
}
