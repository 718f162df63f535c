#include "ir/interpret.h"
#include "ir/random.h"
#include "tests/support/support.h"

static void assert_gives(Arena *arena, const char *text, const char *settings, const char *name, const char *numbers) {
  const Function *kernel = kernel_from(arena, text);
  assert_elements(kernel, interpreted(arena, kernel, arguments_from(arena, kernel, settings)), name, numbers);
}

static Diagnostic failure_of(Arena *arena, const char *text, const char *settings, const InterpretOptions *options) {
  const Function *kernel = kernel_from(arena, text);
  Diagnostic diagnostic = {0};
  assert_false(interpret(kernel, arguments_from(arena, kernel, settings), options, &diagnostic));
  return diagnostic;
}

static void assert_faults(Arena *arena, const char *text, const char *settings, const char *message) {
  Diagnostic diagnostic = failure_of(arena, text, settings, NULL);
  assert_diagnostic(&diagnostic, FAILURE_INPUT, message);
}

static void test_loop_forms(void **state) {
  const char *text = "kernel k(lo: i64 = 2, hi: i64 = 11, s: i64 = 3, out r: i64[5]) {\n"
                     "  r[..] = 0; var last: i64 = 0\n"
                     "  for i in lo ..= hi step s final last { r[0] += 1 }\n"
                     "  r[1] = last\n"
                     "  for i in lo .. hi step s at_least_once { r[2] += 1 }\n"
                     "  for i in lo ..= hi step s while r[3] < 2 final last { r[3] += 1 }\n"
                     "  r[4] = last }";
  assert_gives(*state, text, "", "r", "4 14 3 2 8");
  assert_gives(*state, text, "s=0", "r", "0 2 1 0 2");
  assert_gives(*state, text, "lo=11,hi=2,s=-4", "r", "3 -1 3 2 3");
  assert_gives(*state, text, "lo=5,hi=5", "r", "1 8 1 1 8");
  assert_gives(*state, text, "lo=-9223372036854775807,hi=9223372036854775807,s=9223372036854775807", "r",
               "3 -2 2 2 9223372036854775807");
}

static void test_array_assignment_reads_before_it_writes(void **state) {
  assert_gives(*state, "kernel k(out A: i64[4]) { A[..] = [1, 2, 3, 4]; A[1 .. 4] = A[0 .. 3] + A[1 .. 4] }", "", "A",
               "1 3 5 7");
  assert_gives(*state,
               "kernel k(out A: i64[2][3]) { A[..][..] = [[1, 2, 3], [4, 5, 6]]\n A[..][0] = A[1][2 ..= 0 step -2] }",
               "", "A", "6 2 3 4 5 6");
  assert_gives(*state,
               "const at: i64[3] = [2, 0, 2]\n kernel k(out A: i64[3]) { A[..] = [1, 2, 3]; A[at[..]] = A[..] }", "",
               "A", "2 2 3");
}

static void test_forall_and_where(void **state) {
  assert_gives(*state,
               "kernel k(out A: i64[2][2]) { A[..][..] = [[1, 2], [3, 4]]\n"
               "  forall i in 0 .. 2, j in 0 .. 2 if A[i][j] > 1 { A[i][j] = A[j][i] - 3; A[i][j] *= 10 } }",
               "", "A", "1 0 -10 10");
  assert_gives(*state,
               "kernel k(out q: i64[4]) { var d: i64[4] = [2, 0, 0, 3]; q[..] = [12, 1, 2, 12]\n"
               "  where d[..] != 0 { q[..] = q[..] / d[..]; d[..] = 0; q[..] += 1 }\n"
               "  elsewhere q[..] == 1 { q[..] = -1 } elsewhere { q[..] = -2 } }",
               "", "q", "7 -1 -2 5");
  assert_gives(*state,
               "kernel k(out A: i64[2][2]) { A[..][..] = [[1, -2], [-3, 4]]\n"
               "  forall i in 0 .. 2 { where A[i][..] < 0 { A[i][..] = A[1 - i][..] } } }",
               "", "A", "1 4 1 4");
}

static void test_functions_and_user_defined_assignment(void **state) {
  assert_gives(
      *state,
      "func twice(x: i64) -> i64 { return 2 * x }\n"
      "func add(a: i64, b: i64) -> i64 { return a + b }\n"
      "func count(n: i64) -> i64[n] { var r: i64[n]; for i in 0 .. n { r[i] = i }; return r[..] }\n"
      "func last(n: i64, in a: i64[n]) -> i64 { for i in 0 .. n { if i == n - 1 { return a[i] } }; return -1 }\n"
      "const c: i64[3] = count(3)\n"
      "kernel k(out A: i64[4]) { A[0 .. 3] = twice(c[..]) + count(3)\n"
      "  A[3] = add(1, add(10, last(2, A[2 ..= 1 step -1]))) }",
      "", "A", "0 3 6 14");
  assert_gives(*state,
               "assign keep(inout to: i64, from: i64) { to = max(to, from) }\n"
               "assign flip(inout to: i64[n], from: i64[n]) { for i in 0 .. n { to[i] += from[n - 1 - i] } }\n"
               "kernel k(out A: i64[4]) { A[..] = [1, 5, 2, 3]\n"
               "  A[..] = A[3 ..= 0 step -1] using keep; A[0 .. 2] = A[0 .. 2] using flip }",
               "", "A", "8 8 5 3");
}

static void test_only_the_chosen_side_is_evaluated(void **state) {
  const char *text = "kernel k(d: i64 = 0, optional in b: i64, out r: i64) {\n"
                     "  r = (d != 0 && 6 / d > 1 ? 6 / d : -1) + (present(b) ? b : 0) }";
  assert_gives(*state, text, "b=null", "r", "-1");
  assert_gives(*state, text, "d=2,b=10", "r", "13");
}

static void test_masked_lanes_touch_no_memory(void **state) {
  assert_gives(*state,
               "kernel k(out A: i64[3]) { A[..] = [1, 2, 3]; let at = ramp(1, 1, 4); let live = at < splat(3, 4)\n"
               "  var v: i64x4 = A[at] when(live); A[at] when(live) = v + splat(extract(v, 1), 4)\n"
               "  A[0] = extract(v, 3) }",
               "", "A", "0 5 6");
}

static void test_undefined_variables_are_poisoned(void **state) {
  assert_gives(*state, "kernel k(out r: f64[2]) { var a: f64[1] undefined; var b: f64[1]; r[0] = a[0]; r[1] = b[0] }",
               "", "r", "nan 0");
}

static void test_faults_are_told_in_the_users_terms(void **state) {
  assert_faults(*state, "kernel k(n: i64 = 3, inout A: f64[n][n]) {\n for j in 0 .. n { A[0][j + 1] = 0.0 } }", "",
                "test.ir:2:20: error: A[0][j + 1] is out of bounds: the subscript j + 1 is 3");
  assert_faults(*state, "kernel k(d: i64 = 0, out r: i64) { r = 1 / d }", "", "1 / d divides by zero");
  assert_faults(*state, "kernel k(optional in b: f64, out r: f64) { r = b }", "b=null", "`b` is absent");
  assert_faults(*state, "kernel k(n: i64 = 3, m: i64 = 2, inout A: f64[n], in B: f64[m]) { A[..] = B[..] }", "",
                "has the shape [2], where [3] is needed");
  assert_faults(*state, "kernel k(n: i64 = 4000000000, out r: f64) { var t: f64[n][n]; r = t[0][0] }", "", "no memory");
  Diagnostic diagnostic = failure_of(*state, "kernel k(out r: i64) { for i in 0 .. 1000000000000 { r = i } }", "",
                                     &(InterpretOptions){.max_steps = 1000});
  assert_diagnostic(&diagnostic, FAILURE_MEASUREMENT, "still running");
}

static void test_random_follows_the_generator(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(inout A: f64[2]) { }\n setup k { for i in 0 .. 2 { A[i] = random() } }");
  Argument *arguments = arguments_from(*state, kernel, "");
  Diagnostic diagnostic = {0};
  assert_ok(interpret(kernel->setup, arguments, &(InterpretOptions){.seed = 0}, &diagnostic), &diagnostic);
  uint64_t seed = 0;
  assert_true(random_bits(&(uint64_t){0}) == UINT64_C(0xe220a8397b1dcdaf));
  for (int i = 0; i < 2; i++)
    assert_true(((double *)arguments[0].data)[i] == random_f64(&seed));
}

static void test_races_in_parallel_loops(void **state) {
  assert_faults(*state, "kernel k(inout A: f64[4]) { for i in 1 .. 4 parallel { A[i] = A[i - 1] } }", "",
                "a race on A[1]: one iteration of the parallel loop over `i` writes it and another reads it");
  assert_faults(*state, "kernel k(inout A: f64[4]) { for i in 0 .. 3 dynamic { A[i] = A[i + 1] } }", "",
                "reads it and another writes it");
  assert_faults(*state, "kernel k(out r: i64) { var t: i64; for i in 0 .. 2 parallel { t = i }; r = t }", "",
                "a race on t");
  assert_gives(*state,
               "kernel k(out A: i64[3]) { var s: i64\n"
               "  for t in 0 .. 2 { for i in 0 .. 3 reduce(+: s) parallel { var own: i64 = i; A[(i + t) % 3] = own; s "
               "+= own } }\n"
               "  A[0] = s }",
               "", "A", "6 0 1");
}

/* Reverses each half of A through shared memory. */
static const char *launch(Arena *arena, const char *before, const char *between, const char *target) {
  return arena_format(arena,
                      "kernel k(out A: f64[4]) { A[..] = [1.0, 2.0, 3.0, 4.0]; var d: f64[4] device undefined\n"
                      "  %s\n"
                      "  for b in 0 .. 2 block { var s: f64[2] shared undefined\n"
                      "    for t in 0 .. 2 thread { let at = 2 * b + t; s[t] = d[at]\n %s\n %s = s[1 - t] } }\n"
                      "  copy A[..] = d[..] }",
                      before, between, target);
}

static void test_launches(void **state) {
  const char *copy = "copy d[..] = A[..]";
  assert_gives(*state, launch(*state, copy, "barrier", "d[at]"), "", "A", "2 1 4 3");
  assert_gives(*state, launch(*state, copy, "for r in 0 .. 2 { if b < 5 { barrier } }", "d[at]"), "", "A", "2 1 4 3");
  assert_faults(*state, launch(*state, copy, "", "d[at]"), "", "with no barrier between");
  assert_faults(*state, launch(*state, copy, "barrier; s[t] = s[0]; barrier", "d[at]"), "", "a race on s[0]");
  assert_faults(*state, launch(*state, copy, "if t == 0 { barrier }", "d[at]"), "", "threads 0 and 1 diverge");
  assert_faults(*state, launch(*state, copy, "barrier", "d[t]"), "", "a race on d[0]: one block");
  assert_faults(*state, launch(*state, copy, "barrier", "A[at]"), "", "a launch writes `A`, which is in host memory");
  assert_faults(*state, launch(*state, "", "barrier", "d[at]"), "", "such as d[0]; a copy is missing");
}

static void test_host_code_cannot_touch_the_device(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(out A: f64[4]) { A[0] = 1.0 }");
  Argument *arguments = arguments_from(*state, kernel, "");
  ((Symbol *)kernel->parameters.items[0])->space = SPACE_DEVICE; /* the parser would refuse it */
  Diagnostic diagnostic = {0};
  assert_false(interpret(kernel, arguments, NULL, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "host code touches `A`");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_loop_forms),
      ARENA_TEST(test_array_assignment_reads_before_it_writes),
      ARENA_TEST(test_forall_and_where),
      ARENA_TEST(test_functions_and_user_defined_assignment),
      ARENA_TEST(test_only_the_chosen_side_is_evaluated),
      ARENA_TEST(test_masked_lanes_touch_no_memory),
      ARENA_TEST(test_undefined_variables_are_poisoned),
      ARENA_TEST(test_faults_are_told_in_the_users_terms),
      ARENA_TEST(test_random_follows_the_generator),
      ARENA_TEST(test_races_in_parallel_loops),
      ARENA_TEST(test_launches),
      ARENA_TEST(test_host_code_cannot_touch_the_device),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
