#include "tests/support/command.h"

static const char *explained(Arena *arena, const char *kernel, const char *steps) {
  write_file("k.ir", kernel);
  write_file("s.yaml", arena_format(arena, "steps: [%s]", steps));
  return tune_succeeds(arena, "explain k.ir s.yaml").out;
}

static const char two_nests[] = "kernel k(n: i64 = 9, inout a: f64[n][n], inout s: f64[n]) {\n"
                                "  for i in 1 .. n { for j in 0 .. n - 1 { a[i][j] += a[i - 1][j + 1] } }\n"
                                "  for r in 0 .. n { for c in 0 .. n { s[r] += a[r][c] } }\n"
                                "}";

static void test_the_tree_and_what_blocks_each_loop(void **state) {
  assert_string_equal(
      explained(*state, two_nests, ""),
      "k, under --fp fma:\n"
      "kernel k\n"
      "  for i (line 2): carries a dependence\n"
      "    for j (line 2): its iterations are independent\n"
      "      S1 (line 2): a[i][j] += a[i - 1][j + 1]\n"
      "  for r (line 3): its iterations are independent\n"
      "    for c (line 3): carries a dependence\n"
      "      S2 (line 3): s[r] += a[r][c]\n"
      "\n"
      "loop i (line 2) must run in order\n"
      "  a keeps it in order: the write of a[i][j] (line 2) comes before the read of a[i - 1][j + 1] (line 2) in a "
      "later iteration\n"
      "loop j (line 2) allows parallel, vectorize, tile with i after a skew by 1\n"
      "loop r (line 3) allows parallel, vectorize, unroll_and_jam\n"
      "loop c (line 3) allows tile with r\n"
      "  s keeps it in order: the write of s[r] (line 3) comes before the read of s[r] (line 3) in a later iteration\n"
      "  only rounding fixes that order: --fp fast or a reduce clause would allow parallel, vectorize\n");
}

static void test_a_step_shows_only_the_nests_that_it_changes(void **state) {
  const char *text =
      explained(*state, two_nests, "vectorize: {loop: r, width: 8}, licm, skew: {loop: j, by: i, factor: 1}");
  assert_contains(text, "after step 1, vectorize: {loop: r, width: 8}:\n"
                        "kernel k\n"
                        "  ...\n"
                        "  for r (line 3), vectors of 8: its iterations are independent\n");
  assert_contains(text, "after step 2, licm: {}:\nthe loops are as they were\n");
  assert_contains(text, "a[i][j] += a[i - 1][j + 1]\n  ...\n");
}

static void test_advice_is_given_only_where_it_holds(void **state) {
  const char *text = explained(*state,
                               "kernel k(n: i64 = 9, in x: f64[n], inout s: f64) {\n"
                               "  for i in 0 .. n while x[i] > 0 { s += x[i] }\n"
                               "}",
                               "");
  assert_contains(text, "loop i (line 2) must run in order\n  it can stop early");
  assert_lacks(text, "--fp fast");
}

static void test_the_obstacle_shown_is_one_that_no_copy_removes(void **state) {
  assert_contains(explained(*state,
                            "kernel k(n: i64 = 9, inout a: f64, inout b: f64) { for i in 0 .. n {\n"
                            "  let c = a * b\n  a = b\n  b = c\n} }",
                            ""),
                  "  a keeps it in order: the write of a (line 3) comes before the read of a (line 2) in a later");
}

static void test_narrow_vectors_are_found(void **state) {
  assert_contains(explained(*state, "kernel k(inout x: u8[99]) { for i in 5 .. 99 { x[i] = x[i - 5] + 1 } }", ""),
                  "loop i (line 1) allows vectorize with width 4\n");
}

static void test_steps_that_would_free_a_loop(void **state) {
  const char *text = explained(*state,
                               "kernel k(n: i64 = 9, inout w: f64[n], inout x: f64[n][n], inout y: f64[n]) {\n"
                               "  for i in 0 .. n { w[..] = x[i][..]; for j in 0 .. n { x[i][j] = w[n - 1 - j] } }\n"
                               "  for p in 1 .. n { y[p] += y[p - 1]; w[p] = 2 }\n"
                               "  for q in 1 .. n { var t = w[q]; t *= t; y[q] = y[q - 1] * t }\n"
                               "}",
                               "");
  assert_contains(text, "  each iteration fills w anew: privatize would allow parallel\n");
  assert_contains(text, "  fission would allow parallel for S4\nloop q");
  assert_int_equal(count_occurrences(text, "would allow"), 2);
}

static void test_only_the_users_own_names_are_given_as_reasons(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  write_file("k.c", "double g(double);\n"
                    "void k(int n, double *x) {\n"
                    "  for (int i = 0; i < n; i++) x[i] = g(x[i]);\n"
                    "  for (int j = 0; j < n; j++) { if (x[j] < 0) break; x[j] = 1; }\n"
                    "}");
  const char *text = tune_succeeds(*state, "explain k.c").out;
  assert_contains(text, "  x keeps it in order: a call's possible write of x (line 3)");
  assert_contains(text, "  it can stop early");
  assert_int_equal(count_occurrences(text, "keeps it in order"), 1);
}

static void test_a_header_does_not_read_as_an_empty_loop(void **state) {
  const char *text = explained(*state,
                               "kernel k(n: i64 = 9, in m: i64[n], inout x: f64[n]) {\n"
                               "  if x[0] > 0 { for j in m[0] .. m[1] { x[j] = 0 } }\n"
                               "}",
                               "");
  assert_contains(text, "S1 (line 2): evaluates 'if x[0] > 0.0'\n");
  assert_contains(text, "S2 (line 2): evaluates 'for j in m[0] .. m[1]'\n");
}

static void test_statements_can_be_recognised(void **state) {
  const char *text = explained(*state,
                               "kernel k(n: i64 = 9, inout x: f64[n][n]) {\n"
                               "  var t: f64[n][2]\n"
                               "  for i in 0 .. n { let r = i; for i in 0 .. n {\n"
                               "    if x[r][i] > 0 { x[r][i] = t[i][0]; t[i][0] = 1 } else { t[i][1] = 2 } } }\n"
                               "}",
                               "");
  assert_contains(text, "(line 2): for d1 in 0 .. n { for d2 in 0 .. 2 { t[d1][d2] = 0.0 } }\n");
  assert_contains(text,
                  "(line 4): if x[i][i.2] > 0.0 { x[i][i.2] = t[i.2][0]; t[i.2][0] = 1.0 } else { t[i.2][1] = 2.0 }\n");
}

static void test_a_handle_may_hold_separators(void **state) {
  assert_contains(explained(*state, "kernel k(out x: f64[9]) { for `a, b=c` in 0 .. 9 { x[`a, b=c`] = 1 } }", ""),
                  "loop a, b=c (line 1) allows parallel, vectorize\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_the_tree_and_what_blocks_each_loop),
      FOLDER_TEST(test_a_step_shows_only_the_nests_that_it_changes),
      FOLDER_TEST(test_advice_is_given_only_where_it_holds),
      FOLDER_TEST(test_the_obstacle_shown_is_one_that_no_copy_removes),
      FOLDER_TEST(test_narrow_vectors_are_found),
      FOLDER_TEST(test_steps_that_would_free_a_loop),
      FOLDER_TEST(test_only_the_users_own_names_are_given_as_reasons),
      FOLDER_TEST(test_a_header_does_not_read_as_an_empty_loop),
      FOLDER_TEST(test_statements_can_be_recognised),
      FOLDER_TEST(test_a_handle_may_hold_separators),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
