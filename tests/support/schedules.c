#include "ir/syntax.h"
#include "ir/text.h"
#include "search/journal.h"
#include "tests/support/compare.h"
#include "transforms/pipeline.h"

enum { VECTOR_BYTES = 32 };

StepList steps_from(Arena *arena, const char *steps) {
  StepList list = {0};
  StringList texts = split_text(arena, steps, ';');
  FOR_EACH (text, texts)
    if (*text)
      PUSH(arena, &list, step_of(arena, "%s", text));
  return list;
}

const char *steps_text(Arena *arena, StepList steps) {
  Text text = {.arena = arena};
  FOR_EACH (step, steps)
    text_append(&text, "%s\n", step_print(arena, step));
  return text_string(&text);
}

const Prepared *prepared_for(Arena *arena, const Function *kernel, FpMode fp, int vector_bytes) {
  Diagnostic diagnostic;
  const Prepared *prepared = pipeline_prepare(arena, kernel, fp, vector_bytes, &diagnostic);
  assert_ok(prepared, &diagnostic);
  return prepared;
}

StepList proposed_steps(Arena *arena, Search *search, double seconds) {
  const Candidate *candidate = search_propose(search);
  if (!candidate)
    return (StepList){0};
  StepList steps = steps_decode(arena, candidate->encoded);
  search_settle(search, candidate, seconds, (Laps){0});
  return steps;
}

static const Function *try_schedule(Arena *arena, const Function *kernel, FpMode fp, const char *steps,
                                    Diagnostic *diagnostic) {
  return pipeline_run(arena, prepared_for(arena, kernel, fp, VECTOR_BYTES), steps_from(arena, steps), diagnostic);
}

const Function *scheduled(Arena *arena, const Function *kernel, FpMode fp, const char *steps) {
  Diagnostic diagnostic = {0};
  const Function *function = try_schedule(arena, kernel, fp, steps, &diagnostic);
  if (!function)
    test_fail("cannot apply \"%s\": %s", steps, diagnostic.report);
  return function;
}

void assert_schedule_close(Arena *arena, const Function *kernel, FpMode fp, const char *steps, const char *cases,
                           double tolerance) {
  const Function *function = scheduled(arena, kernel, fp, steps);
  assert_close_results(arena, kernel, function, cases, tolerance);
  compare_compiled(arena, kernel, function, cases, tolerance);
}

void assert_schedule_right(Arena *arena, const Function *kernel, const char *steps, const char *cases) {
  assert_schedule_close(arena, kernel, FP_STRICT, steps, cases, 0);
}

void assert_schedule_refused(Arena *arena, const Function *kernel, const char *steps, const char *text) {
  Diagnostic diagnostic = {0};
  const Function *function = try_schedule(arena, kernel, FP_STRICT, steps, &diagnostic);
  if (function)
    test_fail("%s\nexpected \"%s\" to be refused", print_function(arena, function), steps);
  assert_diagnostic(&diagnostic, FAILURE_REFUSED, text);
}
