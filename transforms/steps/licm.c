/* Moves what loops compute again and again out of them, within a scope. See transforms/licm.h.
 *
 *   for i { S(a * b, i) }   =>   let t = a * b; for i { S(t, i) }
 *
 * Keeps all handles, and applies to the final code wherever it stands among the steps. */
#include "ir/text.h"
#include "transforms/steps/steps.h"

static bool apply(Nest *nest, const Step *step, Diagnostic *diagnostic) {
  StringList kinds = {.items = (const char *[]){"kernel", "offload", "for", "if", "forall", "where"}, .count = 6};
  LicmScope scope = {.only_inside = step_text(step, "only_inside", NULL)};
  if (scope.only_inside && strings_find(kinds, scope.only_inside) < 0 && !nest_find(nest, scope.only_inside))
    return step_loop(nest, step, "only_inside", diagnostic) != NULL;
  const char *nested = step_text(step, "nested", "cheap");
  scope.nested = strings_equal(nested, "none")    ? NESTED_NONE
                 : strings_equal(nested, "cheap") ? NESTED_CHEAP
                                                  : NESTED_AGGRESSIVE;
  PUSH(nest->arena, &nest->hoisting, scope);
  return true;
}

const StepType licm_step = {
    .name = "licm",
    .summary = "hoist invariant code out of the loops in a scope",
    .fields = {{.key = "only_inside",
                .kind = FIELD_LOOP,
                .words = {"kernel", "offload", "for", "if", "forall", "where"}},
               {.key = "nested", .kind = FIELD_WORD, .words = {"none", "cheap", "aggressive"}}},
    .apply = apply,
};
