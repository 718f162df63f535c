/* Assertions on kernels as text, for the tests of the parser, the printer and the verifier. */
#pragma once

#include "tests/support/support.h"

#include "ir/syntax.h"

typedef struct {
  const char *text, *expected;
} TextCase;

/* Puts statements, from line 2 on, into a kernel with parameters of every kind. */
static inline const char *in_kernel(Arena *arena, const char *body) {
  return arena_format(
      arena,
      "kernel k(n: i64, m: i64, w: i32, u: u32, x: f64, y: f32, c: bool, inout A: f64[n], in B: f64[n], "
      "inout M: f64[n][m], inout F: f32[n], inout I: i32[n], inout U: u8[n], out r: f64, "
      "optional in bias: f64[n]) {\n%s\n}\n"
      "func twice(v: f64) -> f64 { return 2 * v }\n"
      "func iota(size: i64) -> f64[size] { var t: f64[size]; return t }\n"
      "func first(v: f64[size]) -> f64 { return v[0] }\n"
      "reduction absmax(a: f64, b: f64) init 0 { return max(abs(a), abs(b)) }\n"
      "reduction pairs(a: f64[2], b: f64[2]) init [0, 0] { return a + b }\n"
      "assign keep(inout to: f64, from: f64) { to = max(to, from) }\n"
      "assign whole(inout to: f64[size], from: f64[size]) { to = from }\n"
      "const weights: f64[2] = [1, 2]\n",
      body);
}

/* Returns the printed module, once it has read back to the same text. */
static inline const char *reprinted(Arena *arena, const char *text) {
  const char *printed = print_module(arena, module_from(arena, text));
  assert_string_equal(print_module(arena, module_from(arena, printed)), printed);
  return printed;
}

static inline void assert_text_refused(Arena *arena, const char *text, const char *expected) {
  Diagnostic diagnostic;
  if (parse_module(arena, source_from(arena, text), &diagnostic))
    test_fail("accepted, but expected \"%s\" for:\n%.500s", expected, text);
  assert_diagnostic(&diagnostic, FAILURE_INPUT, expected);
}

#define ASSERT_FILES_REFUSED(arena, cases)  \
  for (int i = 0; i < COUNT_OF(cases); i++) \
  assert_text_refused(arena, (cases)[i].text, (cases)[i].expected)
#define ASSERT_BODIES_REFUSED(arena, cases) \
  for (int i = 0; i < COUNT_OF(cases); i++) \
  assert_text_refused(arena, in_kernel(arena, (cases)[i].text), (cases)[i].expected)
