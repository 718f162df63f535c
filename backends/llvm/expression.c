/* Operations, with exactly the meaning that ir/op.h gives them. Nothing here yields poison. */
#include "backends/llvm/lowering.h"
#include "ir/build.h"
#include "ir/walk.h"

#include <math.h>

typedef struct {
  LLVMOpcode integer, real;
} Arithmetic;

static const Arithmetic arithmetic[OP_COUNT] = {
    [OP_ADD] = {LLVMAdd, LLVMFAdd},      [OP_SUBTRACT] = {LLVMSub, LLVMFSub}, [OP_MULTIPLY] = {LLVMMul, LLVMFMul},
    [OP_DIVIDE] = {.real = LLVMFDiv},    [OP_BIT_AND] = {.integer = LLVMAnd}, [OP_BIT_OR] = {.integer = LLVMOr},
    [OP_BIT_XOR] = {.integer = LLVMXor}, [OP_AND] = {.integer = LLVMAnd},     [OP_OR] = {.integer = LLVMOr},
};

typedef struct {
  LLVMIntPredicate with_sign, without_sign;
  LLVMRealPredicate real;
} Comparison;

static const Comparison comparisons[OP_COUNT] = {
    [OP_EQUAL] = {LLVMIntEQ, LLVMIntEQ, LLVMRealOEQ},     [OP_NOT_EQUAL] = {LLVMIntNE, LLVMIntNE, LLVMRealUNE},
    [OP_LESS] = {LLVMIntSLT, LLVMIntULT, LLVMRealOLT},    [OP_LESS_EQUAL] = {LLVMIntSLE, LLVMIntULE, LLVMRealOLE},
    [OP_GREATER] = {LLVMIntSGT, LLVMIntUGT, LLVMRealOGT}, [OP_GREATER_EQUAL] = {LLVMIntSGE, LLVMIntUGE, LLVMRealOGE},
};

static LLVMValueRef compare(Lowering *lowering, Op op, Scalar scalar, LLVMValueRef a, LLVMValueRef b) {
  const Comparison *row = &comparisons[op];
  if (scalar_is_float(scalar))
    return LLVMBuildFCmp(lowering->builder, row->real, a, b, "");
  return LLVMBuildICmp(lowering->builder, scalar_is_signed(scalar) ? row->with_sign : row->without_sign, a, b, "");
}

static LLVMValueRef real_constant(Lowering *lowering, Type type, double value) {
  return emit_splat(lowering, LLVMConstReal(llvm_type(lowering, SCALAR_TYPE(type.scalar)), value), type.lanes);
}

static LLVMValueRef any(Lowering *lowering, LLVMValueRef mask, int lanes) {
  if (lanes == 1)
    return mask;
  LLVMTypeRef bits = LLVMIntTypeInContext(lowering->unit->context, (unsigned)lanes);
  return LLVMBuildIsNotNull(lowering->builder, LLVMBuildBitCast(lowering->builder, mask, bits, ""), "");
}

/* LLVM's own saturating casts are slow on vectors. A conversion that is out of range is never the side chosen. */
static LLVMValueRef saturate(Lowering *lowering, Type to, Type from, LLVMValueRef real) {
  LLVMBuilderRef builder = lowering->builder;
  bool is_signed = scalar_is_signed(to.scalar);
  int bits = 8 * scalar_bytes(to.scalar) - is_signed;
  int64_t greatest = (int64_t)(UINT64_MAX >> (64 - bits));
  LLVMValueRef low = llvm_integer(lowering, to, 0);
  if (is_signed)
    low = emit_select(lowering, LLVMBuildFCmp(builder, LLVMRealORD, real, real, ""),
                      llvm_integer(lowering, to, ~greatest), low);
  LLVMValueRef plain = LLVMBuildCast(builder, is_signed ? LLVMFPToSI : LLVMFPToUI, real, llvm_type(lowering, to), "");
  LLVMValueRef least = real_constant(lowering, from, is_signed ? -ldexp(1, bits) : 0);
  LLVMValueRef value = emit_select(lowering, LLVMBuildFCmp(builder, LLVMRealOGT, real, least, ""), plain, low);
  LLVMValueRef above = LLVMBuildFCmp(builder, LLVMRealOGE, real, real_constant(lowering, from, ldexp(1, bits)), "");
  return emit_select(lowering, above, llvm_integer(lowering, to, greatest), value);
}

static LLVMValueRef cast(Lowering *lowering, Type to, Type from, LLVMValueRef value) {
  LLVMTypeRef type = llvm_type(lowering, to);
  bool is_signed = scalar_is_signed(from.scalar);
  if (to.scalar == SCALAR_BOOL)
    return compare(lowering, OP_NOT_EQUAL, from.scalar, value, LLVMConstNull(LLVMTypeOf(value)));
  if (scalar_is_float(from.scalar))
    return scalar_is_float(to.scalar) ? LLVMBuildFPCast(lowering->builder, value, type, "")
                                      : saturate(lowering, to, from, value);
  if (scalar_is_float(to.scalar))
    return LLVMBuildCast(lowering->builder, is_signed ? LLVMSIToFP : LLVMUIToFP, value, type, "");
  return LLVMBuildIntCast2(lowering->builder, value, type, is_signed, "");
}

static LLVMValueRef floor_divide(Lowering *lowering, Type type, LLVMValueRef a, LLVMValueRef b) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMValueRef first = type.lanes > 1 && LLVMIsConstant(b) ? LLVMGetAggregateElement(b, 0) : b;
  int64_t divisor;
  if (llvm_is_integer(first, &divisor) && divisor > 0 && !(divisor & (divisor - 1)) &&
      b == llvm_integer(lowering, type, divisor))
    return LLVMBuildAShr(builder, a, llvm_integer(lowering, type, __builtin_ctzll((uint64_t)divisor)), "");
  /* For negative a, floor(a / b) is ~(~a / b). */
  LLVMValueRef sign = LLVMBuildAShr(builder, a, llvm_integer(lowering, type, 8 * scalar_bytes(type.scalar) - 1), "");
  return LLVMBuildXor(builder, LLVMBuildUDiv(builder, LLVMBuildXor(builder, a, sign, ""), b, ""), sign, "");
}

static LLVMValueRef divide(Lowering *lowering, Op op, Type type, LLVMValueRef a, LLVMValueRef b) {
  LLVMBuilderRef builder = lowering->builder;
  if (op == OP_FLOOR_DIVIDE && scalar_is_signed(type.scalar))
    return floor_divide(lowering, type, a, b);
  emit_abort_if(lowering, any(lowering, LLVMBuildIsNull(builder, b, ""), type.lanes), NULL);
  if (!scalar_is_signed(type.scalar))
    return LLVMBuildBinOp(builder, op == OP_REMAINDER ? LLVMURem : LLVMUDiv, a, b, "");
  /* MIN / -1 would fault, so -1 divides as 1. */
  LLVMValueRef flips = LLVMBuildICmp(builder, LLVMIntEQ, b, llvm_integer(lowering, type, -1), "");
  LLVMValueRef safe = emit_select(lowering, flips, llvm_integer(lowering, type, 1), b);
  if (op == OP_REMAINDER)
    return LLVMBuildSRem(builder, a, safe, "");
  return emit_select(lowering, flips, LLVMBuildNeg(builder, a, ""), LLVMBuildSDiv(builder, a, safe, ""));
}

static LLVMValueRef shift(Lowering *lowering, Op op, Type type, LLVMValueRef value, LLVMValueRef count) {
  LLVMValueRef amount = LLVMBuildIntCast2(lowering->builder, count, LLVMTypeOf(value), false, "");
  amount = LLVMBuildAnd(lowering->builder, amount, llvm_integer(lowering, type, 8 * scalar_bytes(type.scalar) - 1), "");
  LLVMOpcode right = scalar_is_signed(type.scalar) ? LLVMAShr : LLVMLShr;
  return LLVMBuildBinOp(lowering->builder, op == OP_SHIFT_LEFT ? LLVMShl : right, value, amount, "");
}

static LLVMValueRef absolute(Lowering *lowering, Type type, LLVMValueRef value) {
  if (scalar_is_float(type.scalar))
    return emit_intrinsic(lowering, "llvm.fabs", &value, 1);
  LLVMValueRef negative = compare(lowering, OP_LESS, type.scalar, value, llvm_integer(lowering, type, 0));
  return emit_select(lowering, negative, LLVMBuildNeg(lowering->builder, value, ""), value);
}

LLVMValueRef emit_steps(Lowering *lowering, Type type, LLVMValueRef stride) {
  LLVMValueRef lanes[MAX_LANES];
  for (int lane = 0; lane < type.lanes; lane++)
    lanes[lane] = llvm_integer(lowering, SCALAR_TYPE(type.scalar), lane);
  LLVMValueRef numbers =
      type.lanes > 1 ? LLVMConstVector(lanes, (unsigned)type.lanes) : llvm_integer(lowering, type, 0);
  return LLVMBuildMul(lowering->builder, numbers, emit_splat(lowering, stride, type.lanes), "");
}

static LLVMValueRef shuffle(Lowering *lowering, const Expr *expr, LLVMValueRef a, LLVMValueRef b) {
  int picks[MAX_LANES];
  for (int lane = 0; lane < expr->type.lanes; lane++)
    picks[lane] = op_shuffle_source(expr->op, lane, expr->type.lanes, LAST(expr->operands)->value.integer);
  return emit_shuffle(lowering, a, b, picks, expr->type.lanes);
}

static LLVMValueRef operate(Lowering *lowering, const Expr *expr, LLVMValueRef *operands) {
  LLVMBuilderRef builder = lowering->builder;
  Type type = expr->type, from = expr->operands.count ? expr->operands.items[0]->type : type;
  LLVMValueRef a = operands[0], b = operands[1];
  bool real = scalar_is_float(type.scalar);
  if (op_info(expr->op)->compares)
    return compare(lowering, expr->op, from.scalar, a, b);
  if (op_divides(expr->op) && !real)
    return divide(lowering, expr->op, type, a, b);
  LLVMOpcode opcode = real ? arithmetic[expr->op].real : arithmetic[expr->op].integer;
  if (opcode)
    return emit_relaxed(lowering, LLVMBuildBinOp(builder, opcode, a, b, ""));
  switch (expr->op) {
  case OP_NEGATE: return real ? emit_relaxed(lowering, LLVMBuildFNeg(builder, a, "")) : LLVMBuildNeg(builder, a, "");
  case OP_NOT:
  case OP_COMPLEMENT: return LLVMBuildNot(builder, a, "");
  case OP_SHIFT_LEFT:
  case OP_SHIFT_RIGHT: return shift(lowering, expr->op, type, a, b);
  case OP_SELECT: return emit_select(lowering, a, b, operands[2]);
  case OP_CAST: return cast(lowering, type, from, a);
  case OP_MIN: return emit_select(lowering, compare(lowering, OP_LESS, type.scalar, a, b), a, b);
  case OP_MAX: return emit_select(lowering, compare(lowering, OP_GREATER, type.scalar, a, b), a, b);
  case OP_ABS: return absolute(lowering, type, a);
  case OP_THREADS: return cast(lowering, type, TYPE_INDEX, lower_threads(lowering));
  case OP_SPLAT: return emit_splat(lowering, a, type.lanes);
  case OP_RAMP: return LLVMBuildAdd(builder, emit_splat(lowering, a, type.lanes), emit_steps(lowering, type, b), "");
  case OP_EXTRACT: return from.lanes > 1 ? LLVMBuildExtractElement(builder, a, b, "") : a;
  case OP_SLIDE:
  case OP_WEAVE: return shuffle(lowering, expr, a, b);
  case OP_ANY: return any(lowering, a, from.lanes);
  default: return lower_math(lowering, expr, operands);
  }
}

/* NULL unless it is a comparison of ramps that would not fit a register. */
static LLVMValueRef compare_ramps(Lowering *lowering, const Expr *expr) {
  const Cpu *cpu = lowering->unit->cpu;
  int lanes = expr->type.lanes;
  RampComparison ramps;
  if (!cpu || 8 * lanes <= cpu->vector_bytes || !find_ramp_comparison(lowering_ramps(lowering), expr, &ramps))
    return NULL;
  Type narrow = {4 * lanes <= 2 * cpu->vector_bytes ? SCALAR_I32 : SCALAR_I16, lanes};
  LLVMValueRef start = lower_expr(lowering, ramps.left), end = lower_expr(lowering, ramps.right);
  LLVMValueRef distance = emit_intrinsic(lowering, "llvm.ssub.sat", (LLVMValueRef[]){end, start}, 2);
  distance = emit_intrinsic(lowering, "llvm.smin", (LLVMValueRef[]){distance, llvm_index(lowering, INT16_MAX)}, 2);
  distance = emit_intrinsic(lowering, "llvm.smax", (LLVMValueRef[]){distance, llvm_index(lowering, INT16_MIN)}, 2);
  distance = cast(lowering, SCALAR_TYPE(narrow.scalar), TYPE_INDEX, distance);
  LLVMValueRef stride = llvm_integer(lowering, SCALAR_TYPE(narrow.scalar), ramps.stride);
  return compare(lowering, expr->op, narrow.scalar, emit_steps(lowering, narrow, stride),
                 emit_splat(lowering, distance, lanes));
}

static bool find_expense(void *context, const Expr *expr) {
  bool real = scalar_is_float(expr->type.scalar);
  if (expr->kind == EXPR_OP && real && (expr->op == OP_RANDOM || op_info(expr->op)->costly))
    *(bool *)context = true;
  return !*(bool *)context;
}

/* Whether a branch should keep it from being evaluated in vain. */
static bool needs_branch(const Expr *expr) {
  bool found = expr_may_trap(expr);
  visit_expr(&(Visitor){.expr = find_expense, .context = &found}, expr);
  return found;
}

static LLVMValueRef choose(Lowering *lowering, const Expr *condition, const Expr *chosen, const Expr *otherwise) {
  LLVMValueRef holds = lower_expr(lowering, condition), values[2];
  const Expr *sides[] = {chosen, otherwise};
  if (!needs_branch(chosen) && !needs_branch(otherwise)) {
    for (int i = 0; i < 2; i++)
      values[i] = lower_expr(lowering, sides[i]);
    return emit_select(lowering, holds, values[0], values[1]);
  }
  LLVMBasicBlockRef blocks[] = {emit_block(lowering, "chosen"), emit_block(lowering, "otherwise")};
  LLVMBasicBlockRef after = emit_block(lowering, "choice");
  LLVMBuildCondBr(lowering->builder, holds, blocks[0], blocks[1]);
  for (int i = 0; i < 2; i++) {
    LLVMPositionBuilderAtEnd(lowering->builder, blocks[i]);
    values[i] = lower_expr(lowering, sides[i]);
    blocks[i] = LLVMGetInsertBlock(lowering->builder);
    emit_join(lowering, after);
  }
  LLVMValueRef phi = LLVMBuildPhi(lowering->builder, LLVMTypeOf(values[0]), "");
  LLVMAddIncoming(phi, values, blocks, 2);
  return phi;
}

static LLVMValueRef lower_operation(Lowering *lowering, const Expr *expr) {
  const Expr *const *items = expr->operands.items;
  Arena *arena = lowering->unit->arena;
  bool lazy = expr->operands.count > 1 && items[0]->type.lanes == 1;
  if (lazy && expr->op == OP_SELECT)
    return choose(lowering, items[0], items[1], items[2]);
  if (lazy && expr->op == OP_AND)
    return choose(lowering, items[0], items[1], expr_bool(arena, false));
  if (lazy && expr->op == OP_OR)
    return choose(lowering, items[0], expr_bool(arena, true), items[1]);
  LLVMValueRef value = compare_ramps(lowering, expr), operands[3] = {0};
  if (value)
    return value;
  FOR_EACH (operand, expr->operands)
    operands[operand_index] = lower_expr(lowering, operand);
  if (lowering->hooks.operation)
    value = lowering->hooks.operation(lowering, expr, operands);
  return value ? value : operate(lowering, expr, operands);
}

/* An object defines the function in earnest (c_entry.c). Where nothing does, this weak one only returns 1. */
static LLVMValueRef lower_external(Lowering *lowering, const Expr *call) {
  Unit *unit = lowering->unit;
  LLVMValueRef function = LLVMGetNamedFunction(unit->module, call->callee->name);
  if (!function) {
    Lowering *stub = version_begin(unit, call->callee, call->callee->name, unit_type(unit, call->type));
    function = stub->function;
    LLVMSetLinkage(function, LLVMWeakAnyLinkage);
    LLVMBuildRet(stub->builder, lower_expr(stub, call->callee->body.items[0]->value));
  }
  ValueList arguments = {0};
  FOR_EACH (operand, call->operands)
    PUSH(unit->arena, &arguments, lower_expr(lowering, operand));
  return emit_call(lowering, function, arguments.items);
}

/* See interleave_stores. */
static LLVMValueRef lower_shuffle(Lowering *lowering, const Expr *expr) {
  const Expr *const *operands = expr->operands.items;
  int picks[MAX_LANES];
  for (int lane = 0; lane < expr->type.lanes; lane++)
    picks[lane] = (int)operands[2 + lane]->value.integer;
  LLVMValueRef first = lower_expr(lowering, operands[0]);
  return emit_shuffle(lowering, first, lower_expr(lowering, operands[1]), picks, expr->type.lanes);
}

LLVMValueRef lower_expr(Lowering *lowering, const Expr *expr) {
  LLVMValueRef value = lowering->hooks.expression ? lowering->hooks.expression(lowering, expr) : NULL;
  if (value)
    return value;
  switch (expr->kind) {
  case EXPR_LITERAL:
    return scalar_is_float(expr->type.scalar) ? real_constant(lowering, expr->type, expr->value.real)
                                              : llvm_integer(lowering, expr->type, expr->value.integer);
  case EXPR_NAME: return lowering_find(lowering, expr->symbol).value;
  case EXPR_LOAD: return lower_load(lowering, expr);
  case EXPR_OP: return lower_operation(lowering, expr);
  case EXPR_CALL: return lower_external(lowering, expr);
  case EXPR_ARRAY: return lower_shuffle(lowering, expr);
  case EXPR_ADDRESS:
    return LLVMBuildPtrToInt(lowering->builder, lowering_find(lowering, expr->symbol).value,
                             llvm_type(lowering, TYPE_INDEX), "");
  case EXPR_PRESENT: return LLVMBuildIsNotNull(lowering->builder, lowering_find(lowering, expr->symbol).value, "");
  default:
    lowering_fail(lowering, FAILURE_INTERNAL, expr->location, "this expression was not lowered before the back end");
    return llvm_index(lowering, 0);
  }
}
