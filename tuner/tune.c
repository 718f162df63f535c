#include "ir/file.h"
#include "ir/random.h"
#include "ir/syntax.h"
#include "ir/text.h"
#include "transforms/describe.h"
#include "tuner/cluster/cluster.h"
#include "tuner/cluster/launcher.h"
#include "tuner/cluster/succession.h"
#include "tuner/commands.h"
#include "tuner/console.h"
#include "tuner/gpu.h"
#include "tuner/lab/machine.h"
#include "tuner/summary.h"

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
    return !apply_find_form(path, &(int){0}, &(Diagnostic){0}) ||
           fail(diagnostic, FAILURE_USAGE, NOWHERE,
                "a search writes a schedule, so end its name in .yaml; 'tune apply' then builds %s from that", path);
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
    for (size_t size = ordinary ? sizeof words : 0; size == sizeof words;) {
      memset(words, 0, sizeof words);
      size = fread(words, 1, sizeof words, file);
      for (size_t i = 0; i * sizeof *words < size; i++) {
        uint64_t state = hash ^ words[i];
        hash = random_bits(&state);
      }
    }
    fclose(file);
    PUSH(arena, hashes, (Setting){input.name, arena_format(arena, "x%016" PRIx64, hash)});
  }
  return true;
}

static bool open_store(Arena *arena, const Tuning *tuning, Diagnostic *diagnostic) {
  const Schedule *schedule = &tuning->schedule;
  Subject subject = {schedule->kernel, schedule->fingerprint, schedule->fp, schedule->set, {0}};
  return hash_inputs(arena, tuning->options->inputs, &subject.inputs, diagnostic) &&
         store_open(tuning->store, tuning->options, &subject, diagnostic);
}

/* For this rank's own machine. */
static bool pose_problem(Arena *arena, Tuning *tuning, const Cpu *cpu, const Cluster *cluster, Diagnostic *diagnostic) {
  const Options *options = tuning->options;
  const Kernel *kernel = tuning->kernel;
  const Seat *seat = &cluster->seats[cluster->rank];
  Problem *problem = &tuning->problem;
  *problem = (Problem){.machine = machine_describe(cpu, seat->threads),
                       .strategy = (Strategy)options->strategy,
                       .seed = (uint64_t)options->seed,
                       .config = problem->config};
  tuning->runners = seat->ranks;
  tuning->schedule.target = (Target){.cpu = cpu->name,
                                     .threads = seat->threads,
                                     .copies = options->copies > 1 ? (int)options->copies : 0,
                                     .cold = options->cold};
  return (problem->arguments = workload_shape(arena, kernel->function, options->settings, diagnostic)) &&
         (!options->config || cluster->rank > 0 ||
          (problem->config = config_read(arena, options->config, diagnostic))) &&
         (problem->prepared = pipeline_prepare(arena, kernel->function, kernel->fp, cpu->vector_bytes, diagnostic)) &&
         pipeline_check_bounds(problem->prepared, problem->arguments, NULL, diagnostic) &&
         (options->devices != DEVICES_CUDA || gpu_pose(arena, tuning, seat->position, diagnostic));
}

/* Where these fail, generated code runs the source order whatever its schedule. */
static bool check_assumptions(Arena *arena, const Problem *problem, Diagnostic *diagnostic) {
  Function *kernel = CLONE(arena, Function, problem->prepared->canonical);
  kernel->assumptions = nest_assumptions(problem->prepared->nest);
  const Expr *broken = kernel_broken_assumption(kernel, problem->arguments);
  if (broken)
    return fail(
        diagnostic, FAILURE_INPUT, kernel->location,
        "the loops of '%s' can be reordered only where %s, which does not hold here; choose other values with --set",
        kernel->name, print_expr(arena, broken));
  return true;
}

/* Everything that can be judged before any work starts. */
static bool read_work(Arena *arena, Tuning *tuning, const Cpu *cpu, const Cluster *cluster, Diagnostic *diagnostic) {
  const Options *options = tuning->options;
  const Kernel *kernel = tuning->kernel = kernel_load(arena, options, diagnostic);
  if (!kernel || !check_schedule_file(arena, tuning->store->schedule_path, tuning->store->journal_path, diagnostic) ||
      !pose_problem(arena, tuning, cpu, cluster, diagnostic) || !check_assumptions(arena, &tuning->problem, diagnostic))
    return false;
  tuning->schedule = (Schedule){
      .kernel = kernel->function->name,
      .fingerprint = kernel->fingerprint,
      .target = tuning->schedule.target,
      .has_fp = true,
      .fp = kernel->fp,
      .set = kernel_recorded_settings(arena, kernel->function, options->settings, tuning->problem.arguments),
      .loops = kernel_loops(arena, tuning->problem.prepared->canonical),
  };
  return open_store(arena, tuning, diagnostic);
}

static bool search(Arena *arena, Tuning *tuning, Diagnostic *diagnostic) {
  if (!tuning_run(arena, tuning, diagnostic))
    return false;
  Entry closing = summary_entry(arena, tuning);
  if (!store_append(tuning->store, &closing, diagnostic))
    return false;
  store_summarise(tuning->store,
                  (Summary){summary_text(arena, tuning), .json = yaml_print_json(arena, summary_yaml(arena, tuning))});
  return true;
}

/* The first is rank 0's own. In JSON it holds the others. */
static void print_summaries(const Options *options, const Store *store, int expected) {
  int shown = 0;
  FOR_EACH (summary, store->summaries) {
    if (!summary.json)
      console_warn(options, "%s", summary.text);
    else if (options->json && shown++ == 0)
      printf("%.*s, \"others\": [", (int)(strrchr(summary.json, '}') - summary.json), summary.json);
    else if (options->json)
      printf("%s%.*s", shown > 2 ? ", " : "", (int)strcspn(summary.json, "\n"), summary.json);
    else if (!options->quiet)
      printf("%s%s", shown++ ? "\n" : "", summary.text);
  }
  fputs(options->json ? "]}\n" : "", stdout);
  fflush(stdout);
  if (store->summaries.count < expected)
    console_warn(options, "a search for another kind of machine did not end; its best so far is saved");
}

/* Under --target auto, the second half of the budget goes to rank 0's GPU. NULL if it has none that can help. */
static Tuning *plan_gpu_half(Arena *arena, Tuning *tuning) {
  Tuning *second = CLONE(arena, Tuning, tuning);
  Diagnostic why;
  if (tuning->options->devices != DEVICES_AUTO)
    return NULL;
  if (!gpu_pose(arena, second, 0, &why)) {
    /* Most machines have no GPU, which is not worth a remark. */
    (gpu_count() > 0 ? console_note : console_detail)(tuning->options, "tuning only for the CPU, since %s",
                                                      why.message);
    return NULL;
  }
  second->cpu = tuning;
  second->alone = true;
  tuning->end -= (tuning->end - clock_seconds()) / 2;
  return second;
}

/* The CPU's result stands whatever becomes of this. */
static void search_gpu_half(Arena *arena, Tuning *tuning) {
  Diagnostic diagnostic;
  tuning->start = clock_seconds();
  if (!stop_requested && !search(arena, tuning, &diagnostic))
    console_warn(tuning->options, "the search for the GPU failed: %s", diagnostic.message);
}

static bool lead(Arena *arena, Tuning *tuning, const Cpu *cpu, const Cluster *cluster, Diagnostic *diagnostic) {
  Store *store = tuning->store;
  bool done = read_work(arena, tuning, cpu, cluster, diagnostic);
  cluster_send_work(arena, cluster, done ? tuning : NULL);
  double end = tuning->end;
  Tuning *gpu_half = done ? plan_gpu_half(arena, tuning) : NULL;
  PUSH(arena, &store->summaries, (Summary){0});
  if ((done = done && search(arena, tuning, diagnostic)))
    store->summaries.items[0] = store->summaries.items[--store->summaries.count];
  if (done && gpu_half)
    search_gpu_half(arena, gpu_half);
  bool all_alive = cluster_end(cluster, store, done ? end + 0.5 : 0);
  if (done && store->trouble.failure) {
    *diagnostic = store->trouble;
    done = false;
  }
  if (done)
    print_summaries(tuning->options, store, cluster->leaders);
  cluster_leave(cluster, all_alive);
  return done;
}

/* What goes wrong here is for rank 0 to tell, and does not fail the job. */
static void take_part(Arena *arena, Tuning *tuning, const Cpu *cpu, const Cluster *cluster, bool ready,
                      Diagnostic diagnostic) {
  int leader = cluster->seats[cluster->rank].leader;
  if (leader != cluster->rank && ready)
    worker_serve(cluster->post, leader, tuning_lab_options(tuning));
  else if (leader != cluster->rank && diagnostic.failure)
    worker_decline(cluster->post, leader, &diagnostic);
  if (leader == cluster->rank && !(ready && search(arena, tuning, &diagnostic)) && diagnostic.failure)
    store_summarise(tuning->store, (Summary){arena_format(arena, "the search for %s on rank %d failed: %s", cpu->name,
                                                          leader, diagnostic.message),
                                             .json = NULL});
}

static void follow(Arena *arena, Options *options, Tuning *tuning, const Cpu *cpu, const Cluster *cluster) {
  Diagnostic diagnostic = {0};
  bool ready = cluster_receive_work(arena, cluster, options, tuning, &diagnostic) &&
               pose_problem(arena, tuning, cpu, cluster, &diagnostic);
  take_part(arena, tuning, cpu, cluster, ready, diagnostic);
  while (succession_await(arena, cluster, options, tuning->store, tuning->end)) {
    tuning->start = clock_seconds();
    take_part(arena, tuning, cpu, cluster, ready, diagnostic);
  }
  cluster_leave(cluster, cluster_end(cluster, tuning->store, tuning->end));
}

/* Starting this program and ending it take a moment too, and Slurm's clock is coarse. */
static double usable_seconds(const Options *options) {
  double left = options->silent ? INFINITY : launcher_seconds_left(), fitted = fmax(left - fmin(0.2 * left, 15), 1);
  if (fitted < options->budget)
    console_note(options, "the budget is cut to %s, to fit the job's time limit", seconds_text(fitted).text);
  double budget = fmin(options->budget, fitted);
  return budget - fmin(0.02 * budget, 0.1);
}

bool command_tune(Arena *arena, const Options *given, Diagnostic *diagnostic) {
  catch_stop_signals();
  Options *options = CLONE(arena, Options, given);
  if ((options->silent = launcher_is_follower())) {
    options->quiet = true;
    options->verbose = false;
  }
  Store *store = NEW(arena, Store);
  Tuning *tuning = NEW(arena, Tuning);
  *tuning = (Tuning){.options = options, .store = store, .start = clock_seconds()};
  tuning->end = tuning->start + usable_seconds(options);
  Cpu cpu;
  Cluster cluster;
  if (!cpu_describe(arena, NULL, &cpu, diagnostic) || !cluster_join(arena, options, cpu.name, &cluster, diagnostic))
    return options->silent && diagnostic->failure == FAILURE_USAGE;
  const char *path = options->output ? options->output : with_extension(arena, basename(options->kernel), ".yaml");
  *store = (Store){.arena = arena, .post = cluster.post, .schedule_path = path, .schedule_copy = path};
  store->journal_path = options->journal ? options->journal : with_extension(arena, path, ".journal");
  if (cluster.rank == 0)
    return lead(arena, tuning, &cpu, &cluster, diagnostic);
  follow(arena, options, tuning, &cpu, &cluster);
  return true;
}
