/* The device's side: launches become NVPTX kernels, through the same lowering as CPU code. */
#pragma once

#include "backends/llvm/lowering.h"

enum { VECTOR_BYTES = 16, GRID_RANK = 3 };

/* What a call must satisfy for wide loads and stores: these references start at multiples of VECTOR_BYTES, and these
 * parameters, which give the lengths of rows, are multiples of `multiple`. */
typedef struct {
  SymbolList references, lengths;
  int multiple;
} Alignment;

/* alignment.c */

/* For the arrays that the function's launches access with vectors. */
Alignment alignment_wanted(Arena *arena, const Function *function);
/* Gives each access the alignment that its address is known to have, and makes a vector load that is known to be
 * misaligned two aligned ones. */
void align_accesses(Unit *unit);

/* kernels.c */

int launch_rank(const Stmt *launch); /* how many block loops it has */
int64_t launch_threads(const Stmt *launch);

/* `gpu` is a name such as sm_90. */
Unit *kernels_create(const Unit *host, const char *gpu);
/* Adds a kernel, whose arguments are its first block's x, y and z, then the captures'. */
void kernels_add(Unit *kernels, Lowering *host, const Stmt *launch, CaptureList captures, Alignment assumed,
                 const char *name);
/* Optimises the unit, and returns its PTX. NULL after a failure, which is in the unit's diagnostic. */
const char *kernels_finish(Unit *kernels);

/* lanes.c: Hooks.expression for a kernel, and a part of Hooks.statement. Hooks.context is the launch. */

LLVMValueRef device_expression(Lowering *kernel, const Expr *expr);
bool device_store(Lowering *kernel, const Stmt *stmt);

/* math.c */

/* Hooks.operation for a kernel. */
LLVMValueRef device_operation(Lowering *lowering, const Expr *expr, LLVMValueRef *operands);
/* Links in the functions of NVIDIA's libdevice that the unit calls, if any. */
bool link_libdevice(Unit *unit);

/* embed.c */

/* Links in the functions of runtime.c that a host unit calls. */
bool link_runtime(Unit *unit);
/* Moves what the unit calls of a bitcode module into it, as internal functions. */
bool link_bitcode(Unit *unit, LLVMMemoryBufferRef bitcode);
