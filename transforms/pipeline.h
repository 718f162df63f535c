/* The one path from a kernel and its steps to code for a back end. The verifier runs after each stage. */
#pragma once

#include "transforms/nest.h"

/* A kernel, ready for any number of schedules. */
typedef struct {
  const Function *source;
  const Function *canonical; /* also the baseline, and the source order that generated code falls back on */
  const Nest *nest;
  bool resident; /* the arrays already live on the GPU */
} Prepared;

const Prepared *pipeline_prepare(Arena *arena, const Function *kernel, FpMode fp, int vector_bytes,
                                 Diagnostic *diagnostic);
/* Applies the steps in order. */
const Nest *pipeline_schedule(Arena *arena, const Prepared *prepared, StepList steps, Diagnostic *diagnostic);
/* The whole path: the kernel at STAGE_REALISED, with the same parameter symbols as `canonical`. It is right wherever
 * its assumptions hold. With no steps it is the baseline. */
const Function *pipeline_run(Arena *arena, const Prepared *prepared, StepList steps, Diagnostic *diagnostic);
/* The rest of that path, after pipeline_schedule. */
const Function *pipeline_realise(Arena *arena, const Nest *nest, bool resident, Diagnostic *diagnostic);

/* Fails with FAILURE_INPUT, naming the access and a counter value, if a subscript that does not depend on data leaves
 * its array with these arguments. Runs nothing, and takes no longer for large sizes. `complete`, unless NULL, says
 * whether every access could be judged. */
bool pipeline_check_bounds(const Prepared *prepared, const Argument *arguments, bool *complete, Diagnostic *diagnostic);
