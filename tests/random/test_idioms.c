/* The differential test on the kinds of kernel that some transformations need, and that random kernels seldom are.
 *
 * IDIOM_CASES=first,count chooses the seeds of each idiom, and an argument one test. A failure prints its seed and a
 * shrunk kernel. */
#include "tests/support/support.h"

#include "ir/random.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "tests/random/trial.h"
#include "transforms/pipeline.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

enum { USUAL_COUNT = 24, ENOUGH_SIGNS = 2 };

/* In `kernel` and `steps`, "$(a|b|c)" is one of its choices, which may nest, and "$r" is a shorthand. Steps that are
 * refused are skipped, and random ones follow. */
typedef struct {
  const char *kernel; /* from its fourth parameter on */
  const char *steps;
  const char *sign; /* a regular expression for a line of code that shows the transformation */
} Idiom;

static const char *const shorthands['z' + 1] = {
    ['a'] = "$(if true|if true|for t in 0 .. 2|if d > -2|if r > 0.3|offload)",
    ['r'] = "$(0 .. n|0 .. n|1 .. n - 1|2 ..= n|-1 .. n + 1|0 .. min(n, m)|d .. n|0 .. 4)",
    ['c'] = "$(0 .. m|0 .. m|1 ..= m|m - 1 ..= 0 step -1|0 .. m step 2)",
    ['o'] = "$(+ 6|+ 6|+ 5|+ 8|+ 6 + d|/ 2 + 6|* -1 + n + 7|* 0 + 6)",
    ['j'] = "$(j + 1|j + 1|j + 1|j|j + 2)",
    ['g'] = "$(if true|if true|if j > 1|if i == j|if j == 2|if i + j < m|if d > 0|if X[i][j] > 0.5) { $u }\n",
    ['u'] = "A[i + $(1|1|1|1|1|1|1|1|1|1|1|0)][j + 1] $(=|+=) $v",
    ['v'] = "$(X[i][j]|X[j][i]|X[i][0]|0.5|B[i][j]|A[i + 1][j + 1]|A[i + 1][$j]|A[$(i|i + 2)][$j])",
    ['k'] = "[i + $(2|2|2|1|3)][j + $(2|2|1|3|0|4|7)]",
    ['t'] = "T[$(i|i|p|i + 1)][$(p|p|p + 1|j - 1|j)]",
};

static const Idiom pipelines = {
    "in X: f64[n + 16][m + 2],\n inout A: f64[n + 16][m + 2],\n inout B: f64[n + 16][m + 2],\n"
    "inout r: f64,\n inout count: i32,\n optional in bias: f64[m + 2],\n) {\n"
    "$a {\n"
    "var T: f64[n + 16][m + 2]\n"
    "var U: f64[n + 16][m + 2]\n"
    "$(|||||||T[7][0] = 2.0)\n"
    "for a in $($r|$r|$r|$r|$r|$r|n ..= 0 step -1|0 .. n step 2) {\n"
    "$(||let v = X[a + 6][0]|var v = r)\n"
    "for x in $c {\n"
    "$(if true|if true|if true|if X[a + 6][x] > 0.4) {\n"
    "T[a + $(6|6|5)][x] $(=|=|+=) $(X|X|A)[a $o][x] * $(3.0|r|f64(a)|(present(bias) ? bias[x] : 2.0))\n"
    "}\n"
    "$(|||||U[a + 7][x] = X[a + 6][x]|T[a + 6][x + 1] += 1.0)\n"
    "}\n"
    "}\n"
    "$(|||||let w = A[7][0]|var w = T[7][0]|r += 1.0|for c in $r { T[c + 6][0] *= 0.5 })\n"
    "for b in $r {\n"
    "for y in $c {\n"
    "$(U[b + 6][y] = T[b $o][y] - T[b $o][y + 1]|let row = max(b $o, 7); U[b + 5][y] = T[row][y] + U[b + $(5|5|4)][y]|"
    "for e in $(-1 .. 2|0 ..= d|1 ..= -1 step -2|0 .. y % 3) { U[b + 7][y] += T[b + e + 6][y] })\n"
    "}\n"
    "}\n"
    "$(|||||for g in $r { T[g + 6][1] = U[g $o][0] })\n"
    "for i in $r $(||reduce(+: count)) {\n"
    "for j in $c {\n"
    "$(B|B|B|A)[i + 6][j] $(=|+=) U[i $o][j] $(||+ T[i $o][j]|- U[i $o][j + 1]|* B[i + 5][j])\n"
    "$(||if U[i $o][j] > 0.5 { count += 1 })\n"
    "}\n"
    "}\n"
    "$(||||||B[0][0] = T[7][0]|A[7][0] += 1.0)\n"
    "}\n"
    "}\n",
    "$(|||recompute array=T;|overlap loop=b size=$(2|5);) overlap loop=i size=$(1|2|3|4|8);"
    "$(|parallel loop=i.overlap|recompute array=U|overlap loop=i.overlap size=2)",
    "for (strip|._overlap)"};

static const Idiom work_arrays = {
    "in X: f64[n + 16][m + 2],\n inout A: f64[n + 16][3][m + 2],\n inout W: f64[m + 2],\n inout V: f64[2][m + 2],\n"
    "inout r: f64,\n) {\n"
    "$a {\n"
    "for i in $($r|$r|n ..= 0 step -1|n .. d step -1) {\n"
    "$(||let v = X[i + 6][0]|r += 1.0)\n"
    "for q in $(0 .. 3|2 ..= 0 step -1|0 .. d|0 .. 3|0 .. 3|0 .. min(i, 3)) {\n"
    "let width = $(m|m|m|m + 1|m / 2|min(m, i))\n"
    "$(||||W[m] = r|if d > 0 { W[m + 1] = 1.0 }|if q > 0 { W[m + 1] = 1.0 })\n"
    "for j in $(0 .. width|0 .. width|width ..= 0 step -1|0 .. m + 2) {\n"
    "$(W[j] = X[i + 6][j] + f64(q)|W[j] = A[i + 6][q][j]|W[j] = 0.0; for p in 0 .. 3 { W[j] += A[i + 6][p][j] }|"
    "W[j] = r; W[j] += j > 0 ? W[j - 1] : 1.0|if j > 1 { W[j] = r } else { W[j] = X[i + 6][j] }|W[j] $(=|+=) 1.0)\n"
    "$(|V[1][j] = W[j] * 2.0|V[1][j] = r|V[q % 2][j] = W[j])\n"
    "}\n"
    "for c in $(0 .. width|0 .. width|1 .. width|0 .. m) {\n"
    "A[i + 6][q][c] $(=|+=) W[$(c|c|c / 2|max(width - 1 - c, 0))] $(|+ V[1][c])\n"
    "$(|||||W[c] *= 0.5|if W[c] > 0.5 { W[c] = 0.0 })\n"
    "}\n"
    "}\n"
    "}\n"
    "$(||r += W[0])\n"
    "}\n"
    "}\n",
    "privatize array=W loops=$(t,i,q|i,q|i|q); privatize array=W loops=i,q; $(|privatize array=V loops=$(i,q|i);)"
    "$(|parallel loop=$(i|q)|vectorize loop=$(i|j|c) width=4)",
    "W_own"};

static const Idiom riders = {
    "in X: f64[n + 2][m + 2],\n inout A: f64[m + 2][m + 2],\n inout B: f64[n + 2][m + 2],\n inout W: f64[m + 2],\n"
    "optional in bias: f64[m + 2],\n) {\n"
    "$(|||var W: f64[m + 2]; W[1] = 2.0)\n"
    "for i in 0 .. m {\n"
    "$(||||W[i + $(0|1)] += 1.0|var W: f64[m + 2]; W[i] = A[i][0])\n"
    "for j in $(0 .. m|0 ..= i|i .. m|m ..= 0 step -1|0 .. m step 2) {\n"
    "for p in $(0 .. n|0 .. n|0 .. min(j, n)|n ..= 1 step -1) {\n"
    "A[i][j] += $(X[p][i] *|X[p + 1][j] +|) $((X[p][j] - W[$(j|j + 1)])|(X[p][j] - W[$(j|i|0)])|"
    "(X[p][j] * B[p][$(j|i|j + 1)] - W[j])|(j > d ? X[p][j] - W[j] : $(W[j]|W[0]|1.0))|"
    "(X[p][j] - ($(d > 0 ? W[j] : 0.5|present(bias) ? bias[j] : 1.0|A[$(m + 1|i + 1|j)][j]))))\n"
    "$(|||||B[p + $(0|1)][j] *= 0.5)\n"
    "}\n"
    "$(|||||W[j + $(0|1)] *= 0.5)\n"
    "}\n"
    "}\n"
    "}\n",
    "$(||tile loops=p sizes=3;|interchange loops=j,i;) $(|vectorize loop=$(j|j|i) width=4;)"
    "$(|unroll_and_jam loop=$(i|j) factor=2;) pack array=X $(|loop=i|loop=j);"
    "$(|||pack array=B loop=j|promote loop=p $(|array=W)|parallel loop=i)",
    "X_packed.*] = .*W\\["};

static const Idiom sweeps = {
    "in X: f32[n + 10][m + 10],\n inout A: f32[n + 10][m + 10],\n inout B: f32[2][n + 10][m + 10],\n) {\n"
    "for i in $(0 .. n + 4|1 .. n + 4|n + 3 ..= 0 step -1) {\n"
    "var s: f32 = 1\n"
    "for j in $(0 .. m + 4|0 .. m + 4|m + 3 ..= 0 step -1|0 .. m + 4 step 2|0 .. min(i, m) + 4) {\n"
    "$(||s = 0.5 * s + A[i][$j]|let v = A[i][j + 1]|if X[i][j] > 0.5 { s += 1.0 })\n"
    "A[i][j + 1] $(=|+=) $(s|X[i][j]|X[0][j]) * "
    "$(A[i][$j]|A[i][$j]|0.5|B[0][i][j]|(d > 0 ? A[i][$j] : s)|A[i + 4][$j]|A[i][0])\n"
    "$(|||B[$(0|1)][i][$j] = A[i][$j]|B[0][i][j] += B[$(0|1|d & 1)][i][j + 1]|A[i][$j] *= 0.5|"
    "if d > 0 { s += A[i][$j] }|if s > 0.5 { A[i][j + 1] = s })\n"
    "}\n"
    "}\n"
    "}\n",
    "vectorize loop=i width=$(2|4|4); unroll loop=j factor=$(4|4|5|8); $(|||unroll_and_jam loop=i factor=2)",
    "] = woven"};

static const Idiom recurrences = {
    "in J: i32[n + 3],\n inout T: i32[n + 3][n + 3],\n inout S: i32[n + 3],\n) {\n"
    "$(|||var T: i32[n + 3][n + 3]; T[1][1] = 5)\n"
    "for i in $(0 .. min(n, 9)|min(n, 9) ..= 0 step -1) {\n"
    "for j in $(1 .. n|i + 1 ..= n) {\n"
    "$(T[i][j] += J[j]|T[i][j] = max(T[i][j], T[i][j - 1])|T[i][j] = J[i]|T[i][j] -= T[i + 1][j])\n"
    "for p in $(0 .. j|i + 1 .. j|i + 1 .. j - 1|j + 1 .. n|0 .. 3) {\n"
    "$(T[i][j] = max(T[i][j], $t + $t)|T[i][j] += $t * 3 + J[p]|T[i][p] ^= $t + J[j]|S[j] = S[j] - S[p] + T[i][p]|"
    "T[i][j] = min($t + J[p], T[i][j]))\n"
    "}\n"
    "$(S[j] += T[i][j]|S[j] += J[i]|T[i][j] += 1|T[i][j] = max(T[i][j], J[i]))\n"
    "}\n"
    "}\n"
    "S[0] += T[1][2]\n"
    "}\n",
    "$(|reverse loop=p;|reverse loop=p;|interchange loops=p,j;)"
    "$(|unroll_and_jam loop=$(i|j|p) factor=2;) $(||vectorize loop=$(i|j|p) width=4;|parallel loop=$(i|j|p);)"
    "$(||promote loop=p;) $(|fission loop=$(i|j) parts=$(1|2|3),$(1|2|3),$(1|2|3))",
    "- ?p[^a-z]"};

static const Idiom parts = {
    "in X: f64[n + 2][m + 2],\n inout A: f64[n + 2][m + 2],\n inout Y: f64[m + 2],\n inout count: i32,\n) {\n"
    "for j in $(0 .. m|0 .. m|m ..= 0 step -1) {\n"
    "$(||let u = X[0][j]|var u = Y[j])\n"
    "for p in $(0 .. n|0 .. n|0 .. min(j, n)|n ..= 0 step -1|0 .. n step 2) {\n"
    "var t = X[p][j]\n"
    "var w: f64[3]\n"
    "var k: i32 = 1\n"
    "for e in $(0 .. 3|0 .. 3|0 .. min(d, 3)|0 .. (t > 0.5 ? 2 : 3)) $(||reduce(+: k)) {\n"
    "w[e] = t * X[p + 1][j] $(||+ w[max(e - 1, 0)])\n"
    "$(||k += i32(w[e] * 8.0)|t += w[e])\n"
    "}\n"
    "$(if true|if true|if true|if t > 0.4|if p > d) {\n"
    "$(Y[j] = Y[j] * t + w[1]|A[p][j] = t - w[2]|A[p + 1][j] = A[p][j] * w[0] + t|A[p][j] = t)\n"
    "}\n"
    "$(||count += k|Y[j] += t * f64(k))\n"
    "}\n"
    "}\n"
    "}\n",
    "split loop=$(p|p|p|j|e) $(at=2|at=d|at=j|first=1|last=2);"
    "$(|fission loop=j; vectorize loop=j.a width=4; interchange loops=p.tail,j.b|fission loop=p.$(head|tail)|"
    "interchange loops=p.$(head|tail),j|fission loop=j.$(head|tail)|fission loop=p.tail; interchange loops=p.head,j);"
    "$(|parallel loop=$(j|j.a|j.b|j.tail|p.head|e)|vectorize loop=$(j|j.b|p.tail|e) width=4|unroll loop=p.head "
    "factor=2)",
    "var t'2"};

static const Idiom crowds = {
    "in X: f64[n + m + 3][n + m + 3],\n inout A: f64[n + 3][m + 3],\n in B: f64[n + 3][m + 3],\n) {\n"
    "for i in $(0 .. n|0 .. n|n ..= 0 step -1) {\n"
    "for j in $(0 .. m|0 .. m|0 .. min(i, m)|0 .. m step 2) {\n"
    "$g $g for e in 0 .. 1 {\n"
    "if j > 0 { A[i + 1][j + 1] += 1.0 }\n if j > 1 { A[i + 1][j + 1] *= 0.5 }\n"
    "A[i + 1][j + 1] += 2.0\n A[i + 1][j + 1] *= 0.5\n A[i + 1][j + 1] += 3.0\n A[i + 1][j + 1] *= 0.5\n"
    "A[i + 1][j + 1] += 2.0\n A[i + 1][j + 1] *= 0.5\n A[i + 1][j + 1] += 3.0\n A[i + 1][j + 1] *= 0.5\n"
    "A[i + 1][j + 1] += 2.0\n A[i + 1][j + 1] *= 0.5\n A[i + 1][j + 1] += 3.0\n A[i + 1][j + 1] *= 0.5\n"
    "}\n $g $g"
    "}\n"
    "}\n"
    "}\n",
    "$(|interchange loops=j,i;|reverse loop=$(i|j);|tile loops=i,j sizes=2,3;)"
    "$(vectorize loop=$(i|j) width=4|parallel loop=$(i|j)|unroll_and_jam loop=$(i|j) factor=2|fission loop=$(i|j) "
    "after=e)",
    "ramp"};

static const Idiom bytes = {
    "in X: u8[n + 1][m + 2],\n inout A: u8[n + 1][m + 2],\n inout H: i16[m + 2],\n inout F: bool[m + 2],\n) {\n"
    "for i in 0 .. n {\n"
    "for j in $(0 .. m|0 .. m|m - 1 ..= 0 step -1|0 .. min(i, m)|0 .. m step 2) {\n"
    "let s = $(X[i][j] + X[i][j + 2]|X[i][j] + X[i][j + 2]|X[i][j + 2]|X[i + 1][j + 1]|A[i][j + 1] + u8(H[j + 1])|"
    "(d > 0 ? X[i][j + 1] : 1)|(F[j + 1] ? X[i][j + 1] : 2))\n"
    "$(||A[i][j + 1] += 1|if j > 2 { H[j + 1] = i16(X[i][j - 3]) }|if j + 3 < m { H[j + 1] += i16(X[i][j + 5]) })\n"
    "A[i][j + 1] = (s & 1) == 0 && $(X[i][j + 1] > 2|X[i][$j] > 2|A[i][j + 1] > 2|H[j + 1] > 2|F[j + 1]) ? s : 7\n"
    "if H[j + 1] > 30000 { A[i][j + 1] = X[i][j $(+ 3|- 1)] }\n" /* never, and it would read past the row */
    "}\n"
    "}\n"
    "}\n",
    "vectorize loop=j width=$(2|4|4); $(||unroll_and_jam loop=$(i|j) factor=2)", "\\? X\\["};

static const Idiom neighbours = {
    "in X: f32[n + 12][m + 26],\n inout A: f32[n + 12][m + 26],\n inout B: f32[n + 12][m + 26],\n) {\n"
    "$(|||var B: f32[n + 12][m + 26])\n"
    "for i in $(0 .. n + 8|0 .. n + 8|n + 7 ..= 0 step -1) {\n"
    "for j in $(0 .. m + 18|0 .. m + 18|0 .. m + 18|m + 17 ..= 0 step -1|0 .. m + 18 step 2|0 .. min(i, m) + 9) {\n"
    "let s = $(X|X|A|B)$k + $(X|X|A)$k * $(0.5|X$k|X[i][j % 4]|(d > 0 ? X$k : 0.5))\n"
    "$(||B[i + 2][j + 2] = s + X$k|if s > 0.9 { B$k = s }|B[i][0] += s)\n"
    "$(if true|if true|if X$k > 0.5|if j > d && X$k > 0.5) {\n"
    "A[i + 2][j + 2] = 0.25 * (s + $(X$k|X$k|B$k|A[i + 2][j + 1]|A[i + 1][j + 2] - A[i + 2][j + 1]|A$k - A$k))\n"
    "} $(|else { A[i + 2][j + 2] = A[i + 1][j + 1] }|else { let v = A$k; A[i + 2][j + 2] = v > s ? A$k : v })\n"
    "$(||||A$k *= 0.5|B$k = A$k|if d > 0 { B[i][j] += A$k }|A[2][m] = s)\n"
    "}\n"
    "}\n"
    "}\n",
    "$(|vectorize loop=j width=$(2|3|4|8); $(|unroll_and_jam loop=j factor=2;)|"
    "vectorize loop=j width=4; interchange loops=j,i;|"
    "skew loop=j by=i factor=$(1|2|6); vectorize loop=i width=$(2|4|4); unroll loop=j factor=$(4|4|3);|"
    "skew loop=j by=i factor=$(0|1|6); vectorize loop=i width=4; unroll loop=j factor=4;)"
    "$(|unroll_and_jam loop=i factor=$(2|3);) carry loop=$(i|j)",
    "slide"};

/* Where the choice that starts here ends: at a bar or a closing parenthesis. */
static const char *end_of_choice(const char *choice) {
  for (int depth = 0; depth > 0 || !strchr("|)", *choice); choice++)
    depth += (*choice == '(') - (*choice == ')');
  return choice;
}

static const char *draw_text(Arena *arena, uint64_t *seed, const char *pattern) {
  for (const char *mark; (mark = strchr(pattern, '$'));) {
    StringList choices = {0};
    const char *end = mark + 1;
    if (*end != '(')
      PUSH(arena, &choices, shorthands[(int)*end]);
    while (mark[1] == '(' && *end != ')') {
      const char *start = end + 1;
      end = end_of_choice(start);
      PUSH(arena, &choices, arena_format(arena, "%.*s", (int)(end - start), start));
    }
    pattern = arena_format(arena, "%.*s%s%s", (int)(mark - pattern), pattern,
                           choices.items[random_below(seed, choices.count)], end + 1);
  }
  return pattern;
}

static bool shows_sign(Arena *arena, const Trial *trial, const char *sign) {
  Diagnostic diagnostic;
  const Prepared *prepared = prepared_for(arena, kernel_from(arena, trial->kernel), FP_STRICT, 32);
  const Nest *nest = prepared->nest;
  StepList steps = steps_from(arena, trial->steps);
  FOR_EACH (step, steps) {
    const Nest *next = nest_apply(arena, nest, step, &diagnostic);
    nest = next ? next : nest;
  }
  const Function *function = pipeline_realise(arena, nest, false, &diagnostic);
  regex_t expression;
  assert_int_equal(regcomp(&expression, sign, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
  bool shows = function && regexec(&expression, print_function(arena, function), 0, NULL, 0) == 0;
  regfree(&expression);
  return shows;
}

static void check_idiom(Idiom idiom) {
  long first = environment_number("IDIOM_CASES", 0, 1), count = environment_number("IDIOM_CASES", 1, USUAL_COUNT);
  int signs = 0;
  for (long seed = first; seed < first + count; seed++) {
    Arena *arena = arena_create();
    Trial trial = trial_new(arena, (uint64_t)seed, 0, seed % 6 == 0);
    trial.kernel = arena_format(arena, "kernel k(n: i64 = 7, m: i64 = 5, d: i64 = 2,\n%s",
                                draw_text(arena, &trial.seed, idiom.kernel));
    trial.steps_to_draw = (int)random_below(&trial.seed, 3);
    if (!trial.search)
      (void)snprintf(trial.steps, sizeof(trial.steps), "%s", draw_text(arena, &trial.seed, idiom.steps));
    signs += signs < ENOUGH_SIGNS && shows_sign(arena, &trial, idiom.sign);
    const char *problem = trial_check(arena, &trial, &(Tally){0});
    if (problem) {
      problem = trial_shrink(arena, &trial, problem, trial_check);
      test_fail("%s\n# seed %ld\n%s", problem, seed, trial_print(arena, &trial));
    }
    arena_destroy(arena);
  }
  assert_true(signs == ENOUGH_SIGNS || count < USUAL_COUNT);
}

static void test_pipelines_overlap(void **state) {
  (void)state;
  check_idiom(pipelines);
}

static void test_work_arrays_become_private(void **state) {
  (void)state;
  check_idiom(work_arrays);
}

static void test_other_reads_ride_along_with_a_pack(void **state) {
  (void)state;
  check_idiom(riders);
}

static void test_stores_along_rows_are_transposed(void **state) {
  (void)state;
  check_idiom(sweeps);
}

static void test_integer_recurrences_are_reordered(void **state) {
  (void)state;
  check_idiom(recurrences);
}

static void test_the_parts_of_a_split_loop_get_their_own_locals(void **state) {
  (void)state;
  check_idiom(parts);
}

static void test_crowded_bodies_keep_their_order(void **state) {
  (void)state;
  check_idiom(crowds);
}

static void test_bytes_that_were_read_lose_their_masks(void **state) {
  (void)state;
  check_idiom(bytes);
}

static void test_neighbours_are_carried(void **state) {
  (void)state;
  check_idiom(neighbours);
}

int main(int count, char **words) {
  if (count > 1)
    cmocka_set_test_filter(words[1]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_pipelines_overlap),
      cmocka_unit_test(test_work_arrays_become_private),
      cmocka_unit_test(test_other_reads_ride_along_with_a_pack),
      cmocka_unit_test(test_stores_along_rows_are_transposed),
      cmocka_unit_test(test_integer_recurrences_are_reordered),
      cmocka_unit_test(test_the_parts_of_a_split_loop_get_their_own_locals),
      cmocka_unit_test(test_crowded_bodies_keep_their_order),
      cmocka_unit_test(test_bytes_that_were_read_lose_their_masks),
      cmocka_unit_test(test_neighbours_are_carried),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
