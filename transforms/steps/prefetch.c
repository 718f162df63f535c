/* Asks early for what later iterations of a loop will read of an array.
 *
 *   for j { for i { S(A[i][j]) } }   =>   for j { for i { prefetch A[i][j + 8]; S(A[i][j]) } }
 *
 * Keeps the handle, which later steps must not consume. It applies to the final code: see transforms/caching.h. */
#include "transforms/describe.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  const Node *loop = step_loop(nest, step, "loop", diagnostic);
  const char *array = step_text(step, "array", NULL);
  if (!loop)
    return false;
  if (!node_reads(loop, array))
    return step_refuse(step, diagnostic, "'%s' reads no array '%.100s'", loop->handle, array);
  PUSH(nest->arena, &nest->prefetches, step);
  return true;
}

const StepType prefetch_step = {
    .name = "prefetch",
    .summary = "ask early for what later iterations of a loop will read",
    .fields = {{.key = "array", .kind = FIELD_NAME, .required = true},
               LOOP_FIELD("loop"),
               {.key = "distance", .kind = FIELD_NUMBER, .required = true, .least = 1, .most = MAX_UNROLL}},
    .apply = apply,
};
