/* Talking to the user on standard error, around a progress line. */
#pragma once

#include "tuner/options.h"

/* Not under -q. */
void console_note(const Options *options, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Also under -q. */
void console_warn(const Options *options, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Only under -v. */
void console_detail(const Options *options, const char *format, ...) __attribute__((format(printf, 2, 3)));
void console_error(const Diagnostic *diagnostic);
/* Whether a progress line can be redrawn in place. */
bool console_is_terminal(void);
/* On a terminal it replaces the last one, and "" erases it. */
void console_progress(const Options *options, const char *line);

/* "1.23 ms". Use it within the expression that makes it: seconds_text(x).text. */
typedef struct {
  char text[32];
} ShortText;
ShortText seconds_text(double seconds);
