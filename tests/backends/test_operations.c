/* Every operation, on every type, for all pairs of awkward values. */
#include "ir/interpret.h"
#include "tests/backends/ways.h"

#include <float.h>
#include <math.h>

/* The pairs divide into vectors of every width tested. */
enum { VALUES = 24, PAIRS = VALUES * VALUES };

static Value awkward(Scalar scalar, int index) {
  static const double reals[VALUES] = {
      0.0,    -0.0,   1,      -1,      0.5,      -2.5,      1.5,    0.49999999999999994,
      3,      0.1,    127.5,  -129,    256,      65535.9,   NAN,    -0x1p31,
      0x1p31, 0x1p32, 0x1p63, -0x1p63, INFINITY, -INFINITY, 0x1p64, 1e-40};
  static const int64_t integers[VALUES] = {0,
                                           1,
                                           -1,
                                           2,
                                           -2,
                                           3,
                                           7,
                                           -7,
                                           8,
                                           31,
                                           64,
                                           65,
                                           127,
                                           -128,
                                           255,
                                           32767,
                                           -32768,
                                           INT32_MAX,
                                           INT32_MIN,
                                           16777217,
                                           INT64_MAX,
                                           INT64_MIN,
                                           0x7fffffbfffffffff,
                                           -100};
  Value value = scalar_is_float(scalar) ? (Value){.real = reals[index]} : (Value){.integer = integers[index]};
  return scalar == SCALAR_BOOL ? (Value){.integer = index & 1} : value_normalise(scalar, value);
}

static bool applies(Op op, Scalar scalar) {
  switch (op_info(op)->operands) {
  case OPERANDS_NUMBER: return scalar != SCALAR_BOOL;
  case OPERANDS_INTEGER: return scalar_is_integer(scalar);
  case OPERANDS_FLOAT: return scalar_is_float(scalar);
  case OPERANDS_BOOL: return scalar == SCALAR_BOOL;
  default: return op != OP_CAST;
  }
}

static const char *number(Arena *arena, Scalar scalar, int value, int lanes) {
  const char *text = arena_format(arena, "%s(%d)", scalar_name(scalar), value);
  return lanes > 1 ? arena_format(arena, "splat(%s, %d)", text, lanes) : text;
}

static const char *application(Arena *arena, Op op, Scalar scalar, int lanes) {
  const OpInfo *info = op_info(op);
  const char *right = "y";
  if (op_divides(op) && !scalar_is_float(scalar))
    right =
        arena_format(arena, "(y %s %s ? %s : y)", op == OP_FLOOR_DIVIDE ? "<=" : "==", number(arena, scalar, 0, lanes),
                     number(arena, scalar, 5, lanes));
  if (op == OP_SELECT)
    return "x == y ? x : y";
  if (info->precedence)
    return arena_format(arena, "%s %s %s", info->arity == 2 ? "x" : "", info->spelling, right);
  return arena_format(arena, "%s(%s%s%s)", info->spelling, info->arity > 1 ? "x, " : "", info->arity > 2 ? "x, " : "",
                      right);
}

/* Over all pairs x and y. Returns their subscript. */
static const char *open_loop(Text *text, Scalar scalar, int lanes) {
  const char *at = lanes > 1 ? arena_format(text->arena, "ramp(i, 1, %d)", lanes) : "i", *name = scalar_name(scalar);
  text_append(text, "for i in 0 .. %d step %d scheduled {\nlet x = X_%s[0][%s]; let y = X_%s[1][%s]\n", PAIRS, lanes,
              name, at, name, at);
  return at;
}

/* Results go to the rows of the array of their type, R_f32 and so on. */
typedef void AddLoop(Text *text, Scalar scalar, int size, int *rows);

static void add_every_operation(Text *text, Scalar scalar, int lanes, int *rows) {
  Arena *arena = text->arena;
  const char *at = open_loop(text, scalar, lanes), *name = scalar_name(scalar);
  for (Op op = 0; op < OP_RANDOM; op++) {
    Scalar result = op_info(op)->compares ? SCALAR_BOOL : scalar;
    if (applies(op, scalar))
      text_append(text, "R_%s[%d][%s] = %s\n", scalar_name(result), rows[result]++, at,
                  application(arena, op, scalar, lanes));
  }
  for (int divisor = 7; divisor <= 8 && scalar_is_integer(scalar); divisor++)
    text_append(text, "R_%s[%d][%s] = floor_divide(x, %s)\n", name, rows[scalar]++, at,
                number(arena, scalar, divisor, lanes));
  for (Scalar to = SCALAR_BOOL; to < SCALAR_COUNT; to++)
    text_append(text, "R_%s[%d][%s] = %s(x)\n", scalar_name(to), rows[to]++, at, scalar_name(to));
  text_append(text, "}\n");
}

/* Those that have instructions of their own where vectors fill a register: masks, clamps and narrowing. */
static void add_register_operations(Text *text, Scalar scalar, int bytes, int *rows) {
  int lanes = bytes / scalar_bytes(scalar);
  const char *at = open_loop(text, scalar, lanes), *name = scalar_name(scalar);
  for (Op op = OP_EQUAL; op <= OP_GREATER_EQUAL && scalar != SCALAR_BOOL; op++) {
    const char *more = op == OP_EQUAL ? " || x < y" : op == OP_NOT_EQUAL ? " && x == x" : "";
    text_append(text, "R_%s[%d][%s] when(x %s y%s) = x\n", name, rows[scalar]++, at, op_info(op)->spelling, more);
  }
  for (int limit = 3; limit <= 100 && scalar_is_integer(scalar); limit += 97) { /* one of each pair is no clamp */
    const char *outer = number(text->arena, scalar, limit, lanes), *inner = number(text->arena, scalar, 64, lanes);
    text_append(text, "R_%s[%d][%s] = x < %s ? %s : min(%s, x)\n", name, rows[scalar]++, at, outer, outer, inner);
    text_append(text, "R_%s[%d][%s] = x > %s ? %s : max(x, %s)\n", name, rows[scalar]++, at, outer, outer, inner);
  }
  for (Scalar to = SCALAR_BOOL; to < SCALAR_COUNT; to++)
    if (scalar_bytes(to) <= scalar_bytes(scalar))
      text_append(text, "R_%s[%d][%s] = %s(x)\n", scalar_name(to), rows[to]++, at, scalar_name(to));
  text_append(text, "}\n");
}

static void check_operations(Arena *arena, AddLoop *add_loop, int size, Way first, Way last) {
  Text body = {.arena = arena};
  int rows[SCALAR_COUNT] = {0};
  StringList parameters = {0};
  for (Scalar scalar = SCALAR_BOOL; scalar < SCALAR_COUNT; scalar++)
    add_loop(&body, scalar, size, rows);
  for (Scalar scalar = SCALAR_BOOL; scalar < SCALAR_COUNT; scalar++) {
    const char *name = scalar_name(scalar);
    PUSH(arena, &parameters,
         arena_format(arena, "in X_%s: %s[2][%d], inout R_%s: %s[%d][%d]", name, name, PAIRS, name, name, rows[scalar],
                      PAIRS));
  }
  const Function *kernel = kernel_from(
      arena, arena_format(arena, "kernel all(%s) {\n%s}", strings_join(arena, parameters, ",\n"), text_string(&body)));
  Argument *arguments = arguments_from(arena, kernel, "");
  for (Scalar scalar = SCALAR_BOOL; scalar < SCALAR_COUNT; scalar++)
    for (int pair = 0; pair < PAIRS; pair++) {
      void *data = argument_named(kernel, arguments, arena_format(arena, "X_%s", scalar_name(scalar)))->data;
      value_store(scalar, data, pair, awkward(scalar, pair / VALUES));
      value_store(scalar, data, PAIRS + pair, awkward(scalar, pair % VALUES));
    }
  const Argument *expected = interpreted(arena, kernel, arguments);
  for (Way way = first; way <= last; way++) {
    Argument *actual = arguments_copy(arena, kernel, arguments);
    assert_true(run_built(build(arena, kernel, way), actual, &(Diagnostic){0}));
    const char *mismatch = arguments_mismatch(arena, kernel, expected, actual, 0);
    if (mismatch)
      test_fail("way %d, size %d: %s in\n%s", way, size, mismatch, text_string(&body));
  }
}

static void test_scalars(void **state) {
  check_operations(*state, add_every_operation, 1, WAY_JIT, WAY_CLANG);
}

static void test_vectors(void **state) {
  check_operations(*state, add_every_operation, 8, WAY_JIT, WAY_PORTABLE_OBJECT);
  check_operations(*state, add_every_operation, 3, WAY_JIT, WAY_CLANG);
}

static void test_whole_registers(void **state) {
  for (int bytes = 16; bytes <= 64; bytes *= 2)
    check_operations(*state, add_register_operations, bytes, WAY_GCC, WAY_CLANG);
}

static void test_nothing_fuses_or_folds_by_itself(void **state) {
  assert_every_way(*state,
                   "kernel k(n: i64 = 99, in X: f64[n], out R: f64[6][n]) { for i in 0 .. n { let x = X[i]\n"
                   "  R[0][i] = x * x + x; R[1][i] = pow(x, 3.0); R[2][i] = pow(2.0, x); R[3][i] = x / 3.0\n"
                   "  R[4][i] = f64(f32(exp(f64(f32(x))))); R[5][i] = sin(x) + cos(x) + tgamma(10.3) } }",
                   "");
}

/* One power in a thousand differs from its shortcut. */
static void test_powers_take_no_shortcuts(void **state) {
  assert_every_way(*state,
                   "kernel k(n: i64 = 20000, in X: f64[n], out R: f64[4][n], out S: f32[n]) { for i in 0 .. n {\n"
                   "  let x = abs(X[i]); R[0][i] = pow(x, 2.0); R[1][i] = pow(x, 0.5); R[2][i] = pow(x, -1.0)\n"
                   "  R[3][i] = pow(8.0, x); S[i] = pow(f32(x), 2.0) } }",
                   "");
  /* With work around a call, a compiler finds the loop worth vectorizing. */
  assert_every_way(*state,
                   "kernel k(n: i64 = 20000, in X: f64[n], out R: f64[n]) { for i in 0 .. n { let x = abs(X[i])\n"
                   "  R[i] = pow(x / 3.0, 2.0) / (x + 1.0) + (sin(3.0 * x) - cos(3.0 * x)) / (x + 2.0) } }",
                   "");
}

static void test_complex_products_do_not_fuse(void **state) {
  assert_every_way(*state,
                   "kernel k(n: i64 = 99, in A: f64[n][2], in B: f64[n][2], out C: f64[n][2]) { for i in 0 .. n {\n"
                   "  let real = A[i][0] * B[i][0]; let imaginary = A[i][0] * B[i][1]\n"
                   "  C[i][0] = real - A[i][1] * B[i][1]; C[i][1] = imaginary + A[i][1] * B[i][0] } }",
                   "");
}

static void test_only_the_chosen_side_is_evaluated(void **state) {
  assert_every_way(*state,
                   "kernel k(n: i64 = 9, d: i64 = 0, in X: i64[n], optional in s: i64, out R: i64[3][n + 1]) {\n"
                   "  for i in 0 .. n + 1 {\n"
                   "    R[0][i] = i < n && X[i] > 2 || d != 0 && i / d > 1 ? 1 : 2\n"
                   "    R[1][i] = present(s) ? s : -1; R[2][i] = d == 0 ? 0 : i % d } }",
                   "; s=null; d=2");
}

static void test_fast_math_is_close(void **state) {
  assert_every_way_close(
      *state,
      "kernel k(n: i64 = 66, in X: f32[n], in Y: f64[n], out R: f32[2][n], out S: f64[n]) fp fast {\n"
      "  for i in 0 .. n { R[0][i] = exp(X[i]) / 3.0 }\n"
      "  for i in 0 .. n step 11 scheduled { let l = ramp(i, 1, 11)\n"
      "    R[1][l] = tanh(X[l]) / splat(f32(n), 11); S[l] = pow(abs(Y[l]), sin(Y[l])) } }",
      "", 1e-5);
}

/* `unit` is the distance from 1 to the next real of the type, and `least` the smallest real above 0. */
static void assert_within_4_ulp(double x, double found, double wanted, double unit, double least) {
  bool right = isnan(wanted) ? isnan(found)
                             : found == wanted || fabs(found - wanted) <= 4 * fmax(ldexp(unit, ilogb(wanted)), least);
  if (!right || isinf(found) != isinf(wanted))
    test_fail("exp(%a) is %a, not %a", x, found, wanted);
}

static void test_fast_exponentials_over_their_whole_range(void **state) {
  enum { COUNT = 1 << 16 };
  const Function *kernel =
      kernel_from(*state, "kernel k(n: i64 = 65536, in X: f64[n], out R: f64[n], out S: f32[n]) fp fast {\n"
                          "  for i in 0 .. n step 16 scheduled { let l = ramp(i, 1, 16)\n"
                          "    R[l] = exp(X[l]); S[l] = exp(f32(X[l])) } }");
  Argument *arguments = arguments_from(*state, kernel, "");
  double *inputs = argument_named(kernel, arguments, "X")->data;
  static const double edges[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 1e-310, 1e30, -1e30, 88.72, 88.73, 709.78, 709.79};
  for (int i = 0; i < COUNT; i++)
    inputs[i] = i < COUNT_OF(edges) ? edges[i] : (i - COUNT / 2.0) * (i % 2 ? 0.0231 : 0.00331);
  for (Way way = 0; way < WAY_COUNT; way++) {
    Argument *actual = arguments_copy(*state, kernel, arguments);
    assert_true(run_built(build(*state, kernel, way), actual, &(Diagnostic){0}));
    const double *wide = argument_named(kernel, actual, "R")->data;
    const float *narrow = argument_named(kernel, actual, "S")->data;
    for (int i = 0; i < COUNT; i++) {
      assert_within_4_ulp(inputs[i], wide[i], exp(inputs[i]), DBL_EPSILON, DBL_TRUE_MIN);
      assert_within_4_ulp(inputs[i], narrow[i], expf((float)inputs[i]), FLT_EPSILON, FLT_TRUE_MIN);
    }
  }
  emit_file(*state, export_of(*state, kernel, "skylake-avx512"), OUTPUT_ASSEMBLY, "k.s");
  assert_int_equal(count_occurrences(read_file(*state, "k.s"), "_ZGV"), 0);
}

static void test_fast_math_calls_vector_functions(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(n: i64, inout X: f32[n]) fp fast { for i in 0 .. n { X[i] = exp(X[i]) } }");
  emit_file(*state, export_of(*state, kernel, "haswell"), OUTPUT_ASSEMBLY, "k.s");
  assert_contains(read_file(*state, "k.s"), "_ZGVdN8v_expf");
}

static void test_random_numbers_are_the_interpreters(void **state) {
  const Function *kernel =
      kernel_from(*state, "kernel k(inout A: f64[9], inout B: f32[9]) { }\n"
                          "setup k { for i in 0 .. 9 { A[i] = random() - random(); B[i] = random() } }");
  Argument *expected = arguments_from(*state, kernel, ""), *actual = arguments_from(*state, kernel, "");
  Diagnostic diagnostic = {0};
  assert_ok(interpret(kernel->setup, expected, &(InterpretOptions){.seed = 77}, &diagnostic), &diagnostic);
  const Compiled *compiled = build(*state, kernel->setup, WAY_JIT)->compiled;
  jit_seed(compiled, 77);
  assert_true(jit_call(compiled, actual));
  assert_same_arguments(*state, kernel, expected, actual);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_scalars),
      FOLDER_TEST(test_vectors),
      FOLDER_TEST(test_whole_registers),
      FOLDER_TEST(test_nothing_fuses_or_folds_by_itself),
      FOLDER_TEST(test_powers_take_no_shortcuts),
      FOLDER_TEST(test_complex_products_do_not_fuse),
      FOLDER_TEST(test_only_the_chosen_side_is_evaluated),
      FOLDER_TEST(test_fast_math_is_close),
      FOLDER_TEST(test_fast_exponentials_over_their_whole_range),
      FOLDER_TEST(test_fast_math_calls_vector_functions),
      FOLDER_TEST(test_random_numbers_are_the_interpreters),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
