/* The exported functions. Each version is optimised in a module of its own, since each has its own pipeline, and is
 * then linked in beside the function that picks among them. */
#include "backends/exports.h"
#include "backends/gpu/host.h"
#include "backends/llvm/lowering.h"

#include <dlfcn.h>

static void test_cpu(Lowering *lowering, const Choice *choice, LLVMBasicBlockRef next) {
  emit_guard(lowering, emit_cpu_has(lowering, choice->cpu.instructions), next);
  if (choice->vendor == VENDOR_ANY)
    return;
  LLVMValueRef amd = emit_cpu_is_amd(lowering);
  emit_guard(lowering, choice->vendor == VENDOR_AMD ? amd : LLVMBuildNot(lowering->builder, amd, ""), next);
}

static void try_version(Lowering *lowering, const Choice *choice, const char *name) {
  Unit *unit = lowering->unit;
  LLVMBasicBlockRef next = emit_block(lowering, "next");
  if (choice->tests_cpu)
    test_cpu(lowering, choice, next);
  if (choice->condition)
    emit_guard(lowering, lower_expr(lowering, choice->condition), next);
  LLVMValueRef *arguments = NEW_ARRAY(unit->arena, LLVMValueRef, LLVMCountParams(lowering->function));
  LLVMGetParams(lowering->function, arguments);
  LLVMValueRef version =
      LLVMAddFunction(unit->module, name, version_type(unit, lowering->source, unit_type(unit, TYPE_BOOL)));
  emit_guard(lowering, emit_call(lowering, version, arguments), next);
  LLVMBuildRetVoid(lowering->builder);
  LLVMPositionBuilderAtEnd(lowering->builder, next);
}

/* Defines `void kernel.NAME(parameters)`, and compiles its versions into new units. A narrow parameter has no
 * extension attribute, so nothing is assumed of the upper bits of its register. */
static LLVMValueRef define_dispatcher(Unit *unit, const Export *export, UnitList *versions) {
  Arena *arena = unit->arena;
  ChoiceList choices = {0};
  if (!export_choices(arena, export, unit->cpu, &choices, unit->diagnostic))
    return NULL;
  Function *tests = CLONE(arena, Function, LAST(export->versions).code);
  tests->fp = FP_STRICT;
  const char *name = arena_format(arena, "kernel.%s", export->name);
  Lowering *lowering = version_begin(unit, tests, name, LLVMVoidTypeInContext(unit->context));
  FOR_EACH (choice, choices) {
    VersionOptions options = {.name = arena_format(arena, "%s.%d.%s", name, choice_index, choice.cpu.name),
                              .gpu = choice.version.gpu,
                              .only_on = choice.version.only_on,
                              .last = choice.last};
    Unit *version = unit_for_cpu(arena, unit, &choice.cpu, unit->diagnostic);
    if (!version || !compile_version(version, choice.version.code, options))
      return NULL;
    PUSH(arena, versions, version);
    try_version(lowering, &choice, options.name);
  }
  LLVMBuildRetVoid(lowering->builder);
  return lowering->function;
}

/* `section` is .init_array or .fini_array. */
static void run_from(Unit *unit, const char *section, LLVMValueRef function) {
  LLVMValueRef entry =
      LLVMAddGlobal(unit->module, LLVMTypeOf(function), arena_format(unit->arena, "nestune%s", section));
  LLVMSetInitializer(entry, function);
  LLVMSetSection(entry, section);
  LLVMSetAlignment(entry, 8);
}

/* libgomp's idle threads would crash if closing our library unloaded it. */
static LLVMValueRef define_pinning(Unit *unit) {
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit->context), NULL, 0, false);
  Lowering *lowering = lowering_begin(unit, NULL, "nestune.pin.runtime", type);
  LLVMValueRef arguments[] = {LLVMBuildGlobalString(lowering->builder, "libgomp.so.1", "nestune.runtime.name"),
                              llvm_integer(lowering, SCALAR_TYPE(SCALAR_I32), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)};
  emit_external(lowering, "dlopen", llvm_pointer(lowering), arguments, 2);
  LLVMBuildRetVoid(lowering->builder);
  return lowering->function;
}

static void hide(LLVMValueRef global) {
  bool users = LLVMGetLinkage(global) == LLVMWeakAnyLinkage && LLVMGetVisibility(global) == LLVMDefaultVisibility;
  if (LLVMIsDeclaration(global) || LLVMGetLinkage(global) == LLVMPrivateLinkage || users)
    return;
  LLVMSetVisibility(global, LLVMDefaultVisibility);
  LLVMSetLinkage(global, LLVMInternalLinkage);
}

/* Only now do the entries get their names, when it is known what the code calls. */
static bool publish(Unit *unit, ExportList exports, LLVMValueRef *entries) {
  for (LLVMValueRef global = LLVMGetFirstGlobal(unit->module); global; global = LLVMGetNextGlobal(global))
    hide(global);
  for (LLVMValueRef function = LLVMGetFirstFunction(unit->module); function; function = LLVMGetNextFunction(function))
    hide(function);
  FOR_EACH (export, exports) {
    LLVMValueRef entry = entries[export_index];
    if (LLVMGetNamedFunction(unit->module, export.name))
      return export_refuse_name(&export, unit->diagnostic);
    llvm_name(entry, export.name);
    LLVMSetLinkage(entry, LLVMExternalLinkage);
  }
  return true;
}

bool emit_with_llvm(Arena *arena, ExportList exports, const Cpu *base, OutputForm form, Bytes *bytes,
                    Diagnostic *diagnostic) {
  Unit *unit = unit_for_cpu(arena, NULL, base, diagnostic);
  if (!unit)
    return false;
  UnitList versions = {0};
  LLVMValueRef *entries = NEW_ARRAY(arena, LLVMValueRef, exports.count);
  FOR_EACH (export, exports) {
    bool resident = gpu_is_resident(LAST(export.versions).code);
    LLVMValueRef entry = (resident ? gpu_define_resident : define_dispatcher)(unit, &export, &versions);
    if (entry && !resident && LAST(export.versions).code->interface)
      entry = define_c_entry(unit, &export, entry, &versions);
    if (!entry)
      return false;
    entries[export_index] = entry;
  }
  if (!unit_optimise(unit, "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)"))
    return false;
  FOR_EACH (version, versions)
    if (!unit_link(unit, version))
      return false;
  LLVMValueRef destructor = scratch_destructor(unit);
  if (destructor)
    run_from(unit, ".fini_array", destructor);
  if (form == OUTPUT_SHARED && unit_calls(unit, "GOMP_"))
    run_from(unit, ".init_array", define_pinning(unit));
  return publish(unit, exports, entries) && unit_emit(unit, form == OUTPUT_SHARED ? OUTPUT_OBJECT : form, bytes);
}
