#include "tuner/cluster/launcher.h"

#include "tuner/options.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long variable(const char *name) {
  const char *text = getenv(name);
  return text ? strtol(text, NULL, 10) : 0;
}

bool launcher_find_job(bool *found, Diagnostic *diagnostic) {
  /* mpirun starts its daemons through srun, so its ranks inherit that step's variables. */
  bool by_mpirun = getenv("OMPI_COMM_WORLD_SIZE") != NULL;
  long tasks = variable(by_mpirun ? "OMPI_COMM_WORLD_SIZE" : "SLURM_STEP_NUM_TASKS");
  *found = tasks > 1 && (by_mpirun || getenv("PMIX_RANK"));
  if (!*found && tasks > 1)
    return fail(diagnostic, FAILURE_USAGE, NOWHERE,
                "these %ld tasks are not one MPI job, and would each run the whole search; use 'srun --mpi=pmix'",
                tasks);
  if (!*found && variable("PMI_SIZE") > 1)
    return fail(diagnostic, FAILURE_USAGE, NOWHERE,
                "this launcher belongs to another MPI; use Open MPI's mpirun, or 'srun --mpi=pmix'");
  return true;
}

bool launcher_is_follower(void) {
  if (getenv("OMPI_COMM_WORLD_RANK"))
    return variable("OMPI_COMM_WORLD_RANK") > 0;
  return variable("PMI_RANK") > 0 || (variable("SLURM_STEP_NUM_TASKS") > 1 && variable("SLURM_PROCID") > 0);
}

bool launcher_outlives_ranks(void) {
  return !getenv("OMPI_COMM_WORLD_SIZE") || variable("OMPI_MCA_orte_enable_recovery") > 0;
}

#define BOUND_VARIABLE "OMPI_MCA_orte_bound_at_launch"

/* The rest of the first record in a process's file under /proc that starts with `label`, as a number; else 0. */
static long process_number(pid_t process, const char *name, char separator, const char *label) {
  char path[64], *record = NULL;
  snprintf(path, sizeof path, "/proc/%d/%s", process, name);
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  long number = 0;
  for (size_t size = 0; !number && getdelim(&record, &size, separator, file) > 0;)
    if (strncmp(record, label, strlen(label)) == 0)
      number = strtol(record + strlen(label), NULL, 10);
  free(record);
  fclose(file);
  return number;
}

void launcher_unbind(void) {
  if (variable(BOUND_VARIABLE) <= 0)
    return;
  /* Scripts that stand between mpirun and this process are bound too. */
  pid_t launcher = getppid();
  while (process_number(launcher, "environ", '\0', BOUND_VARIABLE "=") > 0)
    launcher = (pid_t)process_number(launcher, "status", '\n', "PPid:");
  cpu_set_t cpus;
  if (sched_getaffinity(launcher, sizeof cpus, &cpus) == 0)
    sched_setaffinity(0, sizeof cpus, &cpus);
}

double launcher_seconds_left(void) {
  /* Slurm sets the variable from version 23.02 on. */
  if (variable("SLURM_JOB_END_TIME") > 0)
    return (double)(variable("SLURM_JOB_END_TIME") - time(NULL));
  if (variable("SLURM_JOB_ID") <= 0)
    return INFINITY;
  /* The id of an array job's last task is also that of the whole array. */
  char command[128], line[64] = "";
  if (getenv("SLURM_ARRAY_JOB_ID"))
    snprintf(command, sizeof command, "timeout 3 squeue -h -o %%L -j %ld_%ld 2>/dev/null",
             variable("SLURM_ARRAY_JOB_ID"), variable("SLURM_ARRAY_TASK_ID"));
  else
    snprintf(command, sizeof command, "timeout 3 squeue -h -o %%L -j %ld 2>/dev/null", variable("SLURM_JOB_ID"));
  FILE *answer = popen(command, "re"); // NOLINT(cert-env33-c)
  if (!answer)
    return INFINITY;
  if (fgets(line, sizeof line, answer))
    line[strcspn(line, "\n")] = '\0';
  pclose(answer);
  /* [days-][hours:]minutes:seconds */
  const char *dash = strchr(line, '-');
  double seconds = 0;
  if (!duration_parse(dash ? dash + 1 : line, &seconds) && !dash)
    return INFINITY;
  return seconds + (dash ? 86400 * strtod(line, NULL) : 0);
}
