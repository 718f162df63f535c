/* What this machine has, through hwloc, and the threads that generated code runs on. */
#pragma once

#include "backends/backend.h"
#include "search/search.h"

#include <sched.h>

typedef struct {
  cpu_set_t cpus;  /* as the system numbers its hardware threads */
  cpu_set_t cores; /* that they belong to, numbered so that neighbours share caches */
} Processors;

/* Those that this process was given, before OpenMP bound it to one. */
bool machine_find_processors(Processors *processors, Diagnostic *diagnostic);
/* The threads of one copy: as given, or with 0 so many that the copies have one on each core. A core's second hardware
 * thread adds no arithmetic units, and halves the caches that tiles are sized for. */
int processors_threads(const Processors *processors, int given, int copies);
/* Confines this process to one of `count` equal shares of the cores. It keeps only one hardware thread of each, unless
 * that is too few for `threads`. */
void machine_take_share(const Processors *processors, int index, int count, int threads);
Machine machine_describe(const Cpu *cpu, int threads);
int machine_cpu_count(void); /* that this process may use */
/* The bytes that this process could still take without swapping or being killed. */
double machine_free_memory(void);

/* The team is OpenMP's, which generated code also uses. Calls `work` once on each of its threads. */
void team_run(void (*work)(void *context, int member, int members), void *context);
/* Starts the calling thread's team, as one of several copies. Each thread is bound to a CPU if there are several
 * copies, or if the team fills the CPUs that this process may use. */
void team_gather(int copy, int copies);
/* Ends its threads, which would otherwise spin for a while, and frees the calling one from its binding. */
void team_dismiss(void);
