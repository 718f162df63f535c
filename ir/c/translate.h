/* What the rest of the import needs of clang/, the one folder that includes libclang. */
#pragma once

#include "ir/c/import.h"
#include "ir/c/raw.h"

COptions c_options(const CFile *file);
const Source *c_source(const CFile *file);
/* The file's only function with `#pragma scop`, or else the only one with loops that no other calls. */
const char *c_evident_kernel(Arena *arena, const CFile *file, Diagnostic *diagnostic);
/* Helpers are inlined. With `for_setup`, rand() and its kin become random(), and nothing prints. */
const RawFunction *c_translate(Arena *arena, const CFile *file, const char *name, bool for_setup,
                               Diagnostic *diagnostic);
