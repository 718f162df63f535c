#include "tuner/cluster/succession.h"

#include "ir/file.h"
#include "tuner/console.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* With less time left, a successor could do nothing, and might be leaving already. */
static const double least_seconds = 2;

typedef struct {
  const Cluster *cluster;
  Store *store;
  double end;
} Watch;

/* Only a higher rank, so that none leads twice. 0 if there is none. */
static int find_successor(const Cluster *cluster, int leader) {
  for (int rank = leader + 1; rank < cluster->size; rank++)
    if (cluster->seats[rank].leader == leader && cluster->seats[rank].taken && !post_is_silent(cluster->post, rank))
      return rank;
  return 0;
}

/* A letter's size is an int. A journal that is cut short can still be resumed. */
static void put_file(Parcel *parcel, const char *path) {
  enum { MOST_BYTES = 1 << 29 };
  struct stat status;
  int file = path ? file_close_with(parcel->arena, open(path, O_RDONLY | O_CLOEXEC)) : -1;
  size_t size = file >= 0 && fstat(file, &status) == 0 ? (size_t)fmin((double)status.st_size, MOST_BYTES) : 0;
  char *bytes = arena_allocate(parcel->arena, size + 1);
  parcel_put(parcel, bytes, size > 0 && read(file, bytes, size) == (ssize_t)size ? size : 0);
}

/* The old leader is told too, and becomes a worker if it wakes. */
static bool replace(const Cluster *cluster, Store *store, int leader, const char *failure) {
  int successor = find_successor(cluster, leader);
  if (!successor)
    return false;
  if (failure)
    console_note(store->options, "%s; rank %d takes over", failure, successor);
  else
    console_note(store->options, "rank %d has stopped answering; rank %d takes over its search", leader, successor);
  store->leading[leader] = false;
  store->leading[successor] = true;
  Parcel files = {.arena = arena_create()};
  put_file(&files, store->journal ? store->journal_path : NULL);
  put_file(&files, store->schedule_path);
  for (int rank = 1; rank < cluster->size; rank++)
    if (cluster->seats[rank].leader == leader && cluster->seats[rank].taken) {
      cluster->seats[rank].leader = successor;
      post_send(cluster->post, rank, LETTER_SUCCESSION, &successor, sizeof successor,
                rank == successor ? files : (Parcel){0});
    }
  arena_destroy(files.arena);
  return true;
}

static void replace_lost_leaders(void *context) {
  const Watch *watch = context;
  const Cluster *cluster = watch->cluster;
  Store *store = watch->store;
  if (stop_requested || clock_seconds() + least_seconds > watch->end)
    return;
  for (int rank = 1; rank < cluster->size; rank++)
    if (store->leading[rank] && post_is_silent(cluster->post, rank))
      replace(cluster, store, rank, NULL);
  for (int i = store->summaries.count - 1; i >= 0; i--) {
    Summary *summary = &store->summaries.items[i];
    if (summary->rank > 0 && !summary->json && replace(cluster, store, summary->rank, summary->text))
      *summary = store->summaries.items[--store->summaries.count];
  }
}

void succession_watch(Arena *arena, const Cluster *cluster, Store *store, double end) {
  store->leading = NEW_ARRAY(arena, bool, cluster->size);
  for (int rank = 1; rank < cluster->size; rank++)
    store->leading[rank] = cluster->seats[rank].leader == rank;
  store->after_poll = cluster->leaders > 1 ? replace_lost_leaders : NULL;
  store->context = CLONE(arena, Watch, &((Watch){cluster, store, end}));
}

/* Returns where it can be read, or NULL if there was none. */
static const char *take_file(Arena *arena, Parcel *parcel) {
  size_t size = 0;
  const void *bytes = parcel_take(parcel, &size);
  int copy = bytes ? file_close_with(arena, memfd_create("copy", MFD_CLOEXEC)) : -1;
  return copy >= 0 && file_write(copy, bytes, size) ? file_descriptor_path(arena, copy) : NULL;
}

bool succession_await(Arena *arena, const Cluster *cluster, Options *options, Store *store, double deadline) {
  int *leader = &cluster->seats[cluster->rank].leader;
  Parcel files;
  while (post_receive(cluster->post, arena, LETTER_SUCCESSION, leader, sizeof *leader, &files) < 0) {
    if (post_has(cluster->post, LETTER_END) || clock_seconds() >= deadline)
      return false;
    post_nap();
  }
  /* The letter has set this. After a real signal, rank 0 will end the job. */
  stop_requested = 0;
  if (*leader == cluster->rank) {
    store->journal_copy = take_file(arena, &files);
    options->resume = store->journal_copy != NULL;
    const char *schedules = take_file(arena, &files);
    store->schedule_copy = schedules ? schedules : store->schedule_copy;
  }
  return true;
}
