/* From STAGE_REALISED IR to machine code. */
#pragma once

#include "ir/arguments.h"

/* What generated code may use. Within an architecture, each holds those before it. */
typedef enum { ISA_SSE2, ISA_SSE4, ISA_AVX, ISA_AVX2, ISA_AVX512, ISA_AVX512_VNNI, ISA_NEON } InstructionSet;

typedef struct {
  const char *name; /* LLVM's */
  int vector_bytes, vector_registers;
  bool has_masks; /* masked loads and stores cost no more than plain ones */
  InstructionSet instructions;
  bool is_amd;
} Cpu;

/* NULL names the host. Fails on a name that is not in the table of cpu.c. */
bool cpu_describe(Arena *arena, const char *name, Cpu *cpu, Diagnostic *diagnostic);

typedef struct Compiled Compiled;

/* Compiles for the host, into this process. The code dies with the arena. Nobody tests the function's assumptions. */
const Compiled *jit_compile(Arena *arena, const Function *function, Diagnostic *diagnostic);
/* Seeds random(), for `setup`. It gives the same numbers as the interpreter's. */
void jit_seed(const Compiled *compiled, uint64_t seed);
/* A statement, for jit_compile only, that stores the monotonic clock in `*moment`, a struct timespec. */
const Stmt *jit_read_clock(Arena *arena, void *moment);
/* False if the code could not get its scratch memory, and so ran nothing. */
bool jit_call(const Compiled *compiled, const Argument *arguments);

/* One way to run a kernel. */
typedef struct {
  const Function *code;  /* all versions share their parameter symbols */
  const char *cpu;       /* NULL for portable code */
  const Expr *condition; /* on the parameters; NULL for none */
  const char *gpu;       /* for code with launches, such as sm_90; NULL for any. It declines where no GPU is usable */
  const char *only_on; /* if set, it declines on a GPU of another model, or older than an architecture such as sm_90 */
} Version;
typedef LIST(Version) VersionList;

/* An exported function. It runs the first version whose CPU features, condition and assumptions hold and whose scratch
 * memory can be had. The last version has no condition and no assumptions, and runs whatever the CPU.
 * If the arrays live on the GPU, every version's do. The function then also takes a stream, and returns a status. */
typedef struct {
  const char *name;
  VersionList versions;
} Export;
typedef LIST(Export) ExportList;

typedef enum { OUTPUT_OBJECT, OUTPUT_SHARED, OUTPUT_LLVM, OUTPUT_ASSEMBLY, OUTPUT_C, OUTPUT_PTX } OutputForm;

typedef struct {
  const void *data;
  size_t size;
} Bytes;

/* The contents of the output file. They depend on nothing but the arguments. */
bool backend_emit(Arena *arena, ExportList exports, OutputForm form, Bytes *bytes, Diagnostic *diagnostic);

typedef enum { HEADER_C, HEADER_FORTRAN } HeaderForm;

/* Declares the exports for C and C++, or for Fortran. `name`, the file's stem, names the module. */
const char *backend_header(Arena *arena, ExportList exports, HeaderForm form, const char *name, Diagnostic *diagnostic);
