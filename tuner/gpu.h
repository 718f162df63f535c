/* What the commands do differently for a GPU. */
#pragma once

#include "backends/gpu/gpu.h"
#include "transforms/gpu/gpu.h"
#include "tuner/tuning/tuning.h"

/* Fails with FAILURE_USAGE on options that a GPU cannot honour. --resident, --gpu and a .ptx output imply cuda. */
bool gpu_settle_options(Options *options, Diagnostic *diagnostic);

/* Turns a tuning that is posed for the CPU into one for the `turn`-th GPU. Fails if there is none, if the arrays do not
 * fit in its memory, or if no loop of the kernel can run there. */
bool gpu_pose(Arena *arena, Tuning *tuning, int turn, Diagnostic *diagnostic);

/* kernel_choose among the schedules for this machine's GPU: its model's if there are any, else its architecture's. */
const Schedule *gpu_choose(Arena *arena, const Kernel *kernel, SettingList settings);

/* The versions of an applied kernel that run on a GPU, in the order in which its entry tries them. With --resident they
 * are all that it has. None under --target cpu; under auto, none that was measured slower than the CPU's schedule. */
bool gpu_versions(Arena *arena, const Options *options, const Kernel *kernel, const Prepared *prepared,
                  VersionList *versions, Diagnostic *diagnostic);
