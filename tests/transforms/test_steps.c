/* Each step on the nests that it should handle, and on those that it must refuse. */
#include "ir/text.h"
#include "tests/transforms/steps.h"
#include "transforms/pipeline.h"

static const char *const product = "kernel k(m: i64 = 7, n: i64 = 13, d: i64 = 5, in A: f64[m][d], in B: f64[d][n],\n"
                                   "         inout C: f64[m][n]) {\n"
                                   "  for i in 0 .. m { for j in 0 .. n { for p in 0 .. d {\n"
                                   "    C[i][j] += A[i][p] * B[p][j]\n"
                                   "  }}}\n"
                                   "}";
static const char *const product_sizes = "; m=0; d=0; m=1,n=1,d=1; m=8,n=16,d=4; m=17,n=19,d=11";

static const char *const factorisation = "kernel k(n: i64 = 11, inout A: f64[n][n]) {\n"
                                         "  for i in 0 .. n {\n"
                                         "    for j in 0 .. i {\n"
                                         "      for p in 0 .. j { A[i][j] -= A[i][p] * A[p][j] }\n"
                                         "      A[i][j] /= A[j][j]\n"
                                         "    }\n"
                                         "    for j in i .. n { for p in 0 .. i { A[i][j] -= A[i][p] * A[p][j] } }\n"
                                         "  }\n"
                                         "}";

static const char *const heat = "kernel k(steps: i64 = 5, n: i64 = 23, inout u: f32[n], inout v: f32[n]) {\n"
                                "  for t in 0 .. steps {\n"
                                "    for i in 1 .. n - 1 { v[i] = (u[i - 1] + u[i] + u[i + 1]) / 3.0 }\n"
                                "    for j in 1 .. n - 1 { u[j] = (v[j - 1] + v[j] + v[j + 1]) / 3.0 }\n"
                                "  }\n"
                                "}";

static const char *const rows = "kernel k(m: i64 = 6, n: i64 = 11, in A: f64[m][n], out s: f64[m], out t: f64[m]) {\n"
                                "  for i in 0 .. m {\n"
                                "    s[i] = 1.0\n"
                                "    for j in 2 .. n { s[i] += A[i][j] }\n"
                                "    t[i] = s[i] * 0.5\n"
                                "  }\n"
                                "}";
static const char *const rows_sizes = "; m=0; n=0; n=2; n=3; m=9,n=16";

static const char *const lower_half = "kernel k(n: i64 = 13, in A: f64[n][n], inout B: f64[n][n]) {\n"
                                      "  for i in 0 .. n { for j in 0 ..= i { B[i][j] += A[j][i] } }\n"
                                      "}";
static const char *const square_sizes = "; n=0; n=1; n=2; n=8";

static void test_tile(void **state) {
  right(state, product, "tile loops=i,j,p sizes=4,8,3", product_sizes);
  right(state, product, "tile loops=p,i sizes=2,5 grid=po,io intra=pi,ii; tile loops=ii,j sizes=2,4", product_sizes);
  right(state, lower_half, "tile loops=i,j sizes=5,3", square_sizes);
  right(state, rows, "tile loops=i,j sizes=4,3", rows_sizes);
  right(state, factorisation, "tile loops=j,p sizes=4,4; tile loops=j.2,p.2 sizes=3,2", square_sizes);
  assert_contains(code(state, product, "tile loops=j sizes=8 grid=block"), "block");
  refused(state, product, "tile loops=i,j sizes=4", "'sizes' needs 2 values");
  refused(state, heat, "tile loops=i,j sizes=4,4", "neither of the loops");
  refused(state, heat, "tile loops=t,i sizes=4,4", "must come before");
  refused(state, product, "tile loops=i sizes=4 grid=j", "another loop has the handle 'j'");
}

static void test_interchange(void **state) {
  right(state, product, "interchange loops=p,j,i", product_sizes);
  right(state, product, "interchange loops=p,i", product_sizes);
  right(state, lower_half, "interchange loops=j,i", square_sizes);
  right(state, rows, "interchange loops=j,i", rows_sizes);
  refused(state, heat, "interchange loops=i,t", "loop 'i' would run them in the other order");
}

static void test_fuse_and_fission(void **state) {
  right(state, heat, "fuse loops=i,j shift=0,1 into=x; unroll loop=x factor=3", "; n=0; n=3; steps=0");
  right(state, heat, "fuse loops=i,j shift=0,2; fission loop=i.fused; reverse loop=i.fused.b", "; n=3");
  right(state, rows, "fission loop=i; interchange loops=j,i.b", rows_sizes);
  right(state, rows, "fission loop=i after=j into=sums,halves; vectorize loop=halves", rows_sizes);
  right(state,
        "kernel k(m: i64 = 5, n: i64 = 9, inout a: i32[m], inout b: i32[n]) {\n"
        "  for i in 0 .. m { a[i] += 1 }\n"
        "  for j in 1 .. n step 2 { b[j] *= 3 }\n"
        "}",
        "fuse loops=i,j", "; m=12; n=0; m=0");
  refused(state, heat, "fuse loops=i,j", "the read of u[i - 1] (line 3) must come before the write of u[j] (line 4)");
  refused(state, heat, "fuse loops=j,i", "the order in which they run");
  refused(state, heat, "fission loop=t", "their statements would run in the other order");
  const char *three = "kernel k(n: i64 = 9, inout a: i32[n], inout b: i32[n]) {\n"
                      "  for i in 1 .. n { a[i] += b[i - 1]; b[i] *= 3; a[i] *= 5 }\n"
                      "}";
  right(state, three, "fission loop=i parts=7,2,7; vectorize loop=i.b width=4", "; n=1");
  refused(state, three, "fission loop=i parts=1,2,1", "their statements would run in the other order");
  refused(state, three, "fission loop=i parts=1,2", "'parts' needs 3 values");
  refused(state, three, "fission loop=i parts=2,1,2 after=S1", "not both");
  refused(state, product, "fission loop=i", "nothing to cut");
  refused(state, rows, "fission loop=i after=S9", "its statements are S1, S2, S3");
}

static void test_time_tiles_run_as_a_wavefront(void **state) {
  const char *tiled = "fuse loops=i,j shift=0,1 into=x; skew loop=x by=t factor=2; tile loops=t,x sizes=2,8";
  right(state, heat, tiled, "; n=3; steps=1; steps=9,n=41");
  right(state, heat, arena_format(*state, "%s; wavefront loops=t.grid,x.grid", tiled), "; steps=9,n=41");
  refused(state, heat, arena_format(*state, "%s; parallel loop=x.grid", tiled), "at the same time");
  refused(state, heat, "fuse loops=i,j shift=0,1 into=x; skew loop=x by=t factor=1; tile loops=t,x sizes=2,8", "on '");
}

static void test_a_point_source_does_not_block_time_tiles(void **state) {
  const char *wave =
      "kernel k(steps: i64 = 9, n: i64 = 31, in source: f64[steps], inout e: f64[n], inout h: f64[n]) {\n"
      "  for t in 0 .. steps {\n"
      "    for i in 0 .. n - 1 { h[i] += e[i + 1] - e[i] }\n"
      "    for j in 1 .. n - 1 { e[j] += h[j] - h[j - 1] }\n"
      "    e[n / 2] += source[t]\n"
      "  }\n"
      "}";
  right(state, wave,
        "fuse loops=i,j into=x; skew loop=x by=t factor=1; tile loops=t,x sizes=4,8; wavefront loops=t.grid,x.grid",
        "; n=1; n=2; n=3; steps=1");
}

static void test_rows_that_are_written_are_transposed_too(void **state) {
  const char *sweeps = "kernel k(m: i64 = 9, n: i64 = 14, inout A: f32[m][n], inout B: f32[m][n]) {\n"
                       "  for i in 1 .. m {\n"
                       "    for j in 1 .. n { A[i][j] += 0.5 * A[i][j - 1] }\n"
                       "    for p in n - 2 ..= 0 step -1 { B[i][p] = A[i][p] - A[i][p + 1] }\n"
                       "    for q in 0 .. n - 1 { B[i][q] += B[i][n - 1] }\n"
                       "  }\n"
                       "}";
  const char *steps =
      "vectorize loop=i width=4; unroll loop=j factor=4; unroll loop=p factor=8; unroll loop=q factor=4";
  right(state, sweeps, steps, "; n=4; n=5; m=3; m=18,n=33");
  right(state, sweeps, arena_format(*state, "%s; unroll_and_jam loop=i factor=2", steps), "; m=18,n=33");
  const char *text = code(state, sweeps, steps);
  assert_contains(text, "A[4 * i_strip + 4][ramp(4 * j_strip + 1, 1, 4)] = woven");
  assert_contains(text, "B[4 * i_strip + 1][ramp(n - 8 * p_strip - 5, 1, 4)] = woven");
}

static void test_a_promoted_array_does_not_ride_along_with_a_pack(void **state) {
  const char *centred = "kernel k(n: i64 = 5, in X: f64[n][n], in mean: f64[n], inout C: f64[n][n]) {\n"
                        "  for i in 0 .. n { for j in 0 .. n { for p in 0 .. n { C[i][j] += X[p][j] - mean[j] } } }\n"
                        "}";
  right(state, centred, "pack array=X; promote loop=p array=mean", square_sizes);
}

static void test_a_call_may_reach_any_element_wherever_it_lies(void **state) {
  const char *kernel = "func nestune_call(reached: i64) -> i32 external { return 1 }\n"
                       "kernel k(n: i64 = 5, inout A: f64[n][n]) {\n"
                       "  for i in 1 .. n { A[i][0] += 1.0; var done = nestune_call(address(A)) }\n"
                       "}";
  refused(state, kernel, "fission loop=i", "a call's possible");
  assert_lacks(code(state, kernel, "unroll loop=i factor=2"), "assume address");
}

static void test_a_call_finds_a_scalar_up_to_date(void **state) {
  static const char text[] = "func nestune_call(reached: i64) -> i32 external { return 1 }\n"
                             "kernel k(n: i64 = 5, inout s: i32) { for i in 0 .. n { s += 3; %s } }";
  refused(state, arena_format(*state, text, "var done = nestune_call(address(s))"), "promote loop=i array=s",
          "can stay in a register");
  refused(state, arena_format(*state, text, "s += nestune_call(address(s))"), "fission loop=i", "on 's'");
}

static void test_very_deep_loops_stay_within_a_statement(void **state) {
  Text text = {.arena = *state};
  text_append(&text, "kernel k(inout x: i32[3]) { for i0 in 0 .. 3 {");
  for (int depth = 1; depth < 30; depth++)
    text_append(&text, " for i%d in 0 ..= i%d {", depth, depth - 1);
  text_append(&text, " x[i0] += 1 %.30s }", "}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}");
  right(state, text_string(&text), "reverse loop=i0; reverse loop=i11", "");
  const Nest *nest = prepared_for(*state, kernel_from(*state, text_string(&text)), FP_FMA, 32)->nest;
  assert_true(nest_find(nest, "i11") && !nest_find(nest, "i12"));
}

static void test_updates_that_read_their_own_array_may_be_reordered(void **state) {
  const char *parts =
      "kernel k(n: i64 = 19, in w: i32[n], inout T: i32[n]) {\n"
      "  for j in 1 .. n { T[j] = max(T[j], T[j - 1]); for p in 0 .. j { T[j] = max(T[j], T[p] + w[j - p]) } }\n"
      "}";
  const char *blocked = "tile loops=j sizes=4; split loop=p at=j.grid; fission loop=j.intra parts=2,1,2";
  right(state, parts, arena_format(*state, "%s; vectorize loop=j.intra.a width=4", blocked), square_sizes);
  right(state, parts, "reverse loop=p; unroll_and_jam loop=p factor=2", square_sizes);
  refused(state, parts, "vectorize loop=p width=4", "would need partial results");
  refused(state, parts, "fission loop=j parts=2,1", "on 'T'");
  refused(state, "kernel k(n: i64 = 9, inout T: i32[n]) { for p in 0 .. n { T[3] += T[p] } }", "reverse loop=p",
          "on 'T'");
}

static void test_reverse(void **state) {
  right(state, product, "reverse loop=j; tile loops=j sizes=4; reverse loop=j.grid", product_sizes);
  refused(state, product, "reverse loop=p", "on 'C'");
}

static void test_collapse(void **state) {
  right(state, product, "collapse loops=i,j into=c; parallel loop=c", product_sizes);
  right(state, product, "collapse loops=i,j into=c; vectorize loop=c width=4; interchange loops=p,c", product_sizes);
  right(state, lower_half, "collapse loops=i,j; unroll loop=i.collapsed factor=3", square_sizes);
  right(state, rows, "collapse loops=i,j", rows_sizes);
  right(state, lower_half,
        "collapse loops=i,j into=c; tile loops=c sizes=4; parallel loop=c.grid; vectorize loop=c.intra", square_sizes);
  right(state, product,
        "collapse loops=i,j into=c; parallel loop=c; tile loops=p,c sizes=2,8; unroll loop=c.intra factor=full",
        product_sizes);
  right(state,
        "kernel k(n: i64 = 3, inout a: f64[n][n][n], inout b: f64[n]) {\n"
        "  for i in 0 .. n { for j in 0 .. n { for p in 0 .. n { a[i][j][p] *= 2.0 } }; b[i] *= 3.0 }\n"
        "}",
        "collapse loops=j,p into=c; collapse loops=i,c", square_sizes);
  refused(state, product, "collapse loops=j,p into=c; parallel loop=c", "at the same time");
  refused(state, product, "collapse loops=i,p", "not directly inside");
}

static void test_steps_on_a_collapsed_loop(void **state) {
  static const char *const steps[] = {
      "split loop=c first=2; unroll loop=c.head factor=full; parallel loop=c.tail",
      "split loop=c last=3; vectorize loop=c.head width=4; reverse loop=c.tail",
      "split loop=c at=m/2; tile loops=c.tail sizes=4; collapse loops=c.tail.grid,c.tail.intra",
      "skew loop=p by=c factor=1; tile loops=c,p sizes=4,2",
      "interchange loops=p,c; skew loop=c by=p factor=2; tile loops=p,c sizes=2,4",
      "interchange loops=p,c; wavefront loops=p,c",
      "tile loops=p sizes=2; interchange loops=p.grid,c; interchange loops=c,p.grid",
  };
  for (int i = 0; i < COUNT_OF(steps); i++)
    right(state, product, arena_format(*state, "collapse loops=i,j into=c; %s", steps[i]), product_sizes);
  right(state, lower_half, "collapse loops=i,j into=c; split loop=c last=1; split loop=c.head first=1", square_sizes);

  const char *small =
      "kernel k(inout a: f64[2][3], inout b: f64[2][2][2][3]) {\n"
      "  for i in 0 .. 2 { for j in 0 .. 3 { a[i][j] += 1.0 } }\n"
      "  for p in 0 .. 2 { for q in 0 .. 2 { for r in 0 .. 2 { for s in 0 .. 3 { b[p][q][r][s] *= 2 }}}}\n"
      "}";
  const char *peeled = "collapse loops=i,j into=c; split loop=c last=2; unroll loop=c.tail factor=full";
  assert_contains(code(state, small, peeled), "}\n  a[1][1] += 1.0\n  a[1][2] += 1.0\n  p:");
  right(state, small, "collapse loops=p,q into=c; interchange loops=s,c; vectorize loop=c; unroll loop=c factor=full",
        "");
}

static void test_collapsed_loops_fuse(void **state) {
  const char *stages = "kernel k(m: i64 = 5, n: i64 = 9, inout a: f64[m][n], out b: f64[m][n], out s: f64[m]) {\n"
                       "  for i in 0 .. m { for j in 0 .. n { a[i][j] *= 2.0 } }\n"
                       "  for p in 1 .. m { for q in 0 .. n - 1 { b[p][q] = a[p][q + 1] } }\n"
                       "  for r in 1 .. m { if n > 1 { s[r] = b[r][n - 2] } }\n"
                       "}";
  const char *collapsed = "collapse loops=i,j into=c; collapse loops=p,q into=d", *cases = "; m=0; n=0; n=1; m=1,n=2";
  right(state, stages, arena_format(*state, "%s; fuse loops=c,d shift=0,1", collapsed), cases);
  right(state, stages, arena_format(*state, "%s; fuse loops=c,d,r shift=0,1,0", collapsed), cases);
  right(state, stages,
        arena_format(*state,
                     "%s; tile loops=c sizes=4; tile loops=d sizes=4; fuse loops=c.grid,d.grid shift=0,1;"
                     "fuse loops=c.intra,d.intra shift=0,1",
                     collapsed),
        cases);
  refused(state, stages, arena_format(*state, "%s; fuse loops=c,d", collapsed), "on 'a'");
}

static void test_fused_and_collapsed_loops_take_their_marks_along(void **state) {
  const char *twice = "kernel k(n: i64 = 21, inout a: f64[n], inout b: f64[n]) {\n"
                      "  for i in 0 .. n { a[i] += 1.0 }; for j in 0 .. n { b[j] *= a[j] }\n"
                      "}";
  const char *steps = "parallel loop=i; vectorize loop=j; fuse loops=i,j";
  right(state, twice, steps, square_sizes);
  assert_contains(code(state, twice, steps), "parallel");
  assert_contains(code(state, twice, steps), "a[ramp(");
  right(state, product, "parallel loop=j; unroll loop=i factor=2; collapse loops=i,j", product_sizes);
  refused(state, twice, "unroll loop=i factor=2; unroll loop=j factor=3; fuse loops=i,j", "fuse first");
  refused(state, product, "parallel loop=j; collapse loops=j,p", "at the same time");
}

static void test_what_stands_between_fused_loops_moves_aside(void **state) {
  static const char text[] = "kernel k(n: i64 = 9, in a: f64[n], inout b: f64[n], inout r: f64[4]) {\n"
                             "  for i in 0 .. n { r[0] += a[i] }\n"
                             "  r[1] = r[0] / 2.0; r[2] *= 3.0; r[3] = r[1] + 1.0\n"
                             "  for j in 0 .. n { b[j] = a[j] * r[%d] }\n"
                             "}";
  right(state, arena_format(*state, text, 2), "fuse loops=i,j", square_sizes);
  refused(state, arena_format(*state, text, 3), "fuse loops=i,j", "on 'r'");
}

static void test_loops_of_opposite_directions_fuse(void **state) {
  static const char text[] = "kernel k(n: i64 = 13, inout A: f64[n], inout B: f64[n]) { %s; %s }";
  const char *down = "A[1 .. n] = A[0 .. n - 1]", *either = "B[..] *= 2.0", *up = "B[0 .. n - 1] = B[1 .. n]";
  right(state, arena_format(*state, text, down, either), "fuse loops=A.d1,B.d1", square_sizes);
  right(state, arena_format(*state, text, either, down), "fuse loops=B.d1,A.d1", square_sizes);
  refused(state, arena_format(*state, text, down, up), "fuse loops=A.d1,B.d1", "on 'B'");
}

static void test_split(void **state) {
  right(state, product, "split loop=j at=n-3; vectorize loop=j.head width=2; unroll loop=j.tail factor=full",
        product_sizes);
  right(state, product, "split loop=p first=1; split loop=i last=2; reverse loop=j.tail", product_sizes);
  right(state, lower_half, "tile loops=i,j sizes=4,4; split loop=j.grid at=i.grid into=inside,diagonal", square_sizes);
  refused(state, product, "split loop=j at=n*i", "must be affine");
  refused(state, product, "split loop=j", "give one of");
}

static void test_unroll(void **state) {
  right(state, product, "unroll loop=p factor=4; unroll loop=i factor=2", product_sizes);
  right(state, lower_half, "tile loops=j sizes=4; unroll loop=j.intra factor=full", square_sizes);
  assert_lacks(
      code(state, "kernel k(inout a: f64[3]) { for i in 0 .. 3 { a[i] += 1.0 } }", "unroll loop=i factor=full"),
      "for ");
  refused(state, product, "unroll loop=p factor=full", "tile it first");
}

static void test_lanes(void **state) {
  right(state, product, "vectorize loop=j width=4; unroll_and_jam loop=j factor=2; unroll_and_jam loop=i factor=3",
        product_sizes);
  right(state, lower_half, "vectorize loop=i width=4; unroll_and_jam loop=j factor=2", square_sizes);
  right(state, lower_half, "interchange loops=j,i; unroll_and_jam loop=j factor=3; vectorize loop=i", square_sizes);
  right(state, factorisation, "vectorize loop=j.2 width=4", square_sizes);
  assert_contains(code(state, heat, "vectorize loop=i"), "ramp(");
  refused(state, product, "vectorize loop=p width=4", "would interleave");
  refused(state, factorisation, "unroll_and_jam loop=j factor=2", "on 'A'");
  refused(state, product, "vectorize loop=i; vectorize loop=j", "cannot nest");
  refused(state, product, "unroll_and_jam loop=i factor=2; parallel loop=j", "interchange the two first");
}

static void test_a_descending_loop_reverses_no_vector(void **state) {
  static const char text[] = "kernel k(n: i64 = 23, inout A: f64[n], in B: f64[n], inout t: f64) { %s }";
  const char *shift = arena_format(*state, text, "A[1 .. n] = A[0 .. n - 1] + B[1 .. n]");
  right(state, shift, "vectorize loop=A.d1", square_sizes);
  assert_lacks(code(state, shift, "vectorize loop=A.d1"), ", -1, 4)]");
  right(state, arena_format(*state, text, "for i in n - 1 ..= 0 step -1 { A[i] += B[i]; if B[i] > 0.5 { t = A[i] } }"),
        "vectorize loop=i", square_sizes);
}

static void test_a_harmless_store_does_not_hide_another_in_its_branch(void **state) {
  const char *text = "kernel k(n: i64 = 29, in c: f64[n], inout b: f64[n + 1], inout last: f64) {\n"
                     "  for j in 0 .. n { if c[j] > 0.2 { b[j] = 1; b[j + 1] = 2; last = c[j] } }\n"
                     "}";
  refused(state, text, "vectorize loop=j width=4", "on 'b'");
}

static void test_one_of_many_like_statements_is_enough_to_refuse(void **state) {
  static const char *const odd_ones[] = {"A[i][j + 2] += 1", "A[i][j + 1] = A[i][j]", "A[i][2 * j] += 1",
                                         "if j > 3 { A[i][j] = A[i][j - 1] }", "A[i][0] += 1"};
  Text likes = {.arena = *state};
  for (int i = 0; i < 5; i++)
    text_append(&likes, "A[i][j] *= 3; if j > %d { A[i][j] += 1 }\n", i);
  const char *like = text_string(&likes);
  for (int odd = 0; odd < COUNT_OF(odd_ones); odd++) {
    const char *text = arena_format(*state,
                                    "kernel k(n: i64 = 9, inout A: f64[n][2 * n + 2]) {\n"
                                    "  for i in 0 .. n { for j in 0 .. n { %s%s; %s } }\n}",
                                    like, odd_ones[odd], like);
    assert_contains(code(state, text, "parallel loop=i"), "parallel");
    refused(state, text, "parallel loop=j", "on 'A'");
  }
}

static void test_bytes_that_were_read_need_no_mask(void **state) {
  static const char text[] = "kernel k(n: i64 = 32, d: i64 = 1, in a: u8[n + 9], out b: u8[n]) {\n"
                             "  for i in 0 .. 32 { %s; b[i] = b[i] > 50 ? a[i + 1] : 7 } }";
  static const struct {
    const char *first;
    bool masked;
  } cases[] = {{"b[i] = a[i] + a[i + 2]", false},
               {"b[i] = a[i] + a[i + 9]", false},
               {"b[i] = a[i]", true},
               {"b[i] = a[i + 2] + a[i + 3]", true},
               {"b[i] = d > 0 ? a[i + 1] : 60", true},
               {"b[i] = 60; if d > 0 { b[i] = a[i + 1] }", true}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const char *kernel = arena_format(*state, text, cases[i].first), *step = "vectorize loop=i width=16";
    right(state, kernel, step, "d=0; d=1");
    (cases[i].masked ? assert_contains : assert_lacks)(code(state, kernel, step), "when(");
  }
}

static void test_a_dependence_longer_than_the_lanes_allows_them(void **state) {
  const char *lagged = "kernel k(n: i64 = 29, inout a: f32[n]) { for i in 4 .. n { a[i] += a[i - 4] } }";
  right(state, lagged, "vectorize loop=i width=4", "; n=4; n=5");
  refused(state, lagged, "vectorize loop=i width=8", "the write of a[i]");
}

static void test_a_later_step_cannot_make_threads_race(void **state) {
  const char *diagonal = "kernel k(n: i64 = 9, inout a: f64[n][n]) {\n"
                         "  for i in 1 .. n { for j in 1 .. n { a[i][j] += a[i - 1][j - 1] } }\n"
                         "}";
  right(state, diagonal, "parallel loop=j", square_sizes);
  refused(state, diagonal, "parallel loop=j; interchange loops=j,i", "loop 'j' would run the iterations");
}

static void test_descending_and_strided_loops(void **state) {
  const char *kernel = "kernel k(n: i64 = 17, inout a: f64[n][n]) {\n"
                       "  for i in n - 2 ..= 0 step -1 { for j in i .. n step 3 { a[i][j] += a[i + 1][j] } }\n"
                       "}";
  right(state, kernel, "tile loops=i,j sizes=4,2", square_sizes);
  right(state, kernel, "interchange loops=j,i", square_sizes);
  right(state, kernel, "vectorize loop=j width=4; split loop=i at=5", square_sizes);
}

static void test_loops_around_and_inside_data_dependent_ones(void **state) {
  const char *sparse = "kernel k(n: i64 = 7, w: i64 = 9, in size: u8[n], in x: f64[4][w], inout y: f64[n][w]) {\n"
                       "  for i in 0 .. n {\n"
                       "    for e in 0 .. size[i] % 5 { for c in 0 .. w { y[i][c] += x[e][c] } }\n"
                       "    if y[i][0] > 1.0 { for c in 0 .. w { y[i][c] *= 0.5 } }\n"
                       "  }\n"
                       "}";
  right(state, sparse, "parallel loop=i; unroll loop=e factor=2; vectorize loop=c; vectorize loop=c.2", "; n=0; w=1");
  right(state, sparse, "fission loop=i; unroll_and_jam loop=i.a factor=2; vectorize loop=i.b width=4", "; n=1");
  refused(state, sparse, "interchange loops=c,e", "bounds that are not affine");
  refused(state, sparse, "interchange loops=c.2,i", "the 'if' on line 4");
}

static void test_a_data_dependent_loop_changes_shape(void **state) {
  static const char text[] =
      "kernel k(n: i64 = 7, in ends: i64[n + 1], in x: f64[40], inout y: f64[n], inout z: f64[n][40]) {\n"
      "  for i in 0 .. n { for e in %s { y[i] += x[e]; z[i][e] *= x[e] } }\n"
      "}\n"
      "setup k { for i in 0 ..= n { ends[i] = i * i * 7 %% 39 } }";
  static const char *const ranges[] = {"ends[i] .. ends[i + 1]", "ends[i] ..= ends[i + 1] step -3"};
  static const char *const steps[] = {
      "tile loops=e sizes=4; unroll loop=e.intra factor=full; parallel loop=i",
      "split loop=e at=2*i+9; tile loops=e.tail sizes=5; split loop=e.tail.intra first=1",
      "fission loop=e; reverse loop=e.b; tile loops=e.b sizes=6; parallel loop=e.b.grid; vectorize loop=e.b.intra",
      "fission loop=i; tile loops=e.b sizes=2; reverse loop=e.b.grid; tile loops=e.b.grid sizes=3",
  };
  for (int i = 0; i < COUNT_OF(ranges) * COUNT_OF(steps); i++)
    right(state, arena_format(*state, text, ranges[i % 2]), steps[i / 2], "; n=0; n=12");
  refused(state, arena_format(*state, text, ranges[0]), "reverse loop=e", "on 'y'");
  refused(state, arena_format(*state, text, ranges[0]), "split loop=e last=1", "say where with 'at'");
  refused(state, arena_format(*state, text, "0 .. i64(y[i])"), "split loop=e at=3", "the same value twice");
  refused(state, "kernel k(inout r: i64[2], inout s: f64) { for e in r[0] .. r[1] { s *= 2.0 } }",
          "tile loops=e sizes=3", "near the ends of i64");
}

static void test_a_while_loop_stops_within_a_tile(void **state) {
  static const char kernel[] =
      "kernel k(stop: i64 = 11, hi: i64 = 30, inout r: i64) { for i in 1 ..= %s while i != stop { r = r * 3 + i } }";
  const char *cases = "; stop=1; stop=4; stop=8; stop=40,hi=13; hi=0";
  right(state, arena_format(*state, kernel, "hi"), "tile loops=i sizes=4; unroll loop=i.intra factor=full", cases);
  right(state, arena_format(*state, kernel, "hi"), "tile loops=i sizes=6; tile loops=i.intra sizes=4", cases);
  right(state, arena_format(*state, kernel, "9223372036854775807"), "unroll loop=i factor=4", cases);
  right(state, arena_format(*state, kernel, "9223372036854775807"), "tile loops=i sizes=3", cases);
  refused(state, arena_format(*state, kernel, "hi"), "reverse loop=i", "one by one");
}

static void test_the_last_value_that_meets_a_condition(void **state) {
  static const char text[] = "kernel k(n: i64 = 27, in a: f64[n], inout b: f64[n], inout t: f64, out at: i64) {\n"
                             "  for i in 0 .. n { if a[i] > 0.6 { t = a[i]; at = i; %s } }\n"
                             "}";
  right(state, arena_format(*state, text, "b[i] += 1.0"), "vectorize loop=i; unroll_and_jam loop=i factor=2",
        square_sizes);
  refused(state, arena_format(*state, text, "b[i] = t"), "vectorize loop=i", "on 't'");
}

static void test_a_thread_reads_no_scalar_that_it_does_not_need(void **state) {
  const char *kernel = "kernel k(n: i64 = 21, inout s: f64, inout a: f64[n], inout b: f64[n][n]) {\n"
                       "  for i in 0 .. n { if i == 9 { s += 1.0; a[i] = s }\n"
                       "    for j in 0 .. n { if i == 9 { b[i][j] *= s } } }\n"
                       "}";
  right(state, kernel, "tile loops=i sizes=4; parallel loop=i.grid; vectorize loop=i.intra", "");
  right(state, kernel, "parallel loop=i; licm nested=aggressive", "");
}

static void test_free_reductions(void **state) {
  const char *count = "kernel k(n: i64 = 37, in a: i32[n][n], inout total: i32) {\n"
                      "  for i in 0 .. n { for j in 0 .. n { total += a[i][j] } }\n"
                      "}";
  right(state, count, "interchange loops=j,i; parallel loop=j; vectorize loop=i; unroll_and_jam loop=i factor=2",
        square_sizes);
  assert_schedule_close(*state, kernel_from(*state, rows), FP_FAST, "vectorize loop=j", rows_sizes, 1e-13);
  refused(state, rows, "vectorize loop=j", "on 's'");
}

static void test_jammed_copies_each_deliver_an_array_reduction(void **state) {
  right(state,
        "reduction both(a: i32[2], b: i32[2]) init 0 { var c = a; for q in 0 .. 2 { c[q] += b[q] }; return c }\n"
        "kernel k(n: i64 = 5, in x: i32[n][n], inout s: i32[2]) {\n"
        "  for i in 0 .. n reduce(both: s) { for j in 0 .. n { s = both(s, [x[i][j], 1]) } }\n"
        "}",
        "unroll_and_jam loop=i factor=2; vectorize loop=j width=4", square_sizes);
}

static void test_a_reversed_empty_section_stays_empty(void **state) {
  const char *shift =
      "kernel k(lo: i64 = 1, hi: i64 = 6, inout x: f64[8]) { forall i in lo .. hi { x[i] = x[i - 1] } }";
  right(state, shift, "", "; lo=-9223372036854775808,hi=-9223372036854775808");
  right(state, shift, "vectorize loop=i width=4", "; lo=3,hi=3; hi=8");
}

static void test_an_untouched_nest_stays_as_written(void **state) {
  const char *kernel = "kernel k(n: i64 = 9, inout a: f64[n], inout b: f64[n]) {\n"
                       "  var last: f64 = 1.0\n"
                       "  for i in 0 .. n { last += a[i] }\n"
                       "  if n > 2 { for j in 0 .. n { b[j] *= last } }\n"
                       "}";
  right(state, kernel, "vectorize loop=j", square_sizes);
  right(state, kernel, "unroll loop=i factor=2", square_sizes);
  assert_contains(code(state, kernel, "vectorize loop=j"), "for i in 0 .. n {");
}

static void test_run_time_steps(void **state) {
  const char *kernel = "kernel k(n: i64 = 13, lo: i64 = 1, hi: i64 = 13, s: i64 = 2, inout A: f64[n][n],\n"
                       "         inout x: f64[n], inout y: f64[2 * n]) {\n"
                       "  for i in lo .. hi step s { for j in lo .. hi step s at_least_once { A[i][j] += x[j] } }\n"
                       "  x[lo .. hi step s] = 2.0\n"
                       "  for p in 0 .. n { for q in lo .. hi step s { y[p + q] *= A[p][q] } }\n"
                       "  for r in lo .. hi step s { y[r] = y[r + 1] }\n"
                       "  for t in 0 .. 3 { y[t * (s & 1)] *= x[t] }\n"
                       "}";
  const char *cases = "; s=0; s=1; s=20; lo=12,hi=-1,s=-3; lo=5,hi=5";
  right(state, kernel, "interchange loops=j,i; parallel loop=j; vectorize loop=i; parallel loop=x.d1", cases);
  right(state, kernel, "tile loops=i,j sizes=2,4; reverse loop=q; vectorize loop=q", cases);
  right(state,
        "kernel k(n: i64 = 13, s: i64 = 2, inout A: f64[n][n]) {\n"
        "  for i in 0 .. n { for j in i .. n step s { A[i][j] += 1.0 } }\n"
        "}",
        "reverse loop=j; tile loops=j sizes=4; vectorize loop=j.intra; tile loops=i sizes=2; parallel loop=i.grid",
        "; s=0; s=1; s=5; s=-1");
  refused(state, kernel, "parallel loop=p", "must come before");
  refused(state, kernel, "reverse loop=r", "must come before");
  refused(state, kernel, "parallel loop=t", "must come before");
}

static void test_specialize(void **state) {
  right(state, product, "vectorize loop=j; specialize parameters=n,d values=16,4", product_sizes);
  assert_contains(code(state, product, "specialize parameters=d values=4"), "if d == 4");
  refused(state, product, "specialize parameters=A values=1", "no integer parameter 'A'");
}

static void test_a_consumed_handle_lists_the_live_ones(void **state) {
  Diagnostic diagnostic;
  const Prepared *prepared = prepared_for(*state, kernel_from(*state, product), FP_FMA, 32);
  assert_null(pipeline_run(*state, prepared, steps_from(*state, "tile loops=i sizes=4; parallel loop=i"), &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "the live handles are i.grid, i.intra, j, p");
}

static void test_a_nest_without_lanes_is_left_to_the_compiler(void **state) {
  const char *text = code(state,
                          "kernel k(n: i64, inout A: f32[n][n], inout B: f32[n][n]) {\n"
                          "  for i in 0 .. n { for j in 0 .. n { A[i][j] += 1.0 } }\n"
                          "  for p in 0 .. n { for q in 0 .. n { B[p][q] += 1.0 } } }",
                          "parallel loop=i; unroll_and_jam loop=p factor=2");
  assert_contains(text, "for j in 0 .. n {");
  assert_contains(text, "for q in 0 .. n scheduled {");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_tile),
      ARENA_TEST(test_interchange),
      ARENA_TEST(test_fuse_and_fission),
      ARENA_TEST(test_time_tiles_run_as_a_wavefront),
      ARENA_TEST(test_a_point_source_does_not_block_time_tiles),
      ARENA_TEST(test_rows_that_are_written_are_transposed_too),
      ARENA_TEST(test_a_promoted_array_does_not_ride_along_with_a_pack),
      ARENA_TEST(test_a_call_may_reach_any_element_wherever_it_lies),
      ARENA_TEST(test_a_call_finds_a_scalar_up_to_date),
      ARENA_TEST(test_very_deep_loops_stay_within_a_statement),
      ARENA_TEST(test_updates_that_read_their_own_array_may_be_reordered),
      ARENA_TEST(test_reverse),
      ARENA_TEST(test_collapse),
      ARENA_TEST(test_steps_on_a_collapsed_loop),
      ARENA_TEST(test_collapsed_loops_fuse),
      ARENA_TEST(test_fused_and_collapsed_loops_take_their_marks_along),
      ARENA_TEST(test_what_stands_between_fused_loops_moves_aside),
      ARENA_TEST(test_loops_of_opposite_directions_fuse),
      ARENA_TEST(test_split),
      ARENA_TEST(test_unroll),
      ARENA_TEST(test_lanes),
      ARENA_TEST(test_a_descending_loop_reverses_no_vector),
      ARENA_TEST(test_a_harmless_store_does_not_hide_another_in_its_branch),
      ARENA_TEST(test_one_of_many_like_statements_is_enough_to_refuse),
      ARENA_TEST(test_bytes_that_were_read_need_no_mask),
      ARENA_TEST(test_a_dependence_longer_than_the_lanes_allows_them),
      ARENA_TEST(test_a_later_step_cannot_make_threads_race),
      ARENA_TEST(test_descending_and_strided_loops),
      ARENA_TEST(test_loops_around_and_inside_data_dependent_ones),
      ARENA_TEST(test_a_data_dependent_loop_changes_shape),
      ARENA_TEST(test_a_while_loop_stops_within_a_tile),
      ARENA_TEST(test_the_last_value_that_meets_a_condition),
      ARENA_TEST(test_a_thread_reads_no_scalar_that_it_does_not_need),
      ARENA_TEST(test_free_reductions),
      ARENA_TEST(test_jammed_copies_each_deliver_an_array_reduction),
      ARENA_TEST(test_a_reversed_empty_section_stays_empty),
      ARENA_TEST(test_an_untouched_nest_stays_as_written),
      ARENA_TEST(test_run_time_steps),
      ARENA_TEST(test_specialize),
      ARENA_TEST(test_a_consumed_handle_lists_the_live_ones),
      ARENA_TEST(test_a_nest_without_lanes_is_left_to_the_compiler),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
