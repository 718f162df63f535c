#include "ir/diagnostic.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_COLUMNS = 160 };

bool locations_contain(LocationList locations, Location location) {
  FOR_EACH (other, locations)
    if (other.source == location.source && other.line == location.line && other.column == location.column)
      return true;
  return false;
}

static bool continues_character(char byte) {
  return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Shows the line, or the part of a long one around the column, and a caret under it. */
static void show_line(FILE *out, Location location) {
  const char *line = location.source->text;
  for (int number = 1; line && number < location.line; number++)
    if ((line = strchr(line, '\n')))
      line++;
  if (!line)
    return;
  int length = (int)strcspn(line, "\r\n"), caret = location.column > 0 ? location.column - 1 : 0;
  caret = caret > length ? length : caret;
  int start = caret > SHOWN_COLUMNS - 20 ? caret - SHOWN_COLUMNS / 2 : 0;
  int end = length - start > SHOWN_COLUMNS ? start + SHOWN_COLUMNS : length;
  while (start > 0 && continues_character(line[start]))
    start--;
  while (end > start && continues_character(line[end]))
    end--;
  fputs("  ", out);
  for (int i = start; i < end; i++)
    fputc((unsigned char)line[i] < ' ' && line[i] != '\t' ? '?' : line[i], out);
  fputs("\n  ", out);
  for (int i = start; i < caret; i++)
    if (!continues_character(line[i]))
      fputc(line[i] == '\t' ? '\t' : ' ', out);
  fputs("^\n", out);
}

bool fail(Diagnostic *diagnostic, Failure failure, Location location, const char *format, ...) {
  Diagnostic filled = {.failure = failure};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(filled.message, sizeof filled.message, format, arguments);
  va_end(arguments);

  FILE *out = fmemopen(filled.report, sizeof filled.report - 1, "w");
  if (!out)
    abort();
  if (location.source && location.line)
    fprintf(out, "%s:%d:%d: ", location.source->path, location.line, location.column);
  else
    fprintf(out, "%s: ", location.source ? location.source->path : "tune");
  fprintf(out, "%s: %s\n", failure == FAILURE_INTERNAL ? "internal error" : "error", filled.message);
  if (location.source && location.source->text && location.line)
    show_line(out, location);
  fclose(out);
  *diagnostic = filled;
  return false;
}

const Source *source_read(Arena *arena, const char *path, Diagnostic *diagnostic) {
  Source *source = NEW(arena, Source);
  source->path = arena_format(arena, "%s", path);
  Location file = {.source = source};
  FILE *in = fopen(path, "rbe");
  char *bytes = in ? malloc(SOURCE_MAX_BYTES + 1) : NULL;
  size_t size = bytes ? fread(bytes, 1, SOURCE_MAX_BYTES + 1, in) : 0;
  if (!bytes || ferror(in))
    fail(diagnostic, FAILURE_INPUT, file, "cannot read this file: %s", strerror(errno));
  else if (size > SOURCE_MAX_BYTES)
    fail(diagnostic, FAILURE_INPUT, file, "this file is past the limit of %d MiB", SOURCE_MAX_BYTES >> 20);
  else if (memchr(bytes, 0, size))
    fail(diagnostic, FAILURE_INPUT, file, "this file holds NUL bytes; save it as UTF-8 text");
  else {
    size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    char *text = arena_format(arena, "%.*s", (int)(size - mark), bytes + mark);
    /* A carriage return on its own ends a line too, and no reader should have to know. */
    for (char *at = text; (at = strchr(at, '\r')); at++)
      *at = at[1] == '\n' ? '\r' : '\n';
    source->text = text;
  }
  free(bytes);
  if (in)
    fclose(in);
  return source->text ? source : NULL;
}
