/* The guided strategy: local search from the seed, steered by beliefs that learn from the measurements.
 *
 * It keeps a pool of the best trials, with the leader of each structure among them. A move changes one decision of one
 * of them, and the next move is the one with the greatest expected improvement on the best. With many trials out at
 * once, moves are ranked in batches, and half the trials are leaps, which change several decisions. */
#pragma once

#include "search/plan.h"

typedef struct Guide Guide;
typedef struct Trial Trial;

Guide *guide_create(Arena *arena, uint64_t seed);

/* Picks the next move, or returns NULL if none is left. Until some trial has been recorded, that is the seed. */
Trial *guide_next(Guide *guide);
/* A trial that someone else has planned. It competes with the guide's own. */
Trial *guide_adopt(Guide *guide);
Plan trial_plan(const Trial *trial);
/* The trial's answers are known, and it will be measured. They are copied. */
void guide_record(Guide *guide, Trial *trial, const Answers *answers);
void guide_drop(Guide *guide, Trial *trial);
/* The trial is the guide's again, and may be gone after this. */
void guide_report(Guide *guide, Trial *trial, double seconds);

/* The fastest trial's answers, which last until the next report, and its time. NULL if none has a time. */
const Answers *guide_best(const Guide *guide, double *seconds);
