#include "ir/text.h"
#include "search/journal.h"
#include "tests/support/command.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static ScheduleList read_all(Arena *arena, const char *path) {
  ScheduleList schedules = {0};
  Diagnostic diagnostic;
  assert_ok(schedules_read(arena, path, &schedules, &diagnostic), &diagnostic);
  return schedules;
}

static Schedule schedule_for(Arena *arena, const char *settings, const char *steps) {
  return (Schedule){.kernel = "gemm",
                    .fingerprint = "1234567890e12345",
                    .target = {.cpu = "znver4", .threads = 2},
                    .has_fp = true,
                    .fp = FP_FMA,
                    .set = settings_from(arena, settings),
                    .steps = steps_from(arena, steps)};
}

static void save(Schedule schedule) {
  Diagnostic diagnostic;
  assert_ok(schedule_save("s.yaml", &schedule, NULL, NULL, &diagnostic), &diagnostic);
}

static void test_every_style_reads_the_same(void **state) {
  static const char *const styles[] = {
      "steps:\n  - tile: {loops: [i, j], sizes: [8, 8]}\n  - parallel: {loop: i.grid}\n",
      ("\xef\xbb\xbf# é\r\nsteps:\r\n- tile:\r\n    loops:\r\n    - i\r\n    - j\r\n    sizes: [8, 8]\r\n"
       "- parallel:\r\n    loop: i.grid"),
      "steps:\n\t-\ttile:\n\t\t\tloops:\t[i,\tj]\n\t\t\tsizes: [8, 8]\t# tabs\n\t\n\t- parallel: {loop: i.grid}",
      "{\"steps\": [{\"tile\": {\"loops\": [\"i\", 'j'], \"sizes\": [&s 8, *s]}}, parallel: {loop: [i.grid]}]}",
      "---\n---\nmeasured: &m {sizes: [8, 8]}\nsteps: [tile: {<<: *m, loops: [i, j]}, parallel: {loop: i.grid}]\n...\n",
  };
  for (int i = 0; i < COUNT_OF(styles); i++) {
    write_file("s.yaml", styles[i]);
    ScheduleList schedules = read_all(*state, "s.yaml");
    assert_int_equal(schedules.count, 1);
    assert_string_equal(yaml_print(*state, yaml_steps(*state, schedules.items[0].steps)),
                        "---\n- tile: {loops: [i, j], sizes: [8, 8]}\n- parallel: {loop: i.grid}\n");
  }
}

static void assert_rejected(Arena *arena, const char *text, const char *message) {
  Diagnostic diagnostic = {0};
  write_file("s.yaml", text);
  assert_false(schedules_read(arena, "s.yaml", &(ScheduleList){0}, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, message);
  Schedule schedule = schedule_for(arena, "n=1", "parallel loop=i");
  assert_false(schedule_save("s.yaml", &schedule, NULL, NULL, &diagnostic));
  assert_string_equal(read_file(arena, "s.yaml"), text);
}

static void test_bad_files_are_located_and_left_alone(void **state) {
  static const char *const cases[][2] = {
      {"steps: [", "s.yaml:2:1: error: this is not valid YAML"},
      {"steps: []\nfp: \xff\n", "s.yaml:2:1: error: this is not valid YAML"},
      {"fp:\u00a0fma\nsteps: []", "no-break spaces"},
      {"- tile: {}", "must be a map"},
      {"format: 2\nnovelty: 1", "in format 2"},
      {"fp: fma", "has no 'steps'"},
      {"stpes: []", "s.yaml:1:1: error: a schedule has no key 'stpes'; did you mean 'steps'?"},
      {"steps: []\nsteps: []", "s.yaml:2:1: error: 'steps' is given twice"},
      {"steps: []\nfp: fats", "did you mean 'fast'?"},
      {"steps: []\ntarget: {threads: 2}", "names no 'cpu'"},
      {"steps: []\nleast_work: {n: 1.5}", "a size in 'least_work'"},
      {"steps: []\ntarget: {cpu: x, threads: 0}", "from 1 to"},
      {"steps: [tyle: {}]", "tile"},
      {"steps: [parallel: i]", "must be a map"},
      {"steps: [parallel: {loop: }]", "has no value"},
      {"steps: [parallel: {loop:i}]", "put a space after the colon"},
      {"steps:\n- parallel:\n  loop: i", "indent the fields further than the name"},
      {"steps:\n- parallel: {loop: i}\n  reverse: {loop: j}", "start each step with its own '-'"},
      {"steps: [parallel: {}]", "loop"},
      {"steps: [{parallel: {loop: i}, reverse: {loop: i}}]", "its own '-'"},
      {"steps: [tile: {loops: [i], sizes: [[1]]}]", "a single value"},
      {"steps: &a [*a]", "anchor '&a'"},
      {"steps: []\nkernel: \"a\\0b\"", "NUL"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_rejected(*state, cases[i][0], cases[i][1]);
}

static void test_saving_replaces_only_its_own_document(void **state) {
  const char *before = "# größer\nsteps:\n\t- licm\t# mine\n", *after = "\n# the next\n---\nkernel: other\nsteps: [ ]";
  write_file("s.yaml", before);
  save(schedule_for(*state, "n=1,alpha=0.5", "parallel loop=i"));
  write_file("s.yaml", arena_format(*state, "%s%s", read_file(*state, "s.yaml"), after));
  save(schedule_for(*state, "alpha=0.50,n=1", "reverse loop=j"));
  save(schedule_for(*state, "n=2,alpha=0.5", "reverse loop=p"));
  const char *text = read_file(*state, "s.yaml");
  assert_memory_equal(text, before, strlen(before));
  assert_contains(text, after);
  assert_lacks(text, "parallel");
  ScheduleList schedules = read_all(*state, "s.yaml");
  assert_int_equal(schedules.count, 4);
  assert_string_equal(step_print(*state, schedules.items[1].steps.items[0]), "reverse: {loop: j}");
}

static void test_text_stays_text(void **state) {
  static const char *const names[] = {"no", "null", "1e3", "a: b", "x\n---\nsteps: []", "*a", "é\"", "#"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    Schedule schedule = schedule_for(*state, "n=1", "parallel loop=i");
    schedule.kernel = names[i];
    save(schedule);
    assert_string_equal(read_all(*state, "s.yaml").items[i].kernel, names[i]);
    const char *json = yaml_print_json(*state, schedule_yaml(*state, &schedule));
    assert_string_equal(document_text(*state, document_from(*state, json), "kernel"), names[i]);
  }
  assert_contains(read_file(*state, "s.yaml"), "kernel: \"no\"\nfingerprint: \"1234567890e12345\"");
}

static bool stays_if_locked(void *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  assert_true(descriptor >= 0);
  bool locked = flock(descriptor, LOCK_EX | LOCK_NB) != 0;
  close(descriptor);
  return locked;
}

static void test_no_writer_comes_between_the_decision_and_the_save(void **state) {
  save(schedule_for(*state, "n=1", "parallel loop=i"));
  const char *before = read_file(*state, "s.yaml");
  Schedule slower = schedule_for(*state, "n=1", "reverse loop=i");
  Diagnostic diagnostic;
  assert_ok(schedule_save("s.yaml", &slower, stays_if_locked, "s.yaml", &diagnostic), &diagnostic);
  assert_string_equal(read_file(*state, "s.yaml"), before);
}

static void test_writers_at_once_all_keep_their_results(void **state) {
  enum { WRITERS = 4, EACH = 5 };
  for (int writer = 0; writer < WRITERS; writer++)
    if (fork() == 0) {
      for (int i = 0; i < EACH; i++)
        save(schedule_for(*state, arena_format(*state, "n=%d", writer * EACH + i), "parallel loop=i"));
      _exit(0);
    }
  while (wait(NULL) > 0)
    continue;
  assert_int_equal(read_all(*state, "s.yaml").count, WRITERS * EACH);
}

static Subject subject_for(Arena *arena, const char *settings) {
  return (Subject){"gemm", "0123456789abcdef", FP_FMA, settings_from(arena, settings), {0}};
}

/* Opens the journal, adds an entry with this time and closes it. Returns its notice. */
static const char *add_entry(Arena *arena, bool resume, double seconds) {
  Arena *own = arena_create();
  Diagnostic diagnostic;
  const char *notice = "";
  Subject subject = subject_for(arena, "n=1");
  Journal *journal = journal_open(own, "j", &subject, resume, &notice, &diagnostic);
  assert_ok(journal, &diagnostic);
  Entry entry = {{.cpu = "znver4"},      steps_from(arena, "tile loops=i sizes=8"), OUTCOME_OK, 1, seconds, 7,
                 .message = "two\nlines"};
  assert_ok(journal_append(journal, entry_print(arena, &entry), &diagnostic), &diagnostic);
  notice = arena_format(arena, "%s", notice);
  arena_destroy(own);
  return notice;
}

static void add_seconds(void *total, const Entry *entry) {
  assert_string_equal(entry->message, "two\nlines");
  assert_int_equal(entry->code, 7);
  *(double *)total += entry->seconds;
}

static double total_seconds(Arena *arena, const char *path) {
  double total = 0;
  Diagnostic diagnostic;
  assert_ok(journal_read(arena, path, &(Subject){0}, add_seconds, &total, &diagnostic), &diagnostic);
  return total;
}

static void test_a_journal_survives_a_cut_at_any_byte(void **state) {
  add_entry(*state, false, 1);
  add_entry(*state, true, 2);
  const char *whole = read_file(*state, "j");
  assert_int_equal(count_occurrences(whole, "\n"), 3);
  for (int size = 0; size < (int)strlen(whole); size += 7) {
    const char *cut = arena_format(*state, "%.*s", size, whole);
    write_file("j", cut);
    add_entry(*state, true, 4);
    assert_true(total_seconds(*state, "j") == (count_occurrences(cut, "\n") == 2 ? 5 : 4));
  }
}

static void test_a_failed_write_spoils_no_later_entry(void **state) {
  add_entry(*state, false, 1);
  const char *text = read_file(*state, "j"), *line = strchr(text, '\n') + 1, *notice = NULL;
  Diagnostic diagnostic;
  Subject subject = subject_for(*state, "n=1");
  Journal *journal = journal_open(*state, "j", &subject, true, &notice, &diagnostic);
  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){strlen(text) + 20, usual.rlim_max});
  bool appended = journal_append(journal, line, &diagnostic);
  setrlimit(RLIMIT_FSIZE, &usual);
  assert_false(appended);
  assert_ok(journal_append(journal, line, &diagnostic), &diagnostic);
  assert_true(total_seconds(*state, "j") == 2);
}

static void test_a_malformed_entry_is_refused_with_its_line(void **state) {
  static const char *const cases[][2] = {
      {"--- {at: soon, outcome: ok}", "'at' must be a number, not 'soon'"},
      {"--- {at: 1, outcome: okay}", "'outcome' cannot be 'okay'"},
      {"--- {at: [", "this is not valid YAML"},
      {"--- {at: 1}", "an entry needs an 'outcome'"},
  };
  add_entry(*state, false, 1);
  const char *sound = read_file(*state, "j");
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_file("j", arena_format(*state, "%s%s\n", sound, cases[i][0]));
    Diagnostic diagnostic = {0};
    assert_false(journal_read(*state, "j", &(Subject){0}, add_seconds, &(double){0}, &diagnostic));
    assert_diagnostic(&diagnostic, FAILURE_INPUT, "j:3:1: error: cannot read this journal");
    assert_contains(diagnostic.message, cases[i][1]);
  }
}

static void test_an_earlier_journal_is_kept(void **state) {
  add_entry(*state, false, 1);
  assert_contains(add_entry(*state, false, 2), "j.1");
  assert_contains(add_entry(*state, false, 4), "j.2");
  assert_true(total_seconds(*state, "j.1") == 1 && total_seconds(*state, "j.2") == 2 &&
              total_seconds(*state, "j") == 4);

  Diagnostic diagnostic;
  const char *notice = NULL;
  Subject subject = subject_for(*state, "n=1");
  assert_ok(journal_open(*state, "j", &subject, true, &notice, &diagnostic), &diagnostic);
  assert_contains(add_entry(*state, false, 8), "another run is writing j");
  assert_true(total_seconds(*state, "j") == 4 && total_seconds(*state, "j.3") == 8);
}

static void test_only_the_same_subject_resumes(void **state) {
  add_entry(*state, false, 1);
  Diagnostic diagnostic;
  const char *notice = NULL;
  Subject subject = subject_for(*state, "n=2");
  assert_null(journal_open(*state, "j", &subject, true, &notice, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "--set n=1, not n=2");
  const Subject others[] = {{"syrk", subject.fingerprint, FP_FMA, subject.set, {0}},
                            {"gemm", "another", FP_FMA, subject.set, {0}},
                            {"gemm", subject.fingerprint, FP_FMA, settings_from(*state, "n=1"), subject.set}};
  static const char *const differences[] = {"'gemm', not 'syrk'", "has changed", "other --input"};
  for (int i = 0; i < COUNT_OF(others); i++) {
    Arena *own = arena_create();
    write_file("copy", read_file(own, "j"));
    assert_null(journal_open(own, "copy", &others[i], true, &notice, &diagnostic));
    assert_diagnostic(&diagnostic, FAILURE_INPUT, differences[i]);
    arena_destroy(own);
  }
  write_file("notes", "my notes");
  assert_null(journal_open(*state, "notes", &subject, false, &notice, &diagnostic));
  assert_diagnostic(&diagnostic, FAILURE_INPUT, "not a journal");
  assert_string_equal(read_file(*state, "notes"), "my notes");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(test_every_style_reads_the_same),
      FOLDER_TEST(test_bad_files_are_located_and_left_alone),
      FOLDER_TEST(test_saving_replaces_only_its_own_document),
      FOLDER_TEST(test_text_stays_text),
      FOLDER_TEST(test_no_writer_comes_between_the_decision_and_the_save),
      FOLDER_TEST(test_writers_at_once_all_keep_their_results),
      FOLDER_TEST(test_a_journal_survives_a_cut_at_any_byte),
      FOLDER_TEST(test_a_failed_write_spoils_no_later_entry),
      FOLDER_TEST(test_a_malformed_entry_is_refused_with_its_line),
      FOLDER_TEST(test_an_earlier_journal_is_kept),
      FOLDER_TEST(test_only_the_same_subject_resumes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
