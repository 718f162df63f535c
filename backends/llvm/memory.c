/* Addresses, loads and stores. */
#include "backends/cpu.h"
#include "backends/dense.h"
#include "backends/llvm/lowering.h"
#include "ir/access.h"

/* The elements that an access touches. */
typedef struct {
  const Expr *expr;
  Binding array;
  int lanes;
  LLVMTypeRef element, vector; /* as stored */
  LLVMValueRef offset;         /* in elements: of the first lane, or of each if there is no stride */
  LLVMValueRef stride;
  int64_t literal_stride; /* 0 if it is not a constant */
  LLVMValueRef mask;      /* may be NULL */
} Access;

static bool is_zero(LLVMValueRef value) {
  return LLVMIsConstant(value) && LLVMIsNull(value);
}

/* Row-major. Subscripts may leave their rows, as those of flat C arrays do. `exact` says that nothing wraps. */
static LLVMValueRef flatten(Lowering *lowering, const Symbol *symbol, const LLVMValueRef *subscripts, int lanes,
                            bool exact) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMValueRef offset = llvm_integer(lowering, (Type){SCALAR_I64, lanes}, 0);
  FOR_EACH (extent, symbol->extents) {
    LLVMValueRef subscript = subscripts[extent_index];
    if (is_zero(offset)) {
      offset = subscript;
      continue;
    }
    LLVMValueRef length = emit_splat(lowering, lower_expr(lowering, extent), lanes);
    offset = (exact ? LLVMBuildNSWMul : LLVMBuildMul)(builder, offset, length, "");
    offset = (exact ? LLVMBuildNSWAdd : LLVMBuildAdd)(builder, offset, subscript, "");
  }
  return offset;
}

LLVMValueRef lower_address(Lowering *lowering, const Symbol *symbol, const LLVMValueRef *subscripts) {
  LLVMValueRef base = lowering_find(lowering, symbol).value;
  if (!symbol->extents.count)
    return base;
  LLVMValueRef offset = flatten(lowering, symbol, subscripts, 1, true);
  return LLVMBuildInBoundsGEP2(lowering->builder, llvm_stored_type(lowering, symbol->type), base, &offset, 1, "");
}

static Access locate(Lowering *lowering, const Expr *expr) {
  Access access = {.expr = expr,
                   .array = lowering_find(lowering, expr->symbol),
                   .lanes = expr->type.lanes,
                   .element = llvm_stored_type(lowering, expr->symbol->type),
                   .vector = llvm_stored_type(lowering, expr->type)};
  Ramp ramps[MAX_RANK];
  bool affine = true;
  FOR_EACH (subscript, expr->operands)
    affine = affine && find_ramp(lowering_ramps(lowering), subscript, &ramps[subscript_index]);
  LLVMValueRef starts[MAX_RANK] = {0}, steps[MAX_RANK] = {0};
  for (int i = 0; i < expr->operands.count; i++) {
    const Expr *subscript = expr->operands.items[i];
    starts[i] = lower_expr(lowering, affine ? ramps[i].base : subscript);
    if (affine)
      steps[i] = lower_expr(lowering, ramps[i].stride);
    else if (subscript->type.lanes == 1)
      starts[i] = emit_splat(lowering, starts[i], access.lanes);
  }
  access.offset = flatten(lowering, expr->symbol, starts, affine ? 1 : access.lanes, !expr->mask);
  if (affine) {
    access.stride = flatten(lowering, expr->symbol, steps, 1, false);
    llvm_is_integer(access.stride, &access.literal_stride);
  }
  access.mask = expr->mask ? lower_expr(lowering, expr->mask) : NULL;
  return access;
}

/* The address `distance` elements on from the access's offset. A lane that is masked off may lie anywhere. */
static LLVMValueRef address_at(Lowering *lowering, const Access *access, LLVMValueRef distance) {
  __typeof__(LLVMBuildGEP2) *step = access->mask ? LLVMBuildGEP2 : LLVMBuildInBoundsGEP2;
  LLVMValueRef offset = access->offset;
  LLVMValueRef address = step(lowering->builder, access->element, access->array.value, &offset, 1, "");
  return distance ? step(lowering->builder, access->element, address, &distance, 1, "") : address;
}

static LLVMValueRef lane_address(Lowering *lowering, const Access *access, int lane) {
  LLVMValueRef distance = lane ? LLVMBuildMul(lowering->builder, access->stride, llvm_index(lowering, lane), "") : NULL;
  return address_at(lowering, access, distance);
}

static LLVMValueRef every_address(Lowering *lowering, const Access *access) {
  Type type = {SCALAR_I64, access->lanes};
  return address_at(lowering, access, access->stride ? emit_steps(lowering, type, access->stride) : NULL);
}

static int alignment_of(Lowering *lowering, const Access *access) {
  if (access->literal_stride == 1 && lowering->hooks.alignment)
    return lowering->hooks.alignment(lowering, access->expr);
  return scalar_bytes(access->expr->type.scalar);
}

static LLVMValueRef aligned(LLVMValueRef instruction, int alignment) {
  LLVMSetAlignment(instruction, (unsigned)alignment);
  return instruction;
}

/* A masked load or gather if `value` is NULL, else a store or scatter. */
static LLVMValueRef move_masked(Lowering *lowering, const Access *access, LLVMValueRef address, LLVMValueRef mask,
                                LLVMValueRef value) {
  static const char *const names[2][2] = {{"llvm.masked.load", "llvm.masked.gather"},
                                          {"llvm.masked.store", "llvm.masked.scatter"}};
  if (!mask)
    mask = llvm_integer(lowering, (Type){SCALAR_BOOL, access->lanes}, 1);
  LLVMTypeRef types[] = {LLVMVectorType(access->element, LLVMGetVectorSize(LLVMTypeOf(mask))), LLVMTypeOf(address)};
  bool scattered = LLVMGetTypeKind(types[1]) == LLVMVectorTypeKind;
  LLVMValueRef function = llvm_intrinsic(lowering, names[value != NULL][scattered], types, 2), arguments[4];
  int alignment = alignment_of(lowering, access), count = 0;
  bool takes_alignment = LLVMCountParams(function) == 4; /* it is an attribute from LLVM 22 on */
  if (value)
    arguments[count++] = value;
  arguments[count++] = address;
  if (takes_alignment)
    arguments[count++] = llvm_integer(lowering, SCALAR_TYPE(SCALAR_I32), alignment);
  arguments[count++] = mask;
  if (!value)
    arguments[count] = LLVMConstNull(types[0]);
  LLVMValueRef call = emit_call(lowering, function, arguments);
  if (!takes_alignment)
    llvm_attribute(call, value ? 2 : 1, "align", (uint64_t)alignment);
  return call;
}

/* Lane l of the result is lane first + l * stride. */
static LLVMValueRef pick(Lowering *lowering, LLVMValueRef vector, int lanes, int first, int stride) {
  int picks[MAX_LANES];
  for (int lane = 0; lane < lanes; lane++)
    picks[lane] = first + lane * stride;
  bool whole = first == 0 && stride == 1 && (int)LLVMGetVectorSize(LLVMTypeOf(vector)) == lanes;
  return whole ? vector : emit_shuffle(lowering, vector, NULL, picks, lanes);
}

/* Puts zeros between the lanes, so that they lie `stride` apart. */
static LLVMValueRef spread(Lowering *lowering, LLVMValueRef vector, int lanes, int stride) {
  int picks[MAX_LANES * MAX_DENSE_STRIDE];
  for (int i = 0; i < lanes * stride; i++)
    picks[i] = i % stride ? lanes : i / stride;
  return stride == 1 ? vector
                     : emit_shuffle(lowering, vector, LLVMConstNull(LLVMTypeOf(vector)), picks, lanes * stride);
}

/* The same for a mask, by testing its bits. LLVM would shuffle them one by one. */
static LLVMValueRef spread_mask(Lowering *lowering, LLVMValueRef mask, int lanes, int stride) {
  if (stride == 1 || LLVMIsConstant(mask))
    return spread(lowering, mask, lanes, stride);
  LLVMBuilderRef builder = lowering->builder;
  LLVMTypeRef word = llvm_type(lowering, SCALAR_TYPE(lanes > 32 ? SCALAR_I64 : SCALAR_I32));
  LLVMValueRef bits[MAX_LANES * MAX_DENSE_STRIDE];
  for (int i = 0; i < lanes * stride; i++)
    bits[i] = LLVMConstInt(word, i % stride ? 0 : UINT64_C(1) << (i / stride), false);
  LLVMValueRef packed =
      LLVMBuildBitCast(builder, mask, LLVMIntTypeInContext(lowering->unit->context, (unsigned)lanes), "");
  LLVMValueRef all = emit_splat(lowering, LLVMBuildZExtOrBitCast(builder, packed, word, ""), lanes * stride);
  return LLVMBuildIsNotNull(builder, LLVMBuildAnd(builder, all, LLVMConstVector(bits, (unsigned)(lanes * stride)), ""),
                            "");
}

static LLVMValueRef reversed(Lowering *lowering, LLVMValueRef vector, int lanes) {
  return vector ? pick(lowering, vector, lanes, lanes - 1, -1) : NULL;
}

/* Turns a descending access into the ascending one over the same elements, if it is one. */
static bool ascend(Lowering *lowering, Access *access) {
  if (access->literal_stride >= 0 || access->literal_stride < -MAX_DENSE_STRIDE)
    return false;
  LLVMValueRef span = llvm_index(lowering, access->literal_stride * (access->lanes - 1));
  access->offset = LLVMBuildAdd(lowering->builder, access->offset, span, "");
  access->literal_stride = -access->literal_stride;
  access->stride = llvm_index(lowering, access->literal_stride);
  access->mask = reversed(lowering, access->mask, access->lanes);
  return true;
}

/* Whether all its lanes lie side by side in an array that no other thread sees. A masked move would keep that array out
 * of registers. */
static bool is_private(const Access *access) {
  int64_t offset;
  return access->literal_stride == 1 && llvm_is_integer(access->offset, &offset) && offset >= 0 &&
         offset <= access->array.stack_elements - access->lanes;
}

static bool is_dense(const Lowering *lowering, const Access *access) {
  return access->literal_stride == 1 ||
         (lowering->unit->cpu && access->literal_stride > 1 && access->literal_stride <= MAX_DENSE_STRIDE);
}

static LLVMValueRef load_vector(Lowering *lowering, const Access *access, int64_t distance) {
  LLVMValueRef address = address_at(lowering, access, distance ? llvm_index(lowering, distance) : NULL);
  return aligned(LLVMBuildLoad2(lowering->builder, access->vector, address, ""), alignment_of(lowering, access));
}

static LLVMValueRef load_dense(Lowering *lowering, const Access *access) {
  LLVMValueRef result = NULL;
  DensePartList parts = dense_parts(lowering->unit->arena, access->lanes, (int)access->literal_stride);
  FOR_EACH (part, parts) {
    LLVMValueRef vector = load_vector(lowering, access, part.start);
    result = result ? emit_shuffle(lowering, result, vector, part.picks, access->lanes) : vector;
  }
  return result;
}

static LLVMValueRef load_lanes(Lowering *lowering, const Access *access) {
  LLVMValueRef result = LLVMGetPoison(access->vector);
  for (int lane = 0; lane < access->lanes; lane++) {
    LLVMValueRef value = LLVMBuildLoad2(lowering->builder, access->element, lane_address(lowering, access, lane), "");
    result = LLVMBuildInsertElement(lowering->builder, result, value, llvm_index(lowering, lane), "");
  }
  return result;
}

static LLVMValueRef load_ascending(Lowering *lowering, const Access *access) {
  int stride = (int)access->literal_stride;
  if (access->mask && is_private(access))
    return emit_select(lowering, access->mask, load_vector(lowering, access, 0), LLVMConstNull(access->vector));
  if (access->mask && is_dense(lowering, access)) {
    LLVMValueRef mask = spread_mask(lowering, access->mask, access->lanes, stride);
    LLVMValueRef wide = move_masked(lowering, access, address_at(lowering, access, NULL), mask, NULL);
    return pick(lowering, wide, access->lanes, 0, stride);
  }
  if (access->mask || !access->stride)
    return move_masked(lowering, access, every_address(lowering, access), access->mask, NULL);
  return is_dense(lowering, access) ? load_dense(lowering, access) : load_lanes(lowering, access);
}

static void store_past_caches(Lowering *lowering, LLVMValueRef value, LLVMValueRef address, int alignment) {
  LLVMMetadataRef one = LLVMValueAsMetadata(llvm_integer(lowering, SCALAR_TYPE(SCALAR_I32), 1));
  llvm_metadata(lowering, aligned(LLVMBuildStore(lowering->builder, value, address), alignment), "nontemporal",
                LLVMMDNodeInContext2(lowering->unit->context, &one, 1));
}

/* x86 streams a whole vector only to an aligned address. To any other, LLVM streams it in pieces. malloc's are of 16
 * bytes. */
static void stream_vector(Lowering *lowering, const Access *access, LLVMValueRef value, int lanes) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMValueRef address = address_at(lowering, access, NULL);
  value = lanes < access->lanes ? pick(lowering, value, lanes, 0, 1) : value;
  int element = scalar_bytes(access->expr->type.scalar), bytes = element * lanes;
  if (!cpu_is_x86(lowering->unit->cpu) || bytes & (bytes - 1)) {
    store_past_caches(lowering, value, address, element);
    return;
  }
  LLVMBasicBlockRef after = emit_block(lowering, "streamed");
  LLVMValueRef number = LLVMBuildPtrToInt(builder, address, llvm_type(lowering, TYPE_INDEX), "");
  for (int piece = bytes; piece > 0; piece = piece > 16 ? 16 : 0) {
    LLVMBasicBlockRef unaligned = emit_block(lowering, "unaligned");
    LLVMValueRef excess = LLVMBuildAnd(builder, number, llvm_index(lowering, piece - 1), "");
    emit_guard(lowering, LLVMBuildIsNull(builder, excess, ""), unaligned);
    store_past_caches(lowering, value, address, piece);
    LLVMBuildBr(builder, after);
    LLVMPositionBuilderAtEnd(builder, unaligned);
  }
  store_past_caches(lowering, value, address, element);
  emit_join(lowering, after);
}

void emit_store_fence(Lowering *lowering, Block block) {
  if (needs_store_fence(lowering->unit->cpu, block))
    emit_intrinsic(lowering, "llvm.x86.sse.sfence", NULL, 0);
}

static void store_ascending(Lowering *lowering, const Access *access, LLVMValueRef value) {
  LLVMBuilderRef builder = lowering->builder;
  int stride = (int)access->literal_stride, lanes = access->lanes;
  if (access->literal_stride == 1 && (!access->mask || is_private(access))) {
    if (access->mask)
      value = emit_select(lowering, access->mask, value, load_vector(lowering, access, 0));
    aligned(LLVMBuildStore(builder, value, address_at(lowering, access, NULL)), alignment_of(lowering, access));
  } else if (is_dense(lowering, access) && (access->mask || lowering->unit->cpu->has_masks)) {
    LLVMValueRef mask = access->mask ? access->mask : llvm_integer(lowering, (Type){SCALAR_BOOL, lanes}, 1);
    move_masked(lowering, access, address_at(lowering, access, NULL), spread_mask(lowering, mask, lanes, stride),
                spread(lowering, value, lanes, stride));
  } else if (access->mask || !access->stride) {
    move_masked(lowering, access, every_address(lowering, access), access->mask, value);
  } else {
    for (int lane = 0; lane < lanes; lane++) {
      LLVMValueRef part = LLVMBuildExtractElement(builder, value, llvm_index(lowering, lane), "");
      LLVMBuildStore(builder, part, lane_address(lowering, access, lane));
    }
  }
}

static bool is_single(const Expr *access) {
  return access->type.lanes == 1 || !access->operands.count;
}

static LLVMValueRef single_address(Lowering *lowering, const Expr *access) {
  LLVMValueRef subscripts[MAX_RANK] = {0};
  FOR_EACH (subscript, access->operands)
    subscripts[subscript_index] = lower_expr(lowering, subscript);
  return lower_address(lowering, access->symbol, subscripts);
}

/* A vector variable becomes a register, so a mask in one stays a vector of bits. */
static bool holds_bytes_for_bools(const Symbol *symbol) {
  return symbol->type.scalar == SCALAR_BOOL && symbol->type.lanes == 1;
}

LLVMValueRef lower_load(Lowering *lowering, const Expr *access) {
  bool bytes = holds_bytes_for_bools(access->symbol);
  LLVMValueRef value;
  if (is_single(access)) {
    LLVMTypeRef type = (bytes ? llvm_stored_type : llvm_type)(lowering, access->type);
    value = LLVMBuildLoad2(lowering->builder, type, single_address(lowering, access), "");
  } else {
    Access located = locate(lowering, access);
    bool descends = ascend(lowering, &located);
    value = load_ascending(lowering, &located);
    value = descends ? reversed(lowering, value, located.lanes) : value;
  }
  return bytes ? LLVMBuildIsNotNull(lowering->builder, value, "") : value;
}

void lower_store(Lowering *lowering, const Expr *access, LLVMValueRef value, bool streamed) {
  if (holds_bytes_for_bools(access->symbol))
    value = LLVMBuildZExt(lowering->builder, value, llvm_stored_type(lowering, access->type), "");
  if (is_single(access)) {
    LLVMBuildStore(lowering->builder, value, single_address(lowering, access));
    return;
  }
  Access located = locate(lowering, access);
  bool descends = ascend(lowering, &located);
  value = descends ? reversed(lowering, value, located.lanes) : value;
  int lanes = descends && access->mask ? 0 : streamable_lanes(access);
  if (streamed && lowering->unit->cpu && located.literal_stride == 1 && lanes > 0)
    stream_vector(lowering, &located, value, lanes);
  else
    store_ascending(lowering, &located, value);
}

/* Into the second cache: what is asked for early would not last in the first. */
void lower_prefetch(Lowering *lowering, const Expr *element) {
  enum { FOR_READING = 0, SECOND_CACHE = 2, OF_DATA = 1 };
  LLVMValueRef subscripts[MAX_RANK] = {0};
  FOR_EACH (subscript, element->operands)
    subscripts[subscript_index] = lower_expr(lowering, subscript);
  LLVMValueRef offset = flatten(lowering, element->symbol, subscripts, 1, false);
  Type word = SCALAR_TYPE(SCALAR_I32);
  LLVMValueRef arguments[] = {LLVMBuildGEP2(lowering->builder, llvm_stored_type(lowering, element->type),
                                            lowering_find(lowering, element->symbol).value, &offset, 1, ""),
                              llvm_integer(lowering, word, FOR_READING), llvm_integer(lowering, word, SECOND_CACHE),
                              llvm_integer(lowering, word, OF_DATA)};
  emit_intrinsic(lowering, "llvm.prefetch", arguments, COUNT_OF(arguments));
}
