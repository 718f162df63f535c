/* From the whole language to the small one that steps and back ends know. In STAGE_CANONICAL:
 *
 * - Every expression has rank 0. There is no forall, where, `using`, call or return: functions are inlined, unless
 *   they are external, and only a reduce clause still names one. Constants have their contents.
 * - A loop has a unique handle and a nonzero literal step, and its `runs` is set; none is RUNS_NEVER or empty. It may
 *   be inclusive and may have `while`, but has no `at_least_once` or `final`. Its counter keeps the source's values
 *   unless the step was a run-time value.
 * - Inside a loop that reduces a symbol, each update of it is one statement: an assignment or a STMT_BLOCK. A clause
 *   names only symbols that the loop uses.
 * - A scalar variable is declared in the innermost loop across whose iterations it carries no value.
 * - FMAs are decided, and `fp` is set.
 *
 * A handle is a name, then `.2`, `.3` and so on if the name is taken. The kernel's own `for` loops choose first, in
 * source order, so nothing else ever shifts them. The others choose next, in the order in which they run:
 *
 *   for, forall                    the label, else the counter's name
 *   array assignment, where        `A.d1`, `A.d2`, ...: the first array assigned, and the dimension of the section
 *   any loop inlined from `norm`   `norm.` and the above
 *
 * Loops that fill a temporary have the names of the loops that then use it. */
#pragma once

#include "ir/ir.h"

const Function *lower_function(Arena *arena, const Function *function, FpMode fp, Diagnostic *diagnostic);

/* The handles of the source's own `for` loops. Those that the canonical kernel lacks never ran or did nothing. */
StringList lower_source_handles(Arena *arena, const Function *source);

/* Appends canonical statements for `target = reduction(target, partial)`. Both are loads of one element, or of whole
 * arrays of the reduced symbol's shape. Any loops have no handles. */
void lower_combine(Arena *arena, const Reduction *reduction, FpMode fp, const Expr *target, const Expr *partial,
                   Block *out);
/* Appends canonical statements that set `target`, such a load, to the reduction's identity. */
void lower_identity(Arena *arena, const Reduction *reduction, const Expr *target, Block *out);
