/* Compiles an object file as `apply` would, and loads it into this process. */
#include "backends/gpu/host.h"
#include "backends/llvm/lowering.h"
#include "ir/build.h"
#include "ir/text.h"
#include "ir/walk.h"

#include <dlfcn.h>
#include <llvm-c/LLJIT.h>
#include <string.h>
#include <time.h>

#define VERSION_NAME "nestune.kernel"
#define CALL_NAME "nestune.call"
#define CLOCK_NAME "nestune.clock"

struct Compiled {
  LLVMOrcLLJITRef jit;
  bool (*call)(const Argument *arguments);
  void (*destructor)(void);
  uint64_t *random_state;
  GpuState *gpu;
};

static LLVMValueRef load_argument(Lowering *lowering, int index, const Symbol *parameter) {
  LLVMBuilderRef builder = lowering->builder;
  bool by_value = parameter->kind == SYMBOL_VALUE;
  size_t offset = (size_t)index * sizeof(Argument) + (by_value ? offsetof(Argument, value) : offsetof(Argument, data));
  LLVMValueRef field =
      emit_offset(lowering, LLVMGetParam(lowering->function, 0), llvm_index(lowering, (int64_t)offset));
  if (!by_value)
    return LLVMBuildLoad2(builder, llvm_pointer(lowering), field, "");
  bool real = scalar_is_float(parameter->type.scalar);
  LLVMValueRef wide =
      LLVMBuildLoad2(builder, llvm_type(lowering, SCALAR_TYPE(real ? SCALAR_F64 : SCALAR_I64)), field, "");
  LLVMTypeRef type = llvm_type(lowering, parameter->type);
  return real ? LLVMBuildFPCast(builder, wide, type, "") : LLVMBuildTruncOrBitCast(builder, wide, type, "");
}

/* bool call(const Argument *) */
static void define_call(Unit *unit, const Function *function) {
  LLVMTypeRef pointer = LLVMPointerTypeInContext(unit->context, 0);
  Lowering *lowering =
      lowering_begin(unit, function, CALL_NAME, LLVMFunctionType(unit_type(unit, TYPE_BOOL), &pointer, 1, false));
  LLVMSetLinkage(lowering->function, LLVMExternalLinkage);
  llvm_attribute(lowering->function, LLVMAttributeReturnIndex, "zeroext", 0);
  ValueList arguments = {0};
  FOR_EACH (parameter, function->parameters)
    PUSH(unit->arena, &arguments, load_argument(lowering, parameter_index, parameter));
  LLVMBuildRet(lowering->builder,
               emit_call(lowering, LLVMGetNamedFunction(unit->module, VERSION_NAME), arguments.items));
}

/* They stay loaded: the OpenMP runtime's threads outlive any one kernel. */
static bool load_libraries(Unit *unit) {
  static const struct {
    const char *prefix, *library;
  } libraries[] = {{"GOMP_", "libgomp.so.1"}, {"omp_", "libgomp.so.1"}, {"_ZGV", "libmvec.so.1"}};
  for (int i = 0; i < COUNT_OF(libraries); i++)
    if (unit_calls(unit, libraries[i].prefix) && !dlopen(libraries[i].library, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE))
      return fail(unit->diagnostic, FAILURE_MACHINE, NOWHERE, "cannot load %s, which the generated code needs",
                  libraries[i].library);
  return true;
}

static void dispose(void *object) {
  Compiled *compiled = object;
  if (compiled->destructor)
    compiled->destructor();
  if (compiled->gpu)
    nestune_gpu_forget(compiled->gpu);
  LLVMConsumeError(LLVMOrcDisposeLLJIT(compiled->jit));
}

static bool look_up(const Compiled *compiled, const char *name, void *pointer, Diagnostic *diagnostic) {
  LLVMOrcExecutorAddress address;
  if (!llvm_succeeded(LLVMOrcLLJITLookup(compiled->jit, &address, name), diagnostic))
    return false;
  memcpy(pointer, &address, sizeof address);
  return true;
}

static const Compiled *load(Unit *unit, Bytes object) {
  Diagnostic *diagnostic = unit->diagnostic;
  Compiled *compiled = NEW(unit->arena, Compiled);
  if (!load_libraries(unit) || !llvm_succeeded(LLVMOrcCreateLLJIT(&compiled->jit, NULL), diagnostic))
    return NULL;
  arena_defer(unit->arena, dispose, compiled);
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(object.data, object.size, "kernel", false);
  LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(compiled->jit);
  bool loaded = llvm_succeeded(LLVMOrcLLJITAddObjectFile(compiled->jit, library, buffer), diagnostic) &&
                look_up(compiled, CALL_NAME, (void *)&compiled->call, diagnostic);
  if (loaded && LLVMGetNamedFunction(unit->module, DESTRUCTOR_NAME))
    loaded = look_up(compiled, DESTRUCTOR_NAME, (void *)&compiled->destructor, diagnostic);
  if (loaded && LLVMGetNamedGlobal(unit->module, RANDOM_STATE_NAME))
    loaded = look_up(compiled, RANDOM_STATE_NAME, (void *)&compiled->random_state, diagnostic);
  if (loaded && LLVMGetNamedGlobal(unit->module, GPU_STATE_NAME))
    loaded = look_up(compiled, GPU_STATE_NAME, (void *)&compiled->gpu, diagnostic);
  return loaded ? compiled : NULL;
}

const Stmt *jit_read_clock(Arena *arena, void *moment) {
  Expr call = {EXPR_CALL, TYPE_INDEX,
               .callee = CLONE(arena, Function, &((Function){FUNCTION_FUNC, CLOCK_NAME, .external = true}))};
  PUSH(arena, &call.operands, expr_index(arena, (int64_t)(intptr_t)moment));
  return stmt_let(arena, symbol_new(arena, SYMBOL_VALUE, "clock", TYPE_INDEX), CLONE(arena, Expr, &call));
}

/* i64 clock(i64 address). */
static void define_clock(Unit *unit, const Function *function) {
  LLVMTypeRef index = unit_type(unit, TYPE_INDEX), integer = unit_type(unit, SCALAR_TYPE(SCALAR_I32));
  Lowering *lowering = lowering_begin(unit, function, CLOCK_NAME, LLVMFunctionType(index, &index, 1, false));
  LLVMValueRef address = LLVMGetParam(lowering->function, 0);
  LLVMValueRef arguments[] = {LLVMConstInt(integer, CLOCK_MONOTONIC, false),
                              LLVMBuildIntToPtr(lowering->builder, address, llvm_pointer(lowering), "")};
  emit_external(lowering, "clock_gettime", integer, arguments, 2);
  LLVMBuildRet(lowering->builder, address);
}

static bool reads_clock(const Expr *expr) {
  return expr->kind == EXPR_CALL && strings_equal(expr->callee->name, CLOCK_NAME);
}

const Compiled *jit_compile(Arena *arena, const Function *function, Diagnostic *diagnostic) {
  Cpu host;
  Unit *unit = cpu_describe(arena, NULL, &host, diagnostic) ? unit_for_cpu(arena, NULL, &host, diagnostic) : NULL;
  if (unit && block_has_part(function->body, reads_clock))
    define_clock(unit, function);
  if (!unit || !compile_version(unit, function, (VersionOptions){.name = VERSION_NAME}))
    return NULL;
  define_call(unit, function);
  LLVMValueRef destructor = scratch_destructor(unit);
  if (destructor)
    LLVMSetLinkage(destructor, LLVMExternalLinkage);
  Bytes object;
  return unit_emit(unit, OUTPUT_OBJECT, &object) ? load(unit, object) : NULL;
}

void jit_seed(const Compiled *compiled, uint64_t seed) {
  if (compiled->random_state)
    *compiled->random_state = seed;
}

GpuState *jit_gpu_state(const Compiled *compiled) {
  return compiled->gpu;
}

bool jit_call(const Compiled *compiled, const Argument *arguments) {
  return compiled->call(arguments);
}
