/* A runner, seen from outside. */
#pragma once

#include "tuner/lab/job.h"

#include <sys/types.h>

typedef struct {
  pid_t id; /* 0 if there is none */
  int socket;
} Process;

/* Starts this program as a runner, which dies with its parent and leaves Ctrl-C and the like to it. */
bool process_start(Process *process, int workload, int threads, Diagnostic *diagnostic);
/* Ends it, if there is one, and returns its status as waitpid does. */
int process_kill(Process *process);
/* Reads its answer. If it has died, the result says how: `limit` is what its request allowed one run. */
Reply process_answer(Arena *arena, Process *process, double limit);
