/* For tests of steps, whose kernels are text. */
#pragma once

#include "ir/syntax.h"
#include "tests/support/support.h"

static inline void right(void **state, const char *kernel, const char *steps, const char *cases) {
  assert_schedule_right(*state, kernel_from(*state, kernel), steps, cases);
}

static inline void refused(void **state, const char *kernel, const char *steps, const char *text) {
  assert_schedule_refused(*state, kernel_from(*state, kernel), steps, text);
}

static inline const char *code(void **state, const char *kernel, const char *steps) {
  return print_function(*state, scheduled(*state, kernel_from(*state, kernel), FP_STRICT, steps));
}
