/* Running a C program as it stands, and with its imported kernels in place of its weak functions. */
#pragma once

#include <string.h>

#include "backends/backend.h"
#include "ir/build.h"
#include "ir/c/import.h"
#include "ir/file.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "tests/support/command.h"
#include "transforms/lower/lower.h"
#include "transforms/pipeline.h"

/* Each function of program.c whose name starts so, in source order. Its IR must read back the same, for runners. */
static inline ExportList import_kernels(Arena *arena, const char *prefix, FpMode fp) {
  Diagnostic diagnostic = {0};
  const CFile *file = c_parse(arena, source_read(arena, "program.c", &diagnostic), (COptions){0}, &diagnostic);
  assert_ok(file, &diagnostic);
  StringList names = c_function_names(file);
  ExportList exports = {0};
  FOR_EACH (name, names) {
    if (strncmp(name, prefix, strlen(prefix)) != 0)
      continue;
    const Function *kernel = c_import(arena, file, name, (SettingList){0}, &diagnostic);
    assert_ok(kernel, &diagnostic);
    Function *code = CLONE(arena, Function, scheduled(arena, kernel, fp, ""));
    const Function *read_back = kernel_from(arena, print_function(arena, kernel));
    assert_string_equal(print_function(arena, lower_function(arena, read_back, fp, &diagnostic)),
                        print_function(arena, lower_function(arena, kernel, fp, &diagnostic)));
    code->assumptions = (ExprList){0};
    PUSH(arena, &exports, (Export){name, {CLONE(arena, Version, &((Version){.code = code})), 1, 0}});
  }
  return exports;
}

static inline void write_output(Arena *arena, const char *path, ExportList exports, OutputForm form) {
  Diagnostic diagnostic = {0};
  Bytes bytes;
  assert_ok(backend_emit(arena, exports, form, &bytes, &diagnostic) &&
                file_replace(path, &(struct iovec){(void *)bytes.data, bytes.size}, 1, &diagnostic),
            &diagnostic);
}

static inline const char *output_of_original(Arena *arena) {
  return output_of(arena,
                   "cc -w -O0 -fwrapv -ffp-contract=off -c program.c && cc program.o -lm -o original && ./original");
}

static inline const char *output_with_object(Arena *arena, ExportList exports) {
  write_output(arena, "kernels.o", exports, OUTPUT_OBJECT);
  return output_of(arena, "cc program.o kernels.o -fopenmp -lm -o replaced && ./replaced");
}

static inline void assert_same_lines(Arena *arena, const char *expected, const char *actual) {
  StringList wanted = split_text(arena, expected, '\n'), found = split_text(arena, actual, '\n');
  assert_int_equal(found.count, wanted.count);
  FOR_EACH (line, wanted)
    assert_string_equal(found.items[line_index], line);
}
