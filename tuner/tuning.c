#include "tuner/tuning.h"

#include "ir/text.h"
#include "tuner/baseline.h"
#include "tuner/console.h"
#include "tuner/summary.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* The share of the budget that one candidate's repeated runs may take. */
static const double repeat_share = 0.02;
/* Before the race, a candidate must be this much faster to displace the baseline or an earlier schedule. */
static const double search_margin = 1.05;
/* A worker's result must be this much faster than the best to be timed again at once. */
static const double challenge_margin = 1.02;
enum { CHALLENGE = -1 }; /* the challenger's ticket */

static double budget(const Tuning *tuning) {
  return tuning->end - tuning->start;
}
static bool has_reference(const Tuning *tuning) {
  return lab_workload(tuning->lab)->reference->exists;
}

static void tick(void *context) {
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

static const char *steps_line(Arena *arena, StepList steps) {
  StringList lines = {0};
  FOR_EACH (step, steps)
    PUSH(arena, &lines, step_print(arena, step));
  return arena_format(arena, "[%s]", strings_join(arena, lines, ", "));
}

bool result_is_bug(const Result *result) {
  return result->outcome == OUTCOME_WRONG ||
         (result->outcome == OUTCOME_FAILED && result->signal != SIGPROF &&
          (result->diagnostic.failure == FAILURE_INTERNAL || result->diagnostic.failure == FAILURE_MEASUREMENT));
}

static void announce(const Tuning *tuning, const Contender *contender) {
  enum { MOST_WARNINGS = 3 };
  const Result *result = &contender->result;
  Arena *arena = arena_create();
  if (result_is_bug(result) && tuning->outcomes[result->outcome] < MOST_WARNINGS)
    console_warn(tuning->options,
                 "A CANDIDATE %s: %s.\n  It is discarded, and the search goes on. This is a bug in tune: please report "
                 "it, with the kernel and these steps.\n  steps: %s",
                 result->outcome == OUTCOME_WRONG ? "GAVE A WRONG RESULT" : "FAILED", result->diagnostic.message,
                 steps_line(arena, contender->steps));
  if (tuning->options->verbose)
    console_detail(tuning->options, "%5d %6.2f s %-7s %9s %s %s", tuning->trials, clock_seconds() - tuning->start,
                   outcome_names[result->outcome],
                   isfinite(seconds_of(contender)) ? seconds_text(seconds_of(contender)).text : "",
                   steps_line(arena, contender->steps), result->diagnostic.message);
  arena_destroy(arena);
}

static void know_code(Tuning *tuning, uint64_t code, double seconds) {
  PUSH(tuning->arena, &tuning->codes, (CodeTime){code, seconds});
  lab_know(tuning->lab, code);
  crew_know(tuning->crew, code);
}

bool tuning_record(Tuning *tuning, const Contender *contender, Diagnostic *diagnostic) {
  const Result *result = &contender->result;
  announce(tuning, contender);
  Entry entry = {.target = tuning->schedule.target,
                 .steps = contender->steps,
                 .outcome = result->outcome,
                 .at = tuning->resumed_at + clock_seconds() - tuning->start,
                 .seconds = seconds_of(contender),
                 .code = result->code,
                 .message = result->outcome > OUTCOME_SAME ? result->diagnostic.message : NULL};
  if (result->code && result->outcome != OUTCOME_SAME)
    know_code(tuning, result->code, entry.seconds);
  tuning->outcomes[result->outcome] += contender->steps.count > 0;
  return store_append(tuning->store, &entry, diagnostic);
}

static bool save(const Tuning *tuning, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  Yaml *measured = yaml_new(arena, YAML_MAP);
  yaml_put(arena, measured, "seconds", yaml_real(arena, seconds_of(&tuning->best)));
  summary_put_gpu_times(arena, measured, &tuning->best.result);
  yaml_put(arena, measured, "baseline_seconds", yaml_real(arena, seconds_of(&tuning->baseline)));
  yaml_put(arena, measured, "baseline_estimated", tuning->baseline_estimated ? yaml_bool(arena, true) : NULL);
  yaml_put(arena, measured, "trials", yaml_integer(arena, tuning->trials));
  Schedule schedule = tuning->schedule;
  schedule.steps = tuning->best.steps;
  schedule.measured = measured;
  bool saved = store_save(tuning->store, &schedule, diagnostic);
  arena_destroy(arena);
  return saved;
}

static bool measure_baseline(Tuning *tuning, Diagnostic *diagnostic) {
  Baseline baseline;
  if (!baseline_measure(tuning->lab, budget(tuning), &baseline, diagnostic))
    return false;
  tuning->best = tuning->baseline = (Contender){{0}, baseline.result};
  tuning->baseline_estimated = baseline.estimated;
  if (!tuning->gpu.name)
    search_remember(tuning->search, (StepList){0}, seconds_of(&tuning->baseline));
  return tuning_record(tuning, &tuning->baseline, diagnostic) && lab_check_reference(tuning->lab, diagnostic);
}

static void set_best(Tuning *tuning, Contender contender, bool is_earlier) {
  tuning->best = contender;
  tuning->kept_earlier = is_earlier;
  crew_set_yardstick(tuning->crew, contender.steps, seconds_of(&contender));
}

static bool find_earlier(Tuning *tuning, Diagnostic *diagnostic) {
  ScheduleList schedules = {0};
  const char *path = tuning->store->schedule_copy;
  if (access(path, F_OK) == 0 && !schedules_read(tuning->arena, path, &schedules, diagnostic))
    return false;
  FOR_EACH (schedule, schedules)
    if (!tuning->has_earlier && schedule.steps.count > 0 && schedules_same_purpose(&schedule, &tuning->schedule)) {
      tuning->has_earlier = true;
      tuning->earlier = (Contender){schedule.steps, {.timing.seconds = INFINITY}};
    }
  return true;
}

/* The schedule that the file already has is the one to beat. Until it is timed, nothing may replace it. */
static bool measure_earlier(Tuning *tuning, Diagnostic *diagnostic) {
  Result *result = &tuning->earlier.result;
  Effort effort = baseline_effort(budget(tuning), 4 * seconds_of(&tuning->baseline) + 1);
  if (!lab_perform(tuning->lab, ACTION_TIME, tuning->earlier.steps, effort, result))
    return baseline_fail_to_fit(tuning->lab, seconds_of(&tuning->baseline), diagnostic);
  if (result->outcome == OUTCOME_FAILED && !result_is_bug(result))
    return lab_fail(tuning->lab, tuning->earlier.steps, result, diagnostic);
  if (result->outcome > OUTCOME_SLOW)
    console_note(tuning->options, "the schedule in %s no longer works, and will be replaced: %s",
                 tuning->store->schedule_path, result->diagnostic.message);
  if (!(tuning->has_earlier = result->outcome == OUTCOME_OK))
    return true;
  set_best(tuning, tuning->earlier, true);
  search_remember(tuning->search, tuning->earlier.steps, result->timing.seconds);
  know_code(tuning, result->code, result->timing.seconds);
  return true;
}

static void remember(void *context, const Entry *entry) {
  Tuning *tuning = context;
  tuning->resumed_at = fmax(tuning->resumed_at, entry->at);
  if (entry->steps.count == 0 || !targets_equal(entry->target, tuning->schedule.target))
    return;
  tuning->trials++;
  search_remember(tuning->search, entry->steps, entry->seconds);
  if (entry->code && entry->outcome != OUTCOME_SAME)
    know_code(tuning, entry->code, entry->seconds);
  if (entry->outcome != OUTCOME_OK || !final_would_add(tuning, entry->seconds))
    return;
  Contender contender = {{0}, {.timing.seconds = entry->seconds, .code = entry->code}};
  FOR_EACH (step, entry->steps)
    PUSH(tuning->arena, &contender.steps, step_copy(tuning->arena, step));
  final_add(tuning, contender);
}

static double time_to_beat(const Tuning *tuning) {
  if (tuning->gpu.name)
    return tuning->best.steps.count > 0 ? seconds_of(&tuning->best) : INFINITY;
  return fmin(seconds_of(&tuning->best), seconds_of(&tuning->baseline));
}

static Effort search_effort(const Tuning *tuning) {
  /* Stopping a run costs a new runner, so a short one may as well finish. */
  double best = time_to_beat(tuning);
  /* A new runner takes about a second to open a GPU. */
  double limit = tuning->gpu.name ? 3 * fmin(best, seconds_of(&tuning->baseline)) + 1 : 3 * best + 0.06;
  return (Effort){.limit = limit,
                  .compile_limit = fmax(0.05 * budget(tuning), 2),
                  .seconds = repeat_share * budget(tuning),
                  .best = best};
}

static bool would_lead(const Tuning *tuning, const Contender *contender) {
  bool defended = tuning->kept_earlier || tuning->best.steps.count == 0;
  return seconds_of(contender) * (defended ? search_margin : 1) < time_to_beat(tuning);
}

/* For a time taken here. */
static bool consider(Tuning *tuning, Contender contender, Diagnostic *diagnostic) {
  final_add(tuning, contender);
  if (!would_lead(tuning, &contender))
    return true;
  set_best(tuning, contender, false);
  return save(tuning, diagnostic);
}

static bool take_result(Tuning *tuning, int ticket, Result result, bool remote, Diagnostic *diagnostic) {
  if (result.outcome == OUTCOME_SAME)
    FOR_EACH (known, tuning->codes)
      if (known.code == result.code)
        result.timing.seconds = known.seconds;
  const Candidate *candidate = tuning->proposed.items[ticket];
  Contender contender = {candidate->steps, result};
  tuning->trials++;
  if (!tuning_record(tuning, &contender, diagnostic))
    return false;
  search_report(tuning->search, candidate, seconds_of(&contender));
  if (result.outcome > OUTCOME_SAME)
    tuning->trouble = result.diagnostic;
  if (result.outcome != OUTCOME_OK)
    return true;
  if (!remote)
    return consider(tuning, contender, diagnostic);
  /* Another machine's noise must not pick the winner. A near tie can wait for the race. */
  if (seconds_of(&contender) * challenge_margin < time_to_beat(tuning))
    PUSH(tuning->arena, &tuning->challengers, contender);
  else
    final_add(tuning, contender);
  return true;
}

static bool take_challenge(Tuning *tuning, Result result, Diagnostic *diagnostic) {
  Contender contender = {tuning->challenger.steps, result};
  tuning->challenger = (Contender){0};
  if (result.outcome == OUTCOME_OK)
    return consider(tuning, contender, diagnostic);
  return !result_is_bug(&result) || tuning_record(tuning, &contender, diagnostic);
}

/* Starts timing the fastest challenger here. Those that no longer claim the lead need no second opinion. */
static void submit_challenger(Tuning *tuning) {
  while (tuning->challengers.count > 0 && tuning->challenger.steps.count == 0 && lab_has_room(tuning->lab)) {
    Contender *fastest = tuning->challengers.items;
    for (Contender *other = fastest; other <= &LAST(tuning->challengers); other++)
      fastest = seconds_of(other) < seconds_of(fastest) ? other : fastest;
    Contender contender = *fastest;
    *fastest = tuning->challengers.items[--tuning->challengers.count];
    Effort effort = search_effort(tuning);
    effort.again = true;
    if (would_lead(tuning, &contender))
      lab_submit(tuning->lab, CHALLENGE, (tuning->challenger = contender).steps, effort);
    else
      final_add(tuning, contender);
  }
}

static bool next_ticket(Tuning *tuning, int *ticket) {
  if (crew_reclaim(tuning->crew, ticket))
    return true;
  bool allowed = !tuning->options->trials || tuning->proposed.count < tuning->options->trials;
  const Candidate *candidate = allowed ? search_propose(tuning->search) : NULL;
  *ticket = tuning->proposed.count;
  if (candidate)
    PUSH(tuning->arena, &tuning->proposed, candidate);
  return candidate != NULL;
}

/* Workers come first: timing here holds up the search, so a leader that they keep busy leaves it to them.
 * Returns whether there was anything to hand out. */
static bool submit_candidate(Tuning *tuning) {
  int ticket = 0;
  bool remote = crew_has_room(tuning->crew);
  if ((!remote && !lab_has_room(tuning->lab)) || !next_ticket(tuning, &ticket))
    return false;
  if (remote)
    crew_submit(tuning->crew, ticket, tuning->proposed.items[ticket]->steps, search_effort(tuning));
  else
    lab_submit(tuning->lab, ticket, tuning->proposed.items[ticket]->steps, search_effort(tuning));
  return true;
}

/* One round of the search's loop. `*idle` says that nothing is out, and nothing more can be proposed. */
static bool advance(Tuning *tuning, bool *idle, Diagnostic *diagnostic) {
  int ticket = 0;
  Result result;
  tick(tuning);
  while (crew_collect(tuning->crew, &ticket, &result))
    if (!take_result(tuning, ticket, result, true, diagnostic))
      return false;
  submit_challenger(tuning);
  bool submitted = submit_candidate(tuning);
  *idle = !submitted && !lab_is_closed(tuning->lab) && lab_pending(tuning->lab) + crew_pending(tuning->crew) == 0;
  /* The other runners get their work first, unless a challenger is kept waiting by that. */
  if (*idle || (submitted && tuning->challenger.steps.count == 0))
    return true;
  double patience = submitted ? 0 : tuning->store->post ? 0.002 : INFINITY;
  if (!lab_collect(tuning->lab, search_effort(tuning), patience, &ticket, &result))
    return true;
  return ticket == CHALLENGE ? take_challenge(tuning, result, diagnostic)
                             : take_result(tuning, ticket, result, false, diagnostic);
}

static bool explore(Tuning *tuning, Diagnostic *diagnostic) {
  bool idle = false;
  while (!idle && !lab_is_closed(tuning->lab)) {
    if (!advance(tuning, &idle, diagnostic))
      return false;
    lab_set_deadline(tuning->lab, tuning->end - final_seconds(tuning));
  }
  crew_dismiss(tuning->crew);
  tuning->seats = 1 + crew_size(tuning->crew);
  FOR_EACH (challenger, tuning->challengers)
    final_add(tuning, challenger);
  if (tuning->challenger.steps.count > 0)
    final_add(tuning, tuning->challenger);
  bool counted_out = tuning->options->trials && tuning->proposed.count == tuning->options->trials;
  tuning->ending = stop_requested ? "signal" : !idle ? "budget" : counted_out ? "trials" : "space";
  return true;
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
      !explore(tuning, diagnostic))
    return false;
  if (tuning->gpu.name && tuning->best.steps.count == 0)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "no candidate ran on the GPU%s%s",
                *tuning->trouble.message ? ": " : " in time; raise --budget", tuning->trouble.message);
  if (!has_reference(tuning))
    return baseline_fail_to_fit(tuning->lab, seconds_of(&tuning->baseline), diagnostic);
  if (tuning->baseline_estimated && !lab_check_reference(tuning->lab, diagnostic))
    return false;
  judge_reference(tuning);
  return (tuning->finalist_count == 0 || final_race(tuning, diagnostic)) && save(tuning, diagnostic);
}

LabOptions tuning_lab_options(const Tuning *tuning) {
  return (LabOptions){tuning->options,
                      tuning->kernel,
                      tuning->problem.prepared,
                      tuning->options->settings,
                      .threads = tuning->problem.machine.threads,
                      .runners = tuning->runners,
                      .deadline = tuning->end,
                      .gpu = tuning->gpu};
}

static bool is_out_of_time(void *context) {
  const Tuning *tuning = context;
  return tuning->lab ? lab_is_closed(tuning->lab) : stop_requested || clock_seconds() >= tuning->end;
}

bool tuning_run(Arena *arena, Tuning *tuning, Diagnostic *diagnostic) {
  const Options *options = tuning->options;
  tuning->arena = arena;
  tuning->baseline = tuning->best = (Contender){.result.timing.seconds = INFINITY};
  tuning->shown_at = tuning->start;
  tuning->problem.out_of_time = is_out_of_time;
  tuning->problem.context = tuning;
  if (!(tuning->search = search_create(arena, &tuning->problem, diagnostic)))
    return false;
  if (options->strategy == STRATEGY_EXHAUSTIVE)
    console_note(options,
                 search_size_is_exact(tuning->search) ? "the space holds %.0f candidates"
                                                      : "the space holds about %.2g candidates",
                 search_space_size(tuning->search));
  tuning->crew = crew_create(arena, tuning->alone ? NULL : tuning->store->post, options);
  LabOptions lab = tuning_lab_options(tuning);
  lab.tick = tick;
  lab.context = tuning;
  Arena *lab_arena = arena_create();
  bool tuned = (tuning->lab = lab_open(lab_arena, &lab, diagnostic)) && run_stages(tuning, diagnostic);
  arena_destroy(lab_arena);
  tuning->lab = NULL;
  console_progress(options, "");
  return tuned;
}
