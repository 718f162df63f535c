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

/* Gives defaults to the parameters of a C kernel that the user need not set: the scalars that its `init` sets, the
 * distance between separate rows, and the sizes that depend on data, which it finds by interpreting the kernel.
 * `inputs` are name=path, as in --input, and `seed` is the one that its setup will get. */
bool c_infer_defaults(Arena *arena, const Function *kernel, SettingList settings, SettingList inputs, uint64_t seed,
                      Diagnostic *diagnostic);
