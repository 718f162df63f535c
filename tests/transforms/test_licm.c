/* What moves out of loops, and what must not. */
#include "tests/transforms/lowering.h"
#include "transforms/licm.h"

static const char *hoisted_kernel(Arena *arena, const Function *before, LicmScope scope, const char *cases) {
  const Function *after = licm_function(arena, before, scope);
  Diagnostic diagnostic;
  assert_ok(verify_function(after, STAGE_REALISED, &diagnostic), &diagnostic);
  assert_true(after->hoisted);
  assert_same_results(arena, before, after, cases);
  return one_line(arena, after);
}

/* With n = 0, `t[at]` is out of bounds and `d` is zero. */
static const char *hoisted(Arena *arena, const char *body, const char *only_inside, NestedHoisting nested) {
  const char *text =
      arena_format(arena,
                   "kernel k(n: i64 = 3, at: i64 = 1, d: i64 = 2, a: f64 = 1.5, b: f64 = 3.0, in c: f64,\n"
                   "  optional in bias: f64, in t: f64[4], inout y: f64[8], inout A: f64[8][8]) { %s }",
                   body);
  const Function *canonical = canonical_of(arena, kernel_from(arena, text), FP_STRICT);
  return hoisted_kernel(arena, canonical, (LicmScope){only_inside, nested}, "; n=0,at=9,d=0,bias=null");
}

static void test_each_part_moves_as_far_as_it_can(void **state) {
  assert_contains(hoisted(*state,
                          "for i in 0 .. n { for j in 0 .. n { let u = a + b; A[i][j] += (u * c + f64(i)) * y[j] } }",
                          NULL, NESTED_NONE),
                  "{ let u = a + b let invariant = u * c i: for i in 0 .. n { let invariant'2 = invariant + f64(i) "
                  "j: for j in 0 .. n { A[i][j] += invariant'2 * y[j] } } }");
}

static void test_what_can_fault_leaves_only_a_loop_that_runs(void **state) {
  assert_lacks(
      hoisted(*state, "for i in 0 .. n { y[i] += t[at]; y[i] *= f64(9 / d); y[i] -= bias }", NULL, NESTED_AGGRESSIVE),
      "let ");
  assert_contains(hoisted(*state, "if n > 0 { for i in 0 .. n { y[i] += t[at] * bias } }", NULL, NESTED_NONE),
                  "if n > 0 { let invariant = t[at] * bias i: for");
  assert_lacks(hoisted(*state,
                       "for i in 0 .. 8 { if i < n { y[i] += t[at] }; y[i] += i < n ? f64(9 / d) : 0.0\n"
                       "  if i < n && bias > 0.5 { y[i] = 0.0 } }",
                       NULL, NESTED_AGGRESSIVE),
               "let ");
}

static void test_what_the_loop_changes_stays(void **state) {
  assert_lacks(
      hoisted(*state, "var s: f64 = a; for i in 0 .. 8 { y[i] += y[0] + s * b; s += 1.0 }", NULL, NESTED_AGGRESSIVE),
      "let ");
  assert_contains(
      hoisted(*state, "for i in 0 .. 8 { y[0] += 1.0; for j in 0 .. 8 { A[i][j] = y[0] } }", NULL, NESTED_NONE),
      "y[0] += 1.0 let invariant = y[0] j: for");
}

static void test_nested_governs_conditionals(void **state) {
  const char *body = "for i in 0 .. n { if y[i] > 0.5 { y[i] = y[i] * (a + b) - sqrt(a) } }";
  assert_lacks(hoisted(*state, body, NULL, NESTED_NONE), "let ");
  assert_contains(hoisted(*state, body, NULL, NESTED_CHEAP), "y[i] * invariant - sqrt(a)");
  assert_contains(hoisted(*state, body, NULL, NESTED_AGGRESSIVE), "let invariant'2 = sqrt(a) i: for");
}

static void test_only_inside_selects_loops_by_their_ancestors(void **state) {
  const char *body = "rows: for i in 0 .. n { for j in 0 .. n { A[i][j] += a + 1.0 } }\n"
                     "if n > 1 { for p in 0 .. n { y[p] += a + 2.0 } }\n"
                     "forall q in 0 .. n { A[q][..] *= a + 3.0 }\n"
                     "where A[..][..] > 0.5 { A[..][..] += a + 4.0 }\n"
                     "offload { for r in 0 .. n { y[r] += c + 5.0 } }";
  static const char *const scopes[][2] = {{NULL, "12345"}, {"kernel", "12345"}, {"for", "134"},
                                          {"rows", "1"},   {"j", ""},           {"if", "2"},
                                          {"forall", "3"}, {"where", "4"},      {"offload", "5"}};
  for (int i = 0; i < COUNT_OF(scopes); i++) {
    const char *text = hoisted(*state, body, scopes[i][0], NESTED_CHEAP);
    assert_int_equal(count_occurrences(text, "let "), strlen(scopes[i][1]));
    for (const char *digit = scopes[i][1]; *digit; digit++)
      assert_lacks(text, arena_format(*state, "+ %c.0 }", *digit));
  }
  assert_contains(hoisted(*state, body, "rows", NESTED_NONE), "rows: for i in 0 .. n { let invariant = a + 1.0 j: for");
  assert_lacks(hoisted(*state, "for i in 0 .. n { y[i] += a * b }", "offload", NESTED_AGGRESSIVE), "let ");
}

static void test_nothing_crosses_an_offload_edge(void **state) {
  assert_contains(
      hoisted(*state, "for i in 0 .. n { offload { for j in 0 .. n { y[j] += c * a } } }", NULL, NESTED_AGGRESSIVE),
      "offload { let invariant = c * a j: for");
}

static void test_a_load_leaves_the_loops_inside_a_tile(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(m: i64 = 9, n: i64 = 5, in t: f64[m], inout x: f64[m][n]) {\n"
                                               "  for i in 0 .. m { for j in 0 .. n { x[i][j] *= t[i] } } }");
  const char *steps = "tile loops=i,j sizes=8,4; licm";
  assert_schedule_right(*state, kernel, steps, "; m=0; n=0");
  assert_contains(one_line(*state, scheduled(*state, kernel, FP_STRICT, steps)), "= t[i_intra] j.intra: for");
}

static void test_a_ramp_stays_in_its_subscript(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(n: i64 = 3, at: i64 = 1, a: f64 = 2.0, inout y: f64[8]) {\n"
                          "  for i in 0 .. n { y[ramp(at + 1, 1, 4)] = y[ramp(at + 1, 1, 4)] * splat(a, 4) } }");
  const char *text = hoisted_kernel(*state, kernel, (LicmScope){0}, "");
  assert_contains(text, "let invariant = at + 1 let invariant'2 = splat(a, 4) for");
  assert_contains(text, "y[ramp(invariant, 1, 4)]");
}

static void test_a_barrier_changes_shared_memory(void **state) {
  const Function *source =
      kernel_from(*state, "kernel k(a: f64 = 2.0, inout y: f64[4]) { var d: f64[4] device\n"
                          "  copy d[..] = y[..]\n"
                          "  for b in 0 .. 1 block { for t in 0 .. 4 thread { var s: f64[4] shared\n"
                          "    if t == 0 { s[0] = 1.0 }\n"
                          "    for p in 0 .. 2 { barrier; d[t] += s[0] * (a + 1.0) } } }\n"
                          "  copy y[..] = d[..] }");
  assert_contains(hoisted_kernel(*state, canonical_of(*state, source, FP_STRICT), (LicmScope){0}, ""),
                  "let invariant = a + 1.0 p: for p in 0 .. 2 { barrier d[t] += s[0] * invariant }");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_each_part_moves_as_far_as_it_can),
      ARENA_TEST(test_what_can_fault_leaves_only_a_loop_that_runs),
      ARENA_TEST(test_what_the_loop_changes_stays),
      ARENA_TEST(test_nested_governs_conditionals),
      ARENA_TEST(test_only_inside_selects_loops_by_their_ancestors),
      ARENA_TEST(test_nothing_crosses_an_offload_edge),
      ARENA_TEST(test_a_load_leaves_the_loops_inside_a_tile),
      ARENA_TEST(test_a_ramp_stays_in_its_subscript),
      ARENA_TEST(test_a_barrier_changes_shared_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
