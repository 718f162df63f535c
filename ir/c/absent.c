/* What stands for clang/ in a build without libclang. */
#include "ir/c/translate.h"

#if !HAVE_LIBCLANG
const CFile *c_parse(Arena *arena, const Source *source, COptions options, Diagnostic *diagnostic) {
  (void)arena, (void)options;
  fail(diagnostic, FAILURE_MACHINE, (Location){.source = source},
       "this build cannot read C; install libclang (libclang-19-dev) and build again, or write the kernel as a .ir "
       "file");
  return NULL;
}

/* There is never a file to call these with. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
StringList c_function_names(const CFile *file) {
  __builtin_unreachable();
}
COptions c_options(const CFile *file) {
  __builtin_unreachable();
}
const Source *c_source(const CFile *file) {
  __builtin_unreachable();
}
const char *c_evident_kernel(Arena *arena, const CFile *file, Diagnostic *diagnostic) {
  __builtin_unreachable();
}
const RawFunction *c_translate(Arena *arena, const CFile *file, const char *name, bool for_setup,
                               Diagnostic *diagnostic) {
  __builtin_unreachable();
}
#endif
