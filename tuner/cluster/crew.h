/* The ranks that measure for a search. It takes them in as they become ready, and needs none of them.
 *
 * Each times the search's yardstick on its own seat now and then, and scales its results by that, so that they read as
 * if the leader had measured them. */
#pragma once

#include "tuner/cluster/post.h"
#include "tuner/lab/lab.h"

/* Before the race, a candidate must be this much faster to displace the baseline or an earlier schedule, and a worker's
 * to be timed again at once. */
#define LEADING_MARGIN 1.05

typedef struct Crew Crew;

/* `post` is NULL outside an MPI job, and then nobody ever joins. */
Crew *crew_create(Arena *arena, Post *post, const Options *options);
/* How many have joined, and how many of those still answer. */
int crew_size(const Crew *crew);
int crew_working(const Crew *crew);
/* As for a lab. Collecting never waits. */
bool crew_has_room(Crew *crew);
int crew_pending(const Crew *crew);
void crew_submit(Crew *crew, Job job);
bool crew_collect(Crew *crew, Reply *reply);
/* Submits to the worker whose reply was just collected. */
void crew_follow_up(Crew *crew, Job job);
void crew_know(Crew *crew, uint64_t code);
/* Takes back a ticket from a worker that has hung, died or left. False if there is none. */
bool crew_reclaim(Crew *crew, int64_t *ticket);
/* Steps that the leader has timed. */
void crew_set_yardstick(Crew *crew, StepList steps, double seconds);

/* How long to wait for a lab before looking for letters. Polling takes time from its runners, so a full one is left
 * longer. */
static inline double letter_patience(const Lab *lab) {
  return (lab_has_room(lab) ? 1 : 10) * POST_PAUSE_SECONDS;
}

/* Tells the workers to stop, so that they leave the machines quiet. */
void crew_dismiss(const Crew *crew);

/* worker.c: the other side. Serves the leader until it is dismissed or the lab's deadline passes. */
void worker_serve(Post *post, int leader, LabOptions options);
/* Tells the leader why this seat cannot serve. */
void worker_decline(Post *post, int leader, const Diagnostic *cause);

/* An order is a packed Job. A report is an int, the number of jobs that the worker can hold, and a packed Reply.
 * These tickets are no candidate's. The yardstick's time is its effort's `best`. */
enum { YARDSTICK = -1, HEARTBEAT = -2, LEAVING = -3 };
