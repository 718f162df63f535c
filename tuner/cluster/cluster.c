#include "tuner/cluster/cluster.h"

#include "ir/file.h"
#include "search/config.h"
#include "tuner/cluster/launcher.h"
#include "tuner/cluster/succession.h"
#include "tuner/console.h"
#include "tuner/lab/machine.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* How long rank 0 waits for goodbyes, and how long the others wait for a rank 0 that is overdue. */
static const double parting_seconds = 1, overdue_seconds = 5;
/* That of a leader, in a short job, before it passes for dead. */
static const double longest_silence = 10;
/* What a large job may take beyond its budget to start MPI, and for any later step that needs every rank. */
static const double starting_seconds = 60, meeting_seconds = 20;

/* Starting and ending MPI wait for every rank, and cannot be interrupted. If one has hung, SIGALRM ends the others. */
static void limit_waiting(double seconds) {
  alarm((unsigned)fmin(seconds, INT32_MAX));
}

static bool gather_facts(RankFacts *facts, const char *cpu, Diagnostic *diagnostic) {
  FILE *boot = fopen("/proc/sys/kernel/random/boot_id", "re");
  if (!boot || !fgets(facts->host, sizeof facts->host, boot))
    gethostname(facts->host, sizeof facts->host - 1);
  if (boot)
    fclose(boot);
  snprintf(facts->cpu, sizeof facts->cpu, "%s", cpu);
  launcher_unbind();
  return machine_find_processors(&facts->processors, diagnostic);
}

/* Each rank may be shown other GPUs. One that has none says so when it is given the work. */
static void gather_gpus(const Cluster *cluster, RankFacts own, RankFacts *facts) {
  Gpu gpu;
  if (gpu_describe(rank_position(facts, cluster->rank), &gpu)) {
    snprintf(own.gpu, sizeof own.gpu, "%s", gpu.address);
    snprintf(own.cpu, sizeof own.cpu, "%.*s", (int)sizeof own.cpu - 1, gpu.name);
  }
  post_gather(cluster->post, &own, sizeof own, facts);
}

static void describe_seats(const Options *options, const Cluster *cluster) {
  int taken = 0;
  for (int rank = 0; rank < cluster->size; rank++)
    taken += cluster->seats[rank].taken;
  const Seat *own = cluster->seats;
  if (cluster->post)
    console_note(options, "of %d ranks, %d can time at once without sharing a %s, with %d thread%s on rank 0%s",
                 cluster->size, taken, options->devices == DEVICES_CUDA ? "GPU" : "core", own->threads,
                 own->threads == 1 ? "" : "s", taken < cluster->size ? "; the others take turns with them" : "");
  if (own->threads * options->copies > CPU_COUNT(&own->processors.cpus))
    console_note(options, "%d threads will share %d CPUs, so their times will mean little",
                 own->threads * (int)options->copies, CPU_COUNT(&own->processors.cpus));
}

bool cluster_join(Arena *arena, const Options *options, const char *cpu, Cluster *cluster, Diagnostic *diagnostic) {
  RankFacts own = {0};
  bool is_job = false;
  *cluster = (Cluster){.size = 1};
  if (!launcher_find_job(&is_job, diagnostic) || !gather_facts(&own, cpu, diagnostic))
    return false;
  limit_waiting(is_job ? options->budget + starting_seconds : 0);
  if (is_job && !(cluster->post = post_open(arena, diagnostic)))
    return false;
  RankFacts *facts = &own;
  if (is_job) {
    cluster->rank = post_rank(cluster->post);
    cluster->size = post_size(cluster->post);
    facts = NEW_ARRAY(arena, RankFacts, cluster->size);
    post_gather(cluster->post, &own, sizeof own, facts);
    if (options->devices == DEVICES_CUDA)
      gather_gpus(cluster, own, facts);
    limit_waiting(options->budget + meeting_seconds);
  }
  cluster->seats = NEW_ARRAY(arena, Seat, cluster->size);
  seat_ranks(facts, cluster->size, (int)options->threads, (int)options->copies, cluster->seats);
  for (int rank = 0; rank < cluster->size; rank++)
    cluster->leaders += cluster->seats[rank].leader == rank;
  const Seat *seat = &cluster->seats[cluster->rank];
  machine_take_share(&seat->processors, seat->index, seat->count, seat->threads * (int)options->copies);
  describe_seats(options, cluster);
  return true;
}

/* These run on both sides: what rank 0 passes, the others get back. */

static const char *share_text(Arena *arena, const Cluster *cluster, const char *text) {
  size_t size = text ? strlen(text) + 1 : 0;
  post_broadcast(cluster->post, &size, sizeof size);
  char *copy = text ? arena_copy(arena, text, size) : arena_allocate(arena, size + 1);
  post_broadcast(cluster->post, copy, size);
  return size ? copy : NULL;
}

/* Returns where this rank can read it. A copy lives in memory, and one that is cut short for want of that fails when it
 * is read. Rank 0 needs one only of a pipe. */
static const char *share_file(Arena *arena, const Cluster *cluster, const char *path) {
  enum { CHUNK_BYTES = 8 << 20 };
  bool sends = cluster->rank == 0;
  int original = sends && path ? file_close_with(arena, open(path, O_RDONLY | O_CLOEXEC)) : -1;
  bool keeps = sends ? original >= 0 && lseek(original, 0, SEEK_CUR) < 0 : cluster->seats[cluster->rank].taken;
  int copy = keeps ? file_close_with(arena, memfd_create("copy", MFD_CLOEXEC)) : -1;
  Arena *scratch = arena_create();
  char *chunk = arena_allocate(scratch, CHUNK_BYTES);
  for (;;) {
    ssize_t size = original >= 0 ? read(original, chunk, CHUNK_BYTES) : 0;
    post_broadcast(cluster->post, &size, sizeof size);
    if (size <= 0)
      break;
    post_broadcast(cluster->post, chunk, (size_t)size);
    keeps = keeps && file_write(copy, chunk, (size_t)size);
  }
  arena_destroy(scratch);
  return sends && copy < 0 ? path : file_descriptor_path(arena, copy);
}

/* Its `start` may be in a file of its own, so that goes as steps. */
static const Config *share_config(Arena *arena, const Cluster *cluster, const Config *own) {
  const char *text = share_text(arena, cluster, own ? own->text : NULL);
  if (!text)
    return NULL;
  Config *config = config_from_text(arena, text);
  config->start = steps_decode(arena, share_text(arena, cluster, own ? steps_encode(arena, own->start) : NULL));
  return config;
}

/* Only the leaders of other searches need the journal and the schedule. */
static void share_files(Arena *arena, const Cluster *cluster, Options *options, Store *store) {
  if (cluster->leaders > 1) {
    store->journal_path = share_text(arena, cluster, store->journal_path);
    store->journal_copy = share_file(arena, cluster, options->resume ? store->journal_path : NULL);
    store->schedule_copy = share_file(arena, cluster, store->schedule_path);
  }
  SettingList inputs = {0};
  FOR_EACH (input, options->inputs)
    PUSH(arena, &inputs, (Setting){input.name, share_file(arena, cluster, input.text)});
  options->inputs = inputs;
}

/* Returns the seconds that rank 0 has left. Without rank 0, the others would hold their nodes for all of them. */
static double share_start(const Cluster *cluster, double left) {
  post_broadcast(cluster->post, &left, sizeof left);
  limit_waiting(0);
  post_watch(cluster->post, fmax(left / 10, longest_silence), launcher_outlives_ranks());
  return left;
}

void cluster_send_work(Arena *arena, const Cluster *cluster, Tuning *tuning) {
  if (!cluster->post || !share_text(arena, cluster, tuning ? tuning->kernel->text : NULL) || !tuning)
    return;
  share_text(arena, cluster, yaml_print(arena, schedule_yaml(arena, &tuning->schedule)));
  share_config(arena, cluster, tuning->problem.config);
  Options *options = CLONE(arena, Options, tuning->options);
  share_files(arena, cluster, options, CLONE(arena, Store, tuning->store));
  tuning->options = options;
  share_start(cluster, tuning->end - clock_seconds());
  succession_watch(arena, cluster, tuning->store, tuning->end);
}

bool cluster_receive_work(Arena *arena, const Cluster *cluster, Options *options, Tuning *tuning,
                          Diagnostic *diagnostic) {
  const char *text = share_text(arena, cluster, NULL);
  if (!text)
    return false;
  const Source *schedule = &(Source){"letter", share_text(arena, cluster, NULL)};
  tuning->problem.config = share_config(arena, cluster, NULL);
  share_files(arena, cluster, options, tuning->store);
  double left = share_start(cluster, 0);
  tuning->end = clock_seconds() + left;
  YamlList documents = {0};
  if (!cluster->seats[cluster->rank].taken || !yaml_parse(arena, schedule, &documents, diagnostic) ||
      !schedule_read(arena, documents.items[0], &tuning->schedule, diagnostic))
    return false;
  options->settings = tuning->schedule.set;
  tuning->kernel = kernel_from_text(arena, text, tuning->schedule.kernel, tuning->schedule.fp, diagnostic);
  return tuning->kernel != NULL;
}

static void tell_all(const Cluster *cluster, LetterKind kind, bool word) {
  for (int rank = 1; rank < cluster->size; rank++)
    post_send(cluster->post, rank, kind, &word, sizeof word, (Parcel){0});
}

/* The letter's word, or false if it does not come. */
static bool await_word(const Cluster *cluster, LetterKind kind, double deadline) {
  bool word = false;
  while (post_receive(cluster->post, NULL, kind, &word, sizeof word, NULL) < 0 && clock_seconds() < deadline &&
         !post_is_orphan(cluster->post))
    post_nap();
  return word;
}

bool cluster_end(const Cluster *cluster, Store *store, double deadline) {
  if (!cluster->post)
    return true;
  if (cluster->rank > 0) {
    /* A goodbye promises to stay, so rank 0 gets none if it is given up. */
    if (!await_word(cluster, LETTER_END, deadline + overdue_seconds))
      return false;
    post_send(cluster->post, 0, LETTER_GOODBYE, NULL, 0, (Parcel){0});
    return await_word(cluster, LETTER_RELEASE, clock_seconds() + overdue_seconds);
  }
  for (; store->summaries.count < cluster->leaders && !stop_requested && clock_seconds() < deadline; post_pause())
    store_poll(store);
  tell_all(cluster, LETTER_END, true);
  int missing = cluster->size - 1;
  for (double until = clock_seconds() + parting_seconds; missing > 0 && clock_seconds() < until; post_pause()) {
    while (post_receive(cluster->post, NULL, LETTER_GOODBYE, NULL, 0, NULL) >= 0)
      missing--;
    store_poll(store);
  }
  return missing == 0;
}

void cluster_leave(const Cluster *cluster, bool all_alive) {
  if (cluster->post && cluster->rank == 0)
    tell_all(cluster, LETTER_RELEASE, all_alive);
  if (cluster->post && all_alive) {
    limit_waiting(meeting_seconds);
    post_close(cluster->post);
  }
  limit_waiting(0);
}
