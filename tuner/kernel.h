/* What every command starts with: the kernels that the command line names, and their schedules. */
#pragma once

#include "backends/backend.h"
#include "tuner/options.h"

typedef struct {
  const Function *function;
  const char *text; /* of a file that holds it, for runners to parse */
  const char *fingerprint;
  /* These two are set by kernel_adopt. */
  ScheduleList schedules;
  FpMode fp;
} Kernel;
typedef LIST(Kernel *) KernelList;

/* The file's kernels, or the one that --function names. There is at least one. */
bool kernels_load(Arena *arena, const Options *options, KernelList *kernels, Diagnostic *diagnostic);
bool kernels_load_c(Arena *arena, const Options *options, KernelList *kernels, Diagnostic *diagnostic); /* its C half */
/* Reads a schedule file, gives each kernel its own, and leaves only the kernels that have one. Of schedules that differ
 * only in `fp`, a kernel keeps the one for its mode. */
bool kernels_adopt(Arena *arena, const Options *options, const char *path, KernelList *kernels, Diagnostic *diagnostic);
/* Loads the kernels, with the schedules of the first file named, if any. */
bool kernels_load_scheduled(Arena *arena, const Options *options, KernelList *kernels, Diagnostic *diagnostic);
/* The same, for commands that work on one kernel. */
Kernel *kernel_load(Arena *arena, const Options *options, Diagnostic *diagnostic);

/* For other processes, which are sent the kernel's `text`. */
Kernel *kernel_from_text(Arena *arena, const char *text, const char *name, FpMode fp, Diagnostic *diagnostic);

/* The schedule to run on this CPU with these settings: of the kernel's, the one tuned for what is most alike.
 * With no CPU, it is one for a GPU if there is any. */
const Schedule *kernel_choose(const Kernel *kernel, const char *cpu, SettingList settings);
/* The command line's settings, after the schedule's for parameters that have no default. `schedule` may be NULL. */
SettingList kernel_settings(Arena *arena, const Options *options, const Kernel *kernel, const Schedule *schedule);
/* The settings as a schedule records them: every integer passed by value, and whatever else was set. */
SettingList kernel_recorded_settings(Arena *arena, const Function *kernel, SettingList settings,
                                     const Argument *shapes);
/* The position of the array or reference that an option names, or -1. */
int kernel_find_reference(Arena *arena, const Function *kernel, const char *name, const char *option,
                          Diagnostic *diagnostic);
/* Reads the files of --input into the arguments. */
bool kernel_read_inputs(Arena *arena, const Function *kernel, SettingList inputs, const Argument *arguments,
                        Diagnostic *diagnostic);

/* What a schedule records as `fingerprint` and `loops`. */
const char *kernel_fingerprint(Arena *arena, const Function *function);
SettingList kernel_loops(Arena *arena, const Function *canonical);
/* pipeline_run, with a note if the kernel has changed since it was tuned, and a refusal if a step's loop has. */
const Function *kernel_realise(Arena *arena, const Options *options, const Kernel *kernel, const Prepared *prepared,
                               const Schedule *schedule, Diagnostic *diagnostic);

/* The first of a scheduled kernel's assumptions that does not hold for the arguments, or NULL. */
const Expr *kernel_broken_assumption(const Function *function, const Argument *arguments);
bool kernel_suits(const Function *function, const Argument *arguments); /* whether there is none */
