/* C functions as kernels.
 *
 * A function is first translated as it stands, into IR over byte addresses (raw.h). That is then raised to an ordinary
 * kernel: counted loops, arrays with extents, and one parameter for each argument, field and global that it uses. The
 * kernel's `interface` (interface.h) holds what only generated code needs. */
#pragma once

#include "ir/arguments.h"

typedef struct {
  StringList flags; /* as for a compiler: "-Iinclude", "-DN=100" */
  StringList links; /* paths of other C files that define helpers */
  const char *init; /* the function that becomes the kernel's `setup`, or NULL */
} COptions;

typedef struct CFile CFile;

/* Fails with the compiler's first error. */
const CFile *c_parse(Arena *arena, const Source *source, COptions options, Diagnostic *diagnostic);

/* Every function that the file itself defines. */
StringList c_function_names(const CFile *file);

/* With no name, imports the file's evident kernel, or fails with the choices. `settings` may be empty; they only
 * settle what the text leaves open, such as whether x[i * s + k] is a matrix or a sliding window. */
const Function *c_import(Arena *arena, const CFile *file, const char *name, SettingList settings,
                         Diagnostic *diagnostic);

/* For a kernel from C, before arguments_shape: appends settings for the scalars that its `init` sets, and for the sizes
 * of arrays that depend on data, which it finds by interpreting the kernel. `inputs` are name=path, as in --input. */
bool c_complete_settings(Arena *arena, const Function *kernel, SettingList inputs, SettingList *settings,
                         Diagnostic *diagnostic);
