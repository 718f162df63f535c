/* Links bitcode into a unit: our own runtime, which this file embeds, and libdevice. */
#include "backends/gpu/kernels.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <string.h>

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "runtime_bitcode: .incbin \"runtime.bc\"\n"
        "runtime_bitcode_end:\n"
        ".popsection");
extern const char runtime_bitcode[] __attribute__((visibility("hidden")));
extern const char runtime_bitcode_end[] __attribute__((visibility("hidden")));

/* Without a handler LLVM ends the process. The caller reports the failure. */
static void ignore_diagnostic(LLVMDiagnosticInfoRef information, void *context) {
  (void)information;
  (void)context;
}

static void adopt(const Unit *unit, LLVMModuleRef module) {
  static const char *const attributes[] = {"target-cpu", "target-features", "tune-cpu", "frame-pointer"};
  LLVMSetTarget(module, LLVMGetTarget(unit->module));
  LLVMSetDataLayout(module, LLVMGetDataLayoutStr(unit->module));
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
    for (int i = 0; i < COUNT_OF(attributes); i++)
      LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, attributes[i],
                                       (unsigned)strlen(attributes[i]));
    /* The linker takes such a function only if something calls it. */
    if (!LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage)
      LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);
  }
}

bool link_bitcode(Unit *unit, LLVMMemoryBufferRef bitcode) {
  LLVMDiagnosticHandler handler = LLVMContextGetDiagnosticHandler(unit->context);
  void *handler_context = LLVMContextGetDiagnosticContext(unit->context);
  LLVMContextSetDiagnosticHandler(unit->context, ignore_diagnostic, NULL);
  LLVMModuleRef module;
  bool linked = !LLVMGetBitcodeModuleInContext2(unit->context, bitcode, &module);
  if (linked) {
    adopt(unit, module);
    linked = !LLVMLinkModules2(unit->module, module);
  }
  LLVMContextSetDiagnosticHandler(unit->context, handler, handler_context);
  for (LLVMValueRef function = LLVMGetFirstFunction(unit->module); function; function = LLVMGetNextFunction(function))
    if (LLVMGetLinkage(function) == LLVMLinkOnceODRLinkage)
      LLVMSetLinkage(function, LLVMInternalLinkage);
  return linked;
}

bool link_runtime(Unit *unit) {
  size_t size = (size_t)((uintptr_t)runtime_bitcode_end - (uintptr_t)runtime_bitcode);
  return link_bitcode(unit, LLVMCreateMemoryBufferWithMemoryRange(runtime_bitcode, size, "runtime", false)) ||
         fail(unit->diagnostic, FAILURE_INTERNAL, NOWHERE,
              "LLVM cannot read the GPU runtime's bitcode; build with the clang of the same LLVM");
}
