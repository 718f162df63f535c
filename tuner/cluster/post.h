/* Letters between the ranks of an MPI job. Nothing here spins, since that would disturb whatever is being timed. */
#pragma once

#include "ir/diagnostic.h"
#include "search/parcel.h"

/* Letters of one kind from one rank arrive in order. */
typedef enum {
  LETTER_ORDER,  /* from a leader to its worker */
  LETTER_REPORT, /* and back */
  LETTER_DISMISSAL,
  LETTER_FILING,     /* for rank 0 to write down */
  LETTER_SUCCESSION, /* from rank 0, to a group that gets a new leader */
  LETTER_END,        /* from rank 0 */
  LETTER_GOODBYE,
  LETTER_RELEASE, /* from rank 0, once all have said goodbye */
  LETTER_PING,    /* to rank 0, and back */
} LetterKind;

typedef struct Post Post;

/* Fails in a build without MPI, where nothing else here may be called. */
Post *post_open(Arena *arena, Diagnostic *diagnostic);
/* Every rank must call it, or none. */
void post_close(Post *post);
int post_rank(const Post *post);
int post_size(const Post *post);

/* Never waits. A letter to a rank that has died is lost. */
void post_send(Post *post, int to, LetterKind kind, const void *head, size_t size, Parcel parcel);
bool post_has(Post *post, LetterKind kind);
/* The rank that sent the next letter of this kind, or -1 if none has come whole. `parcel` may be NULL. */
int post_receive(Post *post, Arena *arena, LetterKind kind, void *head, size_t size, Parcel *parcel);
/* How long a rank should sleep between two looks for letters. */
#define POST_PAUSE_SECONDS 0.002
void post_pause(void);
/* Longer, for a wait that may last the whole search, on cores that are being timed. */
void post_nap(void);

/* Every rank calls it. From then on, one that looks for letters also trades signs of life with rank 0, and is silent
 * after `patience` seconds without one. If rank 0 is, the others may be orphans, for which post_has finds a LETTER_END.
 */
void post_watch(Post *post, double patience, bool may_be_orphaned);
bool post_is_silent(const Post *post, int rank);
bool post_is_orphan(const Post *post);

/* These two are for the start, when all ranks are alive. Every rank calls them. */
void post_gather(Post *post, const void *own, size_t size, void *all);
void post_broadcast(Post *post, void *data, size_t size); /* from rank 0 */
