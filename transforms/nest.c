#include "transforms/nest.h"

#include "transforms/polyhedral/findings.h"
#include "transforms/polyhedral/legality.h"
#include "transforms/polyhedral/model.h"

enum { MAX_LOOP_DEPTH = 64, MAX_LOOPS = 10000 };

Nest *nest_create(Arena *arena, const Function *kernel, int vector_bytes, Diagnostic *diagnostic) {
  Model *model = model_build(arena, kernel, diagnostic);
  if (!model)
    return NULL;
  Nest nest = {.arena = arena, .model = model, .kernel = kernel, .root = model->source, .vector_bytes = vector_bytes};
  nest.findings = findings_create(arena, model->context, NULL);
  return CLONE(arena, Nest, &nest);
}

static bool check_size(const Nest *nest, const Step *step, Diagnostic *diagnostic) {
  NodeList loops = node_collect(nest->arena, nest->root, NODE_LOOP);
  FOR_EACH (loop, loops)
    if (node_depth(loop) >= MAX_LOOP_DEPTH)
      return step_refuse(step, diagnostic, "loops would nest past the limit of %d", MAX_LOOP_DEPTH);
  return loops.count <= MAX_LOOPS || step_refuse(step, diagnostic, "there would be over %d loops", MAX_LOOPS);
}

/* The new tree goes in `nodes`, and all else in `arena`. */
static Nest *apply(Arena *arena, Arena *nodes, const Nest *nest, const Step *step, bool comes_early,
                   Diagnostic *diagnostic) {
  Nest *next = CLONE(arena, Nest, nest);
  next->arena = arena;
  next->comes_early = comes_early;
  next->could_come_early = false;
  next->root = node_clone(nodes, nest->root);
  next->hoisting.capacity = next->specialisations.capacity = 0;
  next->findings = findings_create(arena, nest->model->context, nest->findings);
  next->streams.capacity = next->prefetches.capacity = next->carries.capacity = 0;
  model_begin(nest->model);
  bool applied = step_validate(step, diagnostic) && step->type->apply(next, step, diagnostic) &&
                 check_size(next, step, diagnostic);
  return applied ? next : NULL;
}

Nest *nest_apply_unchecked(Arena *arena, const Nest *nest, const Step *step, Diagnostic *diagnostic) {
  return apply(arena, arena, nest, step, false, diagnostic);
}

/* The end of a loop gives the simplest code, but is too late for a statement that the next sweep needs at once, such as
 * the point source of a wave. */
static Nest *apply_checked(Arena *arena, Arena *nodes, const Nest *nest, const Step *step, Diagnostic *diagnostic) {
  Nest *next = apply(arena, nodes, nest, step, false, diagnostic);
  if (!next || nest_check(next, step, diagnostic))
    return next;
  Diagnostic ignored;
  next = next->could_come_early ? apply(arena, nodes, nest, step, true, &ignored) : NULL;
  return next && nest_check(next, step, &ignored) ? next : NULL;
}

const Nest *nest_apply(Arena *arena, const Nest *nest, const Step *step, Diagnostic *diagnostic) {
  return apply_checked(arena, arena, nest, step, diagnostic);
}

const Nest *nest_apply_all(Arena *arena, const Nest *nest, StepList steps, Diagnostic *diagnostic) {
  Arena *previous = NULL;
  for (int i = 0; nest && i < steps.count; i++) {
    Arena *nodes = i + 1 < steps.count ? arena_create() : NULL;
    nest = apply_checked(arena, nodes ? nodes : arena, nest, steps.items[i], diagnostic);
    arena_destroy(previous);
    previous = nodes;
  }
  arena_destroy(previous);
  return nest;
}
