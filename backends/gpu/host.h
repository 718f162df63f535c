/* The host's side of a function with launches: calls into runtime.c, around the PTX that kernels.c makes. */
#pragma once

#include "backends/gpu/gpu.h"
#include "backends/gpu/runtime.h"
#include "backends/llvm/lowering.h"

/* As lower_version, for options.gpu. The version declines where no GPU is usable, or its memory cannot be had.
 * It also defines `i32 NAME.status(parameters, stream)`, which returns the driver's code. */
bool gpu_lower_version(Unit *unit, const Function *function, VersionOptions options);

/* Defines `i32 kernel.NAME(parameters, stream)` for an export whose arrays live on the device, and compiles its
 * versions into new units. It returns 0, or the driver's code; that of an invalid value if no version's assumptions
 * hold. */
LLVMValueRef gpu_define_resident(Unit *unit, const Export *export, UnitList *versions);

/* OUTPUT_PTX: the kernels of the first version that has any. */
bool gpu_emit_ptx(Arena *arena, ExportList exports, const Cpu *base, Bytes *bytes, Diagnostic *diagnostic);

#define GPU_STATUS_SUFFIX ".status"
#define GPU_STATE_NAME "nestune.gpu"

/* In jit.c. NULL for code without launches. */
GpuState *jit_gpu_state(const Compiled *compiled);
