#include "tuner/lab/baseline.h"

#include "tuner/console.h"

#include <math.h>

static const double baseline_share = 0.1;
/* Few statements take longer, so a kernel that fits at this pace needs no estimate. */
static const double slow_statement_seconds = 20e-9;

Effort baseline_effort(double budget, double limit) {
  return (Effort){.limit = limit,
                  .compile_limit = INFINITY,
                  .seconds = fmin(0.02 * budget, 0.1),
                  .best = INFINITY,
                  .keep = true,
                  .count = true};
}

bool baseline_fail_to_fit(const Lab *lab, double seconds, Diagnostic *diagnostic) {
  if (stop_requested)
    return fail(diagnostic, FAILURE_MEASUREMENT, NOWHERE, "stopped before anything was measured");
  const Function *kernel = lab_workload(lab)->kernel;
  return fail(diagnostic, FAILURE_INPUT, kernel->location,
              "not even one run of '%s' fits in the budget%s%s; raise --budget, or choose smaller sizes with --set",
              kernel->name, isfinite(seconds) ? ": it takes about " : "",
              isfinite(seconds) ? seconds_text(seconds).text : "");
}

/* From about `seconds` at reduced sizes. INFINITY if they cannot be reduced. */
static double estimate(Lab *lab, double budget, double seconds) {
  Effort effort = baseline_effort(budget, fmax(2 * baseline_share * budget, 1));
  effort.seconds = seconds;
  Result result;
  bool estimated = lab_perform(lab, ACTION_ESTIMATE, (StepList){0}, effort, &result);
  return estimated && result.outcome == OUTCOME_OK ? result.timing.seconds : INFINITY;
}

bool baseline_measure(Lab *lab, double budget, Baseline *baseline, Diagnostic *diagnostic) {
  double share = fmax(baseline_share * budget, 0.05);
  double guess = lab_work(lab) * slow_statement_seconds > share ? estimate(lab, budget, 0) : INFINITY;
  if (!lab_check_accesses(lab, share, diagnostic))
    return false;
  Result result = {.outcome = OUTCOME_SLOW};
  Effort effort = baseline_effort(budget, isfinite(guess) ? share : INFINITY);
  if ((isinf(guess) || guess < share) && !lab_perform(lab, ACTION_TIME, (StepList){0}, effort, &result))
    return baseline_fail_to_fit(lab, INFINITY, diagnostic);
  if (result.outcome > OUTCOME_SLOW)
    return lab_fail(lab, (StepList){0}, &result, diagnostic);
  if (result.outcome == OUTCOME_SLOW) {
    double better = estimate(lab, budget, 0.005 * budget);
    result.timing.seconds = fmax(result.timing.seconds, isfinite(better) ? better : guess);
    lab_set_blind_limit(lab, share);
  }
  if (result.code)
    lab_know(lab, result.code);
  *baseline = (Baseline){result, result.outcome == OUTCOME_SLOW};
  return true;
}
