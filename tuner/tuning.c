#include "tuner/tuning.h"

#include "ir/text.h"
#include "tuner/console.h"
#include "tuner/race.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* Shares of the budget. */
static const double baseline_share = 0.1, race_share = 0.12, repeat_share = 0.02;
/* To displace the baseline or an earlier schedule, a candidate must be this much faster: in the race, and before it. */
static const double race_margin = 1.01, search_margin = 1.05;

static double budget(const Tuning *tuning) {
  return tuning->end - tuning->start;
}
static double seconds_of(const Contender *contender) {
  return contender->result.timing.seconds;
}
static bool has_reference(const Tuning *tuning) {
  return lab_workload(tuning->lab)->reference->exists;
}

static int tried(const Tuning *tuning) {
  int count = 0;
  for (int i = 0; i < OUTCOME_COUNT; i++)
    count += tuning->outcomes[i];
  return count;
}

static void show_progress(void *context) {
  Tuning *tuning = context;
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

static bool is_bug(const Result *result) {
  return result->outcome == OUTCOME_WRONG ||
         (result->outcome == OUTCOME_FAILED && result->signal != SIGPROF &&
          (result->diagnostic.failure == FAILURE_INTERNAL || result->diagnostic.failure == FAILURE_MEASUREMENT));
}

static void announce(const Tuning *tuning, const Contender *contender) {
  enum { MOST_WARNINGS = 3 };
  const Result *result = &contender->result;
  Arena *arena = arena_create();
  if (is_bug(result) && tuning->outcomes[result->outcome] < MOST_WARNINGS)
    console_warn("A CANDIDATE %s: %s.\n  It is discarded, and the search goes on. This is a bug in tune: please report "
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

static bool record(Tuning *tuning, const Contender *contender, Diagnostic *diagnostic) {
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
    PUSH(tuning->arena, &tuning->codes, (CodeTime){result->code, entry.seconds});
  return journal_append(tuning->journal, &entry, diagnostic);
}

static bool save(const Tuning *tuning, Diagnostic *diagnostic) {
  Arena *arena = arena_create();
  Yaml *measured = yaml_new(arena, YAML_MAP);
  yaml_put(arena, measured, "seconds", yaml_real(arena, seconds_of(&tuning->best)));
  yaml_put(arena, measured, "baseline_seconds", yaml_real(arena, seconds_of(&tuning->baseline)));
  yaml_put(arena, measured, "baseline_estimated", tuning->baseline_estimated ? yaml_bool(arena, true) : NULL);
  yaml_put(arena, measured, "trials", yaml_integer(arena, tuning->trials));
  Schedule schedule = tuning->schedule;
  schedule.steps = tuning->best.steps;
  schedule.measured = measured;
  bool saved = schedule_save(tuning->path, &schedule, diagnostic);
  arena_destroy(arena);
  return saved;
}

static bool is_finalist(const Tuning *tuning, double seconds) {
  return tuning->finalist_count < MAX_FINALISTS || seconds < seconds_of(&tuning->finalists[MAX_FINALISTS - 1]);
}

static void add_finalist(Tuning *tuning, Contender contender) {
  int place = tuning->finalist_count < MAX_FINALISTS ? tuning->finalist_count++ : MAX_FINALISTS - 1;
  for (; place > 0 && seconds_of(&contender) < seconds_of(&tuning->finalists[place - 1]); place--)
    tuning->finalists[place] = tuning->finalists[place - 1];
  tuning->finalists[place] = contender;
}

static Effort thorough_effort(const Tuning *tuning, double limit) {
  return (Effort){.limit = limit,
                  .compile_limit = INFINITY,
                  .seconds = fmin(repeat_share * budget(tuning), 0.1),
                  .best = INFINITY,
                  .keep = true};
}

static bool fail_to_fit(const Tuning *tuning, Diagnostic *diagnostic) {
  if (stop_requested)
    return fail(diagnostic, FAILURE_MEASUREMENT, NOWHERE, "stopped before anything was measured");
  double baseline = seconds_of(&tuning->baseline);
  return fail(diagnostic, FAILURE_INPUT, tuning->kernel->function->location,
              "not even one run of '%s' fits in a budget of %s%s; raise --budget, or choose smaller sizes with --set",
              tuning->schedule.kernel, seconds_text(tuning->options->budget).text,
              isfinite(baseline) ? arena_format(tuning->arena, " (it takes about %s)", seconds_text(baseline).text)
                                 : "");
}

/* From about `seconds` at reduced sizes. INFINITY if they cannot be reduced. */
static double estimate_baseline(Tuning *tuning, double seconds) {
  Effort effort = thorough_effort(tuning, fmax(2 * baseline_share * budget(tuning), 1));
  effort.seconds = seconds;
  Result result;
  bool estimated = lab_perform(tuning->lab, ACTION_ESTIMATE, (StepList){0}, effort, &result);
  return estimated && result.outcome == OUTCOME_OK ? result.timing.seconds : INFINITY;
}

/* A baseline that would take more than its share is only estimated, unless nothing else could give a reference. */
static bool measure_baseline(Tuning *tuning, Diagnostic *diagnostic) {
  double share = tuning->blind_limit = fmax(baseline_share * budget(tuning), 0.05);
  double work = kernel_work(tuning->problem.prepared, tuning->problem.arguments);
  double estimate = work * 20e-9 > share ? estimate_baseline(tuning, 0) : INFINITY;
  if (!lab_check_accesses(tuning->lab, share, diagnostic))
    return false;
  Result result = {.outcome = OUTCOME_SLOW};
  Effort effort = thorough_effort(tuning, isfinite(estimate) ? share : INFINITY);
  if ((isinf(estimate) || estimate < share) && !lab_perform(tuning->lab, ACTION_TIME, (StepList){0}, effort, &result))
    return fail_to_fit(tuning, diagnostic);
  if (result.outcome > OUTCOME_SLOW)
    return lab_fail(tuning->lab, (StepList){0}, &result, diagnostic);
  if ((tuning->baseline_estimated = result.outcome == OUTCOME_SLOW)) {
    double better = estimate_baseline(tuning, 0.005 * budget(tuning));
    result.timing.seconds = fmax(result.timing.seconds, isfinite(better) ? better : estimate);
  }
  tuning->best = tuning->baseline = (Contender){{0}, result};
  search_remember(tuning->search, (StepList){0}, result.timing.seconds);
  if (result.code)
    lab_know(tuning->lab, result.code);
  return record(tuning, &tuning->baseline, diagnostic);
}

static bool find_earlier(Tuning *tuning, Diagnostic *diagnostic) {
  ScheduleList schedules = {0};
  if (access(tuning->path, F_OK) == 0 && !schedules_read(tuning->arena, tuning->path, &schedules, diagnostic))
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
  Effort effort = thorough_effort(tuning, 4 * seconds_of(&tuning->baseline) + 1);
  if (!lab_perform(tuning->lab, ACTION_TIME, tuning->earlier.steps, effort, result))
    return fail_to_fit(tuning, diagnostic);
  if (result->outcome == OUTCOME_FAILED && !is_bug(result))
    return lab_fail(tuning->lab, tuning->earlier.steps, result, diagnostic);
  if (result->outcome > OUTCOME_SLOW)
    console_note(tuning->options, "the schedule in %s no longer works, and will be replaced: %s", tuning->path,
                 result->diagnostic.message);
  if (!(tuning->has_earlier = result->outcome == OUTCOME_OK))
    return true;
  tuning->best = tuning->earlier;
  tuning->kept_earlier = true;
  search_remember(tuning->search, tuning->earlier.steps, result->timing.seconds);
  lab_know(tuning->lab, result->code);
  PUSH(tuning->arena, &tuning->codes, (CodeTime){result->code, result->timing.seconds});
  return true;
}

static void remember(void *context, const Entry *entry) {
  Tuning *tuning = context;
  tuning->resumed_at = fmax(tuning->resumed_at, entry->at);
  if (entry->steps.count == 0 || !targets_equal(entry->target, tuning->schedule.target))
    return;
  tuning->trials++;
  search_remember(tuning->search, entry->steps, entry->seconds);
  if (entry->code && entry->outcome != OUTCOME_SAME) {
    lab_know(tuning->lab, entry->code);
    PUSH(tuning->arena, &tuning->codes, (CodeTime){entry->code, entry->seconds});
  }
  if (entry->outcome != OUTCOME_OK || !is_finalist(tuning, entry->seconds))
    return;
  Contender contender = {{0}, {.timing.seconds = entry->seconds, .code = entry->code}};
  FOR_EACH (step, entry->steps)
    PUSH(tuning->arena, &contender.steps, step_copy(tuning->arena, step));
  add_finalist(tuning, contender);
}

static Effort search_effort(const Tuning *tuning) {
  /* Stopping a run costs a new runner, so a short one may as well finish. */
  double best = fmin(seconds_of(&tuning->best), seconds_of(&tuning->baseline)), limit = 3 * best + 0.06;
  return (Effort){.limit = has_reference(tuning) ? limit : tuning->blind_limit,
                  .compile_limit = fmax(0.05 * budget(tuning), 2),
                  .seconds = repeat_share * budget(tuning),
                  .best = best};
}

static bool take_result(Tuning *tuning, const Candidate *candidate, Result result, Diagnostic *diagnostic) {
  if (result.outcome == OUTCOME_SAME)
    FOR_EACH (known, tuning->codes)
      if (known.code == result.code)
        result.timing.seconds = known.seconds;
  if (result.outcome == OUTCOME_SLOW && !has_reference(tuning))
    tuning->blind_limit *= 1.5;
  Contender contender = {candidate->steps, result};
  double seconds = seconds_of(&contender);
  tuning->trials++;
  if (!record(tuning, &contender, diagnostic))
    return false;
  tuning->outcomes[result.outcome]++;
  search_report(tuning->search, candidate, seconds);
  if (result.outcome != OUTCOME_OK)
    return true;
  if (is_finalist(tuning, seconds))
    add_finalist(tuning, contender);
  bool defended = tuning->kept_earlier || tuning->best.steps.count == 0;
  if (seconds * (defended ? search_margin : 1) >= fmin(seconds_of(&tuning->best), seconds_of(&tuning->baseline)))
    return true;
  tuning->best = contender;
  tuning->kept_earlier = false;
  return save(tuning, diagnostic);
}

/* Enough for some tens of rounds, if the budget allows. */
static double race_seconds(const Tuning *tuning) {
  double turn = 1.3 * seconds_of(&tuning->best) + 0.006;
  return tuning->finalist_count == 0 ? 0 : fmin(race_share * budget(tuning), 0.5 + 30 * MAX_FINALISTS * turn);
}

static void submit_candidates(Tuning *tuning) {
  int64_t most = tuning->options->trials ? tuning->options->trials : INT32_MAX;
  while (tuning->proposed.count < most && lab_has_room(tuning->lab) && !lab_is_closed(tuning->lab)) {
    const Candidate *candidate = search_propose(tuning->search);
    if (!candidate)
      return;
    lab_submit(tuning->lab, tuning->proposed.count, candidate->steps, search_effort(tuning));
    PUSH(tuning->arena, &tuning->proposed, candidate);
  }
}

static bool explore(Tuning *tuning, Diagnostic *diagnostic) {
  for (;;) {
    lab_set_deadline(tuning->lab, tuning->end - race_seconds(tuning));
    submit_candidates(tuning);
    if (lab_is_closed(tuning->lab) || lab_pending(tuning->lab) == 0)
      break;
    int ticket = 0;
    Result result;
    if (lab_collect(tuning->lab, search_effort(tuning), INFINITY, &ticket, &result) &&
        !take_result(tuning, tuning->proposed.items[ticket], result, diagnostic))
      return false;
    show_progress(tuning);
  }
  tuning->ending = stop_requested                                                        ? "signal"
                   : tuning->options->trials && tried(tuning) >= tuning->options->trials ? "trials"
                   : lab_is_closed(tuning->lab)                                          ? "budget"
                                                                                         : "space";
  return true;
}

typedef LIST(Entrant) EntrantList;

/* The index of the entrant with the contender's code. */
static int enter(Arena *arena, EntrantList *entrants, const Contender *contender) {
  FOR_EACH (entrant, *entrants)
    if (entrant.result.code == contender->result.code)
      return entrant_index;
  PUSH(arena, entrants, (Entrant){.steps = contender->steps, .result.code = contender->result.code});
  return entrants->count - 1;
}

/* Among those with fresh times, which the best so far has if the race has gone anywhere. */
static void crown(Tuning *tuning, EntrantList entrants, int baseline, int earlier) {
  double least = INFINITY;
  if (baseline < 0)
    least = seconds_of(&tuning->baseline) / race_margin;
  tuning->best = tuning->baseline;
  tuning->kept_earlier = false;
  FOR_EACH (entrant, entrants) {
    bool defends = entrant_index == baseline || entrant_index == earlier;
    double seconds = entrant.result.timing.seconds / (defends ? race_margin : 1);
    if (entrant_finished(&entrant) && seconds < least) {
      least = seconds;
      tuning->best = (Contender){entrant.steps, entrant.result};
      tuning->kept_earlier = entrant_index == earlier;
    }
  }
}

/* The search favours whoever was timed in a quiet moment, so the fastest few are timed afresh, side by side. */
static bool hold_race(Tuning *tuning, Diagnostic *diagnostic) {
  Arena *arena = tuning->arena;
  double seconds = fmin(race_seconds(tuning), tuning->end - clock_seconds()), best = seconds_of(&tuning->best);
  EntrantList entrants = {0};
  enter(arena, &entrants, &tuning->best);
  int earlier = tuning->has_earlier ? enter(arena, &entrants, &tuning->earlier) : -1, baseline = -1;
  if (!tuning->baseline_estimated && seconds_of(&tuning->baseline) < fmax(1.5 * best, seconds / 20))
    baseline = enter(arena, &entrants, &tuning->baseline);
  int required = entrants.count;
  for (int i = 0; i < tuning->finalist_count && 3 * entrants.count * best < seconds; i++)
    if (seconds_of(&tuning->finalists[i]) < 1.25 * best)
      enter(arena, &entrants, &tuning->finalists[i]);
  lab_set_deadline(tuning->lab, tuning->end);
  race_run(tuning->lab, entrants.items, entrants.count, (RaceOptions){.seconds = seconds});
  /* One cold turn each says less than the search's own times do. */
  bool conclusive = true;
  FOR_EACH (entrant, entrants) {
    if (entrant.result.outcome == OUTCOME_OK) {
      conclusive = conclusive && (entrant_index >= required || entrant.round_count >= 2);
      entrants.items[entrant_index].round_count = entrant.round_count >= 2 ? entrant.round_count : 0;
    } else if (!is_bug(&entrant.result)) {
      conclusive = conclusive && entrant_index >= required;
    } else {
      if (!record(tuning, &(Contender){entrant.steps, entrant.result}, diagnostic))
        return false;
      tuning->outcomes[entrant.result.outcome]++;
    }
  }
  if (conclusive && baseline >= 0 && entrant_finished(&entrants.items[baseline]))
    tuning->baseline.result = entrants.items[baseline].result;
  if (conclusive || is_bug(&entrants.items[0].result))
    crown(tuning, entrants, baseline, earlier);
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
  if (!measure_baseline(tuning, diagnostic) || !lab_check_reference(tuning->lab, diagnostic) ||
      !find_earlier(tuning, diagnostic) || (tuning->has_earlier && !measure_earlier(tuning, diagnostic)) ||
      (tuning->options->resume &&
       !journal_read(tuning->arena, journal_path(tuning->journal), &subject, remember, tuning, diagnostic)) ||
      !explore(tuning, diagnostic))
    return false;
  if (!has_reference(tuning))
    return fail_to_fit(tuning, diagnostic);
  if (tuning->baseline_estimated && !lab_check_reference(tuning->lab, diagnostic))
    return false;
  judge_reference(tuning);
  return (tuning->finalist_count == 0 || hold_race(tuning, diagnostic)) && save(tuning, diagnostic);
}

bool tuning_run(Arena *arena, Tuning *tuning, Diagnostic *diagnostic) {
  const Options *options = tuning->options;
  tuning->arena = arena;
  tuning->baseline = tuning->best = (Contender){.result.timing.seconds = INFINITY};
  tuning->shown_at = tuning->start;
  if (!(tuning->search = search_create(arena, &tuning->problem, diagnostic)))
    return false;
  if (options->strategy == STRATEGY_EXHAUSTIVE)
    console_note(options,
                 search_size_is_exact(tuning->search) ? "the space holds %.0f candidates"
                                                      : "the space holds about %.2g candidates",
                 search_space_size(tuning->search));
  LabOptions lab = lab_options(options, tuning->kernel, tuning->problem.prepared, options->settings);
  lab.threads = tuning->problem.machine.threads;
  lab.deadline = tuning->end;
  lab.tick = show_progress;
  lab.context = tuning;
  Arena *lab_arena = arena_create();
  bool tuned = (tuning->lab = lab_open(lab_arena, &lab, diagnostic)) && run_stages(tuning, diagnostic);
  arena_destroy(lab_arena);
  tuning->lab = NULL;
  console_progress(options, "");
  return tuned;
}
