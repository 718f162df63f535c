/* Math functions and random(). Unless the mode is FP_FAST, results have the bits of libm's scalar functions. */
#include "backends/cpu.h"
#include "backends/exponential.h"
#include "backends/llvm/lowering.h"
#include "ir/random.h"

#include <math.h>

LLVMValueRef emit_relaxed(Lowering *lowering, LLVMValueRef value) {
  if (lowering->source->fp == FP_FAST && LLVMIsAInstruction(value) && LLVMCanValueUseFastMathFlags(value))
    LLVMSetFastMathFlags(value, LLVMFastMathAllowReassoc | LLVMFastMathAllowReciprocal | LLVMFastMathAllowContract |
                                    LLVMFastMathApproxFunc);
  return value;
}

static LLVMValueRef scramble(Lowering *lowering, LLVMValueRef bits, int shift) {
  LLVMValueRef high = LLVMBuildLShr(lowering->builder, bits, llvm_index(lowering, shift), "");
  return LLVMBuildXor(lowering->builder, bits, high, "");
}

static LLVMValueRef draw(Lowering *lowering, Scalar scalar) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMTypeRef word = llvm_type(lowering, TYPE_INDEX), real = llvm_type(lowering, SCALAR_TYPE(scalar));
  LLVMValueRef state = llvm_global(lowering, RANDOM_STATE_NAME, word);
  LLVMValueRef bits = LLVMBuildLoad2(builder, word, state, "");
  bits = LLVMBuildAdd(builder, bits, LLVMConstInt(word, RANDOM_INCREMENT, false), "");
  LLVMBuildStore(builder, bits, state);
  bits = LLVMBuildMul(builder, scramble(lowering, bits, 30), LLVMConstInt(word, RANDOM_FIRST_MULTIPLIER, false), "");
  bits = LLVMBuildMul(builder, scramble(lowering, bits, 27), LLVMConstInt(word, RANDOM_SECOND_MULTIPLIER, false), "");
  int digits = scalar == SCALAR_F32 ? 24 : 53;
  bits = LLVMBuildLShr(builder, scramble(lowering, bits, 31), llvm_index(lowering, 64 - digits), "");
  return LLVMBuildFMul(builder, LLVMBuildSIToFP(builder, bits, real, ""), LLVMConstReal(real, ldexp(1, -digits)), "");
}

/* Of two zeros, glibc returns the second on x86, and orders them by sign elsewhere. */
static LLVMValueRef extreme(Lowering *lowering, Op op, LLVMValueRef *operands) {
  if (!lowering->unit->cpu || !cpu_is_x86(lowering->unit->cpu))
    return emit_intrinsic(lowering, op == OP_FMIN ? "llvm.minnum" : "llvm.maxnum", operands, 2);
  LLVMValueRef a = operands[0], b = operands[1];
  LLVMValueRef wins = LLVMBuildFCmp(lowering->builder, op == OP_FMIN ? LLVMRealOLT : LLVMRealOGT, a, b, "");
  LLVMValueRef ordered = emit_select(lowering, wins, a, b);
  return emit_select(lowering, LLVMBuildFCmp(lowering->builder, LLVMRealUNO, b, b, ""), a, ordered);
}

static const char *scalar_function(Lowering *lowering, const Expr *expr) {
  return arena_format(lowering->unit->arena, "%s%s", op_info(expr->op)->spelling,
                      expr->type.scalar == SCALAR_F32 ? "f" : "");
}

/* Nobody reads errno, so the function counts as pure. */
static LLVMValueRef declare_pure(Lowering *lowering, const char *name, Type type, int arity) {
  LLVMValueRef function = LLVMGetNamedFunction(lowering->unit->module, name);
  if (function)
    return function;
  LLVMTypeRef real = llvm_type(lowering, type);
  function = LLVMAddFunction(lowering->unit->module, name,
                             LLVMFunctionType(real, (LLVMTypeRef[]){real, real}, (unsigned)arity, false));
  llvm_attribute(function, LLVMAttributeFunctionIndex, "memory", 0);
  llvm_attribute(function, LLVMAttributeFunctionIndex, "nounwind", 0);
  llvm_attribute(function, LLVMAttributeFunctionIndex, "willreturn", 0);
  return function;
}

/* libmvec's function on vectors of so many bytes. */
static LLVMValueRef declare_vector(Lowering *lowering, const Expr *expr, int bytes) {
  Type type = {expr->type.scalar, bytes / scalar_bytes(expr->type.scalar)};
  const char *name = cpu_vector_math(lowering->unit->arena, lowering->unit->cpu, expr->op, type);
  return declare_pure(lowering, name, type, expr->operands.count);
}

static bool uses_libmvec(const Lowering *lowering, Op op) {
  return lowering->source->fp == FP_FAST && lowering->unit->cpu && cpu_has_vector_math(lowering->unit->cpu, op);
}

/* Tells LLVM's vectorizer of libmvec. Its declarations must outlive the passes that delete unused ones. */
static void offer_vectors(Lowering *lowering, const Expr *expr, LLVMValueRef call) {
  Arena *arena = lowering->unit->arena;
  const char *variants = NULL;
  for (int bytes = 16; bytes <= lowering->unit->cpu->vector_bytes; bytes *= 2) {
    LLVMValueRef function = declare_vector(lowering, expr, bytes);
    const char *name = llvm_name_of(function);
    LLVMValueRef keeper = llvm_global(lowering, arena_format(arena, KEEPER_PREFIX "%s", name), llvm_pointer(lowering));
    LLVMSetInitializer(keeper, function);
    variants = arena_format(arena, "%s%s_ZGV_LLVM_N%d%.*s_%s(%s)", variants ? variants : "", variants ? "," : "",
                            bytes / scalar_bytes(expr->type.scalar), expr->operands.count, "vv",
                            scalar_function(lowering, expr), name);
  }
  llvm_string_attribute(call, "vector-function-abi-variant", variants);
}

static LLVMValueRef call_scalar(Lowering *lowering, const Expr *expr, LLVMValueRef *operands) {
  LLVMValueRef function =
      declare_pure(lowering, scalar_function(lowering, expr), SCALAR_TYPE(expr->type.scalar), expr->operands.count);
  LLVMValueRef call = emit_relaxed(lowering, emit_call(lowering, function, operands));
  /* LLVM would fold it with another libm, or turn pow into products. */
  if (lowering->source->fp != FP_FAST)
    llvm_attribute(call, LLVMAttributeFunctionIndex, "nobuiltin", 0);
  if (expr->type.lanes == 1 && uses_libmvec(lowering, expr->op))
    offer_vectors(lowering, expr, call);
  return call;
}

LLVMValueRef lane_of(Lowering *lowering, LLVMValueRef value, int lane) {
  if (LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMVectorTypeKind)
    return value;
  return LLVMBuildExtractElement(lowering->builder, value, llvm_index(lowering, lane), "");
}

LLVMValueRef call_by_lane(Lowering *lowering, const Expr *expr, ScalarCall *call, LLVMValueRef *operands, int count) {
  if (expr->type.lanes == 1)
    return call(lowering, expr, operands);
  LLVMValueRef result = LLVMGetPoison(llvm_type(lowering, expr->type)), arguments[2];
  for (int lane = 0; lane < expr->type.lanes; lane++) {
    for (int i = 0; i < count; i++)
      arguments[i] = lane_of(lowering, operands[i], lane);
    result = LLVMBuildInsertElement(lowering->builder, result, call(lowering, expr, arguments),
                                    llvm_index(lowering, lane), "");
  }
  return result;
}

static LLVMValueRef real_vector(Lowering *lowering, Type type, double value) {
  return emit_splat(lowering, LLVMConstReal(llvm_type(lowering, SCALAR_TYPE(type.scalar)), value), type.lanes);
}

static LLVMValueRef multiply_add(Lowering *lowering, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
  return emit_intrinsic(lowering, "llvm.fma", (LLVMValueRef[]){a, b, c}, 3);
}

static LLVMValueRef emit_exponential(Lowering *lowering, const Exponential *exponential, Type type, LLVMValueRef x) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMValueRef least = real_vector(lowering, type, exponential->least);
  LLVMValueRef greatest = real_vector(lowering, type, exponential->greatest);
  x = emit_select(lowering, LLVMBuildFCmp(builder, LLVMRealOGT, least, x, ""), least, x);
  x = emit_select(lowering, LLVMBuildFCmp(builder, LLVMRealOLT, greatest, x, ""), greatest, x);
  LLVMValueRef k = LLVMBuildFMul(builder, x, real_vector(lowering, type, M_LOG2E), "");
  k = emit_intrinsic(lowering, "llvm.roundeven", &k, 1);
  for (int i = 0; i < COUNT_OF(exponential->ln2); i++)
    x = multiply_add(lowering, k, real_vector(lowering, type, -exponential->ln2[i]), x);
  LLVMValueRef sum = real_vector(lowering, type, exponential_term(exponential->degree));
  for (int power = exponential->degree - 1; power >= 0; power--)
    sum = multiply_add(lowering, sum, x, real_vector(lowering, type, exponential_term(power)));
  bool single = type.scalar == SCALAR_F32;
  LLVMValueRef scale = llvm_intrinsic(
      lowering, single ? "llvm.x86.avx512.mask.scalef.ps.512" : "llvm.x86.avx512.mask.scalef.pd.512", NULL, 0);
  LLVMValueRef all_lanes = llvm_integer(lowering, SCALAR_TYPE(single ? SCALAR_I16 : SCALAR_I8), -1);
  LLVMValueRef usual_rounding = llvm_integer(lowering, SCALAR_TYPE(SCALAR_I32), 4);
  return emit_call(lowering, scale, (LLVMValueRef[]){sum, k, sum, all_lanes, usual_rounding});
}

/* Cuts the vector into registers. The last lane fills what is left of the last one. */
static LLVMValueRef call_by_register(Lowering *lowering, const Expr *expr, LLVMValueRef *operands) {
  int lanes = expr->type.lanes, size = scalar_bytes(expr->type.scalar), bytes = 16, picks[MAX_LANES];
  while (bytes < lanes * size && bytes < lowering->unit->cpu->vector_bytes)
    bytes *= 2;
  int width = bytes / size;
  Type one = {expr->type.scalar, width};
  const Exponential *exponential = exponential_in_line(lowering->unit->cpu, expr->op, one);
  LLVMValueRef result = LLVMGetPoison(llvm_type(lowering, expr->type)), arguments[2] = {0};
  for (int start = 0; start < lanes; start += width) {
    for (int lane = 0; lane < width; lane++)
      picks[lane] = start + lane < lanes ? start + lane : lanes - 1;
    for (int i = 0; i < expr->operands.count; i++)
      arguments[i] = emit_shuffle(lowering, operands[i], NULL, picks, width);
    LLVMValueRef part = exponential ? emit_exponential(lowering, exponential, one, arguments[0])
                                    : emit_call(lowering, declare_vector(lowering, expr, bytes), arguments);
    for (int lane = 0; lane < lanes; lane++)
      picks[lane] = lane % width;
    part = emit_shuffle(lowering, part, NULL, picks, lanes);
    for (int lane = 0; lane < lanes; lane++)
      picks[lane] = lane < start ? lane : lanes + lane;
    result = emit_shuffle(lowering, result, part, picks, lanes);
  }
  return result;
}

LLVMValueRef lower_math(Lowering *lowering, const Expr *expr, LLVMValueRef *operands) {
  if (expr->op == OP_RANDOM)
    return draw(lowering, expr->type.scalar);
  if (expr->op == OP_FMIN || expr->op == OP_FMAX)
    return extreme(lowering, expr->op, operands);
  if (expr->op <= OP_COPYSIGN) { /* IEEE 754 fixes their results */
    const char *name = arena_format(lowering->unit->arena, "llvm.%s", op_info(expr->op)->spelling);
    return emit_relaxed(lowering, emit_intrinsic(lowering, name, operands, expr->operands.count));
  }
  return expr->type.lanes > 1 && uses_libmvec(lowering, expr->op)
             ? call_by_register(lowering, expr, operands)
             : call_by_lane(lowering, expr, call_scalar, operands, expr->operands.count);
}
