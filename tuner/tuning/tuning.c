#include "tuner/tuning/tuning.h"

#include "ir/text.h"
#include "tuner/console.h"
#include "tuner/lab/baseline.h"
#include "tuner/summary.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static double budget(const Tuning *tuning) {
  return tuning->end - tuning->start;
}
static bool has_reference(const Tuning *tuning) {
  return lab_workload(tuning->lab)->reference->exists;
}

void tuning_tick(void *context) {
  Tuning *tuning = context;
  store_poll(tuning->store);
  double now = clock_seconds(), best = seconds_of(&tuning->best), baseline = seconds_of(&tuning->baseline);
  if (now < tuning->shown_at + (console_is_terminal() ? 0.1 : fmax(budget(tuning) / 10, 5)))
    return;
  tuning->shown_at = now;
  char line[200];
  int length = snprintf(line, sizeof line, "%s: %.0f s left, ", tuning->schedule.kernel, fmax(tuning->end - now, 0));
  size_t used = length < (int)sizeof line ? (size_t)length : sizeof line - 1;
  if (isinf(baseline))
    snprintf(line + used, sizeof line - used, "timing the baseline");
  else
    snprintf(line + used, sizeof line - used, "%d candidates tried, best %s (%.1fx)", tuning->trials,
             seconds_text(best).text, baseline / best);
  console_progress(tuning->options, line);
}

bool result_is_bug(const Result *result) {
  return result->outcome == OUTCOME_WRONG ||
         (result->outcome == OUTCOME_FAILED && result->signal != SIGPROF &&
          (result->diagnostic.failure == FAILURE_INTERNAL || result->diagnostic.failure == FAILURE_MEASUREMENT));
}

static void announce(const Tuning *tuning, const char *steps, const Result *result) {
  enum { MOST_WARNINGS = 3 };
  if (result_is_bug(result) && tuning->outcomes[result->outcome] < MOST_WARNINGS)
    console_warn(tuning->options,
                 "A CANDIDATE %s: %s.\n  It is discarded, and the search goes on. This is a bug in tune: please report "
                 "it, with the kernel and these steps.\n  steps: %s",
                 result->outcome == OUTCOME_WRONG ? "GAVE A WRONG RESULT" : "FAILED", result->diagnostic.message,
                 steps);
  if (tuning->options->verbose)
    console_detail(tuning->options, "%5d %6.2f s %-7s %9s %s %s", tuning->trials, clock_seconds() - tuning->start,
                   outcome_names[result->outcome],
                   isfinite(result->timing.seconds) ? seconds_text(result->timing.seconds).text : "", steps,
                   result->diagnostic.message);
}

static void know_code(Tuning *tuning, uint64_t code, double seconds) {
  *(double *)table_enter(&tuning->codes, code) = seconds;
  lab_know(tuning->lab, code);
  crew_know(tuning->crew, code);
}

static Entry entry_of(const Tuning *tuning, const char *steps, const Result *result) {
  return (Entry){.target = tuning->schedule.target,
                 .encoded = steps,
                 .outcome = result->outcome,
                 .at = tuning->resumed_at + clock_seconds() - tuning->start,
                 .seconds = result->timing.seconds,
                 .code = result->code,
                 .message = result->outcome > OUTCOME_SAME ? result->diagnostic.message : NULL};
}

bool tuning_record(Tuning *tuning, const char *steps, const Result *result, Diagnostic *diagnostic) {
  announce(tuning, steps, result);
  Entry entry = entry_of(tuning, steps, result);
  if (result->code && result->outcome != OUTCOME_SAME)
    know_code(tuning, result->code, entry.seconds);
  tuning->outcomes[result->outcome] += !strings_equal(steps, NO_STEPS);
  return store_append(tuning->store, &entry, diagnostic);
}

bool tuning_save(const Tuning *tuning, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  Yaml *measured = yaml_new(arena, YAML_MAP);
  yaml_put(arena, measured, "seconds", yaml_real(arena, seconds_of(&tuning->best)));
  summary_put_gpu_times(arena, measured, &tuning->best.result);
  yaml_put(arena, measured, "baseline_seconds", yaml_real(arena, seconds_of(&tuning->baseline)));
  yaml_put(arena, measured, "baseline_estimated", tuning->baseline_estimated ? yaml_bool(arena, true) : NULL);
  yaml_put(arena, measured, "trials", yaml_integer(arena, tuning->trials));
  Schedule schedule = tuning->schedule;
  schedule.steps = tuning->best.steps;
  schedule.floors = tuning->best.floors;
  schedule.measured = measured;
  bool saved = store_save(tuning->store, &schedule, diagnostic);
  arena_destroy(arena);
  return saved;
}

static bool measure_baseline(Tuning *tuning, Diagnostic *diagnostic) {
  Baseline baseline;
  if (!baseline_measure(tuning->lab, budget(tuning), &baseline, diagnostic))
    return false;
  tuning->best = tuning->baseline = (Contender){.result = baseline.result};
  tuning->baseline_estimated = baseline.estimated;
  if (!tuning->gpu.name) {
    search_remember(tuning->search, (StepList){0}, seconds_of(&tuning->baseline));
    tuning_set_best(tuning, &tuning->baseline, false);
  }
  return lab_check_reference(tuning->lab, diagnostic) && tuning_record(tuning, NO_STEPS, &baseline.result, diagnostic);
}

void tuning_set_best(Tuning *tuning, const Contender *contender, bool is_earlier) {
  tuning->best = *contender;
  tuning->kept_earlier = is_earlier;
  crew_set_yardstick(tuning->crew, contender->steps, seconds_of(contender));
}

static bool find_earlier(Tuning *tuning, Diagnostic *diagnostic) {
  ScheduleList schedules = {0};
  const char *path = tuning->store->schedule_copy;
  if (access(path, F_OK) == 0 && !schedules_read(tuning->arena, path, &schedules, diagnostic))
    return false;
  FOR_EACH (schedule, schedules)
    if (!tuning->has_earlier && schedule.steps.count > 0 && schedules_same_purpose(&schedule, &tuning->schedule)) {
      tuning->has_earlier = true;
      tuning->earlier = (Contender){schedule.steps, {.timing.seconds = INFINITY}, schedule.floors};
    }
  return true;
}

/* The schedule that the file already has is the one to beat. Until it is timed, nothing may replace it. */
static bool measure_earlier(Tuning *tuning, Diagnostic *diagnostic) {
  Result *result = &tuning->earlier.result;
  Effort effort = baseline_effort(budget(tuning), 4 * seconds_of(&tuning->baseline) + 1);
  if (!lab_perform(tuning->lab, ACTION_TIME, tuning->earlier.steps, effort, result))
    return baseline_fail_to_fit(tuning->lab, seconds_of(&tuning->baseline), diagnostic);
  if (result->outcome == OUTCOME_FAILED && result->diagnostic.failure != FAILURE_INPUT && !result_is_bug(result))
    return lab_fail(tuning->lab, tuning->earlier.steps, result, diagnostic);
  if (result->outcome > OUTCOME_SLOW)
    console_note(tuning->options, "the schedule in %s no longer works, and will be replaced: %s",
                 tuning->store->schedule_path, result->diagnostic.message);
  if (!(tuning->has_earlier = result->outcome == OUTCOME_OK))
    return true;
  tuning_set_best(tuning, &tuning->earlier, true);
  search_remember(tuning->search, tuning->earlier.steps, result->timing.seconds);
  know_code(tuning, result->code, result->timing.seconds);
  return true;
}

/* The journal keeps it too, for a user who wants it back once it is replaced. */
static bool record_earlier(Tuning *tuning, Diagnostic *diagnostic) {
  const Result *result = &tuning->earlier.result;
  if (tuning->earlier.steps.count == 0 || tuning->earlier_is_recorded || result->outcome > OUTCOME_SLOW)
    return true;
  Entry entry = entry_of(tuning, steps_encode(tuning->arena, tuning->earlier.steps), result);
  return store_append(tuning->store, &entry, diagnostic);
}

static bool has_earlier_steps(const Tuning *tuning, const Entry *entry) {
  Arena *arena = arena_create();
  bool same = strings_equal(steps_encode(arena, entry->steps), steps_encode(arena, tuning->earlier.steps));
  arena_destroy(arena);
  return same;
}

static void remember(void *context, const Entry *entry) {
  Tuning *tuning = context;
  tuning->resumed_at = fmax(tuning->resumed_at, entry->at);
  if (entry->steps.count == 0 || !targets_equal(entry->target, tuning->schedule.target))
    return;
  tuning->trials++;
  tuning->earlier_is_recorded |=
      entry->code ? entry->code == tuning->earlier.result.code : has_earlier_steps(tuning, entry);
  search_remember(tuning->search, entry->steps, entry->seconds);
  if (entry->code && entry->outcome != OUTCOME_SAME)
    know_code(tuning, entry->code, entry->seconds);
  if (entry->outcome != OUTCOME_OK || !shortlist_admits(&tuning->finalists, entry->seconds))
    return;
  Contender contender = {.result = {.timing.seconds = entry->seconds, .code = entry->code}};
  FOR_EACH (step, entry->steps)
    PUSH(tuning->arena, &contender.steps, step_copy(tuning->arena, step));
  shortlist_add(&tuning->finalists, &contender);
}

static void judge_reference(Tuning *tuning) {
  const Workload *workload = lab_workload(tuning->lab);
  tuning->tamed = workload->reference->tamed;
  tuning->exact = true;
  for (int i = 0; i < workload->kernel->parameters.count; i++)
    tuning->exact = tuning->exact && workload->reference->tolerances[i] == 0;
}

static bool run_stages(Tuning *tuning, Diagnostic *diagnostic) {
  Subject subject;
  if (!measure_baseline(tuning, diagnostic) || !find_earlier(tuning, diagnostic) ||
      (tuning->has_earlier && !measure_earlier(tuning, diagnostic)) ||
      (tuning->options->resume &&
       !journal_read(tuning->arena, tuning->store->journal_copy, &subject, remember, tuning, diagnostic)) ||
      !record_earlier(tuning, diagnostic) || !tuning_explore(tuning, diagnostic))
    return false;
  if (tuning->gpu.name && tuning->best.steps.count == 0)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "no candidate ran on the GPU%s%s",
                *tuning->trouble.message ? ": " : " in time; raise --budget", tuning->trouble.message);
  /* No candidate finished, so the empty schedule stands, unless the budget gave none a chance. */
  if (!has_reference(tuning))
    return tuning->outcomes[OUTCOME_SLOW] > 0 && 3 * seconds_of(&tuning->baseline) < budget(tuning)
               ? tuning_save(tuning, diagnostic)
               : baseline_fail_to_fit(tuning->lab, seconds_of(&tuning->baseline), diagnostic);
  if (tuning->baseline_estimated && !lab_check_reference(tuning->lab, diagnostic))
    return false;
  judge_reference(tuning);
  if (tuning->finalists.count > 0 && !final_race(tuning, diagnostic))
    return false;
  floors_measure(tuning);
  return tuning_save(tuning, diagnostic);
}

LabOptions tuning_lab_options(const Tuning *tuning) {
  return (LabOptions){tuning->options,
                      tuning->kernel,
                      tuning->problem.prepared,
                      tuning->options->settings,
                      .threads = tuning->problem.machine.threads,
                      .runners = tuning->runners,
                      .deadline = tuning->end,
                      .gpu = tuning->gpu,
                      .problem = &tuning->problem};
}

static bool is_out_of_time(void *context) {
  const Tuning *tuning = context;
  return tuning->lab ? lab_is_closed(tuning->lab) : stop_requested || clock_seconds() >= tuning->end;
}

static bool must_stop_counting(void *deadline) {
  return stop_requested || clock_seconds() >= *(const double *)deadline;
}

/* The size only informs, so counting gets a tenth of the time that is left. */
static void announce_space(const Tuning *tuning) {
  double now = clock_seconds(), deadline = now + (tuning->end - now) / 10;
  SpaceSize size = search_count(tuning->search, must_stop_counting, &deadline);
  if (size.exact)
    console_note(tuning->options, "the space holds %.0f candidates", size.candidates);
  else if (size.candidates > 0)
    console_note(tuning->options, "the space holds about %.2g candidates", size.candidates);
  else
    console_note(tuning->options, "there is no time to count the space");
}

bool tuning_run(Arena *arena, Tuning *tuning, Diagnostic *diagnostic) {
  const Options *options = tuning->options;
  tuning->arena = arena;
  tuning->baseline = tuning->best = (Contender){.result.timing.seconds = INFINITY};
  tuning->shown_at = tuning->start;
  tuning->codes = (Table){.arena = arena, .value_bytes = sizeof(double)};
  tuning->problem.out_of_time = is_out_of_time;
  tuning->problem.context = tuning;
  if (!(tuning->search = search_create(arena, &tuning->problem, diagnostic)))
    return false;
  if (options->strategy == STRATEGY_EXHAUSTIVE)
    announce_space(tuning);
  tuning->crew = crew_create(arena, tuning->alone ? NULL : tuning->store->post, options);
  LabOptions lab = tuning_lab_options(tuning);
  lab.tick = tuning_tick;
  lab.context = tuning;
  Arena *lab_arena = arena_create();
  bool tuned = (tuning->lab = lab_open(lab_arena, &lab, diagnostic)) && run_stages(tuning, diagnostic);
  arena_destroy(lab_arena);
  tuning->lab = NULL;
  console_progress(options, "");
  return tuned;
}
