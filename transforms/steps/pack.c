/* At the start of each iteration of a loop, or of the kernel, copies what the loops inside will read of an array into a
 * buffer, in the order in which they will read it. Invariant factors are applied on the way.
 *
 *   for j in 0 .. n vector 4          for p { for j { buffer[j / 4][p][j % 4] = alpha * B[p][j] } }
 *     for p in 0 .. k            =>   for j in 0 .. n vector 4
 *       S(alpha * B[p][j])              for p in 0 .. k { S(buffer[j / 4][p][j % 4]) }
 *
 * Each distinct read gets its own buffer; `read` picks one, counting those that no outer pack has taken.
 * Keeps the handle. It takes effect on the final nest (see polyhedral/packing.c), and is refused then if no read of the
 * array qualifies. */
#include "ir/text.h"
#include "transforms/describe.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *place = step_list(step, "loop").count ? step_loop(nest, step, "loop", diagnostic) : nest->root;
  if (!place)
    return false;
  PUSH(nest->arena, &place->marks.packs, step);
  NodeList statements = node_collect(nest->arena, place, NODE_STATEMENT);
  FOR_EACH (statement, statements)
    if (node_reads(statement, step_text(step, "array", NULL)))
      node_touch(statement);
  return true;
}

const StepType pack_step = {
    .name = "pack",
    .summary = "copy what the loops inside read of an array into a buffer in their order",
    .fields = {{.key = "array", .kind = FIELD_NAME, .required = true},
               {.key = "loop", .kind = FIELD_LOOP},
               {.key = "read", .kind = FIELD_NUMBER, .least = 1, .most = 1000}},
    .apply = apply,
};
