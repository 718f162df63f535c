#include "tuner/post.h"

#include "tuner/protocol.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void post_pause(void) {
  usleep(2000);
}

#if HAVE_MPI
#include <mpi.h>

/* The checker takes only MPI_Wait, which spins, for the end of a request. */
// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker)

typedef struct {
  MPI_Request request;
  Arena *arena; /* holds the bytes until they have gone */
} Outgoing;

struct Post {
  Arena *arena;
  int rank, size;
  LIST(Outgoing) outgoing;
};

static void free_outgoing(void *post) {
  FOR_EACH (letter, ((Post *)post)->outgoing)
    arena_destroy(letter.arena);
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
  arena_defer(arena, free_outgoing, post);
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

void post_send(Post *post, int to, LetterKind kind, const void *head, size_t size, StringList strings) {
  size_t total = size;
  FOR_EACH (string, strings)
    total += strlen(string) + 1;
  PUSH(post->arena, &post->outgoing, (Outgoing){MPI_REQUEST_NULL, arena_create()});
  char *bytes = arena_allocate(LAST(post->outgoing).arena, total + 1), *end = size ? mempcpy(bytes, head, size) : bytes;
  FOR_EACH (string, strings)
    end = stpcpy(end, string) + 1;
  MPI_Isend(bytes, (int)total, MPI_BYTE, to, (int)kind, MPI_COMM_WORLD, &LAST(post->outgoing).request);
  forget_sent(post);
}

/* The first probe may only be what makes MPI look at the network. */
static bool probe(LetterKind kind, MPI_Status *status) {
  int found = 0;
  for (int attempt = 0; attempt < 2 && !found; attempt++)
    MPI_Iprobe(MPI_ANY_SOURCE, (int)kind, MPI_COMM_WORLD, &found, status);
  return found;
}

bool post_has(Post *post, LetterKind kind) {
  (void)post;
  return probe(kind, &(MPI_Status){0});
}

/* False if it is not done within that many pauses. */
static bool await(MPI_Request *request, int pauses) {
  for (int done = 0; MPI_Test(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && pauses-- != 0; post_pause())
    if (done)
      return true;
  return false;
}

int post_receive(Post *post, Arena *arena, LetterKind kind, void *head, size_t size, StringList *strings) {
  enum { PATIENCE = 500 };
  MPI_Status status;
  MPI_Request request;
  int total = 0;
  if (!probe(kind, &status) || MPI_Get_count(&status, MPI_BYTE, &total) != MPI_SUCCESS)
    return -1;
  /* A long letter needs its sender's help to arrive. If that has hung, the buffer must stay for when it wakes. */
  Arena *buffer = arena_create();
  char *bytes = arena_allocate(buffer, (size_t)total + size + 1);
  MPI_Irecv(bytes, total, MPI_BYTE, status.MPI_SOURCE, (int)kind, MPI_COMM_WORLD, &request);
  if (!await(&request, PATIENCE)) {
    PUSH(post->arena, &post->outgoing, (Outgoing){request, buffer});
    return -1;
  }
  if (size)
    memcpy(head, bytes, size);
  if (strings)
    *strings = strings_unpack(arena, arena_copy(arena, bytes + size, (size_t)total - size + 1), (size_t)total - size);
  arena_destroy(buffer);
  return status.MPI_SOURCE;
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
  await(&request, -1);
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
void post_send(Post *post, int to, LetterKind kind, const void *head, size_t size, StringList strings) {
  abort();
}
bool post_has(Post *post, LetterKind kind) {
  abort();
}
int post_receive(Post *post, Arena *arena, LetterKind kind, void *head, size_t size, StringList *strings) {
  abort();
}
void post_gather(Post *post, const void *own, size_t size, void *all) {
  abort();
}
void post_broadcast(Post *post, void *data, size_t size) {
  abort();
}
#endif
