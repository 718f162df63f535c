/* Versions of a kernel for given values of its parameters. */
#pragma once

#include "ir/ir.h"
#include "transforms/step.h"

/* Refuses a specialize step unless it names integer parameters that can hold its values. */
bool specialize_check(Arena *arena, const Function *kernel, const Step *step, Diagnostic *diagnostic);
/* The first of the steps whose values match decides which version runs. */
const Function *specialize_function(Arena *arena, const Function *kernel, StepList steps);
