/* How a worker scales its times. Its leader and its lab are scripts, linked in place of the real ones. */
#include "tests/support/support.h"
#include "tuner/cluster/crew.h"
#include "tuner/lab/baseline.h"

enum { CANDIDATES = 2 };

/* The leader's best takes 1 s there. */
typedef struct {
  double yardstick[2], candidates[CANDIDATES]; /* their times here, in turn */
  int calibrations, ordered, timed, reported;
  bool busy;
  double reports[CANDIDATES];
} Script;

volatile sig_atomic_t stop_requested;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
bool post_has(Post *post, LetterKind kind) {
  return kind == LETTER_END && ((Script *)post)->reported == CANDIDATES;
}

int post_receive(Post *post, Arena *arena, LetterKind kind, void *head, size_t size, Parcel *parcel) {
  Script *script = (Script *)post;
  if (kind != LETTER_ORDER || script->ordered > CANDIDATES)
    return -1;
  Job job = {script->ordered++ ? script->ordered : YARDSTICK, steps_encode(arena, steps_from(arena, "licm")),
             .effort.best = 1};
  *parcel = job_pack(arena, job, (CodeList){0}, &(int){0});
  return 0;
}

void post_send(Post *post, int to, LetterKind kind, const void *head, size_t size, Parcel parcel) {
  Script *script = (Script *)post;
  Reply reply;
  reply_unpack(parcel, &reply);
  if (reply.ticket != HEARTBEAT)
    script->reports[script->reported++] = reply.result.timing.seconds;
}

Lab *lab_open(Arena *arena, const LabOptions *options, Diagnostic *diagnostic) {
  return (Lab *)options->problem;
}
bool baseline_measure(Lab *lab, double budget, Baseline *baseline, Diagnostic *diagnostic) {
  *baseline = (Baseline){.result.timing.seconds = 10};
  return true;
}
int lab_capacity(const Lab *lab) {
  return 1;
}
bool lab_is_closed(const Lab *lab) {
  return ((const Script *)lab)->reported == CANDIDATES;
}
int lab_pending(const Lab *lab) {
  return ((const Script *)lab)->busy;
}
bool lab_has_room(const Lab *lab) {
  return !lab_pending(lab);
}
void lab_know(Lab *lab, uint64_t code) {}
void lab_submit(Lab *lab, Job job) {
  ((Script *)lab)->busy = true;
}

bool lab_collect(Lab *lab, Effort effort, double patience, Reply *reply) {
  Script *script = (Script *)lab;
  if (!script->busy)
    return false;
  script->busy = false;
  *reply = (Reply){.result.timing.seconds = script->candidates[script->timed++]};
  return true;
}

bool lab_perform(Lab *lab, Action action, StepList steps, Effort effort, Result *result) {
  Script *script = (Script *)lab;
  assert_true(script->calibrations < COUNT_OF(script->yardstick));
  *result = (Result){.timing.seconds = script->yardstick[script->calibrations++]};
  return true;
}
// NOLINTEND(misc-unused-parameters)
#pragma GCC diagnostic pop

static Script served(Script script) {
  worker_serve((Post *)&script, 0,
               (LabOptions){.deadline = clock_seconds() + 1000, .problem = (const Problem *)&script});
  return script;
}

static void test_a_slow_spell_during_calibration_flatters_no_result(void **state) {
  (void)state;
  Script script = served((Script){.yardstick = {2, 1}, .candidates = {1.25, 1.5}});
  assert_true(script.reports[0] == 1.25 && script.reports[1] == 1.5);
}

static void test_a_slow_node_still_reports_its_winners(void **state) {
  (void)state;
  Script script = served((Script){.yardstick = {2, 2}, .candidates = {1.5, 3}});
  assert_true(script.reports[0] == 0.75 && script.reports[1] == 1.5);
}

static void test_other_results_cost_no_calibration(void **state) {
  (void)state;
  Script script = served((Script){.yardstick = {2}, .candidates = {2.5, 0.5}});
  assert_true(script.calibrations == 1 && script.reports[0] == 1.25 && script.reports[1] == 0.25);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_slow_spell_during_calibration_flatters_no_result),
      cmocka_unit_test(test_a_slow_node_still_reports_its_winners),
      cmocka_unit_test(test_other_results_cost_no_calibration),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
