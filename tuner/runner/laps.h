/* Timing each of a kernel's top-level nests within one call. */
#pragma once

#include "search/search.h"

typedef struct LapTimer LapTimer;

/* Replaces the function, realised from `nest`, with one that reads the clock before each outermost loop. */
LapTimer *laps_instrument(Arena *arena, const Prepared *prepared, const Nest *nest, const Function **function);
/* Call these right before and after the function. NULL is allowed. */
void laps_start(LapTimer *timer);
void laps_finish(LapTimer *timer);
/* Each nest's least time in the calls since the last time that this was asked. */
Laps laps_take(Arena *arena, LapTimer *timer);
