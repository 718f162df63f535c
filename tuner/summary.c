#include "tuner/summary.h"

#include "ir/text.h"
#include "transforms/explain.h"
#include "tuner/console.h"
#include "tuner/lab/work.h"

#include <math.h>
#include <string.h>

enum { STEP_LINES = 14 }; /* so that the summary fits in 24 lines */

const char *summary_rates(Arena *arena, const Prepared *prepared, const Argument *shapes, double seconds) {
  double flops = kernel_flops(prepared, shapes), bytes = workload_bytes(prepared->canonical, shapes);
  return arena_format(arena, "%s%.4g GB/s",
                      flops > 0 ? arena_format(arena, "%.4g GFLOP/s, ", flops / seconds / 1e9) : "",
                      bytes / seconds / 1e9);
}

static void append_time(Text *text, const Tuning *tuning, const char *name, const Contender *contender,
                        bool estimated) {
  Timing timing = contender->result.timing;
  const char *spread = estimated          ? "(estimated)"
                       : timing.runs > 2  ? arena_format(text->arena, "(spread %.0f%%)", 100 * timing.spread)
                       : timing.runs == 2 ? "(two runs)"
                                          : "(one run)";
  text_append(text, "  %-9s %9s %-13s %s\n", name, seconds_text(timing.seconds).text, spread,
              summary_rates(text->arena, tuning->problem.prepared, tuning->problem.arguments, timing.seconds));
}

static void append_steps(Text *text, const Tuning *tuning) {
  StepList steps = tuning->best.steps;
  if (steps.count == 0)
    text_append(text, "  %-9s none: %s\n", "steps",
                tuning->trials || !strings_equal(tuning->ending, "budget")
                    ? "nothing beat the baseline"
                    : "no candidate was tried in time; raise --budget");
  int shown = steps.count > STEP_LINES ? STEP_LINES - 1 : steps.count;
  for (int i = 0; i < shown; i++)
    text_append(text, "  %-9s %s\n", i ? "" : "steps", step_print(text->arena, steps.items[i]));
  if (shown < steps.count)
    text_append(text, "  %-9s and %d more\n", "", steps.count - shown);
}

static const char *verification(Arena *arena, const Tuning *tuning) {
  int small_sizes = tuning->best.result.small_sizes;
  if (tuning->baseline_estimated && tuning->best.steps.count == 0)
    return "it is the baseline";
  return arena_format(arena, "%s %s%s%s", tuning->exact ? "the same bits as" : "within rounding of",
                      tuning->baseline_estimated ? "a first candidate, which matched the baseline at reduced sizes"
                                                 : "the baseline",
                      small_sizes ? arena_format(arena, ", and the interpreter at %d small sizes", small_sizes) : "",
                      tuning->tamed ? " (on random data made diagonally dominant or scaled)" : "");
}

static void append_search(Text *text, const Tuning *tuning) {
  static const char *const labels[OUTCOME_COUNT] = {"timed",   "stopped as slow", "repeated code",
                                                    "refused", "FAILED",          "WRONG"};
  StringList parts = {0};
  for (int i = 0; i < OUTCOME_COUNT; i++)
    if (tuning->outcomes[i])
      PUSH(text->arena, &parts, arena_format(text->arena, "%d %s", tuning->outcomes[i], labels[i]));
  text_append(text, "  %-9s %d candidate%s%s; %.1f s%s%s%s\n", "searched", tuning->trials,
              tuning->trials == 1 ? "" : "s", tuning->options->resume ? " in all" : "", clock_seconds() - tuning->start,
              parts.count ? " for " : "", strings_join(text->arena, parts, ", "),
              strings_equal(tuning->ending, "signal")  ? "; ended by a signal"
              : strings_equal(tuning->ending, "space") ? "; that is the whole space"
                                                       : "");
}

static const char *shell_word(Arena *arena, const char *word) {
  if (!word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./=,:")])
    return word;
  Text quoted = {.arena = arena};
  for (; *word; word++)
    text_append(&quoted, *word == '\'' ? "'\\'%c" : "%c", *word);
  return arena_format(arena, "'%s'", text_string(&quoted));
}

/* The kernel's file, and the options without which another command would read it differently. */
static const char *kernel_words(Arena *arena, const Options *options) {
  Text text = {.arena = arena};
  text_append(&text, "%s", shell_word(arena, options->kernel));
  if (options->function)
    text_append(&text, " --function %s", shell_word(arena, options->function));
  FOR_EACH (flag, options->c_flags)
    text_append(&text, " %s", strings_equal(flag, "-include") ? "--include" : shell_word(arena, flag));
  FOR_EACH (link, options->links)
    text_append(&text, " --link %s", shell_word(arena, link));
  return text_string(&text);
}

/* Without --fp, `apply` takes the strictest mode in the file. */
static bool file_has_stricter_mode(Arena *arena, const Tuning *tuning) {
  ScheduleList schedules = {0};
  Diagnostic ignored;
  schedules_read(arena, tuning->store->schedule_path, &schedules, &ignored);
  FOR_EACH (other, schedules)
    if (other.has_fp && other.fp < tuning->schedule.fp)
      return true;
  return false;
}

static const char *apply_command(Arena *arena, const Tuning *tuning) {
  const Schedule *schedule = &tuning->schedule;
  Text text = {.arena = arena};
  text_append(&text, "tune apply %s %s", kernel_words(arena, tuning->options),
              shell_word(arena, tuning->store->schedule_path));
  if (file_has_stricter_mode(arena, tuning))
    text_append(&text, " --fp %s", fp_names[schedule->fp]);
  if (schedule->target.gpu)
    text_append(&text, schedule->target.resident ? " --resident" : " --target cuda");
  text_append(&text, " -o %s", shell_word(arena, arena_format(arena, "%s.o", schedule->kernel)));
  return text_string(&text);
}

/* Whether neither threads nor vectors were of use. */
static bool stayed_serial(const Tuning *tuning) {
  static const char *names[] = {"parallel", "vectorize", "wavefront", "offload"};
  FOR_EACH (step, tuning->best.steps)
    if (strings_find((StringList){names, COUNT_OF(names), 0}, step->type->name) >= 0)
      return false;
  return true;
}

static double speedup(const Tuning *tuning) {
  return tuning->baseline.result.timing.seconds / tuning->best.result.timing.seconds;
}

/* How many times faster the GPU's best is than the CPU's, with its copies. */
static double gpu_advantage(const Tuning *tuning) {
  return seconds_of(&tuning->cpu->best) / seconds_of(&tuning->best);
}

const char *summary_gpu_times(Arena *arena, const Result *result) {
  GpuTimes times = result->gpu;
  if (times.kernel_seconds + times.copy_seconds == 0)
    return NULL;
  return arena_format(arena, "kernels %s, copies %s", seconds_text(times.kernel_seconds).text,
                      times.copy_seconds > 0 ? seconds_text(times.copy_seconds).text : "none");
}

void summary_put_gpu_times(Arena *arena, Yaml *map, const Result *result) {
  if (!summary_gpu_times(arena, result))
    return;
  yaml_put(arena, map, "kernel_seconds", yaml_real(arena, result->gpu.kernel_seconds));
  yaml_put(arena, map, "copy_seconds", yaml_real(arena, result->gpu.copy_seconds));
}

const char *summary_text(Arena *arena, const Tuning *tuning) {
  const Schedule *schedule = &tuning->schedule;
  Text text = {.arena = arena};
  text_append(&text, "%s(%s) on %s, --fp %s\n", schedule->kernel, settings_print(arena, schedule->set),
              target_print(arena, schedule->target), fp_names[schedule->fp]);
  append_time(&text, tuning, "baseline", &tuning->baseline, tuning->baseline_estimated);
  append_time(&text, tuning, "best", &tuning->best, tuning->baseline_estimated && tuning->best.steps.count == 0);
  if (summary_gpu_times(arena, &tuning->best.result))
    text_append(&text, "  %-9s %s\n", "of which", summary_gpu_times(arena, &tuning->best.result));
  text_append(&text, "  %-9s %8.2fx%s\n", "speed-up", speedup(tuning),
              tuning->kept_earlier ? " by the earlier schedule, which nothing beat" : "");
  if (tuning->cpu)
    text_append(&text, "  %-9s the %s, by %.2fx with the copies counted\n", "faster",
                gpu_advantage(tuning) > 1 ? "GPU" : "CPU", fmax(gpu_advantage(tuning), 1 / gpu_advantage(tuning)));
  append_steps(&text, tuning);
  if (tuning->best.steps.count > 0)
    text_append(&text, "  %-9s %s\n", "verified", verification(arena, tuning));
  append_search(&text, tuning);
  text_append(&text, "  %-9s %s, with the journal %s\n", "saved in", tuning->store->schedule_path,
              tuning->store->journal_path);
  if (stayed_serial(tuning))
    text_append(&text, "  %-9s 'tune explain %s' says what each loop allows, and what would free it\n", "hint",
                kernel_words(arena, tuning->options));
  text_append(&text, "  %-9s %s\n", "next", apply_command(arena, tuning));
  return text_string(&text);
}

void summary_put_result(Arena *arena, Yaml *map, const Result *result) {
  yaml_put(arena, map, "seconds", yaml_real(arena, result->timing.seconds));
  summary_put_gpu_times(arena, map, result);
  yaml_put(arena, map, "spread", yaml_real(arena, result->timing.spread));
  yaml_put(arena, map, "runs", yaml_integer(arena, result->timing.runs));
  Yaml *counters = yaml_new(arena, YAML_MAP);
  for (int i = 0; result->timing.runs > 0 && i < COUNTER_COUNT; i++)
    if (!isnan(result->counts[i]))
      yaml_put(arena, counters, counter_names[i], yaml_real(arena, result->counts[i]));
  yaml_put(arena, map, "counters", counters->keys.count ? counters : NULL);
}

static Yaml *contender_yaml(Arena *arena, const Tuning *tuning, const Contender *contender) {
  const Problem *problem = &tuning->problem;
  double seconds = contender->result.timing.seconds;
  Yaml *map = yaml_new(arena, YAML_MAP);
  summary_put_result(arena, map, &contender->result);
  yaml_put(arena, map, "estimated", yaml_bool(arena, tuning->baseline_estimated && contender->steps.count == 0));
  yaml_put(arena, map, "gflops", yaml_real(arena, kernel_flops(problem->prepared, problem->arguments) / seconds / 1e9));
  yaml_put(arena, map, "gbytes_per_second",
           yaml_real(arena, workload_bytes(problem->prepared->canonical, problem->arguments) / seconds / 1e9));
  return map;
}

static Yaml *restored_yaml(Arena *arena, const Function *kernel) {
  Yaml *names = yaml_new(arena, YAML_LIST);
  const Role *roles = roles_find(arena, kernel, false);
  FOR_EACH (parameter, kernel->parameters)
    if (roles[parameter_index].updated)
      PUSH(arena, &names->items, yaml_text(arena, parameter->name));
  return names;
}

Yaml *summary_yaml(Arena *arena, const Tuning *tuning) {
  const Schedule *schedule = &tuning->schedule;
  Yaml *root = yaml_new(arena, YAML_MAP), *outcomes = yaml_new(arena, YAML_MAP);
  for (int i = 0; i < OUTCOME_COUNT; i++)
    yaml_put(arena, outcomes, outcome_names[i], yaml_integer(arena, tuning->outcomes[i]));
  yaml_put(arena, root, "kernel", yaml_text(arena, schedule->kernel));
  yaml_put(arena, root, "target", target_yaml(arena, schedule->target));
  yaml_put(arena, root, "fp", yaml_text(arena, fp_names[schedule->fp]));
  yaml_put(arena, root, "set", settings_yaml(arena, schedule->set));
  yaml_put(arena, root, "baseline", contender_yaml(arena, tuning, &tuning->baseline));
  yaml_put(arena, root, "best", contender_yaml(arena, tuning, &tuning->best));
  yaml_put(arena, root, "speedup", yaml_real(arena, speedup(tuning)));
  yaml_put(arena, root, "faster", tuning->cpu ? yaml_text(arena, gpu_advantage(tuning) > 1 ? "cuda" : "cpu") : NULL);
  yaml_put(arena, root, "steps", yaml_steps(arena, tuning->best.steps));
  yaml_put(arena, root, "kept_earlier", yaml_bool(arena, tuning->kept_earlier));
  yaml_put(arena, root, "verified", yaml_text(arena, verification(arena, tuning)));
  yaml_put(arena, root, "restored", restored_yaml(arena, tuning->problem.prepared->canonical));
  yaml_put(arena, root, "trials", yaml_integer(arena, tuning->trials));
  yaml_put(arena, root, "seats", yaml_integer(arena, tuning->seats));
  yaml_put(arena, root, "outcomes", outcomes);
  yaml_put(arena, root, "elapsed_seconds", yaml_real(arena, clock_seconds() - tuning->start));
  yaml_put(arena, root, "ended_by", yaml_text(arena, tuning->ending));
  yaml_put(arena, root, "schedule", yaml_text(arena, tuning->store->schedule_path));
  yaml_put(arena, root, "journal", yaml_text(arena, tuning->store->journal_path));
  yaml_put(arena, root, "next", yaml_text(arena, apply_command(arena, tuning)));
  return root;
}

static Yaml *nest_yaml(Arena *arena, const Nest *nest) {
  enum { MOST_BYTES = 100000 };
  return nest ? yaml_text(arena, arena_format(arena, "%.*s", MOST_BYTES, nest_explain(arena, nest))) : NULL;
}

Entry summary_entry(Arena *arena, const Tuning *tuning) {
  const Prepared *prepared = tuning->problem.prepared;
  Diagnostic ignored;
  Yaml *summary = summary_yaml(arena, tuning);
  bool doubles = false;
  FOR_EACH (parameter, prepared->source->parameters)
    doubles = doubles || (parameter->extents.count > 0 && parameter->type.scalar == SCALAR_F64);
  yaml_put(arena, summary, "precision", yaml_text(arena, doubles ? "f64" : "f32"));
  yaml_put(arena, summary, "nest_before", nest_yaml(arena, prepared->nest));
  /* Applying the steps again can take longer than a signal allows. */
  if (!stop_requested)
    yaml_put(arena, summary, "nest_after",
             nest_yaml(arena, pipeline_schedule(arena, prepared, tuning->best.steps, &ignored)));
  return (Entry){.target = tuning->schedule.target,
                 .at = tuning->resumed_at + clock_seconds() - tuning->start,
                 .summary = summary};
}
