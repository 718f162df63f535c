/* Tunes a kernel's top-level nests side by side. Each nest is timed on its own, so one candidate can try a move in each
 * of them, and each has a guide of its own. Whenever their best versions promise a gain, they are put together. */
#pragma once

#include "search/guide.h"

typedef struct Parts Parts;
/* The moves that one candidate makes. */
typedef struct Sweep Sweep;

Parts *parts_create(Arena *arena, uint64_t seed);

/* Plans a candidate that keeps what `whole`'s best decided about the kernel as a whole. The more of the time a nest
 * takes, the likelier it is to change. NULL if it is `whole`'s turn, as it always is while one nest outweighs the rest.
 */
Sweep *parts_next(Parts *parts, Arena *arena, const Guide *whole, Plan *plan);
/* Learns from any candidate; `sweep` may be NULL. There are no laps if it failed, and no answers if it was not new. */
void parts_report(Parts *parts, Sweep *sweep, const Answers *answers, Laps laps);
/* Whether the answers concern several nests, so that laps would tell something. */
bool answers_have_parts(const Answers *answers);
