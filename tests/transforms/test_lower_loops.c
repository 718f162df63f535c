/* Handles, loop forms, what is known to run, variables' scopes, dead stores and FMAs. */
#include "ir/text.h"
#include "tests/transforms/lowering.h"

#define MAX "9223372036854775807"
#define MIN "-9223372036854775808"

typedef struct {
  Arena *arena;
  StringList words;
} Summary;

static bool summarise_loop(void *context, const Stmt *stmt) {
  static const char *const runs[] = {"maybe", "always", "once", "never"};
  Summary *summary = context;
  if (stmt->kind == STMT_FOR)
    PUSH(summary->arena, &summary->words,
         arena_format(summary->arena, "%s:%s", stmt->loop.handle, runs[stmt->loop.runs]));
  return true;
}

/* The canonical loops of a kernel with this body, as "i:maybe j:always". */
static const char *loops_of(Arena *arena, const char *body) {
  const char *text = arena_format(arena,
                                  "func total(n: i64, in x: i64[n]) -> i64 {\n"
                                  "  var s: i64 = 0; for i in 0 .. n { s += x[i] }; return s }\n"
                                  "kernel k(n: i64 = 5, m: i64 = 3, w: i32 = 2, inout A: i64[9], inout r: i64) { %s }",
                                  body);
  lowered(arena, text, "; n=0; n=1,m=0; n=2,m=-1,w=0; n=-3,m=4");
  Summary summary = {arena, {0}};
  visit_block(&(Visitor){.stmt = summarise_loop, .context = &summary},
              canonical_of(arena, kernel_from(arena, text), FP_STRICT)->body);
  return strings_join(arena, summary.words, " ");
}

static void test_own_loops_take_their_handles_first(void **state) {
  assert_string_equal(
      loops_of(*state, "forall i in 0 .. 4 { A[i] = i }; r = total(9, A[..]) + total(2, A[0 .. 2])\n"
                       "for i in 0 .. 0 { r += 1 }; A[..] += 1; A[..] *= 2\n"
                       "rows: for i in 0 .. n { for i2 in 0 .. m { r += 1 } }; for i in 0 .. n { r += 1 }"),
      "i.3:always total.i:always total.i.2:always A.d1:always A.d1.2:always rows:maybe i2:maybe i.2:maybe");
  const Function *source =
      kernel_from(*state, "kernel k(out r: i64) { for i in 0 .. 0 { for i in 0 .. 1 { r = 1 } } }");
  assert_string_equal(strings_join(*state, lower_source_handles(*state, source), " "), "i i.2");
}

static void test_literal_ranges_are_decided(void **state) {
  assert_string_equal(loops_of(*state,
                               "for a in 3 ..= 3 { r += a }; for b in 3 .. 3 { r += b }\n"
                               "for c in 5 .. 0 step -2 { r += c }; for d in 0 ..= 4 step 9 { r += d }\n"
                               "for e in 0 .. 5 step -1 { r += e }; for f in 0 .. 5 step 0 { r += f }\n"
                               "for g in 0 .. 5 step m { r += g }; for h in 0 .. 5 while r < 9 { r += h }\n"
                               "for p in 4 .. 2 at_least_once { r += p }; for q in 0 .. n at_least_once { r += q }"),
                      "a:once c:always d:once g:maybe h:maybe p:once q:always");
}

static void test_enclosing_loops_and_guards_decide(void **state) {
  assert_string_equal(loops_of(*state, "for i in 0 .. n { for a in 0 .. i + 1 { r += a }; for b in n .. i { r += b }\n"
                                       "  for c in i .. i + 1 { r += c }; for d in i .. min(n, i + 1) { r += d }\n"
                                       "  for e in 0 .. i { r += e } }"),
                      "i:maybe a:always c:once d:once e:maybe");
  assert_string_equal(loops_of(*state,
                               "if n > 0 && w >= 1 { for a in 0 .. n { r += a }; for b in 0 .. i64(w) { r += b } }\n"
                               "else { for c in 0 .. n { r += c } }\n"
                               "if n < m { r += 1 } else { for d in n .. m { r += d } }"),
                      "a:always b:always c:maybe");
}

static void test_one_empty_dimension_removes_a_nest(void **state) {
  assert_string_equal(loops_of(*state, "for i in 0 .. n { for j in 2 .. 2 { for p in 0 .. m { r += 1 } } }"), "");
}

static void test_a_bound_that_may_wrap_decides_nothing(void **state) {
  lowered(*state,
          "kernel k(n: i64, inout r: i64[2]) { r[0] = 7; for i in n .. n + 1 { r[0] = 1 }\n"
          "  if n + 1 < n { for j in 0 .. 2 { r[1] += 1 } } }",
          "n=3; n=" MAX);
}

static void test_every_form_at_the_ends_of_i64(void **state) {
  static const char *const steps[] = {"1", "-1", "3", "-3", "0", "s"}, *const clauses[] = {"", "at_least_once"};
  for (int form = 0; form < 8 * COUNT_OF(steps); form++) {
    const char *text = arena_format(
        *state,
        "kernel k(lo: i64, hi: i64, s: i64 = 2, inout r: i64[3]) { var last: i64 = 9; r[0] = 0\n"
        "  for i in lo %s hi step %s %s %s final last { r[0] += 1; r[1] += i + last }\n"
        "  r[2] = last }",
        form & 1 ? "..=" : "..", steps[form / 8], clauses[form >> 1 & 1], form & 4 ? "while r[0] < 2 && i != 4" : "");
    const char *canonical =
        lowered(*state, text,
                "lo=2,hi=11; lo=11,hi=2,s=-4; lo=5,hi=5; lo=4,hi=9,s=0; lo=3,hi=8,s=50;"
                "lo=" MAX ",hi=" MAX "; lo=" MIN ",hi=" MIN ",s=-1; lo=9223372036854775803,hi=" MAX ";"
                "lo=-9223372036854775804,hi=" MIN ",s=-2");
    assert_lacks(canonical, "final");
    assert_lacks(canonical, "at_least_once");
  }
}

static void test_lane_loops_in_source_become_serial(void **state) {
  assert_lacks(lowered(*state, "kernel k(inout y: f64[4]) { for l in 0 .. 4 vector { y[l] *= 2.0 } }", ""), "vector");
}

static void test_bounds_are_read_once(void **state) {
  lowered(
      *state,
      "kernel k(inout r: i64[4]) { r[0] = 1; r[1] = 9; r[2] = 2; var last: i64\n"
      "  for i in r[0] .. r[1] step r[2] at_least_once final last { r[0] += i; r[1] -= 1; r[2] += 1 }; r[3] = last }",
      "");
}

static void test_at_least_once_keeps_a_triangle_affine(void **state) {
  assert_contains(lowered(*state,
                          "kernel k(n: i64, m: i64 = 3, inout r: i64) {\n"
                          "  for i in 0 .. n { for j in i .. m at_least_once { r += j } } }",
                          "n=0; n=6"),
                  "for j in i .. max(m, i + 1)");
}

static void test_each_web_gets_a_variable(void **state) {
  const char *canonical = lowered(*state,
                                  "kernel k(n: i64, in A: f64[n][n], out x: f64[n], out y: f64[n]) { var sum: f64\n"
                                  "  for i in 0 .. n { sum = 0.0; for j in 0 .. n { sum += A[i][j] }; x[i] = sum\n"
                                  "    sum = 1.0; for j in 0 .. n { sum *= A[j][i] }; y[i] = sum } }",
                                  "n=0; n=4");
  assert_contains(canonical, "{ i: for i in 0 .. n { var sum: f64 = 0.0 j: for");
  assert_contains(canonical, "var sum'2: f64 = 1.0 j.2: for");
}

static void test_a_reduce_clause_goes_with_its_last_update(void **state) {
  assert_contains(
      lowered(
          *state,
          "kernel k(n: i64, inout r: i64) { var s: i64; var t: i64; t = 2\n"
          "  for i in 0 .. n { for j in 0 .. n reduce(+: s, r, t) { r += 1; for p in 0 .. 0 { s += 1; t += 1 } } } }",
          "n=2"),
      "reduce(+: r) {");
}

static void test_a_carried_variable_stays(void **state) {
  assert_contains(lowered(*state,
                          "kernel k(n: i64, inout x: f64[n]) { var t: f64 = 2.0\n"
                          "  for i in 0 .. n { if x[i] > 0.5 { t = x[i] }; x[i] = t } }",
                          "n=0; n=9"),
                  "{ var t: f64 = 2.0 i: for");
}

static void test_only_the_last_iteration_stores_a_value_that_outlives_the_loops(void **state) {
  static const char text[] = "kernel k(n: i64, m: i64, inout A: f64[9][9], out r: f64) { var t: f64 = 5.0\n"
                             "  for i in %s { for j in %s { t = A[i][j] * 2.0; A[i][j] = t + t } }; r = t }";
  const char *cases = "n=0,m=3; n=3,m=0; n=4,m=5; n=8,m=1";
  assert_contains(lowered(*state, arena_format(*state, text, "0 .. n", "m ..= 1 step -1"), cases),
                  "A[i][j] = t'2 + t'2 if j == 1 { if i == n - 1 { t = t'2 } }");
  assert_lacks(lowered(*state, arena_format(*state, text, "0 .. n", "i .. m"), cases), "i == n");
  lowered(*state, arena_format(*state, text, "n .. 0 step -3", "0 ..= m step 2"), cases);
  lowered(*state, arena_format(*state, text, "0 .. n while A[i][0] < 0.9", "0 .. m"), cases);
}

static void test_a_store_goes_only_if_the_loop_surely_overwrites_it(void **state) {
  static const char text[] = "kernel k(n: i64, in x: f64[8], out r: f64, inout y: f64[2]) { r = 41.0; y[1] = 42.0\n"
                             "  for i in 0 .. %s { r = x[i]; y[1] = x[i] } }";
  const char *surely = lowered(*state, arena_format(*state, text, "8"), "n=0");
  assert_lacks(surely, "41.0");
  assert_lacks(surely, "42.0");
  assert_contains(lowered(*state, arena_format(*state, text, "n"), "n=0; n=3"), "r = 41.0 y[1] = 42.0");
}

/* Whether the first statement's stores of 41 are left. */
static bool stores_stay(Arena *arena, const char *first, const char *second) {
  const char *text = arena_format(arena,
                                  "kernel k(n: i64, m: i64 = 2, in x: f64[9][9], inout a: f64[9][9], inout r: f64) {\n"
                                  "  %s; %s }",
                                  first, second);
  return strstr(lowered(arena, text, "n=0; n=1; n=5,m=0; n=6,m=4; n=3,m=5"), "41.0") != NULL;
}

static void test_a_store_to_an_element_goes_if_a_later_loop_overwrites_it(void **state) {
  static const struct {
    const char *second;
    bool stays;
  } cases[] = {
      {"a[..] = x[..]; if n > 9 { r = 0.0 }", true}, /* nothing says that n is at most 9 */
      {"a[0 .. n][0 .. n] = x[0 .. n][0 .. n]", false},
      {"for q in n - 1 ..= 0 step -1 { for p in 0 .. n { a[p][q] = 1.0; a[p][q] += x[p][q] } }", false},
      {"for i in 0 .. n { for j in 0 .. n { for p in 0 .. 3 { a[i][j] = x[p][j] } } }", false},
      {"for i in 0 .. n { for j in 0 .. n { for p in 0 .. m { a[i][j] = x[p][j] } } }", true},
      {"for i in 0 .. n { for j in 0 .. n { if x[i][j] > 0.5 { a[i][j] = 1.0 } else { a[i][j] = 2.0 } } }", false},
      {"for i in 0 .. n { for j in 0 .. n { if x[i][j] > 0.5 { a[i][j] = 1.0 } } }", true},
      {"for i in 0 .. n { for j in 0 .. i { a[i][j] = 1.0 } }", true},
      {"for i in 0 .. n { for j in 0 .. n step 2 { a[i][j] = 1.0 } }", true},
      {"for i in 0 .. n { for j in 0 .. n while x[i][j] > 0.2 { a[i][j] = 1.0 } }", true},
      {"for i in 0 .. n { for j in 0 .. n { a[i][j] = a[i + 1][j] } }", true},
      {"for i in 0 .. n { for j in 0 .. n { a[i][j] = 1.0; r += a[i + 1][j] } }", true},
      {"r = a[0][0]; a[0 .. n][0 .. n] = 1.0", true},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    if (stores_stay(*state, "for i in 0 .. n { for j in 0 ..= i { a[i][j] = 41.0 } }", cases[i].second) !=
        cases[i].stays)
      test_fail("%s", cases[i].second);
  assert_false(stores_stay(*state, "a[0 .. 8][2] = 41.0", "for i in 1 .. 10 { a[9 - i][2] = 1.0 }"));
  assert_true(stores_stay(*state, "for i in 0 .. 8 { r += a[0][0]; a[i][0] = 41.0 }", "a[..] = 1.0"));
  assert_false(stores_stay(*state, "var t: f64[9]; t[0] = 1.0; r = t[n]", "t[..] = 41.0"));
  assert_true(stores_stay(*state, "var t: f64[9]; t[..] = 41.0", "r = t[n]"));
}

static void test_only_the_last_iteration_stores_an_element(void **state) {
  static const char text[] = "kernel k(n: i64, in x: f64[9][9], out y: f64[9]) {\n"
                             "  for i in 0 .. n { for j in %s { y[j] = x[i][j] } } }";
  assert_contains(lowered(*state, arena_format(*state, text, "0 .. 9"), "n=0; n=4"), "if i == n - 1 { y[j] =");
  assert_lacks(lowered(*state, arena_format(*state, text, "i .. 9"), "n=0; n=4"), "if ");
}

static void test_a_guarded_extremum_loses_its_guard(void **state) {
  assert_contains(
      lowered(*state,
              "kernel k(in x: f64[6], in p: i32[6], inout y: f64[3], inout q: i32) { for i in 0 .. 6 {\n"
              "  if x[i] < y[0] { y[0] = x[i] }; if y[1] < x[i] { y[1] = x[i] }; if x[i] >= y[2] { y[2] = x[i] }\n"
              "  if q >= p[i] { q = p[i] } } }\n"
              "setup k { x[..] = [0.0, -0.0, 0.0 / 0.0, 2.0, -1.0, 0.0 / 0.0] }",
              ""),
      "y[0] = min(x[i], y[0]) y[1] = max(x[i], y[1]) if x[i] >= y[2] { y[2] = x[i] } q = min(p[i], q)");
}

static void test_products_fuse_by_one_rule(void **state) {
  const Function *source =
      kernel_from(*state, "kernel k(a: f64, b: f64, c: f64, n: i64, inout y: f64[5], out z: i64) {\n"
                          "  y[0] = a * b + c; y[1] = c - a * b; y[2] = a * b - c\n"
                          "  y[3] = y[3] + a * b + b * c; y[4] = a * b + b * c; z = n * n + n }");
  assert_contains(one_line(*state, canonical_of(*state, source, FP_FMA)),
                  "y[0] = fma(a, b, c) y[1] = fma(-a, b, c) y[2] = fma(a, b, -c) "
                  "y[3] = fma(b, c, fma(a, b, y[3])) y[4] = fma(b, c, a * b) z = n * n + n");
  assert_lacks(one_line(*state, canonical_of(*state, source, FP_STRICT)), "fma");
}

static void test_a_sum_that_nothing_can_run_beside_stays_unfused(void **state) {
  static const struct {
    const char *body;
    bool fused;
  } cases[] = {
      {"for i in 0 .. n { r += x[i] * y[i] }", false},
      {"for i in 0 .. n { for j in 0 .. n { r = r - A[i][j] * x[j] } }", false},
      {"for i in 0 .. n { var s = 0.0; for j in 0 .. i { s += x[j] * y[i - j] }; for j in 0 ..= i { x[j] += s } }",
       false},
      {"for i in 0 .. n reduce(+: r) { r += x[i] * y[i] }", true},
      {"for i in 0 .. n { r = r * x[i] + y[i] }", true},
      {"for i in 0 .. n { y[i] += r * x[i] }", true},
      {"for i in 0 .. n { let row = n - 1 - i; for j in 0 .. n { y[row] += A[i][j] * x[j] } }", true},
      {"for i in 0 .. n { var s = y[i]; for j in 0 .. i { s -= A[i][j] * x[j] }; x[i] = s }", true},
      {"for i in 0 .. n { for j in 0 .. n { x[j] = A[i][j] }; r = 0.0; for j in 0 .. n { r += x[j] * x[j] }; y[i] = r "
       "}",
       true},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const Function *source = kernel_from(
        *state,
        arena_format(*state, "kernel k(n: i64, in A: f64[n][n], inout x: f64[n], inout y: f64[n], inout r: f64) { %s }",
                     cases[i].body));
    if (block_has_op(canonical_of(*state, source, FP_FMA)->body, OP_FMA) != cases[i].fused)
      test_fail("this went the other way: %s", cases[i].body);
    assert_true(block_has_op(canonical_of(*state, source, FP_FAST)->body, OP_FMA));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_own_loops_take_their_handles_first),
      ARENA_TEST(test_literal_ranges_are_decided),
      ARENA_TEST(test_enclosing_loops_and_guards_decide),
      ARENA_TEST(test_one_empty_dimension_removes_a_nest),
      ARENA_TEST(test_a_bound_that_may_wrap_decides_nothing),
      ARENA_TEST(test_every_form_at_the_ends_of_i64),
      ARENA_TEST(test_lane_loops_in_source_become_serial),
      ARENA_TEST(test_bounds_are_read_once),
      ARENA_TEST(test_at_least_once_keeps_a_triangle_affine),
      ARENA_TEST(test_each_web_gets_a_variable),
      ARENA_TEST(test_a_reduce_clause_goes_with_its_last_update),
      ARENA_TEST(test_a_carried_variable_stays),
      ARENA_TEST(test_only_the_last_iteration_stores_a_value_that_outlives_the_loops),
      ARENA_TEST(test_a_store_goes_only_if_the_loop_surely_overwrites_it),
      ARENA_TEST(test_a_store_to_an_element_goes_if_a_later_loop_overwrites_it),
      ARENA_TEST(test_only_the_last_iteration_stores_an_element),
      ARENA_TEST(test_a_guarded_extremum_loses_its_guard),
      ARENA_TEST(test_products_fuse_by_one_rule),
      ARENA_TEST(test_a_sum_that_nothing_can_run_beside_stays_unfused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
