/* From the whole language to the small one that steps and back ends know. In STAGE_CANONICAL:
 *
 * - Every expression has rank 0. There is no forall, where, `using`, call or return: functions are inlined, and only a
 *   reduce clause still names one. Constants have their contents.
 * - A loop has a unique handle and a nonzero literal step, and its `runs` is set; none is RUNS_NEVER. It may be
 * inclusive and may have `while`, but has no `at_least_once` or `final`. Its counter keeps the source's values unless
 * the step was a run-time value. Loops of the kernel's own text get their handles first, in source order.
 * - Inside a loop that reduces a symbol, each update of it is one statement: an assignment or a STMT_BLOCK.
 * - A scalar variable is declared in the innermost loop across whose iterations it carries no value.
 * - FMAs are decided, and `fp` is set. */
#pragma once

#include "ir/ir.h"

const Function *lower_function(Arena *arena, const Function *function, FpMode fp, Diagnostic *diagnostic);

/* Appends canonical statements for `target = reduction(target, partial)`. Both are loads of one element, or of whole
 * arrays of the reduced symbol's shape. */
void lower_combine(Arena *arena, const Reduction *reduction, FpMode fp, const Expr *target, const Expr *partial,
                   Block *out);
/* Appends canonical statements that set `target`, such a load, to the reduction's identity. */
void lower_identity(Arena *arena, const Reduction *reduction, const Expr *target, Block *out);
