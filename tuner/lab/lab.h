/* One kernel's workload on this machine, and the runners that compile and time code on it.
 *
 * Several runners expand plans and compile at once. They take turns to be timed, and meanwhile the others are stopped.
 * A runner that crashes, hangs or is too slow costs one result, and is replaced. */
#pragma once

#include "tuner/kernel.h"
#include "tuner/lab/job.h"
#include "tuner/lab/workload.h"

#include <signal.h>

/* Set by a signal that asks the search to end. Every wait in a lab then ends. */
extern volatile sig_atomic_t stop_requested;

typedef struct {
  const char *name; /* NULL where all the code runs on the CPU */
  int turn;         /* for gpu_open */
  int runners;      /* that its memory has room for */
} GpuSeat;

typedef struct {
  const Options *options; /* for the inputs, the seed and how to time */
  const Kernel *kernel;
  const Prepared *prepared;
  SettingList settings;
  int threads;
  int runners;     /* how many compile at once, if that is to be more than a few */
  double deadline; /* by clock_seconds. Every wait ends then */
  /* Called a few times a second while waiting. May be NULL. */
  void (*tick)(void *context);
  void *context;
  GpuSeat gpu;            /* the arrays live there if `prepared` is resident */
  const Problem *problem; /* NULL if no plans are to be expanded */
} LabOptions;

typedef struct Lab Lab;

/* Checks the subscripts that need no data, and fills the arrays. The lab and its runners die with the arena. */
Lab *lab_open(Arena *arena, const LabOptions *options, Diagnostic *diagnostic);
const Workload *lab_workload(const Lab *lab);
double lab_work(const Lab *lab); /* see kernel_work */
void lab_set_deadline(Lab *lab, double deadline);
/* The limit of a collected run while there is no reference. It grows with each run that passes it. */
void lab_set_blind_limit(Lab *lab, double limit);
/* Whether the deadline has passed, or a stop was requested. */
bool lab_is_closed(const Lab *lab);
/* If the kernel could fault on some data, runs it with every subscript and divisor tested, and fails where it does.
 * Succeeds if `limit` seconds were not enough. */
bool lab_check_accesses(Lab *lab, double limit, Diagnostic *diagnostic);

/* Results that are all NaN or infinity prove nothing: then this fails. If many are, or are denormal, it warns. */
bool lab_check_reference(const Lab *lab, Diagnostic *diagnostic);
/* Turns a result that is not OUTCOME_OK into a command's error. */
bool lab_fail(const Lab *lab, StepList steps, const Result *result, Diagnostic *diagnostic);

/* Drops what was submitted, does one thing and waits for it. False if the lab closed first. */
bool lab_perform(Lab *lab, Action action, StepList steps, Effort effort, Result *result);

int lab_capacity(const Lab *lab);
bool lab_has_room(const Lab *lab);
/* How many are submitted and not yet collected. */
int lab_pending(const Lab *lab);
/* Starts expanding or compiling. Code that the lab knows is not compiled or timed again. */
void lab_submit(Lab *lab, Job job);
/* Returns the next expansion, or times the next that is compiled. The reply lasts until the next call. False if the lab
 * closed, or none was ready within `patience` seconds. */
bool lab_collect(Lab *lab, Effort effort, double patience, Reply *reply);
/* Adds to the code that it knows. */
void lab_know(Lab *lab, uint64_t code);
