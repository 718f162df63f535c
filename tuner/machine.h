/* What this machine has, through hwloc, and the threads that generated code runs on. */
#pragma once

#include "backends/backend.h"
#include "search/search.h"

/* `threads` of 0 means as many as this process may use. Also undoes OpenMP's binding of this process to one core. */
bool machine_describe(const Cpu *cpu, int threads, Machine *machine, Diagnostic *diagnostic);
int machine_cpu_count(void); /* that this process may use */
/* The bytes that this process could still take without swapping or being killed. */
double machine_free_memory(void);

/* The team is OpenMP's, which generated code also uses. Calls `work` once on each of its threads. */
void team_run(void (*work)(void *context, int member, int members), void *context);
/* Starts the team. If it fills the CPUs that this process may use, each thread is bound to one. */
void team_gather(void);
/* Ends its threads, which would otherwise spin for a while, and frees the calling one from its binding. */
void team_dismiss(void);
