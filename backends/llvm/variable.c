/* Variables: on the stack, on the heap, or in the scratch block that a version gets on entry. */
#include "backends/llvm/lowering.h"
#include "backends/storage.h"
#include "ir/build.h"

#define KEPT_BLOCK_NAME "nestune.scratch"

static const int64_t too_many_bytes = INT64_C(1) << TOO_MANY_BYTES_LOG2;

static LLVMValueRef emit_size_product(Lowering *lowering, LLVMValueRef a, LLVMValueRef b) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMTypeRef wide = LLVMInt128TypeInContext(lowering->unit->context);
  LLVMValueRef wide_a = LLVMBuildZExt(builder, a, wide, ""), wide_b = LLVMBuildZExt(builder, b, wide, "");
  LLVMValueRef product = LLVMBuildMul(builder, wide_a, wide_b, "");
  LLVMValueRef fits = LLVMBuildICmp(builder, LLVMIntULT, product, LLVMConstInt(wide, too_many_bytes, false), "");
  return emit_select(lowering, fits, LLVMBuildTrunc(builder, product, LLVMTypeOf(a), ""),
                     llvm_index(lowering, too_many_bytes));
}

LLVMValueRef lower_bytes(Lowering *lowering, Scalar scalar, ExprList extents) {
  LLVMValueRef bytes = llvm_index(lowering, scalar_bytes(scalar)), zero = llvm_index(lowering, 0);
  FOR_EACH (extent, extents) {
    LLVMValueRef length = lower_expr(lowering, extent);
    length = emit_select(lowering, LLVMBuildICmp(lowering->builder, LLVMIntSGT, length, zero, ""), length, zero);
    bytes = emit_size_product(lowering, bytes, length);
  }
  return bytes;
}

/* The room that an array takes: never none, and a multiple of the alignment. */
static LLVMValueRef padded_bytes(Lowering *lowering, Scalar scalar, ExprList extents) {
  LLVMValueRef bytes = LLVMBuildAdd(lowering->builder, lower_bytes(lowering, scalar, extents),
                                    llvm_index(lowering, SCRATCH_GAP + SCRATCH_ALIGNMENT - 1), "");
  return LLVMBuildAnd(lowering->builder, bytes, llvm_index(lowering, -SCRATCH_ALIGNMENT), "");
}

static LLVMValueRef allocate(Lowering *lowering, LLVMValueRef bytes) {
  LLVMValueRef arguments[] = {llvm_index(lowering, SCRATCH_ALIGNMENT), bytes};
  LLVMValueRef address = emit_external(lowering, "aligned_alloc", llvm_pointer(lowering), arguments, 2);
  llvm_attribute(address, LLVMAttributeReturnIndex, "noalias", 0);
  return address;
}

void emit_free(Lowering *lowering, LLVMValueRef address) {
  emit_external(lowering, "free", llvm_type(lowering, SCALAR_TYPE(SCALAR_VOID)), &address, 1);
}

static void release_heap_array(Lowering *lowering, const Binding *binding) {
  emit_free(lowering, binding->value);
}

void free_dead_arrays(Lowering *lowering, int first, Block block, int index) {
  for (int i = first; i < lowering->bindings.count; i++) {
    Binding *binding = &lowering->bindings.items[i];
    if (binding->release == release_heap_array && is_dead_after(block, index, binding->symbol)) {
      release_heap_array(lowering, binding);
      binding->release = NULL;
    }
  }
}

static void bind_on_heap(Lowering *lowering, const Symbol *symbol) {
  LLVMValueRef address = allocate(lowering, padded_bytes(lowering, symbol->type.scalar, symbol->extents));
  emit_abort_if(lowering, LLVMBuildIsNull(lowering->builder, address, ""), OUT_OF_MEMORY_MESSAGE "\n");
  lowering_bind(lowering, symbol, address)->release = release_heap_array;
}

static void bind_on_stack(Lowering *lowering, const Symbol *symbol, ExprList extents) {
  int64_t bytes = 0;
  if (!llvm_is_integer(lower_bytes(lowering, symbol->type.scalar, extents), &bytes))
    lowering_fail(lowering, FAILURE_REFUSED, symbol->location,
                  arena_format(lowering->unit->arena, "the local array '%s' needs a constant size here", symbol->name));
  int64_t elements = bytes / scalar_bytes(symbol->type.scalar);
  LLVMTypeRef type = LLVMArrayType2(llvm_stored_type(lowering, symbol->type), (uint64_t)elements);
  LLVMValueRef address = emit_alloca(lowering, type, symbol->name);
  LLVMSetAlignment(address, SCRATCH_ALIGNMENT);
  lowering_bind(lowering, symbol, address)->stack_elements = elements;
}

void lower_variable(Lowering *lowering, const Stmt *stmt) {
  const Symbol *symbol = stmt->symbol;
  if (!symbol->extents.count) {
    LLVMValueRef value = stmt->value ? lower_expr(lowering, stmt->value) : NULL;
    lower_scalar_variable(lowering, symbol, value ? value : LLVMConstNull(llvm_type(lowering, symbol->type)));
    return;
  }
  const LocalArray *array = lowering->storage ? storage_find(lowering->storage, symbol) : NULL;
  if (!array || array->home == HOME_STACK)
    bind_on_stack(lowering, symbol, array ? array->extents : symbol->extents);
  else if (array->home == HOME_HEAP)
    bind_on_heap(lowering, symbol);
  else
    lowering_bind(lowering, symbol, lowering_find(lowering, array->owner).value);
  if (!stmt->undefined) {
    LLVMValueRef zero = llvm_integer(lowering, SCALAR_TYPE(SCALAR_U8), 0);
    LLVMBuildMemSet(lowering->builder, lowering_find(lowering, symbol).value, zero,
                    lower_bytes(lowering, symbol->type.scalar, symbol->extents), SCRATCH_ALIGNMENT);
  }
}

void lower_scalar_variable(Lowering *lowering, const Symbol *symbol, LLVMValueRef value) {
  lowering_bind(lowering, symbol, emit_alloca(lowering, llvm_stored_type(lowering, symbol->type), symbol->name));
  lower_store(lowering, expr_read(lowering->unit->arena, symbol), value, false);
}

/* Swapping is all that touches the kept block, so callers on several threads never share one. */
static LLVMValueRef swap_kept(Lowering *lowering, LLVMValueRef block) {
  LLVMValueRef kept = llvm_global(lowering, KEPT_BLOCK_NAME, llvm_pointer(lowering));
  return LLVMBuildAtomicRMW(lowering->builder, LLVMAtomicRMWBinOpXchg, kept, block, LLVMAtomicOrderingAcquireRelease,
                            false);
}

/* A block starts with its size. */
static LLVMValueRef block_bytes(Lowering *lowering, LLVMValueRef block) {
  return LLVMBuildLoad2(lowering->builder, llvm_type(lowering, TYPE_INDEX), block, "");
}

static LLVMValueRef get_block(Lowering *lowering, LLVMValueRef bytes, LLVMBasicBlockRef failed) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMBasicBlockRef renew = emit_block(lowering, "renew"), ready = emit_block(lowering, "ready"), from[2];
  LLVMValueRef blocks[2] = {swap_kept(lowering, LLVMConstNull(llvm_pointer(lowering)))};
  emit_guard(lowering, LLVMBuildIsNotNull(builder, blocks[0], ""), renew);
  from[0] = LLVMGetInsertBlock(builder);
  LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntUGE, block_bytes(lowering, blocks[0]), bytes, ""), ready,
                  renew);

  LLVMPositionBuilderAtEnd(builder, renew);
  emit_free(lowering, blocks[0]);
  blocks[1] = allocate(lowering, bytes);
  emit_guard(lowering, LLVMBuildIsNotNull(builder, blocks[1], ""), failed);
  LLVMBuildStore(builder, bytes, blocks[1]);
  from[1] = LLVMGetInsertBlock(builder);
  emit_join(lowering, ready);
  LLVMValueRef block = LLVMBuildPhi(builder, llvm_pointer(lowering), "scratch");
  LLVMAddIncoming(block, blocks, from, 2);
  return block;
}

static LLVMValueRef place_bytes(Lowering *lowering, const Symbol *owner) {
  LLVMValueRef most = NULL;
  FOR_EACH (array, lowering->storage->arrays)
    if (array.owner == owner) {
      LLVMValueRef bytes = padded_bytes(lowering, owner->type.scalar, array.extents);
      most = most ? emit_intrinsic(lowering, "llvm.umax", (LLVMValueRef[]){most, bytes}, 2) : bytes;
    }
  return most;
}

/* Lays out the shared arrays, or one thread's, from `start` on. Returns where they end. */
static LLVMValueRef lay_out(Lowering *lowering, bool per_thread, LLVMValueRef start, BindingList *offsets) {
  FOR_EACH (array, lowering->storage->arrays)
    if (array.owner == array.symbol && array.per_thread == per_thread) {
      PUSH(lowering->unit->arena, offsets, (Binding){.symbol = array.symbol, .value = start});
      start = LLVMBuildAdd(lowering->builder, start, place_bytes(lowering, array.symbol), "");
    }
  return start;
}

LLVMValueRef scratch_acquire(Lowering *lowering, LLVMBasicBlockRef failed) {
  BindingList offsets = {0};
  LLVMValueRef bytes = lay_out(lowering, false, llvm_index(lowering, SCRATCH_ALIGNMENT), &offsets);
  int shared = offsets.count;
  LLVMValueRef end = lay_out(lowering, true, bytes, &offsets);
  if (!offsets.count)
    return NULL;
  if (offsets.count > shared) {
    LLVMValueRef slice = LLVMBuildSub(lowering->builder, end, bytes, "slice");
    lowering_bind(lowering, &slice_symbol, slice);
    bytes = LLVMBuildAdd(lowering->builder, bytes, emit_size_product(lowering, slice, lower_threads(lowering)), "");
  }
  LLVMValueRef block = get_block(lowering, bytes, failed);
  FOR_EACH (offset, offsets)
    lowering_bind(lowering, offset.symbol, emit_offset(lowering, block, offset.value));
  return block;
}

void scratch_release(Lowering *lowering, LLVMValueRef block) {
  LLVMValueRef small = LLVMBuildICmp(lowering->builder, LLVMIntULE, block_bytes(lowering, block),
                                     llvm_index(lowering, SCRATCH_KEPT_BYTES), "");
  LLVMValueRef none = LLVMConstNull(llvm_pointer(lowering));
  emit_free(lowering, swap_kept(lowering, emit_select(lowering, small, block, none)));
  emit_free(lowering, emit_select(lowering, small, none, block));
}

LLVMValueRef scratch_destructor(Unit *unit) {
  if (!LLVMGetNamedGlobal(unit->module, KEPT_BLOCK_NAME))
    return NULL;
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit->context), NULL, 0, false);
  Lowering *lowering = lowering_begin(unit, NULL, DESTRUCTOR_NAME, type);
  emit_free(lowering, swap_kept(lowering, LLVMConstNull(llvm_pointer(lowering))));
  LLVMBuildRetVoid(lowering->builder);
  return lowering->function;
}
