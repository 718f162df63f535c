#include "tuner/lab/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The runner sizes and binds its own team. */
static char **runner_environment(Arena *arena, int threads) {
  static const char *const dropped[] = {"OMP_NUM_THREADS=",  "OMP_PROC_BIND=",   "OMP_PLACES=",       "OMP_DYNAMIC=",
                                        "OMP_THREAD_LIMIT=", "OMP_DISPLAY_ENV=", "GOMP_CPU_AFFINITY="};
  LIST(char *) variables = {0};
  for (char **variable = environ; *variable; variable++) {
    bool kept = true;
    for (int i = 0; i < COUNT_OF(dropped); i++)
      kept = kept && strncmp(*variable, dropped[i], strlen(dropped[i])) != 0;
    if (kept)
      PUSH(arena, &variables, *variable);
  }
  PUSH(arena, &variables, arena_format(arena, "OMP_NUM_THREADS=%d", threads));
  PUSH(arena, &variables, NULL);
  return variables.items;
}

/* Runs in the parent's memory, so it makes only system calls. */
static _Noreturn void become_runner(pid_t parent, int socket, int workload, char **environment) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGHUP);
  sigaddset(&blocked, SIGINT);
  sigaddset(&blocked, SIGTERM);
  sigaddset(&blocked, SIGUSR1);
  sigprocmask(SIG_SETMASK, &blocked, NULL);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  /* Either may stand where the other must go. */
  socket = fcntl(socket, F_DUPFD_CLOEXEC, RUNNER_WORKLOAD + 1);
  workload = fcntl(workload, F_DUPFD_CLOEXEC, RUNNER_WORKLOAD + 1);
  if (getppid() == parent && dup2(socket, RUNNER_SOCKET) >= 0 && dup2(workload, RUNNER_WORKLOAD) >= 0)
    execve("/proc/self/exe", (char *[]){"tune", RUNNER_WORD, NULL}, environment);
  _exit(127);
}

/* Unlike fork, vfork is safe under MPI. Unlike posix_spawn, it ties the child to its parent before it can be stopped.
 */
static pid_t spawn(int socket, int workload, char **environment) {
  pid_t parent = getpid();
  /* Declared alone, since clang-tidy 19 crashes on a vfork among other declarations. */
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions,cert-msc24-c,cert-msc33-c)
  pid_t child = vfork();
  if (child == 0)
    become_runner(parent, socket, workload, environment); // NOLINT(clang-analyzer-unix.Vfork)
  return child;
}

bool process_start(Process *process, int workload, int threads, Diagnostic *diagnostic) {
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
    return fail(diagnostic, FAILURE_MACHINE, NOWHERE, "cannot start a runner: %s", strerror(errno));
  Arena *arena = arena_create();
  pid_t child = spawn(sockets[1], workload, runner_environment(arena, threads));
  if (child < 0) {
    fail(diagnostic, FAILURE_MACHINE, NOWHERE, "cannot start a runner: %s", strerror(errno));
    close(sockets[0]);
  } else {
    *process = (Process){child, sockets[0]};
  }
  close(sockets[1]);
  arena_destroy(arena);
  return child > 0;
}

int process_kill(Process *process) {
  int status = 0;
  if (!process->id)
    return status;
  kill(process->id, SIGKILL);
  while (waitpid(process->id, &status, 0) < 0 && errno == EINTR)
    continue;
  close(process->socket);
  *process = (Process){0};
  return status;
}

static Result read_result(Arena *arena, Process *process, double limit, Parcel *parcel) {
  Result result;
  bool answered = message_receive(arena, process->socket, &result, sizeof result, parcel);
  if (answered && result.spent)
    process_kill(process);
  if (answered && !result.signal)
    return result;
  int status = process_kill(process);
  if (!answered)
    result = (Result){.outcome = OUTCOME_FAILED, .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0};
  result.timing.seconds = INFINITY;
  if (result.signal == SIGALRM && isfinite(limit))
    result = (Result){.outcome = OUTCOME_SLOW, .timing.seconds = limit};
  else if (result.signal == SIGPROF)
    fail(&result.diagnostic, FAILURE_MEASUREMENT, NOWHERE, "compiling it took too long");
  else if (result.signal == SIGKILL)
    fail(&result.diagnostic, FAILURE_MACHINE, NOWHERE, "its runner was killed, perhaps for want of memory");
  else if (result.signal)
    fail(&result.diagnostic, FAILURE_MEASUREMENT, NOWHERE, "it crashed (%s)", strsignal(result.signal));
  else
    fail(&result.diagnostic, FAILURE_MEASUREMENT, NOWHERE, "its runner exited with status %d", WEXITSTATUS(status));
  return result;
}

Reply process_answer(Arena *arena, Process *process, double limit) {
  Parcel parcel;
  Reply reply = {.result = read_result(arena, process, limit, &parcel)};
  if (reply.result.outcome == OUTCOME_OK) {
    PARCEL_TAKE_LIST(&parcel, &reply.laps);
    reply.expansion = parcel_take_parcel(&parcel);
  }
  return reply;
}
