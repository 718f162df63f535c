/* Loops, memory and threads. Every array ends at an unreadable page, so a stray lane is a crash. */
#include "tests/backends/ways.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static void test_loops_near_the_ends_of_i64(void **state) {
  Text text = {.arena = *state};
  static const char *const steps[] = {"1", "3", "-1", "-3", "4611686018427387904", "-9223372036854775807"};
  text_append(&text, "kernel k(lo: i64, hi: i64, s: i64 = 2, out R: i64[%d][2]) {\n", 2 * COUNT_OF(steps));
  for (int i = 0; i < 2 * COUNT_OF(steps); i++)
    text_append(&text,
                "R[%d][0] = 0; R[%d][1] = 0\n"
                "for i in lo %s hi step %s while R[%d][0] < 9 { R[%d][0] += 1; R[%d][1] = R[%d][1] * 31 + i }\n",
                i, i, i % 2 ? "..=" : "..", steps[i / 2], i, i, i, i);
  text_append(&text, "}");
  assert_every_way(*state, text_string(&text),
                   "lo=0,hi=0; lo=0,hi=7; lo=7,hi=-2; lo=9223372036854775803,hi=9223372036854775807;"
                   "lo=-9223372036854775804,hi=-9223372036854775808; lo=-9223372036854775808,hi=9223372036854775807;"
                   "lo=9223372036854775807,hi=-9223372036854775808; lo=9223372036854775807,hi=9223372036854775807");
}

static void test_bounds_are_evaluated_once(void **state) {
  assert_every_way(*state,
                   "kernel k(n: i64, out r: i64) { var end: i64 = n; r = 0\n"
                   "  for i in end - 5 .. end { end += 1; r += i } }",
                   "n=0; n=9");
}

/* The lanes run up or down to the array's last element, or past it under a mask. */
static void add_accesses(Text *text, int lanes, int stride, int *row) {
  int span = abs(stride) * (lanes - 1), start = stride > 0 ? span : 0;
  const char *whole = arena_format(text->arena, "ramp(n - %d, %d, %d)", start + 1, stride, lanes);
  const char *cut = arena_format(text->arena, "ramp(n + past - %d, %d, %d)", start + 1, stride, lanes);
  const char *mask = arena_format(text->arena, "when(%s < splat(n, %d))", cut, lanes);
  const char *first = arena_format(text->arena, "ramp(0, 1, %d)", lanes);
  text_append(text, "R[%d][%s] = X[%s]\nR[%d][%s] = X[%s] %s\n", *row, first, whole, *row + 1, first, cut, mask);
  text_append(text, "R[%d][%s] = X[%s]\nR[%d][%s] %s = X[%s]\n", *row + 2, whole, first, *row + 3, cut, mask, first);
  *row += 4;
}

static void test_every_stride_and_mask(void **state) {
  static const struct {
    const char *type;
    int lanes;
  } shapes[] = {{"f64", 4}, {"f32", 16}, {"i16", 5}, {"bool", 2}};
  static const int strides[] = {1, -1, 0, 2, -2, 3, 4, 5, -7};
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    Text body = {.arena = *state};
    int rows = 0;
    for (int k = 0; k < COUNT_OF(strides); k++)
      add_accesses(&body, shapes[i].lanes, strides[k], &rows);
    assert_every_way(*state,
                     arena_format(*state, "kernel k(n: i64 = 131, past: i64, in X: %s[n], inout R: %s[%d][n]) {\n%s}",
                                  shapes[i].type, shapes[i].type, rows, text_string(&body)),
                     "past=0; past=1; past=3; past=9; past=1000");
  }
}

static void test_gathers_columns_and_scatters(void **state) {
  assert_every_way(*state,
                   "const table: f32[3] = [0.5, 1.5, -2.0]\n"
                   "kernel k(n: i64, in at: i64[8], in X: f32[n][n], inout R: f32[6][8], inout D: f32[n][n]) {\n"
                   "  let l = ramp(0, 1, 8); let inside = l < splat(n, 8); let few = abs(at[l]) % splat(3, 8)\n"
                   "  R[0][l] = X[l][1] when(inside); R[1][l] = X[few][l] when(inside); R[2][l] = table[few]\n"
                   "  R[3][few] = f32(l); R[4][few] when(l > splat(2, 8)) = f32(l)\n"
                   "  D[ramp(0, 1, 3)][ramp(2, -1, 3)] = X[ramp(0, 1, 3)][0]\n"
                   "  if any(inside && l > splat(4, 8)) { R[5][0] = extract(f32(l), n % 8) }\n"
                   "  var v: f32x8 = R[0][l]; v = weave(v, f32(l), 2) + weave(v, f32(l), -4)\n"
                   "  v += slide(v, f32(l), 3); R[0][l] = v }",
                   "n=3; n=6; n=11");
}

static void test_vectors_wider_than_a_register(void **state) {
  const char *text =
      "kernel k(n: i64, in P: u8[32], in X: f32[32], inout at: i32[32], inout Q: u8[40], out R: f64[4][32]) {\n"
      "  let l = ramp(0, 1, 32); let bright = P[l] > splat(u8(n), 32)\n"
      "  Q[ramp(1, 1, 32)] = Q[l]; Q[ramp(39, -1, 32)] when(bright) = u8(f32(P[l]) * X[l] * splat(f32(3), 32))\n"
      "  at[i64(at[l] & splat(i32(31), 32))] when(at[l] > splat(i32(2), 32)) = i32(l)\n"
      "  var v: f64x32 = f64(X[l]); v = weave(v, f64(l), -16); v = weave(f64(P[l]), v, 1) + weave(v, v, 4)\n"
      "  v = slide(v, f64(l), 8) + slide(f64(l), v, 29) + slide(v, v, 2)\n"
      "  R[0][l] = v; R[1][l] = f64(i16(P[l] when(l < splat(n, 32)))); R[2][l] = f64(i8(v - splat(2.5, 32)))\n"
      "  R[3][l] = splat(extract(v, n % 32) + extract(v, 21) + (any(l == splat(n, 32)) ? 1.0 : 0.0), 32) }";
  assert_every_way(*state, text, "n=0; n=3; n=13; n=30; n=255");
  emit_file(*state, export_of(*state, kernel_from(*state, text), "haswell"), OUTPUT_C, "k.c");
  assert_lacks(read_file(*state, "k.c"), "x32");
}

#define LOW "[ramp(0, 1, 8)]"
#define HIGH "[ramp(8, 1, 8)]"

static void test_stores_that_fill_each_others_gaps(void **state) {
  const char *text =
      "kernel k(n: i64, in X: f32[16], inout R: f32[5][2][16][3], inout F: u8[2][18]) {\n"
      "  R[0][0]" LOW "[2] = X" LOW "; R[0][1]" LOW "[0] = X" HIGH "; R[0][0]" HIGH "[0] += X" LOW "\n"
      "  R[0][0]" LOW "[0] -= X" HIGH "; let t = -X" LOW "; R[0][0]" LOW "[1] = t\n"
      "  F[0][ramp(n + 1, 2, 8)] = u8(X" LOW " * splat(f32(50), 8)); F[0][ramp(n, 2, 8)] = u8(ramp(3, 1, 8))\n"
      /* None of the rest can be put together. */
      "  R[1][0]" LOW "[0] = X" LOW "; R[1][0]" LOW "[1] = R[1][0]" LOW "[0]; R[1][0]" LOW "[2] = X" HIGH "\n"
      "  R[2][0]" LOW "[0] = X" LOW "; R[2][0]" LOW "[1] = t; R[2][n][ramp(7, 1, 8)][0] = t; R[2][0]" LOW "[2] = t\n"
      "  R[3][0]" LOW "[0] = X" LOW "; R[3][0]" LOW "[1] = t; R[3][0]" LOW "[2] = splat(R[3][0][1][1], 8)\n"
      "  R[4][0]" LOW "[0] = X" LOW "; R[4][n]" LOW "[1] = t; R[4][0]" LOW "[2] = t\n"
      "  F[1][ramp(0, 2, 8)] = u8(ramp(1, 1, 8)); F[1][ramp(3, 2, 8)] = u8(ramp(9, 1, 8)) }";
  assert_every_way(*state, text, "n=0; n=1");
  emit_file(*state, export_of(*state, kernel_from(*state, text), "haswell"), OUTPUT_C, "k.c");
  assert_int_equal(count_occurrences(read_file(*state, "k.c"), "  store_f32x8("), 3);
  assert_int_equal(count_occurrences(read_file(*state, "k.c"), "  store_u8x8("), 2);
}

/* Rows of an odd length start at every alignment. */
static void test_streamed_stores_and_prefetches(void **state) {
  static const char *const vectors[][2] = {{"f64", "4"}, {"f64", "8"}, {"f32", "4"},
                                           {"f32", "3"}, {"u8", "32"}, {"i16", "2"}};
  Text head = {.arena = *state}, body = {.arena = *state};
  for (int i = 0; i < COUNT_OF(vectors); i++) {
    const char *type = vectors[i][0], *lanes = vectors[i][1];
    text_append(&head, ", inout B%d: %s[m][65]", i, type);
    text_append(&body,
                "B%d[i][ramp(0, 1, %s)] = %s(X[ramp(i, 1, %s)]) streamed\n"
                "B%d[i][ramp(64, -1, %s)] = %s(X[ramp(i, 1, %s)]) streamed\n",
                i, lanes, type, lanes, i, lanes, type, lanes);
  }
  for (int end = 2; end < 9; end++)
    text_append(&body, "B1[i][ramp(%d, %d, 8)] when(ramp(1, 1, 8) < splat(%d, 8)) = f64(X[ramp(i, 1, 8)]) streamed\n",
                7 * end, end == 3 ? -1 : 1, end);
  assert_every_way(*state,
                   arena_format(*state,
                                "kernel k(m: i64, in X: i32[m + 32]%s, out r: f64) {\n"
                                "for i in 0 .. m parallel { prefetch X[i + 100000]; prefetch B0[i - 1][0]\n%s }\n"
                                "r = B0[m - 1][1] streamed }",
                                text_string(&head), text_string(&body)),
                   "m=1; m=67");
}

static void test_accumulators(void **state) {
  assert_every_way(*state,
                   "kernel k(n: i64, a: f64 = 0.3, in X: f64[n], inout R: f64[3][4]) { let l = ramp(0, 1, 4)\n"
                   "  var s: f64x4 = R[0][l]; var t: f64x4 = R[1][l]; let m = l < splat(n, 4)\n"
                   "  for i in 0 .. n scheduled { let x = m ? X[l] when(m) : splat(0.0, 4)\n"
                   "    s = fma(x, splat(-a, 4), s); s = fma(s, x, s); t = fma(-x, -s, t); t = fma(-t, x, t) }\n"
                   "  R[0][l] = s; R[1][l] = t; R[2][l] = m ? X[l] when(m) : splat(-0.0, 4) }",
                   "n=0; n=2; n=5");
}

static void test_more_accumulators_than_registers(void **state) {
  Text loads = {.arena = *state}, sums = loads, stores = loads;
  for (int i = 0; i < 34; i++) {
    text_append(&loads, "var s%d: f64x8 = R[%d][l]\n", i, i);
    text_append(&sums, "s%d = fma(splat(-X[%d], 8), R[i][l], s%d)\n", i, i, i);
    text_append(&stores, "R[%d][l] = s%d\n", i, i);
  }
  assert_every_way(*state,
                   arena_format(*state,
                                "kernel k(n: i64, in X: f64[34], inout R: f64[34][8]) { let l = ramp(0, 1, 8)\n"
                                "%s for i in 0 .. n scheduled { %s }\n%s }",
                                text_string(&loads), text_string(&sums), text_string(&stores)),
                   "n=0; n=5");
}

static void test_sums_that_overflow_the_registers_within_a_turn_are_not_pinned(void **state) {
  Text sums = {.arena = *state}, stores = sums;
  for (int i = 0; i < 34; i++) {
    text_append(&sums, "var s%d: f64x4 = R[%d][l]; s%d = fma(splat(X[%d], 4), R[i][l], s%d)\n", i, i, i, i, i);
    text_append(&stores, "R[%d][l] = s%d\n", i, i);
  }
  const char *text = arena_format(*state,
                                  "kernel k(n: i64, in X: f64[34], inout R: f64[34][4]) { let l = ramp(0, 1, 4)\n"
                                  "for i in 0 .. n scheduled { %s%s } }",
                                  text_string(&sums), text_string(&stores));
  assert_every_way(*state, text, "n=5");
  emit_file(*state, export_of(*state, kernel_from(*state, text), "haswell"), OUTPUT_C, "k.c");
  assert_lacks(read_file(*state, "k.c"), "add_product");
  assert_contains(read_file(*state, "k.c"), "sched-pressure");
}

static void test_repeated_loads(void **state) {
  const char *text =
      "kernel k(n: i64, in X: f32[n][8], inout R: f32[6][8], inout Q: i32[8]) { let l = ramp(0, 1, 8); var j: i64 = 0\n"
      "  R[0][l] = R[1][l] * R[1][l]; R[n][l] += R[1][l]; R[2][l] = R[1][l]\n"
      "  R[3][l] = R[j][l]; j = n; R[4][l] = R[j][l] + (n > 0 ? X[n - 1][l] * X[n - 1][l] : R[5][l])\n"
      "  R[5][l] = splat(n > 1 ? X[1][0] : R[0][n], 8) + splat(n > 1 ? X[1][0] : R[0][n], 8)\n"
      "  Q[l] = i32(u8(R[5][l] * splat(f32(300), 8))) + i32(i8(R[0][l] * splat(f32(-900), 8))) }";
  assert_every_way(*state, text, "n=0; n=1; n=2");
  emit_file(*state, export_of(*state, kernel_from(*state, text), "haswell"), OUTPUT_C, "k.c");
  assert_int_equal(count_occurrences(read_file(*state, "k.c"), "load_f32x8(&R[(long)1 * 8])"), 3);
}

static void test_choices_within_choices(void **state) {
  assert_every_way(
      *state,
      "kernel k(in X: f32[8], in Y: f32[8], out R: f32[2][8]) { let l = ramp(0, 1, 8)\n"
      "  let m = X[l] > Y[l]; let other = !m\n"
      "  R[0][l] = m ? (m ? X[l] : Y[l]) - (other ? X[l] : Y[l]) : (other ? Y[l] : X[l]) * (m ? Y[l] : X[l])\n"
      "  R[1][l] = m ? weave(m ? X[l] : Y[l], X[l], 1) : splat(extract(m ? X[l] : Y[l], 3), 8) }",
      "");
}

static void test_choices_that_a_masked_store_makes_idle(void **state) {
  const char *text = "kernel k(in X: i32[16], in Y: i32[16], inout R: i32[8][16]) { let l = ramp(0, 1, 16)\n"
                     "  let x = X[l]; let y = Y[l]; let m = x > y; let other = x < y; let one = splat(i32(1), 16)\n"
                     "  let idle = (m ? x : one) + y; R[0][l] when(m) = idle * (m ? y : x)\n"
                     "  let twice = m ? x : one; R[1][l] when(m) = twice; R[2][l] when(other) = twice\n"
                     "  let moved = m ? x : one; R[3][l] when(m) = slide(moved, moved, 1)\n"
                     "  let nested = m ? x : one; if Y[0] == Y[0] { R[4][l] = nested }; R[5][l] when(m) = nested\n"
                     "  let zero = x - x; let never = zero > one; let divisor = never ? zero : one\n"
                     "  R[6][l] when(never) = x / divisor; R[7][l] when(never) = x / (never ? zero : one) }";
  assert_every_way(*state, text, "");
  emit_file(*state, export_of(*state, kernel_from(*state, text), "skylake-avx512"), OUTPUT_C, "k.c");
  assert_contains(read_file(*state, "k.c"), "idle = add_i32x16(x, y);");
}

static void test_choices_that_stay(void **state) {
  const char *text = "kernel k(in X: i32[16], in Y: i32[16], inout R: i32[2][16], inout L: f32[16]) {\n"
                     "  let l = ramp(0, 1, 16); let x = X[l]; let y = Y[l]; let m = x > y\n"
                     "  R[0][l] when(m) = m ? x : x / y; R[1][l] = m ? (m ? x : y / x) : y\n"
                     "  let positive = m ? x : y; L[l] when(m) = log(f32(positive)) }";
  emit_file(*state, export_of(*state, kernel_from(*state, text), "skylake-avx512"), OUTPUT_C, "k.c");
  const char *code = read_file(*state, "k.c");
  assert_contains(code, "divide_i32x16(x, y)");
  assert_contains(code, "divide_i32x16(y, x)");
  assert_contains(code, "positive = select_i32x16(m, x, y)");
}

static void test_masks_built_on_masks(void **state) {
  Text text = {.arena = *state};
  text_append(&text, "kernel k(in X: i32[3][16], inout R: i32[16]) { let l = ramp(0, 1, 16)\n"
                     "  let x = X[0][l]; let y = X[1][l]; let z = X[2][l]; let m0 = x > y\n");
  for (int i = 0; i < 30; i++)
    text_append(&text, "  let m%d = (m%d && x > z) || (m%d && y < z)\n", i + 1, i, i);
  text_append(&text, "  R[l] when(m30) = x }");
  assert_every_way(*state, text_string(&text), "");
  emit_file(*state, export_of(*state, kernel_from(*state, text_string(&text)), "skylake-avx512"), OUTPUT_C, "k.c");
  assert_true(strlen(read_file(*state, "k.c")) < 50000);
}

static void test_comparisons_of_ramps(void **state) {
  Text text = {.arena = *state};
  static const char *const tests[] = {"<", "<=", ">", ">=", "==", "!="};
  text_append(&text, "kernel k(small: i32, a: i64, b: i64, out R: bool[24][32]) { let c = i64(small)\n");
  for (int i = 0; i < COUNT_OF(tests); i++)
    text_append(&text,
                "R[%d][ramp(0, 1, 8)] = ramp(c, 1, 8) %s splat(b, 8)\n"
                "R[%d][ramp(0, 1, 32)] = splat(b, 32) %s ramp(c, 3, 32)\n"
                "R[%d][ramp(0, 1, 16)] = ramp(c, 2, 16) %s ramp(9, -1, 16)\n"
                "R[%d][ramp(0, 1, 8)] = ramp(a, 1, 8) %s splat(b, 8)\n",
                4 * i, tests[i], 4 * i + 1, tests[i], 4 * i + 2, tests[i], 4 * i + 3, tests[i]);
  text_append(&text, "}");
  assert_every_way(*state, text_string(&text),
                   "small=0,a=0,b=0; small=2,a=2,b=8; small=-4,a=9223372036854775804,b=29; small=5,a=5,b=-5;"
                   "small=0,a=0,b=65539; small=1000000,a=4294967296,b=3; small=-5,a=-5,b=9223372036854775807;"
                   "small=5,a=9223372036854775806,b=-9223372036854775807");
}

static void test_local_arrays(void **state) {
  assert_every_way(*state,
                   "kernel k(n: i64, in X: f64[n], inout R: f64[n]) {\n"
                   "  let twice = 2 * n; var whole: f64[twice][3]; var large: f64[5000]; var none: f64[-n]\n"
                   "  for i in 0 .. n {\n"
                   "    var tile: f64[8]; var growing: f64[i + 1]; var capped: f64[min(i + 1, 4)]\n"
                   "    tile[ramp(2, 1, 4)] when(ramp(i, 1, 4) < splat(n, 4)) = splat(X[i], 4)\n"
                   "    growing[i] += tile[4]; capped[0] += growing[0]; whole[i + n][2] += X[i]; large[i] += 1.0\n"
                   "    R[i] = growing[i] + capped[0] + whole[n][2] + large[0] } }",
                   "n=0; n=1; n=70; n=5; n=300");
}

static const char *const threaded =
    "kernel k(n: i64, in X: f64[n], inout R: f64[3][n], out last: i64) {\n"
    "  var scale: f64 = 2.0; var seen: i64 = -1; var shared: f64[n]; var each: f64[threads()][n]\n"
    "  for i in n - 1 ..= 0 step -1 parallel { var own: f64[n]; shared[i] = scale * X[i]; each[threads() - 1][i] = "
    "1.0\n"
    "    for j in 0 ..= i parallel { own[j] += X[j] }\n"
    "    R[0][i] = own[i / 2] + own[n - 1]; if i == 3 { seen = i } }\n"
    "  for i in 0 .. n step 2 dynamic { var own: f64[n]; own[i] = shared[n - 1 - i]; R[1][i] = own[i] + own[0] }\n"
    "  if n == 7 { for i in 0 .. n parallel { R[2][i] = f64(n) + each[threads() - 1][i] } }\n"
    "  last = seen }";

static void test_parallel_loops(void **state) {
  assert_every_way(*state, threaded, "n=0; n=1; n=2; n=7; n=101");
}

static void test_threads_run_each_iteration_once(void **state) {
  assert_every_way(*state,
                   "kernel k(first: i64, end: i64, inout R: i64[2][9]) {\n"
                   "  for i in first .. end parallel { R[0][i - first] += 1 }\n"
                   "  for i in first .. end step 3 parallel { R[1][i - first] += 1 } }",
                   "first=3,end=4; first=-4,end=5; first=2,end=10; first=5,end=5; first=5,end=-5; "
                   "first=9223372036854775800,end=9223372036854775807");
}

static void test_any_team_and_inside_a_team(void **state) {
  const Function *kernel = kernel_from(*state, threaded);
  emit_header(*state, export_of(*state, kernel, NULL), HEADER_C, "k.h");
  emit_file(*state, export_of(*state, kernel, NULL), OUTPUT_OBJECT, "k.o");
  emit_file(*state, export_of(*state, kernel, NULL), OUTPUT_C, "k.c");
  write_file("main.c", "#include \"k.h\"\n#include <stdio.h>\n"
                       "static double sum(void) { double X[37], R[3 * 37] = {0}, s = 0; int64_t last;\n"
                       "  for (int i = 0; i < 37; i++) X[i] = i;\n"
                       "  k(37, X, R, &last); for (int i = 0; i < 3 * 37; i++) s += R[i]; return s + last; }\n"
                       "int main(void) { double s = sum();\n#pragma omp parallel for reduction(+: s)\n"
                       "  for (int i = 0; i < 9; i++) s += sum();\n printf(\"%g\", s); }");
  write_file("two.c", "int omp_get_max_threads(void) { return 2; }"); /* as if the team had grown since the entry */
  succeeds(*state,
           "cc -c -fopenmp main.c two.c && cc -c -fopenmp k.c -o c.o && link() { cc main.o -fopenmp \"$@\" -lm; } && "
           "link k.o -o object && link c.o -o source && link k.o two.o -o object2 && link c.o two.o -o source2");
  assert_string_equal(succeeds(*state, "export OMP_NUM_THREADS=30; ./object2 && ./source2"), "1119011190");
  static const char *const teams[] = {"1", "5", "50 OMP_THREAD_LIMIT=3", "2,3 OMP_MAX_ACTIVE_LEVELS=2"};
  for (int i = 0; i < COUNT_OF(teams); i++) {
    const char *command = arena_format(*state, "export OMP_NUM_THREADS=%s; ./object && ./source", teams[i]);
    assert_string_equal(succeeds(*state, command), "1119011190");
  }
}

static void test_a_fixed_parameter_reaches_outlined_strides(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(n: i64, inout A: f64[n][n]) { if n == 1001 {\n"
                                               "  for i in 0 .. n parallel scheduled { A[i][0] = 1.0 } } }");
  emit_file(*state, export_of(*state, kernel, "haswell"), OUTPUT_ASSEMBLY, "k.s");
  assert_contains(read_file(*state, "k.s"), "8008");
}

static void test_repeated_calls_fault_no_pages(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(n: i64 = 5000000, out r: f64) { var t: f64[n]; t[n - 1] = 1.0; r = t[n / 2] }");
  const Argument *arguments = arguments_from(*state, kernel, "");
  for (Way way = 0; way <= WAY_GCC; way++) {
    const Built *built = build(*state, kernel, way);
    struct rusage before, after;
    assert_true(run_built(built, arguments, &(Diagnostic){0}));
    getrusage(RUSAGE_THREAD, &before);
    for (int i = 0; i < 4; i++)
      assert_true(run_built(built, arguments, &(Diagnostic){0}));
    getrusage(RUSAGE_THREAD, &after);
    assert_true(after.ru_minflt - before.ru_minflt < 16); /* the array has 20 huge pages */
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_loops_near_the_ends_of_i64),
      FOLDER_TEST(test_bounds_are_evaluated_once),
      FOLDER_TEST(test_every_stride_and_mask),
      FOLDER_TEST(test_gathers_columns_and_scatters),
      FOLDER_TEST(test_vectors_wider_than_a_register),
      FOLDER_TEST(test_stores_that_fill_each_others_gaps),
      FOLDER_TEST(test_streamed_stores_and_prefetches),
      FOLDER_TEST(test_accumulators),
      FOLDER_TEST(test_more_accumulators_than_registers),
      FOLDER_TEST(test_sums_that_overflow_the_registers_within_a_turn_are_not_pinned),
      FOLDER_TEST(test_repeated_loads),
      FOLDER_TEST(test_choices_within_choices),
      FOLDER_TEST(test_choices_that_a_masked_store_makes_idle),
      FOLDER_TEST(test_choices_that_stay),
      FOLDER_TEST(test_masks_built_on_masks),
      FOLDER_TEST(test_comparisons_of_ramps),
      FOLDER_TEST(test_local_arrays),
      FOLDER_TEST(test_parallel_loops),
      FOLDER_TEST(test_threads_run_each_iteration_once),
      FOLDER_TEST(test_any_team_and_inside_a_team),
      FOLDER_TEST(test_a_fixed_parameter_reaches_outlined_strides),
      FOLDER_TEST(test_repeated_calls_fault_no_pages),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
