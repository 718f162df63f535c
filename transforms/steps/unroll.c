/* Repeats a loop's body.
 *
 *   for i in 0 .. n { S(i) }   =>   for i in 0 .. n step 2 { S(i); if i + 1 < n { S(i + 1) } }
 *
 * Keeps the handle, unless the factor is `full`, which needs a constant bound on the trip count. Changes no order. */
#include "ir/text.h"
#include "transforms/polyhedral/coordinates.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  if (!loop)
    return false;
  if (!strings_equal(step_text(step, "factor", NULL), "full"))
    return step_mark_lanes(step, loop, &loop->marks.unroll, (int)step_number(step, "factor", 1), diagnostic);
  if (loop->marks.kind != LOOP_SERIAL)
    return step_refuse(step, diagnostic, "loop '%s' runs on threads; give a factor", loop->handle);
  int64_t trips = 1, positions;
  NodeList members = loop_members(nest->arena, loop);
  FOR_EACH (member, members)
    if (!loop_is_bounded(nest, member, &positions) ||
        __builtin_mul_overflow(trips, (positions - 1) / loop_pace(member) + 1, &trips) || trips > MAX_UNROLL)
      return step_refuse(step, diagnostic, "loop '%s' may have over %d iterations; tile it first, or give a factor",
                         loop->handle, MAX_UNROLL);
  /* These count their iterations, so one strip that is long enough holds them all. */
  if (loop->pinned || members.count > 1)
    loop->marks.unroll = (int)(trips - 1) / marks_lanes(loop->marks) + 1;
  loop->marks.unroll_fully = true;
  loop->handle = NULL;
  return true;
}

const StepType unroll_step = {
    .name = "unroll",
    .summary = "repeat a loop's body",
    .fields =
        {LOOP_FIELD("loop"),
         {.key = "factor", .kind = FIELD_NUMBER, .required = true, .least = 1, .most = MAX_UNROLL, .words = {"full"}}},
    .apply = apply,
};
