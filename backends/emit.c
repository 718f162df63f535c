#include "backends/exports.h"
#include "backends/gpu/host.h"

bool backend_emit(Arena *arena, ExportList exports, OutputForm form, Bytes *bytes, Diagnostic *diagnostic) {
  Cpu base;
  if (!exports_base(arena, exports, &base, diagnostic))
    return false;
  switch (form) {
  case OUTPUT_C: return emit_c(arena, exports, &base, bytes, diagnostic);
  case OUTPUT_PTX: return gpu_emit_ptx(arena, exports, &base, bytes, diagnostic);
  case OUTPUT_SHARED:
    return emit_with_llvm(arena, exports, &base, form, bytes, diagnostic) &&
           link_shared(arena, &base, bytes, diagnostic);
  default: return emit_with_llvm(arena, exports, &base, form, bytes, diagnostic);
  }
}
