#include "backends/exports.h"

#include "backends/c/names.h"
#include "backends/cpu.h"
#include "ir/build.h"
#include "ir/c/interface.h"
#include "ir/text.h"
#include "ir/walk.h"

bool exports_base(Arena *arena, ExportList exports, Cpu *base, Diagnostic *diagnostic) {
  const char *only = exports.count ? LAST(exports.items[0].versions).cpu : NULL;
  if (!cpu_describe(arena, only, base, diagnostic))
    return false;
  if (only)
    return true;
  bool native = false;
  Cpu cpu = *base;
  FOR_EACH (export, exports)
    FOR_EACH (version, export.versions) {
      if (version.cpu && !cpu_describe(arena, version.cpu, &cpu, diagnostic))
        return false;
      native |= version.cpu && cpu_is_native(&cpu);
    }
  *base = cpu_portable(native ? base : &cpu);
  return true;
}

/* Code generation may call these at a late stage, and so may the program that links the kernel. */
static bool is_library_name(Arena *arena, const char *name) {
  static const char *memory[] = {"memcpy",
                                 "memmove",
                                 "memset",
                                 "malloc",
                                 "calloc",
                                 "free",
                                 "sincos",
                                 "sincosf",
                                 "aligned_alloc",
                                 "memalign",
                                 "syscall",
                                 "abort",
                                 "perror",
                                 "omp_get_max_threads",
                                 "omp_get_thread_num"};
  for (Op op = OP_FMA; op < OP_RANDOM; op++)
    if (strings_equal(name, op_info(op)->spelling) ||
        strings_equal(name, arena_format(arena, "%sf", op_info(op)->spelling)))
      return true;
  return strings_find((StringList){memory, COUNT_OF(memory), 0}, name) >= 0;
}

bool export_refuse_name(const Export *export, Diagnostic *diagnostic) {
  return fail(diagnostic, FAILURE_INPUT, LAST(export->versions).code->location,
              "'%s' is also a function of the C library, and exporting the kernel would replace it; rename the kernel",
              export->name);
}

/* Two vendors' CPUs may have the same features, and still want different schedules. */
static Vendor vendor_of(ChoiceList choices, int index) {
  const Cpu *cpu = &choices.items[index].cpu;
  for (int i = index + 1; i < choices.count; i++) {
    const Choice *later = &choices.items[i];
    if (later->version.cpu && later->cpu.vector_bytes == cpu->vector_bytes && later->cpu.is_amd != cpu->is_amd &&
        later->cpu.instructions <= cpu->instructions)
      return cpu->is_amd ? VENDOR_AMD : VENDOR_OTHER;
  }
  return VENDOR_ANY;
}

bool export_choices(Arena *arena, const Export *export, const Cpu *base, ChoiceList *choices, Diagnostic *diagnostic) {
  if (!c_check_export_name(export->name, LAST(export->versions).code->location, diagnostic))
    return false;
  if (is_library_name(arena, export->name))
    return export_refuse_name(export, diagnostic);
  FOR_EACH (version, export->versions) {
    Choice choice = {.version = version, .cpu = *base, .last = version_index + 1 == export->versions.count};
    if (version.cpu && !cpu_describe(arena, version.cpu, &choice.cpu, diagnostic))
      return false;
    choice.condition = version.condition;
    FOR_EACH (assumption, version.code->assumptions)
      choice.condition = expr_join(arena, OP_AND, choice.condition, assumption);
    if (cpu_is_x86(&choice.cpu) == cpu_is_x86(base))
      PUSH(arena, choices, choice);
  }
  for (int i = 0; i < choices->count; i++) {
    Choice *choice = &choices->items[i];
    choice->vendor = choice->version.cpu ? vendor_of(*choices, i) : VENDOR_ANY;
    choice->tests_cpu = choice->cpu.instructions > base->instructions || choice->vendor != VENDOR_ANY;
  }
  return true;
}

bool export_needs_sizes(const Export *export) {
  FOR_EACH (version, export->versions)
    if (c_sizes_matter(version.code))
      return true;
  return false;
}

bool fallback_wants_cpu(Arena *arena, const Function *fallback, const Cpu *base, Cpu *cpu) {
  return block_has_op(fallback->body, OP_FMA) && base->instructions < ISA_AVX2 &&
         cpu_describe(arena, "x86-64-v3", cpu, &(Diagnostic){0});
}
