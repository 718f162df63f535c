/* Unrolls a loop and lets the copies share the loops inside it.
 *
 *   for i in 0 .. m          for i in 0 .. m step 2
 *     for j in 0 .. n   =>     for j in 0 .. n
 *       S(i, j)                  S(i, j); S(i + 1, j)
 *
 * Keeps the handle. Legal where strip-mining the loop and sinking the strip to each statement is. */
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  return loop && step_mark_lanes(step, loop, &loop->marks.jam, (int)step_number(step, "factor", 1), diagnostic);
}

const StepType unroll_and_jam_step = {
    .name = "unroll_and_jam",
    .summary = "interleave iterations of a loop through the loops inside it",
    .fields = {LOOP_FIELD("loop"),
               {.key = "factor", .kind = FIELD_NUMBER, .required = true, .least = 1, .most = MAX_UNROLL}},
    .apply = apply,
};
