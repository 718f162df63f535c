#include "ir/file.h"
#include "ir/random.h"
#include "ir/text.h"
#include "tuner/commands.h"
#include "tuner/console.h"
#include "tuner/machine.h"
#include "tuner/tuning.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

static void request_stop(int signal) {
  (void)signal;
  stop_requested = 1;
}

static void catch_stop_signals(void) {
  static const int signals[] = {SIGINT, SIGTERM, SIGUSR1};
  for (int i = 0; i < COUNT_OF(signals); i++)
    sigaction(signals[i], &(struct sigaction){.sa_handler = request_stop, .sa_flags = SA_RESTART}, NULL);
}

static const char *with_extension(Arena *arena, const char *path, const char *extension) {
  return arena_format(arena, "%.*s%s", (int)(path_extension(path) - path), path, extension);
}

/* A file that could not take the result is better found now than after the search. */
static bool check_schedule_file(Arena *arena, const char *path, const char *journal, Diagnostic *diagnostic) {
  struct stat status;
  if (strings_equal(path, journal) || files_same(path, journal))
    return fail(diagnostic, FAILURE_USAGE, NOWHERE, "the schedule and the journal are both %s; name two files", path);
  if (!file_check_writable(path, diagnostic))
    return false;
  if (stat(path, &status) != 0)
    return true;
  if (!S_ISREG(status.st_mode))
    return fail(diagnostic, FAILURE_USAGE, NOWHERE, "-o must name an ordinary file, and %s is not one", path);
  return schedules_read(arena, path, &(ScheduleList){0}, diagnostic);
}

/* Names each --input file by its contents. */
static bool hash_inputs(Arena *arena, SettingList inputs, SettingList *hashes, Diagnostic *diagnostic) {
  FOR_EACH (input, inputs) {
    if (settings_find(inputs, input.name) != input.text)
      continue;
    FILE *file = fopen(input.text, "rbe");
    if (!file)
      return file_fail(diagnostic, input.text, "read");
    uint64_t hash = 0, words[1024];
    struct stat status;
    bool ordinary = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    for (size_t size = 0; ordinary && (memset(words, 0, sizeof words), size = fread(words, 1, sizeof words, file)) > 0;)
      for (size_t i = 0; i * sizeof *words < size; i++) {
        uint64_t state = hash ^ words[i];
        hash = random_bits(&state);
      }
    fclose(file);
    PUSH(arena, hashes, (Setting){input.name, arena_format(arena, "x%016" PRIx64, hash)});
  }
  return true;
}

static bool open_journal(Arena *arena, Tuning *tuning, const char *path, Diagnostic *diagnostic) {
  const Schedule *schedule = &tuning->schedule;
  Subject subject = {schedule->kernel, schedule->fingerprint, schedule->fp, schedule->set, {0}};
  const char *notice = NULL;
  if (!hash_inputs(arena, tuning->options->inputs, &subject.inputs, diagnostic) ||
      !(tuning->journal = journal_open(arena, path, &subject, tuning->options->resume, &notice, diagnostic)))
    return false;
  if (notice)
    console_note(tuning->options, "%s", notice);
  return true;
}

static bool pose_problem(Arena *arena, Tuning *tuning, Diagnostic *diagnostic) {
  const Options *options = tuning->options;
  const Kernel *kernel = tuning->kernel;
  Problem *problem = &tuning->problem;
  Cpu cpu;
  *problem = (Problem){.strategy = (Strategy)options->strategy, .seed = (uint64_t)options->seed};
  if (!cpu_describe(arena, NULL, &cpu, diagnostic) ||
      !machine_describe(&cpu, (int)options->threads, &problem->machine, diagnostic) ||
      !(problem->arguments = workload_shape(arena, kernel->function, options->settings, diagnostic)) ||
      (options->config && !(problem->config = config_read(arena, options->config, diagnostic))) ||
      !(problem->prepared = pipeline_prepare(arena, kernel->function, kernel->fp, cpu.vector_bytes, diagnostic)) ||
      !pipeline_check_bounds(problem->prepared, problem->arguments, NULL, diagnostic))
    return false;
  tuning->schedule = (Schedule){
      .kernel = kernel->function->name,
      .fingerprint = kernel->fingerprint,
      .target = {.cpu = cpu.name, .threads = problem->machine.threads},
      .has_fp = true,
      .fp = kernel->fp,
      .set = kernel_recorded_settings(arena, kernel->function, options->settings, problem->arguments),
      .loops = kernel_loops(arena, problem->prepared->canonical),
  };
  return true;
}

bool command_tune(Arena *arena, const Options *options, Diagnostic *diagnostic) {
  catch_stop_signals();
  Tuning *tuning = NEW(arena, Tuning);
  *tuning = (Tuning){.options = options, .start = clock_seconds()};
  /* Starting this program and ending it take a moment too. */
  tuning->end = tuning->start + options->budget - fmin(0.02 * options->budget, 0.1);
  tuning->path = options->output ? options->output : with_extension(arena, basename(options->kernel), ".yaml");
  const char *journal = options->journal ? options->journal : with_extension(arena, tuning->path, ".journal");
  if (!(tuning->kernel = kernel_load(arena, options, diagnostic)) ||
      !check_schedule_file(arena, tuning->path, journal, diagnostic) || !pose_problem(arena, tuning, diagnostic) ||
      !open_journal(arena, tuning, journal, diagnostic) || !tuning_run(arena, tuning, diagnostic))
    return false;
  if (options->json)
    fputs(yaml_print_json(arena, summary_yaml(arena, tuning)), stdout);
  else if (!options->quiet)
    fputs(summary_text(arena, tuning), stdout);
  return true;
}
