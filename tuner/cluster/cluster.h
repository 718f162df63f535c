/* A `tune` command as a job of one or more ranks: who sits where, how the work reaches them, and how they part. */
#pragma once

#include "tuner/cluster/seating.h"
#include "tuner/tuning/store.h"
#include "tuner/tuning/tuning.h"

typedef struct {
  Post *post; /* NULL for a single process */
  int rank, size;
  Seat *seats; /* by rank */
  int leaders; /* how many searches run */
} Cluster;

/* Starts MPI if a launcher asks for it, and moves this process to its seat. */
bool cluster_join(Arena *arena, const Options *options, const char *cpu, Cluster *cluster, Diagnostic *diagnostic);

/* Rank 0 sends the kernel and the files that the tuning reads, or with NULL calls the job off. */
void cluster_send_work(Arena *arena, const Cluster *cluster, Tuning *tuning);
/* Every other rank fills the tuning's kernel, config, schedule, end and store, and points the options at its own copies
 * of the files. False if the job is called off or the rank cannot take part. */
bool cluster_receive_work(Arena *arena, const Cluster *cluster, Options *options, Tuning *tuning,
                          Diagnostic *diagnostic);

/* Rank 0 waits for the other searches until `deadline`, then ends the job and files what is still on its way. The
 * others wait for that. Returns whether every rank is known to be alive. */
bool cluster_end(const Cluster *cluster, Store *store, double deadline);
/* Ending MPI waits for all ranks, so it is left out if one is missing. */
void cluster_leave(const Cluster *cluster, bool all_alive);
