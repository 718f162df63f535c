/* Launches, shared memory and reductions: schedule in, result out. */
#include "tests/gpu/checks.h"
#include "tests/support/command.h"

/* Checks both homes of the data, and returns the IR for arrays on the host. */
static const char *check_close(Arena *arena, const char *text, const char *steps, const char *cases, double tolerance) {
  const Function *function = NULL;
  for (int resident = 1; resident >= 0; resident--) {
    const Prepared *prepared = prepared_from(arena, kernel_from(arena, text), FP_FMA, resident);
    function = mapped(arena, prepared, steps_from(arena, steps));
    assert_close_results(arena, prepared->canonical, function, cases, tolerance);
    assert_right_on_device(arena, prepared->canonical, function, cases, tolerance);
  }
  return print_function(arena, function);
}

static const char *check(Arena *arena, const char *text, const char *steps, const char *cases) {
  return check_close(arena, text, steps, cases, 0);
}

static const char product[] =
    "kernel k(m: i64 = 1, n: i64 = 1, k: i64 = 1, alpha: f32 = 1.5, in A: f32[m][k], in B: f32[k][n], inout C: "
    "f32[m][n]) {\n"
    "  for i in 0 .. m { for j in 0 .. n { for p in 0 .. k { C[i][j] += alpha * A[i][p] * B[p][j] } } }\n}";
static const char product_sizes[] = "m=0,n=3,k=2; m=1,n=1,k=1; m=3,n=2,k=0; m=17,n=35,k=9; m=32,n=64,k=12";

static void test_a_loop_alone_gets_coalescing_tiles(void **state) {
  assert_contains(check(*state, product, "offload loop=i", product_sizes), "0 .. 256 thread");
  const char *columns =
      "kernel k(n: i64 = 1, inout A: f64[n][n]) { for j in 0 .. n { for i in 0 .. n { A[i][j] *= 2.0 } } }";
  const char *text = check(*state, columns, "offload loop=j", "n=0; n=37");
  assert_contains(text, "let j_thread = thread % 32");
  check(*state, product, "tile loops=i,j sizes=4,8; offload loop=i.grid", product_sizes);
  check(*state, product, "offload loop=i; vectorize loop=j width=4; unroll_and_jam loop=i factor=2", product_sizes);
}

static void test_staged_tiles_are_double_buffered_and_need_no_edge_guards(void **state) {
  const char *text =
      check(*state, product,
            "tile loops=i,j sizes=16,32; offload loop=i.grid blocks=i.grid,j.grid threads=i.intra,j.intra;"
            "unroll_and_jam loop=i.intra factor=4; vectorize loop=j.intra width=4; tile loops=p sizes=4;"
            "promote loop=p.grid; pack array=A loop=p.grid; pack array=B loop=p.grid; unroll loop=p.intra factor=4",
            product_sizes);
  assert_int_equal(count_occurrences(text, "barrier"), 1);
  assert_contains(text, "let turn = p_grid & 1");
  assert_lacks(text, "? fma(");
}

static void test_tiles_too_large_for_registers_are_filled_in_a_loop(void **state) {
  const char *text = check(*state, product,
                           "tile loops=i,j sizes=2,4; offload loop=i.grid blocks=i.grid,j.grid threads=i.intra,j.intra;"
                           "tile loops=p sizes=128; pack array=B loop=p.grid",
                           "m=3,n=5,k=7; m=2,n=8,k=260");
  assert_contains(text, "for round in");
  assert_int_equal(count_occurrences(text, "barrier"), 2);
}

static void test_a_transposing_buffer_is_padded(void **state) {
  const char *text = check(*state,
                           "kernel k(n: i64 = 1, in A: f32[n][n], out B: f32[n][n]) { for i in 0 .. n { for j in 0 .. "
                           "n { B[i][j] = A[j][i] } } }",
                           "tile loops=i,j sizes=32,32; offload loop=i.grid blocks=i.grid,j.grid "
                           "threads=i.intra,j.intra; pack array=A loop=j.intra",
                           "n=1; n=33; n=64");
  assert_lacks(text, "f32[1024] shared");
  assert_contains(text, "shared");
}

static void test_a_packed_single_element_is_filled_by_one_thread(void **state) {
  check(*state, "kernel k(n: i64 = 1, in x: f64[1], out y: f64[n]) { for i in 0 .. n { y[i] = x[0] } }",
        "tile loops=i sizes=8; offload loop=i.grid threads=i.intra; pack array=x loop=i.intra", "n=0; n=5; n=19");
}

static void test_triangles_steps_and_reversed_loops(void **state) {
  const char *kernel = "kernel k(n: i64 = 1, inout A: i32[n][n]) {\n"
                       "  for i in n - 1 ..= 0 step -2 { for j in i .. n step 3 { A[i][j] += i32(i * j) } }\n}";
  const char *cases = "n=0; n=1; n=2; n=23; n=70";
  check(*state, kernel, "offload loop=i", cases);
  check(*state, kernel, "offload loop=i blocks=i,j", cases);
  check(*state, kernel, "offload loop=i blocks=i threads=j", cases);
}

static void test_sums_over_blocks_threads_and_lanes(void **state) {
  const char *kernel = "kernel k(n: i64 = 1, in x: i32[n], inout s: i32) { for i in 0 .. n { s += x[i] } }";
  const char *cases = "n=0; n=1; n=77; n=5000";
  check(*state, kernel, "offload loop=i", cases);
  check(*state, kernel, "tile loops=i sizes=28; offload loop=i.grid threads=i.intra; vectorize loop=i.intra width=4",
        cases);
  check(*state, kernel, "offload loop=i blocks=i; vectorize loop=i width=4", "n=0; n=1; n=77");
  check_close(
      *state,
      "reduction absmax(a: f64, b: f64) init 0.0 { return max(abs(a), abs(b)) }\n"
      "kernel k(n: i64 = 1, in x: f64[n], inout s: f64) { for i in 0 .. n reduce(absmax: s) { s = absmax(s, x[i]) } }",
      "offload loop=i", cases, 0);
}

static void test_blocks_without_updates_leave_the_total_alone(void **state) {
  check(*state,
        "kernel k(n: i64 = 1, in x: f64[n], inout s: f64) { for i in n - 1 ..= 0 step -1 reduce(min: s) { s = min(s, "
        "x[i]) } }",
        "offload loop=i; tile loops=i,i.block sizes=4,3; skew loop=i.block.intra by=i.intra factor=1", "n=3; n=9");
}

static void test_a_declared_reduction_touches_its_target_only_if_an_update_runs(void **state) {
  const char *kernel = "reduction absmax(a: f64, b: f64) init 0.0 { return max(abs(a), abs(b)) }\n"
                       "kernel k(n: i64 = 1, least: f64 = 0.0, in x: f64[n], out s: f64, out t: f64[2]) {\n"
                       "  s = -5.0\n"
                       "  for i in 0 .. n reduce(absmax: s) { if x[i] > least { s = absmax(s, 0.0 * x[i]) } }\n"
                       "  for r in 0 .. 2 {\n"
                       "    t[r] = -5.0\n"
                       "    for j in 0 .. n reduce(absmax: t) { if x[j] > least { t[r] = absmax(t[r], 0.0) } }\n"
                       "  }\n}";
  const char *cases = "n=0; n=9,least=2; n=9,least=-2";
  check(*state, kernel, "offload loop=i; offload loop=r blocks=r threads=j", cases);
  check(*state, kernel, "offload loop=i; vectorize loop=i width=2", cases);
}

static void test_sums_into_arrays(void **state) {
  const char *kernel =
      "kernel k(m: i64 = 1, n: i64 = 1, in A: i64[m][n], inout rows: i64[m], inout columns: i64[n]) {\n"
      "  for i in 0 .. m { for j in 0 .. n { rows[i] += A[i][j] } }\n"
      "  for u in 0 .. m { for v in 0 .. n { columns[v] += A[u][v] } }\n}";
  check(*state, kernel, "offload loop=i blocks=i threads=j; tile loops=u sizes=4; offload loop=u.grid threads=v",
        "m=0,n=3; m=3,n=0; m=5,n=7; m=9,n=300");
}

static void test_histograms_are_summed_atomically(void **state) {
  const char *any = "kernel k(n: i64 = 1, bins: i64 = 7, in x: i32[n], inout counts: u32[bins]) { for i in 0 .. n { "
                    "counts[x[i]] += 1 } }";
  assert_contains(check(*state, any, "offload loop=i", "n=0; n=1; n=5000"), "reduce(+: counts_device)");
  const char *few =
      "kernel k(n: i64 = 1, in x: u8[n], inout counts: i64[256]) { for i in 0 .. n { counts[x[i]] -= i } }";
  const char *tiles = "tile loops=i sizes=64; offload loop=i.grid threads=i.intra";
  assert_contains(check(*state, few, tiles, "n=0; n=300"), "reduce(+: counts_device'2)"); /* a copy for each block */
  check(*state, few, arena_format(*state, "%s; vectorize loop=i.intra width=2", tiles), "n=131");
  check_close(*state,
              "kernel k(n: i64 = 1, d: i64 = 6, in x: i32[n], in V: f32[n][d], inout sums: f32[3][d]) {\n"
              "  for i in 0 .. n reduce(+: sums) { for j in 0 .. d { sums[x[i]][j] += 0.5 * V[i][j] } }\n}",
              arena_format(*state, "%s; vectorize loop=j width=4", tiles), "n=0; n=100", 1e-5);
}

static void test_math_functions_agree_with_libm(void **state) {
  for (int bits = 32; bits <= 64; bits *= 2) {
    Text text = {.arena = *state};
    text_append(&text, "kernel k(n: i64 = 1, in x: f%d[n], out y: f%d[%d][n]) { for i in 0 .. n {\n", bits, bits,
                OP_RANDOM);
    for (Op op = OP_SQRT; op < OP_RANDOM; op++)
      text_append(&text, "  y[%d][i] = %s(%s + 0.5 * abs(x[i])%s)\n", op, op_info(op)->spelling,
                  op == OP_ACOSH ? "1.25" : "0.25", op_info(op)->arity > 1 ? ", 0.3" : "");
    text_append(&text, "} }");
    check_close(*state, text_string(&text), "offload loop=i", "n=20", bits == 32 ? 1e-6 : 1e-14);
  }
}

static void test_large_local_arrays_move_to_device_memory(void **state) {
  const char *kernel = "kernel k(m: i64 = 1, n: i64 = 1, inout A: f64[m][n]) {\n"
                       "  for i in 0 .. m {\n"
                       "    var row: f64[n]\n"
                       "    for j in 1 .. n { row[j] = A[i][j] + A[i][j - 1] }\n"
                       "    for v in 0 .. n { A[i][v] = row[n - 1 - v] }\n"
                       "  }\n}";
  const char *cases = "m=0,n=2; m=2,n=0; m=9,n=7";
  assert_contains(check(*state, kernel,
                        "tile loops=i sizes=4; offload loop=i.grid threads=i.intra; vectorize loop=i.intra width=2",
                        cases),
                  "row_device");
  assert_contains(check(*state, kernel, "offload loop=i blocks=i threads=j,v", cases), "row_device");
}

static void test_a_block_shares_what_stands_between_its_thread_loops(void **state) {
  const char *kernel = "kernel k(m: i64 = 1, n: i64 = 1, inout A: f64[m][n]) {\n"
                       "  for i in 0 .. m {\n"
                       "    var largest: f64 = -1.0\n"
                       "    for j in 0 .. n reduce(max: largest) { largest = max(largest, A[i][j]) }\n"
                       "    if largest > 0.5 { for v in 0 .. n { A[i][v] = exp(A[i][v] - largest) } }\n"
                       "  }\n}";
  check_close(*state, kernel, "offload loop=i blocks=i threads=j,v", "m=2,n=0; m=3,n=5; m=4,n=300", 1e-14);
}

static void test_gathers_data_dependent_bounds_optionals_and_constants(void **state) {
  check(*state,
        "const weights: f64[2] = [0.25, 0.5]\n"
        "kernel k(n: i64 = 1, small: i8 = 3, flag: bool = true, in count: i32[n], in index: i32[n], in x: f64[n], in "
        "scale: f64, optional in bias: f64[n], out y: f64[n]) {\n"
        "  for i in 0 .. n {\n"
        "    y[i] = (present(bias) ? bias[i] : scale) + (flag ? f64(small) : 0.0)\n"
        "    for j in 0 .. i64(count[i]) { y[i] += weights[j % 2] * x[index[j]] }\n"
        "  }\n}",
        "offload loop=i", "n=0; n=9; n=9,bias=null,flag=false,small=-2; n=40");
}

static void test_stencils_with_every_alignment(void **state) {
  check(*state,
        "kernel k(m: i64 = 1, n: i64 = 1, in A: f32[m][n], out B: f32[m][n]) {\n"
        "  for i in 1 .. m - 1 { for j in 2 .. n - 3 { B[i][j] = A[i][j - 2] + A[i][j + 3] - A[i - 1][j + 1] * A[i + "
        "1][j - 1] } }\n}",
        "tile loops=i,j sizes=4,32; offload loop=i.grid blocks=i.grid,j.grid threads=i.intra,j.intra;"
        "vectorize loop=j.intra width=4; unroll_and_jam loop=i.intra factor=2",
        "m=2,n=5; m=9,n=41; m=9,n=42; m=10,n=44; m=11,n=96");
}

static const char pipeline[] = "kernel k(n: i64 = 1, inout x: f64[n], out y: f64[n]) {\n"
                               "  var t: f64[n]\n"
                               "  for i in 1 .. n { let half = 0.5 * x[i]; t[i] = half + x[i - 1] }\n"
                               "  for j in 0 .. n - 1 { y[j] = t[j] * t[j + 1] }\n}";

static void test_a_recomputed_array_takes_no_device_memory(void **state) {
  assert_lacks(check(*state, pipeline, "recompute array=t; offload loop=j", "n=0; n=1; n=2; n=300"), "t_device");
}

static void test_what_a_gpu_cannot_run_is_refused(void **state) {
  const Function *kernel = kernel_from(*state, product);
  assert_schedule_refused(*state, kernel, "offload loop=p", "'C'");
  assert_schedule_refused(
      *state, kernel, "tile loops=i,j sizes=64,32; offload loop=i.grid blocks=i.grid,j.grid threads=i.intra,j.intra",
      "2048 threads");
  assert_schedule_refused(
      *state, kernel,
      "tile loops=i,j sizes=4,128; offload loop=i.grid blocks=i.grid,j.grid threads=i.intra,j.intra;"
      "tile loops=p sizes=128; pack array=B loop=p.grid",
      "bytes of shared memory");
  assert_schedule_refused(
      *state,
      kernel_from(*state, "kernel k(n: i64 = 1, in x: i32[n], inout y: i32[n]) { for i in 0 .. n { y[x[i]] *= 3 } }"),
      "offload loop=i", "several elements of `y`");
  assert_schedule_refused(*state,
                          kernel_from(*state,
                                      "kernel k(n: i64 = 1, in x: i32[n][n], out H: i32[n][n]) {\n"
                                      "  for i in 0 .. n { H[i][0] = 0; for j in 0 .. n { H[i][x[i][j]] += 1 } }\n}"),
                          "offload loop=i blocks=i threads=j", "also uses it otherwise");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_a_loop_alone_gets_coalescing_tiles),
      ARENA_TEST(test_staged_tiles_are_double_buffered_and_need_no_edge_guards),
      ARENA_TEST(test_tiles_too_large_for_registers_are_filled_in_a_loop),
      ARENA_TEST(test_a_transposing_buffer_is_padded),
      ARENA_TEST(test_a_packed_single_element_is_filled_by_one_thread),
      ARENA_TEST(test_triangles_steps_and_reversed_loops),
      ARENA_TEST(test_sums_over_blocks_threads_and_lanes),
      ARENA_TEST(test_blocks_without_updates_leave_the_total_alone),
      ARENA_TEST(test_a_declared_reduction_touches_its_target_only_if_an_update_runs),
      ARENA_TEST(test_sums_into_arrays),
      ARENA_TEST(test_histograms_are_summed_atomically),
      ARENA_TEST(test_math_functions_agree_with_libm),
      ARENA_TEST(test_large_local_arrays_move_to_device_memory),
      ARENA_TEST(test_a_block_shares_what_stands_between_its_thread_loops),
      ARENA_TEST(test_gathers_data_dependent_bounds_optionals_and_constants),
      ARENA_TEST(test_stencils_with_every_alignment),
      ARENA_TEST(test_a_recomputed_array_takes_no_device_memory),
      ARENA_TEST(test_what_a_gpu_cannot_run_is_refused),
  };
  return cmocka_run_group_tests(tests, open_gpu, NULL);
}
