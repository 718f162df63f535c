/* Where copies stand, and what they cover. */
#include "tests/gpu/checks.h"
#include "tests/support/command.h"

#include <string.h>

/* Returns the copies and launches in order, each as its first words, indented by the host loops around it. */
static const char *outline(Arena *arena, const char *text, const char *steps, bool resident, const char *cases) {
  const Prepared *prepared = prepared_from(arena, kernel_from(arena, text), FP_STRICT, resident);
  const Function *function = mapped(arena, prepared, steps_from(arena, steps));
  assert_same_results(arena, prepared->canonical, function, cases);
  assert_right_on_device(arena, prepared->canonical, function, cases, 0);
  Text result = {.arena = arena};
  const char *line = print_function(arena, function);
  for (; *line; line += strcspn(line, "\n") + (strchr(line, '\n') != NULL)) {
    int indent = (int)strspn(line, " "), length = (int)strcspn(line, "\n");
    const char *own = arena_format(arena, "%.*s", length - indent, line + indent);
    if (strncmp(own, "copy ", 5) == 0)
      text_append(&result, "%*s%.*s\n", indent - 2, "", (int)strcspn(own, "="), own);
    else if (strstr(own, " thread {"))
      text_append(&result, strstr(own, "0 .. 1 thread") ? "single\n" : "launch\n");
  }
  return text_string(&result);
}

static const char sweeps[] = "kernel k(steps: i64 = 1, n: i64 = 1, inout A: f64[n][n], in unused: f64[n]) {\n"
                             "  var B: f64[n][n]\n"
                             "  for t in 0 .. steps {\n"
                             "    for i in 1 .. n - 1 { for j in 1 .. n - 1 { B[i][j] = A[i - 1][j] + A[i + 1][j] + "
                             "A[i][j - 1] + A[i][j + 1] } }\n"
                             "    for u in 1 .. n - 1 { for v in 1 .. n - 1 { A[u][v] = 0.25 * B[u][v] } }\n"
                             "  }\n}";
static const char sweep_sizes[] = "steps=0,n=5; steps=2,n=0; steps=1,n=2; steps=3,n=11";

static void test_copies_stand_outside_a_time_loop(void **state) {
  assert_string_equal(outline(*state, sweeps, "offload loop=t", false, sweep_sizes),
                      "copy A_device[..][..] \nlaunch\nlaunch\ncopy A[1 .. n - 1][1 .. n - 1] \n");
  assert_string_equal(outline(*state, sweeps, "offload loop=t", true, sweep_sizes), "launch\nlaunch\n");
}

static void test_a_nest_left_on_the_host_gets_its_data_in_each_step(void **state) {
  const char *text = outline(*state, sweeps, "offload loop=i", false, sweep_sizes);
  assert_contains(text, "  copy B[..][..] \n");
  assert_contains(text, "  copy A_device");
  assert_contains(outline(*state, sweeps, "offload loop=i", true, sweep_sizes), "  copy A[1 .. n - 1][1 .. n - 1] \n");
}

static void test_only_what_is_read_or_written_is_copied(void **state) {
  const char *kernel = "kernel k(n: i64 = 1, in x: f64[2 * n + 5], out y: f64[n + 2], out z: f64[2 * n]) {\n"
                       "  for i in 0 .. n { y[i + 1] = x[i + 3]; z[2 * i] = 1.0 }\n}";
  const char *text = outline(*state, kernel, "offload loop=i", false, "n=0; n=1; n=300");
  assert_contains(text, "copy x_device[3 .. ");
  assert_contains(text, "copy y[1 .. n + 1]");
  assert_lacks(text, "copy y_device");
  assert_contains(text, "copy z_device"); /* its odd elements must keep their values */
  assert_lacks(text, "copy x[");
}

static void test_boxes_of_higher_rank(void **state) {
  outline(*state,
          "kernel k(n: i64 = 1, out A: i16[n][n][n][3]) {\n"
          "  for i in 1 .. n { for j in 0 .. n - 1 { for p in 1 .. n - 1 { for c in 0 .. 3 { A[i][j][p][c] = i16(i + j "
          "* p - c) } } } }\n}",
          "offload loop=i", false, "n=1; n=2; n=3; n=6");
}

static void test_a_pivot_between_launches_stays_on_the_device(void **state) {
  const char *kernel = "kernel k(n: i64 = 1, inout A: f64[n][n]) {\n"
                       "  for p in 0 .. n {\n"
                       "    A[p][p] = sqrt(abs(A[p][p])) + 2.0\n"
                       "    let pivot = A[p][p]\n"
                       "    for i in p + 1 .. n { A[i][p] /= pivot }\n"
                       "    for u in p + 1 .. n { for v in p + 1 .. n { A[u][v] -= A[u][p] * A[p][v] } }\n"
                       "  }\n}";
  assert_string_equal(outline(*state, kernel, "offload loop=p", false, "n=0; n=1; n=9"),
                      "copy A_device[..][..] \nsingle\nlaunch\nlaunch\ncopy A[..][..] \n");
}

static void test_vector_code_between_launches_stays_on_the_host(void **state) {
  const char *kernel = "kernel k(n: i64 = 1, in w: i32[1], inout x: i32[n], inout s: i32) {\n"
                       "  for t in 0 .. 2 {\n"
                       "    for j in 0 .. 7 { s += w[0] }\n"
                       "    for i in 0 .. n { x[i] += w[0] }\n"
                       "  }\n}";
  for (int resident = 0; resident < 2; resident++)
    outline(*state, kernel, "offload loop=i; vectorize loop=j width=8", resident, "n=0; n=9");
}

static void test_only_a_scalar_comes_back_for_a_convergence_test(void **state) {
  const char *kernel = "kernel k(n: i64 = 1, inout x: f64[n], out rounds: i64) {\n"
                       "  var largest: f64 = 1.0\n"
                       "  for t in 0 .. 20 while largest > 0.1 final rounds {\n"
                       "    largest = 0.0\n"
                       "    for i in 0 .. n reduce(max: largest) { x[i] *= 0.5; largest = max(largest, x[i]) }\n"
                       "  }\n}";
  for (int resident = 0; resident < 2; resident++) {
    const char *text = outline(*state, kernel, "offload loop=i", resident, "n=0; n=1; n=70");
    assert_contains(text, "  copy largest");
    assert_lacks(text, "  copy x");
  }
}

static void test_launches_under_a_test_on_device_data(void **state) {
  const char *kernel = "kernel k(n: i64 = 1, inout x: f64[n + 1], optional inout y: f64[n]) {\n"
                       "  for i in 0 .. n { x[i] += 0.25 }\n"
                       "  if x[0] > 0.5 { for j in 0 .. n { x[j] = -x[j] } } else { x[0] = 7.0 }\n"
                       "  if present(y) { for u in 0 .. n { y[u] += x[u] } }\n}";
  for (int resident = 0; resident < 2; resident++)
    outline(*state, kernel, "offload loop=i; offload loop=j; offload loop=u", resident,
            "n=0; n=1; n=2; n=3; n=30; n=9,y=null");
}

static void test_an_offload_region_is_placed_as_a_unit(void **state) {
  const char *kernel = "kernel k(n: i64 = 1, inout x: f64[n], inout y: f64[n], inout z: f64[n]) {\n"
                       "  for u in 0 .. n { z[u] += 1.0 }\n"
                       "  offload {\n"
                       "    for i in 0 .. n { x[i] += z[i] }\n"
                       "    for j in 0 .. n { y[j] += x[n - 1 - j] }\n"
                       "  }\n}";
  const Prepared *prepared = prepared_from(*state, kernel_from(*state, kernel), FP_STRICT, false);
  Search *search = gpu_search(*state, prepared, "n=100000", STRATEGY_RANDOM, 1);
  int seen[2] = {0};
  for (int i = 0; i < 12; i++) {
    StepList steps = proposed_steps(*state, search, 1);
    const char *text = steps_text(*state, steps);
    bool first = strstr(text, "offload: {loop: i"), second = strstr(text, "offload: {loop: j");
    assert_int_equal(first, second);
    if (seen[first]++ == 0)
      assert_same_results(*state, prepared->canonical, mapped(*state, prepared, steps), "n=0; n=9");
  }
  assert_true(seen[false] > 0 && seen[true] > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_copies_stand_outside_a_time_loop),
      ARENA_TEST(test_a_nest_left_on_the_host_gets_its_data_in_each_step),
      ARENA_TEST(test_only_what_is_read_or_written_is_copied),
      ARENA_TEST(test_boxes_of_higher_rank),
      ARENA_TEST(test_a_pivot_between_launches_stays_on_the_device),
      ARENA_TEST(test_vector_code_between_launches_stays_on_the_host),
      ARENA_TEST(test_only_a_scalar_comes_back_for_a_convergence_test),
      ARENA_TEST(test_launches_under_a_test_on_device_data),
      ARENA_TEST(test_an_offload_region_is_placed_as_a_unit),
  };
  return cmocka_run_group_tests(tests, open_gpu, NULL);
}
