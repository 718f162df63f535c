/* A version with launches is three functions:
 *
 *   NAME.work    the body, with the call and the device variables that it starts with as further parameters
 *   NAME.status  begins the call, allocates those variables, runs the work if all that succeeded, and ends the call
 *   NAME         whether the status was 0
 *
 * Its kernels are compiled twice, for any arguments and for aligned ones, and the driver is given the one that fits. */
#include "backends/gpu/host.h"

#include "backends/exports.h"
#include "backends/gpu/kernels.h"
#include "ir/build.h"
#include "ir/walk.h"

#include <string.h>

enum { GENERAL, ALIGNED, VARIANTS };

typedef struct {
  const Function *function;
  const char *only_on; /* as in Version */
  const Symbol *call;  /* the parameter that points to the GpuCall */
  Block early;         /* the declarations of device variables that come before anything is done */
  Alignment alignment;
  Unit *kernels[VARIANTS]; /* no ALIGNED one if there is nothing to assume */
  int launches;
} Host;

static LLVMValueRef runtime(Lowering *lowering, const char *name, Scalar result, LLVMValueRef call, LLVMValueRef *more,
                            int count) {
  LLVMValueRef arguments[8] = {call};
  for (int i = 0; i < count; i++)
    arguments[i + 1] = more[i];
  LLVMTypeRef type = result == SCALAR_COUNT ? llvm_pointer(lowering) : llvm_type(lowering, SCALAR_TYPE(result));
  return emit_external(lowering, arena_format(lowering->unit->arena, "nestune_gpu_%s", name), type, arguments,
                       count + 1);
}

#define RETURNS_POINTER SCALAR_COUNT

static LLVMValueRef call_of(Lowering *lowering) {
  return lowering_find(lowering, ((const Host *)lowering->hooks.context)->call).value;
}

/* An array on the stack that holds the values, which all have one type. */
static LLVMValueRef on_stack(Lowering *lowering, LLVMTypeRef type, ValueList values) {
  LLVMValueRef array = emit_alloca(lowering, LLVMArrayType2(type, (uint64_t)values.count), "");
  FOR_EACH (value, values)
    LLVMBuildStore(
        lowering->builder, value,
        LLVMBuildGEP2(lowering->builder, type, array, (LLVMValueRef[]){llvm_index(lowering, value_index)}, 1, ""));
  return array;
}

static void free_variable(Lowering *lowering, const Binding *binding) {
  runtime(lowering, "free", SCALAR_VOID, call_of(lowering), (LLVMValueRef[]){binding->value}, 1);
}

static void allocate_variable(Lowering *lowering, const Stmt *stmt) {
  LLVMValueRef arguments[] = {lower_bytes(lowering, stmt->symbol->type.scalar, stmt->symbol->extents),
                              llvm_index(lowering, !stmt->undefined)};
  LLVMValueRef address = runtime(lowering, "allocate", RETURNS_POINTER, call_of(lowering), arguments, 2);
  lowering_bind(lowering, stmt->symbol, address)->release = free_variable;
}

/* After a failed copy the host would go on with garbage, and might never stop. */
static void return_if_failed(Lowering *lowering) {
  LLVMBasicBlockRef going = emit_block(lowering, "going");
  LLVMValueRef failed = runtime(lowering, "failed", SCALAR_I64, call_of(lowering), NULL, 0);
  emit_guard(lowering, LLVMBuildIsNotNull(lowering->builder, failed, ""), going);
  FOR_EACH (binding, lowering->bindings)
    if (binding.release)
      binding.release(lowering, &binding);
  LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(lowering->function));
  if (LLVMGetTypeKind(result) == LLVMVoidTypeKind)
    LLVMBuildRetVoid(lowering->builder);
  else
    LLVMBuildRet(lowering->builder, LLVMConstNull(result));
  LLVMPositionBuilderAtEnd(lowering->builder, going);
}

static void lower_copy(Lowering *lowering, const Stmt *stmt) {
  Arena *arena = lowering->unit->arena;
  bool to_device = stmt->target->symbol->space == SPACE_DEVICE;
  const Symbol *host = (to_device ? stmt->value : stmt->target)->symbol;
  const Symbol *device = (to_device ? stmt->target : stmt->value)->symbol;
  ValueList ranges = {0};
  FOR_EACH (range, stmt->target->operands) {
    PUSH(arena, &ranges, lower_expr(lowering, device->extents.items[range_index]));
    PUSH(arena, &ranges, lower_expr(lowering, range->operands.items[RANGE_LO]));
    PUSH(arena, &ranges, lower_expr(lowering, range->operands.items[RANGE_HI]));
  }
  LLVMValueRef arguments[] = {lowering_find(lowering, host).value,
                              lowering_find(lowering, device).value,
                              llvm_index(lowering, to_device),
                              llvm_index(lowering, scalar_bytes(device->type.scalar)),
                              llvm_index(lowering, device->extents.count),
                              on_stack(lowering, llvm_type(lowering, TYPE_INDEX), ranges)};
  runtime(lowering, "copy", SCALAR_VOID, call_of(lowering), arguments, COUNT_OF(arguments));
  if (!to_device)
    return_if_failed(lowering);
}

static void lower_launch(Lowering *lowering, const Stmt *launch) {
  Host *host = lowering->hooks.context;
  CaptureList captures = outline_captures(lowering, launch);
  const char *name = arena_format(lowering->unit->arena, "launch_%d", host->launches);
  kernels_add(host->kernels[GENERAL], lowering, launch, captures, (Alignment){0}, name);
  if (host->kernels[ALIGNED] == host->kernels[GENERAL])
    name = arena_format(lowering->unit->arena, "%s_aligned", name);
  if (host->kernels[ALIGNED])
    kernels_add(host->kernels[ALIGNED], lowering, launch, captures, host->alignment, name);

  LLVMValueRef one = llvm_index(lowering, 1), blocks[GRID_RANK] = {one, one, one};
  const Stmt *loop = launch;
  for (int axis = launch_rank(launch) - 1; axis >= 0; axis--, loop = LAST(loop->body))
    blocks[axis] = lower_expr(lowering, loop->value->operands.items[RANGE_HI]);
  ValueList addresses = outline_arguments(lowering, (ValueList){blocks, GRID_RANK, 0}, captures);
  FOR_EACH (value, addresses) {
    if (LLVMTypeOf(value) == llvm_type(lowering, TYPE_BOOL))
      value = LLVMBuildZExt(lowering->builder, value, llvm_stored_type(lowering, TYPE_BOOL), "");
    addresses.items[value_index] = on_stack(lowering, LLVMTypeOf(value), (ValueList){&value, 1, 0});
  }
  LLVMValueRef arguments[] = {
      llvm_index(lowering, host->launches++), on_stack(lowering, LLVMTypeOf(one), (ValueList){blocks, GRID_RANK, 0}),
      llvm_index(lowering, launch_threads(launch)), on_stack(lowering, llvm_pointer(lowering), addresses)};
  runtime(lowering, "launch", SCALAR_VOID, call_of(lowering), arguments, COUNT_OF(arguments));
}

static bool host_statement(Lowering *lowering, const Stmt *stmt) {
  if (stmt->kind == STMT_COPY)
    lower_copy(lowering, stmt);
  else if (is_launch(stmt))
    lower_launch(lowering, stmt);
  else if (stmt->kind == STMT_VAR && stmt->symbol->space == SPACE_DEVICE)
    allocate_variable(lowering, stmt);
  else
    return false;
  return true;
}

static const Function *work_function(Arena *arena, Host *host) {
  Function *work = function_with_body(arena, host->function, (Block){0});
  work->parameters.capacity = 0;
  PUSH(arena, &work->parameters, host->call);
  bool early = true;
  FOR_EACH (stmt, host->function->body) {
    early &= stmt->kind == STMT_VAR && !stmt->value;
    if (early && stmt->symbol->space == SPACE_DEVICE) {
      PUSH(arena, &host->early, stmt);
      PUSH(arena, &work->parameters, stmt->symbol);
    } else {
      PUSH(arena, &work->body, stmt);
    }
  }
  return work;
}

static LLVMValueRef emit_is_aligned(Lowering *lowering, Alignment alignment) {
  LLVMBuilderRef builder = lowering->builder;
  LLVMTypeRef index = llvm_type(lowering, TYPE_INDEX);
  LLVMValueRef stray = llvm_index(lowering, 0);
  FOR_EACH (reference, alignment.references) {
    LLVMValueRef address = LLVMBuildPtrToInt(builder, lowering_find(lowering, reference).value, index, "");
    stray = LLVMBuildOr(builder, stray, LLVMBuildAnd(builder, address, llvm_index(lowering, VECTOR_BYTES - 1), ""), "");
  }
  FOR_EACH (length, alignment.lengths) {
    LLVMValueRef value = LLVMBuildSExtOrBitCast(builder, lowering_find(lowering, length).value, index, "");
    stray =
        LLVMBuildOr(builder, stray, LLVMBuildAnd(builder, value, llvm_index(lowering, alignment.multiple - 1), ""), "");
  }
  return LLVMBuildIsNull(builder, stray, "aligned");
}

static void begin_call(Lowering *lowering, const Host *host, const char *const *ptx, LLVMValueRef stream) {
  LLVMTypeRef index = llvm_type(lowering, TYPE_INDEX);
  LLVMValueRef call = emit_alloca(lowering, LLVMArrayType2(index, sizeof(GpuCall) / sizeof(int64_t)), "call");
  lowering_bind(lowering, host->call, call);
  LLVMValueRef text = LLVMBuildGlobalString(lowering->builder, ptx[GENERAL], "nestune.ptx");
  if (ptx[ALIGNED])
    text = emit_select(lowering, emit_is_aligned(lowering, host->alignment),
                       LLVMBuildGlobalString(lowering->builder, ptx[ALIGNED], "nestune.ptx.aligned"), text);
  LLVMValueRef state = llvm_global(lowering, GPU_STATE_NAME, LLVMArrayType2(index, sizeof(GpuState) / sizeof(int64_t)));
  LLVMValueRef arguments[] = {state,
                              LLVMBuildGlobalString(lowering->builder, host->function->name, "nestune.name"),
                              host->only_on ? LLVMBuildGlobalString(lowering->builder, host->only_on, "nestune.only")
                                            : LLVMConstNull(llvm_pointer(lowering)),
                              text,
                              llvm_index(lowering, host->launches),
                              llvm_index(lowering, gpu_is_resident(host->function)),
                              stream};
  runtime(lowering, "begin", SCALAR_VOID, call, arguments, COUNT_OF(arguments));
}

/* i32 name(parameters, stream) */
static Lowering *begin_with_stream(Unit *unit, const Function *function, const char *name) {
  Function *signature = CLONE(unit->arena, Function, function);
  signature->fp = FP_STRICT;
  signature->parameters.capacity = 0;
  PUSH(unit->arena, &signature->parameters, symbol_new(unit->arena, SYMBOL_REFERENCE, "stream", TYPE_INDEX));
  return version_begin(unit, signature, name, unit_type(unit, SCALAR_TYPE(SCALAR_I32)));
}

static LLVMValueRef define_status(Unit *unit, Host *host, const char *name, const Function *work, LLVMValueRef callee,
                                  const char *const *ptx) {
  LLVMTypeRef i32 = unit_type(unit, SCALAR_TYPE(SCALAR_I32));
  Lowering *lowering = begin_with_stream(unit, host->function, arena_format(unit->arena, "%s" GPU_STATUS_SUFFIX, name));
  LLVMBuilderRef builder = lowering->builder;
  lowering->hooks.context = host;
  begin_call(lowering, host, ptx, lowering_find(lowering, LAST(lowering->source->parameters)).value);
  int outside = lowering->bindings.count;
  FOR_EACH (declaration, host->early)
    allocate_variable(lowering, declaration);
  LLVMValueRef ran =
      on_stack(lowering, i32, (ValueList){(LLVMValueRef[]){LLVMConstInt(i32, CUDA_OUT_OF_MEMORY, false)}, 1, 0});
  LLVMBasicBlockRef done = emit_block(lowering, "done");
  emit_guard(lowering,
             LLVMBuildIsNotNull(builder, runtime(lowering, "start", SCALAR_I64, call_of(lowering), NULL, 0), ""), done);
  ValueList arguments = {0};
  FOR_EACH (parameter, work->parameters)
    PUSH(unit->arena, &arguments, lowering_find(lowering, parameter).value);
  LLVMValueRef worked = emit_call(lowering, callee, arguments.items);
  LLVMBuildStore(builder, emit_select(lowering, worked, LLVMConstNull(i32), LLVMBuildLoad2(builder, i32, ran, "")),
                 ran);
  emit_join(lowering, done);
  lowering_unbind(lowering, outside);
  LLVMValueRef status = runtime(lowering, "end", SCALAR_I32, call_of(lowering), NULL, 0);
  LLVMBuildRet(builder, emit_select(lowering, LLVMBuildIsNull(builder, status, ""),
                                    LLVMBuildLoad2(builder, i32, ran, ""), status));
  return lowering->function;
}

static void define_version(Unit *unit, const Function *function, const char *name, LLVMValueRef status) {
  Lowering *lowering = version_begin(unit, function, name, unit_type(unit, TYPE_BOOL));
  ValueList arguments = {0};
  FOR_EACH (parameter, function->parameters)
    PUSH(unit->arena, &arguments, lowering_find(lowering, parameter).value);
  PUSH(unit->arena, &arguments, LLVMConstNull(llvm_pointer(lowering)));
  LLVMBuildRet(lowering->builder, LLVMBuildIsNull(lowering->builder, emit_call(lowering, status, arguments.items), ""));
}

/* Lowers the work, and its launches into one unit for each variant, or into one for both. */
static const Function *lower_work(Unit *unit, const Function *function, VersionOptions options, bool together,
                                  Host *host) {
  Arena *arena = unit->arena;
  *host = (Host){.function = function,
                 .only_on = options.only_on,
                 .call = symbol_new(arena, SYMBOL_REFERENCE, "call", TYPE_INDEX),
                 .alignment = alignment_wanted(arena, function)};
  if (!(host->kernels[GENERAL] = kernels_create(unit, options.gpu)))
    return NULL;
  if (host->alignment.references.count + host->alignment.lengths.count > 0)
    host->kernels[ALIGNED] = together ? host->kernels[GENERAL] : kernels_create(unit, options.gpu);
  const Function *work = work_function(arena, host);
  options.hooks = (Hooks){.statement = host_statement, .context = host};
  return lower_version(unit, work, options) ? work : NULL;
}

bool gpu_lower_version(Unit *unit, const Function *function, VersionOptions options) {
  const char *name = options.name, *ptx[VARIANTS] = {0};
  options.name = arena_format(unit->arena, "%s.work", name);
  Host host;
  const Function *work = lower_work(unit, function, options, false, &host);
  for (int i = 0; i < VARIANTS; i++)
    if (!work || (host.kernels[i] && !(ptx[i] = kernels_finish(host.kernels[i]))))
      return false;
  LLVMValueRef callee = LLVMGetNamedFunction(unit->module, options.name);
  LLVMSetLinkage(callee, LLVMInternalLinkage);
  define_version(unit, function, name, define_status(unit, &host, name, work, callee, ptx));
  return link_runtime(unit) && unit_optimise(unit, "function(sroa)");
}

LLVMValueRef gpu_define_resident(Unit *unit, const Export *export, UnitList *versions) {
  Arena *arena = unit->arena;
  ChoiceList choices = {0};
  if (!export_choices(arena, export, unit->cpu, &choices, unit->diagnostic))
    return NULL;
  const char *name = arena_format(arena, "kernel.%s", export->name);
  Lowering *lowering = begin_with_stream(unit, LAST(export->versions).code, name);
  LLVMValueRef *arguments = NEW_ARRAY(arena, LLVMValueRef, LLVMCountParams(lowering->function));
  LLVMGetParams(lowering->function, arguments);
  FOR_EACH (choice, choices) {
    VersionOptions options = {.name = arena_format(arena, "%s.%d", name, choice_index),
                              .gpu = choice.version.gpu,
                              .only_on = choice.version.only_on};
    Unit *version = unit_for_cpu(arena, unit, unit->cpu, unit->diagnostic);
    if (!version || !gpu_lower_version(version, choice.version.code, options))
      return NULL;
    PUSH(arena, versions, version);
    FOR_EACH (parameter, choice.version.code->parameters)
      lowering_bind(lowering, parameter, arguments[parameter_index]);
    LLVMBasicBlockRef next = emit_block(lowering, "next");
    if (choice.condition)
      emit_guard(lowering, lower_expr(lowering, choice.condition), next);
    LLVMValueRef callee = LLVMAddFunction(unit->module, arena_format(arena, "%s" GPU_STATUS_SUFFIX, options.name),
                                          LLVMGlobalGetValueType(lowering->function));
    LLVMValueRef status = emit_call(lowering, callee, arguments);
    if (options.only_on)
      emit_guard(lowering,
                 LLVMBuildICmp(lowering->builder, LLVMIntNE, status,
                               LLVMConstInt(LLVMTypeOf(status), CUDA_OTHER_GPU, false), ""),
                 next);
    LLVMBuildRet(lowering->builder, status);
    LLVMPositionBuilderAtEnd(lowering->builder, next);
  }
  LLVMBuildRet(lowering->builder, llvm_integer(lowering, SCALAR_TYPE(SCALAR_I32), CUDA_INVALID_VALUE));
  return lowering->function;
}

bool gpu_emit_ptx(Arena *arena, ExportList exports, const Cpu *base, Bytes *bytes, Diagnostic *diagnostic) {
  if (exports.count > 1)
    return fail(diagnostic, FAILURE_USAGE, NOWHERE,
                "a .ptx file holds one kernel's launches; choose it with --function");
  FOR_EACH (version, exports.items[0].versions) {
    if (!gpu_is_needed(version.code))
      continue;
    Host host;
    Unit *unit = unit_for_cpu(arena, NULL, base, diagnostic);
    const char *ptx =
        unit && lower_work(unit, version.code, (VersionOptions){.name = "work", .gpu = version.gpu}, true, &host)
            ? kernels_finish(host.kernels[GENERAL])
            : NULL;
    *bytes = (Bytes){ptx, ptx ? strlen(ptx) : 0};
    return ptx != NULL;
  }
  return fail(diagnostic, FAILURE_INPUT, NOWHERE,
              "no schedule of '%s' has an offload step, so there is no PTX; tune with --target cuda, or add one",
              exports.items[0].name);
}
