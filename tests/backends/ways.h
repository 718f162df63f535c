/* The ways in which a function at STAGE_REALISED becomes machine code. Each must give the interpreter's bits. */
#pragma once

#include "backends/backend.h"
#include "ir/file.h"
#include "ir/interpret.h"
#include "ir/text.h"
#include "tests/support/command.h"
#include "tests/support/compare.h"

#include <dlfcn.h>

typedef enum { WAY_JIT, WAY_PORTABLE_OBJECT, WAY_GCC, WAY_GCC_AVX2, WAY_CLANG, WAY_COUNT } Way;

typedef struct {
  const Compiled *compiled;
  void (*call)(const Argument *arguments);
} Built;

static inline Export export_of(Arena *arena, const Function *function, const char *cpu) {
  Export export = {.name = function->name};
  PUSH(arena, &export.versions, (Version){.code = function, .cpu = cpu});
  return export;
}

static inline void emit_file(Arena *arena, Export export, OutputForm form, const char *path) {
  Diagnostic diagnostic = {0};
  Bytes bytes;
  assert_ok(backend_emit(arena, (ExportList){&export, 1, 1}, form, &bytes, &diagnostic), &diagnostic);
  assert_ok(file_replace(path, &(struct iovec){(void *)bytes.data, bytes.size}, 1, &diagnostic), &diagnostic);
}

static inline void emit_header(Arena *arena, Export export, HeaderForm form, const char *path) {
  Diagnostic diagnostic = {0};
  const char *text = backend_header(arena, (ExportList){&export, 1, 1}, form, "kernels", &diagnostic);
  assert_ok(text, &diagnostic);
  write_file(path, text);
}

/* Without a word on standard error. Returns the standard output. */
static inline const char *succeeds(Arena *arena, const char *command) {
  Finished finished = shell(arena, "%s", command);
  if (finished.status || *finished.err)
    test_fail("%s\nended with %d:\n%.3000s", command, finished.status, finished.err);
  return finished.out;
}

/* Writes call.c, which passes an array of Argument to the kernel through its header. */
static inline void write_caller(Arena *arena, const Function *function) {
  StringList arguments = {0};
  FOR_EACH (parameter, function->parameters) {
    bool by_value = parameter->kind == SYMBOL_VALUE;
    const char *number = scalar_is_float(parameter->type.scalar) ? "double" : "int64_t";
    size_t field = by_value ? offsetof(Argument, value) : offsetof(Argument, data);
    PUSH(arena, &arguments,
         arena_format(arena, "*(%s *)(p + %zu)", by_value ? number : "void *",
                      (size_t)parameter_index * sizeof(Argument) + field));
  }
  emit_header(arena, export_of(arena, function, NULL), HEADER_C, "kernel.h");
  write_file("call.c", arena_format(arena, "#include \"kernel.h\"\nvoid call(char *p) { %s(%s); }\n", function->name,
                                    strings_join(arena, arguments, ", ")));
}

/* The library stays open, as the OpenMP runtime that it brings must. Needs a FOLDER_TEST. */
static inline const Built *build_export(Arena *arena, Export export, Way way) {
  write_caller(arena, LAST(export.versions).code);
  const char *input = way == WAY_PORTABLE_OBJECT ? "kernel.o" : "kernel.c";
  emit_file(arena, export, way == WAY_PORTABLE_OBJECT ? OUTPUT_OBJECT : OUTPUT_C, input);
  static int libraries; /* dlopen would take an old name for the old library */
  const char *library = arena_format(arena, "./kernel%d.so", libraries++);
  const char *compiler = way == WAY_CLANG ? "clang-19" : "gcc -fopenmp";
  if (strings_equal(LAST(export.versions).cpu, "haswell")) /* inline assembly must suit either syntax */
    compiler = arena_format(arena, "%s -masm=intel", compiler);
  succeeds(arena, arena_format(arena, "%s -O2 -Wall -Wextra -fPIC -shared call.c %s -lgomp -lm -o %s", compiler, input,
                               library));
  void *handle = dlopen(library, RTLD_NOW);
  if (!handle)
    test_fail("%s", dlerror());
  Built *built = NEW(arena, Built);
  *(void **)&built->call = dlsym(handle, "call");
  return built;
}

/* C for AVX2 differs much from that for AVX-512, so a machine that has both runs both. */
static inline const char *cpu_of(Way way) {
#ifdef __x86_64__
  if (way == WAY_GCC_AVX2 && __builtin_cpu_supports("avx2"))
    return "haswell";
#endif
  return way == WAY_PORTABLE_OBJECT ? NULL : "native";
}

static inline const Built *build(Arena *arena, const Function *function, Way way) {
  if (way != WAY_JIT)
    return build_export(arena, export_of(arena, function, cpu_of(way)), way);
  Diagnostic diagnostic = {0};
  Built *built = NEW(arena, Built);
  built->compiled = jit_compile(arena, function, &diagnostic);
  assert_ok(built->compiled, &diagnostic);
  return built;
}

static inline bool run_built(const void *code, const Argument *arguments, Diagnostic *diagnostic) {
  const Built *built = code;
  if (built->compiled)
    return jit_call(built->compiled, arguments) || fail(diagnostic, FAILURE_MACHINE, NOWHERE, "no scratch memory");
  built->call(arguments);
  return true;
}

static inline void assert_every_way_close(Arena *arena, const char *text, const char *cases, double tolerance) {
  const Module *module = module_from(arena, text);
  FOR_EACH (constant, module->constants) /* as lowering would */
    ((Symbol *)constant)->contents = interpret_constant(arena, constant, &(Diagnostic){0});
  const Function *function = LAST(module->functions);
  for (Way way = 0; way < WAY_COUNT; way++)
    compare_runs(arena, function, function, run_built, build(arena, function, way), cases, tolerance);
}

static inline void assert_every_way(Arena *arena, const char *text, const char *cases) {
  assert_every_way_close(arena, text, cases, 0);
}
