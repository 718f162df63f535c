/* Adds a multiple of one loop's counter to another's.
 *
 *   for t in 0 .. m          for t in 0 .. m
 *     for i in 0 .. n   =>     for i in t .. t + n
 *       S(t, i)                  S(t, i - t)
 *
 * Keeps the handles. Skewing an inner loop by an outer one changes no order, but can make the two permutable.
 * A collapsed loop stands for each of its members. */
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

enum { MAX_FACTOR = 1024 };

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Nesting nesting;
  if (!step_nesting(nest, step, 2, &nesting, diagnostic))
    return false;
  NodeList skewed = loop_members(nest->arena, nesting.loops.items[0]);
  NodeList added = loop_members(nest->arena, nesting.loops.items[1]);
  FOR_EACH (loop, skewed)
    FOR_EACH (by, added)
      if (!coordinate_add(nest, loop, step_number(step, "factor", 0), by))
        return step_refuse_unplaced(step, diagnostic);
  return true;
}

const StepType skew_step = {
    .name = "skew",
    .summary = "add a multiple of another loop's counter to a loop's",
    .fields = {LOOP_FIELD("loop"),
               LOOP_FIELD("by"),
               {.key = "factor", .kind = FIELD_NUMBER, .required = true, .least = -MAX_FACTOR, .most = MAX_FACTOR}},
    .apply = apply,
};
