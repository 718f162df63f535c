/* The passes of realise_function, in the order that it runs them, and what they share. */
#pragma once

#include "ir/build.h"
#include "ir/simplify.h"
#include "ir/walk.h"

Block realise_reductions(Arena *arena, Block block, FpMode fp);
Block name_origins(Arena *arena, Block block);
Block guard_wraps(Arena *arena, Block block);
Block sink_lanes(Arena *arena, Block block);
Block speculate_diagonals(Arena *arena, Block block);
Block partition_loops(Arena *arena, Block block);
bool vectorize_lanes(Arena *arena, Block *block, Diagnostic *diagnostic);
Block jam_lanes(Arena *arena, Block block);
Block unroll_lanes(Arena *arena, Block block);
Block promote_small_arrays(Arena *arena, Block block);
Block forward_constants(Arena *arena, Block block);
Block unmask_loads(Arena *arena, Block block);
Block slide_neighbours(Arena *arena, Block block);
Block transpose_loads(Arena *arena, Block block);
Block transpose_stores(Arena *arena, Block block);
Block gather_readers(Arena *arena, Block block);

/* For partition_loops: an edge that starts at this jam or vector loop, with fewer branches if that is possible. */
Block speculate_tile(Facts facts, const Stmt *loop);
/* For edges, where small code matters more: makes unroll loops serial, unless that keeps an array out of registers. */
Block roll_up(Arena *arena, Block block);
/* For edges outside all lanes. Under masks, a diagonal's gathers and scatters are slower than its lanes one by one. */
Block serialise_diagonals(Arena *arena, Block block);
/* `if c { x = a } else { x = b }` as `x = c ? a : b`, which needs no masked store. NULL for any other `if`. */
const Stmt *merge_stores(Arena *arena, const Stmt *branch);
/* A local array that promote_small_arrays may take. */
bool is_small_array(const Symbol *symbol);
/* A vector load that transpose_loads may make contiguous. */
bool is_strided_load(const Expr *expr);
/* The one subscript but the last that its lanes differ in, if they lie in successive rows; else -1. */
int row_subscript(const Expr *access);

bool is_lane_loop(const Stmt *stmt);
/* A jam or a vector loop: its lanes advance together, and share the loops inside. */
bool is_lockstep_loop(const Stmt *stmt);
int lane_count(const Stmt *loop);
/* A loop from 0 to `lanes`, or just the body if `counter` is NULL. */
Block lane_loop(Arena *arena, LoopKind kind, const Symbol *counter, int lanes, Block body);
/* Whether its iterations run in order from `lo` by steps of 1, and its range can be evaluated again. */
bool counts_plainly(const Stmt *loop);
/* A loop, or a collective statement, which lanes share in the same way: it names no lane counter, runs once for all
 * lanes, and must not come under a new condition. */
bool is_any_loop(const Stmt *stmt);
bool is_shared_loop(const Stmt *stmt); /* any but a lane loop */

/* `if condition { body }`, or the body itself if the condition is NULL. */
Block guarded(Arena *arena, const Expr *condition, Block body);
