#include "ir/file.h"
#include "ir/npy.h"
#include "tests/support/command.h"

#include <string.h>

static void write_npy(int version, const char *header, const void *data, size_t bytes) {
  unsigned char start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', version, 0, strlen(header), 0, 0, 0};
  struct iovec pieces[] = {{start, version == 1 ? 10 : 12}, {(void *)header, strlen(header)}, {(void *)data, bytes}};
  Diagnostic diagnostic;
  assert_ok(file_replace("a.npy", pieces, COUNT_OF(pieces), &diagnostic), &diagnostic);
}

/* Reads a.npy into A, which is declared so. */
static void assert_reads(Arena *arena, const char *type, const char *numbers) {
  const Function *kernel = kernel_from(arena, arena_format(arena, "kernel k(in A: %s) { }", type));
  Argument *arguments = arguments_from(arena, kernel, "");
  Diagnostic diagnostic;
  assert_ok(npy_read("a.npy", kernel->parameters.items[0], arguments, &diagnostic), &diagnostic);
  assert_elements(kernel, arguments, "A", numbers);
}

static void test_either_order_and_byte_order(void **state) {
  static const int orders[2][12] = {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {1, 7, 3, 9, 5, 11, 2, 8, 4, 10, 6, 12}};
  for (int form = 0; form < 12; form++) {
    int fortran = form % 2, big = form / 2 % 2, version = 1 + form / 4;
    unsigned char bytes[12][2] = {0};
    for (int i = 0; i < 12; i++)
      bytes[i][big] = orders[fortran][i];
    write_npy(version,
              arena_format(*state, "{'descr': '%ci2', 'fortran_order': %s, 'shape': (2, 3, 2), }\n", "<>"[big],
                           fortran ? "True" : "False"),
              bytes, sizeof bytes);
    assert_reads(*state, "i16[2][3][2]", "1 2 3 4 5 6 7 8 9 10 11 12");
    assert_reads(*state, "i16[11] inferred", "1 2 3 4 5 6 7 8 9 10 11");
  }
  write_npy(1, "{\"shape\": (), \"fortran_order\": False, \"descr\": \">f8\"}", "\x3f\xf8\0\0\0\0\0\0", 8);
  assert_reads(*state, "f64", "1.5");
}

static void test_what_is_written_reads_back(void **state) {
  const Function *kernel = kernel_from(*state, "kernel k(in A: f32[3]) { }\nsetup k { A = [0.5, -2, 3] }");
  Diagnostic diagnostic;
  assert_ok(npy_write("a.npy", kernel->parameters.items[0], arguments_from(*state, kernel, ""), &diagnostic),
            &diagnostic);
  assert_reads(*state, "f32[3]", "0.5 -2 3");
}

static void test_a_wrong_file_is_named(void **state) {
  static const char *const cases[][2] = {
      {"{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)}", "this holds f64, but `A` holds i16"},
      {"{'descr': '<c16', 'fortran_order': False, 'shape': (2, 3)}", "this holds 'c16'"},
      {"{'descr': [('a', '<i2')], 'fortran_order': False, 'shape': (2, 3)}", "this holds 'records'"},
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (6,)}", "the shape (6,), but `A` has the shape (2, 3)"},
      {"{'descr': '<i2', 'fortran_order': True, 'shape': (3, 2)}", "the shape (3, 2), but"},
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3", "not a .npy file"},
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "not a .npy file"},
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3)}", "ends before its last element"},
      {"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}", "ends before its last element"},
  };
  const Function *kernel = kernel_from(*state, "kernel k(in A: i16[2][3]) { }");
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Diagnostic diagnostic = {0};
    write_npy(1, cases[i][0], "eleven byte", 11);
    assert_false(npy_read("a.npy", kernel->parameters.items[0], arguments_from(*state, kernel, ""), &diagnostic));
    assert_diagnostic(&diagnostic, FAILURE_INPUT, cases[i][1]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_either_order_and_byte_order),
      FOLDER_TEST(test_what_is_written_reads_back),
      FOLDER_TEST(test_a_wrong_file_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
