#include "tests/ir/text_checks.h"

#include "ir/build.h"
#include "ir/verify.h"

static void test_sound_kernels_pass(void **state) {
  static const char *const bodies[] = {
      "A[1 .. n] = A[0 ..= n - 2] + B[n - 1 .. 0 step -1]",
      "A[0 .. m] = B[0 .. n]", /* may match: the interpreter decides */
      "A[3 .. 1] = B[0 .. 0]",
      "A[0 .. 5 step 2] = B[1 ..= 5 step 2]",
      "M[..][0] = B[I[..]]; M[I[0 .. 2]][0 .. 3] = [[1, 2, 3], [4, 5, 6]]",
      "forall i in 0 .. n { where M[i] > 0 { where M[i] < 1 { M[i] = 0 } } }",
      "for i in 0 .. n reduce(+: r) { r = x + r - B[i] + 1; if c { r -= 1 }; r = fma(x, x, r) }",
      "for i in 0 .. n reduce(max: A) { for j in 0 .. m reduce(max: A) { A[I[j]] = max(B[i], A[I[j]]) } }; r = A[0]",
      "var p: f64[2]; for i in 0 .. n reduce(pairs: p, absmax: A) { p = pairs(p, M[i][0 .. 2]); A = absmax(A, B) }",
      "for i in 0 .. n reduce(^: I, |: U) { I[0] ^= w; U[0] |= 1 }",
      "var i: i64; for i in 0 .. n final i { }",
      "prefetch M[n][-1]; A[0] += 1 streamed; var prefetch: i64; prefetch = 2",
  };
  for (int i = 0; i < COUNT_OF(bodies); i++)
    reprinted(*state, in_kernel(*state, bodies[i]));
}

static void test_only_variables_change(void **state) {
  static const TextCase cases[] = {
      {"B[0] = 1", "test.ir:2:1: error: cannot assign to `B`, an `in` parameter; declare it `inout`"},
      {"n = 1", "cannot assign to `n`"},
      {"let t = 1; t += 1", "cannot assign to `t`"},
      {"for i in 0 .. n { i = 0 }", "cannot assign to `i`"},
      {"weights[0] = 1", "the constant `weights`"},
      {"for i in 0 .. n final m { }", "cannot assign to `m`"},
      {"for i in 0 .. n final r { }", "needs a scalar i64"},
      {"for i in 0 .. n reduce(+: B) { }", "cannot assign to `B`"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_operands_fit_their_operations(void **state) {
  static const TextCase cases[] = {
      {"let t = sqrt(n)", "`sqrt` takes floats, but `n` is i64; write f64(n)"},
      {"r = x % x", "or use fmod"},
      {"let t = c + c", "takes numbers"},
      {"let t = c & c", "or use `&&`"},
      {"let t = present(B)", "always present"},
      {"let t = any(c)", "scalar of a vector"},
      {"let t = splat(x, 4) + x", "must be f64x4"},
      {"let t = M[ramp(0, 1, 4)][ramp(0, 1, 2)]", "must be i64x4"},
      {"r = A[0] when(c)", "takes a mask"},
      {"var t: f64x4[n]", "only a local scalar"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_mismatched_shapes(void **state) {
  static const TextCase cases[] = {
      {"A[1 .. n] = B",
       "test.ir:2:1: error: mismatched shapes: in dimension 1, `A[1 .. n]` has n - 1 elements but `B[..]` has n"},
      {"A = B + B[0 ..= n]", "test.ir:2:7: error: mismatched shapes"},
      {"A[0 .. 4] = B[0 .. 9 step 2]", "has 5"},
      {"M = M[..][1 .. m]", "in dimension 2"},
      {"A = M", "`A[..]` has 1 dimension but `M[..][..]` has 2"},
      {"r = B", "`r` has 0 dimensions"},
      {"A[I[1 .. n]] = B", "mismatched shapes"},
      {"A = iota(n + 1)", "has n + 1"},
      {"r = first(n + 1, B)", "mismatched shapes"},
      {"r = first(n, M)", "has 1 dimension"},
      {"A = B[1 .. n] using keep", "mismatched shapes"},
      {"A = B[1 .. n] using whole", "mismatched shapes"},
      {"r = x using whole", "assigns whole arrays"},
      {"F = x using keep", "must be f64"},
      {"var t: f64[3] = [1, 2]", "has 3 elements"},
      {"var t: f64[2][2] = [[1, 2], [3]]", "mismatched shapes"},
      {"let t = [B, B]", "holds single values"},
      {"var t: i64[2][2]; r = A[t]", "a vector subscript has one"},
      {"if B > 0 { }", "must be a single value"},
      {"for i in 0 .. I { }", "must be a single value"},
      {"var t: f64[I]", "reads memory"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_malformed_masks(void **state) {
  static const TextCase cases[] = {
      {"where c { A = 0 }", "use `if`"},
      {"where B > 0 {\nA[1 .. n] = 0 }", "test.ir:3:1: error: mismatched shapes"},
      {"where B > 0 { r = 0 }", "mismatched shapes"},
      {"where B > 0 { } elsewhere M > 0 { }", "mismatched shapes"},
      {"where B > 0 { } elsewhere { let t = 1 }", "a `where` holds only"},
      {"where B > 0 { forall i in 0 .. n { } }", "a `where` holds only"},
      {"where B > 0 { A = B using whole }", "masks elements"},
      {"var t: f64[1][1][1][1][1][1][1][1][1][1][1][1][1][1][1][1]; forall i in 0 .. n { t = 0 }",
       "over 16 dimensions"},
      {"forall i in 0 .. n { if c { } }", "a `forall` holds only"},
      {"forall i in 0 .. n if B > 0 { }", "must be a single value"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_a_reduced_symbol_is_only_updated(void **state) {
  static const TextCase cases[] = {
      {"for i in 0 .. n reduce(+: r) { r += x\nA[i] = r }", "test.ir:3:8: error: inside a loop with reduce(+: r)"},
      {"for i in 0 .. n reduce(+: r) { r = x }", "of the form `r += ...`"},
      {"for i in 0 .. n reduce(+: r) { r *= x }", "only in updates"},
      {"for i in 0 .. n reduce(+: r) { r = x - r }", "only in updates"},
      {"for i in 0 .. n reduce(+: r) { r += r }", "only in updates"},
      {"for i in 0 .. n reduce(+: r) { { r = 2 * r + 1 } }", "only in updates"},
      {"for i in 0 .. n reduce(+: r) { r = r + x using keep }", "only in updates"},
      {"for i in 0 .. n while r < 1 reduce(+: r) { r += x }", "only in updates"},
      {"for i in 1 .. n reduce(+: A) { A[i] = A[i - 1] + 1 }", "only in updates"},
      {"for i in 0 .. n reduce(+: I) { I[I[0]] += 1 }", "only in updates"},
      {"for i in 0 .. n reduce(absmax: r) { r = max(r, x) }", "of the form `r = absmax(r, ...)`"},
      {"var s: i64; for i in 0 .. n reduce(+: s) { for j in 0 .. n final s { } }", "only in updates"},
      {"for i in 0 .. n reduce(+: r) { for j in 0 .. n reduce(*: r) { } }", "two different operations"},
      {"for i in 0 .. n reduce(&: r) { }", "reduces integers"},
      {"for i in 0 .. n reduce(+: r, r) { }", "reduced twice"},
      {"for i in 0 .. n reduce(absmax: F) { }", "`F` is f32, but `absmax` combines f64"},
      {"for i in 0 .. n reduce(pairs: r) { }", "mismatched shapes"},
      {"var t: bool; for i in 0 .. n reduce(+: t) { }", "is a bool"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_signatures(void **state) {
  static const TextCase cases[] = {
      {"kernel k(in n: i64, in A: f64[n]) { }", "the extent `n` reads memory"},
      {"kernel k(n: i64, m: i64 = n) { }", "a default cannot name"},
      {"kernel k(in s: f64 = 1) { }", "only a parameter without a direction"},
      {"kernel k() -> f64 { return 1 }", "give `k` an `out` parameter"},
      {"kernel k() { return 1 }", "only a func or a reduction returns"},
      {"func f(c: bool) -> f64 { if c { return 1 } }", "can reach its end"},
      {"func f() -> f64 { return\n }", "must return a value"},
      {"func f() -> f64[2] { return [1, 2, 3] }", "mismatched shapes"},
      {"func f(inout a: f64) -> f64 { return a }", "cannot change its parameter"},
      {"func f(optional in a: f64) -> f64 { return a }", "only a kernel's parameters"},
      {"reduction r(a: f64, b: f32) init 0 { return a }", "the same type"},
      {"reduction r(a: f64, b: f64, c: f64) init 0 { return a }", "takes two operands"},
      {"reduction r(a: f64[2], b: f64[2]) init [0] { return a }", "mismatched shapes"},
      {"assign a(inout to: f64) { }", "needs two parameters"},
      {"assign a(to: f64, from: f64) { }", "declare it `inout`"},
      {"assign a(inout to: f64, from: f64[2]) { }", "must be one too"},
      {"const t: f64[3] = [1, 2]", "mismatched shapes"},
  };
  ASSERT_FILES_REFUSED(*state, cases);
}

static void test_misplaced_later_forms(void **state) {
  static const TextCase cases[] = {
      {"for i in 0 .. n vector { }", "runs from 0 to a literal"},
      {"for i in 0 .. 2 vector { for j in 0 .. 2 vector { } }", "do not nest"},
      {"barrier", "inside a `block` loop"},
      {"for t in 0 .. 4 thread { }", "inside a `block` loop"},
      {"var d: f64 device; r = d", "is on the device"},
      {"prefetch A", "`prefetch` takes one element"},
      {"prefetch A[I[0]]", "subscripts that read no memory"},
      {"prefetch n", "is not in memory"},
      {"copy A = B", "needs a `device` array"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_each_stage_allows_its_own_forms(void **state) {
  static const struct {
    const char *body, *verdicts; /* canonical, scheduled, realised */
  } cases[] = {
      {"i: for i in 0 ..= n step -2 while c { A[i] = x }", "+++"},
      {"for i in 0 .. n { }", "-++"},
      {"i: for i in 0 .. 4 unroll { }", "-+-"},
      {"i: for i in 0 .. n reduce(+: r) { r += x }", "++-"},
      {"i: for i in 0 .. n step m { }", "---"},
      {"i: for i in 0 .. n at_least_once { }", "---"},
      {"A = 0", "---"},
      {"r = twice(x)", "---"},
      {"r = weights[0]", "---"},
      {"r = x using keep", "---"},
      {"forall i in 0 .. n { }", "---"},
      {"return", "---"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    for (Stage stage = STAGE_CANONICAL; stage <= STAGE_REALISED; stage++) {
      Diagnostic diagnostic;
      bool sound = verify_function(kernel_from(*state, in_kernel(*state, cases[i].body)), stage, &diagnostic);
      assert_int_equal(sound ? '+' : '-', cases[i].verdicts[stage - STAGE_CANONICAL]);
      if (!sound)
        assert_diagnostic(&diagnostic, FAILURE_INTERNAL, "test.ir:2:");
    }
}

static void assert_malformed(Arena *arena, const Function *kernel, const Stmt *a, const Stmt *b, const char *expected) {
  Diagnostic diagnostic;
  Block body = {(const Stmt *[]){a, b}, 2, 0};
  assert_false(verify_function(function_with_body(arena, kernel, body), STAGE_REALISED, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INTERNAL, expected);
}

static void test_faults_of_passes_are_caught(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(y: f32, out r: f64) { let t = 1.0; r = t }");
  const Stmt *let = kernel->body.items[0], *store = kernel->body.items[1];
  const Expr *single = expr_read(*state, kernel->parameters.items[0]);
  assert_malformed(*state, kernel, store, let, "`t` is not in scope");
  assert_malformed(*state, kernel, stmt_if(*state, expr_bool(*state, true), block_of(*state, let), (Block){0}), store,
                   "`t` is not in scope");
  assert_malformed(*state, kernel, let, let, "declared inside its own scope");
  assert_malformed(*state, kernel, let, stmt_assign(*state, store->target, single), "must be f64");
  assert_malformed(*state, kernel, let,
                   stmt_assign(*state, store->target, expr_binary(*state, OP_ADD, store->value, single)),
                   "must be f64");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_sound_kernels_pass),
      ARENA_TEST(test_only_variables_change),
      ARENA_TEST(test_operands_fit_their_operations),
      ARENA_TEST(test_mismatched_shapes),
      ARENA_TEST(test_malformed_masks),
      ARENA_TEST(test_a_reduced_symbol_is_only_updated),
      ARENA_TEST(test_signatures),
      ARENA_TEST(test_misplaced_later_forms),
      ARENA_TEST(test_each_stage_allows_its_own_forms),
      ARENA_TEST(test_faults_of_passes_are_caught),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
