#include "tuner/lab/job.h"

#include <string.h>

Parcel job_pack(Arena *arena, Job job, CodeList known, int *told) {
  Parcel parcel = {.arena = arena};
  CodeList news = {known.count ? known.items + *told : NULL, known.count - *told, 0};
  *told = known.count;
  parcel_put(&parcel, &job, sizeof job);
  parcel_put_text(&parcel, job.steps);
  parcel_put(&parcel, job.plan.bytes, job.plan.size);
  PARCEL_PUT_LIST(&parcel, news);
  return parcel;
}

Job job_unpack(Parcel parcel, CodeList *news) {
  Job job = *(const Job *)parcel_take(&parcel, &(size_t){0});
  job.steps = parcel_take_text(&parcel);
  job.plan = parcel_take_parcel(&parcel);
  PARCEL_TAKE_LIST(&parcel, news);
  return job;
}

/* Most of a result is room for its diagnostic's text, and most have none. */
Parcel reply_pack(Arena *arena, const Reply *reply) {
  Parcel parcel = {.arena = arena};
  bool troubled = reply->result.diagnostic.failure != FAILURE_NONE;
  parcel_put(&parcel, reply, troubled ? offsetof(Reply, expansion) : offsetof(Reply, result.diagnostic));
  PARCEL_PUT_LIST(&parcel, reply->laps);
  parcel_put(&parcel, reply->expansion.bytes, reply->expansion.size);
  return parcel;
}

void reply_unpack(Parcel parcel, Reply *reply) {
  size_t size = 0;
  const void *head = parcel_take(&parcel, &size);
  *reply = (Reply){0};
  memcpy(reply, head, size);
  PARCEL_TAKE_LIST(&parcel, &reply->laps);
  reply->expansion = parcel_take_parcel(&parcel);
}
