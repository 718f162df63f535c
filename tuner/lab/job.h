/* What a search hands out, to its own lab or to another rank's, and what comes back. */
#pragma once

#include "tuner/lab/protocol.h"

typedef struct {
  int64_t ticket;
  const char *steps; /* encoded, to be compiled and timed */
  Parcel plan;       /* or else this is to be expanded */
  Effort effort;
} Job;

typedef struct {
  int64_t ticket;
  Result result;
  Parcel expansion; /* of a plan; empty if that failed */
  Laps laps;        /* if the effort asked for them */
} Reply;

typedef LIST(uint64_t) CodeList;

/* A job travels with the hashes of the code that its receiver has not been told of. `*told` counts the others. */
Parcel job_pack(Arena *arena, Job job, CodeList known, int *told);
/* What is unpacked points into the parcel. */
Job job_unpack(Parcel parcel, CodeList *news);
Parcel reply_pack(Arena *arena, const Reply *reply);
void reply_unpack(Parcel parcel, Reply *reply);
