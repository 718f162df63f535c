#include "tests/ir/text_checks.h"

#include "ir/build.h"
#include "ir/random.h"
#include "ir/text.h"
#include "ir/walk.h"

#include <math.h>
#include <string.h>

/* The statements as they print, on one line. */
static const char *printed_body(Arena *arena, const char *body) {
  StringList lines = {0};
  Block block = kernel_from(arena, reprinted(arena, in_kernel(arena, body)))->body;
  FOR_EACH (stmt, block) {
    StringList own = split_text(arena, print_stmt(arena, stmt), '\n');
    FOR_EACH (line, own)
      PUSH(arena, &lines, line);
  }
  return strings_join(arena, lines, " ");
}

/* A case with no expectation prints as it is written, less its semicolons. */
static void assert_bodies_print(Arena *arena, const TextCase *cases, int count) {
  for (int i = 0; i < count; i++) {
    const char *as_written = strings_join(arena, split_text(arena, cases[i].text, ';'), " ");
    assert_string_equal(printed_body(arena, cases[i].text), cases[i].expected ? cases[i].expected : as_written);
  }
}

static void test_operators_bind_as_in_c(void **state) {
  static const TextCase cases[] = {
      {"r = (x + (x * x)) - (x - x)", "r = x + x * x - (x - x)"},
      {"let t = ((n << 1) & m) | (n ^ (m + 1))", "let t = n << 1 & m | n ^ m + 1"},
      {"let t = (c || (n < m && !(!c))) == c", "let t = (c || n < m && !(!c)) == c"},
      {"r = c ? x : (c ? 1 : 2)", "r = c ? x : c ? 1.0 : 2.0"},
      {"r = (c ? c : !c) ? (c ? x : 1.0) : -(x + x)", NULL},
      {"r = x - -1.5 * -(2.0) - -x", NULL},
      {"r = +x", "r = x"},
      {"r = r + x; r = x + r; r -= x - x; U[0] <<= n", "r += x r = x + r r -= x - x U[0] <<= u8(n)"},
  };
  assert_bodies_print(*state, cases, COUNT_OF(cases));
}

static void test_literals_take_their_context(void **state) {
  static const TextCase cases[] = {
      {"F[0] = 1 / 2 * y", "F[0] = 1.0 / 2.0 * y"},
      {"let t = 1 + 2.5; let s = 7 / 2", "let t = 1.0 + 2.5 let s = 7 / 2"},
      {"let t: f32 = sqrt(2); let s: u8 = c ? 255 : 0", "let t = sqrt(f32(2.0)) let s = c ? u8(255) : u8(0)"},
      {"let t = 0.1f * 2; let s = f32(f64(0.1))", "let t = f32(0.1) * f32(2.0) let s = f32(f64(0.1))"},
      {"let t = u8(300); let s = i32(2.5)", "let t = u8(i64(300)) let s = i32(f64(2.5))"},
      {"I[0] = w & 1 << n", "I[0] = w & 1 << i32(n)"},
      {"let t = -9223372036854775808; let s = u64(18446744073709551615)", NULL},
      {"let t = 0x1F + 1; r = .5 + 1. + 1e3 + 0x1p-2", "let t = 31 + 1 r = 0.5 + 1.0 + 1000.0 + 0.25"},
      {"r = inf + -inf + nan + -0.0", NULL},
      {"let t = n + w + U[0]; r = A[I[u]]", "let t = n + i64(w) + i64(U[0]) r = A[I[u]]"},
      {"r = fabs(x); F[0] = sqrtf(2); let t = isnan(y) || isinf(x)",
       "r = abs(x) F[0] = sqrt(2.0) let t = !(abs(y) <= inf) || abs(x) == inf"},
  };
  assert_bodies_print(*state, cases, COUNT_OF(cases));
}

static const Expr *last_value(Arena *arena, const char *text) {
  return LAST(kernel_from(arena, text)->body)->value;
}

static void test_an_f32_literal_is_rounded_once(void **state) {
  /* Just above a tie in f32, which rounding to f64 first would land on. */
  const Expr *literal = last_value(*state, "kernel k(out r: f32) { r = 1.00000005960464477539062500001 }");
  assert_true(literal->value.real == 1 + 0x1p-23);
}

static void test_floats_read_back_exactly(void **state) {
  uint64_t seed = 1;
  for (int i = 0; i < 2000; i++) {
    Scalar scalar = i % 2 ? SCALAR_F32 : SCALAR_F64;
    uint64_t bits = random_bits(&seed) >> (i % 10 == 0 ? 12 : 0);
    const Expr *literal = expr_literal(*state, scalar, value_load(scalar, &bits, 0));
    const char *text = arena_format(*state, "kernel k() { let t = %s }", print_expr(*state, literal));
    assert_true(isnan(literal->value.real) || exprs_equal(last_value(*state, text), literal));
  }
}

static void test_every_statement_prints_back(void **state) {
  static const TextCase cases[] = {
      {"var s: f64 = 0.0; var t: f64[n][2 * m]; if c { s = 1.0 } else if n > 0 { return } else { r = s }", NULL},
      {"var last: i64; rows: for i in n ..= 0 step -m at_least_once while B[i] > 0.0 final last reduce(+: A, absmax: "
       "r) { }",
       NULL},
      {"for i in 0..n reduce(min: r, A) reduce(*: M) {}", "for i in 0 .. n reduce(min: r, min: A, *: M) { }"},
      {"A = B; M[0] = 1; A[1 ..] = B[.. n - 1]; A[.. step 2] = 0",
       "A[..] = B[..] M[0][..] = 1.0 A[1 .. n] = B[0 .. n - 1] A[0 .. n step 2] = 0.0"},
      {"A[I[..]] = twice(B[..]) + iota(n) using keep; A[..] = B[..] using whole", NULL},
      {"r = first(B[1 .. n] * weights[0])", "r = first(n - 1, B[1 .. n] * weights[0])"},
      {"forall i in 0 .. n { forall j in 0 .. m if c { M[i][j] = 0 } }",
       "forall i in 0 .. n, j in 0 .. m if c { M[i][j] = 0.0 }"},
      {"where B[..] > 0.0 { A[..] = 1.0 } elsewhere B[..] < 0.0 { A[..] = 2.0 } elsewhere { A[..] = 3.0 }", NULL},
      {"offload { if present(bias) { A[0 .. 2] = [x, 1.0] } }", NULL},
      {"var t: f64[I[0]]", "let extent = i64(I[0]) var t: f64[extent]"},
      {"let t = B[1 .. n]", "var t: f64[n - 1] = B[1 .. n]"},
  };
  assert_bodies_print(*state, cases, COUNT_OF(cases));
}

static void test_later_stages_print_back(void **state) {
  static const TextCase cases[] = {
      {"let l = ramp(n, 1, 4); var v: f32x4 = splat(f32(1.0), 4); F[l] when(l < splat(m, 4)) += v * f32(l)", NULL},
      {"let l = ramp(i32(0), i32(1), 8); if any(l == l) { I[0] = extract(l, 7) }", NULL},
      {"i.2: for i in 0 .. floor_divide(n, threads()) parallel scheduled { for l in 0 .. 4 vector { { r = 1.0 } } }",
       NULL},
      {"var d: f64[n] device undefined; copy d[..] = A[..]; for b in 0 .. n block { var s: f64[4] shared; "
       "for t in 0 .. 4 thread { for e in 0 .. 4 cooperative { s[e] = d[b] } barrier } }",
       NULL},
  };
  assert_bodies_print(*state, cases, COUNT_OF(cases));
  const char *header =
      "kernel k(n: i64, in A: f64[n] device inferred) fp fma hoisted\n    assume n > 0\n    assume n < 9 {\n}\n";
  assert_string_equal(reprinted(*state, header), header);
}

static void test_lines_continue(void **state) {
  static const TextCase cases[] = {
      {"r = x +\n x # why\n r = max(x\n, x\n + x)", "r = x + x r = max(x, x + x)"},
      {"r = x # one\rr = 1\r\xc2\xa0r = 2", "r = x r = 1.0 r = 2.0"},
      {"if c\n{ r = 1 }\nelse\n{ r = 2 };;", "if c { r = 1.0 } else { r = 2.0 }"},
      {"\tr = x\r\n# d\xc3\xa9j\xc3\xa0 vu\r\n\tr =\r\n1\r\n", "r = x r = 1.0"},
  };
  assert_bodies_print(*state, cases, COUNT_OF(cases));
}

static void test_keywords_take_few_names(void **state) {
  static const TextCase cases[] = {
      {"let step = 2; let vector = 4; for in in 0 .. step step vector { }", NULL},
      {"var copy: f64; var barrier: f64; var offload: f64; copy = 1.0; barrier = copy; offload = 2.0", NULL},
      {"let max = 1.0; let f32 = 2.0; r = max(max, f32)", NULL},
      {"let `for` = 1.0; let `a b` = `for`; r = `a b`", NULL},
      {"let inf = 1.0; r = inf + INFINITY", "let `inf` = 1.0 r = `inf` + inf"},
  };
  assert_bodies_print(*state, cases, COUNT_OF(cases));
  assert_contains(reprinted(*state, "kernel k(in in: f64, out out: f64, optional: i64) { out = in }"),
                  "(in in: f64, out out: f64, optional: i64)");
}

static void test_hidden_names_are_told_apart(void **state) {
  assert_string_equal(printed_body(*state, "let n = n + 1; let n'7 = n; for n in 0 .. n'7 { A = B }"),
                      "let n = n + 1 let n = n for n in 0 .. n { A[..] = B[..] }");
  assert_contains(
      reprinted(*state, in_kernel(*state, "let n = n + 1; a: for n in 0 .. n { a'5: for n in 0 .. n { } }")),
      "let n'2 = n + 1\n  a: for n'3 in 0 .. n'2 {\n    a'2: for n'4 in 0 .. n'3 {");
  const char *printed = reprinted(*state, "const n: f64 = 2; func abs(a: f64) -> f64 { return fabs(a) * n }\n"
                                          "kernel k(n: i64, out r: f64) { r = abs(1) }");
  assert_contains(printed, "return abs(a) * n'2");
  assert_contains(printed, "kernel k(n: i64, out r: f64) {\n  r = abs'2(1.0)");
}

static void test_items_stand_in_any_order(void **state) {
  const char *text = "setup k { A[i64(random() * 3)] += random() }\n"
                     "kernel k(in A: f32[n][size], n: i64 = size + 1) { let t = half(table[0]) }\n"
                     "func unused() -> i64 { return 0 }\n"
                     "const table: f32[2] = [half(1), 2,]; const size = square(2)\n"
                     "func square(v: i64) -> i64 { return v * v }\n"
                     "func half(v: f32) -> f32 { return v / 2 }\n";
  assert_string_equal(print_function(*state, kernel_from(*state, reprinted(*state, text))),
                      "const table: f32[2] = [half(1.0), 2.0]\n\n"
                      "func half(v: f32) -> f32 {\n  return v / 2.0\n}\n\n"
                      "kernel k(in A: f32[n][4], n: i64 = 4 + 1) {\n  let t = half(table[0])\n}\n\n"
                      "setup k {\n  let drawn = i64(random() * 3.0)\n  A[drawn][..] += random()\n}\n");
}

static void test_a_constant_prints_its_contents(void **state) {
  const Module *module = module_from(*state, "const t: i8[2][2] = 0");
  Symbol *constant = CLONE(*state, Symbol, module->constants.items[0]);
  constant->contents = (int8_t[]){1, -2, 3, 4};
  const Symbol *constants[] = {constant};
  assert_string_equal(print_module(*state, &(Module){.constants = {constants, 1, 0}}),
                      "const t: i8[2][2] = [[1, -2], [3, 4]]\n");
}

static void test_an_index_names_handles(void **state) {
  Diagnostic diagnostic;
  const Symbol *counter = symbol_new(*state, SYMBOL_VALUE, "i.2.grid", TYPE_INDEX);
  SymbolList scope = {&counter, 1, 0};
  const Expr *index = parse_index(*state, source_from(*state, "min(i.2.grid, 4) + 1"), scope, &diagnostic);
  assert_true(index && expr_uses(index, counter));
  static const TextCase cases[] = {{"i.2.grd", "did you mean `i.2.grid`?"},
                                   {"q", "the names here are i.2.grid"},
                                   {"1.5", "is a float"},
                                   {"1 2", "expected the end"},
                                   {"", "the text ends"},
                                   {"[1]", "is an array"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    assert_null(parse_index(*state, source_from(*state, cases[i].text), scope, &diagnostic));
    assert_diagnostic(&diagnostic, FAILURE_INPUT, cases[i].expected);
  }
}

static void test_syntax_errors(void **state) {
  static const TextCase cases[] = {
      {"r = x $ 1", "test.ir:2:7: error: stray `$`"},
      {"r = \xe2\x88\x92x", "stray byte 0xe2"},
      {"r = (x", "test.ir:2:5: error: this `(` is not closed"},
      {"r = 1x", "malformed number"},
      {"r = 1e+", "malformed number"},
      {"r = A[010]", "no leading zeros"},
      {"r = `x", "closing backquote"},
      {"r = 1 // half", "a comment starts with `#`"},
      {"r = x\n + x", "test.ir:3:2: error: a statement cannot start with `+`"},
      {"r = x x", "expected a newline or `;`"},
      {"r =", "expected an expression, found `}`"},
      {"r", "expected an assignment"},
      {"r = M[0, 1]", "write M[i][j]"},
      {"r = A[0][1]", "`A` has 1 dimension;"},
      {"r = A(0)", "subscripts are written A[i]"},
      {"r = iota(2)[0]", "only a name takes subscripts"},
      {"A[.. step -1] = 0", "needs both its ends"},
      {"if n = 1 { }", "write `==`"},
      {"for (i = 0) { }", "a loop is written"},
      {"for i in n { }", "expected `..`"},
      {"for i in 0 .. n while c step 2 { }", "`step` is out of place"},
      {"fro i in 0 .. n { }", "did you mean `for`?"},
      {"while c { }", "there is no `while` statement"},
      {"twice(x)", "a call is not a statement"},
      {"let for = 1", "needs backquotes"},
      {"let t: f64", "needs a value"},
      {"t: f64 = 1", "only a `for` loop takes a label"},
      {"a: for i in 0 .. n { }\na: for i in 0 .. n { }", "test.ir:3:1: error: the label `a` is already used on line 2"},
      {"for i in 0 .. n reduce(-: r) { }", "expected `+`, `*`, `min`, `max`"},
      {"for i in 0 .. n reduce(+: A[0]) { }", "names a whole array"},
      {"let v = splat(x, 65)", "from 2 to 64"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_name_errors(void **state) {
  static const TextCase cases[] = {
      {"r = bais[0]", "test.ir:2:5: error: unknown name `bais`; did you mean `bias`?"},
      {"r = weigths[0]", "did you mean `weights`?"},
      {"r = sqr(x)", "did you mean `sqrt`?"},
      {"r = twise(x)", "did you mean `twice`?"},
      {"r = twice", "names the func"},
      {"r = keep(x, x)", "cannot call the assign"},
      {"A = B using kep", "did you mean `keep`?"},
      {"for i in 0 .. n reduce(twice: r) { }", "there is no reduction `twice`"},
      {"for index in 0 .. n { }; r = A[index]", "unknown name `index`"},
      {"let t = 1; var t = 2", "already declared on line 2"},
      {"r = max(x)", "takes 2 arguments, not 1"},
      {"r = twice(x, x)", "takes 1 argument, not 2"},
      {"r = random()", "only in `setup`"},
      {"let t = B; t[0] = 1", "which `let` declared"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_type_errors_show_the_cast(void **state) {
  static const TextCase cases[] = {
      {"r = x * n", "test.ir:2:7: error: `x` is f64, but `n` is i64; write f64(n)"},
      {"r = y + x", "write f64(y)"},
      {"F[0] = x", "`x` is f64, but `F` is f32; write f32(x)"},
      {"I[0] += n", "write i32(n)"},
      {"let t = w + u", "write i32(u)"},
      {"r = A[x]", "write i64(x)"},
      {"if n { }", "write bool(n)"},
      {"r = twice(y)", "write f64(y)"},
      {"r = sqrtf(x)", "write f32(x)"},
      {"let t = n * 0.5", "0.5 is a float where an i64 is needed"},
      {"let t = n * sqrt(2)", "`sqrt` gives a float"},
      {"r = 7 % 2", "`%` gives an integer"},
      {"U[0] = 256", "256 does not fit in u8"},
      {"U[0] = -1", "-1 does not fit in u8"},
      {"I[0] = -2147483649", "does not fit in i32"},
      {"let t = 9223372036854775808", "does not fit in i64"},
      {"let t = u64(18446744073709551616)", "does not fit"},
      {"F[0] = 1e39", "does not fit in f32"},
      {"var t: bool = 1", "write `true`"},
      {"var t: f16", "not supported yet"},
      {"var t: complex128", "not supported yet"},
      {"var t: double", "write f64"},
  };
  ASSERT_BODIES_REFUSED(*state, cases);
}

static void test_item_errors(void **state) {
  static const TextCase cases[] = {
      {"kernel k() {", "test.ir:1:12: error: this `{` is never closed"},
      {"kernel k() { } }", "closes nothing"},
      {"void k() { }", "expected `kernel`"},
      {"kernel", "the text ends"},
      {"kernel k", "expected `(`"},
      {"kernel k()", "expected `{`"},
      {"kernel k(i64 n) { }", "expected a parameter such as"},
      {"kernel k(n: i64 m: i64) { }", "expected `,` or `)`"},
      {"kernel k(n: i64, n: i64) { }", "already declared"},
      {"kernel k(in A: f64[size]) { }", "unknown name `size`"},
      {"kernel k() { }\nkernel k() { }", "already defined on line 1"},
      {"kernel gemm() { }\nsetup gem { }", "did you mean `gemm`?"},
      {"func f() { }", "expected `->`"},
      {"func f32(a: f64) -> f64 { return a }", "is built in"},
      {"func f() -> i64 { return g() }\nfunc g() -> i64 { return f() }",
       "test.ir:2:26: error: `f` is defined in terms"},
      {"const a: i64 = a", "in terms of itself"},
      {"const a = 1 / 0", "by zero"},
      {"const a: i64", "the constant's value"},
      {"const a = 1 2", "the end of the constant"},
      {"reduction r(a: f64, b: f64) { return a }", "expected `init`"},
      {"reduction r(a: f64) init 0 { return a }", "two values"},
  };
  ASSERT_FILES_REFUSED(*state, cases);
}

static const char *repeated(Arena *arena, const char *piece, int count) {
  Text text = {.arena = arena};
  for (int i = 0; i < count; i++)
    text_append(&text, "%s", piece);
  return text_string(&text);
}

static void test_limits_hold_without_a_crash(void **state) {
  static const struct {
    const char *before, *opener, *middle, *closer;
    int allowed, refused;
    const char *expected;
  } cases[] = {
      {"r = ", "(", "x", ")", 200, 50000, "nested over 256"},
      {"r = ", "- ", "x", "", 100, 50000, "nested over 256"},
      {"r = ", "c ? 1 : ", "x", "", 200, 50000, "nested over 256"},
      {"r = ", "1 + ", "x", "", 900, 50000, "over 1000 operators"},
      {"r = ", "(", "x", " + x + x + x + x + x + x + x + x + x + x)", 90, 200, "over 1000 operators"},
      {"", "{", "", "}", 200, 50000, "nested over 256"},
      {"", "if c { } else ", "{ }", "", 200, 50000, "nested over 256"},
      {"var t: f64", "[1]", "", "", 16, 17, "over 16 dimensions"},
      {"let t = ", "[", "1", "]", 16, 17, "dimensions"},
      {"", "r = 1;", "", "", 1000, 100001, "over 100000 statements"},
      {"", ";", "", "", 1000, 1000000, "over 1000000 tokens"},
  };
  for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
    int count = i % 2 ? cases[i / 2].refused : cases[i / 2].allowed;
    const char *body =
        arena_format(*state, "%s%s%s%s", cases[i / 2].before, repeated(*state, cases[i / 2].opener, count),
                     cases[i / 2].middle, repeated(*state, cases[i / 2].closer, count));
    if (i % 2)
      assert_text_refused(*state, in_kernel(*state, body), cases[i / 2].expected);
    else
      reprinted(*state, in_kernel(*state, body));
  }
  Text calls = {.arena = *state};
  for (int i = 0; i < 1000; i++)
    text_append(&calls, "func g%d() -> i64 { return %s }\n", i, i ? arena_format(*state, "g%d()", i - 1) : "0");
  assert_text_refused(*state, text_string(&calls), "over 64 deep");
}

static void test_damaged_text_is_refused_or_reads_back(void **state) {
  const char *text =
      in_kernel(*state, "var s: f64 = first(B) ; l: for i in 0 ..= n step 2 while c reduce(absmax: s) {\n"
                        "s = absmax(s, A[I[i]] * -1.5) }\nforall i in 0 .. n if c { where M[i] > 0 {\n"
                        "M[i] = iota(m) using keep } }\nA[ramp(0, 1, 4)] = splat(c ? x : f64(y), 4)");
  StringList words = split_text(*state, text, ' ');
  uint64_t seed = 1;
  int accepted = 0;
  for (int i = 0; i < 3000; i++) {
    Arena *arena = arena_create();
    StringList damaged = {arena_copy(arena, words.items, sizeof(char *) * (size_t)words.count), words.count, 0};
    const char *replacement = i % 3 ? words.items[random_below(&seed, words.count)] : "";
    damaged.items[random_below(&seed, words.count)] = replacement;
    const char *joined = strings_join(arena, damaged, " ");
    Diagnostic diagnostic;
    if (parse_module(arena, source_from(arena, joined), &diagnostic))
      accepted += strlen(reprinted(arena, joined)) > 0;
    else
      assert_diagnostic(&diagnostic, FAILURE_INPUT, "test.ir:");
    arena_destroy(arena);
  }
  assert_in_range(accepted, 30, 1500);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_operators_bind_as_in_c),
      ARENA_TEST(test_literals_take_their_context),
      ARENA_TEST(test_an_f32_literal_is_rounded_once),
      ARENA_TEST(test_floats_read_back_exactly),
      ARENA_TEST(test_every_statement_prints_back),
      ARENA_TEST(test_later_stages_print_back),
      ARENA_TEST(test_lines_continue),
      ARENA_TEST(test_keywords_take_few_names),
      ARENA_TEST(test_hidden_names_are_told_apart),
      ARENA_TEST(test_items_stand_in_any_order),
      ARENA_TEST(test_a_constant_prints_its_contents),
      ARENA_TEST(test_an_index_names_handles),
      ARENA_TEST(test_syntax_errors),
      ARENA_TEST(test_name_errors),
      ARENA_TEST(test_type_errors_show_the_cast),
      ARENA_TEST(test_item_errors),
      ARENA_TEST(test_limits_hold_without_a_crash),
      ARENA_TEST(test_damaged_text_is_refused_or_reads_back),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
