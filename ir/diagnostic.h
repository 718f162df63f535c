/* How failures travel. A function that can fail takes a Diagnostic last, fills it, and returns false or NULL. */
#pragma once

#include "ir/arena.h"

typedef struct {
  const char *path;
  const char *text; /* ends with a NUL */
} Source;

/* Lines and columns start at 1. Line 0 means the file as a whole; no source means no file. */
typedef struct {
  const Source *source;
  int line, column;
} Location;
typedef LIST(Location) LocationList;

#define NOWHERE ((Location){0})

bool locations_contain(LocationList locations, Location location);

typedef enum {
  FAILURE_NONE,
  FAILURE_INPUT,       /* a kernel, schedule or data file is wrong */
  FAILURE_REFUSED,     /* a well-formed step cannot be applied */
  FAILURE_USAGE,       /* the command line is wrong */
  FAILURE_MEASUREMENT, /* a run crashed, hung or gave a wrong result */
  FAILURE_MACHINE,     /* the system denied us something */
  FAILURE_INTERNAL,    /* a bug of ours */
} Failure;

/* Holds its own text, so it outlives every arena and can be sent to another process. */
typedef struct {
  Failure failure;
  char message[1024]; /* the cause and what to do */
  char report[2048];  /* "file:line:column: error: message", then the line with a caret; ends with a newline */
} Diagnostic;

/* Fills the diagnostic and returns false. The arguments may include the diagnostic's own earlier message. */
bool fail(Diagnostic *diagnostic, Failure failure, Location location, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Reads a whole text file, less its byte-order mark. Refuses NUL bytes and files past SOURCE_MAX_BYTES. */
const Source *source_read(Arena *arena, const char *path, Diagnostic *diagnostic);

enum { SOURCE_MAX_BYTES = 16 << 20 };
