/* Array assignment, forall and where: the right results, with only the temporaries that no loop order avoids. */
#include "ir/random.h"
#include "ir/text.h"
#include "tests/transforms/lowering.h"

static const char *lowered_body(Arena *arena, const char *body) {
  const char *text =
      arena_format(arena,
                   "kernel k(n: i64, s: i64 = 2, inout x: f64[n], inout y: f64[n], inout w: f64[2 * n],\n"
                   "  inout A: f64[n][n], inout B: f64[n][n], inout at: i64[n]) {\n%s\n}\n"
                   "setup k { for i in 0 .. n { at[i] = (i * i + 1) %% n } }",
                   body);
  return lowered(arena, text, "n=1,s=0; n=2,s=1; n=7; n=8,s=3");
}

/* The names of the temporaries, in order. */
static void assert_temporaries(Arena *arena, const char *body, const char *expected) {
  const char *canonical = lowered_body(arena, body);
  StringList names = {0};
  for (const char *at = strstr(canonical, "var "); at; at = strstr(at + 1, "var "))
    PUSH(arena, &names, arena_format(arena, "%.*s", (int)strcspn(at + 4, ":"), at + 4));
  if (!strings_equal(strings_join(arena, names, " "), expected))
    test_fail("expected the temporaries '%s' in %s", expected, canonical);
}

static void test_loops_look_written_by_hand(void **state) {
  assert_contains(lowered_body(*state, "A[1 .. n][..] = B[0 .. n - 1][..] * 2.0"),
                  "{ A.d1: for d1 in 1 .. n { A.d2: for d2 in 0 .. n { A[d1][d2] = B[d1 - 1][d2] * 2.0 } } }");
  assert_contains(lowered_body(*state, "x[1 .. n] = x[0 .. n - 1]"), "..= 1 step -1 { x[d1] = x[d1 - 1] } }");
  assert_contains(lowered_body(*state, "x[..] = w[1 .. 2 * n step 2]"), "in 0 .. n { x[d1] = w[2 * d1 + 1] }");
  assert_contains(lowered_body(*state, "where x[..] > 0.5 { x[..] = 0.0; y[..] += x[..] } elsewhere { y[..] = 1.0 }"),
                  "{ x.d1: for d1 in 0 .. n { if x[d1] > 0.5 { x[d1] = 0.0 y[d1] += x[d1] } else { y[d1] = 1.0 } } }");
}

static void test_a_direction_or_an_order_avoids_a_temporary(void **state) {
  static const char *const bodies[] = {
      "x[0 .. n - 1] = x[1 .. n]",
      "A[1 .. n][0 .. n - 1] = A[0 .. n - 1][1 .. n] + A[1 .. n][1 .. n]",
      "A[1 .. n - 1][1 .. n] = A[0 .. n - 2][0 .. n - 1] + A[2 .. n][0 .. n - 1]",
      "w[2 .. 2 * n step 2] = w[0 .. 2 * n - 2 step 2]",
      "forall i in 0 .. n { x[i] = y[i]; y[i] = x[n - 1 - i] }",
      "forall i in 0 .. n if A[i][0] > 0.5 { A[i][0] = 0.0; B[i][..] = A[i][..] }",
      "x[at[..]] = y[..]",
      "at[..] = at[..] / 2; x[..] = y[at[..]]",
  };
  for (int i = 0; i < COUNT_OF(bodies); i++)
    assert_temporaries(*state, bodies[i], "");
}

static void test_disjoint_elements_need_no_temporary(void **state) {
  static const char *const bodies[] = {
      "w[0 .. n] = w[2 * n - 1 ..= n step -1]",
      "w[0 .. 2 * n step 2] = w[2 * n - 1 .. 0 step -2]",
      "forall i in 0 .. n, j in 0 .. i { A[i][j] = A[j][i] }",
      "forall i in 0 .. n, j in 0 .. n if j > i { A[i][j] = A[j][i] }",
      "forall i in 1 .. n { A[i][..] = A[0][n - 1 ..= 0 step -1] }",
      "for p in 0 .. n { forall i in p + 1 .. n, j in p + 1 .. n { A[i][j] -= A[i][p] * A[p][j] } }",
      "x[0 .. n step s] = x[0 .. n step s] * 2.0",
      "forall i in 0 .. n step s { x[i] += 1.0 }",
  };
  for (int i = 0; i < COUNT_OF(bodies); i++)
    assert_temporaries(*state, bodies[i], "");
}

static void test_only_the_part_that_conflicts_is_saved(void **state) {
  assert_temporaries(*state, "x[1 .. n - 1] = x[0 .. n - 2] + x[2 .. n]", "x_new");
  assert_temporaries(*state, "where x[..] > 0.5 { x[..] = x[n - 1 ..= 0 step -1] }", "x_new");
  assert_temporaries(*state, "where x[n - 1 ..= 0 step -1] > 0.5 { x[..] = y[..] }", "mask");
  assert_temporaries(*state, "where x[..] > 0.5 { x[..] = 0.0; y[..] = x[n - 1 ..= 0 step -1] }", "mask");
  assert_temporaries(*state, "at[at[..]] = 0", "at_at");
  assert_temporaries(*state, "x[at[..]] = x[..]", "x_new");
  assert_temporaries(*state, "forall i in 0 .. n, j in at[n - 1 - i] .. n { at[j] = i }", "bound");
  assert_temporaries(*state, "forall i in 0 .. n, j in 0 .. at[i] { A[i][j] = A[j][n - 1 - i] }", "longest A_new");
  assert_contains(lowered_body(*state, "A[..][..] = A[..][n - 1 ..= 0 step -1]"),
                  "0 .. n { var A_new: f64[n] undefined");
}

static void test_an_overwritten_scalar_is_read_first(void **state) {
  assert_temporaries(*state, "x[..] = x[..] / x[n / 2]", "");
  assert_temporaries(*state, "forall i in 0 .. n { A[i][..] -= A[i][i] }", "");
  lowered_body(*state, "x[0 .. s - 2] = x[9 * s - 27]");
  lowered_body(*state, "where y[..] < f64(s) { x[..] = x[1 / s] }");
}

static void test_the_last_duplicate_wins(void **state) {
  lowered_body(*state, "forall i in 0 .. n, j in 0 .. n { w[i + j] = A[i][j] }");
  lowered_body(*state, "forall i in 1 .. n { x[i / 2] = x[(i - 1) / 3] + y[i] }");
  lowered_body(*state, "forall i in 0 .. n { x[i * s % n] += 1.0 }");
}

static void test_literals_and_initialisers(void **state) {
  lowered_body(*state, "var t: f64[2][3] = [[1.0, x[0], 3.0], [4.0, 5.0, y[0]]]; var u: f64[n] = x[..] + t[0][1]\n"
                       "var v: f64[n] = t[1][2]; y[..] = u[..] * v[..]; w[0 .. 2] = [w[1], w[0]]");
}

static void test_a_long_body_is_split(void **state) {
  Text body = {.arena = *state};
  for (int i = 0; i < 100; i++)
    text_append(&body, "x[..] = y[..] * 0.5 + %d.0; y[..] -= x[..]\n", i);
  assert_temporaries(*state, arena_format(*state, "where x[..] > 0.5 { %s } elsewhere { x[..] = y[..] }", body.data),
                     "mask");
}

static void test_a_random_mask_is_drawn_once(void **state) {
  const Function *setup = kernel_from(*state, "kernel k(n: i64 = 64, inout x: f64[n], inout y: f64[n]) {}\n"
                                              "setup k { x[..] = 0.0; y[..] = 0.0\n"
                                              "  where x[..] + random() < 0.5 { y[..] = 1.0 }\n"
                                              "  elsewhere { y[..] = y[n - 1 ..= 0 step -1] + 2.0 } }")
                              ->setup;
  Diagnostic diagnostic;
  assert_same_results(*state, setup, lower_function(*state, setup, FP_STRICT, &diagnostic), "");
}

/* Random constructs over small arrays, so that nearly everything overlaps something. */
typedef struct {
  Text text;
  uint64_t random;
  int counters;
} Writer;

static int pick(Writer *writer, int count) {
  return (int)random_below(&writer->random, count);
}

/* Counters, and the elements of P, stay within 0 .. 4. */
static void write_subscript(Writer *writer, bool section) {
  static const char *const sections[] = {
      "0 .. 4",        "1 .. 5",        "2 ..= 5",           "4 .. 8",       "3 ..= 0 step -1",       "6 .. 2 step -1",
      "0 .. 8 step 2", "1 .. 8 step 2", "s .. 5 * s step s", "P[0][0 .. 4]", "P[1][1] .. P[1][1] + 4"};
  static const char *const forms[][2] = {{"", ""}, {"", ""}, {"", " + 1"}, {"4 - ", ""}, {"2 * ", ""}, {"P[0][", "]"}};
  const char *const *form = forms[pick(writer, COUNT_OF(forms))];
  if (section)
    text_append(&writer->text, "[%s]", sections[pick(writer, COUNT_OF(sections))]);
  else if (writer->counters > 0 && pick(writer, 4) > 0)
    text_append(&writer->text, "[%s%c%s]", form[0], 'i' + pick(writer, writer->counters), form[1]);
  else
    text_append(&writer->text, "[%d]", pick(writer, 3));
}

static void write_load(Writer *writer, char array, int rank) {
  int first = rank == 1 ? pick(writer, 2) : rank / 2;
  text_append(&writer->text, "%c", array);
  write_subscript(writer, first);
  write_subscript(writer, rank - first);
}

static char pick_array(Writer *writer) {
  return "AAABP"[pick(writer, 5)];
}

static void write_stmt(Writer *writer, int depth, int masked_rank);

static void write_body(Writer *writer, int depth, int masked_rank) {
  text_append(&writer->text, " {\n");
  for (int count = 1 + pick(writer, 3) / 2 + pick(writer, 2); count > 0; count--)
    write_stmt(writer, depth + 1, masked_rank);
  text_append(&writer->text, "}");
}

static void write_forall(Writer *writer, int depth) {
  static const char *const ranges[] = {
      "0 .. 4",       "1 ..= 4", "4 .. 0 step -1", "0 .. 5 step 2", "0 .. 5 step s",
      "P[1][0] .. 5", "0 .. i",  "i .. 5",         "0 .. P[0][i]",  "P[i][1] ..= 4 step 1 + P[0][0] % 2"};
  text_append(&writer->text, "forall %c in %s", 'i' + writer->counters,
              ranges[pick(writer, writer->counters ? 10 : 6)]);
  writer->counters++;
  if (pick(writer, 3) == 0) {
    text_append(&writer->text, " if ");
    write_load(writer, pick_array(writer), 0);
    text_append(&writer->text, " %% 3 != 0");
  }
  write_body(writer, depth, 0);
  writer->counters--;
}

static void write_stmt(Writer *writer, int depth, int masked_rank) {
  int kind = depth < 3 ? pick(writer, 4 + 2 * depth) : 2, rank = masked_rank ? masked_rank : 1 + pick(writer, 2);
  if (kind == 0 && !masked_rank) {
    write_forall(writer, depth);
  } else if (kind == 1) {
    text_append(&writer->text, "where ");
    write_load(writer, pick_array(writer), rank);
    text_append(&writer->text, " %% 2 == 0");
    write_body(writer, depth, rank);
    if (pick(writer, 2)) {
      text_append(&writer->text, " elsewhere");
      write_body(writer, depth, rank);
    }
  } else {
    char array = pick_array(writer);
    rank = !masked_rank && writer->counters > 0 && pick(writer, 2) ? 0 : rank;
    write_load(writer, array, rank);
    text_append(&writer->text, " = (");
    write_load(writer, pick_array(writer), rank);
    text_append(&writer->text, " * 3 + ");
    write_load(writer, pick_array(writer), pick(writer, 3) ? rank : 0);
    text_append(&writer->text, " + 1) %% %d", array == 'P' ? 5 : 1009);
  }
  text_append(&writer->text, "\n");
}

static void test_random_constructs_keep_their_results(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 400; seed++) {
    Arena *arena = arena_create();
    Writer writer = {.text = {.arena = arena}, .random = seed};
    text_append(&writer.text, "kernel k(s: i64, inout A: i64[9][9], inout B: i64[9][9], inout P: i64[9][9]) {\n");
    write_stmt(&writer, 0, 0);
    text_append(&writer.text, "}\nsetup k { forall i in 0 .. 9, j in 0 .. 9 { A[i][j] = i64(random() * 1000.0)\n"
                              "  B[i][j] = i64(random() * 1000.0); P[i][j] = i64(random() * 5.0) } }");
    const Function *source = kernel_from(arena, text_string(&writer.text));
    assert_same_results(arena, source, canonical_of(arena, source, FP_STRICT), "s=1; s=2");
    arena_destroy(arena);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_loops_look_written_by_hand),          ARENA_TEST(test_a_direction_or_an_order_avoids_a_temporary),
      ARENA_TEST(test_disjoint_elements_need_no_temporary), ARENA_TEST(test_only_the_part_that_conflicts_is_saved),
      ARENA_TEST(test_an_overwritten_scalar_is_read_first), ARENA_TEST(test_the_last_duplicate_wins),
      ARENA_TEST(test_literals_and_initialisers),           ARENA_TEST(test_a_long_body_is_split),
      ARENA_TEST(test_a_random_mask_is_drawn_once),         ARENA_TEST(test_random_constructs_keep_their_results),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
