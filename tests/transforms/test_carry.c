/* The step that keeps neighbouring elements in registers. */
#include "tests/transforms/steps.h"

static const char *const blur = "kernel k(n: i64 = 21, in A: f64[n + 2], out B: f64[n]) {\n"
                                "  for i in 0 .. n { B[i] = A[i] + A[i + 1] * A[i + 2] } }";
static const char *const lengths = "; n=0; n=1; n=4; n=5; n=37";

static const char *const table =
    "kernel k(m: i64 = 9, n: i64 = 30, in a: i32[m], in b: i32[n], inout T: i32[m + 1][n + 1]) {\n"
    "  for i in 0 .. m { for j in 0 .. n {\n"
    "    T[i + 1][j + 1] = max(T[i][j] + (a[i] ^ b[j]), T[i][j + 1] - T[i + 1][j]) } } }";

#define DIAGONALS "skew loop=j by=i factor=1; vectorize loop=i width=4; unroll loop=j factor=4; "

static void test_overlapping_vectors_come_from_one_load(void **state) {
  right(state, blur, "vectorize loop=i width=4; carry loop=i", lengths);
  const char *text = code(state, blur, "vectorize loop=i width=4; carry loop=i");
  assert_contains(text, "let loaded'2 = A[ramp(4 * i_strip + 2, 1, 4)]");
  assert_contains(text, "slide(carried, loaded'2, 2) + slide(carried, loaded'2, 3) * loaded'2");
  right(state, blur, "vectorize loop=i width=3; unroll_and_jam loop=i factor=2; carry loop=i", lengths);
  right(state, blur, "reverse loop=i; vectorize loop=i width=16; carry loop=i", lengths);
}

static void test_threads_hand_nothing_on(void **state) {
  const char *steps = "parallel loop=i; vectorize loop=i width=4; carry loop=i";
  right(state, blur, steps, lengths);
  assert_lacks(code(state, blur, steps), "held");
}

static void test_a_recurrence_stays_in_a_register(void **state) {
  const char *scan = "kernel k(n: i64 = 9, inout A: f64[n + 1]) { for i in 0 .. n { A[i + 1] += 0.5 * A[i] } }";
  right(state, scan, "carry loop=i", lengths);
  assert_contains(code(state, scan, "carry loop=i"), "held = stored");
}

static void test_a_store_that_could_be_anywhere_prevents_it(void **state) {
  const char *scan = "kernel k(n: i64 = 9, inout A: f64[n + 1]) {\n"
                     "  for i in 0 .. n { A[i + 1] += 0.5 * A[i]; A[n / 2] = 3.0 } }";
  right(state, scan, "carry loop=i", lengths);
  assert_lacks(code(state, scan, "carry loop=i"), "held");
}

static void test_diagonals_are_stored_by_rows(void **state) {
  const char *sizes = "; m=0; m=1,n=1; m=4,n=3; m=17,n=41";
  right(state, table, DIAGONALS "carry loop=j", sizes);
  const char *text = code(state, table, DIAGONALS "carry loop=j");
  assert_contains(text, "] = woven");
  assert_lacks(text, "when(");
  right(state, table, DIAGONALS "unroll_and_jam loop=i factor=2; carry loop=j", sizes);
  assert_lacks(code(state, table, DIAGONALS "unroll_and_jam loop=i factor=2; carry loop=j"), "-1, 4)] =");
}

static void test_a_branch_on_a_diagonal_needs_no_mask(void **state) {
  const char *common = "kernel k(m: i64 = 9, n: i64 = 30, in a: i32[m], in b: i32[n], inout T: i32[m][n]) {\n"
                       "  for i in 0 .. m { for j in 0 .. n {\n"
                       "    if i == 0 || j == 0 { T[i][j] = 0 } else if a[i] < b[j] { T[i][j] = T[i - 1][j - 1] + 1 }\n"
                       "    else { let above = T[i - 1][j]; T[i][j] = max(above, T[i][j - 1]) } } } }";
  right(state, common, DIAGONALS "carry loop=j", "; m=1,n=1; m=17,n=41");
  assert_lacks(code(state, common, DIAGONALS "carry loop=j"), "when(");
  /* Only the data keeps this one from reading before the array. */
  right(state,
        "kernel k(m: i64 = 9, n: i64 = 30, in a: u8[m], inout T: i32[m][n]) { for i in 0 .. m { for j in 0 .. n {\n"
        "  if i64(a[i]) < min(i, j) { T[i][j] = T[i - 1][j - 1] } else { T[i][j] = i32(j) } } } }",
        DIAGONALS "carry loop=j", "; m=300,n=280");
}

static void test_a_question_about_an_array_is_no_access(void **state) {
  right(state,
        "kernel k(n: i64 = 9, optional inout A: f64[n][n], out C: f64[n][n]) { if present(A) {\n"
        "  for i in 0 .. n { for j in 0 .. n { A[i][j] = 2.0; C[i][j] = present(A) ? 1.0 : 0.0 } } } }",
        "vectorize loop=i width=4; unroll loop=j factor=4; carry loop=j", "");
}

static void test_its_loop_must_last(void **state) {
  refused(state, blur, "carry loop=i; tile loops=i sizes=8", "a later step replaces its loop");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_overlapping_vectors_come_from_one_load),
      ARENA_TEST(test_threads_hand_nothing_on),
      ARENA_TEST(test_a_recurrence_stays_in_a_register),
      ARENA_TEST(test_a_store_that_could_be_anywhere_prevents_it),
      ARENA_TEST(test_diagonals_are_stored_by_rows),
      ARENA_TEST(test_a_branch_on_a_diagonal_needs_no_mask),
      ARENA_TEST(test_a_question_about_an_array_is_no_access),
      ARENA_TEST(test_its_loop_must_last),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
