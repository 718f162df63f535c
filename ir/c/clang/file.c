/* Parsing, and finding the kernel among a file's functions. */
#if HAVE_LIBCLANG
#include <string.h>

#include "ir/c/clang/translator.h"

/* For machines that have gcc's OpenMP but not clang's header. */
static const char OPENMP_HEADER[] =
    "int omp_get_thread_num(void), omp_get_num_threads(void), omp_get_max_threads(void);\n"
    "int omp_get_num_procs(void), omp_in_parallel(void);\n"
    "void omp_set_num_threads(int), omp_set_dynamic(int);\n"
    "double omp_get_wtime(void), omp_get_wtick(void);\n";

static void dispose_index(void *index) {
  clang_disposeIndex(index);
}

static void dispose_unit(void *unit) {
  clang_disposeTranslationUnit(unit);
}

static bool check_diagnostics(Arena *arena, CXTranslationUnit unit, Diagnostic *diagnostic) {
  bool clean = true;
  for (unsigned i = 0; clean && i < clang_getNumDiagnostics(unit); i++) {
    CXDiagnostic item = clang_getDiagnostic(unit, i);
    if (clang_getDiagnosticSeverity(item) >= CXDiagnostic_Error) {
      const char *message = take_string(arena, clang_getDiagnosticSpelling(item));
      Location location = location_in(&(Translator){.arena = arena}, unit, clang_getDiagnosticLocation(item));
      clean = fail(diagnostic, FAILURE_INPUT, location, "%s%s", message,
                   strstr(message, "file not found") ? "; name its folder with -I"
                   : strstr(message, "undeclared")   ? "; declare it, or define it with -D"
                                                     : "");
    }
    clang_disposeDiagnostic(item);
  }
  return clean;
}

static bool parse_unit(Arena *arena, CFile *file, CXIndex index, const Source *source, Diagnostic *diagnostic) {
  /* With -fopenmp, libclang would hide the statements under a pragma. */
  static const char *const fixed[] = {"-xc", "-w", "-D_OPENMP=201511", "-idirafter/nestune/include", CLANG_RESOURCES};
  StringList flags = {0};
  for (int i = 0; i < COUNT_OF(fixed); i++)
    PUSH(arena, &flags, fixed[i]);
  FOR_EACH (flag, file->options.flags)
    PUSH(arena, &flags, flag);
  const char *path = source->path[0] == '-' ? arena_format(arena, "./%s", source->path) : source->path;
  struct CXUnsavedFile texts[] = {{path, source->text, strlen(source->text)},
                                  {"/nestune/include/omp.h", OPENMP_HEADER, sizeof OPENMP_HEADER - 1}};
  CXTranslationUnit unit = clang_parseTranslationUnit(index, path, flags.items, flags.count, texts, COUNT_OF(texts),
                                                      CXTranslationUnit_DetailedPreprocessingRecord);
  if (!unit)
    return fail(diagnostic, FAILURE_INPUT, (Location){.source = source},
                "libclang could not parse this file; check that a C compiler can, with the same -I and -D");
  arena_defer(arena, dispose_unit, unit);
  PUSH(arena, &file->units, unit);
  CursorList declarations = children_of(arena, clang_getTranslationUnitCursor(unit));
  FOR_EACH (cursor, declarations) {
    CXSourceLocation place = clang_getCursorLocation(cursor);
    if (cursor.kind == CXCursor_VarDecl && !clang_Location_isInSystemHeader(place))
      PUSH(arena, &file->variables, cursor);
    if (cursor.kind == CXCursor_StructDecl && clang_isCursorDefinition(cursor))
      PUSH(arena, &file->structs, cursor_name(arena, cursor));
    if (cursor.kind != CXCursor_FunctionDecl || !clang_isCursorDefinition(cursor) ||
        clang_Location_isInSystemHeader(place))
      continue;
    PUSH(arena, &file->functions, cursor);
    CXFile home;
    clang_getExpansionLocation(place, &home, NULL, NULL, NULL);
    if (source == file->source && clang_File_isEqual(home, clang_getFile(unit, path)))
      PUSH(arena, &file->names, cursor_name(arena, cursor));
  }
  return check_diagnostics(arena, unit, diagnostic);
}

const CFile *c_parse(Arena *arena, const Source *source, COptions options, Diagnostic *diagnostic) {
  CFile *file = NEW(arena, CFile);
  *file = (CFile){.source = source, .options = options};
  CXIndex index = clang_createIndex(0, 0);
  arena_defer(arena, dispose_index, index);
  if (!parse_unit(arena, file, index, source, diagnostic))
    return NULL;
  FOR_EACH (path, options.links) {
    const char *extension = strrchr(path, '.');
    if (!strings_equal(extension, ".c") && !strings_equal(extension, ".h")) {
      fail(diagnostic, FAILURE_USAGE, NOWHERE, "--link takes C source, as helpers are inlined; give the source of %s",
           path);
      return NULL;
    }
    const Source *linked = source_read(arena, path, diagnostic);
    if (!linked || !parse_unit(arena, file, index, linked, diagnostic))
      return NULL;
  }
  return file;
}

COptions c_options(const CFile *file) {
  return file->options;
}

const Source *c_source(const CFile *file) {
  return file->source;
}

StringList c_function_names(const CFile *file) {
  return file->names;
}

static bool has_loop(Arena *arena, CXCursor function) {
  return descendants_of(arena, function, CXCursor_ForStmt).count > 0 ||
         descendants_of(arena, function, CXCursor_WhileStmt).count > 0 ||
         descendants_of(arena, function, CXCursor_DoStmt).count > 0;
}

static bool has_scop(Translator *translator, CXCursor function) {
  PragmaList pragmas = pragmas_around(translator, function);
  unsigned end = offset_of(clang_getRangeEnd(clang_getCursorExtent(function)));
  FOR_EACH (pragma, pragmas)
    if (pragma.offset > start_of(function) && pragma.offset < end && pragma_item(&pragma, "scop"))
      return true;
  return false;
}

const char *c_evident_kernel(Arena *arena, const CFile *file, Diagnostic *diagnostic) {
  Translator translator = {.arena = arena};
  StringList marked = {0}, looping = {0}, called = {0}, outermost = {0};
  FOR_EACH (function, file->functions) {
    const char *name = cursor_name(arena, function);
    if (strings_find(file->names, name) < 0 || strings_equal(name, file->options.init))
      continue;
    if (has_scop(&translator, function))
      PUSH(arena, &marked, name);
    if (strings_equal(name, "main"))
      continue;
    CursorList calls = descendants_of(arena, function, CXCursor_CallExpr);
    bool loops = has_loop(arena, function);
    FOR_EACH (call, calls) {
      CXCursor callee = definition_of(arena, file, clang_getCursorReferenced(call));
      PUSH(arena, &called, cursor_name(arena, call));
      loops |= !clang_Cursor_isNull(callee) && has_loop(arena, callee);
    }
    if (loops)
      PUSH(arena, &looping, name);
  }
  FOR_EACH (name, looping)
    if (strings_find(called, name) < 0)
      PUSH(arena, &outermost, name);
  StringList choices = marked.count ? marked : outermost.count ? outermost : file->names;
  if (choices.count == 1)
    return choices.items[0];
  Location location = {.source = file->source};
  if (choices.count == 0)
    fail(diagnostic, FAILURE_INPUT, location, "this file defines no function; give the file that holds the kernel");
  else
    fail(diagnostic, FAILURE_INPUT, location, "this file has several functions; choose one with --function: %s",
         strings_join(arena, choices, ", "));
  return NULL;
}
#endif
