/* Math functions on the device. What PTX has an exact instruction for keeps LLVM's intrinsic; the rest is libdevice. */
#include "backends/gpu/gpu.h"
#include "backends/gpu/kernels.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char LIBDEVICE_PREFIX[] = "__nv_";

bool gpu_rounds_differently(Op op) {
  return op == OP_FMIN || op == OP_FMAX || (op >= OP_EXP && op < OP_RANDOM);
}

static LLVMValueRef call_libdevice(Lowering *lowering, const Expr *expr, LLVMValueRef *operands) {
  const char *name = arena_format(lowering->unit->arena, "%s%s%s", LIBDEVICE_PREFIX, op_info(expr->op)->spelling,
                                  expr->type.scalar == SCALAR_F32 ? "f" : "");
  return emit_external(lowering, name, llvm_type(lowering, SCALAR_TYPE(expr->type.scalar)), operands,
                       expr->operands.count);
}

static LLVMValueRef call_reciprocal_root(Lowering *lowering, const Expr *expr, LLVMValueRef *square) {
  return emit_external(lowering, "llvm.nvvm.rsqrt.approx.f", llvm_type(lowering, SCALAR_TYPE(expr->type.scalar)),
                       square, 1);
}

static bool name_starts(LLVMValueRef value, const char *prefix) {
  return strncmp(llvm_name_of(value), prefix, strlen(prefix)) == 0;
}

/* An exact f32 square root and division take about thirty instructions, and the reciprocal root a few. */
static LLVMValueRef divide_by_root(Lowering *lowering, const Expr *expr, LLVMValueRef *operands) {
  if (lowering->source->fp != FP_FAST || expr->type.scalar != SCALAR_F32 || !LLVMIsACallInst(operands[1]) ||
      !name_starts(LLVMGetCalledValue(operands[1]), "llvm.sqrt."))
    return NULL;
  LLVMValueRef square = LLVMGetOperand(operands[1], 0);
  return LLVMBuildFMul(lowering->builder, operands[0], call_by_lane(lowering, expr, call_reciprocal_root, &square, 1),
                       "");
}

LLVMValueRef device_operation(Lowering *lowering, const Expr *expr, LLVMValueRef *operands) {
  if (expr->op == OP_DIVIDE)
    return divide_by_root(lowering, expr, operands);
  if (expr->op < OP_FMOD || expr->op >= OP_RANDOM)
    return NULL;
  return call_by_lane(lowering, expr, call_libdevice, operands, expr->operands.count);
}

/* In the toolkit that the environment names, beside this program (see packaging/dist.mk), or in the usual places. */
static const char *find_libdevice(Arena *arena) {
  StringList folders = {0};
  static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH"};
  for (int i = 0; i < COUNT_OF(variables); i++)
    if (getenv(variables[i]))
      PUSH(arena, &folders, arena_format(arena, "%s/nvvm/libdevice", getenv(variables[i])));
  char *program = arena_allocate(arena, PATH_MAX);
  char *slash = readlink("/proc/self/exe", program, PATH_MAX - 1) > 0 ? strrchr(program, '/') : NULL;
  if (slash)
    PUSH(arena, &folders, arena_format(arena, "%.*s/../lib", (int)(slash - program), program));
  PUSH(arena, &folders, "/usr/local/cuda/nvvm/libdevice");
  PUSH(arena, &folders, "/usr/lib/nvidia-cuda-toolkit/libdevice");
  FOR_EACH (folder, folders) {
    const char *path = arena_format(arena, "%s/libdevice.10.bc", folder);
    if (access(path, R_OK) == 0)
      return path;
  }
  return NULL;
}

bool link_libdevice(Unit *unit) {
  LLVMValueRef function = LLVMGetFirstFunction(unit->module);
  while (function && !name_starts(function, LIBDEVICE_PREFIX))
    function = LLVMGetNextFunction(function);
  if (!function)
    return true;
  const char *path = find_libdevice(unit->arena);
  if (!path)
    return fail(unit->diagnostic, FAILURE_MACHINE, NOWHERE,
                "on a GPU, '%s' comes from NVIDIA's libdevice.10.bc, which was not found; install the CUDA toolkit, or "
                "set CUDA_HOME to its folder",
                llvm_name_of(function) + strlen(LIBDEVICE_PREFIX));
  LLVMMemoryBufferRef bitcode;
  char *message = NULL;
  bool linked = !LLVMCreateMemoryBufferWithContentsOfFile(path, &bitcode, &message) && link_bitcode(unit, bitcode);
  LLVMDisposeMessage(message);
  return linked || fail(unit->diagnostic, FAILURE_MACHINE, NOWHERE,
                        "%s is not bitcode that LLVM can read; set CUDA_HOME to another CUDA toolkit", path);
}
