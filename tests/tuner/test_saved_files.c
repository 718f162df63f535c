/* Files give the same result however an editor saved them, and in any locale. */
#include "ir/text.h"
#include "tests/support/command.h"

#include <string.h>

/* Each file starts with a comment, and indents by two spaces. */
static const char kernel[] = "# a blur\n"
                             "kernel k(n: i64 = 12, in x: f32[n][n],\n"
                             "    out y: f32[n][n]) {\n"
                             "  for i in 0 .. n {\n"
                             "    for j in 1 .. n { y[i][j] = 0.25 * x[i][j - 1] +\n"
                             "      1.5 * x[i][j] }\n"
                             "  }\n"
                             "}\n";
static const char kernel_in_c[] = "// a sum\n"
                                  "#define HALF(x) \\\n"
                                  "  (0.5 * (x))\n"
                                  "double k(const double x[12][12]) {\n"
                                  "  double sum = 0;\n"
                                  "  #pragma omp parallel for \\\n"
                                  "    reduction(+: sum)\n"
                                  "  for (int i = 0; i < 12; i++)\n"
                                  "    for (int j = 0; j < 12; j++) sum += HALF(x[i][j]);\n"
                                  "  return sum;\n"
                                  "}\n";
static const char steps[] = "  - tile:\n"
                            "      loops: [j]\n"
                            "      sizes: [8]\n"
                            "  - parallel: {loop: i}\n";

typedef struct {
  const char *start, *old, *new; /* what comes first, and what is replaced throughout */
  bool unended;
} Form;

static const Form forms[] = {
    {"", "\n", "\n", false}, {"\xef\xbb\xbf", "\n", "\r\n", true},   {"", "\n", "\r", false},
    {"", "  ", "\t", true},  {"", " a ", " größer 行列 🙂 ", false},
};

#define FOLDER "my kérnels/"

static void save(Arena *arena, const char *name, const char *text, Form form) {
  Text saved = {.arena = arena};
  text = arena_format(arena, "%.*s", (int)strlen(text) - form.unended, text);
  text_append(&saved, "%s", form.start);
  for (const char *found; (found = strstr(text, form.old)); text = found + strlen(form.old))
    text_append(&saved, "%.*s%s", (int)(found - text), text, form.new);
  text_append(&saved, "%s", text);
  shell(arena, "mkdir -p '" FOLDER "'");
  write_file(arena_format(arena, FOLDER "%s", name), text_string(&saved));
}

/* What `explain` says, with its line numbers, and the transformed kernel. */
static const char *outcome(Arena *arena, const char *name, const char *text, Form form) {
  save(arena, name, text, form);
  save(arena, "s.yaml", arena_format(arena, "# a schedule\nsteps:\n%s", steps), form);
  const char *files = arena_format(arena, "'" FOLDER "%s' '" FOLDER "s.yaml'", name);
  return tune_succeeds(arena, "explain %s && \"$TUNE\" apply %s -o out.ir && cat out.ir", files, files).out;
}

static void assert_same_in_every_form(Arena *arena, const char *name, const char *text, const char *expected) {
  const char *clean = outcome(arena, name, text, forms[0]);
  assert_contains(clean, expected);
  for (int i = 1; i < COUNT_OF(forms); i++)
    assert_string_equal(outcome(arena, name, text, forms[i]), clean);
}

static void test_kernels_and_schedules(void **state) {
  assert_same_in_every_form(*state, "k.ir", kernel, "S1 (line 5): y[i][j] = fma(1.5, x[i][j], 0.25 * x[i][j - 1])");
}

static void test_c(void **state) {
  if (!HAVE_LIBCLANG)
    skip();
  assert_same_in_every_form(*state, "k.c", kernel_in_c, "for i (line 8): carries only a reduction whose order is free");
}

static void test_configs(void **state) {
  write_file("k.ir", kernel);
  for (int i = 1; i < COUNT_OF(forms); i++) {
    save(*state, "c.yaml", arena_format(*state, "# a chain\nchain:\n%s", steps), forms[i]);
    tune_succeeds(*state, "k.ir --config '" FOLDER "c.yaml' --target cpu --threads 2 --trials 1");
    assert_contains(read_file(*state, "k.journal"), "steps: [{tile: {loops: [j], sizes: [8]}}, {parallel: {loop: i}}]");
  }
}

/* Turkish has a decimal comma, and its own lower case of I. */
static void test_another_locale(void **state) {
  if (shell(*state, "localedef -i tr_TR -f ISO-8859-9 ./tr_TR").status != 0)
    skip();
  const char *turkish = "export LOCPATH=$PWD LC_ALL=tr_TR;";
  assert_string_equal(shell(*state, "%s env printf %%.1f 1", turkish).out, "1,0");
  write_file("k.ir", "kernel k(a: f64, out I: f64) { I = a * 1.5 }");
  write_file("s.yaml", "{set: {a: 0.5}, steps: []}");
  const char *json = shell(*state, "%s \"$TUNE\" run k.ir s.yaml --json", turkish).out;
  assert_string_equal(document_text(*state, document_from(*state, json), "sums.I"), "0.75");
}

static void test_names_stay_text(void **state) {
  write_file("k.ir", "kernel k(`n*/: #`: i64 = 40, inout `<b>\"é\\`: f64[`n*/: #`]) {\n"
                     "  for `i, j=\t?\?/` in 0 .. `n*/: #` { `<b>\"é\\`[`i, j=\t?\?/`] += 3 }\n"
                     "  for `- [a]` in 0 .. `n*/: #` { `<b>\"é\\`[`- [a]`] *= 2 }\n"
                     "}");
  write_file("main.c", "#include \"k.h\"\nint main(void) { double x[1] = {0}; k(1, x); return x[0]; }");
  tune_succeeds(*state, "k.ir --trials 2 --target cpu");
  assert_string_equal(document_text(*state, document_from(*state, read_file(*state, "k.yaml")), "loops.- [a]"),
                      "<b>\"é\\");
  tune_succeeds(*state, "apply k.ir k.yaml -o k.c --header k.h");
  assert_int_equal(shell(*state, "cc -std=c11 -Wall -Werror main.c k.c -fopenmp -lm && ./a.out").status, 6);
}

static void test_an_extension_in_capitals(void **state) {
  write_file("K.IR", kernel);
  assert_string_equal(tune_succeeds(*state, "check K.IR").out, "k: ok\n");
}

static void test_utf_16_is_refused_with_advice(void **state) {
  shell(*state, "printf '\\377\\376k\\0' > k.ir");
  tune_fails(*state, 1, "save it as UTF-8", "check k.ir");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_kernels_and_schedules),
      FOLDER_TEST(test_c),
      FOLDER_TEST(test_configs),
      FOLDER_TEST(test_another_locale),
      FOLDER_TEST(test_names_stay_text),
      FOLDER_TEST(test_an_extension_in_capitals),
      FOLDER_TEST(test_utf_16_is_refused_with_advice),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
