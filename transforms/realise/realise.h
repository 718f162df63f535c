/* From STAGE_SCHEDULED to STAGE_REALISED: partial results for reductions, full and edge versions, vectors and copies.
 *
 * A marked loop arrives as a loop over strips, around one lane loop per mark (unroll, jam, vector, in that order),
 * around the guards that cut the last strip short:
 *
 *   for s in 0 .. floor_divide(n + 7, 8) { for l in 0 .. 8 vector { if 8 * s + l < n { S(8 * s + l) } } }
 *
 * Loops inside jam and vector loops have the same bounds in every lane, with guards for the rest, unless their bounds
 * depend on data. Guards are conjunctions of comparisons between i64 expressions that cannot wrap or trap.
 * Vector loops do not nest, and hold no parallel loop. Legality is settled: any order that the loop kinds allow is
 * right.
 *
 * A reduce clause stands only on a loop that needs partial results: a parallel loop, or the strips of jam or vector
 * lanes. Every access to its symbol inside that loop belongs to an update. */
#pragma once

#include "ir/ir.h"

/* passes.h lists the passes. Refuses a body that cannot run on vectors, or that would grow past the limit on unrolled
 * size. */
const Function *realise_function(Arena *arena, const Function *function, Diagnostic *diagnostic);
