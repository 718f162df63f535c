/* A kernel's arrays at one size, in memory that several processes share, and the results that are right for them.
 * An array that the kernel writes has three copies. Any other has one, which a run cannot change. */
#pragma once

#include "search/schedule.h"
#include "tuner/lab/roles.h"

typedef struct {
  bool exists;
  bool tamed;          /* the random inputs were changed to keep the results finite */
  bool chaotic;        /* some freed result is not finite, or rounding alone changes it beyond recognition */
  double spoilt;       /* the share of floating-point results that are NaN, infinite or denormal */
  double tolerances[]; /* by parameter: how far an element may be off, or 0 for not by a bit */
} Reference;

typedef struct {
  const Function *kernel; /* canonical */
  int descriptor;
  Reference *reference;
  Role *roles;
  Argument *inputs;    /* as they are before a run. An absent optional has data here */
  Argument *arguments; /* for runs. Each array lies between unreadable pages */
  Argument *expected;
  Argument **rivals; /* the arguments of the other copies that run at once */
  int copies;
} Workload;

/* arguments_shape, except that `name=null` may leave out an optional parameter. */
Argument *workload_shape(Arena *arena, const Function *kernel, SettingList settings, Diagnostic *diagnostic);
/* The shapes that a schedule was tuned with, but for `changes`. NULL if it runs as written at every size. */
const Argument *workload_tuned_shape(Arena *arena, const Function *kernel, const Schedule *schedule,
                                     SettingList changes);
/* Maps another process's workload by its descriptor, or with -1 makes one full of zeros. It dies with the arena. */
Workload *workload_map(Arena *arena, const Function *kernel, SettingList settings, int copies, int descriptor,
                       Diagnostic *diagnostic);
/* From now on, what depends on a math function that a GPU rounds in its own way counts as freed. */
void workload_free_math(Arena *arena, const Workload *workload);
/* The size of one copy of all the arrays. */
double workload_bytes(const Function *kernel, const Argument *shapes);
/* Has each thread of the team touch its share of each array: new pages then lie in memory near it. Then asks for
 * huge pages, which a program's large arrays get on most systems, and shared memory does not. */
void workload_touch(const Workload *workload);
/* Makes the pages around the arguments usable, or unreadable again. A masked vector that reaches into an
 * unreadable page is legal but slow, which a program's arrays are mostly spared. */
void workload_pad(const Workload *workload, bool padded);
/* Puts the inputs back in the arguments: all of them, or only those that a repeated run would read. */
void workload_restore(const Workload *workload, bool all);

/* Calls some code on the arguments. */
typedef bool Run(void *context, const Argument *arguments, Diagnostic *diagnostic);

typedef struct {
  bool may_tame;       /* the inputs are only random */
  bool thorough;       /* runs are cheap */
  bool fixed_rounding; /* the code runs on a GPU, so its sensitivity cannot be probed and gets a wide allowance */
} ReferenceOptions;

/* Runs code that is trusted, and keeps its results. Where an order is free, it runs again with directed rounding, and
 * what that changes gives the tolerance. */
bool workload_make_reference(const Workload *workload, Run *run, void *context, ReferenceOptions options,
                             Diagnostic *diagnostic);
/* After a run from restored inputs. Fails with FAILURE_MEASUREMENT at the first element that is wrong. */
bool workload_compare(const Workload *workload, Diagnostic *diagnostic);
