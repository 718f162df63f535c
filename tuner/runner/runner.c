#include "tuner/runner/runner.h"

#include "ir/syntax.h"
#include "ir/text.h"
#include "search/config.h"
#include "tuner/gpu.h"
#include "tuner/kernel.h"
#include "tuner/lab/machine.h"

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
  message_send(RUNNER_SOCKET, &result, sizeof result, (Parcel){0});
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

static void pose_problem(Runner *runner, const char *config) {
  Prepared *prepared = CLONE(runner->arena, Prepared, runner->prepared);
  prepared->resident = runner->opening.resident;
  runner->problem = runner->opening.problem;
  runner->problem.prepared = prepared;
  runner->problem.arguments = runner->workload->inputs;
  runner->problem.config = config ? config_from_text(runner->arena, config) : NULL;
  runner->problem.out_of_time = NULL;
  runner->cache = nest_cache_create(runner->arena);
}

static bool open_runner(Runner *runner, Parcel parcel, Diagnostic *diagnostic) {
  Arena *arena = runner->arena;
  const char *text = parcel_take_text(&parcel), *name = parcel_take_text(&parcel), *config = parcel_take_text(&parcel);
  for (const char *setting; (setting = parcel_take_text(&parcel));)
    PUSH(arena, &runner->settings, (Setting){setting, parcel_take_text(&parcel)});
  const Opening *opening = &runner->opening;
  const Kernel *kernel = kernel_from_text(arena, text, name, opening->fp, diagnostic);
  if (kernel &&
      (runner->prepared = pipeline_prepare(arena, kernel->function, opening->fp, opening->vector_bytes, diagnostic)))
    runner->workload = workload_map(arena, runner->prepared->canonical, runner->settings, opening->copies,
                                    RUNNER_WORKLOAD, diagnostic);
  if (runner->workload && opening->gpu)
    workload_free_math(arena, runner->workload);
  if (runner->workload)
    pose_problem(runner, config);
  return runner->workload != NULL;
}

static void drop_latest(Runner *runner) {
  if (runner->latest)
    arena_destroy(runner->latest->arena);
  runner->latest = NULL;
}

/* Expanding the plan has already applied these steps, if that was done here. Code that is kept outlives the cache. */
static const Nest *apply_steps(const Runner *runner, Arena *arena, StepList steps, bool keep, Diagnostic *diagnostic) {
  return keep ? pipeline_schedule(arena, runner->prepared, steps, diagnostic)
              : nest_cache_schedule(arena, runner->cache, runner->prepared, steps, diagnostic);
}

/* The program for the job's steps. With ACTION_COMPILE, one whose code is known is left uncompiled. */
static Program *find_program(Runner *runner, Action action, const Job *job, Result *result) {
  FOR_EACH (program, runner->kept)
    if (strings_equal(program->steps, job->steps))
      return program;
  if (runner->latest && runner->latest->compiled && strings_equal(runner->latest->steps, job->steps) &&
      !job->effort.keep)
    return runner->latest;
  drop_latest(runner);
  Arena *arena = arena_create();
  Program *program = runner->latest = NEW(arena, Program);
  *program = (Program){.arena = arena, .steps = arena_format(arena, "%s", job->steps)};
  limit_cpu_time(job->effort.compile_limit);
  StepList steps = steps_decode(arena, job->steps);
  const Nest *nest = apply_steps(runner, arena, steps, job->effort.keep, &result->diagnostic);
  bool resident = runner->opening.resident && steps_offload(steps);
  if (!nest || !(program->function = pipeline_realise(arena, nest, resident, &result->diagnostic)))
    return NULL;
  program->offloads = gpu_is_needed(program->function);
  program->resident = gpu_is_resident(program->function);
  program->is_baseline = steps.count == 0;
  program->code = string_hash(print_function(arena, program->function)) + program->function->hoisted;
  if (action == ACTION_COMPILE && !job->effort.again && table_find(&runner->known, program->code))
    return program;
  if (!program->is_baseline && !kernel_suits(program->function, runner->workload->arguments)) {
    fail(&result->diagnostic, FAILURE_REFUSED, NOWHERE, "the steps do not hold at these sizes");
    return NULL;
  }
  const Function *code = program->function;
  if (job->effort.laps)
    program->laps = laps_instrument(arena, runner->prepared, nest, &code);
  if (!(program->compiled = jit_compile(arena, code, &result->diagnostic)))
    return NULL;
  if (program->offloads && (result->spent = !runner_load_on_gpu(runner, program, &result->diagnostic)))
    return NULL;
  if (job->effort.keep) {
    PUSH(runner->arena, &runner->kept, program);
    runner->latest = NULL;
  }
  return program;
}

static bool serve_program(Runner *runner, Arena *arena, Action action, const Job *job, Reply *reply) {
  Result *result = &reply->result;
  Program *program = find_program(runner, action, job, result);
  limit_cpu_time(INFINITY);
  if (!program)
    return false;
  result->code = program->code;
  if (action == ACTION_COMPILE) {
    result->outcome = program->compiled ? OUTCOME_OK : OUTCOME_SAME;
    return true;
  }
  bool ran = action == ACTION_RUN ? run_once(runner, program, job->effort, result)
                                  : run_timed(runner, program, job->effort, result);
  /* A fault leaves the GPU unusable for this process, and wrong code may have written anywhere in its memory. */
  result->spent = !ran && program->offloads;
  if (program->laps)
    reply->laps = laps_take(arena, program->laps);
  return ran;
}

static bool serve_floor(Runner *runner, const Job *job, Result *result) {
  double end = clock_seconds() + job->effort.seconds;
  Program *program = find_program(runner, ACTION_FLOOR, job, result);
  Program *baseline = find_program(runner, ACTION_FLOOR, &(Job){.steps = NO_STEPS, .effort = job->effort}, result);
  if (!program || !baseline)
    return false;
  limit_wall_time(job->effort.limit);
  result->floor = find_floor(runner, program, baseline, job->effort.shrunk, end);
  return true;
}

static Parcel expand(Runner *runner, Arena *arena, Parcel packed) {
  drop_latest(runner);
  Plan plan = plan_unpack(packed);
  Expansion expansion = plan_expand(arena, &runner->problem, runner->cache, &plan);
  return expansion_pack(arena, &expansion);
}

static bool serve(Runner *runner, Arena *arena, Action action, const Job *job, Reply *reply) {
  Result *result = &reply->result;
  const Workload *workload = runner->workload;
  switch (action) {
  case ACTION_TOUCH:
    team_gather(0, runner->opening.copies);
    workload_touch(workload);
    return true;
  case ACTION_SETUP: return run_setup(runner, workload, &result->diagnostic);
  case ACTION_GUARD:
    workload_restore(workload, true);
    limit_wall_time(job->effort.limit);
    return run_guarded(runner, workload, &result->diagnostic);
  case ACTION_ESTIMATE:
    limit_wall_time(job->effort.limit);
    return estimate_baseline(runner, job->effort.seconds, &result->timing.seconds, &result->diagnostic);
  case ACTION_FLOOR: return serve_floor(runner, job, result);
  case ACTION_EXPAND: reply->expansion = expand(runner, arena, job->plan); return true;
  default: return serve_program(runner, arena, action, job, reply);
  }
}

static bool answer(Runner *runner, Arena *arena, const Diagnostic *opening) {
  Action action;
  Parcel parcel;
  if (!message_receive(arena, RUNNER_SOCKET, &action, sizeof action, &parcel))
    return false;
  CodeList news;
  Job job = job_unpack(parcel, &news);
  FOR_EACH (code, news)
    table_enter(&runner->known, code);
  Reply reply = {.result = {.timing.seconds = INFINITY, .diagnostic = *opening}};
  if (!runner->workload || !serve(runner, arena, action, &job, &reply)) {
    Failure failure = reply.result.diagnostic.failure;
    reply.result.outcome = failure == FAILURE_REFUSED       ? OUTCOME_REFUSED
                           : failure == FAILURE_MEASUREMENT ? OUTCOME_WRONG
                                                            : OUTCOME_FAILED;
    reply.result.timing.seconds = INFINITY;
  }
  limit_wall_time(INFINITY);
  team_dismiss();
  parcel = (Parcel){.arena = arena};
  PARCEL_PUT_LIST(&parcel, reply.laps);
  parcel_put(&parcel, reply.expansion.bytes, reply.expansion.size);
  return message_send(RUNNER_SOCKET, &reply.result, sizeof reply.result, parcel);
}

void runner_main(void) {
  Runner runner = {.arena = arena_create(), .stopwatch = stopwatch_create()};
  runner.known = (Table){.arena = runner.arena, .value_bytes = 1};
  Parcel parcel;
  Diagnostic diagnostic = {0};
  catch_crashes(runner.arena);
  bool going = message_receive(runner.arena, RUNNER_SOCKET, &runner.opening, sizeof runner.opening, &parcel);
  if (going)
    open_runner(&runner, parcel, &diagnostic);
  while (going) {
    Arena *arena = arena_create();
    going = answer(&runner, arena, &diagnostic);
    arena_destroy(arena);
  }
  /* The lab has gone, and nothing here is worth tidying. */
  _exit(EXIT_SUCCESS);
}
