/* What the outputs share: which versions go in, and what each asks of the CPU. */
#pragma once

#include "backends/backend.h"

typedef enum { VENDOR_ANY, VENDOR_AMD, VENDOR_OTHER } Vendor;

/* A version, and the tests that stand before it. */
typedef struct {
  Version version;
  Cpu cpu;
  bool tests_cpu; /* for `cpu.instructions`, and for the vendor */
  Vendor vendor;
  const Expr *condition; /* with the assumptions; NULL for none */
  bool last;
} Choice;
typedef LIST(Choice) ChoiceList;

/* The least CPU that the output runs on: the last version's if it names one, else the least of an architecture that
 * some version names, by preference the host's. */
bool exports_base(Arena *arena, ExportList exports, Cpu *base, Diagnostic *diagnostic);
/* Leaves out the versions for other architectures. Fails on a name that a library's function has, or that C cannot
 * spell. */
bool export_choices(Arena *arena, const Export *export, const Cpu *base, ChoiceList *choices, Diagnostic *diagnostic);
/* For a kernel from C: whether c_sizes_matter for any version. */
bool export_needs_sizes(const Export *export);
/* For a kernel from C: whether its fallback needs a second copy, for `cpu`, as `base` would call libm for each FMA. */
bool fallback_wants_cpu(Arena *arena, const Function *fallback, const Cpu *base, Cpu *cpu);
bool export_refuse_name(const Export *export, Diagnostic *diagnostic);

/* Generated code keeps one word about its CPU: this, plus 1 on an AMD. It is never 0. */
static inline int cpu_word(InstructionSet instructions) {
  return 2 * ((int)instructions + 1);
}

/* llvm/export.c: for OUTPUT_SHARED, the object to link. */
bool emit_with_llvm(Arena *arena, ExportList exports, const Cpu *base, OutputForm form, Bytes *bytes,
                    Diagnostic *diagnostic);
/* c/file.c */
bool emit_c(Arena *arena, ExportList exports, const Cpu *base, Bytes *bytes, Diagnostic *diagnostic);
/* link.c: replaces an object by a shared library. */
bool link_shared(Arena *arena, const Cpu *base, Bytes *bytes, Diagnostic *diagnostic);
