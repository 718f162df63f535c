#include "transforms/pipeline.h"

#include "ir/verify.h"
#include "transforms/caching.h"
#include "transforms/gpu/gpu.h"
#include "transforms/leftovers.h"
#include "transforms/lower/lower.h"
#include "transforms/polyhedral/sizes.h"
#include "transforms/realise/carry.h"
#include "transforms/realise/realise.h"
#include "transforms/specialize.h"

static const Function *verified(const Function *function, Stage stage, Diagnostic *diagnostic) {
  return function && verify_function(function, stage, diagnostic) ? function : NULL;
}

const Prepared *pipeline_prepare(Arena *arena, const Function *kernel, FpMode fp, int vector_bytes,
                                 Diagnostic *diagnostic) {
  Prepared *prepared = NEW(arena, Prepared);
  prepared->source = kernel;
  prepared->canonical = verified(lower_function(arena, kernel, fp, diagnostic), STAGE_CANONICAL, diagnostic);
  Nest *nest = prepared->canonical ? nest_create(arena, prepared->canonical, vector_bytes, diagnostic) : NULL;
  if (!nest)
    return NULL;
  StringList handles = lower_source_handles(arena, kernel);
  FOR_EACH (handle, handles)
    if (!nest_find(nest, handle))
      PUSH(arena, &nest->deleted, handle);
  prepared->nest = nest;
  return prepared;
}

const Nest *pipeline_schedule(Arena *arena, const Prepared *prepared, StepList steps, Diagnostic *diagnostic) {
  return nest_apply_all(arena, prepared->nest, steps, diagnostic);
}

const Function *pipeline_run(Arena *arena, const Prepared *prepared, StepList steps, Diagnostic *diagnostic) {
  const Nest *nest = pipeline_schedule(arena, prepared, steps, diagnostic);
  return nest ? pipeline_realise(arena, nest, prepared->resident, diagnostic) : NULL;
}

/* For steps that wait for the final code. */
static bool check_loops_live(const Nest *nest, StepList steps, Diagnostic *diagnostic) {
  FOR_EACH (step, steps)
    if (!nest_find(nest, step_text(step, "loop", NULL)))
      return step_refuse(step, diagnostic, "a later step replaces its loop; put it after that step");
  return true;
}

const Function *pipeline_realise(Arena *arena, const Nest *nest, bool resident, Diagnostic *diagnostic) {
  if (!check_loops_live(nest, nest->prefetches, diagnostic) || !check_loops_live(nest, nest->carries, diagnostic))
    return NULL;
  const Function *function = verified(nest_generate(arena, nest, diagnostic), STAGE_SCHEDULED, diagnostic);
  if (!function)
    return NULL;
  function = specialize_function(arena, function, nest->specialisations);
  function = gpu_form_launches(arena, function, diagnostic);
  function = function ? realise_function(arena, function, diagnostic) : NULL;
  function = function ? gpu_stage_shared(arena, function, diagnostic) : NULL;
  StringList carried = {0};
  FOR_EACH (step, nest->carries)
    PUSH(arena, &carried, step_text(step, "loop", NULL));
  function = function ? carry_elements(arena, function, carried) : NULL;
  for (int i = 0; function && i < nest->hoisting.count; i++)
    function = licm_function(arena, function, nest->hoisting.items[i]);
  function = function ? advise_caches(arena, function, nest) : NULL;
  function = function ? release_leftovers(arena, function, nest) : NULL;
  function = function ? gpu_place_data(arena, function, nest->kernel, resident, diagnostic) : NULL;
  return verified(function, STAGE_REALISED, diagnostic);
}

bool pipeline_check_bounds(const Prepared *prepared, const Argument *arguments, bool *complete,
                           Diagnostic *diagnostic) {
  return verify_shapes(prepared->source, arguments, diagnostic) &&
         nest_check_bounds(prepared->nest, arguments, complete, diagnostic);
}
