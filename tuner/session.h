/* What `run` and `bench` share: a kernel, ready to run its schedules as they are on this machine. */
#pragma once

#include "tuner/lab/lab.h"

typedef struct {
  const Options *options;
  const Kernel *kernel;
  Cpu host;
  const Prepared *prepared;
  LabOptions lab;
} Session;

/* The kernel's schedule that suits this machine and the command line best, or NULL if it has none. */
const Schedule *session_choose_schedule(Arena *arena, const Options *options, const Kernel *kernel, const Cpu *host);
/* Fills all but `options` and `kernel`, which the caller sets. */
bool session_open(Arena *arena, Session *session, Diagnostic *diagnostic);
/* Of the schedules of `scheduled`, the steps to run and their code. Both are left alone where an applied object would
 * fall back on the source order. */
bool session_choose_steps(Arena *arena, Session *session, const Kernel *scheduled, StepList *steps,
                          const Function **realised, Diagnostic *diagnostic);
