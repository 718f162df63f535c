/* Runs several iterations of a loop, inner or outer, in the lanes of vectors. The last ones run under a mask.
 *
 *   for j in 0 .. n          for j in 0 .. n step 4
 *     for p in 0 .. k   =>     for p in 0 .. k
 *       S(j, p)                  S(j .. j + 4, p)
 *
 * Keeps the handle. Without a width, the widest type that the loop stores fills one register. */
#include "ir/walk.h"
#include "transforms/describe.h"
#include "transforms/steps/steps.h"

static bool note_store(void *widest, const Stmt *stmt) {
  int bytes = stmt->kind == STMT_ASSIGN ? scalar_bytes(stmt->target->type.scalar) : 0;
  *(int *)widest = bytes > *(int *)widest ? bytes : *(int *)widest;
  return true;
}

static int natural_width(const Nest *nest, const Node *loop) {
  int widest = 1;
  NodeList statements = node_collect(nest->arena, loop, NODE_STATEMENT);
  FOR_EACH (statement, statements)
    visit_stmt(&(Visitor){.stmt = note_store, .context = &widest}, statement_code(statement));
  return nest->vector_bytes / widest;
}

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Node *loop = step_loop(nest, step, "loop", diagnostic);
  return loop && step_mark_lanes(step, loop, &loop->marks.vector,
                                 (int)step_number(step, "width", natural_width(nest, loop)), diagnostic);
}

const StepType vectorize_step = {
    .name = "vectorize",
    .summary = "run iterations of an inner or outer loop in vector lanes",
    .fields = {LOOP_FIELD("loop"), {.key = "width", .kind = FIELD_NUMBER, .least = 1, .most = MAX_LANES}},
    .apply = apply,
};
