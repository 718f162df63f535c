/* Which ranks measure, and on which CPUs.
 *
 * The cores that the job has on a host are divided into seats, each large enough for one timed run, whatever the
 * launcher bound each rank to. Ranks that must share a seat each add a runner to its lab, where they compile at once
 * and take turns to measure. The first of them runs that lab, so that they share one copy of the arrays. Seats with the
 * same model and threads form a group, which runs one search. */
#pragma once

#include "tuner/lab/machine.h"

typedef struct {
  char host[48]; /* tells kernels apart, which names do not in containers */
  char cpu[48];
  Processors processors; /* that it could use */
  char gpu[32];          /* under --target cuda, its address. Each GPU is then a seat, and `cpu` names its model */
} RankFacts;

typedef struct {
  bool taken;   /* if not, another rank runs its runner, and it only waits for the end */
  int leader;   /* the lowest rank of its group */
  int position; /* rank_position, by which it picks a GPU */
  int threads;
  int ranks;             /* that it stands for */
  Processors processors; /* the job's, on its host */
  int index, count;      /* among the seats there */
} Seat;

/* How many lower ranks are on the same host. */
int rank_position(const RankFacts *facts, int rank);
/* One seat for each rank. With `threads` of 0, the `copies` of a run fill the host. */
void seat_ranks(const RankFacts *facts, int count, int threads, int copies, Seat *seats);
