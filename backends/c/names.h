/* Spelling types and the user's names in C. */
#pragma once

#include "ir/ir.h"
#include "ir/map.h"

/* As in <stdint.h> and <stdbool.h>. */
const char *c_scalar_type(Scalar scalar);
bool c_is_keyword(const char *name); /* of C or C++ */
/* The name with every character that an identifier cannot hold replaced. It starts with a letter. */
char *identifier_from(Arena *arena, const char *name);
/* An identifier like `name` that is neither reserved nor in `taken`, a map by text, to which it is added. */
const char *c_fresh_name(Map *taken, const char *name);
/* Text that is safe inside a comment of C or Fortran. */
const char *comment_from(Arena *arena, const char *text);
/* `const double *A`. A parameter that is an array is a pointer to its first element. */
const char *c_parameter(Arena *arena, const Symbol *symbol, const char *type, const char *name, bool unaliased);
/* Fails unless a C function can have the export's name. */
bool c_check_export_name(const char *name, Location location, Diagnostic *diagnostic);
