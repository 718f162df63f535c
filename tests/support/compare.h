/* The loop behind every comparison of two functions. */
#pragma once

#include "tests/support/support.h"

/* Changes the arguments in place. */
typedef bool (*Runner)(const void *code, const Argument *arguments, Diagnostic *diagnostic);

/* In each case, running `code`, which stands for `function`, gives what interpreting `reference` gives. */
void compare_runs(Arena *arena, const Function *reference, const Function *function, Runner run, const void *code,
                  const char *cases, double tolerance);
void compare_compiled(Arena *arena, const Function *reference, const Function *function, const char *cases,
                      double tolerance);
