/* What surrounds a timed run under --copies and --cache cold. */
#pragma once

#include "tuner/runner/runner.h"

typedef struct Rivals Rivals;

/* Starts the other copies, which run the program over and over on arrays and CPUs of their own. Returns once all are
 * running. NULL if the runner has no other copies. */
Rivals *rivals_start(const Runner *runner, Program *program);
void rivals_stop(Rivals *rivals); /* NULL is allowed */

/* Evicts the arguments from every cache. */
void flush_arguments(const Function *kernel, const Argument *arguments);
