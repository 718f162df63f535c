/* `tune bench`: the baseline and some schedules, timed in turns. */
#include "ir/text.h"
#include "tuner/commands.h"
#include "tuner/console.h"
#include "tuner/lab/race.h"
#include "tuner/session.h"
#include "tuner/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *entrant_name(const Options *options, int index) {
  return index ? options->schedules.items[index - 1] : "baseline";
}

static void print_bench_json(Arena *arena, const Session *session, const Entrant *entrants, int count) {
  Yaml *root = yaml_new(arena, YAML_MAP), *results = yaml_new(arena, YAML_LIST);
  for (int i = 0; i < count; i++) {
    Yaml *result = yaml_new(arena, YAML_MAP);
    yaml_put(arena, result, "name", yaml_text(arena, entrant_name(session->options, i)));
    summary_put_result(arena, result, &entrants[i].result);
    yaml_put(arena, result, "speedup",
             yaml_real(arena, entrants[0].result.timing.seconds / entrants[i].result.timing.seconds));
    PUSH(arena, &results->items, result);
  }
  yaml_put(arena, root, "kernel", yaml_text(arena, session->kernel->function->name));
  yaml_put(arena, root, "threads", yaml_integer(arena, session->lab.threads));
  yaml_put(arena, root, "fp", yaml_text(arena, fp_names[session->kernel->fp]));
  yaml_put(arena, root, "results", results);
  fputs(yaml_print_json(arena, root), stdout);
}

static void print_bench(Arena *arena, const Session *session, const Argument *shapes, const Entrant *entrants,
                        int count) {
  const Function *kernel = session->kernel->function;
  int width = 0;
  for (int i = 0; i < count; i++)
    width = (int)fmax(width, (double)strlen(entrant_name(session->options, i)));
  printf("%s(%s) on %s, %d thread%s, --fp %s\n", kernel->name,
         settings_print(arena, kernel_recorded_settings(arena, kernel, session->lab.settings, shapes)),
         session->host.name, session->lab.threads, session->lab.threads == 1 ? "" : "s", fp_names[session->kernel->fp]);
  printf("  %-*s %9s %7s %9s %8s\n", width, "", "time", "spread", "speed-up", "runs");
  for (int i = 0; i < count; i++) {
    Timing timing = entrants[i].result.timing;
    printf("  %-*s %9s %6.1f%% %8.2fx %8" PRId64 "  %s\n", width, entrant_name(session->options, i),
           seconds_text(timing.seconds).text, 100 * timing.spread, entrants[0].result.timing.seconds / timing.seconds,
           timing.runs, summary_rates(arena, session->prepared, shapes, timing.seconds));
    if (summary_gpu_times(arena, &entrants[i].result))
      printf("  %-*s %s\n", width, "", summary_gpu_times(arena, &entrants[i].result));
  }
  for (int i = 0; i < count; i++) {
    StringList counts = {0};
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
      if (!isnan(entrants[i].result.counts[counter]))
        PUSH(arena, &counts,
             arena_format(arena, "%s %.3g", counter_names[counter], entrants[i].result.counts[counter]));
    if (i == 0)
      puts(counts.count ? "PAPI counters, for one run:" : "No counters: PAPI is absent, or finds none here.");
    if (counts.count)
      printf("  %-*s %s\n", width, entrant_name(session->options, i), strings_join(arena, counts, ", "));
  }
}

/* Each file's own view of the kernel. All run in the strictest of their modes, so that their results compare. */
static bool load_entrants(Arena *arena, const Options *options, KernelList *views, Diagnostic *diagnostic) {
  Kernel *first = kernel_load(arena, options, diagnostic);
  if (!first)
    return false;
  PUSH(arena, views, first);
  for (int i = 1; i < options->schedules.count; i++) {
    KernelList one = {0};
    PUSH(arena, &one, CLONE(arena, Kernel, first));
    one.items[0]->schedules = (ScheduleList){0};
    if (!kernels_adopt(arena, options, options->schedules.items[i], &one, diagnostic))
      return false;
    first->fp = one.items[0]->fp < first->fp ? one.items[0]->fp : first->fp;
    PUSH(arena, views, one.items[0]);
  }
  return true;
}

/* A size comes from the first schedule that has it: one that was written by hand may have none. */
static void settle_sizes(Arena *arena, Session *session, KernelList views) {
  SettingList *settings = &session->lab.settings;
  FOR_EACH (view, views) {
    const Schedule *schedule = session_choose_schedule(arena, session->options, view, &session->host);
    SettingList offered = kernel_settings(arena, session->options, view, schedule);
    FOR_EACH (setting, offered)
      if (!settings_find(*settings, setting.name))
        PUSH(arena, settings, setting);
  }
}

bool command_bench(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  double start = clock_seconds();
  KernelList views = {0};
  if (!load_entrants(arena, options, &views, diagnostic))
    return false;
  Session session = {.options = options, .kernel = views.items[0]};
  if (!session_open(arena, &session, diagnostic))
    return false;
  settle_sizes(arena, &session, views);
  int count = 1 + options->schedules.count;
  Entrant *entrants = NEW_ARRAY(arena, Entrant, count);
  for (int i = 0; i < count; i++) {
    const Function *realised = NULL;
    entrants[i].stays = true;
    if (i > 0 && !session_choose_steps(arena, &session, views.items[i - 1], &entrants[i].steps, &realised, diagnostic))
      return false;
  }
  session.lab.deadline = start + options->budget;
  Lab *lab = lab_open(arena, &session.lab, diagnostic);
  if (!lab || !lab_check_accesses(lab, options->budget / 4, diagnostic))
    return false;
  race_run(lab, entrants, count,
           (RaceOptions){.seconds = 1.0 * count, .end = INFINITY, .least_rounds = 5, .count = true});
  for (int i = 0; i < count; i++) {
    if (entrants[i].result.outcome != OUTCOME_OK)
      return lab_fail(lab, entrants[i].steps, &entrants[i].result, diagnostic);
    if (!entrant_finished(&entrants[i]))
      return fail(diagnostic, FAILURE_INPUT, session.kernel->function->location,
                  "one run of each does not fit in a budget of %s; raise --budget, or choose smaller sizes with --set",
                  seconds_text(options->budget).text);
  }
  if (!lab_check_reference(lab, diagnostic))
    return false;
  if (options->json)
    print_bench_json(arena, &session, entrants, count);
  else
    print_bench(arena, &session, lab_workload(lab)->inputs, entrants, count);
  return true;
}
