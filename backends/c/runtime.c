/* The few functions that C output carries with it. They do what detect.c, parallel.c and variable.c in llvm/ emit. */
#include "backends/c/writer.h"
#include "backends/cpu.h"
#include "backends/exports.h"

const char *runtime_cpu_word(CText *file) {
  Text tests = {.arena = file->arena};
  for (InstructionSet set = ISA_SSE4; set < ISA_NEON; set++) {
    text_append(&tests, "      {%d", cpu_word(set));
    for (FeatureWord word = 0; word < WORD_COUNT; word++)
      text_append(&tests, ", 0x%x", cpu_required_bits(set, word));
    text_append(&tests, "},\n");
  }
  return file_declare(file, "nestune_cpu",
                      "\n#ifdef __x86_64__\n"
                      "/* An even number that grows with the CPU's instruction set, plus 1 on an AMD. */\n"
                      "static unsigned nestune_cpu(void) {\n"
                      "  static const unsigned leaves[] = {0, 1, 7, 0x%x}, sets[][6] = {\n%s  };\n"
                      "  static unsigned known;\n"
                      "  unsigned word = __atomic_load_n(&known, __ATOMIC_RELAXED), a[4], b[4], c[4], d, saved = 0;\n"
                      "  if (word)\n    return word;\n"
                      "  for (int i = 0; i < 4; i++)\n"
                      "    __asm__ volatile(\"cpuid\" : \"=a\"(a[i]), \"=b\"(b[i]), \"=c\"(c[i]), \"=d\"(d) : "
                      "\"0\"(leaves[i]), \"2\"(0));\n"
                      "  if (c[1] >> %d & 1)\n"
                      "    __asm__ volatile(\"xgetbv\" : \"=a\"(saved), \"=d\"(d) : \"c\"(0));\n"
                      "  const unsigned has[] = {c[1], a[0] >= 7 ? b[2] : 0, a[0] >= 7 ? c[2] : 0, c[3], saved};\n"
                      "  word = %d;\n"
                      "  for (unsigned set = 0; set < sizeof sets / sizeof *sets; set++) {\n"
                      "    unsigned missing = 0;\n"
                      "    for (int i = 0; i < 5; i++)\n      missing |= sets[set][i + 1] & ~has[i];\n"
                      "    word = missing ? word : sets[set][0];\n  }\n"
                      "  word += b[0] == 0x%x;\n"
                      "  __atomic_store_n(&known, word, __ATOMIC_RELAXED);\n"
                      "  return word;\n}\n#endif\n\n",
                      EXTENDED_LEAF, text_string(&tests), OSXSAVE_BIT, cpu_word(ISA_SSE2), AMD_SIGNATURE);
}

const char *runtime_openmp(CText *file, const char *name, int alone) {
  const char *alias = arena_format(file->arena, "nestune_%s", name);
  return file_declare(file, alias,
                      "#ifdef _OPENMP\nextern int %s(void) __asm__(\"%s\");\n#else\n#define %s() %d\n#endif\n", alias,
                      name, alias, alone);
}

/* Inlined, it makes clang spill registers in the loops that follow. */
const char *runtime_share(CText *file) {
  const char *thread = runtime_openmp(file, "omp_get_thread_num", 0);
  const char *team = runtime_openmp(file, "omp_get_num_threads", 1);
  return file_declare(file, "nestune_share",
                      "\n/* Where this thread's part of first .. end starts or, with `next`, the next thread's. */\n"
                      "static __attribute__((noinline)) long nestune_share(long first, long end, int next) {\n"
                      "  unsigned long thread = %s() + next, team = %s();\n"
                      "  unsigned long trips = end > first ? (unsigned long)end - first : 0, spare = trips %% team;\n"
                      "  return first + thread * (trips / team) + (thread < spare ? thread : spare);\n}\n\n",
                      thread, team);
}

const char *runtime_size(CText *file) {
  file_declare(file, "nestune_room",
               "#define nestune_room(bytes) (((bytes) + %d) & -%dul) /* with a gap before the next array */\n"
               "#define nestune_most(a, b) __extension__({ unsigned long a_ = (a), b_ = (b); a_ > b_ ? a_ : b_; })\n",
               SCRATCH_GAP + SCRATCH_ALIGNMENT - 1, SCRATCH_ALIGNMENT);
  return file_declare(
      file, "nestune_times",
      "\n/* Saturates, at a size that cannot be allocated. */\n"
      "static inline unsigned long nestune_times(unsigned long bytes, long extent) {\n"
      "  __extension__ unsigned __int128 product = (unsigned __int128)bytes * (extent > 0 ? extent : 0);\n"
      "  return product < 1ul << %d ? (unsigned long)product : 1ul << %d;\n}\n\n",
      TOO_MANY_BYTES_LOG2, TOO_MANY_BYTES_LOG2);
}

const char *runtime_out_of_memory(CText *file) {
  const char *perror = file_import(file, "void", "perror", "const char *");
  return file_declare(file, "nestune_out_of_memory",
                      "\nstatic __attribute__((noreturn)) void nestune_out_of_memory(void) {\n"
                      "  %s(\"" OUT_OF_MEMORY_MESSAGE "\");\n  __builtin_abort();\n}\n\n",
                      perror);
}

const char *runtime_free(CText *file) {
  return file_import(file, "void", "free", "void *");
}

static const char *import_allocator(CText *file) {
  runtime_size(file);
  return file_import(file, "__attribute__((malloc)) void *", "aligned_alloc", "unsigned long, unsigned long");
}

const char *runtime_allocate(CText *file) {
  const char *allocator = import_allocator(file), *failure = runtime_out_of_memory(file);
  return file_declare(file, "nestune_allocate",
                      "\nstatic void *nestune_allocate(unsigned long bytes) {\n"
                      "  void *array = %s(%d, nestune_room(bytes));\n"
                      "  if (!array)\n    %s();\n  return array;\n}\n\n",
                      allocator, SCRATCH_ALIGNMENT, failure);
}

const char *runtime_scratch(CText *file) {
  const char *allocator = import_allocator(file);
  runtime_free(file);
  return file_declare(
      file, "nestune_acquire",
      "\n/* One block of scratch memory is kept between calls, which then fault no pages. It starts with its size. */\n"
      "static unsigned long *nestune_kept;\n\n"
      "static void *nestune_acquire(unsigned long bytes) {\n"
      "  unsigned long *block = __atomic_exchange_n(&nestune_kept, 0, __ATOMIC_ACQ_REL);\n"
      "  if (block && *block >= bytes)\n    return block;\n"
      "  nestune_free(block);\n"
      "  if ((block = %s(%d, bytes)))\n    *block = bytes;\n"
      "  return block;\n}\n\n"
      "static void nestune_release(void *scratch) {\n"
      "  unsigned long *block = scratch;\n"
      "  nestune_free(block && *block > %d ? block : __atomic_exchange_n(&nestune_kept, block, "
      "__ATOMIC_ACQ_REL));\n}\n\n"
      "static __attribute__((destructor)) void nestune_unload(void) { nestune_release(0); }\n\n",
      allocator, SCRATCH_ALIGNMENT, SCRATCH_KEPT_BYTES);
}
