/* When another group's leader fails or falls silent, rank 0 hands its search to the next seat of that group, which
 * resumes it from the journal. */
#pragma once

#include "tuner/cluster/cluster.h"

/* Rank 0 looks out for that until `end`, whenever it polls the store. */
void succession_watch(Arena *arena, const Cluster *cluster, Store *store, double end);

/* For the others, once their part is done. Waits until the job ends, or returns true when their group gets a new
 * leader. If that is this rank, the options and the store are then set to resume. */
bool succession_await(Arena *arena, const Cluster *cluster, Options *options, Store *store, double deadline);
