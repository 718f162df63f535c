/* Which ranks measure, and on which CPUs.
 *
 * The CPUs that the job has on a host are divided into seats, each large enough for one timed run, whatever the
 * launcher bound each rank to. One rank takes each seat. Any more ranks would only disturb it, so they sleep and it
 * runs a compiler in their place. Seats with the same CPU model and threads form a group, which runs one search. */
#pragma once

#include <sched.h>
#include <stdbool.h>

typedef struct {
  char host[48]; /* tells kernels apart, which names do not in containers */
  char cpu[48];
  cpu_set_t cpus; /* that it could use */
  int cpus_per_core;
  int gpus; /* under --target cuda. Each is then a seat, and `cpu` names their model */
} RankFacts;

typedef struct {
  bool taken; /* if not, the rank sleeps */
  int leader; /* the lowest rank of its group */
  int threads;
  int ranks;        /* that it stands for */
  cpu_set_t cpus;   /* the job's, on its host */
  int index, count; /* among the seats there */
} Seat;

/* One seat for each rank. With `threads` of 0, the `copies` of a run fill the host. */
void seat_ranks(const RankFacts *facts, int count, int threads, int copies, Seat *seats);
