/* Adds a copy of the scheduled kernel for given values of integer parameters, behind a run-time test.
 *
 *   K(n)   =>   if n == 8 { K(8) } else { K(n) }
 *
 * Keeps all handles, and applies to the final nest wherever it stands among the steps. */
#include "transforms/specialize.h"
#include "transforms/steps/steps.h"

enum { MAX_SPECIALISATIONS = 8 };

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  if (nest->specialisations.count == MAX_SPECIALISATIONS)
    return step_refuse(step, diagnostic, "a schedule may specialize at most %d times", MAX_SPECIALISATIONS);
  PUSH(nest->arena, &nest->specialisations, step);
  return step_expect_count(step, "values", step_list(step, "parameters").count, diagnostic) &&
         specialize_check(nest->arena, nest->kernel, step, diagnostic);
}

const StepType specialize_step = {
    .name = "specialize",
    .summary = "add a version of the kernel for given sizes",
    .fields = {{.key = "parameters", .kind = FIELD_NAME, .list = true, .required = true},
               {.key = "values",
                .kind = FIELD_NUMBER,
                .list = true,
                .required = true,
                .least = INT32_MIN,
                .most = INT32_MAX}},
    .apply = apply,
};
