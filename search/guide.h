/* The guided strategy: local search from the seed, steered by a model that learns from the measurements.
 *
 * It keeps a pool of the best trials, with the leader of each structure among them. A move changes one decision of one
 * of them. The model holds a Gaussian belief about what each option adds to the logarithm of the time, which starts
 * from the space's own estimate, and the next move is the one with the greatest expected improvement on the best. */
#pragma once

#include "search/builder.h"

typedef struct Guide Guide;
typedef struct Trial Trial;

Guide *guide_create(Arena *arena, uint64_t seed);

/* Picks the next move, or returns NULL if none is left. Build the trial with its chooser, then record or drop it. */
Trial *guide_next(Guide *guide);
Chooser trial_chooser(Trial *trial);
/* The trial's decisions are known, and it will be measured. */
void trial_record(Trial *trial, DecisionList decisions);
void guide_drop(Guide *guide, Trial *trial);
/* The trial is the guide's again, and may be gone after this. */
void guide_report(Guide *guide, Trial *trial, double seconds);
