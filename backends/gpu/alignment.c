/* A GPU has no unaligned wide access, so a vector whose alignment is unknown is loaded element by element. LLVM gives
 * up on an address after a few operations; this follows the low bits through all of it. */
#include "backends/gpu/kernels.h"
#include "ir/walk.h"

#include <llvm-c/Target.h>
#include <string.h>

enum { LOW_BITS = 4, MAX_DEPTH = 24 };

typedef struct {
  Arena *arena;
  const Function *function;
  Alignment alignment;
} Finder;

static bool note_vector(void *context, const Expr *expr) {
  Finder *finder = context;
  if (expr->kind != EXPR_LOAD || expr->symbol->space != SPACE_DEVICE || expr->type.lanes == 1)
    return true;
  Alignment *alignment = &finder->alignment;
  if (expr->symbol->kind == SYMBOL_REFERENCE)
    symbols_add(finder->arena, &alignment->references, expr->symbol);
  int per_vector = VECTOR_BYTES / scalar_bytes(expr->type.scalar);
  int lanes = expr->type.lanes & -expr->type.lanes;
  lanes = lanes < per_vector ? lanes : per_vector;
  FOR_EACH (parameter, finder->function->parameters)
    if (expr->operands.count > 1 && scalar_is_integer(parameter->type.scalar) &&
        expr_uses(LAST(expr->symbol->extents), parameter)) {
      symbols_add(finder->arena, &alignment->lengths, parameter);
      alignment->multiple = lanes > alignment->multiple ? lanes : alignment->multiple;
    }
  return true;
}

Alignment alignment_wanted(Arena *arena, const Function *function) {
  Finder finder = {.arena = arena, .function = function, .alignment.multiple = 1};
  visit_block(&(Visitor){.expr = note_vector, .context = &finder}, function->body);
  return finder.alignment;
}

/* The lowest `count` bits of a number are those of `bits`. */
typedef struct {
  int count;
  uint64_t bits;
} Known;

static const Known UNKNOWN = {0, 0};

static int least(int a, int b) {
  return a < b ? a : b;
}

static int zeros_of(Known known) {
  return __builtin_ctzll(known.bits | (uint64_t)1 << known.count);
}

static Known known_sum(Known a, Known b) {
  return (Known){least(a.count, b.count), a.bits + b.bits};
}

static Known known_product(Known a, Known b) {
  return (Known){least(LOW_BITS, least(a.count + zeros_of(b), b.count + zeros_of(a))), a.bits * b.bits};
}

static Known known_either(Known a, Known b) {
  return (Known){zeros_of((Known){least(a.count, b.count), a.bits ^ b.bits}), a.bits};
}

static Known known_aligned(uint64_t bytes) {
  return (Known){zeros_of((Known){LOW_BITS, bytes ? bytes : 1}), 0};
}

static Known known_of(LLVMTargetDataRef layout, LLVMValueRef value, int depth);

static Known known_argument(LLVMValueRef argument) {
  LLVMValueRef function = LLVMGetParamParent(argument);
  unsigned index = 0;
  while (LLVMGetParam(function, index) != argument)
    index++;
  LLVMAttributeRef align =
      LLVMGetEnumAttributeAtIndex(function, index + 1, LLVMGetEnumAttributeKindForName("align", 5));
  return align ? known_aligned(LLVMGetEnumAttributeValue(align)) : UNKNOWN;
}

static bool is_extremum(LLVMValueRef call) {
  const char *name = llvm_name_of(LLVMGetCalledValue(call));
  return strncmp(name, "llvm.smax.", 10) == 0 || strncmp(name, "llvm.smin.", 10) == 0;
}

static Known known_operation(LLVMTargetDataRef layout, LLVMValueRef value, LLVMOpcode opcode, int depth) {
  int first = opcode == LLVMSelect;
  bool binary = opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMAnd ||
                opcode == LLVMSelect || (opcode == LLVMGetElementPtr && LLVMGetNumOperands(value) == 2) ||
                (opcode == LLVMCall && is_extremum(value));
  if (opcode == LLVMSExt || opcode == LLVMZExt || opcode == LLVMTrunc || opcode == LLVMAddrSpaceCast)
    return known_of(layout, LLVMGetOperand(value, 0), depth);
  if (!binary)
    return UNKNOWN;
  Known a = known_of(layout, LLVMGetOperand(value, first), depth);
  if (a.count == 0 && opcode != LLVMMul && opcode != LLVMAnd)
    return UNKNOWN;
  Known b = known_of(layout, LLVMGetOperand(value, first + 1), depth);
  switch (opcode) {
  case LLVMAdd: return known_sum(a, b);
  case LLVMSub: return known_sum(a, (Known){b.count, -b.bits});
  case LLVMMul: return known_product(a, b);
  case LLVMAnd: return (Known){zeros_of(a) > zeros_of(b) ? zeros_of(a) : zeros_of(b), 0};
  case LLVMGetElementPtr:
    return known_sum(
        a, known_product(b, (Known){LOW_BITS, LLVMABISizeOfType(layout, LLVMGetGEPSourceElementType(value))}));
  default: return known_either(a, b);
  }
}

static Known known_of(LLVMTargetDataRef layout, LLVMValueRef value, int depth) {
  LLVMTypeRef type = LLVMTypeOf(value);
  LLVMTypeKind kind = LLVMGetTypeKind(type);
  if (depth == 0 || (kind != LLVMPointerTypeKind && (kind != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(type) < 8)))
    return UNKNOWN;
  if (LLVMIsAConstantInt(value))
    return (Known){LOW_BITS, LLVMConstIntGetZExtValue(value)};
  if (LLVMIsAArgument(value))
    return known_argument(value);
  if (LLVMIsAGlobalVariable(value))
    return known_aligned(LLVMGetAlignment(value));
  if (LLVMIsAConstantExpr(value))
    return known_operation(layout, value, LLVMGetConstOpcode(value), depth - 1);
  return LLVMIsAInstruction(value) ? known_operation(layout, value, LLVMGetInstructionOpcode(value), depth - 1)
                                   : UNKNOWN;
}

/* A stencil's shifted vector becomes parts of its two aligned neighbours, one of which it has usually loaded already.
 * Each holds an element that the original reads, so neither can touch a page that the original does not. */
static void load_in_halves(Unit *unit, LLVMValueRef load, unsigned size, unsigned offset) {
  LLVMTypeRef type = LLVMTypeOf(load), i32 = LLVMInt32TypeInContext(unit->context);
  unsigned lanes = LLVMGetVectorSize(type);
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(unit->context);
  LLVMPositionBuilderBefore(builder, load);
  LLVMValueRef halves[2], picks[VECTOR_BYTES];
  for (unsigned half = 0; half < 2; half++) {
    LLVMValueRef shift = LLVMConstInt(i32, (uint64_t)half * size - offset, true);
    LLVMValueRef address =
        LLVMBuildGEP2(builder, LLVMInt8TypeInContext(unit->context), LLVMGetOperand(load, 0), &shift, 1, "");
    halves[half] = LLVMBuildLoad2(builder, type, address, "");
    LLVMSetAlignment(halves[half], size);
  }
  for (unsigned lane = 0; lane < lanes; lane++)
    picks[lane] = LLVMConstInt(i32, lane + offset * lanes / size, false);
  LLVMReplaceAllUsesWith(load,
                         LLVMBuildShuffleVector(builder, halves[0], halves[1], LLVMConstVector(picks, lanes), ""));
  LLVMInstructionEraseFromParent(load);
  LLVMDisposeBuilder(builder);
}

static void align_access(Unit *unit, LLVMValueRef access) {
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(unit->module);
  bool loads = LLVMIsALoadInst(access);
  LLVMValueRef address = LLVMGetOperand(access, loads ? 0 : 1);
  Known known = known_of(layout, address, MAX_DEPTH);
  unsigned alignment = 1U << zeros_of(known),
           size = loads ? (unsigned)LLVMABISizeOfType(layout, LLVMTypeOf(access)) : 0;
  if (alignment > LLVMGetAlignment(access))
    LLVMSetAlignment(access, alignment);
  if (loads && LLVMGetTypeKind(LLVMTypeOf(access)) == LLVMVectorTypeKind && alignment < size &&
      size <= 1U << known.count && LLVMStoreSizeOfType(layout, LLVMTypeOf(access)) == size &&
      LLVMGetPointerAddressSpace(LLVMTypeOf(address)) == 0)
    load_in_halves(unit, access, size, (unsigned)(known.bits % size));
}

void align_accesses(Unit *unit) {
  for (LLVMValueRef function = LLVMGetFirstFunction(unit->module); function; function = LLVMGetNextFunction(function))
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
      for (LLVMValueRef instruction = LLVMGetFirstInstruction(block), next; instruction; instruction = next) {
        next = LLVMGetNextInstruction(instruction);
        if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction))
          align_access(unit, instruction);
      }
}
