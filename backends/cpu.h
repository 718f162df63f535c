/* Code for a CPU is tuned by its name, but uses only the features of its instruction set. Those are listed here, and
 * not left to LLVM, so that the entry of an exported function can test every one. */
#pragma once

#include "backends/backend.h"

/* The registers in which cpuid and xgetbv report features. */
typedef enum { WORD_1_ECX, WORD_7_EBX, WORD_7_ECX, WORD_EXTENDED_ECX, WORD_XCR0, WORD_COUNT } FeatureWord;

enum { OSXSAVE_BIT = 27, AMD_SIGNATURE = 0x68747541 };
#define EXTENDED_LEAF 0x80000001U

/* The bits of the word that an x86 instruction set needs. */
uint32_t cpu_required_bits(InstructionSet instructions, FeatureWord word);
/* The names of its features, as LLVM and gcc spell them. */
StringList cpu_features(Arena *arena, InstructionSet instructions);

bool cpu_is_x86(const Cpu *cpu);
/* What every CPU of the same architecture can run. */
Cpu cpu_portable(const Cpu *cpu);
bool cpu_is_native(const Cpu *cpu); /* of this program's own architecture */

/* Whether glibc's libmvec has the operation, and its name there. The type fills a register of 16, 32 or 64 bytes. */
bool cpu_has_vector_math(const Cpu *cpu, Op op);
const char *cpu_vector_math(Arena *arena, const Cpu *cpu, Op op, Type type);
