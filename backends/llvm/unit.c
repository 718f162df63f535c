/* LLVM's contexts, modules and target machines. */
#include "backends/cpu.h"
#include "backends/llvm/lowering.h"
#include "ir/text.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

#define REGISTER_TARGET(name)         \
  LLVMInitialize##name##TargetInfo(); \
  LLVMInitialize##name##Target();     \
  LLVMInitialize##name##TargetMC();   \
  LLVMInitialize##name##AsmPrinter()

/* Naming each target lets a static link leave out the others. */
static void register_targets(void) {
  REGISTER_TARGET(X86);
  REGISTER_TARGET(AArch64);
  REGISTER_TARGET(NVPTX);
  LLVMInitializeX86AsmParser(); /* for cpuid */
}

static void dispose_context(void *context) {
  LLVMContextDispose(context);
}

static void dispose_machine(void *machine) {
  LLVMDisposeTargetMachine(machine);
}

static bool fail_with_message(Diagnostic *diagnostic, const char *what, char *message) {
  fail(diagnostic, FAILURE_INTERNAL, NOWHERE, "%s: %s", what, message);
  LLVMDisposeMessage(message);
  return false;
}

bool llvm_succeeded(LLVMErrorRef error, Diagnostic *diagnostic) {
  if (!error)
    return true;
  char *message = LLVMGetErrorMessage(error);
  fail(diagnostic, FAILURE_INTERNAL, NOWHERE, "LLVM failed: %s", message);
  LLVMDisposeErrorMessage(message);
  return false;
}

Unit *unit_create(Arena *arena, const Unit *sibling, const char *triple, const char *processor, const char *features,
                  Diagnostic *diagnostic) {
  register_targets();
  LLVMTargetRef target;
  char *message;
  if (LLVMGetTargetFromTriple(triple, &target, &message)) {
    fail_with_message(diagnostic, "LLVM lacks a target", message);
    return NULL;
  }
  Unit *unit = NEW(arena, Unit);
  *unit = (Unit){.arena = arena, .diagnostic = diagnostic};
  unit->context = sibling ? sibling->context : LLVMContextCreate();
  if (!sibling)
    arena_defer(arena, dispose_context, unit->context); /* with its modules */
  unit->machine = LLVMCreateTargetMachine(target, triple, processor, features, LLVMCodeGenLevelAggressive, LLVMRelocPIC,
                                          LLVMCodeModelDefault);
  arena_defer(arena, dispose_machine, unit->machine);
  unit->module = LLVMModuleCreateWithNameInContext("nestune", unit->context);
  LLVMSetTarget(unit->module, triple);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(unit->machine);
  LLVMSetModuleDataLayout(unit->module, layout);
  LLVMDisposeTargetData(layout);
  return unit;
}

/* The machine is the architecture's least. Each function names its own CPU, so one module can hold several. */
Unit *unit_for_cpu(Arena *arena, const Unit *sibling, const Cpu *cpu, Diagnostic *diagnostic) {
  bool x86 = cpu_is_x86(cpu);
  Unit *unit = unit_create(arena, sibling, x86 ? "x86_64-pc-linux-gnu" : "aarch64-unknown-linux-gnu",
                           x86 ? "x86-64" : "generic", "", diagnostic);
  if (unit)
    unit->cpu = CLONE(arena, Cpu, cpu);
  return unit;
}

bool unit_optimise(Unit *unit, const char *passes) {
  if (unit->failed)
    return false;
  char *message;
  if (LLVMVerifyModule(unit->module, LLVMReturnStatusAction, &message))
    return fail_with_message(unit->diagnostic, "generated invalid LLVM IR", message);
  LLVMDisposeMessage(message);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetSLPVectorization(options, true);
  LLVMErrorRef error = LLVMRunPasses(unit->module, passes, unit->machine, options);
  LLVMDisposePassBuilderOptions(options);
  return llvm_succeeded(error, unit->diagnostic);
}

bool unit_link(Unit *unit, Unit *sibling) {
  bool failed = LLVMLinkModules2(unit->module, sibling->module);
  sibling->module = NULL;
  return !failed || fail(unit->diagnostic, FAILURE_INTERNAL, NOWHERE, "LLVM could not link two modules");
}

static Bytes keep(Arena *arena, const char *data, size_t size) {
  return (Bytes){memcpy(arena_allocate(arena, size + 1), data, size), size};
}

bool unit_emit(Unit *unit, OutputForm form, Bytes *bytes) {
  if (form == OUTPUT_LLVM) {
    char *text = LLVMPrintModuleToString(unit->module);
    *bytes = keep(unit->arena, text, strlen(text));
    LLVMDisposeMessage(text);
    return true;
  }
  char *message;
  LLVMMemoryBufferRef buffer;
  LLVMCodeGenFileType type = form == OUTPUT_ASSEMBLY ? LLVMAssemblyFile : LLVMObjectFile;
  if (LLVMTargetMachineEmitToMemoryBuffer(unit->machine, unit->module, type, &message, &buffer))
    return fail_with_message(unit->diagnostic, "LLVM could not generate code", message);
  *bytes = keep(unit->arena, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMemoryBuffer(buffer);
  return true;
}

bool unit_calls(const Unit *unit, const char *prefix) {
  for (LLVMValueRef function = LLVMGetFirstFunction(unit->module); function; function = LLVMGetNextFunction(function))
    if (LLVMIsDeclaration(function) && LLVMGetFirstUse(function) &&
        !strncmp(llvm_name_of(function), prefix, strlen(prefix)))
      return true;
  return false;
}
