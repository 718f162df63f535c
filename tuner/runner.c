#include "tuner/runner.h"

#include "ir/syntax.h"
#include "ir/text.h"
#include "tuner/gpu.h"
#include "tuner/kernel.h"
#include "tuner/machine.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void report_crash(int signal, siginfo_t *information, void *context) {
  (void)context;
  /* Of several threads that crash at once, the others wait here for the end. */
  static volatile char reporting;
  while (__atomic_test_and_set(&reporting, __ATOMIC_SEQ_CST))
    pause();
  Result result = {.outcome = OUTCOME_FAILED, .signal = signal, .address = (uintptr_t)information->si_addr};
  message_send(RUNNER_SOCKET, &result, sizeof result, (StringList){0});
  _exit(EXIT_FAILURE);
}

/* This also keeps a bad candidate from leaving a core file. */
static void catch_crashes(Arena *arena) {
  enum { STACK_BYTES = 1 << 17 };
  static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
  sigaltstack(&(stack_t){.ss_sp = arena_allocate(arena, STACK_BYTES), .ss_size = STACK_BYTES}, NULL);
  for (int i = 0; i < COUNT_OF(signals); i++)
    sigaction(signals[i], &(struct sigaction){.sa_sigaction = report_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
  signal(SIGALRM, SIG_DFL);
  signal(SIGPROF, SIG_DFL);
}

static bool open_runner(Runner *runner, StringList strings, Diagnostic *diagnostic) {
  Arena *arena = runner->arena;
  for (int i = 2; i + 1 < strings.count; i += 2)
    PUSH(arena, &runner->settings, (Setting){strings.items[i], strings.items[i + 1]});
  const Opening *opening = &runner->opening;
  const Kernel *kernel = kernel_from_text(arena, strings.items[0], strings.items[1], opening->fp, diagnostic);
  if (kernel &&
      (runner->prepared = pipeline_prepare(arena, kernel->function, opening->fp, opening->vector_bytes, diagnostic)))
    runner->workload = workload_map(arena, runner->prepared->canonical, runner->settings, opening->copies,
                                    RUNNER_WORKLOAD, diagnostic);
  if (runner->workload && opening->gpu)
    workload_free_math(arena, runner->workload);
  return runner->workload != NULL;
}

static bool is_known(const Runner *runner, uint64_t code) {
  FOR_EACH (known, runner->known)
    if (known == code)
      return true;
  return false;
}

/* The program for the request's steps. With ACTION_COMPILE, one whose code is known is left uncompiled. */
static Program *find_program(Runner *runner, const Request *request, const char *text, Result *result) {
  FOR_EACH (program, runner->kept)
    if (strings_equal(program->steps, text))
      return program;
  if (runner->latest && runner->latest->compiled && strings_equal(runner->latest->steps, text) && !request->effort.keep)
    return runner->latest;
  if (runner->latest)
    arena_destroy(runner->latest->arena);
  Arena *arena = arena_create();
  Program *program = runner->latest = NEW(arena, Program);
  *program = (Program){.arena = arena, .steps = arena_format(arena, "%s", text)};
  StepList steps = {0};
  limit_cpu_time(request->effort.compile_limit);
  if (!steps_decode(arena, text, &steps, &result->diagnostic))
    return NULL;
  Prepared prepared = *runner->prepared;
  prepared.resident = runner->opening.resident && steps_offload(steps);
  if (!(program->function = pipeline_run(arena, &prepared, steps, &result->diagnostic)))
    return NULL;
  program->offloads = gpu_is_needed(program->function);
  program->resident = gpu_is_resident(program->function);
  program->is_baseline = steps.count == 0;
  program->code = string_hash(print_function(arena, program->function)) + program->function->hoisted;
  if (request->action == ACTION_COMPILE && !request->effort.again && is_known(runner, program->code))
    return program;
  if (!program->is_baseline && !kernel_suits(program->function, runner->workload->arguments)) {
    fail(&result->diagnostic, FAILURE_REFUSED, NOWHERE, "the steps do not hold at these sizes");
    return NULL;
  }
  if (!(program->compiled = jit_compile(arena, program->function, &result->diagnostic)))
    return NULL;
  if (program->offloads && (result->spent = !runner_load_on_gpu(runner, program, &result->diagnostic)))
    return NULL;
  if (request->effort.keep) {
    PUSH(runner->arena, &runner->kept, program);
    runner->latest = NULL;
  }
  return program;
}

static bool serve_program(Runner *runner, const Request *request, const char *steps, Result *result) {
  Program *program = find_program(runner, request, steps, result);
  limit_cpu_time(INFINITY);
  if (!program)
    return false;
  result->code = program->code;
  if (request->action == ACTION_COMPILE) {
    result->outcome = program->compiled ? OUTCOME_OK : OUTCOME_SAME;
    return true;
  }
  bool ran = request->action == ACTION_RUN ? run_once(runner, program, request->effort, result)
                                           : run_timed(runner, program, request->effort, result);
  /* A fault leaves the GPU unusable for this process, and wrong code may have written anywhere in its memory. */
  result->spent = !ran && program->offloads;
  return ran;
}

static bool serve(Runner *runner, const Request *request, const char *steps, Result *result) {
  const Workload *workload = runner->workload;
  switch (request->action) {
  case ACTION_TOUCH:
    team_gather(0, runner->opening.copies);
    workload_touch(workload);
    return true;
  case ACTION_SETUP: return run_setup(runner, workload, &result->diagnostic);
  case ACTION_GUARD:
    workload_restore(workload, true);
    limit_wall_time(request->effort.limit);
    return run_guarded(runner, workload->kernel, workload->arguments, &result->diagnostic);
  case ACTION_ESTIMATE:
    limit_wall_time(request->effort.limit);
    return estimate_baseline(runner, request->effort.seconds, &result->timing.seconds, &result->diagnostic);
  default: return serve_program(runner, request, steps, result);
  }
}

static bool answer(Runner *runner, const Diagnostic *opening) {
  Arena *arena = arena_create();
  Request request;
  StringList strings = {0};
  bool going = message_receive(arena, RUNNER_SOCKET, &request, sizeof request, &strings);
  if (going) {
    for (int i = 1; i < strings.count; i++)
      PUSH(runner->arena, &runner->known, strtoull(strings.items[i], NULL, 16));
    Result result = {.timing.seconds = INFINITY, .diagnostic = *opening};
    if (!runner->workload || !serve(runner, &request, strings.items[0], &result)) {
      Failure failure = result.diagnostic.failure;
      result.outcome = failure == FAILURE_REFUSED       ? OUTCOME_REFUSED
                       : failure == FAILURE_MEASUREMENT ? OUTCOME_WRONG
                                                        : OUTCOME_FAILED;
      result.timing.seconds = INFINITY;
    }
    limit_wall_time(INFINITY);
    team_dismiss();
    going = message_send(RUNNER_SOCKET, &result, sizeof result, (StringList){0});
  }
  arena_destroy(arena);
  return going;
}

void runner_main(void) {
  Runner runner = {.arena = arena_create(), .stopwatch = stopwatch_create()};
  StringList strings = {0};
  Diagnostic diagnostic = {0};
  catch_crashes(runner.arena);
  if (message_receive(runner.arena, RUNNER_SOCKET, &runner.opening, sizeof runner.opening, &strings)) {
    open_runner(&runner, strings, &diagnostic);
    while (answer(&runner, &diagnostic))
      continue;
  }
  /* The lab has gone, and nothing here is worth tidying. */
  _exit(EXIT_SUCCESS);
}
