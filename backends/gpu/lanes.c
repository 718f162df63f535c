/* A GPU has no vector masks. LLVM would pack one into an integer and unpack it again, long after it could have tidied
 * that up, so masked accesses become one branch for each lane from the start. */
#include "backends/gpu/kernels.h"

static LLVMValueRef lane_of(Lowering *kernel, LLVMValueRef value, int lane) {
  if (LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMVectorTypeKind)
    return value;
  return LLVMBuildExtractElement(kernel->builder, value, llvm_index(kernel, lane), "");
}

/* Stores `value` if it is not NULL, and otherwise returns what it loads. */
static LLVMValueRef access_lanes(Lowering *kernel, const Expr *access, LLVMValueRef value) {
  LLVMBuilderRef builder = kernel->builder;
  LLVMValueRef subscripts[MAX_RANK], own[MAX_RANK], mask = lower_expr(kernel, access->mask);
  FOR_EACH (subscript, access->operands)
    subscripts[subscript_index] = lower_expr(kernel, subscript);
  LLVMTypeRef element = llvm_stored_type(kernel, access->symbol->type);
  LLVMValueRef loaded = LLVMConstNull(llvm_stored_type(kernel, access->type));
  for (int lane = 0; lane < access->type.lanes; lane++) {
    LLVMBasicBlockRef after = emit_block(kernel, "lane"), from[2] = {LLVMGetInsertBlock(builder)};
    LLVMBasicBlockRef active = from[1] = emit_block(kernel, "active");
    LLVMBuildCondBr(builder, lane_of(kernel, mask, lane), active, after);
    LLVMMoveBasicBlockAfter(active, from[0]);
    LLVMPositionBuilderAtEnd(builder, active);
    for (int i = 0; i < access->operands.count; i++)
      own[i] = lane_of(kernel, subscripts[i], lane);
    LLVMValueRef address = lower_address(kernel, access->symbol, own), values[2] = {LLVMConstNull(element)};
    if (value)
      LLVMBuildStore(builder, LLVMBuildZExtOrBitCast(builder, lane_of(kernel, value, lane), element, ""), address);
    else
      values[1] = LLVMBuildLoad2(builder, element, address, "");
    from[1] = LLVMGetInsertBlock(builder);
    emit_join(kernel, after);
    if (value)
      continue;
    LLVMValueRef either = LLVMBuildPhi(builder, element, "");
    LLVMAddIncoming(either, values, from, 2);
    loaded = LLVMBuildInsertElement(builder, loaded, either, llvm_index(kernel, lane), "");
  }
  return access->type.scalar == SCALAR_BOOL ? LLVMBuildIsNotNull(builder, loaded, "") : loaded;
}

LLVMValueRef device_expression(Lowering *kernel, const Expr *expr) {
  if (expr->kind == EXPR_LOAD && expr->mask)
    return access_lanes(kernel, expr, NULL);
  if (expr->kind != EXPR_OP || expr->op != OP_ANY)
    return NULL;
  const Expr *operand = expr->operands.items[0];
  LLVMValueRef lanes = lower_expr(kernel, operand), any = lane_of(kernel, lanes, 0);
  for (int lane = 1; lane < operand->type.lanes; lane++)
    any = LLVMBuildOr(kernel->builder, any, lane_of(kernel, lanes, lane), "");
  return any;
}

bool device_masked_store(Lowering *kernel, const Stmt *stmt) {
  if (stmt->kind != STMT_ASSIGN || !stmt->target->mask)
    return false;
  access_lanes(kernel, stmt->target, lower_expr(kernel, stmt->value));
  return true;
}
