/* Results in words for people, and as YAML or JSON for scripts. */
#pragma once

#include "tuner/tuning/tuning.h"

const char *summary_text(Arena *arena, const Tuning *tuning);
Yaml *summary_yaml(Arena *arena, const Tuning *tuning);
/* The journal's last entry: the summary, with what else a report shows. */
Entry summary_entry(Arena *arena, const Tuning *tuning);
/* Puts a timing and its event counts in a map. */
void summary_put_result(Arena *arena, Yaml *map, const Result *result);
void summary_put_gpu_times(Arena *arena, Yaml *map, const Result *result);
/* "kernels 1.2 ms, copies 3.4 ms", or NULL if nothing ran on a GPU. */
const char *summary_gpu_times(Arena *arena, const Result *result);
/* "12.3 GFLOP/s, 4.56 GB/s" */
const char *summary_rates(Arena *arena, const Prepared *prepared, const Argument *shapes, double seconds);
