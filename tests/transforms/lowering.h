/* What the tests of lowering share. */
#pragma once

#include "ir/syntax.h"
#include "ir/verify.h"
#include "ir/walk.h"
#include "tests/support/support.h"
#include "transforms/lower/lower.h"

#include <string.h>

static inline bool assert_located(void *context, const Stmt *stmt) {
  (void)context;
  assert_true(stmt->location.line > 0);
  return true;
}

static inline const Function *canonical_of(Arena *arena, const Function *source, FpMode fp) {
  Diagnostic diagnostic;
  const Function *canonical = lower_function(arena, source, fp, &diagnostic);
  assert_ok(canonical, &diagnostic);
  if (!verify_function(canonical, STAGE_CANONICAL, &diagnostic))
    test_fail("%s%s", diagnostic.report, print_function(arena, canonical));
  visit_block(&(Visitor){.stmt = assert_located}, canonical->body);
  return canonical;
}

/* The printed kernel from its name on, with each run of white space as one space. */
static inline const char *one_line(Arena *arena, const Function *kernel) {
  char *text = arena_format(arena, "%s", strstr(print_function(arena, kernel), "kernel ")), *end = text;
  for (const char *at = text; *at; at++)
    if (*at != ' ' && *at != '\n')
      *end++ = *at;
    else if (end[-1] != ' ')
      *end++ = ' ';
  *end = '\0';
  return text;
}

/* The canonical kernel on one line, once it has given the source's results, also after printing and parsing. */
static inline const char *lowered(Arena *arena, const char *text, const char *cases) {
  const Function *source = kernel_from(arena, text), *canonical = canonical_of(arena, source, FP_STRICT);
  assert_same_results(arena, source, canonical, cases);
  assert_same_results(arena, source, kernel_from(arena, print_function(arena, canonical)), cases);
  return one_line(arena, canonical);
}
