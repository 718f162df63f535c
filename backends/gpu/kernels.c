#include "backends/gpu/kernels.h"

#include "backends/gpu/gpu.h"
#include "ir/build.h"
#include "ir/walk.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

enum { SHARED_SPACE = 3 };

/* A GPU's arithmetic is scalar, and as scalars the lanes of a stencil share what they have in common. LLVM's O2 would
 * put the vectors together again, and takes three times as long. */
#define COMBINE "instcombine<no-verify-fixpoint>"
#define DEVICE_PASSES                                                                           \
  "cgscc(inline),globaldce,function(scalarizer,sroa,early-cse<memssa>," COMBINE ",simplifycfg," \
  "loop-mssa(licm),loop(indvars,loop-unroll-full),sroa,gvn," COMBINE                            \
  ",loop-unroll<O2>,loop-mssa(licm),adce,simplifycfg),"                                         \
  "cgscc(function-attrs)"

Unit *kernels_create(const Unit *host, const char *gpu) {
  const char *processor = gpu_processor(host->arena, gpu, host->diagnostic);
  /* PTX 7.8 is the first to know sm_90, and every driver since CUDA 11.8 reads it. */
  return processor ? unit_create(host->arena, host, "nvptx64-nvidia-cuda", processor, "+ptx78", host->diagnostic)
                   : NULL;
}

static LLVMTypeRef llvm_i32(const Lowering *lowering) {
  return llvm_type(lowering, SCALAR_TYPE(SCALAR_I32));
}

/* A special register, as an i64 that LLVM knows to be below the limit. */
static LLVMValueRef read_register(Lowering *kernel, const char *name, int64_t limit) {
  LLVMContextRef context = kernel->unit->context;
  const char *intrinsic = arena_format(kernel->unit->arena, "llvm.nvvm.read.ptx.sreg.%s", name);
  LLVMValueRef value = emit_external(kernel, intrinsic, llvm_i32(kernel), NULL, 0);
  LLVMMetadataRef ends[] = {LLVMValueAsMetadata(LLVMConstInt(llvm_i32(kernel), 0, false)),
                            LLVMValueAsMetadata(LLVMConstInt(llvm_i32(kernel), (uint64_t)limit, false))};
  LLVMSetMetadata(value, LLVMGetMDKindIDInContext(context, "range", 5),
                  LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, ends, 2)));
  return LLVMBuildZExt(kernel->builder, value, llvm_type(kernel, TYPE_INDEX), name);
}

static void declare_shared(Lowering *kernel, const Symbol *symbol) {
  uint64_t count = 1;
  FOR_EACH (extent, symbol->extents)
    count *= extent->value.integer > 0 ? (uint64_t)extent->value.integer : 1;
  LLVMTypeRef type = LLVMArrayType2(llvm_stored_type(kernel, symbol->type), count);
  const char *name =
      arena_format(kernel->unit->arena, "%s_shared_%d", llvm_name_of(kernel->function), kernel->bindings.count);
  LLVMValueRef global = LLVMAddGlobalInAddressSpace(kernel->unit->module, type, name, SHARED_SPACE);
  LLVMSetLinkage(global, LLVMInternalLinkage);
  LLVMSetInitializer(global, LLVMGetUndef(type));
  LLVMSetAlignment(global, VECTOR_BYTES);
  lowering_bind(kernel, symbol, global);
}

static bool device_statement(Lowering *kernel, const Stmt *stmt) {
  if (stmt->kind != STMT_BARRIER)
    return device_store(kernel, stmt);
  LLVMTypeRef nothing = LLVMVoidTypeInContext(kernel->unit->context);
#if LLVM_VERSION_MAJOR >= 21
  emit_external(kernel, "llvm.nvvm.barrier.cta.sync.aligned.all", nothing,
                (LLVMValueRef[]){LLVMConstNull(llvm_i32(kernel))}, 1);
#else
  emit_external(kernel, "llvm.nvvm.barrier0", nothing, NULL, 0);
#endif
  return true;
}

/* LLVM renamed the first of these when they became attributes. */
#if LLVM_VERSION_MAJOR >= 21
#define MOST_THREADS "maxntid"
#else
#define MOST_THREADS "maxntidx"
#endif

static void annotate(Lowering *kernel, const char *key, int64_t value) {
#if LLVM_VERSION_MAJOR >= 21
  Arena *arena = kernel->unit->arena;
  llvm_string_attribute(kernel->function, arena_format(arena, "nvvm.%s", key), arena_format(arena, "%d", (int)value));
#else
  LLVMContextRef context = kernel->unit->context;
  LLVMMetadataRef items[] = {LLVMValueAsMetadata(kernel->function), LLVMMDStringInContext2(context, key, strlen(key)),
                             LLVMValueAsMetadata(LLVMConstInt(llvm_i32(kernel), (uint64_t)value, false))};
  LLVMAddNamedMetadataOperand(kernel->unit->module, "nvvm.annotations",
                              LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, items, 3)));
#endif
}

static bool is_staging_loop(const Stmt *stmt) {
  return stmt->kind == STMT_FOR && block_contains(stmt->body, STMT_BARRIER);
}

/* Tells ptxas the block's size, so that it uses no more registers than such a block can have. A loop that stages tiles
 * hides latency by fetching ahead, so there it should not spill just to fit one more block. */
static void bound_registers(Lowering *kernel, const Stmt *threads) {
  annotate(kernel, MOST_THREADS, launch_threads(threads));
  if (block_has(threads->body, is_staging_loop))
    annotate(kernel, "minctasm", 1);
}

static void describe_arguments(Lowering *kernel, const Stmt *launch, CaptureList captures, Alignment assumed) {
  Arena *arena = kernel->unit->arena;
  SymbolList exchanged = {0}; /* threads may pass these to each other across a barrier */
  if (block_contains(launch->body, STMT_BARRIER))
    exchanged = block_effects(arena, launch->body).written;
  LLVMAttributeIndex index = GRID_RANK;
  FOR_EACH (capture, captures) {
    const Symbol *symbol = capture.symbol;
    if (!outline_takes_parameter(capture))
      continue;
    LLVMValueRef argument = LLVMGetParam(kernel->function, index++);
    if (symbols_contain(assumed.lengths, symbol))
      lowering_bind(
          kernel, symbol,
          LLVMBuildAnd(kernel->builder, argument, llvm_integer(kernel, symbol->type, -assumed.multiple), symbol->name));
    if (capture.by_value)
      continue;
    if (symbol->kind == SYMBOL_VARIABLE || symbols_contain(assumed.references, symbol))
      llvm_attribute(kernel->function, index, "align", VECTOR_BYTES);
    if (symbols_contain(exchanged, symbol))
      LLVMRemoveEnumAttributeAtIndex(kernel->function, index, LLVMGetEnumAttributeKindForName("noalias", 7));
  }
}

void kernels_add(Unit *kernels, Lowering *host, const Stmt *launch, CaptureList captures, Alignment assumed,
                 const char *name) {
  static const char *const block_registers[GRID_RANK] = {"ctaid.x", "ctaid.y", "ctaid.z"};
  LLVMValueRef zero = llvm_index(host, 0), first_block[GRID_RANK] = {zero, zero, zero};
  Lowering *kernel = outline_begin(host, kernels, name, (ValueList){first_block, GRID_RANK, 0}, captures);
  kernel->hooks = (Hooks){.statement = device_statement,
                          .expression = device_expression,
                          .operation = device_operation,
                          .context = (void *)launch};
  kernel->storage = NULL;
  LLVMSetLinkage(kernel->function, LLVMExternalLinkage);
  LLVMSetFunctionCallConv(kernel->function, LLVMPTXKernelCallConv);
  llvm_attribute(kernel->function, LLVMAttributeFunctionIndex, "convergent", 0);
  describe_arguments(kernel, launch, captures, assumed);

  const Stmt *loop = launch;
  for (int axis = launch_rank(launch) - 1; axis >= 0; axis--, loop = LAST(loop->body)) {
    LLVMValueRef block = read_register(kernel, block_registers[axis], axis == 0 ? INT32_MAX : UINT16_MAX);
    lowering_bind(
        kernel, loop->symbol,
        LLVMBuildNSWAdd(kernel->builder, LLVMGetParam(kernel->function, (unsigned)axis), block, loop->symbol->name));
    for (int i = 0; i + 1 < loop->body.count; i++)
      declare_shared(kernel, loop->body.items[i]->symbol);
  }
  bound_registers(kernel, loop);
  lowering_bind(kernel, loop->symbol, read_register(kernel, "tid.x", launch_threads(launch)));
  lower_block(kernel, loop->body);
  LLVMBuildRetVoid(kernel->builder);
}

int launch_rank(const Stmt *launch) {
  return launch->loop.kind == LOOP_BLOCK ? 1 + launch_rank(LAST(launch->body)) : 0;
}

int64_t launch_threads(const Stmt *launch) {
  return launch->loop.kind == LOOP_BLOCK ? launch_threads(LAST(launch->body))
                                         : launch->value->operands.items[RANGE_HI]->value.integer;
}

const char *kernels_finish(Unit *kernels) {
  Bytes ptx;
  if (!link_libdevice(kernels) || !unit_optimise(kernels, "function(sroa,early-cse<memssa>)"))
    return NULL;
  align_accesses(kernels);
  /* nvvm-reflect runs by itself, since it is a function pass in LLVM 19 and a module pass in 22. */
  return unit_optimise(kernels, "nvvm-reflect") && unit_optimise(kernels, DEVICE_PASSES) &&
                 unit_emit(kernels, OUTPUT_ASSEMBLY, &ptx)
             ? ptx.data
             : NULL;
}
