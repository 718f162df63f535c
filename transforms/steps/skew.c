/* Adds a multiple of one loop's counter to another's.
 *
 *   for t in 0 .. m          for t in 0 .. m
 *     for i in 0 .. n   =>     for i in t .. t + n
 *       S(t, i)                  S(t, i - t)
 *
 * Keeps the handles. Skewing an inner loop by an outer one changes no order, but can make the two permutable. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

enum { MAX_FACTOR = 1024 };

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic), *by = loop ? step_loop(nest, step, "by", diagnostic) : NULL;
  if (!by || !step_may_reshape(step, loop, diagnostic) || !step_may_reshape(step, by, diagnostic))
    return false;
  if (loop == by)
    return step_refuse(step, diagnostic, "a loop cannot be skewed by itself");
  Node *outermost, *innermost;
  if (!step_find_span(step, (NodeList){.items = (Node *[]){loop, by}, .count = 2}, &outermost, &innermost, diagnostic))
    return false;
  return coordinate_add(nest, loop, step_number(step, "factor", 0), by) || step_refuse_unplaced(step, diagnostic);
}

const StepType skew_step = {
    .name = "skew",
    .summary = "add a multiple of another loop's counter to a loop's",
    .fields = {LOOP_FIELD("loop"),
               LOOP_FIELD("by"),
               {.key = "factor", .kind = FIELD_NUMBER, .required = true, .least = -MAX_FACTOR, .most = MAX_FACTOR}},
    .apply = apply,
};
