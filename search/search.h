/* The search plans candidates, and is told what their steps are and then how they did. It neither runs code nor tries
 * steps out, so any number of workers can serve it. The same seed and the same results give the same plans. */
#pragma once

#include "search/parcel.h"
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

/* Other processes get a copy of its bytes, and set the pointers anew. */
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

/* The seconds that each of the source's top-level statements took in one run. Fused ones count as any one of them. */
typedef LIST(double) Laps;

typedef struct {
  int number;
  Parcel plan;         /* for plan_unpack */
  const char *encoded; /* its steps once it is accepted: legal, though realising them may still be refused */
  bool wants_laps;
} Candidate;

typedef struct Search Search;

/* The search lives in the arena. */
Search *search_create(Arena *arena, const Problem *problem, Diagnostic *diagnostic);

/* A candidate that has only a plan, in some microseconds. NULL if nothing can be planned until more results arrive.
 * With no candidate out, that means the space is spent. */
const Candidate *search_plan(Search *search);
/* Takes the packed expansion of its plan, which is empty if expanding it failed. True if the steps are new and are to
 * be measured. Otherwise the candidate is gone. */
bool search_accept(Search *search, const Candidate *candidate, Parcel expansion);
/* `seconds` is INFINITY for a candidate that failed, and the time so far for one that was stopped as too slow. The laps
 * may be empty. The candidate is gone after this. */
void search_settle(Search *search, const Candidate *candidate, double seconds, Laps laps);
/* search_plan and search_accept in one process: plans and expands until a candidate is accepted. */
const Candidate *search_propose(Search *search);

/* Tells it of steps that were measured elsewhere: the baseline (no steps), a journal's entries, an earlier schedule. */
void search_remember(Search *search, StepList steps, double seconds);

typedef struct {
  double candidates;
  bool exact; /* if not, it is an estimate, and 0 if counting stopped before it met a candidate */
} SpaceSize;

/* How many candidates an exhaustive search enumerates. It takes a moment at most, and less if `out_of_time`, which
 * stands in for the problem's and may be NULL, says so. The search is unchanged. */
SpaceSize search_count(const Search *search, bool (*out_of_time)(void *context), void *context);
