/* The search proposes candidates and is told how they did. It runs nothing itself, so any number of workers can measure
 * for it, with several candidates out at once. The same seed and the same results give the same proposals. */
#pragma once

#include "transforms/pipeline.h"

typedef struct {
  int threads;
  int vector_bytes, vector_registers;
  bool has_masks;
  int64_t cache_bytes[3]; /* data caches, from level 1 */
  int line_bytes;
} Machine;

typedef enum { STRATEGY_GUIDED, STRATEGY_EXHAUSTIVE, STRATEGY_RANDOM } Strategy;

typedef struct Config Config;

/* Reads a --config file. */
const Config *config_read(Arena *arena, const char *path, Diagnostic *diagnostic);

typedef struct {
  const Prepared *prepared;
  const Argument *arguments; /* only their shapes */
  Machine machine;
  Strategy strategy;
  uint64_t seed;
  const Config *config; /* NULL for the built-in space */
  int gpu_processors;   /* above 0 to search for a GPU with that many multiprocessors */
  /* If given, it is asked between steps. Once it says yes, the search proposes nothing more. */
  bool (*out_of_time)(void *context);
  void *context;
} Problem;

typedef struct {
  int number;
  StepList steps; /* legal, though realising them may still be refused */
} Candidate;

typedef struct Search Search;

/* The search and its candidates live in the arena. */
Search *search_create(Arena *arena, const Problem *problem, Diagnostic *diagnostic);
/* NULL if nothing can be proposed until more results arrive. With no candidate out, that means the space is spent.
 * Never proposes the same steps twice, and returns within a fraction of a second. */
const Candidate *search_propose(Search *search);
/* `seconds` is INFINITY for a candidate that failed, and the time so far for one that was stopped as too slow. */
void search_report(Search *search, const Candidate *candidate, double seconds);
/* Tells it of steps that were measured elsewhere: the baseline (no steps), a journal's entries, an earlier schedule. */
void search_remember(Search *search, StepList steps, double seconds);
/* How many candidates an exhaustive search enumerates. */
double search_space_size(const Search *search);
/* If not, the space was too large to count in a moment, and its size is an estimate. */
bool search_size_is_exact(const Search *search);
