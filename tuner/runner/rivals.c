#include "tuner/runner/rivals.h"

#include "tuner/lab/machine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Rivals *all;
  int copy;
  pthread_t thread;
} Rival;

struct Rivals {
  Arena *arena;
  const Runner *runner;
  Program *program;
  LIST(Rival *) each;
  pthread_barrier_t ready;
  atomic_bool stopping;
};

void flush_arguments(const Function *kernel, const Argument *arguments) {
  enum { LINE_BYTES = 64 };
  for (int i = 0; i < kernel->parameters.count; i++)
    for (size_t at = 0; arguments[i].data && at < arguments[i].bytes; at += LINE_BYTES) {
      const char *line = (const char *)arguments[i].data + at;
#ifdef __aarch64__
      __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
#else
      __builtin_ia32_clflush(line);
#endif
    }
  atomic_thread_fence(memory_order_seq_cst);
}

static void copy_inputs(const Workload *workload, const Argument *arguments, bool all) {
  for (int i = 0; i < workload->kernel->parameters.count; i++)
    if (arguments[i].data && (all || workload->roles[i].updated))
      memcpy(arguments[i].data, workload->inputs[i].data, arguments[i].bytes);
}

static void *run_rival(void *context) {
  const Rival *rival = context;
  Rivals *all = rival->all;
  const Workload *workload = all->runner->workload;
  const Argument *arguments = workload->rivals[rival->copy - 1];
  Diagnostic ignored;
  team_gather(rival->copy, all->runner->opening.copies);
  copy_inputs(workload, arguments, true);
  pthread_barrier_wait(&all->ready);
  while (!atomic_load(&all->stopping) && program_run(all->program, arguments, &ignored)) {
    copy_inputs(workload, arguments, false);
    if (all->runner->opening.cold)
      flush_arguments(workload->kernel, arguments);
  }
  return NULL;
}

Rivals *rivals_start(const Runner *runner, Program *program) {
  int copies = runner->opening.copies;
  if (copies < 2)
    return NULL;
  Arena *arena = arena_create();
  Rivals *rivals = NEW(arena, Rivals);
  *rivals = (Rivals){.arena = arena, .runner = runner, .program = program};
  pthread_barrier_init(&rivals->ready, NULL, (unsigned)copies);
  for (int copy = 1; copy < copies; copy++) {
    Rival *rival = CLONE(arena, Rival, &((Rival){rivals, copy, 0}));
    /* A time taken with fewer copies would be a false one. */
    if (pthread_create(&rival->thread, NULL, run_rival, rival) != 0)
      abort();
    PUSH(arena, &rivals->each, rival);
  }
  pthread_barrier_wait(&rivals->ready);
  return rivals;
}

void rivals_stop(Rivals *rivals) {
  if (!rivals)
    return;
  atomic_store(&rivals->stopping, true);
  FOR_EACH (rival, rivals->each)
    pthread_join(rival->thread, NULL);
  pthread_barrier_destroy(&rivals->ready);
  arena_destroy(rivals->arena);
}
