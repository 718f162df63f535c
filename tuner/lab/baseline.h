/* The first thing that every lab measures: the untouched kernel, whose results are the reference. */
#pragma once

#include "tuner/lab/lab.h"

typedef struct {
  Result result;
  bool estimated; /* it was too slow to run, so the lab has no reference yet */
} Baseline;

/* A baseline that would take over a tenth of the budget is only estimated, unless its sizes cannot be reduced. */
bool baseline_measure(Lab *lab, double budget, Baseline *baseline, Diagnostic *diagnostic);
/* For code that others are judged against. */
Effort baseline_effort(double budget, double limit);
/* Says that the lab closed before one run had ended. `seconds` is what a run is thought to take, or INFINITY. */
bool baseline_fail_to_fit(const Lab *lab, double seconds, Diagnostic *diagnostic);
