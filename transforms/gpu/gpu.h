/* From loops that `offload` has marked to launches, device variables and copies. The three passes stand in the pipeline
 * as: gpu_form_launches, realise, gpu_stage_shared, licm, gpu_place_data. Each leaves a kernel without block loops as
 * it is, and also one that has device variables already. In the result:
 *
 *   var A_device: f32[n][m] device               declared by host code; zeros unless `undefined`
 *   copy A_device[0 .. n][1 .. m] = A[0 .. n][1 .. m]
 *   for y in 0 .. rows block {                   one to three perfectly nested loops, from 0, over host values
 *     for x in 0 .. columns block {
 *       var tile: f32[1056] shared               literal extents, `undefined`
 *       for thread in 0 .. 256 thread {          exactly one loop, from 0 to a literal
 *         ...; barrier; ...                      every thread of a block reaches each barrier
 *   } } }
 *
 * A `reduce(+: A)` on the outermost block loop says that the launch only adds to A, atomically.
 *
 * A launch reads values and constants from outside, and accesses SPACE_DEVICE symbols. Host code touches those only in
 * copies, whose two sides have equal extents and equal ranges of step 1, and are plain loads for a scalar. A copy with
 * an empty range does nothing. Launches and copies run in program order. */
#pragma once

#include "ir/ir.h"
#include "transforms/step.h"

/* What every NVIDIA GPU since sm_50 gives a block, and the largest array that we leave in a thread's own memory. */
enum { GPU_MAX_THREADS = 1024, GPU_MAX_SHARED_BYTES = 48 << 10, GPU_MAX_PRIVATE_BYTES = 16 << 10, GPU_WARP = 32 };
enum { GPU_GRID_RANK = 3, GPU_USUAL_THREADS = 256 };

/* Whether one of them is `offload`. */
bool steps_offload(StepList steps);

/* On STAGE_SCHEDULED IR: gives each nest of block loops the form above, and turns the reduce clauses of block and
 * thread loops into partial results. Cooperative loops stay where they are. */
const Function *gpu_form_launches(Arena *arena, const Function *function, Diagnostic *diagnostic);

/* On realised IR: moves large local arrays to device memory, divides cooperative loops among the threads, and adds
 * barriers and double buffering. */
const Function *gpu_stage_shared(Arena *arena, const Function *function, Diagnostic *diagnostic);

/* Gives what launches access a device variable, and places the copies. `canonical` is the unscheduled kernel, which
 * tells what part of each array is read and written. If `resident`, the caller's arrays live on the device: the result
 * then has parameter symbols of its own, whose references are SPACE_DEVICE, even if it has no launch. */
const Function *gpu_place_data(Arena *arena, const Function *function, const Function *canonical, bool resident,
                               Diagnostic *diagnostic);
