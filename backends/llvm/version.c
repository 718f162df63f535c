/* One version of a kernel: an entry that gets the scratch memory, and a body that sees every array as noalias. */
#include "backends/dense.h"
#include "backends/gpu/host.h"
#include "backends/llvm/lowering.h"
#include "backends/storage.h"

#include <string.h>

#define COMBINE "instcombine<no-verify-fixpoint>"
#define TIDY "sroa,early-cse<memssa>," COMBINE ",simplifycfg,loop-mssa(licm)"

/* Scheduled loops are already what they should be, and compile time bounds the search. */
static const char scheduled_passes[] = "function(" TIDY ",simplifycfg)";
static const char mixed_passes[] =
    "function(" TIDY ",loop-mssa(simple-loop-unswitch<nontrivial>),simplifycfg,loop(loop-idiom,indvars,loop-deletion,"
    "loop-unroll-full),sroa,gvn," COMBINE ",loop-vectorize,loop-load-elim," COMBINE
    ",simplifycfg,loop-unroll<O3>," COMBINE ",loop-mssa(licm),simplifycfg)";

static void delete_keepers(Unit *unit) {
  for (LLVMValueRef global = LLVMGetFirstGlobal(unit->module), next; global; global = next) {
    next = LLVMGetNextGlobal(global);
    if (!strncmp(llvm_name_of(global), KEEPER_PREFIX, strlen(KEEPER_PREFIX)))
      LLVMDeleteGlobal(global);
  }
}

static bool optimise(Unit *unit, const Function *function) {
  Scheduling scheduling = scheduling_of(function);
  const char *passes = "default<O3>";
  if (scheduling != SCHEDULED_NOWHERE) {
    passes = scheduling == SCHEDULED_PARTLY ? mixed_passes : scheduled_passes;
    const char *width = arena_format(unit->arena, "%d", 8 * unit->cpu->vector_bytes);
    for (LLVMValueRef defined = LLVMGetFirstFunction(unit->module); defined; defined = LLVMGetNextFunction(defined))
      if (!LLVMIsDeclaration(defined))
        llvm_string_attribute(defined, "prefer-vector-width", width);
  }
  bool optimised = unit_optimise(unit, passes);
  delete_keepers(unit);
  return optimised;
}

LLVMTypeRef version_type(const Unit *unit, const Function *function, LLVMTypeRef result) {
  LLVMTypeRef *types = NEW_ARRAY(unit->arena, LLVMTypeRef, function->parameters.count);
  FOR_EACH (parameter, function->parameters)
    types[parameter_index] =
        parameter->kind == SYMBOL_VALUE ? unit_type(unit, parameter->type) : LLVMPointerTypeInContext(unit->context, 0);
  return LLVMFunctionType(result, types, (unsigned)function->parameters.count, false);
}

Lowering *version_begin(Unit *unit, const Function *function, const char *name, LLVMTypeRef result) {
  Lowering *lowering = lowering_begin(unit, function, name, version_type(unit, function, result));
  LLVMSetLinkage(lowering->function, LLVMExternalLinkage);
  FOR_EACH (parameter, function->parameters) {
    LLVMValueRef value = LLVMGetParam(lowering->function, (unsigned)parameter_index);
    llvm_name(value, parameter->name);
    lowering_bind(lowering, parameter, value);
  }
  return lowering;
}

/* LLVM learns that two pointers differ only from noalias parameters, so the scratch arrays must be passed too. */
static void call_body(Lowering *entry) {
  CaptureList captures = {0};
  FOR_EACH (binding, entry->bindings)
    outline_capture(entry, &captures, binding.symbol);
  const char *name = arena_format(entry->unit->arena, "%s.body", llvm_name_of(entry->function));
  Lowering *body = outline_begin(entry, entry->unit, name, (ValueList){0}, captures);
  llvm_attribute(body->function, LLVMAttributeFunctionIndex, "noinline", 0);
  lower_block(body, entry->source->body);
  LLVMBuildRetVoid(body->builder);
  emit_call(entry, body->function, outline_arguments(entry, (ValueList){0}, captures).items);
}

static void run_in_place(Lowering *entry) {
  FOR_EACH (parameter, entry->source->parameters)
    if (parameter->kind == SYMBOL_REFERENCE)
      llvm_attribute(entry->function, (unsigned)parameter_index + 1, "noalias", 0);
  lower_block(entry, entry->source->body);
}

static void leave(Lowering *entry, bool ran) {
  if (entry->hooks.leave)
    entry->hooks.leave(entry);
  LLVMBuildRet(entry->builder, llvm_integer(entry, TYPE_BOOL, ran));
}

bool lower_version(Unit *unit, const Function *function, VersionOptions options) {
  Lowering *entry = version_begin(unit, function, options.name, unit_type(unit, TYPE_BOOL));
  unit->moderate = moderate_values(unit->arena, function);
  entry->hooks = options.hooks;
  entry->storage = storage_plan(unit->arena, function, options.last);
  LLVMBasicBlockRef declined = emit_block(entry, "declined"), starved = emit_block(entry, "starved");
  if (options.hooks.enter)
    emit_guard(entry, options.hooks.enter(entry), declined);
  if (entry->storage->uses_threads)
    lowering_bind(entry, &threads_symbol, lower_threads(entry));
  LLVMValueRef scratch = scratch_acquire(entry, starved);
  if (scratch) {
    call_body(entry);
    scratch_release(entry, scratch);
  } else {
    run_in_place(entry);
  }
  emit_store_fence(entry, function->body);
  leave(entry, true);

  LLVMPositionBuilderAtEnd(entry->builder, starved);
  if (options.last && scratch)
    emit_abort_if(entry, llvm_integer(entry, TYPE_BOOL, 1), OUT_OF_MEMORY_MESSAGE "\n");
  leave(entry, false);
  LLVMPositionBuilderAtEnd(entry->builder, declined);
  LLVMBuildRet(entry->builder, llvm_integer(entry, TYPE_BOOL, 0));
  return optimise(unit, function);
}

bool compile_version(Unit *unit, const Function *function, VersionOptions options) {
  return gpu_is_needed(function) ? gpu_lower_version(unit, function, options)
                                 : lower_version(unit, interleave_stores(unit->arena, function), options);
}
