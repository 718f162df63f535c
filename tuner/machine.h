/* What this machine has, through hwloc, and the threads that generated code runs on. */
#pragma once

#include "backends/backend.h"
#include "search/search.h"

#include <sched.h>

/* The CPUs that this process was given, before OpenMP bound it to one. With `inherit`, also those of its parent. */
bool machine_find_cpus(bool inherit, cpu_set_t *cpus, int *cpus_per_core, Diagnostic *diagnostic);
/* Confines this process to one of `count` equal shares of the CPUs, in which cores and caches stay together. */
void machine_take_share(const cpu_set_t *cpus, int index, int count);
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
