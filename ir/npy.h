/* Arrays in NumPy's .npy format. */
#pragma once

#include "ir/arguments.h"

/* Fills the argument's data. The file may be of version 1 to 3, in C or Fortran order and in either byte order, but
 * must have the parameter's element type and the argument's extents: a failure names both. A C pointer has no shape, so
 * for an inferred array any file serves that reaches into its last row. */
bool npy_read(const char *path, const Symbol *parameter, const Argument *argument, Diagnostic *diagnostic);
/* How many elements the file has for the parameter. */
bool npy_count(const char *path, const Symbol *parameter, int64_t *count, Diagnostic *diagnostic);

/* Replaces the file in one move, so that a failure leaves it as it was. */
bool npy_write(const char *path, const Symbol *parameter, const Argument *argument, Diagnostic *diagnostic);
