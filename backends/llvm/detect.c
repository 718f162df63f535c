/* Generated code finds out for itself which x86 it runs on, and so needs no library for that. */
#include "backends/cpu.h"
#include "backends/exports.h"
#include "backends/llvm/lowering.h"

#include <string.h>

#define DETECT_NAME "nestune.detect"

enum { EAX, EBX, ECX, EDX };

static LLVMValueRef word(const Lowering *lowering, int64_t value) {
  return llvm_integer(lowering, SCALAR_TYPE(SCALAR_U32), value);
}

/* Runs an instruction that reads eax and ecx, and gives one of the registers that it may write. */
static LLVMValueRef query(Lowering *lowering, const char *instruction, uint32_t eax, unsigned result) {
  static const char constraints[] = "={ax},={bx},={cx},={dx},0,2";
  LLVMTypeRef type = LLVMTypeOf(word(lowering, 0)), registers[] = {type, type, type, type};
  LLVMTypeRef signature =
      LLVMFunctionType(LLVMStructTypeInContext(lowering->unit->context, registers, 4, false), registers, 2, false);
  LLVMValueRef code = LLVMGetInlineAsm(signature, instruction, strlen(instruction), constraints, strlen(constraints),
                                       true, false, LLVMInlineAsmDialectATT, false);
  LLVMValueRef arguments[] = {word(lowering, eax), word(lowering, 0)};
  return LLVMBuildExtractValue(lowering->builder, LLVMBuildCall2(lowering->builder, signature, code, arguments, 2, ""),
                               result, "");
}

static LLVMValueRef has_bits(Lowering *lowering, LLVMValueRef value, uint32_t bits) {
  LLVMValueRef wanted = word(lowering, bits);
  return LLVMBuildICmp(lowering->builder, LLVMIntEQ, LLVMBuildAnd(lowering->builder, value, wanted, ""), wanted, "");
}

/* xgetbv itself is illegal unless the system has turned it on. */
static LLVMValueRef saved_registers(Lowering *lowering, LLVMValueRef features) {
  LLVMBasicBlockRef after = emit_block(lowering, "asked"), from[2] = {LLVMGetInsertBlock(lowering->builder)};
  emit_guard(lowering, has_bits(lowering, features, UINT32_C(1) << OSXSAVE_BIT), after);
  LLVMValueRef values[] = {word(lowering, 0), query(lowering, "xgetbv", 0, EAX)};
  from[1] = LLVMGetInsertBlock(lowering->builder);
  emit_join(lowering, after);
  LLVMValueRef phi = LLVMBuildPhi(lowering->builder, LLVMTypeOf(values[0]), "");
  LLVMAddIncoming(phi, values, from, 2);
  return phi;
}

static LLVMValueRef ask_cpu(Lowering *lowering) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMValueRef has_leaf_7 = LLVMBuildICmp(builder, LLVMIntUGE, query(lowering, "cpuid", 0, EAX), word(lowering, 7), "");
  LLVMValueRef words[WORD_COUNT];
  words[WORD_1_ECX] = query(lowering, "cpuid", 1, ECX);
  words[WORD_7_EBX] = emit_select(lowering, has_leaf_7, query(lowering, "cpuid", 7, EBX), word(lowering, 0));
  words[WORD_7_ECX] = emit_select(lowering, has_leaf_7, query(lowering, "cpuid", 7, ECX), word(lowering, 0));
  words[WORD_EXTENDED_ECX] = query(lowering, "cpuid", EXTENDED_LEAF, ECX);
  words[WORD_XCR0] = saved_registers(lowering, words[WORD_1_ECX]);
  LLVMValueRef result = word(lowering, cpu_word(ISA_SSE2));
  for (InstructionSet set = ISA_SSE4; set < ISA_NEON; set++) {
    LLVMValueRef has = llvm_integer(lowering, TYPE_BOOL, 1);
    for (FeatureWord i = 0; i < WORD_COUNT; i++)
      has = LLVMBuildAnd(builder, has, has_bits(lowering, words[i], cpu_required_bits(set, i)), "");
    result = emit_select(lowering, has, word(lowering, cpu_word(set)), result);
  }
  LLVMValueRef amd =
      LLVMBuildICmp(builder, LLVMIntEQ, query(lowering, "cpuid", 0, EBX), word(lowering, AMD_SIGNATURE), "");
  return LLVMBuildOr(builder, result, LLVMBuildZExt(builder, amd, LLVMTypeOf(result), ""), "");
}

/* Threads that race here all store the same word. */
static LLVMValueRef define_detection(Unit *unit) {
  LLVMTypeRef type = unit_type(unit, SCALAR_TYPE(SCALAR_U32));
  Lowering *lowering = lowering_begin(unit, NULL, DETECT_NAME, LLVMFunctionType(type, NULL, 0, false));
  LLVMValueRef cache = llvm_global(lowering, "nestune.cpu", type);
  LLVMValueRef known = LLVMBuildLoad2(lowering->builder, type, cache, "");
  LLVMSetOrdering(known, LLVMAtomicOrderingMonotonic);
  LLVMBasicBlockRef first_call = emit_block(lowering, "first_call");
  emit_guard(lowering, LLVMBuildIsNotNull(lowering->builder, known, ""), first_call);
  LLVMBuildRet(lowering->builder, known);
  LLVMPositionBuilderAtEnd(lowering->builder, first_call);
  LLVMValueRef found = ask_cpu(lowering);
  LLVMSetOrdering(LLVMBuildStore(lowering->builder, found, cache), LLVMAtomicOrderingMonotonic);
  LLVMBuildRet(lowering->builder, found);
  return lowering->function;
}

static LLVMValueRef emit_cpu_word(Lowering *lowering) {
  LLVMValueRef detect = LLVMGetNamedFunction(lowering->unit->module, DETECT_NAME);
  return emit_call(lowering, detect ? detect : define_detection(lowering->unit), NULL);
}

LLVMValueRef emit_cpu_has(Lowering *lowering, InstructionSet instructions) {
  return LLVMBuildICmp(lowering->builder, LLVMIntUGE, emit_cpu_word(lowering), word(lowering, cpu_word(instructions)),
                       "");
}

LLVMValueRef emit_cpu_is_amd(Lowering *lowering) {
  return has_bits(lowering, emit_cpu_word(lowering), 1);
}
