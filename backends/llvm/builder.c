/* Functions, scopes, types and single instructions. */
#include "backends/cpu.h"
#include "backends/llvm/lowering.h"
#include "ir/text.h"

#include <string.h>

static void dispose_builder(void *builder) {
  LLVMDisposeBuilder(builder);
}

static void name_cpu(Arena *arena, LLVMValueRef function, const Cpu *cpu) {
  bool portable = strings_equal(cpu->name, cpu_portable(cpu).name);
  llvm_string_attribute(function, "target-cpu", cpu_is_x86(cpu) ? "x86-64" : "generic");
  llvm_string_attribute(function, "tune-cpu", portable ? "generic" : cpu->name);
  StringList features = cpu_features(arena, cpu->instructions);
  if (features.count)
    llvm_string_attribute(function, "target-features", arena_format(arena, "+%s", strings_join(arena, features, ",+")));
  /* Refining an estimate turns an infinite result into NaN. */
  llvm_string_attribute(function, "reciprocal-estimates", "none");
  /* So that debuggers and profilers can walk the stack. */
  llvm_attribute(function, LLVMAttributeFunctionIndex, "uwtable", 2);
}

Lowering *lowering_begin(Unit *unit, const Function *source, const char *name, LLVMTypeRef type) {
  Lowering *lowering = NEW(unit->arena, Lowering);
  lowering->unit = unit;
  lowering->source = source;
  lowering->function = LLVMAddFunction(unit->module, name, type);
  LLVMSetLinkage(lowering->function, LLVMInternalLinkage);
  /* A short loop's speed depends on its place in a cache line, which must be the same wherever the code is linked. */
  LLVMSetAlignment(lowering->function, 64);
  llvm_attribute(lowering->function, LLVMAttributeFunctionIndex, "nounwind", 0);
  if (unit->cpu)
    name_cpu(unit->arena, lowering->function, unit->cpu);
  lowering->builder = LLVMCreateBuilderInContext(unit->context);
  arena_defer(unit->arena, dispose_builder, lowering->builder);
  LLVMPositionBuilderAtEnd(lowering->builder, emit_block(lowering, "entry"));
  return lowering;
}

void lowering_fail(Lowering *lowering, Failure failure, Location location, const char *message) {
  if (!lowering->unit->failed)
    fail(lowering->unit->diagnostic, failure, location, "%s", message);
  lowering->unit->failed = true;
}

Binding *lowering_bind(Lowering *lowering, const Symbol *symbol, LLVMValueRef value) {
  PUSH(lowering->unit->arena, &lowering->bindings, (Binding){.symbol = symbol, .value = value});
  return &LAST(lowering->bindings);
}

static LLVMValueRef define_constant(Lowering *lowering, const Symbol *symbol) {
  Unit *unit = lowering->unit;
  FOR_EACH (known, unit->constants)
    if (known.symbol == symbol)
      return known.value;
  int64_t bytes = 0;
  llvm_is_integer(lower_bytes(lowering, symbol->type.scalar, symbol->extents), &bytes);
  LLVMValueRef contents = LLVMConstStringInContext2(unit->context, symbol->contents, (size_t)bytes, true);
  LLVMValueRef global = LLVMAddGlobal(unit->module, LLVMTypeOf(contents), "nestune_constant");
  LLVMSetInitializer(global, contents);
  LLVMSetGlobalConstant(global, true);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
  LLVMSetAlignment(global, 64);
  PUSH(unit->arena, &unit->constants, (Binding){.symbol = symbol, .value = global});
  return global;
}

Binding lowering_find(Lowering *lowering, const Symbol *symbol) {
  for (int i = lowering->bindings.count - 1; i >= 0; i--)
    if (lowering->bindings.items[i].symbol == symbol)
      return lowering->bindings.items[i];
  if (symbol->kind == SYMBOL_CONSTANT)
    return (Binding){.symbol = symbol, .value = define_constant(lowering, symbol)};
  lowering_fail(lowering, FAILURE_INTERNAL, symbol->location,
                arena_format(lowering->unit->arena, "'%s' reached the back end outside its scope", symbol->name));
  LLVMTypeRef type = symbol->kind == SYMBOL_VALUE ? llvm_type(lowering, symbol->type) : llvm_pointer(lowering);
  return (Binding){.symbol = symbol, .value = LLVMConstNull(type)};
}

static const Expr *definition_of(void *context, const Symbol *symbol) {
  return lowering_find(context, symbol).definition;
}

RampFinder lowering_ramps(Lowering *lowering) {
  return (RampFinder){lowering->unit->arena, definition_of, lowering, lowering->unit->moderate};
}

void lowering_unbind(Lowering *lowering, int count) {
  while (lowering->bindings.count > count) {
    Binding binding = LAST(lowering->bindings);
    if (binding.release)
      binding.release(lowering, &binding);
    lowering->bindings.count--;
  }
}

LLVMTypeRef unit_type(const Unit *unit, Type type) {
  LLVMTypeRef element;
  switch (type.scalar) {
  case SCALAR_VOID: return LLVMVoidTypeInContext(unit->context);
  case SCALAR_BOOL: element = LLVMInt1TypeInContext(unit->context); break;
  case SCALAR_F32: element = LLVMFloatTypeInContext(unit->context); break;
  case SCALAR_F64: element = LLVMDoubleTypeInContext(unit->context); break;
  default: element = LLVMIntTypeInContext(unit->context, 8 * (unsigned)scalar_bytes(type.scalar));
  }
  return type.lanes > 1 ? LLVMVectorType(element, (unsigned)type.lanes) : element;
}

LLVMTypeRef llvm_type(const Lowering *lowering, Type type) {
  return unit_type(lowering->unit, type);
}

LLVMTypeRef llvm_stored_type(const Lowering *lowering, Type type) {
  return llvm_type(lowering, (Type){type.scalar == SCALAR_BOOL ? SCALAR_U8 : type.scalar, type.lanes});
}

LLVMTypeRef llvm_pointer(const Lowering *lowering) {
  return LLVMPointerTypeInContext(lowering->unit->context, 0);
}

LLVMValueRef llvm_integer(const Lowering *lowering, Type type, int64_t value) {
  LLVMTypeRef element = llvm_type(lowering, SCALAR_TYPE(type.scalar));
  uint64_t bits = (uint64_t)value & (UINT64_MAX >> (64 - LLVMGetIntTypeWidth(element)));
  LLVMValueRef lanes[MAX_LANES] = {LLVMConstInt(element, bits, false)};
  for (int lane = 1; lane < type.lanes; lane++)
    lanes[lane] = lanes[0];
  return type.lanes > 1 ? LLVMConstVector(lanes, (unsigned)type.lanes) : lanes[0];
}

LLVMValueRef llvm_index(const Lowering *lowering, int64_t value) {
  return llvm_integer(lowering, TYPE_INDEX, value);
}

bool llvm_is_integer(LLVMValueRef value, int64_t *integer) {
  if (!LLVMIsAConstantInt(value) || LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMIntegerTypeKind)
    return false;
  *integer = LLVMConstIntGetSExtValue(value);
  return true;
}

static void add_attribute(LLVMValueRef function, LLVMAttributeIndex index, LLVMAttributeRef attribute) {
  if (LLVMIsACallInst(function))
    LLVMAddCallSiteAttribute(function, index, attribute);
  else
    LLVMAddAttributeAtIndex(function, index, attribute);
}

void llvm_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name, uint64_t value) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  add_attribute(function, index, LLVMCreateEnumAttribute(LLVMGetTypeContext(LLVMTypeOf(function)), kind, value));
}

void llvm_string_attribute(LLVMValueRef function, const char *name, const char *value) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
  add_attribute(function, LLVMAttributeFunctionIndex,
                LLVMCreateStringAttribute(context, name, (unsigned)strlen(name), value, (unsigned)strlen(value)));
}

LLVMValueRef llvm_global(const Lowering *lowering, const char *name, LLVMTypeRef type) {
  LLVMValueRef global = LLVMGetNamedGlobal(lowering->unit->module, name);
  if (global)
    return global;
  global = LLVMAddGlobal(lowering->unit->module, type, name);
  LLVMSetInitializer(global, LLVMConstNull(type));
  LLVMSetLinkage(global, LLVMWeakAnyLinkage);
  LLVMSetVisibility(global, LLVMHiddenVisibility);
  return global;
}

LLVMValueRef emit_alloca(Lowering *lowering, LLVMTypeRef type, const char *name) {
  LLVMBasicBlockRef here = LLVMGetInsertBlock(lowering->builder), entry = LLVMGetEntryBasicBlock(lowering->function);
  LLVMPositionBuilder(lowering->builder, entry, LLVMGetFirstInstruction(entry));
  LLVMValueRef address = LLVMBuildAlloca(lowering->builder, type, name);
  LLVMPositionBuilderAtEnd(lowering->builder, here);
  return address;
}

LLVMValueRef emit_call(Lowering *lowering, LLVMValueRef function, LLVMValueRef *arguments) {
  return LLVMBuildCall2(lowering->builder, LLVMGlobalGetValueType(function), function, arguments,
                        LLVMCountParams(function), "");
}

LLVMValueRef emit_external(Lowering *lowering, const char *name, LLVMTypeRef result, LLVMValueRef *arguments,
                           int count) {
  LLVMValueRef function = LLVMGetNamedFunction(lowering->unit->module, name);
  if (!function) {
    LLVMTypeRef *types = NEW_ARRAY(lowering->unit->arena, LLVMTypeRef, count);
    for (int i = 0; i < count; i++)
      types[i] = LLVMTypeOf(arguments[i]);
    function = LLVMAddFunction(lowering->unit->module, name, LLVMFunctionType(result, types, (unsigned)count, false));
    llvm_attribute(function, LLVMAttributeFunctionIndex, "nounwind", 0);
  }
  return emit_call(lowering, function, arguments);
}

LLVMValueRef llvm_intrinsic(const Lowering *lowering, const char *name, LLVMTypeRef *types, int count) {
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  return LLVMGetIntrinsicDeclaration(lowering->unit->module, id, types,
                                     LLVMIntrinsicIsOverloaded(id) ? (size_t)count : 0);
}

LLVMValueRef emit_intrinsic(Lowering *lowering, const char *name, LLVMValueRef *arguments, int count) {
  LLVMTypeRef type = count ? LLVMTypeOf(arguments[0]) : NULL;
  return emit_call(lowering, llvm_intrinsic(lowering, name, &type, count > 0), arguments);
}

LLVMValueRef emit_select(Lowering *lowering, LLVMValueRef condition, LLVMValueRef chosen, LLVMValueRef otherwise) {
  int64_t holds;
  if (llvm_is_integer(condition, &holds))
    return holds ? chosen : otherwise;
  return LLVMBuildSelect(lowering->builder, condition, chosen, otherwise, "");
}

LLVMValueRef emit_splat(Lowering *lowering, LLVMValueRef scalar, int lanes) {
  if (lanes == 1)
    return scalar;
  LLVMValueRef empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), (unsigned)lanes));
  LLVMValueRef first = LLVMBuildInsertElement(lowering->builder, empty, scalar, llvm_index(lowering, 0), "");
  return LLVMBuildShuffleVector(lowering->builder, first, empty, llvm_integer(lowering, (Type){SCALAR_I32, lanes}, 0),
                                "");
}

LLVMValueRef emit_shuffle(Lowering *lowering, LLVMValueRef first, LLVMValueRef second, const int *picks, int lanes) {
  LLVMValueRef *mask = NEW_ARRAY(lowering->unit->arena, LLVMValueRef, lanes);
  for (int lane = 0; lane < lanes; lane++)
    mask[lane] = llvm_integer(lowering, SCALAR_TYPE(SCALAR_I32), picks[lane]);
  return LLVMBuildShuffleVector(lowering->builder, first, second ? second : LLVMGetPoison(LLVMTypeOf(first)),
                                LLVMConstVector(mask, (unsigned)lanes), "");
}

LLVMValueRef emit_offset(Lowering *lowering, LLVMValueRef address, LLVMValueRef bytes) {
  return LLVMBuildInBoundsGEP2(lowering->builder, llvm_type(lowering, SCALAR_TYPE(SCALAR_U8)), address, &bytes, 1, "");
}

void llvm_metadata(const Lowering *lowering, LLVMValueRef instruction, const char *kind, LLVMMetadataRef node) {
  LLVMContextRef context = lowering->unit->context;
  LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(context, kind, (unsigned)strlen(kind)),
                  LLVMMetadataAsValue(context, node));
}

void llvm_name(LLVMValueRef value, const char *name) {
  LLVMSetValueName2(value, name, strlen(name));
}

const char *llvm_name_of(LLVMValueRef value) {
  size_t length;
  return LLVMGetValueName2(value, &length);
}
