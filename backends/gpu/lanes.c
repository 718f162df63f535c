/* Accesses that a GPU makes one lane at a time: masked ones, and atomic sums. It has no vector masks. LLVM would pack
 * one into an integer and unpack it again, long after it could have tidied that up. */
#include "backends/gpu/kernels.h"

/* Where each lane goes, and whether it is on. All are worked out before any branch, so that they share their rows. */
typedef struct {
  LLVMValueRef addresses[MAX_LANES], on[MAX_LANES];
} Lanes;

static void locate_lanes(Lowering *kernel, const Expr *access, Lanes *lanes) {
  LLVMValueRef subscripts[MAX_RANK] = {0}, own[MAX_RANK];
  LLVMValueRef mask = access->mask ? lower_expr(kernel, access->mask) : llvm_integer(kernel, TYPE_BOOL, 1);
  Ramp ramp;
  int last = access->operands.count - 1;
  bool is_row = last >= 0 && find_ramp(lowering_ramps(kernel), access->operands.items[last], &ramp);
  FOR_EACH (subscript, access->operands) {
    subscripts[subscript_index] = lower_expr(kernel, subscript);
    is_row &= subscript_index == last || subscript->type.lanes == 1;
  }
  LLVMTypeRef element = llvm_stored_type(kernel, access->symbol->type);
  for (int lane = 0; lane < access->type.lanes; lane++) {
    for (int i = 0; i <= last; i++)
      own[i] = lane_of(kernel, subscripts[i], lane);
    lanes->on[lane] = lane_of(kernel, mask, lane);
    if (!is_row) {
      lanes->addresses[lane] = lower_address(kernel, access->symbol, own);
      continue;
    }
    /* From the row's start, which exists if any lane is on, to a place that may lie outside the array. */
    own[last] = llvm_index(kernel, 0);
    LLVMValueRef first = lower_expr(kernel, ramp.base);
    LLVMValueRef along = LLVMBuildMul(kernel->builder, lower_expr(kernel, ramp.stride), llvm_index(kernel, lane), "");
    LLVMValueRef start =
        LLVMBuildGEP2(kernel->builder, element, lower_address(kernel, access->symbol, own), &first, 1, "");
    lanes->addresses[lane] = LLVMBuildGEP2(kernel->builder, element, start, &along, 1, "");
  }
}

/* element (address, on), which gives 0 for a lane that is off. Until it is inlined, LLVM can merge equal calls, as it
 * could not equal loads under branches of their own. */
static LLVMValueRef guarded_load(Lowering *kernel, Scalar scalar, LLVMTypeRef pointer) {
  enum { READS_ITS_ARGUMENTS = 1 };
  Unit *unit = kernel->unit;
  const char *name = arena_format(unit->arena, "load_%s_%u", scalar_name(scalar), LLVMGetPointerAddressSpace(pointer));
  if (LLVMGetNamedFunction(unit->module, name))
    return LLVMGetNamedFunction(unit->module, name);
  LLVMTypeRef element = llvm_stored_type(kernel, SCALAR_TYPE(scalar)),
              parameters[] = {pointer, llvm_type(kernel, TYPE_BOOL)};
  Lowering *load = lowering_begin(unit, kernel->source, name, LLVMFunctionType(element, parameters, 2, false));
  llvm_attribute(load->function, LLVMAttributeFunctionIndex, "memory", READS_ITS_ARGUMENTS);
  llvm_attribute(load->function, LLVMAttributeFunctionIndex, "willreturn", 0);
  llvm_attribute(load->function, LLVMAttributeFunctionIndex, "alwaysinline", 0);
  LLVMBasicBlockRef off = emit_block(load, "off");
  emit_guard(load, LLVMGetParam(load->function, 1), off);
  LLVMBuildRet(load->builder, LLVMBuildLoad2(load->builder, element, LLVMGetParam(load->function, 0), ""));
  LLVMPositionBuilderAtEnd(load->builder, off);
  LLVMBuildRet(load->builder, LLVMConstNull(element));
  return load->function;
}

static LLVMValueRef load_lanes(Lowering *kernel, const Expr *access) {
  Lanes lanes;
  locate_lanes(kernel, access, &lanes);
  LLVMValueRef loaded = LLVMGetPoison(llvm_stored_type(kernel, access->type));
  for (int lane = 0; lane < access->type.lanes; lane++) {
    LLVMValueRef load = guarded_load(kernel, access->type.scalar, LLVMTypeOf(lanes.addresses[lane]));
    LLVMValueRef value = emit_call(kernel, load, (LLVMValueRef[]){lanes.addresses[lane], lanes.on[lane]});
    loaded = LLVMBuildInsertElement(kernel->builder, loaded, value, llvm_index(kernel, lane), "");
  }
  return access->type.scalar == SCALAR_BOOL ? LLVMBuildIsNotNull(kernel->builder, loaded, "") : loaded;
}

/* Whether the launch's reduce clause makes the access part of an atomic sum. */
static bool is_atomic(const Lowering *kernel, const Expr *access) {
  const Stmt *launch = kernel->hooks.context;
  FOR_EACH (reduction, launch->loop.reductions)
    if (reduction.symbol == access->symbol)
      return true;
  return false;
}

LLVMValueRef device_expression(Lowering *kernel, const Expr *expr) {
  /* An update that starts from 0 yields what has to be added. */
  if (expr->kind == EXPR_LOAD && is_atomic(kernel, expr))
    return LLVMConstNull(llvm_type(kernel, expr->type));
  if (expr->kind == EXPR_LOAD && expr->mask)
    return load_lanes(kernel, expr);
  if (expr->kind != EXPR_OP || expr->op != OP_ANY)
    return NULL;
  const Expr *operand = expr->operands.items[0];
  LLVMValueRef lanes = lower_expr(kernel, operand), any = lane_of(kernel, lanes, 0);
  for (int lane = 1; lane < operand->type.lanes; lane++)
    any = LLVMBuildOr(kernel->builder, any, lane_of(kernel, lanes, lane), "");
  return any;
}

bool device_store(Lowering *kernel, const Stmt *stmt) {
  if (stmt->kind != STMT_ASSIGN || (!stmt->target->mask && !is_atomic(kernel, stmt->target)))
    return false;
  Type type = stmt->target->type;
  LLVMValueRef values =
      LLVMBuildZExtOrBitCast(kernel->builder, lower_expr(kernel, stmt->value), llvm_stored_type(kernel, type), "");
  Lanes lanes;
  locate_lanes(kernel, stmt->target, &lanes);
  for (int lane = 0; lane < type.lanes; lane++) {
    LLVMValueRef value = lane_of(kernel, values, lane);
    LLVMBasicBlockRef after = emit_block(kernel, "lane");
    emit_guard(kernel, lanes.on[lane], after);
    if (is_atomic(kernel, stmt->target))
      LLVMBuildAtomicRMW(kernel->builder, scalar_is_float(type.scalar) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd,
                         lanes.addresses[lane], value, LLVMAtomicOrderingMonotonic, false);
    else
      LLVMBuildStore(kernel->builder, value, lanes.addresses[lane]);
    emit_join(kernel, after);
  }
  return true;
}
