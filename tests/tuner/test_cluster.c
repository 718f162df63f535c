/* Searches under a real mpirun and a real Slurm. FAULT_CASES=seed,rounds lengthens the test of faults. */
#include "ir/random.h"
#include "ir/text.h"
#include "tests/support/command.h"
#include "tests/tuner/kernels.h"
#include "tuner/cluster/seating.h"
#include "tuner/tuning/store.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MPIRUN "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader"
#define SEARCH "\"$TUNE\" k.ir --target cpu --json"

static RankFacts rank_on(const char *host, const char *cpu, int first, int count, int per_core) {
  RankFacts facts = {0};
  snprintf(facts.host, sizeof facts.host, "%s", host);
  snprintf(facts.cpu, sizeof facts.cpu, "%s", cpu);
  for (int i = first; i < first + count; i++) {
    CPU_SET(i, &facts.processors.cpus);
    CPU_SET(i / per_core, &facts.processors.cores);
  }
  return facts;
}

/* For each rank, "threads@leader", and "x3" if three ranks take turns there. The other two are then "-". */
static const char *seating(Arena *arena, const RankFacts *facts, int count, int threads, int copies) {
  Seat *seats = NEW_ARRAY(arena, Seat, count);
  seat_ranks(facts, count, threads, copies, seats);
  StringList words = {0};
  for (const Seat *seat = seats; seat < seats + count; seat++) {
    const char *turns = seat->ranks > 1 ? arena_format(arena, "x%d", seat->ranks) : "";
    PUSH(arena, &words, seat->taken ? arena_format(arena, "%d@%d%s", seat->threads, seat->leader, turns) : "-");
  }
  return strings_join(arena, words, " ");
}

static void test_ranks_never_share_a_core(void **state) {
  RankFacts bound[] = {rank_on("a", "x", 0, 1, 1), rank_on("a", "x", 1, 1, 1), rank_on("a", "x", 2, 1, 1),
                       rank_on("a", "x", 3, 1, 1)};
  assert_string_equal(seating(*state, bound, 4, 0, 1), "4@0x4 - - -");
  assert_string_equal(seating(*state, bound, 4, 2, 1), "2@0x2 2@0x2 - -");
  assert_string_equal(seating(*state, bound, 4, 1, 1), "1@0 1@0 1@0 1@0");
  assert_string_equal(seating(*state, bound, 4, 8, 1), "8@0x4 - - -");
  assert_string_equal(seating(*state, bound, 4, 0, 4), "1@0x4 - - -");
  RankFacts siblings[] = {rank_on("a", "x", 0, 4, 2), rank_on("a", "x", 0, 4, 2), rank_on("a", "x", 0, 4, 2)};
  assert_string_equal(seating(*state, siblings, 3, 1, 1), "1@0x2 1@0 -");
  assert_string_equal(seating(*state, siblings, 3, 0, 1), "2@0x3 - -");
  RankFacts mixed[] = {rank_on("a", "x", 0, 4, 1), rank_on("b", "y", 0, 4, 1), rank_on("c", "x", 0, 4, 1),
                       rank_on("d", "y", 0, 4, 1), rank_on("e", "x", 0, 8, 1)};
  assert_string_equal(seating(*state, mixed, 5, 0, 1), "4@0 4@1 4@0 4@1 8@4");
  for (int rank = 0; rank < COUNT_OF(bound); rank++)
    snprintf(bound[rank].gpu, sizeof bound[rank].gpu, "0:%d:0", rank % 2);
  assert_string_equal(seating(*state, bound, 4, 0, 1), "1@0x2 1@0x2 - -");
}

static void test_separate_tasks_are_refused(void **state) {
  write_file("k.ir", PRODUCT);
  Finished first = shell(*state, "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 " SEARCH);
  assert_int_equal(first.status, 2);
  assert_contains(first.err, "srun --mpi=pmix");
  assert_string_equal(shell(*state, "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 " SEARCH).err, "");
  assert_string_equal(shell(*state, "ls").out, "k.ir\n");
}

static void test_the_schedule_records_its_conditions(void **state) {
  write_file("k.ir", PRODUCT);
  assert_lacks(tune_succeeds(*state, "k.ir --target cpu --trials 2 --copies 2 --threads 1 --cache cold").err,
               "warning");
  assert_contains(read_file(*state, "k.yaml"), "threads: 1, copies: 2, cache: cold}");
}

static int core_count(void) {
  Processors processors;
  Diagnostic diagnostic;
  assert_ok(machine_find_processors(&processors, &diagnostic), &diagnostic);
  return CPU_COUNT(&processors.cores);
}

static void test_the_default_is_a_thread_for_each_core(void **state) {
  write_file("k.ir", PRODUCT);
  Finished finished = shell(*state, "HWLOC_SYNTHETIC='core:1 pu:%d' " SEARCH " --trials 1", CPU_SETSIZE);
  assert_string_equal(document_text(*state, document_from(*state, finished.out), "target.threads"), "1");
}

static void prepare_job(void) {
  if (!HAVE_MPI || core_count() < 2)
    skip();
  write_file("k.ir", PRODUCT);
}

static Finished succeeded(Finished finished) {
  if (finished.status == 77)
    skip();
  if (finished.status != 0)
    test_fail("the job exited with %d:\n%s%s", finished.status, finished.out, finished.err);
  assert_lacks(finished.err, "warning");
  return finished;
}

static void test_ranks_share_one_search(void **state) {
  prepare_job();
  Finished finished = succeeded(shell(*state, MPIRUN " -np 3 " SEARCH " --threads 1 --trials 16 --budget 10m"));
  assert_int_equal(count_occurrences(finished.out, "\n"), 1);
  assert_true(document_number(*state, document_from(*state, finished.out), "seats") >= 2);
  assert_int_equal(assert_no_repeats(*state, "k.journal"), 16);
  assert_string_equal(shell(*state, "ls").out, "k.ir\nk.journal\nk.yaml\n");

  finished = shell(*state, MPIRUN " -np 2 \"$TUNE\" none.ir");
  assert_int_equal(finished.status, 1);
  assert_int_equal(count_occurrences(finished.err, "cannot read"), 1);
}

static void test_binding_does_not_shrink_the_threads(void **state) {
  prepare_job();
  static const char *const launches[] = {"-np 1", "-np 2", "-np 1 timeout 600 timeout 600"};
  for (int i = 0; i < COUNT_OF(launches); i++) {
    Finished finished =
        succeeded(shell(*state, MPIRUN " --bind-to hwthread %s " SEARCH " --trials 1 -o %d.yaml", launches[i], i));
    assert_int_equal(document_number(*state, document_from(*state, finished.out), "target.threads"), core_count());
  }
}

static void test_an_input_may_come_through_a_pipe(void **state) {
  prepare_job();
  tune_succeeds(*state, "run k.ir --output A=a.npy");
  succeeded(shell(*state, "cat a.npy | " MPIRUN " -np 2 " SEARCH " --threads 1 --trials 1 --input A=/dev/stdin"));
}

/* That of a run which begins now. */
static Store *store_for(Arena *arena) {
  static const Options options = {.quiet = true};
  Diagnostic diagnostic;
  Store *store = CLONE(arena, Store, &((Store){arena, .schedule_path = "k.yaml", .journal_path = "k.journal"}));
  assert_ok(store_open(store, &options, &(Subject){0}, &diagnostic), &diagnostic);
  return store;
}

/* Returns the time that the file then holds. */
static int save_seconds(Arena *arena, Store *store, int seconds) {
  Yaml *measured = yaml_new(arena, YAML_MAP);
  yaml_put(arena, measured, "seconds", yaml_real(arena, seconds));
  Schedule schedule = {.kernel = "gemm",
                       .fingerprint = "1234567890e12345",
                       .target = {.cpu = "znver4", .threads = 2},
                       .has_fp = true,
                       .set = settings_from(arena, "m=4,alpha=0.50"),
                       .steps = steps_from(arena, "tile loops=i sizes=8"),
                       .measured = measured};
  Diagnostic diagnostic;
  assert_ok(store_save(store, &schedule, &diagnostic), &diagnostic);
  return (int)document_number(arena, document_from(arena, read_file(arena, "k.yaml")), "measured.seconds");
}

static void test_runs_that_overlap_keep_the_faster_schedule(void **state) {
  Store *one = store_for(*state), *other = store_for(*state);
  assert_int_equal(save_seconds(*state, one, 5), 5);
  assert_int_equal(save_seconds(*state, other, 9), 5);
  assert_int_equal(save_seconds(*state, other, 3), 3);
  assert_int_equal(save_seconds(*state, one, 4), 3);
  /* A run has timed its own schedule, and the one that it found, beside the winner. */
  assert_int_equal(save_seconds(*state, other, 6), 6);
  assert_int_equal(save_seconds(*state, store_for(*state), 7), 7);
}

static void test_a_log_has_plain_lines_within_the_time_limit(void **state) {
  write_file("k.ir", PRODUCT);
  pid_t job = shell_start(*state, "SLURM_JOB_END_TIME=$(($(date +%%s) + 50)) exec " SEARCH " --budget 1h 2>log");
  await_occurrences("log", " s left, ", 1);
  kill(job, SIGUSR1);
  shell_finish(*state, job);
  const char *log = read_file(*state, "log");
  assert_contains(log, "the budget is cut to");
  assert_null(strpbrk(log, "\r\033"));
}

static Finished on_two_nodes(Arena *arena, const char *kind, const char *command) {
  write_file("job", command);
  return succeeded(shell(arena, "\"$PROJECT_ROOT/tests/tuner/two-nodes\" %s 'sh -e job'", kind));
}

static void test_nodes_need_no_shared_files(void **state) {
  prepare_job();
  tune_succeeds(*state, "run k.ir --output A=a.npy");
  write_file("start.yaml", "steps: [tile: {loops: [j], sizes: [16]}]");
  write_file("c.yaml", "{steps: [tile, vectorize, unroll, interchange], start: start.yaml}");
  Finished finished = on_two_nodes(*state, "mpirun",
                                   "mpirun -H near,far " SEARCH
                                   " --threads 1 --trials 16 --budget 10m --input A=a.npy --config c.yaml");
  assert_lacks(read_file(*state, "k.journal"), "unroll_and_jam");
  assert_string_equal(document_text(*state, document_from(*state, finished.out), "seats"), "2");
  assert_lacks(finished.err, "has left");
  assert_int_equal(assert_no_repeats(*state, "k.journal"), 16);
}

static void test_unlike_nodes_get_a_schedule_each(void **state) {
  prepare_job();
  const char *command = "mpirun --bind-to none -H near,far " SEARCH " --trials 2 --budget 10m --resume";
  on_two_nodes(*state, "unlike", command);
  const Yaml *summary = document_from(*state, on_two_nodes(*state, "unlike", command).out);
  assert_string_equal(document_text(*state, summary, "others.0.target.threads"), "1");
  assert_string_equal(document_text(*state, summary, "others.0.trials"), "4");
  assert_int_equal(assert_no_repeats(*state, "k.journal"), 8);
  assert_int_equal(count_occurrences(read_file(*state, "k.yaml"), "kernel: gemm"), 2);
  tune_succeeds(*state, "apply k.ir k.yaml -o k.so");
}

/* Ranks 1 to 3 are a second group. Its leader hangs, and wakes once it has been replaced. */
static void test_a_hung_leaders_search_goes_to_its_next_seat(void **state) {
  prepare_job();
  Finished finished = on_two_nodes(
      *state, "mpirun",
      "set -- " SEARCH " --trials 12 --budget 100\n"
      "await() { for try in $(seq 600); do [ \"$(grep -cs \"$1\" $2)\" -ge $3 ] 2>/dev/null && return; sleep 0.1; "
      "done; }\n" MPIRUN
      " --bind-to none -np 1 \"$@\" : -np 3 \"$PROJECT_ROOT/tests/tuner/two-nodes\" disguised \"$@\" 2>err &\n"
      "await 'threads: 1}' k.journal 3\n"
      "for rank in $(cat /proc/$!/task/*/children); do\n"
      "  if grep -qzx OMPI_COMM_WORLD_RANK=1 /proc/$rank/environ; then leader=$rank; fi\n"
      "done\n"
      "kill -STOP $leader; await 'takes over' err 1; kill -CONT $leader; wait $!\n");
  const Yaml *summary = document_from(*state, finished.out);
  assert_contains(read_file(*state, "err"), "rank 1 has stopped answering; rank 2 takes over its search");
  assert_lacks(read_file(*state, "err"), "warning");
  assert_string_equal(document_text(*state, summary, "others.0.ended_by"), "trials");
  assert_true(document_number(*state, summary, "others.0.trials") > 12);
  assert_true(document_number(*state, summary, "others.0.seats") >= 2);
  assert_int_equal(assert_no_repeats(*state, "k.journal"), 12 + document_number(*state, summary, "others.0.trials"));
  assert_int_equal(count_occurrences(read_file(*state, "k.yaml"), "kernel: gemm"), 2);
}

/* Rank 1 may not have a file as large as the arrays, nor so MPI's shared memory. */
static void test_a_failed_leaders_search_goes_to_its_next_seat(void **state) {
  prepare_job();
  Finished finished =
      on_two_nodes(*state, "mpirun",
                   "set -- " SEARCH " --trials 2 --budget 10m; nodes=$PROJECT_ROOT/tests/tuner/two-nodes\n"
                   "mpirun --oversubscribe --mca btl self,tcp --bind-to none -np 1 \"$@\" : \\\n"
                   "  -np 1 \"$nodes\" disguised sh -c 'ulimit -f 8; trap \"\" XFSZ; exec \"$@\"' sh \"$@\" : \\\n"
                   "  -np 1 \"$nodes\" disguised \"$@\"\n");
  assert_contains(finished.err, "; rank 2 takes over");
  assert_string_equal(document_text(*state, document_from(*state, finished.out), "others.0.trials"), "2");
}

static void test_slurm(void **state) {
  prepare_job();
  write_file(
      "list",
      "k.ir --target cpu --trials 1 --set m=5 -o array.yaml\nk.ir --target cpu --trials 1 --set m=6 -o array.yaml\n");
  on_two_nodes(
      *state, "slurm",
      "srun -N 2 " SEARCH " 2>plain.err || true\n"
      "salloc -Q -N 2 -t 5 mpirun " SEARCH " --threads 1 --trials 3 --budget 1h -o mpirun.yaml 2>mpirun.err\n"
      "sbatch -N 2 -o search.out \"$PROJECT_ROOT/configs/search.slurm\" k.ir --target cpu --threads 1 --budget 10m\n"
      "for try in $(seq 600); do [ \"$(grep -c outcome k.journal)\" -gt 8 ] 2>/dev/null && break; sleep 0.2; done\n"
      "scancel --batch --signal USR1 --name tune\n"
      "sbatch --array 1-2 \"$PROJECT_ROOT/configs/array.slurm\" list\n"
      "for try in $(seq 600); do [ -z \"$(squeue -h)\" ] && break; sleep 0.2; done\n");
  assert_contains(read_file(*state, "plain.err"), "use 'srun --mpi=pmix'");
  assert_contains(read_file(*state, "mpirun.err"), "the budget is cut to");
  assert_contains(read_file(*state, "mpirun.err"), "of 2 ranks");
  assert_int_equal(assert_no_repeats(*state, "mpirun.journal"), 3);
  assert_contains(read_file(*state, "search.out"), "of 2 ranks");
  assert_int_equal(count_occurrences(read_file(*state, "search.out"), "ended by a signal"), 1);
  assert_int_equal(count_occurrences(read_file(*state, "array.yaml"), "kernel: gemm"), 2);
}

static NumberList children_of(Arena *arena, int64_t parent) {
  NumberList children = {0};
  char *text = (char *)shell(arena, "cat /proc/%d/task/*/children", (int)parent).out, *end = NULL;
  for (long child = 0; (child = strtol(text, &end, 10)) > 0; text = end)
    PUSH(arena, &children, child);
  return children;
}

static void await_end(Arena *arena, NumberList processes) {
  FOR_EACH (process, processes)
    for (int tries = 0; shell(arena, "grep -q '^State:.[RSDT]' /proc/%d/status", (int)process).status == 0; tries++) {
      if (tries == 600)
        test_fail("process %d has outlived its job", (int)process);
      usleep(100000);
    }
}

typedef enum { VICTIM_RUNNER, VICTIM_RANK, VICTIM_JOB } Victim;

typedef struct {
  Victim victim;
  int signal;
} Fault;

static void signal_each(NumberList processes, int signal) {
  FOR_EACH (process, processes)
    kill((pid_t)process, signal);
}

static void suffer_fault(Arena *arena, Fault fault, uint64_t *seed) {
  pid_t job = shell_start(arena, "exec " MPIRUN " -np 2 " SEARCH " --threads 1 --budget 3 --resume");
  await_occurrences("k.journal", "journal:", 1);
  usleep((useconds_t)random_below(seed, 3000000));
  NumberList ranks = children_of(arena, job), runners = {0};
  FOR_EACH (rank, ranks) {
    NumberList own = children_of(arena, rank);
    FOR_EACH (runner, own)
      PUSH(arena, &runners, runner);
  }
  const char *before = read_file(arena, "k.journal");
  NumberList victims = fault.victim == VICTIM_RUNNER ? runners : ranks;
  if (fault.victim != VICTIM_JOB && victims.count > 0)
    victims = (NumberList){victims.items + random_below(seed, victims.count), 1, 1};
  signal_each(victims, fault.signal);
  /* A suspended job goes on later. So does a rank, once the other has ended without it: they may have parted already.
   */
  if (fault.victim != VICTIM_RUNNER && fault.signal == SIGSTOP) {
    if (fault.victim == VICTIM_JOB)
      usleep((useconds_t)random_below(seed, 4000000));
    else if (ranks.count == 2)
      await_end(arena, (NumberList){ranks.items + (victims.items == ranks.items), 1, 1});
    signal_each(victims, SIGCONT);
  }
  await_end(arena, (NumberList){&(int64_t){job}, 1, 1});
  shell_finish(arena, job);
  await_end(arena, ranks);
  await_end(arena, runners);
  if (file_exists("k.yaml"))
    tune_succeeds(arena, "check k.ir k.yaml");
  tune_succeeds(arena, "k.ir --target cpu --threads 1 --resume --trials 2 --budget 10m");
  assert_memory_equal(read_file(arena, "k.journal"), before, strlen(before));
  assert_no_repeats(arena, "k.journal");
  /* Some rounds have an earlier schedule to race. */
  assert_int_equal(shell(arena, "rm k.journal %s", random_below(seed, 2) ? "k.yaml" : "").status, 0);
}

static void test_faults_lose_nothing(void **state) {
  prepare_job();
  long rounds = environment_number("FAULT_CASES", 1, 6);
  uint64_t seed = (uint64_t)environment_number("FAULT_CASES", 0, 1);
  static const int signals[] = {SIGKILL, SIGSTOP};
  for (int round = 0; round < rounds; round++)
    suffer_fault(*state, (Fault){round / 2 % 3, signals[round % 2]}, &seed);
}

static pid_t find_rank(Arena *arena, pid_t job, int rank) {
  NumberList processes = children_of(arena, job);
  FOR_EACH (process, processes)
    if (shell(arena, "grep -qzx OMPI_COMM_WORLD_RANK=%d /proc/%d/environ", rank, (int)process).status == 0)
      return (pid_t)process;
  test_fail("the job has no rank %d", rank);
}

static void lose_a_worker(Arena *arena, const char *flags, int signal) {
  prepare_job();
  pid_t job = shell_start(arena, "exec " MPIRUN " %s -np 2 " SEARCH " --threads 1 --trials 24 --budget 10m", flags);
  await_occurrences("k.journal", "outcome:", 11);
  pid_t worker = find_rank(arena, job, 1);
  assert_int_equal(kill(worker, signal), 0);
  await_occurrences("k.journal", "outcome:", 25);
  if (signal == SIGSTOP)
    kill(worker, SIGCONT);
  assert_contains(shell_finish(arena, job).err, "rank 1 has stopped answering");
  assert_int_equal(assert_no_repeats(arena, "k.journal"), 24);
}

static void test_a_hung_workers_candidates_go_to_another(void **state) {
  lose_a_worker(*state, "", SIGSTOP);
}

static void test_a_dead_workers_candidates_go_to_another(void **state) {
  lose_a_worker(*state, "--enable-recovery", SIGKILL);
}

static void test_a_signal_ends_a_job_with_its_best_saved(void **state) {
  prepare_job();
  static const int signals[] = {SIGINT, SIGTERM};
  for (int i = 0; i < COUNT_OF(signals); i++) {
    pid_t job = shell_start(*state, "exec " MPIRUN " -np 2 " SEARCH " --threads 1 --budget 10m");
    await_occurrences("k.journal", "outcome:", 3);
    signal_each(children_of(*state, job), signals[i]);
    const Yaml *summary = document_from(*state, succeeded(shell_finish(*state, job)).out);
    assert_string_equal(document_text(*state, summary, "ended_by"), "signal");
    const Yaml *saved = document_from(*state, read_file(*state, "k.yaml"));
    assert_true(document_number(*state, saved, "measured.seconds") == document_number(*state, summary, "best.seconds"));
    assert_int_equal(shell(*state, "rm k.journal k.yaml").status, 0);
  }
}

/* On two cores, one of the others is a worker and one has no seat. The budget is longer than await_end waits. */
static void test_no_rank_waits_for_a_dead_rank_0(void **state) {
  prepare_job();
  pid_t job = shell_start(*state, "exec " MPIRUN " --enable-recovery -np 3 " SEARCH " --threads 1 --budget 100");
  await_occurrences("k.journal", "outcome:", 2);
  assert_int_equal(kill(find_rank(*state, job, 0), SIGKILL), 0);
  await_end(*state, children_of(*state, job));
  shell_finish(*state, job);
}

int main(int count, char **words) {
  /* Open MPI leaks, from plug-ins that it has unloaded by then. */
  setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
  if (count > 1)
    cmocka_set_test_filter(words[1]);
  const struct CMUnitTest tests[] = {
      ARENA_TEST(test_ranks_never_share_a_core),
      FOLDER_TEST(test_separate_tasks_are_refused),
      FOLDER_TEST(test_the_schedule_records_its_conditions),
      FOLDER_TEST(test_the_default_is_a_thread_for_each_core),
      FOLDER_TEST(test_ranks_share_one_search),
      FOLDER_TEST(test_binding_does_not_shrink_the_threads),
      FOLDER_TEST(test_an_input_may_come_through_a_pipe),
      FOLDER_TEST(test_runs_that_overlap_keep_the_faster_schedule),
      FOLDER_TEST(test_a_log_has_plain_lines_within_the_time_limit),
      FOLDER_TEST(test_nodes_need_no_shared_files),
      FOLDER_TEST(test_unlike_nodes_get_a_schedule_each),
      FOLDER_TEST(test_a_hung_leaders_search_goes_to_its_next_seat),
      FOLDER_TEST(test_a_failed_leaders_search_goes_to_its_next_seat),
      FOLDER_TEST(test_slurm),
      FOLDER_TEST(test_faults_lose_nothing),
      FOLDER_TEST(test_a_hung_workers_candidates_go_to_another),
      FOLDER_TEST(test_a_dead_workers_candidates_go_to_another),
      FOLDER_TEST(test_a_signal_ends_a_job_with_its_best_saved),
      FOLDER_TEST(test_no_rank_waits_for_a_dead_rank_0),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
