/* What the environment says about mpirun and Slurm. */
#pragma once

#include "ir/diagnostic.h"

/* Whether this process is one of several ranks of an MPI job. Fails if it is one of several tasks that are not. */
bool launcher_find_job(bool *found, Diagnostic *diagnostic);
/* Whether it is any rank or task but the first. */
bool launcher_is_follower(void);
/* Whether the job goes on when a rank has died, as under srun. */
bool launcher_outlives_ranks(void);
/* Gives it all the CPUs that the job has on this node, where mpirun has bound it to fewer. */
void launcher_unbind(void);
/* What is left of a Slurm job's time limit, or INFINITY. */
double launcher_seconds_left(void);
