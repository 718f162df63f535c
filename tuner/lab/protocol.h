/* What a lab and its runners say to each other. A message is a struct and a parcel. */
#pragma once

#include "backends/gpu/gpu.h"
#include "search/journal.h"
#include "search/search.h"
#include "tuner/lab/stopwatch.h"

/* `tune RUNNER_WORD` is a runner, and finds its socket and its workload at these descriptors. */
#define RUNNER_WORD "--runner"
enum { RUNNER_SOCKET = 3, RUNNER_WORKLOAD = 4 };

/* The first message. Its parcel holds the kernel's text and name, the config's text, then each setting's name and text.
 * It has no answer. */
typedef struct {
  Problem problem; /* for expanding plans; its pointers mean nothing here */
  FpMode fp;
  int vector_bytes;
  uint64_t seed;
  bool random_inputs; /* nobody chose them, so they may be changed */
  int copies;
  bool cold;
  bool guarded;  /* the kernel may fault on some data */
  bool gpu;      /* some of the code will run on one, whose math functions round in their own way */
  bool resident; /* code that offloads finds the arrays there */
  int gpu_turn;  /* for gpu_open */
} Opening;

typedef enum {
  ACTION_TOUCH,    /* places the arrays' pages */
  ACTION_SETUP,    /* runs the kernel's `setup`, guarded */
  ACTION_GUARD,    /* runs the source order, guarded */
  ACTION_ESTIMATE, /* times the baseline at reduced sizes, and scales that up. Refused if they cannot be reduced */
  ACTION_EXPAND,   /* works out the steps of a plan */
  ACTION_COMPILE,  /* readies the steps for one of the next two, unless their code is known */
  ACTION_RUN,      /* once, leaving the results in the workload */
  ACTION_TIME,     /* checks the results, then times. The first to be timed becomes the reference */
  ACTION_FLOOR,    /* times them beside the baseline at rising sizes, until they are clearly faster */
} Action;

enum { ALL_SIZES = -1 };

/* How much a request may cost. */
typedef struct {
  double limit;         /* of one run. Past it the runner dies, and the outcome is OUTCOME_SLOW */
  double compile_limit; /* in CPU time */
  double seconds;       /* for repeated runs */
  double best;          /* the time to beat: clear losers get few runs. With INFINITY all the seconds are used */
  bool keep;            /* the code, for later requests */
  bool count;           /* events */
  bool again;           /* time it even if its code is known */
  bool laps;            /* time each nest too */
  int shrunk;           /* the index of the parameter whose floor is wanted, or ALL_SIZES */
} Effort;

typedef struct {
  Outcome outcome;
  Timing timing;
  uint64_t code;                /* a hash of the realised IR; 0 if there is none */
  int small_sizes;              /* at how many it was also checked against the interpreter */
  int64_t floor;                /* the size from which the code beats the baseline; 0 if it always did */
  double counts[COUNTER_COUNT]; /* for one run; NaN where the machine has no counter */
  GpuTimes gpu;                 /* of the fastest run, if it offloads */
  bool spent;                   /* the runner can do no more */
  int signal;                   /* of a crash, with its address */
  uintptr_t address;
  Diagnostic diagnostic; /* unless the outcome is one of the first three */
} Result;

/* A request is an Action and a packed Job. Its answer is a Result, and a parcel with the laps and the expansion.
 * Both of these return false once the other side has gone. */
bool message_send(int socket, const void *head, size_t size, Parcel parcel);
bool message_receive(Arena *arena, int socket, void *head, size_t size, Parcel *parcel);

/* The runner's entry point. */
_Noreturn void runner_main(void);
