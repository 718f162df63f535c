#include "tuner/cluster/post.h"

#include "tuner/lab/stopwatch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void post_pause(void) {
  usleep((useconds_t)(POST_PAUSE_SECONDS * 1e6));
}

void post_nap(void) {
  usleep((useconds_t)(20 * POST_PAUSE_SECONDS * 1e6));
}

#if HAVE_MPI
#include <mpi.h>

/* The checker takes only MPI_Wait, which spins, for the end of a request. */
// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker)

/* A letter on its way. A long one moves only while both sides call MPI, so neither waits for it. */
typedef struct {
  MPI_Request request;
  Arena *arena; /* holds the bytes */
  char *bytes;
  int size, rank;
  LetterKind kind;
} Letter;

struct Post {
  Arena *arena;
  int rank, size;
  LIST(Letter) outgoing;
  LIST(Letter) incoming;  /* oldest first */
  double patience;        /* 0 until the watch begins */
  double age, watched_at; /* of the watch, less the time that this rank stood still */
  double *heard_at;       /* by rank, as an age */
  bool asked, may_be_orphaned;
};

static void free_letters(void *post) {
  FOR_EACH (letter, ((Post *)post)->outgoing)
    arena_destroy(letter.arena);
  FOR_EACH (letter, ((Post *)post)->incoming)
    arena_destroy(letter.arena);
}

static Letter letter_create(int rank, LetterKind kind, size_t size) {
  Arena *arena = arena_create();
  return (Letter){MPI_REQUEST_NULL, arena, arena_allocate(arena, size + 1), (int)size, rank, kind};
}

Post *post_open(Arena *arena, Diagnostic *diagnostic) {
  Post *post = NEW(arena, Post);
  post->arena = arena;
  if (MPI_Init(NULL, NULL) != MPI_SUCCESS) {
    fail(diagnostic, FAILURE_MACHINE, NOWHERE, "MPI cannot start");
    return NULL;
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &post->rank);
  MPI_Comm_size(MPI_COMM_WORLD, &post->size);
  arena_defer(arena, free_letters, post);
  return post;
}

void post_close(Post *post) {
  (void)post;
  MPI_Finalize();
}

int post_rank(const Post *post) {
  return post->rank;
}
int post_size(const Post *post) {
  return post->size;
}

static void forget_sent(Post *post) {
  for (int i = post->outgoing.count - 1; i >= 0; i--) {
    int sent = 0;
    if (MPI_Test(&post->outgoing.items[i].request, &sent, MPI_STATUS_IGNORE) == MPI_SUCCESS && !sent)
      continue;
    arena_destroy(post->outgoing.items[i].arena);
    post->outgoing.items[i] = post->outgoing.items[--post->outgoing.count];
  }
}

void post_send(Post *post, int to, LetterKind kind, const void *head, size_t size, Parcel parcel) {
  PUSH(post->arena, &post->outgoing, letter_create(to, kind, size + parcel.size));
  Letter *letter = &LAST(post->outgoing);
  if (size)
    memcpy(letter->bytes, head, size);
  if (parcel.size)
    memcpy(letter->bytes + size, parcel.bytes, parcel.size);
  MPI_Isend(letter->bytes, letter->size, MPI_BYTE, to, (int)kind, MPI_COMM_WORLD, &letter->request);
  forget_sent(post);
}

/* The first probe may only be what makes MPI look at the network. */
static bool probe(LetterKind kind, MPI_Status *status) {
  int found = 0;
  for (int attempt = 0; attempt < 2 && !found; attempt++)
    MPI_Iprobe(MPI_ANY_SOURCE, (int)kind, MPI_COMM_WORLD, &found, status);
  return found;
}

void post_watch(Post *post, double patience, bool may_be_orphaned) {
  post->patience = patience;
  post->may_be_orphaned = may_be_orphaned;
  post->heard_at = NEW_ARRAY(post->arena, double, post->size);
}

static void keep_watch(Post *post) {
  static const double interval = 0.25;
  double now = clock_seconds(), passed = now - post->watched_at;
  if (post->patience == 0 || passed < interval)
    return;
  post->watched_at = now;
  /* A job that was suspended as a whole has had no chance to answer. */
  post->age += fmin(passed, 2 * interval);
  for (int rank; (rank = post_receive(post, NULL, LETTER_PING, NULL, 0, NULL)) >= 0;) {
    if (post->rank == 0)
      post_send(post, rank, LETTER_PING, NULL, 0, (Parcel){0});
    post->heard_at[rank] = post->age;
    post->asked = false;
  }
  if (post->rank > 0 && !post->asked && post->age - post->heard_at[0] > post->patience / 4) {
    post_send(post, 0, LETTER_PING, NULL, 0, (Parcel){0});
    post->asked = true;
  }
}

bool post_is_silent(const Post *post, int rank) {
  return post->age - post->heard_at[rank] > post->patience;
}

bool post_is_orphan(const Post *post) {
  return post->may_be_orphaned && post->asked && post_is_silent(post, 0);
}

bool post_has(Post *post, LetterKind kind) {
  keep_watch(post);
  return probe(kind, &(MPI_Status){0}) || (kind == LETTER_END && post_is_orphan(post));
}

static bool start_receiving(Post *post, LetterKind kind) {
  MPI_Status status;
  int size = 0;
  if (!probe(kind, &status) || MPI_Get_count(&status, MPI_BYTE, &size) != MPI_SUCCESS)
    return false;
  PUSH(post->arena, &post->incoming, letter_create(status.MPI_SOURCE, kind, (size_t)size));
  Letter *letter = &LAST(post->incoming);
  MPI_Irecv(letter->bytes, size, MPI_BYTE, letter->rank, (int)kind, MPI_COMM_WORLD, &letter->request);
  return true;
}

/* Whether it is whole, and behind no other of its kind from its sender. */
static bool has_arrived(Post *post, int index) {
  Letter *letter = &post->incoming.items[index];
  int whole = 0;
  if (MPI_Test(&letter->request, &whole, MPI_STATUS_IGNORE) != MPI_SUCCESS)
    return false;
  for (const Letter *earlier = post->incoming.items; whole && earlier < letter; earlier++)
    whole = earlier->rank != letter->rank || earlier->kind != letter->kind;
  return whole;
}

int post_receive(Post *post, Arena *arena, LetterKind kind, void *head, size_t size, Parcel *parcel) {
  keep_watch(post);
  for (int index = 0; index < post->incoming.count || start_receiving(post, kind); index++) {
    Letter *place = &post->incoming.items[index];
    if (place->kind != kind || !has_arrived(post, index))
      continue;
    Letter letter = *place;
    memmove(place, place + 1, sizeof *place * (size_t)(--post->incoming.count - index));
    if (size)
      memcpy(head, letter.bytes, size);
    if (parcel)
      *parcel = parcel_copy(arena, (Parcel){.bytes = letter.bytes + size, .size = (size_t)letter.size - size});
    arena_destroy(letter.arena);
    return letter.rank;
  }
  return -1;
}

void post_gather(Post *post, const void *own, size_t size, void *all) {
  (void)post;
  MPI_Allgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, MPI_COMM_WORLD);
}

void post_broadcast(Post *post, void *data, size_t size) {
  (void)post;
  /* The others sleep until rank 0 is ready. */
  MPI_Request request;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
    post_pause();
  MPI_Bcast(data, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
#else
#pragma GCC diagnostic ignored "-Wunused-parameter"

Post *post_open(Arena *arena, Diagnostic *diagnostic) {
  fail(diagnostic, FAILURE_MACHINE, NOWHERE,
       "this build has no MPI; install Open MPI's headers and build again, or run a single process");
  return NULL;
}

void post_close(Post *post) {
  abort();
}
int post_rank(const Post *post) {
  abort();
}
int post_size(const Post *post) {
  abort();
}
void post_send(Post *post, int to, LetterKind kind, const void *head, size_t size, Parcel parcel) {
  abort();
}
bool post_has(Post *post, LetterKind kind) {
  abort();
}
int post_receive(Post *post, Arena *arena, LetterKind kind, void *head, size_t size, Parcel *parcel) {
  abort();
}
void post_watch(Post *post, double patience, bool may_be_orphaned) {
  abort();
}
bool post_is_silent(const Post *post, int rank) {
  abort();
}
bool post_is_orphan(const Post *post) {
  abort();
}
void post_gather(Post *post, const void *own, size_t size, void *all) {
  abort();
}
void post_broadcast(Post *post, void *data, size_t size) {
  abort();
}
#endif
