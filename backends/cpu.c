#include "backends/cpu.h"

#include "ir/text.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <string.h>

typedef struct {
  InstructionSet first; /* the least set that has it */
  const char *name;     /* NULL if it only says that the system saves some registers */
  FeatureWord word;
  int bit;
} Feature;

/* clang-format off */
static const Feature features[] = {
    {ISA_SSE4, "sse3", WORD_1_ECX, 0}, {ISA_SSE4, "ssse3", WORD_1_ECX, 9}, {ISA_SSE4, "sse4.1", WORD_1_ECX, 19},
    {ISA_SSE4, "sse4.2", WORD_1_ECX, 20}, {ISA_SSE4, "popcnt", WORD_1_ECX, 23},

    {ISA_AVX, "avx", WORD_1_ECX, 28}, {ISA_AVX, NULL, WORD_XCR0, 1}, {ISA_AVX, NULL, WORD_XCR0, 2},

    {ISA_AVX2, "avx2", WORD_7_EBX, 5}, {ISA_AVX2, "fma", WORD_1_ECX, 12}, {ISA_AVX2, "bmi", WORD_7_EBX, 3},
    {ISA_AVX2, "bmi2", WORD_7_EBX, 8}, {ISA_AVX2, "f16c", WORD_1_ECX, 29}, {ISA_AVX2, "lzcnt", WORD_EXTENDED_ECX, 5},

    {ISA_AVX512, "avx512f", WORD_7_EBX, 16}, {ISA_AVX512, "avx512dq", WORD_7_EBX, 17},
    {ISA_AVX512, "avx512cd", WORD_7_EBX, 28}, {ISA_AVX512, "avx512bw", WORD_7_EBX, 30},
    {ISA_AVX512, "avx512vl", WORD_7_EBX, 31},
    {ISA_AVX512, NULL, WORD_XCR0, 5}, {ISA_AVX512, NULL, WORD_XCR0, 6}, {ISA_AVX512, NULL, WORD_XCR0, 7},

    {ISA_AVX512_VNNI, "avx512vnni", WORD_7_ECX, 11}, {ISA_AVX512_VNNI, "avx512vbmi", WORD_7_ECX, 1},
    {ISA_AVX512_VNNI, "avx512vbmi2", WORD_7_ECX, 6},
};
/* clang-format on */

typedef struct {
  InstructionSet instructions;
  bool is_amd;
  const char *names[16];
} Family;

/* The first name of an instruction set's first family stands for any CPU that has the set. */
static const Family families[] = {
    {ISA_SSE2, false, {"x86-64", "nocona", "core2", "penryn", "bonnell"}},
    {ISA_SSE2, true, {"k8", "amdfam10", "btver1"}},
    {ISA_SSE4, false, {"x86-64-v2", "nehalem", "westmere", "silvermont", "goldmont", "goldmont-plus", "tremont"}},
    {ISA_AVX, false, {"sandybridge", "ivybridge"}},
    {ISA_AVX, true, {"btver2", "bdver1", "bdver2", "bdver3"}},
    {ISA_AVX2,
     false,
     {"x86-64-v3", "haswell", "broadwell", "skylake", "alderlake", "raptorlake", "meteorlake", "arrowlake",
      "arrowlake-s", "lunarlake", "pantherlake", "gracemont", "sierraforest", "grandridge", "clearwaterforest"}},
    {ISA_AVX2, true, {"bdver4", "znver1", "znver2", "znver3"}},
    {ISA_AVX512, false, {"x86-64-v4", "skylake-avx512", "cascadelake", "cooperlake", "cannonlake"}},
    {ISA_AVX512_VNNI,
     false,
     {"icelake-server", "icelake-client", "rocketlake", "tigerlake", "sapphirerapids", "emeraldrapids", "graniterapids",
      "graniterapids-d"}},
    {ISA_AVX512_VNNI, true, {"znver4", "znver5"}},
    {ISA_NEON,
     false,
     {"aarch64", "neoverse-n1", "neoverse-n2", "neoverse-n3", "neoverse-v1", "neoverse-v2", "neoverse-v3", "a64fx",
      "thunderx2t99", "tsv110", "ampere1", "ampere1a", "ampere1b"}},
    {ISA_NEON,
     false,
     {"cortex-a53", "cortex-a55", "cortex-a57", "cortex-a72", "cortex-a76", "cortex-a78", "cortex-a710", "cortex-x1",
      "cortex-x2", "cortex-x3", "cortex-x4", "apple-m1", "apple-m2", "apple-m3", "apple-m4"}},
};

#ifdef __aarch64__
static const bool host_is_x86 = false;
#else
static const bool host_is_x86 = true;
#endif

static bool set_has(InstructionSet instructions, const Feature *feature) {
  return instructions != ISA_NEON && feature->first <= instructions;
}

uint32_t cpu_required_bits(InstructionSet instructions, FeatureWord word) {
  uint32_t bits = 0;
  for (int i = 0; i < COUNT_OF(features); i++)
    if (set_has(instructions, &features[i]) && features[i].word == word)
      bits |= UINT32_C(1) << features[i].bit;
  return bits;
}

StringList cpu_features(Arena *arena, InstructionSet instructions) {
  StringList names = {0};
  for (int i = 0; i < COUNT_OF(features); i++)
    if (set_has(instructions, &features[i]) && features[i].name)
      PUSH(arena, &names, features[i].name);
  return names;
}

static Cpu member(const Family *family, const char *name) {
  InstructionSet set = family->instructions;
  bool wide = set == ISA_AVX512 || set == ISA_AVX512_VNNI;
  int narrow_bytes = set == ISA_AVX || set == ISA_AVX2 ? 32 : 16;
  return (Cpu){.name = name,
               .vector_bytes = wide ? 64 : narrow_bytes,
               .vector_registers = wide || set == ISA_NEON ? 32 : 16,
               .has_masks = wide,
               .instructions = set,
               .is_amd = family->is_amd};
}

static Cpu generic(InstructionSet instructions) {
  const Family *family = families;
  while (family->instructions != instructions)
    family++;
  return member(family, family->names[0]);
}

/* Also lists the names that it passes. */
static bool find(Arena *arena, const char *name, Cpu *cpu, StringList *passed) {
  for (int i = 0; i < COUNT_OF(families); i++)
    for (const char *const *known = families[i].names; *known; known++) {
      if (strings_equal(*known, name)) {
        *cpu = member(&families[i], *known);
        return true;
      }
      PUSH(arena, passed, *known);
    }
  return false;
}

static InstructionSet host_instructions(Arena *arena) {
  if (!host_is_x86)
    return ISA_NEON;
  char *reported = LLVMGetHostCPUFeatures();
  const char *list = arena_format(arena, "%s,", reported);
  LLVMDisposeMessage(reported);
  for (int i = 0; i < COUNT_OF(features); i++)
    if (features[i].name && !strstr(list, arena_format(arena, "+%s,", features[i].name)))
      return features[i].first - 1;
  return ISA_AVX512_VNNI;
}

/* A virtual machine may hide features that the host's name promises. */
static Cpu host(Arena *arena) {
  InstructionSet instructions = host_instructions(arena);
  char *name = LLVMGetHostCPUName();
  Cpu cpu;
  bool known = find(arena, name, &cpu, &(StringList){0});
  LLVMDisposeMessage(name);
  return known && cpu.instructions == instructions ? cpu : generic(instructions);
}

bool cpu_describe(Arena *arena, const char *name, Cpu *cpu, Diagnostic *diagnostic) {
  if (!name || strings_equal(name, "native")) {
    *cpu = host(arena);
    return true;
  }
  StringList known = {0};
  if (find(arena, name, cpu, &known))
    return true;
  const char *nearest = strings_nearest(known, name);
  return fail(diagnostic, FAILURE_INPUT, NOWHERE,
              "unknown CPU '%s'%s; use a name such as znver4, sapphirerapids or neoverse-v2, or a class: x86-64, "
              "x86-64-v2, x86-64-v3, x86-64-v4 or aarch64",
              name, nearest ? arena_format(arena, " (did you mean '%s'?)", nearest) : "");
}

bool cpu_is_x86(const Cpu *cpu) {
  return cpu->instructions != ISA_NEON;
}

Cpu cpu_portable(const Cpu *cpu) {
  return generic(cpu_is_x86(cpu) ? ISA_SSE2 : ISA_NEON);
}

bool cpu_is_native(const Cpu *cpu) {
  return cpu_is_x86(cpu) == host_is_x86;
}

bool cpu_has_vector_math(const Cpu *cpu, Op op) {
  return cpu_is_x86(cpu) && op >= OP_EXP && op <= OP_ERFC;
}

const char *cpu_vector_math(Arena *arena, const Cpu *cpu, Op op, Type type) {
  int bytes = type.lanes * scalar_bytes(type.scalar);
  const char *registers = bytes == 16 ? "b" : "e";
  if (bytes == 32)
    registers = cpu->instructions == ISA_AVX ? "c" : "d";
  return arena_format(arena, "_ZGV%sN%d%.*s_%s%s", registers, type.lanes, op_info(op)->arity, "vv",
                      op_info(op)->spelling, type.scalar == SCALAR_F32 ? "f" : "");
}
